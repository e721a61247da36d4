"""Tests of a trait on a series of graphs, with free shuffles and with `--blocks`."""

import warnings

import numpy as np
import pandas as pd

import jointembed as je
from benchmarks import cohorts
from benchmarks.series import autoregressive

GRAPHS, VERTICES, SHUFFLES, RUNS = 80, 10, 99, 200


def blocks(setup):
    """The share of 200 runs with p ≤ 0.05, on 80 graphs whose loadings and target are AR(1)."""
    for phi, share in ((0.8, 0), (0, 0.2), (0.8, 0.5)):
        runs = {None: [], 5: []}
        for seed in range(RUNS):
            rng = np.random.default_rng(seed)
            h, loadings = rng.normal(size=(VERTICES, 2)), autoregressive(rng, phi, GRAPHS, 2)
            noise = rng.normal(size=(GRAPHS, VERTICES, VERTICES))
            stack = np.einsum("tk,ik,jk->tij", loadings, h, h) + noise + noise.mT
            y = share**0.5 * loadings[:, 0] + (1 - share) ** 0.5 * autoregressive(rng, phi, GRAPHS)
            table = cohorts.table(y=y, high=y > np.median(y))
            with warnings.catch_warnings(action="ignore"):
                fit = je.embed(stack, 2)
            for count, found in runs.items():
                found.append(_rejections(stack, fit, covariates=table, blocks=count, seed=seed))
        for count, found in runs.items():
            design = {"autocorrelation": phi, "R²": share, "blocks": count or "none"}
            yield design | dict(pd.DataFrame(found).mean())


def _rejections(stack, fit, **options):
    options["permutations"] = SHUFFLES
    with warnings.catch_warnings(record=True, action="always") as caught:
        results = {
            "associate": je.associate(stack, "y", **options),
            "regress": je.regress(fit, "y", refit=False, **options),
            "classify": je.classify(
                fit, "high", refit=False, classifier="ridge", folds=5, **options
            ),
        }
    warned = any("--blocks" in str(each.message) for each in caught)
    return {k: v["p_value"].item() <= 0.05 for k, v in results.items()} | {"warned": warned}
