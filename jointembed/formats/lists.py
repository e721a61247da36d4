"""A collection from a list of matrices, SciPy sparse arrays, data frames or networkx graphs."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from jointembed import sides
from jointembed.errors import InputError, warn
from jointembed.formats import bipartite, networks, numbering, parts, vertices
from jointembed.formats.assembly import Assembly, GraphRun, choose_sparse
from jointembed.formats.limits import check_size
from jointembed.formats.merging import AsymmetryError
from jointembed.formats.symmetry import as_block, strict_block
from jointembed.formats.timeseries import signals
from jointembed.formats.vertices import VertexSet
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import Block
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.space import PairSpace, square_space
from jointembed.runner import Load

TIMESERIES_HINT = "If these are time series, give je.as_graphs(arrays, timeseries=True)."
BIPARTITE_HINT = (
    "If the rows and columns are different vertices, give je.as_graphs(graphs, bipartite=True)."
)
# The attribute of bipartite graphs whose vertices' names only count the rows and the columns.
NAMELESS = "nameless"


def from_list(items: list[Any], ids: pd.Index | None, kind: str | None) -> Graphs:
    """A lazy collection with a graph for each item. Named vertices are matched by their names.

    `kind` is that of a `PairSpace`. If it is None, the graphs are directed if some networkx
    DiGraph is not symmetric.
    """
    check_size(len(items), 1, dense=False)
    if isinstance(items[0], str | os.PathLike):
        raise InputError("A list of files becomes a collection through `import_graphs`.")
    table = unnamed(len(items), "graph") if ids is None else pd.DataFrame(index=ids)
    two_sided = kind == "bipartite"
    items = [_as_graph(item, two_sided) for item in items]

    vertex_sets = []
    distinct: dict[VertexSet, VertexSet] = {}  # so that equal sets share their memory
    origins: dict[VertexSet, str] = {}
    for id_, item in zip(table.index, items, strict=True):
        vertex_set = _two_sides(item, id_) if two_sided else _vertices(item, id_)
        vertex_sets.append(distinct.setdefault(vertex_set, vertex_set))
        origins.setdefault(vertex_set, f"Graph {id_}")
    space: PairSpace
    if two_sided:
        alignment = bipartite.of_files(origins)
        space = bipartite.space_of(alignment.table)
    else:
        aligned = numbering.aligned_by_position(origins)
        vertex_sets = [aligned.get(each, each) for each in vertex_sets]
        origins = {aligned.get(each, each): origin for each, origin in origins.items()}
        alignment = vertices.inferred(origins)
        directed = kind == "directed" if kind else any(map(_has_directions, items))
        space = square_space(len(alignment.table), directed)
    positions = {vertex_set: alignment.positions(vertex_set) for vertex_set in origins}

    runs = [
        GraphRun(1, partial(_source, item, id_, space), positions[vertex_set])
        for id_, item, vertex_set in zip(table.index, items, vertex_sets, strict=True)
    ]
    n_weights = sum(_estimated_weights(item, space) for item in items)
    sparse = choose_sparse("auto", len(items), space, n_weights)
    n_edges = n_weights if sparse else None
    dtypes = {getattr(item, "dtype", np.dtype(float)) for item in items}
    return Graphs(
        source=Assembly(runs, space, sparse),
        space=space,
        covariates=table,
        vertices=alignment.table,
        chunk_size=graphs_per_block(len(items), space, n_edges),
        n_edges=n_edges,
        dtype=parts.float_type(np.result_type(*dtypes)).name,
        attrs={NAMELESS: 1} if two_sided and not alignment.position_of else {},
    )


def from_timeseries(scans: Any, time_axis: str | None) -> Graphs:
    """The correlation matrices of a list, a dict or a stack of tables of signals."""
    if time_axis not in (None, "rows", "columns"):
        raise InputError(f"'time_axis' cannot be {time_axis!r}: give 'rows' or 'columns'.")
    if isinstance(scans, str | os.PathLike | pd.DataFrame) or not isinstance(scans, Iterable):
        raise InputError("Give a list with a table for each scan, or use `import_graphs` on files.")
    ids = pd.Index(map(str, scans), name="graph") if isinstance(scans, Mapping) else None
    tables = [_signals(scan) for scan in (scans.values() if isinstance(scans, Mapping) else scans)]
    check_size(len(tables), 1, dense=False)
    axis: Any = time_axis or _time_axis(tables)
    found = [signals.correlations(table, axis) for table in tables]
    for id_, part in zip(range(len(found)) if ids is None else ids, found, strict=True):
        for warning in part.warnings:
            warn(f"Scan {id_}: {warning}.")

    # A region that only some tables have is missing in the others.
    regions = list(dict.fromkeys(name for part in found for name in part.names or ()))
    matrices: list[Any] = []
    for part in found:
        matrix = pd.DataFrame(part.values[0], part.names, part.names)
        matrices.append(matrix.reindex(regions, columns=regions) if part.names else part.values[0])
    graphs = from_list(matrices, ids, "undirected")
    n_volumes = np.concatenate([part.covariates[signals.VOLUMES] for part in found])
    return replace(graphs, covariates=graphs.covariates.assign(**{signals.VOLUMES: n_volumes}))


def _time_axis(tables: list[signals.Signals]) -> signals.TimeAxis:
    """The rows, unless the tables' labels or lengths show that it is the columns."""
    first, shapes = tables[0], [each.values.shape for each in tables]
    if signals.name_regions(first.row_names) != signals.name_regions(first.column_names):
        return "columns" if signals.name_regions(first.row_names) else "rows"
    if len({n_columns for _, n_columns in shapes}) == 1:
        return "rows"
    if axis := signals.time_axis_of(shapes):
        return axis
    raise InputError(
        f"With {signals.shapes_in_words(shapes)}, time may run along either axis. Give "
        "time_axis='rows' or time_axis='columns'."
    )


