"""NumPy's .npy and .npz, SciPy's sparse .npz, and Zarr arrays. Nothing is unpickled."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import prod
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy

from jointembed.errors import InputError
from jointembed.formats import compression, netcdf, parts
from jointembed.formats.limits import Unpacked, check_claim
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.readers import labelled, stacks
from jointembed.formats.settings import ImportOptions
from jointembed.store.arrays import open_arrays, open_labelled
from jointembed.store.npy import reading_headers


class _NpyArray:
    """An array in .npy format, sliced by reading only the indices of its slowest axis.

    One in Fortran's order appears with its axes reversed, so that the slowest is always the first.
    """

    def __init__(self, file: IO[bytes], file_size: int) -> None:
        if npy.read_magic(file) == (1, 0):
            read_header = npy.read_array_header_1_0
        else:
            read_header = npy.read_array_header_2_0
        with reading_headers:
            shape, self.fortran, self.dtype = read_header(file)
        self.shape = shape[::-1] if self.fortran else shape
        self._file = file
        self._first_byte = file.tell()
        if not self.dtype.hasobject:
            check_claim(prod(shape) * self.dtype.itemsize, file_size - self._first_byte)

    def __getitem__(self, index: slice | tuple[slice, ...]) -> np.ndarray:
        rows, *other_axes = index if isinstance(index, tuple) else (index,)
        start, stop, _ = rows.indices(self.shape[0])
        row_bytes = prod(self.shape[1:]) * self.dtype.itemsize
        self._file.seek(self._first_byte + start * row_bytes)
        values = np.frombuffer(self._file.read((stop - start) * row_bytes), self.dtype)
        return values.reshape(-1, *self.shape[1:])[:, *other_axes]


@contextmanager
def npy_array(path: str) -> Iterator[_NpyArray]:
    with open(path, "rb") as file:
        yield _NpyArray(file, os.path.getsize(path))


def read_npy(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    with npy_array(path) as array:
        refuse_pickles(array)
        if stacks.is_graph_shape(array.shape, options) and not options.flattened:
            yield from stacks.from_matrices(array, options).read()
        else:
            # The array has no name, so this one is worded to suit the refusal of a wrong shape.
            yield from stacks.read_chosen({}, {"an array of shape": array}, options)


@contextmanager
def npz_arrays(path: str) -> Iterator[dict[str, _NpyArray]]:
    unpacked = Unpacked(compression.stored_bytes(path))
    with compression.open_zip(path) as archive, ExitStack() as open_members:
        arrays = {}
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                array = _NpyArray(
                    open_members.enter_context(archive.open(member)), member.file_size
                )
                unpacked.add_array(array.shape, array.dtype.itemsize)
                arrays[member.filename.removesuffix(".npy")] = array
        yield arrays


def read_npz(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    with npz_arrays(path) as arrays:
        if {"format", "shape", "data"} <= arrays.keys():  # as scipy.sparse.save_npz writes
            with reading_headers:
                matrix = sp.load_npz(path)
            yield parts.one_graph(checked_sparse(matrix), options.two_sided)
            return
        graph_arrays = {
            name: stacks.from_matrices(array, options)
            for name, array in arrays.items()
            if stacks.is_graph_shape(array.shape, options) and array.dtype.kind not in "OUS"
        }
        if not (graph_arrays or options.flattened):
            refuse_pickles(*arrays.values())
        yield from stacks.read_chosen(graph_arrays, arrays, options)


def read_zarr(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    arrays = open_arrays(path)
    unpacked = Unpacked(compression.stored_bytes(path))
    for array in arrays.values():
        # A chunk is unpacked whole, and may be larger than its array.
        unpacked.add_array(list(map(max, array.shape, array.chunks)), array.dtype.itemsize)
    dataset = open_labelled(path, **netcdf.LAZILY)
    if dataset is not None:
        yield from labelled.read({"": dataset}, options)
        return
    graph_arrays = {
        name: stacks.from_matrices(array, options)
        for name, array in arrays.items()
        if stacks.is_graph_shape(array.shape, options)
    }
    lists = {
        name: np.array(array[:].tolist(), str) if array.dtype.kind == "T" and array.ndim else array
        for name, array in arrays.items()
        if options.flattened or name not in graph_arrays
    }
    yield from stacks.read_chosen(graph_arrays, lists, options)


def checked_sparse(matrix: Any) -> Any:
    """SciPy trusts a compressed matrix's indices, which a damaged file gets wrong."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def refuse_pickles(*arrays: _NpyArray) -> None:
    if any(array.dtype.hasobject for array in arrays):
        raise InputError(
            "It holds pickled Python objects, which are never loaded. "
            "Save the graphs as one array of numbers, of shape (m, n, n)."
        )
