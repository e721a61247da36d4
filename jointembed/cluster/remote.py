"""How our code is entered on a worker.

A worker that cannot import a task's function shuts down, and one with another jointembed would
silently run its own code. So tasks travel as bytes, with a small function that is sent whole
and opens them only where the code matches. The scheduler then needs no jointembed at all.
"""

import asyncio
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

import cloudpickle
import dask
from distributed import span

from jointembed.version import __version__, code_digest

# A span is Dask's label for a group of tasks. This one is made once, and serves every pass.
with span("jointembed"):
    _SPAN = dask.get_annotations()["span"]


def in_our_span() -> AbstractContextManager[None]:
    """Submit tasks in this. Dask would start a span for each pass, and never drops its metrics."""
    users_span_or_ours = dask.get_annotations().get("span", _SPAN)
    return dask.annotate(span=users_span_or_ours)


def entrance(check_code: bool = True) -> Callable[..., Any]:
    """The function that every task runs: `enter(call, *arguments)`.

    It unseals `call`, a function that was `sealed`, and calls it with the arguments. With
    `check_code`, it first requires the worker's jointembed to be this very code.
    """
    our_version = __version__
    our_digest = code_digest() if check_code else None

    # Nested, so that it is pickled by value. It may use only the standard library and Dask.
    def enter(call: bytes, *arguments: Any, dask_worker: Any = None) -> Any:
        from distributed import get_worker

        try:
            theirs = import_module("jointembed.version")  # the worker's own, if it has one

            if check_code and theirs.__version__ != our_version:
                raise ImportError(f"it has jointembed {theirs.__version__}, not {our_version}")
            if check_code and theirs.code_digest() != our_digest:
                raise ImportError(f"its jointembed {our_version} holds other code than this one")
            function = pickle.loads(call)
            return function(*arguments)
        except ImportError as error:
            worker = dask_worker or get_worker()
            name = "" if worker.name == worker.address else f" ({worker.name})"
            raise ImportError(
                f"Worker {worker.address}{name} cannot run this: {error}. "
                "Install the same jointembed and extras there, and restart it."
            ) from None

    return enter


def off_the_event_loop(enter: Callable[..., Any]) -> Callable[..., Any]:
    """`enter` for `Client.run`, which would otherwise block the worker's event loop.

    It returns an ImportError where `enter` raises one, so that every worker's answer is heard.
    """

    async def enter_in_thread(call: bytes, dask_worker: Any) -> Any:
        try:
            return await asyncio.to_thread(enter, call, dask_worker=dask_worker)
        except ImportError as error:
            return error

    return enter_in_thread


def sealed(value: Any) -> bytes:
    """As bytes, which Dask neither searches for keys nor opens on the scheduler."""
    return cloudpickle.dumps(value)
