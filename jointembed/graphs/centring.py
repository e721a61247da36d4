"""Subtracting the mean graph M from every graph.

A dense block has it subtracted from its weights. A sparse block would fill up, so it is left as it
is, and M's share is subtracted from each of its products.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import Measures, PackedBlock, PreparedBlock, Vectors

# Gives a block its products. A block that has been centred comes with its earlier total weights.
WithProducts = Callable[..., PackedBlock]


@dataclass(frozen=True, eq=False)
class Centring:
    """Subtracts one `mean` from every block. It keeps the forms of the mean that they share."""

    mean: SparseBlock
    with_products: WithProducts

    def __call__(self, block: Block, missing: np.ndarray | None) -> PreparedBlock:
        """The block less the mean, with the products of a fit.

        `block` has 0 where the mask `missing` is true, and so has the result.
        """
        totals = block.sum_by_graph(block.weights)
        if isinstance(block, DenseBlock):
            # At once and in the stored precision, so that a large mean costs no digits.
            np.subtract(block.weights, self.dense_mean, out=block.weights)
            if missing is not None:
                block.weights[missing] = 0
            return self.with_products(block, totals)
        if missing is not None:  # these become 0 once the mean is subtracted
            block.weights[missing] = self.mean.at(block.pairs[missing])
        return CentredBlock(self.with_products(block, totals), self)

    @cached_property
    def dense_mean(self) -> np.ndarray:
        """(pair,): the mean of every pair."""
        return self.mean.to_dense().weights[0]

    @cached_property
    def energy(self) -> np.ndarray:
        return self.mean.sums_of_squares()

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        return self._operator.quadratic_forms(vectors)

    def products(self, vectors: Vectors) -> np.ndarray:
        return self._operator.weighted_products(vectors, np.ones((1, vectors.values.shape[1])))

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        return self._operator.squared_products(vectors)

    def cores(self, basis: Vectors) -> np.ndarray:
        return self._operator.cores(basis, slice(0, 1))

    @cached_property
    def _operator(self) -> PackedBlock:
        return self.with_products(self.mean)


@dataclass(frozen=True, eq=False)
class CentredBlock(PreparedBlock):
    """Wraps a sparse block, and subtracts the mean graph's share from each of its products."""

    inner: PackedBlock
    centring: Centring

    @property
    def nbytes(self) -> int:  # type: ignore[override]
        return self.inner.nbytes

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        return self.inner.quadratic_forms(vectors) - vectors.derived(self.centring.quadratic_forms)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        products = self.inner.weighted_products(vectors, coefficients)
        return products - vectors.derived(self.centring.products) * coefficients.sum(axis=0)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        return self.inner.cores(basis, graphs) - basis.derived(self.centring.cores)

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        """Over all graphs, Σ (A_i - M)² is Σ A_i² - m M²."""
        of_mean = vectors.derived(self.centring.squared_products).astype(float)
        return self.inner.squared_products(vectors) - len(self.inner.explicit()) * of_mean

    def matrix(self, position: int) -> Any:
        return self.inner.matrix(position)

    def mix(self, coefficients: np.ndarray) -> np.ndarray:
        mixes = np.outer(-coefficients.sum(axis=0), self.centring.dense_mean)
        return np.add(mixes, self.inner.mix(coefficients), out=mixes)

    def measure(self) -> Measures:
        """‖A − M‖² = ‖A‖² − 2 ⟨A, M⟩ + ‖M‖²."""
        measures = self.inner.measure()
        block = self.inner.explicit().to_sparse()
        with_mean = block.inner_products(self.centring.mean.at(block.pairs))
        energy = measures.energy - 2 * with_mean + self.centring.energy
        return measures._replace(energy=np.maximum(energy, 0))

    def pair_squares(self) -> np.ndarray:
        block, mean = self.inner.explicit(), self.centring.dense_mean
        sums = block.graph_sum().to_dense().weights[0]
        return self.inner.pair_squares() - 2 * mean * sums + len(block) * mean**2

    def columns(self, pairs: Pairs) -> Any:
        from scipy.sparse.linalg import aslinearoperator as operator  # slow to import

        table, mean = self.inner.columns(pairs), self.centring.mean.at(pairs)
        return operator(table) - operator(np.ones((table.shape[0], 1))) @ operator(mean[None])

    def explicit(self) -> Block:
        raise InputError("This method would make centred sparse graphs dense. Leave out --center.")
