"""Where work runs. This is the in-process runner; `cluster` has the one that uses Dask."""

import operator
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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

# Seconds between reports while a thread works. Longer wakes less often, and notices a
# cancellation later.
_REPORT_SECONDS = 0.25
# Items begun but not yet read, for each thread. More keep the threads busy behind a slow item, and
# hold more results in memory.
_ITEMS_AHEAD = 2


class Task:
    """A call that is made later, wherever a runner works.

    An argument that is itself a task stands for its result, which then never comes to the driver.
    Calling a task computes it here.

    Examples
    --------
    >>> Task(max, 2, Task(abs, -3))()
    3
    """

    def __init__(self, function: Callable, *arguments: Any) -> None:
        self.function = function
        self.arguments = arguments

    def __call__(self) -> Any:
        values = [each() if isinstance(each, Task) else each for each in self.arguments]
        return self.function(*values)


class Shared(Task):
    """A task that many others need. It is computed once, and kept while this object lives."""

    def __init__(self, function: Callable, *arguments: Any) -> None:
        super().__init__(function, *arguments)
        self._lock = threading.Lock()
        self._results: list[Any] = []  # none, or the one

    @classmethod
    def value(cls, value: Any) -> "Shared":
        """Something that the driver has. It travels to each worker once, and not with each task."""
        return cls(_itself, value)

    def __call__(self) -> Any:
        with self._lock:
            if not self._results:
                self._results.append(super().__call__())
        return self._results[0]


def _itself(value: T) -> T:
    return value


class MapReduce(Protocol):
    """Passes over some blocks. The blocks' results are combined as `reduction` describes."""

    @property
    def holds_blocks(self) -> bool:
        """Whether they stay in memory between passes."""

    def __call__(self, function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
        """One pass of `function(block, *arguments[i])`."""

    def later(self, function: Callable, arguments: Mapping[int, tuple], given: Sequence) -> Task:
        """A task that makes a pass as `reduce_blocks` does. What is `given` may be tasks."""

    def all_blocks(self) -> Task | None:
        """A task that gives the list of all blocks, or None if a worker could not hold them."""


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

    def compute(
        self, tasks: Iterable[Task], count: int, activity: str
    ) -> Iterator[tuple[int, Any]]:
        """Yields the position and result of each of `count` tasks, as soon as that is ready.

        The tasks are taken a few at a time, so a generator need never hold them all.
        """

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        """The means to make passes over some blocks.

        `loads` has a loader for each block, and `nbytes` is the size of all blocks together. With
        `keep`, they stay in memory between passes if they fit. Otherwise each pass loads them.
        """


def in_order(runner: Runner, tasks: Sequence[Task], activity: str) -> list[Any]:
    """The results of all the tasks."""
    results = dict(runner.compute(tasks, len(tasks), activity))
    return [results[position] for position in range(len(tasks))]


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

    def compute(
        self, tasks: Iterable[Task], count: int, activity: str
    ) -> Iterator[tuple[int, Any]]:
        if self.n_threads == 1 or count == 1:
            progress.report(activity, 0, count)
            for position, task in enumerate(tasks):
                yield position, task()
                progress.report(activity, position + 1, count)
            return
        unstarted = enumerate(tasks)
        positions: dict[Future, int] = {}  # of the tasks that are begun but not yet read
        n_done = 0
        with self._threads_for(operator.call) as start:
            while n_done < count:
                progress.report(activity, n_done, count)
                room = _ITEMS_AHEAD * self.n_threads - len(positions)
                for position, task in islice(unstarted, room):
                    positions[start(task)] = position
                ready = wait(positions, _REPORT_SECONDS, FIRST_COMPLETED).done
                for future in sorted(ready, key=positions.__getitem__):
                    yield positions.pop(future), future.result()
                n_done += len(ready)
        progress.report(activity, n_done, count)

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
            return _LocalMapReduce(self, [Shared(load) for load in loads], holds_blocks=True)
        return _LocalMapReduce(self, loads, holds_blocks=False)


@dataclass(frozen=True)
class _LocalMapReduce:
    runner: LocalRunner
    loads: Sequence[Load]
    holds_blocks: bool

    def __call__(self, function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
        def on_block(index: int) -> Any:
            return function(self.loads[index](), *arguments[index])

        return combine(self.runner.map(on_block, range(len(self.loads)), activity))

    def later(self, function: Callable, arguments: Mapping[int, tuple], given: Sequence) -> Task:
        return Task(reduce_blocks, function, self.loads, arguments, *given)

    def all_blocks(self) -> Task | None:
        return Task(lambda: [load() for load in self.loads]) if self.holds_blocks else None


def reduce_blocks(
    function: Callable, loads: Sequence[Load], arguments: Mapping[int, tuple], *given: Any
) -> Any:
    """Combine `function(*given, block, *arguments[i])` over the blocks i that have arguments."""

    # A function of its own, so that no name keeps a block in memory while the next one loads.
    def on_block(index: int) -> Any:
        progress.report("reading", 0, 0)  # which is where a cancelled task stops
        return function(*given, loads[index](), *arguments[index])

    return combine(map(on_block, arguments))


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
