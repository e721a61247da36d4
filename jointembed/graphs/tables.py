"""Blocks as tables of graphs by pairs, for the analyses that take each pair as a variable."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs

# So many entries of a table are written out at a time. More take fewer calls, and more memory.
_ENTRIES_AT_ONCE = 2**21
# Weights are single precision, so a spread below this share of their size is rounding.
_ROUNDING = 1e-6


class PairMoments(NamedTuple):
    """Sums over the graphs for each pair, as (k, pair), under k weightings of the graphs."""

    sums: np.ndarray
    squares: np.ndarray
    missing: np.ndarray

    def mean(self, k: int, count: int) -> np.ndarray:
        """(pair,): the mean over the graphs that have the pair. Weighting k is 1 for `count`."""
        return self.sums[k] / np.maximum(count - self.missing[k], 1)

    def deviations(self, k: int, count: int) -> np.ndarray:
        """(pair,): the sums of squares about that mean, exactly 0 for a pair that never varies."""
        squares = self.squares[k] - self.sums[k] * self.mean(k, count)
        return np.where(squares > _ROUNDING**2 * self.squares[k], squares, 0)


@dataclass(frozen=True, eq=False)
class PairTable:
    """A block's weights, with a row for each graph and a column for each pair.

    A method that takes a `mean` (pair,) acts as if the missing pairs had been filled with it, and
    it had then been subtracted. Neither is really done, so a sparse table stays sparse.
    """

    values: Any  # (graph, pair) in float32, dense or sparse, with 0 at missing pairs
    missing: Any  # a sparse array with 1 at those, or None
    nbytes: int

    @classmethod
    def of(cls, block: Block, pairs: Pairs | None) -> "PairTable":
        """The table of some sorted `pairs`, or of all. Self-loops are 0. The block may change."""
        block = block.without_self_loops().astype(np.float32)
        missing = None
        if np.isnan(block.weights.max(initial=0)):
            mask = np.isnan(block.weights)
            block.weights[mask] = 0
            missing = block.indicator(mask).astype(np.float32).to_sparse().columns(pairs)
        return cls(block.columns(pairs), missing, block.nbytes)

    def __getitem__(self, graphs: slice) -> "PairTable":
        missing = None if self.missing is None else self.missing[graphs]
        return PairTable(self.values[graphs], missing, self.nbytes)

    def moments(self, weights: np.ndarray, n_squared: int) -> PairMoments:
        """For the graphs' `weights` (graph, k). Only the first `n_squared` get sums of squares."""
        values = self.values.astype(float)
        sums = weights.T @ values
        values *= values
        missing = np.zeros_like(sums) if self.missing is None else weights.T @ self.missing
        return PairMoments(sums, weights[:, :n_squared].T @ values, missing)

    def filled_mix(self, mean: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """(k, pair): Σ_i c_ik A_i, with the mean at missing pairs but not subtracted.

        Over all blocks, that makes no difference if the `coefficients` (graph, k) add up to 0.
        """
        rows = coefficients.astype(np.float32, copy=False).T
        mixes = rows @ self.values
        if self.missing is None:
            return mixes
        return mixes + rows @ self.missing * mean

    def imputed(self, terms: np.ndarray, coefficients: np.ndarray) -> "PairTable":
        """With `terms` (graph, k) times `coefficients` (k, pair) at the missing pairs."""
        if self.missing is None:
            return self
        fitted = self.missing.tocoo(copy=True)
        fitted.data = sum(
            term[fitted.row] * slopes[fitted.col]
            for term, slopes in zip(terms.T, coefficients, strict=True)
        )
        return PairTable(self.values + fitted.tocsr().astype(np.float32), None, self.nbytes)

    def inner_products(
        self, mean: np.ndarray, filters: np.ndarray, of_mean: np.ndarray
    ) -> np.ndarray:
        """(graph, k): each centred graph times each of the `filters` (k, pair).

        `of_mean` is `filters @ mean`, which the caller computes once for all blocks.
        """
        products = self.values @ filters.astype(np.float32, copy=False).T - of_mean
        if self.missing is None:
            return products
        return products + self._times_missing(mean, filters)

    def _times_missing(self, mean: np.ndarray, filters: np.ndarray) -> np.ndarray:
        """(graph, k): what the `mean` at the missing pairs adds to the inner products."""
        if not isinstance(self.values, np.ndarray):
            return self.missing @ (filters * mean).T
        # A sparse product would first copy all the filters into their transpose.
        incomplete = np.flatnonzero(np.diff(self.missing.indptr))
        products = np.zeros((len(self.values), len(filters)))
        filled = self.missing[incomplete].toarray() * mean.astype(np.float32)
        products[incomplete] = filled @ filters.astype(np.float32, copy=False).T
        return products

    def lengths(self, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """(graph,): the Euclidean length of each centred graph, with its pairs times `scale`."""
        if isinstance(self.values, np.ndarray):
            parts = self.centred(mean.astype(np.float32), np.ones(len(self.values), bool))
            scale = scale.astype(np.float32)
            return np.hstack([np.linalg.norm(rows * scale, axis=1) for _, rows in parts])
        # A sparse table is not centred, so (a − mean)² is taken as a² − 2 a mean + mean².
        values, weights = self.values.astype(float), scale**2
        squares = values**2 @ weights - 2 * values @ (weights * mean) + weights @ mean**2
        if self.missing is not None:
            squares -= self.missing @ (weights * mean**2)
        return np.sqrt(squares.clip(min=0))

    def centred(
        self, mean: np.ndarray, chosen: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The graphs of the mask `chosen`, a few at a time: their positions, and dense rows."""
        all_positions = np.flatnonzero(chosen)
        step = max(1, _ENTRIES_AT_ONCE // len(mean))
        for start in range(0, len(all_positions), step):
            positions = all_positions[start : start + step]
            rows = self.values[positions]
            if not isinstance(rows, np.ndarray):
                rows = rows.toarray()
            rows = rows - mean
            if self.missing is not None:
                rows[self.missing[positions].nonzero()] = 0
            yield positions, rows


class PairTables(list[PairTable]):
    """One block, with a table for each of several transforms of its weights."""

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self)


def first_moments(table: PairTable, weights: np.ndarray) -> PairMoments:
    """A pass: a table's moments, with squares under the first weighting only."""
    return table.moments(weights, 1)
