"""Step two: the cells of a described file, as graphs."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import limits, text
from jointembed.formats.delimited import checks
from jointembed.formats.delimited.description import Description
from jointembed.formats.flattened import unflattened
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import END, Lines

_ROW = np.dtype([("graph", "i4"), ("row", "i4"), ("col", "i4"), ("weight", "f8"), ("line", "i8")])
# Larger amounts at once take fewer calls, and more memory.
_CELLS_AT_ONCE = 2**21
_ROWS_IN_PART = 2**18
_GRAPHS_IN_PART = 2**14


def matrix(
    found: Description, batches: Iterable[Lines], options: ImportOptions
) -> Iterator[Matrices]:
    start, n = found.row_names, found.width - found.row_names
    limits.check_size(1, n, dense=True)
    values, names, lower = np.zeros((n, n)), list[str](), found.layout == "lower triangle"
    for lines in _chunks(found, batches):
        cells = text.parse(lines, found.separator, found.width)
        _settle_decimal(found, lines, cells[:, start:])
        for at, row in enumerate(cells[:, start:].tolist()):
            # Without names, a lower triangle that has no diagonal has no line for its first row.
            lacks_first_row = lower and not (found.diagonal or start or found.header)
            k = len(names) + 1 if lacks_first_row else len(names)
            size = n
            names.append(cells[at, start - 1])
            if found.layout != "matrix":
                size = (k if lower else n - k - 1) + found.diagonal
            elif not row[k].strip() and not found.blank_rows:
                row[k] = "0"  # the diagonal
            if END in row[:size] or any(cell.strip(f"{END} ") for cell in row[size:]):
                raise text.uneven(lines, at, found.separator, start + size)
            place = slice(size) if lower else slice(n - size, n)
            values[k, place] = text.numbers(row[:size], found.decimal, lines.numbers[at])
    rows = _distinct(names) if start else []
    columns = _distinct(found.header or ())
    agreed, order = _agreed_names(columns or rows, rows or columns)
    yield Matrices(values[None][:, :, order], names=agreed or None)


def rectangle(
    found: Description, batches: Iterable[Lines], options: ImportOptions
) -> Iterator[Matrices]:
    """The matrix of a bipartite graph. A side without names is numbered from 0."""
    start, n_cols = found.row_names, found.width - found.row_names
    bands: list[np.ndarray] = []
    row_labels: list[str] = []
    for lines in _chunks(found, batches):
        cells = text.parse(lines, found.separator, found.width)
        is_short = (cells == END).any(axis=1)
        if is_short.any():
            raise text.uneven(lines, is_short.argmax(), found.separator, found.width)
        _settle_decimal(found, lines, weights := cells[:, start:])
        numbers = text.numbers(
            weights.ravel().tolist(), found.decimal, lines.numbers.repeat(n_cols)
        )
        bands.append(numbers.reshape(weights.shape))
        row_labels += cells[:, 0].tolist()
        limits.check_shape(1, (len(row_labels), n_cols), dense=True)
    n_rows, names = len(row_labels), None
    limits.check_shape(1, (n_rows, n_cols), dense=True)
    if start or found.header:
        names = sides.names_of(sides.LEFT, _distinct(row_labels) if start else range(n_rows))
        names += sides.names_of(sides.RIGHT, _distinct(found.header or ()) or range(n_cols))
    values = np.vstack(bands)
    checks.check_margins(found, values, row_labels if start else [])
    yield Matrices(values[None], names=names, n_left=n_rows)


def flattened(
    found: Description, batches: Iterable[Lines], options: ImportOptions
) -> Iterator[Matrices]:
    count, column = 0, []
    for lines in _chunks(found, batches):
        cells = text.parse(lines, found.separator, found.width)
        _settle_decimal(found, lines, rest := cells[:, found.row_names :])
        is_short = (cells == END).any(axis=1)
        if is_short.any():
            raise text.uneven(lines, is_short.argmax(), found.separator, found.width)
        numbers = np.repeat(lines.numbers, rest.shape[1])
        rows = text.numbers(rest.ravel().tolist(), found.decimal, numbers).reshape(rest.shape)
        if rest.shape[1] == 1:  # one graph, down a column
            column.append(rows)
            continue
        ids = [cell.strip() for cell in cells[:, 0]] if found.row_names else None
        yield unflattened(rows, options.flattened or "full", ids=ids, first=count)
        count += len(rows)
    if column:
        yield unflattened(np.vstack(column).T, options.flattened or "full")


def edges(found: Description, batches: Iterable[Lines], options: ImportOptions) -> Iterator[Edges]:
    table = _EdgeTable(found, options)
    rows = (table.rows(lines) for lines in _chunks(found, batches))
    parts: Iterable[Edges]
    if "graph" in found.roles:
        parts = _by_graph(table, rows)
    else:
        parts = [table.edges(np.concatenate([np.zeros(0, _ROW), *rows]))]
    for part in parts:
        checks.check_edges(found, part, options)
        yield part


def _chunks(found: Description, batches: Iterable[Lines]) -> Iterator[Lines]:
    step = max(1, _CELLS_AT_ONCE // max(found.width, 1))
    for lines in batches:
        # Only a line that begins with an empty cell can be blank.
        if not found.blank_rows and not {line[0] for line in lines.texts}.isdisjoint(found.blank):
            lines = lines.filled(found.blank)
        yield from (lines.part(at, at + step) for at in range(0, len(lines.texts), step))


def _settle_decimal(found: Description, lines: Lines, cells: np.ndarray) -> None:
    mark = '"' if found.separator == "," else ","
    if not found.decimal and mark in "".join(lines.texts) and "," in "".join(cells.flat):
        found.decimal = text.weight_mark(cells.flat, None)


@dataclass
class _EdgeTable:
    """Turns lines into rows of numbers, and remembers the name that each number stands for."""

    found: Description
    options: ImportOptions
    vertices: dict[str, int] = field(default_factory=dict)
    graphs: dict[str, int] = field(default_factory=dict)

    def rows(self, lines: Lines) -> np.ndarray:
        found, roles = self.found, self.found.roles
        cells = text.parse(lines, found.separator, found.width)
        last = max(roles.values())
        for at in np.flatnonzero((cells[:, last] == END) | (cells[:, last] == "")):
            if END in cells[at, : last + 1]:
                raise text.uneven(lines, at, found.separator, found.width)
        if not self.vertices:
            checks.check_columns(found, lines, cells, self.options)
        rows = np.ones(len(cells), _ROW)
        rows["line"] = lines.numbers
        for name, role in {"row": "source", "col": "target", "graph": "graph"}.items():
            rows[name] = self._codes(cells[:, roles[role]], role, lines) if role in roles else 0
        if "weight" in roles:
            _settle_decimal(found, lines, weights := cells[:, roles["weight"]])
            rows["weight"] = text.numbers(weights.tolist(), found.decimal, lines.numbers)
        if "target's graph" in roles:
            within = self._codes(cells[:, roles["target's graph"]], "graph", lines) == rows["graph"]
            if not within.all():
                found.notes.append("Couplings between layers left out")
            rows = rows[within]
        return rows

    def edges(self, rows: np.ndarray) -> Edges:
        ends, names = (rows["row"], rows["col"]), list(self.vertices)
        part = Edges(*ends, rows["weight"], len(names), "list", lines=rows["line"], names=names)
        return replace(part, n_left=sides.count_left(names)) if self.found.bipartite else part

    def _codes(self, column: np.ndarray, role: str, lines: Lines) -> np.ndarray:
        known = self.graphs if role == "graph" else self.vertices
        side = (
            {"source": sides.LEFT, "target": sides.RIGHT}.get(role)
            if self.found.bipartite
            else None
        )
        positions, cells = pd.factorize(column)
        codes = np.zeros(len(cells), np.int32)
        for at, name in enumerate(map(str.strip if role == "graph" else text.plain_name, cells)):
            if name.casefold() in text.NO_NAMES:
                line = lines.numbers[(positions == at).argmax()]
                raise InputError(f"On line {line}, the {role} is missing. Correct or remove it.")
            codes[at] = known.setdefault(sides.name_of(side, name) if side else name, len(known))
        return codes[positions]


def _by_graph(table: _EdgeTable, batches: Iterable[np.ndarray]) -> Iterator[Edges]:
    """One long table of many graphs, whose rows may come in any order.

    Each batch is sorted by graph into a scratch file, which then gives a few graphs at a time.
    """
    with tempfile.TemporaryFile() as scratch:
        runs = []  # for each batch: its graphs, and the row of the file at which each starts
        for rows in batches:
            rows = rows[np.argsort(rows["graph"], kind="stable")]
            graphs, starts = np.unique(rows["graph"], return_index=True)
            runs.append((graphs, scratch.tell() // _ROW.itemsize + np.append(starts, len(rows))))
            scratch.write(rows.tobytes())
        ids, whole = list(table.graphs), table.edges(np.zeros(0, _ROW))
        counts = np.zeros(len(ids), np.int64)
        for graphs, starts in runs:
            counts[graphs] += np.diff(starts)
        places = np.cumsum(counts) // _ROWS_IN_PART + np.arange(len(ids)) // _GRAPHS_IN_PART
        for start, stop in pairwise([*np.unique(places, return_index=True)[1].tolist(), len(ids)]):
            pieces = []
            for graphs, starts in runs:
                first, last = starts[np.searchsorted(graphs, [start, stop])] * _ROW.itemsize
                scratch.seek(first)
                pieces.append(np.frombuffer(scratch.read(last - first), _ROW))
            rows = np.concatenate(pieces)
            part = replace(whole, rows=rows["row"], cols=rows["col"], weights=rows["weight"])
            part.lines, part.owners = rows["line"], rows["graph"] - start
            yield replace(part, n_graphs=stop - start, ids=ids[start:stop])


def _distinct(cells: Sequence[str]) -> list[str]:
    names = [text.plain_name(cell) for cell in cells]
    if "" in names:
        raise InputError(f"Vertex {names.index('') + 1} has no name. Give it one.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The vertex name {listing(repeated)} is used twice. Make names unique.")
    return names


def _agreed_names(columns: list[str], rows: list[str]) -> tuple[list[str], slice | list[int]]:
    """The vertex names, and the order that puts the columns as the rows are."""
    if rows == columns:
        return columns, slice(None)
    # R turns punctuation in a header into dots, and a header may be in capitals.
    for spell in (str, lambda name: re.sub(r"[\W_]", "", name.casefold())):
        position = {spell(name): at for at, name in enumerate(columns)}
        with suppress(KeyError):
            order = [position[spell(name)] for name in rows]
            if len(set(order)) == len(order):
                return rows, order
    for counted, kept in ((columns, rows), (rows, columns)):
        numbers = [re.sub(r"^(V|X|Var)", "", name) for name in counted]
        if any(numbers == [str(at + base) for at in range(len(rows))] for base in (0, 1)):
            return kept, slice(None)
    raise InputError(
        f"Its rows and columns have different names: {listing(sorted({*rows} ^ {*columns}), 6)}. "
        "A graph has the same vertices along both."
    )
