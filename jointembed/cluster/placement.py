"""Choosing where a piece of work runs. Dask is imported only when it is used."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psutil

from jointembed.runner import LocalRunner, Runner, one_blas_thread
from jointembed.settings.base import ClusterSettings


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def runner_for(
    settings: ClusterSettings, client: Any, large: bool, locations: Sequence[str]
) -> Iterator[Runner]:
    """A runner for work that reads or writes `locations`.

    With no place named, only `large` work is worth the seconds that processes take to start.
    """
    by_default = usable_cores() if large or settings.memory_limit else 0
    workers = by_default if settings.workers is None else settings.workers
    with one_blas_thread():
        if client is None and not settings.scheduler and workers == 0:
            yield LocalRunner(usable_cores(), memory=psutil.virtual_memory().available // 2)
            return
        from jointembed.cluster.connection import connect
        from jointembed.cluster.dask_runner import DaskRunner

        with connect(settings, client, workers) as connected:
            yield DaskRunner(connected)
