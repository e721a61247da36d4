"""What a forecast may know of the earlier snapshots, and `last`, `mean` and `decay`.

The past is kept as sums over the snapshots in which each counts less with age: one that is `a`
steps old has the weight 0.5 ** (a / half-life). So the memory does not grow with their number.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from jointembed.analyses.links.methods.prediction import Prediction
from jointembed.analyses.links.metrics import ScoreCounts
from jointembed.analyses.links.splits.training import Training
from jointembed.errors import InputError
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, SparseBlock
from jointembed.graphs.pairs import Pairs
from jointembed.reduction import Sum

# In snapshots. More of them let `decay` choose more finely, and take memory for every pair.
HALF_LIVES = (0.5, 1, 2, 4, 8, 16, 32, 64, np.inf)
_FIRST_HALF_LIFE = 2  # until there is a past to choose on
# The sums take 100 bytes for each pair, so at this limit 1.6 GB.
MOST_PAIRS = 2**24
# A graph of past edges is made dense once one pair in so many is an edge. Dense products are
# quicker for each entry, and take more memory.
_PAIRS_PER_EDGE_IF_DENSE = 16

# The rows of the sums: edges at each half-life, then log weights at two, then the last snapshot.
_WEIGHT_HALF_LIVES = (1, 16)
WEIGHT_ROWS = [len(HALF_LIVES), len(HALF_LIVES) + 1]
LAST_ROW = -1
# What is left of each row after one step.
_RATES = np.append(0.5 ** (1 / np.array([*HALF_LIVES, *_WEIGHT_HALF_LIVES])), 0)


def edge_row(half_life: float) -> int:
    """The row of the sums that counts edges at this one of the `HALF_LIVES`."""
    return HALF_LIVES.index(half_life)


@dataclass(frozen=True, eq=False)
class History:
    """Some snapshots, summed. Histories whose ages count from the same moment can be added."""

    pairs: Pairs  # those that have ever been an edge, sorted
    sums: np.ndarray  # (row, pair)
    n_snapshots: np.ndarray  # (row,): the same sums, of a 1 for each snapshot
    n_with_edges: np.ndarray  # (row,): and of a 1 for each snapshot that has edges

    def __add__(self, other: "History") -> "History":
        pairs = self.pairs | other.pairs
        if len(pairs) > MOST_PAIRS:
            raise InputError(
                f"The snapshots have edges on more than {MOST_PAIRS:,} pairs, which is the limit "
                "of a forecast. Choose the later ones with --where."
            )
        sums = np.zeros((len(_RATES), len(pairs)))
        for part in (self, other):
            positions, _ = pairs.find(part.pairs)
            sums[:, positions] += part.sums
        n_snapshots = self.n_snapshots + other.n_snapshots
        return History(pairs, sums, n_snapshots, self.n_with_edges + other.n_with_edges)

    def aged(self, steps: int) -> "History":
        """The same snapshots, so many steps later."""
        left = _RATES**steps
        sums = self.sums * left[:, None]
        return History(self.pairs, sums, self.n_snapshots * left, self.n_with_edges * left)

    def has_seen(self, pairs: Pairs) -> np.ndarray:
        """A mask of the pairs that have ever been an edge."""
        _, seen = self.pairs.find(pairs)
        return seen

    def look_up(self, values: np.ndarray, pairs: Pairs) -> np.ndarray:
        """From `values` (..., pair) of the history's pairs, those of others: 0 if never an edge."""
        result = np.zeros((*values.shape[:-1], len(pairs)))
        positions, seen = self.pairs.find(pairs)
        result[..., seen] = values[..., positions[seen]]
        return result

    def weighted_mean(self, half_life: float) -> Prediction:
        """Each pair's share of the snapshots in which it was an edge."""
        row = edge_row(half_life)
        return Prediction(partial(self.look_up, self.sums[row] / self.n_snapshots[row]))

    @cached_property
    def union(self) -> Training:
        """The graph of all past edges."""
        return self.graph_of(np.ones(len(self.pairs), bool))

    def graph_of(self, mask: np.ndarray) -> Training:
        """The graph whose edges are these of the history's pairs."""
        edges = self.pairs[mask]
        graph: Block = SparseBlock.from_edges(
            *edges.ends, np.ones(len(edges), np.float32), edges.space
        )
        if edges.space.n_pairs() < _PAIRS_PER_EDGE_IF_DENSE * len(edges):
            graph = graph.to_dense()
        return Training(graph, np.random.SeedSequence(0))


def histories(graphs: Graphs, positions: Iterable[int]) -> Iterator[History]:
    """What is known just before each of the `positions`, which ascend from 1. It is one pass."""
    known, n_read = None, 0
    for position in positions:
        unread = graphs.take(np.arange(n_read, position))
        ages = np.arange(len(unread))[::-1]
        latest = unread.passes(keep=False)(_history_of_block, ages).total
        known = latest if known is None else known.aged(len(unread)) + latest
        n_read = position
        yield replace(known)  # a copy, so that what is cached on it is not kept here


def _history_of_block(block: Block, ages: np.ndarray) -> Sum:
    """A missing pair counts as no edge."""
    edges = block.with_weights(np.nan_to_num(block.weights)).to_sparse().only_edges()
    pairs = edges.pairs.distinct()
    positions, _ = pairs.find(edges.pairs)
    n_edges = np.diff(edges.offsets)  # (snapshot,)
    snapshot_weights = _RATES[:, None] ** ages  # (row, snapshot)
    sums = np.zeros((len(_RATES), len(pairs)))
    for row, weights in enumerate(snapshot_weights):
        terms = np.repeat(weights, n_edges)
        if row in WEIGHT_ROWS:
            terms *= np.log1p(np.abs(edges.weights))
        sums[row] = np.bincount(positions, terms, len(pairs))
    n_with_edges = snapshot_weights @ (n_edges > 0)
    return Sum(History(pairs, sums, snapshot_weights.sum(axis=1), n_with_edges))


class TestedSnapshot(NamedTuple):
    """What a forecaster's `learn` is given: an earlier snapshot, and the past before that."""

    history: History
    pairs: Pairs  # all its pairs or, if it is large, a sample
    labels: np.ndarray  # (pair,): whether each is an edge
    sampling_rates: np.ndarray  # (pair,): the chance that each was sampled, if it is no edge
    sampling_weights: np.ndarray  # (pair,): how many pairs each stands for
    seed: int


def last(history: History, lessons: list[np.ndarray]) -> Prediction:
    return Prediction(partial(history.look_up, history.sums[LAST_ROW]))


def mean(history: History, lessons: list[np.ndarray]) -> Prediction:
    return history.weighted_mean(np.inf)


def precision_by_half_life(snapshot: TestedSnapshot) -> np.ndarray:
    """(half-life,): the average precision with which each would have predicted this snapshot."""
    precisions = []
    for half_life in HALF_LIVES:
        scores = snapshot.history.weighted_mean(half_life).at(snapshot.pairs)
        counts = ScoreCounts.of(scores, snapshot.labels, snapshot.sampling_weights)
        precisions.append(counts.average_precision() if counts.has_both_classes else 0.0)
    return np.array(precisions)


def decay(history: History, precisions: list[np.ndarray]) -> Prediction:
    """The exponentially weighted mean, at the half-life that best predicted recent snapshots."""
    half_life: float = _FIRST_HALF_LIFE
    if precisions:
        half_life = HALF_LIVES[np.argmax(np.sum(precisions, axis=0))]
    return replace(history.weighted_mean(half_life), half_life=half_life)
