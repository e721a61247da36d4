"""Sparse graphs too large for a sketch."""

import numpy as np

import jointembed as je
from benchmarks import workloads
from benchmarks.measure import in_new_process, peak_memory, timed
from jointembed.graphs.preparation import Preparation
from jointembed.models.least_squares import Entries, Objective, unit
from jointembed.runner import LocalRunner, one_blas_thread
from jointembed.solvers.direct import DirectProblem
from jointembed.store.collections import write_collection


def sparse(setup):
    """100 graphs on 100,000 vertices with a million edges each, d = 10, in one process."""
    path = str(setup.scratch / "sparse.zarr")
    write_collection(workloads.sparse(100, 100_000, 1_000_000).on(LocalRunner(2)), path)
    return [in_new_process(_fit, path) | in_new_process(_pass_against_scipy, path)]


def _fit(path):
    with peak_memory() as peak:
        seconds, fit = timed(lambda: je.embed(path, 10, workers=0))
    return {
        "seconds": seconds,
        "passes": fit.passes,
        "loss": fit.relative_loss,
        "peak MB": peak["all"],
    }


def _pass_against_scipy(path):
    """On one core. Ours gives the loss and its gradient; SciPy's only the float32 products."""
    graphs = je.open_graphs(path).on(LocalRunner(1, memory=2**32))
    components = unit(np.random.default_rng(0).standard_normal((graphs.n_vertices, 10)))
    problem = DirectProblem(graphs.passes(Preparation(packed=False)), np.empty(0), centred=False)
    matrices = [each for span in graphs.spans for each in graphs.source(*span)().matrices()]
    single = components.astype(np.float32)
    work = (
        lambda: problem.evaluate(Objective(components, Entries(diagonal=False))),
        lambda: [(matrix @ single).shape for matrix in matrices],
    )
    with one_blas_thread():
        # In turn, since both depend on how much of the cache the machine's other users leave.
        times = [[timed(each)[0] for each in work] for _ in range(15)]
    ours, theirs = np.median(times, axis=0)
    return {"a pass, s": ours, "SciPy's A @ H, s": theirs, "SciPy / pass": theirs / ours}
