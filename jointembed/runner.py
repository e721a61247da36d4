"""Where work runs. This is the in-process runner; `cluster` has the one that uses Dask."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from jointembed import progress
from jointembed.reduction import combine

T = TypeVar("T")
R = TypeVar("R")

# Loads one block. It is small and picklable, and gives a block that nobody else holds.
Load = Callable[[], Any]
# One pass: a function of a block, its further arguments for each block, and a progress label.
# It gives the blocks' results, combined as `reduction` describes.
MapReduce = Callable[[Callable[..., Any], Sequence[tuple], str], Any]


class Runner(Protocol):
    @property
    def n_threads(self) -> int:
        """How many tasks run at once."""

    @property
    def n_own_threads(self) -> int:
        """How many threads the caller may use between passes."""

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        """One task for each item; yields the results in order and reports progress."""

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        """Passes over blocks of `nbytes` in all, held between passes if `keep` and they fit."""


@dataclass(frozen=True)
class LocalRunner:
    """Runs in this process. NumPy releases the GIL, so threads share out the blocks."""

    n_threads: int = 1
    memory: int = 2**29  # bytes of blocks to hold between passes

    @property
    def n_own_threads(self) -> int:
        return self.n_threads

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        done = 0

        def report() -> None:
            progress.report(activity, done, len(items))

        report()
        in_turn = self.n_threads == 1 or len(items) == 1
        for result in map(function, items) if in_turn else self._threaded(function, items, report):
            done += 1
            report()
            yield result

    def _threaded(
        self, function: Callable[[T], R], items: Sequence[T], report: Callable[[], None]
    ) -> Iterator[R]:
        abandoned = threading.Event()

        def stop_if_abandoned(*report: Any) -> None:
            if abandoned.is_set():
                raise CancelledError

        def call(item: T) -> R:
            with progress.listening(stop_if_abandoned):
                return function(item)

        def result(future: Future[R]) -> R:
            while not wait([future], timeout=0.25).done:
                report()
            return future.result()

        # Executor.map would start everything at once and let unread results pile up.
        pool = ThreadPoolExecutor(self.n_threads)
        pending: deque[Future[R]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(call, item))
                if len(pending) > 2 * self.n_threads:
                    yield result(pending.popleft())
            while pending:
                yield result(pending.popleft())
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def can_hold(self, nbytes: int) -> bool:
        return nbytes <= self.memory

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        if keep and self.can_hold(nbytes):
            loads = [cache(load) for load in loads]

        def run(function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
            def on_block(index: int) -> Any:
                return function(loads[index](), *arguments[index])

            return combine(self.map(on_block, range(len(loads)), activity))

        return run


class SharedLimit:
    """A limit on the whole process's threads, which is lifted when its last user has finished.

    `impose` sets the limit, and returns the function that lifts it.
    """

    def __init__(self, impose: Callable[[], Callable[[], None]]) -> None:
        self._impose, self._lock, self._users = impose, threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._lift = self._impose()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._lift()


@SharedLimit
def one_blas_thread() -> Callable[[], None]:
    """Our products are thin: threads across blocks beat threads inside BLAS."""
    return _thread_pools().limit(limits=1, user_api="blas").restore_original_limits


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found.

    return ThreadpoolController()
