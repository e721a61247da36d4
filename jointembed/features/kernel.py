"""The multi-view kernel between graphs, as a feature map.

A *view* is one transform of the weights. In each view, a graph A becomes Z in three steps:

1. Each pair is standardised: its mean is subtracted, and the rest is multiplied by a `scale`.
2. A graph that is longer than `longest` is shortened to that length.
3. The matrix is half whitened: Z → C^(−1/4) Z C^(−1/4), for the vertex covariance C.

The kernel between two graphs is the sum over the views of ⟨Z, Z′⟩, each divided by its expected
trace. All of this is learnt from the training graphs.

No Z is ever stored. The kernel of any graph with a *mix* Σ_i c_i A_i of training graphs is linear
in that graph's centred pairs, once it is shortened. The slopes of that function are a *filter*.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.features.feature_map import FeatureMap
from jointembed.features.pair_tables import block_tables, table_passes, total_weights
from jointembed.features.strips import assembled, strips
from jointembed.features.weights import WeightMap
from jointembed.graphs import Graphs, whitening
from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.recorded import recorded_space
from jointembed.graphs.space import space_attributes
from jointembed.graphs.tables import PairMoments, PairTables
from jointembed.graphs.whitening import Whitening
from jointembed.models.model import checked
from jointembed.reduction import ByGraph, Rows, Sum
from jointembed.runner import Task

# A pair that is rare in the training graphs would be huge in a new graph that has it. So this share
# of the mean variance is added to each. More would guard better, and standardise less.
_VARIANCE_FLOOR = 0.1
# `longest` is this many times the median length. Raw weights have long tails, and with more, one
# huge graph could decide a fit. With less, real differences in size would be lost.
_LONGEST = 2


@dataclass(frozen=True, eq=False)
class View:
    """What has been learnt of one transform of the weights."""

    mean: np.ndarray  # (pair,)
    scale: np.ndarray  # (pair,): 0 for a pair that never varies
    longest: float = np.inf
    whitening: Whitening | None = None

    def filters(self, pairs: Pairs, centred: np.ndarray) -> np.ndarray:
        """(k, pair): the filters of the graphs or mixes in `centred` (k, pair).

        Half whitening both graphs of a kernel is the same as wholly whitening one of them.
        """
        scale = self.scale.astype(np.float32)
        filters = np.multiply(centred, scale, dtype=np.float32)
        if self.whitening is not None:
            filters = self.whitening.both_sides(pairs, filters)
            scale /= self.whitening.trace or 1
        filters *= scale
        return filters

    @property
    def usual_length(self) -> float:
        """The median of the training graphs'."""
        return self.longest / _LONGEST

    def shortening(self, lengths: np.ndarray) -> np.ndarray:
        """The factors that leave no graph longer than `longest`."""
        return 1 / np.maximum(lengths / self.longest, 1)


class KernelValues(NamedTuple):
    """What a `KernelMap` makes of some graphs."""

    kernel: ByGraph  # (graph, mix)
    total_weight: ByGraph  # in the first view
    lengths: ByGraph  # in the first view, before shortening
    # Of the graphs once they are standardised and shortened:
    sums: np.ndarray  # (view, pair)
    squares: np.ndarray  # (view,): the sum of their squared lengths


class FoldKernels(NamedTuple):
    """The kernels that one fold's training graphs teach."""

    multi_view: "KernelMap"
    # To compare it with: the inner product of the first view's centred pairs, divided by its
    # expected trace.
    plain: "KernelMap"


