"""Running a job's stages, in the submitting process or detached from it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from jointembed import progress, schema
from jointembed.analyses.inspection import open_graphs
from jointembed.cluster.placement import check_cluster, client_for
from jointembed.job.claim import Claim, claimed
from jointembed.job.file import Job
from jointembed.job.ledger import Ledger
from jointembed.job.stages import GRAPHS, Stage
from jointembed.job.state import STATE, Status
from jointembed.store.location import exists, is_remote


def new_status(job: Job, remaining: list[Stage]) -> Status:
    return Status(
        folder=job.folder,
        stages={s.name: "pending" if s in remaining else "finished" for s in job.stages},
        outputs={stage.name: stage.output for stage in job.stages},
    )


def drive(ledger: Ledger, overwrite: bool, claim: Claim, client: Any) -> None:
    """Run the stages that remain, on `client` or else where the job says."""
    job, status = ledger.job, claim.status
    remaining = ledger.remaining(overwrite)  # only now can nobody else change the folder
    status.stages = new_status(job, remaining).stages
    for stage in job.stages:
        if stage not in remaining:
            progress.note(f"[{stage.name}] finished earlier; skipped")
    with _cluster(job, remaining, client) as connected:
        place = {"client": connected} if connected else job.cluster.model_dump(exclude_none=True)
        for stage in remaining:
            status.stages[stage.name], status.progress = "running", ""
            claim.publish()
            claim.check()
            if stage is next((each for each in remaining if GRAPHS in each.reads), None):
                _check_covariates(job.collection, remaining)
            checkpoints = ledger.checkpoints(stage)
            progress.note(f"[{stage.name}] {'resuming' if exists(checkpoints) else 'running'}")
            ledger.begin(stage)
            options = {**place, "checkpoint": checkpoints}
            stage.run(job.inputs(stage), output=job.output(stage), overwrite=True, **options)
            ledger.finish(stage)
            status.stages[stage.name], status.progress = "finished", ""
    ledger.warn_of_changes()


def drive_detached(
    ledger: Ledger, overwrite: bool, status: Status, client: Any = None, worker: str | None = None
) -> None:
    """Go on with a submission. Dask calls this again if the worker that it runs on dies."""
    with claimed(status, worker) as claim:
        drive(ledger, overwrite, claim, client)


def check_workers(job: Job, remaining: list[Stage], client: Any, detached: bool = False) -> None:
    """Find out now what would stop any of the stages."""
    inputs = [job.graphs] if job.graphs else []
    for stage in remaining:
        # Workers read the graphs; tables are read by the driver.
        for name, paths in stage.files.items():
            inputs += [paths[0], paths[-1]] if detached or name == "source" else []
    modules = [module for stage in remaining for module in stage.modules]
    check_cluster(client, inputs, [f"{job.folder}/{STATE}"], modules)


def log_folder(job: Job) -> str:
    """Where the processes that a job starts write their logs. It has to be on a disk."""
    return os.path.join(os.getcwd() if is_remote(job.folder) else job.folder, STATE, "logs")


def _check_covariates(collection: str, stages: list[Stage]) -> None:
    """A misspelt target should not wait for hours of embedding."""
    if names := [name for stage in stages for name in stage.settings.covariates_used()]:
        covariates = open_graphs(collection).covariates
        for name in names:
            schema.column(covariates, name)


@contextmanager
def _cluster(job: Job, remaining: list[Stage], client: Any) -> Iterator[Any]:
    """One cluster for all stages. With none named, each verb chooses by the size of its work."""
    if not remaining:
        yield None
        return
    slurm: Any = nullcontext(client)
    if job.slurm and client is None:
        from jointembed.cluster.slurm import slurm_cluster

        slurm = slurm_cluster(job.slurm, log_folder(job))
    with slurm as given, client_for(job.cluster, given) as connected:
        if connected:
            check_workers(job, remaining, connected)
        yield connected
