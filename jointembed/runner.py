"""Where work runs. This is the in-process runner; `cluster` has the one that uses Dask."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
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

# Seconds between reports while a thread works. Longer wakes less often, and notices a
# cancellation later.
_REPORT_SECONDS = 0.25
# Items begun but not yet read, for each thread. More keep the threads busy behind a slow item, and
# hold more results in memory.
_ITEMS_AHEAD = 2


class Runner(Protocol):
    """Runs tasks somewhere. Analyses know only this, so they work alike on threads and on Dask."""

    @property
    def n_threads(self) -> int:
        """How many tasks run at once."""

    @property
    def n_own_threads(self) -> int:
        """How many threads the caller may use between passes."""

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        """One task for each item; yields the results in order and reports progress."""

    def map_unordered(
        self, function: Callable[[T], R], items: Sequence[T], activity: str
    ) -> Iterator[tuple[int, R]]:
        """Like `map`, but yields each item's position and result as soon as that is ready.

        A caller that saves results should use this, or it loses those that wait for a slow task.
        """

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        """A function that makes one pass over the blocks each time that it is called.

        `loads` has a loader for each block, and `nbytes` is the size of all blocks together. With
        `keep`, they stay in memory between passes if they fit. Otherwise each pass loads them.
        """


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
        results: Iterator[R]
        if self.n_threads == 1 or len(items) == 1:
            results = map(function, items)
        else:
            results = self._threaded(function, items, report)
        for result in results:
            done += 1
            report()
            yield result

    def _threaded(
        self, function: Callable[[T], R], items: Sequence[T], report: Callable[[], None]
    ) -> Iterator[R]:
        """The results in order."""

        def wait_for(future: Future[R]) -> R:
            while not wait([future], timeout=_REPORT_SECONDS).done:
                report()
            return future.result()

        # Executor.map would start everything at once and let unread results pile up.
        pending: deque[Future[R]] = deque()
        with self._threads_for(function) as start:
            for item in items:
                pending.append(start(item))
                if len(pending) > _ITEMS_AHEAD * self.n_threads:
                    yield wait_for(pending.popleft())
            while pending:
                yield wait_for(pending.popleft())

    def map_unordered(
        self, function: Callable[[T], R], items: Sequence[T], activity: str
    ) -> Iterator[tuple[int, R]]:
        done = 0

        def report() -> None:
            progress.report(activity, done, len(items))

        report()
        results: Iterator[tuple[int, R]]
        if self.n_threads == 1 or len(items) == 1:
            results = enumerate(map(function, items))
        else:
            results = self._as_completed(function, items, report)
        for result in results:
            yield result
            done += 1  # only now, so that what is counted has been saved
            report()

    def _as_completed(
        self, function: Callable[[T], R], items: Sequence[T], report: Callable[[], None]
    ) -> Iterator[tuple[int, R]]:
        unstarted = enumerate(items)
        positions: dict[Future[R], int] = {}  # of the items that are begun but not yet read
        with self._threads_for(function) as start:
            for _ in items:
                room = _ITEMS_AHEAD * self.n_threads - len(positions)
                for position, item in islice(unstarted, room):
                    positions[start(item)] = position
                while not (ready := wait(positions, _REPORT_SECONDS, FIRST_COMPLETED).done):
                    report()
                future = min(ready, key=positions.__getitem__)
                yield positions.pop(future), future.result()

    @contextmanager
    def _threads_for(self, function: Callable[[T], R]) -> Iterator[Callable[[T], Future[R]]]:
        """Gives a function that starts a task. Those left at the end stop at their next report."""
        abandoned = threading.Event()

        def stop_if_abandoned(activity: str, done: int, total: int) -> None:
            if abandoned.is_set():
                raise CancelledError

        def call(item: T) -> R:
            with progress.listening(stop_if_abandoned):
                return function(item)

        pool = ThreadPoolExecutor(self.n_threads)
        try:
            yield lambda item: pool.submit(call, item)
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def can_hold(self, nbytes: int) -> bool:
        """Whether blocks of this size in all may stay in memory between passes."""
        return nbytes <= self.memory

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        if keep and self.can_hold(nbytes):
            loads = [cache(load) for load in loads]

        def one_pass(function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
            def on_block(index: int) -> Any:
                return function(loads[index](), *arguments[index])

            return combine(self.map(on_block, range(len(loads)), activity))

        return one_pass


class SharedLimit:
    """A limit on the whole process's threads, which is lifted when its last user has finished.

    It decorates a function that imposes the limit and returns the function that lifts it. The
    result is a context manager, as in `with one_blas_thread():`, which several threads may enter
    and leave in any order.
    """

    def __init__(self, impose: Callable[[], Callable[[], None]]) -> None:
        self._impose = impose
        self._lock = threading.Lock()
        self._users = 0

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