@dataclass(frozen=True, eq=False)
class KernelMap(FeatureMap[KernelValues]):
    """Takes a graph to its kernel with some mixes of the training graphs.

    Examples
    --------
    >>> kernel = KernelMap((WeightMap("raw"),), Pairs.all(graphs.space), graphs.vertices)
    >>> kernel.fit(graphs.take(range(20))).transform(graphs.take([20, 21])).kernel.shape
    (2, 20)
    """

    weight_maps: tuple[WeightMap, ...]  # one for each view
    pairs: Pairs  # sorted, as `pair_tables.survey` gives them
    vertices: pd.DataFrame
    views: tuple[View, ...] = ()
    # (graph, view): the shortening of each graph in the passes that the views were learnt from.
    shortening: np.ndarray | None = None
    filters: Sequence[np.ndarray] = ()  # for each view, (mix, pair)

    def fit(self, graphs: Graphs) -> "KernelMap":
        """Learn the views, and take each training graph for a mix of its own."""
        passes = table_passes(graphs, self.pairs, self.weight_maps)
        [kernels] = self.fit_folds(passes, np.ones((len(graphs), 1), bool))
        return kernels.multi_view.with_mixes(passes, np.eye(len(graphs)))

    def fit_folds(self, passes: Passes, training: np.ndarray) -> list[FoldKernels]:
        """Learn the views for several folds, in three passes that they share.

        Parameters
        ----------
        passes
            From `table_passes`, with this map's pairs and weight maps.
        training : (graph, fold)
            The mask of each fold's training graphs.
        """
        n_graphs, n_folds = training.shape
        moments = passes(partial(_moments, n_folds), training.astype(float)).total
        views, plain_views = [], []
        for fold, count in enumerate(training.sum(axis=0)):
            by_view = [PairMoments(*sums) for sums in moments]
            views.append([_standardising_view(of_view, fold, count) for of_view in by_view])
            plain_views.append(_plain_view(by_view[0], fold, count))
        views, shortening = _with_longest(passes, views, training)
        views = _with_whitening(passes, self.pairs, views, shortening, training)
        kernels = []
        for fold in range(n_folds):
            multi_view = replace(self, views=tuple(views[fold]), shortening=shortening[:, fold])
            plain = replace(
                self,
                weight_maps=self.weight_maps[:1],
                views=(plain_views[fold],),
                shortening=np.ones((n_graphs, 1)),
            )
            kernels.append(FoldKernels(multi_view, plain))
        return kernels

    def with_mixes(self, passes: Passes, coefficients: np.ndarray) -> Self:
        """One pass: the map to the kernel with the mixes that have `coefficients` (graph, mix)."""
        [filters] = filters_of_mixes(passes, [self], coefficients[None])
        return replace(self, filters=filters)

    def transform(self, graphs: Graphs) -> KernelValues:
        """One pass."""
        bare = replace(self, vertices=pd.DataFrame(), shortening=None)  # workers need neither
        return graphs.passes(keep=False)(bare._transform_block)

    def to_dataset(self) -> xr.Dataset:
        """Only the pairs that vary are kept. The whitening is part of the filters."""
        used = np.any([view.scale > 0 for view in self.views], axis=0)
        rows, cols = self.pairs.ends
        variables = {
            "pair_row": ("pair", rows[used].astype(np.int32)),
            "pair_col": ("pair", cols[used].astype(np.int32)),
            "pair_mean": (("view", "pair"), np.array([view.mean[used] for view in self.views])),
            "pair_scale": (("view", "pair"), np.array([view.scale[used] for view in self.views])),
            # A stored model may not hold an infinite number.
            "view_longest": ("view", [min(view.longest, 1e300) for view in self.views]),
            "pair_slope": (("view", "output", "pair"), np.array(self.filters)[..., used]),
        }
        names = np.array([weights.name for weights in self.weight_maps], object)
        dataset = xr.Dataset(variables, {"view": names}, space_attributes(self.pairs.space))
        return schema.with_labels(dataset, "vertex", self.vertices)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        vertices = schema.labels(dataset, "vertex")
        space = recorded_space(dataset)
        rows, cols = checked(dataset, "pair_row", "pair"), checked(dataset, "pair_col", "pair")
        means = checked(dataset, "pair_mean", "view", "pair")
        scales = checked(dataset, "pair_scale", "view", "pair")
        longest = checked(dataset, "view_longest", "view")
        return cls(
            weight_maps=tuple(WeightMap(str(name)) for name in dataset["view"].values),
            pairs=Pairs.of(rows, cols, space),
            vertices=vertices,
            views=tuple(View(means[k], scales[k], longest[k]) for k in range(len(longest))),
            filters=list(checked(dataset, "pair_slope", "view", "output", "pair")),
        )

    def _transform_block(self, block: Block) -> KernelValues:
        totals = total_weights(self.weight_maps[0], block.copy())
        tables = block_tables(self.pairs, self.weight_maps, block)
        kernels, lengths, sums, squares = [], [], [], []
        for table, view, filters in zip(tables, self.views, self.filters, strict=True):
            lengths.append(table.lengths(view.mean, view.scale))
            products = table.inner_products(view.mean, filters, filters @ view.mean)
            shortening = view.shortening(lengths[-1])[:, None]
            kernels.append(products * shortening)
            centred = table.filled_mix(view.mean, shortening)[0] - shortening.sum() * view.mean
            sums.append(centred * view.scale)
            squares.append(np.sum((lengths[-1] * shortening[:, 0]) ** 2))
        return KernelValues(
            np.sum(kernels, axis=0), totals, lengths[0], np.array(sums), np.array(squares)
        )


