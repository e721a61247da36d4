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
from jointembed.formats.symmetry import float_type, strict_block
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.space import square_space
from jointembed.runner import Load
from jointembed.store.arrays import open_stack
from jointembed.store.collections import read_collection
from jointembed.store.location import absolute
from jointembed.store.opening import open_store

# A block takes in whole chunks of the caller's array, unless they are larger than this.
_LARGEST_CHUNK_BYTES = 2**28


def as_graphs(graphs: Any, directed: bool | None = None) -> Graphs:
    """A collection from one, a path, an (m, n, n) array, or a list or dict of graphs.

    With `directed`, an edge runs from row to column. If that is not stated, the graphs are
    undirected, unless they are networkx DiGraphs that are not symmetric, or an xarray with the
    attribute `directed`. A collection keeps the kind that it has.

    >>> je.as_graphs(np.arange(18).reshape(2, 3, 3), directed=True)
    <Graphs: 2 dense directed graphs on 3 vertices>
    """
    found = _converted(graphs, directed)
    if directed is not None and found.directed != directed:
        raise InputError(
            f"This collection is {'un' * directed}directed, and keeps its kind. Import its files "
            f"{'with' if directed else 'without'} --directed, or convert its to_xarray()."
        )
    return found


def graphs_for(result: xr.Dataset, graphs: Any) -> Graphs:
    """Graphs to use with a result. Plain arrays are directed if it is; a collection is as it is."""
    return _converted(graphs, True if result.attrs.get("directed") else None)


def _converted(graphs: Any, directed: bool | None) -> Graphs:
    if isinstance(graphs, Graphs):
        return graphs
    if isinstance(graphs, str | os.PathLike):
        return _stored(absolute(graphs), directed)
    if isinstance(graphs, xr.Dataset):
        return _labelled(_only_stack(graphs), directed)
    if isinstance(graphs, xr.DataArray):
        return _labelled(graphs, directed)
    if sp.issparse(graphs) or hasattr(graphs, "adjacency") or not hasattr(graphs, "shape"):
        return _listed(graphs, directed)
    if graphs.ndim == 1 and graphs.dtype == object:
        return _listed(graphs, directed)
    return _stack(graphs, bool(directed))


def _stored(location: str, directed: bool | None) -> Graphs:
    store = open_store(location)
    if store.is_ours:
        return read_collection(store)
    store.check_root()
    return replace(_converted(open_stack(location), directed), path=location, origin=location)


def _listed(graphs: Any, directed: bool | None) -> Graphs:
    from jointembed.formats.lists import from_list

    if sp.issparse(graphs) or hasattr(graphs, "adjacency") or not isinstance(graphs, Iterable):
        raise InputError(
            f"One {type(graphs).__name__} is not a collection. Give a list of graphs, an array "
            "of shape (m, n, n), or the path of a collection."
        )
    if isinstance(graphs, Mapping):
        return from_list(list(graphs.values()), pd.Index(map(str, graphs), name="graph"), directed)
    return from_list(list(graphs), None, directed)


def _only_stack(dataset: xr.Dataset) -> xr.DataArray:
    stacks = [array for array in dataset.data_vars.values() if array.ndim == 3]
    if len(stacks) != 1:
        raise InputError(
            f"The dataset has {len(stacks)} variables of three dimensions, not one. "
            "Give the variable that holds the graphs."
        )
    return stacks[0]


def _labelled(array: xr.DataArray, directed: bool | None) -> Graphs:
    """Coordinates along the graphs are ids and covariates; along the rows, vertices."""
    directed = array.attrs.get("directed") == 1 if directed is None else directed
    if directed and set(array.dims) == {"graph", "row", "col"}:
        array = array.transpose("graph", "row", "col")  # the names tell which way edges run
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
    stack = _stack(array.variable, directed)
    return replace(stack, covariates=tables["graph"], vertices=tables["vertex"])


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 3 or shape[1] != shape[2]:
        last = len(shape) == 3 and shape[0] == shape[1]
        raise InputError(
            f"An array of graphs has the shape (m, n, n), but this has {tuple(shape)}."
            + (" Put the graphs first, with numpy.moveaxis(array, -1, 0)." if last else "")
        )
    parts.check_size(shape[0], shape[1], dense=True)


def _stack(array: Any, directed: bool) -> Graphs:
    _check_shape(array.shape)
    if not isinstance(array.dtype, np.dtype):
        array = np.asarray(array)  # a tensor
    parts.check_numeric(array.dtype)
    m, n, _ = array.shape
    size = graphs_per_block(m, square_space(n, directed))
    if chunks := getattr(array, "chunks", None):
        chunk = int(np.max(chunks[0]))
        if chunk * n * n * array.dtype.itemsize <= _LARGEST_CHUNK_BYTES:
            size = min(chunk * max(size // chunk, 1), m)
    covariates, vertices = unnamed(m, "graph"), unnamed(n, "vertex")
    dtype = float_type(array.dtype).name
    source = partial(_source, array, directed)
    return Graphs(source, square_space(n, directed), covariates, vertices, size, dtype=dtype)


def _source(array: Any, directed: bool, start: int, stop: int) -> Load:
    pack = partial(_pack, directed, start)
    if not isinstance(array, np.ndarray | xr.Variable) and not hasattr(array, "compute"):
        return partial(pack, partial(array.__getitem__, slice(start, stop)))
    piece: Any = array[start:stop]  # a view, or lazy
    if not getattr(piece, "chunks", None):
        return partial(pack, partial(np.asanyarray, piece))
    from jointembed.cluster.arrays import reader

    return partial(pack, reader(piece.data if isinstance(piece, xr.Variable) else piece))


def _pack(directed: bool, first: int, read: Callable[[], np.ndarray]) -> Block:
    try:
        values = read()
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The array cannot be read from graph {first} on: {error}") from error
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float_type(values.dtype)), np.nan)
    return strict_block(parts.Matrices(values, first=first), directed)
