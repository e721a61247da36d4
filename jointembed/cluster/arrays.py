"""Reading part of a caller's Dask array from inside a task or a thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import futures_of, get_client


def reader(piece: Any) -> Callable[[], np.ndarray]:
    """A function that computes this slice of a Dask array, wherever it is called."""
    if futures_of(piece):
        return partial(_from_cluster, piece)
    # The function may be sent to a worker, so it sheds the tasks of the rest of the array.
    (optimized,) = dask.optimize(piece)
    return partial(optimized.compute, scheduler="synchronous")


def _from_cluster(piece: Any) -> np.ndarray:
    """A persisted array can be had only through the cluster that holds it."""
    client = futures_of(piece)[0].client or get_client()  # on a worker, a future has no client
    return piece.compute(scheduler=client)
