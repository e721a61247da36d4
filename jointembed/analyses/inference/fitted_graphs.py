"""Finding the graphs that a fit was made from, and making sure that they are the same."""

from typing import Any

import numpy as np

from jointembed.analyses.inference.sample import Sample
from jointembed.errors import InputError
from jointembed.features.weights import WeightMap
from jointembed.formats.objects import graphs_for
from jointembed.graphs import Graphs
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.space import recorded_space
from jointembed.store.collections import as_of, source_collection

# Without fingerprints, so many graphs are compared. Each more is surer, and reads a chunk.
_GRAPHS_COMPARED = 8
# Total weights are sums in single precision, which may differ by this share of their terms' sizes.
_ROUNDING = 1e-4


def fitted_graphs(sample: Sample, given: Any) -> Graphs:
    """The collection of the sample's fit: the one that is `given`, or else the one that it names.

    Raises an `InputError` if there is none, or if its graphs are not those of the fit.
    """
    fit = sample.fit
    if given is None:
        graphs = source_collection(fit)
    else:
        graphs = graphs_for(fit, given)
        # Without any graphs that have been appended since the fit.
        graphs = as_of(graphs, fit.attrs.get("source_fingerprint", "")) or graphs
    if not _are_those_of(sample, graphs):
        raise InputError(f"The graphs in {graphs.path or '`graphs`'} are not those of the fit.")
    return graphs


def _are_those_of(sample: Sample, graphs: Graphs) -> bool:
    fit = sample.fit
    if not sample.covariates.index.isin(graphs.ids).all():
        return False
    if graphs.space != recorded_space(fit.attrs, fit.sizes["vertex"]):
        return False
    of_graphs, of_fit = graphs.attrs.get("fingerprint"), fit.attrs.get("source_fingerprint")
    if of_graphs and of_fit:
        return of_graphs == of_fit
    return _have_the_same_totals(sample, graphs)


def _have_the_same_totals(sample: Sample, graphs: Graphs) -> bool:
    """Arrays have no fingerprint, but the total weights of a few graphs tell most apart."""
    fit = sample.fit
    if "total_weight" not in fit:
        return True
    weight_map = WeightMap.from_dataset(fit)
    graphs = weight_map.transform(graphs)
    preparation = Preparation(weight_map.self_loops)
    compared = np.unique(np.linspace(0, len(sample) - 1, _GRAPHS_COMPARED).astype(int))
    totals, largest = [], 0.0
    for position in graphs.ids.get_indexer(sample.covariates.index[compared]).tolist():
        load = graphs.source(position, position + 1)
        block = preparation.observed(load())[0]
        totals.append(block.sum_by_graph(block.weights)[0])
        largest = max(largest, block.sum_by_graph(np.abs(block.weights))[0])
    # The terms include the mean graph's, if it was subtracted.
    largest += np.abs(fit.get("mean_weight", 0)).sum().item()
    expected = fit["total_weight"].values[compared]
    return np.allclose(totals, expected, rtol=0, atol=_ROUNDING * largest)
