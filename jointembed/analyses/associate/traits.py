"""A target as contrasts between graphs, and its shuffles."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import chi2

from jointembed.analyses.associate.reading import AGAINST_THE_REST
from jointembed.analyses.inference import linear, resampling
from jointembed.analyses.inference.adjustment import Adjustment, numbers_in
from jointembed.analyses.inference.sample import Sample
from jointembed.errors import InputError, listing

# Each class takes an effect graph in every shuffle, so time and memory grow with this.
_MOST_CLASSES = 100
# An edge joins a cluster beyond this z-score. A lower one finds wide and faint effects, and lets
# chance edges join small ones into a large cluster that says little.
_CLUSTER_Z = 3


@dataclass(frozen=True, eq=False)
class Trait:
    """A number or two classes give one contrast. More classes give one each, against the rest."""

    name: str
    contrasts: list[str]  # what an effect of each compares, in words
    values: np.ndarray  # (graph, contrast)
    weights: np.ndarray  # (contrast,): so weighted, their squares add up as in an ANOVA
    units: np.ndarray  # (graph,): its subject for a trait of the subject, and else itself
    basis: np.ndarray  # (unit, rank): the span of the covariates
    shuffles: resampling.Shuffles

    @classmethod
    def of(cls, sample: Sample, name: str, adjustment: Adjustment, seed: int) -> Self:
        """The covariate `name` as a trait. One that the adjustment leaves nothing of is refused.

        A trait that is the same in all of each subject's graphs is tested between subjects.
        """
        target, values, contrasts = _coding(sample, name)
        adjustment.require_unexplained(values, name)
        if resampling.subject_values(target, sample.subjects) is None:
            units = np.arange(len(sample))
        else:
            units = sample.subjects
        basis = linear.basis(linear.subject_means(adjustment.design[:, 1:], units))
        n_units, n_terms = basis.shape
        unexplained = linear.basis(linear.subject_means(values, units), basis)
        if n_units - n_terms < 2 or unexplained.size == 0:
            raise InputError(
                f"Too little is left to test '{name}' on: there are {n_units:,} subjects and "
                f"{n_terms:,} terms. Add subjects, or adjust for less."
            )
        weights = 1 - values.mean(axis=0) if len(contrasts) > 1 else np.ones(1)
        shuffles = sample.shuffles(name, target, seed, adjustment.strata)
        return cls(name, contrasts, values, weights, units, basis, shuffles)

    @property
    def n_units(self) -> int:
        return len(self.basis)

    @property
    def cluster_threshold(self) -> float:
        """The value of an edge's statistic that is as rare as a z beyond ±`_CLUSTER_Z`.

        The square of that statistic is about chi-square, with one degree of freedom for each
        class but the first.
        """
        df = max(len(self.contrasts) - 1, 1)
        return float(np.sqrt(chi2.isf(chi2.sf(_CLUSTER_Z**2, 1), df)))

    def coefficients(self, numbers: range) -> np.ndarray:
        """(graph, shuffle × contrast): the y of each effect graph. Shuffle 0 is the data.

        As in the Freedman-Lane scheme, only what the covariates leave unexplained is shuffled. It
        then loses its fit to them again, and is scaled to the root of its contrast's weight. A
        unit's coefficient is divided among its graphs.
        """
        residuals = linear.residuals(linear.subject_means(self.values, self.units), self.basis)
        first_graphs = resampling.first_scans(self.units)
        permutations = self.units[self.shuffles.batch(numbers)[:, first_graphs]]  # (shuffle, unit)
        shuffled = residuals[permutations.T].reshape(self.n_units, -1)
        shuffled = linear.residuals(shuffled, self.basis)
        # A class that the covariates determine leaves only rounding, and becomes 0.
        lengths = np.linalg.norm(shuffled, axis=0)
        shuffled /= np.where(lengths > 1e-9 * np.linalg.norm(residuals), lengths, np.inf)
        shuffled *= np.tile(np.sqrt(self.weights), len(numbers))
        return (shuffled / np.bincount(self.units)[:, None])[self.units]


class _Coding(NamedTuple):
    target: np.ndarray  # (graph,): the number, or the number of the class
    values: np.ndarray  # (graph, contrast)
    contrasts: list[str]


def _coding(sample: Sample, name: str) -> _Coding:
    """A column of only two numbers is taken for two classes."""
    numbers = numbers_in(sample.varying(name), name)
    if numbers is not None and len(np.unique(numbers)) > 2:
        return _Coding(numbers, (numbers - numbers.min())[:, None], [f"per unit of {name}"])
    classes, names = sample.classes(name)
    if len(names) > _MOST_CLASSES:
        raise InputError(
            f"'{name}' has {len(names):,} classes ({listing(names, 3)}), and `associate` "
            f"takes up to {_MOST_CLASSES}. Merge some, or choose another target."
        )
    indicators = np.eye(len(names))[classes]
    if len(names) == 2:
        return _Coding(classes, indicators[:, 1:], [f"{names[1]} minus {names[0]}"])
    return _Coding(classes, indicators, [f"{level} {AGAINST_THE_REST}" for level in names])
