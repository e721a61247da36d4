"""Runs passes and maps on a Dask cluster."""

import logging
import math
import time
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from distributed import Client, Future

from jointembed import progress
from jointembed.cluster import tasks
from jointembed.cluster.preflight import check_memory, working_bytes
from jointembed.cluster.remote import entrance, in_our_span, sealed
from jointembed.cluster.roster import Roster
from jointembed.cluster.stalls import StrandedTasks, Workers, timeout_seconds
from jointembed.cluster.waiting import (
    UnfitWorker,
    Watch,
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
# Tasks that an unfit or paused worker has taken are sent again this often. More outlasts more such
# workers, and takes longer to fail where every worker would pause in turn.
_RESENDS = 3


class _Share(NamedTuple):
    """The blocks that one task of a pass visits."""

    indices: np.ndarray
    blocks: Future | bytes  # held on a worker, or else their sealed loads


class DaskRunner:
    """The `Runner` of a Dask client.

    `roster` has the checks of the workers. It is None for workers that we started on this machine,
    which need none.
    """

    n_own_threads = 1  # workers, or other people, may be using this machine's cores

    def __init__(self, client: Client, roster: Roster | None = None) -> None:
        self.client = client
        self._roster = roster
        self._tag = uuid.uuid4().hex  # in the key of each task
        self._enter = entrance(check_code=roster is not None)
        self._worker_request = request_worker(client)  # it lasts while we refer to it
        self._futures = weakref.WeakSet([self._worker_request])

    @property
    def n_threads(self) -> int:
        return _count_threads(self._workers())

    def close(self) -> None:
        """Stop the tasks and free the blocks, even if a traceback still refers to them."""
        for future in list(self._futures):
            future.release()

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        """Keeps a window of tasks on the cluster, and fills it up whenever it is half empty."""

        def send(indices: Sequence[int]) -> list[Future]:
            return self._submit("map", function, [(sealed(items[i]),) for i in indices])

        pending: deque[Future] = deque()
        n_done = 0
        window = 0
        n_resends = 0
        while n_done < len(items):
            n_sent = n_done + len(pending)
            if n_sent < len(items) and len(pending) <= window // 2:
                window = _TASKS_AHEAD * self.n_threads  # the cluster may have changed its size
                pending += send(range(n_sent, min(n_done + window, len(items))))
            # Wait for the next result, and fetch along with it those that are ready behind it.
            ready = [pending.popleft()]
            while ready[-1].done() and pending and pending[0].done():
                ready.append(pending.popleft())
            try:
                results = self._gather(
                    ready, partial(progress.report, activity, n_done, len(items))
                )
            except (UnfitWorker, StrandedTasks) as error:
                self._prepare_to_resend(error, n_resends)
                n_resends += 1
                pending.extendleft(reversed(ready))
                positions = _positions_to_resend(pending, error)
                futures = send([n_done + position for position in positions])
                for position, future in zip(positions, futures, strict=True):
                    pending[position].release()
                    pending[position] = future
                continue
            yield from results
            del results  # or they would stay in memory while the next arrive
            n_done += len(ready)
            n_resends = 0
        progress.report(activity, len(items), len(items))

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        shares: list[_Share] = []
        threads_when_shared = 0

        def attempt(function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
            nonlocal threads_when_shared
            could_use_more_threads = threads_when_shared < len(loads)
            if could_use_more_threads:
                workers = self._workers()
                if _count_threads(workers) >= _GROWTH * threads_when_shared:
                    _free(shares)  # before the blocks are loaded again
                    shares.extend(self._share_out(loads, nbytes, keep, workers))
                    threads_when_shared = _count_threads(workers)
            task = partial(tasks.reduce_blocks, function)
            task_arguments = []
            for share in shares:
                by_block = [arguments[index] for index in share.indices]
                task_arguments.append((share.blocks, sealed(by_block)))
            return self._reduce(self._submit("pass", task, task_arguments), activity)

        def one_pass(function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
            nonlocal threads_when_shared
            n_resends = 0
            while True:
                try:
                    return attempt(function, arguments, activity)
                except (UnfitWorker, StrandedTasks) as error:
                    self._prepare_to_resend(error, n_resends)
                    n_resends += 1
                    threads_when_shared = 0  # so the blocks are shared out anew

        return one_pass

    def _workers(self) -> Workers:
        return self._roster.fit_workers() if self._roster else workers_of(self.client)

    def _prepare_to_resend(self, error: UnfitWorker | StrandedTasks, n_resends: int) -> None:
        """See that new tasks avoid the worker behind `error`, or raise it if that will not help."""
        if n_resends == _RESENDS:
            raise error
        if isinstance(error, StrandedTasks):  # Dask gives no new task to a paused worker
            progress.note(f"{error} The tasks go to the other workers.", logging.WARNING)
        elif self._roster:
            self._roster.check_newcomers()
        else:
            raise error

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
        may_scale = self._roster is not None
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

        try:
            return combine(self._gather(futures, report))
        finally:
            for future in futures:
                future.release()  # after an error, its traceback would keep the tasks going

    def _submit(
        self, name: str, function: Callable, task_arguments: Sequence[Sequence], **options: Any
    ) -> list[Future]:
        """A task for each list of arguments. The function is sent to the scheduler once."""
        require_scheduler(self.client)
        needs = None
        if self._roster:
            needs = self._roster.needs
            options["workers"] = self._roster.restriction()
        call = sealed(partial(tasks.run, needs, function))
        prefix = f"{name}-{uuid.uuid4().hex}-{self._tag}"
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
        overdue = timeout_seconds("stall-timeout")
        last_unfinished = time.monotonic()

        def report_and_check() -> None:
            nonlocal last_unfinished
            report()
            if not all(future.done() for future in futures):
                last_unfinished = time.monotonic()
            elif self._roster and time.monotonic() - last_unfinished > overdue:
                self._roster.require_fit_holders(futures)
                last_unfinished = time.monotonic()

        # Through the scheduler, which knows at once when a worker has died.
        gather = partial(self.client.gather, futures, direct=False)
        watch = Watch(self.client, self._tag, restricted=bool(self._roster and self._roster.faults))
        return patiently(self.client, gather, report_and_check, watch)


def _positions_to_resend(
    pending: Sequence[Future], error: UnfitWorker | StrandedTasks
) -> list[int]:
    """A task that may be running is left alone, since two copies could write the same file."""
    if isinstance(error, StrandedTasks):  # none is running
        return [i for i, future in enumerate(pending) if future.status != "finished"]
    return [i for i, future in enumerate(pending) if future.status == "error"]


def _free(shares: list[_Share]) -> None:
    for share in shares:
        if isinstance(share.blocks, Future):
            share.blocks.release()
    shares.clear()


def _count_threads(workers: Workers) -> int:
    return sum(worker["nthreads"] for worker in workers.values())


def _room_per_thread(worker: dict[str, Any], block_bytes: float) -> float:
    """The bytes of blocks that a worker may hold for each of its threads."""
    limit = worker["memory_limit"] or math.inf
    n_threads = worker["nthreads"]
    before_spilling = _SPILL_FRACTION * limit - working_bytes(block_bytes, n_threads)
    return min(_HELD_FRACTION * limit, before_spilling) / n_threads
