"""What each component or a fitted effect is made of, and how far it can be trusted."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from scipy.stats import median_abs_deviation

from jointembed import schema
from jointembed.checkpoint import Arrays
from jointembed.predict import patterns
from jointembed.predict.refitting import Refitter
from jointembed.predict.sample import Sample
from jointembed.settings.interpretation import InterpretSettings

# Iglewicz and Hoaglin's cut-off for a z-score made of medians.
_OUTLYING = 3.5


def interpret(sample: Sample, settings: InterpretSettings, refitter: Refitter) -> xr.Dataset:
    """The sample's `fit` is an embedding, or a regression on one."""
    fit = sample.fit
    is_effect = fit.attrs["kind"] == "regression"
    if is_effect:
        result = patterns.of_effect(fit, patterns.slopes_of(fit), settings.top, settings.by)
    else:
        result = patterns.of_components(fit, settings.top, settings.by).assign(_outliers(fit))
    if refitter.graphs is not None:
        refits = refitter.resamples(sample, settings.resamples, settings.seed)
        cosines = _effect_cosines(fit, refits) if is_effect else _component_cosines(fit, refits)
        result = result.assign(resampled_cosine=cosines, stability=cosines.mean("resample"))
    result = schema.with_labels(result, "vertex", schema.labels(fit, "vertex"))
    return result if is_effect else schema.with_labels(result, "graph", sample.covariates)


def _outliers(fit: xr.Dataset) -> dict:
    """Too small a residual counts too: an empty graph has none."""
    errors = np.sqrt(fit["residual"].values)
    # Where graphs are fitted exactly, the residuals are rounding and their spread means nothing.
    least = 1e-3 * np.sqrt(np.median(fit["energy"])) or 1
    scores = (errors - np.median(errors)) / max(median_abs_deviation(errors, scale="normal"), least)
    return {
        "residual": ("graph", fit["residual"].values),
        "outlier_score": ("graph", scores),
        "outlier": ("graph", np.abs(scores) > _OUTLYING),
    }


def _component_cosines(fit: xr.Dataset, refits: Iterable[Arrays]) -> xr.DataArray:
    matched = [patterns.matched_cosines(fit["components"].values, r["components"]) for r in refits]
    return xr.DataArray(matched, dims=("resample", "component"))


def _effect_cosines(regression: xr.Dataset, refits: Iterable[Arrays]) -> xr.DataArray:
    """Both the embedding and the regression are fitted again."""
    d = regression.sizes["component"]
    effect = regression["components"].values, patterns.slopes_of(regression)
    others, target = regression["design"].values[:, :-d], regression["observed"].values
    cosines = []
    for refit in refits:
        design = np.hstack([others[refit["drawn"]], refit["loadings"]])
        lengths = np.linalg.norm(design, axis=0).clip(min=np.finfo(float).tiny)
        slopes = np.linalg.lstsq(design / lengths, target[refit["drawn"]])[0] / lengths
        cosines.append(patterns.effect_cosine(effect, (refit["components"], slopes[-d:])))
    return xr.DataArray(cosines, dims="resample")
