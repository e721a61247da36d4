"""Writing results as Zarr, netCDF or CSV, and taking them in from a path or from memory."""

import os
from contextlib import suppress

import xarray as xr

from jointembed import layout
from jointembed.errors import InputError, JointEmbedError, StoreError
from jointembed.store import datasets, migration, netcdf, origins, tables
from jointembed.store.atomic import staged, write_bytes
from jointembed.store.damage import check_attributes
from jointembed.store.location import absolute, has_ending
from jointembed.store.opening import look_up, open_store, read_consistently
from jointembed.store.ownership import check_replaceable
from jointembed.store.root import Root, seal
from jointembed.verbs import BY_KIND

ResultOrPath = xr.Dataset | str | os.PathLike

# The key of a Dataset's `encoding` that tells ours from one that plain xarray opened.
_ORIGINS_FOUND = "origins_found"


def write_result(result: xr.Dataset, location: str, overwrite: bool = True) -> None:
    """Write a result in the form that the ending of `location` asks for."""
    if has_ending(location, ".csv"):
        write_file(tables.to_csv(tables.main_table(result)).encode(), location, overwrite)
        return
    stored = _with_attributes(result, origins.with_relative_paths(result.attrs, location))
    if has_ending(location, ".nc"):
        write_file(netcdf.encode(stored), location, overwrite)
        return
    with staged(location, overwrite) as draft:
        datasets.write_dataset(stored, draft)
        seal(draft, datasets.plain_values(stored.attrs))


def write_file(content: bytes, location: str, overwrite: bool = True) -> None:
    """Write an output that is one file, never over a file that is not jointembed's."""
    check_replaceable(location, overwrite)
    write_bytes(content, location)


def open_result(location: str) -> xr.Dataset:
    """Load a stored result, with every variable as it was written.

    Its attributes `source` and `tables` say where those files are now.
    """
    if has_ending(location, ".csv"):
        raise InputError(f"{location} is only a table. Use the result written as .zarr or .nc.")
    store = open_store(location)
    if has_ending(location, ".nc"):
        result = _read_netcdf(store.location)
    else:
        result = read_consistently(store, _read_zarr)
    result.attrs = origins.with_present_paths(datasets.plain_values(result.attrs), store.location)
    result.encoding = {"source": store.location, _ORIGINS_FOUND: True}
    return migration.with_layout(migration.with_later_attributes(result))


def is_result(location: str) -> bool:
    """Whether a location is to be read as a result, and not as graphs."""
    if has_ending(location, ".nc", ".csv"):
        return True
    return look_up(location).attributes().get("kind", "collection") != "collection"


def as_result(result: ResultOrPath, *kinds: str) -> xr.Dataset:
    """A result for an analysis to read: checked, in memory, up to date and in its original order.

    It must be of one of these `kinds`, if any are given.
    """
    if isinstance(result, str | os.PathLike):
        result = open_result(absolute(result))
    kind = result.attrs.get("kind") if isinstance(result, xr.Dataset) else None
    if kinds and kind not in kinds:
        raise InputError(f"This needs a result of kind '{kinds[0]}', not '{kind or type(result)}'.")
    if kind not in BY_KIND or "settings" not in result.attrs:
        raise InputError(
            f"This {type(result).__name__} is not a result. "
            "Give a result as jointembed returned it, a collection, or the path of either."
        )
    layout.refuse_broadcast(result)
    location = location_of(result)
    if location and not result.encoding.get(_ORIGINS_FOUND):
        result = _with_attributes(result, origins.with_present_paths(result.attrs, location))
        result.encoding = {**result.encoding, _ORIGINS_FOUND: True}
    return restored(result.compute())


def restored(result: xr.Dataset, keep: str = "") -> xr.Dataset:
    """A result that a user has held, up to date and in the order in which it was made.

    The dimension `keep` stays as it is, and forgets that it ever had another order.
    """
    result = migration.with_later_settings(migration.with_later_attributes(result))
    if not layout.is_recorded(result):
        result = migration.with_layout_of(result, _read_again(result))
    if keep in layout.POSITIONS:
        result = result.drop_vars(layout.POSITIONS[keep], errors="ignore")
    return layout.restored(result)


def location_of(data: xr.Dataset | xr.DataArray) -> str | None:
    """Where we or plain xarray read it, if that is known and is a disk or S3."""
    source = data.encoding.get("source")
    if isinstance(source, str):
        with suppress(JointEmbedError):
            return absolute(source)
    return None


def _read_again(result: xr.Dataset) -> xr.Dataset | None:
    if location := location_of(result):
        with suppress(JointEmbedError):
            return open_result(location)
    return None


def _with_attributes(result: xr.Dataset, attrs: dict) -> xr.Dataset:
    """The caller's Dataset keeps its own."""
    copy = result.copy()
    copy.attrs = attrs
    return copy


def _read_netcdf(location: str) -> xr.Dataset:
    result = netcdf.read(location).dataset
    if result.attrs.get("software") != "jointembed":
        raise StoreError(f"{location} is not a jointembed result.")
    check_attributes(result.attrs, location)
    return datasets.plain_text(result).drop_encoding()


def _read_zarr(location: str, root: Root) -> xr.Dataset:
    if root.attrs["kind"] == "collection":
        raise InputError(f"{location} holds graphs, not a result. Run `jointembed embed` on it.")
    return datasets.read_dataset(location, root)
