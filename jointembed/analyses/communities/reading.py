"""Reading a finished result: its members, its graphs in order, and who moves between communities."""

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
    return result.sortby(result.attrs["time"]) if result.attrs["time"] else result


def graph_names(result: xr.Dataset) -> pd.Index:
    covariates = schema.labels(result, "graph")
    names = schema.name_column(covariates)
    return pd.Index(covariates.index if names is None else names).astype(str)


def flows(result: xr.Dataset) -> Flows:
    result = in_time_order(result)
    n_graphs, names = result.sizes["graph"], graph_names(result)
    stretches = np.array_split(np.arange(n_graphs), min(n_graphs, _STRETCHES))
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
    for vertex in np.flatnonzero(switches.any(axis=0)):
        present = np.flatnonzero(main[:, vertex] >= 0)
        path = main[present, vertex]
        moves = np.flatnonzero(path[1:] != path[:-1]) + 1
        if len(moves) == 1 and 2 <= moves[0] <= len(path) - 2:
            rows.append((vertex_names[vertex], path[0], path[-1], names[present[moves[0]]]))
    return pd.DataFrame(rows, columns=["vertex", "from", "to", "about when"])
