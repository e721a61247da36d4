"""What every method makes of a graph: a way to score any pair."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from jointembed.graphs.pairs import Pairs


class Unpredictable(Exception):
    """A run cannot give a result. The message is recorded as its reason."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """The score of (u, v) is base(u, v) + left[u] · right[v], or the logistic function of that."""

    left: np.ndarray  # (vertex, k); its product with `right` is symmetric
    right: np.ndarray
    base: Callable[[Pairs], np.ndarray] | float = 0.0
    logistic: bool = False
    embedding: np.ndarray | None = None  # (vertex, rank)
    curve: np.ndarray | None = None  # the training loss
    suggested: Pairs | None = None  # pairs that `base` scores highly

    @classmethod
    def from_base(
        cls, base: Callable[[Pairs], np.ndarray], n: int, suggested: Pairs | None = None
    ) -> "Prediction":
        return cls(np.zeros((n, 0)), np.zeros((n, 0)), base, suggested=suggested)

    def at(self, pairs: Pairs) -> np.ndarray:
        rows, cols = pairs.ends
        if pairs.plentiful and self.left.size:
            scores = (self.left @ self.right.T)[rows, cols]
        else:
            scores = np.zeros(len(pairs))
            for left, right in zip(self.left.T, self.right.T, strict=True):
                scores += left[rows] * right[cols]
        scores += self.base(pairs) if callable(self.base) else self.base
        if not np.isfinite(scores).all():
            raise Unpredictable("some scores are not finite")
        return expit(scores) if self.logistic else scores


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Where the `count` highest values are, from the top down; of equals, the first."""
    cutoff = np.partition(values, -count)[-count] if count < len(values) else -np.inf
    contenders = np.flatnonzero(values >= cutoff)
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]
