"""Scores of held-out predictions, each with a 95% interval.

A score's variance comes from a cluster bootstrap of the predictions: subjects are drawn with
replacement, each with all its graphs. That alone would miss how much the trained models vary, which
doubles the variance where there is little to learn. So the variance is doubled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jointembed.analyses.inference.resampling import INTERVALS_STREAM

BOUNDS = {"bound": np.array(["low", "high"], object)}
_Z = 1.96  # the normal quantile of a 95% interval
# More resamples give steadier intervals and take longer. There are as many as keep resamples ×
# graphs below `_MOST_COUNTS`, within these limits.
_MOST_COUNTS = 2**21
_FEWEST_RESAMPLES = 30
_MOST_RESAMPLES = 200


@dataclass(frozen=True, eq=False)
class Scorer:
    """Each method gives a result's variables `name` and `name_interval`.

    It computes its score for all resamples at once, as sums that are weighted by `_counts`.
    """

    subjects: np.ndarray  # (graph,): the units that are resampled
    seed: int

    def r_squared(self, name: str, target: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
        """1 − Σ (y − ŷ)² / Σ (y − ȳ)². Its interval is normal in log(1 − R²)."""
        counts = self._counts
        centred = target - target.mean()
        total_squares = counts @ centred**2 - (counts @ centred) ** 2 / counts.sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = counts @ (target - predicted) ** 2 / total_squares
            factor = np.exp(_Z * np.sqrt(_doubled_variance(np.log(unexplained))))
        interval = 1 - unexplained[0] * np.array([factor, 1 / factor])
        return _variables(name, 1 - unexplained[0], interval)

    def accuracy(self, name: str, classes: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
        shares = self._counts @ (predicted == classes) / self._counts.sum(axis=1)
        return self._with_wilson_interval(name, shares)

    def balanced_accuracy(
        self, name: str, classes: np.ndarray, predicted: np.ndarray
    ) -> dict[str, Any]:
        """The mean over the classes of the share of each that is recognised."""

        def recall(k: int) -> np.ndarray:
            counts = self._counts[:, classes == k]
            return counts @ (predicted[classes == k] == k) / counts.sum(axis=1)

        return self._with_wilson_interval(name, _mean_over_classes(recall, classes))

    def auroc(self, name: str, classes: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
        """The mean over the classes of the AUROC of each against the rest.

        That is the Mann-Whitney statistic: the share of pairs of a graph in the class and one
        outside it, in which the first has the higher probability. A tie counts half.
        """

        def of_class(k: int) -> np.ndarray:
            order = np.argsort(probabilities[:, k])
            counts = self._counts[:, order]
            in_class = classes[order] == k
            # (resample, value): how many graphs have each distinct probability, in rising order.
            starts = np.unique(probabilities[order, k], return_index=True)[1]
            inside = np.add.reduceat(counts * in_class, starts, axis=1)
            outside = np.add.reduceat(counts * ~in_class, starts, axis=1)
            wins = np.vecdot(inside, outside.cumsum(axis=1) - outside / 2)
            return wins / inside.sum(axis=1) / outside.sum(axis=1)

        return self._with_wilson_interval(name, _mean_over_classes(of_class, classes))

    @cached_property
    def _counts(self) -> np.ndarray:
        """(1 + resample, graph): how often each graph is drawn. The first row is the data."""
        n_subjects = self.subjects.max() + 1
        affordable = _MOST_COUNTS // len(self.subjects)
        n_resamples = int(np.clip(affordable, _FEWEST_RESAMPLES, _MOST_RESAMPLES))
        rng = np.random.default_rng([self.seed, INTERVALS_STREAM])
        drawn = rng.multinomial(n_subjects, np.full(n_subjects, 1 / n_subjects), n_resamples)
        return np.vstack([np.ones(n_subjects), drawn])[:, self.subjects]

    def _with_wilson_interval(self, name: str, shares: np.ndarray) -> dict[str, Any]:
        """Wilson's score interval, which stays within 0 and 1, and has a width even at either.

        For a share p of n trials, and c = z² / n, it is

            (p + c/2 ± √(c p (1 − p) + c²/4)) / (1 + c).

        Here n is the number that gives a binomial share the variance of `shares` (1 + resample,).
        """
        share, variance = shares[0], _doubled_variance(shares)
        if variance > 1e-12:
            n_trials = share * (1 - share) / variance
        else:  # as when every answer is right
            n_trials = (self.subjects.max() + 1) / 2
        c = _Z**2 / n_trials
        margin = np.sqrt(c * share * (1 - share) + c**2 / 4)
        interval = (share + c / 2 + np.array([-margin, margin])) / (1 + c)
        return _variables(name, share, interval.clip(0, 1))


def _mean_over_classes(score: Callable[[int], np.ndarray], classes: np.ndarray) -> np.ndarray:
    """A resample that lacks a class has no score for it."""
    with np.errstate(invalid="ignore"):
        scores = np.ma.masked_invalid([score(k) for k in range(classes.max() + 1)])
    return scores.mean(axis=0).filled(np.nan)


def _doubled_variance(scores: np.ndarray) -> float:
    """Of the resamples among `scores` (1 + resample,)."""
    resampled = scores[1:][np.isfinite(scores[1:])]
    return 2 * resampled.var() if len(resampled) else 0.0


def _variables(name: str, value: float, interval: np.ndarray) -> dict[str, Any]:
    return {name: float(value), f"{name}_interval": ("bound", interval)}
