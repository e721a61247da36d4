"""The passes of `associate`: standardise the graphs, then mix them by a trait and its shuffles.

Z_i is graph i less what the covariates explain, scaled to the same length as every other graph,
with each pair then in its standard units. An effect graph is T = Σ_i y_i Z_i for a unit vector y.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.analyses.inference import linear
from jointembed.errors import InputError
from jointembed.graphs import whitening
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.tables import PairTables, first_moments
from jointembed.reduction import ByGraph, Sum

_MOST_COEFFICIENTS = 2**27
# A graph that the covariates fit almost exactly is magnified by no more than this.
_SHORTEST = 0.01


class _Lengths(NamedTuple):
    lengths: ByGraph
    squares: np.ndarray  # (pair,): of the graphs, each divided by its length


class _Covariances(NamedTuple):
    covariance: np.ndarray
    row_squares: np.ndarray  # (vertex,)


@dataclass(frozen=True, eq=False)
class _Residuals:
    """What a worker needs to take the covariates out of a graph, and to scale its pairs."""

    mean: np.ndarray  # (pair,)
    slopes: np.ndarray  # (term, pair), on the covariates' basis without its intercept
    scale: np.ndarray  # (pair,)

    def rows(
        self, tables: PairTables, basis: np.ndarray, chosen: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for at, rows in tables[0].centred(self.mean, chosen):
            if len(self.slopes):
                rows -= basis[at, 1:] @ self.slopes
            rows *= self.scale
            yield at, rows


@dataclass(frozen=True, eq=False)
class RowSums:
    """A graph's sum at each vertex, less that vertex's share of the sum over all of them."""

    pairs: Pairs
    shares: np.ndarray  # (vertex,)

    def __call__(self, graphs: np.ndarray) -> np.ndarray:
        """(k, vertex), for graphs (k, pair)."""
        sums = graphs @ whitening.incidence(self.pairs)
        return sums - sums.sum(axis=1, keepdims=True) * self.shares


@dataclass(frozen=True, eq=False)
class EffectGraphs:
    passes: Passes
    basis: np.ndarray  # (graph, rank): the covariates
    mean: np.ndarray  # (pair,)
    scale: np.ndarray  # (pair,): 0 for a pair that never varies
    total_variance: float  # of all pairs, in standard units
    lengths: np.ndarray  # (graph,): 1 is usual
    whiten: whitening.Whitening
    row_sums: RowSums
    row_scale: np.ndarray  # (vertex,)

    @property
    def pairs(self) -> Pairs:
        return self.row_sums.pairs

    def __call__(self, coefficients: np.ndarray) -> np.ndarray:
        """One pass: the effect graphs (k, pair) of the unit columns of (graph, k)."""
        mixing = linear.residuals(coefficients / self.lengths[:, None], self.basis)
        mixes = self.passes(partial(_mix, self.mean), mixing.astype(np.float32)).total
        mixes *= self.scale
        return mixes.astype(np.float32)


def standardize(
    passes: Passes, pairs: Pairs, basis: np.ndarray, traits: Sequence[np.ndarray]
) -> tuple[EffectGraphs, list[np.ndarray]]:
    """Three passes. Also each pair's slope (contrast, pair) on each of the `traits`' columns."""
    m, k = basis.shape
    contrasts = linear.residuals(np.hstack(traits), basis)
    weights = np.column_stack([np.ones(m), basis[:, 1:], contrasts, contrasts**2])
    if weights.shape[1] * len(pairs) > _MOST_COEFFICIENTS:
        raise InputError(
            f"{k - 1:,} terms and {contrasts.shape[1]:,} contrasts on each of {len(pairs):,} pairs "
            "are too many to hold. Test fewer targets at once, or adjust for less."
        )
    moments = passes(first_moments, weights)
    mean, deviations = moments.mean(0, m), moments.deviations(0, m)
    centred = moments.sums + (moments.missing - weights.sum(axis=0)[:, None]) * mean
    left = deviations - (centred[1:k] ** 2).sum(axis=0)
    varies = (deviations > 0) & (left > 1e-9 * deviations + 1e-12 * moments.squares[0])
    if not varies.any():
        raise InputError(
            "No pair of vertices varies between these graphs, beyond what the covariates in "
            "--adjust explain. Check the graphs, or try other --weights."
        )
    variances = np.where(varies, left / m, 0)
    first_scale = whitening.inverse_spread(variances)
    usual = np.sqrt(variances @ first_scale**2)
    residuals = _Residuals(mean, centred[1:k], first_scale / usual)
    lengths, squares = passes(partial(_lengths, residuals), basis)
    variances = squares / m / np.where(varies, residuals.scale, 1) ** 2
    scale = whitening.inverse_spread(variances)

    shares = np.sqrt(variances) * scale @ whitening.incidence(pairs)
    row_sums = RowSums(pairs, (shares / shares.sum()).astype(np.float32))
    chosen = whitening.sampled(np.ones(m, bool))
    second = partial(_covariances, replace(residuals, scale=scale), row_sums)
    covariance, row_squares = passes(second, basis, lengths, chosen)
    whiten = whitening.Whitening.of(covariance / chosen.sum())
    row_variances = row_squares / chosen.sum()
    row_variances[row_variances < 1e-8 * shares] = 0  # as for the two ends of a lone pair
    row_scale = whitening.inverse_spread(row_variances)
    total = variances @ scale**2
    graphs = EffectGraphs(passes, basis, mean, scale, total, lengths, whiten, row_sums, row_scale)

    observed = _observed_squares(contrasts, moments.missing[k:], m - moments.missing[0])
    slopes = np.split(centred[k:], 2)[0] * varies / observed
    return graphs, np.split(slopes, np.cumsum([trait.shape[1] for trait in traits])[:-1])


def _observed_squares(contrasts: np.ndarray, missing: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(contrast, pair): each contrast's sum of squares over the graphs that have the pair."""
    whole, (sums, squares) = (contrasts**2).sum(axis=0)[:, None], np.split(missing, 2)
    observed = whole - squares - sums**2 / np.maximum(counts, 1)
    return np.where(observed > 1e-9 * whole + 1e-18 * whole.max(), observed, np.inf)


def _lengths(residuals: _Residuals, tables: PairTables, basis: np.ndarray) -> _Lengths:
    lengths, squares = np.empty(len(basis)), np.zeros(len(residuals.mean))
    for at, rows in residuals.rows(tables, basis, np.ones(len(basis), bool)):
        rows *= rows
        lengths[at] = np.sqrt(rows.sum(axis=1)).clip(min=_SHORTEST)
        squares += lengths[at] ** -2 @ rows
    return _Lengths(lengths, squares)


def _covariances(
    residuals: _Residuals,
    row_sums: RowSums,
    tables: PairTables,
    basis: np.ndarray,
    lengths: np.ndarray,
    chosen: np.ndarray,
) -> _Covariances:
    pairs = row_sums.pairs
    covariance = whitening.vertex_covariance(pairs, np.zeros((0, len(pairs)))).astype(float)
    squares = np.zeros(pairs.n_vertices)
    for at, rows in residuals.rows(tables, basis, chosen):
        rows /= lengths[at, None]
        covariance += whitening.vertex_covariance(pairs, rows)
        squares += (row_sums(rows) ** 2).sum(axis=0)
    return _Covariances(covariance, squares)


def _mix(mean: np.ndarray, tables: PairTables, coefficients: np.ndarray) -> Sum:
    # The coefficients add up to 0 over the collection, so the mean matters only at missing pairs.
    return Sum(tables[0].filled_mix(mean, coefficients))
