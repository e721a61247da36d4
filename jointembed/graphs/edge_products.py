"""Products on large sparse graphs, in compiled loops that touch each edge once."""

from collections.abc import Callable

import numba
import numpy as np

from jointembed.graphs.pairs import sides
from jointembed.graphs.products import PackedBlock, Vectors, float32_scale
from jointembed.graphs.simd import LANES, aligned_zeros, filled, fma, load, prefetch, store, times

# The loops take a *run* of so many edges at a time, and add up longer ones in float64.
_RUN = 4096
# Columns come in no order, so their rows are asked for this many edges ahead.
_AHEAD = 24


# Rows, columns, weights, and the share of a self-loop's weight, as edges count in both directions.
Edges = tuple[np.ndarray, np.ndarray, np.ndarray, np.float32]


class EdgeBlock(PackedBlock):
    """A sparse block whose products need nothing with a value for each pair."""

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        panels = vectors.derived(_panels, self._directed)
        forms = np.hstack([_quadratic_forms(*self._edges, panel) for panel in panels])
        return forms[:, : vectors.values.shape[1]]

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        panels, scale = vectors.derived(_panels, self._directed), float32_scale(coefficients)
        scaled, totals = _panels(Vectors(coefficients / scale), False), aligned_zeros(panels.shape)
        for arguments in zip(panels, scaled[:, 0], totals, strict=True):
            _weighted_products(*self._edges, *arguments)
        return _joined(totals, vectors, scale)

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        panels = vectors.derived(_panels, self._directed)
        scaled = np.full((1, LANES), 1 / self._scale, np.float32)
        totals, room = aligned_zeros(panels.shape), aligned_zeros(panels.shape[1:])
        for panel, total in zip(panels, totals, strict=True):
            _squared_products(*self._edges, panel, scaled, total, room)
        return _joined(totals, vectors, self._scale)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        panels, r = basis.derived(_panels, self._directed), basis.values.shape[1]
        offsets, edges = self._edges
        cores = _cores(offsets[graphs.start : graphs.stop + 1], edges, panels)[:, :r, :r]
        return cores if self._directed else cores + cores.mT

    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        offsets, (rows, cols, weights, _) = self._edges
        return _sums(offsets, rows, cols, weights, 1.0 if self._directed else 2.0)

    @property
    def _edges(self) -> tuple[np.ndarray, Edges]:
        block, loop_share = self.explicit().to_sparse(), np.float32(1 if self._directed else 0.5)
        return block.offsets, (block.rows, block.cols, block.weights, loop_share)


def _joined(panels: np.ndarray, vectors: Vectors, scale: float) -> np.ndarray:
    """(vertex, k), as these vectors are."""
    n, k = vectors.values.shape
    joined = panels.transpose(1, 2, 0, 3).reshape(n, -1)[:, :k]
    return joined if scale == 1 else joined * np.float64(scale)


