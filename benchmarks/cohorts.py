"""Real cohorts as arrays, and effects to plant in them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import jointembed as je
from jointembed.errors import muted

DATA = Path(os.environ.get("JOINTEMBED_DATA", Path(__file__).parents[2] / "shared" / "data"))
# Each effect's size, in each pair's standard deviation.
EFFECTS = {"clique": 0.4, "hub": 0.4, "five pairs": 0.8}


def mrn114(copy, data=DATA):
    with muted():
        return je.import_graphs(data / "mrn114" / copy, covariates=data / "mrn114/covariates.csv")


def mice(data=DATA):
    folder = data / "mice"
    tables = {"covariates": folder / "participants.csv", "vertices": folder / "vertices.csv"}
    return je.import_graphs(folder / "edgelists", **tables)


def abide(regions=slice(None), data=DATA):
    """Fisher's z (m, n, n) of the scans that have no flat region among these."""
    signals = [np.load(path)[:, regions] for path in sorted(data.glob("abide/timeseries/*.npy"))]
    varying = [each.astype(float) for each in signals if np.ptp(each, axis=0).all()]
    correlations = np.array([np.corrcoef(each.T) for each in varying])
    return np.arctanh(correlations * (1 - np.eye(correlations.shape[1])))


def log_weights(graphs):
    """(m, n, n)"""
    return np.log1p(graphs.to_xarray().values.astype(float))


def table(**columns):
    """Covariates for graphs that are known by position."""
    return pd.DataFrame(columns).rename_axis("graph")


def planted(stack, effect, rng):
    """100 of the graphs, the marks of the 50 that got the effect, and its vertices."""
    stack, n = stack[rng.permutation(len(stack))[:100]], stack.shape[1]
    spread, pattern = stack.std(axis=0), np.zeros((n, n))
    vertices = rng.permutation(n)[: 10 if effect == "clique" else 1]
    if effect == "five pairs":
        varying = np.argwhere(np.triu(spread > 0, 1))
        pattern[*rng.permutation(varying)[:5].T] = 1
    else:
        pattern[np.ix_(vertices, vertices if effect == "clique" else range(n))] = 1
    pattern = np.maximum(pattern, pattern.T) * (1 - np.eye(n))
    marks = np.arange(100) % 2
    return stack + marks[:, None, None] * EFFECTS[effect] * spread * pattern, marks, vertices
