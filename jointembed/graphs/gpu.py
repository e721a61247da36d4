"""Products on a GPU: how much of its memory to take, and what to say when that runs out.

torch is an optional extra and slow to import, so each function imports it for itself.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from jointembed.errors import InputError, JointEmbedError, require_extra
from jointembed.graphs.blocks import Block
from jointembed.graphs.products import PackedBlock, Vectors, packed_outer
from jointembed.graphs.space import PairSpace

# Blocks that stay on the GPU leave this much free for the products, whichever is more. A larger
# reserve is safer, and makes more blocks cross over for each product. A block's part of the largest
# sketch is 360 MB.
_RESERVED_BYTES = 2**30
_RESERVED_SHARE = 0.25
# A batch takes this share of the free memory. Larger batches are quicker, but other tasks may be
# sizing theirs at the same moment.
_BATCH_SHARE = 0.25


class GpuMemoryError(JointEmbedError):
    """The GPU has run out of memory."""


class GpuMemory(NamedTuple):
    """In bytes. What other processes hold is not free, so workers can share a GPU."""

    free: int
    total: int

    @classmethod
    def now(cls) -> "GpuMemory":
        import torch

        free, total = torch.cuda.mem_get_info()
        # torch keeps the memory of deleted tensors, and uses it again.
        return cls(free + torch.cuda.memory_reserved() - torch.cuda.memory_allocated(), total)

    def can_hold(self, nbytes: int) -> bool:
        """Whether a block of this size may stay on the GPU between its products."""
        return self.free - nbytes >= max(_RESERVED_BYTES, _RESERVED_SHARE * self.total)

    def batch_size(self, bytes_each: int) -> int:
        """How many graphs to train at once."""
        return max(1, int(_BATCH_SHARE * self.free) // bytes_each)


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


@contextmanager
def explaining_out_of_memory() -> Iterator[None]:
    import torch

    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise GpuMemoryError(
            "The GPU has run out of memory. Let fewer workers share it, ask for fewer components "
            "or a lower rank, store the graphs with a smaller --chunk-size, or use --device cpu."
        ) from None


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
            return (self._table_on_device() @ outer).cpu().double().numpy()

    def cores(self, basis: Vectors, graphs: slice) -> np.ndarray:
        with self._using_device():
            sides = self._space.sides(self._vectors_on_device(basis))
            cores = []
            for matrix in self._matrices_on_device(graphs):
                cores.append((sides[0].T @ (matrix @ sides[-1])).cpu().numpy())
            return np.array(cores, float)

    def squared_products(self, vectors: Vectors) -> np.ndarray:
        with self._using_device():
            values = self._vectors_on_device(vectors)
            total = values.new_zeros(values.shape)
            sides, side_totals = self._space.sides(values), self._space.sides(total)
            for matrix in self._matrices_on_device(slice(None)):
                side_totals[0] += matrix @ (matrix.T @ sides[0] / self._scale)
                if not self._space.symmetric:
                    side_totals[1] += matrix.T @ (matrix @ sides[1] / self._scale)
            return total.cpu().double().numpy() * self._scale

    def _times_table(self, rows: np.ndarray) -> np.ndarray:
        with self._using_device():
            return (_tensor(rows, self._device) @ self._table_on_device()).cpu().numpy()

    @contextmanager
    def _using_device(self) -> Iterator[None]:
        torch_device(self._device)
        with self._one_at_a_time, explaining_out_of_memory():
            yield

    def _vectors_on_device(self, vectors: Vectors) -> Any:
        return _tensor(vectors.values.astype(np.float32), self._device)

    def _matrices_on_device(self, graphs: slice) -> Iterator[Any]:
        table = self._table_on_device()[graphs]
        if not self._space.symmetric:
            return (packed.reshape(self._space.shape) for packed in table)
        entry_ids = _tensor(self._space.entry_ids(), self._device)
        return (packed[entry_ids] for packed in table)

    def _table_on_device(self) -> Any:
        if self._held is None and self._device == "cuda" and GpuMemory.now().can_hold(self.nbytes):
            self._held = _tensor(self._table, self._device)
        return _tensor(self._table, self._device) if self._held is None else self._held


def _packed_outer_on(vectors: Vectors, space: PairSpace, device: str) -> Any:
    return _tensor(packed_outer(vectors, space), device)


def _tensor(array: np.ndarray, device: str) -> Any:
    import torch

    return torch.from_numpy(array).to(device)
