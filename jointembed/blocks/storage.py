"""The two ways to hold undirected graphs. In both, NaN marks a missing pair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from jointembed.blocks.pairs import n_pairs, pair_index, pair_vertices, triangle, unpack


@dataclass(frozen=True, eq=False)
class DenseBlock:
    """Packed upper triangles."""

    weights: np.ndarray  # (graph, pair)
    n_vertices: int

    @classmethod
    def concatenate(cls, blocks: Sequence["DenseBlock"]) -> "DenseBlock":
        return cls(np.concatenate([block.weights for block in blocks]), blocks[0].n_vertices)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes

    def take(self, positions: np.ndarray) -> "DenseBlock":
        return DenseBlock(self.weights[positions], self.n_vertices)

    def reordered(self, order: np.ndarray) -> "DenseBlock":
        """The graphs whose vertex k is this block's vertex `order[k]`."""
        rows, cols = (order[ends] for ends in triangle(len(order)))
        pairs = pair_index(np.minimum(rows, cols), np.maximum(rows, cols), self.n_vertices)
        return DenseBlock(self.weights.take(pairs, axis=1), len(order))

    def table(self) -> np.ndarray:
        """A row for each graph and a column for each pair."""
        return self.weights

    def squares(self) -> np.ndarray:
        """The symmetric matrices, (graph, row, col)."""
        return unpack(self.weights, self.n_vertices)

    def matrices(self) -> Iterator[np.ndarray]:
        return (unpack(packed, self.n_vertices) for packed in self.weights)

    def to_dense(self) -> "DenseBlock":
        return self

    def to_sparse(self) -> "SparseBlock":
        return SparseBlock.from_table(sp.csr_array(self.weights), self.n_vertices)


@dataclass(frozen=True, eq=False)
class SparseBlock:
    """Edges with row ≤ col, each once, sorted by graph, row and column."""

    offsets: np.ndarray  # graph i has the edges offsets[i]:offsets[i + 1]
    rows: np.ndarray  # int32
    cols: np.ndarray  # int32
    weights: np.ndarray
    n_vertices: int

    @classmethod
    def from_table(cls, table: sp.csr_array, n_vertices: int) -> "SparseBlock":
        """From a (graph, pair) array without duplicates."""
        table.sort_indices()
        rows, cols = (ends.astype(np.int32) for ends in pair_vertices(table.indices, n_vertices))
        return cls(table.indptr.astype(np.int64), rows, cols, table.data, n_vertices)

    @classmethod
    def from_edges(
        cls, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, n_vertices: int
    ) -> "SparseBlock":
        """One graph, from each of its edges once, in any order and direction."""
        rows, cols = np.minimum(rows, cols), np.maximum(rows, cols)
        order = np.argsort(pair_index(rows, cols, n_vertices))
        rows, cols = rows[order].astype(np.int32), cols[order].astype(np.int32)
        return cls(np.array([0, len(order)]), rows, cols, weights[order], n_vertices)

    @classmethod
    def concatenate(cls, blocks: Sequence["SparseBlock"]) -> "SparseBlock":
        counts = np.concatenate([[0], *(np.diff(block.offsets) for block in blocks)])
        return cls(
            np.cumsum(counts),
            np.concatenate([block.rows for block in blocks]),
            np.concatenate([block.cols for block in blocks]),
            np.concatenate([block.weights for block in blocks]),
            blocks[0].n_vertices,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.rows.nbytes + self.cols.nbytes + self.weights.nbytes

    def owners(self) -> np.ndarray:
        """The graph of each edge."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def only(self, kept: np.ndarray) -> "SparseBlock":
        """The edges where `kept` is true."""
        if kept.all():
            return self
        offsets = np.concatenate([[0], np.cumsum(kept)])[self.offsets]
        edges = self.rows[kept], self.cols[kept], self.weights[kept]
        return SparseBlock(offsets, *edges, self.n_vertices)

    def take(self, positions: np.ndarray) -> "SparseBlock":
        counts = np.diff(self.offsets)[positions]
        offsets = np.concatenate([[0], np.cumsum(counts)])
        at = np.arange(offsets[-1]) + np.repeat(self.offsets[positions] - offsets[:-1], counts)
        return SparseBlock(offsets, self.rows[at], self.cols[at], self.weights[at], self.n_vertices)

    def reordered(self, order: np.ndarray) -> "SparseBlock":
        """The graphs whose vertex k is this block's vertex `order[k]`, a permutation."""
        new_position = np.argsort(order)
        rows, cols = new_position[self.rows], new_position[self.cols]
        moved = SparseBlock(
            self.offsets,
            np.minimum(rows, cols),
            np.maximum(rows, cols),
            self.weights.copy(),
            self.n_vertices,
        )
        return SparseBlock.from_table(moved.table(), self.n_vertices)

    def table(self) -> sp.csr_array:
        """A row for each graph and a column for each pair."""
        pairs = pair_index(self.rows, self.cols, self.n_vertices)
        shape = len(self), n_pairs(self.n_vertices)
        return sp.csr_array((self.weights, pairs, self.offsets), shape=shape)

    def matrices(self) -> Iterator[sp.csr_array]:
        shape = self.n_vertices, self.n_vertices
        for edges in map(slice, self.offsets[:-1], self.offsets[1:]):
            upper = sp.coo_array((self.weights[edges], (self.rows[edges], self.cols[edges])), shape)
            yield (upper + sp.triu(upper, k=1).T).tocsr()

    def to_dense(self) -> DenseBlock:
        return DenseBlock(self.table().toarray(), self.n_vertices)

    def to_sparse(self) -> "SparseBlock":
        return self
