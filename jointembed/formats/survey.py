"""The first pass of an import: each file is parsed once, checked, and spooled."""

import math
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed import sides
from jointembed.errors import InputError
from jointembed.formats import compression, readers, sources, spellings, unread
from jointembed.formats.assembly import Spool, SpooledBlock, fits_float32, spooling
from jointembed.formats.limits import MOST_DENSE_VERTICES
from jointembed.formats.merging import Adjustments
from jointembed.formats.numbering import are_counted
from jointembed.formats.parts import (
    Edges,
    Matrices,
    NotAGraphError,
    UnclearAxisError,
    UnclearTableError,
    WrongShapeError,
)
from jointembed.formats.settings import ImportOptions
from jointembed.formats.symmetry import as_block, is_triangle
from jointembed.formats.text import natural_key
from jointembed.formats.vertices import VertexSet
from jointembed.graphs.blocks import Block
from jointembed.runner import Runner

# Larger tasks cost less to schedule. More of them share the work more evenly among the threads.
_MOST_FILES_IN_TASK = 64
_TASKS_PER_THREAD = 4
# Finding the vertices without edges takes a byte for each vertex of each graph in a part. Beyond
# this many, the memory matters more than the note in the account.
_LARGEST_VERTEX_MASK = 2**26
# What kind of weights a file has is told from so many of them, and from no fewer than so many.
_SAMPLED_WEIGHTS = 1000
_FEWEST_WEIGHTS = 3

_Part = Matrices | Edges


class WeightSummary(NamedTuple):
    """What tells one measure from another. The sizes are absolute values."""

    largest: float
    median: float  # of those that are not 0
    are_whole: bool  # or halves, as the mean of two directions gives
    are_signed: bool


@dataclass
class SurveyedPart:
    """What is kept of a reader's `Part`, once its graphs are spooled."""

    graphs: SpooledBlock
    vertices: VertexSet
    n_weights: int  # that are not 0
    fits_float32: bool
    # (vertex,): in how many graphs each has an edge. None if there are too many to count.
    times_connected: np.ndarray | None
    ids: Sequence[Any] | None
    covariates: dict[str, np.ndarray]
    attributes: dict[str, list[str]]
    label: str | None
    weights: dict[int, WeightSummary]  # of its lightest and its heaviest graph, by position


@dataclass
class SurveyedFile:
    """A file, or a member of an archive. One that holds no graphs has no parts."""

    path: str  # for a member, the archive's path and then its own
    path_on_disk: str
    parts: list[SurveyedPart] = field(default_factory=list)
    adjustments: Adjustments = field(default_factory=Adjustments)
    notes: dict[str, None] = field(default_factory=dict)  # each once, in order
    warnings: dict[str, None] = field(default_factory=dict)
    is_triangle: bool = False  # whether many listed edges all lie on one side of the diagonal
    unread_ids: str | None = None
    unread_names: str | None = None
    refusal: InputError | None = None  # why it was not read, if other files may excuse that

    @property
    def n_graphs(self) -> int:
        return sum(len(part.graphs) for part in self.parts)


def read_all(
    paths: Sequence[str],
    options: ImportOptions,
    runner: Runner,
    scratch: str | None,
    members: Collection[str] = (),
    one_way: bool = False,
) -> list[SurveyedFile]:
    """Spool the graphs in the folder `scratch`, or else in memory.

    If `members` are given, no other member of an archive is read.
    """
    size = min(_MOST_FILES_IN_TASK, math.ceil(len(paths) / (_TASKS_PER_THREAD * runner.n_threads)))
    batches = [paths[start : start + size] for start in range(0, len(paths), size)]
    files = []
    # Files repeat one another's vertices, and one copy of each set and each name is enough.
    sets: dict[VertexSet, VertexSet] = {}
    read_batch = partial(_read_batch, options, scratch, members, one_way)
    for batch in runner.map(read_batch, batches, "reading"):
        for file in batch:
            for part in file.parts:
                if part.vertices.names and part.vertices not in sets:
                    names = tuple(map(sys.intern, map(str, part.vertices.names)))
                    part.vertices = replace(part.vertices, names=names)
                part.vertices = sets.setdefault(part.vertices, part.vertices)
        files += batch
    return files


