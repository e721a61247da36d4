"""What a cluster's size costs: tasks, traffic, and the driver's own work."""

import os
import time
from collections import Counter
from dataclasses import replace

import psutil
from distributed import get_task_stream

import jointembed as je
from benchmarks import workloads
from benchmarks.measure import dask_workers, local_workers, timed
from jointembed import progress
from jointembed.store.collections import write_collection


def traffic(setup):
    """32 small workers on 6,656 graphs of 200 vertices, d = 10."""
    path = str(setup.scratch / "spread.zarr")
    write_collection(workloads.weighted(32 * 208, 200), path)
    yield _counted(path)


def subspace_traffic(setup):
    """32 small workers on 64 sparse graphs of 20,000 vertices, d = 10."""
    n, path = 20_000, str(setup.scratch / "spread.zarr")
    write_collection(replace(workloads.sparse(64, n, 100_000), chunk_size=2), path)
    row = _counted(path)
    # The bytes for a vertex that go to a task and come from it, while there are spare components.
    start, cores, gradient = 24 * 16, 12 * 15, 16 * 15
    rounds = (row["passes"] - 3) / 2
    most = 32 * n * (3 * start + rounds * (cores + gradient)) / row["passes"]
    yield row | {"MB a pass in the model": most / 1e6}


def _counted(path):
    with dask_workers(32, memory_limit=0, processes=False) as client:
        before = psutil.net_io_counters().bytes_sent
        with get_task_stream(client) as stream:
            fit = je.embed(path, 10, client=client)
        moved = psutil.net_io_counters().bytes_sent - before
        logs = client.run(lambda dask_worker: list(dask_worker.transfer_outgoing_log))
    tasks = Counter(task["key"][0].split("-")[0] for task in stream.data)
    sent = Counter()
    for transfer in (transfer for log in logs.values() for transfer in log):
        sent["between workers" if transfer["who"] else "to the driver"] += len(transfer["keys"])
    return {
        "passes": fit.passes,
        "loss": fit.relative_loss,
        "reading tasks a pass": tasks["reduce_blocks"] / fit.passes,
        "merging tasks a pass": tasks["merge"] / fit.passes,
        **{f"sums a pass {where}": count / fit.passes for where, count in sent.items()},
        "MB a pass in all": moved / 1e6 / fit.passes,
    }


def driver(setup):
    """One worker's share of 100,000 graphs on 1,000 vertices on 100 workers, with d = 10."""
    path = str(setup.scratch / "share.zarr")
    write_collection(workloads.weighted(1000, 1000), path)
    os.sync()
    times = {}

    def note(activity, done, total):
        times.setdefault(activity, []).append(time.perf_counter())

    with local_workers(1, memory_limit="8GB") as client, progress.listening(note):
        seconds, fit = timed(lambda: je.embed(path, 10, client=client))
    first, *later = (each[-1] - each[0] for name, each in times.items() if name.startswith("pass"))
    yield {
        "passes": fit.passes,
        "first pass, s": first,
        "later pass, s": sum(later) / len(later),
        "driver in all, s": seconds - first - sum(later),
    }