def _panels(vectors: Vectors, directed: bool) -> np.ndarray:
    """(panel, side, vertex, lane): the vectors, `LANES` at a time, padded with zeros."""
    values = sides(vectors.values, directed)
    panels = aligned_zeros((-(-values.shape[2] // LANES), *values.shape[:2], LANES))
    for k, panel in enumerate(panels):
        columns = values[:, :, k * LANES : (k + 1) * LANES]
        panel[:, :, : columns.shape[2]] = columns
    return panels


def compiled(function: Callable) -> Callable:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # Numba found no folder that it can write to: compile in each process
        return numba.njit(function, nogil=True)


@compiled
def _sums(
    offsets: np.ndarray, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, entries: float
) -> tuple[np.ndarray, np.ndarray]:
    """NumPy would copy the block several times. An edge that is no loop has so many `entries`."""
    squares, totals = np.zeros(len(offsets) - 1), np.zeros(len(offsets) - 1)
    for i in range(len(squares)):
        square = total = 0.0
        for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            weight = np.float64(weights[e])
            square += weight * weight * (1.0 if rows[e] == cols[e] else entries)
            total += weight
        squares[i], totals[i] = square, total
    return squares, totals


@compiled
def _quadratic_forms(offsets: np.ndarray, edges: Edges, panel: np.ndarray) -> np.ndarray:
    forms, part = np.zeros((len(offsets) - 1, LANES)), np.empty((1, LANES), np.float32)
    vertices, images = np.empty(_RUN, np.int64), np.empty((_RUN, LANES), np.float32)
    h, g = panel[0], panel[-1]
    for i in range(len(forms)):
        for start in range(offsets[i], offsets[i + 1], _RUN):
            total, stop = filled(0.0), min(start + _RUN, offsets[i + 1])
            for slot in range(_row_products(edges, start, stop, g, vertices, images, 1)):
                total = fma(load(h, vertices[slot]), load(images, slot), total)
            store(part, 0, total)
            for lane in range(LANES):
                forms[i, lane] += 2 * part[0, lane]
    return forms


@compiled
def _cores(offsets: np.ndarray, edges: Edges, panels: np.ndarray) -> np.ndarray:
    """Of the edges as they are stored. A run of edges gives a few rows of A V, for BLAS."""
    count, vertices = len(panels), np.empty(_RUN, np.int64)
    cores = np.zeros((len(offsets) - 1, count * LANES, count * LANES))
    left = np.empty((_RUN * count, LANES), np.float32)  # by vertex, and then by panel
    images = np.empty_like(left)
    for i in range(len(cores)):
        for start in range(offsets[i], offsets[i + 1], _RUN):
            stop = min(start + _RUN, offsets[i + 1])
            for k in range(count):
                h, g = panels[k, 0], panels[k, -1]
                used = _row_products(edges, start, stop, g, vertices, images[k:], count)
                for slot in range(used):
                    store(left, slot * count + k, load(h, vertices[slot]))
            size = used * count
            core = left[:size].reshape(used, -1).T @ images[:size].reshape(used, -1)
            for row in range(len(core)):
                for col in range(len(core)):
                    cores[i, row, col] += core[row, col]
    return cores


@compiled
def _row_products(
    edges: Edges,
    start: int,
    stop: int,
    g: np.ndarray,
    vertices: np.ndarray,
    images: np.ndarray,
    step: int,
) -> int:
    """Fill `vertices` with the rows of a run, and `images[::step]` with those of A g. How many?"""
    rows, cols, weights, loop_share = edges
    total, slot, last = filled(0.0), -1, -1
    for e in range(np.uint64(start), np.uint64(stop)):
        prefetch(g, _ahead(cols, e))
        s, t = rows[e], cols[e]
        weight = weights[e] * loop_share if s == t else weights[e]
        # No branch at the end of a row, which the processor could not foresee.
        total = fma(filled(np.float32(s == last)), total, times(filled(weight), load(g, t)))
        slot += s != last
        vertices[np.uint64(slot)] = last = s
        store(images, slot * step, total)
    return slot + 1


@compiled
def _weighted_products(
    offsets: np.ndarray,
    edges: Edges,
    panel: np.ndarray,
    coefficients: np.ndarray,
    total: np.ndarray,
) -> None:
    rows, cols, weights, loop_share = edges
    h, g, row_total, col_total = panel[0], panel[-1], total[0], total[-1]
    for i in range(len(coefficients)):
        e, stop, coefficient = (
            np.uint64(offsets[i]),
            np.uint64(offsets[i + 1]),
            load(coefficients, i),
        )
        while e < stop:
            s = rows[e]
            own, image = times(coefficient, load(h, s)), filled(0.0)
            while e < stop and rows[e] == s:
                t, later = cols[e], _ahead(cols, e)
                prefetch(g, later)
                prefetch(col_total, later)
                weight = filled(weights[e] * loop_share if s == t else weights[e])
                image = fma(weight, load(g, t), image)
                store(col_total, t, fma(weight, own, load(col_total, t)))
                e += np.uint64(1)
            store(row_total, s, fma(coefficient, image, load(row_total, s)))


@compiled
def _squared_products(
    offsets: np.ndarray,
    edges: Edges,
    panel: np.ndarray,
    scaled: np.ndarray,
    total: np.ndarray,
    images: np.ndarray,
) -> None:
    """`images` is room for one graph's products. It holds zeros, before and after."""
    (rows, cols, _, _), ones = edges, np.ones_like(scaled)
    row_images, col_images = images[0], images[-1]
    for i in range(len(offsets) - 1):
        _weighted_products(offsets[i : i + 2], edges, panel, scaled, images)
        _weighted_products(offsets[i : i + 2], edges, images, ones, total)
        if offsets[i + 1] - offsets[i] > len(row_images) // 4:
            images.fill(0)
            continue
        for e in range(offsets[i], offsets[i + 1]):  # a small graph must not cost a step a vertex
            store(row_images, rows[e], filled(0.0))
            store(col_images, cols[e], filled(0.0))


@compiled
def _ahead(cols: np.ndarray, e: np.uint64) -> int:
    return cols[np.minimum(e + np.uint64(_AHEAD), np.uint64(len(cols) - 1))]
