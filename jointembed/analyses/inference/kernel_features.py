"""Features whose inner products give a kernel K: exactly, or where ridge regression needs it.

Both kinds are Nyström features. For a matrix Q (graph, direction) of mixes of training graphs,

    features = K Q (Qᵀ K Q)^(−1/2).

The exact features take each training graph for a mix. The others take a basis of a Krylov space.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from jointembed.design import linear
from jointembed.features.kernel import KernelMap, apply_filters, filters_of_mixes
from jointembed.graphs.passes import Passes

# Limits of a Krylov space. A larger one suits smaller penalties, but each step takes two passes,
# and each direction a number for every graph.
_MOST_STEPS = 64
_MOST_DIRECTIONS = 256
# The share of the targets' length that the Krylov space may leave unsolved. Less takes more steps,
# for what is mostly noise.
_TOLERANCE = 0.1
# The steps solve for a penalty of the number of views over this. A view's kernel has a mean
# eigenvalue of about ½, so that is a tenth of it. A smaller penalty takes more steps.
_VIEWS_PER_PENALTY = 20
# A kernel comes from single-precision products, so eigenvalues below this share are rounding.
_SMALLEST_EIGENVALUE = 1e-6
# A graph adds no feature if the others leave less than this share of a usual squared length. Even
# the least penalty of ridge regression would ignore it.
_LEAST_PIVOT = 1e-5


class KernelFeatures(NamedTuple):
    values: np.ndarray  # (graph, feature)
    mixes: np.ndarray  # (graph, feature): each feature is the kernel with this mix of graphs


def exact_features(matrix: np.ndarray, training: np.ndarray) -> KernelFeatures:
    """From the kernel `matrix` of all graphs, and the mask `training` (graph,).

    Cholesky's factor is such a root, and takes a tenth of the time of an eigendecomposition. With
    pivoting, it leaves out the graphs that the others determine.
    """
    positions = np.flatnonzero(training)
    squares = matrix.diagonal()[training]
    least = _LEAST_PIVOT * np.median(squares) + _SMALLEST_EIGENVALUE * squares.max()
    factor, pivots, rank, _ = dpstrf(matrix[np.ix_(training, training)], max(least, 0), lower=True)
    mixes = np.zeros((len(training), max(rank, 1)))
    if rank == 0:  # the graphs are all alike, and get one feature of 0
        return KernelFeatures(mixes, mixes)
    factor, by_pivot = np.tril(factor[:, :rank]), positions[pivots - 1]
    mixes[by_pivot[:rank]] = dtrtri(factor[:rank], lower=True)[0].T
    features = np.empty_like(mixes)
    features[by_pivot] = factor
    features[~training] = matrix[~training] @ mixes
    return KernelFeatures(features, mixes)


def krylov_features(
    passes: Passes,
    kernels: Sequence[KernelMap],
    training: Sequence[np.ndarray],
    covariates: np.ndarray,
    targets: np.ndarray,
) -> list[KernelFeatures]:
    """Features in the block Krylov space of y, K y, K² y, ..., for each of the `kernels`.

    Ridge's solution (K + α I)⁻¹ y lies near that space whatever the penalty α. So block conjugate
    gradients build the space for one small penalty, and it then serves the larger ones too. All
    kernels share each step's two passes, until their own solutions have converged.

    Parameters
    ----------
    training
        For each kernel, the mask (graph,) of its training graphs.
    covariates : (graph, term)
    targets : (graph, output)
    """
    if targets.shape[1] > 1:
        targets = targets[:, 1:]  # the indicators of all classes add up to the intercept
    spaces = []
    for kernel, mask in zip(kernels, training, strict=True):
        penalty = len(kernel.views) / _VIEWS_PER_PENALTY
        spaces.append(_KrylovSpace(kernel, mask, covariates[mask], targets[mask], penalty))

    growing = spaces
    while growing:
        their_kernels = [space.kernel for space in growing]
        directions = np.array([space.next_directions() for space in growing])
        filters = filters_of_mixes(passes, their_kernels, directions)
        images = apply_filters(passes, their_kernels, filters)
        for number, space in enumerate(growing):
            space.add(directions[number], images[number])
        growing = [space for space in growing if not space.is_finished()]
    return [space.features() for space in spaces]


class _KrylovSpace:
    """Solves (K + α I) x = y within a growing basis Q, orthogonally to the covariates."""

    def __init__(
        self,
        kernel: KernelMap,
        training: np.ndarray,
        covariates: np.ndarray,
        targets: np.ndarray,
        penalty: float,
    ) -> None:
        """The `covariates` and the `targets` have only the rows of the mask `training`."""
        self.kernel = kernel
        self._training = training
        self._penalty = penalty
        self._covariates = linear.basis(covariates[:, 1:])
        self._targets = linear.residuals(targets, self._covariates)
        self._residual = self._targets  # y − (K + α I) x, for the best x so far
        self._basis = np.zeros((len(training), 0), np.float32)  # Q, with 0 for other graphs
        self._images = np.zeros((len(training), 0), np.float32)  # K Q

    def next_directions(self) -> np.ndarray:
        """(graph, output): the residual, made orthonormal to the covariates and to Q."""
        known = np.hstack([self._covariates, self._basis[self._training]])
        added = self._residual
        for _ in range(2):  # where little is left, rounding spoils the first orthogonalisation
            added = np.linalg.qr(linear.residuals(added, known))[0]
        directions = np.zeros((len(self._training), added.shape[1]), np.float32)
        directions[self._training] = added
        return directions

    def add(self, directions: np.ndarray, images: np.ndarray) -> None:
        """Extend Q by the `directions`, and K Q by their `images`. Then solve within Q."""
        self._basis = np.hstack([self._basis, directions])
        self._images = np.hstack([self._images, images], dtype=np.float32)
        basis = self._basis[self._training].astype(float)
        system = self._images[self._training] + self._penalty * basis  # (K + α I) Q
        solution = np.linalg.solve(basis.T @ system, basis.T @ self._targets)
        self._residual = linear.residuals(self._targets - system @ solution, self._covariates)

    def is_finished(self) -> bool:
        if np.linalg.norm(self._residual) <= _TOLERANCE * np.linalg.norm(self._targets):
            return True
        n_graphs, n_outputs = self._targets.shape
        room = n_graphs - self._covariates.shape[1]
        most_directions = min(_MOST_DIRECTIONS, _MOST_STEPS * n_outputs, room)
        return self._basis.shape[1] + n_outputs > most_directions

    def features(self) -> KernelFeatures:
        _, inverse_root = _inverse_root(self._basis.T.astype(float) @ self._images)
        return KernelFeatures(self._images @ inverse_root, self._basis @ inverse_root)


def _inverse_root(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues e that are not rounding, and V diag(e)^(−1/2) for their eigenvectors V."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    kept = values > _SMALLEST_EIGENVALUE * max(values[-1], 0)
    if not kept.any():  # the graphs are all alike, and get one feature of 0
        return np.zeros(1), np.zeros((len(matrix), 1))
    return values[kept], vectors[:, kept] / np.sqrt(values[kept])
