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

from jointembed import schema, sides
from jointembed.errors import InputError, listing
from jointembed.formats import parts
from jointembed.formats.limits import check_shape
from jointembed.formats.lists import (
    BIPARTITE_HINT,
    NAMELESS,
    TIMESERIES_HINT,
    from_list,
    from_timeseries,
    is_network,
)
from jointembed.formats.settings import option_for
from jointembed.formats.symmetry import strict_block
from jointembed.formats.timeseries.signals import TimeAxis
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.space import BipartiteSpace, PairSpace, square_space
from jointembed.runner import Load
from jointembed.store.arrays import open_stack
from jointembed.store.collections import as_of, for_result, read_collection
from jointembed.store.location import absolute
from jointembed.store.opening import open_store

# A block takes in whole chunks of the caller's array, so that each is decoded once. Larger chunks
# than this are split, which repeats work and saves memory.
_LARGEST_CHUNK_BYTES = 2**28


def as_graphs(
    graphs: Any,
    directed: bool | None = None,
    *,
    bipartite: bool | None = None,
    timeseries: bool = False,
    time_axis: TimeAxis | None = None,
) -> Graphs:
    """A collection from graphs in memory, or from a path. Nothing is read or copied yet.

    Parameters
    ----------
    graphs
        A collection or its path; an (m, n, n) NumPy, Dask, Zarr or xarray array; or a list of
        matrices, SciPy sparse arrays, DataFrames or networkx graphs. The keys of a dict of those
        become the ids. An xarray's coordinates become ids, covariates and the vertex table.
    directed
        Whether an edge runs from its row to its column. By default the graphs are undirected,
        unless they are networkx DiGraphs that are not symmetric, or an xarray with the attribute
        `directed`. A collection keeps the kind that it has.
    bipartite
        Whether the rows and the columns are different vertices, such as users and items. An array
        is then (m, rows, columns), and the nodes of a networkx graph need the attribute
        `bipartite`. By default only an xarray with that attribute is taken so.
    timeseries
        Whether each array or DataFrame holds a scan's signals, as (volume, region). Their
        correlations are computed at once, as by `import`, and give the covariate `n_volumes`.
    time_axis
        "rows" or "columns". By default it is the rows, unless labels or lengths show otherwise.

    Returns
    -------
    Graphs
        A lazy collection, which every analysis takes.

    Examples
    --------
    >>> je.as_graphs(np.arange(18).reshape(2, 3, 3), directed=True)
    <Graphs: 2 dense directed graphs on 3 vertices>
    >>> je.as_graphs(np.ones((2, 3, 5)), bipartite=True)
    <Graphs: 2 dense bipartite graphs on 3 × 5 vertices>
    """
    if bipartite not in (None, True, False):
        raise InputError(f"'bipartite' cannot be {bipartite!r}: give True or False.")
    if timeseries and bipartite:
        raise InputError("Time series give square matrices of correlations. Leave out 'bipartite'.")
    if timeseries:
        graphs = from_timeseries(graphs, time_axis)
    elif time_axis:
        raise InputError("'time_axis' goes with timeseries=True. Give that too.")
    kind = None if directed is None else ("undirected", "directed")[bool(directed)]
    if bipartite:
        kind = "bipartite"
    collection = _converted(graphs, kind)
    if collection.bipartite and bipartite is False:
        kind = kind or "undirected"
    elif collection.bipartite:
        kind = None  # an edge between two sides has no direction to keep or to lose
    if kind and collection.space.kind != kind:
        raise InputError(
            f"This collection is {collection.space.kind}, and keeps its kind. Import its files "
            f"{option_for(kind, collection.space.kind)}, or convert its to_xarray()."
        )
    return collection


def graphs_for(result: xr.Dataset, graphs: Any, as_fitted: bool = False) -> Graphs:
    """Graphs to use with a result. Plain arrays are of its kind, and a collection is as it is.

    With `as_fitted`, the result's own collection is without what has been appended since.
    """
    collection = _converted(graphs, _stated_kind(result.attrs))
    if as_fitted:
        collection = as_of(collection, result.attrs.get("source_fingerprint", "")) or collection
    return for_result(collection, result)


