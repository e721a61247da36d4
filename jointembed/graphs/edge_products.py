"""Products on large sparse graphs, in compiled loops that touch each edge once.

The loops multiply by `LANES` vectors at a time, which fill one SIMD register. Such a group of
vectors is a *panel* (side, vertex, lane). The *image* of a vector g under a graph A is A g.

As in `strip_products`, a graph or its dilation is U + Uᵀ, where U has the stored edges, and in a
symmetric graph half of each self-loop.
"""

import math
from collections.abc import Callable

import numba
import numpy as np

from jointembed.graphs.products import PackedBlock, Vectors, float32_scale
from jointembed.graphs.simd import LANES, aligned_zeros, filled, fma, load, prefetch, store, times
from jointembed.graphs.space import PairSpace

# The loops add up a *run* of so many edges in float32, and the runs in float64. Longer runs are
# quicker, round more, and may leave the cache.
_RUN = 4096
# Columns come in no order, so their entries are fetched this many edges ahead. Too few would leave
# the loop waiting for memory, and too many would be evicted before their use.
_AHEAD = 24

# The rows, columns and weights of U, and the share that it has of a weight with row = col.
EdgeArrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.float32]


class EdgeBlock(PackedBlock):
    """A sparse block whose products need nothing with a value for each pair."""

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        panels = vectors.derived(_panels, self._space)
        forms = np.hstack([_quadratic_forms(*self._edges, panel) for panel in panels])
        return forms[:, : vectors.values.shape[1]]

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        panels = vectors.derived(_panels, self._space)
        scale = float32_scale(coefficients)
        scaled = _in_lanes([coefficients / scale])[:, 0]  # (panel, graph, lane)
        totals = aligned_zeros(panels.shape)
        for panel, panel_coefficients, total in zip(panels, scaled, totals, strict=True):
            _weighted_products(*self._edges, panel, panel_coefficients, total)
        return self._from_panels(totals, vectors.values.shape[1], scale)

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        panels = vectors.derived(_panels, self._space)
        scaled = np.full((1, LANES), 1 / self._scale, np.float32)
        totals = aligned_zeros(panels.shape)
        scratch = aligned_zeros(panels.shape[1:])
        for panel, total in zip(panels, totals, strict=True):
            _squared_products(*self._edges, panel, scaled, total, scratch)
        return self._from_panels(totals, vectors.values.shape[1], self._scale)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        panels = basis.derived(_panels, self._space)
        r = basis.values.shape[1]
        offsets, edges = self._edges
        cores = _cores(offsets[graphs.start : graphs.stop + 1], edges, panels)[:, :r, :r]
        return cores + cores.mT if self._space.symmetric else cores

    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        offsets, (rows, cols, weights, _) = self._edges
        return _sums(offsets, rows, cols, weights, 2.0 if self._space.symmetric else 1.0)

    @property
    def _edges(self) -> tuple[np.ndarray, EdgeArrays]:
        block = self._block.to_sparse()
        loop_share = np.float32(0.5 if self._space.symmetric else 1)
        return block.offsets, (block.rows, block.cols, block.weights, loop_share)

    def _from_panels(self, panels: np.ndarray, k: int, scale: float) -> np.ndarray:
        """(vertex, k): the first k vectors of the panels, stacked and multiplied by `scale`."""
        _, n_sides, longest, _ = panels.shape
        vectors = panels.transpose(1, 2, 0, 3).reshape(n_sides * longest, -1)[:, :k]
        n_rows, n_cols = self._space.shape
        if n_rows != n_cols:  # the shorter side was padded
            vectors = np.vstack([vectors[:n_rows], vectors[longest : longest + n_cols]])
        return vectors if scale == 1 else vectors * np.float64(scale)


def _panels(vectors: Vectors, space: PairSpace) -> np.ndarray:
    return _in_lanes(space.sides(vectors.values))


def _in_lanes(sides: list[np.ndarray]) -> np.ndarray:
    """(panel, side, row, lane): the columns of each side, `LANES` at a time, padded with zeros."""
    n_panels = math.ceil(sides[0].shape[1] / LANES)
    panels = aligned_zeros((n_panels, len(sides), max(map(len, sides)), LANES))
    for number, panel in enumerate(panels):
        for padded, side in zip(panel, sides, strict=True):
            columns = side[:, number * LANES : (number + 1) * LANES]
            padded[: len(columns), : columns.shape[1]] = columns
    return panels


