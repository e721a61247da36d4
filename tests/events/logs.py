"""Random logs, and their bins as pandas counts them."""

import numpy as np
import pandas as pd


def random_log(size=300, days=40, n=12, start="2021-03-10"):
    rng = np.random.default_rng(0)
    seconds = pd.to_timedelta(rng.integers(0, days * 86_400, size), "s")
    ends = {role: rng.integers(0, n, size) for role in ("source", "target")}
    return pd.DataFrame(ends | {"time": pd.Timestamp(start) + seconds})


def unix(times):
    return (times - pd.Timestamp(0)) // pd.Timedelta("1s")


def expected(log, starts, directed=False, weights=1):
    """Each weight, by its bin's start and its two vertices."""
    ends = log[["source", "target"]].astype(str).to_numpy()
    ends = ends if directed else np.sort(ends)
    table = pd.DataFrame(ends, log.index).assign(start=starts, weight=weights)
    return table.groupby(["start", 0, 1])["weight"].sum().loc[lambda sums: sums != 0].to_dict()


def edges(graphs):
    """The same of a collection."""
    block = graphs.source(0, len(graphs))().to_sparse()
    names = graphs.vertices.index.astype(str).to_numpy()
    ends = np.column_stack([names[block.rows], names[block.cols]])
    ends = ends if graphs.directed else np.sort(ends)
    starts = graphs.covariates["time"].repeat(np.diff(block.offsets))
    return dict(zip(zip(starts, *ends.T, strict=True), block.weights.tolist(), strict=True))