def _stated_kind(attrs: Mapping[Any, Any]) -> str | None:
    return next((kind for kind in ("bipartite", "directed") if attrs.get(kind) == 1), None)


def _converted(graphs: Any, kind: str | None) -> Graphs:
    """`kind` is that of a `PairSpace`, or None to go by what the graphs show."""
    if isinstance(graphs, Graphs):
        return graphs
    if isinstance(graphs, str | os.PathLike):
        return _from_path(absolute(graphs), kind)
    if isinstance(graphs, xr.Dataset):
        return _from_xarray(_only_stack(graphs), kind)
    if isinstance(graphs, xr.DataArray):
        return _from_xarray(graphs, kind)
    is_one_graph = sp.issparse(graphs) or is_network(graphs)
    if not is_one_graph and _is_array_of_numbers(graphs):
        return _from_array(graphs, kind)
    if is_one_graph or not isinstance(graphs, Iterable):
        raise InputError(
            f"One {type(graphs).__name__} is not a collection. Give a list of graphs, an array "
            "of shape (m, n, n), or the path of a collection."
        )
    if isinstance(graphs, Mapping):
        return from_list(list(graphs.values()), pd.Index(map(str, graphs), name="graph"), kind)
    return from_list(list(graphs), None, kind)


def _is_array_of_numbers(graphs: Any) -> bool:
    """Not a list, nor an array that only lists objects."""
    return hasattr(graphs, "shape") and not (graphs.ndim == 1 and graphs.dtype == object)


def _from_path(location: str, kind: str | None) -> Graphs:
    """A stored collection, or any Zarr array of graphs."""
    store = open_store(location)
    if store.is_ours:
        return read_collection(store)
    store.check_root()
    return replace(_converted(open_stack(location), kind), path=location, origin=location)


def _only_stack(dataset: xr.Dataset) -> xr.DataArray:
    stacks = [array for array in dataset.data_vars.values() if array.ndim == 3]
    if len(stacks) != 1:
        raise InputError(
            f"The dataset has {len(stacks)} variables of three dimensions, not one. "
            "Give the variable that holds the graphs."
        )
    return stacks[0]


def _from_xarray(array: xr.DataArray, kind: str | None) -> Graphs:
    """Coordinates along the graphs are ids and covariates; along the rows, vertices."""
    kind = kind or _stated_kind(array.attrs)
    if kind in ("directed", "bipartite") and set(array.dims) == {"graph", "row", "col"}:
        array = array.transpose("graph", "row", "col")  # the names tell which way edges run
    elif array.ndim == 3 and "graph" in array.dims:
        array = array.transpose("graph", ...)
    elif (
        array.ndim == 3
        and array.shape[1] == array.shape[0] != array.shape[2]
        and kind != "bipartite"
    ):
        array = array.transpose(array.dims[2], ...)  # the graphs must lie last
    _check_shape(array.shape, kind)

    graph_dim, row_dim, col_dim = map(str, array.dims)
    covariates = _table_along(array, graph_dim).rename_axis("graph")
    if kind == "bipartite":
        graphs = replace(_from_array(array.variable, kind), covariates=covariates)
        return _with_side_tables(graphs, array, row_dim, col_dim)
    if row_dim in array.indexes and col_dim in array.indexes:
        rows, cols = array.indexes[row_dim], array.indexes[col_dim]
        if not rows.equals(cols) and len(set(rows) & set(cols)) == len(rows):
            array = array.sel({col_dim: rows.to_numpy()})  # the columns in the order of the rows
    vertices = _table_along(array, row_dim).rename_axis("vertex")
    return replace(_from_array(array.variable, kind), covariates=covariates, vertices=vertices)


def _with_side_tables(graphs: Graphs, array: xr.DataArray, row_dim: str, col_dim: str) -> Graphs:
    """Bipartite graphs, whose vertices are the coordinates along the array's rows and columns."""
    left, right = _table_along(array, row_dim), _table_along(array, col_dim)
    # Two coordinates cannot have one name, so `to_xarray` ends that of the columns with _.
    right = right.rename(columns={f"{name}_": name for name in left.columns})
    is_named = row_dim in array.indexes or col_dim in array.indexes
    return replace(
        graphs, vertices=sides.joined(left, right), attrs={} if is_named else graphs.attrs
    )


