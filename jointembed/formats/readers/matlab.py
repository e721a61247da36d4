"""MATLAB files: v5 through SciPy, and v7.3, which is HDF5 with its axes reversed."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from math import prod
from typing import IO, Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse as sp

from jointembed.errors import InputError
from jointembed.formats import parts
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.readers import stacks
from jointembed.formats.readers.labels import MatlabObject
from jointembed.formats.readers.numpy_files import checked_sparse
from jointembed.formats.settings import ImportOptions

_DEEPEST_STRUCT = 4


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    contents = _Contents(options, os.path.getsize(path) * parts.MOST_COMPRESSION)
    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            contents.add_group(file, "")
            yield from contents.graphs()
        return
    with open(path, "rb") as file:
        # One at a time, since SciPy cannot list a file that has objects, and calls them all None.
        several = scipy.io.matlab.matfile_version(file)[0] == 1
        for _, variable in scipy.io.matlab.varmats_from_mat(file) if several else [("", file)]:
            _load(variable, contents)
    yield from contents.graphs()


def _load(file: IO[bytes], contents: "_Contents") -> None:
    with suppress(TypeError):  # an object has no shape
        for _, shape, kind in scipy.io.whosmat(file):
            if kind not in ("sparse", "logical"):
                parts.check_claim(prod(map(int, shape)), contents.room)
    for name, value in scipy.io.loadmat(file, spmatrix=False).items():
        if isinstance(value, scipy.io.matlab.MatlabOpaque) and name == "None":
            name = value[0][0].decode()
        if not name.startswith("__"):
            contents.add_value(name, value)


class _Contents:
    """A file's graphs and other arrays, by name. A struct's field is named struct.field."""

    def __init__(self, options: ImportOptions, room: int) -> None:
        self.options, self.room = options, room
        self.variables: dict[str, stacks.Variable] = {}
        self.lists: dict[str, Any] = {}
        self._arrays: dict[str, Any] = {}  # as they are stored

    def graphs(self) -> Iterator[Matrices | Edges]:
        if {"names", "names2"} <= self.lists.keys() and "Z" in {*self.lists, *self.variables}:
            self._as_conn_saves()
        return stacks.read_chosen(self.variables, self.lists, self.options)

    def _as_conn_saves(self) -> None:
        """CONN's Z has the regions `names` in its rows, and `names2`, often more, in columns."""
        rows, cols = (np.ravel(self.lists[name]).tolist() for name in ("names", "names2"))
        array = self._arrays["Z"]
        values = array[:].T if isinstance(array, h5py.Dataset) else array
        if set(rows) <= set(cols) and values.shape[:2] == (len(rows), len(cols)):
            values = values[:, [cols.index(name) for name in rows]]
            last = self.options.model_copy(update={"graph_axis": "last"})
            self.variables["Z"] = stacks.array_variable(values, last)
            self.lists = {"names": self.lists["names"]}
            self.options = self.options.model_copy(
                update={"variable": self.options.variable or "Z"}
            )

    def add_value(self, name: str, value: Any) -> None:
        self._arrays[name] = value
        if isinstance(value, scipy.io.matlab.MatlabOpaque):
            self.lists[name] = MatlabObject(_class_of(value))
        elif sp.issparse(value):
            self._add_cells(name, [value.shape], [partial(checked_sparse, value)])
        elif not isinstance(value, np.ndarray):
            return  # the inside of a MATLAB object
        elif value.dtype.names:
            for field in value.dtype.names:
                inner = value[field]
                self.add_value(f"{name}.{field}", inner.item() if inner.size == 1 else inner)
        elif value.dtype.kind == "U" or (
            name == "name" and value.dtype == "u1" and len(value) == 1
        ):
            self.lists[name] = _split_lines(value)
        elif value.dtype.hasobject:
            self._add_objects(name, [c for c in value.ravel(order="F") if hasattr(c, "dtype")])
        elif stacks.is_graph_shape(value.shape):
            self.variables[name] = stacks.array_variable(value, self.options)
        else:
            self.lists[name] = value

    def _add_objects(self, name: str, cells: list[Any]) -> None:
        if objects := [cell for cell in cells if isinstance(cell, scipy.io.matlab.MatlabOpaque)]:
            self.lists[name] = MatlabObject(_class_of(objects[0]))
        elif all(cell.dtype.kind == "U" for cell in cells):
            self.lists[name] = np.array(["".join(cell.ravel()).strip() for cell in cells], str)
        elif all(map(_is_number, cells)):
            self.lists[name] = np.array([cell[0, 0] for cell in cells])
        elif all(cell.dtype.names and cell.size == 1 for cell in cells):
            for field in _shared([cell.dtype.names for cell in cells]):
                inner = [cell[field].item() for cell in cells]
                self._add_objects(f"{name}.{field}", [c for c in inner if hasattr(c, "dtype")])
        else:
            loads = [partial(checked_sparse, cell) for cell in cells]
            self._add_cells(name, [cell.shape for cell in cells], loads)

    def add_group(self, group: h5py.Group, prefix: str) -> None:
        for key in _fields(group):
            name, node = prefix + key, group[key]
            self._arrays[name] = node
            if _is_object(node):
                self.lists[name] = MatlabObject(np.bytes_(node.attrs["MATLAB_class"]).decode())
            elif "MATLAB_sparse" in node.attrs:
                self._add_cells(name, [_shape(node)], [partial(self._matrix, node)])
            elif isinstance(node, h5py.Group):
                if name.count(".") < _DEEPEST_STRUCT:
                    self.add_group(node, f"{name}.")
            elif h5py.check_ref_dtype(node.dtype):
                self._add_references(name, [node.file[r] for r in self._checked(node)[:].ravel()])
            elif _is_text(node):
                self.lists[name] = np.array(self._lines(node), str)
            elif stacks.is_graph_shape(node.shape):
                # Other programs write HDF5 too, with the axes as they are.
                array, reverse = self._checked(node), "MATLAB_class" in node.attrs
                self.variables[name] = stacks.array_variable(array, self.options, reverse)
            else:
                self.lists[name] = self._checked(node)

    def _add_references(self, name: str, cells: list[Any]) -> None:
        if any(map(_is_object, cells)):
            self.lists[name] = MatlabObject("object")
        elif all(map(_is_text, cells)):
            self.lists[name] = np.array(["".join(self._lines(cell)) for cell in cells], str)
        elif all(map(_is_number, cells)):
            self.lists[name] = np.array([self._checked(cell)[0, 0] for cell in cells])
        elif all(map(_is_struct, cells)) and name.count(".") < _DEEPEST_STRUCT:
            for field in _shared([_fields(cell) for cell in cells]):
                self._add_references(f"{name}.{field}", [cell[field] for cell in cells])
        else:
            loads = [partial(self._matrix, cell) for cell in cells]
            self._add_cells(name, [_shape(cell) for cell in cells], loads)

    def _add_cells(self, name: str, shapes: list[tuple[int, ...]], loads: list[Any]) -> None:
        sizes = Counter(s[0] for s in shapes if len(s) == 2 and stacks.is_graph_shape(s))
        if sizes:
            self.variables[name] = stacks.cells_variable(loads, sizes.most_common(1)[0][0])

    def _lines(self, node: Any) -> list[str]:
        if node.ndim != 2:  # as MATLAB stores empty text
            return []
        rows = self._checked(node)[:].T.astype("<u2")
        return [row.tobytes().decode("utf-16-le", "replace").strip() for row in rows]

    def _matrix(self, node: Any) -> Any:
        if "MATLAB_sparse" not in node.attrs:
            return self._checked(node)[:].T
        starts, rows, weights = (
            self._checked(node[key])[:] if key in node else np.zeros(0, int)
            for key in ("jc", "ir", "data")
        )
        entries = weights, rows.astype(np.int64), starts.astype(np.int64)
        return checked_sparse(sp.csc_array(entries, shape=_shape(node)))

    def _checked(self, dataset: h5py.Dataset) -> h5py.Dataset:
        if dataset.external or dataset.is_virtual:
            raise InputError("It keeps data in other files, which are not followed.")
        parts.check_claim(dataset.nbytes, self.room)
        return dataset