def _read_batch(
    options: ImportOptions,
    scratch: str | None,
    members: Collection[str],
    one_way: bool,
    paths: Sequence[str],
) -> list[SurveyedFile]:
    files = []
    with spooling(scratch) as spool:
        for path in paths:
            if compression.is_archive(path) and options.format != "npz":
                files += _read_archive(path, options, spool, members, one_way)
            else:
                files.append(_read_file(SurveyedFile(path, path), path, options, spool, one_way))
    return files


def _read_archive(
    path: str, options: ImportOptions, spool: Spool, members: Collection[str], one_way: bool
) -> list[SurveyedFile]:
    """As a folder would be read, but one member at a time, from a scratch copy of each.

    Which members are graph files depends on all their names, so errors wait until the end.
    """
    files: dict[str, SurveyedFile] = {}
    errors: dict[str, InputError] = {}
    with readers.naming(path):
        unread.start_of(path)
        for name, content in compression.members(path):
            steps = [step for step in re.split(r"[/\\]", name) if step not in ("", ".", "..")]
            member = "/".join([path, *steps])
            if any(map(sources.is_hidden, steps)) or (members and member not in members):
                continue
            if member in files:
                raise InputError(f"It holds {name} twice. Unpack it, and import the folder.")
            files[member] = SurveyedFile(member, path)
            if content is None or compression.is_archive(name):
                remedy = "It is a link or another archive. Unpack them, and import the folder."
                errors[member] = InputError(f"{member}: {remedy}")
            elif sources.graph_files([member], options):
                with compression.copied(content, name, path) as copy:
                    try:
                        files[member] = _read_file(files[member], copy, options, spool, one_way)
                    except InputError as error:
                        errors[member] = error

    if options.timeseries and any(member.endswith(sources.MASK_ENDING) for member in files):
        raise InputError(
            f"{path}: It has masks of censored volumes. Unpack it, and import the folder."
        )
    wanted = set(sources.graph_files(list(files), options))
    sources.require_utf8_names(wanted)
    failed = wanted & errors.keys()
    if failed:
        raise errors[min(failed)]
    if not files:
        return [SurveyedFile(path, path)]
    return [
        files[member] if member in wanted else SurveyedFile(member, path)
        for member in sorted(files, key=natural_key)
    ]


def _read_file(
    blank: SurveyedFile, path: str, options: ImportOptions, spool: Spool, one_way: bool
) -> SurveyedFile:
    """`blank` has only the names of the file, whose content is at `path`.

    With `one_way`, no list of edges is mirrored.
    """
    file = SurveyedFile(blank.path, blank.path_on_disk)
    try:
        with readers.naming(file.path, options.directed or options.two_sided):
            for part, vertices in _with_vertices(readers.read(path, options), options, one_way):
                _add_part(file, part, vertices, options, spool)
    except (NotAGraphError, UnclearAxisError, UnclearTableError, WrongShapeError) as error:
        return replace(blank, refusal=error)
    if not file.parts:
        raise InputError(f"{file.path}: It holds no graphs.")
    return file


