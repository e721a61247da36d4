"""Checking each worker before it gets any work. A failed check names the worker and harms none."""

import os
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any

from dask.utils import format_bytes
from distributed import Client

from jointembed import progress
from jointembed.cluster.remote import entrance, inspector, sealed
from jointembed.cluster.waiting import patiently, request_worker, workers_of
from jointembed.errors import ClusterError, StoreError
from jointembed.settings import LEAST_WORKER_MEMORY
from jointembed.store.atomic import recover, write_bytes
from jointembed.store.location import exists, is_remote, remove

IDLE_BYTES = 200 * 10**6  # what a worker takes with our libraries loaded
_BLOCK_COPIES = 3  # a block is read, decoded and transformed


@dataclass(frozen=True)
class Needs:
    """What one piece of work needs of every worker."""

    inputs: tuple[tuple[str, str | None], ...]  # each location, and its stamp at the driver
    modules: tuple[str, ...]
    markers: tuple[str, ...] = ()  # a file that the driver left in each output folder
    id: str = ""  # so that a worker's verdict is kept for this work alone

    def fault(self) -> str | None:
        """What this process lacks, in words that follow a worker's name."""
        for module in self.modules:
            if find_spec(module) is None:
                return f"lacks {module}. Install jointembed there with its `torch` extra."
        try:
            for location, stamp in self.inputs:
                if (seen := _stamp(location)) != stamp:
                    verb = "cannot see" if seen is None else "sees other data at"
                    return f"{verb} {location}. Keep it on a disk that all workers share, or on S3."
            for marker in self.markers:
                folder = marker.rpartition("/")[0]
                if not exists(marker) or not (is_remote(folder) or os.access(folder, os.W_OK)):
                    return f"cannot write to {folder}. Use a disk that all workers share, or S3."
        except StoreError as error:
            return f"cannot use the storage. {error}"
        return None


# Workers may join after the checks, so every task asks; the answer is worked out once.
known_fault = lru_cache(maxsize=64)(Needs.fault)


def check_workers(
    client: Client, inputs: Sequence[str], folders: Sequence[str], modules: Sequence[str] = ()
) -> Needs:
    """Require workers with this very jointembed, that see `inputs` and can write to `folders`."""
    # The checks are not tasks, so a cluster that scales would take its worker for idle.
    request = request_worker(client)
    try:
        return _check_present(client, inputs, folders, modules)
    finally:
        request.release()


def _check_present(
    client: Client, inputs: Sequence[str], folders: Sequence[str], modules: Sequence[str]
) -> Needs:
    workers = workers_of(client)
    report = partial(progress.report, "checking the workers", 0, 0)
    # These come first, since such a worker might not survive the other checks.
    for address, worker in workers.items():
        if 0 < (worker["memory_limit"] or 0) < LEAST_WORKER_MEMORY:
            raise _too_small(address, worker, LEAST_WORKER_MEMORY, "to load jointembed", "")
    _check_python(patiently(client, client.get_versions, report))
    stamps = tuple((location, _stamp(location)) for location in inputs)
    needs = Needs(stamps, tuple(modules), id=uuid.uuid4().hex)
    with _marked(folders) as markers:
        call = sealed(replace(needs, markers=markers).fault)
        ask = partial(client.run, inspector(entrance()), call, on_error="return")
        answers = patiently(client, ask, report)
    faults = [
        f"{_name(address, workers.get(address, {}))} {answer}"
        if not isinstance(answer, ImportError)
        else str(answer)
        for address, answer in sorted(answers.items())
        if answer and not isinstance(answer, OSError)  # which means that it has just left
    ]
    if faults:
        more = f" {len(faults) - 1} more of {len(answers)} workers failed." * (len(faults) > 1)
        raise ClusterError(faults[0] + more)
    return needs


def working_bytes(block_bytes: float, threads: int) -> float:
    """The memory of a worker that streams blocks."""
    return IDLE_BYTES + _BLOCK_COPIES * block_bytes * threads


def check_memory(workers: dict[str, dict[str, Any]], block_bytes: float, n_blocks: int) -> None:
    for address, worker in workers.items():
        needed = working_bytes(block_bytes, min(worker["nthreads"], n_blocks))
        if worker["memory_limit"] and needed > worker["memory_limit"]:
            purpose = f"for blocks of {format_bytes(int(block_bytes))}"
            remedy = ", give it fewer threads, or store the graphs with a smaller --chunk-size"
            raise _too_small(address, worker, needed, purpose, remedy)


def _too_small(address: str, worker: dict, needed: float, purpose: str, also: str) -> ClusterError:
    return ClusterError(
        f"{_name(address, worker)} has {format_bytes(worker['memory_limit'])} of memory, and "
        f"needs {format_bytes(int(needed))} {purpose}. Raise its memory limit{also}."
    )


def _check_python(versions: Any) -> None:
    """Functions sent whole are bytecode, which only the same Python can read."""
    ours = "{}.{}".format(*sys.version_info)
    peers = {f"Worker {address}": found for address, found in versions["workers"].items()}
    for name, found in {"The scheduler": versions["scheduler"], **peers}.items():
        theirs = ".".join(found["packages"]["python"].split(".")[:2])
        if theirs != ours:
            raise ClusterError(f"{name} runs Python {theirs}, not {ours}. Use the same on all.")


def _name(address: str, worker: dict[str, Any]) -> str:
    name = worker.get("name", address)
    return f"Worker {address}" + ("" if name == address else f" ({name})")


def _stamp(location: str) -> str | None:
    """Tells a store from another one at the same path. None if there is nothing."""
    if root := recover(location):
        # An append changes the root, but not what the collection began as.
        return root.lineage[0]
    return "" if exists(location) else None


@contextmanager
def _marked(folders: Sequence[str]) -> Iterator[tuple[str, ...]]:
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
