"""Reading part of a caller's Dask array from inside a task or a thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
from distributed import futures_of


def reader(piece: Any) -> Callable[[], np.ndarray]:
    """Computes the piece where it is called, and carries only the tasks that it needs."""
    (piece,) = dask.optimize(piece)
    # An array persisted on a cluster can be had only through that cluster.
    return piece.compute if futures_of(piece) else partial(piece.compute, scheduler="synchronous")
