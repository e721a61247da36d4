"""NumPy's .npy and .npz, SciPy's sparse .npz, and Zarr arrays. Nothing is unpickled."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from math import prod
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy

from jointembed.errors import InputError
from jointembed.formats import parts
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.readers import stacks
from jointembed.formats.settings import ImportOptions
from jointembed.store.arrays import open_arrays
from jointembed.store.npy import reading_headers


class _StoredArray:
    """An array in .npy format, sliced by reading only the indices of its slowest axis."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        old = npy.read_magic(file) == (1, 0)
        with reading_headers:
            header = npy.read_array_header_1_0(file) if old else npy.read_array_header_2_0(file)
        shape, self.fortran, self.dtype = header
        self.shape = shape[::-1] if self.fortran else shape
        self.file, self.start = file, file.tell()
        if not self.dtype.hasobject:
            parts.check_claim(prod(shape) * self.dtype.itemsize, size - self.start)

    def __getitem__(self, index: Any) -> np.ndarray:
        first, *rest = index if isinstance(index, tuple) else (index,)
        start, stop, _ = first.indices(self.shape[0])
        row_bytes = prod(self.shape[1:]) * self.dtype.itemsize
        self.file.seek(self.start + start * row_bytes)
        values = np.frombuffer(self.file.read((stop - start) * row_bytes), self.dtype)
        return values.reshape(-1, *self.shape[1:])[:, *rest]


def read_npy(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    with open(path, "rb") as file:
        array = _StoredArray(file, os.path.getsize(path))
        _refuse_pickles(array)
        if stacks.is_graph_shape(array.shape) and not options.flattened:
            yield from stacks.array_variable(array, options, array.fortran).read()
        else:
            yield from stacks.read_chosen({}, {"an array of shape": array}, options)


def read_npz(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    with zipfile.ZipFile(path) as archive, ExitStack() as opened:
        room = os.path.getsize(path) * parts.MOST_COMPRESSION
        arrays = {
            member.filename.removesuffix(".npy"): _StoredArray(
                opened.enter_context(archive.open(member)), min(member.file_size, room)
            )
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
        if {"format", "shape", "data"} <= arrays.keys():
            with reading_headers:
                matrix = sp.load_npz(path)
            yield parts.one_graph(checked_sparse(matrix))
            return
        variables = {
            name: stacks.array_variable(array, options, array.fortran)
            for name, array in arrays.items()
            if stacks.is_graph_shape(array.shape) and array.dtype.kind not in "OUS"
        }
        if not (variables or options.flattened):
            _refuse_pickles(*arrays.values())
        yield from stacks.read_chosen(variables, arrays, options)


def read_zarr(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    arrays, labels = open_arrays(path)
    variables = {
        name: stacks.array_variable(array, options)
        for name, array in arrays.items()
        if stacks.is_graph_shape(array.shape)
    }
    lists = {name: np.array(texts, str) for name, texts in labels.items()}
    lists |= {} if variables and not options.flattened else arrays
    yield from stacks.read_chosen(variables, lists, options)


def checked_sparse(matrix: Any) -> Any:
    """SciPy trusts a compressed matrix's indices, which a damaged file gets wrong."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def _refuse_pickles(*arrays: _StoredArray) -> None:
    if any(array.dtype.hasobject for array in arrays):
        raise InputError(
            "It holds pickled Python objects, which are never loaded. "
            "Save the graphs as one array of numbers, of shape (m, n, n)."
        )
