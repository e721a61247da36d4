"""Dense blocks held on a torch device, such as a GPU."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from jointembed.blocks.products import PackedProducts, Probe
from jointembed.errors import InputError, require_extra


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


@dataclass(frozen=True, eq=False)
class TorchProducts(PackedProducts):
    """The table is a tensor that stays on its device; only thin matrices cross over."""

    @classmethod
    def upload(cls, table: np.ndarray, device_name: str) -> "TorchProducts":
        return cls(_tensor(table, torch_device(device_name)))

    def forms(self, probe: Probe) -> np.ndarray:
        return (self.table @ _outer_on(probe, self.table.device)).cpu().numpy()

    def left_product(self, rows: np.ndarray) -> np.ndarray:
        return (_tensor(rows, self.table.device) @ self.table).cpu().numpy()


@lru_cache(maxsize=1)
def _outer_on(probe: Probe, device: Any) -> Any:
    return _tensor(probe.outer, device)


def _tensor(array: np.ndarray, device: Any) -> Any:
    import torch

    return torch.from_numpy(array).to(device)
