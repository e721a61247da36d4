"""The account of a regression."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import summary as inference

_COLUMNS = {
    "coefficient": "coefficient",
    "standard_error": "std. error",
    "t_statistic": "t",
    "term_p_value": "p",
}


def summary(result: xr.Dataset) -> str:
    settings = schema.settings(result)
    terms = "loadings" if "components" in result else "features"
    adjusted = ", ".join(settings["adjust"])
    lines = [
        f"Regression: {settings['target']} ~ {terms}" + (adjusted and f", adjusted for {adjusted}"),
        *inference.graphs_used(result),
        *_tests(result, settings),
        inference.validation(result),
        "",
        inference.table(_scores(result, terms, adjusted), index=True),
        "",
        inference.table(coefficients(result), index=True, most=60),
    ]
    if "components" in result:
        lines += ["", f"Fitted effect: the change in {settings['target']} is carried most by", ""]
        lines += inference.pattern(result, schema.vertex_names(result))
    return "\n".join(lines)


def _tests(result: xr.Dataset, settings: dict) -> list[str]:
    degrees = ", ".join(f"{round(float(result[df]), 1):.10g}" for df in ("df_model", "df_residual"))
    line = (
        f"R² = {float(result['r_squared']):.4f}, F({degrees}) = {float(result['f_statistic']):.4g},"
        f" p = {float(result['p_value']):.3g}"
    )
    lines = [line + (", allowing for repeated scans" if settings["group"] else "")]
    if settings["permutations"]:
        p_value = float(result["permutation_p_value"])
        lines.append(f"Permutation p = {p_value:.3g} ({settings['permutations']:,} shuffles)")
    return lines


def _scores(result: xr.Dataset, terms: str, adjusted: str) -> pd.DataFrame:
    models = {terms: "", "total weight": "total_weight_"}
    if adjusted:
        models = {f"covariates + {name}": prefix for name, prefix in models.items()}
        models["covariates alone"] = "covariates_"
    scores = {"R²": "r_squared", "cross-validated R²": "cv_r_squared", "p": "p_value"}
    return pd.DataFrame(
        [
            [float(result.get(p + name, np.nan)) for name in scores.values()]
            for p in models.values()
        ],
        index=list(models),
        columns=list(scores),
    )


def coefficients(result: xr.Dataset) -> pd.DataFrame:
    columns = {heading: result[name].values for name, heading in _COLUMNS.items()}
    return pd.DataFrame(columns, index=result["term"].values)
