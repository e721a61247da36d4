"""MATLAB files: v5 through SciPy, and v7.3, which is HDF5 with its axes reversed.

A file's variables are walked once, and each is sorted into the arrays of graphs or the other
*lists*, which may label them. A struct's field is named struct.field. A cell array of matrices is
one array of graphs, and a cell array of texts or of numbers is one list.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from typing import IO, Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse as sp
from scipy.io.matlab import MatlabOpaque

from jointembed.errors import listing
from jointembed.formats import hdf5
from jointembed.formats.compression import naming_damage, stored_bytes
from jointembed.formats.limits import Unpacked
from jointembed.formats.parts import Edges, Matrices, WrongShapeError
from jointembed.formats.readers import labelled, labels, stacks
from jointembed.formats.readers.labels import MatlabObject
from jointembed.formats.readers.numpy_files import checked_sparse
from jointembed.formats.settings import BIPARTITE_HINT, ImportOptions

# In HDF5 a struct may hold itself. A greater depth finds graphs further down, and then is slow.
_DEEPEST_STRUCT = 4
# Looking at a node of HDF5 takes as long as reading so many lines of text.
_RECORDS_IN_NODE = 50
# In v5, a variable is an element: its type and its length in 4 bytes each, and then its content.
_V5_HEADER_BYTES = 128
_COMPRESSED_TYPE = 15


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    if hdf5.is_netcdf(path):
        yield from labelled.read_netcdf(path, options)
        return
    with contents_of(path, options) as contents:
        yield from contents.graphs()


@contextmanager
def contents_of(path: str, options: ImportOptions) -> Iterator["_MatContents"]:
    if h5py.is_hdf5(path):
        hdf5_contents = _Hdf5Contents(path, options)
        with h5py.File(path, "r") as file:
            hdf5_contents.add_group(file, prefix="")
            yield hdf5_contents
        return
    contents = _V5Contents(path, options)
    with open(path, "rb") as file:
        major_version, _ = scipy.io.matlab.matfile_version(file)
        if major_version == 1:  # which is v5
            # One at a time, since SciPy cannot list a file with objects, and calls them all None.
            for _, one_variable in scipy.io.matlab.varmats_from_mat(file):
                contents.add_file(one_variable, _unpacked_bytes(one_variable))
        else:
            contents.add_file(file, 0)
    yield contents


class _MatContents:
    """A file's arrays of graphs and its lists, by name."""

    def __init__(self, path: str, options: ImportOptions) -> None:
        self.options = options
        self.unpacked = Unpacked(stored_bytes(path))
        self.graph_arrays: dict[str, stacks.GraphArray] = {}
        self.lists: dict[str, Any] = {}
        self.as_stored: dict[str, Any] = {}  # every variable and field
        # Of any shape, as time series are:
        self.arrays: dict[str, Any] = {}
        self.cells: dict[str, list[Callable[[], Any]]] = {}

    def graphs(self) -> Iterator[Matrices | Edges]:
        has_z = "Z" in self.lists or "Z" in self.graph_arrays
        if has_z and {"names", "names2"} <= self.lists.keys() and not self.options.two_sided:
            self._adapt_to_conn()
        # Cells or sparse matrices that are not square are what a refusal has to tell of.
        if not self.graph_arrays and self.cells and not self.options.flattened:
            raise WrongShapeError(
                f"It holds no square matrix: those in {listing(self.cells)} are not. "
                f"{BIPARTITE_HINT}"
            )
        return stacks.read_chosen(self.graph_arrays, self.lists, self.options)

    def add_array(self, name: str, array: Any) -> None:
        self.arrays[name] = array
        if stacks.is_graph_shape(array.shape, self.options):
            self.graph_arrays[name] = stacks.from_matrices(array, self.options, of_matlab=True)
        else:
            self.lists[name] = array

    def add_matrices(
        self, name: str, shapes: list[tuple[int, ...]], loads: list[Callable[[], Any]]
    ) -> None:
        """Cells with these `shapes`, if any is a graph. Their commonest shape is the graphs'."""
        if any(len(shape) == 2 and min(shape) > 1 for shape in shapes):
            self.cells[name] = loads
        suited = [s for s in shapes if len(s) == 2 and stacks.is_graph_shape(s, self.options)]
        if suited:
            [(shape, _)] = Counter(suited).most_common(1)
            self.graph_arrays[name] = stacks.from_cells(loads, shape, self.options)

    def _adapt_to_conn(self) -> None:
        """The CONN toolbox's Z has the regions `names` in its rows, and `names2` in its columns.

        Those are often more, so only the columns that match a row are kept.
        """
        row_names = np.ravel(self.lists["names"]).tolist()
        col_names = np.ravel(self.lists["names2"]).tolist()
        z = self.as_stored["Z"]
        if isinstance(z, h5py.Dataset):
            z = z[:].T
        if not set(row_names) <= set(col_names) or z.shape[:2] != (len(row_names), len(col_names)):
            return
        square = z[:, [col_names.index(name) for name in row_names]]
        graphs_last = self.options.model_copy(update={"graph_axis": "last"})
        self.graph_arrays["Z"] = stacks.from_matrices(square, graphs_last)
        self.lists = {"names": self.lists["names"]}
        self.options = self.options.model_copy(update={"variable": self.options.variable or "Z"})


