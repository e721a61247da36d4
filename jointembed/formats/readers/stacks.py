"""Files of named arrays: which of them holds the graphs, and reading it a slab at a time.

A *stack* is an array of three axes, one of which counts graphs. A *slab* is some consecutive graphs
of it. An array here is anything with a `shape` and a `dtype` that can be sliced, and may still lie
on the disk. Its axes are *reversed* if it is stored in Fortran's order, or by MATLAB as HDF5.
"""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from math import prod
from typing import Any

import numpy as np

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import parts
from jointembed.formats.flattened import flattened_advice, flattened_size, unflattened
from jointembed.formats.limits import check_shape
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.readers.labels import ArrayLabels, MatlabObject, labels_of
from jointembed.formats.settings import BIPARTITE_HINT, ImportOptions

# Larger slabs take fewer reads, and more memory.
_SLAB_BYTES = 2**24
# A slab grows to this size in order to hold whole stored chunks. Beyond it, the stack goes through
# a scratch file, which is slower and takes less memory.
_LARGEST_SLAB_BYTES = 2**27


@dataclass
class GraphArray:
    """An array that holds graphs, not yet read."""

    n_graphs: int
    shape: tuple[int, ...]  # of each matrix
    read: Callable[[], Iterator[Matrices | Edges]]
    labels: Callable[[], ArrayLabels] | None = None  # if the file says which lists are its own


def is_graph_shape(shape: tuple[int, ...], options: ImportOptions) -> bool:
    """Whether it is that of a matrix, or of a stack with its graphs first or last.

    Unless the graphs are bipartite, the matrices must be square.
    """
    if options.two_sided:
        return len(shape) in (2, 3) and sum(length > 1 for length in shape) >= 2
    if len(shape) == 3:
        return shape[1] > 1 and shape[1] in (shape[0], shape[2])
    return len(shape) == 2 and shape[0] == shape[1] > 1


def from_matrices(array: Any, options: ImportOptions, of_matlab: bool = False) -> GraphArray:
    """A matrix or a stack. One whose axis of graphs is in doubt is refused only if it is read."""
    saved = _saved_shape(array)
    are_last = len(saved) == 3 and _graphs_are_last(saved, options, of_matlab)
    shape = saved[:2] if are_last else saved[-2:]
    n_graphs = prod(saved) // max(prod(shape), 1)
    read = partial(_read_matrices, array, (n_graphs, *shape), are_last, options.two_sided)
    return GraphArray(n_graphs, shape, read)


def from_cells(
    loads: list[Callable[[], Any]], shape: tuple[int, ...], options: ImportOptions
) -> GraphArray:
    """Matrices, dense or sparse, each of which is loaded by a function of its own."""

    def read() -> Iterator[Matrices | Edges]:
        for position, load in enumerate(loads):
            matrix = load()
            if matrix.shape != shape:
                raise InputError(
                    f"Its cell {position + 1} has the shape {matrix.shape}, but others are "
                    f"{shape[0]}×{shape[1]}. Every cell must hold a graph on the same vertices."
                )
            first = position if len(loads) > 1 else None
            yield parts.one_graph(matrix, options.two_sided, first=first)

    return GraphArray(len(loads), shape, read)


def read_chosen(
    arrays: Mapping[str, GraphArray], lists: Mapping[str, Any], options: ImportOptions
) -> Iterator[Matrices | Edges]:
    """The graphs of a file, with the ids and vertex names that its other arrays give.

    `arrays` are those with the shape of graphs, and `lists` all the others, by name.
    """
    if options.flattened:
        arrays = _flattened_arrays(lists, options)
    if not arrays:
        matrix = "matrix" if options.two_sided else "square matrix"
        raise parts.WrongShapeError(
            f"It holds no {matrix}, stack of them, or cell array of them. {_contents(lists)}"
        )
    chosen = choose(arrays, options.variable, "graphs")
    for name in chosen:
        array = arrays[name]
        if array.labels:
            labels = array.labels()
        else:
            labels = labels_of(name, array.n_graphs, array.shape, lists, arrays, options.two_sided)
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
                unread_names=labels.unread_names,
                covariates={key: values[graphs] for key, values in labels.covariates.items()},
                attributes=labels.attributes,
                notes=[*part.notes, *labels.notes],
                warnings=labels.warnings,
            )


