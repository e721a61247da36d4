"""Files of named arrays: which of them holds the graphs, and reading it a slab at a time.

A *stack* is an array of three axes, one of which counts graphs. A *slab* is some consecutive graphs
of it. An array here is anything with a `shape` and a `dtype` that can be sliced, and may still lie
on the disk. Its axes are *reversed* if it is stored in Fortran's order, or by MATLAB as HDF5.
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from math import prod
from typing import Any

import numpy as np

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import parts
from jointembed.formats.flattened import flattened_advice, flattened_size, unflattened
from jointembed.formats.limits import check_size
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.readers.labels import MatlabObject, labels_of
from jointembed.formats.settings import ImportOptions

# Larger slabs take fewer reads, and more memory.
_SLAB_BYTES = 2**24
# A slab grows to this size in order to hold whole stored chunks. Beyond it, the stack goes through
# a scratch file, which is slower and takes less memory.
_LARGEST_SLAB_BYTES = 2**27


@dataclass
class GraphArray:
    """An array that holds graphs, not yet read."""

    n_graphs: int
    n_vertices: int
    read: Callable[[], Iterator[Matrices | Edges]]


def is_graph_shape(shape: tuple[int, ...]) -> bool:
    """Whether it is that of a square matrix, or of a stack with its graphs first or last."""
    if len(shape) == 3:
        return shape[1] > 1 and shape[1] in (shape[0], shape[2])
    return len(shape) == 2 and shape[0] == shape[1] > 1


def from_matrices(array: Any, options: ImportOptions) -> GraphArray:
    """A matrix or a stack."""
    n_vertices = array.shape[1]
    n_graphs = prod(array.shape) // n_vertices**2
    return GraphArray(n_graphs, n_vertices, partial(_read_matrices, array, n_graphs, options))


def from_cells(loads: list[Callable[[], Any]], n_vertices: int) -> GraphArray:
    """Matrices, dense or sparse, each of which is loaded by a function of its own."""

    def read() -> Iterator[Matrices | Edges]:
        for position, load in enumerate(loads):
            matrix = load()
            if matrix.shape != (n_vertices, n_vertices):
                raise InputError(
                    f"Its cell {position + 1} has the shape {matrix.shape}, but others are "
                    f"{n_vertices}×{n_vertices}. Every cell must hold a graph on the same vertices."
                )
            yield parts.one_graph(matrix, first=position if len(loads) > 1 else None)

    return GraphArray(len(loads), n_vertices, read)


def read_chosen(
    arrays: Mapping[str, GraphArray], lists: Mapping[str, Any], options: ImportOptions
) -> Iterator[Matrices | Edges]:
    """The graphs of a file, with the ids and vertex names that its other arrays give.

    `arrays` are those with the shape of graphs, and `lists` all the others, by name.
    """
    if options.flattened:
        arrays = _flattened_arrays(lists, options)
    if not arrays:
        raise parts.WrongShapeError(
            f"It holds no square matrix, stack of them, or cell array of them. {_contents(lists)}"
        )
    chosen = _choose(arrays, options.variable)
    for name in chosen:
        array = arrays[name]
        labels = labels_of(name, array.n_graphs, array.n_vertices, lists, arrays)
        ids = labels.ids
        if len(chosen) > 1 and array.n_graphs == 1:
            ids = [name]
        elif len(chosen) > 1:
            ids = [f"{name}_{id_}" for id_ in ids or parts.slice_ids(array.n_graphs)]
        for part in array.read():
            start = part.first or 0
            graphs = slice(start, start + part.n_graphs)
            yield replace(
                part,
                ids=ids[graphs] if ids else None,
                names=labels.names,
                unread_ids=labels.unread_ids,
                covariates={key: values[graphs] for key, values in labels.covariates.items()},
                attributes=labels.attributes,
                notes=[*part.notes, *labels.notes],
                warnings=labels.warnings,
            )


def _choose(arrays: Mapping[str, GraphArray], stated: str | None) -> list[str]:
    if stated is None and len(arrays) > 1:
        raise InputError(
            f"Several of its variables could be the graphs: {listing(arrays)}. "
            "Choose with --variable NAME; a * in the name takes several."
        )
    if not stated:
        return list(arrays)
    chosen = [name for name in arrays if name == stated or fnmatchcase(name, stated)]
    if not chosen:
        raise InputError(f"It has no graphs named '{stated}'. {suggestion(stated, arrays)}")
    return chosen


def _contents(lists: Mapping[str, Any]) -> str:
    """What a file holds instead of graphs, for a message."""
    objects = [name for name, array in lists.items() if isinstance(array, MatlabObject)]
    if objects:
        return f"{listing(objects)} only MATLAB can read: save matrices, as from table2array(...)."
    if not lists:
        return "It has nothing."
    shapes = {name: _saved_shape(array) for name, array in lists.items()}
    message = f"It has {listing(f'{name} {shape}' for name, shape in shapes.items())}."
    largest = max(shapes.values(), key=prod)
    if len(largest) in (1, 2):
        message += flattened_advice(largest[-1])
    return message


def is_reversed(array: Any) -> bool:
    # Other programs write HDF5 too, with the axes as they are.
    return getattr(array, "fortran", False) or "MATLAB_class" in getattr(array, "attrs", ())


def _saved_shape(array: Any) -> tuple[int, ...]:
    """The shape as the user saw it."""
    return tuple(array.shape[::-1] if is_reversed(array) else array.shape)


def _flattened_arrays(lists: Mapping[str, Any], options: ImportOptions) -> dict[str, GraphArray]:
    """The arrays that may be flattened graphs. A vector is one only if it is named, or alone."""
    numeric = {
        name: array
        for name, array in lists.items()
        if array.dtype.kind in "biuf" and len(array.shape) in (1, 2)
    }
    vectors_count = options.variable or len(numeric) == 1
    return {
        name: _from_flattened(array, options)
        for name, array in numeric.items()
        if vectors_count or prod(array.shape) > max(array.shape)
    }


def _from_flattened(array: Any, options: ImportOptions) -> GraphArray:
    """A table with a graph in each row, or with --graph-axis last in each column."""
    order = options.flattened or "full"
    is_vector = len(array.shape) == 1 or 1 in array.shape
    in_columns = (options.graph_axis == "last") != is_reversed(array)
    if is_vector:
        n_graphs, length = 1, prod(array.shape)
    elif in_columns:
        length, n_graphs = array.shape
    else:
        n_graphs, length = array.shape
    step = max(1, _SLAB_BYTES // (16 * length))  # a triangle's value becomes two of 8 bytes

    def read() -> Iterator[Matrices]:
        table = array
        if is_vector:
            table = np.reshape(array[:], (1, -1))
        elif in_columns:
            table = array[:].T
        for start in range(0, n_graphs, step):
            yield unflattened(np.asarray(table[start : start + step]), order, first=start)

    return GraphArray(n_graphs, flattened_size(length, order), read)


def _read_matrices(array: Any, n_graphs: int, options: ImportOptions) -> Iterator[Matrices]:
    parts.check_numeric(array.dtype)
    check_size(n_graphs, array.shape[1], dense=True)
    axes_reversed = is_reversed(array)
    if len(array.shape) == 2:
        matrix = array[:].T if axes_reversed else array[:]
        yield Matrices(np.asarray(matrix)[None])
        return
    saved_last = _graphs_are_last(_saved_shape(array), options.graph_axis)
    stored_last = saved_last != axes_reversed
    start = 0
    for slab in _slabs(array, graph_axis=2 if stored_last else 0):
        yield Matrices(slab.swapaxes(1, 2) if axes_reversed else slab, first=start)
        start += len(slab)


def _graphs_are_last(shape: tuple[int, ...], stated: str | None) -> bool:
    is_cube = shape[0] == shape[2]
    if not is_cube:
        return shape[0] == shape[1]
    if stated is None:
        raise InputError(
            f"A cubic stack, {shape}, is ambiguous: its graphs may lie along the first axis or "
            "the last. Add --graph-axis first or --graph-axis last."
        )
    return stated == "last"


def _slabs(array: Any, graph_axis: int) -> Iterator[np.ndarray]:
    """Consecutive graphs as (graph, row, col), reading each stored value once."""
    # Without chunks, the values of one index of the first axis lie together.
    chunks = getattr(array, "chunks", None) or (1, *array.shape[1:])
    graphs_in_chunk = chunks[graph_axis]
    smallest_slab_bytes = graphs_in_chunk * array.shape[1] ** 2 * array.dtype.itemsize
    if graphs_in_chunk > 1 and smallest_slab_bytes > _LARGEST_SLAB_BYTES:
        yield from _slabs_through_scratch(array, graph_axis, chunks)
        return
    step = graphs_in_chunk * max(1, _SLAB_BYTES // smallest_slab_bytes)
    for start in range(0, array.shape[graph_axis], step):
        yield np.moveaxis(_read_range(array, graph_axis, start, start + step), graph_axis, 0)


def _slabs_through_scratch(
    array: Any, graph_axis: int, chunks: tuple[int, ...]
) -> Iterator[np.ndarray]:
    """Slabs of a stack whose graphs are interleaved, by transposing it out of core.

    A *band* is some rows of all the graphs, and is cheap to read. Each is written to a scratch file
    as (graph, row, col). A slab is then one short read from each band. If columns are the cheaper
    to read, they take the part of the rows.
    """
    n_graphs, n = array.shape[graph_axis], array.shape[1]
    row_axis, col_axis = (axis for axis in range(3) if axis != graph_axis)
    band_axis = row_axis if chunks[row_axis] <= chunks[col_axis] else col_axis
    row_bytes = n * array.dtype.itemsize
    smallest_band_bytes = chunks[band_axis] * n_graphs * row_bytes
    # Half the limit, as a band is copied once.
    band_height = chunks[band_axis] * max(1, _LARGEST_SLAB_BYTES // 2 // smallest_band_bytes)
    band_tops = range(0, n, band_height)

    with tempfile.TemporaryFile() as scratch:
        for top in band_tops:
            band = _read_range(array, band_axis, top, top + band_height)
            band = np.moveaxis(band, (graph_axis, band_axis), (0, 1))
            scratch.write(np.ascontiguousarray(band).data)

        step = max(1, _SLAB_BYTES // (n * row_bytes))
        for start in range(0, n_graphs, step):
            slab = np.empty((min(step, n_graphs - start), n, n), array.dtype)
            for top in band_tops:
                height = min(band_height, n - top)
                scratch.seek((top * n_graphs + start * height) * row_bytes)
                values = np.frombuffer(scratch.read(len(slab) * height * row_bytes), array.dtype)
                slab[:, top : top + height] = values.reshape(len(slab), height, n)
            yield slab if band_axis == row_axis else slab.swapaxes(1, 2)


def _read_range(array: Any, axis: int, start: int, stop: int) -> np.ndarray:
    """The indices `start` to `stop` of one axis, and all of the others."""
    earlier_axes = (slice(None),) * axis
    return np.asarray(array[*earlier_axes, start:stop])
