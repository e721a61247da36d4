"""A grid of numbers with labels along its margins: where those are, and the numbers.

Matrices, rectangles, flattened graphs and time series are all grids. Words, or a corner that is
blank, show labels in any of them. Each kind has its own evidence for labels that are numbers.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise, repeat
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.delimited import header
from jointembed.formats.delimited.dialect import SPACE
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.headings import ID_HEADING
from jointembed.formats.delimited.lines import Line
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.text import are_words, is_word

TOTAL = re.compile(r"(?i)all|sum|(grand )?totals?")

_FEWEST_NUMBERS = 4  # that make a header above fractions; fewer may be whole by chance


class Corner(NamedTuple):
    """The first rows of a grid, below any titles."""

    top: list[str]
    body: Rows

    @property
    def side(self) -> list[str]:
        return [row[0] for row in self.body]

    def are_unlike_weights(self, cells: list[str]) -> bool:
        """Whether they are different whole numbers, where the body has mostly fractions."""
        if not text.distinct_whole_numbers(cells):
            return False
        weights = islice((cell for row in self.body for cell in row[1:]), 200)
        filled = [cell for cell in weights if not text.is_missing(cell)]
        return 2 * sum(text.whole_number(cell) is None for cell in filled) > len(filled)


def describe(
    table: Table,
    layout: str,
    has_header: Callable[[Corner], bool],
    has_row_names: Callable[[Corner, bool], bool],
) -> Description:
    """The margins of a grid of any shape. Its header has a heading for every column.

    The two functions decide where neither an option nor the words do. The second is told whether
    there is a header.
    """
    options, dialect, lines = table.options, table.dialect, table.filled(table.lines)
    n_cells = header.usual_width([dialect.split(line.text) for line in lines[-5:]])
    at = _first_row(table, lines, n_cells)
    top, below = dialect.cells(lines[at].text), lines[at + 1 :] or lines[at:]
    width = n_cells  # but a separator at the end of every line begins no column
    while width > len(top) and all(len(dialect.cells(line.text)) < width for line in below):
        width -= 1
    corner = Corner(top, table.rows_of(below))
    is_short = len(top) == width - 1 and len(dialect.split(lines[at].text)) < n_cells
    if is_short and may_be_labels(corner.side):
        top.insert(0, "")  # R writes no heading for its row names

    found = Description(layout, lines[at].number, width)
    if at:
        found.note_title(lines[0].text)
    if options.header == "yes" or (not options.header and (_heads(corner) or has_header(corner))):
        if len(top) != width:
            raise dialect.wrong_width(lines[at], width)
        found.header, found.start = top, found.start + 1
    if options.row_names:
        found.row_names = int(options.row_names == "yes")
    else:
        is_headed = bool(found.header)
        found.row_names = _label_columns(corner, is_headed) or int(has_row_names(corner, is_headed))
    return found


def _first_row(table: Table, lines: list[Line], width: int) -> int:
    """The position of the header among the `lines`, or else of the first row of numbers."""
    rows = [table.dialect.cells(line.text) for line in lines[: header.MOST_TITLE_LINES + 4]]
    if table.dialect.separator == SPACE:  # the words of a title look like cells
        for at, (row, below) in enumerate(pairwise(rows)):
            is_above_header = len(below) in (width - 1, width) and all(map(is_word, below))
            if is_title(row) and (is_above_header or len(row) not in (width - 1, width)):
                rows[at] = []
    return header.find(rows, is_data=lambda row: not are_words(row), required=True).at or 0


def is_title(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return bool(row) and is_word(row[0]) and 2 * sum(map(is_word, cells)) >= len(cells)


def may_be_labels(cells: list[str]) -> bool:
    return are_words(cells) or bool(text.distinct_whole_numbers(cells))


def _heads(corner: Corner) -> bool:
    """Whether the first row is a header in any kind of grid."""
    first, *rest = corner.top
    last = corner.body[-1]
    worded = [at for at, cell in enumerate(rest[:50], 1) if is_word(cell)]
    is_worded = 2 * len(worded) >= len(rest[:50])
    if is_worded and not all(is_word("".join(last[at : at + 1])) for at in worded):
        return True
    if not all(rest) or len(set(rest)) < len(rest):
        return False
    if len(rest) >= _FEWEST_NUMBERS and corner.are_unlike_weights(rest):
        return True
    if first:
        return is_word(first) and (not is_word(last[0]) or bool(ID_HEADING.fullmatch(first)))
    return all(corner.side) and (may_be_labels(rest) or may_be_labels(corner.side))


def _label_columns(corner: Corner, is_headed: bool) -> int:
    """How many of the first columns hold words, or else 1 if the first is headed as labels are."""
    columns = zip(*corner.body, strict=False)
    n_worded = next((at for at, column in enumerate(columns) if not are_words(column)), 1)
    first, *rest = corner.top
    stands_out = not first or (is_word(first) and bool(rest) and not any(map(is_word, rest)))
    return n_worded or int(is_headed and stands_out)


def numbers(
    table: Table, found: Description, lines: list[Line], widths: Sequence[int] = ()
) -> Iterator[tuple[list[str], np.ndarray]]:
    """The labels and the numbers of each line. The rows of a triangle have their own `widths`."""
    table.settle_decimal(lines, found.row_names)
    for line, width in zip(lines, widths or repeat(found.width), strict=False):
        cells = table.row(line, width)
        for column in reversed(found.unread):
            del cells[column]
        values = text.numbers(cells[found.row_names :], table.dialect.decimal, line.number)
        yield cells[: found.row_names], values


def bands(table: Table, found: Description) -> Iterator[tuple[list[str], np.ndarray]]:
    """Many rows at a time: the names of any that have one, and the numbers (row, column)."""
    for stretch in table.stretches(found.start):
        if rows := list(numbers(table, found, table.filled(stretch.lines()))):
            names = [name.strip() for labels, _ in rows for name in labels[:1]]
            yield names, np.array([values for _, values in rows])


def distinct_names(cells: Sequence[str]) -> list[str]:
    names = [text.plain_name(cell) for cell in cells]
    if "" in names:
        raise InputError(f"Vertex {names.index('') + 1} has no name. Give it one.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The vertex {listing(repeated)} is named twice. Make names unique.")
    return names


def refuse_totals(noun: str, names: list[str], rows: np.ndarray) -> None:
    """A pivot table's totals fit into a matrix as well as any vertex does."""
    for name, weights in zip(names, rows, strict=False):
        if TOTAL.fullmatch(name) and np.allclose(
            2 * np.nan_to_num(weights), np.nansum(rows, axis=0)
        ):
            raise InputError(
                f"Its {noun} '{name}' adds up the others, and is no vertex. Remove it."
            )
