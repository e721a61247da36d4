"""Features whose inner products give the multi-view kernel, exactly or where ridge needs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jointembed.analyses.inference import linear
from jointembed.features.kernel import KernelMap, apply_filters, filters_of_graphs, filters_of_mixes
from jointembed.graphs.passes import Passes

_ENTRIES_AT_ONCE = 2**23
_MOST_DIRECTIONS, _MOST_STEPS = 256, 64
# The share of the targets that the iterative solver may leave unsolved.
_TOLERANCE = 0.1
# A kernel comes from single-precision products, so its smaller eigenvalues are rounding.
_SMALLEST_EIGENVALUE = 1e-6


class Features(NamedTuple):
    values: np.ndarray  # (graph, feature)
    dual: np.ndarray  # (graph, feature): each feature is the kernel with this mix of graphs


def exact_features(passes: Passes, kernel: KernelMap, training: np.ndarray) -> Features:
    """From the whole kernel with the training graphs, a few of its columns at a time."""
    positions = np.flatnonzero(training)
    step = max(1, _ENTRIES_AT_ONCE // (len(kernel.pairs) * len(kernel.views)))
    columns = []
    for batch in np.split(positions, range(step, len(positions), step)):
        chosen = np.isin(np.arange(len(training)), batch)
        filters = filters_of_graphs(passes, kernel, chosen)
        columns.append(apply_filters(passes, [kernel], [filters])[0])
    images = np.hstack(columns)
    values, turn = _turn(images[training])
    features, dual = np.zeros((2, len(training), turn.shape[1]))
    # A training graph's features are the scaled eigenvectors, which take no product.
    features[training], features[~training] = turn * values, images[~training] @ turn
    dual[training] = turn
    return Features(features, dual)


def krylov_features(
    passes: Passes,
    kernels: Sequence[KernelMap],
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
        _KrylovSpace(marks, linear.basis(design[marks, 1:]), targets[marks], len(kernel.views) / 20)
        for kernel, marks in zip(kernels, training, strict=True)
    ]
    going = list(range(len(kernels)))
    while going:
        chosen = [kernels[at] for at in going]
        directions = np.array([spaces[at].next_directions() for at in going])
        images = apply_filters(passes, chosen, filters_of_mixes(passes, chosen, directions))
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
