"""Graphs given by their values on some pairs, as matrices, and whitening those.

Noise is correlated between pairs that share a vertex. With C = Σ_i Z_i Z_i, a power of C on both
sides of a matrix takes that correlation out.
"""

from collections.abc import Callable
from dataclasses import dataclass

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


def incidence(pairs: Pairs) -> sp.csr_array:
    """(pair, vertex): multiplying by it gives the sums of a graph's rows."""
    ends = np.column_stack(pairs.ends).ravel()
    entries = np.ones(len(ends), np.float32), ends, np.arange(0, len(ends) + 1, 2)
    return sp.csr_array(entries, (len(pairs), pairs.n_vertices))


def multiplier(pairs: Pairs, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """For graphs (k, pair): the function that multiplies each by its row of (k, vertex)."""
    if _is_dense(pairs):
        matrices = _squares(pairs, values)
        return lambda vectors: (matrices @ vectors[..., None])[..., 0]
    n, size = pairs.n_vertices, len(values) * pairs.n_vertices
    rows, cols = ((np.arange(0, size, n)[:, None] + ends).ravel() for ends in pairs.ends)
    upper = sp.csr_array((values.ravel(), (rows, cols)), (size, size))
    return lambda vectors: (upper @ vectors.ravel() + vectors.ravel() @ upper).reshape(-1, n)


def vertex_covariance(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    """These graphs' (k, pair) share of C: (vertex, vertex), or only the diagonal (vertex,)."""
    if pairs.n_vertices > MOST_VERTICES:
        return (values**2).sum(axis=0) @ incidence(pairs)
    rows = _squares(pairs, values).reshape(-1, pairs.n_vertices)
    return rows.T @ rows


@dataclass(frozen=True, eq=False)
class Whitening:
    """W = C^(−1/2)."""

    matrix: np.ndarray  # (vertex, vertex), or only the diagonal
    # The expected trace of Z W Z W, if rows and columns of Z are correlated separately.
    trace: float

    @classmethod
    def of(cls, covariance: np.ndarray) -> "Whitening":
        values, vectors = np.linalg.eigh(covariance) if covariance.ndim == 2 else (covariance, None)
        total = values.sum() or 1
        roots = (values.clip(min=0) + _FLOOR * total / len(values)) ** -0.5
        matrix = roots if vectors is None else vectors * roots @ vectors.T
        return cls(matrix.astype(np.float32), (values @ roots) ** 2 / total)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """W times each row of (k, vertex)."""
        return vectors @ self.matrix if self.matrix.ndim == 2 else vectors * self.matrix

    def undo(self, vector: np.ndarray) -> np.ndarray:
        full = self.matrix.ndim == 2
        return np.linalg.solve(self.matrix, vector) if full else vector / self.matrix

    def both_sides(self, pairs: Pairs, values: np.ndarray) -> np.ndarray:
        """(k, pair): W T W at these pairs, for graphs T (k, pair)."""
        rows, cols = pairs.ends
        if self.matrix.ndim == 1:
            return values * (self.matrix[rows] * self.matrix[cols])
        products = (self.matrix @ _squares(pairs, values) @ self.matrix).reshape(len(values), -1)
        return products.take(rows.astype(np.intp) * pairs.n_vertices + cols, axis=1)


def _is_dense(pairs: Pairs) -> bool:
    return pairs.n_vertices <= MOST_VERTICES or 4 * len(pairs) > n_pairs(pairs.n_vertices)


def _squares(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    n, packed = pairs.n_vertices, values.astype(np.float32, copy=False)
    if len(pairs) < n_pairs(n):
        packed = np.zeros((len(values), n_pairs(n)), np.float32)
        packed[:, pairs.ids] = values
    return unpack(packed, n)
