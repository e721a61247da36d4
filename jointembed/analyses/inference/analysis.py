"""What an analysis does around its work: read the input, choose the sample, and find a runner.

The `work` of an analysis is a function that gives the result's variables.

| Entry                | Its input              | What the work is given              |
|----------------------|------------------------|-------------------------------------|
| `analyse_collection` | A collection           | `Sample`, `Design`, `SurveyedGraphs` |
| `analyse_fit`        | A sample of a result   | `Sample`, `Refitter`                |
| `analyse_target`     | A collection, or a fit | `Sample`, `Design`, `FoldFeatures`  |
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference.all_pairs import KernelFolds, SurveyedGraphs
from jointembed.analyses.inference.cross_validation import FoldFeatures
from jointembed.analyses.inference.fitted_graphs import fitted_graphs
from jointembed.analyses.inference.predictor import with_training_weights
from jointembed.analyses.inference.refitting import EmbeddingFolds, Refitter
from jointembed.analyses.inference.sample import Sample, covariates_of, select, with_measures
from jointembed.analyses.request import Request, source_of
from jointembed.design.discovery import design_of
from jointembed.design.screen import target_names
from jointembed.design.settings import MISSING_PAIRS, TOTAL_WEIGHT
from jointembed.design.study import Design
from jointembed.design.targets import Kind
from jointembed.errors import InputError, JointEmbedError, warn
from jointembed.features.pair_tables import MOST_PAIRS, ViewPasses, survey, table_passes
from jointembed.features.sketch import sketch_of
from jointembed.features.weightings import Weighting, weighting_of
from jointembed.features.weights import AUTO, TRANSFORMS, WeightMap
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.graphs.passes import NO_CHECKPOINT
from jointembed.graphs.profile import profile
from jointembed.graphs.recorded import recorded_space
from jointembed.graphs.space import space_attributes
from jointembed.store import results
from jointembed.store.location import absolute
from jointembed.store.results import ResultOrPath, as_result

# The attributes about its collection that a fit passes on to what is made from it.
_OF_COLLECTION = ("source", "source_fingerprint", "source_ids", "profile")
# What each kind of result takes its targets for.
_TARGET_KINDS: dict[str, Kind] = {
    "association": "either",
    "regression": "number",
    "classification": "classes",
}
_BYTES_PER_EDGE = 8  # at least, in a sparse collection


def read_input(result: ResultOrPath, *kinds: str) -> xr.Dataset:
    """A result of one of these kinds, with all its components."""
    fit = as_result(result, *kinds)
    if fit.attrs["kind"] == "embedding":
        require_graphs(fit)
    # Features mix all the loadings, and a refit has no way to tell which were chosen.
    if "loadings" in fit.data_vars and fit.sizes.get("component") != fit.sizes.get("feature"):
        raise InputError(
            "This fit was cut to some of its components. Give the whole fit, or project on to "
            "those components first: je.project(fit.sel(component=[2, 5]), graphs)."
        )
    return fit


def require_graphs(result: xr.Dataset) -> None:
    """Refuse a result that has no rows of graphs left, such as `fit.isel(graph=0)`."""
    if not result.sizes.get("graph"):
        raise InputError(
            f"This {result.attrs['kind']} was cut to a single graph, or to none. Give it whole, or "
            "pick several graphs with a list, as in .isel(graph=[0, 1, 2])."
        )


def require_variables(fit: xr.Dataset, *names: str) -> None:
    lacking = [name for name in names if name not in fit]
    if lacking:
        raise InputError(f"This fit has lost its {lacking[0]}. Give the whole fit.")


def is_result(given: Any) -> bool:
    """Whether this is a result or the path of one, and not graphs."""
    if isinstance(given, str | os.PathLike):
        return results.is_result(absolute(given))
    if isinstance(given, xr.Dataset):
        has_matrices = any(variable.ndim == 3 for variable in given.values())
        return "kind" in given.attrs or not has_matrices
    return False


def analyse_target(
    request: Request,
    kind: str,
    work: Callable[[Sample, Design, FoldFeatures], xr.Dataset],
    given: Any,
    graphs: Any,
) -> xr.Dataset:
    """Predict a target from what is `given`: a collection, or a fit of the `graphs`."""
    settings = request.settings

    def on_kernel(sample: Sample, design: Design, surveyed: SurveyedGraphs) -> xr.Dataset:
        if design.confounded_lengths:  # or the scores would be those of the scans' lengths
            surveyed = surveyed.only(surveyed.weighting.plain)
        result = work(sample, design, KernelFolds(sample, surveyed, settings.by_ridge))
        result.attrs["views"] = json.dumps(surveyed.weighting.views)
        result = with_training_weights(result, sample)
        if "pair_slope" in result:  # `predict` compares new graphs with the training graphs
            result.attrs["profile"] = profile(surveyed.graphs)
        return result

    def on_embedding(sample: Sample, refitter: Refitter) -> xr.Dataset:
        table = with_measures(sample.covariates, {TOTAL_WEIGHT: sample.total_weight[:, 0]})
        sketch = _sketch_of_fit(sample.fit, refitter.graphs)
        is_steady = TRANSFORMS[WeightMap.from_dataset(sample.fit).name].steady
        design = design_of(table, settings, _TARGET_KINDS[kind], sketch, is_steady)
        return with_training_weights(work(sample, design, EmbeddingFolds(refitter)), sample)

    if not is_result(given):
        if not settings.refit:
            raise InputError("--no-refit is for a fit. With a collection, leave it out.")
        if graphs is not None and str(graphs) != str(given):  # a job gives its collection twice
            raise InputError("--graphs is for a fit. With a collection, leave it out.")
        choose = partial(weighting_of, asked=settings.weights)
        return analyse_collection(request, kind, on_kernel, given, choose)

    if set(settings.weights) - {AUTO}:
        raise InputError("A fit has its weights already. Leave out --weights, or give the graphs.")
    fit = request.with_groups(read_input(given, "embedding"))
    require_variables(fit, "features", TOTAL_WEIGHT)
    sample = _sample_of(fit, schema.labels(fit, "graph"), request)
    # Projected graphs had no part in their components, so there is nothing to refit.
    refits = settings.refit and not fit.attrs.get("projected")
    try:
        collection = fitted_graphs(sample, graphs)
    except JointEmbedError as error:
        if refits:
            raise InputError(
                f"{error} Cross-validation fits the embedding again without each fold, so it needs "
                "the graphs. To keep the fit as it is, which may flatter it, add --no-refit."
            ) from None
        collection = None
    return analyse_fit(request, kind, on_embedding, sample, collection, refits)


def analyse_collection(
    request: Request,
    kind: str,
    work: Callable[[Sample, Design, SurveyedGraphs], xr.Dataset],
    given: Any,
    choose: Callable[[Graphs], Weighting],
) -> xr.Dataset:
    """Do the `work` on all pairs of the graphs in use, with the weights that `choose` gives."""
    collection = request.with_groups(as_graphs(given))
    with studying(request, kind, collection, choose) as (sample, design, surveyed):
        result = work(sample, design, surveyed).assign_attrs(weights_kind=surveyed.weighting.kind)
    return request.finish(kind, _with_warnings(result, sample.warnings), source_of(collection))


@contextmanager
def studying(
    request: Request, kind: str, collection: Graphs, choose: Callable[[Graphs], Weighting]
) -> Iterator[tuple[Sample, Design, SurveyedGraphs]]:
    """Choose the graphs in use, survey them and find their design. The runner stays open."""
    if not collection.ids.is_unique:
        raise InputError("Some of these graphs have the same id. Give each graph once.")
    # The total weights are filled in by the survey, which reads only the sample's graphs.
    blank_totals = xr.Dataset({TOTAL_WEIGHT: ("graph", np.zeros(len(collection)))})
    sample = _sample_of(blank_totals, collection.covariates, request)
    with request.runner_over(collection) as runner:
        graphs = _graphs_of(sample, collection.on(runner))
        weighting = choose(graphs)
        pairs, facts = survey(graphs, weighting.maps)
        sample.fit[TOTAL_WEIGHT] = "graph", facts.total_weight
        is_unobserved = facts.n_missing >= graphs.space.n_pairs(loops=False)
        sample = sample.without({"no observed pair": is_unobserved})
        graphs = _graphs_of(sample, graphs)
        passes = table_passes(graphs, pairs, weighting.maps)
        surveyed = SurveyedGraphs(graphs, pairs, weighting, passes, request.checkpoint(graphs))

        measures = {
            TOTAL_WEIGHT: sample.total_weight[:, 0],
            MISSING_PAIRS: facts.n_missing[~is_unobserved],
        }
        table = with_measures(sample.covariates, measures)
        sketch = sketch_of(surveyed.view(weighting.plain), pairs)
        is_steady = TRANSFORMS[weighting.plain].steady
        design = design_of(table, request.settings, _TARGET_KINDS[kind], sketch, is_steady)
        yield sample, design, surveyed


def graphs_if_at_hand(sample: Sample, given: Any, loss: str | None) -> Graphs | None:
    """The collection of the sample's fit, for work that can do without it.

    `loss` tells the user what is then missed, or is None if nothing is.
    """
    try:
        return fitted_graphs(sample, given)
    except JointEmbedError as error:
        if loss and given is not None:
            raise
        if loss:
            sample.warnings.append(f"{error} So {loss}.")
        return None


def analyse_fit(
    request: Request,
    kind: str,
    work: Callable[[Sample, Refitter], xr.Dataset],
    sample: Sample,
    collection: Graphs | None,
    refits: bool,
) -> xr.Dataset:
    """Do the `work` on a result, with its `collection` if that is at hand."""
    fit = sample.fit
    source = {name: fit.attrs.get(name, "") for name in _OF_COLLECTION}
    if "vertex" in fit.sizes:
        source |= space_attributes(recorded_space(fit))

    if collection is None:
        with request.runner(large=False) as runner:
            refitter = Refitter(sample, None, False, runner, NO_CHECKPOINT)
            result = work(sample, refitter)
    else:
        if refits or collection.path:
            source["source"] = collection.path or ""  # it may be in another place
        if refits:
            sample = sample.in_order_of(collection.ids)
        with request.runner_over(collection) as runner:
            aligned = collection.on(runner).in_vertex_order(fit.indexes["vertex"])
            refitter = Refitter(sample, aligned, refits, runner, request.checkpoint(collection))
            result = work(sample, refitter)

    if not all(refitter.converged):
        sample.warnings.append(
            f"{refitter.converged.count(False)} of {len(refitter.converged)} refits did not "
            "converge. Embed with fewer components, or with a higher --max-passes."
        )
    result.attrs["refitted"] = refitter.refits
    result.attrs["embedding_settings"] = fit.attrs.get("embedding_settings", fit.attrs["settings"])
    return request.finish(kind, _with_warnings(result, sample.warnings), source)


def _sample_of(fit: xr.Dataset, stored_covariates: pd.DataFrame, request: Request) -> Sample:
    covariates = covariates_of(stored_covariates, request)
    settings = request.settings
    targets = list(target_names(covariates, settings))
    return select(fit, covariates, settings.needed, settings.where, targets)


def _graphs_of(sample: Sample, graphs: Graphs) -> Graphs:
    if len(sample) == len(graphs):
        return graphs
    return graphs.take(graphs.ids.get_indexer(sample.covariates.index))


def _sketch_of_fit(fit: xr.Dataset, graphs: Graphs | None) -> np.ndarray:
    """From the graphs where possible, since a few features hide most of what two scans share."""
    if graphs is not None:
        most_pairs = graphs.space.n_pairs()
        if graphs.sparse:
            most_pairs = min(most_pairs, graphs.nbytes // _BYTES_PER_EDGE)
        if most_pairs <= MOST_PAIRS:
            weights = WeightMap.from_dataset(fit)
            pairs, _ = survey(graphs, [weights])
            return sketch_of(ViewPasses(table_passes(graphs, pairs, [weights])), pairs)
    return fit["features"].values


def _with_warnings(result: xr.Dataset, messages: list[str]) -> xr.Dataset:
    for message in messages:
        warn(message)
    return result.assign_attrs(warnings=json.dumps(messages))
