"""Passes on a Dask cluster: sharing the blocks out, holding them, and adding up their results."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jointembed.cluster import tasks
from jointembed.cluster.preflight import check_memory, working_bytes
from jointembed.cluster.stalls import Workers
from jointembed.reduction import combine
from jointembed.runner import Load, Runner, Shared, Task, in_order, reduce_blocks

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
FAN_IN = 4
# Blocks are shared out again once the cluster has grown by this factor. A higher one reads the
# blocks again less often, and leaves new workers idle for longer.
_GROWTH = 1.5


class _Share(NamedTuple):
    """The blocks that one task of a pass visits."""

    indices: range
    loads: Shared | Sequence[Load]  # the task that holds them, if one does


class DaskMapReduce:
    """The `MapReduce` of a Dask runner. `workers` gives those that can take tasks now."""

    def __init__(
        self,
        runner: Runner,
        workers: Callable[[], Workers],
        may_scale: bool,
        loads: Sequence[Load],
        nbytes: int,
        keep: bool,
    ) -> None:
        self._runner, self._workers, self._may_scale = runner, workers, may_scale
        self._loads, self._nbytes, self._keep = loads, nbytes, keep
        self._shares: list[_Share] = []
        self._threads_when_shared = 0
        self._room = 0.0  # the bytes that any worker may hold for each of its threads

    @property
    def holds_blocks(self) -> bool:
        return isinstance((self._shares or self._current_shares())[0].loads, Shared)

    def __call__(self, function: Callable, arguments: Sequence[tuple], activity: str) -> Any:
        """The driver adds the last few partial sums itself, which saves a task."""
        branches = self._branches(function, dict(enumerate(arguments)), ())
        return combine(in_order(self._runner, branches, activity))

    def later(self, function: Callable, arguments: Mapping[int, tuple], given: Sequence) -> Task:
        branches = self._branches(function, arguments, given)
        return branches[0] if len(branches) == 1 else Task(tasks.merge, *branches)

    def all_blocks(self) -> Task | None:
        if not self.holds_blocks or self._nbytes > self._room:
            return None
        return Task(tasks.blocks_of, *(share.loads for share in self._shares))

    def _branches(
        self, function: Callable, arguments: Mapping[int, tuple], given: Sequence
    ) -> list[Task]:
        """The top of a fixed tree of sums, whose leaves are the shares."""
        branches = []
        for indices, loads in self._current_shares():
            own = {
                index - indices.start: arguments[index] for index in indices if index in arguments
            }
            if own:
                branches.append(Task(reduce_blocks, function, loads, own, *given))
        while len(branches) > FAN_IN:
            starts = range(0, len(branches), FAN_IN)
            branches = [Task(tasks.merge, *branches[start : start + FAN_IN]) for start in starts]
        return branches

    def _current_shares(self) -> list[_Share]:
        could_use_more_threads = self._threads_when_shared < len(self._loads)
        if could_use_more_threads:
            workers = self._workers()
            if count_threads(workers) >= _GROWTH * self._threads_when_shared:
                self._shares = self._shared_out(workers)
                self._threads_when_shared = count_threads(workers)
        return self._shares

    def _shared_out(self, workers: Workers) -> list[_Share]:
        """Cut the blocks into runs, one for each task of a pass, to be held if they fit."""
        n_blocks, n_threads = len(self._loads), count_threads(workers)
        block_bytes = self._nbytes / n_blocks
        check_memory(workers, block_bytes, n_blocks)
        self._room = min(_room_per_thread(worker, block_bytes) for worker in workers.values())
        n_tasks = min(self._tasks_wanted(n_threads), n_blocks)
        holds = self._keep and self._nbytes / min(n_threads, n_tasks) <= self._room
        shares = []
        for run in np.array_split(np.arange(n_blocks), n_tasks):
            indices = range(run[0], run[-1] + 1)
            loads = self._loads[indices.start : indices.stop]
            # Loaded by tasks, so that they come back if a worker dies. Dask spreads them over the
            # idle workers; even a loose pin would never run again once all workers had gone.
            shares.append(_Share(indices, Shared(tasks.hold, loads) if holds else loads))
        return shares

    def _tasks_wanted(self, n_threads: int) -> int:
        """A multiple of `n_threads`, so that all finish together."""
        least = max(1, self._nbytes / _TASK_BYTES)
        if self._may_scale:
            least = max(least, min(_TASKS_TO_GROW, self._nbytes // _SHORT_TASK_BYTES))
        return n_threads * math.ceil(least / n_threads)


def count_threads(workers: Workers) -> int:
    return sum(worker["nthreads"] for worker in workers.values())


def _room_per_thread(worker: dict[str, Any], block_bytes: float) -> float:
    """The bytes of blocks that a worker may hold for each of its threads."""
    limit = worker["memory_limit"] or math.inf
    n_threads = worker["nthreads"]
    before_spilling = _SPILL_FRACTION * limit - working_bytes(block_bytes, n_threads)
    return min(_HELD_FRACTION * limit, before_spilling) / n_threads
