"""Graphs that a solver makes and holds itself, with the products that the loss needs."""

from dataclasses import dataclass

import numpy as np

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import Operator, Vectors, each_times, thin_product
from jointembed.graphs.triangle import unpack

_SMALL_PRODUCT = 10**6
_MANY_ROWS = 48


@dataclass(frozen=True, eq=False)
class SquareMatrices(Operator):
    """A few full matrices, for which one product gives both the forms and their gradient."""

    squares: np.ndarray  # (graph, row, col)
    directed: bool = False

    @classmethod
    def of_mixes(cls, mixes: np.ndarray, n: int, directed: bool = False) -> "SquareMatrices":
        return cls(unpack(mixes, n, directed), directed)

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        rows, images = vectors.derived(self._images)
        return (images @ rows[:, :, None])[:, :, 0].T.astype(float)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(coefficients.T, self.squares.dtype)
        return (rows[:, None, :] @ vectors.derived(self._images)[1])[:, 0].T.astype(float, "C")

    def _images(self, vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
        """The vectors as rows, and (k, graph, vertex): A_i h_k."""
        squares, (count, n, _) = self.squares, self.squares.shape
        rows = np.ascontiguousarray(vectors.values.T, squares.dtype)
        images = np.empty((len(rows), count, len(rows.T)), squares.dtype)
        by_graph = images.swapaxes(0, 1)
        # BLAS would copy each matrix for these few rows, unless the product is small.
        thin = len(rows) < _MANY_ROWS and len(rows) * n * n > _SMALL_PRODUCT
        if thin or self.directed:
            tall = thin_product(squares.reshape(-1, n), np.ascontiguousarray(rows[:, -n:].T))
            by_graph[:, :, :n] = tall.reshape(count, n, -1).mT
        if not thin or self.directed:
            np.matmul(rows[:, :n], squares, out=by_graph[:, :, -n:])
        return rows, images


@dataclass(frozen=True, eq=False)
class SingleEdges(Operator):
    """A graph for each of all `pairs`, with that one edge."""

    pairs: Pairs
    weights: np.ndarray

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        return (self.weights * self.pairs.multiplicity)[:, None] * self.pairs.outer(vectors.values)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        return each_times(coefficients.T * self.weights, vectors, self.pairs.directed)
