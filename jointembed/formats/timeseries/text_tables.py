"""A scan in delimited text: a table of numbers, with any titles, header and columns of labels."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce

import numpy as np

from jointembed.errors import InputError
from jointembed.formats import text
from jointembed.formats.delimited.description import COMMENT, SEPARATORS
from jointembed.formats.parts import WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import Lines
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


def read(path: str, options: ImportOptions) -> Signals:
    batches = text.line_batches(path, options.skip_lines or 0)
    lines = reduce(Lines.then, batches, Lines(np.zeros(0, int), []))
    comments = [line for line in lines.texts if COMMENT.match(line)]
    kept = [at for at, line in enumerate(lines.texts) if not COMMENT.match(line)]
    if len(kept) < 2:
        raise WrongShapeError("It has no table of numbers, so it is no time series.")
    lines = Lines(lines.numbers[kept], [lines.texts[at] for at in kept])
    separator = SEPARATORS.get(options.separator or "") or text.find_separator(lines.texts)
    lines = lines.filled(f'{separator}" \t')

    start, header = _header(lines, comments[: kept[0]], separator, options)
    lines = lines.part(start)
    cells = _cells(lines, separator, header)
    decimal = text.weight_mark(cells[:, -2:].flat, options.decimal)
    # R leaves out the heading of the row names.
    header = header and [""] * (cells.shape[1] - len(header)) + header
    if len(header) not in (0, cells.shape[1]):
        raise InputError(f"Its header has {len(header):,} names for {cells.shape[1]:,} columns.")

    n_labels = _label_columns(cells, header, decimal, options)
    columns = np.arange(n_labels, cells.shape[1])
    if header:  # a column of times or ids may stand anywhere
        columns = columns[[not _is_no_region(header[at]) for at in columns]]
    line_of_cell = np.repeat(lines.numbers, len(columns))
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


def _header(
    lines: Lines, comments: list[str], separator: str, options: ImportOptions
) -> tuple[int, list[str]]:
    """The number of lines before the data, and the names of the columns if it has any."""
    rows = [text.trimmed(text.split(line, separator)) for line in lines.texts[: text.SAMPLE_LINES]]
    width = max(map(len, rows[len(rows) // 2 :]), default=0)
    start = next((at for at, row in enumerate(rows) if not _is_worded(row)), None)
    if start is None or width < 2:
        raise WrongShapeError("It has no table of numbers, so it is no time series.")
    if options.header == "no":
        return start, []
    if start and len(rows[start - 1]) >= width - 1:  # any shorter line of words is a title
        return start, rows[start - 1]
    body = [cell for row in rows[start + 1 :] for cell in row[1:]]
    if options.header == "yes" or _are_labels(rows[start][1:], body):
        return start + 1, rows[start]
    # AFNI and NumPy write the names as a comment.
    commented = text.trimmed(text.split(re.sub("[#%]", "", "".join(comments[-1:])), separator))
    return start, commented if len(commented) == width else []


def _cells(lines: Lines, separator: str, header: list[str]) -> np.ndarray:
    """(row, column), as text. A separator at the end of every line begins no column."""
    if not lines.texts:
        raise WrongShapeError("It has no table of numbers, so it is no time series.")
    sample = lines.texts[: text.SAMPLE_LINES]
    [(width, _)] = Counter(len(text.split(line, separator)) for line in sample).most_common(1)
    cells = text.parse(lines, separator, width)
    while width > max(len(header), 1) and not "".join(cells[:, width - 1]).strip(f"{text.END} "):
        width -= 1
    is_short = (cells[:, :width] == text.END).any(axis=1)
    if is_short.any():
        raise text.uneven(lines, is_short.argmax(), separator, width)
    return cells[:, :width]


def _label_columns(
    cells: np.ndarray, header: list[str], decimal: str, options: ImportOptions
) -> int:
    """How many of the first columns hold names, or count the rows."""
    if options.row_names:
        return int(options.row_names == "yes")
    n_worded = 0
    while n_worded < cells.shape[1] - 1 and _is_worded(cells[:, n_worded].tolist()):
        n_worded += 1
    if n_worded:
        return n_worded
    if header and (not header[0] or _is_about_time(header[0])):
        return 1
    first = cells[:, 0].tolist()
    if _are_labels(first, cells[: text.SAMPLE_LINES, 1:].ravel().tolist()):
        return 1
    if any(map(text.is_word, first)):
        return 0
    return int(is_clock(text.numbers(first, decimal, 0)))


def _is_worded(cells: list[str]) -> bool:
    """Whether most of these cells are words. The first few may label a row of numbers."""
    filled = [cell for cell in cells[: text.SAMPLE_LINES] if cell.strip()]
    return 2 * sum(map(text.is_word, filled)) > len(filled)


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
