"""The multi-view kernel between graphs, and features whose inner products give it.

A view is one transform of the weights. In each, pairs are standardised, outlying graphs shortened,
and all half whitened, Z → C^(−1/4) Z C^(−1/4). The views' kernels are added with equal traces. All
of that is learnt from the training graphs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, starmap
from typing import NamedTuple

import numpy as np

from jointembed.analyses.inference import linear
from jointembed.graphs import whitening
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.tables import Moments, PairTables, shortening
from jointembed.reduction import Rows, Sum

_ENTRIES_AT_ONCE = 2**23
_MOST_DIRECTIONS, _MOST_STEPS = 256, 64
# The share of the targets that the iterative solver may leave unsolved.
_TOLERANCE = 0.1
# A pair that is rare in the training graphs would be huge in a new graph that has it. So this
# share of the mean variance is added to each, which is more than a test on the same graphs needs.
_VARIANCE_FLOOR = 0.1
# Times the median length. Raw weights have long tails, and one huge graph would decide a fit.
_LONGEST = 2
# A kernel comes from single-precision products, so its smaller eigenvalues are rounding.
_SMALLEST_EIGENVALUE = 1e-6


@dataclass(frozen=True, eq=False)
class View:
    table: int  # which of a block's tables
    mean: np.ndarray  # (pair,)
    scale: np.ndarray  # (pair,)
    factors: np.ndarray  # (graph,): what shortens each graph to no more than `longest`
    longest: float = np.inf
    whiten: whitening.Whitening | None = None

    def filters(self, pairs: Pairs, centred: np.ndarray) -> np.ndarray:
        """(k, pair): what, multiplied by any centred graph, gives its kernel with these."""
        standard = (centred * self.scale).astype(np.float32)
        if self.whiten is not None:
            standard = self.whiten.both_sides(pairs, standard) / float(self.whiten.trace or 1)
        standard *= self.scale.astype(np.float32)
        return standard


Kernel = tuple[View, ...]


class Features(NamedTuple):
    values: np.ndarray  # (graph, feature)
    dual: np.ndarray  # (graph, feature): each feature is the kernel with this mix of graphs


def learn(passes: Passes, pairs: Pairs, training: np.ndarray) -> list[Kernel]:
    """Three passes. For each column of `training` (graph, fold): its multi-view kernel, and then
    the plain one, of the first view's pairs as they are."""
    moments = passes(partial(_moments, training.shape[1]), training.astype(float)).total
    views, plain, ones = [], [], np.ones(len(training))
    for fold, count in enumerate(training.sum(axis=0)):
        for table, each in enumerate(starmap(Moments, moments)):
            mean, variances = each.mean(fold, count), each.deviations(fold, count) / count
            views.append(
                View(table, mean, whitening.inverse_spread(variances, _VARIANCE_FLOOR), ones)
            )
            if not table:
                plain.append(View(0, mean, (variances > 0) / np.sqrt(variances.sum() or 1), ones))
    n_views = len(views) // len(plain)
    for at, lengths in enumerate(passes(partial(_lengths, views)).values.T):
        longest = _LONGEST * float(np.median(lengths[training[:, at // n_views]])) or np.inf
        views[at] = replace(views[at], factors=shortening(lengths, longest), longest=longest)
    chosen = np.repeat([whitening.sampled(marks) for marks in training.T], n_views, axis=0).T
    covariances = passes(partial(_covariances, pairs, views), chosen * _factors([views])).total
    whitened = [
        replace(view, whiten=whitening.Whitening.of(covariance / count))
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
        filters *= _factors([kernel])[batch, :, None].astype(np.float32)
        columns.append(inner_products(passes, [kernel], [list(filters.swapaxes(0, 1))])[0])
    images = np.hstack(columns)
    values, turn = _turn(images[training])
    features, dual = np.zeros((2, len(training), turn.shape[1]))
    # A training graph's features are the scaled eigenvectors, which take no product.
    features[training], features[~training] = turn * values, images[~training] @ turn
    dual[training] = turn
    return Features(features, dual)


def krylov_features(
    passes: Passes,
    pairs: Pairs,
    kernels: Sequence[Kernel],
    training: Sequence[np.ndarray],
    design: np.ndarray,
    targets: np.ndarray,
) -> list[Features]:
    """The few directions y, Ky, K²y, ... in which ridge's solutions lie, whatever the penalty.

    All kernels share each step's two passes, until their own solutions have converged. `training`
    has the marks of each kernel's graphs.
    """
    targets = targets[:, -max(1, targets.shape[1] - 1) :]  # classes add up to the intercept
    # A view's kernel has a mean eigenvalue of about ½, and a tenth of that is a small penalty.
    spaces = [
        _KrylovSpace(marks, linear.basis(design[marks, 1:]), targets[marks], len(kernel) / 20)
        for kernel, marks in zip(kernels, training, strict=True)
    ]
    going = list(range(len(kernels)))
    while going:
        chosen = [kernels[at] for at in going]
        directions = np.array([spaces[at].next_directions() for at in going])
        images = inner_products(passes, chosen, mixed_filters(passes, pairs, chosen, directions))
        for at, *step in zip(going, directions, images, strict=True):
            spaces[at].add(*step)
        going = [at for at in going if not spaces[at].is_finished()]
    return [_features(space.images, space.dual) for space in spaces]


@dataclass
class _KrylovSpace:
    training: np.ndarray  # (graph,): marks
    covariates: np.ndarray  # (training graph, term): orthonormal
    targets: np.ndarray  # (training graph, output)
    penalty: float

    def __post_init__(self) -> None:
        self.targets = self._residual = linear.residuals(self.targets, self.covariates)
        # (graph, direction): orthonormal mixes of the training graphs, and the kernel times those.
        self.dual = self.images = np.zeros((len(self.training), 0), np.float32)

    def next_directions(self) -> np.ndarray:
        """(graph, output): what the best solution so far leaves, as in conjugate gradients."""
        known, new = np.hstack([self.covariates, self.dual[self.training]]), self._residual
        for _ in range(2):  # once is not enough where little is left
            new = np.linalg.qr(linear.residuals(new, known))[0]
        directions = np.zeros((len(self.training), new.shape[1]), np.float32)
        directions[self.training] = new
        return directions

    def add(self, directions: np.ndarray, images: np.ndarray) -> None:
        self.dual = np.hstack([self.dual, directions])
        self.images = np.hstack([self.images, images], dtype=np.float32)
        dual = self.dual[self.training].astype(float)
        system = self.images[self.training] + self.penalty * dual
        solution = np.linalg.solve(dual.T @ system, dual.T @ self.targets)
        self._residual = linear.residuals(self.targets - system @ solution, self.covariates)

    def is_finished(self) -> bool:
        size, width = self.dual.shape[1], self.targets.shape[1]
        most = min(_MOST_DIRECTIONS, _MOST_STEPS * width, -np.diff(self.covariates.shape).item())
        solved = np.linalg.norm(self._residual) <= _TOLERANCE * np.linalg.norm(self.targets)
        return bool(solved or size + width > most)


def mixed_filters(
    passes: Passes, pairs: Pairs, kernels: Sequence[Kernel], coefficients: np.ndarray
) -> list[list[np.ndarray]]:
    """One pass: by kernel and view, the filters (k, pair) of the mixes (kernel, graph, k)."""
    by_view = np.repeat(coefficients, list(map(len, kernels)), axis=0).swapaxes(0, 1)
    by_view = by_view * _factors(kernels)[..., None].astype(np.float32)
    mixes = iter(passes(partial(_mixes, _means(kernels)), by_view).total)
    sums = iter(by_view.sum(axis=0, dtype=float))
    return [
        [view.filters(pairs, next(mixes) - np.outer(next(sums), view.mean)) for view in kernel]
        for kernel in kernels
    ]


def inner_products(
    passes: Passes, kernels: Sequence[Kernel], filters: Sequence[Sequence[np.ndarray]]
) -> list[np.ndarray]:
    """One pass: for each kernel, (graph, k) from its views' `filters` (k, pair)."""
    terms = [
        [
            (v.table, v.mean, own, np.einsum("kp,p->k", own, v.mean))
            for v, own in zip(*both, strict=True)
        ]
        for both in zip(kernels, filters, strict=True)
    ]
    found = passes(partial(_inner_products, terms), _factors(kernels))
    return list(found.values.swapaxes(0, 1))


def _features(images: np.ndarray, dual: np.ndarray) -> Features:
    """Nyström's features K U (Uᵀ K U)^(−1/2), from K U and U."""
    turn = _turn(dual.T.astype(float) @ images)[1]
    return Features(images @ turn, dual @ turn)


def _turn(core: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues that are not rounding, and their eigenvectors divided by their roots."""
    values, vectors = np.linalg.eigh((core + core.T) / 2)
    kept = values > _SMALLEST_EIGENVALUE * max(values[-1], 0)
    if not kept.any():
        return np.zeros(1), np.zeros((len(core), 1))
    return values[kept], vectors[:, kept] / np.sqrt(values[kept])


def _means(kernels: Sequence[Kernel]) -> list[list[tuple[int, np.ndarray]]]:
    """All that a worker needs of the kernels to mix graphs."""
    return [[(view.table, view.mean) for view in kernel] for kernel in kernels]


def _factors(kernels: Sequence[Sequence[View]]) -> np.ndarray:
    """(graph, view), through all the kernels."""
    return np.column_stack([view.factors for kernel in kernels for view in kernel])


def _lengths(views: list[View], tables: PairTables) -> Rows:
    return Rows(np.column_stack([tables[v.table].lengths(v.mean, v.scale) for v in views]))


def _moments(n_folds: int, tables: PairTables, training: np.ndarray) -> Sum:
    return Sum(np.array([table.moments(training, n_folds) for table in tables]))


def _covariances(pairs: Pairs, views: list[View], tables: PairTables, factors: np.ndarray) -> Sum:
    """Of the graphs whose `factors` are not 0."""
    total = np.stack([whitening.vertex_covariance(pairs, np.zeros((0, len(pairs))))] * len(views))
    for covariance, view, own in zip(total, views, factors.T, strict=True):
        for at, rows in tables[view.table].centred(view.mean, own > 0):
            covariance += whitening.vertex_covariance(pairs, rows * view.scale * own[at, None])
    return Sum(total)


def _filters(pairs: Pairs, kernel: Kernel, tables: PairTables, chosen: np.ndarray) -> Rows:
    """(chosen graph, view, pair)."""
    filters, place = np.empty((chosen.sum(), len(kernel), len(pairs)), np.float32), chosen.cumsum()
    for number, view in enumerate(kernel):
        for at, rows in tables[view.table].centred(view.mean, chosen):
            filters[place[at] - 1, number] = view.filters(pairs, rows)
    return Rows(filters)


def _mixes(means: list, tables: PairTables, coefficients: np.ndarray) -> Sum:
    views = zip(chain(*means), coefficients.swapaxes(0, 1), strict=True)
    return Sum(np.array([tables[at].filled_mix(mean, each) for (at, mean), each in views]))


def _inner_products(terms: list, tables: PairTables, factors: np.ndarray) -> Rows:
    """`terms` are by kernel and view: its table, and the arguments of `inner_products`."""
    columns = iter(factors.T)
    products = [
        sum(tables[at].inner_products(*rest) * next(columns)[:, None] for at, *rest in views)
        for views in terms
    ]
    return Rows(np.stack(products, axis=1))
