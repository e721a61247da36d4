"""The first pass of an import: each file is parsed once, checked, and spooled."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from jointembed.errors import InputError
from jointembed.formats import compression, parts, readers, sources, symmetry, unread
from jointembed.formats.assembly import Spooled, spooling
from jointembed.formats.parts import (
    Edges,
    Matrices,
    NotAGraphError,
    UnclearTableError,
    WrongShapeError,
)
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import natural_key
from jointembed.graphs.blocks import Block
from jointembed.runner import Runner

_FILES_IN_TASK = 64
_MOST_MARKS = 2**26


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
    used: np.ndarray | None  # (vertex,): in how many graphs it has an edge, unless they are huge
    covariates: dict[str, np.ndarray]
    attributes: dict[str, list[str]]
    label: str | None


@dataclass
class File:
    path: str  # of an archive's member, the archive's and then its own
    source: str  # the file on the disk
    pieces: list[Piece] = field(default_factory=list)
    adjusted: Counter[str] = field(default_factory=Counter)  # graphs, by what was done to them
    notes: dict[str, None] = field(default_factory=dict)
    cautions: dict[str, None] = field(default_factory=dict)
    largest: float = 0  # of its weights, in size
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
    _require_side_files(files)
    unclear = [file for file in files if isinstance(file.doubt, UnclearTableError)]
    kinds = {piece.vertices.complete for file in files for piece in file.pieces}
    if len(kinds) != 1:
        for file in unclear if kinds else unclear or sorted(files, key=lambda f: not f.doubt):
            raise file.doubt or InputError(f"{file.source}: It holds no graphs.")
    elif unclear:
        like_the_rest = options.model_copy(
            update={"format": "matrix" if True in kinds else "edgelist"}
        )
        holders, only = sorted({file.source for file in unclear}), {file.path for file in unclear}
        again = _read_all(holders, like_the_rest, runner, scratch, only)
        for file in again:
            if file.doubt:
                raise file.doubt
        settled = {file.path: file for file in again}
        files = [settled.get(file.path, file) for file in files]
    return files


def _require_side_files(files: list[File]) -> None:
    """A file of the wrong shape is a damaged graph, unless its name is of another kind."""

    def kind(file: File) -> str:
        return re.sub(r"\d+|(?<=[a-z]-)[a-z0-9]+", "", os.path.basename(file.path).lower())

    kinds, read = Counter(map(kind, files)), {kind(file) for file in files if file.pieces}
    endings = {os.path.splitext(name)[1] for name in read}
    regular = all(kinds[name] > 1 for name in read)
    for file in (file for file in files if isinstance(file.doubt, WrongShapeError)):
        unnumbered = regular and not re.search(r"\d", os.path.basename(file.path))
        other = (
            unnumbered or kinds[kind(file)] > 1 or os.path.splitext(kind(file))[1] not in endings
        )
        if not read or kind(file) in read or not other:
            glob = " If it is no graph, choose the others with a glob." * (len(files) > 1)
            raise InputError(f"{file.doubt}{glob}")


def _read_all(
    paths: Sequence[str],
    options: ImportOptions,
    runner: Runner,
    scratch: str | None,
    only: Collection[str] = (),
) -> list[File]:
    size = min(_FILES_IN_TASK, math.ceil(len(paths) / (4 * runner.n_threads)))
    batches = [paths[at : at + size] for at in range(0, len(paths), size)]
    files = []
    sets: dict[VertexSet, VertexSet] = {}
    names: dict[str, str] = {}
    for batch in runner.map(partial(_read_batch, options, scratch, only), batches, "reading"):
        files += batch
        # Files repeat one another's names, and one copy of each is enough.
        for piece in (piece for file in batch for piece in file.pieces):
            found = piece.vertices
            if found not in sets:
                shared = found.names and tuple(map(names.setdefault, found.names, found.names))
                found = replace(found, names=shared)
            piece.vertices = sets.setdefault(found, found)
    return files


def _read_batch(
    options: ImportOptions, scratch: str | None, only: Collection[str], paths: Sequence[str]
) -> list[File]:
    files = []
    with spooling(scratch) as spool:
        for path in paths:
            if compression.is_archive(path) and options.format != "npz":
                files += _read_archive(path, options, spool, only)
            else:
                files.append(_read_file(File(path, path), path, options, spool))
    return files


def _read_archive(
    path: str, options: ImportOptions, spool: Callable, only: Collection[str]
) -> list[File]:
    """As a folder would be, but one member at a time, under a name of our own."""
    files, errors = dict[str, File](), {}
    with readers.naming(path):
        unread.start_of(path)
        for name, content in compression.members(path):
            steps = [step for step in re.split(r"[/\\]", name) if step not in ("", ".", "..")]
            file = File("/".join([path, *steps]), path)
            if any(map(sources.is_hidden, steps)) or (only and file.path not in only):
                continue
            if files.setdefault(file.path, file) is not file:
                raise InputError(f"It holds {name} twice. Unpack it, and import the folder.")
            if content is None or compression.is_archive(name):
                remedy = "It is a link or another archive. Unpack them, and import the folder."
                errors[file.path] = InputError(f"{file.path}: {remedy}")
            elif sources.graph_files([file.path]):
                with compression.copied(content, name) as copy:
                    try:
                        files[file.path] = _read_file(file, copy, options, spool)
                    except InputError as error:  # the names of the others may yet excuse it
                        errors[file.path] = error
    wanted = set(sources.graph_files(list(files)))
    sources.require_text(list(wanted))
    for name in sorted(wanted & errors.keys()):
        raise errors[name]
    ordered = [files[k] if k in wanted else File(k, path) for k in sorted(files, key=natural_key)]
    return ordered or [File(path, path)]


def _read_file(
    named: File, path: str, options: ImportOptions, spool: Callable, one_way: bool = False
) -> File:
    """`named` has the names of the file, whose content is at `path`."""
    file = File(named.path, named.source)
    try:
        for part, vertices, block, done in _blocks(path, file.path, options, one_way):
            entries, single = int(np.count_nonzero(block.weights)), fits_float32(block.weights)
            small = vertices.size <= min(parts.MOST_DENSE_VERTICES, _MOST_MARKS // len(block))
            used = parts.has_edges(part).sum(axis=0, dtype=np.int32) if small else None
            labels = part.covariates, part.attributes, part.label
            file.pieces.append(
                Piece(spool(block), vertices, part.ids, entries, single, used, *labels)
            )
            file.adjusted += done
            file.largest = np.fmax.reduce(np.abs(block.weights), None, initial=file.largest)
            file.unread_ids = file.unread_ids or part.unread_ids
            file.notes |= dict.fromkeys(part.notes)
            file.cautions |= dict.fromkeys(part.cautions)
    except (NotAGraphError, UnclearTableError, WrongShapeError) as error:
        return replace(named, doubt=error)
    if not file.pieces:
        raise InputError(f"{file.path}: It holds no graphs.")
    if not one_way and not file.pieces[0].vertices.complete and symmetry.is_uneven(file.adjusted):
        # In a table of directed graphs, one without any two-way edge is directed too.
        return _read_file(named, path, options, spool, one_way=True)
    return file


def _blocks(
    path: str, shown: str, options: ImportOptions, one_way: bool
) -> Iterator[tuple[Matrices | Edges, VertexSet, Block, Counter[str]]]:
    names, position = None, np.zeros(0, int)
    rules = options.directed, options.symmetrize, options.repeats
    with readers.naming(shown, options.directed):
        for part in readers.read(path, options):
            if not (isinstance(part, Edges) and part.kind == "list"):
                size = part.n_vertices if isinstance(part, Edges) else part.values.shape[1]
                vertices = VertexSet(size, tuple(part.names) if part.names else None, True)
                yield part, vertices, *symmetry.as_block(part, *rules)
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
                kind="directed" if one_way else "list",
            )
            try:
                block, done = symmetry.as_block(part, *rules)
            except InputError as error:  # a column that is not read may be why edges conflict
                for caution in part.cautions:
                    error.add_note(f" {caution}.")
                raise
            yield part, vertices, block, done


def fits_float32(weights: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        narrow = weights.astype(np.float32, copy=False)
    return narrow is weights or np.array_equal(narrow, weights, equal_nan=True)


def total_bytes(paths: Sequence[str]) -> int:
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
