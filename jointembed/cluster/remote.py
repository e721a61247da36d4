"""How our code is entered on a worker.

A worker that cannot import a task's function shuts down, and one with another jointembed would
silently run its own code. So tasks travel as bytes, with a small function that is sent whole
and opens them only where the code matches. The scheduler then needs no jointembed at all.
"""

import asyncio
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import cloudpickle
import dask
from distributed import span

from jointembed.version import __version__, code_digest

with span("jointembed"):
    _SPAN = dask.get_annotations()["span"]


def in_our_span() -> AbstractContextManager[None]:
    """Submit tasks in this. Dask would start a span for each pass, and never drops its metrics."""
    return dask.annotate(span=dask.get_annotations().get("span", _SPAN))


def entrance(check_code: bool = True) -> Callable[..., Any]:
    """A function `enter(call, *arguments)`, where `call` is `sealed`."""
    wanted = (__version__, code_digest()) if check_code else None

    # Nested, so that it is pickled by value. It may use only the standard library and Dask.
    def enter(call: bytes, *arguments: Any, dask_worker: Any = None) -> Any:
        from distributed import get_worker

        try:
            import jointembed

            if wanted and jointembed.__version__ != wanted[0]:
                raise ImportError(f"it has jointembed {jointembed.__version__}, not {wanted[0]}")
            if wanted and jointembed.version.code_digest() != wanted[1]:
                raise ImportError(f"its jointembed {wanted[0]} holds other code than this one")
            return pickle.loads(call)(*arguments)
        except ImportError as error:
            worker = dask_worker or get_worker()
            name = "" if worker.name == worker.address else f" ({worker.name})"
            raise ImportError(
                f"Worker {worker.address}{name} cannot run this: {error}. "
                "Install the same jointembed and extras there, and restart it."
            ) from None

    return enter


def inspector(enter: Callable[..., Any]) -> Callable[..., Any]:
    """`enter` for `Client.run`, which would otherwise block the worker's event loop."""

    async def inspect(call: bytes, dask_worker: Any) -> Any:
        try:
            return await asyncio.to_thread(enter, call, dask_worker=dask_worker)
        except ImportError as error:
            return error

    return inspect


def sealed(value: Any) -> bytes:
    """As bytes, which Dask neither searches for keys nor opens on the scheduler."""
    return cloudpickle.dumps(value)
