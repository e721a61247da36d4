"""Checking each worker before it gets any work. A failed check names the worker and harms none."""

import os
import platform
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

from dask.utils import format_bytes
from distributed import Client

from jointembed import progress
from jointembed.cluster.remote import entrance, off_the_event_loop, sealed
from jointembed.cluster.stalls import Workers, worker_name
from jointembed.cluster.waiting import patiently, workers_of
from jointembed.errors import ClusterError, StoreError
from jointembed.settings import LEAST_WORKER_MEMORY
from jointembed.store.atomic import scratch_beside, write_bytes
from jointembed.store.location import exists, is_remote
from jointembed.store.opening import recover

# These two estimate a worker's memory. Higher values refuse more workers that would have managed,
# and lower ones let more run out of memory in the middle of the work.
_IDLE_BYTES = 200 * 10**6  # with our libraries loaded
_BLOCK_COPIES = 3  # a block is read, decoded and transformed


class StampedInput(NamedTuple):
    location: str
    stamp: str | None  # what `_stamp` gave at the driver


class MarkedFolder(NamedTuple):
    folder: str
    marker: str  # a file that the driver has put there: a worker may have a folder of that name


@dataclass(frozen=True)
class WorkerNeeds:
    """What one piece of work needs of every worker."""

    inputs: tuple[StampedInput, ...]
    modules: tuple[str, ...]
    folders: tuple[MarkedFolder, ...]
    id: str  # so that a worker's verdict is kept for this work alone

    def fault(self) -> str | None:
        """What this process lacks, if anything, in words that follow a worker's name."""
        for module in self.modules:
            if find_spec(module) is None:
                return f"lacks {module}. Install jointembed there with its `torch` extra."
        try:
            return self._unseen_input() or self._unwritable_folder()
        except StoreError as error:
            return f"cannot use the storage. {error}"

    def _unseen_input(self) -> str | None:
        for location, drivers_stamp in self.inputs:
            stamp = _stamp(location)
            if stamp != drivers_stamp:
                problem = "cannot see" if stamp is None else "sees other data at"
                return f"{problem} {location}. Keep it on a disk that all workers share, or on S3."
        return None

    def _unwritable_folder(self) -> str | None:
        for folder, marker in self.folders:
            is_writable = is_remote(folder) or os.access(folder, os.W_OK)
            if not (exists(marker) and is_writable):
                return f"cannot write to {folder}. Use a disk that all workers share, or S3."
        return None


@lru_cache(maxsize=64)
def known_fault(needs: WorkerNeeds) -> str | None:
    """Workers may join after the checks, so every task asks; the answer is worked out once."""
    return needs.fault()


@contextmanager
def needs_of(
    inputs: Sequence[str], folders: Sequence[str], modules: Sequence[str]
) -> Iterator[WorkerNeeds]:
    """The markers stay in `folders` until the block ends, for the workers that join meanwhile."""
    stamped = tuple(StampedInput(location, _stamp(location)) for location in inputs)
    with ExitStack() as stack:
        marked = []
        for folder in folders:
            # If this process is killed, the next to write here removes its scratch folder.
            scratch = stack.enter_context(scratch_beside(f"{folder}/jointembed"))
            marker = f"{folder}/{os.path.basename(scratch)}/marker"  # with no link resolved
            write_bytes(b"", marker)
            marked.append(MarkedFolder(folder, marker))
        yield WorkerNeeds(stamped, tuple(modules), tuple(marked), uuid.uuid4().hex)


def check_scheduler(client: Client) -> None:
    versions: Any = patiently(client, client.get_versions, _report_checking)
    if fault := _other_python(versions["scheduler"]["packages"]["python"]):
        raise ClusterError(f"The scheduler {fault}")


