"""Products on large sparse graphs, in compiled loops that touch each edge once."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import scipy.sparse as sp
from llvmlite import ir
from numba.extending import intrinsic

from jointembed.graphs.blocks import Block, SparseBlock
from jointembed.graphs.pairs import Pairs, n_pairs
from jointembed.graphs.products import PackedBlock, Vectors, float32_scale
from jointembed.graphs.triangle import multiplicity

# The vectors' rows for this many vertices stay in a core's own cache.
_STRIP = 2048
# Each graph gives about this many edges in turn, so that graphs share the rows that they read.
_TURN = 64
# So many float32 terms add up without much rounding.
_RUN = 512


class InterleavedBlock(PackedBlock):
    """A block's edges in the order that reads memory least: by strip of columns, then by row.

    This copy takes the stored block's place in memory. Its self-loops are halved, so that every
    edge counts in both directions. A directed graph is held as its symmetric dilation.
    """

    def __init__(
        self, edges: tuple, shape: tuple[int, int, bool], total_weights: np.ndarray | None
    ) -> None:
        self._edges, self._shape, self._total_weights = edges, shape, total_weights
        self.nbytes = sum(column.nbytes for column in edges)

    @classmethod
    def of(cls, stored: Block, total_weights: np.ndarray | None = None) -> "InterleavedBlock":
        block, n, directed = stored.to_sparse(), stored.n_vertices, stored.directed
        owners = np.empty(len(block.weights), np.min_scalar_type(max(len(block), 2**16 - 1)))
        edges = block.rows, block.cols + np.int32(n) if directed else block.cols, block.weights
        interleaved = owners, *map(np.empty_like, edges)
        _interleave(block.offsets, *edges, n * (1 + directed), *interleaved)
        return cls(interleaved, (len(block), n, directed), total_weights)

    def explicit(self) -> Block:
        """Sorts the edges back, which costs many products."""
        (owners, rows, cols, weights), (m, n, directed) = self._edges, self._shape
        pairs = Pairs.of(rows, cols % n if directed else cols, n, directed)
        entries = 2 * weights / multiplicity(rows, cols), (owners, pairs.ids)
        return SparseBlock.from_table(sp.csr_array(entries, (m, n_pairs(n, directed))), n, directed)

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        forms = _quadratic_forms(*self._arguments(vectors), self._shape[0])
        return forms[:, : vectors.values.shape[1]]

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        arguments = self._arguments(vectors)
        k, scale = coefficients.shape[1], float32_scale(coefficients)
        total = np.zeros_like(arguments[-1])
        scaled = np.zeros((len(coefficients), total.shape[1]), np.float32)
        scaled[:, :k] = coefficients / scale
        _weighted_products(*arguments, scaled, total)
        return total[:, :k] if scale == 1 else total[:, :k] * np.float64(scale)

    def _arguments(self, vectors: Vectors) -> tuple:
        padded = vectors.derived(_padded)
        return (0,) * padded.shape[1], *self._edges, padded


def _padded(vectors: Vectors) -> np.ndarray:
    """In float32, with one column or an even number, since each width is compiled apart."""
    n, k = vectors.values.shape
    padded = np.zeros((n, k + k % 2 * (k > 1)), np.float32)
    padded[:, :k] = vectors.values
    return padded


@intrinsic
def _add_product(
    typing: Any, lanes: Any, total: Any, i: Any, scale: Any, x: Any, j: Any, y: Any, k: Any
) -> Any:
    """`total[i] += scale * x[j] * y[k]`, for C-ordered float32 arrays of `len(lanes)` columns.

    One SIMD operation, since Numba does not vectorise a loop over ten or so components.
    `lanes` is a tuple because its length is part of its type, and so known when compiling.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row_type = ir.VectorType(ir.FloatType(), len(lanes))

        def row(at: int) -> Any:
            array = context.make_array(signature.args[at])(context, builder, values[at])
            index = context.cast(builder, values[at + 1], signature.args[at + 1], numba.intp)
            start = builder.gep(array.data, [builder.mul(index, index.type(len(lanes)))])
            return builder.bitcast(start, row_type.as_pointer())

        term = row_type(ir.Undefined)
        for lane in range(len(lanes)):
            term = builder.insert_element(term, values[3], ir.IntType(32)(lane))
        for factor in (row(4), row(6)):
            term = builder.fmul(term, builder.load(factor, align=4), flags=["contract"])
        added = builder.fadd(builder.load(row(1), align=4), term, flags=["contract"])
        builder.store(added, row(1), align=4)

    return numba.void(lanes, total, i, numba.float32, x, j, y, k), generate


def compiled(function: Callable) -> Callable:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # Numba found no folder that it can write to: compile in each process
        return numba.njit(function, nogil=True)


@compiled
def _interleave(
    offsets: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    n: int,
    new_owners: np.ndarray,
    new_rows: np.ndarray,
    new_cols: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    counts = np.zeros(n // _STRIP + 1, np.int64)
    for col in cols:
        counts[col // _STRIP] += 1
    free = counts.cumsum() - counts
    unread = offsets[:-1].copy()
    band = _TURN * n * len(unread) // (len(rows) + 1) + 1
    for band_end in range(band, n + band, band):
        for i in range(len(unread)):
            e = unread[i]
            while e < offsets[i + 1] and rows[e] < band_end:
                at = free[cols[e] // _STRIP]
                free[cols[e] // _STRIP] += 1
                new_owners[at], new_rows[at], new_cols[at] = i, rows[e], cols[e]
                new_weights[at] = weights[e] / 2 if rows[e] == cols[e] else weights[e]
                e += 1
            unread[i] = e


@compiled
def _quadratic_forms(
    lanes: tuple,
    owners: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    h: np.ndarray,
    n_graphs: int,
) -> np.ndarray:
    forms = np.zeros((n_graphs, len(lanes)))
    run = _RUN * n_graphs
    for start in range(0, len(weights), run):
        part = np.zeros(forms.shape, np.float32)
        for e in range(np.uint64(start), np.uint64(min(start + run, len(weights)))):
            _add_product(lanes, part, owners[e], weights[e], h, rows[e], h, cols[e])
        forms += part
    return 2 * forms


@compiled
def _weighted_products(
    lanes: tuple,
    owners: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    weights: np.ndarray,
    h: np.ndarray,
    coefficients: np.ndarray,
    total: np.ndarray,
) -> None:
    for e in range(len(weights)):
        i, s, t, weight = owners[e], rows[e], cols[e], weights[e]
        _add_product(lanes, total, s, weight, coefficients, i, h, t)
        _add_product(lanes, total, t, weight, coefficients, i, h, s)
