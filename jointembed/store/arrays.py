"""Zarr arrays that a user wrote. Unlike in a collection, an absent chunk holds the fill value."""

from collections.abc import AsyncIterator
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.storage import WrapperStore

from jointembed.errors import InputError
from jointembed.store.datasets import zarr_store
from jointembed.store.location import accessing


class _ExplainingStore(WrapperStore):
    """Names the location when a read fails, which for a lazy array may be long after it opened."""

    def __init__(self, location: str) -> None:
        super().__init__(zarr_store(location, read_only=True))
        self._location = location

    def with_read_only(self, read_only: bool = False) -> "_ExplainingStore":
        return self  # it is never written to

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        with accessing(self._location):
            return await self._store.get(key, prototype, byte_range)

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        with accessing(self._location):
            async for name in self._store.list_dir(prefix):
                yield name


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
        return zarr.open(_ExplainingStore(location), mode="r")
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
    return xr.open_zarr(_ExplainingStore(location), chunks={}, consolidated=False)[names[0]]
