"""Waiting on a cluster without going deaf: to Ctrl-C, to a cancellation, or to its loss."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from typing import Any, TypeVar

import distributed
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from jointembed import progress
from jointembed.cluster.remote import in_our_span
from jointembed.errors import ClusterError

R = TypeVar("R")

NO_WORKERS = "waiting for workers"
_TICK = 0.25  # seconds between reports
_TICKS_BETWEEN_COUNTS = 8


def in_thread(call: Callable[[], R]) -> Future[R]:
    """Start a blocking call that can be abandoned. An executor's threads would be joined."""
    outcome: Future[R] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def patiently(client: Client, call: Callable[[], R], report: Callable[[], None]) -> R:
    """The result of a blocking call to Dask, with a `report` of progress while it lasts."""
    outcome, ticks = in_thread(call), 0
    count: Future[dict] | None = None
    idle = False
    while not wait([outcome], _TICK).done:
        require_scheduler(client)
        ticks += 1
        if count and count.done():
            idle, count = not count.exception() and not count.result(), None
        elif not count and ticks % _TICKS_BETWEEN_COUNTS == 0:
            count = in_thread(lambda: _working(client))
        if idle:
            progress.report(NO_WORKERS, 0, 0)
        else:
            report()
    try:
        return outcome.result()
    except KilledWorker as error:
        raise ClusterError(
            f"One task ended {error.allowed_failures + 1} workers in turn, the last being "
            f"{error.last_worker.address}. Most likely they ran out of memory: raise their "
            "memory limit, or store the graphs with a smaller --chunk-size."
        ) from None
    except ImportError as error:  # see `remote.entrance`
        raise ClusterError(str(error)) from None
    except (CancelledError, CommClosedError):
        raise _lost() from None


def request_worker(client: Client) -> distributed.Future:
    """Make a cluster that scales from zero have a worker, until the future is released.

    Dask starts workers only for pending tasks, and keeps the last one while it holds a result.
    """
    require_scheduler(client)
    with in_our_span():
        return client.submit(int, key=f"request-{uuid.uuid4().hex}")


def workers_of(client: Client) -> dict[str, dict[str, Any]]:
    """The workers that can take tasks, by address. Waits until there is one."""
    said = False
    while not (workers := patiently(client, lambda: _working(client), _report_idle)):
        if not said:
            message = f"Waiting for workers: the scheduler at {client.scheduler.address} has none."
            progress.note(message, logging.WARNING)
            said = True
        _report_idle()
        time.sleep(_TICK)
    return workers


def require_scheduler(client: Client) -> None:
    if client.status != "running":
        raise _lost()


def _report_idle() -> None:
    progress.report(NO_WORKERS, 0, 0)


def _working(client: Client) -> dict[str, dict[str, Any]]:
    require_scheduler(client)
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return {address: w for address, w in sorted(workers.items()) if w["status"] == "running"}


def _lost() -> ClusterError:
    return ClusterError(
        "The connection to the Dask scheduler was lost, or the work was cancelled there. "
        "Run this again when a scheduler is up; a job goes on from its last checkpoint."
    )
