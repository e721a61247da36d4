"""Which pairs are held out. That depends on the seed and the graph's id, never on its edges.

A dense graph is tested on all its held-out pairs, which become missing for training. A large
sparse one has too many to list: a hash says whether a pair is held out, held-out edges are
removed for training, and it is tested on those and on a sample of the held-out non-edges.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, concatenate
from jointembed.graphs.pairs import Pairs, n_pairs

NON_EDGES_PER_EDGE = 10
_FEWEST_NON_EDGES = 1000
_SPLIT, _NON_EDGES, _METHODS = range(3)  # separate random streams


def keys_of(ids: Iterable[object]) -> np.ndarray:
    """A number for each graph id, so that a graph keeps its split in any collection."""
    digests = (hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in ids)
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True, eq=False)
class Training:
    """All that a method may know of a graph."""

    graph: Block  # 1 for an edge, 0 for none, NaN for unknown
    seed: np.random.SeedSequence
    removed: float = 0.0  # the share of the edges that were turned to 0 and not to NaN

    @property
    def n_vertices(self) -> int:
        return self.graph.n_vertices

    @cached_property
    def n_edges(self) -> int:
        return int((self.graph.weights == 1).sum())

    @cached_property
    def n_known(self) -> int:
        return n_pairs(self.n_vertices - 1) - int(np.isnan(self.graph.weights).sum())

    @cached_property
    def matrix(self) -> Any:
        """The adjacency matrix with 0 for unknown pairs, scaled up to make good their share."""
        n, weights = self.n_vertices, self.graph.weights
        # A vertex that is missing altogether does not thin the edges among the others.
        present = int((self._matrix_of(np.isnan(weights)).sum(axis=0) < n - 1).sum())
        seen = (1 - self.removed) * max(self.n_known, 1) / max(n_pairs(present - 1), 1)
        return self._matrix_of((weights == 1) / seen)

    def _matrix_of(self, weights: np.ndarray) -> Any:
        return next(self.graph.with_weights(weights).matrices())


@dataclass(frozen=True)
class Split:
    holdout: float
    seed: int
    repeat: int
    sampled: bool  # whether the graphs are large and sparse

    def training(self, graph: Block, key: int) -> Training:
        """`graph` is a block of one."""
        seed = self._seed(key, _METHODS)
        if not self.sampled:
            held_out = self._listed(graph.n_vertices, key)
            return Training(graph.to_dense().with_missing(held_out), seed)
        kept = ~self.holds(graph.pairs, key) | np.isnan(graph.weights)
        return Training(graph.to_sparse().only(kept), seed, self.holdout)

    def test_pairs(self, graph: Block, key: int) -> Pairs:
        """The held-out pairs to be scored. Those that the data lack are left out."""
        if self.sampled:
            n_edges = np.nansum(graph.weights)
            wanted = max(NON_EDGES_PER_EDGE * n_edges, _FEWEST_NON_EDGES / self.holdout)
            rng = np.random.default_rng(self._seed(key, _NON_EDGES))
            pairs = graph.pairs | Pairs.random(int(wanted), graph.n_vertices, rng)
            pairs = pairs[self.holds(pairs, key)]
        else:
            pairs = self._listed(graph.n_vertices, key)
        return pairs[~np.isnan(graph.at(pairs))]

    def hidden(self, graphs: Graphs, keys: np.ndarray) -> Graphs:
        """The collection as methods may know it."""
        return graphs.transformed(self._hidden, keys)

    def holds(self, pairs: Pairs, key: int) -> np.ndarray:
        """Whether each pair of a sparse graph is held out, by the SplitMix64 hash."""
        salt = self._seed(key, _SPLIT).generate_state(1, np.uint64)
        bits = pairs.ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + salt
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
        return bits < np.uint64(self.holdout * 2**64)

    def _listed(self, n: int, key: int) -> Pairs:
        rng = np.random.default_rng(self._seed(key, _SPLIT))
        return Pairs.random(max(1, round(self.holdout * n_pairs(n - 1))), n, rng, replace=False)

    def _seed(self, key: int, purpose: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(purpose, self.repeat, int(key)))

    def _hidden(self, block: Block, keys: np.ndarray) -> Block:
        graphs = zip(block.singly(), keys, strict=True)
        return concatenate([self.training(graph, key).graph for graph, key in graphs])
