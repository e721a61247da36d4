"""The order in which a result was made, so that one that was sorted or transposed can be put back.

Some variables go by position, such as a mean graph's edges, and folds and shuffles follow the
order of the graphs. So a result records its order, and whatever reads one restores that first.
"""

import json
import zlib

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.errors import InputError

# These may have millions of labels, which users also rename, so a variable holds their order.
POSITIONS = {"graph": "position_of_graph", "vertex": "position_of_vertex"}
_BY_POSITION = "mean_row", "pair_row", "pair_intercept"  # these name vertices by their positions


def recorded(result: xr.Dataset) -> xr.Dataset:
    """The result, with its present order as the attribute `layout` and the `POSITIONS`.

    The attribute holds the variables' dimensions, and each dimension's labels: as a list, or as
    their number where they count from 1 or are not needed.
    """
    labels: dict[str, int | list] = {}
    positions = {}
    for dim, size in result.sizes.items():
        counting = np.arange(1, size + 1)
        if dim in POSITIONS:
            positions[POSITIONS[str(dim)]] = dim, counting
        listed = dim in result.coords and dim not in POSITIONS
        listed = listed and not np.array_equal(result.variables[dim], counting)
        labels[str(dim)] = result.variables[dim].values.tolist() if listed else size
    result = result.assign(positions)
    dims = dict.fromkeys(v.dims for v in result.data_vars.variables.values() if v.ndim > 1)
    record: dict = {"dims": list(dims), "labels": labels}
    if any(name in result for name in _BY_POSITION):
        record["vertices"] = _digest(result)
    return result.assign_attrs(layout=json.dumps(record))


def restored(result: xr.Dataset) -> xr.Dataset:
    """The result in its recorded order. A selection keeps its own order, unless it is of graphs."""
    layout = json.loads(result.attrs.get("layout", '{"dims": [], "labels": {}}'))
    for dim in result.dims:
        if dim in layout["labels"] and (dim == "graph" or is_whole(result, str(dim))):
            at = _places(result, str(dim), layout["labels"][dim])
            if (at >= 0).all() and (np.diff(at) < 0).any() and pd.Index(at).is_unique:
                result = result.isel({dim: np.argsort(at)})
    turned = {}
    for name, variable in result.data_vars.variables.items():
        dims = next((each for each in layout["dims"] if {*variable.dims} <= {*each}), None)
        if dims and (order := tuple(d for d in dims if d in variable.dims)) != variable.dims:
            turned[name] = variable.transpose(*order)
    return result.assign(turned)


def is_whole(result: xr.Dataset, dim: str) -> bool:
    """Whether a dimension has the length that was recorded, if one was."""
    labels = json.loads(result.attrs.get("layout", "{}")).get("labels", {}).get(dim)
    return (len(labels) if isinstance(labels, list) else labels) in (None, result.sizes[dim])


def has_its_vertices(result: xr.Dataset) -> bool:
    """Whether a restored result has all its vertices, in the order that it was made with."""
    digest = json.loads(result.attrs.get("layout", "{}")).get("vertices")
    if digest and POSITIONS["vertex"] not in result:  # as after result[["components", ...]]
        return digest == _digest(result)
    return is_whole(result, "vertex")


def refuse_broadcast(result: xr.Dataset) -> None:
    """`where` gives every variable the dimension of its condition."""
    shared = ("components", "subspace", "mean_weight", "loss_curve", POSITIONS["vertex"])
    if any(name in result.data_vars and "graph" in result[name].dims for name in shared):
        raise InputError(
            "This result has components for each graph, as `where` leaves it. "
            "Choose graphs with `sel`, as in fit.sel(graph=fit.Age > 20)."
        )


def _digest(result: xr.Dataset) -> int:
    return zlib.crc32(
        "\n".join(map(str, result["vertex"].values.tolist())).encode(errors="replace")
    )


def _places(result: xr.Dataset, dim: str, labels: int | list) -> np.ndarray:
    """Where each entry of a dimension stood, or -1 if that is unknown."""
    present = result.variables.get(POSITIONS.get(dim, dim))
    if present is None or present.dims != (dim,):
        return np.array([-1])
    original = pd.Index(labels) if isinstance(labels, list) else pd.RangeIndex(1, labels + 1)
    return original.get_indexer(present.values)
