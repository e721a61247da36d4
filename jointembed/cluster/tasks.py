"""What runs on the workers."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distributed import Reschedule, get_worker

from jointembed import progress
from jointembed.cluster.preflight import WorkerNeeds, known_fault
from jointembed.cluster.waiting import UnfitWorker
from jointembed.reduction import combine
from jointembed.runner import Load, one_blas_thread


@dataclass(eq=False, repr=False)
class HeldBlocks:
    """Blocks that stay on a worker between passes."""

    blocks: list[Any]

    def __sizeof__(self) -> int:
        # Told the true size, the scheduler moves tasks to the blocks and not the reverse.
        return sum(block.nbytes for block in self.blocks)


def run(needs: WorkerNeeds | None, function: Callable[..., Any], *arguments: Any) -> Any:
    """One task. Arguments that are bytes were `sealed`; the others are results of other tasks."""
    worker = get_worker()
    fault = known_fault(needs) if needs else None
    if fault:
        raise UnfitWorker(f"Worker {worker.address} {fault}")
    task = worker.state.tasks.get(worker.get_current_task())

    def stop_if_unwanted(activity: str, done: int, total: int) -> None:
        # Dask cannot interrupt a thread, so a cancelled task has to stop itself.
        if task and task.state == "cancelled":
            raise Reschedule

    with one_blas_thread(), progress.listening(stop_if_unwanted):
        return function(*[_unsealed(argument) for argument in arguments])


def hold(loads: list[Load]) -> HeldBlocks:
    return HeldBlocks([_load_unless_cancelled(load) for load in loads])


def reduce_blocks(
    function: Callable, share: HeldBlocks | list[Load], arguments: list[tuple]
) -> Any:
    """One task's part of a pass: `function(block, *arguments[i])` for each block, combined."""

    # A function of its own, so that no name keeps a block in memory while the next one loads.
    def on_block(index: int) -> Any:
        if isinstance(share, HeldBlocks):
            return function(share.blocks[index], *arguments[index])
        return function(_load_unless_cancelled(share[index]), *arguments[index])

    return combine(on_block(index) for index in range(len(arguments)))


def merge(*parts: tuple) -> Any:
    return combine(parts)


def _unsealed(argument: Any) -> Any:
    return pickle.loads(argument) if isinstance(argument, bytes) else argument


def _load_unless_cancelled(load: Load) -> Any:
    progress.report("loading", 0, 0)  # which is where a cancelled task stops
    return load()
