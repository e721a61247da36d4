"""A job's status. It lives in the job's folder, so it outlasts the driver and the cluster.

The *driver* is the process that runs a job's stages. Each driver that a folder has had is one
*run*, with a status file of its own. Beside the outputs, the folder holds:

    .job/runs/N.json              the status of run N (see `claim`)
    .job/runs/N.reserve           room that is held for the run's last status
    .job/cancelled/SUBMISSION     an empty file that asks that submission's driver to stop
    .job/outputs/OUTPUT.json      what made each output (see `ledger`)
    .job/checkpoints/STAGE/KEY/   the saved steps of an unfinished stage
    .job/logs/                    the logs of a detached driver and of Slurm's workers
"""

import os
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from jointembed.errors import StoreError
from jointembed.store.atomic import write_bytes
from jointembed.store.disk import JOB_RECORDS
from jointembed.store.drafts import has_ended, host_digest
from jointembed.store.location import accessing, filesystem, is_remote, names_in, read_bytes

M = TypeVar("M", bound=BaseModel)

RECORDS = JOB_RECORDS
# A driver writes its status every second. After this many seconds without, it counts as gone.
# Longer forgives slower disks and clocks that differ, and delays resuming after a crash.
SILENCE = 30
# A disk with fewer free bytes than this is called full.
_NEARLY_NO_ROOM = 2**16


class Driver(BaseModel):
    """The process that runs a job's stages."""

    host: str
    pid: int
    worker: str | None = None  # its address, if it is a Dask worker
    pid_scope: str | None = None  # tells where its `pid` means this process

    @classmethod
    def this_process(cls, worker: str | None) -> "Driver":
        host = socket.gethostname()
        return cls(host=host, pid=os.getpid(), worker=worker, pid_scope=_pid_scope())

    @property
    def known_dead(self) -> bool:
        """Only a process on this machine, and in this container, can be looked at."""
        return self.pid_scope == _pid_scope() and has_ended(self.pid)

    def __str__(self) -> str:
        if self.worker:
            return f"worker {self.worker}"
        return f"process {self.pid} on {self.host}"


def _pid_scope() -> str:
    """The same for all processes that see each other.

    Containers and cloned machines share a host's name. Linux gives each running kernel a random id.
    """
    boot_id = ""
    with suppress(OSError):
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{host_digest()}-{boot_id}"


class Status(BaseModel):
    """How far a job has come. `print` it, or read its fields.

    It is a snapshot: call `jointembed.status` again for a later one.

    Attributes
    ----------
    folder : str
        The job's folder, where it lies today.
    state : str
        "running", "finished", "failed", "cancelled", or "interrupted" if the driver was killed or
        has gone silent. Submitting the job again resumes it after any of the last three.
    stages : dict
        For each stage in order, "pending", "running", "finished", or "stopped" if the job ended
        during it.
    outputs : dict
        For each stage, the name of its output within the folder. `results` has the full paths.
    progress : str
        What the running stage is doing, or what the stopped one was doing.
    error : str or None
        Why the job failed, or what became of an interrupted job's driver.
    warnings : list of str
        The warnings that this run has given.
    driver : Driver or None
        The process that runs the stages: its `host`, its `pid` and any Dask `worker`.
    submission : str
        Identifies one call of `submit`. The drivers that follow each other in a detached job
        share it.
    run : int
        How many drivers the folder has had, this one included.
    updated : float
        When the driver last wrote the status, as by `time.time`.

    Examples
    --------
    >>> _ = Path("job.toml").write_text("[simulate]")
    >>> status = je.submit("job.toml")
    >>> status.state, status.outputs["simulate"]
    ('finished', 'graphs.zarr')
    """

    folder: str
    state: Literal["running", "finished", "failed", "cancelled", "interrupted"] = "running"
    stages: dict[str, Literal["pending", "running", "stopped", "finished"]] = {}
    outputs: dict[str, str] = {}
    progress: str = ""
    error: str | None = None
    warnings: list[str] = []
    driver: Driver | None = None
    submission: str = ""
    run: int = 0
    updated: float = Field(default_factory=time.time)

    @property
    def results(self) -> dict[str, str]:
        """Where each finished stage's output is."""
        finished = [name for name, state in self.stages.items() if state == "finished"]
        return {name: f"{self.folder}/{self.outputs[name]}" for name in finished}

    @property
    def age(self) -> float:
        """Seconds since the driver wrote this."""
        return time.time() - self.updated

    def end(self, state: Literal["finished", "failed", "cancelled", "interrupted"]) -> None:
        """Give the job its final `state`. A stage that was running has then stopped."""
        self.state = state
        for name, stage_state in self.stages.items():
            if stage_state == "running":
                self.stages[name] = "stopped"

    def __str__(self) -> str:
        lines = [f"Job {self.state}: {self.folder}"]
        width = max([10, *map(len, self.stages)])
        for name, state in self.stages.items():
            if state == "finished":
                details = self.outputs[name]
            elif state == "pending":
                details = ""
            else:
                details = self.progress
            lines.append(f"  {name:<{width}} {state:<9} {details}".rstrip())
        if self.state == "running" and self.driver:
            between_stages = "running" not in self.stages.values()
            if between_stages and self.progress:
                lines.append(f"Driver: {self.driver}, {self.progress}")
            else:
                lines.append(f"Driver: {self.driver}")
        lines += [f"Warning: {message}" for message in self.warnings]
        if self.error:
            lines.append(f"Error: {self.error}")
        if self.state in ("cancelled", "interrupted"):
            lines.append("Submit the job again to resume it.")
        return "\n".join(lines)


