"""Checking each worker before it gets any work. A failed check names the worker and harms none."""

import os
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from dask.utils import format_bytes
from distributed import Client

from jointembed import progress
from jointembed.cluster.remote import entrance, off_the_event_loop, sealed
from jointembed.cluster.waiting import Workers, patiently, request_worker, workers_of
from jointembed.errors import ClusterError, StoreError
from jointembed.settings import LEAST_WORKER_MEMORY
from jointembed.store.atomic import write_bytes
from jointembed.store.location import exists, is_remote, remove
from jointembed.store.opening import recover

# These two estimate a worker's memory. Higher values refuse more workers that would have managed,
# and lower ones let more run out of memory in the middle of the work.
_IDLE_BYTES = 200 * 10**6  # with our libraries loaded
_BLOCK_COPIES = 3  # a block is read, decoded and transformed


class StampedInput(NamedTuple):
    location: str
    stamp: str | None  # what `_stamp` gave at the driver


@dataclass(frozen=True)
class WorkerNeeds:
    """What one piece of work needs of every worker."""

    inputs: tuple[StampedInput, ...]
    modules: tuple[str, ...]
    markers: tuple[str, ...] = ()  # a file that the driver left in each output folder
    id: str = ""  # so that a worker's verdict is kept for this work alone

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
        for marker in self.markers:
            folder = marker.rpartition("/")[0]
            is_writable = is_remote(folder) or os.access(folder, os.W_OK)
            if not (exists(marker) and is_writable):
                return f"cannot write to {folder}. Use a disk that all workers share, or S3."
        return None


# Workers may join after the checks, so every task asks; the answer is worked out once.
known_fault = lru_cache(maxsize=64)(WorkerNeeds.fault)


def check_workers(
    client: Client, inputs: Sequence[str], folders: Sequence[str], modules: Sequence[str] = ()
) -> WorkerNeeds:
    """Require workers that run this jointembed, have `modules`, see `inputs` and write `folders`.

    Returns what tasks must ask of any worker that joins later.
    """
    # The checks are not tasks, so a cluster that scales would take its worker for idle.
    request = request_worker(client)
    try:
        workers = workers_of(client)
        # These two come first, since a worker that fails them might not survive the others.
        _check_least_memory(workers)
        _check_python(patiently(client, client.get_versions, _report_checking))
        stamped = tuple(StampedInput(location, _stamp(location)) for location in inputs)
        needs = WorkerNeeds(stamped, tuple(modules), id=uuid.uuid4().hex)
        with _markers_in(folders) as markers:
            _ask_each_worker(client, workers, replace(needs, markers=markers))
        return needs
    finally:
        request.release()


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


def _check_least_memory(workers: Workers) -> None:
    for address, worker in workers.items():
        limit = worker["memory_limit"]  # 0 or None for no limit
        if limit and limit < LEAST_WORKER_MEMORY:
            raise ClusterError(
                f"{_lacks_memory(address, worker, LEAST_WORKER_MEMORY)} to load jointembed. "
                "Raise its memory limit."
            )


def _lacks_memory(address: str, worker: dict[str, Any], needed: float) -> str:
    return (
        f"{_worker_name(address, worker)} has {format_bytes(worker['memory_limit'])} of memory, "
        f"and needs {format_bytes(int(needed))}"
    )


def _check_python(versions: Any) -> None:
    """Functions sent whole are bytecode, which only the same minor version of Python can read.

    `versions` is the answer of `Client.get_versions`.
    """
    ours = f"{sys.version_info.major}.{sys.version_info.minor}"
    peers = {"The scheduler": versions["scheduler"]}
    for address, software in versions["workers"].items():
        peers[f"Worker {address}"] = software
    for name, software in peers.items():
        theirs = ".".join(software["packages"]["python"].split(".")[:2])
        if theirs != ours:
            raise ClusterError(f"{name} runs Python {theirs}, not {ours}. Use the same on all.")


def _ask_each_worker(client: Client, workers: Workers, needs: WorkerNeeds) -> None:
    """Have every worker look for its own `fault`, and raise the first."""
    enter = off_the_event_loop(entrance())
    call = sealed(needs.fault)
    answers = patiently(
        client, lambda: client.run(enter, call, on_error="return"), _report_checking
    )
    faults = []
    for address, answer in sorted(answers.items()):
        has_just_left = isinstance(answer, OSError)
        if answer is None or has_just_left:
            continue
        if isinstance(answer, ImportError):  # from `entrance`, which names the worker itself
            faults.append(str(answer))
        else:
            faults.append(f"{_worker_name(address, workers.get(address, {}))} {answer}")
    if len(faults) > 1:
        raise ClusterError(f"{faults[0]} {len(faults) - 1} more of {len(answers)} workers failed.")
    if faults:
        raise ClusterError(faults[0])


def _report_checking() -> None:
    progress.report("checking the workers", 0, 0)


def _worker_name(address: str, worker: dict[str, Any]) -> str:
    name = worker.get("name", address)
    if name == address:
        return f"Worker {address}"
    return f"Worker {address} ({name})"


def _stamp(location: str) -> str | None:
    """Tells a store from another at the same path. It is "" for other files, and None for none."""
    root = recover(location)
    if root:
        # An append changes the root, but not what the collection began as.
        return root.lineage[0]
    return "" if exists(location) else None


@contextmanager
def _markers_in(folders: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """A new file in each folder: a worker may have a folder of its own with the same name."""
    markers = tuple(f"{folder}/.jointembed-{uuid.uuid4().hex[:8]}" for folder in folders)
    try:
        for marker in markers:
            write_bytes(b"", marker)
        yield markers
    finally:
        for marker in markers:
            with suppress(OSError):
                remove(marker)
