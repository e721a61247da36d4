"""Products on large dense graphs, a few rows at a time, so that no graph is written out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jointembed.graphs.products import PackedBlock, Vectors, float32_scale, thin_product

# A strip of so many entries stays in a core's own cache. Larger ones need fewer calls.
_STRIP_ENTRIES = 2**18
# A strip has at least so many rows, even beyond the cache, or its products would be too thin.
_FEWEST_ROWS = 8


class _Strip(NamedTuple):
    """Some rows of every matrix. `rows` and `cols` say which part of a vector each axis meets."""

    rows: slice
    cols: slice
    weights: np.ndarray  # (graph, row, col)

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """(graph, row, k): each graph's strip times the same `vectors` (vertex, k)."""
        n_graphs, n_rows, n_cols = self.weights.shape
        products = thin_product(self.weights.reshape(-1, n_cols), vectors[self.cols])
        return products.reshape(n_graphs, n_rows, -1)


class StripBlock(PackedBlock):
    """A dense block whose products need nothing more with a value for each pair.

    A symmetric graph is U + Uᵀ, for its upper triangle U with half its diagonal. So is the dilation
    of any other graph, with U = [[0, A], [0, 0]]. The strips are those of U, and each product uses
    a strip once as it is and once transposed.
    """

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        h = vectors.derived(_in_float32)
        forms = np.zeros((len(self._table), h.shape[1]))
        for strip in self._strips():
            forms += (strip.times(h) * h[strip.rows]).sum(axis=1)
        return 2 * forms

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        h = vectors.derived(_in_float32)
        scale = float32_scale(coefficients)
        scaled = (coefficients[:, None] / scale).astype(np.float32)  # (graph, 1, k)
        total = np.zeros_like(h)
        for strip in self._strips():
            total[strip.rows] += (strip.times(h) * scaled).sum(axis=0)
            # One product sums over both the graphs and the rows.
            weighted = (scaled * h[strip.rows]).reshape(-1, h.shape[1])
            total[strip.cols] += thin_product(strip.weights.reshape(len(weighted), -1).T, weighted)
        return total * np.float64(scale)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        v = basis.derived(_in_float32)
        cores = np.zeros((len(self._table[graphs]), v.shape[1], v.shape[1]))
        for strip in self._strips(graphs):
            cores += v[strip.rows].T @ strip.times(v)
        return cores + cores.mT if self._space.symmetric else cores

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        once = self._each_graph_times(vectors.derived(_in_float32)[None])
        twice = self._each_graph_times(once / np.float32(self._scale))
        return twice.sum(axis=0, dtype=float) * self._scale

    def _each_graph_times(self, vectors: np.ndarray) -> np.ndarray:
        """(graph, vertex, k): each graph times its own `vectors`, or all times the only ones."""
        products = np.zeros((len(self._table), *vectors.shape[1:]), np.float32)
        for rows, cols, weights in self._strips():
            products[:, rows] += weights @ vectors[:, cols]
            products[:, cols] += weights.mT @ vectors[:, rows]
        return products

    def _strips(self, graphs: slice = slice(None)) -> Iterator[_Strip]:
        table, space = self._table[graphs], self._space
        n_rows, n_cols = space.shape
        height = max(_STRIP_ENTRIES // (len(table) * n_cols), _FEWEST_ROWS)
        row_starts = space.loop_ids().tolist()
        for top in range(0, n_rows, height):
            rows = slice(top, min(top + height, n_rows))
            if space.symmetric:
                weights = _triangle_rows(table, row_starts[rows], width=n_cols - top)
                yield _Strip(rows, slice(top, None), weights)
            else:
                weights = np.ascontiguousarray(table.reshape(-1, n_rows, n_cols)[:, rows])
                yield _Strip(rows, slice(space.column_offset, None), weights)


def _triangle_rows(table: np.ndarray, row_starts: list[int], width: int) -> np.ndarray:
    """(graph, row, col): consecutive rows of U, from the first one's diagonal to the right."""
    height = len(row_starts)
    strip = np.empty((len(table), height, width), np.float32)
    strip[:, :, :height] = 0
    for row, start in enumerate(row_starts):
        strip[:, row, row:] = table[:, start : start + width - row]
    diagonal = np.arange(height)
    strip[:, diagonal, diagonal] /= 2
    return strip


def _in_float32(vectors: Vectors) -> np.ndarray:
    return np.ascontiguousarray(vectors.values, np.float32)
