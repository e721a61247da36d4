"""A graph as the methods see it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace, square_space


@dataclass(frozen=True, eq=False)
class Training:
    """All that a method may know of one graph.

    Its matrices are (vertex, vertex): NumPy arrays, or SciPy CSR arrays if the graph is large and
    sparse.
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
    def rescaled_adjacency(self) -> Any:
        """`adjacency` over the share of the pairs that are known, which restores its density."""
        # A vertex that is missing altogether does not thin the edges among the others.
        n_present = int(self.known_shares.any(axis=0).sum())
        n_pairs = max(square_space(n_present, self.space.directed).n_pairs(loops=False), 1)
        known_share = (1 - self.zeroed_share) * max(self.n_known, 1) / n_pairs
        return self._matrix_of((self.graph.weights == 1) / known_share)

    @cached_property
    def known_shares(self) -> np.ndarray:
        """(2, vertex): the share of each vertex's pairs that are known, as source and as target."""
        n_unknown = out_and_in_degrees(self._matrix_of(np.isnan(self.graph.weights)))
        return (1 - n_unknown / (self.space.n_vertices - 1)) * (1 - self.zeroed_share)

    def _matrix_of(self, weights: np.ndarray) -> Any:
        return next(self.graph.with_weights(weights).matrices())


def out_and_in_degrees(matrix: Any) -> np.ndarray:
    """(2, vertex): the sums of a matrix's rows, and of its columns."""
    return np.array([matrix.sum(axis=1), matrix.sum(axis=0)])
