"""Running a job's stages, in the submitting process or detached from it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from jointembed import progress, schema
from jointembed.analyses.inspection import open_graphs
from jointembed.cluster.placement import check_cluster, client_for
from jointembed.job.claim import Claim, claimed
from jointembed.job.ledger import Ledger
from jointembed.job.plan import Job
from jointembed.job.stages import Stage
from jointembed.job.state import RECORDS, Status
from jointembed.store.location import exists, is_remote
from jointembed.verbs import GRAPHS


def new_status(job: Job, remaining: list[Stage]) -> Status:
    """That of a run which is about to begin the `remaining` stages."""
    status = Status(folder=job.folder)
    for stage in job.stages:
        status.stages[stage.name] = "pending" if stage in remaining else "finished"
        status.outputs[stage.name] = stage.output
    return status


def drive(ledger: Ledger, overwrite: bool, claim: Claim, client: Any) -> None:
    """Run the stages that remain, on the Dask `client` or else where the job says."""
    job = ledger.job
    remaining = ledger.remaining(overwrite)  # only with the claim can nobody else change the folder
    claim.status.stages = new_status(job, remaining).stages
    for stage in job.stages:
        if stage not in remaining:
            progress.note(f"[{stage.name}] finished earlier; skipped")
    if remaining:
        with _where_to_run(job, remaining, client) as place:
            _run_stages(ledger, remaining, claim, place)
    ledger.warn_of_changes()


def drive_detached(
    ledger: Ledger, overwrite: bool, status: Status, client: Any = None, worker: str | None = None
) -> None:
    """Go on with the submission that `status` names, in another process.

    On a cluster, this is given a `client` and the address of the `worker` that it runs on. Dask
    calls it again if that worker dies.
    """
    with claimed(status, worker) as claim:
        drive(ledger, overwrite, claim, client)


def check_workers_for(
    job: Job, remaining: list[Stage], client: Any, detached: bool = False
) -> None:
    """Find out before any work whether the workers lack something that a stage needs."""
    inputs = [job.graphs] if job.graphs else []
    modules: list[str] = []
    for stage in remaining:
        modules += stage.required_modules()
        for setting, paths in stage.files.items():
            # Workers read the graphs. Tables are read by the driver, which if detached is a worker.
            if setting == "source" or detached:
                inputs += [paths[0], paths[-1]]  # these two stand for what may be thousands
    check_cluster(client, inputs, [f"{job.folder}/{RECORDS}"], modules)


def log_folder(job: Job) -> str:
    """Where the processes that a job starts write their logs. It has to be on a disk."""
    parent = os.getcwd() if is_remote(job.folder) else job.folder
    return os.path.join(parent, RECORDS, "logs")


def _run_stages(ledger: Ledger, stages: list[Stage], claim: Claim, place: dict[str, Any]) -> None:
    job, status = ledger.job, claim.status
    covariates_checked = False
    for stage in stages:
        status.stages[stage.name] = "running"
        status.progress = ""
        claim.publish()
        claim.stop_if_asked()
        # The collection is certain to exist only once a stage is about to read it.
        if GRAPHS in stage.reads and not covariates_checked:
            _check_covariates(job.collection, stages)
            covariates_checked = True

        checkpoints = ledger.checkpoints(stage)
        progress.note(f"[{stage.name}] {'resuming' if exists(checkpoints) else 'running'}")
        ledger.begin(stage)
        # The ledger has already refused to replace anything unasked.
        options = {"output": job.output(stage), "overwrite": True, "checkpoint": checkpoints}
        stage.run(job.inputs(stage), **options, **place)
        ledger.finish(stage)
        status.stages[stage.name] = "finished"
        status.progress = ""


def _check_covariates(collection: str, stages: list[Stage]) -> None:
    """A misspelt target should not wait for hours of embedding."""
    names = []
    for stage in stages:
        names += stage.settings.covariates_used()
    if not names:
        return
    covariates = open_graphs(collection).covariates
    for name in names:
        schema.column(covariates, name)  # raises, with a suggestion, if there is none


@contextmanager
def _where_to_run(job: Job, remaining: list[Stage], client: Any) -> Iterator[dict[str, Any]]:
    """Start or reach one cluster for all stages, and yield the options that send a verb there.

    If the job names none, each verb chooses by the size of its work.
    """
    with ExitStack() as stack:
        if job.slurm and client is None:
            # This loads `distributed`, which is slow, and which small jobs do not need.
            from jointembed.cluster.slurm import slurm_cluster

            client = stack.enter_context(slurm_cluster(job.slurm, log_folder(job)))
        client = stack.enter_context(client_for(job.cluster, client))
        if client is None:
            yield job.cluster.model_dump(exclude_none=True)
        else:
            check_workers_for(job, remaining, client)
            yield {"client": client}
