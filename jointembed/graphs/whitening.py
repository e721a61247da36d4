"""Graphs given by their values on some pairs, as matrices, and whitening those.

Noise is correlated between pairs that share a vertex. With the vertex covariance C = Σ_i Z_i Z_i,
a power of C on both sides of a matrix takes that correlation out. Directed and bipartite graphs
have a covariance for each side: Σ_i Z_i Z_iᵀ for the rows, and Σ_i Z_iᵀ Z_i for the columns. Their
vectors are stacked, as `space` describes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace

# C costs n³ for each graph. With more vertices than this only its diagonal is used, which is quick
# and leaves the correlations in.
MOST_VERTICES = 1000
# C is estimated from up to so many graphs. Each gives it n rows, so more would only cost time.
_MOST_GRAPHS = 1000
# This share of the mean variance is added to each one. A larger share whitens less, and a smaller
# one lets a tiny variance magnify noise.
_VARIANCE_FLOOR = 0.01


def inverse_spread(variances: np.ndarray, floor: float = _VARIANCE_FLOOR) -> np.ndarray:
    """What standardises each variable: 1 / √(variance + floor × the mean variance).

    It is 0 for a variable that never varies, and the mean leaves those out.
    """
    varies = variances > 0
    added = floor * variances[varies].mean() if varies.any() else 1
    return np.where(varies, 1 / np.sqrt(variances.clip(min=0) + added), 0)


def covariance_sample(mask: np.ndarray) -> np.ndarray:
    """A mask of evenly spaced ones among the graphs of this `mask`, enough to estimate C."""
    step = math.ceil(mask.sum() / _MOST_GRAPHS)
    return mask & (np.cumsum(mask) % step == 0)


def entries_per_graph(pairs: Pairs) -> int:
    """About how many numbers one graph takes as a matrix."""
    if _suits_dense_matrices(pairs):
        return math.prod(pairs.space.shape)
    return 2 * len(pairs) + pairs.space.n_vertices


def incidence(pairs: Pairs) -> sp.csr_array:
    """(pair, vertex): multiplying by it gives the sums of a graph's rows, then of its columns."""
    ends = np.column_stack(pairs.stacked_ends).ravel()
    entries = np.ones(len(ends), np.float32), ends, np.arange(0, len(ends) + 1, 2)
    return sp.csr_array(entries, (len(pairs), pairs.space.vector_length))


