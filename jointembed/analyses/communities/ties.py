"""The graphs as communities are sought in them: positive weights, with a mean of 1 in each graph.

So a graph counts by its number of edges, whatever the unit of its weights. An *arc* leads from one
vertex to another, and an undirected edge is two arcs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jointembed.features.weights import WeightMap
from jointembed.graphs.blocks import Block, SparseBlock
from jointembed.graphs.pairs import Pairs

_IMPUTING_ROUNDS = 8
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it spreads numbers evenly


class Arcs(NamedTuple):
    graphs: np.ndarray  # the position of each arc's graph in the block
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Ties:
    """A prepared block."""

    edges: SparseBlock

    @property
    def nbytes(self) -> int:
        return self.edges.nbytes

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of graphs and of vertices."""
        return len(self.edges), self.edges.space.n_vertices

    def arcs(self) -> Iterator[Arcs]:
        """First the edges as they are stored. If they are undirected, then their reverses."""
        edges = self.edges
        graphs = np.repeat(np.arange(len(edges), dtype=np.int32), np.diff(edges.offsets))
        sources, targets = edges.space.vertices_at(edges.rows, edges.cols)
        yield Arcs(graphs, sources, targets, edges.weights)
        if edges.space.symmetric:
            yield Arcs(graphs, targets, sources, edges.weights)

    @cached_property
    def degrees(self) -> tuple[sp.csr_array, sp.csr_array]:
        """(graph, vertex) twice: the weight that leaves each vertex, and that which reaches it."""
        edges = self.edges
        ends = edges.space.vertices_at(edges.rows, edges.cols)
        out, into = (_summed(edges, vertices) for vertices in ends)
        return (out + into,) * 2 if edges.space.symmetric else (out, into)


def _summed(edges: SparseBlock, vertices: np.ndarray) -> sp.csr_array:
    """(graph, vertex): the weights of the edges, added up at one of their ends."""
    shape = len(edges), edges.space.n_vertices
    table = sp.csr_array((edges.weights, vertices, edges.offsets), shape)
    if shape[0] * shape[1] < len(edges.weights):  # quicker than sorting
        return sp.csr_array(table.toarray())
    table = table.copy()
    table.sum_duplicates()
    return table


class Fold(NamedTuple):
    """A part of the pairs. It is the same in all graphs, since those share edges."""

    number: int
    n_folds: int
    seed: int
    as_missing: bool  # whether its pairs are hidden as missing ones, or lose their edges

    def holds(self, pairs: Pairs) -> np.ndarray:
        return random_parts(pairs.ids, self.n_folds, self.seed) == self.number


def random_parts(numbers: np.ndarray, count: int, seed: int) -> np.ndarray:
    """For each whole number, one of `count` parts: at random, but the same every time."""
    mixed = (numbers.astype(np.uint64) + np.uint64(seed % 2**32 + 1)) * _GOLDEN
    mixed ^= mixed >> np.uint64(32)
    mixed *= _GOLDEN
    return ((mixed >> np.uint64(48)).astype(np.int32) * count) >> 16


def prepare(weights: WeightMap, hidden: Fold | None, block: Block) -> Ties:
    """Missing pairs, and those of the `hidden` fold, then speak for no grouping."""
    edges = weights.transform_block(block.with_zero_loops()).astype(np.float32).to_sparse()
    edges = edges.only(~(edges.weights <= 0))  # NaN stays
    is_missing = np.isnan(edges.weights)
    observed = edges.only(~is_missing)
    n_edges = np.diff(observed.offsets)
    means = observed.sum_by_graph(observed.weights) / n_edges.clip(min=1)
    scales = np.repeat(np.where(means > 0, means, 1).astype(np.float32), np.diff(edges.offsets))
    edges = edges.with_weights(edges.weights / scales)

    if hidden is not None and hidden.as_missing:
        table = edges.to_dense()
        pairs = table.pairs
        table.weights[:, hidden.holds(pairs) & ~edges.space.is_loop(*pairs.ends)] = np.nan
        edges = table.to_sparse()
    elif hidden is not None:
        edges = edges.only(~hidden.holds(edges.pairs))
    return Ties(_imputed(edges))


def _imputed(edges: SparseBlock) -> SparseBlock:
    """Each missing pair gets what its ends' degrees would give it, and so an absent vertex 0."""
    is_missing = np.isnan(edges.weights)
    if not is_missing.any():
        return edges
    missing = next(Ties(edges.only(is_missing)).arcs())
    weights = np.where(is_missing, 0, edges.weights)
    for _ in range(_IMPUTING_ROUNDS):
        out, into = Ties(edges.with_weights(weights)).degrees
        totals = out.sum(axis=1).clip(min=1e-30)[missing.graphs]
        at_sources, at_targets = (
            out[missing.graphs, missing.sources],
            into[missing.graphs, missing.targets],
        )
        weights[is_missing] = at_sources * at_targets / totals
    return edges.with_weights(weights).only_edges()
