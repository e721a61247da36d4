"""Mass-univariate least squares: each pair's weights on the covariates, and then on each target.

A pair is fitted to the graphs that have it. With B the orthonormal basis of the covariates, c a
contrast that is orthogonal to B, and a the pair's weights with 0 where it is missing, a pair that
no graph lacks has

    coefficients = Bᵀ a,    slope = cᵀ a / cᵀ c.

For the others, the products of B and c lose the terms of the graphs that lack the pair, and the
normal equations are solved.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.features.pair_tables import ViewPasses
from jointembed.graphs.tables import PairTable, first_moments
from jointembed.reduction import Sum

# The driver and each worker hold this many sums in float64, which is 1 GB.
_MOST_SUMS = 2**27


class PairRegression(NamedTuple):
    coefficients: np.ndarray  # (rank, pair): on the covariates' basis
    residual_squares: np.ndarray  # (pair,): what those leave, and exactly 0 if that is rounding
    slopes: np.ndarray  # (contrast, pair): on each contrast alone, beyond the covariates
    contrast_squares: np.ndarray  # (contrast, pair): cᵀ c, or infinite if the slope is unknown
    n_graphs: np.ndarray  # (pair,): how many have it


def regress_pairs(
    passes: ViewPasses, n_pairs: int, basis: np.ndarray, contrasts: np.ndarray
) -> PairRegression:
    """One pass, or two if pairs are missing.

    Parameters
    ----------
    basis : (graph, rank)
        B, with the intercept first.
    contrasts : (graph, contrast)
        Each is orthogonal to B. There may be none.
    """
    n_graphs, rank = basis.shape
    n_contrasts = contrasts.shape[1]
    columns = np.hstack([basis, contrasts])
    _check_size(columns.shape[1] * n_pairs, rank, n_contrasts)
    moments = passes(first_moments, np.column_stack([np.ones(n_graphs), columns]))
    on_basis = moments.sums[1 : rank + 1]  # Bᵀ a
    coefficients = on_basis.copy()
    numerators = moments.sums[rank + 1 :]  # cᵀ a
    contrast_squares = (contrasts**2).sum(axis=0)[:, None]
    denominators = np.repeat(contrast_squares, n_pairs, axis=1)  # cᵀ c

    incomplete = np.flatnonzero(moments.missing[0])
    if len(incomplete):
        _check_size(rank * columns.shape[1] * len(incomplete), rank, n_contrasts)
        lost = passes(partial(_products_where_missing, incomplete, rank), columns).total
        lost_products = lost[:, : rank * columns.shape[1]].reshape(len(incomplete), rank, -1)
        lost_squares = lost[:, rank * columns.shape[1] :]
        # Over all graphs, Bᵀ B = I and Bᵀ c = 0. The tiny ridge keeps the system solvable.
        gram = (1 + 1e-12) * np.eye(rank) - lost_products[..., :rank]  # (pair, rank, rank)
        cross = -lost_products[..., rank:]  # Bᵀ c (pair, rank, contrast)
        solved = np.linalg.solve(gram, np.dstack([on_basis.T[incomplete], cross]))
        of_weights, of_contrasts = solved[..., :1], solved[..., 1:]
        coefficients[:, incomplete] = of_weights[..., 0].T
        # By the Frisch-Waugh theorem, a slope is that on what B leaves of the contrast.
        numerators[:, incomplete] -= (cross * of_weights).sum(axis=1).T
        denominators[:, incomplete] -= (lost_squares + (cross * of_contrasts).sum(axis=1)).T

    squares, deviations = moments.squares[0], moments.deviations(0, n_graphs)
    residual_squares = squares - (coefficients * on_basis).sum(axis=0)
    varies = (deviations > 0) & (residual_squares > 1e-9 * deviations + 1e-11 * squares)
    residual_squares[~varies] = 0
    numerators[:, ~varies] = 0
    # A contrast that does not vary among a pair's graphs gets a slope of 0.
    is_rounding = denominators <= 1e-9 * contrast_squares + 1e-18 * contrast_squares.max(initial=0)
    denominators[is_rounding] = np.inf
    slopes = numerators / denominators
    return PairRegression(
        coefficients, residual_squares, slopes, denominators, n_graphs - moments.missing[0]
    )


def _check_size(n_sums: int, rank: int, n_contrasts: int) -> None:
    if n_sums > _MOST_SUMS:
        raise InputError(
            f"{rank - 1:,} terms and {n_contrasts:,} contrasts on each of these pairs are "
            "too many to hold. Test fewer targets at once, or adjust for less."
        )


def _products_where_missing(
    incomplete: np.ndarray, rank: int, table: PairTable, columns: np.ndarray
) -> Sum:
    """(incomplete pair, product): sums over the graphs that lack each pair.

    The `columns` are B and then the contrasts. The products are each column of B times every
    column, and then each contrast squared.
    """
    with_basis = (columns[:, :rank, None] * columns[:, None]).reshape(len(columns), -1)
    products = np.hstack([with_basis, columns[:, rank:] ** 2])
    missing = table.missing
    if missing is None:
        return Sum(np.zeros((len(incomplete), products.shape[1])))
    return Sum(missing[:, incomplete].T @ products)
