"""What each component or a regression's pattern is made of, and how far it can be trusted.

The *stability* of an estimate is its mean cosine with its refits on bootstrap samples.
"""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy.stats import median_abs_deviation

from jointembed import schema
from jointembed.analyses.inference import patterns
from jointembed.analyses.inference.analysis import (
    analyse_fit,
    graphs_if_at_hand,
    read_input,
    require_graphs,
    require_variables,
)
from jointembed.analyses.inference.refitting import Refitter, ResampledFit
from jointembed.analyses.inference.sample import Sample, covariates_of
from jointembed.analyses.inference.sizes import scores_for_size, volumes_of
from jointembed.analyses.interpret.reliability import discriminability, intraclass_correlations
from jointembed.analyses.interpret.settings import InterpretSettings
from jointembed.analyses.request import Request, takes
from jointembed.analyses.selection import matching
from jointembed.design.columns import Columns, names_units
from jointembed.design.units import Units
from jointembed.errors import InputError
from jointembed.graphs.recorded import recorded_space
from jointembed.models.joint import JointModel, matched_cosines
from jointembed.models.pattern import Pattern
from jointembed.store.results import ResultOrPath

# Iglewicz and Hoaglin's cut-off for a z-score made of medians. A lower one flags more graphs.
_OUTLYING = 3.5
# Where graphs are fitted exactly, the residuals are rounding and their spread means nothing. So a
# residual counts as at least this share of its graph's length, and logarithms as spread by at least
# so much. Higher floors hide more of the real outliers among nearly exact fits.
_LEAST_RESIDUAL = 1e-2
_LEAST_SPREAD = 1e-3
# The ridge penalty on the slope of log residuals in log size. It is next to none, since residuals
# do grow with size. More would flag graphs for being large.
_SLOPE_PENALTY = 1e-4
# Empty graphs are scored by their residuals themselves, whose spread counts as at least the usual
# least residual over this. As it grows, they are flagged more readily among nearly exact fits.
_LEAST_RESIDUAL_IN_SPREADS = 10
# So that an empty graph's volume has a logarithm, the smallest other graph counts as about so many
# times as large. As it grows, empty graphs stand out more.
_TIMES_AN_EMPTY_GRAPH = 100


