"""A scan in delimited text: a table of numbers, with any titles, header and columns of labels."""

import re
from collections.abc import Sequence

import numpy as np

from jointembed.errors import InputError
from jointembed.formats import text
from jointembed.formats.delimited.dialect import SAMPLE_LINES
from jointembed.formats.delimited.header import MOST_TITLE_LINES, find, usual_width
from jointembed.formats.delimited.lines import Line
from jointembed.formats.delimited.table import Table
from jointembed.formats.parts import WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.timeseries.signals import (
    Signals,
    TimeAxis,
    counting_stem,
    is_clock,
    name_regions,
)

# Labels such as V1, V2, ... are no names. Others, such as ROI_1, ROI_2, ..., are kept.
_NO_NAME = re.compile(r"v|x|var|col|column|unnamed:")
_TIME_HEADING = re.compile(r"(t|tr|time|time_?point|seconds|volume|frame|index)( ?[(\[_]\D{,8})?")
_ID_HEADING = re.compile(r"(sub|subject|participant|session|run|scan)(_?id)?|id")
# So many numbers in a row that could be labels are too many for chance.
_FEWEST_LABELS = 3
_NO_TABLE = "It has no table of numbers, so it is no time series."


def read(path: str, options: ImportOptions) -> Signals:
    table = Table(path, options.model_copy(update={"comments": options.comments or "yes"}))
    start, header = _header(table, table.options)
    lines = [line for stretch in table.stretches(start) for line in stretch.lines()]
    lines = table.filled(lines)
    if not lines or len(table.lines) < 2:
        raise WrongShapeError(_NO_TABLE)
    cells = _cells(table, lines, header)
    decimal = text.weight_mark(cells[:, -2:].flat, options.decimal)
    # R leaves out the heading of the row names.
    header = header and [""] * (cells.shape[1] - len(header)) + header
    if len(header) not in (0, cells.shape[1]):
        raise InputError(f"Its header has {len(header):,} names for {cells.shape[1]:,} columns.")

    n_labels = _label_columns(cells, header, decimal, options)
    columns = np.arange(n_labels, cells.shape[1])
    if header:  # a column of times or ids may stand anywhere
        columns = columns[[not _is_no_region(header[at]) for at in columns]]
    line_of_cell = np.repeat([line.number for line in lines], len(columns))
    values = text.numbers(cells[:, columns].ravel().tolist(), decimal, line_of_cell)
    column_names = _names([header[at] for at in columns]) if header else None
    row_names = _names(cells[:, 0].tolist()) if n_labels == 1 else None

    shown: list[TimeAxis] = []
    if name_regions(column_names) or any(map(_is_about_time, header)):
        shown.append("rows")
    if name_regions(row_names):
        shown.append("columns")
    time_axis = shown[0] if len(shown) == 1 else None
    return Signals(values.reshape(len(cells), -1), row_names, column_names, time_axis)


def _header(table: Table, options: ImportOptions) -> tuple[int, list[str]]:
    """The first line of data, and the names of the columns if it has any."""
    lines = table.filled(table.lines)[: MOST_TITLE_LINES + 4]
    rows = [table.dialect.cells(line.text) for line in lines]
    if usual_width(rows) < 2 or all(map(text.are_words, rows)):
        raise WrongShapeError(_NO_TABLE)
    at, start, _ = find(rows, is_data=lambda row: not text.are_words(row))
    body = [cell for row in rows[start + 1 :] for cell in row[1:]]
    if options.header == "no":
        return lines[start - 1].number + 1 if start else 1, []
    if at is None and (options.header == "yes" or _are_labels(rows[start][1:], body)):
        at = start
    if at is None:  # AFNI and NumPy write the names as a comment
        return lines[start].number, table.commented_header()
    return lines[at].number + 1, rows[at]


def _cells(table: Table, lines: list[Line], header: list[str]) -> np.ndarray:
    """(row, column), as text. A separator at the end of every line begins no column."""
    width = usual_width([table.dialect.split(line.text) for line in lines[:9]])
    cells = np.array([table.row(line, width) for line in lines], object)
    while width > max(len(header), 1) and not "".join(cells[:, width - 1]).strip():
        width -= 1
    return cells[:, :width]


def _label_columns(
    cells: np.ndarray, header: list[str], decimal: str, options: ImportOptions
) -> int:
    """How many of the first columns hold names, or count the rows."""
    if options.row_names:
        return int(options.row_names == "yes")
    n_worded = 0
    while n_worded < cells.shape[1] - 1 and text.are_words(cells[:, n_worded].tolist()):
        n_worded += 1
    if n_worded:
        return n_worded
    if header and (not header[0] or _is_about_time(header[0])):
        return 1
    first = cells[:, 0].tolist()
    if _are_labels(first, cells[:SAMPLE_LINES, 1:].ravel().tolist()):
        return 1
    if any(map(text.is_word, first)):
        return 0
    return int(is_clock(text.numbers(first, decimal, 0)))


def _are_labels(cells: list[str], others: list[str]) -> bool:
    """Whether they are different whole numbers, which either count up or stand beside fractions."""
    numbers = [text.whole_number(cell.strip()) for cell in cells]
    wholes = [number for number in numbers if number is not None]
    if len(set(wholes)) < len(cells):
        return False
    if len(wholes) >= _FEWEST_LABELS and set(np.diff(wholes)) == {1}:
        return True
    filled = [cell.strip() for cell in others[:200] if not text.is_missing(cell)]
    return 2 * sum(text.whole_number(cell) is None for cell in filled) > len(filled)


def _names(labels: Sequence[str]) -> list[str] | None:
    """None for labels that only count places. From 1 they are kept, as an atlas's numbers."""
    names = [text.plain_name(label) for label in labels]
    stem = counting_stem(names)
    only_counts = stem is not None and (_NO_NAME.fullmatch(stem) or names[0] == "0")
    return None if only_counts else names


def _is_no_region(heading: str) -> bool:
    return _is_about_time(heading) or bool(_ID_HEADING.fullmatch(heading.strip().casefold()))


def _is_about_time(heading: str) -> bool:
    return bool(_TIME_HEADING.fullmatch(heading.strip().casefold()))
