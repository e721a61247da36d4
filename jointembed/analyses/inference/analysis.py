"""What the analyses of a fit do around their work: read it, and find the way back to its graphs."""

import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from jointembed import schema
from jointembed.analyses.inference import serial
from jointembed.analyses.inference.all_pairs import AllPairs
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample, covariates_of, select
from jointembed.analyses.inference.settings import TOTAL_WEIGHT, TraitSettings
from jointembed.analyses.request import Request, source_of
from jointembed.errors import InputError, JointEmbedError, listing, warn
from jointembed.features.embedding import EmbeddingMap
from jointembed.features.pair_tables import survey
from jointembed.features.settings import EmbedSettings
from jointembed.features.weights import WeightMap
from jointembed.formats.objects import as_graphs, graphs_for
from jointembed.graphs import Graphs
from jointembed.graphs.passes import NO_CHECKPOINT
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.profile import profile
from jointembed.store import results
from jointembed.store.atomic import is_present
from jointembed.store.collections import as_of
from jointembed.store.location import absolute
from jointembed.store.results import ResultOrPath, as_result

# Given the sample, the settings, and a `Refitter` for a fit or `AllPairs` for a collection.
Work = Callable[[Sample, Any, Any], xr.Dataset]
_ALL_WEIGHTINGS = ("log", "raw", "rank", "binary")
_GRAPHS_COMPARED = 8
_GRAPHS_IN_GLANCE, _COLUMNS = 200, 20


def read_input(result: ResultOrPath, *kinds: str) -> xr.Dataset:
    fit = as_result(result, *kinds)
    # Features mix all the loadings, and a refit has no way to tell which were chosen.
    if "loadings" in fit.data_vars and fit.sizes.get("component") != fit.sizes.get("feature"):
        raise InputError(
            "This fit was cut to some of its components. Give the whole fit, or project on to "
            "those components first: je.project(fit.sel(component=[2, 5]), graphs)."
        )
    return fit


def is_result(given: Any) -> bool:
    """Whether this is a result or the path of one, and not graphs."""
    if isinstance(given, str | os.PathLike):
        return results.is_result(absolute(given))
    if isinstance(given, xr.Dataset):
        return "kind" in given.attrs or not any(each.ndim == 3 for each in given.values())
    return False


def analyse_target(request: Request, kind: str, work: Work, given: Any, graphs: Any) -> xr.Dataset:
    """Predict a target from a collection, or from a fit, which is fitted again in each fold."""
    settings = request.settings
    if not is_result(given):
        if not settings.refit:
            raise InputError("--no-refit is for a fit. With a collection, leave it out.")
        if graphs is not None and str(graphs) != str(given):  # a job gives its collection twice
            raise InputError("--graphs is for a fit. With a collection, leave it out.")
        weightings = tuple(dict.fromkeys(settings.weights)) or _ALL_WEIGHTINGS
        return analyse_collection(request, kind, work, given, weightings)
    if settings.weights:
        raise InputError("A fit has its weights already. Leave out --weights, or give the graphs.")
    fitted = read_input(given, "embedding")
    covariates = covariates_of(schema.labels(fitted, "graph"), request)
    sample = select(fitted, covariates, settings.needed, settings.group, settings.where)
    sample = sample.in_blocks(settings.blocks)
    _note_series(sample, settings, lambda: sample.fit["features"].values)
    # Projected graphs had no part in their components, so there is nothing to refit.
    refits = settings.refit and not fitted.attrs.get("projected")
    loss = "the cross-validated figures are without refitting, and may be too high"
    return analyse(request, kind, work, sample, graphs, loss if refits else None)


