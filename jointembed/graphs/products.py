"""The arithmetic that a fit asks of some graphs A_i, for each way of holding them.

A *mix* is a linear combination of graphs. Mixes are arrays (k, pair), in the order of `Pairs.all`.
For directed graphs the vectors are stacked, and A_i stands for its dilation: see `pairs`.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from jointembed.errors import InputError, require_extra
from jointembed.graphs.blocks import Block
from jointembed.graphs.gpu import GpuMemory, explaining_out_of_memory
from jointembed.graphs.pairs import Pairs, sides
from jointembed.graphs.triangle import all_ends, diagonal_pairs, pair_of_entry, unpack
from jointembed.reduction import ByGraph

# Products are float32, whose range ends near 1e±38.
LARGEST_WEIGHT = 1e30
_MOST_TERMS = 10**6  # OpenBLAS's limit for a small product
_SHORTEST_TILE = 32
_MANY = 48  # so many rows and columns repay the copy


class Vectors:
    """Vectors h_k as `values` (vertex, k), and whatever the blocks of one pass derive from them."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self._derived: dict[tuple, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple:
        return Vectors, (self.values,)

    def derived(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(self, *arguments)`, computed once however many blocks and threads ask."""
        with self._lock:
            if (key := (function, *arguments)) not in self._derived:
                self._derived[key] = function(self, *arguments)
            return self._derived[key]


class Measures(NamedTuple):
    energy: ByGraph  # the sum of squares of the observed entries, after centring
    total_weight: ByGraph  # the sum over unordered pairs, before centring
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
    """A block as a fit sees it. `Preparation` makes one from a stored block."""

    nbytes: int

    def mix(self, coefficients: np.ndarray) -> np.ndarray:
        """(k, pair): the graphs Σ_i c_ik A_i."""

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        """(graph, r, r): Vᵀ A_i V for the r vectors V, or Uᵀ A_i V if those are U stacked on V."""

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        """(vertex, k): Σ_i A_i A_i h_k, or something that adds up to that over all blocks."""

    def matrix(self, position: int) -> Any:
        """One graph as a NumPy or SciPy array. If it is sparse, it has not been centred."""

    def measure(self) -> Measures: ...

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

    def __init__(self, stored: Block, total_weights: np.ndarray | None = None) -> None:
        self._stored, self._total_weights, self.nbytes = stored, total_weights, stored.nbytes
        self._directed = stored.directed

    def explicit(self) -> Block:
        return self._stored

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        outer = vectors.derived(packed_outer, self._directed)
        return self._product(self._table, outer).astype(float)

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        return each_times(self.mix(coefficients), vectors, self._directed)

    def mix(self, coefficients: np.ndarray) -> np.ndarray:
        scale = float32_scale(coefficients)
        mixes = self._left_product(np.ascontiguousarray(coefficients.T / scale, np.float32))
        return mixes if scale == 1 else mixes * np.float64(scale)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        v, positions = sides(basis.values, self._directed), np.arange(len(self._stored))[graphs]
        return np.array([v[0].T @ (a @ v[-1]) for a in self._stored.take(positions).matrices()])

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        total = np.zeros(vectors.values.shape)
        for graph in self.explicit().matrices():
            if self._directed:
                h, g = sides(vectors.values, True)
                total += np.vstack([graph @ (graph.T @ h), graph.T @ (graph @ g)])
            else:
                total += graph @ (graph @ vectors.values)
        return total

    def matrix(self, position: int) -> Any:
        return next(self.explicit().take(np.array([position])).matrices())

    def measure(self) -> Measures:
        energy, totals = self._sums()
        if not (energy < LARGEST_WEIGHT**2).all():
            raise InputError(
                f"Some weights are infinite or too large (the limit is about {LARGEST_WEIGHT:g}). "
                "Rescale them, or mark unknown weights as NaN."
            )
        totals = totals if self._total_weights is None else self._total_weights
        return Measures(energy, totals.astype(float), np.zeros(len(energy), int))

    def pair_squares(self) -> np.ndarray:
        return (self._table.astype(float) ** 2).sum(axis=0)

    def columns(self, pairs: Pairs) -> Any:
        return self.explicit().columns(pairs).astype(float)

    @cached_property
    def _table(self) -> Any:
        return self.explicit().columns()

    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Each graph's sum of squares, and that of its weights."""
        block = self.explicit()
        with np.errstate(over="ignore", invalid="ignore"):  # `measure` reports it
            return block.sums_of_squares(), block.sum_by_graph(block.weights)

    @cached_property
    def _scale(self) -> float:
        """A divisor that keeps products of two weights inside float32's range."""
        weights = self._stored.weights
        return float32_scale(np.array([weights.min(initial=0), weights.max(initial=0)]))

    def _left_product(self, rows: np.ndarray) -> np.ndarray:
        return self._product(rows, self._table)

    def _product(self, left: Any, right: Any) -> np.ndarray:
        return thin_product(left, right) if isinstance(self._table, np.ndarray) else left @ right


class TorchBlock(PackedBlock):
    """A dense block whose products run on a torch device.

    Its table stays there if there is room, and otherwise crosses over for each product.
    """

    # A GPU runs one product at a time anyway, and so needs the memory for only one.
    _one_at_a_time = threading.Lock()

    def __init__(self, stored: Block, total_weights: np.ndarray | None, device: str) -> None:
        super().__init__(stored, total_weights)
        self._device = device
        self._held: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": None}  # another worker's GPU may have no room for it

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        with self._using_device():
            outer = vectors.derived(_outer_on, self._directed, self._device)
            return (self._table_on_device() @ outer).cpu().double().numpy()

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        with self._using_device():
            v, squares = self._sides_on_device(basis), self._squares(graphs)
            return np.array([(v[0].T @ (a @ v[-1])).cpu().numpy() for a in squares], float)

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        with self._using_device():
            v = self._sides_on_device(vectors)
            total = v.new_zeros(v.shape)
            for square in self._squares(slice(None)):
                for side, a in enumerate((square, square.T)[: len(v)]):
                    total[side] += a @ (a.T @ v[side] / self._scale)
            return np.vstack(total.cpu().double().numpy()) * self._scale

    def _sides_on_device(self, vectors: Vectors) -> Any:
        return _tensor(sides(vectors.values.astype(np.float32), self._directed), self._device)

    def _squares(self, graphs: slice) -> Iterator[Any]:
        n = self._stored.n_vertices
        entries = slice(None) if self._directed else _tensor(pair_of_entry(n), self._device)
        return (packed[entries].reshape(n, n) for packed in self._table_on_device()[graphs])

    def _left_product(self, rows: np.ndarray) -> np.ndarray:
        with self._using_device():
            return (_tensor(rows, self._device) @ self._table_on_device()).cpu().numpy()

    @contextmanager
    def _using_device(self) -> Iterator[None]:
        torch_device(self._device)
        with self._one_at_a_time, explaining_out_of_memory():
            yield

    def _table_on_device(self) -> Any:
        if self._held is None and self._device == "cuda" and GpuMemory.now().can_hold(self.nbytes):
            self._held = _tensor(self._table, self._device)
        return _tensor(self._table, self._device) if self._held is None else self._held


def packed_outer(vectors: Vectors, directed: bool = False) -> np.ndarray:
    """(pair, k) in float32: each h gᵀ, or each h hᵀ with off-diagonal pairs counted twice."""
    single = sides(vectors.values.astype(np.float32), directed)
    n = single.shape[1]
    rows, cols = all_ends(n, directed)
    outer = (2 * single[0]).take(rows, axis=0)
    outer *= single[-1].take(cols, axis=0)
    if not directed:
        outer[diagonal_pairs(n)] /= 2
    return outer


def float32_scale(coefficients: np.ndarray) -> float:
    """A divisor that keeps products of these with weights inside float32's range."""
    largest = float(np.abs(coefficients).max(initial=0))
    return 1.0 if largest == 0 or 1e-4 < largest < 1e4 else largest


def torch_device(name: str) -> Any:
    """The torch device of that name, if this process has it."""
    require_extra("torch", "torch", f"--device {name}")
    import torch

    if name == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "--device cuda needs a GPU and a CUDA build of torch where the work runs, "
            "and none was found. Use --device cpu."
        )
    return torch.device(name)


def each_times(mixes: np.ndarray, vectors: Vectors, directed: bool) -> np.ndarray:
    """(vertex, k): mix k times vector k."""
    n, each = len(vectors.values) // (1 + directed), zip(mixes, vectors.values.T, strict=True)
    return np.stack([times(unpack(graph, n, directed), h) for graph, h in each], axis=1)


def times(matrix: Any, vector: np.ndarray) -> np.ndarray:
    """The matrix times the vector, or its dilation times a stacked one."""
    if len(vector) == (n := matrix.shape[0]):
        return matrix @ vector
    return np.concatenate([matrix @ vector[n:], vector[:n] @ matrix])


def _outer_on(vectors: Vectors, directed: bool, device: str) -> Any:
    return _tensor(packed_outer(vectors, directed), device)


def _tensor(array: np.ndarray, device: str) -> Any:
    import torch

    return torch.from_numpy(array).to(device)


def thin_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right` of a large matrix and a thin one, cut along its longest dimension.

    BLAS first copies the large matrix into its own layout, which for a thin product costs more than
    the arithmetic. With AVX-512, OpenBLAS skips that copy for small products, so tiles are two to
    four times as fast as the whole. Elsewhere they cost about the same.
    """
    (rows, inner), cols = left.shape, right.shape[1]
    longest = max(rows, inner, cols)
    size = _MOST_TERMS * longest // max(rows * inner * cols, 1) // 16 * 16
    if not _SHORTEST_TILE <= size < longest or not 2 <= min(rows, cols) < _MANY:
        return left @ right
    end = longest - longest % size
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
    return matrix.reshape(-1, size, matrix.shape[1])


def _column_tiles(matrix: np.ndarray, size: int) -> np.ndarray:
    return matrix.reshape(len(matrix), -1, size).swapaxes(0, 1)
