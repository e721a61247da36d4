"""A scan in delimited text: a table of numbers, with any titles, header and columns of labels."""

import re
from collections.abc import Sequence

from jointembed.formats import text
from jointembed.formats.delimited import grids
from jointembed.formats.delimited.header import usual_width
from jointembed.formats.delimited.table import Table
from jointembed.formats.numbering import are_counted
from jointembed.formats.parts import WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.timeseries.signals import Signals, TimeAxis, is_clock, name_regions

_TIME_HEADING = re.compile(r"(t|tr|time|time_?point|seconds|volume|frame|index)( ?[(\[_]\D{,8})?")
_ID_HEADING = re.compile(r"(sub|subject|participant|session|run|scan)(_?id)?|id")


def read(path: str, options: ImportOptions) -> Signals:
    table = Table(path, options.model_copy(update={"comments": options.comments or "yes"}))
    rows = [row for row in table.rows if row]
    if len(rows) < 2 or usual_width(rows) < 2 or all(map(text.are_words, rows)):
        raise WrongShapeError("It has no table of numbers, so it is no time series.")
    found = grids.describe(table, "time series")
    # AFNI and NumPy write the names as a comment.
    header = found.header or ([] if options.header else table.commented_header())
    if header and _is_about_time(header[0]) and not options.row_names:
        found.row_names = max(found.row_names, 1)
    # A column of times or ids may stand anywhere.
    later = dict(enumerate(header[found.row_names :], found.row_names))
    found.unread = {at: heading for at, heading in later.items() if _is_no_region(heading)}
    labels, values = grids.whole(table, found)
    headings = [heading for at, heading in later.items() if at not in found.unread]
    if not (found.row_names or options.row_names) and is_clock(values[:, 0]):
        values, headings = values[:, 1:], headings[1:]
    column_names = _names(headings) if header else None
    row_names = _names(labels) if found.row_names == 1 else None

    shown: list[TimeAxis] = []
    if name_regions(column_names) or any(map(_is_about_time, header)):
        shown.append("rows")
    if name_regions(row_names):
        shown.append("columns")
    time_axis = shown[0] if len(shown) == 1 else None
    return Signals(values, row_names, column_names, time_axis)


def _names(labels: Sequence[str]) -> list[str] | None:
    """None for labels such as 0, 1 or V1, V2. An atlas may have 1, 2 or ROI_1, ROI_2."""
    names = [text.plain_name(label) for label in labels]
    only_counts = are_counted(names) and names[0] != "1" and not name_regions(names)
    return None if only_counts else names


def _is_no_region(heading: str) -> bool:
    return _is_about_time(heading) or bool(_ID_HEADING.fullmatch(heading.strip().casefold()))


def _is_about_time(heading: str) -> bool:
    return bool(_TIME_HEADING.fullmatch(heading.strip().casefold()))
