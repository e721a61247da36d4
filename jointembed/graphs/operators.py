"""Graphs that a solver makes and holds itself, with the products that the loss needs."""

from dataclasses import dataclass

import numpy as np

from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import Operator, Vectors, each_times, thin_product
from jointembed.graphs.triangle import unpack


@dataclass(frozen=True, eq=False)
class SquareMatrices(Operator):
    """A few full matrices, for which one product gives both the forms and their gradient."""

    squares: np.ndarray  # (graph, row, col)
    directed: bool = False

    @classmethod
    def of_mixes(cls, mixes: np.ndarray, n: int, directed: bool = False) -> "SquareMatrices":
        return cls(unpack(mixes, n, directed), directed)

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        images = vectors.derived(self._images)
        columns = np.ascontiguousarray(vectors.values, images.dtype).T[:, :, None]
        return (images @ columns)[:, :, 0].T.astype(float)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(coefficients.T, self.squares.dtype)
        return (rows[:, None, :] @ vectors.derived(self._images))[:, 0].T.astype(float)

    def _images(self, vectors: Vectors) -> np.ndarray:
        """(k, graph, vertex): A_i h_k."""
        count, n, _ = self.squares.shape
        columns = np.ascontiguousarray(vectors.values, self.squares.dtype)
        images = thin_product(self.squares.reshape(count * n, n), columns[-n:])
        images = images.reshape(count, n, -1)
        if self.directed:
            images = np.hstack([images, self.squares.mT @ columns[:n]])
        return np.ascontiguousarray(images.transpose(2, 0, 1))


@dataclass(frozen=True, eq=False)
class SingleEdges(Operator):
    """A graph for each of all `pairs`, with that one edge."""

    pairs: Pairs
    weights: np.ndarray

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        return (self.weights * self.pairs.multiplicity)[:, None] * self.pairs.outer(vectors.values)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        return each_times(coefficients.T * self.weights, vectors, self.pairs.directed)
