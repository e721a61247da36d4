"""`submit`, `status` and `cancel`."""

import os
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

from jointembed import progress
from jointembed.cluster.placement import client_for, names_scheduler
from jointembed.errors import InputError, warn
from jointembed.job.background import start_in_background
from jointembed.job.claim import Cancelled, Claim, claimed, require_idle
from jointembed.job.driver import (
    check_workers_for,
    drive,
    drive_detached,
    driver_check,
    log_folder,
    new_status,
)
from jointembed.job.file import folder_of, read_job
from jointembed.job.ledger import Ledger
from jointembed.job.stages import Stage
from jointembed.job.state import SILENCE, Status, cancel_file, latest_run, latest_status
from jointembed.store.atomic import write_bytes

# Between looks at a status. Longer asks less of the disk or of S3, and answers later.
_POLL_SECONDS = 0.25
# Dask usually restarts a lost driver within this time. Longer calls fewer living jobs
# "interrupted", and keeps `status` waiting longer on a dead one.
_RESTART_SECONDS = 8
# How long `cancel` waits for the job to stop. Longer sees more jobs out, and blocks for longer.
_CANCEL_SECONDS = 60


def submit(
    job: str | os.PathLike,
    output: str | os.PathLike | None = None,
    *,
    detach: bool = False,
    overwrite: bool = False,
    client: Any = None,
    **cluster: Any,
) -> Status:
    """Run a job file's stages into one folder, going on from any earlier attempt.

    The whole file is checked before any work. Finished stages are skipped, and an unfinished one
    goes on from its checkpoints.

    Parameters
    ----------
    job : path
        The TOML job file. Paths in it are relative to it.
    output : path, optional
        The job's folder, on a disk or `s3://`. By default the file's own `output`, or else
        `results/NAME` beside `NAME.toml`.
    detach : bool
        Return once the job runs without this process: on one of the scheduler's workers or, with
        no scheduler, in the background on this machine.
    overwrite : bool
        Replace results whose data or settings have changed. Without it, that is an error.
    client : distributed.Client, optional
        Run on this client's cluster, in place of the file's `[cluster]`.
    **cluster
        `workers`, `memory_limit`, `scheduler`, `scheduler_file`, `tls_ca_file`, `tls_cert` and
        `tls_key`, which take the place of those in the file's `[cluster]`.

    Returns
    -------
    Status
        That of the finished job or, with `detach`, of the job so far. Its `results` has the path
        of each finished stage's output.

    Examples
    --------
    >>> _ = Path("job.toml").write_text("[simulate]\\n[embed]\\nn_components = 2")
    >>> status = je.submit("job.toml")
    >>> status.state
    'finished'
    >>> je.open_result(status.results["embed"]).sizes["component"]
    2
    """
    plan = read_job(job, output, cluster)
    if plan.slurm and client is None:
        # This loads `distributed`, which is slow, and which small jobs do not need.
        from jointembed.cluster.slurm import require_slurm

        require_slurm()
    if os.path.isfile(plan.folder):
        raise InputError(
            f"{plan.folder} is a file, and a job needs a folder. Choose another output."
        )
    require_idle(plan.folder)
    ledger = Ledger(plan)
    remaining = ledger.remaining(overwrite)
    with ExitStack() as stack:
        # A scheduler is reached before the folder is made, so a wrong address leaves nothing.
        if remaining and not plan.slurm and names_scheduler(plan.cluster):
            client = stack.enter_context(client_for(plan.cluster, client))
        claim = stack.enter_context(claimed(new_status(plan, remaining)))
        if detach and remaining:
            _hand_over(ledger, remaining, overwrite, claim, client)
        else:
            drive(ledger, overwrite, claim, client)
    return status(plan.folder) if detach else claim.status