def analyse_collection(
    request: Request, kind: str, work: Work, given: Any, weightings: tuple[str, ...]
) -> xr.Dataset:
    """Do the `work` on all pairs of the graphs that have the covariates in use."""
    settings, collection = request.settings, as_graphs(given)
    if not collection.ids.is_unique:
        raise InputError("Some of these graphs have the same id. Give each graph once.")
    covariates = covariates_of(collection.covariates, request)
    unweighed = xr.Dataset({TOTAL_WEIGHT: ("graph", np.zeros(len(collection)))})
    sample = select(unweighed, covariates, settings.needed, settings.group, settings.where)
    sample = sample.in_blocks(settings.blocks)
    with request.runner_over(collection) as runner:
        graphs = collection.on(runner)
        if len(sample) < len(graphs):
            graphs = graphs.take(graphs.ids.get_indexer(sample.covariates.index))
        pairs, found = survey(graphs, WeightMap(weightings[0]))
        sample.fit[TOTAL_WEIGHT] = "graph", found.total_weight
        _check_missing(sample, settings.targets, found.n_missing, len(pairs))
        _note_series(sample, settings, partial(_principal_scores, graphs))
        views = weightings if found.weighted else weightings[:1]  # the others would be copies
        result = work(
            sample,
            settings,
            AllPairs(graphs, pairs, tuple(map(WeightMap, views)), request.checkpoint(graphs)),
        )
        if "pair_slope" in result:
            result.attrs["profile"] = profile(graphs)
    return request.finish(kind, _with_warnings(result, sample.cautions), source_of(collection))


def _note_series(sample: Sample, settings: TraitSettings, features: Callable) -> None:
    """`features()` describes the graphs, or the first of them. It may take some passes."""
    if settings.blocks or settings.group:
        return
    if serial.is_binned(sample.covariates):
        sign = "These graphs are a time series"
    elif name := _drifting_target(sample, settings, features):
        sign = f"Neighbouring graphs are alike, and so is their '{name}', as in a time series"
    else:
        return
    sample.cautions.append(
        f"{sign}, but they were taken to be independent, which overstates the evidence. "
        "Add --blocks 5, or --group if they are repeated scans of several subjects."
    )


def _drifting_target(sample: Sample, settings: TraitSettings, features: Callable) -> str | None:
    """Graphs must be alike beyond the target, or a cohort sorted by it passes for a series."""
    known = [serial.as_columns(sample.column(name)) for name in settings.needed]
    covariates = np.hstack([known[0][:, :0], *known[len(settings.targets) :]])
    for name, target in zip(settings.targets, known, strict=False):
        if serial.is_autocorrelated(target, covariates, z=2):
            columns = features()
            columns = np.hstack([sample.total_weight[: len(columns)], columns[:, :_COLUMNS]])
            both = np.hstack([target, covariates])[: len(columns)]
            if serial.is_autocorrelated(columns, both, z=3):
                return name
    return None


def _principal_scores(graphs: Graphs) -> np.ndarray:
    """Roughly, and of the first graphs only, since this is only for a warning."""
    first = graphs.take(np.arange(min(len(graphs), _GRAPHS_IN_GLANCE)))
    rough = {"method": "pca", "n_components": 3, "weights": "rank", "max_passes": 6}
    try:
        return EmbeddingMap(EmbedSettings.build(rough)).fit(first).record.embedding.features
    except InputError:  # as for missing pairs
        return np.empty((len(graphs), 0))


def _check_missing(sample: Sample, targets: tuple, counts: np.ndarray, n_pairs: int) -> None:
    """Which pairs are missing is itself something that a test can find."""
    if (unobserved := counts >= n_pairs).any():
        sample.cautions.append(
            f"All pairs of {listing(sample.covariates.index[unobserved], 4)} are missing. Leave "
            "such graphs out, with --where 'graph!=ID'."
        )
    for name in targets if np.ptp(counts) else ():
        values = sample.varying(name)
        if pd.api.types.is_numeric_dtype(values):
            p_value = stats.spearmanr(values, counts).pvalue
        else:
            p_value = stats.kruskal(*(counts[values == each] for each in values.unique())).pvalue
        if p_value < 0.01:
            sample.cautions.append(
                f"The number of missing pairs goes with '{name}' (p = {p_value:.1g}), so a finding "
                "may reflect what is missing. Check it on the vertices that all graphs have."
            )


