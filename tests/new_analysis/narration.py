from collections.abc import Iterator

import xarray as xr

from jointembed.reports.section import Finding, Picture, Section


def narrate(result: xr.Dataset) -> Section:
    return Section(
        "Norms of the features",
        findings=[Finding(f"The mean norm is {float(result['norm'].mean()):.4g}.")],
        details=lambda page: _pictures(result),
    )


def _pictures(result: xr.Dataset) -> Iterator[Picture]:
    from jointembed.analyses.norms import figures  # matplotlib is slow to import

    yield Picture(figures.norm_histogram(result), "Norms")
