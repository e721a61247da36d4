"""The speed of `associate`, `regress` and `classify`, and who does their work."""

import time
import tracemalloc
from collections import defaultdict
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
from distributed import get_task_stream

import jointembed as je
from benchmarks import cohorts, workloads
from benchmarks.measure import best_of, dask_workers, local_workers, timed
from benchmarks.real_traits import abide_signals, tangent_predictions
from jointembed.analyses.associate import by_kernel
from jointembed.errors import muted
from jointembed.store.collections import write_collection

FLIPS = 999


def _abide(setup):
    path = setup.scratch / "abide.zarr"
    files = setup.data / "abide/timeseries"
    table = setup.data / "abide/participants.csv"
    je.import_graphs(files, timeseries=True, covariates=table, output=path, overwrite=True)
    return je.open_graphs(path)


def _counts(m, n):
    """Counts with a long tail, and a trait in one vertex's pairs."""
    rng = np.random.default_rng(0)
    means = np.exp(3 * workloads.weighted(m, n).to_xarray().values)
    upper = np.triu(rng.poisson(5 * means), 1).astype(np.float32)
    signal = np.log1p(upper[:, 0, 1:21]) @ np.resize([1, -1], 20)
    return upper + upper.mT, signal / signal.std() + rng.normal(size=m)


def _random_traits(ids, count):
    """Each lacks a value for one graph in twenty."""
    rng = np.random.default_rng(0)
    traits = pd.DataFrame(rng.normal(size=(len(ids), count)), ids).add_prefix("trait_")
    return traits.mask(rng.random(traits.shape) < 0.05)


def _row(case, ours, other, theirs):
    return {"case": case, "seconds": ours, "beside": other, "its seconds": theirs}


def analysis_speed(setup):
    """With defaults, on all cores, beside other programs and beside bare arithmetic."""
    from nilearn.mass_univariate import permuted_ols

    graphs = _abide(setup)
    signals, table = abide_signals(setup.data)
    is_control = (table["dx"] == "TC").to_numpy(float)
    stack = np.nan_to_num(graphs.to_xarray().values)

    ours, found = best_of(2, lambda: je.classify(graphs, "dx"))
    folds = found["fold"].values
    tangent, _ = timed(lambda: tangent_predictions(signals, is_control[:, None], folds, 1))
    yield _row("classify abide", ours, "ten times one fold of nilearn's tangent", 10 * tangent)
    bare, _ = best_of(2, lambda: _bare_ridge(stack, is_control, folds))
    yield _row("classify abide", ours, "one kernel in NumPy", bare)

    ours, _ = best_of(3, lambda: je.associate(graphs, "dx"))
    pairs = np.arctanh(stack[:, *np.triu_indices(graphs.n_vertices, 1)].clip(-0.9999, 0.9999))
    sites = pd.get_dummies(table["site"], drop_first=True).to_numpy(float)
    edgewise = partial(
        permuted_ols, is_control[:, None], pairs, sites, n_perm=FLIPS, random_state=0
    )
    theirs = min(timed(partial(edgewise, n_jobs=jobs))[0] for jobs in (1, -1))
    yield _row("associate abide", ours, "nilearn's permuted_ols", theirs)

    options = {"covariates": _random_traits(graphs.ids, 500), "tests": "global"}
    screen, _ = timed(lambda: je.associate(graphs, "trait_*", **options))
    yield _row("global test of 500 traits", screen, "one full associate", ours)

    counts, trait = _counts(2000, 100)
    ours, _ = timed(lambda: je.regress(counts, "y", covariates=cohorts.table(y=trait)))
    matrix = np.cov(counts[:, :30].reshape(2000, -1))
    eigh, _ = best_of(3, lambda: np.linalg.eigh(matrix))
    yield _row("regress 2,000 × 100", ours, "ten eigendecompositions", 10 * eigh)


def _bare_ridge(stack, target, folds):
    """One view, scaled once on all graphs, at one penalty, without baselines or a stored model."""
    values, vectors = np.linalg.eigh(stack)
    logs = vectors * np.log(0.7 * values.clip(min=0) + 0.3)[:, None] @ vectors.mT
    pairs = logs[:, *np.triu_indices(stack.shape[1], 1)]
    pairs = (pairs - pairs.mean(axis=0)) / pairs.std(axis=0)
    kernel = (pairs @ pairs.T).astype(float) / pairs.shape[1]
    signs = np.random.default_rng(0).choice([-1, 1], (len(target), FLIPS + 1))
    targets = (target - target.mean())[:, None] * signs * signs[:, :1]
    scores = np.empty_like(targets)
    for fold in np.unique(folds):
        known = folds != fold
        values, vectors = np.linalg.eigh(kernel[np.ix_(known, known)])
        solver = kernel[np.ix_(~known, known)] @ vectors / (values + 1) @ vectors.T
        scores[~known] = solver @ targets[known]
    return (scores * (2 * targets - scores)).sum(axis=0)