class _V5Contents(_MatContents):
    """SciPy gives a struct as a record array, and a cell array as an array of objects."""

    def add_file(self, file: IO[bytes], n_bytes: int) -> None:
        """`n_bytes` is its size once unpacked."""
        n_values = n_bytes // 4  # of a cell or a struct, whose types are not known yet
        with suppress(TypeError):  # an object has no shape
            for _, shape, kind in scipy.io.whosmat(file):
                size = prod(map(int, shape))
                if kind in ("cell", "struct"):
                    self.unpacked.add(0, n_records=size)
                elif kind == "logical":  # as a sparse matrix of them is called too
                    n_values = n_bytes
                elif kind != "sparse":
                    n_values = size
        self.unpacked.add(max(n_bytes, n_values), n_values)
        for name, value in scipy.io.loadmat(file, spmatrix=False).items():
            if isinstance(value, MatlabOpaque) and name == "None":
                name = value[0][0].decode()  # an object's first field is its name
            if not name.startswith("__"):
                self._add_value(name, value)

    def _add_value(self, name: str, value: Any) -> None:
        self.as_stored[name] = value
        if isinstance(value, MatlabOpaque):
            self.lists[name] = MatlabObject(_class_of(value))
        elif sp.issparse(value):
            self.add_matrices(name, [value.shape], [partial(checked_sparse, value)])
        elif not isinstance(value, np.ndarray):
            return  # the inside of a MATLAB object
        elif value.dtype.names:
            for field in value.dtype.names:
                inner = value[field]
                self._add_value(f"{name}.{field}", inner.item() if inner.size == 1 else inner)
        elif value.dtype.kind == "U" or _is_dsi_studio_names(name, value):
            self.lists[name] = _split_lines(value)
        elif value.dtype.hasobject:
            self._add_cells(name, value.ravel(order="F"))
        else:
            self.add_array(name, value)

    def _add_cells(self, name: str, values: Sequence[Any] | np.ndarray) -> None:
        cells = [value for value in values if hasattr(value, "dtype")]
        objects = [cell for cell in cells if isinstance(cell, MatlabOpaque)]
        if objects:
            self.lists[name] = MatlabObject(_class_of(objects[0]))
        elif all(cell.dtype.kind == "U" for cell in cells):
            self.lists[name] = np.array(["".join(cell.ravel()).strip() for cell in cells], str)
        elif all(map(_is_number, cells)):
            self.lists[name] = np.array([cell[0, 0] for cell in cells])
        elif all(cell.dtype.names and cell.size == 1 for cell in cells):  # each is one struct
            for field in _in_all([cell.dtype.names for cell in cells]):
                self._add_cells(f"{name}.{field}", [cell[field].item() for cell in cells])
        else:
            loads: list[Any] = [partial(checked_sparse, cell) for cell in cells]
            self.add_matrices(name, [cell.shape for cell in cells], loads)


