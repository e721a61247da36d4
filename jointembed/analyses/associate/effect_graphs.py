"""The passes of `associate`: standardise the graphs, then mix them by a target and its flips.

Z_i is graph i less what the covariates explain, scaled to the same length as every other graph,
with each pair then in its standard units. An *effect graph* is T = Σ_i y_i Z_i for a unit vector y,
so its entries are close to z-scores. No Z_i is ever stored.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.analyses.associate.pair_regression import PairRegression
from jointembed.analyses.associate.pair_sets import ALL, PairSets
from jointembed.errors import InputError
from jointembed.features.pair_tables import ViewPasses
from jointembed.features.sketch import buckets_of
from jointembed.graphs import whitening
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.tables import PairTable, PairTables
from jointembed.reduction import ByGraph, Single, Sum, combine

# No graph counts as shorter than this share of the usual length. With a lower limit, one that the
# covariates fit almost exactly would have its rounding magnified to the size of the others.
_SHORTEST = 0.01
# Of a graph's squared length, at least this share counts. With less, one that differs from the
# others only in its row sums would outweigh them.
_LEAST_LEFT = 0.1


class GraphSquares(NamedTuple):
    """Of each Z_i, before it is divided by its length. They tell how much noise it adds."""

    by_set: ByGraph  # (graph, set): the sums of its squares
    whitened: ByGraph  # (graph, set): the same, as `PairSets.squares` whitens them
    sketch: ByGraph  # (graph, bucket), which also shows what it shares with other graphs
    # Summed over the graphs, each divided by its length:
    pooled: np.ndarray  # (set,): the whitened squares
    pooled_sums: np.ndarray  # (set,): the squares of the sums


class Mixes(NamedTuple):
    total: Single  # (k, pair)


@dataclass(frozen=True, eq=False)
class EffectGraphs:
    """Makes the effect graphs of one transform of the weights, and knows the noise in them."""

    table: int  # which of a block's `PairTables` has this transform
    sets: PairSets
    basis: np.ndarray  # (graph, rank): the span of the covariates
    pair_coefficients: np.ndarray  # (rank, pair): on that span
    pair_scale: np.ndarray  # (pair,): to standard units, and 0 for a pair that never varies
    total_variance: float  # of all pairs, in standard units
    # (set,): what ΣT² shows of an effect of one standard deviation at every pair. A pair that only
    # some graphs have shows it in proportion.
    set_variances: np.ndarray
    lengths: np.ndarray  # (graph,): what each is divided by; 1 is usual
    whiten: whitening.Whitening
    squares: GraphSquares

    @property
    def pairs(self) -> Pairs:
        return self.sets.pairs

    @property
    def varies_in_set(self) -> np.ndarray:
        """(set,): whether any of its pairs varies."""
        return self.sets.sums(self.pair_scale[None])[0] > 0

    def mixes(self, mixing: np.ndarray, tables: PairTables, positions: np.ndarray) -> Mixes:
        """A pass, for the coefficients `mixing` (graph, k) of all graphs.

        Those must be orthogonal to the covariates, which takes the covariates out of every pair. So
        a pair's fit matters only where it is missing.
        """
        table = tables[self.table].imputed(self.basis[positions], self.pair_coefficients)
        return Mixes(mixing[positions].T @ table.values)

    def in_standard_units(self, mixes: Mixes) -> np.ndarray:
        """(k, pair): the effect graphs."""
        return mixes.total * self.pair_scale.astype(np.float32)

    def rows(self, tables: PairTables, graphs: slice) -> np.ndarray:
        """(graph, pair): these graphs' Z_i, before they are divided by their lengths."""
        residuals, basis = (
            _ScaledResiduals(self.pair_coefficients, self.pair_scale),
            self.basis[graphs],
        )
        rows = np.empty((len(basis), len(self.pairs)), np.float32)
        for positions, part in residuals.rows(tables[self.table], basis, np.ones(len(basis), bool)):
            rows[positions] = part
        return rows

    def products(self, filters: np.ndarray, tables: PairTables, graphs: slice) -> np.ndarray:
        """(graph, k): the inner products of those `rows` with the `filters` (k, pair)."""
        basis, filters = self.basis[graphs], filters * self.pair_scale.astype(np.float32)
        table = tables[self.table].imputed(basis, self.pair_coefficients)
        return table.values @ filters.T - basis @ (self.pair_coefficients @ filters.T)