def compiled(function: Callable) -> Callable:
    """Compile a function with Numba, so that it releases the GIL and is cached where possible."""
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # Numba found no folder that it can write to: compile in each process
        return numba.njit(function, nogil=True)


@compiled
def _sums(
    offsets: np.ndarray, rows: np.ndarray, cols: np.ndarray, weights: np.ndarray, entries: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's sum of squares and sum of weights, without the copies that NumPy would make.

    An edge off the diagonal stands for so many matrix `entries`.
    """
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
def _quadratic_forms(offsets: np.ndarray, edges: EdgeArrays, panel: np.ndarray) -> np.ndarray:
    """(graph, lane): 2 hᵀ U g."""
    forms = np.zeros((len(offsets) - 1, LANES))
    part = np.empty((1, LANES), np.float32)  # one run's share
    vertices, images = np.empty(_RUN, np.int64), np.empty((_RUN, LANES), np.float32)
    h, g = panel[0], panel[-1]
    for i in range(len(forms)):
        for start in range(offsets[i], offsets[i + 1], _RUN):
            stop = min(start + _RUN, offsets[i + 1])
            total = filled(0.0)
            for slot in range(_row_products(edges, start, stop, g, vertices, images, 1)):
                total = fma(load(h, vertices[slot]), load(images, slot), total)
            store(part, 0, total)
            for lane in range(LANES):
                forms[i, lane] += 2 * part[0, lane]
    return forms


@compiled
def _cores(offsets: np.ndarray, edges: EdgeArrays, panels: np.ndarray) -> np.ndarray:
    """(graph, r, r): Vᵀ U V. A run of edges gives a few rows of U V, which BLAS multiplies."""
    count = len(panels)
    vertices = np.empty(_RUN, np.int64)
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
    edges: EdgeArrays,
    start: int,
    stop: int,
    g: np.ndarray,
    vertices: np.ndarray,
    images: np.ndarray,
    step: int,
) -> int:
    """Multiply g by the edges from `start` up to `stop`, and count the rows that they have.

    Those rows are written to `vertices`, and their entries of U g to `images[::step]`.
    """
    rows, cols, weights, loop_share = edges
    total = filled(0.0)
    slot = last = -1
    for e in range(np.uint64(start), np.uint64(stop)):
        prefetch(g, _ahead(cols, e))
        s, t = rows[e], cols[e]
        weight = weights[e] * loop_share if s == t else weights[e]
        # The processor could not foresee an `if` at the end of a row. So the total is multiplied
        # by 0 when a new row begins, and the slot moves on by the value of a comparison.
        total = fma(filled(np.float32(s == last)), total, times(filled(weight), load(g, t)))
        slot += s != last
        vertices[np.uint64(slot)] = last = s
        store(images, slot * step, total)
    return slot + 1


@compiled
def _weighted_products(
    offsets: np.ndarray,
    edges: EdgeArrays,
    panel: np.ndarray,
    coefficients: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add Σ_i c_i (U_i + U_iᵀ) times the panel to `total`, for `coefficients` (graph, lane)."""
    rows, cols, weights, loop_share = edges
    h, g = panel[0], panel[-1]
    row_total, col_total = total[0], total[-1]
    for i in range(len(coefficients)):
        # With unsigned indices, Numba need not check for negative ones.
        e, stop = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
        coefficient = load(coefficients, i)
        while e < stop:
            s = rows[e]
            weighted_h = times(coefficient, load(h, s))
            image = filled(0.0)
            while e < stop and rows[e] == s:
                t, later = cols[e], _ahead(cols, e)
                prefetch(g, later)
                prefetch(col_total, later)
                weight = filled(weights[e] * loop_share if s == t else weights[e])
                image = fma(weight, load(g, t), image)
                store(col_total, t, fma(weight, weighted_h, load(col_total, t)))
                e += np.uint64(1)
            store(row_total, s, fma(coefficient, image, load(row_total, s)))


@compiled
def _squared_products(
    offsets: np.ndarray,
    edges: EdgeArrays,
    panel: np.ndarray,
    scaled: np.ndarray,
    total: np.ndarray,
    images: np.ndarray,
) -> None:
    """Add Σ_i A_i A_i times the panel, and times the factor `scaled`, to `total`.

    `images` is room for one graph's products. It holds zeros, before and after.
    """
    rows, cols, _, _ = edges
    ones = np.ones_like(scaled)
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
    """The column of the edge that lies `_AHEAD` after edge e, or of the last edge."""
    return cols[np.minimum(e + np.uint64(_AHEAD), np.uint64(len(cols) - 1))]
