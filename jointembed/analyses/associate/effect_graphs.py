"""The passes of `associate`: standardise the graphs, then mix them by a target and its flips.

Z_i is graph i less what the covariates explain, scaled to the same length as every other graph,
with each pair then in its standard units. An *effect graph* is T = Σ_i y_i Z_i for a unit vector y,
so its entries are close to z-scores. No Z_i is ever stored.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jointembed.analyses.associate.pair_regression import PairRegression
from jointembed.errors import InputError
from jointembed.graphs import whitening
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.tables import PairTables
from jointembed.reduction import ByGraph, Sum

# No graph counts as shorter than this share of the usual length. With a lower limit, one that the
# covariates fit almost exactly would have its rounding magnified to the size of the others.
_SHORTEST = 0.01
# Of a graph's squared length, at least this share counts. With less, one that differs from the
# others only in its row sums would outweigh them.
_LEAST_LEFT = 0.1


@dataclass(frozen=True, eq=False)
class RowSums:
    """A graph's sum at each vertex.

    In a directed graph each vertex has two: of its outgoing pairs, and of its incoming ones.
    """

    pairs: Pairs

    @cached_property
    def _incidence(self) -> sp.csr_array:
        return whitening.incidence(self.pairs).T.tocsr()

    def __call__(self, graphs: np.ndarray) -> np.ndarray:
        """(k, vertex), for graphs (k, pair)."""
        # One product for all would first copy the graphs into their transpose.
        return np.array([self._incidence @ graph for graph in graphs])


@dataclass(frozen=True, eq=False)
class EffectGraphs:
    """Makes effect graphs, and knows how the noise in them is spread."""

    passes: Passes
    basis: np.ndarray  # (graph, rank): the span of the covariates
    pair_coefficients: np.ndarray  # (rank, pair): on that span
    pair_scale: np.ndarray  # (pair,): to standard units, and 0 for a pair that never varies
    total_variance: float  # of all pairs, in standard units
    lengths: np.ndarray  # (graph,): what each is divided by; 1 is usual
    whiten: whitening.Whitening
    row_sums: RowSums
    row_scale: np.ndarray  # (vertex,): takes the row sums to standard units

    @property
    def pairs(self) -> Pairs:
        return self.row_sums.pairs

    @property
    def varies_at_vertex(self) -> np.ndarray:
        """(vertex,): whether any of its pairs varies."""
        return self.row_sums(self.pair_scale[None])[0] > 0

    def __call__(self, mixing: np.ndarray) -> np.ndarray:
        """One pass: the effect graphs (k, pair), for the graphs' coefficients `mixing` (graph, k).

        Those must be orthogonal to the covariates, which takes the covariates out of every pair.
        """
        of_block = partial(_mixes, self.pair_coefficients)
        mixes = self.passes(of_block, self.basis, mixing.astype(np.float32)).total
        return np.multiply(mixes, self.pair_scale, out=np.empty(mixes.shape, np.float32))


def standardize(
    passes: Passes, pairs: Pairs, basis: np.ndarray, regression: PairRegression
) -> EffectGraphs:
    """Two passes, given the `regression` of the pairs on the covariates' `basis` (graph, rank)."""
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
    row_sums = RowSums(pairs)
    lengths, squares = passes(partial(_lengths, residuals, row_sums), basis)

    # The pairs' scale, once every graph has been divided by its length.
    variances = squares / n_graphs / np.where(varies, residuals.scale, 1) ** 2
    scale = whitening.inverse_spread(variances)
    residuals = replace(residuals, scale=scale)

    # How the noise is spread over the vertices.
    sampled = whitening.covariance_sample(np.ones(n_graphs, bool))
    sums = passes(partial(_vertex_sums, residuals, row_sums), basis, lengths, sampled)
    row_variances = sums.row_squares / sampled.sum()
    return EffectGraphs(
        passes=passes,
        basis=basis,
        pair_coefficients=regression.coefficients,
        pair_scale=scale,
        total_variance=variances @ scale**2,
        lengths=lengths,
        whiten=whitening.Whitening.of(sums.covariance / sampled.sum()),
        row_sums=row_sums,
        row_scale=whitening.inverse_spread(row_variances),
    )


