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
# Between reports while waiting. Longer wakes less often, and notices a cancellation later.
_TICK_SECONDS = 0.25
# More ask less of the scheduler, and say later that it has no workers left.
_TICKS_BETWEEN_QUERIES = 8

Workers = dict[str, dict[str, Any]]  # what the scheduler knows of each, by address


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
    """The result of a blocking call to Dask, with Dask's errors turned into ours.

    While the call lasts, this keeps calling `report`, or reports `NO_WORKERS` if there are none.
    A listener can end the wait by raising.
    """
    outcome = in_thread(call)
    ticks = 0
    has_no_workers = False
    # The scheduler is asked for its workers in a thread too, since it may never answer.
    query: Future[Workers] | None = None
    while not wait([outcome], _TICK_SECONDS).done:
        require_scheduler(client)
        ticks += 1
        if query is None:
            if ticks % _TICKS_BETWEEN_QUERIES == 0:
                query = in_thread(lambda: _running_workers(client))
        elif query.done():
            has_no_workers = query.exception() is None and not query.result()
            query = None
        if has_no_workers:
            _report_no_workers()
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


def workers_of(client: Client) -> Workers:
    """The workers that can take tasks. Waits until there is one."""
    has_told_the_user = False
    while True:
        workers = patiently(client, lambda: _running_workers(client), _report_no_workers)
        if workers:
            return workers
        if not has_told_the_user:
            message = f"Waiting for workers: the scheduler at {client.scheduler.address} has none."
            progress.note(message, logging.WARNING)
            has_told_the_user = True
        _report_no_workers()
        time.sleep(_TICK_SECONDS)


def require_scheduler(client: Client) -> None:
    if client.status != "running":
        raise _lost()


def _report_no_workers() -> None:
    progress.report(NO_WORKERS, 0, 0)


def _running_workers(client: Client) -> Workers:
    """Without those that are paused or closing."""
    require_scheduler(client)
    workers = sorted(client.scheduler_info(n_workers=-1)["workers"].items())
    return {address: worker for address, worker in workers if worker["status"] == "running"}


def _lost() -> ClusterError:
    return ClusterError(
        "The connection to the Dask scheduler was lost, or the work was cancelled there. "
        "Run this again when a scheduler is up; a job goes on from its last checkpoint."
    )
