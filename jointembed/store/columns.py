"""A wide table's columns, written and read together.

Each column is an array of its own, for which Zarr and xarray take milliseconds. But a column's
chunks have the same bytes as those of one row of a two-dimensional array. So Zarr encodes such an
array in memory, and the chunks are only copied.
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import zarr
from zarr.core.buffer import cpu
from zarr.storage import MemoryStore

from jointembed.store.location import filesystem
from jointembed.store.root import Checksums, Metadata, check_chunk, chunk_shape

_FEWEST = 16


def alike(kinds: Iterable[tuple[str, Hashable]]) -> list[list[str]]:
    """The names of each kind that has enough to be worth it."""
    names = defaultdict(list)
    for name, kind in kinds:
        names[kind].append(name)
    return [each for each in names.values() if len(each) >= _FEWEST]


def write(location: str, model: str, columns: dict[str, np.ndarray]) -> None:
    """Store the `columns` with the metadata of the stored array `model`."""
    fs, root = filesystem(location)
    metadata, chunks = fs.cat_file(f"{root}/{model}/zarr.json"), dict[str, Any]()
    stack = _stack(json.loads(metadata), len(columns), chunks)
    stack.with_config({"write_empty_chunks": True})[:] = np.array(list(columns.values()))
    files = {f"{root}/{name}/zarr.json": metadata for name in columns}
    for key, path in _paths(json.loads(metadata), list(columns)).items():
        files[f"{root}/{path}"] = chunks[key].to_bytes()
    fs.pipe(files)


def read(
    location: str, metadata: Metadata, names: list[str], checksums: Checksums
) -> dict[str, np.ndarray]:
    """Columns that all have this `metadata`."""
    fs, root = filesystem(location)
    paths, chunks = _paths(metadata, names), {}
    whole = [f"{root}/{path}" for path in paths.values()]
    contents = fs.cat_ranges(whole, None, None, on_error="return")
    for (key, path), content in zip(paths.items(), contents, strict=True):
        if isinstance(content, Exception) and not isinstance(content, FileNotFoundError):
            raise content
        check_chunk(path, None if isinstance(content, Exception) else content, checksums)
        chunks[key] = cpu.Buffer.from_bytes(content)
    values = np.asarray(_stack(metadata, len(names), chunks)[:])
    return dict(
        zip(names, values.astype(object) if values.dtype.kind == "T" else values, strict=True)
    )


def _paths(metadata: Metadata, names: list[str]) -> dict[str, str]:
    """Where each chunk of the two-dimensional array is stored."""
    numbers = range(-(-metadata["shape"][0] // chunk_shape(metadata)[0]))
    return {f"c/{at}/{k}": f"{name}/c/{k}" for at, name in enumerate(names) for k in numbers}


def _stack(metadata: Metadata, count: int, chunks: dict[str, Any]) -> Any:
    grid = {"name": "regular", "configuration": {"chunk_shape": [1, *chunk_shape(metadata)]}}
    shape = [count, *metadata["shape"]]
    stacked = metadata | {"shape": shape, "chunk_grid": grid, "dimension_names": None}
    chunks["zarr.json"] = cpu.Buffer.from_bytes(json.dumps(stacked).encode())
    return zarr.open_array(MemoryStore(chunks), zarr_format=3)
