"""Results as Zarr, netCDF or CSV."""

import io
from typing import Any

import xarray as xr

from jointembed.errors import InputError, StoreError
from jointembed.store import datasets, tables
from jointembed.store.atomic import check_output, staged, write_bytes
from jointembed.store.location import read_bytes
from jointembed.store.ownership import check_replaceable

__all__ = ["check_output", "open_result", "write_bytes", "write_file", "write_result"]


def write_result(result: xr.Dataset, location: str, overwrite: bool = True) -> None:
    if _has_ending(location, ".csv"):
        write_file(tables.to_csv(tables.main_table(result)).encode(), location, overwrite)
    elif _has_ending(location, ".nc"):
        write_file(_to_netcdf(result), location, overwrite)
    else:
        with staged(location, overwrite) as draft:
            datasets.write_dataset(result, draft)
            datasets.seal(draft, result.attrs)


def write_file(content: bytes, location: str, overwrite: bool = True) -> None:
    """Write an output that is one file, never over a file that is not jointembed's."""
    check_replaceable(location, overwrite)
    write_bytes(content, location)


def open_result(location: str) -> xr.Dataset:
    if _has_ending(location, ".csv"):
        raise InputError(f"{location} is only a table. Use the result written as .zarr or .nc.")
    if _has_ending(location, ".nc"):
        return _read_netcdf(location)
    if datasets.checked_attributes(location)["kind"] == "collection":
        raise InputError(f"{location} holds graphs, not a result. Run `jointembed embed` on it.")
    return datasets.read_dataset(location)


def _has_ending(location: str, ending: str) -> bool:
    return location.lower().endswith(ending)


def _to_netcdf(result: xr.Dataset) -> bytes:
    plain = result.drop_encoding()
    # netCDF has no true and false.
    plain.attrs = {k: int(v) if isinstance(v, bool) else v for k, v in result.attrs.items()}
    checked: dict[Any, Any] = {
        name: {"fletcher32": True}
        for name, variable in plain.variables.items()
        if variable.dtype.kind in "fiub" and variable.ndim and variable.size
    }
    return bytes(plain.to_netcdf(engine="h5netcdf", encoding=checked))


def _read_netcdf(location: str) -> xr.Dataset:
    datasets.require_present(location)
    content = io.BytesIO(read_bytes(location))
    try:
        result = xr.load_dataset(content, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise StoreError(
            f"{location} is damaged, or is not netCDF. Restore it from a copy, or make it again."
        ) from error
    if result.attrs.get("software") != "jointembed":
        raise StoreError(f"{location} is not a jointembed result.")
    datasets.check_version(result.attrs, location)
    result.attrs = datasets.plain_values(result.attrs)
    return result.drop_encoding()
