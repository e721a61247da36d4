"""Blocks as tables of graphs by pairs, for the analyses that take each pair as a variable."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block, GraphSum
from jointembed.graphs.collection import Graphs
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import transform_weights
from jointembed.reduction import ByGraph

MOST_PAIRS = 2**25
_ENTRIES_AT_ONCE = 2**21
_LARGEST_WEIGHT = 1e30
# Weights are single precision, so a spread below this share of their size is rounding.
_ROUNDING = 1e-6


class Moments(NamedTuple):
    """Each is (k, pair): sums over the graphs, under k weightings of those."""

    sums: np.ndarray
    squares: np.ndarray
    missing: np.ndarray

    def mean(self, k: int, count: int) -> np.ndarray:
        """(pair,): over the graphs that have the pair, where weighting k marks `count` graphs."""
        return self.sums[k] / np.maximum(count - self.missing[k], 1)

    def deviations(self, k: int, count: int) -> np.ndarray:
        """(pair,): the sums of squares about that mean, exactly 0 for a pair that never varies."""
        squares = self.squares[k] - self.sums[k] * self.mean(k, count)
        return np.where(squares > _ROUNDING**2 * self.squares[k], squares, 0)


@dataclass(frozen=True, eq=False)
class PairTable:
    """A block's weights. Where a method takes a `mean` (pair,), it acts as if that had been
    subtracted and missing pairs were then 0. So sparse tables stay sparse."""

    values: Any  # (graph, pair) in float32, dense or sparse, with 0 at missing pairs
    missing: Any  # the sparse marks of those, or None
    nbytes: int

    def moments(self, weights: np.ndarray, n_squared: int) -> Moments:
        """For `weights` (graph, k). Only the first `n_squared` get sums of squares."""
        values = self.values.astype(float)
        sums = weights.T @ values
        values *= values
        lacking = np.zeros_like(sums) if self.missing is None else weights.T @ self.missing
        return Moments(sums, weights[:, :n_squared].T @ values, lacking)

    def filled_mix(self, mean: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """(k, pair): Σ_i c_ik A_i, with the mean at missing pairs but not subtracted.

        Once the blocks are added up, that is the same for `coefficients` (graph, k) that sum to 0.
        """
        single = coefficients.astype(np.float32, copy=False).T
        mixes = single @ self.values
        return mixes if self.missing is None else mixes + single @ self.missing * mean

    def imputed(self, terms: np.ndarray, coefficients: np.ndarray) -> "PairTable":
        """With `terms` (graph, k) times `coefficients` (k, pair) at the missing pairs."""
        if self.missing is None:
            return self
        fitted = self.missing.tocoo(copy=True)
        fitted.data = sum(
            t[fitted.row] * c[fitted.col] for t, c in zip(terms.T, coefficients, strict=True)
        )
        return PairTable(self.values + fitted.tocsr().astype(np.float32), None, self.nbytes)

    def inner_products(
        self, mean: np.ndarray, filters: np.ndarray, of_mean: np.ndarray
    ) -> np.ndarray:
        """(graph, k): with the `filters` (k, pair). All blocks share `of_mean`, filters @ mean."""
        products = self.values @ filters.astype(np.float32, copy=False).T - of_mean
        return products if self.missing is None else products + self.missing @ (filters * mean).T

    def lengths(self, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """(graph,): with each pair multiplied by its `scale`."""
        if isinstance(self.values, np.ndarray):
            parts = self.centred(mean.astype(np.float32), np.ones(len(self.values), bool))
            single = scale.astype(np.float32)
            return np.hstack([np.linalg.norm(rows * single, axis=1) for _, rows in parts])
        values, weights = self.values.astype(float), scale**2
        squares = values**2 @ weights - 2 * values @ (weights * mean) + weights @ mean**2
        squares -= 0 if self.missing is None else self.missing @ (weights * mean**2)
        return np.sqrt(squares.clip(min=0))

    def centred(
        self, mean: np.ndarray, chosen: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few at a time of the graphs marked `chosen`: their positions, and dense rows."""
        positions, step = np.flatnonzero(chosen), max(1, _ENTRIES_AT_ONCE // len(mean))
        for start in range(0, len(positions), step):
            at = positions[start : start + step]
            rows = self.values[at]
            rows = (rows if isinstance(rows, np.ndarray) else rows.toarray()) - mean
            if self.missing is not None:
                rows[self.missing[at].nonzero()] = 0
            yield at, rows


class PairTables(list[PairTable]):
    """One block, under several transforms of its weights."""

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self)


class Survey(NamedTuple):
    total_weight: ByGraph
    n_missing: ByGraph
    weighted: int  # how many blocks have a weight other than 0 and 1
    support: GraphSum | None  # of sparse blocks


class Filter(NamedTuple):
    """A linear function of one view's centred pairs, in which long graphs are shortened first."""

    weighting: str
    mean: np.ndarray  # (pair,)
    scale: np.ndarray  # (pair,): in which a graph's length is measured
    longest: float
    slopes: np.ndarray  # (k, pair)


