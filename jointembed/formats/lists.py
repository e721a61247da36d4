"""A collection from a list of matrices, SciPy sparse arrays, data frames or networkx graphs."""

import os
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from jointembed.errors import InputError
from jointembed.formats import parts, vertices
from jointembed.formats.assembly import Assembly, Run, is_sparse
from jointembed.formats.survey import VertexSet
from jointembed.formats.symmetry import AsymmetryError, as_block, float_type, strict_block
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.space import square_space
from jointembed.runner import Load


def from_list(items: list[Any], ids: pd.Index | None, directed: bool | None) -> Graphs:
    parts.check_size(len(items), 1, dense=False)
    if isinstance(items[0], str | os.PathLike):
        raise InputError("A list of files becomes a collection through `import_graphs`.")
    table = unnamed(len(items), "graph") if ids is None else pd.DataFrame(index=ids)
    items = [
        item if _is_network(item) or hasattr(item, "toarray") else _matrix(item) for item in items
    ]
    holders: dict[VertexSet, str] = {}
    known: dict[VertexSet, VertexSet] = {}
    sets = []
    for id_, item in zip(table.index, items, strict=True):
        found = _vertices(item, id_)
        sets.append(known.setdefault(found, found))
        holders.setdefault(found, f"Graph {id_}")
    alignment = vertices.inferred(holders, Counter(sets))
    positions = {found: alignment.positions(found) for found in holders}
    directed = any(map(_has_directions, items)) if directed is None else directed
    runs = [
        Run(1, partial(_source, item, id_, directed), positions[found])
        for id_, item, found in zip(table.index, items, sets, strict=True)
    ]
    m, n = len(items), len(alignment.table)
    entries = sum(_entries(item, directed) for item in items)
    n_edges = entries if is_sparse("auto", m, n, entries, directed) else None
    types = {getattr(item, "dtype", np.dtype(float)) for item in items}
    return Graphs(
        source=Assembly(runs, n, n_edges is not None),
        covariates=table,
        vertices=alignment.table,
        chunk_size=graphs_per_block(m, square_space(n, directed), n_edges),
        n_edges=n_edges,
        dtype=float_type(np.result_type(*types)).name,
        space=square_space(n, directed),
    )


def _is_network(item: Any) -> bool:
    return hasattr(item, "adjacency")


def _has_directions(item: Any) -> bool:
    """Whether it is a networkx DiGraph whose edges do not all come back with their weights."""
    if not (_is_network(item) and item.is_directed()):
        return False
    try:
        as_block(parts.from_network(item, "weight"), directed=False)
    except InputError as error:  # any other is raised again, with the graph's id, when it is read
        return isinstance(error, AsymmetryError)
    return False


def _matrix(item: Any) -> Any:
    if not isinstance(item, pd.DataFrame):
        return np.asanyarray(item)
    return item[item.index] if set(item.index) == set(item.columns) else item


def _vertices(item: Any, id_: Any) -> VertexSet:
    if _is_network(item):
        labels = item.nodes
    elif item.ndim != 2 or item.shape[0] != item.shape[1]:
        raise InputError(f"A graph is a square matrix, but graph {id_} has the shape {item.shape}.")
    elif isinstance(item, pd.DataFrame):
        labels = item.columns
    else:
        parts.check_numeric(item.dtype)
        return VertexSet(item.shape[0], None, True)
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise InputError(f"In graph {id_}, two vertices have the same name. Rename one.")
    return VertexSet(len(names), names, True)


def _entries(item: Any, directed: bool) -> int:
    """About how many pairs have a weight."""
    if _is_network(item):
        return item.number_of_edges() * (1 + (directed and not item.is_directed()))
    return (item.nnz if sp.issparse(item) else item.size) // (1 if directed else 2) + 1


def _source(item: Any, id_: Any, directed: bool, start: int, stop: int) -> Load:
    return partial(_block, item, id_, directed)


def _block(item: Any, id_: Any, directed: bool) -> Block:
    if _is_network(item):
        return strict_block(parts.from_network(item, "weight", ids=[id_]), directed)
    if np.ma.isMaskedArray(item):
        item = np.ma.filled(item.astype(float), np.nan)
    matrix = item.to_numpy() if isinstance(item, pd.DataFrame) else item
    return strict_block(parts.one_graph(matrix, ids=[id_]), directed)
