"""A wide table's columns, written and read together.

Each column is an array of its own, for which Zarr and xarray take milliseconds. But a column's one
chunk has the same bytes as a row of a two-dimensional array with a chunk for each row. So Zarr
encodes such an array in memory, and the chunks are only copied.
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
    files = {}
    for at, name in enumerate(columns):
        files[f"{root}/{name}/zarr.json"] = metadata
        files[f"{root}/{name}/c/0"] = chunks[f"c/{at}/0"].to_bytes()
    fs.pipe(files)


def read(location: str, metadata: dict[str, Any], names: list[str]) -> dict[str, np.ndarray]:
    """Columns of one chunk each, which all have this `metadata`."""
    fs, root = filesystem(location)
    paths, chunks = [f"{root}/{name}/c/0" for name in names], {}
    for at, content in enumerate(fs.cat_ranges(paths, None, None, on_error="return")):
        if isinstance(content, FileNotFoundError):
            raise LookupError(f"its chunk {names[at]}/c/0 is missing")
        if isinstance(content, Exception):
            raise content
        chunks[f"c/{at}/0"] = cpu.Buffer.from_bytes(content)
    values = np.asarray(_stack(metadata, len(names), chunks)[:])
    return dict(
        zip(names, values.astype(object) if values.dtype.kind == "T" else values, strict=True)
    )


def _stack(metadata: dict[str, Any], count: int, chunks: dict[str, Any]) -> Any:
    [size] = metadata["shape"]
    grid = {"name": "regular", "configuration": {"chunk_shape": [1, size]}}
    stacked = metadata | {"shape": [count, size], "chunk_grid": grid, "dimension_names": None}
    chunks["zarr.json"] = cpu.Buffer.from_bytes(json.dumps(stacked).encode())
    return zarr.open_array(MemoryStore(chunks), zarr_format=3)
