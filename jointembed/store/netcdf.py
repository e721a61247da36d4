"""Results as netCDF-4 files, which end in a digest of all their bytes.

HDF5 passes over what follows the end that it recorded, and drops that when it edits a file. So an
empty group says that a digest belongs there. A copy that xarray saves has neither.
"""

import hashlib
import io
from typing import Any, NamedTuple

import xarray as xr

from jointembed.errors import StoreError
from jointembed.store.location import accessing, filesystem, read_bytes

_TRAILER_START = b"\njointembed sha256 "
_DIGEST_GROUP = "jointembed digest"  # no variable has a space in its name
_TRAILER_BYTES = len(_TRAILER_START) + 64
# What HDF5's readers raise for a damaged file.
_FAULTS = OSError, ValueError, LookupError, RuntimeError, TypeError, AttributeError


class NetcdfFile(NamedTuple):
    dataset: xr.Dataset
    has_digest: bool


def encode(result: xr.Dataset) -> bytes:
    """The bytes of a file. Its arrays of numbers have HDF5's checksums too, for other readers."""
    import h5py  # slow to import

    plain = result.drop_encoding()
    checksummed: dict[Any, Any] = {
        name: {"fletcher32": True}
        for name, variable in plain.variables.items()
        if variable.dtype.kind in "fiub" and variable.ndim and variable.size
    }
    file = io.BytesIO(plain.to_netcdf(engine="h5netcdf", encoding=checksummed))
    with h5py.File(file, "r+") as opened:
        opened.create_group(_DIGEST_GROUP, track_order=True)
    content = file.getvalue()
    return content + _trailer(content)


def read(location: str) -> NetcdfFile:
    """Load a file, and check it against its digest if it has one."""
    import h5py  # slow to import

    content = read_bytes(location)
    damaged = StoreError(
        f"{location} is damaged, or is not netCDF. Restore it from a copy, or make it again."
    )
    has_digest = content[-_TRAILER_BYTES:].startswith(_TRAILER_START)
    if has_digest and not content.endswith(_trailer(content[:-_TRAILER_BYTES])):
        raise damaged
    try:
        with h5py.File(io.BytesIO(content), "r") as opened:
            if _DIGEST_GROUP in opened and not has_digest:
                raise StoreError(
                    f"{location} is damaged, or another program has opened it for writing. If you "
                    "trust it, save a copy with xarray, and use that."
                )
        return NetcdfFile(xr.load_dataset(io.BytesIO(content), engine="h5netcdf"), has_digest)
    except _FAULTS as error:
        raise damaged from error


def attributes(location: str) -> dict[str, Any]:
    """Those of a file, without its variables. Empty if it is absent, or is not netCDF."""
    import h5netcdf  # slow to import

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
    return _TRAILER_START + hashlib.sha256(content).hexdigest().encode()
