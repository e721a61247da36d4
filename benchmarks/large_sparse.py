"""Graphs too large for a sketch."""

import os

import numpy as np

import jointembed as je
from benchmarks import workloads
from benchmarks.measure import in_new_process, local_workers, peak_memory, timed
from jointembed.errors import muted
from jointembed.graphs.preparation import Preparation
from jointembed.models.least_squares import Entries, SquaredLoss, unit
from jointembed.runner import LocalRunner, one_blas_thread
from jointembed.store.collections import write_collection

_WORKER_MB = 700


def large_passes(setup):
    """30 planted graphs on 20,000 vertices, 60 dense ones on 1,500, and drosophila; d = 10."""
    collections = {
        "planted": workloads.sparse(30, 20_000, 100_000),
        "planted, directed": workloads.sparse(30, 20_000, 100_000, directed=True),
        "planted, dense": workloads.weighted(60, 1500),
    }
    if (edges := setup.data / "drosophila/drosophila_genetic_multiplex.edges").exists():
        with muted():
            collections["drosophila"] = je.import_graphs(edges, symmetrize="max")
            collections["drosophila, directed"] = je.import_graphs(edges, directed=True)
    for name, graphs in collections.items():
        path = write_collection(graphs, str(setup.scratch / "large.zarr")).path
        for center in (False, True):
            yield {"graphs": name, "centred": center} | in_new_process(_fit, path, center)


def sparse(setup):
    """100 graphs on 100,000 vertices with a million edges each, d = 10, in one process."""
    path = str(setup.scratch / "sparse.zarr")
    write_collection(workloads.sparse(100, 100_000, 1_000_000).on(LocalRunner(2)), path)
    os.sync()  # or the first fit would share the machine with the writing
    return [in_new_process(_fit, path) | in_new_process(_pass_against_scipy, path)]


def large_dense(setup):
    """A float32 array of 200 graphs on 2,000 vertices, d = 10, in one process."""
    yield in_new_process(_fit_array, 200, 2000)


def beyond_one_worker(setup):
    """Three graphs on 100,000 vertices, each larger than either of two workers; d = 10."""
    path = str(setup.scratch / "beyond.zarr")
    graph_mb = in_new_process(_write_huge, path)
    with local_workers(2, memory_limit=f"{_WORKER_MB}MB") as client:
        pids = client.run(os.getpid)
        with peak_memory(min(pids.values())) as worker, peak_memory() as driver, muted():
            seconds, fit = timed(lambda: je.embed(path, 10, client=client))
        survived = client.run(os.getpid) == pids
    yield _figures(seconds, fit, driver["own"]) | {
        "smallest graph MB": graph_mb,
        "worker limit MB": _WORKER_MB,
        "worker peak MB": worker["own"],
        "no worker died": survived,
    }


def _write_huge(path):
    _fit(workloads.sparse(3, 1000, 10_000))  # so that the workers need no memory to compile
    graphs = write_collection(workloads.sparse(3, 100_000, 64_000_000), path)
    return min(sum(x().nbytes for x in graphs.source.pieces(i, i + 1)) for i in range(3)) / 1e6


def _figures(seconds, fit, peak):
    return {"seconds": seconds, "passes": fit.passes, "loss": fit.relative_loss, "peak MB": peak}


def _fit(graphs, center=False):
    with peak_memory() as peak, muted():
        seconds, fit = timed(lambda: je.embed(graphs, 10, center=center, workers=0))
    return _figures(seconds, fit, peak["all"])


def _fit_array(m, n):
    stack = workloads.planted(m, n)
    row = _fit(stack)
    return row | {"peak / array": row["peak MB"] * 1e6 / stack.nbytes}


def _pass_against_scipy(path):
    """On one core. Ours gives the loss and its gradient; SciPy's only the float32 products."""
    graphs = je.open_graphs(path).on(LocalRunner(1, memory=2**32))
    components = unit(np.random.default_rng(0).standard_normal((graphs.n_vertices, 10)))
    passes = graphs.passes(Preparation(packed=False))
    entries = Entries(graphs.space, diagonal=False)
    matrices = [each for span in graphs.spans for each in graphs.source(*span)().matrices()]
    single = components.astype(np.float32)
    work = (
        lambda: passes(SquaredLoss(components, entries).terms),
        lambda: [(matrix @ single).shape for matrix in matrices],
    )
    with one_blas_thread():
        # In turn, since both depend on how much of the cache the machine's other users leave.
        times = [[timed(each)[0] for each in work] for _ in range(5)]
    ours, theirs = np.median(times, axis=0)
    return {"a pass, s": ours, "SciPy's A @ H, s": theirs, "SciPy / pass": theirs / ours}
