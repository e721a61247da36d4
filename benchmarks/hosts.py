"""Run a job on four hosts through a cut link, a stopped worker and a restart. Needs root.

    python -m benchmarks.hosts

One host has the scheduler and the submitter, and three have a worker each, all set up as in
deploy/compose.yaml. One fault strikes each run, half way through the embedding or through link
prediction. The job must end in time, with the numbers of an undisturbed run. The workers log each
task that they begin, which shows what had to be done again.
"""

import argparse
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import yaml

import jointembed as je
from benchmarks.chaos import TOLERANCE, difference, numbers
from benchmarks.network import hosts_on_a_switch
from jointembed.job.state import latest_status
from tests.cluster.processes import until

ROOT = Path(__file__).parents[1]
JOB = """
[simulate]
graphs = 1000
vertices = 50
n_components = 10
chunk_size = 50
loading_ranges = [
    [1, 8], [1, 7.5], [1, 7], [1, 6.5], [1, 6], [1, 5.5], [1, 5], [1, 4.5], [1, 4], [1, 3.5],
]

[embed]
n_components = 10
method = "greedy"

[regress]
target = "trait"
folds = 4

[linkpred]
methods = ["svd"]
ranks = [10]
"""
# Dask's own 5 minutes would only make the benchmark longer.
WORKER_TTL = "30s"
# A wait that takes longer counts as a hang.
HANG_SECONDS = 600


class Trial:
    """One job on a new cluster."""

    def __init__(self, hosts, scratch, detach):
        self.head, *self.nodes = hosts
        self.scratch = scratch
        self.folder = str(scratch / "run")
        self.detach = detach
        self.submissions = 0
        self.environment = os.environ | compose_environment(scratch)
        self.environment |= {
            "DASK_SCHEDULER_ADDRESS": f"tls://{self.head.address}:8786",
            "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": WORKER_TTL,
            "DASK_TEMPORARY_DIRECTORY": str(scratch),
            "TASK_LOG": str(scratch / "tasks.log"),
        }
        (scratch / "tasks.log").touch()
        (scratch / "job.toml").write_text(JOB)

    def start(self, host, log, module, *arguments):
        command = [sys.executable, "-m", module, *arguments]
        return host.start(command, self.scratch / log, self.environment)

    def start_cluster(self):
        log = self.scratch / f"scheduler-{self.submissions}.log"
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = self.start(
            self.head, log, "dask", "scheduler", "--host", self.head.address, *quiet
        )
        for node in self.nodes:
            own = ["--host", node.address, "--nthreads", 1, "--memory-limit", "2GB", *quiet]
            own += ["--preload", ROOT / "benchmarks" / "task_log.py"]
            self.start(node, f"{node.name}.log", "dask", "worker", *own)
        wait_for(lambda: log.read_text().count("Register worker") >= len(self.nodes))

    def submit(self):
        self.submissions += 1
        arguments = ["submit", self.scratch / "job.toml", "-o", self.folder]
        if self.detach:
            arguments.append("--detach")
        self.submitter = self.start(self.head, "submit.log", "jointembed", *arguments)

    def finish(self):
        """The status that a user sees who waits for the job."""
        self.submitter.wait(HANG_SECONDS)
        follower = self.start(
            self.head, "status.log", "jointembed", "status", self.folder, "--wait"
        )
        follower.wait(HANG_SECONDS)
        return latest_status(self.folder)

    def tasks(self):
        """The key of each task that was begun: its function with its graph's id, and its number."""
        lines = (self.scratch / "tasks.log").read_text().splitlines()
        return [tuple(line.split()) for line in lines]

    def n_passes(self):
        return len({task[0] for task in self.tasks() if task[0].startswith("reduce_blocks-")})

    def n_link_batches(self):
        return sum(task[0].startswith("run_batch-") for task in self.tasks())


def wait_for(condition):
    return until(condition, HANG_SECONDS, pause=0.05)


def compose_environment(key_folder):
    subprocess.run([ROOT / "deploy" / "make-key.sh", key_folder], check=True, capture_output=True)
    compose = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())
    environment = compose["x-node"]["environment"]
    return {
        name: each.replace("/run/secrets", str(key_folder)) for name, each in environment.items()
    }


