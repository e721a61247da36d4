"""What a method gives: a way to score any pairs of one graph."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jointembed.graphs.pairs import Pairs
    from jointembed.graphs.space import PairSpace


class Unpredictable(Exception):
    """A run cannot give a result for a graph. The message is recorded as its reason."""


# What a method or a numerical library raises when one graph is beyond it.
RUN_FAILURES = (Unpredictable, ArithmeticError, RuntimeError, ValueError)


class LowRank(NamedTuple):
    """The matrix left @ right.T, which must be symmetric if the graph is undirected."""

    left: np.ndarray  # (row, k)
    right: np.ndarray  # (col, k)

    def at(self, pairs: Pairs) -> np.ndarray:
        rows, cols = pairs.ends
        if pairs.plentiful:
            return (self.left @ self.right.T)[rows, cols]
        entries = np.zeros(len(pairs))
        for left, right in zip(self.left.T, self.right.T, strict=True):
            entries += left[rows] * right[cols]
        return entries


def vertex_positions(of_rows: np.ndarray, of_cols: np.ndarray, space: PairSpace) -> np.ndarray:
    """(vertex, k): an embedding. A vertex that has a row and a column is placed by its row."""
    positions = np.empty((space.n_vertices, of_rows.shape[1]))
    positions[space.col_vertices] = of_cols
    positions[space.row_vertices] = of_rows
    return positions


@dataclass(frozen=True, eq=False)
class Prediction:
    """The score of a pair is base + low_rank there, or the logistic function of that sum."""

    base: Callable[[Pairs], np.ndarray] | float = 0.0  # a function gives (pair,) for some pairs
    _: KW_ONLY
    low_rank: LowRank | None = None
    logistic: bool = False
    suggested: Pairs | None = None  # pairs that `base` scores highly, to try as top edges
    weights: Callable[[Pairs], np.ndarray] | None = None  # in a forecast: the expected weights

    # The result keeps these, if the method's entry says that it `gives` them.
    embedding: np.ndarray | None = None  # (vertex, rank)
    curve: np.ndarray | None = None  # the training loss at each checked epoch
    half_life: float | None = None  # in snapshots

    def at(self, pairs: Pairs) -> np.ndarray:
        """(pair,): the scores."""
        from scipy.special import expit  # slow to import, and the table of methods may import this

        sums = self.before_logistic(pairs)
        return expit(sums) if self.logistic else sums

    def before_logistic(self, pairs: Pairs) -> np.ndarray:
        sums = np.zeros(len(pairs)) if self.low_rank is None else self.low_rank.at(pairs)
        sums += self.base(pairs) if callable(self.base) else self.base
        if not np.isfinite(sums).all():
            raise Unpredictable("some scores are not finite")
        return sums