def choose(arrays: Collection[str], stated: str | None, contents: str) -> list[str]:
    """Of the arrays that may hold these `contents`, the only one or those that are stated."""
    if stated is None and len(arrays) > 1:
        raise InputError(
            f"Several of its variables could be the {contents}: {listing(arrays)}. "
            "Choose with --variable NAME; a * in the name takes several."
        )
    if not stated:
        return list(arrays)
    chosen = [name for name in arrays if name == stated or fnmatchcase(name, stated)]
    if not chosen:
        raise InputError(f"It has no {contents} named '{stated}'. {suggestion(stated, arrays)}")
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
    if len(largest) > 3:
        message += " A stack has three axes: save one for each session, band or the like."
    if len(largest) in (1, 2):
        message += flattened_advice(largest[-1])
    if len(largest) in (2, 3) and min(largest) > 1:
        message += f" {BIPARTITE_HINT}"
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

    n_vertices = flattened_size(length, order)
    return GraphArray(n_graphs, (n_vertices, n_vertices), read)


def _read_matrices(
    array: Any, shape: tuple[int, ...], saved_last: bool | None, bipartite: bool
) -> Iterator[Matrices]:
    """`shape` is (graph, row, col), and `saved_last` is what `_graphs_are_last` gave."""
    parts.check_numeric(array.dtype)
    check_shape(shape[0], shape[1:], dense=True)
    if saved_last is None:
        sort = "bipartite" if bipartite else "cubic"
        raise InputError(
            f"A {sort} stack, {_saved_shape(array)}, is ambiguous: its graphs may lie along the "
            "first axis or the last. Add --graph-axis first or --graph-axis last."
        )
    n_left = shape[1] if bipartite else None
    axes_reversed = is_reversed(array)
    if len(array.shape) == 2:
        matrix = array[:].T if axes_reversed else array[:]
        yield Matrices(np.asarray(matrix)[None], n_left=n_left)
        return
    stored_last = saved_last != axes_reversed
    start = 0
    for slab in slabs(array, graph_axis=2 if stored_last else 0):
        yield Matrices(slab.swapaxes(1, 2) if axes_reversed else slab, n_left=n_left, first=start)
        start += len(slab)


def _graphs_are_last(
    shape: tuple[int, ...], options: ImportOptions, of_matlab: bool
) -> bool | None:
    """None if that is in doubt. The shape of a cube does not tell, nor that of any rectangles.

    NumPy's stacks have their graphs first. MATLAB's have them last, unless Python wrote them.
    """
    if not options.two_sided and shape[0] != shape[2]:
        return shape[0] == shape[1]
    if options.graph_axis:
        return options.graph_axis == "last"
    return False if options.two_sided and not of_matlab else None


def slabs(array: Any, graph_axis: int) -> Iterator[np.ndarray]:
    """Consecutive graphs as (graph, row, col), reading each stored value once."""
    # Without chunks, the values of one index of the first axis lie together.
    chunks = getattr(array, "chunks", None) or (1, *array.shape[1:])
    graphs_in_chunk = chunks[graph_axis]
    n_entries = prod(array.shape) // array.shape[graph_axis]
    smallest_slab_bytes = graphs_in_chunk * n_entries * array.dtype.itemsize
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
    row_axis, col_axis = (axis for axis in range(3) if axis != graph_axis)
    band_axis = row_axis if chunks[row_axis] <= chunks[col_axis] else col_axis
    n_graphs, n = array.shape[graph_axis], array.shape[band_axis]
    width = prod(array.shape) // (n_graphs * n)
    row_bytes = width * array.dtype.itemsize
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
            slab = np.empty((min(step, n_graphs - start), n, width), array.dtype)
            for top in band_tops:
                height = min(band_height, n - top)
                scratch.seek((top * n_graphs + start * height) * row_bytes)
                values = np.frombuffer(scratch.read(len(slab) * height * row_bytes), array.dtype)
                slab[:, top : top + height] = values.reshape(len(slab), height, width)
            yield slab if band_axis == row_axis else slab.swapaxes(1, 2)


def _read_range(array: Any, axis: int, start: int, stop: int) -> np.ndarray:
    """The indices `start` to `stop` of one axis, and all of the others."""
    earlier_axes = (slice(None),) * axis
    return np.asarray(array[*earlier_axes, start:stop])
