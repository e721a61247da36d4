"""netCDF files and xarray's Zarr stores, whose arrays have named dimensions.

xarray applies their scales and their marks of missing values. A variable along the graphs'
dimension gives ids or a covariate, and one along the rows gives vertex names or an attribute.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import parts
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
# Other units, such as "years since birth", are those of plain numbers.
_DATE_UNITS = re.compile(r"(day|hour|minute|(milli|micro|nano)?second)s? since \d")
_GREGORIAN = ("standard", "gregorian", "proleptic_gregorian")
# How xarray opens a file. Dates are decoded later, where their units are those of dates.
LAZILY: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "cache": False}


def read_netcdf(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    with netcdf_groups(path) as groups:
        yield from read(groups, options)


@contextmanager
def netcdf_groups(path: str) -> Iterator[dict[str, xr.Dataset]]:
    """Each group of a file, by the prefix that its variables' names get."""
    from jointembed.formats.readers import hdf5  # h5py is slow to import

    if not hdf5.is_hdf5(path):  # the classic format, which has neither groups nor compression
        with xr.open_dataset(path, engine="scipy", **LAZILY) as dataset:
            yield {"": dataset}
        return
    hdf5.check_file(path)
    with xr.open_datatree(path, engine="h5netcdf", phony_dims="access", **LAZILY) as tree:
        yield {
            f"{node.path}/".lstrip("/").replace("/", "."): node.to_dataset()
            for node in tree.subtree
        }


def read(groups: Mapping[str, xr.Dataset], options: ImportOptions) -> Iterator[Matrices | Edges]:
    arrays = {}
    for prefix, dataset in groups.items():
        if dataset.attrs.get("software") == "jointembed":
            raise parts.NotAGraphError("It is a result of jointembed, and holds no graphs.")
        for name in dataset.data_vars:
            variable = dataset.variables[name]
            is_marked = options.bipartite is None and variable.attrs.get("bipartite") == 1
            two_sided = options.two_sided or is_marked
            if variable.dtype.kind in "biufc" and _may_be_graphs(variable.shape, two_sided):
                stack = _Stack(dataset, str(name), options, two_sided)
                arrays[f"{prefix}{name}"] = stacks.GraphArray(
                    stack.n_graphs, stack.shape, stack.read, stack.labels
                )
    # Otherwise they are to be unflattened, or named in the refusal.
    lists = {} if arrays and not options.flattened else plain_arrays(groups)
    yield from stacks.read_chosen(arrays, lists, options)


