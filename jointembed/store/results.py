"""Results as Zarr, netCDF or CSV."""

import json
import os
from contextlib import suppress
from functools import partial

import xarray as xr

from jointembed import layout, schema
from jointembed.errors import InputError, JointEmbedError, StoreError
from jointembed.store import datasets, netcdf, tables
from jointembed.store.atomic import staged, write_bytes
from jointembed.store.inputs import stored_attributes
from jointembed.store.location import absolute
from jointembed.store.ownership import check_replaceable
from jointembed.store.root import Root, seal
from jointembed.verbs import BY_KIND

_BASELINES = ("mase", "omnibus", "eigenmap", "pca")
ResultOrPath = xr.Dataset | str | os.PathLike


def write_result(result: xr.Dataset, location: str, overwrite: bool = True) -> None:
    if _has_ending(location, ".csv"):
        write_file(tables.to_csv(tables.main_table(result)).encode(), location, overwrite)
    elif _has_ending(location, ".nc"):
        write_file(netcdf.encode(result), location, overwrite)
    else:
        with staged(location, overwrite) as draft:
            datasets.write_dataset(result, draft)
            seal(draft, datasets.plain_values(result.attrs))


def write_file(content: bytes, location: str, overwrite: bool = True) -> None:
    """Write an output that is one file, never over a file that is not jointembed's."""
    check_replaceable(location, overwrite)
    write_bytes(content, location)


def open_result(location: str) -> xr.Dataset:
    if _has_ending(location, ".csv"):
        raise InputError(f"{location} is only a table. Use the result written as .zarr or .nc.")
    if _has_ending(location, ".nc"):
        result = _read_netcdf(location)
    else:
        result = datasets.consistently(location, partial(_read_zarr, location))
    result.attrs, result.encoding = datasets.plain_values(result.attrs), {"source": location}
    # A result of the first release gets its order now, before a user can change that.
    return result if "layout" in result.attrs else layout.recorded(_untransposed(result))


def is_result(location: str) -> bool:
    """Whether a location is to be read as a result, and not as graphs."""
    if location.lower().endswith((".nc", ".csv")):
        return True
    return stored_attributes(location).get("kind", "collection") != "collection"


def as_result(result: ResultOrPath, *kinds: str) -> xr.Dataset:
    """A result from memory or from its path, checked and in the order in which it was made.

    It must be of one of these `kinds`, if any are given.
    """
    if isinstance(result, str | os.PathLike):
        result = open_result(absolute(result))
    found = result.attrs.get("kind") if isinstance(result, xr.Dataset) else None
    if kinds and found not in kinds:
        raise InputError(
            f"This needs a result of kind '{kinds[0]}', not '{found or type(result)}'."
        )
    if found not in BY_KIND or "settings" not in result.attrs:
        raise InputError(
            f"This {type(result).__name__} is not a result. "
            "Give a result as jointembed returned it, a collection, or the path of either."
        )
    layout.refuse_broadcast(result)
    return restored(_as_it_ran(result).compute())


def restored(result: xr.Dataset, keep: str = "") -> xr.Dataset:
    """`layout.restored`, also for a result that recorded no layout: its file has the order.

    The dimension `keep` stays as it is, and forgets that it ever had another order.
    """
    if "layout" not in result.attrs:
        stored = None
        with suppress(KeyError, JointEmbedError):
            stored = open_result(absolute(result.encoding["source"]))
        result = _upgraded(result, stored)
    return layout.restored(result.drop_vars(layout.POSITIONS.get(keep, ()), errors="ignore"))


def _as_it_ran(result: xr.Dataset) -> xr.Dataset:
    """The first release's baselines ignored two settings, so they ran with the defaults."""
    settings = schema.embedding_settings(result)
    if settings.get("method") not in _BASELINES or "where" in settings:  # a later release's key
        return result
    name = "embedding_settings" if "embedding_settings" in result.attrs else "settings"
    ran = settings | {"max_passes": None, "tolerance": 1e-5}
    return result.assign_attrs({name: json.dumps(ran)})


def _upgraded(result: xr.Dataset, stored: xr.Dataset | None) -> xr.Dataset:
    """Bring up to date a result of the first release, which may have been reordered since."""
    if stored is None or stored.attrs.get("kind") != result.attrs.get("kind"):
        return _untransposed(result)
    for dim, name in layout.POSITIONS.items():
        if dim in result.indexes and stored.indexes[dim].is_unique:
            positions = stored.indexes[dim].get_indexer(result.indexes[dim]) + 1
            result = result.assign({name: (dim, positions)})
    return result.assign_attrs(layout=stored.attrs["layout"])


def _untransposed(result: xr.Dataset) -> xr.Dataset:
    """The first release's fits had graphs or vertices along their rows."""
    if result.attrs.get("kind") != "embedding":
        return result
    return result.transpose("graph", "vertex", "principal_edge", ..., missing_dims="ignore")


def _has_ending(location: str, ending: str) -> bool:
    return location.lower().endswith(ending)


def _read_netcdf(location: str) -> xr.Dataset:
    datasets.require_present(location)
    result, _ = netcdf.read(location)
    if result.attrs.get("software") != "jointembed":
        raise StoreError(f"{location} is not a jointembed result.")
    datasets.check_attributes(result.attrs, location)
    return datasets.plain_text(result).drop_encoding()


def _read_zarr(location: str, root: Root) -> xr.Dataset:
    if root.attrs["kind"] == "collection":
        raise InputError(f"{location} holds graphs, not a result. Run `jointembed embed` on it.")
    return datasets.read_dataset(location, root)
