"""A likelihood's terms on all pairs, as matrix products with a table of graphs by pairs."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from jointembed.graphs.gpu import to_device, using_device
from jointembed.graphs.observations import FullObservations
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import Vectors, multiply_each
from jointembed.graphs.space import PairSpace
from jointembed.models.predictor import Family, LikelihoodTerms, Predictor
from jointembed.reduction import combine

# The entries in the table of one batch of graphs: more efficient products against more memory.
_BATCH_ENTRIES = 2**22
# The entries that a CPU takes through the family at once: fewer calls against staying in the cache.
_CACHED_ENTRIES = 2**16


@dataclass(frozen=True)
class _Backend:
    """NumPy, or torch on a device. Numbers are float32 in both."""

    device: str | None

    @property
    def library(self) -> Any:
        if self.device is None:
            return np
        import torch  # slow to import, and optional

        return torch

    def put(self, array: np.ndarray | None) -> Any:
        if array is None:
            return None
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        if self.device is None:
            return array
        return to_device(array, self.device)

    def get(self, array: Any) -> Any:
        if array is None or self.device is None:
            return array
        return array.cpu().numpy()

    def columns(self, table: Any, positions: Any) -> Any:
        if self.device is None:
            return table.take(positions, axis=1, mode="wrap")  # that mode checks no bounds
        return table[:, positions]


def full_terms(
    observed: FullObservations, family: Family, predictor: Predictor, squared: bool
) -> LikelihoodTerms:
    """The terms of a block, a batch of graphs at a time."""
    space, n_graphs = observed.block.space, len(observed.block)
    backend = _Backend(observed.torch_device)
    pairs = Pairs.all(space)
    batch_size = max(1, _BATCH_ENTRIES // len(pairs))
    batches = np.split(np.arange(n_graphs), range(batch_size, n_graphs, batch_size))
    with using_device(backend.device) if backend.device else nullcontext():
        outer = backend.put(pairs.outer(predictor.vectors.astype(np.float32)))
        losses, derivatives = combine(
            _batch_terms(observed, family, predictor, squared, positions, pairs, outer)
            for positions in batches
        )
    # The slope of η_st by a vector's entry at s is the loading, which the mixes have, times this.
    slopes = space.n_sides * predictor.vectors
    if squared:
        slopes = slopes**2
    by_vector = multiply_each(derivatives.vectors, Vectors(slopes), space)
    return LikelihoodTerms(losses, derivatives._replace(vectors=by_vector))


def _batch_terms(
    observed: FullObservations,
    family: Family,
    predictor: Predictor,
    squared: bool,
    positions: np.ndarray,
    pairs: Pairs,
    outer: Any,
) -> LikelihoodTerms:
    """The terms of the graphs at these `positions`, given the components' `outer` (pair, k).

    In place of the vectors' derivatives, it has the mixes (k, pair) from which those follow.
    """
    backend = _Backend(observed.torch_device)
    xp = backend.library
    batch = predictor.of_graphs(positions)
    loadings, intercepts = backend.put(batch.loadings), backend.put(batch.intercepts)
    effects, pair_intercepts = backend.put(batch.vertex_effects), backend.put(batch.pair_intercepts)
    weights, in_loss = observed.tables(positions)
    weights = backend.put(weights)
    counts = backend.put(in_loss.view(np.uint8))  # torch does not subtract from booleans
    if effects is not None:
        rows, cols = (backend.put(ends) for ends in pairs.stacked_ends)

    # The table (graph, pair) holds η at first, and the family's derivatives then overwrite it.
    table = loadings @ outer.T
    losses, by_effect = [], []
    n_at_once = len(positions) if backend.device else max(1, _CACHED_ENTRIES // len(pairs))
    for start in range(0, len(positions), n_at_once):
        graphs = slice(start, start + n_at_once)
        eta = table[graphs]
        if intercepts is not None:
            eta += intercepts[graphs, None]
        if pair_intercepts is not None:
            eta += pair_intercepts
        if effects is not None:
            eta += backend.columns(effects[graphs], rows)
            eta += backend.columns(effects[graphs], cols)
        pair_losses, table[graphs] = family(xp, eta, weights[graphs], counts[graphs])
        losses.append(pair_losses.sum(axis=1, dtype=xp.float64))
        if effects is not None:
            by_effect.append(_sums_by_vertex(backend, pairs.space, table[graphs]))

    if squared:
        loadings, outer = loadings * loadings, outer * outer
    derivatives = Predictor(
        vectors=backend.get(loadings.T @ table),
        loadings=backend.get(table @ outer),
        intercepts=None if intercepts is None else backend.get(table.sum(axis=1)),
        vertex_effects=None if effects is None else backend.get(xp.vstack(by_effect)),
        pair_intercepts=None if pair_intercepts is None else backend.get(table.sum(axis=0)),
    )
    return LikelihoodTerms(backend.get(xp.hstack(losses)), derivatives)


def _sums_by_vertex(backend: _Backend, space: PairSpace, table: Any) -> Any:
    """(graph, vertex): the sums of a table (graph, pair) at each vertex, with the sides stacked."""
    if space.symmetric:
        entries = backend.columns(table, backend.put(space.entry_ids().ravel()))
        return entries.reshape(-1, *space.shape).sum(axis=2)
    matrices = table.reshape(-1, *space.shape)
    return backend.library.hstack([matrices.sum(axis=2), matrices.sum(axis=1)])