def _class_of(opaque: Any) -> str:
    # SciPy 1.18 renamed the fields, and decodes them.
    return opaque[0]["_Class"] if "_Class" in opaque.dtype.names else opaque[0][2].decode()


def _split_lines(value: np.ndarray) -> np.ndarray:
    """DSI Studio keeps its regions' names in one text, a line for each."""
    if value.dtype == np.uint8:
        value = np.array([value.tobytes().decode(errors="replace").strip("\0")])
    return np.strings.strip(value.item().strip().split("\n") if value.size == 1 else value)


def _is_object(node: Any) -> bool:
    """What it holds is only a handle."""
    return "MATLAB_object_decode" in node.attrs


def _fields(group: h5py.Group) -> list[str]:
    links = {key: group.get(key, getlink=True) for key in group if not key.startswith("#")}
    return [key for key, link in links.items() if isinstance(link, h5py.HardLink)]


def _shared(fields: list[Any]) -> list[str]:
    return [field for field in fields[0] if all(field in others for others in fields)]


def _is_struct(node: Any) -> bool:
    return isinstance(node, h5py.Group) and "MATLAB_sparse" not in node.attrs


def _is_number(cell: Any) -> bool:
    return getattr(cell, "shape", ()) == (1, 1) and cell.dtype.kind in "iuf"


def _is_text(node: Any) -> bool:
    return node.attrs.get("MATLAB_class") in (b"char", "char")


def _shape(node: Any) -> tuple[int, ...]:
    if "MATLAB_sparse" in node.attrs:
        return int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
    return getattr(node, "shape", ())