def _signals(scan: Any) -> signals.Signals:
    values = np.ma.filled(scan.astype(float), np.nan) if np.ma.isMaskedArray(scan) else scan
    values = np.asarray(values)
    signals.check_table(values)
    if not isinstance(scan, pd.DataFrame):
        return signals.Signals(values)
    rows, columns = (
        None if isinstance(labels, pd.RangeIndex) else labels.astype(str).tolist()
        for labels in scan.axes
    )
    return signals.Signals(values, rows, columns)


def is_network(item: Any) -> bool:
    """Whether it is a networkx graph, told without importing networkx."""
    return hasattr(item, "adjacency")


def _as_graph(item: Any, two_sided: bool) -> Any:
    """A networkx graph, a sparse array, a DataFrame or else a NumPy array."""
    if is_network(item) or hasattr(item, "toarray"):
        return item
    if not isinstance(item, pd.DataFrame):
        return np.asanyarray(item)
    if not two_sided and set(item.index) == set(item.columns) and list(item) != list(item.index):
        return item[item.index]  # the columns in the order of the rows
    return item


def _has_directions(item: Any) -> bool:
    """Whether it is a networkx DiGraph whose edges do not all come back with their weights."""
    if not (is_network(item) and item.is_directed()):
        return False
    try:
        as_block(parts.from_network(item, "weight"), directed=False)
    except InputError as error:  # any other is raised again, with the graph's id, when it is read
        return isinstance(error, AsymmetryError)
    return False


def _vertices(item: Any, id_: Any) -> VertexSet:
    if is_network(item):
        labels = item.nodes
    elif item.ndim != 2 or item.shape[0] != item.shape[1]:
        raise InputError(
            f"A graph is a square matrix, but graph {id_} has the shape {item.shape}. "
            f"{BIPARTITE_HINT} {TIMESERIES_HINT}"
        )
    elif isinstance(item, pd.DataFrame):
        labels = item.columns
    else:
        parts.check_numeric(item.dtype)
        return VertexSet(item.shape[0], names=None, complete=True)
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise InputError(f"In graph {id_}, two vertices have the same name. Rename one.")
    # Only pandas' own labels are taken for positions, as there is no option to overrule that.
    return VertexSet(len(names), names, complete=True, of_matrix=isinstance(labels, pd.RangeIndex))


def _two_sides(item: Any, id_: Any) -> VertexSet:
    """As `_vertices`, for a bipartite graph."""
    if is_network(item):
        part = _two_sided_network(item, id_)
        names, n_left = tuple(part.names or ()), part.n_left
    elif item.ndim != 2:
        raise InputError(f"A graph is a matrix, but graph {id_} has the shape {item.shape}.")
    elif isinstance(item, pd.DataFrame):
        rows, cols = (
            sides.names_of(sides.LEFT, item.index),
            sides.names_of(sides.RIGHT, item.columns),
        )
        names, n_left = (*rows, *cols), len(rows)
    else:
        parts.check_numeric(item.dtype)
        return VertexSet(sum(item.shape), names=None, complete=True, n_left=item.shape[0])
    if len(set(names)) < len(names):
        raise InputError(f"In graph {id_}, two vertices of a side have the same name. Rename one.")
    return VertexSet(len(names), names, complete=True, n_left=n_left)


def _two_sided_network(network: Any, id_: Any) -> parts.Edges:
    attributes = {
        name: [value for _, value in network.nodes(data=name)] for name in networks.SIDE_ATTRIBUTES
    }
    return networks.with_two_sides(parts.from_network(network, "weight", ids=[id_]), attributes)


def _estimated_weights(item: Any, space: PairSpace) -> int:
    """About how many pairs have a weight, without reading them."""
    if is_network(item):
        runs_both_ways = space.directed and not item.is_directed()
        return 2 * item.number_of_edges() if runs_both_ways else item.number_of_edges()
    n_entries = item.nnz if sp.issparse(item) else item.size
    n_pairs = n_entries // 2 if space.symmetric else n_entries
    return n_pairs + 1


def _source(item: Any, id_: Any, space: PairSpace, start: int, stop: int) -> Load:
    """The `Source` of a run of one graph, which has only one range to give."""
    return partial(_block, item, id_, space)


def _block(item: Any, id_: Any, space: PairSpace) -> Block:
    """The item's graph on its own vertices, of the kind that the collection's `space` has."""
    if is_network(item) and space.bipartite:
        return strict_block(_two_sided_network(item, id_), space.directed)
    if is_network(item):
        return strict_block(parts.from_network(item, "weight", ids=[id_]), space.directed)
    if np.ma.isMaskedArray(item):
        item = np.ma.filled(item.astype(float), np.nan)
    matrix = item.to_numpy() if isinstance(item, pd.DataFrame) else item
    return strict_block(parts.one_graph(matrix, space.bipartite, ids=[id_]), space.directed)
