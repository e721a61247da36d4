"""The multi-view kernel between graphs, and features whose inner products give it.

A view is one transform of the weights. In each, pairs are standardised and graphs half whitened,
Z → C^(−1/4) Z C^(−1/4), and the views' kernels are added with equal traces. All of that is learnt
from the training graphs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from jointembed.analyses.inference import linear
from jointembed.graphs import whitening
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.tables import Moments, PairTables
from jointembed.reduction import Rows, Sum

_ENTRIES_AT_ONCE = 2**23
_KRYLOV_STEPS = 16
# A pair that is rare in the training graphs would be huge in a new graph that has it. So this
# share of the mean variance is added to each, which is more than a test on the same graphs needs.
_VARIANCE_FLOOR = 0.1
# A kernel comes from single-precision products, so its smaller eigenvalues are rounding.
_SMALLEST_EIGENVALUE = 1e-6


@dataclass(frozen=True, eq=False)
class View:
    table: int  # which of a block's tables
    mean: np.ndarray  # (pair,)
    scale: np.ndarray  # (pair,)
    whiten: whitening.Whitening | None = None

    def filters(self, pairs: Pairs, centred: np.ndarray) -> np.ndarray:
        """(k, pair): what, multiplied by any centred graph, gives its kernel with these."""
        standard = (centred * self.scale).astype(np.float32)
        if self.whiten is not None:
            standard = self.whiten.both_sides(pairs, standard) / (self.whiten.trace or 1)
        return (standard * self.scale).astype(np.float32)


Kernel = tuple[View, ...]


class Features(NamedTuple):
    values: np.ndarray  # (graph, feature)
    dual: np.ndarray  # (graph, feature): each feature is the kernel with this mix of graphs


def learn(passes: Passes, pairs: Pairs, training: np.ndarray) -> list[Kernel]:
    """Two passes. For each column of `training` (graph, fold): its multi-view kernel, and then
    the plain one, of the first view's pairs as they are."""
    moments = passes(partial(_moments, training.shape[1]), training.astype(float)).total
    views, plain = [], []
    for fold, count in enumerate(training.sum(axis=0)):
        for table, each in enumerate(starmap(Moments, moments)):
            mean, variances = each.mean(fold, count), each.deviations(fold, count) / count
            views.append(View(table, mean, whitening.inverse_spread(variances, _VARIANCE_FLOOR)))
            if not table:
                plain.append(View(0, mean, (variances > 0) / np.sqrt(variances.sum() or 1)))
    n_views = len(views) // len(plain)
    chosen = np.repeat([whitening.sampled(marks) for marks in training.T], n_views, axis=0).T
    covariances = passes(partial(_covariances, pairs, views), chosen).total
    whitened = [
        View(view.table, view.mean, view.scale, whitening.Whitening.of(covariance / count))
        for view, covariance, count in zip(views, covariances, chosen.sum(axis=0), strict=True)
    ]
    kernels = [tuple(whitened[at : at + n_views]) for at in range(0, len(views), n_views)]
    return [kernel for both in zip(kernels, zip(plain), strict=True) for kernel in both]


