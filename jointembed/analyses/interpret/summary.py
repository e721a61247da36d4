"""The account of an interpretation."""

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import summary as inference
from jointembed.errors import listing


def summary(result: xr.Dataset) -> str:
    names = schema.vertex_names(result)
    if "component" not in result.dims:
        heading = f"Fitted effect on {result.attrs['target']}{_stability(result)}"
        return "\n".join([heading, "", *inference.pattern(result, names)])
    lines = []
    for number in result["component"].values:
        tables = result.sel(component=number)
        lines += [f"Component {number}{_stability(tables)}", ""]
        lines += [*inference.pattern(tables, names), ""]
    return "\n".join([*lines, *_overview(result)])


def _stability(tables: xr.Dataset) -> str:
    if "stability" not in tables:
        return ""
    cosines = tables["resampled_cosine"].values
    return (
        f": stability {cosines.mean():.3f} (lowest {cosines.min():.3f} in {len(cosines)} resamples)"
    )


def _overview(result: xr.Dataset) -> list[str]:
    scores, ids = result["outlier_score"].values, result["graph"].values
    flagged = np.flatnonzero(result["outlier"].values)
    worst_first = flagged[np.argsort(-np.abs(scores[flagged]))]
    outliers = listing(f"{ids[at]} (z = {scores[at]:.1f})" for at in worst_first) or "none"
    lines = [f"Outlying graphs, by residual ({len(flagged):,} of {len(ids):,}): {outliers}"]
    if "stability" in result:
        values = " ".join(f"{value:.2f}" for value in result["stability"].values)
        lines.insert(0, f"Stability of the components: {values}")
    return lines
