"""Finding the graphs that a fit was made from, and making sure that they are the same."""

import json
from functools import partial
from typing import Any

import numpy as np

from jointembed.analyses.inference.sample import Sample
from jointembed.errors import InputError
from jointembed.features.weights import WeightMap
from jointembed.formats.objects import graphs_for
from jointembed.graphs import Graphs
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.recorded import recorded_space
from jointembed.layout import POSITIONS
from jointembed.store.collections import has_other_ids, source_collection

# Where total weights are compared, so many graphs are picked from all, and as many from those out
# of order. Each more is surer, and may read another block.
_GRAPHS_PICKED = 8
# Total weights are sums in single precision, which may differ by this share of their terms' sizes.
_ROUNDING = 1e-4


def fitted_graphs(sample: Sample, given: Any) -> Graphs:
    """The collection of the sample's fit: the one that is `given`, or else the one that it names.

    Raises an `InputError` if there is none, or if its graphs are not those of the fit.
    """
    fit = sample.fit
    if "vertex" not in fit.sizes:
        raise InputError("This fit has lost its vertices.")
    if given is None:
        return source_collection(fit, partial(_are_those_of, sample))
    graphs = graphs_for(fit, given, as_fitted=True)
    if not _are_those_of(sample, graphs):
        raise InputError(f"The graphs in {graphs.path or '`graphs`'} are not those of the fit.")
    return graphs


def _are_those_of(sample: Sample, graphs: Graphs) -> bool:
    """Whether each id of the sample names the same graph as it did when it was fitted."""
    fit = sample.fit
    if not sample.covariates.index.isin(graphs.ids).all():
        return False
    if graphs.space != recorded_space(fit):
        return False
    of_graphs, of_fit = graphs.attrs.get("fingerprint"), fit.attrs.get("source_fingerprint")
    if not (of_graphs and of_fit):
        return _have_the_same_totals(sample, graphs)
    # A fingerprint vouches for the weights and their order, and says nothing of the ids.
    if of_graphs != of_fit:
        return False
    if fit.attrs.get("source_ids"):
        return not has_other_ids(graphs, fit)
    return _have_the_same_positions(sample, graphs)


def _have_the_same_positions(sample: Sample, graphs: Graphs) -> bool:
    """Without a digest of the ids: a result lists its graphs in its collection's order."""
    fit = sample.fit
    if POSITIONS["graph"] not in fit:
        return _have_the_same_totals(sample, graphs)
    in_fit = fit[POSITIONS["graph"]].values - 1
    in_collection = graphs.ids.get_indexer(sample.covariates.index)
    n_fitted = json.loads(fit.attrs.get("layout", "{}")).get("labels", {}).get("graph")
    is_of_all_graphs = n_fitted == len(graphs)
    if is_of_all_graphs and np.array_equal(in_fit, in_collection):
        return True
    is_out_of_order = is_of_all_graphs or (np.diff(in_collection[np.argsort(in_fit)]) < 0).any()
    # Format 1 recorded no order, so a user may have saved it in another, which its totals can show.
    may_be_resorted = fit.attrs.get("format_version") == 1 and "total_weight" in fit
    # A result without a source has the order of the graphs that it was given.
    if is_out_of_order and fit.attrs.get("source") and not may_be_resorted:
        return False
    return _have_the_same_totals(sample, graphs)


def _have_the_same_totals(sample: Sample, graphs: Graphs) -> bool:
    """The total weights of the graphs in a few blocks tell most collections apart."""
    fit = sample.fit
    if "total_weight" not in fit:
        return True
    weight_map = WeightMap.from_dataset(fit)
    graphs = weight_map.transform(graphs)
    preparation = Preparation(weight_map.self_loops)
    positions = graphs.ids.get_indexer(sample.covariates.index)
    totals = np.zeros(len(graphs))
    was_read = np.zeros(len(graphs), bool)
    largest = 0.0
    spans = graphs.spans
    for number in np.unique(_telling_positions(positions) // graphs.chunk_size):
        start, stop = spans[number]
        load = graphs.source(start, stop)
        block = preparation.observed(load())[0]
        totals[start:stop] = block.sum_by_graph(block.weights)
        was_read[start:stop] = True
        in_sample = np.isin(np.arange(start, stop), positions)
        largest = max(largest, block.sum_by_graph(np.abs(block.weights))[in_sample].max())
    # The terms include the mean graph's, if it was subtracted.
    largest += np.abs(fit.get("mean_weight", 0)).sum().item()
    differences = totals[positions] - fit["total_weight"].values
    return np.allclose(differences[was_read[positions]], 0, rtol=0, atol=_ROUNDING * largest)


def _telling_positions(positions: np.ndarray) -> np.ndarray:
    """A few of the `positions`, evenly spread, and a few where they fall, as swapped ids do."""
    before_falls = _evenly_spread(np.flatnonzero(np.diff(positions) < 0))
    around_falls = positions[np.concatenate([before_falls, before_falls + 1])]
    return np.concatenate([_evenly_spread(positions), around_falls])


def _evenly_spread(values: np.ndarray) -> np.ndarray:
    count = min(len(values), _GRAPHS_PICKED)
    return values[np.linspace(0, len(values) - 1, count).astype(int)]
