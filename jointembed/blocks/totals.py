"""Sums over a block's pairs or graphs, in float64."""

from dataclasses import replace

import numpy as np

from jointembed.blocks import Block, DenseBlock, SparseBlock
from jointembed.blocks.pairs import diagonal_pairs, multiplicity, pair_index

_RUN = 4096


def energies(block: Block) -> np.ndarray:
    """Each graph's sum of squares over its whole matrix."""
    if isinstance(block, SparseBlock):
        return inner_products(block, block.weights)
    loops = block.weights[:, diagonal_pairs(block.n_vertices)]
    return 2 * _row_squares(block.weights) - _row_squares(loops)


def inner_products(block: SparseBlock, other: np.ndarray) -> np.ndarray:
    """Each graph's inner product with the weights `other`, given on the same edges."""
    terms = block.weights.astype(float) * other * multiplicity(block.rows, block.cols)
    return np.bincount(block.owners(), terms, len(block))


def total_weights(block: Block) -> np.ndarray:
    """Each graph's sum of weights over unordered pairs."""
    if isinstance(block, SparseBlock):
        return np.bincount(block.owners(), block.weights, len(block))
    return block.weights.sum(axis=1).astype(float)


def weights_at(graph: SparseBlock, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """One graph's weights at the given pairs."""
    if not len(graph.weights):
        return np.zeros(len(rows))
    wanted = pair_index(rows, cols, graph.n_vertices)
    stored = pair_index(graph.rows, graph.cols, graph.n_vertices)
    at = np.searchsorted(stored, wanted).clip(max=len(stored) - 1)
    return np.where(stored[at] == wanted, graph.weights[at], 0)


def graph_sum(block: Block) -> "np.ndarray | EdgeSum":
    """The sum of a block's graphs, in a form that adds up across blocks."""
    if isinstance(block, DenseBlock):
        return block.weights.sum(axis=0, dtype=float)
    return EdgeSum(replace(block, weights=block.weights.astype(float)))


class EdgeSum:
    """A running sum of sparse graphs. Merging only as it doubles keeps the cost near linear."""

    def __init__(self, block: SparseBlock) -> None:
        self._parts = [block]
        self.graph()

    def __iadd__(self, other: "EdgeSum") -> "EdgeSum":
        self._parts = [*self._parts, *other._parts]
        merged, *waiting = (len(part.weights) for part in self._parts)
        if sum(waiting) > merged:
            self.graph()
        return self

    def graph(self) -> SparseBlock:
        edges = SparseBlock.concatenate(self._parts)
        table = replace(edges, offsets=edges.offsets[[0, -1]]).table()
        table.sum_duplicates()
        self._parts = [SparseBlock.from_table(table, edges.n_vertices)]
        return self._parts[0]


def _row_squares(table: np.ndarray) -> np.ndarray:
    """Short runs in the table's own type, which is four times as fast, unless they overflow."""
    runs = np.split(table, range(_RUN, table.shape[1], _RUN), axis=1)
    with np.errstate(over="ignore"):
        squares = np.sum([np.vecdot(run, run) for run in runs], axis=0, dtype=float)
    if 1e-20 < squares.max() < 1e30:
        return squares
    return np.einsum("ij,ij->i", table, table, dtype=float)
