"""Files of named arrays: which of them holds the graphs, and reading it a slab at a time."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from math import prod
from typing import Any

import numpy as np

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import parts
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.readers.labels import MatlabObject, labels_of
from jointembed.formats.settings import ImportOptions

_SLAB_BYTES = 2**24
_LARGEST_SLAB_BYTES = 2**27


@dataclass
class Variable:
    """An array that holds graphs."""

    n_graphs: int
    n_vertices: int
    read: Callable[[], Iterator[Matrices | Edges]]


def is_graph_shape(shape: tuple[int, ...]) -> bool:
    if len(shape) == 3:
        return shape[1] > 1 and shape[1] in (shape[0], shape[2])
    return len(shape) == 2 and shape[0] == shape[1] > 1


def array_variable(array: Any, options: ImportOptions, reverse: bool = False) -> Variable:
    """A matrix or a stack that can be sliced. With `reverse`, its axes are stored reversed."""
    shape = tuple(array.shape)
    n_graphs = prod(shape) // shape[1] ** 2
    return Variable(n_graphs, shape[1], lambda: _read_array(array, options, reverse))


def flattened_variable(array: Any, options: ImportOptions) -> Variable:
    """A table with a graph in each row, or with --graph-axis last in each column."""
    order, last = options.flattened or "full", options.graph_axis == "last"
    parts.check_numeric(array.dtype)
    single = len(array.shape) == 1 or 1 in array.shape
    columns = not single and last != _is_reversed(array)
    m, length = (1, prod(array.shape)) if single else array.shape[:: -1 if columns else 1]
    step = max(1, _SLAB_BYTES // (16 * length))

    def read() -> Iterator[Matrices]:
        rows = np.reshape(array[:], (1, -1)) if single else array[:].T if columns else array
        for start in range(0, m, step):
            yield parts.unflattened(np.asarray(rows[start : start + step]), order, first=start)

    return Variable(m, parts.flattened_size(length, order), read)


def _is_reversed(array: Any) -> bool:
    """Whether it is stored with its axes reversed, as by Fortran's order or MATLAB's HDF5."""
    return getattr(array, "fortran", False) or "MATLAB_class" in getattr(array, "attrs", ())


def _tables(lists: Mapping[str, Any], options: ImportOptions) -> Iterator[tuple[str, Any]]:
    """The arrays that may be flattened graphs. A vector is one only if it is named, or alone."""
    numeric = {k: v for k, v in lists.items() if v.dtype.kind in "biuf" and len(v.shape) in (1, 2)}
    for name, array in numeric.items():
        if options.variable or len(numeric) == 1 or prod(array.shape) > max(array.shape):
            yield name, array


def _shapes(lists: Mapping[str, Any]) -> str:
    """What a file holds instead of graphs, for a message."""
    if objects := [name for name, each in lists.items() if isinstance(each, MatlabObject)]:
        return f" {listing(objects)} only MATLAB can read: save matrices, as from table2array(...)."
    shapes = {name: a.shape[:: -1 if _is_reversed(a) else 1] for name, a in lists.items()}
    largest = max(shapes.values(), key=prod, default=(0,))
    advice = parts.flattened_advice(largest[-1]) if len(largest) in (1, 2) else ""
    return f" It has {listing(f'{k} {shape}' for k, shape in shapes.items()) or 'nothing'}.{advice}"


def cells_variable(cells: list[Callable[[], Any]], n_vertices: int) -> Variable:
    """Matrices, dense or sparse, that are loaded one by one."""

    def read() -> Iterator[Matrices | Edges]:
        for at, load in enumerate(cells):
            matrix = load()
            if matrix.shape != (n_vertices, n_vertices):
                raise InputError(
                    f"Its cell {at + 1} has the shape {matrix.shape}, but others are "
                    f"{n_vertices}×{n_vertices}. Every cell must hold a graph on the same vertices."
                )
            yield parts.one_graph(matrix, first=at if len(cells) > 1 else None)

    return Variable(len(cells), n_vertices, read)


def read_chosen(
    variables: Mapping[str, Variable], lists: Mapping[str, Any], options: ImportOptions
) -> Iterator[Matrices | Edges]:
    """The graphs of a file, with the ids and vertex names that its other arrays give."""
    if options.flattened:
        variables = {name: flattened_variable(a, options) for name, a in _tables(lists, options)}
    if not variables:
        raise parts.WrongShapeError(
            "It holds no square matrix, stack of them, or cell array of them." + _shapes(lists)
        )
    chosen = _choose(variables, options.variable)
    for name in chosen:
        variable = variables[name]
        labels = labels_of(name, (variable.n_graphs, variable.n_vertices), lists, variables)
        ids = labels.ids
        if len(chosen) > 1:
            inner = ids or parts.slice_ids(variable.n_graphs)
            ids = [f"{name}_{id_}" for id_ in inner] if variable.n_graphs > 1 else [name]
        for part in variable.read():
            start = part.first or 0
            stop = start + (len(part.values) if isinstance(part, Matrices) else 1)
            yield replace(
                part,
                ids=ids and ids[start:stop],
                names=labels.names,
                unread_ids=labels.unread_ids,
                covariates={key: values[start:stop] for key, values in labels.covariates.items()},
                attributes=labels.attributes,
                notes=[*part.notes, *labels.notes],
                cautions=labels.cautions,
            )


def _choose(variables: Mapping[str, Variable], stated: str | None) -> list[str]:
    if stated is None and len(variables) > 1:
        raise InputError(
            f"Several of its variables could be the graphs: {listing(variables)}. "
            "Choose with --variable NAME; a * in the name takes several."
        )
    chosen = [name for name in variables if name == stated or fnmatchcase(name, stated or "*")]
    if not chosen:
        raise InputError(
            f"It has no graphs named '{stated}'. {suggestion(stated or '', variables)}"
        )
    return chosen


def _read_array(array: Any, options: ImportOptions, reverse: bool) -> Iterator[Matrices]:
    shape = tuple(array.shape)
    parts.check_numeric(array.dtype)
    parts.check_size(prod(shape) // shape[1] ** 2, shape[1], dense=True)
    if len(shape) == 2:
        yield Matrices(np.asarray(array[:].T if reverse else array[:])[None])
        return
    last = _graphs_are_last(shape[::-1] if reverse else shape, options.graph_axis)
    start = 0
    for slab in _slabs(array, 2 if last != reverse else 0):
        yield Matrices(slab.swapaxes(1, 2) if reverse else slab, first=start)
        start += len(slab)


def _graphs_are_last(shape: tuple[int, ...], stated: str | None) -> bool:
    if shape[0] == shape[2] and stated is None:
        raise InputError(
            f"A cubic stack, {shape}, is ambiguous: its graphs may lie along the first axis or "
            "the last. Add --graph-axis first or --graph-axis last."
        )
    return stated == "last" if shape[0] == shape[2] else shape[0] == shape[1]


def _slabs(array: Any, axis: int) -> Iterator[np.ndarray]:
    """Consecutive graphs as (graph, row, col), reading each stored value once."""
    m, n = array.shape[axis], array.shape[1]
    graph_bytes = n * n * array.dtype.itemsize
    # Without chunks, the values of one index of the first axis lie together.
    chunks = getattr(array, "chunks", None) or (1, *array.shape[1:])
    if chunks[axis] > 1 and chunks[axis] * graph_bytes > _LARGEST_SLAB_BYTES:
        yield from _through_scratch(array, axis, chunks)
        return
    step = chunks[axis] * max(1, _SLAB_BYTES // (chunks[axis] * graph_bytes))
    for start in range(0, m, step):
        index = (slice(None),) * axis + (slice(start, start + step),)
        yield np.moveaxis(np.asarray(array[index]), axis, 0)


def _through_scratch(array: Any, axis: int, chunks: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Slabs of an array whose graphs are interleaved: first its bands of rows are laid out."""
    m, n = array.shape[axis], array.shape[1]
    across = min((k for k in range(3) if k != axis), key=lambda k: chunks[k])
    position = across + (across < axis)  # of that axis, once the graphs come first
    size = array.dtype.itemsize
    depth = chunks[across] * max(1, _LARGEST_SLAB_BYTES // 2 // (chunks[across] * m * n * size))
    widths = [min(depth, n - start) for start in range(0, n, depth)]
    with tempfile.TemporaryFile() as scratch:
        for start in range(0, n, depth):
            band = np.asarray(array[(slice(None),) * across + (slice(start, start + depth),)])
            scratch.write(np.ascontiguousarray(np.moveaxis(band, (axis, across), (0, 1))).data)
        step = max(1, _SLAB_BYTES // (n * n * size))
        for start in range(0, m, step):
            slab = np.empty((min(step, m - start), n, n), array.dtype)
            for row, width in zip(range(0, n, depth), widths, strict=True):
                scratch.seek((row * m + start * width) * n * size)
                values = np.frombuffer(scratch.read(len(slab) * width * n * size), array.dtype)
                slab[:, row : row + width] = values.reshape(len(slab), width, n)
            yield slab if position == 1 else slab.swapaxes(1, 2)
