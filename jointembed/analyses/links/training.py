"""A graph as the methods see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jointembed.graphs.blocks import Block
from jointembed.graphs.observations import Lacks
from jointembed.graphs.pairs import n_pairs


@dataclass(frozen=True, eq=False)
class Training:
    """All that a method may know of a graph."""

    graph: Block  # 1 for an edge, 0 for none, NaN for unknown
    seed: np.random.SeedSequence
    removed: float = 0.0  # the share of the pairs that are unknown, but 0 and not NaN
    lacks: Lacks | None = None  # which those are

    @property
    def n_vertices(self) -> int:
        return self.graph.n_vertices

    @property
    def directed(self) -> bool:
        return self.graph.directed

    @cached_property
    def n_edges(self) -> int:
        return int((self.graph.weights == 1).sum())

    @cached_property
    def n_known(self) -> int:
        total = n_pairs(self.n_vertices, self.directed, loops=False)
        return total - int(np.isnan(self.graph.weights).sum())

    @cached_property
    def adjacency(self) -> Any:
        """With 0 for unknown pairs, dense or sparse."""
        return self._matrix_of((self.graph.weights == 1).astype(float))

    @cached_property
    def matrix(self) -> Any:
        """The adjacency matrix, scaled up to make good the share of the unknown pairs."""
        # A vertex that is missing altogether does not thin the edges among the others.
        present = int(self.known_shares.any(axis=0).sum())
        pairs = max(n_pairs(present, self.directed, loops=False), 1)
        seen = (1 - self.removed) * max(self.n_known, 1) / pairs
        return self._matrix_of((self.graph.weights == 1) / seen)

    @cached_property
    def known_shares(self) -> np.ndarray:
        """(2, vertex): of each vertex's pairs as a source, and as a target."""
        unknown = self._matrix_of(np.isnan(self.graph.weights))
        counts = np.array([unknown.sum(axis=1), unknown.sum(axis=0)])
        return (1 - counts / (self.n_vertices - 1)) * (1 - self.removed)

    def _matrix_of(self, weights: np.ndarray) -> Any:
        return next(self.graph.with_weights(weights).matrices())
