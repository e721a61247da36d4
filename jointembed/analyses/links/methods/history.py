"""What a forecast may know of the earlier snapshots, and `last`, `mean`, `decay` and `seasonal`.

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
from jointembed.graphs.passes import Arrays
from jointembed.reduction import Sum

# In snapshots. More of them let `decay` choose more finely, and take memory for every pair.
HALF_LIVES = (0.5, 1, 2, 4, 8, 16, 32, 64, np.inf)
_FIRST_HALF_LIFE = 2  # until there is a past to choose on
# The sums take 100 bytes for each pair, so at this limit 1.6 GB.
MOST_PAIRS = 2**24
# A graph of past edges is made dense once one pair in so many is an edge. Dense products are
# quicker for each entry, and take more memory.
_PAIRS_PER_EDGE_IF_DENSE = 16

# The sums have a row for each half-life, and then one for the last snapshot alone.
LAST_ROW = -1
# What is left of each row after one step.
RATES = np.append(0.5 ** (1 / np.array(HALF_LIVES)), 0)


def row_of(half_life: float) -> int:
    """The row of the sums that has this one of the `HALF_LIVES`."""
    return HALF_LIVES.index(half_life)


@dataclass(frozen=True, eq=False)
class History:
    """Some snapshots, summed. Histories whose ages count from the same moment can be added."""

    pairs: Pairs  # those that have ever been an edge, sorted
    edges: np.ndarray  # (row, pair): sums of a 1 wherever the pair was an edge
    weights: np.ndarray  # (row, pair): sums of its weights
    n_snapshots: np.ndarray  # (row,): the same sums, of a 1 for each snapshot
    n_with_edges: np.ndarray  # (row,): and of a 1 for each snapshot that has edges

    def __add__(self, other: "History") -> "History":
        pairs = self.pairs | other.pairs
        if len(pairs) > MOST_PAIRS:
            raise InputError(
                f"The snapshots have edges on more than {MOST_PAIRS:,} pairs, which is the limit "
                "of a forecast. Choose the later ones with --where."
            )
        edges, weights = np.zeros((2, len(RATES), len(pairs)), np.float32)
        for part in (self, other):
            positions, _ = pairs.find(part.pairs)
            edges[:, positions] += part.edges
            weights[:, positions] += part.weights
        n_snapshots = self.n_snapshots + other.n_snapshots
        return History(pairs, edges, weights, n_snapshots, self.n_with_edges + other.n_with_edges)

    def aged(self, steps: int) -> "History":
        """The same snapshots, so many steps later."""
        left = RATES**steps
        by_row = left.astype(np.float32)[:, None]
        counts = self.n_snapshots * left, self.n_with_edges * left
        return History(self.pairs, self.edges * by_row, self.weights * by_row, *counts)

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

    def mean(self, row: int) -> Prediction:
        """Each pair's share of the snapshots in which it was an edge, and its mean weight."""
        shares, weights = (sums[row] / self.n_snapshots[row] for sums in (self.edges, self.weights))
        return Prediction(partial(self.look_up, shares), weights=partial(self.look_up, weights))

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


class Past(NamedTuple):
    """All that is known just before a snapshot."""

    history: History
    # That of the snapshots at its own phase of a cycle, whose ages count in cycles. It is None
    # without a cycle.
    at_phase: History | None
    volumes: np.ndarray  # (earlier snapshot,): the sums of their weights, without signs
    phases: np.ndarray  # those of the earlier snapshots, and then its own


def pasts(
    graphs: Graphs, volumes: np.ndarray, phases: np.ndarray, positions: list[int]
) -> Iterator[Past]:
    """Before each of the `positions`, which ascend from 1. `phases` has one for the next too."""
    by_phase = {}
    if phases.any():
        for phase in np.unique(phases[positions]):
            members = np.flatnonzero(phases[:-1] == phase)
            n_earlier = np.searchsorted(members, [at for at in positions if phases[at] == phase])
            by_phase[phase] = _histories(graphs, members, n_earlier)
    histories = _histories(graphs, np.arange(len(graphs)), positions)
    for position, history in zip(positions, histories, strict=True):
        assert history is not None
        # The first snapshot at a phase has only the other phases to go by.
        at_phase = (next(by_phase[phases[position]]) or history) if by_phase else None
        yield Past(history, at_phase, volumes[:position], phases[: position + 1])


