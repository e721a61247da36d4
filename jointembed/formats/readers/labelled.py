"""netCDF files and xarray's Zarr stores, whose arrays have named dimensions.

xarray applies their scales and their marks of missing values. A variable along the graphs'
dimension gives ids or a covariate, and one along the rows gives vertex names or an attribute.
"""

import re
from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import netcdf, parts
from jointembed.formats.delimited import graphs as delimited
from jointembed.formats.delimited import headings
from jointembed.formats.limits import check_shape
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.readers import labels, stacks
from jointembed.formats.readers.labels import ArrayLabels
from jointembed.formats.settings import BIPARTITE_HINT, ImportOptions
from jointembed.formats.text import plain_name

_GRAPH_DIMENSION = re.compile(r"graph|sub|particip|patient|scan|session|time|layer", re.IGNORECASE)
_TIME_DIMENSION = re.compile(r"(time|timepoint|t|tr|volume|frame)s?", re.IGNORECASE)
_ROW_DIMENSION = re.compile(r"(.*_)?(row|left|source|src|from|origin|sender)s?(_.*)?", re.I)
_COL_DIMENSION = re.compile(
    r"(.*_)?(col|column|right|target|dst|to|dest|destination|receiver)s?(_.*)?", re.I
)


def read_netcdf(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    with netcdf.opened(path) as groups:
        names = list(netcdf.table_columns(groups))
        has_ends = all(headings.columns_for(names, end) for end in headings.ENDS)
        is_flat = all(each.ndim < 2 for group in groups.values() for each in group.values())
        is_table = (has_ends and is_flat) or options.source_column
        yield from delimited.read(path, options) if is_table else read(groups, options)


def read(groups: Mapping[str, xr.Dataset], options: ImportOptions) -> Iterator[Matrices | Edges]:
    arrays = {}
    for prefix, dataset in groups.items():
        if dataset.attrs.get("software") == "jointembed":
            raise parts.NotAGraphError("It is a result of jointembed, and holds no graphs.")
        for name in dataset.data_vars:
            own = _without_single_dimensions(dataset, name)
            variable = own.variables[name]
            is_marked = options.bipartite is None and variable.attrs.get("bipartite") == 1
            two_sided = options.two_sided or is_marked
            if variable.dtype.kind in "biufc" and _may_be_graphs(variable.shape, two_sided):
                arrays[f"{prefix}{name}"] = _graph_array(own, str(name), options, two_sided)
    # Otherwise they are to be unflattened, or named in the refusal.
    lists = {} if arrays and not options.flattened else plain_arrays(groups)
    yield from stacks.read_chosen(arrays, lists, options)


def plain_arrays(groups: Mapping[str, xr.Dataset]) -> dict[str, Any]:
    """The variables, for a reader that does not go by dimensions."""
    return {
        f"{prefix}{name}": netcdf.values_of(variable)
        if variable.ndim < 2
        else _LazyValues(variable)
        for prefix, dataset in groups.items()
        for name, variable in dataset.variables.items()
    }


def axes_of_scans(dims: list[str]) -> dict[str, str]:
    """The options `time_axis` and `graph_axis`, as far as the dimensions of time series tell."""
    axes = {}
    others = [dim for dim in dims if not _TIME_DIMENSION.fullmatch(dim)]
    of_scans = [dim for dim in others if len(dims) == 3 and _GRAPH_DIMENSION.match(dim)]
    if of_scans in (dims[:1], dims[-1:]):
        axes["graph_axis"] = "first" if of_scans == dims[:1] else "last"
        dims = [dim for dim in dims if dim not in of_scans]
    if len(dims) == 2 and (dims[0] in others) != (dims[1] in others):
        axes["time_axis"] = "columns" if dims[0] in others else "rows"
    return axes


class _LazyValues:
    """A variable as an array that is read when it is sliced."""

    def __init__(self, variable: xr.Variable) -> None:
        self.shape, self.dtype = variable.shape, variable.dtype
        self.dims = list(map(str, variable.dims))
        self.chunks = variable.encoding.get("chunksizes") or variable.encoding.get("chunks")
        # netCDF lets rows and columns be one dimension, which xarray cannot slice.
        self._variable = variable.copy(deep=False)
        self._variable.dims = tuple(f"axis_{axis}" for axis in range(variable.ndim))

    def __getitem__(self, index: Any) -> np.ndarray:
        return self._variable[index].to_numpy()


def _without_single_dimensions(dataset: xr.Dataset, name: Hashable) -> xr.Dataset:
    """Those of length 1, such as one frequency band, that a variable has beyond its three."""
    variable = dataset.variables[name]
    single = [dim for dim, size in variable.sizes.items() if size == 1]
    return dataset.squeeze(single) if variable.ndim > 3 and single else dataset


def _may_be_graphs(shape: tuple[int, ...], two_sided: bool) -> bool:
    long = [length for length in shape if length > 1]
    return len(shape) in (2, 3) and len(long) >= 2 and (two_sided or len(set(long)) < len(long))


class _Dimension:
    """A dimension of a dataset, with the variables that lie along it."""

    def __init__(self, dataset: xr.Dataset, name: str) -> None:
        self.name = name
        self.size = dataset.sizes[name]
        self.lists = {
            str(key): netcdf.values_of(variable)
            for key, variable in dataset.variables.items()
            if variable.dims == (name,)
        }
        self.index = _texts(self.lists[name]) if name in self.lists else None
        self.only_counts = self.index == [str(position) for position in range(self.size)]
        if self.only_counts:  # then it is neither ids nor names
            del self.lists[name]

    def name_list(self) -> str | None:
        """The variable that names the vertices, if the dimension is one of vertices."""
        if self.name in self.lists:
            return self.name
        lists = labels.name_lists(self.lists, lengths_differ=True)
        return next((key for key, names in lists.items() if len(set(names)) == self.size), None)

    def labels(self) -> list[str] | None:
        """Those by which rows are paired with columns."""
        key = self.name_list()
        return [plain_name(name) for name in _texts(self.lists[key])] if key else self.index

    def vertex_table(self) -> pd.DataFrame:
        """The variables as text, indexed by the vertices' names if each has its own."""
        cells = {key: _texts(values) for key, values in self.lists.items()}
        table = pd.DataFrame(cells, pd.RangeIndex(self.size), dtype=object)
        key, names = self.name_list(), self.labels() or []
        if key is None:
            return table
        if len(set(names) - {""}) < self.size:
            return table if "name" in table else table.rename(columns={key: "name"})
        return table.drop(columns=key).set_axis(pd.Index(names))


class _Layout(NamedTuple):
    """What the dimensions of a variable of graphs stand for."""

    graph_axes: list[int]  # those that may count the graphs: none for one matrix
    graphs: _Dimension | None
    rows: _Dimension
    cols: _Dimension
    is_transposed: bool  # whether the columns come before the rows
    two_sided: bool


def _graph_array(
    dataset: xr.Dataset, name: str, options: ImportOptions, two_sided: bool
) -> stacks.GraphArray:
    """What is in doubt about it is refused only if it is read."""
    variable = dataset.variables[name]
    dims = [_Dimension(dataset, str(dim)) for dim in variable.dims]
    graph_axes = _likely_graph_axes(dims, options, two_sided) if len(dims) == 3 else []
    graphs = dims.pop(graph_axes[0]) if graph_axes else None
    one, other = (dim.name for dim in dims)
    is_transposed = bool(_COL_DIMENSION.fullmatch(one) and _ROW_DIMENSION.fullmatch(other))
    rows, cols = dims[::-1] if is_transposed else dims
    layout = _Layout(graph_axes, graphs, rows, cols, is_transposed, two_sided)
    return stacks.GraphArray(
        graphs.size if graphs else 1,
        (rows.size, cols.size),
        partial(_matrices, _LazyValues(variable), layout, options),
        partial(_labels, dataset, name, layout),
    )


def _likely_graph_axes(
    dims: list[_Dimension], options: ImportOptions, two_sided: bool
) -> list[int]:
    """By the shape, then the option, then the labels, and then the dimensions' names."""
    others = {axis: dims[:axis] + dims[axis + 1 :] for axis in range(3)}
    axes = [axis for axis, (one, other) in others.items() if two_sided or one.size == other.size]
    if len(axes) > 1 and options.graph_axis:
        return [0 if options.graph_axis == "first" else 2]

    def leaves_one_set_of_vertices(axis: int) -> bool:
        one, other = (set(dim.labels() or [dim.name]) for dim in others[axis])
        return one == other and not two_sided

    axes = list(filter(leaves_one_set_of_vertices, axes)) or axes
    named = [axis for axis in axes if _GRAPH_DIMENSION.match(dims[axis].name)]
    if two_sided and len(named) != 1:
        return [0]
    return named or axes


def _matrices(values: _LazyValues, layout: _Layout, options: ImportOptions) -> Iterator[Matrices]:
    parts.check_numeric(values.dtype)
    shape = layout.rows.size, layout.cols.size
    check_shape(layout.graphs.size if layout.graphs else 1, shape, dense=True)
    if len(layout.graph_axes) > 1:
        raise InputError(
            f"Its graphs may lie along any of the dimensions {listing(values.dims)}. "
            "Add --graph-axis first or --graph-axis last."
        )
    slabs = stacks.slabs(values, layout.graph_axes[0]) if layout.graphs else [values[:][None]]
    columns = slice(None) if layout.two_sided else _columns_of_rows(layout, options)
    n_left = shape[0] if layout.two_sided else None
    start = 0
    for slab in slabs:
        matrices = (slab.swapaxes(1, 2) if layout.is_transposed else slab)[:, :, columns]
        yield Matrices(matrices, n_left=n_left, first=start if layout.graphs else None)
        start += len(slab)


def _columns_of_rows(layout: _Layout, options: ImportOptions) -> slice | np.ndarray:
    """The column of each row's vertex."""
    rows, cols = layout.rows.labels(), layout.cols.labels()
    if rows is None or cols is None or rows == cols:
        return slice(None)
    if len(set(rows)) == len(rows) and set(rows) == set(cols):
        return pd.Index(cols).get_indexer(pd.Index(rows))
    remedy = BIPARTITE_HINT
    if set(rows).isdisjoint(cols):
        if layout.rows.only_counts or layout.cols.only_counts or options.bipartite == "no":
            return slice(None)
        remedy += " If they are the same vertices in the same order, add --bipartite no."
    raise InputError(
        f"The labels of {layout.rows.name} ({listing(rows, 4)}) are not those of "
        f"{layout.cols.name} ({listing(cols, 4)}). {remedy}"
    )


def _labels(dataset: xr.Dataset, name: str, layout: _Layout) -> ArrayLabels:
    found = _graph_labels(dataset, name, layout.graphs)
    rows, cols = layout.rows.vertex_table(), layout.cols.vertex_table()
    named = [table.index for table in (rows, cols) if not isinstance(table.index, pd.RangeIndex)]
    if layout.two_sided:
        table = sides.joined(rows, cols).drop(columns=sides.COLUMN)
        found.names = table.index.tolist() if named else None
    else:
        table = rows
        # The columns' names serve if the rows have none, unless they are the rows' numbers.
        are_numbers = layout.rows.only_counts and set(cols.index) == set(layout.rows.index or ())
        found.names = named[0].tolist() if named and not are_numbers else None
    found.attributes = {str(key): table[key].fillna("").tolist() for key in table}
    return found


def _graph_labels(dataset: xr.Dataset, name: str, graphs: _Dimension | None) -> ArrayLabels:
    """The ids and covariates of the graphs in the variable `name`."""
    n_graphs = graphs.size if graphs else 1
    columns = dict(graphs.lists) if graphs else {}
    # Selecting one subject, say, leaves its labels as single values.
    for key, variable in dataset.variables.items():
        if not variable.ndim and (n_graphs == 1 or key in dataset.coords):
            columns[str(key)] = np.repeat(netcdf.values_of(variable), n_graphs)

    if graphs and n_graphs > 1:
        id_key = graphs.name if graphs.name in columns else labels.id_list(name, graphs.lists)
    else:
        id_key = labels.id_list(name, columns)
    found = ArrayLabels()
    if id_key:
        ids = _texts(columns[id_key])
        found.ids = labels.made_distinct(ids)
        found.notes.append(f"Graph ids read from {id_key}")
        # Dates, and subjects that repeat, are covariates too.
        if found.ids == ids and columns[id_key].dtype.kind != "M":
            del columns[id_key]
    found.covariates = {key: _as_covariate(values) for key, values in columns.items()}
    if columns:
        found.notes.append(f"Covariates read from {listing(columns)}")
    return found


def _texts(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "U":
        return values.tolist()
    texts = pd.Series(values).astype(str).where(pd.notna(values), "")
    return [plain_name(text) for text in texts]


def _as_covariate(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "U":
        return np.where(values == "", np.nan, values.astype(object))
    return values.astype(int) if values.dtype.kind == "b" else values