def latest_status(folder: str) -> Status | None:
    """The status of the folder's newest run, if it has had any.

    A driver cannot record its own death. So a status that says "running" is corrected here, and
    not in its file, if no driver is at work in this folder.
    """
    run = latest_run(folder)
    if not run:
        return None
    status = read_record(Status, run_file(folder, run))
    if status is None:  # claimed, but not yet written
        fs, path = filesystem(run_file(folder, run))
        status = Status(folder=folder, run=run)
        with suppress(FileNotFoundError), accessing(folder):  # NFS may be late to show a new file
            status.updated = fs.modified(path).timestamp()
    recorded_folder = status.folder
    status.folder = folder  # it may have been moved or copied
    if status.state != "running":
        return status

    if _driver_went_on_in(recorded_folder, status):
        status.end("interrupted")
        status.error = f"This folder was copied from {recorded_folder} while the job ran there."
        status.driver = None
    elif status.age > SILENCE or (status.driver and status.driver.known_dead):
        status.end("interrupted")
        last_heard = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(status.updated))
        status.error = f"The driver ({status.driver}) was last heard from at {last_heard}."
        if _is_on_full_disk(folder):
            status.error += " The disk that holds the job's folder is full: free some space."
        elif status.driver and status.driver.worker:
            status.error += " The logs of that worker and of the scheduler should say why."
    return status


def _is_on_full_disk(folder: str) -> bool:
    if is_remote(folder):
        return False
    with suppress(OSError):
        usage = shutil.disk_usage(folder)
        return usage.total > 0 and usage.free < _NEARLY_NO_ROOM  # some mounts give no sizes
    return False


def _driver_went_on_in(recorded_folder: str, status: Status) -> bool:
    """Whether `status` is from a copy of `recorded_folder`, made while its driver was at work.

    Two paths may also lead to one folder, through a link or a second mount. What marks a copy is
    that the driver's later heartbeats have reached only the original.
    """
    # A bucket that the user has not named is left alone: it may be out of reach.
    if recorded_folder == status.folder or is_remote(recorded_folder):
        return False
    if not os.path.isdir(recorded_folder):
        return False
    try:
        original = read_record(Status, run_file(recorded_folder, status.run))
    except StoreError:
        return False
    # This is read second, so that it is never the older if both paths lead to one file.
    here = read_record(Status, run_file(status.folder, status.run))
    if original is None or here is None:
        return False
    return original.submission == here.submission and original.updated > here.updated


def latest_run(folder: str) -> int:
    """The number of the folder's newest run, or 0 if it has had none."""
    stems = [name.removesuffix(".json") for name in names_in(f"{folder}/{RECORDS}/runs")]
    return max((int(stem) for stem in stems if stem.isdigit()), default=0)


def run_file(folder: str, run: int) -> str:
    return f"{folder}/{RECORDS}/runs/{run}.json"


def reserve_file(status: Status) -> str:
    return f"{status.folder}/{RECORDS}/runs/{status.run}.reserve"


def cancel_file(status: Status) -> str:
    return f"{status.folder}/{RECORDS}/cancelled/{status.submission}"


def read_record(model: type[M], location: str) -> M | None:
    """None if the file is absent, or does not hold a whole `model`."""
    try:
        return model.model_validate_json(read_bytes(location))
    except (FileNotFoundError, ValidationError):
        return None


def write_record(record: BaseModel, location: str) -> None:
    write_bytes(record.model_dump_json(indent=1).encode(), location)