def status(job: str | os.PathLike = ".", wait: bool = False) -> Status:
    """How far a job has come.

    Only the job's folder is read, so this works from any machine that sees it, and after the
    cluster has gone.

    Parameters
    ----------
    job : path
        The job's folder or, if it was submitted without `output`, its file.
    wait : bool
        Return only when the job has ended, in whatever way.

    Returns
    -------
    Status
        That of the newest run. A failed job raises nothing: its `state` and `error` tell.

    Examples
    --------
    >>> _ = Path("job.toml").write_text("[simulate]")
    >>> je.status(je.submit("job.toml").folder).stages
    {'simulate': 'finished', 'report': 'finished'}
    """
    folder = folder_of(job)
    while True:
        latest = latest_status(folder)
        if latest is None:
            raise InputError(
                f"No job has been submitted to {folder}. "
                "Give the job's folder, or its file if you submitted it without -o."
            )
        awaiting_the_end = wait and latest.state == "running"
        awaiting_a_restart = _may_restart(latest, SILENCE if wait else _RESTART_SECONDS)
        if not (awaiting_the_end or awaiting_a_restart):
            return latest
        progress.report(_activity(latest), 0, 0)
        time.sleep(_POLL_SECONDS)


def cancel(job: str | os.PathLike = ".") -> Status:
    """Stop a job. It keeps its finished work, and submitting it again resumes it.

    This waits up to a minute for the job to stop, and warns if it is still in a long step.

    Parameters
    ----------
    job : path
        The job's folder or, if it was submitted without `output`, its file.

    Returns
    -------
    Status
        That of the job afterwards. A job that had already ended keeps its state.

    Examples
    --------
    >>> _ = Path("job.toml").write_text("[simulate]")
    >>> je.cancel(je.submit("job.toml").folder).state  # too late, which does no harm
    'finished'
    """
    latest = status(job)
    deadline = time.monotonic() + _CANCEL_SECONDS
    # A driver that looks dead gets the message too: Dask may be about to start it again.
    while latest.state in ("running", "interrupted"):
        if latest.submission:
            write_bytes(b"", cancel_file(latest))
        if latest.state == "interrupted":
            break
        if time.monotonic() > deadline:
            warn("The job is in a long step, and will stop at the end of it.")
            break
        time.sleep(_POLL_SECONDS)
        latest = status(job)
    return latest


def _activity(latest: Status) -> str:
    """As in "[embed] pass 3"."""
    for name, state in latest.stages.items():
        if state == "running":
            return f"[{name}] {latest.progress}"
    return latest.progress


def _may_restart(latest: Status, seconds: float) -> bool:
    """Whether the driver was a Dask worker that went within `seconds`, and so may start again."""
    was_on_a_worker = latest.driver is not None and latest.driver.worker is not None
    return latest.state == "interrupted" and was_on_a_worker and latest.age < seconds


def _hand_over(
    ledger: Ledger, remaining: list[Stage], overwrite: bool, claim: Claim, client: Any
) -> None:
    """Start a driver elsewhere, and wait until it has taken over the folder."""
    job = ledger.job
    our_run = claim.status.run
    driver = partial(drive_detached, ledger, overwrite, claim.status.model_copy(deep=True))
    if client:
        # This loads `distributed`, which is slow, and which small jobs do not need.
        from jointembed.cluster.detaching import start_on_cluster

        check_workers_for(job, remaining, client, detached=True)
        raise_if_failed = start_on_cluster(
            driver, driver_check(job, remaining, claim.status), client
        )
    else:
        raise_if_failed = start_in_background(driver, log_folder(job))

    def has_taken_over() -> bool:
        latest = latest_status(job.folder)
        return latest is not None and latest.driver is not None and latest.run > our_run

    while not has_taken_over():
        try:
            progress.report("starting the driver", 0, 0)
            raise_if_failed()
        except (Cancelled, Exception):
            # Once the other driver has claimed a run, its own status tells what became of it.
            if latest_run(job.folder) <= our_run:
                raise
        time.sleep(_POLL_SECONDS)