def exact_features(passes: Passes, pairs: Pairs, kernel: Kernel, training: np.ndarray) -> Features:
    """From the whole kernel with the training graphs, a few of its columns at a time."""
    positions = np.flatnonzero(training)
    step = max(1, _ENTRIES_AT_ONCE // (len(pairs) * len(kernel)))
    columns = []
    for batch in np.split(positions, range(step, len(positions), step)):
        chosen = np.isin(np.arange(len(training)), batch)
        filters = passes(partial(_filters, pairs, kernel), chosen).values
        columns.append(inner_products(passes, [kernel], [list(filters.swapaxes(0, 1))])[0])
    return _features(np.hstack(columns), np.eye(len(training))[:, training])


def krylov_features(
    passes: Passes,
    pairs: Pairs,
    kernels: Sequence[Kernel],
    training: Sequence[np.ndarray],
    design: np.ndarray,
    targets: np.ndarray,
) -> list[Features]:
    """The few directions y, Ky, K²y, ... in which ridge's solutions lie, whatever the penalty.

    All kernels share each step's two passes. `training` has the marks of each kernel's graphs.
    """
    covariates = [linear.basis(design[marks, 1:]) for marks in training]
    width = max(1, targets.shape[1] - 1)  # classes add up to the intercept
    most = min(_KRYLOV_STEPS, min(len(each) - each.shape[1] for each in covariates) // width)
    duals = np.zeros((len(kernels), len(targets), max(most, 1) * width))
    images, fresh = np.zeros_like(duals), [targets[:, -width:]] * len(kernels)
    for start in range(0, duals.shape[2], width):
        now = slice(start, start + width)
        for dual, marks, known, new in zip(duals, training, covariates, fresh, strict=True):
            spanned = np.hstack([known, dual[marks, :start], new[marks]])
            dual[marks, now] = np.linalg.qr(spanned)[0][:, -width:]
        filters = mixed_filters(passes, pairs, kernels, duals[..., now])
        images[..., now] = fresh = inner_products(passes, kernels, filters)
    return list(map(_features, images, duals))


def mixed_filters(
    passes: Passes, pairs: Pairs, kernels: Sequence[Kernel], coefficients: np.ndarray
) -> list[list[np.ndarray]]:
    """One pass: by kernel and view, the filters (k, pair) of the mixes (kernel, graph, k)."""
    mixes = iter(passes(partial(_mixes, _means(kernels)), coefficients.swapaxes(0, 1)).total)
    return [
        [
            view.filters(pairs, next(mixes) - np.outer(each.sum(axis=0), view.mean))
            for view in kernel
        ]
        for kernel, each in zip(kernels, coefficients, strict=True)
    ]


def inner_products(
    passes: Passes, kernels: Sequence[Kernel], filters: Sequence[Sequence[np.ndarray]]
) -> list[np.ndarray]:
    """One pass: for each kernel, (graph, k) from its views' `filters` (k, pair)."""
    return list(passes(partial(_inner_products, _means(kernels), filters)).values.swapaxes(0, 1))


def _features(images: np.ndarray, dual: np.ndarray) -> Features:
    """Nyström's features K U (Uᵀ K U)^(−1/2), from K U and U."""
    core = dual.T @ images
    values, vectors = np.linalg.eigh((core + core.T) / 2)
    kept = values > _SMALLEST_EIGENVALUE * max(values[-1], 0)
    turn = vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else np.zeros((len(core), 1))
    return Features(images @ turn, dual @ turn)


def _means(kernels: Sequence[Kernel]) -> list[list[tuple[int, np.ndarray]]]:
    """All that a worker needs of the kernels to mix graphs, or to multiply them."""
    return [[(view.table, view.mean) for view in kernel] for kernel in kernels]


def _moments(n_folds: int, tables: PairTables, training: np.ndarray) -> Sum:
    return Sum(np.array([table.moments(training, n_folds) for table in tables]))


def _covariances(pairs: Pairs, views: list[View], tables: PairTables, chosen: np.ndarray) -> Sum:
    total = np.stack([whitening.vertex_covariance(pairs, np.zeros((0, len(pairs))))] * len(views))
    for covariance, view, marks in zip(total, views, chosen.T, strict=True):
        for _, rows in tables[view.table].centred(view.mean, marks):
            covariance += whitening.vertex_covariance(pairs, rows * view.scale)
    return Sum(total)


def _filters(pairs: Pairs, kernel: Kernel, tables: PairTables, chosen: np.ndarray) -> Rows:
    """(chosen graph, view, pair)."""
    filters, place = np.empty((chosen.sum(), len(kernel), len(pairs)), np.float32), chosen.cumsum()
    for number, view in enumerate(kernel):
        for at, rows in tables[view.table].centred(view.mean, chosen):
            filters[place[at] - 1, number] = view.filters(pairs, rows)
    return Rows(filters)


def _mixes(means: list, tables: PairTables, coefficients: np.ndarray) -> Sum:
    by_kernel = zip(means, coefficients.swapaxes(0, 1), strict=True)
    mixes = [tables[at].filled_mix(mean, each) for views, each in by_kernel for at, mean in views]
    return Sum(np.array(mixes))


def _inner_products(means: list, filters: Sequence, tables: PairTables) -> Rows:
    def product(view: tuple[int, np.ndarray], each: np.ndarray) -> np.ndarray:
        return tables[view[0]].inner_products(view[1], each)

    products = [sum(map(product, *both)) for both in zip(means, filters, strict=True)]
    return Rows(np.stack(products, axis=1))
