"""What an analysis does around its work: read the input, choose the sample, and find a runner.

The `work` of an analysis is a function of the sample, the settings and one more thing, which gives
the result's variables.

| Entry                | Its input              | The third thing  |
|----------------------|------------------------|------------------|
| `analyse_collection` | A collection           | `SurveyedGraphs` |
| `analyse_fit`        | A sample of a result   | `Refitter`       |
| `analyse_target`     | A collection, or a fit | `FoldFeatures`   |
"""

import json
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from jointembed import schema
from jointembed.analyses.inference import serial
from jointembed.analyses.inference.all_pairs import KernelFolds, SurveyedGraphs
from jointembed.analyses.inference.cross_validation import FoldFeatures
from jointembed.analyses.inference.fitted_graphs import fitted_graphs
from jointembed.analyses.inference.refitting import EmbeddingFolds, Refitter
from jointembed.analyses.inference.sample import Sample, covariates_of, select
from jointembed.analyses.inference.settings import DEFAULT_VIEWS, TOTAL_WEIGHT
from jointembed.analyses.request import Request, source_of
from jointembed.errors import InputError, JointEmbedError, listing, warn
from jointembed.features.pair_tables import survey
from jointembed.features.weights import WeightMap
from jointembed.formats.objects import as_graphs
from jointembed.graphs.passes import NO_CHECKPOINT
from jointembed.graphs.profile import profile
from jointembed.graphs.space import recorded_space, space_attributes
from jointembed.store import results
from jointembed.store.location import absolute
from jointembed.store.results import ResultOrPath, as_result

# The p-value below which a warning says that missing pairs go with a target. A higher one would
# notice weaker links, and warn more often of none.
_MISSING_LEVEL = 0.01
# The attributes about its collection that a fit passes on to what is made from it.
_OF_COLLECTION = ("source", "source_fingerprint", "source_ids", "profile")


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
    work: Callable[[Sample, Any, FoldFeatures], xr.Dataset],
    given: Any,
    graphs: Any,
) -> xr.Dataset:
    """Predict a target from what is `given`: a collection, or a fit of the `graphs`."""
    settings = request.settings

    def on_kernel(sample: Sample, settings: Any, surveyed: SurveyedGraphs) -> xr.Dataset:
        result = work(sample, settings, KernelFolds(sample, surveyed))
        if "pair_slope" in result:  # `predict` compares new graphs with the training graphs
            result.attrs["profile"] = profile(surveyed.graphs)
        return result

    def on_embedding(sample: Sample, settings: Any, refitter: Refitter) -> xr.Dataset:
        return work(sample, settings, EmbeddingFolds(refitter))

    if not is_result(given):
        if not settings.refit:
            raise InputError("--no-refit is for a fit. With a collection, leave it out.")
        if graphs is not None and str(graphs) != str(given):  # a job gives its collection twice
            raise InputError("--graphs is for a fit. With a collection, leave it out.")
        views = list(dict.fromkeys(settings.weights)) or DEFAULT_VIEWS
        return analyse_collection(request, kind, on_kernel, given, views)

    if settings.weights:
        raise InputError("A fit has its weights already. Leave out --weights, or give the graphs.")
    fit = read_input(given, "embedding")
    sample = _sample_of(fit, schema.labels(fit, "graph"), request)
    serial.warn_of_series(sample, settings, lambda: sample.fit["features"].values)
    without_graphs = None
    # Projected graphs had no part in their components, so there is nothing to refit.
    if settings.refit and not fit.attrs.get("projected"):
        without_graphs = "the cross-validated figures are without refitting, and may be too high"
    return analyse_fit(request, kind, on_embedding, sample, graphs, without_graphs)


def analyse_collection(
    request: Request,
    kind: str,
    work: Callable[[Sample, Any, SurveyedGraphs], xr.Dataset],
    given: Any,
    transforms: Sequence[str],
) -> xr.Dataset:
    """Do the `work` on all pairs of the graphs in use, under these transforms of their weights."""
    settings = request.settings
    collection = as_graphs(given)
    if not collection.ids.is_unique:
        raise InputError("Some of these graphs have the same id. Give each graph once.")
    # The total weights are filled in by the survey, which reads only the sample's graphs.
    blank_totals = xr.Dataset({TOTAL_WEIGHT: ("graph", np.zeros(len(collection)))})
    sample = _sample_of(blank_totals, collection.covariates, request)
    weight_maps = tuple(WeightMap(name) for name in transforms)
    with request.runner_over(collection) as runner:
        graphs = collection.on(runner)
        if len(sample) < len(graphs):
            graphs = graphs.take(graphs.ids.get_indexer(sample.covariates.index))
        pairs, facts = survey(graphs, weight_maps[0])
        sample.fit[TOTAL_WEIGHT] = "graph", facts.total_weight
        _warn_of_missing_pairs(sample, settings.targets, facts.n_missing, len(pairs))
        serial.warn_of_series(sample, settings, partial(serial.rough_features, graphs))
        if not facts.weighted:
            weight_maps = weight_maps[:1]  # the other views would be copies
        surveyed = SurveyedGraphs(graphs, pairs, weight_maps, request.checkpoint(graphs))
        result = work(sample, settings, surveyed)
    return request.finish(kind, _with_warnings(result, sample.warnings), source_of(collection))