def _add_part(
    file: SurveyedFile, part: _Part, vertices: VertexSet, options: ImportOptions, spool: Spool
) -> None:
    block, adjustments = as_block(part, options.directed, options.symmetrize, options.repeats)
    times_connected = None
    if vertices.size <= min(MOST_DENSE_VERTICES, _LARGEST_VERTEX_MASK // len(block)):
        times_connected = part.connected_vertices().sum(axis=0, dtype=np.int32)
    file.parts.append(
        SurveyedPart(
            graphs=spool(block),
            vertices=vertices,
            n_weights=int(np.count_nonzero(block.weights)),
            fits_float32=fits_float32(block.weights),
            times_connected=times_connected,
            ids=part.ids,
            covariates=part.covariates,
            attributes=part.attributes,
            label=part.label,
            weights=_extremes(block),
        )
    )
    file.adjustments += adjustments
    is_only_graph = len(file.parts) == len(block) == 1
    file.is_triangle = is_only_graph and isinstance(part, Edges) and is_triangle(part)
    file.unread_ids = file.unread_ids or part.unread_ids
    file.unread_names = file.unread_names or part.unread_names
    file.notes |= dict.fromkeys(part.notes)
    file.warnings |= dict.fromkeys(part.warnings)


def _extremes(block: Block) -> dict[int, WeightSummary]:
    """If its graphs hold different measures, the lightest and the heaviest show that."""
    graphs = {0: block}
    if len(block) > 1:
        totals = block.sum_by_graph(np.fmax(np.abs(block.weights), 0))
        ends = np.where(totals > 0, totals, np.inf).argmin(), totals.argmax()
        graphs = {int(at): block.take(np.array([at])) for at in ends}
    return {at: summary for at, graph in graphs.items() if (summary := _summary(graph.weights))}


def _summary(weights: np.ndarray) -> WeightSummary | None:
    sample = weights.ravel()[:: weights.size // _SAMPLED_WEIGHTS + 1]
    sample = sample[np.abs(sample) > 0]
    if len(sample) < _FEWEST_WEIGHTS:
        return None
    fractions = sample - np.floor(sample)
    return WeightSummary(
        largest=float(np.fmax.reduce(np.abs(weights), None)),
        median=float(np.sort(np.abs(sample))[len(sample) // 2]),
        are_whole=bool(np.all((fractions == 0) | (fractions == 0.5))),
        are_signed=bool(sample.min() < 0),
    )


def _with_vertices(
    parts: Iterator[_Part], options: ImportOptions, one_way: bool
) -> Iterator[tuple[_Part, VertexSet]]:
    """The names in a list are sorted, so that lists on the same vertices share one `VertexSet`."""
    last_listed = object()
    for part in parts:
        if isinstance(part, Matrices) or part.kind != "list":
            names = tuple(part.names) if part.names else None
            yield part, VertexSet(part.n_vertices, names, True, part.n_left, _is_matrix(part))
            continue
        if part.names is not last_listed:  # the parts of one table have the very same names
            last_listed = part.names
            vertices, positions = _sort_names(part.names or [], part.n_left, options.match_vertices)
        part = replace(
            part,
            rows=positions[part.rows],
            cols=positions[part.cols],
            names=vertices.names,
            n_vertices=vertices.size,
            n_left=vertices.n_left,
            kind="directed" if one_way else "list",
        )
        yield part, vertices


def _is_matrix(part: _Part) -> bool:
    """Whether its names label rows. A network's nodes have their own, unless they count from 0."""
    if not part.names:
        return False
    if isinstance(part, Matrices) or part.kind == "matrix":
        return True
    return part.names[0] in ("0", "n0") and not part.label and are_counted(part.names)


def _sort_names(
    names: Sequence[str], n_left: int | None, match: str | None
) -> tuple[VertexSet, np.ndarray]:
    """With the new position of each. Left ones come first, as names begin with their sides."""
    spelt = list(spellings.usual(names).values()) if match == "loose" else names
    in_order = tuple(sorted(dict.fromkeys(spelt), key=natural_key))
    if n_left is not None and len(in_order) < len(names):
        n_left = sides.count_left(in_order)
    position_of = {name: position for position, name in enumerate(in_order)}
    positions = np.array([position_of[name] for name in spelt], int)
    return VertexSet(len(in_order), in_order, False, n_left), positions
