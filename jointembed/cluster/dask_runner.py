"""Runs tasks on a Dask cluster, and sends them again if they went to the wrong worker."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from distributed import Client, Future

from jointembed import progress
from jointembed.cluster.roster import Roster
from jointembed.cluster.shares import FAN_IN, DaskMapReduce, count_threads
from jointembed.cluster.stalls import StrandedTasks, Workers, timeout_seconds
from jointembed.cluster.submission import Submitter, count_tasks
from jointembed.cluster.waiting import UnfitWorker, Watch, patiently, request_worker, workers_of
from jointembed.runner import Load, MapReduce, Task

T = TypeVar("T")
R = TypeVar("R")

# Tasks sent but not yet read, for each thread. More keep the workers busy behind a slow task, and
# take up more of their memory with unread results.
_TASKS_AHEAD = 16
# Tasks that an unfit or paused worker has taken are sent again this often. More outlasts more such
# workers, and takes longer to fail where every worker would pause in turn.
_RESENDS = 3


class _Sent(NamedTuple):
    task: Task
    future: Future
    size: int  # its number of tasks, with those that it needs


class DaskRunner:
    """The `Runner` of a Dask client.

    `roster` has the checks of the workers. It is None for workers that we started on this machine,
    which need none.
    """

    n_own_threads = 1  # workers, or other people, may be using this machine's cores

    def __init__(self, client: Client, roster: Roster | None = None) -> None:
        self.client = client
        self._roster = roster
        self._submitter = Submitter(client, roster)
        self._worker_request = request_worker(client)

    @property
    def n_threads(self) -> int:
        return count_threads(self._workers())

    def close(self) -> None:
        self._submitter.close()
        self._worker_request.release()

    def map(self, function: Callable[[T], R], items: Sequence[T], activity: str) -> Iterator[R]:
        tasks = (Task(function, item) for item in items)
        for _, result in self._results(tasks, len(items), activity, ordered=True):
            yield result

    def compute(
        self, tasks: Iterable[Task], count: int, activity: str
    ) -> Iterator[tuple[int, Any]]:
        return self._results(tasks, count, activity, ordered=False)

    def map_reduce(self, loads: Sequence[Load], nbytes: int, keep: bool) -> MapReduce:
        return DaskMapReduce(self, self._workers, self._roster is not None, loads, nbytes, keep)

    def _workers(self) -> Workers:
        return self._roster.fit_workers() if self._roster else workers_of(self.client)

    def _results(
        self, tasks: Iterable[Task], count: int, activity: str, ordered: bool
    ) -> Iterator[tuple[int, Any]]:
        """Keeps a window of tasks on the cluster, and fills it up whenever it is half empty."""
        unsent = enumerate(tasks)
        pending: dict[int, _Sent] = {}  # by position, ascending
        news = threading.Event()  # set whenever one of those ends
        n_done = n_resends = window = 0
        try:
            while n_done < count:
                in_flight = sum(sent.size for sent in pending.values())
                if n_done + len(pending) < count and in_flight <= window // 2:
                    # The cluster may have changed its size. A pass's few branches need not ask.
                    window = _TASKS_AHEAD * self.n_threads if count > FAN_IN else 0
                    self._send(_enough(unsent, window - in_flight), pending, news)
                report = partial(progress.report, activity, n_done, count)
                try:
                    ready = self._ready(pending, news, ordered, report)
                    results = self._gather([pending[position].future for position in ready], report)
                except (UnfitWorker, StrandedTasks) as error:
                    self._resend(error, n_resends, pending, news)
                    n_resends += 1
                    continue
                for position in ready:
                    pending.pop(position).future.release()
                    yield position, results.pop(0)
                n_done, n_resends = n_done + len(ready), 0
            progress.report(activity, count, count)
        finally:
            news.set()  # or a thread whose wait was cut short would never end
            for sent in pending.values():
                sent.future.release()  # after an error, its traceback would keep the tasks going

    def _send(
        self, tasks: dict[int, Task], pending: dict[int, _Sent], news: threading.Event
    ) -> None:
        futures = self._submitter.submit(list(tasks.values()))
        for (position, task), future in zip(tasks.items(), futures, strict=True):
            pending[position] = _Sent(task, future, count_tasks(task))
            future.add_done_callback(lambda _: news.set())

    def _ready(
        self,
        pending: dict[int, _Sent],
        news: threading.Event,
        ordered: bool,
        report: Callable[[], None],
    ) -> list[int]:
        """Wait until some results can be read, and give their positions."""

        def is_done(position: int) -> bool:
            return pending[position].future.done()

        report()
        watch = self._watch()
        while True:
            news.clear()
            if ready := list(takewhile(is_done, pending) if ordered else filter(is_done, pending)):
                return ready
            patiently(self.client, news.wait, report, watch)

    def _resend(
        self,
        error: UnfitWorker | StrandedTasks,
        n_resends: int,
        pending: dict[int, _Sent],
        news: threading.Event,
    ) -> None:
        """Send tasks again so that they avoid the worker behind `error`, or raise it.

        A task that may be running is left alone, since two copies could write the same file.
        """
        is_stranded = isinstance(error, StrandedTasks)  # and then none is running
        if n_resends == _RESENDS or not (is_stranded or self._roster):
            raise error
        if is_stranded:  # Dask gives no new task to a paused worker
            progress.note(f"{error} The tasks go to the other workers.", logging.WARNING)
        elif self._roster:
            self._roster.check_newcomers()
        self._submitter.forget_shared(only_failed=not is_stranded)
        again = {}
        for position, (task, future, _) in pending.items():
            if future.status == "error" or (is_stranded and future.status != "finished"):
                future.release()
                again[position] = task
        self._send(again, pending, news)

    def _gather(self, futures: list[Future], report: Callable[[], None]) -> list[Any]:
        """The results of tasks that have ended."""
        overdue = timeout_seconds("stall-timeout")
        last_unfinished = time.monotonic()

        def report_and_check() -> None:
            nonlocal last_unfinished
            report()
            if not all(future.done() for future in futures):
                last_unfinished = time.monotonic()
            elif self._roster and time.monotonic() - last_unfinished > overdue:
                self._roster.require_fit_holders(futures)
                last_unfinished = time.monotonic()

        # Through the scheduler, which knows at once when a worker has died.
        gather = partial(self.client.gather, futures, direct=False)
        return patiently(self.client, gather, report_and_check, self._watch())

    def _watch(self) -> Watch:
        is_restricted = bool(self._roster and self._roster.faults)
        return Watch(self.client, self._submitter.tag, is_restricted)


def _enough(unsent: Iterator[tuple[int, Task]], room: int) -> dict[int, Task]:
    """The next tasks, until they fill the `room`. They are at least the branches of one pass."""
    tasks = {}
    for position, task in unsent:
        tasks[position] = task
        room -= count_tasks(task)
        if room <= 0 and len(tasks) >= FAN_IN:
            break
    return tasks