def _table_along(array: xr.DataArray, dim: str) -> pd.DataFrame:
    table = schema.labels(array.to_dataset(name="weights"), dim)
    if not table.index.is_unique:
        repeated = table.index[table.index.duplicated()]
        raise InputError(f"The {dim} labels {listing(repeated)} are repeated.")
    return table


def _check_shape(shape: tuple[int, ...], kind: str | None) -> None:
    if kind == "bipartite" and len(shape) != 3:
        raise InputError(
            "An array of bipartite graphs has the shape (m, rows, columns), but this has "
            f"{tuple(shape)}."
        )
    if len(shape) != 3 or (shape[1] != shape[2] and kind != "bipartite"):
        message = f"An array of graphs has the shape (m, n, n), but this has {tuple(shape)}."
        if len(shape) == 3 and shape[0] == shape[1]:
            message += f" Put the graphs first, with numpy.moveaxis(array, -1, 0). {BIPARTITE_HINT}"
        elif len(shape) == 3:
            message += f" {BIPARTITE_HINT} {TIMESERIES_HINT}"
        raise InputError(message)
    check_shape(shape[0], shape[1:], dense=True)


def _from_array(array: Any, kind: str | None) -> Graphs:
    """From anything of shape (graph, row, col) that can be sliced."""
    _check_shape(array.shape, kind)
    if not isinstance(array.dtype, np.dtype):
        array = np.asarray(array)  # a tensor
    parts.check_numeric(array.dtype)
    n_graphs, n_rows, n_cols = array.shape
    space: PairSpace
    if kind == "bipartite":
        space = BipartiteSpace(n_rows, n_cols)
        vertices = sides.joined(unnamed(n_rows, "vertex"), unnamed(n_cols, "vertex"))
    else:
        space = square_space(n_rows, kind == "directed")
        vertices = unnamed(n_rows, "vertex")
    return Graphs(
        source=partial(_source, array, space),
        space=space,
        covariates=unnamed(n_graphs, "graph"),
        vertices=vertices,
        chunk_size=_block_size(array, space),
        dtype=parts.float_type(array.dtype).name,
        attrs={NAMELESS: 1} if space.bipartite else {},
    )


def _block_size(array: Any, space: PairSpace) -> int:
    """The usual number of graphs, rounded to whole chunks if the array has them."""
    n_graphs, n_rows, n_cols = array.shape
    usual = graphs_per_block(n_graphs, space)
    chunks = getattr(array, "chunks", None)
    if not chunks:
        return usual
    graphs_in_chunk = int(np.max(chunks[0]))  # Zarr gives one size, and Dask that of each chunk
    if graphs_in_chunk * n_rows * n_cols * array.dtype.itemsize > _LARGEST_CHUNK_BYTES:
        return usual
    n_chunks = max(usual // graphs_in_chunk, 1)
    return min(n_chunks * graphs_in_chunk, n_graphs)


def _source(array: Any, space: PairSpace, start: int, stop: int) -> Load:
    return partial(_load_block, _reader(array, start, stop), start, space)


def _reader(array: Any, start: int, stop: int) -> Callable[[], np.ndarray]:
    """A function that reads these graphs, and takes no others along when it goes to a worker."""
    slices_lazily = isinstance(array, np.ndarray | xr.Variable) or hasattr(array, "compute")
    if not slices_lazily:  # slicing a Zarr or HDF5 array reads it
        return partial(array.__getitem__, slice(start, stop))
    graphs: Any = array[start:stop]
    if not getattr(graphs, "chunks", None):
        return partial(np.asanyarray, graphs)
    from jointembed.cluster.arrays import reader  # Dask is slow to import

    return reader(graphs.data if isinstance(graphs, xr.Variable) else graphs)


def _load_block(read: Callable[[], np.ndarray], first: int, space: PairSpace) -> Block:
    try:
        values = read()
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The array cannot be read from graph {first} on: {error}") from error
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(parts.float_type(values.dtype)), np.nan)
    n_left = space.shape[0] if space.bipartite else None
    return strict_block(parts.Matrices(values, n_left=n_left, first=first), space.directed)
