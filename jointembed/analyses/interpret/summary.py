"""The account of an interpretation."""

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import summary as inference
from jointembed.errors import listing


def summary(result: xr.Dataset) -> str:
    names = schema.vertex_names(result)
    if "component" not in result.dims:
        heading = effect_heading(result) + _stability(result)
        return "\n".join([heading, "", *inference.pattern(result, names)])
    lines = []
    for number in result["component"].values:
        tables = result.sel(component=number)
        lines += [f"Component {number}{_stability(tables)}", ""]
        lines += [*inference.pattern(tables, names), ""]
    return "\n".join([*lines, *_overview(result)])


def effect_heading(result: xr.Dataset) -> str:
    """The first release described Σ β h hᵀ, and what it stored keeps that name."""
    name = "Forward pattern of" if "pattern" in result.attrs else "Fitted effect on"
    return f"{name} {result.attrs['target']}"


def _stability(tables: xr.Dataset) -> str:
    if "stability" not in tables:
        return ""
    cosines = tables["resampled_cosine"].values
    return (
        f": stability {cosines.mean():.3f} (lowest {cosines.min():.3f} in {len(cosines)} resamples)"
    )


def outliers(
    result: xr.Dataset, flag: str = "outlier", score: str = "outlier_score"
) -> pd.DataFrame:
    """The flagged graphs and their z-scores, the worst first."""
    table = pd.DataFrame({"graph": map(str, result["graph"].values), "z": result[score]})
    return table[result[flag].values].sort_values("z", key=abs, ascending=False)


def volume_outliers(result: xr.Dataset) -> pd.DataFrame:
    """The first release did not look for any."""
    if "volume_outlier" not in result.data_vars:
        return pd.DataFrame()
    return outliers(result, "volume_outlier", "volume_score")


def _outlying(flagged: pd.DataFrame, by: str, m: int) -> str:
    named = listing(f"{graph} (z = {z:.1f})" for graph, z in flagged.values) or "none"
    return f"Outlying graphs, by {by} ({len(flagged):,} of {m:,}): {named}"


def _overview(result: xr.Dataset) -> list[str]:
    lines = [_outlying(outliers(result), "residual", result.sizes["graph"])]
    if len(by_volume := volume_outliers(result)):
        lines.append(_outlying(by_volume, "volume", result.sizes["graph"]))
    if "stability" in result:
        values = " ".join(f"{value:.2f}" for value in result["stability"].values)
        lines.insert(0, f"Stability of the components: {values}")
    if "icc" in result:
        values = " ".join(f"{value:.2f}" for value in result["icc"].values)
        lines.append(f"Test-retest ICC of the loadings: {values}")
        lines.append(f"Discriminability: {float(result['discriminability']):.3f} (chance is 0.5)")
    return lines
