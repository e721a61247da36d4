"""Graphs that a solver makes and holds itself, with the products that the loss needs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import (
    SMALL_PRODUCT,
    Operator,
    Vectors,
    multiply_each,
    thin_product,
)
from jointembed.graphs.space import PairSpace

# From so many vectors on, multiplying by whole matrices repays the copy that BLAS makes of each.
_MANY_VECTORS = 32
# The multiplications in one thread's turn. More need fewer calls, and share out less evenly.
_TERMS_IN_PART = 2**23


@dataclass(frozen=True, eq=False)
class FullMatrices(Operator):
    """A few matrices written out, for which one product gives both the forms and their gradient."""

    matrices: np.ndarray  # (graph, row, col)
    space: PairSpace
    threads: int = 1

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        rows, products = vectors.derived(self._products)
        return (products @ rows[:, :, None])[:, :, 0].T.astype(float)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        _, products = vectors.derived(self._products)
        rows = np.ascontiguousarray(coefficients.T, self.matrices.dtype)
        return (rows[:, None, :] @ products)[:, 0].T.astype(float, "C")

    def _products(self, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
        """The vectors as rows (k, vertex), and every A_i h_k as (k, graph, vertex)."""
        rows = np.ascontiguousarray(vectors.values.T, self.matrices.dtype)
        n_vectors, length = rows.shape
        products = np.empty((n_vectors, len(self.matrices), length), rows.dtype)
        # The parts do not depend on the threads, and so neither do the bits.
        size = max(1, _TERMS_IN_PART // (self.matrices[0].size * max(n_vectors, 4)))
        parts = [slice(start, start + size) for start in range(0, len(self.matrices), size)]

        def fill(some_parts: list[slice]) -> None:
            for part in some_parts:
                self._multiply(rows, self.matrices[part], products[:, part].swapaxes(0, 1))

        threads = min(self.threads, len(parts) // 2)
        if threads < 2:
            fill(parts)
            return rows, products
        with ThreadPoolExecutor(threads - 1) as pool:
            others = [pool.submit(fill, parts[first::threads]) for first in range(1, threads)]
            fill(parts[::threads])  # this thread takes a share too
            for other in others:
                other.result()
        return rows, products

    def _multiply(self, rows: np.ndarray, matrices: np.ndarray, out: np.ndarray) -> None:
        """Write each matrix times each of the `rows` (k, vertex) to `out` (graph, k, vertex)."""
        count, n_rows, n_cols = matrices.shape
        # A symmetric matrix can be multiplied from either side. From the left, BLAS would copy each
        # matrix for these few vectors, unless the product is small.
        thin = len(rows) < _MANY_VECTORS and len(rows) * n_rows * n_cols > SMALL_PRODUCT
        if thin or not self.space.symmetric:
            columns = np.ascontiguousarray(rows[:, -n_cols:].T)
            tall = thin_product(matrices.reshape(-1, n_cols), columns)
            out[:, :, :n_rows] = tall.reshape(count, n_rows, -1).mT
        if not thin or not self.space.symmetric:
            np.matmul(rows[:, :n_rows], matrices, out=out[:, :, -n_cols:])


@dataclass(frozen=True, eq=False)
class SingleEdges(Operator):
    """A graph for each pair of a space, which has only that edge, with its one of the `weights`."""

    pairs: Pairs
    weights: np.ndarray

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        return (self.weights * self.pairs.multiplicity)[:, None] * self.pairs.outer(vectors.values)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        return multiply_each(coefficients.T * self.weights, vectors, self.pairs.space)
