"""The products of a dense block on a torch device."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from jointembed.graphs.blocks import Block
from jointembed.graphs.gpu import GpuMemory, to_device, using_device
from jointembed.graphs.products import PackedBlock, Vectors, packed_outer
from jointembed.graphs.space import PairSpace

# The entries in a strip of rows. More need fewer calls, and more of the GPU's memory.
_STRIP_ENTRIES = 2**22


class TorchBlock(PackedBlock):
    """A dense block whose products run on a torch device.

    Its table stays there if there is room, and otherwise crosses over for each product.
    """

    # A GPU runs one product at a time anyway, and so needs the memory for only one.
    _one_at_a_time = threading.Lock()

    def __init__(self, block: Block, total_weights: np.ndarray | None, device: str) -> None:
        super().__init__(block, total_weights)
        self._device = device
        self._held: Any = None  # the table on the device, if it stays there

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": None}  # another worker's GPU may have no room for it

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        with self._using_device():
            outer = vectors.derived(_packed_outer_on, self._space, self._device)
            return _on_host(self._table_on_device() @ outer)

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        with self._using_device():
            values = self._vectors_on_device(basis)
            products = _each_graph_times(self._table_on_device()[graphs], values, self._space)
            # Unless the graphs are symmetric, the basis is U stacked on V, and these rows are A V.
            rows = slice(self._space.shape[0])
            return _on_host(values[rows].T @ products[:, rows])

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        with self._using_device():
            table = self._table_on_device()
            once = _each_graph_times(table, self._vectors_on_device(vectors), self._space)
            twice = _each_graph_times(table, once / self._scale, self._space)
            return _on_host(twice.double().sum(dim=0)) * self._scale

    def _times_table(self, rows: np.ndarray) -> np.ndarray:
        with self._using_device():
            return (to_device(rows, self._device) @ self._table_on_device()).cpu().numpy()

    @contextmanager
    def _using_device(self) -> Iterator[None]:
        with self._one_at_a_time, using_device(self._device):
            yield

    def _vectors_on_device(self, vectors: Vectors) -> Any:
        return to_device(vectors.values.astype(np.float32), self._device)

    def _table_on_device(self) -> Any:
        if self._held is None and self._device == "cuda" and GpuMemory.now().can_hold(self.nbytes):
            self._held = to_device(self._table, self._device)
        return to_device(self._table, self._device) if self._held is None else self._held


class TorchStripBlock(TorchBlock):
    """For large graphs. Like `StripBlock`, it makes nothing more with a value for each pair."""

    def quadratic_forms(self, vectors: Vectors) -> np.ndarray:
        with self._using_device():
            values = self._vectors_on_device(vectors)
            products = _each_graph_times(self._table_on_device(), values, self._space)
            return _on_host((products * values).double().sum(dim=1))

    def weighted_products(self, vectors: Vectors, coefficients: np.ndarray) -> np.ndarray:
        with self._using_device():
            values = self._vectors_on_device(vectors)
            products = _each_graph_times(self._table_on_device(), values, self._space)
            weights = to_device(np.array(coefficients, float), self._device)
            return _on_host((products.double() * weights[:, None]).sum(dim=0))


def _each_graph_times(table: Any, vectors: Any, space: PairSpace) -> Any:
    """(graph, vertex, k): each graph of the `table`, or its dilation, times some vectors.

    `vectors` is (vertex, k) if all graphs share them, and else (graph, vertex, k).
    """
    products = table.new_zeros((len(table), *vectors.shape[-2:]))
    for rows, cols, strip in _strips(table, space):
        products[:, rows] += strip @ vectors[..., cols, :]
        products[:, cols] += strip.mT @ vectors[..., rows, :]
    return products


def _strips(table: Any, space: PairSpace) -> Iterator[tuple[slice, slice, Any]]:
    """Rows of the U for which a graph is U + Uᵀ, as in `StripBlock`, but unpacked on the device.

    Each comes as the vertices of its rows, those of its columns, and a tensor (graph, row, col).
    """
    n_rows, n_cols = space.shape
    if not space.symmetric:
        yield slice(n_rows), slice(space.column_offset, None), table.reshape(-1, n_rows, n_cols)
        return
    height = max(1, _STRIP_ENTRIES // (len(table) * n_cols))
    row_starts = [*space.loop_ids().tolist(), space.n_pairs()]
    for top in range(0, n_rows, height):
        bottom = min(top + height, n_rows)
        strip = table.new_zeros((len(table), bottom - top, n_cols - top))
        in_triangle = table.new_ones(strip.shape[1:]).triu().bool()
        strip.masked_scatter_(in_triangle, table[:, row_starts[top] : row_starts[bottom]])
        strip.diagonal(dim1=1, dim2=2).div_(2)
        yield slice(top, bottom), slice(top, None), strip


def _packed_outer_on(vectors: Vectors, space: PairSpace, device: str) -> Any:
    return to_device(packed_outer(vectors, space), device)


def _on_host(tensor: Any) -> np.ndarray:
    return tensor.cpu().double().numpy()
