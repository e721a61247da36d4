"""How much of a GPU's memory to take, and what to say when it runs out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from jointembed.errors import JointEmbedError

# Held blocks leave this much for the products: a block's part of the largest sketch is 360 MB.
_RESERVED_BYTES = 2**30
_RESERVED_SHARE = 0.25
# Other tasks may be sizing their batches at the same moment.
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