class Filtered(NamedTuple):
    sums: ByGraph  # (graph, k), over the views
    total_weight: ByGraph  # in the first view
    lengths: ByGraph  # the same


def survey(graphs: Graphs, weights: str) -> tuple[Pairs, Survey]:
    """One pass: the pairs that may vary, and what else it found."""
    n = graphs.n_vertices
    if not graphs.sparse:
        _check_size(n_pairs(n, graphs.directed))
    found = graphs.passes(keep=False)(partial(_survey, weights, graphs.sparse))
    pairs = found.support.graph().pairs if found.support else Pairs.all(n, graphs.directed)
    _check_size(len(pairs))
    if not len(pairs):
        raise InputError("The graphs have no edges between two vertices.")
    return pairs, found


def table_passes(graphs: Graphs, pairs: Pairs, weightings: tuple[str, ...]) -> Passes:
    """Passes whose functions get `PairTables`, with a table for each transform."""
    prepare = partial(_tables, pairs if graphs.sparse else None, weightings)
    return graphs.passes().over(prepare, nbytes=graphs.nbytes * len(weightings))


def varying(graphs: Graphs, weights: str, pairs: Pairs) -> np.ndarray:
    """Marks of those of the `pairs` whose weights differ between the graphs.

    That takes a pass, unless the first block shows that they all do.
    """
    order = np.argsort(pairs.ids)
    passes = graphs.passes(partial(_tables, pairs[order], (weights,)), keep=False)
    for each in (passes.part(np.arange(graphs.spans[0][1])), passes)[len(graphs.spans) == 1 :]:
        moments = each(first_moments, np.ones((each.n_graphs, 1)))
        if (marks := moments.deviations(0, each.n_graphs) > 0).all():
            break
    return marks[np.argsort(order)]


def filtered(graphs: Graphs, pairs: Pairs, filters: list[Filter]) -> Filtered:
    """One pass."""
    return graphs.passes(keep=False)(partial(_filtered, pairs, filters))


def shortening(lengths: np.ndarray, longest: float) -> np.ndarray:
    """The factors that leave no graph longer than `longest`."""
    return 1 / np.maximum(lengths / longest, 1)


def first_moments(tables: PairTables, weights: np.ndarray) -> Moments:
    """A pass: those of the first table, with squares under the first weighting."""
    return tables[0].moments(weights, 1)


def _survey(weights: str, sparse: bool, block: Block) -> Survey:
    block = block.without_self_loops()
    if np.fmax.reduce(np.abs(block.weights), axis=None, initial=0) > _LARGEST_WEIGHT:
        raise InputError(f"There is a weight beyond ±{_LARGEST_WEIGHT:g}. Rescale the weights.")
    support = GraphSum.of(block.indicator(block.weights != 0)) if sparse else None
    missing = np.isnan(block.weights)
    weighted = not ((block.weights == 0) | (block.weights == 1) | missing).all()
    n_missing = block.sum_by_graph(missing)
    block = _transformed(block, weights)
    values = block.weights.astype(float)
    values[np.isnan(values)] = 0
    return Survey(block.sum_by_graph(values), n_missing, weighted, support)


def _filtered(pairs: Pairs, filters: list[Filter], block: Block) -> Filtered:
    tables = _tables(pairs, tuple(view.weighting for view in filters), block)
    views = list(zip(tables, filters, strict=True))
    lengths = [table.lengths(view.mean, view.scale) for table, view in views]
    sums = [
        table.inner_products(view.mean, view.slopes, view.slopes @ view.mean)
        * shortening(own, view.longest)[:, None]
        for (table, view), own in zip(views, lengths, strict=True)
    ]
    totals = _survey(filters[0].weighting, False, block).total_weight
    return Filtered(np.sum(sums, axis=0), totals, lengths[0])


def _tables(pairs: Pairs | None, weightings: tuple[str, ...], block: Block) -> PairTables:
    block = block.without_self_loops().astype(np.float32)
    marks, missing = np.isnan(block.weights), None
    if marks.any():
        block.weights[marks] = 0
        missing = block.indicator(marks).astype(np.float32).to_sparse().columns(pairs)
    views = [_transformed(block, name) for name in weightings]
    return PairTables(PairTable(view.columns(pairs), missing, view.nbytes) for view in views)


def _transformed(block: Block, name: str) -> Block:
    """The block stays as it is. Logarithms keep their sign, so that correlations have them."""
    if name == "log":
        return block.with_weights(np.copysign(np.log1p(np.abs(block.weights)), block.weights))
    copy = block.with_weights(block.weights.copy()) if name == "binary" else block
    return transform_weights(copy, name)


def _check_size(count: int) -> None:
    if count > MOST_PAIRS:
        raise InputError(
            f"These graphs have edges on {count:,} pairs, and an analysis of all pairs takes up "
            f"to {MOST_PAIRS:,}. Embed them, and use `regress` or `classify` on the fit."
        )
