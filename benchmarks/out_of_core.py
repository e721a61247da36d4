"""A collection several times as large as the workers' memory."""

import os

import jointembed as je
from benchmarks import workloads
from benchmarks.measure import (
    dask_workers,
    in_new_process,
    local_workers,
    peak_memory,
    timed,
)
from jointembed.cluster.dask_runner import DaskRunner
from jointembed.reduction import Sum
from jointembed.runner import LocalRunner
from jointembed.store.collections import write_collection


def out_of_core(setup):
    """20,000 weighted graphs on 400 vertices (6.4 GB packed), d = 10, workers of 1 GB."""
    path = stored_large(setup)
    clusters = (local_workers, 1), (local_workers, 2), (dask_workers, 2)
    rows = [in_new_process(fit, path, *cluster) for cluster in clusters]
    return [row | {"speed-up": rows[0]["seconds"] / row["seconds"]} for row in rows]


def stored_large(setup):
    path = str(setup.scratch / "large.zarr")
    write_collection(workloads.weighted(20000, 400).on(LocalRunner(2)), path)
    os.sync()  # or the first fit would share the machine with the writing
    return path


def fit(path, start, workers):
    graphs = je.open_graphs(path)
    with start(workers, "1GB") as client, peak_memory() as peak:
        read = graphs.on(DaskRunner(client)).passes(keep=False)
        work = lambda: read(_nothing), lambda: je.embed(graphs, 10, client=client)
        # In turn, since both depend on how much of the store is in the page cache.
        reads, fits = zip(*([timed(each) for each in work] for _ in range(3)), strict=True)
    (reading, _), (seconds, found) = (min(runs, key=lambda run: run[0]) for runs in (reads, fits))
    return {
        "cluster": f"{start.__name__}({workers})",
        "seconds": seconds,
        "passes": found.passes,
        "loss": found.relative_loss,
        "read only, s": reading,
        "reads' time": seconds / reading,
        "driver MB": peak["own"],
        "all MB": peak["all"],
    }


def _nothing(block):
    return Sum(None)