def find_faults(client: Client, workers: Workers, needs: WorkerNeeds) -> dict[str, str]:
    """By address, a sentence on each of these workers that cannot do the work."""
    # Memory and Python come first, since a worker that fails them might not survive the rest.
    faults = {}
    for address, worker in workers.items():
        limit = worker["memory_limit"]  # 0 or None for no limit
        if limit and limit < LEAST_WORKER_MEMORY:
            lack = _lacks_memory(address, worker, LEAST_WORKER_MEMORY)
            faults[address] = f"{lack} to load jointembed. Raise its memory limit."

    unanswered = []
    for address, answer in _ask(client, workers.keys() - faults, platform.python_version).items():
        if isinstance(answer, Exception):
            unanswered.append(address)
        elif fault := _other_python(answer):
            faults[address] = f"{worker_name(address, workers[address])} {fault}"
    faults |= _unreachable(client, unanswered)

    remaining = workers.keys() - faults - set(unanswered)
    enter = off_the_event_loop(entrance())
    call = sealed(partial(known_fault, needs))
    for address, answer in _ask(client, remaining, enter, call).items():
        has_just_left = isinstance(answer, OSError)
        if isinstance(answer, ImportError):  # from `entrance`, which names the worker itself
            faults[address] = str(answer)
        elif answer is not None and not has_just_left:
            faults[address] = f"{worker_name(address, workers[address])} {answer}"
    return dict(sorted(faults.items()))


def working_bytes(block_bytes: float, threads: int) -> float:
    """The memory of a worker whose `threads` each stream blocks of this size."""
    return _IDLE_BYTES + _BLOCK_COPIES * block_bytes * threads


def check_memory(workers: Workers, block_bytes: float, n_blocks: int) -> None:
    """Refuse a pass whose blocks would run a worker out of memory."""
    for address, worker in workers.items():
        busy_threads = min(worker["nthreads"], n_blocks)
        needed = working_bytes(block_bytes, busy_threads)
        if worker["memory_limit"] and needed > worker["memory_limit"]:
            raise ClusterError(
                f"{_lacks_memory(address, worker, needed)} for blocks of "
                f"{format_bytes(int(block_bytes))}. Raise its memory limit, give it fewer "
                "threads, or store the graphs with a smaller --chunk-size."
            )


def _lacks_memory(address: str, worker: dict[str, Any], needed: float) -> str:
    return (
        f"{worker_name(address, worker)} has {format_bytes(worker['memory_limit'])} of memory, "
        f"and needs {format_bytes(int(needed))}"
    )


def _other_python(version: str) -> str | None:
    """Functions sent whole are bytecode, which only the same minor version of Python can read."""
    ours = ".".join(platform.python_version_tuple()[:2])
    theirs = ".".join(version.split(".")[:2])
    return None if theirs == ours else f"runs Python {theirs}, not {ours}. Use the same on all."


def _ask(
    client: Client, addresses: Collection[str], function: Callable, *arguments: Any
) -> dict[str, Any]:
    """Each worker's answer to a call outside any task, or else the exception in its place."""
    if not addresses:
        return {}
    call = partial(client.run, function, *arguments, workers=list(addresses), on_error="return")
    return patiently(client, call, _report_checking)


def _unreachable(client: Client, unanswered: list[str]) -> dict[str, str]:
    """The faults of the workers that go on sending heartbeats, and still take no connection.

    The others that gave no answer have left, or were only busy.
    """
    faults = {}
    while unanswered:
        before = workers_of(client)
        answers = _ask(client, before.keys() & unanswered, platform.python_version)
        unanswered = []
        for address, worker in workers_of(client).items():
            if not isinstance(answers.get(address), OSError):
                continue
            if worker["last_seen"] == before[address]["last_seen"]:
                unanswered.append(address)  # it will speak again, or the scheduler will drop it
            else:
                faults[address] = (
                    f"{worker_name(address, worker)} reaches the scheduler, but the scheduler "
                    "cannot connect to it. Open its port, or start it with the right --interface."
                )
    return faults


def _report_checking() -> None:
    progress.report("checking the workers", 0, 0)


def _stamp(location: str) -> str | None:
    """Tells a store from another at the same path. It is "" for other files, and None for none."""
    root = recover(location)
    if root:
        # An append changes the root, but not what the collection began as.
        return root.lineage[0]
    return "" if exists(location) else None