# The next three functions work on the graphs that the kernels were learnt among. Their `passes`
# are those of `fit_folds`, and the kernels of several folds can share one pass.


def kernel_matrix(passes: Passes, kernel: KernelMap) -> Task:
    """A task that gives the kernel (graph, graph) between all the graphs."""
    assert kernel.shortening is not None
    products = _KernelProducts(kernel.pairs, kernel.views, kernel.shortening.astype(np.float32))
    return Task(assembled, *strips(passes, products, len(kernel.pairs) * len(kernel.views)))


def filters_of_mixes(
    passes: Passes, kernels: Sequence[KernelMap], coefficients: np.ndarray
) -> list[list[np.ndarray]]:
    """One pass: each kernel's and view's filters, for the `coefficients` (kernel, graph, mix)."""
    columns = _columns(kernels)
    of_kernel = [column.kernel for column in columns]
    by_column = coefficients[of_kernel].swapaxes(0, 1)  # (graph, column, mix)
    by_column = by_column * _shortening(kernels)[..., None].astype(np.float32)
    means = [(column.table, column.view.mean) for column in columns]
    mixes = passes(partial(_mixes, means), by_column).total
    coefficient_sums = by_column.sum(axis=0, dtype=float)
    filters: list[list[np.ndarray]] = [[] for _ in kernels]
    for (kernel, _, view), mix, sums in zip(columns, mixes, coefficient_sums, strict=True):
        centred = mix - np.outer(sums, view.mean)
        filters[kernel].append(view.filters(kernels[kernel].pairs, centred))
    return filters


def apply_filters(
    passes: Passes, kernels: Sequence[KernelMap], filters: Sequence[Sequence[np.ndarray]]
) -> list[np.ndarray]:
    """One pass: each kernel's values (graph, mix), from its views' `filters` (mix, pair).

    A value is the sum over the views of shortening × filter · (graph − mean).
    """
    terms = []
    for kernel, table, view in _columns(kernels):
        view_filters = filters[kernel][table]
        times_mean = np.einsum("kp,p->k", view_filters, view.mean)
        terms.append(_KernelTerm(kernel, table, view.mean, view_filters, times_mean))
    values = passes(partial(_kernel_values, terms), _shortening(kernels)).values
    return list(values.swapaxes(0, 1))


class _Column(NamedTuple):
    """One view of one of several kernels. Arrays that serve them all have a column for each."""

    kernel: int
    table: int  # the view's place in its kernel, and so that of its table in a block
    view: View


class _KernelTerm(NamedTuple):
    """What a worker needs for one view's term of one kernel."""

    kernel: int
    table: int
    mean: np.ndarray  # (pair,)
    filters: np.ndarray  # (mix, pair)
    filters_times_mean: np.ndarray  # (mix,): the same for every block, so computed once


def _columns(kernels: Sequence[KernelMap]) -> list[_Column]:
    columns = []
    for number, kernel in enumerate(kernels):
        columns += [_Column(number, table, view) for table, view in enumerate(kernel.views)]
    return columns


def _shortening(kernels: Sequence[KernelMap]) -> np.ndarray:
    """(graph, column)."""
    return np.hstack([np.asarray(kernel.shortening) for kernel in kernels])


def _standardising_view(moments: PairMoments, fold: int, count: int) -> View:
    variances = moments.deviations(fold, count) / count
    return View(moments.mean(fold, count), whitening.inverse_spread(variances, _VARIANCE_FLOOR))


def _plain_view(moments: PairMoments, fold: int, count: int) -> View:
    variances = moments.deviations(fold, count) / count
    scale = np.where(variances > 0, 1 / np.sqrt(variances.sum() or 1), 0)
    return View(moments.mean(fold, count), scale)


def _with_longest(
    passes: Passes, views: list[list[View]], training: np.ndarray
) -> tuple[list[list[View]], np.ndarray]:
    """One pass: each fold's views with their `longest`, and the shortening (graph, fold, view)."""
    lengths = passes(partial(_lengths, views)).values
    shortening = np.empty(lengths.shape, lengths.dtype)
    views = [list(fold_views) for fold_views in views]
    for fold, number in np.ndindex(lengths.shape[1:]):
        view_lengths = lengths[:, fold, number]
        median = float(np.median(view_lengths[training[:, fold]]))
        longest = _LONGEST * median if median > 0 else np.inf
        views[fold][number] = replace(views[fold][number], longest=longest)
        shortening[:, fold, number] = views[fold][number].shortening(view_lengths)
    return views, shortening


