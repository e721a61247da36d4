"""Telling work that cannot go on from work that is only slow.

Dask waits for ever in both of these cases:

- A worker pauses at 80% of its memory, and resumes only if that memory is freed. It keeps the
  tasks that it was given.
- A worker dies after a task has finished, such as while it sends the result. Dask computes the
  result again, and counts no failure.

No limit applies to a task that is running, however long it takes.
"""

import logging
from collections import Counter
from typing import Any, NamedTuple

import dask.config
from dask.utils import format_bytes, format_time, parse_timedelta
from distributed import Client

from jointembed import progress
from jointembed.errors import ClusterError, InputError

Workers = dict[str, dict[str, Any]]  # what the scheduler knows of each, by address

# Keys of Dask's configuration under `jointembed`. Longer times forgive slower clusters, and
# report a dead end later.
_TIMEOUTS = {"stall-timeout": "1 minute", "scheduler-timeout": "5 minutes"}
# The states of a worker's task in which it takes up a thread. A detached driver has another.
_EXECUTING = ("executing", "cancelled", "resumed")
OUT_OF_MEMORY = (
    "Most likely they ran out of memory: raise their memory limit, or store the graphs with a "
    "smaller --chunk-size."
)


class StrandedTasks(ClusterError):
    """Tasks wait for workers that will not run them, while other workers could."""


class Snapshot(NamedTuple):
    """What the scheduler says at one moment."""

    workers: Workers
    assigned: dict[str, list[Any]]  # the keys of each worker's tasks
    events: list[tuple[float, Any]]  # the scheduler's recent log, with its times


def take_snapshot(client: Client) -> Snapshot:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return Snapshot(workers, client.processing(), client.get_events("all"))


def timeout_seconds(name: str) -> float:
    value = dask.config.get(f"jointembed.{name}", _TIMEOUTS[name])
    try:
        return float(parse_timedelta(value))
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f"jointembed.{name} in Dask's configuration is {value!r}. Give a time, as in 90s."
        ) from None


def with_status(workers: Workers, status: str) -> Workers:
    """Those that are "running" or "paused", in the order of their addresses."""
    return {address: each for address, each in sorted(workers.items()) if each["status"] == status}


def worker_name(address: str, worker: dict[str, Any]) -> str:
    name = worker.get("name", address)
    if name == address:
        return f"Worker {address}"
    return f"Worker {address} ({name})"


class StallDetector:
    """Reads the snapshots of one wait, and raises once they show that it will never end.

    Parameters
    ----------
    tag : str or None
        A part of the key of every task that the wait depends on. None if it depends on no task.
    restricted : bool
        Whether those tasks may run only on certain workers.
    """

    def __init__(self, tag: str | None, restricted: bool) -> None:
        self._tag = tag
        self._restricted = restricted
        self._last_state: Any = None
        self._unchanged_since = 0.0
        self._heartbeats: dict[str, float] = {}  # each paused worker's last, at that time
        self._last_event: float | None = None
        self._times_lost: Counter[Any] = Counter()
        self._has_warned = False

    def check(self, snapshot: Snapshot, now: float) -> None:
        """`now` is in seconds since the wait began."""
        self._check_lost_results(snapshot.events)
        running = with_status(snapshot.workers, "running")
        paused = with_status(snapshot.workers, "paused")
        if running:
            paused = {at: each for at, each in paused.items() if self._has_our_tasks(snapshot, at)}
        is_at_work = any(self._has_our_tasks(snapshot, address) for address in running)
        is_at_work = is_at_work or any(_is_busy(worker) for worker in paused.values())
        if is_at_work or not (paused or (running and self._restricted)):
            self._last_state = None
            return

        # A worker that spills to disk, or that resumes between two snapshots, is getting on.
        state = {address: _progress_of(worker) for address, worker in paused.items()}
        if state != self._last_state:
            self._last_state, self._unchanged_since = state, now
            self._heartbeats = {address: each["last_seen"] for address, each in paused.items()}
            return
        # Metrics come with heartbeats, which a task can hold up by keeping the GIL.
        if any(each["last_seen"] == self._heartbeats[at] for at, each in paused.items()):
            return
        limit = timeout_seconds("stall-timeout")
        if now - self._unchanged_since >= limit:
            error = StrandedTasks if running else ClusterError
            raise error(_why_stalled(paused, limit))
        if paused and not self._has_warned:
            self._has_warned = True
            message = f"{_describe_paused(paused)} Waiting {format_time(limit)} for it to resume."
            progress.note(message, logging.WARNING)

    def _is_ours(self, key: Any) -> bool:
        return self._tag is not None and self._tag in str(key)

    def _has_our_tasks(self, snapshot: Snapshot, address: str) -> bool:
        return any(map(self._is_ours, snapshot.assigned.get(address, ())))

    def _check_lost_results(self, events: list[tuple[float, Any]]) -> None:
        """Hold finished tasks to the limit that Dask sets for those that end their workers."""
        since = self._last_event
        self._last_event = events[-1][0] if events else 0.0
        if since is None:
            return  # the first snapshot's events are of earlier waits
        allowed = dask.config.get("distributed.scheduler.allowed-failures")
        for time, event in events:
            if time <= since or not isinstance(event, dict):
                continue
            for key in filter(self._is_ours, event.get("lost-computed-tasks", ())):
                self._times_lost[key] += 1
                if self._times_lost[key] > allowed:
                    raise ClusterError(
                        f"One result was lost with {allowed + 1} workers in turn, the last being "
                        f"{event['worker']}. {OUT_OF_MEMORY}"
                    )


def _is_busy(worker: dict[str, Any]) -> bool:
    """A paused worker still finishes the tasks that it has begun, and sends results."""
    metrics = worker["metrics"]
    is_sending = metrics["transfer"]["outgoing_count"] > 0
    return is_sending or any(metrics["task_counts"].get(state) for state in _EXECUTING)


def _progress_of(worker: dict[str, Any]) -> tuple:
    return worker["metrics"]["task_counts"], worker["metrics"]["spilled_bytes"]


def _describe_paused(paused: Workers) -> str:
    address, worker = next(iter(paused.items()))
    used = format_bytes(worker["metrics"]["memory"])
    text = f"{worker_name(address, worker)} has paused, with {used} of memory in use"
    if worker["memory_limit"]:
        text += f" and a limit of {format_bytes(worker['memory_limit'])}"
    if len(paused) > 1:
        text += f", and so have {len(paused) - 1} more"
    return f"{text}."


def _why_stalled(paused: Workers, seconds: float) -> str:
    waited = f"No task has run for {format_time(seconds)}."
    if not paused:
        return f"{waited} The workers that had passed the checks have gone."
    return (
        f"{waited} {_describe_paused(paused)} Restart the workers with a higher memory limit, or "
        "store the graphs with a smaller --chunk-size."
    )
