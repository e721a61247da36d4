"""Series of graphs: simulated ones, with or without a change, and real ones with known events."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.signal import lfilter

import jointembed as je

# Of 2014 in the United States, for `bikes`.
_DAYS_OFF = "01-01 01-20 02-17 05-26 07-04 09-01 11-27 11-28 12-24 12-25 12-26"
HOLIDAYS = pd.to_datetime([f"2014-{day}" for day in _DAYS_OFF.split()])
HURRICANES = [
    ("HOU", "2017-08"),
    ("EYW", "2017-09"),
    ("MIA", "2017-09"),
    ("ILM", "2018-09"),
    ("EWN", "2018-09"),
    ("LCH", "2020-09"),
    ("MSY", "2021-09"),
]


def autoregressive(rng, phi, count, *shape):
    """A stationary AR(1) series of unit variance along the first axis."""
    shocks = rng.normal(size=(count, *shape))
    shocks[1:] *= np.sqrt(1 - phi**2)
    return lfilter([1], [1, -phi], shocks, axis=0)


def communities(n, moved=0, count=3):
    """(count, n, n): marks of the pairs within each community, once some vertices have moved on."""
    labels = np.arange(n) * count // n
    movers = np.arange(n) % (n // count) < moved  # equally many of each, so the density stays
    members = (labels + movers) % count == np.arange(count)[:, None]
    return members[:, :, None] & members[:, None]


def chances(rng, m, n=45, changes=(), moved=4, phi=None, volumes=1.0, within=0.3, between=0.08):
    """(m, n, n): edge probabilities. At each change, `moved` of each community go or come back.

    With `phi`, each community's density wanders by a fifth, with that autocorrelation.
    """
    away = np.searchsorted(changes, np.arange(m), "right") % 2
    patterns = np.array([communities(n), communities(n, moved)])[away]
    levels = np.ones((m, 3)) if phi is None else 1 + 0.2 * autoregressive(rng, phi, m, 3)
    means = between + (within - between) * np.einsum("tk,tkij->tij", levels, patterns)
    return means * np.reshape(volumes, (-1, 1, 1))


def draw(rng, means, persistence=0.0, counts=False, directed=False):
    """Graphs with these means, in which each pair keeps its state with this chance."""
    stack = (rng.poisson(means) if counts else rng.random(means.shape) < means).astype(np.float32)
    for t in range(1, len(stack) if persistence else 0):
        stack[t] = np.where(rng.random(stack[t].shape) < persistence, stack[t - 1], stack[t])
    upper = np.triu(stack, 1)
    return upper + (np.tril(stack, -1) if directed else upper.mT)


def college(data, directed, relabelled=(), seed=0):
    """The messages of `college` by week, with the vertices of some weeks relabelled at random."""
    events = pd.read_csv(data / "college/CollegeMsg.txt.gz", sep=" ", header=None).to_numpy()
    weeks, n = (events[:, 2] - events[:, 2].min()) // (7 * 86400), events[:, :2].max()
    rng, graphs = np.random.default_rng(seed), []
    for week in range(weeks.max() + 1):
        names = rng.permutation(n) if week in relabelled else np.arange(n)
        rows, cols = names[events[weeks == week, :2].T - 1]
        counts = sp.coo_array((np.ones(len(rows)), (rows, cols)), (n, n)).tocsr()
        graphs.append(counts if directed else counts + counts.T)
    return je.as_graphs(graphs, directed=directed)


def airports(data):
    return je.import_graphs(data / "airports/flights.npz", directed=True)


def bikes(data, every="1d"):
    trips = data / "bikes/trips.csv.gz"
    return je.import_graphs(trips, time_column="start_date", every=every, directed=True)


def school(data, every):
    ends = {"source_column": "id1", "target_column": "id2"}
    contacts = data / "school/primaryschool.csv.gz"
    return je.import_graphs(contacts, time_column="Time", time_unit="s", every=every, **ends)
