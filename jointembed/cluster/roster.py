"""Which workers may be given tasks.

A worker that fails its checks before any work is an error, since that costs nothing to mend. One
that joins later and fails them is left out, so that one bad node does not end hours of work.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from distributed import Client, Future

from jointembed import progress
from jointembed.cluster.preflight import WorkerNeeds, check_scheduler, find_faults, needs_of
from jointembed.cluster.stalls import Workers, timeout_seconds
from jointembed.cluster.waiting import (
    TICK_SECONDS,
    patiently,
    report_no_workers,
    request_worker,
    workers_of,
)
from jointembed.errors import ClusterError, temporarily_set


class Roster:
    """The verdicts on a cluster's workers, for one piece of work."""

    def __init__(self, client: Client, needs: WorkerNeeds) -> None:
        self.needs = needs
        self.faults: dict[str, str] = {}  # by address
        self._client = client
        self._checked: set[str] = set()

    def require_all_fit(self) -> None:
        """Check every worker, and raise the first fault."""
        workers = workers_of(self._client)
        self._checked.update(workers)
        faults = list(find_faults(self._client, workers, self.needs).values())
        if len(faults) > 1:
            raise ClusterError(
                f"{faults[0]} {len(faults) - 1} more of {len(workers)} workers failed."
            )
        if faults:
            raise ClusterError(faults[0])

    def check_newcomers(self) -> Workers:
        """Check the workers that have joined since the last check. Returns all running workers."""
        workers = workers_of(self._client)
        new = {address: each for address, each in workers.items() if address not in self._checked}
        self._checked.update(new)
        for address, fault in find_faults(self._client, new, self.needs).items():
            self.faults[address] = fault
            progress.note(f"{fault} That worker is left out.", logging.WARNING)
        return workers

    def fit_workers(self) -> Workers:
        """The running workers that have no known fault. Waits a while if all have one."""
        if not self.faults:
            return workers_of(self._client)  # a newcomer checks itself at its first task
        deadline = time.monotonic() + timeout_seconds("stall-timeout")
        while True:
            workers = self.check_newcomers()
            fit = {address: each for address, each in workers.items() if address not in self.faults}
            if fit:
                return fit
            if time.monotonic() > deadline:
                raise ClusterError(f"{self.faults[min(workers)]} No other worker is running.")
            report_no_workers()
            time.sleep(TICK_SECONDS)

    def restriction(self) -> list[str] | None:
        """Dask's option `workers` for new tasks. It has no way to say "any but these"."""
        return list(self.fit_workers()) if self.faults else None

    def require_fit_holders(self, futures: list[Future]) -> None:
        """Dask would try for ever to fetch a result from a worker that it cannot connect to."""
        self.check_newcomers()
        holders = patiently(self._client, lambda: self._client.who_has(futures), lambda: None)
        for addresses in holders.values():
            if addresses and all(address in self.faults for address in addresses):
                raise ClusterError(self.faults[addresses[0]])


# While a job runs its stages, the modules that they need of every worker.
_job_modules: ContextVar[Sequence[str] | None] = ContextVar("job_modules", default=None)


def within_job(modules: Sequence[str]) -> AbstractContextManager[None]:
    """For the stages of a job whose workers were checked: any that fails now has joined late."""
    return temporarily_set(_job_modules, modules)


@contextmanager
def checked_roster(
    client: Client, inputs: Sequence[str], folders: Sequence[str], modules: Sequence[str] = ()
) -> Iterator[Roster]:
    """The workers that run this jointembed, have `modules`, see `inputs` and write `folders`."""
    job_modules = _job_modules.get()
    with needs_of(inputs, folders, [*modules, *(job_modules or ())]) as needs:
        roster = Roster(client, needs)
        # The checks are not tasks, so a cluster that scales would take its worker for idle.
        request = request_worker(client)
        try:
            if job_modules is None:
                check_scheduler(client)
                roster.require_all_fit()
            else:
                roster.check_newcomers()
        finally:
            request.release()
        yield roster
