"""A job's status. It lives in the job's folder, so it outlasts the driver and the cluster."""

import socket
import time
from typing import Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from jointembed.store.atomic import write_bytes
from jointembed.store.drafts import has_ended
from jointembed.store.location import filesystem, names_in, read_bytes

M = TypeVar("M", bound=BaseModel)

STATE = ".job"
# A driver writes its status every second. After this many without, it counts as gone.
SILENCE = 30


class Driver(BaseModel):
    """The process that runs a job's stages."""

    host: str
    pid: int
    worker: str | None = None  # its address, if it is a Dask worker

    @property
    def known_dead(self) -> bool:
        return self.host == socket.gethostname() and has_ended(self.pid)

    def __str__(self) -> str:
        return f"worker {self.worker}" if self.worker else f"process {self.pid} on {self.host}"


class Status(BaseModel):
    """How far a job has come. `print` it, or read its fields."""

    folder: str
    state: Literal["running", "finished", "failed", "cancelled", "interrupted"] = "running"
    stages: dict[str, Literal["pending", "running", "stopped", "finished"]] = {}
    outputs: dict[str, str] = {}  # by stage, within the folder
    progress: str = ""
    error: str | None = None
    warnings: list[str] = []
    driver: Driver | None = None
    submission: str = ""  # shared by the drivers that follow each other in a detached job
    run: int = 0
    updated: float = Field(default_factory=time.time)

    @property
    def results(self) -> dict[str, str]:
        """Where each finished stage's output is."""
        finished = (name for name, state in self.stages.items() if state == "finished")
        return {name: f"{self.folder}/{self.outputs[name]}" for name in finished}

    @property
    def age(self) -> float:
        """Seconds since the driver wrote this."""
        return time.time() - self.updated

    def end(self, state: Literal["finished", "failed", "cancelled", "interrupted"]) -> None:
        self.state = state
        self.stages = {k: "stopped" if v == "running" else v for k, v in self.stages.items()}

    def __str__(self) -> str:
        lines = [f"Job {self.state}: {self.folder}"]
        for name, state in self.stages.items():
            details = {"finished": self.outputs[name], "pending": ""}.get(state, self.progress)
            lines.append(f"  {name:<10} {state:<9} {details}".rstrip())
        if self.state == "running" and self.driver:
            waiting = "running" not in self.stages.values() and self.progress
            lines.append(f"Driver: {self.driver}" + (f", {waiting}" if waiting else ""))
        lines += [f"Warning: {message}" for message in self.warnings]
        if self.error:
            lines.append(f"Error: {self.error}")
        if self.state in ("cancelled", "interrupted"):
            lines.append("Submit the job again to resume it.")
        return "\n".join(lines)


def latest_status(folder: str) -> Status | None:
    """The status of the folder's newest run, if it has had any."""
    run = latest_run(folder)
    if not run:
        return None
    status = read_record(Status, run_file(folder, run))
    if status is None:  # claimed, but not yet written
        fs, path = filesystem(run_file(folder, run))
        status = Status(folder=folder, run=run, updated=fs.modified(path).timestamp())
    status.folder = folder  # it may have been moved
    gone = status.age > SILENCE or (status.driver and status.driver.known_dead)
    if status.state == "running" and gone:
        status.end("interrupted")
        last = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(status.updated))
        status.error = f"The driver ({status.driver}) was last heard from at {last}."
        if status.driver and status.driver.worker:
            status.error += " The logs of that worker and of the scheduler should say why."
    return status


def latest_run(folder: str) -> int:
    numbers = (name.removesuffix(".json") for name in names_in(f"{folder}/{STATE}/runs"))
    return max(map(int, filter(str.isdigit, numbers)), default=0)


def run_file(folder: str, run: int) -> str:
    return f"{folder}/{STATE}/runs/{run}.json"


def cancel_file(status: Status) -> str:
    return f"{status.folder}/{STATE}/cancelled/{status.submission}"


def read_record(model: type[M], location: str) -> M | None:
    try:
        return model.model_validate_json(read_bytes(location))
    except (FileNotFoundError, ValidationError):
        return None


def write_record(record: BaseModel, location: str) -> None:
    write_bytes(record.model_dump_json(indent=1).encode(), location)
