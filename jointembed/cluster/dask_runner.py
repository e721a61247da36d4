"""Runs passes and maps on a Dask cluster."""

import math
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np
from distributed import Client, Future

from jointembed import progress
from jointembed.cluster import tasks
from jointembed.cluster.preflight import Needs, check_memory, working_bytes
from jointembed.cluster.remote import entrance, sealed
from jointembed.cluster.waiting import patiently, require_scheduler, workers_of
from jointembed.reduction import combine
from jointembed.runner import Load, MapReduce

T = TypeVar("T")
R = TypeVar("R")

# Held blocks take at most this share of a worker's memory, which leaves room for a dead one's.
_HELD_SHARE = 0.4
_SPILL_SHARE = 0.7  # above this, Dask writes to disk, which is no faster than streaming
# A longer task loses more when its worker dies; a shorter one sends more partial sums.
_TASK_BYTES = 2**30
_FAN_IN = 4
_TASKS_AHEAD = 16  # for each thread, in a map: unread results take up the workers' memory


class DaskRunner:
    """`needs` is None for workers that we started on this machine, which need no checks."""

    def __init__(self, client: Client, needs: Needs | None = None) -> None:
        self.client = client
        self._needs = needs
        self._enter = entrance(check_code=needs is not None)
        self._futures: weakref.WeakSet[Future] = weakref.WeakSet()

    @property
    def n_threads(self) -> int:
        return sum(worker["nthreads"] for worker in workers_of(self.client).values())

    def close(self) -> None:
        """Stop the tasks and free the blocks, even if a traceback still refers to them."""
        for future in list(self._futures):
            future.release()

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        pending: deque[Future] = deque()
        done = ahead = 0
        while done < len(items):
            sent = done + len(pending)
            if sent < len(items) and len(pending) <= ahead // 2:
                ahead = _TASKS_AHEAD * self.n_threads
                batch = range(sent, min(done + ahead, len(items)))
                pending += self._submit("map", function, [(sealed(items[i]),) for i in batch])
            n_ready = max(1, sum(1 for _ in takewhile(Future.done, pending)))
            ready = [pending.popleft() for _ in range(n_ready)]
            yield from self._gather(ready, partial(progress.report, activity, done, len(items)))
            done += len(ready)
        progress.report(activity, len(items), len(items))

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        workers = workers_of(self.client)
        block_bytes = nbytes / len(loads)
        check_memory(workers, block_bytes, len(loads))
        threads = sum(worker["nthreads"] for worker in workers.values())
        n_tasks = threads * max(1, math.ceil(nbytes / _TASK_BYTES / threads))
        groups = np.array_split(np.arange(len(loads)), min(n_tasks, len(loads)))
        blocks: list[Any] = [sealed([loads[index] for index in group]) for group in groups]
        room = min(_room(worker, block_bytes) for worker in workers.values())
        if keep and nbytes / min(threads, len(groups)) <= room:
            # Loaded by tasks, so that they come back if a worker dies. Dask spreads them over the
            # idle workers; even a loose pin would never run again once all workers had gone.
            blocks = self._submit("hold", tasks.hold, [(group,) for group in blocks])

        def run(function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
            rows = [sealed([arguments[index] for index in group]) for group in groups]
            task, each = partial(tasks.reduce_blocks, function), zip(blocks, rows, strict=True)
            return self._reduce(self._submit("pass", task, list(each)), activity)

        return run

    def _reduce(self, futures: list[Future], activity: str) -> Any:
        """Combine along a fixed tree, so that the driver receives only a few partial sums."""
        while len(futures) > _FAN_IN:
            branches = [futures[at : at + _FAN_IN] for at in range(0, len(futures), _FAN_IN)]
            futures = self._submit("merge", tasks.merge, branches, priority=1)
            del branches  # or the workers would keep their partial sums after merging them

        def report() -> None:
            progress.report(activity, sum(future.done() for future in futures), len(futures))

        return combine(self._gather(futures, report))

    def _submit(
        self, name: str, function: Callable, arguments: Sequence[Sequence], **options: Any
    ) -> list[Future]:
        """A task for each list of arguments. The function is sent to the scheduler once."""
        require_scheduler(self.client)
        call, batch = sealed(partial(tasks.run, self._needs, function)), uuid.uuid4().hex
        graph = {(f"{name}-{batch}", at): (self._enter, call, *a) for at, a in enumerate(arguments)}
        with warnings.catch_warnings():
            # Graphs that the user holds in memory have no other way to the workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self.client.get(graph, list(graph), sync=False, **options)
        self._futures.update(futures)
        return futures

    def _gather(self, futures: list[Future], report: Callable[[], None]) -> list[Any]:
        report()
        # Through the scheduler, which knows at once when a worker has died.
        return patiently(self.client, partial(self.client.gather, futures, direct=False), report)


def _room(worker: dict[str, Any], block_bytes: float) -> float:
    """The bytes that each of a worker's threads may hold."""
    limit, threads = worker["memory_limit"] or math.inf, worker["nthreads"]
    spare = _SPILL_SHARE * limit - working_bytes(block_bytes, threads)
    return min(_HELD_SHARE * limit, spare) / threads