def standardize(
    passes: ViewPasses, sets: PairSets, basis: np.ndarray, regression: PairRegression
) -> EffectGraphs:
    """Three passes, given the pairs' `regression` on the covariates' `basis` (graph, rank)."""
    n_graphs = len(basis)
    varies = regression.residual_squares > 0
    if not varies.any():
        raise InputError(
            "No pair of vertices varies between these graphs, beyond what the covariates in "
            "--adjust explain. Check the graphs, or try other --weights."
        )

    # The graphs' lengths, under a first scaling of the pairs that makes 1 the usual length.
    first_variances = regression.residual_squares / n_graphs
    first_scale = whitening.inverse_spread(first_variances)
    usual_length = np.sqrt(first_variances @ first_scale**2)
    residuals = _ScaledResiduals(regression.coefficients, first_scale / usual_length)
    lengths, squares = passes(partial(_lengths, residuals, sets), basis)

    # The pairs' scale, once every graph has been divided by its length.
    variances = squares / n_graphs / np.where(varies, residuals.scale, 1) ** 2
    scale = whitening.inverse_spread(variances)
    residuals = replace(residuals, scale=scale)

    # How the noise is spread over the vertices.
    sampled = whitening.covariance_sample(np.ones(n_graphs, bool))
    covariance = passes(partial(_covariance, residuals, sets.pairs), basis, lengths, sampled).total
    whiten = whitening.Whitening.of(covariance / sampled.sum(), sets.pairs.space)
    shown = regression.residual_squares * scale**2 * regression.n_graphs / n_graphs
    return EffectGraphs(
        table=passes.number,
        sets=sets,
        basis=basis,
        pair_coefficients=regression.coefficients,
        pair_scale=scale,
        total_variance=variances @ scale**2,
        set_variances=sets.sums(shown[None] / (n_graphs - basis.shape[1]))[0],
        lengths=lengths,
        whiten=whiten,
        squares=passes(partial(_squares, residuals, sets, whiten), basis, lengths),
    )


# The rest works on one block. Its arguments with a row for each graph are that block's rows.


@dataclass(frozen=True, eq=False)
class _ScaledResiduals:
    """What a worker needs to take the covariates out of a graph, and to scale its pairs."""

    coefficients: np.ndarray  # (rank, pair)
    scale: np.ndarray  # (pair,)

    def rows(
        self, table: PairTable, basis: np.ndarray, chosen: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The graphs of the mask `chosen`, a few at a time: their positions, and (graph, pair).

        A missing pair takes its fitted value, and so has a residual of 0.
        """
        mean = basis[0, 0] * self.coefficients[0]  # the first column of the basis is constant
        table = table.imputed(basis, self.coefficients)
        for positions, rows in table.centred(mean, chosen):
            if len(self.coefficients) > 1:
                rows -= basis[positions, 1:] @ self.coefficients[1:]
            rows *= self.scale
            yield positions, rows


class _Lengths(NamedTuple):
    lengths: ByGraph
    squares: np.ndarray  # (pair,): summed over the graphs, each divided by its length


def _lengths(
    residuals: _ScaledResiduals, sets: PairSets, table: PairTable, basis: np.ndarray
) -> _Lengths:
    """A length leaves out what the graph's row sums explain, as in a two-way analysis of variance.

    A wide effect lengthens a graph whose rows lean its way, and shortens one that leans against it.
    Dividing by whole lengths would so spread the effect to vertices that have none.
    """
    sizes = sets.sums(1.0 * (residuals.scale > 0)[None])[0].clip(min=1)
    lengths = np.empty(len(basis))
    squares = np.zeros(len(residuals.scale))
    for positions, graphs in residuals.rows(table, basis, np.ones(len(basis), bool)):
        # Both ends of the pairs explain the overall mean, which is to count once.
        of_means = sets.sums(graphs) ** 2 / sizes
        explained = of_means[:, sets.of_vertices].sum(axis=1) - of_means[:, ALL]
        graphs *= graphs
        whole = graphs.sum(axis=1)
        left = np.maximum(whole - explained, _LEAST_LEFT * whole)
        lengths[positions] = np.sqrt(left).clip(min=_SHORTEST)
        squares += lengths[positions] ** -2 @ graphs
    return _Lengths(lengths, squares)


def _covariance(
    residuals: _ScaledResiduals,
    pairs: Pairs,
    table: PairTable,
    basis: np.ndarray,
    lengths: np.ndarray,
    chosen: np.ndarray,
) -> Sum:
    """The vertex covariance, summed over the Z_i of the mask `chosen`."""
    no_graphs = np.zeros((0, len(pairs)))
    covariance = whitening.vertex_covariance(pairs, no_graphs).astype(float)
    for positions, rows in residuals.rows(table, basis, chosen):
        covariance += whitening.vertex_covariance(pairs, rows / lengths[positions, None])
    return Sum(covariance)


def _squares(
    residuals: _ScaledResiduals,
    sets: PairSets,
    whiten: whitening.Whitening,
    table: PairTable,
    basis: np.ndarray,
    lengths: np.ndarray,
) -> GraphSquares:
    buckets = buckets_of(sets.pairs)
    parts = []
    for positions, rows in residuals.rows(table, basis, np.ones(len(basis), bool)):
        rows = rows.astype(np.float32)
        by_set, whitened = sets.squares(rows, whiten)
        weights = lengths[positions] ** -2
        pooled = weights @ whitened, weights @ sets.sums(rows) ** 2
        parts.append(GraphSquares(by_set, whitened, rows @ buckets, *pooled))
    return combine(parts)
