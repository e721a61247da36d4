"""The order in which a result was made, so that one that was sorted or transposed can be put back.

Some variables go by position, such as a mean graph's edges, and folds and shuffles follow the
order of the graphs. So a result records its order, and whatever reads one restores that first.

The record is the attribute `layout`, a JSON object with these keys:

- "dims": the dimensions, in order, of the variables that have several.
- "labels": each dimension's labels in order, or only their number if they count from 1, are
  absent, or are those of graphs or vertices.
- "vertices": a digest of the vertices' names in order, if some variable names them by position.
"""

import json
import zlib
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema, sides
from jointembed.errors import InputError

# These may have millions of labels, which users also rename, so a variable holds their order.
POSITIONS = {"graph": "position_of_graph", "vertex": "position_of_vertex"}
# Variables that name vertices by their positions.
_BY_POSITION = ("mean_row", "pair_row", "pair_intercept")
# Variables that are the same for all graphs.
_SHARED = ("components", "subspace", "mean_weight", "loss_curve", POSITIONS["vertex"])


def recorded(result: xr.Dataset) -> xr.Dataset:
    """The result, with its present order as the attribute `layout` and the `POSITIONS`."""
    labels = {str(dim): _labels_or_size(result, str(dim)) for dim in result.sizes}
    for dim, name in POSITIONS.items():
        if dim in result.sizes:
            positions = np.arange(1, result.sizes[dim] + 1)
            attrs = {"long_name": f"Position of the {dim} when the result was made"}
            result = result.assign({name: (dim, positions, attrs)})
    variables = result.data_vars.variables.values()
    orders = dict.fromkeys(variable.dims for variable in variables if variable.ndim > 1)
    record: dict[str, Any] = {"dims": list(orders), "labels": labels}
    if any(name in result for name in _BY_POSITION):
        record["vertices"] = _digest_of_vertices(result)
    return result.assign_attrs(layout=json.dumps(record))


def is_recorded(result: xr.Dataset) -> bool:
    return "layout" in result.attrs


def restored(result: xr.Dataset) -> xr.Dataset:
    """The result in its recorded order. A selection keeps its own order, unless it is of graphs.

    The left vertices of bipartite graphs always come first, as their space has them.
    """
    record = _record(result)
    for dim in map(str, result.dims):
        if dim in record["labels"] and (dim == "graph" or is_whole(result, dim)):
            result = _sorted_back(result, dim, record["labels"][dim])
    if result.attrs.get("bipartite") and "vertex" in result.dims:
        order_of_vertices = sides.left_first(schema.is_left(result))
        if (np.diff(order_of_vertices) < 0).any():
            result = result.isel(vertex=order_of_vertices)
    transposed = {}
    for name, variable in result.data_vars.variables.items():
        order = _recorded_order(variable.dims, record["dims"])
        if order != variable.dims:
            transposed[name] = variable.transpose(*order)
    return result.assign(transposed)


def is_whole(result: xr.Dataset, dim: str) -> bool:
    """Whether a dimension has the length that was recorded, if one was."""
    labels = _record(result)["labels"].get(dim)
    recorded_size = len(labels) if isinstance(labels, list) else labels
    return recorded_size in (None, result.sizes[dim])


def has_its_vertices(result: xr.Dataset) -> bool:
    """Whether a restored result has all its vertices, in the order that it was made with."""
    digest = _record(result).get("vertices")
    if digest and POSITIONS["vertex"] not in result:  # as after result[["components", ...]]
        return digest == _digest_of_vertices(result)
    return is_whole(result, "vertex")


def refuse_broadcast(result: xr.Dataset) -> None:
    """xarray's `where` gives every variable the dimension of its condition."""
    if any(name in result.data_vars and "graph" in result[name].dims for name in _SHARED):
        raise InputError(
            "This result has components for each graph, as `where` leaves it. "
            "Choose graphs with `sel`, as in fit.sel(graph=fit.Age > 20)."
        )


def _record(result: xr.Dataset) -> dict[str, Any]:
    return {"dims": [], "labels": {}} | json.loads(result.attrs.get("layout", "{}"))


def _labels_or_size(result: xr.Dataset, dim: str) -> int | list:
    size = result.sizes[dim]
    if dim in POSITIONS or dim not in result.indexes:
        return size
    labels = result.variables[dim].values
    counts_from_one = np.array_equal(labels, np.arange(1, size + 1))
    return size if counts_from_one else labels.tolist()


def _digest_of_vertices(result: xr.Dataset) -> int:
    names = "\n".join(map(str, result["vertex"].values.tolist()))
    return zlib.crc32(names.encode(errors="replace"))


def _sorted_back(result: xr.Dataset, dim: str, labels: int | list) -> xr.Dataset:
    """With one dimension in its recorded order, unless an entry is unknown or is repeated."""
    present = result.variables.get(POSITIONS.get(dim, dim))
    if present is None or present.dims != (dim,):
        return result
    original = pd.Index(labels) if isinstance(labels, list) else pd.RangeIndex(1, labels + 1)
    places = original.get_indexer(present.values)  # where each entry stood, or -1
    is_out_of_order = (np.diff(places) < 0).any()
    if is_out_of_order and (places >= 0).all() and pd.Index(places).is_unique:
        return result.isel({dim: np.argsort(places)})
    return result


def _recorded_order(dims: tuple, orders: list[list[str]]) -> tuple:
    """A variable's `dims` as in the first of the `orders` that has them all."""
    for order in orders:
        if set(dims) <= set(order):
            return tuple(dim for dim in order if dim in dims)
    return dims
