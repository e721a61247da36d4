"""`associate` on directed graphs: its false positives, and what it gains over symmetrising."""

import numpy as np
import pandas as pd

import jointembed as je
from benchmarks import cohorts

GRAPHS, VERTICES, FLIPS = 60, 20, 199
NULLS, RUNS = 1000, 200
SOURCES, TARGETS = range(5), range(5, 10)


def directed_nulls(setup):
    """The share of 1,000 runs with p ≤ 0.05, on 60 directed graphs that ignore the trait."""
    for adjusted in (False, True):
        runs = []
        for seed in range(NULLS):
            rng = np.random.default_rng(seed)
            stack, y, age = _noise(rng), *rng.normal(size=(2, GRAPHS))
            if adjusted:  # age goes with the trait, and with one vertex's outgoing pairs
                y += age
                stack[:, 0] += age[:, None]
            options = {"adjust": "age"} if adjusted else {}
            runs.append(_rejections(_associate(stack, True, seed, y=y, age=age, **options)))
        yield {"adjusted for a confounder": adjusted, **pd.DataFrame(runs).mean()}


def directed_power(setup):
    """The share of 200 runs with p ≤ 0.05, on 30 against 30 graphs, directed and symmetrised."""
    block, sender = np.zeros((2, VERTICES, VERTICES))
    block[np.ix_(SOURCES, TARGETS)] = sender[0] = 1
    effects = {
        "one-way block": 0.7 * block,
        "sender": 0.9 * sender,
        "reversed block": 0.5 * (block - block.T),
    }
    marks = np.arange(GRAPHS) % 2
    for name, effect in effects.items():
        for directed in (True, False):
            runs = []
            for seed in range(RUNS):
                stack = _noise(np.random.default_rng(seed)) + marks[:, None, None] * effect
                runs.append(_rejections(_associate(stack, directed, seed, y=marks)))
            kind = "directed" if directed else "symmetrised"
            yield {"effect": name, "graphs": kind, **pd.DataFrame(runs).mean()}


def _noise(rng):
    """Each pair has its own noise, with SD 1, and its source's and its target's, with SD ½."""
    rows, cols = rng.normal(size=(2, GRAPHS, VERTICES)) / 2
    return rng.normal(size=(GRAPHS, VERTICES, VERTICES)) + rows[:, :, None] + cols[:, None]


def _associate(stack, directed, seed, adjust=(), **covariates):
    graphs = je.as_graphs(stack if directed else (stack + stack.mT) / 2, directed=directed)
    options = {"covariates": cohorts.table(**covariates), "adjust": adjust, "seed": seed}
    return je.associate(graphs, "y", permutations=FLIPS, **options).isel(target=0)


def _rejections(found):
    p = {"combined": float(found.p_value), **found.test_p_value.to_series()}
    return {name: value <= 0.05 for name, value in p.items()}
