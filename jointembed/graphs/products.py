"""The arithmetic that a least-squares fit asks of some graphs A_i.

`PreparedBlock` lists it, and `PackedBlock` does it by matrix products with a block's table of
graphs by pairs. The subclasses in `strip_products`, `edge_products` and `torch_products` do the
same for large dense graphs, large sparse ones and a GPU. `centring` and `masking` wrap any of them.

A *mix* is a linear combination of graphs. Mixes are arrays (k, pair), in the order of `Pairs.all`.
Unless the graphs are symmetric, vectors are stacked and A_i stands for its dilation: see `space`.
"""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace
from jointembed.reduction import ByGraph

# Products are float32, whose range ends near 1e±38.
LARGEST_WEIGHT = 1e30
# OpenBLAS takes a product of up to so many multiplications for a small one.
SMALL_PRODUCT = 10**6
# Tiles shorter than this cost more in calls than they save in copying.
_SHORTEST_TILE = 32
# With so many rows and columns, a product repays the copy that BLAS makes, and is not tiled.
_WIDE_PRODUCT = 48


class Vectors:
    """Vectors h_k as `values` (vertex, k), and whatever the blocks of one pass derive from them."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self._derived: dict[tuple, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple:
        return Vectors, (self.values,)  # what is derived is larger, so each worker derives its own

    def derived(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(self, *arguments)`, computed once however many blocks and threads ask."""
        key = (function, *arguments)
        with self._lock:
            if key not in self._derived:
                self._derived[key] = function(self, *arguments)
            return self._derived[key]


class Measures(NamedTuple):
    energy: ByGraph  # the sum of squares of the observed entries, after centring
    total_weight: ByGraph  # the sum over the pairs, before centring
    missing: ByGraph  # the number of missing pairs


class Operator(Protocol):
    """Graphs that can be multiplied by vectors. That is all that the loss needs of them."""

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        """(graph, k): h_kᵀ A_i h_k."""

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        """(vertex, k): Σ_i c_ik A_i h_k, for `coefficients` (graph, k)."""

    def missing_gram(self, left: np.ndarray, right: np.ndarray) -> np.ndarray | float:
        """(graph, k, l): inner products of h_k h_kᵀ and g_l g_lᵀ on missing pairs; or just 0."""
        return 0.0

    def imputed(self, components: np.ndarray, loadings: np.ndarray) -> Any:
        """The same graphs, with Σ_k λ_ik h_k h_kᵀ in place of 0 at their missing pairs."""
        return self


class PreparedBlock(Operator, Protocol):
    """A block as a fit sees it. `Preparation` makes one from a loaded block."""

    nbytes: int

    def mix(self, coefficients: np.ndarray) -> np.ndarray:
        """(k, pair): the graphs Σ_i c_ik A_i, for `coefficients` (graph, k)."""

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        """(graph, r, r): Vᵀ A_i V for the r vectors V, or Uᵀ A_i V if those are U stacked on V."""

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        """(vertex, k): Σ_i A_i A_i h_k, or something that adds up to that over all blocks."""

    def matrix(self, position: int) -> Any:
        """One graph as a NumPy or SciPy array. If it is sparse, it has not been centred."""

    def measure(self) -> Measures:
        """The sizes of the graphs. Weights too large for float32 are refused here."""

    def pair_squares(self) -> np.ndarray:
        """(pair,): Σ_i A_i², entry by entry."""

    def columns(self, pairs: Pairs) -> Any:
        """(graph, pair) in float64, as something that has `@` and `.T`."""

    def explicit(self) -> Block:
        """The graphs written out, for methods that need each one's matrix."""