def multiplier(pairs: Pairs, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that multiplies each graph of `values` (k, pair) by its row of (k, vertex)."""
    if _suits_dense_matrices(pairs):
        return partial(_multiply_dense, pairs.space, _matrices(pairs, values))
    # All the graphs lie along the diagonal of one sparse matrix, so that one product serves.
    n = pairs.space.vector_length
    size = len(values) * n
    starts = np.arange(0, size, n)[:, None]
    rows, cols = ((starts + ends).ravel() for ends in pairs.stacked_ends)
    upper = sp.csr_array((values.ravel(), (rows, cols)), (size, size))
    return lambda vectors: (upper @ vectors.ravel() + vectors.ravel() @ upper).reshape(-1, n)


def vertex_covariance(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    """The share that the graphs `values` (k, pair) have in C.

    It is (side, vertex, vertex), or for many vertices only the diagonals (side, vertex). A side
    that is the shorter one is padded with zeros.
    """
    space, n = pairs.space, max(pairs.space.shape)
    if n > MOST_VERTICES:
        sides = space.sides((values**2).sum(axis=0) @ incidence(pairs))
    else:
        matrices = _matrices(pairs, values)
        # With the matrices Z_i on top of each other, one product gives Σ_i Z_iᵀ Z_i.
        stacks = [matrices] if space.symmetric else [matrices.mT, matrices]
        tall = [stack.reshape(-1, stack.shape[-1]) for stack in stacks]
        sides = [rows.T @ rows for rows in tall]
    return np.array([np.pad(side, (0, n - len(side))) for side in sides])


@dataclass(frozen=True, eq=False)
class Whitening:
    """W = C^(−1/2), for each side."""

    matrices: tuple[np.ndarray, ...]  # each (vertex, vertex), or only the diagonal
    # The expected trace of Zᵀ W Z W, if rows and columns of Z are correlated separately.
    trace: float

    @classmethod
    def of(cls, covariances: np.ndarray, space: PairSpace) -> "Whitening":
        """From the sum of `vertex_covariance` over some graphs."""
        matrices, traces = [], []
        for covariance, n in zip(covariances, space.shape, strict=False):
            if covariance.ndim == 2:
                values, vectors = np.linalg.eigh(covariance[:n, :n])
            else:
                values, vectors = covariance[:n], None
            total = values.sum() or 1  # the same on both sides
            roots = (values.clip(min=0) + _VARIANCE_FLOOR * total / len(values)) ** -0.5
            matrix = roots if vectors is None else vectors * roots @ vectors.T
            matrices.append(matrix.astype(np.float32))
            traces.append(values @ roots)
        return cls(tuple(matrices), traces[0] * traces[-1] / total)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """W times each row of `vectors` (k, vertex)."""
        whitened = []
        for matrix, side in zip(self.matrices, self._sides(vectors), strict=True):
            whitened.append(side @ matrix if matrix.ndim == 2 else side * matrix)
        return np.hstack(whitened)

    def undo(self, vector: np.ndarray) -> np.ndarray:
        """W⁻¹ times one vector."""
        sides = []
        for matrix, side in zip(self.matrices, self._sides(vector), strict=True):
            sides.append(np.linalg.solve(matrix, side) if matrix.ndim == 2 else side / matrix)
        return np.concatenate(sides)

    def both_sides(self, pairs: Pairs, values: np.ndarray) -> np.ndarray:
        """(k, pair): W T W at these pairs, for the graphs T in `values` (k, pair)."""
        rows, cols = pairs.ends
        left, right = self.matrices[0], self.matrices[-1]
        if left.ndim == 1:
            return values * (left[rows] * right[cols])
        products = (left @ _matrices(pairs, values) @ right).reshape(len(values), -1)
        return products.take(rows.astype(np.intp) * len(right) + cols, axis=1)

    def squared(self) -> "Whitening":
        """C⁻¹ in place of W. Applied to one of two graphs, it gives their product once whitened."""
        return Whitening(tuple(self._inverse_covariances), np.nan)

    def squares(self, pairs: Pairs, values: np.ndarray) -> np.ndarray:
        """(k, 1 + vertex): sums of squares of the whitened graphs T in `values` (k, pair).

        The first is that of W T W. The others are those of each row of T W and then, with two
        sides, of each column of W T. Whitened on one side, a row depends on no other row of T.
        """
        left, right = self._inverse_covariances[0], self._inverse_covariances[-1]
        if left.ndim == 1:
            rows, cols = pairs.ends
            weights = incidence(pairs)
            weights.data = np.column_stack([right[cols], left[rows]]).ravel()
            whole = values**2 @ (left[rows] * right[cols] * pairs.multiplicity)
            return np.column_stack([whole, values**2 @ weights])
        # All come from T C⁻¹ and C⁻¹ T, and for a symmetric T one product gives both.
        matrices = _matrices(pairs, values)
        from_right = (matrices.reshape(-1, len(right)) @ right).reshape(matrices.shape)
        from_left = from_right.mT if pairs.space.symmetric else left @ matrices
        sums = [np.einsum("krc,krc->k", from_left, from_right), np.vecdot(from_right, matrices)]
        if not pairs.space.symmetric:
            sums.append(np.einsum("krc,krc->kc", from_left, matrices))
        return np.column_stack(sums)

    @cached_property
    def _inverse_covariances(self) -> list[np.ndarray]:
        return [each @ each if each.ndim == 2 else each**2 for each in self.matrices]

    def _sides(self, vectors: np.ndarray) -> list[np.ndarray]:
        """Each side of vectors that are stacked along their last axis."""
        if len(self.matrices) == 1:
            return [vectors]
        n_rows = len(self.matrices[0])
        return [vectors[..., :n_rows], vectors[..., n_rows:]]


def _suits_dense_matrices(pairs: Pairs) -> bool:
    space = pairs.space
    return space.square_size <= MOST_VERTICES or 4 * len(pairs) > space.n_pairs()


def _matrices(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    """(k, row, col) in float32: the graphs `values` (k, pair), with 0 at all other pairs."""
    space = pairs.space
    if len(pairs) == space.n_pairs():
        return space.unpack(values.astype(np.float32, copy=False))
    packed = np.zeros((len(values), space.n_pairs()), np.float32)
    packed[:, pairs.ids] = values
    return space.unpack(packed)


def _multiply_dense(space: PairSpace, matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(k, vertex): each matrix, or its dilation, times its row of `vectors`."""
    if space.symmetric:
        return (matrices @ vectors[..., None])[..., 0]
    h = vectors[:, : space.column_offset, None]
    g = vectors[:, space.column_offset :, None]
    return np.hstack([(matrices @ g)[..., 0], (matrices.mT @ h)[..., 0]])
