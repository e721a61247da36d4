"""Runs passes and maps on a Dask cluster."""

import math
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

import numpy as np
from distributed import Client, Future

from jointembed import progress
from jointembed.cluster import tasks
from jointembed.cluster.preflight import Needs, check_memory, working_bytes
from jointembed.cluster.remote import entrance, in_our_span, sealed
from jointembed.cluster.waiting import patiently, request_worker, require_scheduler, workers_of
from jointembed.reduction import combine
from jointembed.runner import Load, MapReduce

T = TypeVar("T")
R = TypeVar("R")

# Held blocks take at most this share of a worker's memory, which leaves room for a dead one's.
_HELD_SHARE = 0.4
_SPILL_SHARE = 0.7  # above this, Dask writes to disk, which is no faster than streaming
# A longer task loses more when its worker dies; a shorter one sends more partial sums.
_TASK_BYTES = 2**30
# A cluster that scales starts no more workers than there are tasks. So on one that we did not
# start, a pass has up to this many, as long as they are no shorter than this.
_TASKS_TO_GROW, _SHORT_TASK_BYTES = 16, 2**27
_FAN_IN = 4
_TASKS_AHEAD = 16  # for each thread, in a map: unread results take up the workers' memory
# Blocks are shared out again, and so read again, once the cluster has grown by this factor.
_GROWTH = 1.5


class _Share(NamedTuple):
    """The blocks that one task of a pass visits."""

    indices: np.ndarray
    blocks: Future | bytes  # held on a worker, or else their sealed loads


class DaskRunner:
    """`needs` is None for workers that we started on this machine, which need no checks."""

    n_own_threads = 1  # workers, or other people, may be using this machine's cores

    def __init__(self, client: Client, needs: Needs | None = None) -> None:
        self.client = client
        self._needs = needs
        self._enter = entrance(check_code=needs is not None)
        self._request = request_worker(client)
        self._futures = weakref.WeakSet([self._request])

    @property
    def n_threads(self) -> int:
        return _threads(workers_of(self.client))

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
        shares: list[_Share] = []
        shared_among = 0  # threads

        def run(function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
            nonlocal shared_among
            if shared_among < len(loads):
                workers = workers_of(self.client)
                if _threads(workers) >= _GROWTH * shared_among:
                    shares.clear()  # frees the held blocks, before they are loaded again
                    shares.extend(self._share_out(loads, nbytes, keep, workers))
                    shared_among = _threads(workers)
            task = partial(tasks.reduce_blocks, function)
            each = [(s.blocks, sealed([arguments[index] for index in s.indices])) for s in shares]
            return self._reduce(self._submit("pass", task, each), activity)

        return run

    def _share_out(
        self, loads: Sequence[Load], nbytes: int, keep: bool, workers: dict[str, dict[str, Any]]
    ) -> list[_Share]:
        block_bytes, threads = nbytes / len(loads), _threads(workers)
        check_memory(workers, block_bytes, len(loads))
        to_grow = min(_TASKS_TO_GROW, nbytes // _SHORT_TASK_BYTES) if self._needs else 0
        n_tasks = threads * math.ceil(max(1, nbytes / _TASK_BYTES, to_grow) / threads)
        groups = np.array_split(np.arange(len(loads)), min(n_tasks, len(loads)))
        blocks: list[Any] = [sealed([loads[index] for index in group]) for group in groups]
        room = min(_room(worker, block_bytes) for worker in workers.values())
        if keep and nbytes / min(threads, len(groups)) <= room:
            # Loaded by tasks, so that they come back if a worker dies. Dask spreads them over the
            # idle workers; even a loose pin would never run again once all workers had gone.
            blocks = self._submit("hold", tasks.hold, [(group,) for group in blocks])
        return list(map(_Share, groups, blocks))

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
        with in_our_span(), warnings.catch_warnings():
            # Graphs that the user holds in memory have no other way to the workers.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self.client.get(graph, list(graph), sync=False, **options)
        self._futures.update(futures)
        return futures

    def _gather(self, futures: list[Future], report: Callable[[], None]) -> list[Any]:
        report()
        # Through the scheduler, which knows at once when a worker has died.
        return patiently(self.client, partial(self.client.gather, futures, direct=False), report)


def _threads(workers: dict[str, dict[str, Any]]) -> int:
    return sum(worker["nthreads"] for worker in workers.values())


def _room(worker: dict[str, Any], block_bytes: float) -> float:
    """The bytes that each of a worker's threads may hold."""
    limit, threads = worker["memory_limit"] or math.inf, worker["nthreads"]
    spare = _SPILL_SHARE * limit - working_bytes(block_bytes, threads)
    return min(_HELD_SHARE * limit, spare) / threads