def _with_whitening(
    passes: Passes,
    pairs: Pairs,
    views: list[list[View]],
    shortening: np.ndarray,
    training: np.ndarray,
) -> list[list[View]]:
    """One pass: each fold's views with their whitening, from a sample of its training graphs."""
    sampled = np.column_stack([whitening.covariance_sample(mask) for mask in training.T])
    factors = np.where(sampled[..., None], shortening, 0)
    covariances = passes(partial(_covariances, pairs, views), factors).total
    whitened = []
    for fold_views, sums, count in zip(views, covariances, sampled.sum(axis=0), strict=True):
        by_view = []
        for view, total in zip(fold_views, sums, strict=True):
            by_view.append(replace(view, whitening=Whitening.of(total / count, pairs.space)))
        whitened.append(by_view)
    return whitened


# The rest are the functions of one block. A kernel's first view has the first table, and so on.


def _moments(n_folds: int, tables: PairTables, training: np.ndarray) -> Sum:
    return Sum(np.array([table.moments(training, n_folds) for table in tables]))


def _lengths(views: list[list[View]], tables: PairTables) -> Rows:
    """(graph, fold, view)."""
    by_fold = []
    for fold_views in views:
        lengths = []
        for table, view in zip(tables, fold_views, strict=True):
            lengths.append(table.lengths(view.mean, view.scale))
        by_fold.append(np.column_stack(lengths))
    return Rows(np.stack(by_fold, axis=1))


def _covariances(
    pairs: Pairs, views: list[list[View]], tables: PairTables, factors: np.ndarray
) -> Sum:
    """(fold, view, ...): the vertex covariance of the graphs, each times its factor or 0."""
    nothing = whitening.vertex_covariance(pairs, np.zeros((0, len(pairs))))
    total = np.zeros((*factors.shape[1:], *nothing.shape), nothing.dtype)
    for fold, number in np.ndindex(factors.shape[1:]):
        view, view_factors = views[fold][number], factors[:, fold, number]
        mean, scale = view.mean.astype(np.float32), view.scale.astype(np.float32)
        for positions, rows in tables[number].centred(mean, view_factors > 0):
            rows *= scale
            rows *= view_factors[positions, None].astype(np.float32)
            total[fold, number] += whitening.vertex_covariance(pairs, rows)
    return Sum(total)


class _KernelProducts(NamedTuple):
    """The kernel, as `strips` computes it."""

    pairs: Pairs
    views: Sequence[View]
    shortening: np.ndarray  # (graph, view)

    def filters(self, tables: PairTables, graphs: slice) -> np.ndarray:
        """(graph, view, pair)."""
        shortening = self.shortening[graphs]
        filters = np.empty((*shortening.shape, len(self.pairs)), np.float32)
        for number, view in enumerate(self.views):
            mean, all_graphs = view.mean.astype(np.float32), np.ones(len(filters), bool)
            for positions, rows in tables[number].centred(mean, all_graphs):
                rows *= shortening[positions, number, None]
                filters[positions, number] = view.filters(self.pairs, rows)
        return filters

    def times(self, filters: np.ndarray, tables: PairTables, graphs: slice) -> np.ndarray:
        by_view = []
        for number, view in enumerate(self.views):
            of_view = filters[:, number]
            times_mean = np.einsum("kp,p->k", of_view, view.mean)
            products = tables[number].inner_products(view.mean, of_view, times_mean)
            by_view.append(products * self.shortening[graphs, number, None])
        return np.sum(by_view, axis=0)


def _mixes(
    means: list[tuple[int, np.ndarray]], tables: PairTables, coefficients: np.ndarray
) -> Sum:
    """(column, mix, pair), from each column's table and mean."""
    mixes = []
    for column, (table, mean) in enumerate(means):
        mixes.append(tables[table].filled_mix(mean, coefficients[:, column]))
    return Sum(np.array(mixes))


def _kernel_values(terms: list[_KernelTerm], tables: PairTables, shortening: np.ndarray) -> Rows:
    """(graph, kernel, mix), from a term for each column."""
    values: dict[int, np.ndarray] = {}
    for column, term in enumerate(terms):
        table = tables[term.table]
        products = table.inner_products(term.mean, term.filters, term.filters_times_mean)
        values[term.kernel] = values.get(term.kernel, 0) + products * shortening[:, column, None]
    return Rows(np.stack(list(values.values()), axis=1))