def analyse(
    request: Request,
    kind: str,
    work: Work,
    sample: Sample,
    graphs: Any,
    without_graphs: str | None,
) -> xr.Dataset:
    """Do the `work` on a fit, whose collection is `graphs` or else the one that it names.

    `without_graphs` tells the user what is lost if neither is there; None means not to refit.
    """
    fit, notes, found = sample.fit, sample.cautions, None
    try:
        found = _matching(_source(fit) if graphs is None else graphs_for(fit, graphs), sample)
    except JointEmbedError as error:
        if without_graphs and graphs is not None:
            raise
        notes += [f"{error} So {without_graphs}."] if without_graphs else []
    refits = bool(found and without_graphs)
    if found and refits:
        sample = sample.in_order_of(found.ids)
    elif "regression" not in (kind, fit.attrs["kind"]):
        found = None  # without refits, the graphs serve only to check an effect's edges
    with request.runner_over(found) if found else request.runner(large=False) as runner:
        checkpoint = request.checkpoint(found) if found else NO_CHECKPOINT
        ordered = found and found.on(runner).in_vertex_order(fit.indexes["vertex"])
        refitter = Refitter(runner, ordered, refits, _refit_settings(fit), checkpoint)
        result = work(sample, request.settings, refitter)
    if unfinished := refitter.converged.count(False):
        notes.append(
            f"{unfinished} of {len(refitter.converged)} refits did not converge. "
            "Embed with fewer components, or with a higher --max-passes."
        )
    result.attrs |= {
        "refitted": refits,
        "embedding_settings": fit.attrs.get("embedding_settings", fit.attrs["settings"]),
    }
    source = {name: fit.attrs.get(name, "") for name in ("source", "source_fingerprint", "profile")}
    source |= {"directed": True} if fit.attrs.get("directed") else {}
    moved = {"source": found.path or ""} if found and refits else {}
    return request.finish(kind, _with_warnings(result, notes), source | moved)


def _with_warnings(result: xr.Dataset, notes: list[str]) -> xr.Dataset:
    for note in notes:
        warn(note)
    return result.assign_attrs(warnings=json.dumps(notes))


def _refit_settings(fit: xr.Dataset) -> EmbedSettings:
    settings = schema.embedding_settings(fit)
    if "component" in fit.sizes:  # the number that 'auto' chose, so that refits can be compared
        settings["n_components"] = fit.sizes["component"]
    return EmbedSettings.build(settings)


def _source(fit: xr.Dataset) -> Graphs:
    """The stored collection, without what has been appended since."""
    path, fingerprint = fit.attrs.get("source"), fit.attrs.get("source_fingerprint")
    if not path or not fingerprint:
        raise InputError("The fit is not of a stored collection, and `graphs` was not given.")
    if not is_present(path):
        raise InputError(f"The collection {path} is gone (if it has moved, give it as --graphs).")
    graphs = as_of(as_graphs(path), fingerprint)
    if graphs is None:
        raise InputError(f"The collection {path} has changed since it was embedded.")
    return graphs


def _matching(graphs: Graphs, sample: Sample) -> Graphs:
    fit = sample.fit
    graphs = as_of(graphs, fit.attrs.get("source_fingerprint", "")) or graphs
    fingerprints = {graphs.attrs.get("fingerprint"), fit.attrs.get("source_fingerprint")}
    if (
        len(fingerprints - {None, ""}) > 1
        or not sample.covariates.index.isin(graphs.ids).all()
        or graphs.n_vertices != fit.sizes["vertex"]
        or graphs.directed != bool(fit.attrs.get("directed"))
        or not (all(fingerprints) or _same_totals(graphs, sample))
    ):
        raise InputError(f"The graphs in {graphs.path or '`graphs`'} are not those of the fit.")
    return graphs


def _same_totals(graphs: Graphs, sample: Sample) -> bool:
    """Arrays have no fingerprint, but the total weights of a few graphs tell most apart."""
    if "total_weight" not in sample.fit:
        return True
    weights = WeightMap.from_dataset(sample.fit)
    graphs, preparation = weights.transform(graphs), Preparation(weights.self_loops)
    some = np.unique(np.linspace(0, len(sample) - 1, _GRAPHS_COMPARED).astype(int))
    totals, largest = [], 0.0
    for at in graphs.ids.get_indexer(sample.covariates.index[some]).tolist():
        block = preparation.observed(graphs.source(at, at + 1)())[0]
        totals.append(block.sum_by_graph(block.weights)[0])
        largest = max(largest, block.sum_by_graph(np.abs(block.weights))[0])
    # Rounding follows the sizes of the terms, which include the mean graph's if it was subtracted.
    largest += np.abs(sample.fit.get("mean_weight", 0)).sum().item()
    return np.allclose(totals, sample.fit["total_weight"].values[some], rtol=0, atol=1e-4 * largest)
