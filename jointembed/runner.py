"""Where work runs. This is the in-process runner; `cluster` has the one that uses Dask."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from jointembed import progress

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Tally:
    """What a pass returns for a block: `sums` add up across blocks, and `rows` stack."""

    sums: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, np.ndarray] = field(default_factory=dict)


# Loads one block. It is small and picklable, and gives a block that nobody else holds.
Load = Callable[[], Any]
# One pass: a function of a block, its further arguments for each block, and a progress label.
Sweep = Callable[[Callable[..., Tally], Sequence[tuple], str], Tally]


def combine(tallies: Iterable[Tally]) -> Tally:
    """Add in the order given and in float64, so that the bits do not depend on timing."""
    sums: dict[str, Any] = {}
    rows: dict[str, list[np.ndarray]] = {}
    for tally in tallies:
        for name, value in tally.sums.items():
            if name in sums:
                sums[name] += value
            else:
                sums[name] = value.astype(float) if isinstance(value, np.ndarray) else value
        for name, value in tally.rows.items():
            rows.setdefault(name, []).append(value)
    return Tally(sums, {name: np.concatenate(parts) for name, parts in rows.items()})


class Runner(Protocol):
    @property
    def n_threads(self) -> int:
        """How many tasks run at once."""

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        """One task for each item; yields the results in order and reports progress."""

    def sweep(self, loads: Sequence[Load], nbytes: int, keep: bool) -> Sweep:
        """Passes over blocks of `nbytes` in all, held between passes if `keep` and they fit."""


@dataclass(frozen=True)
class LocalRunner:
    """Runs in this process. NumPy releases the GIL, so threads share out the blocks."""

    n_threads: int = 1
    memory: int = 2**29  # bytes of blocks to hold between passes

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

    def sweep(self, loads: Sequence[Load], nbytes: int, keep: bool) -> Sweep:
        if keep and nbytes <= self.memory:
            loads = [cache(load) for load in loads]

        def run(function: Callable[..., Tally], arguments: Sequence[tuple], activity: str) -> Tally:
            def visit(index: int) -> Tally:
                return function(loads[index](), *arguments[index])

            return combine(self.map(visit, range(len(loads)), activity))

        return run


class _OneBlasThread:
    """The limit is the whole process's, so it is lifted only when its last user has finished."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *failure: Any) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


def one_blas_thread() -> AbstractContextManager:
    """Our products are thin: threads across blocks beat threads inside BLAS."""
    return _ONE_BLAS_THREAD


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found.

    return ThreadpoolController()