def analysis_workers(setup):
    """One worker and two on `abide`, by turns, and the best of two runs of each."""
    path = _abide(setup).path
    cases = {
        "associate": partial(je.associate, path, "dx"),
        "associate, 9,999 flips": partial(je.associate, path, "dx", permutations=9999),
        "regress": partial(je.regress, path, "age"),
        "classify": partial(je.classify, path, "dx"),
    }
    counts, trait = _counts(40, 30)
    runs = defaultdict(list)
    for count in (1, 2, 1, 2):
        with local_workers(count) as client, muted():
            for verb in (je.associate, je.regress):  # so that the imports are not timed
                verb(counts, "y", covariates=cohorts.table(y=trait), client=client)
            for case, run in cases.items():
                runs[case, count].append(_with_drivers_share(partial(run, client=client), client))
    for case in cases:
        (one, _), (two, share) = min(runs[case, 1]), min(runs[case, 2])
        row = {"case": case, "one worker, s": one, "two, s": two}
        yield row | {"speed-up": one / two, "driver's share": share}


def _with_drivers_share(run, client):
    """The seconds, and this process's share of the processor time, beside the workers'."""

    def at_workers():
        return sum(client.run(time.process_time).values())

    before = np.array([time.process_time(), at_workers()])
    seconds, _ = timed(run)
    own, others = np.array([time.process_time(), at_workers()]) - before
    return seconds, own / (own + others)


def drivers_memory(setup):
    """The most MB that the driver allocates, as the graphs grow in number and in size."""
    with local_workers(2) as client, muted():
        for m, n in ((2000, 100), (2000, 400), (8000, 200)):
            path = str(setup.scratch / f"{m}-{n}.zarr")
            write_collection(workloads.weighted(m, n), path)
            options = {"covariates": cohorts.table(y=np.random.default_rng(0).normal(size=m))}
            row = {"graphs": m, "vertices": n, "their MB": je.open_graphs(path).nbytes / 1e6}
            for verb in (je.associate, je.regress):
                tracemalloc.start()
                verb(path, "y", **options, weights="raw", client=client)
                row[verb.__name__] = tracemalloc.get_traced_memory()[1] / 1e6
                tracemalloc.stop()
            yield row


def large_screen(setup):
    """Parts of a screen of 500 traits in 50,000 graphs of 400 vertices, on 100 workers."""
    cases = {
        "one worker's share, 500 × 400": (workloads.weighted(500, 400), local_workers(1)),
        "all the people, 50,000 × 10": (workloads.weighted(50_000, 10), local_workers(1)),
        "16 small workers, 128 × 400": (
            replace(workloads.weighted(128, 400), chunk_size=8),
            dask_workers(16, memory_limit=0, processes=False),
        ),
    }
    for number, (case, (graphs, workers)) in enumerate(cases.items()):
        path = str(setup.scratch / f"{number}.zarr")
        write_collection(graphs, path)
        with workers as client:
            two, four = (_screen_costs(path, n_traits, client) for n_traits in (2, 4))
        for_each = (four - two) / 2
        yield {"case": case, "cost": "once", **(two - 2 * for_each)}
        yield {"case": case, "cost": "each trait", **for_each}


def _screen_costs(path, n_traits, client):
    options = {"tests": "global", "weights": "raw", "client": client}
    traits = _random_traits(je.open_graphs(path).ids, n_traits)
    sent, start = psutil.net_io_counters().bytes_sent, time.process_time()
    no_kernel = patch.object(by_kernel, "_MOST_GRAPHS", 0)  # as with so many graphs
    with get_task_stream(client) as stream, muted(), no_kernel:
        je.associate(path, "trait_*", covariates=traits, **options)
    spans = [span for task in stream.data for span in task["startstops"]]
    computing = [span["stop"] - span["start"] for span in spans if span["action"] == "compute"]
    costs = {
        "tasks": len(stream.data),
        "their seconds": sum(computing),
        "this process, s": time.process_time() - start,
        "MB sent": (psutil.net_io_counters().bytes_sent - sent) / 1e6,
    }
    return pd.Series(costs)
