"""Waiting on a cluster without going deaf: to Ctrl-C, to a cancellation, a stall or its loss."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from typing import TypeVar

import distributed
from dask.utils import format_time
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError
from distributed.scheduler import NoValidWorkerError, NoWorkerError

from jointembed import progress
from jointembed.cluster.remote import in_our_span
from jointembed.cluster.stalls import (
    OUT_OF_MEMORY,
    Snapshot,
    StallDetector,
    Workers,
    take_snapshot,
    timeout_seconds,
    with_status,
)
from jointembed.errors import ClusterError, SchedulerLost

R = TypeVar("R")

NO_WORKERS = "waiting for workers"
# Between reports while waiting. Longer wakes less often, and notices a cancellation later.
TICK_SECONDS = 0.25
# Longer asks less of the scheduler, and says later that it has no workers left.
_SECONDS_BETWEEN_SNAPSHOTS = 2


class UnfitWorker(ClusterError):
    """A task came to a worker that lacks our code, an input or the output's folder."""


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


class Watch:
    """Looks at the cluster during one wait. Its arguments are those of `StallDetector`."""

    def __init__(self, client: Client, tag: str | None = None, restricted: bool = False) -> None:
        self.has_no_workers = False
        self._client = client
        self._stalls = StallDetector(tag, restricted)
        self._interval = min(_SECONDS_BETWEEN_SNAPSHOTS, timeout_seconds("stall-timeout"))
        # Counted in ticks, so that the time for which this process is suspended does not count.
        self._seconds = 0.0
        self._asked_at = 0.0
        # The scheduler is asked in a thread, since it may never answer.
        self._query: Future[Snapshot] | None = None

    def tick(self) -> None:
        """Call this every `TICK_SECONDS`. It raises if the wait can never end."""
        require_scheduler(self._client)
        self._seconds += TICK_SECONDS
        if self._query and self._query.done():
            if self._query.exception() is None:
                snapshot = self._query.result()
                self.has_no_workers = not with_status(snapshot.workers, "running")
                self._stalls.check(snapshot, self._seconds)
            self._query = None
        since_asked = self._seconds - self._asked_at
        if self._query is None and since_asked >= self._interval:
            self._query = in_thread(lambda: take_snapshot(self._client))
            self._asked_at = self._seconds
        elif self._query and since_asked >= timeout_seconds("scheduler-timeout"):
            raise SchedulerLost(
                f"The Dask scheduler has not answered for {format_time(since_asked)}. Restart it "
                "and run this again; a job goes on from its last checkpoint."
            )


def patiently(
    client: Client, call: Callable[[], R], report: Callable[[], None], watch: Watch | None = None
) -> R:
    """The result of a blocking call to Dask, with Dask's errors turned into ours.

    While the call lasts, this keeps calling `report`, or reports `NO_WORKERS` if there are none.
    A listener can end the wait by raising. A call that waits for tasks gives a `watch` of them.
    """
    watch = watch or Watch(client)
    outcome = in_thread(call)
    while not wait([outcome], TICK_SECONDS).done:
        watch.tick()
        if watch.has_no_workers:
            report_no_workers()
        else:
            report()
    try:
        return outcome.result()
    except KilledWorker as error:
        raise ClusterError(
            f"One task ended {error.allowed_failures + 1} workers in turn, the last being "
            f"{error.last_worker.address}. {OUT_OF_MEMORY}"
        ) from None
    except (NoWorkerError, NoValidWorkerError) as error:
        raise ClusterError(
            f"The cluster has had no worker to run this for {format_time(error.timeout)}, which is "
            "its no-workers-timeout. Its workers have not started, have ended, or have paused for "
            "lack of memory."
        ) from None
    except ImportError as error:  # see `remote.entrance`
        raise UnfitWorker(str(error)) from None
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
    return _running_workers(client) or _await_worker(client)


def require_scheduler(client: Client) -> None:
    if client.status != "running":
        raise _lost()


def report_no_workers() -> None:
    progress.report(NO_WORKERS, 0, 0)


def _await_worker(client: Client) -> Workers:
    """A queue may take days, so only a scheduler's own `no-workers-timeout` limits this."""
    message = f"Waiting for workers: the scheduler at {client.scheduler.address} has none running."
    progress.note(message, logging.WARNING)
    watch = Watch(client)
    request = request_worker(client)  # that timeout acts by failing the tasks that wait
    try:
        while not (workers := _running_workers(client)):
            report_no_workers()
            time.sleep(TICK_SECONDS)
            watch.tick()
            if request.status == "error":
                patiently(client, request.result, report_no_workers)
        return workers
    finally:
        request.release()


def _running_workers(client: Client) -> Workers:
    """Without those that are paused or closing."""
    require_scheduler(client)
    info = patiently(client, lambda: client.scheduler_info(n_workers=-1), report_no_workers)
    return with_status(info["workers"], "running")


def _lost() -> SchedulerLost:
    return SchedulerLost(
        "The connection to the Dask scheduler was lost, or the work was cancelled there. "
        "Run this again when a scheduler is up; a job goes on from its last checkpoint."
    )
