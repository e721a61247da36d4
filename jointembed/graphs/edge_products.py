"""Products on large sparse graphs, in compiled loops that touch each edge once."""

from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from jointembed.graphs.pairs import sides
from jointembed.graphs.products import PackedBlock, Vectors, float32_scale

# The loops take vectors in *panels* of so many, whose row is one cache line and one SIMD register.
_LANES = 16
# So many float32 terms add up without much rounding.
_RUN = 512


class EdgeBlock(PackedBlock):
    """A sparse block whose products need nothing with a value for each pair."""

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        panels = vectors.derived(_panels, self._directed)
        forms = [_quadratic_forms(*self._edges, panel[0], panel[-1]) for panel in panels]
        return np.hstack(forms)[:, : vectors.values.shape[1]]

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        scale = float32_scale(coefficients)
        scaled = _panels(Vectors(coefficients / scale), False)[:, 0]
        return self._products(_weighted_products, vectors, scaled, scale)

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        scaled = np.full((1, _LANES), 1 / self._scale, np.float32)
        return self._products(_squared_products, vectors, repeat(scaled), self._scale)

    def cores(self, basis: Vectors) -> np.ndarray:
        panels, r = basis.derived(_panels, self._directed), basis.values.shape[1]
        cores = _cores(*self._edges, panels)[:, :r, :r]
        return cores if self._directed else cores + cores.mT

    def _products(
        self, loop: Callable, vectors: Vectors, coefficients: Iterable[np.ndarray], scale: float
    ) -> np.ndarray:
        panels = vectors.derived(_panels, self._directed)
        totals = _aligned_zeros(panels.shape)
        for panel, scaled, total in zip(panels, coefficients, totals, strict=False):
            loop(*self._edges, panel, scaled, total)
        joined = totals.transpose(1, 2, 0, 3).reshape(len(vectors.values), -1)
        products = joined[:, : vectors.values.shape[1]]
        return products if scale == 1 else products * np.float64(scale)

    @property
    def _edges(self) -> tuple:
        """With the share of a self-loop's weight, since other edges count in both directions."""
        block = self.explicit().to_sparse()
        loop_share = np.float32(1 if block.directed else 0.5)
        return block.offsets, block.rows, block.cols, block.weights, loop_share


