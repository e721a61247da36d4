"""Which pairs are held out: at random, by the seed and the graph's id, or as a file lists them.

A dense graph is tested on all its held-out pairs, which become missing for training. A large
sparse one has too many to list: a hash says whether a pair is held out, held-out edges are
removed for training, and it is tested on those and on a sample of the held-out non-edges.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from jointembed.analyses.links.training import Training
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, concatenate
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.passes import step_name

NON_EDGES_PER_EDGE = 10
_FEWEST_NON_EDGES = 1000
_INNER_HOLDOUT = 0.1
_SPLIT, _NON_EDGES, _METHODS = range(3)  # separate random streams
_STREAMS = 3


def keys_of(ids: Iterable[object]) -> np.ndarray:
    """A number for each graph id, so that a graph keeps its split in any collection."""
    digests = (hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in ids)
    return np.frombuffer(b"".join(digests), "<u8")


@dataclass(frozen=True, eq=False)
class Split:
    """Each method takes a block of one graph, and that graph's key."""

    holdout: float
    seed: int
    repeat: int
    sampled: bool  # whether the graphs are large and sparse
    outer: "Split | None" = None  # if this one divides the training pairs of another
    number: int = 0  # then, which of its inner splits this is, from 1

    @property
    def is_listed(self) -> bool:
        """Whether a list says what is held out. Such pairs are 0 in training, and not missing."""
        return self.outer is not None and self.outer.is_listed

    @property
    def step(self) -> str:
        """A name for checkpoints."""
        return step_name(f"split-{self.repeat}")

    @property
    def removed(self) -> float:
        """The share of the pairs that are unknown in training, but 0 and not NaN."""
        if not self.sampled or self.is_listed:
            return 0.0
        return 1 - (1 - self.holdout) * (1 - self.outer.holdout if self.outer else 1)

    def inner(self, index: int) -> "Split":
        """A split of the training graphs that hides pairs in the same way."""
        return Split(_INNER_HOLDOUT, self.seed, self.repeat, self.sampled, self, index + 1)

    def for_graphs(self, keys: np.ndarray) -> Self:
        """What a worker needs of this split, for these graphs."""
        return replace(self, outer=self.outer and self.outer.for_graphs(keys))

    def answers(self, graph: Block, key: int) -> Block:
        """The graph that predictions are checked against."""
        return self.outer.training(graph, key).graph if self.outer else graph

    def training(self, graph: Block, key: int) -> Training:
        graph, seed = self.answers(graph, key), self._seed(key, _METHODS)
        if not self.sampled:
            held_out = self._listed(graph, key)
            if self.is_listed:
                return Training(graph.with_weights_at(held_out[graph.at(held_out) == 1], 0), seed)
            return Training(graph.with_weights_at(held_out, np.nan), seed)
        kept = graph.to_sparse().only(~self.holds(graph.pairs, key) | np.isnan(graph.weights))
        if self.is_listed:
            return Training(kept, seed)
        return Training(kept, seed, self.removed, partial(self._lacks, key))

    def test_pairs(self, graph: Block, key: int) -> Pairs:
        """The held-out pairs to be scored, in order. Those that the data lack are left out."""
        graph = self.answers(graph, key)
        if self.sampled:
            wanted = NON_EDGES_PER_EDGE * np.nansum(graph.weights)
            wanted = max(wanted, _FEWEST_NON_EDGES / self.holdout)
            pairs = graph.pairs | self._drawn(graph, key, int(wanted))
            pairs = pairs[self.holds(pairs, key)]
            if self.outer and not self.is_listed:
                pairs = pairs[~self.outer.holds(pairs, key)]
        else:
            pairs = self._listed(graph, key)
        return pairs[~np.isnan(graph.at(pairs))]

    def hidden(self, graphs: Graphs, keys: np.ndarray) -> Graphs:
        """The collection as methods may know it."""
        return graphs.transformed(self._hidden, keys)

    def trainings(self, block: Block, keys: np.ndarray) -> list[Training]:
        return [self.training(*each) for each in zip(block.single_graphs(), keys, strict=True)]

    def holds(self, pairs: Pairs, key: int) -> np.ndarray:
        """Whether each pair of a sparse graph is held out, by the SplitMix64 hash."""
        salt = self._seed(key, _SPLIT).generate_state(1, np.uint64)
        bits = pairs.ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + salt
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
        return bits < np.uint64(self.holdout * 2**64)

    def _lacks(self, key: int, pairs: Pairs) -> np.ndarray:
        return self.holds(pairs, key) | (self.outer.holds(pairs, key) if self.outer else False)

    def _listed(self, graph: Block, key: int) -> Pairs:
        n, rng = graph.n_vertices, np.random.default_rng(self._seed(key, _SPLIT))
        count = max(1, round(self.holdout * n_pairs(n, graph.directed, loops=False)))
        return Pairs.random(count, graph.space, rng, replace=False)

    def _drawn(self, graph: Block, key: int, count: int) -> Pairs:
        rng = np.random.default_rng(self._seed(key, _NON_EDGES))
        return Pairs.random(count, graph.space, rng)

    def _seed(self, key: int, purpose: int) -> np.random.SeedSequence:
        stream = purpose + _STREAMS * self.number
        return np.random.SeedSequence(self.seed, spawn_key=(stream, self.repeat, int(key)))

    def _hidden(self, block: Block, keys: np.ndarray) -> Block:
        return concatenate([training.graph for training in self.trainings(block, keys)])


@dataclass(frozen=True, eq=False)
class ListedSplit(Split):
    """Listed pairs are non-edges for training, as in published benchmarks.

    Most lists hold only edges, so to mark them as missing would give them away.
    """

    # By key: pairs in order, with 1 for an edge, 0 for none, and NaN for those not to be tested.
    lists: dict[int, tuple[Pairs, np.ndarray]] = field(default_factory=dict)
    only_edges: bool = True  # then they are tested against the pairs that are not listed

    @property
    def is_listed(self) -> bool:
        return True

    @property
    def step(self) -> str:
        lists = (
            x for pairs, labels in self.lists.values() for x in (len(pairs), pairs.ids, labels)
        )
        return step_name(f"split-{self.repeat}", *lists)

    def for_graphs(self, keys: np.ndarray) -> Self:
        return replace(self, lists={key: self.lists[key] for key in keys.tolist()})

    def answers(self, graph: Block, key: int) -> Block:
        return graph.with_weights_at(*self.lists[int(key)])

    def training(self, graph: Block, key: int) -> Training:
        return Training(
            graph.with_weights_at(self.lists[int(key)][0], 0), self._seed(key, _METHODS)
        )

    def test_pairs(self, graph: Block, key: int) -> Pairs:
        pairs, labels = self.lists[int(key)]
        pairs = pairs[~np.isnan(labels)]
        if not self.only_edges:
            return pairs
        count = max(NON_EDGES_PER_EDGE * len(pairs), _FEWEST_NON_EDGES)
        others = self._drawn(graph, key, count) if self.sampled else graph.pairs
        return (
            pairs | others[(self.answers(graph, key).at(others) == 0) & np.not_equal(*others.ends)]
        )
