"""What runs on the workers."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distributed import Reschedule, get_worker

from jointembed import progress
from jointembed.cluster.preflight import Needs, known_fault
from jointembed.errors import ClusterError
from jointembed.reduction import combine
from jointembed.runner import one_blas_thread


@dataclass(eq=False, repr=False)
class Held:
    """Blocks that stay on a worker between passes."""

    blocks: list[Any]

    def __sizeof__(self) -> int:
        # Told the true size, the scheduler moves tasks to the blocks and not the reverse.
        return sum(block.nbytes for block in self.blocks)


def run(needs: Needs | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """One task. Arguments that are bytes were `sealed`; the others are results of other tasks."""
    worker = get_worker()
    if needs and (fault := known_fault(needs)):
        raise ClusterError(f"Worker {worker.address} {fault}")
    task = worker.state.tasks.get(worker.get_current_task())

    def stop_if_unwanted(*report: Any) -> None:
        # Dask cannot interrupt a thread, so a cancelled task has to stop itself.
        if task and task.state == "cancelled":
            raise Reschedule

    with one_blas_thread(), progress.listening(stop_if_unwanted):
        return function(*(pickle.loads(a) if isinstance(a, bytes) else a for a in arguments))


def hold(loads: list[Callable[[], Any]]) -> Held:
    return Held([_counted(load) for load in loads])


def reduce_blocks(function: Callable, group: Held | list, arguments: list[tuple]) -> Any:
    blocks = group.blocks if isinstance(group, Held) else map(_counted, group)
    # With `map`, no name keeps a block in memory while the next one loads.
    return combine(map(lambda block, rest: function(block, *rest), blocks, arguments))


def merge(*parts: tuple) -> Any:
    return combine(parts)


def _counted(load: Callable[[], Any]) -> Any:
    progress.report("loading", 0, 0)
    return load()
