"""A scan in delimited text: a table of numbers, with any titles, header and columns of labels."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jointembed.formats import text
from jointembed.formats.delimited import grids
from jointembed.formats.delimited.grids import Corner
from jointembed.formats.delimited.header import usual_width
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
    rows = [row for row in table.rows if row]
    if len(rows) < 2 or usual_width(rows) < 2 or all(map(text.are_words, rows)):
        raise WrongShapeError(_NO_TABLE)
    found = grids.describe(table, "time series", _has_header, _has_row_names)
    # AFNI and NumPy write the names as a comment.
    header = found.header or ([] if options.header else table.commented_header())
    if header and _is_about_time(header[0]) and not options.row_names:
        found.row_names = max(found.row_names, 1)
    # A column of times or ids may stand anywhere.
    found.unread = [at for at in range(found.row_names, len(header)) if _is_no_region(header[at])]
    bands = list(grids.bands(table, found))
    if not bands:
        raise WrongShapeError(_NO_TABLE)
    values = np.vstack([band for _, band in bands])
    labels = [name for names, _ in bands for name in names]
    headings = [heading for heading in header[found.row_names :] if not _is_no_region(heading)]
    column_names = _names(headings) if header else None
    row_names = _names(labels) if found.row_names == 1 else None

    shown: list[TimeAxis] = []
    if name_regions(column_names) or any(map(_is_about_time, header)):
        shown.append("rows")
    if name_regions(row_names):
        shown.append("columns")
    time_axis = shown[0] if len(shown) == 1 else None
    return Signals(values, row_names, column_names, time_axis)


def _has_header(corner: Corner) -> bool:
    return _are_labels(corner.top[1:], corner)


def _has_row_names(corner: Corner, is_headed: bool) -> bool:
    side = corner.side if is_headed else [corner.top[0], *corner.side]
    if _are_labels(side, corner):
        return True
    times = pd.to_numeric([cell.replace(",", ".") for cell in side], errors="coerce")
    return is_clock(times)


def _are_labels(cells: list[str], corner: Corner) -> bool:
    steps = np.diff(text.distinct_whole_numbers(cells))
    return (len(cells) >= _FEWEST_LABELS and set(steps) == {1}) or corner.are_unlike_weights(cells)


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
