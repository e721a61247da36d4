"""Delimited matrices: full or one triangle, with or without row and column names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.parts import Matrices, check_size
from jointembed.formats.settings import ImportOptions

_SPARE_ROWS = 50  # for titles and blank rows


@dataclass
class _Row:
    """A line, kept as text: a string for every cell would take many times the room."""

    number: int
    line: str
    separator: str

    def __post_init__(self) -> None:
        cells = self.cells()
        self.length = self.filled = len(cells)
        while self.filled and not cells[self.filled - 1].strip():
            self.filled -= 1
        self.first = cells[0].strip() if cells else ""

    def cells(self) -> list[str]:
        return text.split(self.line, self.separator)

    def is_title(self) -> bool:
        cells = [cell for cell in self.cells() if cell.strip()]
        return text.is_word(self.first) and 2 * sum(map(text.is_word, cells)) >= len(cells)


def read(batches: Iterable[text.Lines], separator: str, options: ImportOptions) -> Matrices:
    every = _rows(batches, separator)
    rows = [row for row in every if row.filled]
    if not rows:
        raise InputError("It is empty.")
    titles = next((at for at, row in enumerate(rows[:20]) if not row.is_title()), 0)
    # The last line of words is the header, or else a title too.
    attempts = [rows[start:] for start in sorted({0, max(titles - 1, 0), titles})]
    if len(every) > len(rows):
        attempts.append(every)  # a vertex whose weights are all missing has an empty row
    errors = []
    for attempt in attempts:
        try:
            part = _matrix(attempt, options)
        except InputError as error:
            errors.append(error)
            continue
        if len(attempt) < len(rows):
            part.notes.append(f"Passed over as a title: '{rows[0].line.strip()[:60]}'")
        return part
    raise errors[titles > 1]


def _rows(batches: Iterable[text.Lines], separator: str) -> list[_Row]:
    rows: list[_Row] = []
    width = filled = 0
    for lines in batches:
        for number, line in zip(*lines, strict=True):
            rows.append(_Row(number, line, separator))
            width, filled = max(width, rows[-1].filled), filled + bool(rows[-1].filled)
            if filled > width + _SPARE_ROWS:
                raise _not_square(f"over {filled - 1}", width)
        check_size(1, max(width - 1, 1), dense=True)
    return rows


def _not_square(n_rows: object, n_columns: int) -> InputError:
    return InputError(
        f"It has {n_rows} rows and {n_columns} columns, so it is not a square matrix. "
        "If it lists edges, add --format edgelist, or --format multiplex for many graphs."
    )


def _matrix(rows: list[_Row], options: ImportOptions) -> Matrices:
    has_header, has_row_names = _labelling(rows, options)
    body = rows[has_header:]
    if not body:
        raise InputError("It has a header but no rows.")
    header = text.trimmed(rows[0].cells()) if has_header else None
    row_names = [row.first for row in body] if has_row_names else None
    values = _values(body, int(has_row_names), header is not None or has_row_names, options)
    if header is None:
        return Matrices(values[None], names=row_names and _distinct(row_names))
    if len(header) == len(values) + 1 and (has_row_names or not header[0]):
        header = header[1:]
    if len(header) != len(values):
        raise InputError(
            f"Its header, on line {rows[0].number}, has {len(header)} names for "
            f"{len(values)} rows, so it is not a square matrix."
        )
    names, order = _agreed_names(_distinct(header), row_names and _distinct(row_names))
    return Matrices(values[None][:, :, order], names=names)


def _labelling(rows: list[_Row], options: ImportOptions) -> tuple[bool, bool]:
    """Whether the first row, and whether the first column, holds names."""
    top, side = text.trimmed(rows[0].cells()), [row.first for row in rows[1:]]
    width = max(row.filled for row in rows)
    if options.header == "no":
        return False, text.is_word(rows[0].first) or len(rows) == width - 1
    worded_side = 2 * sum(map(text.is_word, side)) > len(side)
    if options.header == "yes" or 2 * sum(map(text.is_word, top[1:])) > len(top[1:]):
        return True, worded_side or (len(rows) == width and _are_numbering(side))
    if worded_side:
        return not text.is_word(rows[0].first) or len(rows) == width > rows[1].filled - 1 > 0, True
    if len(rows) == width + 1 and _are_numbering(top):
        return True, False
    if len(rows) == width - 1 and _are_numbering([rows[0].first, *side]):
        return False, True
    both = len(rows) == width and _are_numbering(side) and _has_numbered_edges(rows, top, side)
    return both, both


def _are_numbering(cells: Sequence[str]) -> bool:
    numbers = [text.whole_number(cell) for cell in cells]
    return None not in numbers and len(set(numbers)) == len(numbers)


def _has_numbered_edges(rows: list[_Row], top: list[str], side: list[str]) -> bool:
    """Whether a square of numbers has vertex numbers along its top and its side."""
    if not side or not _are_numbering(top[1:]):
        return False
    if rows[0].length < rows[-1].length == rows[1].length:
        return True  # the header has no corner
    if not rows[0].first:
        return any(cell.strip() for cell in rows[1].cells()[1:2]) or rows[1].filled <= 1
    if text.is_word(rows[0].first):
        return True
    numbers = [text.whole_number(cell) or 0 for cell in side]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    if (
        len(side) > 5
        and min(steps) > 0
        and numbers == [text.whole_number(cell) for cell in top[1:]]
    ):
        raise InputError(
            f"Its first row and column ({listing(side, 4)}) may be vertex numbers or weights. "
            "Add --header yes or --header no."
        )
    return False


def _values(body: list[_Row], start: int, named: bool, options: ImportOptions) -> np.ndarray:
    """The square of numbers that begins in column `start`."""
    n = len(body)
    decimal = "point"
    if options.decimal or any(
        "," in r.line and ('"' in r.line or r.separator != ",") for r in body
    ):
        cells = (cell for row in body for cell in row.cells()[start:])
        decimal = text.weight_mark(cells, options.decimal)

    def numbers(row: _Row, stop: int) -> np.ndarray:
        return text.numbers(row.cells()[start:stop], decimal, row.number)

    if all(row.filled <= start + n <= row.length for row in body):
        values = np.empty((n, n))
        for at, row in enumerate(body):
            values[at] = numbers(row, start + n)
            if np.isnan(values[at, at]) and not row.cells()[start + at].strip():
                values[at, at] = 0
        if options.format != "strict-triangle":
            return values
    lengths = [row.filled - start for row in body]
    stepped = n > 1 and sorted(lengths) in (lengths, lengths[::-1]) and len(set(lengths)) == n
    if stepped and (max(lengths) == n or (named and max(lengths) == n - 1)):
        return _triangle([numbers(row, row.filled) for row in body], named, options)
    usual = Counter(lengths).most_common(1)[0][0]
    for row, length in zip(body, lengths, strict=True):
        if length != usual:
            raise InputError(
                f"On line {row.number} there are {length} values, but other rows have {usual}. "
                "Correct the line, and write NaN for unknown weights."
            )
    raise _not_square(n, usual)


def _triangle(rows: list[np.ndarray], named: bool, options: ImportOptions) -> np.ndarray:
    """The matrix of rows that grow, or shrink, by one value each."""
    lower = len(rows[0]) < len(rows[-1])
    n = len(rows)
    if not named and options.format != "triangle":
        ends = np.unique([row[-1 if lower else 0] for row in rows])
        if options.format == "strict-triangle":
            n += 1
        elif len(ends) > 1 or (ends[0] not in (0, 1) and np.isfinite(ends[0])):
            raise InputError(
                f"It is a triangle of {n} vertices with the diagonal, or of {n + 1} without. "
                "Add --format triangle or --format strict-triangle."
            )
    values = np.zeros((n, n))
    for at, row in enumerate(rows):
        if lower:
            values[at + n - len(rows), : len(row)] = row
        else:
            values[at, n - len(row) :] = row
    return values


def _distinct(cells: Sequence[str]) -> list[str]:
    names = [text.plain_name(cell) for cell in cells]
    if "" in names:
        raise InputError(f"Vertex {names.index('') + 1} has no name. Give it one.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The vertex name {listing(repeated)} is used twice. Make names unique.")
    return names


def _agreed_names(
    columns: list[str], rows: list[str] | None
) -> tuple[list[str], slice | list[int]]:
    """The vertex names, and the order that puts the columns as the rows are."""
    if rows is None or rows == columns:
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
