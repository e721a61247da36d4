"""Products on large dense graphs, a few rows at a time, so that no graph is written out."""

from collections.abc import Iterator

import numpy as np

from jointembed.graphs.pairs import sides
from jointembed.graphs.products import PackedBlock, Vectors, float32_scale, thin_product
from jointembed.graphs.triangle import diagonal_pairs

_STRIP_ENTRIES = 2**18  # so many stay in a core's own cache
_FEWEST_ROWS = 8


class StripBlock(PackedBlock):
    """A dense block whose products need nothing more with a value for each pair."""

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        single = vectors.derived(_single, self._directed)
        forms = np.zeros((len(self._table), single.shape[2]))
        for rows, cols, strip in self._strips():
            forms += (_images(strip, single[-1, cols]) * single[0, rows]).sum(axis=1)
        return 2 * forms

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        single, scale = vectors.derived(_single, self._directed), float32_scale(coefficients)
        scaled, total = (coefficients[:, None] / scale).astype(np.float32), np.zeros_like(single)
        for rows, cols, strip in self._strips():
            total[0, rows] += (_images(strip, single[-1, cols]) * scaled).sum(axis=0)
            weighted = (scaled * single[0, rows]).reshape(-1, single.shape[2])
            total[-1, cols] += thin_product(strip.reshape(len(weighted), -1).T, weighted)
        return total.reshape(vectors.values.shape) * np.float64(scale)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        single = basis.derived(_single, self._directed)
        cores = np.zeros((len(self._table[graphs]), single.shape[2], single.shape[2]))
        for rows, cols, strip in self._strips(graphs):
            cores += single[0, rows].T @ _images(strip, single[-1, cols])
        return cores if self._directed else cores + cores.mT

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        images = vectors.derived(_single, self._directed)[None]
        images = self._each_times(self._each_times(images) / np.float32(self._scale))
        return images.sum(axis=0, dtype=float).reshape(vectors.values.shape) * self._scale

    def _each_times(self, vectors: np.ndarray) -> np.ndarray:
        """(graph, side, vertex, k): each graph times its own vectors, or all times the same."""
        images = np.zeros((len(self._table), *vectors.shape[1:]), np.float32)
        for rows, cols, strip in self._strips():
            images[:, 0, rows] += strip @ vectors[:, -1, cols]
            images[:, -1, cols] += strip.mT @ vectors[:, 0, rows]
        return images

    def _strips(self, graphs: slice = slice(None)) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Rows, columns and (graph, row, col) of the matrices, or of halves that add up to them.

        An undirected graph is U + Uᵀ, for its upper triangle U with half its diagonal.
        """
        table, n = self._table[graphs], self._stored.n_vertices
        height = max(_STRIP_ENTRIES // (len(table) * n), _FEWEST_ROWS)
        starts = diagonal_pairs(n).tolist()
        for top in range(0, n, height):
            rows = slice(top, min(top + height, n))
            if self._directed:
                yield rows, slice(0, n), np.ascontiguousarray(table.reshape(-1, n, n)[:, rows])
                continue
            strip = np.empty((len(table), rows.stop - top, n - top), np.float32)
            strip[:, :, :height] = 0
            for k, start in enumerate(starts[rows]):
                strip[:, k, k:] = table[:, start : start + n - top - k]
            loops = np.arange(rows.stop - top)
            strip[:, loops, loops] /= 2
            yield rows, slice(top, n), strip


def _single(vectors: Vectors, directed: bool) -> np.ndarray:
    """(side, vertex, k) in float32."""
    return sides(np.ascontiguousarray(vectors.values, np.float32), directed)


def _images(strip: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(graph, row, k)."""
    return thin_product(strip.reshape(-1, len(vectors)), vectors).reshape(*strip.shape[:2], -1)
