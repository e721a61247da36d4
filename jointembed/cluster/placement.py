"""Choosing where a piece of work runs. Dask's cluster code is imported only when it is used."""

import logging
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import dask.config
import psutil

from jointembed.cluster.local import local_scheduler
from jointembed.errors import InputError
from jointembed.runner import LocalRunner, Runner, one_blas_thread
from jointembed.settings import LEAST_WORKER_MEMORY, ClusterSettings, n_bytes

# Clients of workers that we started here. Those share our code and our disk.
_local_clients: weakref.WeakSet = weakref.WeakSet()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def names_scheduler(settings: ClusterSettings) -> bool:
    """Whether the settings name one, or say nothing while Dask's own configuration does."""
    if settings.workers is not None or settings.memory_limit:
        return False
    configured = dask.config.get("scheduler-address", None)
    return bool(settings.scheduler or settings.scheduler_file or configured)


@contextmanager
def client_for(settings: ClusterSettings, client: Any, large: bool = False) -> Iterator[Any]:
    """A Dask client, or None for work that stays in this process.

    With no place named, only `large` work is worth the seconds that processes take to start.
    """
    workers = settings.workers
    if workers is None and (large or settings.memory_limit):
        affordable = psutil.virtual_memory().total // n_bytes(settings.memory_limit or "1GB")
        workers = max(1, min(usable_cores(), affordable))
    if client is not None:
        if getattr(client, "status", None) != "running" or not hasattr(client, "submit"):
            raise InputError("`client` must be a running distributed.Client.")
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
    """A runner whose workers can read `inputs` and write in `folders`."""
    if isinstance(client, LocalRunner):  # a verb inside a task must not take the whole machine
        yield client
        return
    with one_blas_thread(), client_for(settings, client, large) as connected:
        if connected is None:
            yield LocalRunner(usable_cores(), memory=psutil.virtual_memory().available // 2)
            return
        from jointembed.cluster.dask_runner import DaskRunner

        with closing(DaskRunner(connected, check_cluster(connected, inputs, folders))) as runner:
            yield runner


def check_cluster(
    client: Any, inputs: Sequence[str], folders: Sequence[str], modules: Sequence[str] = ()
) -> Any:
    from jointembed.cluster.preflight import check_workers

    return None if client in _local_clients else check_workers(client, inputs, folders, modules)


@contextmanager
def _local_client(workers: int, memory_limit: str | None) -> Iterator[Any]:
    most = psutil.virtual_memory().total // LEAST_WORKER_MEMORY
    if workers > most:
        raise InputError(f"This machine has memory for {most} workers, not {workers}. Use fewer.")
    with local_scheduler(workers, n_bytes(memory_limit) if memory_limit else None) as address:
        from distributed import Security
        from distributed.utils import silence_logging_cmgr

        from jointembed.cluster.connection import client_of

        plain = Security(require_encryption=False)
        with silence_logging_cmgr(logging.CRITICAL), client_of(address, plain, None) as client:
            _local_clients.add(client)
            yield client
