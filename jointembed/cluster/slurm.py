"""A Slurm cluster that starts and stops with a job."""

import logging
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from shutil import which
from typing import Any

from distributed import Client
from distributed.utils import silence_logging_cmgr

from jointembed import progress
from jointembed.cluster.connection import client_of
from jointembed.cluster.waiting import NO_WORKERS, workers_of
from jointembed.errors import ClusterError, require_extra
from jointembed.settings import SlurmSettings

_SECONDS_BETWEEN_QUERIES = 10  # Slurm's controller is shared by all users
_SECONDS_FOR_THE_REST = 10


def require_slurm() -> None:
    require_extra("dask_jobqueue", "slurm", "[cluster.slurm]")
    if not which("sbatch"):
        raise ClusterError(
            "[cluster.slurm] needs Slurm's `sbatch`, which is not on this machine. "
            "Submit from a login node, or run here with --workers."
        )


@contextmanager
def slurm_cluster(settings: SlurmSettings, logs: str) -> Iterator[Client]:
    """A client of new Slurm workers. The scheduler is in this process, behind throwaway TLS."""
    from jointembed.cluster.slurm_jobs import cluster_without_jobs

    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        cluster = stack.enter_context(cluster_without_jobs(settings, logs))
        _rehearse(cluster.job_script())
        cluster.scale(jobs=settings.jobs)
        cluster.sync(_submitted, cluster)
        client = stack.enter_context(client_of(cluster.scheduler_address, cluster.security, None))
        jobs = [job.job_id for job in cluster.workers.values()]
        stack.enter_context(progress.listening(_Queue(jobs, logs).check))
        _await_workers(client, settings.jobs * (settings.processes or settings.cores))
        yield client


def _rehearse(script: str) -> None:
    """Dask would only log a refusal, and wait."""
    command = ["sbatch", "--test-only"]
    trial = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if trial.returncode:
        raise ClusterError(f"Slurm refuses [cluster.slurm]:\n{trial.stderr.strip()}")


async def _submitted(cluster: Any) -> None:
    await cluster


def _await_workers(client: Client, expected: int) -> None:
    """Work is shared out among the workers present, so give the others a moment to follow."""
    workers_of(client)
    deadline = time.monotonic() + _SECONDS_FOR_THE_REST
    while (present := len(workers_of(client))) < expected and time.monotonic() < deadline:
        progress.report("starting workers", present, expected)
        time.sleep(0.2)


class _Queue:
    """Ends a wait for workers that will never come."""

    def __init__(self, jobs: list[str], logs: str) -> None:
        self.jobs, self.logs, self.asked = jobs, logs, time.monotonic()

    def check(self, activity: str, done: int, total: int) -> None:
        if activity != NO_WORKERS or time.monotonic() - self.asked < _SECONDS_BETWEEN_QUERIES:
            return
        self.asked = time.monotonic()
        query = ["squeue", "--me", "--noheader", "--format=%i"]
        queue = subprocess.run(query, capture_output=True, text=True, check=False)
        if queue.returncode == 0 and not set(self.jobs) & set(queue.stdout.split()):
            raise ClusterError(
                "The Slurm jobs have all ended: they failed, were cancelled or reached their "
                f"walltime. Their logs are in {self.logs}. Submit again to resume."
            )
