"""Reading a finished result: its graphs in order, and who moves between communities."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema

# A series is cut into so many stretches for its flows. More show finer moves, and more noise.
_STRETCHES = 8


class Flows(NamedTuple):
    names: list[str]  # of each stretch, by its first graph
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
    return Flows([names[members[0]] for members in stretches], np.array(main))


def movers(result: xr.Dataset) -> pd.DataFrame:
    """The vertices that have one main community for two stretches or more, and then another."""
    names, main = flows(result)
    vertex_names = schema.vertex_names(result).to_numpy()
    switches = main[1:] != main[:-1]
    rows = []
    busiest_first = pd.unique(np.concatenate([*shown_positions(result), np.arange(main.shape[1])]))
    for vertex in busiest_first[switches.any(axis=0)[busiest_first]]:
        present = np.flatnonzero(main[:, vertex] >= 0)
        path = main[present, vertex]
        moves = np.flatnonzero(path[1:] != path[:-1]) + 1
        if len(moves) == 1 and 2 <= moves[0] <= len(path) - 2:
            rows.append((vertex_names[vertex], path[0], path[-1], names[present[moves[0]]]))
    return pd.DataFrame(rows, columns=["vertex", "from", "to", "about when"])
