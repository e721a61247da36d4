"""Results as netCDF-4 files, which end in a digest of all their bytes.

HDF5 passes over what follows the end that it recorded, and drops that when it edits a file. So an
empty group says that a digest belongs there. A copy that xarray saves has neither.
"""

import hashlib
import io
from typing import Any

import xarray as xr

from jointembed.errors import StoreError
from jointembed.store.location import accessing, filesystem, read_bytes

_MARK = b"\njointembed sha256 "
_GROUP = "jointembed digest"  # no variable has a space in its name
_TRAILER_BYTES = len(_MARK) + 64
_FAULTS = OSError, ValueError, LookupError, RuntimeError, TypeError, AttributeError


def encode(result: xr.Dataset) -> bytes:
    import h5py

    plain = result.drop_encoding()
    checked: dict[Any, Any] = {
        name: {"fletcher32": True}
        for name, variable in plain.variables.items()
        if variable.dtype.kind in "fiub" and variable.ndim and variable.size
    }
    file = io.BytesIO(plain.to_netcdf(engine="h5netcdf", encoding=checked))
    with h5py.File(file, "r+") as opened:
        opened.create_group(_GROUP, track_order=True)
    content = file.getvalue()
    return content + _trailer(content)


def read(location: str) -> tuple[xr.Dataset, bool]:
    """The dataset, and whether it had a digest."""
    import h5py

    content = read_bytes(location)
    damaged = StoreError(
        f"{location} is damaged, or is not netCDF. Restore it from a copy, or make it again."
    )
    digested = content[-_TRAILER_BYTES:].startswith(_MARK)
    if digested and not content.endswith(_trailer(content[:-_TRAILER_BYTES])):
        raise damaged
    try:
        with h5py.File(io.BytesIO(content), "r") as opened:
            if _GROUP in opened and not digested:
                raise StoreError(
                    f"{location} is damaged, or another program has opened it for writing. If you "
                    "trust it, save a copy with xarray, and use that."
                )
        return xr.load_dataset(io.BytesIO(content), engine="h5netcdf"), digested
    except _FAULTS as error:
        raise damaged from error


def attributes(location: str) -> dict[str, Any]:
    """Those of a file, without its variables. Empty if it is absent, or is not netCDF."""
    import h5netcdf

    fs, path = filesystem(location)
    with accessing(location):
        if not fs.isfile(path):
            return {}
        with fs.open(path) as file:
            try:
                with h5netcdf.File(file, "r") as opened:
                    return dict(opened.attrs)
            except _FAULTS:
                return {}


def _trailer(content: bytes) -> bytes:
    return _MARK + hashlib.sha256(content).hexdigest().encode()
