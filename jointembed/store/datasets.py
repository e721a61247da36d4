"""Checksummed Zarr datasets, read so that damage is an error and never a wrong value."""

import json
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.abc.store import Store
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from jointembed.errors import InputError, JointEmbedError, StoreError
from jointembed.schema import FORMAT_VERSION
from jointembed.store import columns
from jointembed.store.atomic import recover
from jointembed.store.location import S3_OPTIONS, accessing, exists, is_remote, read_bytes
from jointembed.store.ownership import own_attributes

# Every chunk is written, even one of zeros, so that an absent chunk is known to be lost.
WRITE_EVERY_CHUNK: Any = {"write_empty_chunks": True}
_CHUNK_KEY = re.compile(r"/c(/\d+)*$")
_CHUNK_BYTES = 2**25
_filtering = threading.Lock()  # all threads share the warning filters


class _NoLostChunks(WrapperStore):
    """Zarr would read a lost chunk as zeros."""

    root: bytes | None = None  # in place of the stored metadata

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        if key == "zarr.json" and self.root:
            return prototype.buffer.from_bytes(self.root)
        value = await self._store.get(key, prototype, byte_range)
        if value is None and _CHUNK_KEY.search(key):
            raise LookupError(f"its chunk {key} is missing")
        return value


def codecs() -> tuple[BloscCodec, Crc32cCodec]:
    return BloscCodec(cname="lz4", shuffle="bitshuffle"), Crc32cCodec()


def zarr_store(location: str, read_only: bool = False) -> Store:
    if is_remote(location):
        return FsspecStore.from_url(location, storage_options=S3_OPTIONS, read_only=read_only)
    return LocalStore(location, read_only=read_only)


@contextmanager
def reading(location: str) -> Iterator[_NoLostChunks]:
    """A store to read from. Whatever a decoder raises inside is reported as damage."""
    try:
        with accessing(location):
            yield _NoLostChunks(zarr_store(location, read_only=True))
    except (JointEmbedError, MemoryError):
        raise
    except Exception as error:
        cause = "a chunk fails its checksum" if "checksum" in str(error) else error
        raise StoreError(
            f"{location} is damaged: {cause}. Restore it from a copy, or make it again."
        ) from error


def write_dataset(dataset: xr.Dataset, location: str) -> None:
    """Write a dataset, which is not yet complete: `seal` comes last."""
    _check_case(list(map(str, dataset.variables)), location)
    bare = plain_text(dataset).drop_encoding()
    coords = {str(name): v for name, v in bare.coords.variables.items() if name not in bare.dims}
    kinds = ((k, (v.dims, v.dtype)) for k, v in coords.items() if _is_column(v))
    wide = {first: rest for first, *rest in columns.alike(kinds)}
    apart = [name for names in wide.values() for name in names]
    bare = bare.drop_vars(apart)
    bare.attrs = {}
    encoding = {
        name: {"compressors": codecs(), "chunks": _chunks(variable)}
        for name, variable in bare.variables.items()
    }
    bare.to_zarr(
        zarr_store(location),
        mode="w-",
        zarr_format=3,
        consolidated=False,
        encoding=encoding,
        write_empty_chunks=True,
    )
    for model, names in wide.items():
        columns.write(location, model, {name: coords[name].values for name in names})
    if wide:
        zarr.open_group(zarr_store(location), mode="r+").attrs["coordinates"] = " ".join(coords)


def _check_case(names: list[str], location: str) -> None:
    """Each variable is a folder, and macOS and Windows take `age` and `Age` for the same one."""
    last = {name.casefold(): name for name in names}
    if (clashes := [k for k in names if last[k.casefold()] != k]) and not is_remote(location):
        os.makedirs(location, exist_ok=True)
        folder, own = os.path.split(location)
        if own != own.swapcase() and os.path.exists(os.path.join(folder, own.swapcase())):
            pair = f"'{clashes[0]}' and '{last[clashes[0].casefold()]}'"
            raise InputError(f"This disk cannot tell the columns {pair} apart. Rename one.")


