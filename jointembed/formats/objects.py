"""Collections from whatever a Python caller has. Nothing is read or copied until a pass."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import xarray as xr

from jointembed import schema
from jointembed.errors import InputError, listing
from jointembed.formats import parts
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block, graphs_per_block
from jointembed.graphs.symmetry import float_type, strictly_undirected
from jointembed.runner import Load
from jointembed.store.arrays import open_stack
from jointembed.store.collections import open_collection
from jointembed.store.datasets import check_root_is_whole, require_present
from jointembed.store.location import absolute

# A block takes in whole chunks of the caller's array, unless they are larger than this.
_LARGEST_CHUNK_BYTES = 2**28


def as_graphs(graphs: Any) -> Graphs:
    """A collection from one, a path, an (m, n, n) array, or a list or dict of graphs."""
    if isinstance(graphs, Graphs):
        return graphs
    if isinstance(graphs, str | os.PathLike):
        return _stored(absolute(graphs))
    if isinstance(graphs, xr.Dataset):
        return _labelled(_only_stack(graphs))
    if isinstance(graphs, xr.DataArray):
        return _labelled(graphs)
    if sp.issparse(graphs) or hasattr(graphs, "adjacency") or not hasattr(graphs, "shape"):
        return _listed(graphs)
    return _listed(graphs) if graphs.ndim == 1 and graphs.dtype == object else _stack(graphs)


def _stored(location: str) -> Graphs:
    root = require_present(location)
    if root and root.is_ours:
        return open_collection(location)
    check_root_is_whole(location, root)
    return replace(as_graphs(open_stack(location)), path=location, origin=location)


def _listed(graphs: Any) -> Graphs:
    from jointembed.formats.lists import from_list

    if sp.issparse(graphs) or hasattr(graphs, "adjacency") or not isinstance(graphs, Iterable):
        raise InputError(
            f"One {type(graphs).__name__} is not a collection. Give a list of graphs, an array "
            "of shape (m, n, n), or the path of a collection."
        )
    if isinstance(graphs, Mapping):
        return from_list(list(graphs.values()), pd.Index(map(str, graphs), name="graph"))
    return from_list(list(graphs), None)


def _only_stack(dataset: xr.Dataset) -> xr.DataArray:
    stacks = [array for array in dataset.data_vars.values() if array.ndim == 3]
    if len(stacks) != 1:
        raise InputError(
            f"The dataset has {len(stacks)} variables of three dimensions, not one. "
            "Give the variable that holds the graphs."
        )
    return stacks[0]


def _labelled(array: xr.DataArray) -> Graphs:
    """Coordinates along the graphs are ids and covariates; along the rows, vertices."""
    if array.ndim == 3 and ("graph" in array.dims or array.shape[1] != array.shape[2]):
        array = array.transpose("graph" if "graph" in array.dims else array.dims[2], ...)
    _check_shape(array.shape)
    graph, row, col = map(str, array.dims)
    if row in array.indexes and col in array.indexes:
        rows, cols = array.indexes[row], array.indexes[col]
        if not rows.equals(cols) and len(set(rows) & set(cols)) == len(rows):
            array = array.sel({col: rows.to_numpy()})
    tables = {}
    for dim, role in ((graph, "graph"), (row, "vertex")):
        tables[role] = schema.labels(array.to_dataset(name="weights"), dim).rename_axis(role)
        if not (index := tables[role].index).is_unique:
            raise InputError(f"The {dim} labels {listing(index[index.duplicated()])} are repeated.")
    return replace(_stack(array.variable), covariates=tables["graph"], vertices=tables["vertex"])


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 3 or shape[1] != shape[2]:
        last = len(shape) == 3 and shape[0] == shape[1]
        raise InputError(
            f"An array of graphs has the shape (m, n, n), but this has {tuple(shape)}."
            + (" Put the graphs first, with numpy.moveaxis(array, -1, 0)." if last else "")
        )
    parts.check_size(shape[0], shape[1], dense=True)


def _stack(array: Any) -> Graphs:
    _check_shape(array.shape)
    if not isinstance(array.dtype, np.dtype):
        array = np.asarray(array)  # a tensor
    parts.check_numeric(array.dtype)
    m, n, _ = array.shape
    size = graphs_per_block(m, n)
    if chunks := getattr(array, "chunks", None):
        chunk = int(np.max(chunks[0]))
        if chunk * n * n * array.dtype.itemsize <= _LARGEST_CHUNK_BYTES:
            size = min(chunk * max(size // chunk, 1), m)
    covariates, vertices = unnamed(m, "graph"), unnamed(n, "vertex")
    dtype = float_type(array.dtype).name
    return Graphs(partial(_source, array), covariates, vertices, size, dtype=dtype)


def _source(array: Any, start: int, stop: int) -> Load:
    if not isinstance(array, np.ndarray | xr.Variable) and not hasattr(array, "compute"):
        return partial(_pack, partial(array.__getitem__, slice(start, stop)), start)
    piece: Any = array[start:stop]  # a view, or lazy
    if not getattr(piece, "chunks", None):
        return partial(_pack, partial(np.asanyarray, piece), start)
    from jointembed.cluster.arrays import reader

    return partial(_pack, reader(piece.data if isinstance(piece, xr.Variable) else piece), start)


def _pack(read: Callable[[], np.ndarray], first: int) -> Block:
    try:
        values = read()
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The array cannot be read from graph {first} on: {error}") from error
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float_type(values.dtype)), np.nan)
    return strictly_undirected(parts.Matrices(values, first=first))
