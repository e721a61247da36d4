"""A Slurm cluster that starts and stops with a job."""

import logging
import os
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

# Longer asks less of Slurm's controller, which all users share, and notices ended jobs later.
_SECONDS_BETWEEN_QUERIES = 10
# After the first worker has come. Longer starts with more of the others, and starts later.
_SECONDS_FOR_THE_REST = 10


def require_slurm() -> None:
    """Refuse, before any work, a machine that cannot submit to Slurm."""
    require_extra("dask_jobqueue", "slurm", "[cluster.slurm]")
    if not which("sbatch"):
        raise ClusterError(
            "[cluster.slurm] needs Slurm's `sbatch`, which is not on this machine. "
            "Submit from a login node, or run here with --workers."
        )


@contextmanager
def slurm_cluster(settings: SlurmSettings, logs: str) -> Iterator[Client]:
    """A client of new Slurm workers. The scheduler is in this process, behind throwaway TLS."""
    # This loads dask-jobqueue, an extra whose absence `require_slurm` must be able to explain.
    from jointembed.cluster.slurm_jobs import cluster_without_jobs

    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        cluster = stack.enter_context(cluster_without_jobs(settings, logs))
        _check_slurm_accepts(cluster.job_script())
        cluster.scale(jobs=settings.jobs)
        cluster.sync(_submitted, cluster)
        client = stack.enter_context(
            client_of(cluster.scheduler_address, cluster.security, timeout=None)
        )
        stack.enter_context(progress.listening(_QueueWatcher(_job_ids(cluster), logs).on_progress))
        workers_per_job = settings.processes or settings.cores
        _await_workers(client, settings.jobs * workers_per_job)
        yield client


def _check_slurm_accepts(script: str) -> None:
    """Dask would only log a refusal, and wait."""
    command = ["sbatch", "--test-only"]
    trial = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if trial.returncode:
        raise ClusterError(f"Slurm refuses [cluster.slurm]:\n{trial.stderr.strip()}")


async def _submitted(cluster: Any) -> None:
    """`scale` returns at once. Awaiting the cluster waits until each job has its id."""
    await cluster


def _job_ids(cluster: Any) -> dict[str | None, set[str]]:
    """By Slurm cluster. Only the ids are kept: Dask fails to close while we refer to a job."""
    job_ids: dict[str | None, set[str]] = {}
    for job in cluster.workers.values():
        job_ids.setdefault(job.slurm_cluster, set()).add(job.job_id)
    return job_ids


def _await_workers(client: Client, expected: int) -> None:
    """Work is shared out among the workers present, so give the others a moment to follow."""
    present = len(workers_of(client))  # this waits for the first, however long Slurm's queue is
    deadline = time.monotonic() + _SECONDS_FOR_THE_REST
    while present < expected and time.monotonic() < deadline:
        progress.report("starting workers", present, expected)
        time.sleep(0.2)
        present = len(workers_of(client))


class _QueueWatcher:
    """Listens to progress, and ends a wait for workers that will never come."""

    def __init__(self, job_ids: dict[str | None, set[str]], logs: str) -> None:
        self.job_ids = job_ids  # by Slurm cluster
        self.logs = logs
        self.last_query = time.monotonic()

    def on_progress(self, activity: str, done: int, total: int) -> None:
        if activity != NO_WORKERS or time.monotonic() - self.last_query < _SECONDS_BETWEEN_QUERIES:
            return
        self.last_query = time.monotonic()
        if all(_have_ended(ids, slurm_cluster) for slurm_cluster, ids in self.job_ids.items()):
            raise ClusterError(
                "The Slurm jobs have all ended: they failed, were cancelled or reached their "
                f"walltime. Their logs are in {self.logs}. Submit again to resume."
            )


def _have_ended(job_ids: set[str], slurm_cluster: str | None) -> bool:
    """Whether Slurm answers, and has none of these jobs in its queue."""
    # Without --all, jobs in hidden partitions are left out.
    command = ["squeue", "--all", "--me", "--noheader", "--format=%i"]
    if slurm_cluster:
        command.append(f"--clusters={slurm_cluster}")
    # A user's defaults, such as SQUEUE_PARTITION or SQUEUE_STATES, would filter the list too.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    queue = subprocess.run(command, env=plain, capture_output=True, text=True, check=False)
    return queue.returncode == 0 and job_ids.isdisjoint(queue.stdout.split())