def cut_a_workers_link(trial):
    trial.nodes[0].cut_link()


def stop_a_worker(trial):
    trial.nodes[0].signal(signal.SIGSTOP)


def cut_the_drivers_link(trial):
    host = latest_status(trial.folder).driver.host
    next(node for node in trial.nodes if node.name == host).cut_link()


def restart_the_scheduler(trial):
    trial.scheduler.kill()
    trial.submitter.wait(HANG_SECONDS)  # it must end by itself
    restart_all_hosts(trial)


def restart_all_hosts(trial):
    for host in (trial.head, *trial.nodes):
        host.power_off()
    trial.start_cluster()
    trial.submit()


class Scenario(NamedTuple):
    fault: Callable[[Trial], None]
    detach: bool = False
    late: bool = False  # during link prediction, and not during the embedding


SCENARIOS = {
    "cut-worker": Scenario(cut_a_workers_link),
    "stopped-worker": Scenario(stop_a_worker),
    "cut-driver": Scenario(cut_the_drivers_link, detach=True),
    "scheduler-restart": Scenario(restart_the_scheduler),
    "power-cut": Scenario(restart_all_hosts, detach=True),
    "late-power-cut": Scenario(restart_all_hosts, late=True),
}


@contextmanager
def submitted(scratch, detach=False):
    """A trial whose job has just been submitted."""
    scratch.mkdir()
    with hosts_on_a_switch(["head", "node1", "node2", "node3"]) as hosts:
        trial = Trial(hosts, scratch, detach)
        trial.start_cluster()
        trial.submit()
        yield trial


def disturbed(scratch, scenario, calm):
    """The figures of one run with a fault. `calm` is the finished trial that had none."""
    expected = latest_status(calm.folder)
    half_way = je.open_result(expected.results["embed"]).attrs["passes"] // 2
    with submitted(scratch, scenario.detach) as trial:
        if scenario.late:
            wait_for(lambda: trial.n_link_batches() > calm.n_link_batches() // 2)
        else:
            wait_for(lambda: trial.n_passes() > half_way)
        stages = latest_status(trial.folder).stages
        struck = time.monotonic()
        scenario.fault(trial)
        status = trial.finish()
        seconds = time.monotonic() - struck
    row = {"during": next((name for name in stages if stages[name] == "running"), "")}
    row |= {"state": status.state, "submissions": trial.submissions}
    row["seconds to the end"] = round(seconds)
    row["difference"] = math.inf
    if status.state == "finished":
        row["difference"] = difference(numbers(status), numbers(expected))
    row["passes again"] = trial.n_passes() - calm.n_passes()
    row["link batches again"] = trial.n_link_batches() - calm.n_link_batches()
    row["tasks moved"] = len(trial.tasks()) - len(set(trial.tasks()))
    return row


def compare(scratch, names):
    """Prints a row for each scenario. Returns whether every job gave the undisturbed answer."""
    with submitted(scratch / "undisturbed") as calm:
        start = time.monotonic()
        status = calm.finish()
        seconds = time.monotonic() - start
    if status.state != "finished":
        sys.exit(str(status))
    print(f"undisturbed: {seconds:.0f} s, {calm.n_passes()} passes, {len(calm.tasks())} tasks")
    print(f"{calm.n_link_batches()} of those tasks are batches of link prediction")
    rows = {}
    for name in names:
        rows[name] = disturbed(scratch / name, SCENARIOS[name], calm)
        print(f"{name}: {rows[name]['state']}", flush=True)
    print(pd.DataFrame.from_dict(rows, orient="index").to_string(float_format="{:.0e}".format))
    return all(row["difference"] <= TOLERANCE for row in rows.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=SCENARIOS, action="append", help="by default, all")
    parser.add_argument("--keep", metavar="FOLDER", help="a new folder for the logs and results")
    arguments = parser.parse_args()
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("ip"):
        parser.error("this needs Linux, root and iproute2")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up too
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(arguments.keep or temporary).absolute()
        scratch.mkdir(exist_ok=True)
        return not compare(scratch, arguments.only or SCENARIOS)


if __name__ == "__main__":
    sys.exit(main())
