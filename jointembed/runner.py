"""Where work runs. This is the in-process runner; `cluster` has the one that uses Dask."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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
        progress.report(activity, 0, len(items))
        in_turn = self.n_threads == 1 or len(items) == 1
        results = map(function, items) if in_turn else self._threaded(function, items)
        for done, result in enumerate(results, 1):
            progress.report(activity, done, len(items))
            yield result

    def _threaded(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        # Executor.map would start everything at once and let unread results pile up.
        pool = ThreadPoolExecutor(self.n_threads)
        pending: deque[Future[R]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * self.n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def sweep(self, loads: Sequence[Load], nbytes: int, keep: bool) -> Sweep:
        if keep and nbytes <= self.memory:
            loads = [cache(load) for load in loads]

        def run(function: Callable[..., Tally], arguments: Sequence[tuple], activity: str) -> Tally:
            def visit(index: int) -> Tally:
                return function(loads[index](), *arguments[index])

            return combine(self.map(visit, range(len(loads)), activity))

        return run


def one_blas_thread() -> AbstractContextManager:
    """Our products are thin: threads across blocks beat threads inside BLAS."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found.

    return ThreadpoolController()
