"""Zarr arrays that a user wrote. Unlike in a collection, an absent chunk holds the fill value."""

from typing import Any

import numpy as np
import xarray as xr
import zarr

from jointembed.errors import InputError
from jointembed.store.datasets import zarr_store


def open_arrays(
    location: str, bipartite: bool = False
) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The lazy arrays at a location, and the labels of their graphs and vertices, if any."""
    node = _open(location)
    if isinstance(node, zarr.Array):
        return {"array": node}, {}
    arrays = dict(node.arrays())
    stack = _labelled(location, arrays)
    if stack is None:
        return arrays, {}
    dims = {"graph": stack.dims[0], "vertex": stack.dims[1]}
    if bipartite:
        dims = dict(zip(("graph", "row", "col"), stack.dims, strict=True))
    labels = {
        role: _as_text(stack[dim].values).tolist()
        for role, dim in dims.items()
        if dim in stack.coords and (bipartite or stack.shape[1] == stack.shape[2])
    }
    return arrays, labels


def open_stack(location: str) -> Any:
    """The one lazy three-dimensional array at a location; an xarray one if it has labels."""
    node = _open(location)
    if isinstance(node, zarr.Array):
        return node
    stacks = {name: array for name, array in node.arrays() if array.ndim == 3}
    if len(stacks) != 1:
        raise InputError(
            f"{location} holds {len(stacks)} arrays of three dimensions, not one. "
            "Give the path of the array of graphs itself."
        )
    labelled = _labelled(location, stacks)
    return next(iter(stacks.values())) if labelled is None else labelled


def _as_text(labels: np.ndarray) -> np.ndarray:
    """NumPy's strings of any length cannot be cast to `str`, as all other labels can."""
    return labels if labels.dtype.kind == "T" else labels.astype(str)


def _open(location: str) -> zarr.Array | zarr.Group:
    try:
        return zarr.open(zarr_store(location, read_only=True), mode="r")
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"{location} is neither a collection nor a Zarr array. "
            "It may be damaged. Graph files become a collection through `jointembed import`."
        ) from error


def _labelled(location: str, arrays: dict[str, Any]) -> xr.DataArray | None:
    """The only stack among these arrays, if xarray wrote it."""
    names = [name for name, array in arrays.items() if array.ndim == 3]
    if len(names) != 1:
        return None
    array = arrays[names[0]]
    # Zarr 3 names dimensions in its metadata. In Zarr 2, xarray keeps them as an attribute.
    if not (getattr(array.metadata, "dimension_names", None) or "_ARRAY_DIMENSIONS" in array.attrs):
        return None
    store = zarr_store(location, read_only=True)
    return xr.open_zarr(store, chunks={}, consolidated=False)[names[0]]
