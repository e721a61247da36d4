"""What runs on the workers."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from distributed import Reschedule, get_worker

from jointembed import progress
from jointembed.cluster.preflight import WorkerNeeds, known_fault
from jointembed.cluster.remote import sealed
from jointembed.cluster.waiting import UnfitWorker
from jointembed.reduction import combine
from jointembed.runner import Load, one_blas_thread


@dataclass(eq=False, repr=False)
class HeldBlocks:
    """Blocks that stay on a worker between passes."""

    blocks: list[Any]

    def __getitem__(self, index: int) -> Load:
        """So that they can stand in for the loads of blocks that are not held."""
        return lambda: self.blocks[index]

    def __sizeof__(self) -> int:
        # Told the true size, the scheduler moves tasks to the blocks and not the reverse.
        return sum(block.nbytes for block in self.blocks)


@dataclass(frozen=True, eq=False, repr=False)
class Parcel:
    """A shared value as it lies on a worker, where it is opened once.

    It travels as it was sealed. The value itself may be filling its caches in one thread while Dask
    pickles it in another, and Dask waits for ever for a result that it has failed to pickle.
    """

    content: bytes

    @cached_property
    def opened(self) -> Any:
        return pickle.loads(self.content)

    def __reduce__(self) -> tuple:
        return Parcel, (self.content,)


def share(function: Callable[..., Any], *arguments: Any) -> HeldBlocks | Parcel:
    """A `Shared` task. Blocks are too large to be kept twice."""
    result = function(*arguments)
    return result if isinstance(result, HeldBlocks) else Parcel(sealed(result))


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
    blocks = []
    for load in loads:
        progress.report("loading", 0, 0)  # which is where a cancelled task stops
        blocks.append(load())
    return HeldBlocks(blocks)


def blocks_of(*shares: HeldBlocks) -> list[Any]:
    return [block for held in shares for block in held.blocks]


def merge(*parts: tuple) -> Any:
    return combine(parts)


def _unsealed(argument: Any) -> Any:
    if isinstance(argument, Parcel):
        return argument.opened
    return pickle.loads(argument) if isinstance(argument, bytes) else argument
