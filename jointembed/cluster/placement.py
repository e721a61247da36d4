"""Choosing where a piece of work runs.

`distributed` is slow to import, and small work never needs it. So it, and those of our modules that
import it, are imported here only where a cluster is used.
"""

import logging
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import dask.config

from jointembed.cluster.local import local_scheduler
from jointembed.cluster.resources import free_memory, usable_cores, usable_memory
from jointembed.errors import InputError, SchedulerLost
from jointembed.runner import LocalRunner, Runner, one_blas_thread
from jointembed.settings import LEAST_WORKER_MEMORY, ClusterSettings, n_bytes

if TYPE_CHECKING:
    from jointembed.cluster.roster import Roster

# Clients of workers that we started here. Those share our code and our disk.
_local_clients: weakref.WeakSet = weakref.WeakSet()
# So many bytes are held without asking for the memory limit. More spares more commands the time
# that asking takes, and risks more in a tight container.
_ALWAYS_HELD = 2**27
# Unless told otherwise, we start only as many workers as can have this much memory each. More
# lets them take larger blocks, and leaves more cores unused on a machine with little memory.
_USUAL_WORKER_MEMORY = "1GB"


class _OwnProcess(LocalRunner):
    """The runner of a verb that has this process to itself."""

    def can_hold(self, nbytes: int) -> bool:
        return nbytes <= _ALWAYS_HELD or nbytes <= free_memory() // 2


def names_scheduler(settings: ClusterSettings) -> bool:
    """Whether the settings name one, or say nothing while Dask's own configuration does."""
    if settings.workers is not None or settings.memory_limit:
        return False
    configured = dask.config.get("scheduler-address", None)
    return bool(settings.scheduler or settings.scheduler_file or configured)


@contextmanager
def client_for(settings: ClusterSettings, client: Any, large: bool = False) -> Iterator[Any]:
    """A Dask client, or None for work that stays in this process.

    The caller's own `client` comes first, then a scheduler that is named, then local workers.
    With no place named, only `large` work is worth the seconds that processes take to start.
    """
    workers = settings.workers
    if workers is None and (large or settings.memory_limit):
        affordable = usable_memory() // n_bytes(settings.memory_limit or _USUAL_WORKER_MEMORY)
        workers = max(1, min(usable_cores(), affordable))
    if client is not None:
        if not (hasattr(client, "submit") and hasattr(client, "scheduler_info")):
            raise InputError("`client` must be a running distributed.Client.")
        if client.status != "running":  # a job may lose its scheduler between two stages
            raise SchedulerLost(
                "The Dask client is closed, or its connection to the scheduler was lost. "
                "Run this again when a scheduler is up; a job goes on from its last checkpoint."
            )
        yield client
    elif names_scheduler(settings):
        from jointembed.cluster.connection import connect

        with connect(settings) as client:
            yield client
    elif workers:
        with _local_client(workers, settings.memory_limit) as client:
            yield client
    else:
        yield None


@contextmanager
def runner_for(
    settings: ClusterSettings,
    client: Any,
    large: bool,
    inputs: Sequence[str],
    folders: Sequence[str] = (),
) -> Iterator[Runner]:
    """A runner at the place that `client_for` chooses, or on this process's threads.

    Its workers are first checked to see the locations `inputs`, and to write in `folders`.
    """
    if isinstance(client, LocalRunner):  # a verb inside a task must not take the whole machine
        yield client
        return
    with one_blas_thread(), client_for(settings, client, large) as connected:
        if connected is None:
            yield _OwnProcess(usable_cores())
            return
        from jointembed.cluster.dask_runner import DaskRunner

        with (
            roster_for(connected, inputs, folders) as roster,
            closing(DaskRunner(connected, roster)) as runner,
        ):
            yield runner


def roster_for(
    client: Any, inputs: Sequence[str], folders: Sequence[str], modules: Sequence[str] = ()
) -> "AbstractContextManager[Roster | None]":
    """`roster.checked_roster`, unless we started the workers here, when this yields None."""
    from jointembed.cluster.roster import checked_roster

    if client in _local_clients:
        return nullcontext()
    return checked_roster(client, inputs, folders, modules)


@contextmanager
def _local_client(workers: int, memory_limit: str | None) -> Iterator[Any]:
    memory = usable_memory()
    most = memory // LEAST_WORKER_MEMORY
    if workers > most:
        raise InputError(
            f"This machine, container or Slurm job has memory for {most} workers, not {workers}. "
            "Use fewer."
        )
    worker_memory = min(n_bytes(memory_limit), memory) if memory_limit else memory // workers
    with local_scheduler(workers, worker_memory) as (address, key_folder):
        from distributed.utils import silence_logging_cmgr

        from jointembed.cluster.connection import client_of
        from jointembed.cluster.tls import key_in

        with (
            silence_logging_cmgr(logging.CRITICAL),
            client_of(address, key_in(key_folder), timeout=None) as client,
        ):
            _local_clients.add(client)
            yield client
