"""Runs passes and maps on a Dask cluster."""

import math
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from distributed import Client, Future, as_completed

from jointembed import progress
from jointembed.cluster import tasks
from jointembed.cluster.preflight import WorkerNeeds, check_memory, working_bytes
from jointembed.cluster.remote import entrance, in_our_span, sealed
from jointembed.cluster.waiting import (
    Workers,
    patiently,
    request_worker,
    require_scheduler,
    workers_of,
)
from jointembed.reduction import combine
from jointembed.runner import Load, MapReduce

T = TypeVar("T")
R = TypeVar("R")

# Held blocks take at most this fraction of a worker's memory. More holds larger collections, and
# leaves less room for the blocks of a worker that has died.
_HELD_FRACTION = 0.4
# Above this fraction of its memory, a worker writes to disk, which is no faster than streaming.
_SPILL_FRACTION = 0.7
# The most data for one task of a pass. A longer task loses more when its worker dies; a shorter one
# sends more partial sums.
_TASK_BYTES = 2**30
# A cluster that scales starts no more workers than there are tasks. So on one that we did not
# start, a pass has up to `_TASKS_TO_GROW`, as long as each has `_SHORT_TASK_BYTES`. More and
# shorter tasks let it grow faster, and cost the scheduler more in every pass.
_TASKS_TO_GROW = 16
_SHORT_TASK_BYTES = 2**27
# Partial sums merged by one task. More make the tree shallower, and gather more on one worker.
_FAN_IN = 4
# Tasks sent but not yet read, for each thread, in a map. More keep the workers busy behind a slow
# task, and take up more of their memory with unread results.
_TASKS_AHEAD = 16
# Blocks are shared out again once the cluster has grown by this factor. A higher one reads the
# blocks again less often, and leaves new workers idle for longer.
_GROWTH = 1.5


class _Share(NamedTuple):
    """The blocks that one task of a pass visits."""

    indices: np.ndarray
    blocks: Future | bytes  # held on a worker, or else their sealed loads


