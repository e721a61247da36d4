"""The account of a regression."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import summary as inference
from jointembed.analyses.inference.patterns import with_forward_pattern

_COLUMNS = {
    "coefficient": "coefficient",
    "standard_error": "std. error",
    "t_statistic": "t",
    "term_p_value": "p",
}


def summary(result: xr.Dataset) -> str:
    settings, adjusted = schema.settings(result), inference.adjusted_for(result)
    how = "" if "coefficient" in result else ", by ridge"
    heading = f"Regression: {settings['target']} ~ {_terms(result)}{how}"
    lines = [
        *verdict(result),
        heading + (adjusted and f", adjusted for {adjusted}"),
        *inference.graphs_used(result),
        *_tests(result, settings),
        inference.validation(result),
        "",
        inference.table(scores(result), index=True),
    ]
    if "coefficient" in result:
        lines += ["", inference.table(coefficients(result), index=True, most=60)]
    if "vertex_score" in result:
        change = f"how the fitted graph changes for each unit of {settings['target']}"
        lines += ["", f"Forward pattern: {change}", ""]
        lines += inference.pattern(with_forward_pattern(result), schema.vertex_names(result))
    return "\n".join(lines)


def verdict(result: xr.Dataset) -> list[str]:
    """Least squares has several tests, and no one sentence."""
    if "coefficient" in result:
        return []
    return [inference.verdict(result, float(result["p_value"]), "cv_r_squared", "R²")]


def scores(result: xr.Dataset) -> pd.DataFrame:
    """The model beside its baselines."""
    table = inference.comparison(result, _terms(result), {"cross-validated R²": "cv_r_squared"})
    if "coefficient" in result:
        prefixes = ["", "total_weight_", "covariates_"][: len(table)]
        table.insert(0, "R²", [float(result[f"{each}r_squared"]) for each in prefixes])
        table["p"] = [float(result.get(f"{each}p_value", np.nan)) for each in prefixes]
    return table


def _terms(result: xr.Dataset) -> str:
    if not inference.is_of_fit(result):
        return "all pairs"
    return "loadings" if "components" in result else "features"


def _tests(result: xr.Dataset, settings: dict) -> list[str]:
    lines = []
    if "f_statistic" in result and settings.get("blocks"):
        lines.append(f"R² = {float(result['r_squared']):.4f}, with no F-test for a series")
    elif "f_statistic" in result:
        df = ", ".join(f"{round(float(result[df]), 1):.10g}" for df in ("df_model", "df_residual"))
        lines.append(
            f"R² = {float(result['r_squared']):.4f}, F({df}) = {float(result['f_statistic']):.4g},"
            f" p = {float(result['p_value']):.3g}"
            + ", allowing for repeated scans" * bool(settings["group"])
            + ", with a variance for each stratum" * bool(settings.get("strata"))
        )
    if settings["permutations"]:
        p_value = float(result["permutation_p_value"])
        lines.append(f"Permutation p = {p_value:.3g} ({settings['permutations']:,} shuffles)")
    return lines


def coefficients(result: xr.Dataset) -> pd.DataFrame:
    columns = {heading: result[name].values for name, heading in _COLUMNS.items()}
    return pd.DataFrame(columns, index=result["term"].values)
