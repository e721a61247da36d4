"""What a forecast may know: the earlier snapshots, as sums in which each counts less with age."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from jointembed.analyses.links import heuristics
from jointembed.analyses.links.methods import Prediction
from jointembed.analyses.links.training import Training
from jointembed.errors import InputError
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, SparseBlock
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.reduction import Sum

HALF_LIVES = (0.5, 1, 2, 4, 8, 16, 32, 64, np.inf)  # in snapshots
MOST_PAIRS = 2**24
_SHOWN = [0, 2, 4, -1]  # the half-lives that `stack` sees
# The rows of the sums: edges at each half-life; log weights at two; the last snapshot's edges.
_RATES = np.append(0.5 ** (1 / np.array([*HALF_LIVES, 1, 16])), 0)
_EVER, _WEIGHTS, _LAST = len(HALF_LIVES) - 1, slice(len(HALF_LIVES), -1), -1
_FLOOR = 0.003


@dataclass(frozen=True, eq=False)
class History:
    pairs: Pairs  # that have ever been an edge, in order
    sums: np.ndarray  # (row, pair)
    steps: np.ndarray  # (row,): the same sums, of 1 for each snapshot
    filled: np.ndarray  # and of 1 for each snapshot that has edges

    def __add__(self, other: "History") -> "History":
        pairs = self.pairs | other.pairs
        if len(pairs) > MOST_PAIRS:
            raise InputError(
                f"The snapshots have edges on more than {MOST_PAIRS:,} pairs, which is the limit "
                "of a forecast. Choose the later ones with --where."
            )
        sums = np.zeros((len(_RATES), len(pairs)))
        for part in (self, other):
            sums[:, pairs.find(part.pairs)[0]] += part.sums
        return History(pairs, sums, self.steps + other.steps, self.filled + other.filled)

    def aged(self, steps: int) -> "History":
        kept = _RATES**steps
        return History(self.pairs, self.sums * kept[:, None], self.steps * kept, self.filled * kept)

    def decay(self, which: int) -> Prediction:
        """The weighted mean of the past, at one of the `HALF_LIVES`."""
        return self._prediction(self.sums[which] / self.steps[which])

    def last(self) -> Prediction:
        return self._prediction(self.sums[_LAST])

    def mean(self) -> Prediction:
        return self.decay(_EVER)

    @cached_property
    def ever(self) -> Training:
        """The graph of all past edges."""
        return self._graph(np.ones(len(self.pairs), bool))

    def features(self, pairs: Pairs) -> np.ndarray:
        """(pair, feature), for `stack`. The first is a fair logit by itself."""
        (one, other), activity = pairs.ends, self._activity
        if not pairs.directed:  # the more active end comes first
            turned = activity[0, 1, one] < activity[0, 1, other]
            one, other = np.where(turned, other, one), np.where(turned, one, other)
        means = self._at(pairs, self._means)
        by_chance = activity[0, 1, one] * activity[1, 1, other] / activity[0, 1].sum()
        columns = [
            logit((0.7 * means[_SHOWN].mean(axis=0) + 0.1 * by_chance).clip(1e-9, 0.9)),
            *np.log(means[_SHOWN] + _FLOOR),
            means[_EVER] > 0,
            *np.log1p(4 * means[_WEIGHTS]),
            *np.log(activity[0][:, one]),
            *np.log(activity[1][:, other]),
            *(np.log1p(each.at(pairs)) for each in self._common_neighbours),
        ]
        if pairs.directed:
            back = self._at(Pairs.of(other, one, pairs.space), self._means)
            columns += [*np.log(back[_SHOWN[::2]] + _FLOOR), back[_EVER] > 0]
            columns += [np.log(activity[1, 0, one]), np.log(activity[0, 0, other])]
        return np.array(columns, np.float32).T

    @cached_property
    def _means(self) -> np.ndarray:
        """Over the snapshots that have edges, so that a quiet night makes no pair less likely."""
        return self.sums / self.filled.clip(min=1e-300)[:, None]

    @cached_property
    def _activity(self) -> np.ndarray:
        """(2, half-life, vertex): smoothed mean degrees, as a source and as a target."""
        n, means = self.pairs.n_vertices, self._means[[0, 2, _EVER]]
        degrees = np.array(
            [[np.bincount(e, row, n) for row in means] for e in self.pairs.ends], float
        )
        degrees = degrees if self.pairs.directed else degrees + degrees[::-1]
        return degrees + 0.02 * degrees[0, -1].mean() + 1e-9

    @cached_property
    def _common_neighbours(self) -> list[Prediction]:
        graphs = self._graph(self._means[0] > 0.2), self._graph(self._means[2] > 0.1), self.ever
        return [heuristics.adamic_adar(graph) for graph in graphs]

    def _graph(self, marks: np.ndarray) -> Training:
        pairs, ones = self.pairs[marks], np.ones(marks.sum(), np.float32)
        graph = SparseBlock.from_edges(*pairs.ends, ones, pairs.space)
        small = n_pairs(pairs.n_vertices, pairs.directed) < 16 * len(pairs)
        return Training(graph.to_dense() if small else graph, np.random.SeedSequence(0))

    def _prediction(self, values: np.ndarray) -> Prediction:
        return Prediction.from_base(lambda pairs: self._at(pairs, values), self.pairs.n_vertices)

    def _at(self, pairs: Pairs, values: np.ndarray) -> np.ndarray:
        found = np.zeros((*values.shape[:-1], len(pairs)))
        if len(self.pairs):
            at, seen = self.pairs.find(pairs)
            found[..., seen] = values[..., at[seen]]
        return found


def histories(graphs: Graphs, positions: Iterable[int]) -> Iterator[History]:
    """What is known just before each of the positions, which ascend from 1."""
    known, read = None, 0
    for position in positions:
        ages = np.arange(position - read)[::-1]
        new = graphs.take(np.arange(read, position)).passes(keep=False)(_history, ages).total
        known, read = new if known is None else known.aged(len(ages)) + new, position
        yield replace(known)  # a copy, so that what is derived from it is not kept here


def _history(block: Block, ages: np.ndarray) -> Sum:
    """A pass. A missing pair counts as no edge."""
    edges = block.with_weights(np.nan_to_num(block.weights)).to_sparse().only_edges()
    pairs, sizes, shares = edges.pairs.distinct(), np.diff(edges.offsets), _RATES[:, None] ** ages
    at, sums = pairs.find(edges.pairs)[0], np.zeros((len(_RATES), len(pairs)))
    for row, share in enumerate(shares):
        weighted = _WEIGHTS.start <= row < len(_RATES) - 1
        values = np.log1p(np.abs(edges.weights)) if weighted else 1
        sums[row] = np.bincount(at, np.repeat(share, sizes) * values, len(pairs))
    return Sum(History(pairs, sums, shares.sum(axis=1), shares @ (sizes > 0)))
