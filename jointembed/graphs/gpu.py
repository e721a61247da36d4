"""Using a GPU: how much of its memory to take, at what precision, and what to say when it fails.

torch is an optional extra and slow to import, so each function imports it for itself.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.errors import InputError, JointEmbedError, require_extra
from jointembed.runner import SharedLimit

# Blocks that stay on the GPU leave this much free for the products, whichever is more. A larger
# reserve is safer, and makes more blocks cross over for each product. A block's part of the largest
# sketch is 360 MB.
_RESERVED_BYTES = 2**30
_RESERVED_SHARE = 0.25
# A batch takes this share of the free memory. Larger batches are quicker, but other tasks may be
# sizing theirs at the same moment.
_BATCH_SHARE = 0.25


class GpuError(JointEmbedError):
    """The GPU has failed, which says nothing about the graphs."""


class NoGpuError(InputError):
    """This process has no GPU, though other workers may have one."""


class GpuMemoryError(GpuError):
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
        raise NoGpuError(
            "--device cuda needs a GPU and a CUDA build of torch where the work runs, "
            "and none was found. Use --device cpu."
        )
    return torch.device(name)


@contextmanager
def using_device(name: str) -> Iterator[Any]:
    """Gives the torch device, on which products then have float32's full precision.

    A fault of the GPU becomes a `GpuError`. As a RuntimeError, `linkpred` would record it as the
    failure of one run, and go on.
    """
    device = torch_device(name)
    import torch

    try:
        with _full_precision():
            yield device
    except torch.cuda.OutOfMemoryError:
        raise GpuMemoryError(
            "The GPU has run out of memory. Let fewer workers share it, ask for fewer components "
            "or a lower rank, store the graphs with a smaller --chunk-size, or use --device cpu."
        ) from None
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        # torch raises a plain RuntimeError for faults of cuBLAS, of the driver and of malloc alike.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if "DefaultCPUAllocator" in cause:
            raise MemoryError(cause) from None
        if name == "cpu":
            raise
        raise GpuError(
            f"The work on the GPU failed: {cause}. Check the GPU with nvidia-smi, and restart any "
            "workers, since CUDA may stay broken in their processes. Or use --device cpu."
        ) from error


@SharedLimit
def _full_precision() -> Callable[[], None]:
    """Turn off TF32, which keeps 10 of float32's 23 bits, until the last of our products ends.

    A user's program may have turned it on, as may TORCH_ALLOW_TF32_CUBLAS_OVERRIDE. torch has two
    ways to set it, and refuses to mix them, so we take the one that was used.
    """
    import torch

    try:
        precision = torch.get_float32_matmul_precision()
    except RuntimeError:  # it was set by `fp32_precision`
        matmul = torch.backends.cuda.matmul
        restore = partial(setattr, matmul, "fp32_precision", matmul.fp32_precision)
        matmul.fp32_precision = "ieee"
        return restore
    if precision == "highest":
        return lambda: None
    torch.set_float32_matmul_precision("highest")
    return partial(torch.set_float32_matmul_precision, precision)


def to_device(array: np.ndarray, device: str) -> Any:
    """The array as a tensor on that device."""
    import torch

    return torch.from_numpy(array).to(device)
