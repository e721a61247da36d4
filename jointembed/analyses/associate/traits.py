"""A target as contrasts between graphs, and its shuffles."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

from jointembed.analyses.inference import linear, resampling
from jointembed.analyses.inference.adjustment import Adjustment, numbers_in
from jointembed.analyses.inference.sample import Sample
from jointembed.errors import InputError, listing

_MOST_CLASSES = 100
_CLUSTER_Z = 3


@dataclass(frozen=True, eq=False)
class Trait:
    """A number or two classes give one contrast. More classes give one each, against the rest."""

    name: str
    contrasts: list[str]  # what an effect of each compares
    values: np.ndarray  # (graph, contrast)
    weights: np.ndarray  # (contrast,): so weighted, their squares add up as in an ANOVA
    units: np.ndarray  # (graph,): its subject for a trait of the subject, and else itself
    basis: np.ndarray  # (unit, rank): the covariates
    shuffles: resampling.Shuffles

    @classmethod
    def of(cls, sample: Sample, name: str, adjustment: Adjustment, seed: int) -> "Trait":
        numbers = numbers_in(sample.varying(name), name)
        if numbers is not None and len(np.unique(numbers)) > 2:
            codes, values = numbers, (numbers - numbers.min())[:, None]
            contrasts = [f"per unit of {name}"]
        else:
            codes, names = sample.classes(name)
            if len(names) > _MOST_CLASSES:
                raise InputError(
                    f"'{name}' has {len(names):,} classes ({listing(names, 3)}), and `associate` "
                    f"takes up to {_MOST_CLASSES}. Merge some, or choose another target."
                )
            values = np.eye(len(names))[codes]
            contrasts = [f"{each} minus the rest" for each in names]
            if len(names) == 2:
                values, contrasts = values[:, 1:], [f"{names[1]} minus {names[0]}"]
        adjustment.require_unexplained(values, name)
        by_subject = resampling.subject_values(codes, sample.subjects) is not None
        units = sample.subjects if by_subject else np.arange(len(sample))
        basis = linear.basis(linear.subject_means(adjustment.design[:, 1:], units))
        if (
            len(basis) - basis.shape[1] < 2
            or not linear.basis(linear.subject_means(values, units), basis).size
        ):
            raise InputError(
                f"Too little is left to test '{name}' on: there are {len(basis):,} subjects and "
                f"{basis.shape[1]:,} terms. Add subjects, or adjust for less."
            )
        weights = 1 - values.mean(axis=0) if len(contrasts) > 1 else np.ones(1)
        shuffles = sample.shuffles(name, codes, seed, adjustment.strata)
        return cls(name, contrasts, values, weights, units, basis, shuffles)

    @property
    def threshold(self) -> float:
        """The size of an edge's statistic that is as rare as a z beyond ±3."""
        df = max(len(self.contrasts) - 1, 1)
        return float(np.sqrt(chi2.isf(chi2.sf(_CLUSTER_Z**2, 1), df)))

    def coefficients(self, numbers: range) -> np.ndarray:
        """(graph, shuffle × contrast): the mixes that give effect graphs. Shuffle 0 is none.

        Only what the covariates leave unexplained is shuffled, as Freedman and Lane do.
        """
        noise = linear.residuals(linear.subject_means(self.values, self.units), self.basis)
        first = np.unique(self.units, return_index=True)[1]
        donors = self.units[self.shuffles.batch(numbers)[:, first]]
        shuffled = linear.residuals(noise[donors.T].reshape(len(first), -1), self.basis)
        # A class that the covariates determine leaves only rounding.
        lengths = np.linalg.norm(shuffled, axis=0)
        shuffled /= np.where(lengths > 1e-9 * np.linalg.norm(noise), lengths, np.inf)
        shuffled *= np.tile(np.sqrt(self.weights), len(numbers))
        return (shuffled / np.bincount(self.units)[:, None])[self.units]
