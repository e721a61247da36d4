"""Run a job on four hosts through a cut link, a stopped worker and a restart. Needs root.

    python -m benchmarks.hosts

One host has the scheduler and the submitter, and three have a worker each, all set up as in
deploy/compose.yaml. Each fault strikes once, half way through the embedding. The job must end in
time, with the numbers of an undisturbed run. The workers log each task that they begin, which
shows what had to be done again.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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
graphs = 600
vertices = 100
n_components = 6
chunk_size = 25
loading_ranges = [[2, 14], [2, 12], [2, 10], [2, 8], [2, 6], [2, 4]]

[embed]
n_components = 6
method = "greedy"

[regress]
target = "trait"
folds = 4

[linkpred]
methods = ["svd"]
ranks = [6]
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

    def tasks(self, kind):
        """The tasks of a kind that were begun, as (the batch that they were sent in, number)."""
        lines = (self.scratch / "tasks.log").read_text().splitlines()
        return [tuple(line.split()) for line in lines if line.startswith(f"{kind}-")]

    def n_passes(self):
        return len({batch for batch, _ in self.tasks("pass")})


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


# Each fault, and whether its job is detached.
FAULTS = {
    cut_a_workers_link: False,
    stop_a_worker: False,
    cut_the_drivers_link: True,
    restart_the_scheduler: False,
    restart_all_hosts: True,
}


def run(scratch, fault=None, at_pass=0):
    """The trial, its last status, and the seconds from its submission to its end."""
    scratch.mkdir()
    with hosts_on_a_switch(["head", "node1", "node2", "node3"]) as hosts:
        trial = Trial(hosts, scratch, detach=FAULTS.get(fault, False))
        trial.start_cluster()
        start = time.monotonic()
        trial.submit()
        if fault:
            wait_for(lambda: trial.n_passes() >= at_pass)
            fault(trial)
        return trial, trial.finish(), time.monotonic() - start


def compare(scratch, faults):
    """Prints a row for each fault. Returns whether every job gave the undisturbed answer."""
    calm, status, seconds = run(scratch / "undisturbed")
    expected = numbers(status)
    fit_passes = je.open_result(status.results["embed"]).attrs["passes"]
    print(
        f"Undisturbed: {seconds:.0f} s, {calm.n_passes()} passes ({fit_passes} in the embedding), "
        f"{len(calm.tasks('map'))} other tasks",
        flush=True,
    )
    rows = []
    for fault in faults:
        trial, status, seconds = run(scratch / fault.__name__, fault, at_pass=fit_passes // 2)
        row = {"fault": fault.__name__.replace("_", " "), "state": status.state}
        row |= {"seconds": round(seconds), "submissions": trial.submissions}
        row["difference"] = (
            difference(numbers(status), expected) if status.state == "finished" else 1
        )
        row["passes again"] = trial.n_passes() - calm.n_passes()
        row["tasks of passes moved"] = len(trial.tasks("pass")) - len(set(trial.tasks("pass")))
        row["other tasks again"] = len(trial.tasks("map")) - len(calm.tasks("map"))
        rows.append(row)
        print(f"{row['fault']}: {status.error or status.state}", flush=True)
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.0e}".format))
    return all(row["difference"] <= TOLERANCE for row in rows)


def main():
    by_name = {fault.__name__.replace("_", "-"): fault for fault in FAULTS}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--fault", choices=by_name, action="append", help="by default, all")
    parser.add_argument("--keep", metavar="FOLDER", help="a new folder for the logs and results")
    arguments = parser.parse_args()
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("ip"):
        parser.error("this needs Linux, root and iproute2")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up too
    faults = [by_name[name] for name in arguments.fault or by_name]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(arguments.keep or temporary).absolute()
        scratch.mkdir(exist_ok=True)
        return not compare(scratch, faults)


if __name__ == "__main__":
    sys.exit(main())
