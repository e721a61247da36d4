"""The Slurm jobs that run workers. dask-jobqueue writes their script, but quotes nothing in it."""

import logging
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
from dask_jobqueue.slurm import SLURMCluster, SLURMJob
from distributed import Security

from jointembed.cluster.tls import write_new_key
from jointembed.errors import ClusterError, InputError
from jointembed.settings import SlurmSettings, n_bytes

# Dask's own setting has glibc give back each block's memory, which halves the speed of streaming.
# With these, it reuses allocations of up to 32 MiB, and keeps up to 256 MiB of freed memory.
_REUSE_MEMORY = "export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456"
# A worker that pauses with nothing to spill never resumes. Without it, one that runs out of memory
# is restarted, and its tasks run again.
_NEVER_PAUSE = "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False"


@contextmanager
def cluster_without_jobs(settings: SlurmSettings, logs: str) -> Iterator[SLURMCluster]:
    """A scheduler in this process, behind TLS with a key that lies in `logs` meanwhile."""
    # A directive is one line, and a backslash turns off the job's number in a log's name.
    if re.search(r"[\\\r\n]", logs):
        raise InputError(
            f"Slurm cannot write logs in {logs!r}, which has a backslash or a line break. "
            "Choose another output."
        )
    os.makedirs(logs, exist_ok=True)
    with ExitStack() as stack:
        private = stack.enter_context(tempfile.TemporaryDirectory(prefix=".tls-", dir=logs))
        # dask-jobqueue would write a key too, but expand any $ in the folder's name.
        options = {"job_cls": _Job, "security": write_new_key(private), **_options(settings, logs)}
        try:
            cluster = stack.enter_context(SLURMCluster(**options))
        except (RuntimeError, ValueError, OSError) as error:
            raise ClusterError(f"Cannot start a scheduler for [cluster.slurm]: {error}") from None
        yield cluster


class _Job(SLURMJob):
    """A job whose script quotes the paths of its TLS files and of its logs.

    It also knows its Slurm cluster, which sbatch chooses if a directive or the environment has
    `--clusters`. A job's number means another job, or none, on any other cluster.
    """

    slurm_cluster: str | None = None  # None for this machine's own

    def __init__(self, *arguments: Any, security: Security, **options: Any) -> None:
        files = security.get_tls_config_for_role("worker")
        for_the_shell = Security(
            tls_ca_file=shlex.quote(files["ca_file"]),
            tls_worker_cert=shlex.quote(files["cert"]),
            tls_worker_key=shlex.quote(files["key"]),
        )
        super().__init__(*arguments, security=for_the_shell, **options)
        # sbatch reads its directives itself: it expands % in a log's name, and leaves $ alone.
        escaped = self.log_directory.replace("%", "%%").replace('"', r"\"")
        for directive in ("#SBATCH -e", "#SBATCH -o"):
            self.job_header: str = self.job_header.replace(
                f"{directive} {self.log_directory}/", f'{directive} "{escaped}"/'
            )

    def _job_id_from_submit_output(self, out: str) -> str:
        """sbatch prints "Submitted batch job 7", or "Submitted batch job 7 on cluster north"."""
        if match := re.search(r"Submitted batch job \d+ on cluster (\S+)", out):
            self.slurm_cluster = match[1]
            self.cancel_command = f"scancel --clusters={shlex.quote(match[1])}"
        return super()._job_id_from_submit_output(out)


def _options(settings: SlurmSettings, logs: str) -> dict[str, Any]:
    """Our settings, as the keywords of `SLURMCluster`."""
    scheduler_options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    if settings.host:
        scheduler_options["host"] = settings.host
    return {
        "job_name": "jointembed",
        "cores": settings.cores,
        "processes": settings.processes or settings.cores,
        "memory": f"{n_bytes(settings.memory)}B",
        "walltime": settings.walltime,
        "queue": settings.queue,
        "account": settings.account,
        "interface": settings.interface,
        "job_extra_directives": list(settings.directives) or None,
        "job_script_prologue": [_REUSE_MEMORY, _NEVER_PAUSE, *settings.prologue],
        "worker_extra_args": ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        "scheduler_options": scheduler_options,
        # Dask's configuration may give a command of several words, which is the user's to quote.
        "python": dask.config.get("jobqueue.slurm.python", None) or shlex.quote(sys.executable),
        "log_directory": logs,
        "silence_logs": logging.CRITICAL,
    }
