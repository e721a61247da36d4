"""Runs passes and maps on a Dask cluster."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from distributed import Client, Future, KilledWorker, wait

from jointembed import progress
from jointembed.errors import ClusterError
from jointembed.runner import Load, Sweep, Tally, combine, one_blas_thread

T = TypeVar("T")
R = TypeVar("R")

# Blocks are held when they leave this much of each worker free: Dask spills at 60%.
_HELD_SHARE = 0.4
# A longer task loses more when its worker dies; a shorter one sends more partial sums.
_TASK_BYTES = 2**30
_FAN_IN = 4


class DaskRunner:
    def __init__(self, client: Client) -> None:
        self.client = client

    @property
    def n_threads(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        futures = self.client.map(partial(_call, function), [_Opaque(i) for i in items], pure=False)
        futures.reverse()
        for done in range(len(items)):
            self._wait(futures[-1:], activity, done, len(items))
            yield _result(futures.pop())
        progress.report(activity, len(items), len(items))

    def sweep(self, loads: Sequence[Load], nbytes: int, keep: bool) -> Sweep:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        threads = [name for name in sorted(workers) for _ in range(workers[name]["nthreads"])]
        n_tasks = len(threads) * max(1, math.ceil(nbytes / _TASK_BYTES / len(threads)))
        groups = np.array_split(np.arange(len(loads)), min(n_tasks, len(loads)))
        blocks: list[Any] = [_Opaque([loads[index] for index in group]) for group in groups]
        room = min((w["memory_limit"] or math.inf) / w["nthreads"] for w in workers.values())
        if keep and nbytes / min(len(threads), len(groups)) <= _HELD_SHARE * room:
            # Loaded by tasks and only loosely pinned, so that they come back if a worker dies.
            blocks = [
                self.client.submit(
                    _hold,
                    group,
                    workers=threads[index % len(threads)],
                    allow_other_workers=True,
                    pure=False,
                )
                for index, group in enumerate(blocks)
            ]

        def run(function: Callable[..., Tally], arguments: Sequence[tuple], activity: str) -> Tally:
            work = [_Opaque((function, [arguments[index] for index in group])) for group in groups]
            return self._reduce(self.client.map(_visit, blocks, work, pure=False), activity)

        return run

    def _reduce(self, futures: list[Future], activity: str) -> Tally:
        """Combine along a fixed tree, so that the driver receives only a few tallies."""
        while len(futures) > _FAN_IN:
            branches = [futures[at : at + _FAN_IN] for at in range(0, len(futures), _FAN_IN)]
            futures = self.client.map(combine, branches, pure=False, priority=1)
        for done, future in enumerate(futures):
            self._wait([future], activity, done, len(futures))
        progress.report(activity, len(futures), len(futures))
        return combine(map(_result, futures))

    @staticmethod
    def _wait(futures: list[Future], activity: str, done: int, total: int) -> None:
        """Keep reporting while waiting, so that a listener can cancel."""
        while True:
            progress.report(activity, done, total)
            try:
                with futures[0].client.as_current():
                    wait(futures, timeout=1)
                return
            except TimeoutError:
                continue


class _Opaque:
    """Hides a task's argument from Dask, which would search it for keys and collections."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Held(_Opaque):
    def __sizeof__(self) -> int:
        # Told the true size, the scheduler moves tasks to the blocks and not the reverse.
        return sum(block.nbytes for block in self.value)


def _call(function: Callable[[Any], R], item: _Opaque) -> R:
    with one_blas_thread():
        return function(item.value)


def _hold(loads: _Opaque) -> _Held:
    with one_blas_thread():
        return _Held([load() for load in loads.value])


def _visit(group: _Opaque, work: _Opaque) -> Tally:
    function, arguments = work.value
    blocks = group.value if isinstance(group, _Held) else (load() for load in group.value)
    with one_blas_thread():
        return combine(function(b, *rest) for b, rest in zip(blocks, arguments, strict=True))


def _result(future: Future) -> Any:
    try:
        return future.result()
    except KilledWorker as error:
        raise ClusterError(
            "Workers kept dying on one task, most likely for lack of memory. "
            "Raise their memory limit, or store the graphs with a smaller --chunk-size."
        ) from error