class _Hdf5Contents(_MatContents):
    """A struct or a sparse matrix is a group, and a cell array is a dataset of references."""

    def add_group(self, group: h5py.Group, prefix: str) -> None:
        for field in _fields(group):
            name = prefix + field
            node = group[field]
            self.unpacked.add(0, n_records=_RECORDS_IN_NODE)
            self.as_stored[name] = node
            if _is_object(node):
                self.lists[name] = MatlabObject(np.bytes_(node.attrs["MATLAB_class"]).decode())
            elif _is_sparse(node):
                self.add_matrices(name, [_shape(node)], [partial(self._matrix, node)])
            elif isinstance(node, h5py.Group):
                if name.count(".") < _DEEPEST_STRUCT:
                    self.add_group(node, f"{name}.")
            elif not isinstance(node, h5py.Dataset) or not node.shape:
                continue  # a type, or a single value
            elif h5py.check_string_dtype(node.dtype):
                self.lists[name] = np.array(labels.texts(self._checked(node)), str)
            elif h5py.check_ref_dtype(node.dtype):
                self.unpacked.add(0, n_records=node.size * _RECORDS_IN_NODE)
                references = self._checked(node)[:].ravel()
                self._add_cells(name, [node.file[reference] for reference in references])
            elif _is_text(node):
                self.lists[name] = np.array(self._lines(node), str)
            else:
                self.add_array(name, self._checked(node))

    def _add_cells(self, name: str, cells: list[Any]) -> None:
        if any(map(_is_object, cells)):
            self.lists[name] = MatlabObject("object")
        elif all(map(_is_text, cells)):
            self.lists[name] = np.array(["".join(self._lines(cell)) for cell in cells], str)
        elif all(map(_is_number, cells)):
            self.lists[name] = np.array([self._checked(cell)[0, 0] for cell in cells])
        elif all(map(_is_struct, cells)) and name.count(".") < _DEEPEST_STRUCT:
            for field in _in_all([_fields(cell) for cell in cells]):
                self._add_cells(f"{name}.{field}", [cell[field] for cell in cells])
        else:
            loads: list[Any] = [partial(self._matrix, cell) for cell in cells]
            self.add_matrices(name, [_shape(cell) for cell in cells], loads)

    def _lines(self, node: Any) -> list[str]:
        """The rows of a character matrix, which holds UTF-16 code units."""
        if node.ndim != 2:  # as MATLAB stores empty text
            return []
        rows = self._checked(node)[:].T.astype("<u2")
        return [row.tobytes().decode("utf-16-le", "replace").strip() for row in rows]

    def _matrix(self, node: Any) -> Any:
        if not _is_sparse(node):
            return self._checked(node)[:].T

        def stored(key: str) -> np.ndarray:  # a matrix of zeros has no rows and no data
            return self._checked(node[key])[:] if key in node else np.zeros(0, int)

        column_offsets = stored("jc").astype(np.int64)
        rows = stored("ir").astype(np.int64)
        matrix = sp.csc_array((stored("data"), rows, column_offsets), shape=_shape(node))
        return checked_sparse(matrix)

    def _checked(self, dataset: h5py.Dataset) -> h5py.Dataset:
        return hdf5.checked(dataset, self.unpacked)


def _unpacked_bytes(one_variable: IO[bytes]) -> int:
    """The length that the variable in a v5 file states, within any compression."""
    header = one_variable.read(_V5_HEADER_BYTES)
    order: Any = "little" if header.endswith(b"IM") else "big"
    element = one_variable.read(2**12)
    one_variable.seek(0)
    if int.from_bytes(element[:4], order) == _COMPRESSED_TYPE:
        with naming_damage():
            element = zlib.decompressobj().decompress(element[8:], 8)
    return int.from_bytes(element[4:8], order)


def _class_of(opaque: Any) -> str:
    # SciPy 1.18 renamed the fields, and decodes them.
    return opaque[0]["_Class"] if "_Class" in opaque.dtype.names else opaque[0][2].decode()


def _is_dsi_studio_names(name: str, value: np.ndarray) -> bool:
    return name == "name" and value.dtype == np.uint8 and len(value) == 1


def _split_lines(value: np.ndarray) -> np.ndarray:
    """A list of texts. DSI Studio keeps its regions' names in one text, a line for each."""
    if value.dtype == np.uint8:
        value = np.array([value.tobytes().decode(errors="replace").strip("\0")])
    lines = value.item().strip().split("\n") if value.size == 1 else value
    return np.strings.strip(lines)


def _in_all(field_lists: list[Any]) -> list[str]:
    """The fields that every one of some structs has."""
    return [field for field in field_lists[0] if all(field in fields for fields in field_lists)]


def _is_number(cell: Any) -> bool:
    return getattr(cell, "shape", ()) == (1, 1) and cell.dtype.kind in "iuf"


def _fields(group: h5py.Group) -> list[str]:
    """Without MATLAB's own groups, such as #refs#, and without links to other places."""
    links = {key: group.get(key, getlink=True) for key in group if not key.startswith("#")}
    return [key for key, link in links.items() if isinstance(link, h5py.HardLink)]


def _is_object(node: Any) -> bool:
    """What it holds is only a handle."""
    return "MATLAB_object_decode" in node.attrs


def _is_sparse(node: Any) -> bool:
    return "MATLAB_sparse" in node.attrs


def _is_struct(node: Any) -> bool:
    return isinstance(node, h5py.Group) and not _is_sparse(node)


def _is_text(node: Any) -> bool:
    return node.attrs.get("MATLAB_class") in (b"char", "char")


def _shape(node: Any) -> tuple[int, ...]:
    if _is_sparse(node):  # the attribute is the number of rows
        return int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
    return getattr(node, "shape", ())
