"""Zarr arrays that a user wrote. Unlike in a collection, an absent chunk holds the fill value."""

from collections.abc import AsyncIterator
from typing import Any

import xarray as xr
import zarr
from zarr.storage import WrapperStore

from jointembed.errors import InputError
from jointembed.store.datasets import zarr_store
from jointembed.store.location import accessing, exists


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


def open_arrays(location: str) -> dict[str, Any]:
    """The lazy arrays at a location, by name, with their values as they are stored."""
    node = _open(location)
    return {"array": node} if isinstance(node, zarr.Array) else dict(node.arrays())


def open_labelled(location: str, **options: Any) -> xr.Dataset | None:
    """The arrays at a location as xarray opens them with these `options`, if xarray wrote them.

    One array of such a store comes with the labels that lie beside it.
    """
    node = _open(location)
    own_name = None
    if isinstance(node, zarr.Array):
        location, _, own_name = location.rstrip("/").rpartition("/")
        roots = (f"{location}/{name}" for name in ("zarr.json", ".zgroup"))
        if not _has_dimensions(node) or not any(map(exists, roots)):
            return None
        node = _open(location)
    arrays = dict(node.arrays())  # type: ignore[union-attr]
    if not any(array.ndim > 1 and _has_dimensions(array) for array in arrays.values()):
        return None
    others = [
        name
        for name, array in arrays.items()
        if not _has_dimensions(array) or (array.ndim > 1 and own_name not in (None, name))
    ]
    store: Any = _ExplainingStore(location)
    return xr.open_dataset(
        store, engine="zarr", consolidated=False, drop_variables=others, **options
    )


def open_stack(location: str) -> Any:
    """The one lazy three-dimensional array at a location; an xarray one if it has labels."""
    arrays = open_arrays(location)
    stacks = [array for array in arrays.values() if array.ndim == 3 or len(arrays) == 1]
    if len(stacks) != 1:
        raise InputError(
            f"{location} holds {len(stacks)} arrays of three dimensions, not one. "
            "Give the path of the array of graphs itself."
        )
    is_labelled = stacks[0].ndim == 3 and _has_dimensions(stacks[0])
    labelled = open_labelled(location, chunks={}) if is_labelled else None
    return stacks[0] if labelled is None else labelled


def _open(location: str) -> zarr.Array | zarr.Group:
    try:
        return zarr.open(_ExplainingStore(location), mode="r")
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"{location} is neither a collection nor a Zarr array. "
            "It may be damaged. Graph files become a collection through `jointembed import`."
        ) from error


def _has_dimensions(array: Any) -> bool:
    """Zarr 3 names them in its metadata. In Zarr 2, xarray keeps them as an attribute."""
    if array.metadata.zarr_format == 2:
        return "_ARRAY_DIMENSIONS" in array.attrs
    names = array.metadata.dimension_names or ()
    return len(names) == array.ndim and all(names)
