"""What each component or a regression's pattern is made of, and how far it can be trusted."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.stats import median_abs_deviation

from jointembed import schema
from jointembed.analyses.inference.analysis import analyse, read_input
from jointembed.analyses.inference.patterns import (
    effect_of,
    effect_tables,
    forward_pattern,
    pattern_tables,
)
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample, covariates_of, subjects_of
from jointembed.analyses.inference.sizes import scores_for_size, volumes_of
from jointembed.analyses.interpret.reliability import discriminability, intraclass_correlations
from jointembed.analyses.interpret.settings import InterpretSettings
from jointembed.analyses.request import Request, takes
from jointembed.analyses.selection import matching
from jointembed.errors import InputError
from jointembed.graphs.passes import Arrays
from jointembed.models.joint import JointModel, matched_cosines
from jointembed.models.pattern import Pattern
from jointembed.store.results import ResultOrPath

# Iglewicz and Hoaglin's cut-off for a z-score made of medians.
_OUTLYING = 3.5
_LEAST_SPREAD = 1e-3  # of a logarithm


@takes(InterpretSettings)
def interpret(result: ResultOrPath, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Find the vertices and edges behind a fit's components, or behind a regression's effect.

    The result holds `vertex_score(vertex)`, `top_edge_score(edge_rank)` and `stability`, each by
    `component` for a fit. With a `group`, a fit also gets `icc(component)` and `discriminability`.
    For directed graphs `vertex_score` is of sources, and `target_vertex_score` of targets.
    Stability comes from refitting on the stored collection. Pass `graphs`
    if that has moved, or was never stored.

    >>> je.interpret(fit, top=3, resamples=2)["top_vertex"].shape
    (2, 3)
    """
    request = Request(InterpretSettings, options, result, graphs)
    settings = request.settings
    fitted = read_input(result, "embedding", "regression")
    if fitted.attrs["kind"] == "regression":
        effect_of(fitted)  # refuses one that has no pattern
    elif "components" not in fitted:
        raise InputError(
            "A baseline has no components to interpret. Embed with --method joint or greedy."
        )
    elif lacking := [name for name in ("loadings", "residual", "energy") if name not in fitted]:
        raise InputError(f"This fit has lost its {lacking[0]}. Give the whole fit.")
    covariates = covariates_of(schema.labels(fitted, "graph"), request)
    if settings.where:
        marks = matching(covariates, settings.where)
        fitted, covariates = fitted.isel(graph=marks), covariates[marks]
    group = settings.group or schema.settings(fitted).get("group")
    sample = Sample(fitted, covariates, subjects_of(covariates, group), {}, group=group)
    work = _of_effect if fitted.attrs["kind"] == "regression" else _of_components
    loss = "stability is not measured" if settings.resamples else None
    return analyse(request, "interpretation", work, sample, graphs, loss)


def _of_components(sample: Sample, settings: InterpretSettings, refitter: Refitter) -> xr.Dataset:
    """A vertex's score is its entry of the component."""
    model = JointModel.from_dataset(sample.fit, with_mean=False)
    groups = schema.vertex_groups(model.vertices, settings.by)
    tables = [
        pattern_tables(pattern, h, model.vertices.index, groups, settings.top)
        for pattern, h in zip(model.patterns(), np.moveaxis(model.sides, 2, 0), strict=True)
    ]
    result = xr.concat(tables, "component").assign_coords(component=sample.fit["component"].values)
    result = result.assign(_outliers(sample.fit))
    sample.cautions.extend(model.redundancies(sample.fit["loadings"].values))
    if sample.group and sample.n_subjects < len(sample):
        loadings, features = sample.fit["loadings"].values, sample.fit["features"].values
        result["icc"] = "component", intraclass_correlations(loadings, sample.subjects)
        result["discriminability"] = discriminability(features, sample.subjects)
    elif sample.group:
        sample.cautions.append(f"No '{sample.group}' has two graphs, so there is no reliability.")
    if refitter.refits:
        refits = refitter.resamples(sample, settings.resamples, settings.seed)
        cosines = [matched_cosines(model.sides, refit["sides"]) for refit in refits]
        result = _with_stability(result, xr.DataArray(cosines, dims=("resample", "component")))
    result = schema.with_labels(result, "vertex", model.vertices)
    return schema.with_labels(result, "graph", sample.covariates)


def _of_effect(sample: Sample, settings: InterpretSettings, refitter: Refitter) -> xr.Dataset:
    regression = sample.fit
    effect, vertices = effect_of(regression), schema.labels(regression, "vertex")
    result = effect_tables(
        effect, vertices, settings.by, settings.top, partial(refitter.varying, sample)
    )
    if refitter.refits:
        refits = refitter.resamples(sample, settings.resamples, settings.seed)
        cosines = [effect.cosine(_refitted_effect(regression, refit)) for refit in refits]
        result = _with_stability(result, xr.DataArray(cosines, dims="resample"))
    result = schema.with_labels(result, "vertex", vertices)
    return result.assign_attrs(target=schema.settings(regression)["target"])


def _with_stability(result: xr.Dataset, cosines: xr.DataArray) -> xr.Dataset:
    return result.assign(resampled_cosine=cosines, stability=cosines.mean("resample"))


def _outliers(fit: xr.Dataset) -> dict:
    """Residuals grow with size, so each is compared with those of graphs of its size."""
    errors, volumes = np.sqrt(fit["residual"].values), volumes_of(fit)
    # Where graphs are fitted exactly, the residuals are rounding and their spread means nothing.
    least = 1e-2 * np.sqrt(fit["energy"].values) + 1e-300
    # Too small a residual counts too. An empty graph has none, and no size to be compared at.
    scores, by_volume = _z_scores(errors, np.median(least) / 10), np.zeros(len(errors))
    if (filled := volumes > 0).any():
        logs = np.log(np.hypot(errors, least)[filled])
        scores[filled] = scores_for_size(logs, volumes[filled], _LEAST_SPREAD, doubt=1e-4)
        by_volume = _z_scores(np.log(volumes + volumes[filled].min() / 100), _LEAST_SPREAD)
    by_graph = {
        "residual": fit["residual"].values,
        "outlier_score": scores,
        "outlier": np.abs(scores) > _OUTLYING,
        "volume_score": by_volume,
        "volume_outlier": np.abs(by_volume) > _OUTLYING,
    }
    return {name: ("graph", values) for name, values in by_graph.items()}


def _z_scores(values: np.ndarray, least: float) -> np.ndarray:
    return (values - np.median(values)) / max(median_abs_deviation(values, scale="normal"), least)


def _refitted_effect(regression: xr.Dataset, refit: Arrays) -> Pattern:
    """The regression's last terms are the loadings."""
    d, drawn = regression.sizes["component"], refit["drawn"]
    design = np.hstack([regression["design"].values[drawn, :-d], refit["loadings"]])
    return forward_pattern(refit["sides"], design, regression["observed"].values[drawn])