def plain_arrays(groups: Mapping[str, xr.Dataset]) -> dict[str, Any]:
    """The variables, for a reader that does not go by dimensions."""
    return {
        f"{prefix}{name}": _values(variable) if variable.ndim < 2 else _LazyValues(variable)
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


def _may_be_graphs(shape: tuple[int, ...], two_sided: bool) -> bool:
    long = [length for length in shape if length > 1]
    return len(shape) in (2, 3) and len(long) >= 2 and (two_sided or len(set(long)) < len(long))


class _Stack:
    """A variable of graphs. What is in doubt about it is refused only if it is read."""

    def __init__(
        self, dataset: xr.Dataset, name: str, options: ImportOptions, two_sided: bool
    ) -> None:
        self._dataset, self._name, self._options = dataset, name, options
        self._two_sided = two_sided
        self._variable = dataset.variables[name]
        self._dims = [str(dim) for dim in self._variable.dims]
        self._graph_axes = self._likely_graph_axes() if len(self._dims) == 3 else []
        row_dim, col_dim = (
            dim for axis, dim in enumerate(self._dims) if axis not in self._graph_axes[:1]
        )
        self._is_transposed = bool(
            _COL_DIMENSION.fullmatch(row_dim) and _ROW_DIMENSION.fullmatch(col_dim)
        )
        self._row_dim, self._col_dim = (
            (col_dim, row_dim) if self._is_transposed else (row_dim, col_dim)
        )
        self.shape = dataset.sizes[self._row_dim], dataset.sizes[self._col_dim]
        self.n_graphs = self._variable.size // (self.shape[0] * self.shape[1])

    def _likely_graph_axes(self) -> list[int]:
        """Those that may count the graphs, by the shape, the option, the labels and the names."""
        axes = [0, 1, 2]
        if not self._two_sided:
            axes = [axis for axis in axes if len(set(np.delete(self._variable.shape, axis))) == 1]
        if len(axes) > 1 and self._options.graph_axis:
            return [0 if self._options.graph_axis == "first" else 2]

        def leaves_one_set_of_vertices(axis: int) -> bool:
            one, other = self._dims[:axis] + self._dims[axis + 1 :]
            names = set(self._index(one) or [one]), set(self._index(other) or [other])
            return not self._two_sided and names[0] == names[1]

        axes = list(filter(leaves_one_set_of_vertices, axes)) or axes
        named = [axis for axis in axes if _GRAPH_DIMENSION.match(self._dims[axis])]
        if self._two_sided and len(named) != 1:
            return [0]
        return named or axes

    def read(self) -> Iterator[Matrices]:
        parts.check_numeric(self._variable.dtype)
        check_shape(self.n_graphs, self.shape, dense=True)
        if len(self._graph_axes) > 1:
            raise InputError(
                f"Its graphs may lie along any of the dimensions {listing(self._dims)}. "
                "Add --graph-axis first or --graph-axis last."
            )
        values = _LazyValues(self._variable)
        slabs = stacks.slabs(values, self._graph_axes[0]) if self._graph_axes else [values[:][None]]
        columns = slice(None) if self._two_sided else self._columns_of_rows()
        n_left = self.shape[0] if self._two_sided else None
        start = 0
        for slab in slabs:
            matrices = (slab.swapaxes(1, 2) if self._is_transposed else slab)[:, :, columns]
            yield Matrices(matrices, n_left=n_left, first=start if self._graph_axes else None)
            start += len(slab)

    def _columns_of_rows(self) -> slice | np.ndarray:
        """The column of each row's vertex."""
        rows, cols = self._labels(self._row_dim), self._labels(self._col_dim)
        if rows is None or cols is None or rows == cols:
            return slice(None)
        if len(set(rows)) == len(rows) and set(rows) == set(cols):
            return pd.Index(cols).get_indexer(rows)
        one_only_counts = _counts_positions(rows) or _counts_positions(cols)
        if set(rows).isdisjoint(cols) and (one_only_counts or self._options.bipartite == "no"):
            return slice(None)
        remedy = BIPARTITE_HINT
        if set(rows).isdisjoint(cols):
            remedy += " If they are the same vertices in the same order, add --bipartite no."
        raise InputError(
            f"The labels of {self._row_dim} ({listing(rows, 4)}) are not those of "
            f"{self._col_dim} ({listing(cols, 4)}). {remedy}"
        )

    def labels(self) -> ArrayLabels:
        found = ArrayLabels()
        self._read_graph_labels(found)
        rows, cols = self._vertex_table(self._row_dim), self._vertex_table(self._col_dim)
        if self._two_sided:
            table = sides.joined(rows, cols).drop(columns=sides.COLUMN)
            is_named = any(not isinstance(each.index, pd.RangeIndex) for each in (rows, cols))
        else:
            only_cols = isinstance(rows.index, pd.RangeIndex)
            table = rows.set_axis(cols.index) if only_cols and self._in_one_order() else rows
            is_named = not isinstance(table.index, pd.RangeIndex)
        found.attributes = {str(name): table[name].fillna("").tolist() for name in table}
        found.names = table.index.tolist() if is_named else None
        return found

    def _in_one_order(self) -> bool:
        return isinstance(self._columns_of_rows(), slice)

    def _read_graph_labels(self, found: ArrayLabels) -> None:
        dim = self._dims[self._graph_axes[0]] if self._graph_axes else None
        columns = self._along(dim) if dim else {}
        # What is left of the labels once xarray has selected some graphs, or one.
        for name, variable in self._dataset.variables.items():
            if not variable.ndim and (self.n_graphs == 1 or name in self._dataset.coords):
                columns[str(name)] = np.repeat(_values(variable), self.n_graphs)

        if dim and self.n_graphs > 1 and self._index(dim):
            key: str | None = dim
        else:
            varied = {k: v for k, v in columns.items() if k != dim or self._index(k)}
            if self.n_graphs > 1:
                varied = {k: v for k, v in varied.items() if len(set(v)) > 1}
            key = labels.id_list(self._name, varied)
        if key is None and dim in columns and self.n_graphs > 1:
            key = dim
        if key:
            ids = _texts(columns[key])
            found.ids = labels.made_distinct(ids)
            found.notes.append(f"Graph ids read from {key}")
            if found.ids == ids and columns[key].dtype.kind != "M":  # or else it says more
                del columns[key]
        if dim in columns and not self._index(dim):
            del columns[dim]
        found.covariates = {name: _as_covariate(values) for name, values in columns.items()}
        if columns:
            found.notes.append(f"Covariates read from {listing(columns)}")

    def _vertex_table(self, dim: str) -> pd.DataFrame:
        """The variables along a dimension as text, indexed by the vertices' names if it has any."""
        lists = {name: _texts(values) for name, values in self._along(dim).items() if name != dim}
        table = pd.DataFrame(lists, pd.RangeIndex(self._dataset.sizes[dim]), dtype=object)
        key = self._name_list(dim)
        if key is None:
            return table
        names = self._labels(dim) or []
        if len(set(names) - {""}) < len(names):
            return table.assign(**{key: names})
        return table.drop(columns=key, errors="ignore").set_axis(pd.Index(names))

    def _name_list(self, dim: str) -> str | None:
        """The variable that names the vertices along a dimension."""
        if self._index(dim):
            return dim
        lists = labels.name_lists(self._along(dim), lengths_differ=True)
        return next((key for key, names in lists.items() if len(set(names)) == len(names)), None)

    def _labels(self, dim: str) -> list[str] | None:
        key = self._name_list(dim) or dim
        if key not in self._along(dim):
            return None
        return [plain_name(label) for label in _texts(self._along(dim)[key])]

    def _index(self, dim: str) -> list[str] | None:
        """A dimension's own labels, unless they only count its positions."""
        variable = self._dataset.variables.get(dim) if dim in self._dataset.coords else None
        if variable is None or variable.dims != (dim,):
            return None
        texts = _texts(_values(variable))
        return None if _counts_positions(texts) else texts

    def _along(self, dim: str) -> dict[str, np.ndarray]:
        variables = self._dataset.variables.items()
        return {str(name): _values(each) for name, each in variables if each.dims == (dim,)}


def _counts_positions(labels: list[str]) -> bool:
    return labels == [str(position) for position in range(len(labels))]


def _values(variable: xr.Variable) -> np.ndarray:
    """Numbers, dates, or text with "" for what is missing."""
    calendar = str(variable.attrs.get("calendar", "standard")).lower()
    if _DATE_UNITS.match(str(variable.attrs.get("units"))) and calendar in _GREGORIAN:
        variable = xr.coders.CFDatetimeCoder(use_cftime=False).decode(variable)
    values = np.ravel(variable.to_numpy())
    if values.dtype.kind in "biufM":
        return values
    cells = ["" if pd.isna(cell) else cell for cell in values.tolist()]
    return np.array(labels.texts(np.array(cells, object)), str)


def _texts(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "U":
        return values.tolist()
    texts = pd.Series(values).astype(str).where(pd.notna(values), "")
    return [plain_name(text) for text in texts]


def _as_covariate(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "U":
        return np.where(values == "", np.nan, values.astype(object))
    return values.astype(int) if values.dtype.kind == "b" else values