@takes(InterpretSettings)
def interpret(result: ResultOrPath, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Find the vertices and edges behind a fit's components, or behind a regression's effect.

    Parameters
    ----------
    result : Dataset or path
        A Joint Embedding, or the result of `regress` on one.
    graphs : Graphs, array or path, optional
        The graphs that were embedded, if they have moved or were never stored. Stability comes
        from refitting on them.

    Returns
    -------
    xarray.Dataset
        It holds `vertex_score(vertex)`, `top_edge_score(edge_rank)` and `stability`, each by
        `component` for a fit. A fit also gets `outlier(graph)` and, with a `group`,
        `icc(component)` and `discriminability`. For directed graphs `vertex_score` is of sources,
        and `target_vertex_score` of targets.

    Examples
    --------
    >>> je.interpret(fit, top=3, resamples=2)["top_vertex"].shape
    (2, 3)
    """
    request = Request(InterpretSettings, options, result, graphs)
    settings = request.settings
    fit = request.with_groups(read_input(result, "embedding", "regression"))
    is_regression = fit.attrs["kind"] == "regression"
    if is_regression:
        require_graphs(fit)
        patterns.effect_of(fit)  # refuses one that has no pattern
    elif "components" in fit:
        require_variables(fit, "loadings", "residual", "energy")
    else:
        raise InputError(
            "A baseline has no components to interpret. Embed with --method joint or greedy."
        )
    covariates = covariates_of(schema.labels(fit, "graph"), request)
    if settings.where:
        mask = matching(covariates, settings.where)
        fit, covariates = fit.isel(graph=mask), covariates[mask]
    sample = Sample(fit, covariates)
    refits = settings.resamples > 0
    collection = None
    if refits or is_regression:  # the graphs also check the edges of a regression's pattern
        loss = "stability is not measured" if refits else None
        collection = graphs_if_at_hand(sample, graphs, loss)
    work = partial(_of_effect if is_regression else _of_components, settings)
    return analyse_fit(request, "interpretation", work, sample, collection, refits)


def _units(sample: Sample, group: str | None) -> np.ndarray:
    """(graph,): what is resampled: a `group`, a regression's own units, or any named subjects."""
    if group is None and "unit" in sample.fit.data_vars:
        return np.unique(sample.fit["unit"].values, return_inverse=True)[1]
    table = sample.covariates
    names = [group] if group else [name for name in table.columns if names_units(table[name])]
    units = Units.by_columns(Columns(table), names)
    if units.count > 1:
        return units.of_graph
    if group:
        raise InputError(f"All graphs have the same '{group}'. --group needs two or more subjects.")
    return np.arange(len(sample))  # they are all of one subject


def _of_components(settings: InterpretSettings, sample: Sample, refitter: Refitter) -> xr.Dataset:
    """A vertex's score is its entry of the component."""
    fit = sample.fit
    model = JointModel.from_dataset(fit, with_mean=False)
    names = model.vertices.index
    groups = schema.vertex_groups(model.vertices, settings.by, model.space.bipartite)
    sides = model.sides
    tables = [
        patterns.pattern_tables(pattern, sides[..., k], names, groups, settings.top)
        for k, pattern in enumerate(model.patterns())
    ]
    result = xr.concat(tables, "component").assign_coords(component=fit["component"].values)
    result = result.assign(_outliers(fit))
    loadings = fit["loadings"].values
    sample.warnings.extend(model.redundancies(loadings))
    units = _units(sample, settings.group)
    if settings.group and units.max() + 1 < len(sample):
        result["icc"] = "component", intraclass_correlations(loadings, units)
        result["discriminability"] = discriminability(fit["features"].values, units)
    elif settings.group:
        sample.warnings.append(f"No '{settings.group}' has two graphs, so there is no reliability.")
    if refitter.refits:
        refits = refitter.on_resamples(units, settings.resamples, settings.seed)
        cosines = [matched_cosines(sides, refit.sides) for refit in refits]
        result = _with_stability(result, xr.DataArray(cosines, dims=("resample", "component")))
    result = schema.with_labels(result, "vertex", model.vertices)
    return schema.with_labels(result, "graph", sample.covariates)


def _of_effect(settings: InterpretSettings, sample: Sample, refitter: Refitter) -> xr.Dataset:
    regression = sample.fit
    effect = patterns.effect_of(regression)
    vertices = schema.labels(regression, "vertex")
    varying = patterns.varying_pairs(refitter.graphs, regression)
    result = patterns.effect_tables(effect, vertices, settings.by, settings.top, varying)
    if refitter.refits:
        units = _units(sample, settings.group)
        refits = refitter.on_resamples(units, settings.resamples, settings.seed)
        cosines = [effect.cosine(_refitted_effect(regression, refit)) for refit in refits]
        result = _with_stability(result, xr.DataArray(cosines, dims="resample"))
    result = schema.with_labels(result, "vertex", vertices)
    return result.assign_attrs(target=schema.settings(regression)["target"])


def _refitted_effect(regression: xr.Dataset, refit: ResampledFit) -> Pattern:
    """The refit's loadings take the place of the regression's, which are its last terms."""
    other_terms = regression["design"].values[refit.drawn, : -regression.sizes["component"]]
    design = np.hstack([other_terms, refit.loadings])
    target = regression["observed"].values[refit.drawn]
    return patterns.forward_pattern(refit.sides, recorded_space(regression), design, target)


def _with_stability(result: xr.Dataset, cosines: xr.DataArray) -> xr.Dataset:
    return result.assign(resampled_cosine=cosines, stability=cosines.mean("resample"))


def _outliers(fit: xr.Dataset) -> dict[str, Any]:
    """Robust z-scores of each graph's log residual for its size, and of its log size.

    Both are signed: too small a residual is as suspect as too large a one.
    """
    errors = np.sqrt(fit["residual"].values)
    least_errors = _LEAST_RESIDUAL * np.sqrt(fit["energy"].values) + 1e-300
    volumes = volumes_of(fit)
    # These scores stay only for empty graphs, which have no size to be compared at.
    outlier_scores = _robust_z_scores(errors, np.median(least_errors) / _LEAST_RESIDUAL_IN_SPREADS)
    volume_scores = np.zeros(len(errors))
    filled = volumes > 0
    if filled.any():
        log_errors = np.log(np.hypot(errors, least_errors)[filled])
        outlier_scores[filled] = scores_for_size(
            log_errors, volumes[filled], _LEAST_SPREAD, _SLOPE_PENALTY
        )
        of_empty_graph = volumes[filled].min() / _TIMES_AN_EMPTY_GRAPH
        volume_scores = _robust_z_scores(np.log(volumes + of_empty_graph), _LEAST_SPREAD)
    by_graph = {
        "residual": fit["residual"].values,
        "outlier_score": outlier_scores,
        "outlier": np.abs(outlier_scores) > _OUTLYING,
        "volume_score": volume_scores,
        "volume_outlier": np.abs(volume_scores) > _OUTLYING,
    }
    return {name: ("graph", values) for name, values in by_graph.items()}


def _robust_z_scores(values: np.ndarray, least_spread: float) -> np.ndarray:
    """About the median, in units of the median absolute deviation, scaled to a normal's."""
    spread = max(median_abs_deviation(values, scale="normal"), least_spread)
    return (values - np.median(values)) / spread
