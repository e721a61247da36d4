"""xarray Datasets in Zarr, checksummed and read so that damage is an error, never a wrong value."""

import json
import math
import os
import re
from collections.abc import Container, Mapping
from typing import Any

import fsspec
import numpy as np
import xarray as xr
import zarr
from zarr.abc.store import Store as ZarrStore
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from jointembed.store import columns
from jointembed.store.location import S3_OPTIONS, is_remote
from jointembed.store.root import (
    MANIFEST,
    ORIGINAL_NAME,
    ROOT,
    Checksums,
    Metadata,
    Root,
    check_chunk,
    is_chunk,
    node_of,
)

ChunkShape = tuple[int, ...]

# Every chunk is written, even one of zeros, so that an absent chunk is known to be lost.
WRITE_EVERY_CHUNK: Any = {"write_empty_chunks": True}
# The most that a variable's chunk holds. Larger chunks make fewer files and requests, and take
# more memory to encode and to read a part of.
_CHUNK_BYTES = 2**25
# What Windows forbids in a name: some characters, a final dot, and the names of its devices.
_NOT_ON_WINDOWS = re.compile(r'[:*?"<>|]|\.$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


def codecs() -> tuple[BloscCodec, Crc32cCodec]:
    return BloscCodec(cname="lz4", shuffle="bitshuffle"), Crc32cCodec()


def zarr_store(location: str, read_only: bool = False) -> ZarrStore:
    if is_remote(location):
        # `FsspecStore.from_url` would take "::" in a name for a chain of file systems.
        fs = fsspec.filesystem("s3", asynchronous=True, **S3_OPTIONS)
        return FsspecStore(fs, read_only=read_only, path=location.removeprefix("s3://"))
    return _DiskStore(location, read_only=read_only)


class _DiskStore(LocalStore):
    """Zarr's store on a disk, without its need for hard links, which exFAT and some mounts lack."""

    async def set_if_not_exists(self, key: str, value: Any) -> None:
        # Zarr calls this only for the groups above a new node. We make those first, so no two
        # writers race here.
        if not await self.exists(key):
            await self.set(key, value)


def checked_store(location: str, nodes: Mapping[str, Metadata], checksums: Checksums) -> ZarrStore:
    """For reading: it gives the metadata in `nodes`, and only chunks with these `checksums`."""
    store = _CheckedStore(zarr_store(location, read_only=True))
    store.nodes = nodes
    store.checksums = checksums
    return store


class _CheckedStore(WrapperStore):
    nodes: Mapping[str, Metadata]
    checksums: Checksums

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        if not is_chunk(key) and node_of(key) in self.nodes:
            return prototype.buffer.from_bytes(json.dumps(self.nodes[node_of(key)]).encode())
        value = await self._store.get(key, prototype, byte_range)
        if is_chunk(key):
            check_chunk(key, None if value is None else value.as_numpy_array(), self.checksums)
        return value


def plain_values(attrs: Mapping[str, Any]) -> dict[str, Any]:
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


# Writing


def write_dataset(
    dataset: xr.Dataset,
    location: str,
    kept_shapes: Mapping[str, ChunkShape] = {},
    existing: Container[str] = (),
) -> None:
    """Write a dataset's variables. `root.seal` then adds its attributes, which completes it.

    An append gives the chunk shapes that some variables keep, and the `existing` arrays, which
    keep their folders.
    """
    dataset = plain_text(dataset).drop_encoding()
    dataset.attrs = {}
    shapes = {
        name: kept_shapes.get(str(name)) or _default_chunk_shape(variable)
        for name, variable in dataset.variables.items()
    }
    for name, folder in _substitute_folders(dataset, existing).items():
        dataset = dataset.rename_vars({name: folder})
        dataset[folder].attrs[ORIGINAL_NAME] = name
        shapes[folder] = shapes[name]

    # xarray writes the first column of each group, and the others copy its metadata.
    labels = _label_columns(dataset)
    formats = {k: (v.dims, v.dtype, shapes[k]) for k, v in labels.items() if _is_plain_column(v)}
    groups = columns.large_groups(formats)
    dataset = dataset.drop_vars([name for group in groups for name in group[1:]])
    encoding = {
        name: {"compressors": codecs(), "chunks": shapes[name], **date_encoding(variable)}
        for name, variable in dataset.variables.items()
    }
    dataset.to_zarr(
        zarr_store(location),
        mode="w-",
        zarr_format=3,
        consolidated=False,
        encoding=encoding,
        write_empty_chunks=True,
    )
    for first, *others in groups:
        columns.write(location, first, {name: labels[name].values for name in others})
    if groups:  # xarray has listed as coordinates only those that it wrote
        group = zarr.open_group(zarr_store(location), mode="r+", zarr_format=3)
        group.attrs["coordinates"] = " ".join(labels)


def date_encoding(variable: xr.Variable) -> dict[str, str]:
    """xarray would choose units to suit the dates, and so other ones after an append."""
    if variable.dtype.kind != "M":
        return {}
    dates = variable.values[~np.isnat(variable.values)]
    unit = "micro" if (dates == dates.astype("M8[us]")).all() else "nano"
    return {"units": f"{unit}seconds since 1970-01-01", "dtype": "int64"}


def _default_chunk_shape(variable: xr.Variable) -> ChunkShape:
    """As many whole rows as fit into `_CHUNK_BYTES`, at 8 bytes for a value."""
    if variable.ndim == 0:
        return ()
    n_rows, *row_shape = (max(size, 1) for size in variable.shape)
    rows_that_fit = max(1, _CHUNK_BYTES // (8 * math.prod(row_shape)))
    return min(n_rows, rows_that_fit), *row_shape


def _label_columns(dataset: xr.Dataset) -> dict[str, xr.Variable]:
    """The coordinates that are not a dimension's own: covariates and vertex attributes."""
    coords = dataset.coords.variables
    return {str(name): variable for name, variable in coords.items() if name not in dataset.dims}


def _is_plain_column(variable: xr.Variable) -> bool:
    """Whether xarray would store it as it is."""
    return variable.ndim == 1 and variable.dtype.kind in "fiuO" and not variable.attrs


def _substitute_folders(dataset: xr.Dataset, existing: Container[str]) -> dict[str, str]:
    """For the variables whose names will not do: macOS and Windows take `Age` for `age`.

    Our own variables get their names first, then the users' columns that are already stored.
    """
    names = list(map(str, dataset.variables))
    labels = _label_columns(dataset)
    names_in_use = {name.casefold() for name in names}
    taken = {MANIFEST, ROOT, "weights", "edges"}
    substitutes = {}
    for name in sorted(names, key=lambda name: (name in labels, name not in existing)):
        folder = _NOT_ON_WINDOWS.sub("_", name) if os.name == "nt" else name
        while folder.casefold() in taken or (folder != name and folder.casefold() in names_in_use):
            folder += "_"
        taken.add(folder.casefold())
        if folder != name:
            substitutes[name] = folder
    return substitutes


# Reading


def read_dataset(location: str, root: Root, without: tuple[str, ...] = ()) -> xr.Dataset:
    """Load a dataset, apart from the variables in `without`. Call it inside `reporting_damage`."""
    arrays = {
        path: metadata
        for path, metadata in root.nodes.items()
        if "/" not in path and metadata["node_type"] != "group"
    }
    coordinates = set()
    for metadata in (root.document, *arrays.values()):
        coordinates.update(metadata.get("attributes", {}).get("coordinates", "").split())

    grouped = _read_grouped_columns(location, arrays, coordinates, root.checksums)
    others = {path: metadata for path, metadata in arrays.items() if path not in grouped}
    listing = root.document["consolidated_metadata"] | {"metadata": others}
    root_of_others = root.document | {"consolidated_metadata": listing}
    dataset = xr.open_zarr(
        checked_store(location, {"": root_of_others}, root.checksums),
        chunks=None,
        consolidated=True,
        zarr_format=3,
        drop_variables=without,
    ).load()
    dataset = plain_text(dataset).drop_encoding().assign_coords(grouped)
    # xarray misses the coordinates that only a variable in `without` lists.
    dataset = dataset.set_coords(coordinates & dataset.data_vars.keys())
    return _with_original_names(dataset)


def _read_grouped_columns(
    location: str, arrays: Mapping[str, Metadata], coordinates: set[str], checksums: Checksums
) -> dict[str, tuple[list[str], np.ndarray]]:
    """The dimension and values of those columns that are quicker to read together."""
    formats = {
        name: json.dumps(metadata)
        for name, metadata in arrays.items()
        if name in coordinates and _is_stored_plainly(metadata)
    }
    variables = {}
    for group in columns.large_groups(formats):
        metadata = arrays[group[0]]
        for name, values in columns.read(location, metadata, group, checksums).items():
            variables[name] = metadata["dimension_names"], values
    return variables


def _is_stored_plainly(metadata: Metadata) -> bool:
    return len(metadata["shape"]) == 1 and metadata["attributes"].keys() <= {"_FillValue"}


def _with_original_names(dataset: xr.Dataset) -> xr.Dataset:
    """This undoes `_substitute_folders`."""
    names = {}
    for folder, variable in dataset.variables.items():
        name = variable.attrs.pop(ORIGINAL_NAME, folder)
        if name != folder:
            names[folder] = name
    return dataset.rename_vars(names)
