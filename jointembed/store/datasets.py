"""Checksummed Zarr datasets, read so that damage is an error and never a wrong value."""

import json
import os
import re
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import xarray as xr
import zarr
from zarr.abc.store import Store
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from jointembed.errors import InputError, JointEmbedError, StoreError
from jointembed.schema import FORMAT_VERSION
from jointembed.store import columns, journal
from jointembed.store.atomic import recover
from jointembed.store.location import (
    S3_OPTIONS,
    accessing,
    exists,
    is_remote,
    read_if_present,
    resolved,
)
from jointembed.store.root import (
    MANIFEST,
    ROOT,
    TRUE_NAME,
    Checksums,
    Metadata,
    Root,
    check_chunk,
    is_chunk,
)

T = TypeVar("T")

# Every chunk is written, even one of zeros, so that an absent chunk is known to be lost.
WRITE_EVERY_CHUNK: Any = {"write_empty_chunks": True}
_CHUNK_BYTES = 2**25
_NOT_ON_WINDOWS = re.compile(r'[:*?"<>|]|\.$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)
_JSON_ATTRS = {
    **dict.fromkeys(("settings", "embedding_settings", "layout", "simulation"), dict),
    **dict.fromkeys(("history", "events"), dict),
    **dict.fromkeys(("account", "warnings", "axes", "tables"), list),
}
_TEXT_ATTRS = "kind", "source", "source_fingerprint", "fingerprint", "method", "profile"
_PATIENCE = 10  # seconds for which a reader that may not write waits for a writer


class _Checked(WrapperStore):
    """Gives the metadata that the root had, and only the chunks that it names."""

    nodes: Mapping[str, Metadata]
    checksums: Checksums

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        path = key.rpartition("/")[0]
        if not is_chunk(key) and path in self.nodes:
            return prototype.buffer.from_bytes(json.dumps(self.nodes[path]).encode())
        value = await self._store.get(key, prototype, byte_range)
        if is_chunk(key):
            check_chunk(key, None if value is None else value.as_numpy_array(), self.checksums)
        return value


def codecs() -> tuple[BloscCodec, Crc32cCodec]:
    return BloscCodec(cname="lz4", shuffle="bitshuffle"), Crc32cCodec()


def zarr_store(location: str, read_only: bool = False) -> Store:
    if is_remote(location):
        return FsspecStore.from_url(location, storage_options=S3_OPTIONS, read_only=read_only)
    return LocalStore(location, read_only=read_only)


def checked_store(location: str, nodes: Mapping[str, Metadata], checksums: Checksums) -> Store:
    store = _Checked(zarr_store(location, read_only=True))
    store.nodes, store.checksums = nodes, checksums
    return store


@contextmanager
def reading(location: str) -> Iterator[None]:
    """Whatever a decoder raises inside is reported as damage."""
    try:
        with accessing(location):
            yield
    except (JointEmbedError, MemoryError):
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        cause = "a chunk fails its checksum" if "checksum" in cause else cause
        raise damaged(location, cause) from error


def damaged(location: str, cause: str) -> StoreError:
    return StoreError(f"{location} is damaged: {cause}. Restore it from a copy, or make it again.")


def write_dataset(
    dataset: xr.Dataset,
    location: str,
    chunks: Mapping[str, tuple[int, ...]] = {},
    stored: Container[str] = (),
) -> None:
    """Write a dataset, which is not yet complete: `root.seal` comes last.

    An append keeps the `chunks` of some variables, and the folders of those that are `stored`.
    """
    bare = plain_text(dataset).drop_encoding()
    bare.attrs = {}
    shapes = {k: chunks.get(str(k)) or _chunks(v) for k, v in bare.variables.items()}
    for name, folder in _other_folders(bare, stored).items():
        bare = bare.rename_vars({name: folder})
        bare[folder].attrs[TRUE_NAME], shapes[folder] = name, shapes[name]
    coords = {str(name): v for name, v in bare.coords.variables.items() if name not in bare.dims}
    kinds = ((k, (v.dims, v.dtype, shapes[k])) for k, v in coords.items() if _is_column(v))
    wide = {first: rest for first, *rest in columns.alike(kinds)}
    bare = bare.drop_vars([name for names in wide.values() for name in names])
    encoding = {
        name: {"compressors": codecs(), "chunks": shapes[name], **date_encoding(variable)}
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


def date_encoding(variable: xr.Variable) -> dict[str, str]:
    """xarray would choose units to suit the dates, and so other ones after an append."""
    if variable.dtype.kind != "M":
        return {}
    dates = variable.values[~np.isnat(variable.values)]
    unit = "micro" if (dates == dates.astype("M8[us]")).all() else "nano"
    return {"units": f"{unit}seconds since 1970-01-01", "dtype": "int64"}


def _other_folders(dataset: xr.Dataset, stored: Container[str]) -> dict[str, str]:
    """For the variables whose names will not do: macOS and Windows take `Age` for `age`."""
    names = list(map(str, dataset.variables))
    labels = {name for name in names if name in dataset.coords and name not in dataset.dims}
    taken, folders = {MANIFEST, ROOT, "weights", "edges"}, {}
    reserved = {name.casefold() for name in names}
    for name in sorted(names, key=lambda name: (name in labels, name not in stored)):
        folder = _NOT_ON_WINDOWS.sub("_", name) if os.name == "nt" else name
        while folder.casefold() in taken or (folder != name and folder.casefold() in reserved):
            folder += "_"
        taken.add(folder.casefold())
        if folder != name:
            folders[name] = folder
    return folders


def _is_column(variable: xr.Variable) -> bool:
    """Whether xarray would store it as it is."""
    return variable.ndim == 1 and variable.dtype.kind in "fiuO" and not variable.attrs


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


def check_attributes(attrs: dict[str, Any], location: str) -> None:
    """Refuse a later format, and attributes that no release wrote."""
    with reading(location):
        if attrs["format_version"] > FORMAT_VERSION:
            raise StoreError(
                f"{location} has format version {attrs['format_version']}, and this jointembed "
                f"reads up to {FORMAT_VERSION}. Upgrade jointembed."
            )
        sound = {k: isinstance(attrs.get(k, ""), str) for k in _TEXT_ATTRS}
        sound["directed"] = attrs.get("directed", 0) in (0, 1)
        for name in attrs.keys() & _JSON_ATTRS:
            sound[name] = isinstance(json.loads(attrs[name]), _JSON_ATTRS[name])
        require_sound(sound)


def require_sound(attributes: dict[str, bool]) -> None:
    """For attributes that no digest may vouch for. Call it in `reading`."""
    for name in (name for name, is_sound in attributes.items() if not is_sound):
        raise ValueError(f"its attribute {name} has been changed")


def require_present(location: str) -> Root | None:
    """The root of the store at a location, if it is one."""
    root = recover(location)
    if root and root.is_placeholder and has_changed(location, root.state):
        return require_present(location)
    if not root and not exists(location):
        root = recover(location)  # it may have been between a writer's two renames
        if not root and not exists(location):
            raise InputError(f"{location} does not exist.")
    return root


def checked_root(location: str) -> Root:
    """The root of a store that this version can read."""
    root = require_present(location)
    if not (root and root.is_ours):
        check_root_is_whole(location, root)
        raise StoreError(
            f"{location} is not a jointembed collection or result, or it is only half written. "
            "Graph files become a collection through `jointembed import`."
        )
    check_attributes(root.attrs, location)
    check_root_is_whole(location, root)
    return root


def check_root_is_whole(location: str, root: Root | None) -> None:
    """A store that has a manifest is ours, whatever has become of its root."""
    if root and root.is_unaltered:
        return
    has_manifest = root and MANIFEST in root.nodes
    if has_manifest or read_if_present(f"{location}/{MANIFEST}/{ROOT}") is not None:
        raise damaged(location, f"its {ROOT} has been {'changed' if root else 'lost'}")


def consistently(location: str, read: Callable[[Root], T]) -> T:
    """`read` a store, and again if that failed because it was being written."""
    while True:
        root = checked_root(location)
        try:
            with reading(location):
                found = read(root)
            if root.manifest or not has_changed(location, root.state):
                return found
        except StoreError:
            if not has_changed(location, root.state):
                raise


def has_changed(location: str, state: str) -> bool:
    """Whether a store has left this state, once any write that is under way has ended."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        pending = journal.pending_draft(resolved(location))
        root = recover(location)
        if not root or root.state != state:
            return True
        if not pending:
            return False
        time.sleep(0.1)
    raise StoreError(
        f"{location} is being written, or that was cut short. Try again, or have someone who may "
        "write there run `jointembed info` on it, which completes the write."
    )


def read_dataset(location: str, root: Root, without: tuple[str, ...] = ()) -> xr.Dataset:
    """Load a dataset into memory, apart from the variables in `without`. Call it in `reading`."""
    arrays = {k: v for k, v in root.nodes.items() if "/" not in k and v["node_type"] != "group"}
    listed = [
        each.get("attributes", {}).get("coordinates", "")
        for each in (root.document, *arrays.values())
    ]
    coords = {name for names in listed for name in names.split()}
    kinds = ((k, json.dumps(v)) for k, v in arrays.items() if k in coords and _is_stored_column(v))
    wide: dict[str, tuple] = {}
    for names in columns.alike(kinds):
        metadata, *_ = [arrays.pop(name) for name in names]
        found = columns.read(location, metadata, names, root.checksums)
        wide |= {name: (metadata["dimension_names"], values) for name, values in found.items()}
    listing = root.document["consolidated_metadata"] | {"metadata": arrays}
    nodes = {"": root.document | {"consolidated_metadata": listing}}
    store = checked_store(location, nodes, root.checksums)
    options: dict[str, Any] = {"consolidated": True, "zarr_format": 3, "drop_variables": without}
    dataset = xr.open_zarr(store, chunks=None, **options).load()
    dataset = plain_text(dataset).drop_encoding().assign_coords(wide)
    dataset = dataset.set_coords(coords & dataset.data_vars.keys())  # a variable `without` listed
    renamed = {k: v.attrs.pop(TRUE_NAME, k) for k, v in dataset.variables.items()}
    return dataset.rename_vars({k: name for k, name in renamed.items() if name != k})


def _is_stored_column(metadata: Metadata) -> bool:
    return len(metadata["shape"]) == 1 and metadata["attributes"].keys() <= {"_FillValue"}


def _chunks(variable: xr.Variable) -> tuple[int, ...]:
    shape = [max(size, 1) for size in variable.shape]
    if shape:
        row_bytes = 8 * int(np.prod(shape[1:]))
        shape[0] = min(shape[0], max(1, _CHUNK_BYTES // row_bytes))
    return tuple(shape)