class PackedBlock(PreparedBlock):
    """Matrix products with the float32 (graph, pair) table of a block, dense or sparse.

    `total_weights` are those of the graphs before they were centred, if they were.
    """

    def __init__(self, block: Block, total_weights: np.ndarray | None = None) -> None:
        self.nbytes = block.nbytes
        self._block = block
        self._space = block.space
        self._total_weights = total_weights

    def explicit(self) -> Block:
        return self._block

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        outer = vectors.derived(packed_outer, self._space)
        return self._product(self._table, outer).astype(float)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        return multiply_each(self.mix(coefficients), vectors, self._space)

    def mix(self, coefficients: np.ndarray) -> np.ndarray:
        scale = float32_scale(coefficients)
        mixes = self._times_table(np.ascontiguousarray(coefficients.T / scale, np.float32))
        return mixes if scale == 1 else mixes * np.float64(scale)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        sides = self._space.sides(basis.values)
        chosen = self._block.take(np.arange(len(self._block))[graphs])
        return np.array([sides[0].T @ (matrix @ sides[-1]) for matrix in chosen.matrices()])

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        total = np.zeros(vectors.values.shape)
        for matrix in self._block.matrices():
            if self._space.symmetric:
                total += matrix @ (matrix @ vectors.values)
            else:
                h, g = self._space.sides(vectors.values)
                total += np.vstack([matrix @ (matrix.T @ h), matrix.T @ (matrix @ g)])
        return total

    def matrix(self, position: int) -> Any:
        return next(self._block.take(np.array([position])).matrices())

    def measure(self) -> Measures:
        energy, totals = self._sums()
        if not (energy < LARGEST_WEIGHT**2).all():
            raise InputError(
                f"Some weights are infinite or too large (the limit is about {LARGEST_WEIGHT:g}). "
                "Rescale them, or mark unknown weights as NaN."
            )
        if self._total_weights is not None:
            totals = self._total_weights
        return Measures(energy, totals.astype(float), np.zeros(len(energy), int))

    def pair_squares(self) -> np.ndarray:
        return (self._table.astype(float) ** 2).sum(axis=0)

    def columns(self, pairs: Pairs) -> Any:
        return self._block.columns(pairs).astype(float)

    @cached_property
    def _table(self) -> Any:
        return self._block.columns()

    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Each graph's sum of squares, and the sum of its weights."""
        with np.errstate(over="ignore", invalid="ignore"):  # `measure` reports it
            return self._block.sums_of_squares(), self._block.sum_by_graph(self._block.weights)

    @cached_property
    def _scale(self) -> float:
        """A divisor that keeps products of two weights inside float32's range."""
        weights = self._block.weights
        return float32_scale(np.array([weights.min(initial=0), weights.max(initial=0)]))

    def _times_table(self, rows: np.ndarray) -> np.ndarray:
        """(k, pair): `rows` (k, graph) times the table."""
        return self._product(rows, self._table)

    def _product(self, left: Any, right: Any) -> np.ndarray:
        return thin_product(left, right) if isinstance(self._table, np.ndarray) else left @ right


def packed_outer(vectors: Vectors, space: PairSpace) -> np.ndarray:
    """(pair, k) in float32: what a graph's weights are multiplied by to give h_kᵀ A h_k.

    That is h_k h_kᵀ with each pair off the diagonal counted twice, or else h_k g_kᵀ.
    """
    sides = space.sides(vectors.values.astype(np.float32))
    rows, cols = space.all_ends()
    # With two sides, the 2 undoes the 1 / √2 with which each was stacked.
    outer = (2 * sides[0]).take(rows, axis=0)
    outer *= sides[-1].take(cols, axis=0)
    if space.symmetric:
        outer[space.loop_ids()] /= 2
    return outer


def float32_scale(coefficients: np.ndarray) -> float:
    """A divisor that keeps products of these with weights inside float32's range."""
    largest = float(np.abs(coefficients).max(initial=0))
    if largest == 0 or 1e-4 < largest < 1e4:
        return 1.0
    return largest


def multiply_each(mixes: np.ndarray, vectors: Vectors, space: PairSpace) -> np.ndarray:
    """(vertex, k): mix k of `mixes` (k, pair) times vector k."""
    products = []
    for mix, vector in zip(mixes, vectors.values.T, strict=True):
        products.append(multiply(space.unpack(mix), vector, space))
    return np.stack(products, axis=1)


def multiply(matrix: Any, vector: np.ndarray, space: PairSpace) -> np.ndarray:
    """A symmetric matrix times a vector, or another matrix's dilation times a stacked vector."""
    if space.symmetric:
        return matrix @ vector
    h, g = space.sides(vector)
    return np.concatenate([matrix @ g, h @ matrix])


def thin_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` of a large matrix and a thin one, cut into tiles along its longest dimension.

    BLAS first copies the large matrix into its own layout, which for a thin product costs more than
    the arithmetic. With AVX-512, OpenBLAS skips that copy for small products, so tiles are two to
    four times as fast as the whole. Elsewhere they cost about the same.
    """
    rows, inner = left.shape
    cols = right.shape[1]
    longest = max(rows, inner, cols)
    # The longest tile that is still a small product, in whole vector registers of 16 numbers.
    size = SMALL_PRODUCT * longest // max(rows * inner * cols, 1) // 16 * 16
    is_thin = 2 <= min(rows, cols) < _WIDE_PRODUCT
    if not is_thin or not _SHORTEST_TILE <= size < longest:
        return left @ right
    end = longest - longest % size  # what lies beyond the whole tiles is multiplied on its own
    if longest == inner:
        tiles = _column_tiles(left[:, :end], size) @ _row_tiles(right[:end], size)
        return tiles.sum(axis=0) + left[:, end:] @ right[end:]
    product = np.empty((rows, cols), np.result_type(left, right))
    if longest == rows:
        np.matmul(_row_tiles(left[:end], size), right, out=_row_tiles(product[:end], size))
        product[end:] = left[end:] @ right
    else:
        tiles = _column_tiles(right[:, :end], size)
        np.matmul(left, tiles, out=_column_tiles(product[:, :end], size))
        product[:, end:] = left @ right[:, end:]
    return product


def _row_tiles(matrix: np.ndarray, size: int) -> np.ndarray:
    """(tile, row, col): a view of the matrix, `size` rows at a time."""
    return matrix.reshape(-1, size, matrix.shape[1])


def _column_tiles(matrix: np.ndarray, size: int) -> np.ndarray:
    """(tile, row, col): a view of the matrix, `size` columns at a time."""
    return matrix.reshape(len(matrix), -1, size).swapaxes(0, 1)
