"""`submit`, `status` and `cancel`."""

import os
import time
from contextlib import nullcontext
from functools import partial
from typing import Any

from jointembed import progress
from jointembed.cluster.placement import client_for, names_scheduler
from jointembed.errors import InputError, warn
from jointembed.job.claim import Cancelled, Claim, claimed, require_idle
from jointembed.job.driver import check_workers, drive, drive_detached, log_folder, new_status
from jointembed.job.file import folder_of, read_job
from jointembed.job.ledger import Ledger
from jointembed.job.stages import Stage
from jointembed.job.state import SILENCE, Status, cancel_file, latest_run, latest_status
from jointembed.store.atomic import write_bytes

_POLL = 0.25  # seconds
_RESTART = 8  # seconds in which Dask usually restarts a driver
_PATIENCE = 60  # seconds for which `cancel` waits


def submit(
    job: str | os.PathLike,
    output: str | os.PathLike | None = None,
    *,
    detach: bool = False,
    overwrite: bool = False,
    client: Any = None,
    **cluster: Any,
) -> Status:
    """Run a job file's stages into the folder `output`, going on from any earlier attempt.

    With `detach`, return once the job runs without this process. `overwrite` allows replacing
    results whose data or settings have changed. A `client`, or any of `workers`, `memory_limit`,
    `scheduler`, `scheduler_file` and the TLS files, takes the place of the file's [cluster].

    >>> _ = Path("job.toml").write_text("[simulate]\\n[embed]\\nn_components = 2")
    >>> je.submit("job.toml").state
    'finished'
    """
    described = read_job(job, output, cluster)
    folder = described.folder
    if described.slurm and client is None:
        from jointembed.cluster.slurm import require_slurm

        require_slurm()
    if os.path.isfile(folder):
        raise InputError(f"{folder} is a file, and a job needs a folder. Choose another output.")
    require_idle(folder)
    ledger = Ledger.of(described)
    remaining = ledger.remaining(overwrite)
    # Reached before the folder is made, so that a wrong address leaves nothing behind.
    remote = remaining and not described.slurm and names_scheduler(described.cluster)
    with (
        client_for(described.cluster, client) if remote else nullcontext(client) as connected,
        claimed(new_status(described, remaining)) as claim,
    ):
        if detach and remaining:
            _hand_over(ledger, remaining, overwrite, claim, connected)
        else:
            drive(ledger, overwrite, claim, connected)
    return status(folder) if detach else claim.status


def status(job: str | os.PathLike = ".", wait: bool = False) -> Status:
    """How far the job with this folder or file has come. With `wait`, return when it has ended.

    >>> _ = Path("job.toml").write_text("[simulate]")
    >>> je.status(je.submit("job.toml").folder).stages
    {'simulate': 'finished', 'report': 'finished'}
    """
    folder = folder_of(job)
    while True:
        found = latest_status(folder)
        if found is None:
            raise InputError(
                f"No job has been submitted to {folder}. "
                "Give the job's folder, or its file if you submitted it without -o."
            )
        if not (wait and found.state == "running") and not _may_restart(found, wait):
            return found
        stage = "".join(f"[{k}] " for k, state in found.stages.items() if state == "running")
        progress.report(stage + found.progress, 0, 0)
        time.sleep(_POLL)


def cancel(job: str | os.PathLike = ".") -> Status:
    """Stop the job with this folder or file. It keeps its finished work, and can be resumed.

    >>> _ = Path("job.toml").write_text("[simulate]")
    >>> je.cancel(je.submit("job.toml").folder).state  # too late, which does no harm
    'finished'
    """
    found = status(job)
    deadline = time.monotonic() + _PATIENCE
    # A driver that looks dead gets the message too: Dask may be about to start it again.
    while found.state in ("running", "interrupted"):
        if found.submission:
            write_bytes(b"", cancel_file(found))
        if found.state != "running":
            break
        if time.monotonic() > deadline:
            warn("The job is in a long step, and will stop at the end of it.")
            break
        time.sleep(_POLL)
        found = status(job)
    return found


def _may_restart(found: Status, wait: bool) -> bool:
    """Whether the driver's worker went so lately that Dask may yet start it on another."""
    grace = SILENCE if wait else _RESTART
    on_worker = bool(found.driver and found.driver.worker)
    return found.state == "interrupted" and on_worker and found.age < grace


def _hand_over(
    ledger: Ledger, remaining: list[Stage], overwrite: bool, claim: Claim, client: Any
) -> None:
    """Start a driver elsewhere, and wait until it has taken over the folder."""
    job = ledger.job
    driver = partial(drive_detached, ledger, overwrite, claim.status.model_copy(deep=True))
    if client:
        from jointembed.cluster.connection import start_on_cluster

        check_workers(job, remaining, client, detached=True)
        check_started = start_on_cluster(driver, client)
    else:
        from jointembed.job.background import start_in_background

        check_started = start_in_background(driver, log_folder(job))

    def taken_over() -> bool:
        latest = latest_status(job.folder)
        return bool(latest and latest.driver and latest.run > claim.status.run)

    while not taken_over():
        try:
            progress.report("starting the driver", 0, 0)
            check_started()
        except (Cancelled, Exception):
            if latest_run(job.folder) == claim.status.run:  # else the new driver tells the story
                raise
        time.sleep(_POLL)
