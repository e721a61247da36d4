"""The passes of `associate`: standardise the graphs, then mix them by a trait and its shuffles.

Z_i is graph i less what the covariates explain, scaled to the same length as every other graph,
with each pair then in its standard units. An effect graph is T = Σ_i y_i Z_i for a unit vector y.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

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

    fit: np.ndarray  # (rank, pair): each pair's coefficients on the covariates' basis
    scale: np.ndarray  # (pair,)

    def rows(
        self, tables: PairTables, basis: np.ndarray, chosen: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        mean = basis[0, 0] * self.fit[0]
        for at, rows in tables[0].imputed(basis, self.fit).centred(mean, chosen):
            if len(self.fit) > 1:
                rows -= basis[at, 1:] @ self.fit[1:]
            rows *= self.scale
            yield at, rows


@dataclass(frozen=True, eq=False)
class RowSums:
    """A graph's sum at each vertex, less that vertex's share of the sum over all of them.

    In a directed graph each vertex has two: of its outgoing pairs, and of its incoming ones.
    """

    pairs: Pairs
    shares: np.ndarray  # (vertex,)

    @cached_property
    def _incidence(self) -> sp.csr_array:
        return whitening.incidence(self.pairs).T.tocsr()

    def __call__(self, graphs: np.ndarray) -> np.ndarray:
        """(k, vertex), for graphs (k, pair)."""
        sums = np.array([self._incidence @ graph for graph in graphs])  # which transposes nothing
        return sums - sums.sum(axis=1, keepdims=True) * self.shares


@dataclass(frozen=True, eq=False)
class EffectGraphs:
    passes: Passes
    basis: np.ndarray  # (graph, rank): the covariates
    fit: np.ndarray  # (rank, pair): on those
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
        mixes = self.passes(partial(_mix, self.fit), self.basis, mixing.astype(np.float32)).total
        return np.multiply(mixes, self.scale, out=np.empty(mixes.shape, np.float32))


def standardize(
    passes: Passes, pairs: Pairs, basis: np.ndarray, traits: Sequence[np.ndarray]
) -> tuple[EffectGraphs, list[np.ndarray]]:
    """Three or four passes. Also the slopes (contrast, pair) on each of the `traits`."""
    m = len(basis)
    contrasts = linear.residuals(np.hstack(traits), basis)
    fit, left, slopes = _least_squares(passes, len(pairs), basis, contrasts)
    varies = left > 0
    if not varies.any():
        raise InputError(
            "No pair of vertices varies between these graphs, beyond what the covariates in "
            "--adjust explain. Check the graphs, or try other --weights."
        )
    variances = left / m
    first_scale = whitening.inverse_spread(variances)
    usual = np.sqrt(variances @ first_scale**2)
    residuals = _Residuals(fit, first_scale / usual)
    lengths, squares = passes(partial(_lengths, residuals), basis)
    variances = squares / m / np.where(varies, residuals.scale, 1) ** 2
    scale = whitening.inverse_spread(variances)

    shares = np.sqrt(variances) * scale @ whitening.incidence(pairs)
    row_sums = RowSums(pairs, (shares / shares.sum()).astype(np.float32))
    chosen = whitening.covariance_sample(np.ones(m, bool))
    second = partial(_covariances, replace(residuals, scale=scale), row_sums)
    covariance, row_squares = passes(second, basis, lengths, chosen)
    whiten = whitening.Whitening.of(covariance / chosen.sum())
    row_variances = row_squares / chosen.sum()
    row_variances[row_variances < 1e-8 * shares] = 0  # as for the two ends of a lone pair
    row_scale = whitening.inverse_spread(row_variances)
    total = variances @ scale**2
    graphs = EffectGraphs(passes, basis, fit, scale, total, lengths, whiten, row_sums, row_scale)
    return graphs, np.split(slopes, np.cumsum([trait.shape[1] for trait in traits])[:-1])


def _least_squares(
    passes: Passes, n_pairs: int, basis: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair, on the graphs that have it: its coefficients (rank, pair) on the covariates, the
    sum of squares (pair,) that those leave, and its slopes (contrast, pair) beyond them."""
    (m, k), columns = basis.shape, np.hstack([basis, contrasts])
    _check_size(columns.shape[1] * n_pairs, k, contrasts)
    moments = passes(first_moments, np.column_stack([np.ones(m), columns]))
    sums, products = moments.sums[1 : k + 1], moments.sums[k + 1 :]
    fit, whole = sums.copy(), (contrasts**2).sum(axis=0)[:, None]
    observed = np.repeat(whole, n_pairs, axis=1)
    if len(gaps := np.flatnonzero(moments.missing[0])):
        # Over all graphs the basis is orthonormal, and orthogonal to the contrasts.
        _check_size(k * columns.shape[1] * len(gaps), k, contrasts)
        lost = passes(partial(_missing_products, gaps, k), columns).total
        inner, squares = lost[:, : -contrasts.shape[1]], lost[:, -contrasts.shape[1] :]
        inner = inner.reshape(len(gaps), k, -1)
        gram, cross = (1 + 1e-12) * np.eye(k) - inner[..., :k], -inner[..., k:]
        solved = np.linalg.solve(gram, np.dstack([sums.T[gaps], cross]))
        fit[:, gaps] = solved[..., 0].T
        products[:, gaps] -= (cross * solved[..., :1]).sum(axis=1).T
        observed[:, gaps] -= (squares + (cross * solved[..., 1:]).sum(axis=1)).T
    deviations, left = moments.deviations(0, m), moments.squares[0] - (fit * sums).sum(axis=0)
    left *= (deviations > 0) & (left > 1e-9 * deviations + 1e-11 * moments.squares[0])
    observed[observed <= 1e-9 * whole + 1e-18 * whole.max()] = np.inf
    return fit, left, products * (left > 0) / observed


def _check_size(entries: int, rank: int, contrasts: np.ndarray) -> None:
    if entries > _MOST_COEFFICIENTS:
        raise InputError(
            f"{rank - 1:,} terms and {contrasts.shape[1]:,} contrasts on each of these pairs are "
            "too many to hold. Test fewer targets at once, or adjust for less."
        )


def _missing_products(gaps: np.ndarray, k: int, tables: PairTables, columns: np.ndarray) -> Sum:
    """Over the graphs that lack each pair: the first k columns times all, and the rest squared."""
    products = (columns[:, :k, None] * columns[:, None]).reshape(len(columns), -1)
    products, missing = np.hstack([products, columns[:, k:] ** 2]), tables[0].missing
    shape = len(gaps), products.shape[1]
    return Sum(np.zeros(shape) if missing is None else missing[:, gaps].T @ products)


def _lengths(residuals: _Residuals, tables: PairTables, basis: np.ndarray) -> _Lengths:
    lengths, squares = np.empty(len(basis)), np.zeros(len(residuals.scale))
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
    squares = np.zeros(pairs.space.vector_length)
    for at, rows in residuals.rows(tables, basis, chosen):
        rows /= lengths[at, None]
        covariance += whitening.vertex_covariance(pairs, rows)
        squares += (row_sums(rows) ** 2).sum(axis=0)
    return _Covariances(covariance, squares)


def _mix(fit: np.ndarray, tables: PairTables, basis: np.ndarray, coefficients: np.ndarray) -> Sum:
    # The coefficients are orthogonal to the basis, so the fit matters only at missing pairs.
    return Sum(coefficients.T @ tables[0].imputed(basis, fit).values)