class DaskRunner:
    """The `Runner` of a Dask client.

    `needs` is what every task checks of its worker. It is None for workers that we started on this
    machine, which need no checks.
    """

    n_own_threads = 1  # workers, or other people, may be using this machine's cores

    def __init__(self, client: Client, needs: WorkerNeeds | None = None) -> None:
        self.client = client
        self._needs = needs
        self._enter = entrance(check_code=needs is not None)
        self._worker_request = request_worker(client)  # it lasts while we refer to it
        self._futures = weakref.WeakSet([self._worker_request])

    @property
    def n_threads(self) -> int:
        return _count_threads(workers_of(self.client))

    def close(self) -> None:
        """Stop the tasks and free the blocks, even if a traceback still refers to them."""
        for future in list(self._futures):
            future.release()

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        """Keeps a window of tasks on the cluster, and fills it up whenever it is half empty."""
        pending: deque[Future] = deque()
        n_done = 0
        window = 0
        while n_done < len(items):
            n_sent = n_done + len(pending)
            if n_sent < len(items) and len(pending) <= window // 2:
                window = _TASKS_AHEAD * self.n_threads  # the cluster may have changed its size
                batch = range(n_sent, min(n_done + window, len(items)))
                pending += self._submit("map", function, [(sealed(items[i]),) for i in batch])
            # Wait for the next result, and fetch along with it those that are ready behind it.
            ready = [pending.popleft()]
            while ready[-1].done() and pending and pending[0].done():
                ready.append(pending.popleft())
            yield from self._gather(ready, partial(progress.report, activity, n_done, len(items)))
            n_done += len(ready)
        progress.report(activity, len(items), len(items))

    def map_unordered(
        self, function: Callable[[T], R], items: Sequence[T], activity: str
    ) -> Iterator[tuple[int, R]]:
        completed = as_completed(loop=self.client.loop)
        positions: dict[Future, int] = {}  # of the items that are sent but not yet read
        n_done = 0
        window = 0
        while n_done < len(items):
            n_sent = n_done + len(positions)
            if n_sent < len(items) and len(positions) <= window // 2:
                window = _TASKS_AHEAD * self.n_threads
                batch = range(n_sent, min(n_done + window, len(items)))
                futures = self._submit("map", function, [(sealed(items[i]),) for i in batch])
                positions.update(zip(futures, batch, strict=True))
                completed.update(futures)
            report = partial(progress.report, activity, n_done, len(items))
            ready = patiently(self.client, completed.next_batch, report)
            yield from zip(map(positions.pop, ready), self._gather(ready, report), strict=True)
            n_done += len(ready)
        progress.report(activity, len(items), len(items))

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        shares: list[_Share] = []
        threads_when_shared = 0

        def one_pass(function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
            nonlocal threads_when_shared
            could_use_more_threads = threads_when_shared < len(loads)
            if could_use_more_threads:
                workers = workers_of(self.client)
                if _count_threads(workers) >= _GROWTH * threads_when_shared:
                    shares.clear()  # frees the held blocks, before they are loaded again
                    shares.extend(self._share_out(loads, nbytes, keep, workers))
                    threads_when_shared = _count_threads(workers)
            task = partial(tasks.reduce_blocks, function)
            task_arguments = []
            for share in shares:
                by_block = [arguments[index] for index in share.indices]
                task_arguments.append((share.blocks, sealed(by_block)))
            return self._reduce(self._submit("pass", task, task_arguments), activity)

        return one_pass

    def _share_out(
        self, loads: Sequence[Load], nbytes: int, keep: bool, workers: Workers
    ) -> list[_Share]:
        """Cut the blocks into runs, one for each task of a pass, and hold them if they fit."""
        block_bytes = nbytes / len(loads)
        check_memory(workers, block_bytes, len(loads))
        n_threads = _count_threads(workers)
        n_tasks = min(self._tasks_wanted(nbytes, n_threads), len(loads))
        groups = np.array_split(np.arange(len(loads)), n_tasks)
        blocks: list[Any] = []
        for group in groups:
            blocks.append(sealed([loads[index] for index in group]))
        bytes_per_thread = nbytes / min(n_threads, n_tasks)
        room = min(_room_per_thread(worker, block_bytes) for worker in workers.values())
        if keep and bytes_per_thread <= room:
            # Loaded by tasks, so that they come back if a worker dies. Dask spreads them over the
            # idle workers; even a loose pin would never run again once all workers had gone.
            blocks = self._submit("hold", tasks.hold, [(sealed_loads,) for sealed_loads in blocks])
        return [_Share(group, held) for group, held in zip(groups, blocks, strict=True)]

    def _tasks_wanted(self, nbytes: int, n_threads: int) -> int:
        """For a pass over `nbytes`. A multiple of `n_threads`, so that all finish together."""
        least = max(1, nbytes / _TASK_BYTES)
        may_scale = self._needs is not None
        if may_scale:
            least = max(least, min(_TASKS_TO_GROW, nbytes // _SHORT_TASK_BYTES))
        return n_threads * math.ceil(least / n_threads)

    def _reduce(self, futures: list[Future], activity: str) -> Any:
        """Combine along a fixed tree, so that the driver receives only a few partial sums."""
        while len(futures) > _FAN_IN:
            starts = range(0, len(futures), _FAN_IN)
            branches = [futures[start : start + _FAN_IN] for start in starts]
            futures = self._submit("merge", tasks.merge, branches, priority=1)
            del branches  # or the workers would keep their partial sums after merging them

        def report() -> None:
            progress.report(activity, sum(future.done() for future in futures), len(futures))

        return combine(self._gather(futures, report))

    def _submit(
        self, name: str, function: Callable, task_arguments: Sequence[Sequence], **options: Any
    ) -> list[Future]:
        """A task for each list of arguments. The function is sent to the scheduler once."""
        require_scheduler(self.client)
        call = sealed(partial(tasks.run, self._needs, function))
        prefix = f"{name}-{uuid.uuid4().hex}"
        # In a Dask graph, a task is a tuple of a function and its arguments.
        task_graph = {}
        for number, arguments in enumerate(task_arguments):
            task_graph[prefix, number] = (self._enter, call, *arguments)
        with in_our_span(), warnings.catch_warnings():
            # Graphs that the user holds in memory have no other way to the workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self.client.get(task_graph, list(task_graph), sync=False, **options)
        self._futures.update(futures)
        return futures

    def _gather(self, futures: list[Future], report: Callable[[], None]) -> list[Any]:
        report()
        # Through the scheduler, which knows at once when a worker has died.
        return patiently(self.client, partial(self.client.gather, futures, direct=False), report)


def _count_threads(workers: Workers) -> int:
    return sum(worker["nthreads"] for worker in workers.values())


def _room_per_thread(worker: dict[str, Any], block_bytes: float) -> float:
    """The bytes of blocks that a worker may hold for each of its threads."""
    limit = worker["memory_limit"] or math.inf
    n_threads = worker["nthreads"]
    before_spilling = _SPILL_FRACTION * limit - working_bytes(block_bytes, n_threads)
    return min(_HELD_FRACTION * limit, before_spilling) / n_threads
