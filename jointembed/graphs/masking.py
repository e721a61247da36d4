"""Leaving missing pairs out of a fit.

A block holds 0 at its missing pairs, so its products are sums over the observed ones. Each graph's
Gram matrix then loses the missing pairs' share, which `missing_gram` gives. For the gradient, the
missing pairs are `imputed` with their fitted values, at which they have no residual.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block, SparseBlock
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.products import Measures, PackedBlock, PreparedBlock, Vectors


@dataclass(frozen=True, eq=False)
class MaskedBlock(PreparedBlock):
    """Wraps a block that has 0 at its missing pairs."""

    inner: PreparedBlock
    pairs: Pairs  # that any graph of the block lacks
    mask: sp.csr_array  # (graph, those pairs): 1 where the graph lacks it
    fill: sp.csr_array | None = None  # like the mask, with the imputed values

    @classmethod
    def of(cls, inner: PreparedBlock, missing: Block) -> "MaskedBlock":
        """`missing` has an edge at each missing pair."""
        table = sp.csr_array(missing.columns())
        ids, columns = np.unique(table.indices, return_inverse=True)
        entries = np.ones(len(columns)), columns.astype(np.int32), table.indptr.astype(np.int32)
        mask = sp.csr_array(entries, (len(missing), len(ids)))
        return cls(inner, Pairs(ids, missing.space), mask)

    @property
    def nbytes(self) -> int:  # type: ignore[override]
        # Each pair has an id and two ends, and each entry of the mask a value and a column.
        return self.inner.nbytes + 3 * self.pairs.ids.nbytes + 12 * self.mask.nnz

    def missing_gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        weighted = self.pairs.outer(left) * self.pairs.multiplicity[:, None]
        outer = self.pairs.outer(right)
        return np.stack([self.mask @ (outer * column[:, None]) for column in weighted.T], axis=1)

    def imputed(self, components: np.ndarray, loadings: np.ndarray) -> "MaskedBlock":
        mask = self.mask
        values = np.zeros(mask.nnz)
        graphs = np.repeat(np.arange(len(loadings)), np.diff(mask.indptr))
        for loading, outer in zip(loadings.T, self.pairs.outer(components).T, strict=True):
            values += loading[graphs] * outer[mask.indices]
        return replace(self, fill=sp.csr_array((values, mask.indices, mask.indptr), mask.shape))

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        """Over the observed pairs, as `measure` is."""
        return self.inner.quadratic_forms(vectors)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        products = self.inner.weighted_products(vectors, coefficients)
        if self.fill is None:
            return products
        rows, cols = self.pairs.stacked_ends
        n = len(vectors.values)
        # Each pair is used from both its ends, so a self-loop gets half its weight each time.
        mixes = (coefficients.T @ self.fill) * np.where(rows == cols, 0.5, 1)
        of_imputed = [
            np.bincount(rows, mix * h[cols], n) + np.bincount(cols, mix * h[rows], n)
            for mix, h in zip(mixes, vectors.values.T, strict=True)
        ]
        return products + np.stack(of_imputed, axis=1)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        cores = self.inner.cores(basis, graphs)
        if self.fill is None:
            return cores
        fill = self.fill[graphs]
        rows, cols = (ends[fill.indices] for ends in self.pairs.ends)
        filled = SparseBlock(fill.indptr, rows, cols, fill.data, self.pairs.space)
        return cores + PackedBlock(filled).cores(basis, slice(0, len(filled)))

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        """With 0 at the missing pairs."""
        return self.inner.squared_products(vectors)

    def matrix(self, position: int) -> Any:
        return self.inner.matrix(position)

    def mix(self, coefficients: np.ndarray) -> np.ndarray:
        mixes = self.inner.mix(coefficients)
        if self.fill is not None:
            mixes[:, self.pairs.ids] += coefficients.T @ self.fill
        return mixes

    def measure(self) -> Measures:
        return self.inner.measure()._replace(missing=np.diff(self.mask.indptr))

    def pair_squares(self) -> np.ndarray:
        raise InputError("--debias cannot be used on graphs with missing pairs. Leave it out.")

    def columns(self, pairs: Pairs) -> Any:
        return self.explicit()

    def explicit(self) -> Block:
        raise InputError("A baseline cannot leave out missing pairs (NaN). Use joint or greedy.")
