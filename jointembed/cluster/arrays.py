"""Reading part of a caller's Dask array from inside a task or a thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import futures_of, get_client


def reader(piece: Any) -> Callable[[], np.ndarray]:
    """Computes the piece where it is called, and carries only the tasks that it needs."""
    if futures_of(piece):
        return partial(_from_cluster, piece)
    return partial(dask.optimize(piece)[0].compute, scheduler="synchronous")


def _from_cluster(piece: Any) -> np.ndarray:
    """A persisted array can be had only through the cluster that holds it."""
    return piece.compute(scheduler=futures_of(piece)[0].client or get_client())
