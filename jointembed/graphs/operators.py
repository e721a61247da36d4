"""Graphs that a solver makes and holds itself, with the products that the loss needs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import Operator, Vectors, each_times, thin_product

_SMALL_PRODUCT = 10**6
_MANY_ROWS = 32
_TERMS_IN_PART = 2**23


@dataclass(frozen=True, eq=False)
class SquareMatrices(Operator):
    """A few full matrices, for which one product gives both the forms and their gradient."""

    squares: np.ndarray  # (graph, row, col)
    directed: bool = False
    threads: int = 1

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        rows, images = vectors.derived(self._images)
        return (images @ rows[:, :, None])[:, :, 0].T.astype(float)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(coefficients.T, self.squares.dtype)
        return (rows[:, None, :] @ vectors.derived(self._images)[1])[:, 0].T.astype(float, "C")

    def _images(self, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
        """The vectors as rows, and (k, graph, vertex): A_i h_k."""
        rows = np.ascontiguousarray(vectors.values.T, self.squares.dtype)
        images = np.empty((len(rows), len(self.squares), len(rows.T)), rows.dtype)
        # The parts do not depend on the threads, and so neither do the bits.
        size = max(1, _TERMS_IN_PART // (self.squares[0].size * max(len(rows), 4)))
        parts = [slice(start, start + size) for start in range(0, len(self.squares), size)]

        def fill(some: list[slice]) -> None:
            for part in some:
                self._multiply(rows, self.squares[part], images[:, part].swapaxes(0, 1))

        if (threads := min(self.threads, len(parts) // 2)) < 2:
            fill(parts)
            return rows, images
        with ThreadPoolExecutor(threads - 1) as pool:
            others = pool.map(fill, [parts[at::threads] for at in range(1, threads)])
            fill(parts[::threads])
            list(others)
        return rows, images

    def _multiply(self, rows: np.ndarray, squares: np.ndarray, out: np.ndarray) -> None:
        count, n, _ = squares.shape
        # BLAS would copy each matrix for these few rows, unless the product is small.
        thin = len(rows) < _MANY_ROWS and len(rows) * n * n > _SMALL_PRODUCT
        if thin or self.directed:
            tall = thin_product(squares.reshape(-1, n), np.ascontiguousarray(rows[:, -n:].T))
            out[:, :, :n] = tall.reshape(count, n, -1).mT
        if not thin or self.directed:
            np.matmul(rows[:, :n], squares, out=out[:, :, -n:])


@dataclass(frozen=True, eq=False)
class SingleEdges(Operator):
    """A graph for each of all `pairs`, with that one edge."""

    pairs: Pairs
    weights: np.ndarray

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        return (self.weights * self.pairs.multiplicity)[:, None] * self.pairs.outer(vectors.values)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        return each_times(coefficients.T * self.weights, vectors, self.pairs.directed)
