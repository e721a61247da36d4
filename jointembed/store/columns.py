"""A wide table's columns, written and read together.

Each column is an array of its own, for which Zarr and xarray take milliseconds. But a column's
chunks have the same bytes as those of one row of a two-dimensional array. So Zarr encodes such an
array in memory, and the chunks are only copied.
"""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import zarr
from zarr.core.buffer import cpu
from zarr.storage import MemoryStore

from jointembed.store.location import filesystem
from jointembed.store.root import ROOT, Checksums, Metadata, check_chunk, chunk_shape

# Smaller groups are left to xarray. A lower limit saves a little time on narrow tables, which then
# also take this less usual way.
_FEWEST_IN_GROUP = 16


def large_groups(formats: Mapping[str, Hashable]) -> list[list[str]]:
    """Given how each column is stored: the groups of those stored alike, if they have enough."""
    groups = defaultdict(list)
    for name, stored_as in formats.items():
        groups[stored_as].append(name)
    return [names for names in groups.values() if len(names) >= _FEWEST_IN_GROUP]


def write(location: str, template: str, columns: dict[str, np.ndarray]) -> None:
    """Store the `columns` with the metadata of the stored array `template`."""
    fs, folder = filesystem(location)
    encoded_metadata = fs.cat_file(f"{folder}/{template}/{ROOT}")
    metadata = json.loads(encoded_metadata)
    memory: dict[str, Any] = {}
    stack = _stack_in(memory, metadata, len(columns))
    stack.with_config({"write_empty_chunks": True})[:] = np.array(list(columns.values()))
    files = {f"{folder}/{name}/{ROOT}": encoded_metadata for name in columns}
    for key, path in _stored_paths(metadata, list(columns)).items():
        files[f"{folder}/{path}"] = memory[key].to_bytes()
    fs.pipe(files)


def read(
    location: str, metadata: Metadata, names: list[str], checksums: Checksums
) -> dict[str, np.ndarray]:
    """Columns that all have this `metadata`."""
    fs, folder = filesystem(location)
    paths = _stored_paths(metadata, names)
    files = [f"{folder}/{path}" for path in paths.values()]
    contents = fs.cat_ranges(files, None, None, on_error="return")
    memory = {}
    for (key, path), content in zip(paths.items(), contents, strict=True):
        is_missing = isinstance(content, FileNotFoundError)
        if isinstance(content, Exception) and not is_missing:
            raise content
        check_chunk(path, None if is_missing else content, checksums)
        memory[key] = cpu.Buffer.from_bytes(content)
    values = np.asarray(_stack_in(memory, metadata, len(names))[:])
    if values.dtype.kind == "T":  # see `datasets.plain_text`
        values = values.astype(object)
    return dict(zip(names, values, strict=True))


def _stored_paths(metadata: Metadata, names: list[str]) -> dict[str, str]:
    """For each chunk of the two-dimensional array, its path in the store."""
    n_chunks = math.ceil(metadata["shape"][0] / chunk_shape(metadata)[0])
    return {
        f"c/{row}/{k}": f"{name}/c/{k}" for row, name in enumerate(names) for k in range(n_chunks)
    }


def _stack_in(memory: dict[str, Any], metadata: Metadata, n_columns: int) -> Any:
    """The two-dimensional array, with a row for each column, whose chunks are in `memory`."""
    grid = {"name": "regular", "configuration": {"chunk_shape": [1, *chunk_shape(metadata)]}}
    shape = [n_columns, *metadata["shape"]]
    stacked = metadata | {"shape": shape, "chunk_grid": grid, "dimension_names": None}
    memory[ROOT] = cpu.Buffer.from_bytes(json.dumps(stacked).encode())
    return zarr.open_array(MemoryStore(memory), zarr_format=3)
