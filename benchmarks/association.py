"""What `associate` finds in real graphs, and at what cost. NBS needs `pip install bctpy`."""

import contextlib
import io
import os

import numpy as np
import pandas as pd

import jointembed as je
from benchmarks import cohorts, workloads
from benchmarks.measure import best_of, local_workers, peak_memory, timed
from jointembed.analyses.inference.patterns import effect_of
from jointembed.errors import muted
from jointembed.features.weights import WeightMap
from jointembed.runner import LocalRunner
from jointembed.store.collections import write_collection

RUNS = 200
# bctpy takes a tenth of a second for each shuffle, so it gets fewer of those and fewer runs.
NBS_RUNS, NBS_SHUFFLES = 40, 39


def power(setup):
    """The share of runs with p ≤ 0.05, on 50 against 50 graphs of mrn114/graphml, log weights."""
    stack = cohorts.log_weights(cohorts.mrn114("graphml", setup.data))
    for effect in cohorts.EFFECTS:
        runs = []
        for seed in range(RUNS):
            graphs, marks, vertices = cohorts.planted(stack, effect, np.random.default_rng(seed))
            options = {"covariates": cohorts.table(y=marks), "seed": seed}
            found = je.associate(graphs, "y", **options).isel(target=0)
            p = {"combined": float(found.p_value), **found.test_p_value.to_series()}
            with muted():
                fit = je.embed(graphs, 10)
                loadings = je.regress(fit, "y", refit=False, permutations=0, **options)
            p["ten loadings"] = float(loadings.f_p_value)
            run = {name: value <= 0.05 for name, value in p.items()}
            if effect == "clique":
                leaders = np.argsort(-np.abs(found.component.values))[:10]
                run["clique in top ten"] = np.isin(vertices, leaders).mean()
            runs.append(run)
        yield {"effect": effect, **pd.DataFrame(runs).mean()}


def nbs_power(setup):
    """The same for bctpy's network-based statistic, on the first of the same runs."""
    stack = cohorts.log_weights(cohorts.mrn114("graphml", setup.data))
    for effect in cohorts.EFFECTS:
        drawn = (cohorts.planted(stack, effect, np.random.default_rng(s)) for s in range(NBS_RUNS))
        p = [nbs(graphs, marks, NBS_SHUFFLES) for graphs, marks, _ in drawn]
        yield {"effect": effect, "NBS": np.mean(np.array(p) <= 0.05)}


def nbs_speed(setup):
    """1,000 resamples of sex on mrn114/graphml, log weights."""
    graphs = cohorts.mrn114("graphml", setup.data)
    stack, sex = cohorts.log_weights(graphs), graphs.covariates["Sex"].to_numpy()
    ours = best_of(5, lambda: je.associate(graphs, "Sex", weights="log", permutations=1000))
    theirs = timed(lambda: nbs(stack, sex, 1000))
    yield {"program": "jointembed", "seconds": ours[0], "p": ours[1].p_value.item()}
    yield {"program": "bctpy", "seconds": theirs[0], "p": theirs[1], "ratio": theirs[0] / ours[0]}


def corpus_callosum(setup):
    """BTBR mice, which lack vertices 120 and 286, against the rest, with rank weights."""
    graphs = cohorts.mice(setup.data)
    btbr = (graphs.covariates["genotype"] == "BTBR").to_numpy()
    options = {"covariates": pd.DataFrame({"BTBR": btbr.astype(int)}, graphs.ids)}
    found = je.associate(graphs, "BTBR", weights="rank", **options).isel(target=0)
    of_all = je.associate(graphs, "genotype", weights="rank").isel(target=0)
    with muted():
        fit = je.embed(graphs, 10, weights="rank", center=True)
        regression = je.regress(fit, "BTBR", refit=False, **options)
    ranked = graphs.transformed(WeightMap("rank").transform_block).to_xarray().values
    upper = np.triu_indices(graphs.n_vertices, 1)
    difference = (ranked[btbr].mean(axis=0) - ranked[~btbr].mean(axis=0))[upper]
    h, slopes = regression.components.values, regression.coefficient.values[1:]
    patterns = {
        "forward pattern": effect_of(regression).among(np.arange(len(h)), np.arange(len(h))),
        "Σ β h hᵀ": h * slopes @ h.T,
    }
    scores = {
        "effect size of genotype": of_all.vertex_effect_size.values,
        "effect size": found.vertex_effect_size.values,
        "component": abs(found.component.values),
    }
    for name, score in (
        scores | {k: np.linalg.norm(v, axis=1) for k, v in patterns.items()}
    ).items():
        ranks = pd.Series(score).rank(ascending=False)
        matches = np.corrcoef(patterns[name][upper], difference)[0, 1] if name in patterns else None
        yield {"by": name, "120": ranks[120], "286": ranks[286], "correlation": matches}


def large_cohort(setup):
    """20,000 weighted graphs on 400 vertices (6.4 GB packed), on two workers of 1 GB."""
    path, graphs = str(setup.scratch / "large.zarr"), workloads.weighted(20000, 400)
    stored = write_collection(graphs.on(LocalRunner(2)), path)
    os.sync()
    # A trait that is a tenth the weights of ten pairs, by variance, and else noise.
    signal = np.concatenate(
        [stored.source(*s)().weights[:, 1:11].sum(axis=1) for s in stored.spans]
    )
    trait = signal / signal.std() + 3 * np.random.default_rng(0).normal(size=len(signal))
    verbs = {"associate": (je.associate, {}), "regress": (je.regress, {"weights": "raw"})}
    for name, (verb, options) in verbs.items():
        with local_workers(2, "1GB") as client, peak_memory() as peak:
            options |= {"covariates": cohorts.table(y=trait), "client": client}
            seconds, result = timed(lambda: verb(path, "y", **options))  # noqa: B023
        figures = {"seconds": seconds, "p": result.p_value.item(), "driver MB": peak["own"]}
        yield {"verb": name, **figures, "all MB": peak["all"]}


def nbs(stack, marks, shuffles):
    """The p-value of the largest cluster of |t| > 3, with the data counted among the shuffles."""
    import bct

    groups = [stack[marks == each].transpose(1, 2, 0) for each in (0, 1)]
    try:
        with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
            p = bct.nbs_bct(*groups, thresh=3, k=shuffles, seed=0)[0].min()
    except bct.BCTParamError:  # no edge passes the threshold
        return 1.0
    return (p * shuffles + 1) / (shuffles + 1)
