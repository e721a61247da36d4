"""Reading a finished result: its graphs in order, and who moves between communities."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from jointembed import schema

# A series is cut into so many stretches for its flows. More show finer moves, and more noise.
_STRETCHES = 8
_LEVEL = 0.05  # the chance of naming any vertex that has not moved
_PRIOR_DF = 10  # the usual variance of a share counts for so many graphs


class Flows(NamedTuple):
    names: list[str]  # of each stretch, by its first graph
    starts: list[int]  # the positions of those graphs, in order of time
    main: np.ndarray  # (stretch, vertex): the community that gets most of its weight; −1 if absent


def shown_positions(result: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The vertices of the rows and of the columns of `mean_weight_shown`."""
    positions = result.indexes["vertex"].get_indexer
    return positions(result["shown_row_vertex"]), positions(result["shown_col_vertex"])


def in_time_order(result: xr.Dataset) -> xr.Dataset:
    if not result.attrs["time"] or result[result.attrs["time"]].to_index().is_monotonic_increasing:
        return result  # without a copy, since memberships may be large
    return result.sortby(result.attrs["time"])


def graph_names(result: xr.Dataset) -> pd.Index:
    covariates = schema.labels(result, "graph")
    names = schema.name_column(covariates)
    return pd.Index(covariates.index if names is None else names).astype(str)


def flows(result: xr.Dataset) -> Flows:
    result = in_time_order(result)
    names, with_ties = graph_names(result), np.flatnonzero(result["modularity"].notnull())
    stretches = np.array_split(with_ties, min(len(with_ties), _STRETCHES))
    main = []
    for members in stretches:
        shares = np.nansum(result["membership"].values[members[0] : members[-1] + 1], axis=0)
        main.append(np.where(shares.any(axis=1), shares.argmax(axis=1), -1))
    starts = [members[0] for members in stretches]
    return Flows(list(names[starts]), starts, np.array(main))


def movers(result: xr.Dataset) -> pd.DataFrame:
    """The vertices that have one main community for two stretches or more, and then another.

    The move must be beyond chance, by a t-test over the graphs with Bonferroni's correction.
    """
    names, starts, main = flows(result)
    membership = in_time_order(result)["membership"].values
    n_tests = main.shape[1] * max(len(starts) - 3, 1)
    # A vertex with few edges may by chance seem steady. The others tell how shares usually vary.
    steps = np.diff(membership[:, :: max(main.shape[1] // 1000, 1)], axis=0)
    squares = np.sum(steps**2, axis=2)
    usual_variance = np.nanmean(squares) if np.isfinite(squares).any() else 1
    vertex_names = schema.vertex_names(result).to_numpy()
    switches = main[1:] != main[:-1]
    rows = []
    busiest_first = pd.unique(np.concatenate([*shown_positions(result), np.arange(main.shape[1])]))
    for vertex in busiest_first[switches.any(axis=0)[busiest_first]]:
        present = np.flatnonzero(main[:, vertex] >= 0)
        path = main[present, vertex]
        moves = np.flatnonzero(path[1:] != path[:-1]) + 1
        if len(moves) != 1 or not 2 <= moves[0] <= len(path) - 2:
            continue
        stretch = present[moves[0]]
        leads = membership[:, vertex, path[0]] - membership[:, vertex, path[-1]]
        if _p_value_of_fall(leads, starts[stretch], usual_variance) < _LEVEL / n_tests:
            rows.append((vertex_names[vertex], path[0], path[-1], names[stretch]))
    return pd.DataFrame(rows, columns=["vertex", "from", "to", "about when"])


def _p_value_of_fall(values: np.ndarray, place: int, usual_variance: float) -> float:
    """Whether the `values` (graph,) are lower from this `place` on. NaN ones do not count."""
    before, after = (part[~np.isnan(part)] for part in np.split(values, [place]))
    df = len(before) + len(after) - 2 + _PRIOR_DF
    squares = before.var() * len(before) + after.var() * len(after) + _PRIOR_DF * usual_variance
    error = np.sqrt(squares / df * (1 / len(before) + 1 / len(after)))
    return stats.t.sf((before.mean() - after.mean()) / max(error, 1e-9), df)