def analyse_fit(
    request: Request,
    kind: str,
    work: Callable[[Sample, Any, Refitter], xr.Dataset],
    sample: Sample,
    graphs: Any,
    without_graphs: str | None,
) -> xr.Dataset:
    """Do the `work` on a result, whose collection is `graphs` or else the one that it names.

    `without_graphs` tells the user what is lost if neither is there. None means that the work can
    do without them, and is not to refit.
    """
    fit = sample.fit
    wants_refits = without_graphs is not None
    source = {name: fit.attrs.get(name, "") for name in _OF_COLLECTION}
    source |= space_attributes(recorded_space(fit.attrs, fit.sizes["vertex"]))
    collection = None
    try:
        collection = fitted_graphs(sample, graphs)
        if wants_refits or graphs is None:
            source["source"] = collection.path or ""  # it may be in another place
    except JointEmbedError as error:
        if wants_refits and graphs is not None:
            raise
        if wants_refits:
            sample.warnings.append(f"{error} So {without_graphs}.")
    # Without refits, the graphs serve only to check the edges of a regression's pattern.
    if not wants_refits and "regression" not in (kind, fit.attrs["kind"]):
        collection = None

    if collection is None:
        with request.runner(large=False) as runner:
            refitter = Refitter(sample, None, False, runner, NO_CHECKPOINT)
            result = work(sample, request.settings, refitter)
    else:
        if wants_refits:
            sample = sample.in_order_of(collection.ids)
        with request.runner_over(collection) as runner:
            aligned = collection.on(runner).in_vertex_order(fit.indexes["vertex"])
            checkpoint = request.checkpoint(collection)
            refitter = Refitter(sample, aligned, wants_refits, runner, checkpoint)
            result = work(sample, request.settings, refitter)

    if not all(refitter.converged):
        sample.warnings.append(
            f"{refitter.converged.count(False)} of {len(refitter.converged)} refits did not "
            "converge. Embed with fewer components, or with a higher --max-passes."
        )
    result.attrs["refitted"] = refitter.refits
    result.attrs["embedding_settings"] = fit.attrs.get("embedding_settings", fit.attrs["settings"])
    return request.finish(kind, _with_warnings(result, sample.warnings), source)


def _sample_of(fit: xr.Dataset, stored_covariates: pd.DataFrame, request: Request) -> Sample:
    settings = request.settings
    covariates = covariates_of(stored_covariates, request)
    sample = select(fit, covariates, settings.needed, settings.group, settings.where)
    return sample.in_blocks(settings.blocks)


def _warn_of_missing_pairs(
    sample: Sample, targets: Sequence[str], n_missing: np.ndarray, n_pairs: int
) -> None:
    """Which pairs are missing is itself something that a test can find.

    So each target is compared with `n_missing` (graph,): a number by Spearman's correlation, and
    classes by the Kruskal-Wallis test.
    """
    unobserved = n_missing >= n_pairs
    if unobserved.any():
        sample.warnings.append(
            f"All pairs of {listing(sample.covariates.index[unobserved], 4)} are missing. Leave "
            "such graphs out, with --where 'graph!=ID'."
        )
    if np.ptp(n_missing) == 0:
        return
    for name in targets:
        values = sample.varying(name)
        if pd.api.types.is_numeric_dtype(values):
            p_value = stats.spearmanr(values, n_missing).pvalue
        else:
            by_class = [n_missing[values == level] for level in values.unique()]
            p_value = stats.kruskal(*by_class).pvalue
        if p_value < _MISSING_LEVEL:
            sample.warnings.append(
                f"The number of missing pairs goes with '{name}' (p = {p_value:.1g}), so a finding "
                "may reflect what is missing. Check it on the vertices that all graphs have."
            )


def _with_warnings(result: xr.Dataset, messages: list[str]) -> xr.Dataset:
    for message in messages:
        warn(message)
    return result.assign_attrs(warnings=json.dumps(messages))