# The rest works on one block. Its arguments with a row for each graph are that block's rows.


@dataclass(frozen=True, eq=False)
class _ScaledResiduals:
    """What a worker needs to take the covariates out of a graph, and to scale its pairs."""

    coefficients: np.ndarray  # (rank, pair)
    scale: np.ndarray  # (pair,)

    def rows(
        self, tables: PairTables, basis: np.ndarray, chosen: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The graphs of the mask `chosen`, a few at a time: their positions, and (graph, pair).

        A missing pair takes its fitted value, and so has a residual of 0.
        """
        mean = basis[0, 0] * self.coefficients[0]  # the first column of the basis is constant
        table = tables[0].imputed(basis, self.coefficients)
        for positions, rows in table.centred(mean, chosen):
            if len(self.coefficients) > 1:
                rows -= basis[positions, 1:] @ self.coefficients[1:]
            rows *= self.scale
            yield positions, rows


class _Lengths(NamedTuple):
    lengths: ByGraph
    squares: np.ndarray  # (pair,): summed over the graphs, each divided by its length


def _lengths(
    residuals: _ScaledResiduals, row_sums: RowSums, tables: PairTables, basis: np.ndarray
) -> _Lengths:
    """A length leaves out what the graph's row sums explain, as in a two-way analysis of variance.

    A wide effect lengthens a graph whose rows lean its way, and shortens one that leans against it.
    Dividing by whole lengths would so spread the effect to vertices that have none.
    """
    varies = residuals.scale > 0
    pairs_in_row = row_sums(varies[None].astype(float))[0].clip(min=1)
    lengths = np.empty(len(basis))
    squares = np.zeros(len(residuals.scale))
    for positions, graphs in residuals.rows(tables, basis, np.ones(len(basis), bool)):
        # Both ends of the pairs explain the overall mean, which is to count once.
        of_mean = graphs.sum(axis=1) ** 2 / varies.sum()
        explained = row_sums(graphs) ** 2 @ (1 / pairs_in_row) - of_mean
        graphs *= graphs
        whole = graphs.sum(axis=1)
        left = np.maximum(whole - explained, _LEAST_LEFT * whole)
        lengths[positions] = np.sqrt(left).clip(min=_SHORTEST)
        squares += lengths[positions] ** -2 @ graphs
    return _Lengths(lengths, squares)


class _VertexSums(NamedTuple):
    covariance: np.ndarray  # as `whitening.vertex_covariance` gives it
    row_squares: np.ndarray  # (vertex,): the squares of the `RowSums`


def _vertex_sums(
    residuals: _ScaledResiduals,
    row_sums: RowSums,
    tables: PairTables,
    basis: np.ndarray,
    lengths: np.ndarray,
    chosen: np.ndarray,
) -> _VertexSums:
    """Sums over the Z_i of the mask `chosen`."""
    pairs = row_sums.pairs
    no_graphs = np.zeros((0, len(pairs)))
    covariance = whitening.vertex_covariance(pairs, no_graphs).astype(float)
    squares = np.zeros(pairs.space.vector_length)
    for positions, rows in residuals.rows(tables, basis, chosen):
        rows /= lengths[positions, None]
        covariance += whitening.vertex_covariance(pairs, rows)
        squares += (row_sums(rows) ** 2).sum(axis=0)
    return _VertexSums(covariance, squares)


def _mixes(
    pair_coefficients: np.ndarray, tables: PairTables, basis: np.ndarray, mixing: np.ndarray
) -> Sum:
    """(k, pair). The `mixing` is orthogonal to the basis, so the fit matters only where missing."""
    return Sum(mixing.T @ tables[0].imputed(basis, pair_coefficients).values)