def _histories(
    graphs: Graphs, members: np.ndarray, counts: Iterable[int]
) -> Iterator[History | None]:
    """That of the first so many `members`, for each of the ascending `counts`. It is one pass."""
    known, n_read = None, 0
    for count in counts:
        if count > n_read:
            unread = graphs.take(members[n_read:count])
            ages = np.arange(len(unread))[::-1]
            latest = unread.passes(keep=False)(_history_of_block, ages).total
            known = latest if known is None else known.aged(len(unread)) + latest
            n_read = count
        yield known and replace(known)  # a copy, so that what is cached on it is not kept here


def _history_of_block(block: Block, ages: np.ndarray) -> Sum:
    """A missing pair counts as no edge."""
    edges = block.with_weights(np.nan_to_num(block.weights)).to_sparse().only_edges()
    pairs = edges.pairs.distinct()
    positions, _ = pairs.find(edges.pairs)
    n_edges = np.diff(edges.offsets)  # (snapshot,)
    by_age = RATES[:, None] ** ages  # (row, snapshot)
    counts, weights = np.zeros((2, len(RATES), len(pairs)), np.float32)
    for row, factors in enumerate(by_age):
        terms = np.repeat(factors, n_edges)
        counts[row] = np.bincount(positions, terms, len(pairs))
        weights[row] = np.bincount(positions, terms * edges.weights, len(pairs))
    return Sum(History(pairs, counts, weights, by_age.sum(axis=1), by_age @ (n_edges > 0)))


class TestedSnapshot(NamedTuple):
    """What a forecaster's `learn` is given: an earlier snapshot, and the past before that."""

    past: Past
    pairs: Pairs  # all its pairs or, if it is large, a sample that has all past and present edges
    weights: np.ndarray  # (pair,)
    sampling_rates: np.ndarray | float  # (pair,): each one's chance to be sampled, if it is no edge
    sampling_weights: np.ndarray  # (pair,): how many pairs each stands for
    seed: int

    @property
    def labels(self) -> np.ndarray:
        """(pair,): whether each is an edge."""
        return self.weights != 0


def last(past: Past, lessons: list[Arrays]) -> Prediction:
    return past.history.mean(LAST_ROW)


def mean(past: Past, lessons: list[Arrays]) -> Prediction:
    return past.history.mean(row_of(np.inf))


def seasonal(past: Past, lessons: list[Arrays]) -> Prediction:
    assert past.at_phase is not None
    return past.at_phase.mean(row_of(np.inf))


def scores_by_half_life(snapshot: TestedSnapshot) -> Arrays:
    """(half-life,) each: how well it would have predicted this snapshot's edges and weights."""
    precisions, errors = [], []
    for row in range(len(HALF_LIVES)):
        prediction = snapshot.past.history.mean(row)
        scores = prediction.at(snapshot.pairs)
        counts = ScoreCounts.of(scores, snapshot.labels, snapshot.sampling_weights)
        precisions.append(counts.average_precision() if counts.has_both_classes else 0.0)
        assert prediction.weights is not None
        errors.append(np.sum((prediction.weights(snapshot.pairs) - snapshot.weights) ** 2))
    return {"precisions": np.array(precisions), "errors": np.array(errors)}


def decay(past: Past, lessons: list[Arrays]) -> Prediction:
    """Exponentially weighted means, at the half-lives that best predicted recent snapshots."""
    for_edges = for_weights = row_of(_FIRST_HALF_LIFE)
    if lessons:
        for_edges = int(np.argmax(sum(lesson["precisions"] for lesson in lessons)))
        for_weights = int(np.argmin(sum(lesson["errors"] for lesson in lessons)))
    return replace(
        past.history.mean(for_edges),
        weights=past.history.mean(for_weights).weights,
        half_life=HALF_LIVES[for_edges],
    )
