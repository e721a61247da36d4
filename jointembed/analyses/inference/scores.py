"""Scores of held-out predictions, each with a 95% interval.

An interval comes from resampling subjects. That alone would miss how much the trained models vary,
which doubles the variance where there is little to learn. So the variance is doubled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_Z = 1.96
_ENTRIES = 2**21
BOUNDS = {"bound": np.array(["low", "high"], object)}


@dataclass(frozen=True, eq=False)
class Scorer:
    """Each method gives the variables `name` and `name_interval`."""

    subjects: np.ndarray
    seed: int

    def r_squared(self, name: str, target: np.ndarray, predicted: np.ndarray) -> dict:
        counts, centred = self._counts, target - target.mean()
        spread = counts @ centred**2 - (counts @ centred) ** 2 / counts.sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = counts @ (target - predicted) ** 2 / spread
            margin = np.exp(_Z * np.sqrt(_variance(np.log(unexplained))))
        return _variables(
            name, 1 - unexplained[0], 1 - unexplained[0] * margin ** np.array([1, -1])
        )

    def accuracy(self, name: str, classes: np.ndarray, predicted: np.ndarray) -> dict:
        return self._share(name, self._counts @ (predicted == classes) / self._counts.sum(axis=1))

    def balanced_accuracy(self, name: str, classes: np.ndarray, predicted: np.ndarray) -> dict:
        def recall(k: int) -> np.ndarray:
            counts = self._counts[:, classes == k]
            return counts @ (predicted[classes == k] == k) / counts.sum(axis=1)

        return self._share(name, _mean_over_classes(recall, classes))

    def auroc(self, name: str, classes: np.ndarray, probabilities: np.ndarray) -> dict:
        """The mean over the classes, each against the rest. A tie counts half."""

        def of_class(k: int) -> np.ndarray:
            order = np.argsort(probabilities[:, k])
            counts, positive = self._counts[:, order], classes[order] == k
            starts = np.unique(probabilities[order, k], return_index=True)[1]
            hits = np.add.reduceat(counts * positive, starts, axis=1)
            others = np.add.reduceat(counts * ~positive, starts, axis=1)
            pairs = np.vecdot(hits, others.cumsum(axis=1) - others / 2)
            return pairs / hits.sum(axis=1) / others.sum(axis=1)

        return self._share(name, _mean_over_classes(of_class, classes))

    @cached_property
    def _counts(self) -> np.ndarray:
        """(resample, graph): how often each graph is drawn. The first row is the data."""
        n_subjects, rng = self.subjects.max() + 1, np.random.default_rng([self.seed, 3])
        resamples = int(np.clip(_ENTRIES // len(self.subjects), 30, 200))
        drawn = rng.multinomial(n_subjects, np.full(n_subjects, 1 / n_subjects), resamples)
        return np.vstack([np.ones(n_subjects), drawn])[:, self.subjects]

    def _share(self, name: str, values: np.ndarray) -> dict:
        """Wilson's interval, which stays within 0 and 1, and has a width even at either."""
        share, variance = values[0], _variance(values)
        size = share * (1 - share) / variance if variance > 1e-12 else (self.subjects.max() + 1) / 2
        pull = _Z**2 / size
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) * np.array([-1, 1])
        return _variables(name, share, ((share + pull / 2 + margin) / (1 + pull)).clip(0, 1))


def _mean_over_classes(score: Callable[[int], np.ndarray], classes: np.ndarray) -> np.ndarray:
    """A resample that lacks a class has no score for it."""
    with np.errstate(invalid="ignore"):
        scores = np.ma.masked_invalid([score(k) for k in range(classes.max() + 1)])
    return scores.mean(axis=0).filled(np.nan)


def _variance(values: np.ndarray) -> float:
    resampled = values[1:][np.isfinite(values[1:])]
    return 2 * resampled.var() if len(resampled) else 0.0


def _variables(name: str, value: float, interval: np.ndarray) -> dict:
    return {name: float(value), f"{name}_interval": ("bound", interval)}
