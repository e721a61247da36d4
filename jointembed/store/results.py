"""Results as Zarr, netCDF or CSV, and the rule that only our own outputs are replaced."""

import csv
import io
from typing import Any

import xarray as xr

from jointembed.errors import InputError, StoreError
from jointembed.store import datasets, tables
from jointembed.store.atomic import recover, staged
from jointembed.store.location import exists, filesystem

# Stands in the head of every page that jointembed writes.
HTML_MARK = '<meta name="generator" content="jointembed">'


def check_output(location: str, overwrite: bool) -> None:
    """Refuse, before any work, an output that may not be written."""
    recover(location)
    if not exists(location):
        return
    if not _is_ours(location):
        raise InputError(
            f"{location} already exists and jointembed did not write it, so it will not be "
            "replaced, even with --overwrite. Choose another output."
        )
    if not overwrite:
        raise InputError(f"{location} already exists. Choose another output, or add --overwrite.")


def write_result(result: xr.Dataset, location: str) -> None:
    if _has_ending(location, ".csv"):
        write_bytes(tables.to_csv(tables.main_table(result)).encode(), location)
    elif _has_ending(location, ".nc"):
        write_bytes(_to_netcdf(result), location)
    else:
        with staged(location) as draft:
            datasets.write_dataset(result, draft)
            datasets.seal(draft, result.attrs)


def write_bytes(content: bytes, location: str) -> None:
    with staged(location) as draft:
        fs, path = filesystem(draft)
        fs.pipe_file(path, content)


def open_result(location: str) -> xr.Dataset:
    if _has_ending(location, ".csv"):
        raise InputError(f"{location} is only a table. Use the result written as .zarr or .nc.")
    if _has_ending(location, ".nc"):
        return _read_netcdf(location)
    result = datasets.read_dataset(location, without=("weights",))
    if result.attrs["kind"] == "collection":
        raise InputError(f"{location} holds graphs, not a result. Run `jointembed embed` on it.")
    return result


def _has_ending(location: str, ending: str) -> bool:
    return location.lower().endswith(ending)


def _to_netcdf(result: xr.Dataset) -> bytes:
    plain = result.drop_encoding()
    # netCDF has no true and false.
    plain.attrs = {k: int(v) if isinstance(v, bool) else v for k, v in result.attrs.items()}
    checked: dict[Any, Any] = {
        name: {"fletcher32": True}
        for name, variable in plain.variables.items()
        if variable.dtype.kind in "fiu" and variable.ndim and variable.size
    }
    return bytes(plain.to_netcdf(engine="h5netcdf", encoding=checked))


def _read_netcdf(location: str) -> xr.Dataset:
    datasets.require_present(location)
    fs, path = filesystem(location)
    try:
        result = xr.load_dataset(io.BytesIO(fs.cat_file(path)), engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise StoreError(f"{location} is damaged, or is not netCDF: {error}") from error
    if result.attrs.get("software") != "jointembed":
        raise StoreError(f"{location} is not a jointembed result.")
    datasets.check_version(result.attrs, location)
    result.attrs = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in result.attrs.items()}
    return result.drop_encoding()


def _is_ours(location: str) -> bool:
    fs, path = filesystem(location)
    if fs.isdir(path):
        return datasets.own_attributes(location) is not None
    if _has_ending(location, ".nc"):
        try:
            _read_netcdf(location)
        except StoreError:
            return False
        return True
    head = fs.head(path, 2**16).decode(errors="replace")
    if _has_ending(location, ".csv"):
        return tables.is_main_table(next(csv.reader(head.splitlines()), []))
    return HTML_MARK in head