def _panels(vectors: Vectors, directed: bool) -> np.ndarray:
    """(panel, side, vertex, lane) in float32, padded with zeros."""
    values = sides(vectors.values, directed)
    panels = _aligned_zeros((-(-values.shape[2] // _LANES), *values.shape[:2], _LANES))
    for k, panel in enumerate(panels):
        columns = values[:, :, k * _LANES : (k + 1) * _LANES]
        panel[:, :, : columns.shape[2]] = columns
    return panels


def _aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """NumPy's own alignment would put each row across two cache lines."""
    size = int(np.prod(shape))
    spare = np.zeros(size + _LANES, np.float32)
    return spare[-spare.ctypes.data // 4 % _LANES :][:size].reshape(shape)


@intrinsic
def _add_product(
    typing: Any, total: Any, i: Any, scale: Any, x: Any, j: Any, y: Any, k: Any
) -> Any:
    """`total[i] += scale * x[j] * y[k]`, for C-ordered float32 arrays of `_LANES` columns.

    One SIMD operation, since Numba does not vectorise so short a loop.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row_type = ir.VectorType(ir.FloatType(), _LANES)

        def row(at: int) -> Any:
            array = context.make_array(signature.args[at])(context, builder, values[at])
            index = context.cast(builder, values[at + 1], signature.args[at + 1], numba.intp)
            start = builder.gep(array.data, [builder.mul(index, index.type(_LANES))])
            return builder.bitcast(start, row_type.as_pointer())

        term = row_type(ir.Undefined)
        for lane in range(_LANES):
            term = builder.insert_element(term, values[2], ir.IntType(32)(lane))
        for factor in (row(3), row(5)):
            term = builder.fmul(term, builder.load(factor, align=4), flags=["contract"])
        added = builder.fadd(builder.load(row(0), align=4), term, flags=["contract"])
        builder.store(added, row(0), align=4)

    return numba.void(total, i, numba.float32, x, j, y, k), generate


def compiled(function: Callable) -> Callable:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # Numba found no folder that it can write to: compile in each process
        return numba.njit(function, nogil=True)


@compiled
def _quadratic_forms(
    offsets: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    loop_share: float,
    h: np.ndarray,
    g: np.ndarray,
) -> np.ndarray:
    forms, part = np.zeros((len(offsets) - 1, _LANES)), np.zeros((1, _LANES), np.float32)
    for i in range(len(forms)):
        for start in range(offsets[i], offsets[i + 1], _RUN):
            for e in range(np.uint64(start), np.uint64(min(start + _RUN, offsets[i + 1]))):
                weight = weights[e] * loop_share if rows[e] == cols[e] else weights[e]
                _add_product(part, 0, weight, h, rows[e], g, cols[e])
            for lane in range(_LANES):
                forms[i, lane] += 2 * part[0, lane]
                part[0, lane] = 0
    return forms


@compiled
def _weighted_products(
    offsets: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    loop_share: float,
    panel: np.ndarray,
    coefficients: np.ndarray,
    total: np.ndarray,
) -> None:
    h, g, row_total, col_total = panel[0], panel[-1], total[0], total[-1]
    for i in range(len(coefficients)):
        for e in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            s, t = rows[e], cols[e]
            weight = weights[e] * loop_share if s == t else weights[e]
            _add_product(row_total, s, weight, coefficients, i, g, t)
            _add_product(col_total, t, weight, coefficients, i, h, s)


@compiled
def _squared_products(
    offsets: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    loop_share: float,
    panel: np.ndarray,
    scaled: np.ndarray,
    total: np.ndarray,
) -> None:
    images, ones = np.zeros_like(panel), np.ones_like(scaled)
    for i in range(len(offsets) - 1):
        graph = offsets[i : i + 2]
        _weighted_products(graph, rows, cols, weights, loop_share, panel, scaled, images)
        _weighted_products(graph, rows, cols, weights, loop_share, images, ones, total)
        if graph[1] - graph[0] > panel.shape[1] // 4:
            images.fill(0)
            continue
        for e in range(graph[0], graph[1]):  # a small graph must not cost as much as the vertices
            for lane in range(_LANES):
                images[0, rows[e], lane] = images[-1, cols[e], lane] = 0


@compiled
def _cores(
    offsets: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    loop_share: float,
    panels: np.ndarray,
) -> np.ndarray:
    """Of the edges as they are stored. A run of edges gives a few rows of A V, for BLAS."""
    count, longest = len(panels), 8 * _RUN
    cores = np.zeros((len(offsets) - 1, count * _LANES, count * _LANES))
    ones, vertices = np.ones((1, _LANES), np.float32), np.empty(longest, np.int64)
    # A row has a place for each panel, and they follow each other.
    left = np.zeros((longest * count, _LANES), np.float32)
    images = np.zeros_like(left)
    for i in range(len(cores)):
        for start in range(offsets[i], offsets[i + 1], longest):
            edges = range(np.uint64(start), np.uint64(min(start + longest, offsets[i + 1])))
            for k in range(count):
                h, g, slot, last = panels[k, 0], panels[k, -1], -1, -1
                for e in edges:
                    slot += rows[e] != last
                    vertices[np.uint64(slot)] = last = rows[e]
                    weight = weights[e] * loop_share if last == cols[e] else weights[e]
                    _add_product(images, slot * count + k, weight, ones, 0, g, cols[e])
                for at in range(slot + 1):
                    _add_product(left, at * count + k, np.float32(1), ones, 0, h, vertices[at])
            used = (slot + 1) * count
            core = left[:used].reshape(slot + 1, -1).T @ images[:used].reshape(slot + 1, -1)
            for row in range(len(core)):
                for col in range(len(core)):
                    cores[i, row, col] += core[row, col]
            left[:used].fill(0)
            images[:used].fill(0)
    return cores
