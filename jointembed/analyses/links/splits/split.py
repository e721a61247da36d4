"""Holding pairs out at random, by the seed and the graph's id.

A dense graph is tested on all its held-out pairs, which are NaN in training. A large sparse graph
has too many to list, so its split is *sampled*: a hash says whether a pair is held out, the
held-out edges are removed for training, and the graph is tested on those and on a sample of the
held-out non-edges, which is weighted to stand for all of them.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from jointembed.analyses.links.splits.training import Training
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, concatenate
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import step_name

# How many random pairs a sampled split draws. More of them steady the metrics, and take longer.
NON_EDGES_PER_EDGE = 10
_FEWEST_DRAWS = 2**20
# The share that an inner split hides. A larger one gives more examples to learn from, and
# training graphs that are less like the real ones.
_INNER_HOLDOUT = 0.1

# Each purpose has a random stream of its own, so that no draw depends on another.
_HOLDING_OUT, _DRAWING_NON_EDGES, _FITTING_METHODS = range(3)
_N_STREAMS = 3


def keys_of(ids: Iterable[object]) -> np.ndarray:
    """A number for each graph's id, so that a graph keeps its split in any collection."""
    digests = (hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in ids)
    return np.frombuffer(b"".join(digests), "<u8")


class TestedPairs(NamedTuple):
    """Every held-out edge of a graph, and all or some of its held-out non-edges."""

    pairs: Pairs  # sorted
    sampling_rate: float = 1.0  # the chance that a held-out non-edge is among them


@dataclass(frozen=True, eq=False)
class Split:
    """A rule that divides the pairs of any graph.

    `graph` is always a block of one graph, and `key` that graph's number from `keys_of`.
    """

    holdout: float  # the share of the pairs that is held out
    seed: int
    repeat: int  # which of the repeats this is, from 0
    large_sparse: bool  # whether there are too many pairs to list, so non-edges are sampled

    # An inner split divides the training pairs of an outer one, so that a method can validate.
    outer: "Split | None" = None
    inner_number: int = 0  # which of the outer split's inner splits this is, from 1

    @property
    def is_listed(self) -> bool:
        """Whether a user's list says what is held out. Such pairs are non-edges in training."""
        return self.outer is not None and self.outer.is_listed

    @property
    def step(self) -> str:
        """A name for its checkpoints."""
        return step_name(f"split-{self.repeat}")

    @property
    def zeroed_share(self) -> float:
        """The share of the pairs that are unknown in training, but stored as 0."""
        if not self.large_sparse or self.is_listed:
            return 0.0
        kept_share = 1 - self.holdout
        if self.outer:
            kept_share *= 1 - self.outer.holdout
        return 1 - kept_share

    def inner(self, number: int) -> "Split":
        """A split of the training graphs that hides pairs in the same way. `number` is from 1."""
        return Split(_INNER_HOLDOUT, self.seed, self.repeat, self.large_sparse, self, number)

    def for_graphs(self, keys: np.ndarray) -> Self:
        """What a worker needs of this split, for these graphs."""
        if self.outer is None:
            return self
        return replace(self, outer=self.outer.for_graphs(keys))

    def answers(self, graph: Block, key: int) -> Block:
        """The graph that predictions are checked against."""
        return self.outer.training(graph, key).graph if self.outer else graph

    def training(self, graph: Block, key: int) -> Training:
        """The graph with its held-out pairs hidden."""
        graph = self.answers(graph, key)
        seed = self._method_seed(key)
        if self.large_sparse:
            kept = graph.to_sparse().only(~self.holds(graph.pairs, key) | np.isnan(graph.weights))
            if self.is_listed:
                return Training(kept, seed)
            return Training(kept, seed, self.zeroed_share, partial(self._is_zeroed, key))
        held_out = self._all_held_out(graph, key)
        if self.is_listed:
            held_out_edges = held_out[graph.at(held_out) == 1]
            return Training(graph.with_weights_at(held_out_edges, 0), seed)
        return Training(graph.with_weights_at(held_out, np.nan), seed)

    def tested(self, graph: Block, key: int) -> TestedPairs:
        """The held-out pairs to be scored. Those that the data lack are left out."""
        graph = self.answers(graph, key)
        if self.large_sparse:
            drawn, rate = self._random_pairs(graph, key, n_edges=int(np.nansum(graph.weights)))
            pairs = self.held_out_among(graph.pairs, key) | self.held_out_among(drawn, key)
        else:
            pairs, rate = self._all_held_out(graph, key), 1.0
        return TestedPairs(pairs[~np.isnan(graph.at(pairs))], rate)

    def held_out_among(self, pairs: Pairs, key: int) -> Pairs:
        """Those of the pairs that a sampled split would test, if it tested all that it holds."""
        pairs = pairs[self.holds(pairs, key)]
        if self.outer and not self.is_listed:
            pairs = pairs[~self.outer.holds(pairs, key)]
        return pairs

    def trainings(self, block: Block, keys: np.ndarray) -> list[Training]:
        """`training` of each graph in a block."""
        graphs = block.single_graphs()
        return [self.training(graph, key) for graph, key in zip(graphs, keys, strict=True)]

    def hidden(self, graphs: Graphs, keys: np.ndarray) -> Graphs:
        """The collection with every graph's held-out pairs hidden."""
        return graphs.transformed(self._hidden_block, keys)

    def holds(self, pairs: Pairs, key: int) -> np.ndarray:
        """A mask of the pairs that a sampled split holds out.

        The SplitMix64 hash turns each pair's id into a uniform number below 2⁶⁴.
        """
        salt = self._seed(key, _HOLDING_OUT).generate_state(1, np.uint64)
        bits = pairs.ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + salt
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
        return bits < np.uint64(self.holdout * 2**64)

    def _is_zeroed(self, key: int, pairs: Pairs) -> np.ndarray:
        mask = self.holds(pairs, key)
        if self.outer:
            mask |= self.outer.holds(pairs, key)
        return mask

    def _all_held_out(self, graph: Block, key: int) -> Pairs:
        rng = np.random.default_rng(self._seed(key, _HOLDING_OUT))
        count = max(1, round(self.holdout * graph.space.n_pairs(loops=False)))
        return Pairs.random(count, graph.space, rng, replace=False)

    def _random_pairs(self, graph: Block, key: int, n_edges: int) -> tuple[Pairs, float]:
        """Enough to set against so many edges, and their share of all pairs."""
        rng = np.random.default_rng(self._seed(key, _DRAWING_NON_EDGES))
        drawn = Pairs.random(max(NON_EDGES_PER_EDGE * n_edges, _FEWEST_DRAWS), graph.space, rng)
        return drawn, len(drawn) / graph.space.n_pairs(loops=False)

    def _method_seed(self, key: int) -> np.random.SeedSequence:
        return self._seed(key, _FITTING_METHODS)

    def _seed(self, key: int, purpose: int) -> np.random.SeedSequence:
        stream = purpose + _N_STREAMS * self.inner_number
        return np.random.SeedSequence(self.seed, spawn_key=(stream, self.repeat, int(key)))

    def _hidden_block(self, block: Block, keys: np.ndarray) -> Block:
        return concatenate([training.graph for training in self.trainings(block, keys)])
