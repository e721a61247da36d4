"""Running a job's stages, in the submitting process or detached from it."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from jointembed import progress, schema
from jointembed.analyses.inspection import open_graphs
from jointembed.cluster.placement import client_for, roster_for
from jointembed.errors import SchedulerLost, StoreError
from jointembed.job.claim import Claim, claimed
from jointembed.job.ledger import Ledger
from jointembed.job.plan import Job
from jointembed.job.stages import Stage
from jointembed.job.state import RECORDS, Status, read_record, run_file
from jointembed.store.location import exists, is_remote
from jointembed.verbs import GRAPHS


class _CutOff(BaseException):
    """A driver on a worker has lost the scheduler, which may be starting another in its place.

    So the job has not failed. Like Ctrl-C, this is recorded as an interruption.
    """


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
        with _where_to_run(job, remaining, client, claim.status) as place:
            _run_stages(ledger, remaining, claim, place)
    ledger.warn_of_changes()


def drive_detached(
    ledger: Ledger, overwrite: bool, status: Status, client: Any = None, worker: str | None = None
) -> None:
    """Go on with the submission that `status` names, in another process.

    On a cluster, this is given a `client` and the address of the `worker` that it runs on. Dask
    calls it again if that worker dies.
    """
    try:
        with claimed(status, worker) as claim:
            try:
                drive(ledger, overwrite, claim, client)
            except SchedulerLost as error:
                if worker is None:
                    raise
                claim.status.error = str(error)
                raise _CutOff from error
    except _CutOff as cut_off:
        raise SchedulerLost(claim.status.error) from cut_off.__cause__


def check_workers_for(
    job: Job, remaining: list[Stage], client: Any, detached: bool = False
) -> None:
    """Find out before any work whether the workers lack something that a stage needs."""
    inputs = _inputs_of_workers(job, remaining, detached)
    with roster_for(client, inputs, [f"{job.folder}/{RECORDS}"], _required_modules(remaining)):
        pass  # the checks are made on the way in


def driver_check(job: Job, remaining: list[Stage], status: Status) -> Callable[[], str | None]:
    """A function that says what its process lacks, if anything, to go on from the run `status`."""
    from jointembed.cluster.preflight import needs_of  # this loads `distributed`, which is slow

    inputs = _inputs_of_workers(job, remaining, detached=True)
    with needs_of(inputs, [], _required_modules(remaining)) as needs:
        return partial(_fault_as_driver, needs.fault, status.model_copy(deep=True))


def _fault_as_driver(find_fault: Callable[[], str | None], status: Status) -> str | None:
    # A worker may have a folder of its own with the same name, but not with this submission.
    try:
        seen = read_record(Status, run_file(status.folder, status.run))
    except StoreError as error:
        return f"cannot use the storage. {error}"
    is_writable = is_remote(status.folder) or os.access(status.folder, os.W_OK)
    if seen is None or seen.submission != status.submission or not is_writable:
        return f"cannot write to {status.folder}. Use a disk that all workers share, or S3."
    return find_fault()


def _inputs_of_workers(job: Job, remaining: list[Stage], detached: bool) -> list[str]:
    inputs = [job.graphs] if job.graphs else []
    for stage in remaining:
        for setting, paths in stage.files.items():
            # Workers read the graphs. Tables are read by the driver, which if detached is a worker.
            if setting == "source" or detached:
                inputs += [paths[0], paths[-1]]  # these two stand for what may be thousands
    return inputs


def _required_modules(stages: list[Stage]) -> list[str]:
    return [module for stage in stages for module in stage.required_modules()]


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
def _where_to_run(
    job: Job, remaining: list[Stage], client: Any, status: Status
) -> Iterator[dict[str, Any]]:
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
            return
        from jointembed.cluster.roster import within_job  # `distributed` is loaded by now

        is_on_a_worker = status.driver is not None and status.driver.worker is not None
        if not is_on_a_worker:  # or else the submitter has checked them
            check_workers_for(job, remaining, client)
        with within_job(_required_modules(remaining)):
            yield {"client": client}
