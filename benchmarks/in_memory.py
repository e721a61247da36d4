"""The cost of one pass, and how a fit grows with m, n and d."""

from functools import partial

import numpy as np

import jointembed as je
from benchmarks import peers, workloads
from benchmarks.measure import best_of, in_new_process, peak_memory
from jointembed.formats.objects import as_graphs
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Vectors, packed_outer, thin_product
from jointembed.graphs.space import SymmetricSpace
from jointembed.models.least_squares import Entries, SquaredLoss, unit
from jointembed.runner import one_blas_thread
from jointembed.solvers.sketch import update


def one_pass(setup):
    """One pass over the planted case on one core, beside the least that it could cost."""
    graphs = as_graphs(workloads.planted(2000, 200))
    components = unit(workloads.memberships(200, 10).astype(float))
    blocks = [graphs.source(*span)().weights for span in graphs.spans]
    table = np.vstack(blocks)
    outer = packed_outer(Vectors(components), SymmetricSpace(len(components)))
    passes, no_columns = graphs.passes(Preparation()), np.empty((len(graphs), 0))
    loss = SquaredLoss(components, Entries(graphs.space, diagonal=False))
    work = {
        "a pass": lambda: passes(partial(update, loss, np.eye(10)), no_columns),
        "its two matrix products": lambda: (table @ outer).T @ table,
        "the same products, in tiles": lambda: [
            thin_product(thin_product(block, outer).T.copy(), block) for block in blocks
        ],
        "one read of the data": table.max,
    }
    with one_blas_thread():
        seconds = {name: best_of(15, function)[0] for name, function in work.items()}
    for name, taken in seconds.items():
        yield {"work": name, "seconds": taken, "pass / this": seconds["a pass"] / taken}


def tiny(setup):
    """Many graphs on 20 vertices, d = 3."""
    for power in (16, 18, 20):
        row = in_new_process(_fit, 2**power, 20, 3)
        yield row | {"µs a graph and pass": 1e6 * row["seconds"] / row["m"] / row["passes"]}


def scaling(setup):
    """Each of m, n and d at ten times its size. The work of a pass is m n² d."""
    for m, n, d in ((2000, 200, 10), (20000, 200, 10), (2000, 200, 100), (200, 200, 10)):
        yield in_new_process(_fit, m, n, d)
    yield in_new_process(_fit, 200, 2000, 10)


def folds(setup):
    """`regress` on a fit, with refits in 10 folds and without, beside one fit."""
    yield {"collection": "planted", **in_new_process(_refits, workloads.planted, 2000, 200)}
    if setup.data.is_dir():
        yield {"collection": "mrn114", **in_new_process(_refits, peers.cohort, "mrn114", setup)}


def _refits(make, *arguments):
    stack = make(*arguments)
    seconds, fit = best_of(5, lambda: je.embed(stack, 10))
    trait = np.random.default_rng(0).normal(size=len(stack))
    regress = partial(je.regress, fit.assign_coords(y=("graph", trait)), "y", folds=10)
    without = best_of(5, partial(regress, refit=False))[0]
    with peak_memory() as peak:
        refitting = best_of(5, partial(regress, graphs=stack))[0] - without
    times = {"one fit, s": seconds, "refits, s": refitting, "fits": refitting / seconds}
    return times | {"peak MB": peak["own"]}


def _fit(m, n, d):
    stack = workloads.planted(m, n, d)
    with peak_memory() as peak:
        seconds, fit = best_of(2, lambda: je.embed(stack, d))
    sizes = {"m": m, "n": n, "d": d, "input MB": stack.nbytes / 1e6, "peak MB": peak["own"]}
    return sizes | {"seconds": seconds, "passes": fit.passes, "loss": fit.relative_loss}