def _is_column(variable: xr.Variable) -> bool:
    """Whether it is one chunk, which xarray would store as it is."""
    plain = variable.dtype.kind in "fiuO" and not variable.attrs
    return plain and variable.ndim == 1 and _chunks(variable) == variable.shape


def seal(location: str, attrs: dict[str, Any]) -> None:
    """Add the attributes that mark a store as complete, and the index that xarray looks for."""
    store = zarr_store(location)
    zarr.open_group(store, mode="r+").update_attributes(plain_values(attrs))
    with _filtering, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(store)


def plain_values(attrs: dict[str, Any]) -> dict[str, Any]:
    """Attributes without NumPy types, and with 1 and 0 for true and false, which netCDF lacks."""
    plain = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in attrs.items()}
    return {k: int(v) if isinstance(v, bool) else v for k, v in plain.items()}


def plain_text(dataset: xr.Dataset) -> xr.Dataset:
    """With text as Python's own strings.

    Zarr has no standard for fixed-width text, and would warn everyone who opens it. It reads text
    as NumPy's StringDType, which scikit-learn and netCDF do not take.
    """
    texts = {k: v.astype(object) for k, v in dataset.variables.items() if v.dtype.kind in "UT"}
    return dataset.assign(texts)


def check_version(attrs: dict[str, Any], location: str) -> None:
    if attrs["format_version"] > FORMAT_VERSION:
        raise StoreError(
            f"{location} has format version {attrs['format_version']}, and this jointembed "
            f"reads up to {FORMAT_VERSION}. Upgrade jointembed."
        )


def require_present(location: str) -> None:
    recover(location)
    if not exists(location):
        raise InputError(f"{location} does not exist.")


def checked_attributes(location: str) -> dict[str, Any]:
    """The attributes of a store that this version can read."""
    require_present(location)
    attrs = own_attributes(location)
    if attrs is None:
        raise StoreError(
            f"{location} is not a jointembed collection or result, or it is only half written. "
            "Graph files become a collection through `jointembed import`."
        )
    check_version(attrs, location)
    return attrs


def read_dataset(location: str, without: tuple[str, ...] = ()) -> xr.Dataset:
    """Load a dataset into memory, apart from the variables in `without`."""
    checked_attributes(location)
    with reading(location) as store:
        root = json.loads(read_bytes(f"{location}/zarr.json"))
        arrays = root["consolidated_metadata"]["metadata"]
        listed = [
            each.get("attributes", {}).get("coordinates", "") for each in (root, *arrays.values())
        ]
        coords = {name for names in listed for name in names.split()}
        kinds = (
            (k, json.dumps(v)) for k, v in arrays.items() if k in coords and _is_stored_column(v)
        )
        wide: dict[str, tuple] = {}
        for names in columns.alike(kinds):
            metadata, *_ = [arrays.pop(name) for name in names]
            found = columns.read(location, metadata, names)
            wide |= {name: (metadata["dimension_names"], values) for name, values in found.items()}
        store.root = json.dumps(root).encode()
        dataset = xr.open_zarr(store, chunks=None, consolidated=True, drop_variables=without)
        return plain_text(dataset.load()).drop_encoding().assign_coords(wide)


def _is_stored_column(metadata: dict[str, Any]) -> bool:
    whole = metadata["chunk_grid"]["configuration"]["chunk_shape"] == metadata["shape"]
    return whole and len(metadata["shape"]) == 1 and metadata["attributes"].keys() <= {"_FillValue"}


def _chunks(variable: xr.Variable) -> tuple[int, ...]:
    shape = [max(size, 1) for size in variable.shape]
    if shape:
        row_bytes = 8 * int(np.prod(shape[1:]))
        shape[0] = min(shape[0], max(1, _CHUNK_BYTES // row_bytes))
    return tuple(shape)
