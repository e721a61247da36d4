"""The first pass of an import: each file is parsed once, checked, and spooled."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from jointembed.errors import InputError
from jointembed.formats import readers
from jointembed.formats.assembly import Spooled, spooling
from jointembed.formats.parts import Edges, Matrices, NotAGraphError, UnclearTableError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import natural_key
from jointembed.graphs import symmetry
from jointembed.graphs.blocks import Block
from jointembed.runner import Runner

_FILES_IN_TASK = 64


@dataclass(frozen=True)
class VertexSet:
    """The vertices of some graphs, in the order that their blocks use."""

    size: int
    names: tuple[str, ...] | None  # None where vertices are known only by position
    complete: bool  # an edge list leaves out the vertices that have no edges


@dataclass
class Piece:
    """Consecutive graphs of one file."""

    graphs: Spooled
    vertices: VertexSet
    ids: Sequence[Any] | None
    n_entries: int  # that are not zero
    fits_float32: bool


@dataclass
class File:
    path: str
    pieces: list[Piece] = field(default_factory=list)
    adjusted: Counter[str] = field(default_factory=Counter)  # graphs, by what was done to them
    notes: dict[str, None] = field(default_factory=dict)
    unread_ids: str | None = None
    doubt: InputError | None = None  # why it was not read, if other files may make up for that

    @property
    def n_graphs(self) -> int:
        return sum(len(piece.graphs) for piece in self.pieces)


def survey(
    paths: Sequence[str], options: ImportOptions, runner: Runner, scratch: str | None
) -> list[File]:
    """Every file. One that holds some other table has no pieces."""
    files = _read_all(paths, options, runner, scratch)
    unclear = [file for file in files if isinstance(file.doubt, UnclearTableError)]
    kinds = {piece.vertices.complete for file in files for piece in file.pieces}
    if len(kinds) != 1:
        for file in unclear if kinds else unclear or files:
            raise file.doubt or InputError(f"{file.path}: It holds no graphs.")
    elif unclear:
        like_the_rest = options.model_copy(
            update={"format": "matrix" if True in kinds else "edgelist"}
        )
        again = _read_all([file.path for file in unclear], like_the_rest, runner, scratch)
        settled = {file.path: file for file in again}
        files = [settled.get(file.path, file) for file in files]
    return files


def _read_all(
    paths: Sequence[str], options: ImportOptions, runner: Runner, scratch: str | None
) -> list[File]:
    size = min(_FILES_IN_TASK, math.ceil(len(paths) / (4 * runner.n_threads)))
    batches = [paths[at : at + size] for at in range(0, len(paths), size)]
    files = []
    sets: dict[VertexSet, VertexSet] = {}
    names: dict[str, str] = {}
    for batch in runner.map(partial(_read_batch, options, scratch), batches, "reading"):
        files += batch
        # Files repeat one another's names, and one copy of each is enough.
        for piece in (piece for file in batch for piece in file.pieces):
            found = piece.vertices
            if found not in sets:
                shared = found.names and tuple(map(names.setdefault, found.names, found.names))
                found = replace(found, names=shared)
            piece.vertices = sets.setdefault(found, found)
    return files


def _read_batch(options: ImportOptions, scratch: str | None, paths: Sequence[str]) -> list[File]:
    with spooling(scratch) as spool:
        return [_read_file(path, options, spool) for path in paths]


def _read_file(path: str, options: ImportOptions, spool: Callable, directed: bool = False) -> File:
    file = File(path)
    try:
        for part, vertices, block, done in _blocks(path, options, directed):
            entries, single = int(np.count_nonzero(block.weights)), _fits_float32(block.weights)
            file.pieces.append(Piece(spool(block), vertices, part.ids, entries, single))
            file.adjusted += done
            file.unread_ids = file.unread_ids or part.unread_ids
            file.notes |= dict.fromkeys(part.notes)
    except (NotAGraphError, UnclearTableError) as error:
        return File(path, doubt=error)
    if not file.pieces:
        raise InputError(f"{path}: It holds no graphs.")
    if not directed and not file.pieces[0].vertices.complete and symmetry.is_uneven(file.adjusted):
        # In a table of directed graphs, one without any two-way edge is directed too.
        return _read_file(path, options, spool, directed=True)
    return file


def _blocks(
    path: str, options: ImportOptions, directed: bool
) -> Iterator[tuple[Matrices | Edges, VertexSet, Block, Counter[str]]]:
    names, position = None, np.zeros(0, int)
    with readers.naming(path):
        for part in readers.read(path, options):
            if not (isinstance(part, Edges) and part.kind == "list"):
                size = part.n_vertices if isinstance(part, Edges) else part.values.shape[1]
                vertices = VertexSet(size, tuple(part.names) if part.names else None, True)
                yield part, vertices, *symmetry.undirected(part, options.symmetrize)
                continue
            if part.names is not names:  # the parts of a multiplex table share theirs
                names = part.names or []
                order = sorted(range(len(names)), key=list(map(natural_key, names)).__getitem__)
                vertices = VertexSet(len(names), tuple(names[at] for at in order), False)
                position = np.argsort(order)
            part = replace(
                part,
                rows=position[part.rows],
                cols=position[part.cols],
                names=vertices.names,
                kind="directed" if directed else "list",
            )
            yield part, vertices, *symmetry.undirected(part, options.symmetrize)


def _fits_float32(weights: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        narrow = weights.astype(np.float32, copy=False)
    return narrow is weights or np.array_equal(narrow, weights, equal_nan=True)


def total_bytes(paths: Sequence[str]) -> int:
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
