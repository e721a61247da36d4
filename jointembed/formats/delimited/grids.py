"""A grid of numbers with labels along its margins: where those are, and the numbers.

Rectangles, flattened graphs and time series may have any shape, so only their cells show the
margins. A square matrix has its shape to go by, and shares the rest.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, repeat, takewhile

import numpy as np

from jointembed.errors import InputError, listing
from jointembed.formats import limits, text
from jointembed.formats.delimited import header
from jointembed.formats.delimited.dialect import SPACE
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.headings import ID_HEADING, is_summary
from jointembed.formats.delimited.lines import Line
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.parts import WrongShapeError
from jointembed.formats.text import are_words, is_word

# So many whole numbers in even steps are labels. Weights are small whole numbers more often than
# signals are, and a small graph's may well count up.
_FEWEST_COUNTED = {"time series": 3, "rectangle": 5, "flattened": 9}
_FEWEST_UNEVEN = 5  # other whole numbers that may be labels; fewer would often be weights


def describe(table: Table, layout: str) -> Description:
    """The margins of a grid of any shape. Its header has a heading for every column."""
    options, dialect, lines = table.options, table.dialect, table.filled(table.lines)
    n_cells = header.usual_width([dialect.split(line.text) for line in lines[-5:]])
    at = _first_row(table, lines, n_cells)
    top, below = dialect.cells(lines[at].text), lines[at + 1 :] or lines[at:]
    width = n_cells  # but a separator at the end of every line begins no column
    while width > len(top) and all(len(dialect.cells(line.text)) < width for line in below):
        width -= 1
    rows = [row for row in table.rows if row][at:]
    body = rows[1:] or rows
    is_short = len(top) == width - 1 and len(dialect.split(lines[at].text)) < n_cells
    if is_short and _may_be_labels([row[0] for row in body]):
        top.insert(0, "")  # R writes no heading for its row names

    found = Description(layout, lines[at].number, width)
    if at:
        found.note_title(lines[0].text)
    if options.header == "yes" or (not options.header and _is_header(top, body, layout)):
        if len(top) != width:
            raise dialect.wrong_width(lines[at], width)
        found.header, found.start = top, found.start + 1
    if options.row_names:
        found.row_names = int(options.row_names == "yes")
    elif width > 1:
        found.row_names = _label_columns(found.header, rows, layout)
    return found


def _first_row(table: Table, lines: list[Line], width: int) -> int:
    """The position of the header among the `lines`, or else of the first row of numbers."""
    worded = takewhile(lambda row: is_title(row) or are_words(row), filter(None, table.rows))
    rows = [table.dialect.cells(line.text) for line in lines[: len(list(worded)) + 5]]
    widths = max(width - 1, 2), width
    for at, (row, below) in enumerate(pairwise(rows)):  # a title's words may look like cells
        is_misfit = table.dialect.separator == SPACE and len(row) not in widths
        if is_title(row) and (is_misfit or (len(below) in widths and all(map(is_word, below)))):
            rows[at] = []
    return header.find(rows, is_data=lambda row: not are_words(row), required=True).at or 0


def is_title(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    return bool(row) and is_word(row[0]) and 2 * sum(map(is_word, cells)) >= len(cells)


def _may_be_labels(cells: list[str]) -> bool:
    return are_words(cells) or bool(text.distinct_whole_numbers(cells))


def _is_header(top: list[str], body: Rows, layout: str) -> bool:
    corner, *rest = top
    last, side = body[-1], [row[0] for row in body]
    worded = [at for at, cell in enumerate(rest[:50], 1) if is_word(cell)]
    above_numbers = [at for at in worded if not any(map(is_word, last[at : at + 1]))]
    if above_numbers and 2 * len(worded) >= len(rest[:50]):
        return True
    if not all(rest) or len(set(rest)) < len(rest):
        return False
    if not corner:
        return all(side) and (_may_be_labels(rest) or _may_be_labels(side))
    if is_word(corner) and (not is_word(last[0]) or ID_HEADING.fullmatch(corner)):
        return True
    is_suspect = layout == "rectangle" and is_word(corner) and len(rest) > 1 and _rise(rest)
    return _are_labels(rest if is_word(corner) else top, body, layout, "row", is_suspect)


def _label_columns(names: list[str], rows: Rows, layout: str) -> int:
    """How many of the first columns hold labels. The `rows` begin with the header, if any."""
    body = rows[bool(names) :]
    columns = list(islice(zip(*body, strict=False), 9 if layout == "time series" else 1))
    if not columns or are_words(columns[0]):
        return sum(1 for _ in takewhile(_are_names, columns))
    if names and (not names[0] or (is_word(names[0]) and not any(map(is_word, names[1:])))):
        return 1
    is_suspect = bool(names) and layout == "rectangle"
    if is_suspect and text.shape(names[0]) == text.shape(names[-1]):
        return 0  # a heading like the others is that of a column of weights
    return int(_are_labels(columns[0], body, layout, "column", is_suspect))


def _are_names(cells: Sequence[str]) -> bool:
    """Words, unless they are numbers in a spelling that is not read, such as (0.3) or 0.3-."""
    return are_words(cells) and not all(
        re.fullmatch(r"\W*\d*[.,]\d+\W*", cell) for cell in cells[:5]
    )


def _are_labels(cells: Sequence[str], body: Rows, layout: str, noun: str, is_suspect: bool) -> bool:
    """Whether whole numbers are: they count up, or stand beside fractions. A doubt is asked."""
    labels, fewest = text.distinct_whole_numbers(cells), _FEWEST_COUNTED[layout]
    if not labels:
        return False
    steps = set(np.diff(labels))
    if len(labels) >= fewest and (steps == {1} or (len(labels) > 6 and len(steps) == 1)):
        return True
    weights = islice((cell for row in body for cell in row[1:] if not text.is_missing(cell)), 200)
    are_fractions = [text.whole_number(cell) is None for cell in weights]
    counts_up = len(labels) >= 3 and labels[0] in (0, 1) and steps == {1}
    are_enough = counts_up or layout == "time series" or len(labels) >= _FEWEST_UNEVEN
    if are_enough and 2 * sum(are_fractions) > len(are_fractions):
        return True
    if counts_up and noun == "row" and len(body) >= _FEWEST_UNEVEN:
        is_suspect = is_suspect or not any(map(_rise, body[:_FEWEST_UNEVEN]))
    if is_suspect or (len(labels) >= max(fewest, _FEWEST_UNEVEN) and _rise(cells)):
        option = "header" if noun == "row" else "row-names"
        raise InputError(
            f"Its first {noun} ({listing(cells, 4)}) may be names or numbers to read. "
            f"Add --{option} yes or --{option} no."
        )
    return False


def _rise(cells: Sequence[str]) -> bool:
    labels = text.distinct_whole_numbers(cells)
    return bool(labels) and labels == sorted(labels)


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


def whole(table: Table, found: Description) -> tuple[list[str], np.ndarray]:
    """All the `bands` as one."""
    names, parts = [], []
    for labels, band in bands(table, found):
        names += labels
        parts.append(band)
        limits.check_shape(1, (sum(map(len, parts)), band.shape[1]), dense=True)
    if not parts:
        raise WrongShapeError("It has a header but no rows.")
    return names, np.vstack(parts)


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
        if is_summary([name]) and np.allclose(2 * np.nan_to_num(weights), np.nansum(rows, axis=0)):
            raise InputError(
                f"Its {noun} '{name}' adds up the others, and is no vertex. Remove it."
            )
