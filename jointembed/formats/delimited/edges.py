"""The one reader of edge lists, tables of many graphs and logs of events."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.delimited import checks
from jointembed.formats.delimited.headings import ENDS
from jointembed.formats.delimited.roles import TIME_PARTS
from jointembed.formats.delimited.table import Description, Table, as_text
from jointembed.formats.parts import Edges
from jointembed.formats.settings import ImportOptions
from jointembed.formats.sorting import DiskSort

_NO_VERTEX = -1
_NO_NUMBERS = np.zeros(0, np.int32)
_NO_IDS = frozenset({"", "nan", "n/a", "#n/a"})  # a graph may be called NA or None


class Batch(NamedTuple):
    """Many rows of a table."""

    lines: np.ndarray
    sources: np.ndarray  # as `Vertices` numbers them
    targets: np.ndarray
    weights: np.ndarray | None
    cells: dict[str, np.ndarray]  # by role, else column: text, or numbers if all plainly are

    def only(self, mask: np.ndarray) -> "Batch":
        weights = None if self.weights is None else self.weights[mask]
        cells = {role: column[mask] for role, column in self.cells.items()}
        return Batch(self.lines[mask], self.sources[mask], self.targets[mask], weights, cells)


class Vertices:
    """A number for each vertex that the rows name."""

    def __init__(self, options: ImportOptions) -> None:
        self.numbers: dict[str, int] = {}
        self.n_dropped = 0  # rows that lack an end
        self._keeps_marks = options.missing_ends == "keep"
        # For each side and type of column: the cells seen so far, and their numbers. Spelling a
        # name is slow, so it is done once and not for each batch.
        self._seen: dict[tuple[str, str], tuple[pd.Index, np.ndarray]] = {}

    def of(self, cells: np.ndarray, side: str) -> np.ndarray:
        """`side` is empty unless the graphs are bipartite."""
        key = side, cells.dtype.kind
        seen, numbers = self._seen.get(key) or (pd.Index(cells[:0], cells.dtype), _NO_NUMBERS)
        places = seen.get_indexer(pd.Index(cells, cells.dtype, copy=False))
        if places.min() < 0:
            unseen = np.flatnonzero(places < 0)
            positions, new = pd.factorize(cells[unseen])
            places[unseen] = len(seen) + positions
            names = list(map(text.plain_name if new.dtype == object else str, new.tolist()))
            more = [self._number(name, side, names) for name in names]
            numbers = np.append(numbers, np.array(more, np.int32))
            seen = pd.Index(np.concatenate([seen.to_numpy(), new]), cells.dtype)
            self._seen[key] = seen, numbers
        return numbers.take(places)

    def are_missing(self, cells: np.ndarray) -> np.ndarray:
        """A mask of the cells that name no vertex."""
        if cells.dtype != object:
            return np.zeros(len(cells), bool)
        positions, distinct = pd.factorize(cells)
        names = list(map(str.strip, distinct))
        return np.array([self._is_missing(name, names) for name in names], bool)[positions]

    def notes(self) -> list[str]:
        return [f"Rows left out, as they lack an end: {self.n_dropped:,}"] if self.n_dropped else []

    def _number(self, name: str, side: str, beside: list[str]) -> int:
        if self._is_missing(name, beside):
            return _NO_VERTEX
        name = sides.name_of(side, name) if side else name
        return self.numbers.setdefault(name, len(self.numbers))

    def _is_missing(self, name: str, beside: list[str]) -> bool:
        if self._keeps_marks or not (name.casefold() in text.MISSING or name == r"\N"):
            return not name
        # Among codes of two letters, NA is Namibia or North America, and Na is sodium.
        others = {*beside, *map(sides.label_of, islice(self.numbers, 1000))} - {name}
        n_codes = sum(len(other) == 2 and other.isalpha() for other in others)
        return not (name.casefold() == "na" and 2 * n_codes > len(others))


def batches(
    table: Table, found: Description, vertices: Vertices, options: ImportOptions
) -> Iterator[Batch]:
    if not found.roles:  # it is empty
        return
    for lines, cells in _cells(table, found, options):
        if options.missing_ends == "drop":
            kept = ~(vertices.are_missing(cells["source"]) | vertices.are_missing(cells["target"]))
            vertices.n_dropped += int((~kept).sum())
            lines, cells = lines[kept], {role: column[kept] for role, column in cells.items()}
            if not len(lines):
                continue
        ends = []
        for end, side in zip(ENDS, sides.BOTH, strict=True):
            ends.append(vertices.of(cells[end], side if found.bipartite else ""))
            if ends[-1][at := ends[-1].argmin()] == _NO_VERTEX:
                raise _missing_end(lines[at], end, cells[end][at].strip())
        if found.bipartite is None:
            checks.of_sides(ends[0], ends[1], list(vertices.numbers))
        weights = table.numbers(cells["weight"], lines) if "weight" in cells else None
        yield Batch(lines, ends[0], ends[1], weights, cells)


def _cells(
    table: Table, found: Description, options: ImportOptions
) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
    """Many rows at a time: their lines, and their cells by role."""
    # Ids keep their spelling, the date 01022020 its zero, and the weight of an edge all its digits.
    spelt = {"graph", "target's graph", *TIME_PARTS}
    if options.time_format:
        spelt.add("time")
    text_columns, is_checked = list(found.unread), found.layout != "edges"
    if found.layout == "edges":
        spelt.add("weight")
        text_columns += checks.column_after_ends(found, options)
    text_columns += [at for role, at in found.roles.items() if role in spelt]
    uniform = {at: set[str]() for at, scope in found.unread.items() if scope == "table"}

    for lines, columns in table.columns(found, text_columns):
        if not is_checked:
            checks.of_columns(found, table, columns, options)
            is_checked = True
        for at, values in uniform.items():
            values.update(filter(None, map(str.strip, pd.unique(columns[at]))))
            if len(values) > 1:
                raise checks.unread_column(found, at, listing(sorted(values), 3))
        cells = {role: columns[at] for role, at in found.roles.items()}
        cells |= {str(at): columns[at] for at in found.unread if at not in uniform}
        for part in TIME_PARTS:
            if part in cells:
                cells["time"] = as_text(cells["time"]) + " " + cells.pop(part)
        yield lines, cells


def _missing_end(line: int, end: str, cell: str) -> InputError:
    remedy = "To leave out such rows and count them, add --missing-ends drop"
    if not cell:
        return InputError(f"On line {line}, the {end} is missing. {remedy}.")
    return InputError(
        f"On line {line}, the {end} is '{cell}', which may mean that it is missing. {remedy}; if "
        "it is a vertex's name, --missing-ends keep."
    )


def graphs(table: Table, found: Description, options: ImportOptions) -> Iterator[Edges]:
    """Those of an edge list, or of a table of many graphs whose rows may come in any order."""
    vertices = Vertices(options)
    rows = batches(table, found, vertices, options)
    if "graph" in found.roles:
        parts = _by_graph(rows, found, vertices)
    else:
        columns = [_columns(batch) for batch in rows] or [_columns(_NO_ROWS)]
        joined = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
        parts = iter([(_edges(joined, list(vertices.numbers), found), joined)])
    for part, its_columns in parts:
        checks.of_edges(found, part, table.dialect, options)
        checks.of_unread(found, part, its_columns)
        part.notes = vertices.notes()
        yield part


_NO_ROWS = Batch(np.zeros(0, np.int64), _NO_NUMBERS, _NO_NUMBERS, None, {})


def _columns(batch: Batch) -> dict[str, np.ndarray]:
    weights = np.ones(len(batch.lines)) if batch.weights is None else batch.weights
    ends = {"rows": batch.sources, "cols": batch.targets}
    unread = {at: pd.util.hash_array(cells) for at, cells in batch.cells.items() if at.isdecimal()}
    return ends | unread | {"weights": weights, "lines": batch.lines}


def _edges(columns: dict[str, np.ndarray], names: list[str], found: Description) -> Edges:
    ends = columns["rows"], columns["cols"]
    part = Edges(*ends, columns["weights"], len(names), "list", lines=columns["lines"], names=names)
    return replace(part, n_left=sides.count_left(names)) if found.bipartite else part


def _by_graph(
    rows: Iterator[Batch], found: Description, vertices: Vertices
) -> Iterator[tuple[Edges, dict[str, np.ndarray]]]:
    """A few graphs at a time, with their columns."""
    positions: dict[str, int] = {}  # of the graphs, by id
    with DiskSort() as sort:
        for batch in rows:
            owners, columns = _owners(batch, "graph", positions), _columns(batch)
            if "target's graph" in batch.cells:
                is_within = _owners(batch, "target's graph", positions) == owners
                if not is_within.all():
                    found.notes.append("Couplings between layers left out")
                owners = owners[is_within]
                columns = {name: column[is_within] for name, column in columns.items()}
            sort.add(owners, columns)
        ids, names = list(positions), list(vertices.numbers)
        for some, columns in sort.groups(0, len(ids)) if ids else ():
            part = _edges(columns, names, found)
            part.owners, part.n_graphs = columns["key"].astype(np.int32), len(some)
            part.ids = ids[some.start : some.stop]
            yield part, columns


def _owners(batch: Batch, role: str, positions: dict[str, int]) -> np.ndarray:
    """The position of each row's graph. New ids are added to the `positions`."""
    codes, cells = pd.factorize(batch.cells[role])
    ids = [cell.strip() for cell in cells]
    for code, id_ in enumerate(ids):
        if id_.casefold() in _NO_IDS:
            line = batch.lines[(codes == code).argmax()]
            raise InputError(f"On line {line}, the graph is missing. Correct or remove it.")
    return np.array([positions.setdefault(id_, len(positions)) for id_ in ids], np.int64)[codes]
