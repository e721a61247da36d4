"""Sign flips of whole units, from which every p-value comes.

This is the wild bootstrap, or score flipping. With r the target less its fit to the covariates,
each test is some function of the sums Σ_i r_i × (graph i). If the graphs say nothing of the target,
each independent *unit* adds a part that is as likely to have one sign as the other. So a *flip*
gives each unit a random sign, multiplies r by it, and takes out the covariates again.

Shuffling r instead would assume that any graph could stand in for any other. That fails where one
group or site is noisier, and it leaves an interaction nothing to shuffle.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator

from jointembed import progress
from jointembed.design import linear
from jointembed.design.draws import FLIPS_STREAM

# The numbers in one batch of flips. More save passes over the graphs, and take more memory.
_ENTRIES_IN_BATCH = 2**23
_FEWEST_ENTRIES = 2**19
# Products are single precision, so statistics that are the same may differ by this share.
_TIE = 1e-5

# From signs (flip, graph), an array with a row for each flip.
Statistic = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Flips:
    """The flips of one target.

    Graphs and target alike are first multiplied by a matrix W, as in generalised least squares. It
    takes out what neighbours in a series, or the scans of a subject, have in common. The flips then
    need to allow only for what W has missed.
    """

    units: np.ndarray  # (graph,): numbered from 0
    covariates: np.ndarray  # (graph, term), with the intercept
    decorrelation: LinearOperator | None  # W, or None where it would change nothing
    seed: int

    @cached_property
    def basis(self) -> np.ndarray:
        """(graph, rank): the span of the decorrelated covariates."""
        return linear.span(self.decorrelated(self.covariates))

    def decorrelated(self, values: np.ndarray) -> np.ndarray:
        """W times `values` (graph, k)."""
        if self.decorrelation is None:
            return values
        return self.decorrelation.matmat(values) if values.size else values

    def on_graphs(self, coefficients: np.ndarray) -> np.ndarray:
        """Wᵀ times the `coefficients` (graph, k) of decorrelated graphs: those of the graphs."""
        if self.decorrelation is None:
            return coefficients
        return self.decorrelation.rmatmat(coefficients)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """What the covariates leave of `values` (graph, k), once both are decorrelated."""
        return linear.residuals(self.decorrelated(values), self.basis)

    def signs(self, numbers: range) -> np.ndarray:
        """(flip, graph). Flip 0 is the data, and each depends only on its number and the seed."""
        n_units = self.units.max() + 1
        words_per_flip = -(-n_units // 64)
        generator = np.random.PCG64([self.seed, FLIPS_STREAM])
        generator.advance(int(numbers.start * words_per_flip))
        words = np.asarray(generator.random_raw((len(numbers), words_per_flip)), "<u8")
        bits = np.unpackbits(words.view(np.uint8), axis=1, count=n_units)
        if numbers.start == 0:
            bits[0] = 0
        return (1 - 2 * bits.T[self.units].view(np.int8)).T

    def flipped(self, residuals: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """(graph, flip, k): `residuals` (graph, k) after each flip, at their own lengths again."""
        products = signs.T[:, :, None] * residuals[:, None, :]
        flipped = linear.residuals(products.reshape(len(residuals), -1), self.basis)
        flipped = flipped.reshape(products.shape)
        lengths = np.sqrt(np.einsum("gfk,gfk->fk", flipped, flipped))
        own_lengths = np.linalg.norm(residuals, axis=0)
        # A flip may turn the target into a covariate, and leave only rounding.
        flipped *= own_lengths / np.where(lengths > 1e-9 * own_lengths, lengths, np.inf)
        return flipped


def batches(numbers: range, entries_per_flip: int, n_wanted: int = 1) -> list[range]:
    """The flips in batches that fit in memory, if each flip takes so many numbers.

    There are `n_wanted` batches or more, unless those would be too short to be worth a task.
    """
    entries = len(numbers) * entries_per_flip / n_wanted
    entries = min(max(entries, _FEWEST_ENTRIES), _ENTRIES_IN_BATCH)
    size = max(1, math.ceil(entries / entries_per_flip))
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def resample(flips: Flips, n_flips: int, statistic: Statistic, entries_per_flip: int) -> np.ndarray:
    """(1 + flip, ...): the `statistic` of the data, and then of each flip, in this process."""
    statistics = []
    for numbers in batches(range(n_flips + 1), entries_per_flip):
        progress.report("flips", numbers.start, n_flips)
        statistics.append(statistic(flips.signs(numbers)))
    progress.report("flips", n_flips, n_flips)
    return np.concatenate(statistics)


def p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """For each `observed` value, the share of `null` that is at least as large.

    `null` (1 + flip,) includes the data. Where it holds each flip's largest of a family of
    statistics, these are Westfall and Young's single-step maxT p-values.
    """
    n_smaller = np.searchsorted(np.sort(null), observed - _TIE * np.abs(observed))
    return np.maximum(len(null) - n_smaller, 1) / len(null)


def p_value(statistics: np.ndarray) -> float:
    """That of the data, given what `resample` returned. It is NaN if there were no flips."""
    if len(statistics) < 2:
        return np.nan
    return float(p_values(statistics[:1], statistics)[0])


def linear_p_value(flips: Flips, n_flips: int, target: np.ndarray, columns: np.ndarray) -> float:
    """Whether a few `columns` (graph, k) explain the `target` (graph, contrast) beyond covariates.

    With Q the span of what they add, and h its leverages, the statistic is the studentised score

        ‖Qᵀ r‖² / Σ_i h_i ‖r_i‖².

    The denominator is the trace of the score's sandwich variance, so unequal errors raise both
    alike. The whole sandwich is too noisy to invert in a small cohort, and would cost power.
    """
    residuals = flips.residuals(target)
    added = linear.span(flips.decorrelated(linear.standardized(columns)), flips.basis)
    leverages = linear.leverages(added)

    def statistic(signs: np.ndarray) -> np.ndarray:
        flipped = flips.flipped(residuals, signs)
        explained = (np.tensordot(added.T, flipped, 1) ** 2).sum(axis=(0, 2))
        expected = np.einsum("g,gfk,gfk->f", leverages, flipped, flipped)
        return explained / np.where(expected > 0, expected, np.inf)

    return p_value(resample(flips, n_flips, statistic, residuals.size))
