"""The missing pairs of a block, and what a fit must subtract or fill in for them."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from jointembed.blocks.pairs import multiplicity, pair_vertices
from jointembed.blocks.storage import SparseBlock


@dataclass(frozen=True, eq=False)
class Gaps:
    pairs: np.ndarray  # the pairs that any graph of the block lacks
    mask: sp.csr_array  # (graph, those pairs): 1 where the graph lacks it
    n_vertices: int

    @classmethod
    def of(cls, missing: sp.csr_array, n_vertices: int) -> "Gaps":
        """From a (graph, pair) array whose stored entries are the missing ones."""
        pairs, columns = np.unique(missing.indices, return_inverse=True)
        entries = np.ones(len(columns)), columns.astype(np.int32), missing.indptr.astype(np.int32)
        return cls(pairs, sp.csr_array(entries, (missing.shape[0], len(pairs))), n_vertices)

    @property
    def nbytes(self) -> int:
        return self.pairs.nbytes + 12 * self.mask.nnz

    def counts(self) -> SparseBlock:
        """One graph that counts, for each pair, the graphs that lack it."""
        rows, cols = (ends.astype(np.int32) for ends in self._ends())
        counts = self.mask.sum(axis=0)
        return SparseBlock(np.array([0, len(rows)]), rows, cols, counts, self.n_vertices)

    def gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """(graph, k, l): the inner product of h_k h_kᵀ and g_l g_lᵀ on each graph's gaps."""
        weighted = self._outer(left) * multiplicity(*self._ends())[:, None]
        outer = self._outer(right)
        return np.stack([self.mask @ (outer * column[:, None]) for column in weighted.T], axis=1)

    def fitted(self, vectors: np.ndarray, loadings: np.ndarray, mix: np.ndarray) -> np.ndarray:
        """(k, those pairs): Σ_i mix_ik times graph i's fitted values on its gaps."""
        graphs = np.repeat(np.arange(len(loadings)), np.diff(self.mask.indptr))
        values = np.zeros(self.mask.nnz)
        for loading, outer in zip(loadings.T, self._outer(vectors).T, strict=True):
            values += loading[graphs] * outer[self.mask.indices]
        fill = sp.csr_array((values, self.mask.indices, self.mask.indptr), self.mask.shape)
        return mix.T @ fill

    def multiply(self, graphs: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """(vertex, k): graph k, given on these pairs, times vector k."""
        rows, cols = self._ends()
        n = self.n_vertices
        halves = graphs * (multiplicity(rows, cols) / 2)
        images = [
            np.bincount(rows, half * h[cols], n) + np.bincount(cols, half * h[rows], n)
            for half, h in zip(halves, vectors.T, strict=True)
        ]
        return np.stack(images, axis=1)

    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        return pair_vertices(self.pairs, self.n_vertices)

    def _outer(self, vectors: np.ndarray) -> np.ndarray:
        rows, cols = self._ends()
        return vectors[rows] * vectors[cols]
