"""Kill things at random moments, and count the results that come out wrong or not at all.

    python -m benchmarks.chaos --runs 25 --kills 1000

A job that loses only workers must finish by itself. One that loses its client or its scheduler
is submitted again, as a user would. Every number must then match an undisturbed run's.
Then imports, appends and overwrites are killed, and must leave the old output or the new.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import jointembed as je
from benchmarks.killed_writers import kill_writers
from jointembed.job.state import latest_status
from tests.cluster.processes import PRELOADED, Site, until

JOB = """
[simulate]
graphs = 24
vertices = 40
n_components = 2
chunk_size = 3
loading_ranges = [[2, 8], [2, 6]]

[embed]
n_components = 2
method = "greedy"

[regress]
target = "trait"
folds = 4

[linkpred]
methods = ["svd"]
ranks = [2]
"""
# How long after its start each stage may be hit, as a share of the undisturbed job's time.
STAGES = {"simulate": 0.1, "embed": 0.2, "regress": 0.2, "linkpred": 0.1, "report": 0.3}
VICTIMS = ("one worker", "all workers", "driver", "scheduler", "Ctrl-C or SIGTERM")
TOLERANCE = 1e-4  # of each variable's largest value: the number of workers varies


class Trial:
    """One job, on a cluster whose dead are replaced."""

    def __init__(self, site, cluster, job, folder, detach):
        self.site, self.cluster, self.job, self.folder = site, cluster, job, str(folder)
        self.detach = detach
        self.submit()

    def submit(self):
        self.earlier = latest_status(self.folder)
        options = ["-o", self.folder, "--scheduler", self.cluster.address]
        self.client = self.site.jointembed(
            "submit", self.job, *options, *["--detach"] * self.detach
        )

    def status(self):
        """The status of this submission, once the driver that does the work has written one."""
        status = latest_status(self.folder)
        ours = status and status.driver and (not self.earlier or status.run > self.earlier.run)
        return status if ours and (status.driver.worker or not self.detach) else None

    def reached(self, stage):
        if not self.client.running and self.client.wait():
            return True
        status = self.status()
        return status and (status.stages[stage] != "pending" or status.state == "failed")

    def kill(self, victim, rng):
        """Returns whether the job was still running."""
        status = self.status()
        if status is None or status.state != "running":
            return False
        workers = [worker for worker in self.cluster.workers if worker.running]
        driver = next((w for w in workers if w.pid == status.driver.pid), self.client)
        if victim == "scheduler":
            self.cluster.scheduler.kill()
            for process in (self.client, *workers):  # they all end by themselves
                process.wait()
            self.cluster = self.site.cluster()
        elif victim == "Ctrl-C or SIGTERM":
            driver.signal(signal.SIGTERM if self.detach else signal.SIGINT)
            driver.wait()
        else:
            chosen = {"one worker": [rng.choice(workers)], "all workers": workers}
            for process in chosen.get(victim, [driver]):
                process.kill()
        while sum(worker.running for worker in self.cluster.workers) < 2:
            self.cluster.add_worker()
        if victim == "scheduler" or (driver is self.client and "worker" not in victim):
            self.client.wait()
            if latest_status(self.folder).state != "finished":
                self.submit()
        return True

    def finish(self):
        self.client.wait()
        return je.status(self.folder, wait=True)


def numbers(status):
    found = {"graphs": je.open_graphs(status.results["simulate"]).to_xarray().values}
    for stage in ("embed", "regress", "linkpred"):
        for name, variable in je.open_result(status.results[stage]).data_vars.items():
            if variable.dtype.kind in "fiu" and "seconds" not in name:
                found[f"{stage}.{name}"] = variable.values
    return found


def difference(found, expected):
    """The largest difference in any variable, relative to that variable's largest value."""
    worst = 0.0
    for name, wanted in expected.items():
        if not np.array_equal(np.isnan(found[name]), np.isnan(wanted)):
            return np.inf
        gap, size = (
            np.nan_to_num(np.abs(a)).max(initial=0) for a in (found[name] - wanted, wanted)
        )
        worst = max(worst, gap / (size or 1))
    return worst


def kill_jobs(site, runs, rng):
    """Returns whether every run was right."""
    outcomes, kills, worst = Counter(), Counter(), 0.0
    job = site.folder / "job.toml"
    job.write_text(JOB)
    cluster = site.cluster()
    start = time.monotonic()
    expected = numbers(Trial(site, cluster, job, f"{site.folder}/calm", detach=False).finish())
    duration = time.monotonic() - start
    for run in range(runs):
        trial = Trial(site, cluster, job, f"{site.folder}/{run}", detach=bool(run % 2))
        hits = []
        for stage in sorted(rng.sample(list(STAGES), 2), key=list(STAGES).index):
            until(lambda: trial.reached(stage))  # noqa: B023
            time.sleep(rng.uniform(0, STAGES[stage] * duration))
            if trial.kill(victim := rng.choice(VICTIMS), rng):
                hits.append(victim)
        status, cluster = trial.finish(), trial.cluster
        if status.state == "finished" and Path(status.results["report"]).exists():
            worst = max(worst, gap := difference(numbers(status), expected))
            outcome = "right" if gap <= TOLERANCE else "wrong"
        else:
            outcome = "lost"
            print(status, trial.client.output, sep="\n")
        outcomes[outcome] += 1
        kills.update(hits)
        mode = "detached" if trial.detach else "attached"
        print(f"run {run + 1}: {outcome} ({mode}; killed: {', '.join(hits)})", flush=True)
    print(f"{kills.total()} kills in running jobs: {dict(kills)}")
    print(f"{outcomes['wrong']} wrong and {outcomes['lost']} lost in {runs} runs")
    print(f"Largest relative difference from the undisturbed run: {worst:.1e}")
    return outcomes["right"] == runs


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=25, help="jobs, each hit twice")
    parser.add_argument("--kills", type=int, default=1000, help="of imports and overwrites")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, right = random.Random(arguments.seed), True
    if arguments.runs:
        PRELOADED.append("torch")
    for part, size in ((kill_jobs, arguments.runs), (kill_writers, arguments.kills)):
        with tempfile.TemporaryDirectory() as scratch, Site(scratch) as site:
            right &= not size or part(site, size, rng)
    return not right


if __name__ == "__main__":
    sys.exit(main())
