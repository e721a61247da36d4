"""A graph as the methods see it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace


@dataclass(frozen=True, eq=False)
class Training:
    """All that a method may know of one graph.

    Its matrices are (row, col): NumPy arrays, or SciPy CSR arrays if the graph is large and sparse.
    """

    graph: Block  # 1 for an edge, 0 for none, and NaN for an unknown pair
    seed: np.random.SeedSequence  # for whatever a method draws at random

    # A large sparse graph has too many held-out pairs to store as NaN, so they are 0 in `graph`.
    zeroed_share: float = 0.0  # their share of all pairs
    is_zeroed: Callable[[Pairs], np.ndarray] | None = None  # gives a mask of them among some pairs

    @property
    def space(self) -> PairSpace:
        return self.graph.space

    @cached_property
    def n_edges(self) -> int:
        return int((self.graph.weights == 1).sum())

    @cached_property
    def n_known(self) -> int:
        """How many pairs are not NaN."""
        return self.space.n_pairs(loops=False) - int(np.isnan(self.graph.weights).sum())

    @cached_property
    def adjacency(self) -> Any:
        """The adjacency matrix, with 0 for an unknown pair."""
        return self._matrix_of((self.graph.weights == 1).astype(float))

    @cached_property
    def neighbours(self) -> sp.csr_array:
        """(vertex, vertex): 1 where an edge joins two vertices, in either direction."""
        edges = self.graph.pairs[self.graph.weights.ravel() == 1]
        n = self.space.n_vertices
        one_way = sp.coo_array((np.ones(len(edges)), self.space.vertices_at(*edges.ends)), (n, n))
        return sp.csr_array(one_way + one_way.T > 0, dtype=float)

    @cached_property
    def rescaled_adjacency(self) -> Any:
        """`adjacency` over the share of the pairs that are known, which restores its density."""
        # A vertex that is missing altogether does not thin the edges among the others.
        of_rows, of_cols = self.known_shares
        is_present = sum_by_vertex(of_rows, of_cols, self.space) > 0
        n_pairs = max(self.space.n_pairs_among(is_present), 1)
        known_share = (1 - self.zeroed_share) * max(self.n_known, 1) / n_pairs
        return self._matrix_of((self.graph.weights == 1) / known_share)

    @cached_property
    def known_shares(self) -> list[np.ndarray]:
        """The share of the pairs that are known in each row, and in each column."""
        n_entries = math.prod(self.space.shape) - len(self.space.loop_ids())
        shares = []
        for n_unknown in out_and_in_degrees(self._matrix_of(np.isnan(self.graph.weights))):
            n_in_each = n_entries / len(n_unknown)
            shares.append((1 - n_unknown / n_in_each) * (1 - self.zeroed_share))
        return shares

    def _matrix_of(self, weights: np.ndarray) -> Any:
        return next(self.graph.with_weights(weights).matrices())


def out_and_in_degrees(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sums of a matrix's rows, and of its columns."""
    return matrix.sum(axis=1), matrix.sum(axis=0)


def sum_by_vertex(of_rows: np.ndarray, of_cols: np.ndarray, space: PairSpace) -> np.ndarray:
    """(vertex,): the value of its row plus that of its column, as far as it has them."""
    sums = np.zeros(space.n_vertices)
    sums[space.row_vertices] += of_rows
    sums[space.col_vertices] += of_cols
    return sums
