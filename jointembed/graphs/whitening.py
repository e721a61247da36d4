"""Graphs given by their values on some pairs, as matrices, and whitening those.

Noise is correlated between pairs that share a vertex. With C = Σ_i Z_i Z_i, a power of C on both
sides of a matrix takes that correlation out. Directed graphs have two *sides*: Σ_i Z_i Z_iᵀ for the
rows and Σ_i Z_iᵀ Z_i for the columns. Their vectors are stacked, as `graphs.pairs` describes, so
that a vertex counts once as a source and once as a target.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.triangle import unpack

# C costs n³ for each graph. With more vertices than this only its diagonal is used.
MOST_VERTICES = 1000
# Each graph gives C n rows, so this many are plenty.
_MOST_GRAPHS = 1000
# This share of the mean is added to every variance, so that a tiny one magnifies nothing.
_FLOOR = 0.01


def inverse_spread(variances: np.ndarray, share: float = _FLOOR) -> np.ndarray:
    """What standardises each variable. It is 0 for one that never varies."""
    varies = variances > 0
    floor = share * variances[varies].mean() if varies.any() else 1
    return varies / np.sqrt(variances.clip(min=0) + floor)


def sampled(marks: np.ndarray) -> np.ndarray:
    """Evenly spaced ones of the marked graphs, enough to estimate C."""
    return marks & (np.cumsum(marks) % -(-marks.sum() // _MOST_GRAPHS) == 0)


def entries_per_graph(pairs: Pairs) -> int:
    """About how many numbers one graph takes as a matrix."""
    return pairs.n_vertices**2 if _is_dense(pairs) else 2 * len(pairs) + pairs.n_vertices


def vector_length(pairs: Pairs) -> int:
    return pairs.n_vertices * (1 + pairs.directed)


def incidence(pairs: Pairs) -> sp.csr_array:
    """(pair, vertex): multiplying by it gives the sums of a graph's rows, then of its columns."""
    ends = np.column_stack(pairs.stacked_ends).ravel()
    entries = np.ones(len(ends), np.float32), ends, np.arange(0, len(ends) + 1, 2)
    return sp.csr_array(entries, (len(pairs), vector_length(pairs)))


def multiplier(pairs: Pairs, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """For graphs (k, pair): the function that multiplies each by its row of (k, vertex)."""
    if _is_dense(pairs):
        return partial(_times, _sides(pairs, values))
    n = vector_length(pairs)
    size = len(values) * n
    rows, cols = ((np.arange(0, size, n)[:, None] + ends).ravel() for ends in pairs.stacked_ends)
    upper = sp.csr_array((values.ravel(), (rows, cols)), (size, size))
    return lambda vectors: (upper @ vectors.ravel() + vectors.ravel() @ upper).reshape(-1, n)


def vertex_covariance(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    """These graphs' (k, pair) share of C: (side, vertex, vertex), or diagonals (side, vertex)."""
    n = pairs.n_vertices
    if n > MOST_VERTICES:
        return ((values**2).sum(axis=0) @ incidence(pairs)).reshape(-1, n)
    tall = (matrices.reshape(-1, n) for matrices in reversed(_sides(pairs, values)))
    return np.array([rows.T @ rows for rows in tall])


@dataclass(frozen=True, eq=False)
class Whitening:
    """W = C^(−1/2), for each side."""

    matrices: tuple[np.ndarray, ...]  # each (vertex, vertex), or only the diagonal
    # The expected trace of Zᵀ W Z W, if rows and columns of Z are correlated separately.
    trace: float

    @classmethod
    def of(cls, covariances: np.ndarray) -> "Whitening":
        matrices, traces = [], []
        for side in covariances:
            values, vectors = np.linalg.eigh(side) if side.ndim == 2 else (side, None)
            total = values.sum() or 1  # the same on both sides
            roots = (values.clip(min=0) + _FLOOR * total / len(values)) ** -0.5
            matrix = roots if vectors is None else vectors * roots @ vectors.T
            matrices.append(matrix.astype(np.float32))
            traces.append(values @ roots)
        return cls(tuple(matrices), traces[0] * traces[-1] / total)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """W times each row of (k, vertex)."""
        return np.hstack([v @ w if w.ndim == 2 else v * w for w, v in self._by_side(vectors)])

    def undo(self, vector: np.ndarray) -> np.ndarray:
        """(side, vertex)."""
        each = self._by_side(vector)
        return np.array([np.linalg.solve(w, v) if w.ndim == 2 else v / w for w, v in each])

    def both_sides(self, pairs: Pairs, values: np.ndarray) -> np.ndarray:
        """(k, pair): W T W at these pairs, for graphs T (k, pair)."""
        (rows, cols), left, right = pairs.ends, self.matrices[0], self.matrices[-1]
        if left.ndim == 1:
            return values * (left[rows] * right[cols])
        products = (left @ _squares(pairs, values) @ right).reshape(len(values), -1)
        return products.take(rows.astype(np.intp) * pairs.n_vertices + cols, axis=1)

    def _by_side(self, vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return zip(self.matrices, _parts(vectors, len(self.matrices)), strict=True)


def _is_dense(pairs: Pairs) -> bool:
    n = pairs.n_vertices
    return n <= MOST_VERTICES or 4 * len(pairs) > n_pairs(n, pairs.directed)


def _squares(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    shape, packed = (pairs.n_vertices, pairs.directed), values.astype(np.float32, copy=False)
    if len(pairs) < n_pairs(*shape):
        packed = np.zeros((len(values), n_pairs(*shape)), np.float32)
        packed[:, pairs.ids] = values
    return unpack(packed, *shape)


def _sides(pairs: Pairs, values: np.ndarray) -> list[np.ndarray]:
    """The matrices (k, vertex, vertex) and, if they are directed, their transposes."""
    matrices = _squares(pairs, values)
    return [matrices, matrices.mT] if pairs.directed else [matrices]


def _times(sides: list[np.ndarray], vectors: np.ndarray) -> np.ndarray:
    halves = reversed(_parts(vectors, len(sides)))
    return np.hstack([(a @ v[..., None])[..., 0] for a, v in zip(sides, halves, strict=True)])


def _parts(vectors: np.ndarray, count: int) -> list[np.ndarray]:
    """Each side of stacked vectors. `np.split` takes as long as a product with a few of them."""
    n = vectors.shape[-1] // count
    return [vectors[..., side * n : (side + 1) * n] for side in range(count)]
