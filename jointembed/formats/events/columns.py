"""The columns of a described log, many events at a time."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import text
from jointembed.formats.delimited.description import Description
from jointembed.formats.delimited.event_columns import TIME_PARTS
from jointembed.formats.delimited.layouts import describe
from jointembed.formats.parts import UnclearTableError
from jointembed.formats.settings import ImportOptions

_MARKED = re.compile(r"^\s*[#%]| # ", re.MULTILINE)


class EventBatch(NamedTuple):
    found: Description
    lines: np.ndarray  # of each event
    cells: dict[str, np.ndarray]  # by role: text, or numbers if the whole column is plainly such


class Headings(NamedTuple):
    """The columns of the first file that has a header. Later files follow it."""

    header: list[str]
    roles: dict[str, int]


def batches(path: str, options: ImportOptions, earlier: Headings | None) -> Iterator[EventBatch]:
    try:
        found, data = describe(path, options)
        if earlier and (stated := _as_before(found, earlier, options)):
            found, data = describe(path, options.model_copy(update=stated))
    except UnclearTableError:  # it is empty, as the log of a quiet day is
        return
    first = next((lines for lines in data if lines.texts), None)
    if first is None:
        return
    # The date 01022020 keeps its zero, and so does the zone +0100.
    spelt = {"time", *TIME_PARTS} if options.time_format else TIME_PARTS
    worded = {at for role, at in found.roles.items() if role in spelt}
    for count, size, stretch in text.stretches(path, int(first.numbers[0]) - 1):
        lines = np.arange(count + 1, count + 1 + size)
        batch = _at_once(found, lines, stretch, worded) or _by_line(found, count, stretch)
        batch = _without_headers(batch)
        for part in (part for part in TIME_PARTS if part in batch.cells):
            joined = as_text(batch.cells["time"]) + " " + as_text(batch.cells.pop(part))
            batch.cells["time"] = joined
        if len(batch.lines):
            yield batch


def _as_before(found: Description, earlier: Headings, options: ImportOptions) -> dict[str, str]:
    """The options that give each column the role that it had earlier, if it lacks that."""
    header, stated = found.header or earlier.header, {}
    alike = found.width == len(header) and found.roles.get("time") == earlier.roles["time"]
    if not (found.header or alike):
        return {}
    for role in earlier.roles.keys() - TIME_PARTS:
        heading, given = earlier.header[earlier.roles[role]], getattr(options, f"{role}_column")
        if header.count(heading) != 1:
            return {}
        at = header.index(heading)
        if at != found.roles.get(role) and (not given or given.isdecimal()):
            stated[f"{role}_column"] = heading if found.header and heading else str(at + 1)
    return stated


def _without_headers(batch: EventBatch) -> EventBatch:
    """Files that were joined end to end repeat theirs."""
    found, kept = batch.found, np.zeros(len(batch.lines), bool)
    if not found.header or any(cells.dtype != object for cells in batch.cells.values()):
        return batch
    for role, cells in batch.cells.items():
        kept |= cells != found.header[found.roles[role]]
        if kept.all():
            return batch
    return EventBatch(
        found, batch.lines[kept], {k: cells[kept] for k, cells in batch.cells.items()}
    )


def as_text(cells: np.ndarray) -> np.ndarray:
    return cells if cells.dtype == object else cells.astype(str).astype(object)


def _at_once(
    found: Description, lines: np.ndarray, stretch: str, worded: set[int]
) -> EventBatch | None:
    """Many times as fast as `_by_line`, but only if each line is a whole event and nothing else.

    The columns in `worded` have been seen to need reading as text.
    """
    if ("#" in stretch or "%" in stretch) and found.comments != "no" and _MARKED.search(stretch):
        return None
    try:
        frame = pd.read_csv(
            io.BytesIO(stretch.encode()),
            sep=r"\s+" if found.separator == text.WHITESPACE else found.separator,
            header=None,
            dtype=dict.fromkeys(worded, object),
            na_filter=False,
            skipinitialspace=" " in stretch,  # which takes time
            skip_blank_lines=False,
            low_memory=False,
        )
    except ValueError:
        return None
    beyond = frame.iloc[:, found.width :].to_numpy()
    if len(frame) != len(lines) or frame.shape[1] < found.width or (beyond != "").any():
        return None
    cells = {role: frame[at].to_numpy() for role, at in found.roles.items()}
    # Names such as 1.10 or TRUE keep their spelling, and 1.250 may be over a thousand.
    fractions = ("time", "weight") if found.decimal != "comma" else ()
    kinds = {role: "iOf" if role in fractions else "iO" for role in cells}
    if odd := {found.roles[role] for role in cells if cells[role].dtype.kind not in kinds[role]}:
        worded |= odd
        return _at_once(found, lines, stretch, worded)
    worded |= {found.roles[role] for role in cells if cells[role].dtype == object}
    last = frame[_needed(found) - 1].to_numpy()
    if last.dtype == object and (last == "").any():  # a blank line, or a short one
        return None
    return EventBatch(found, lines, cells)


def _needed(found: Description) -> int:
    """How many cells a line must have. Between spaces, nothing shows which one is lacking."""
    return found.width if found.separator == text.WHITESPACE else max(found.roles.values()) + 1


def _check_quotes(lines: text.Lines, separator: str) -> None:
    """Two messages that each begin with a quotation mark would hide the events between them."""
    for at in (at for at, line in enumerate(lines.texts) if "\n" in line):
        try:
            line = lines.texts[at].rstrip()
            next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                f"On line {lines.numbers[at]}, a quotation mark opens a cell that takes in the "
                "next lines. Put quotation marks around whole cells only, or remove them."
            ) from None


def _by_line(found: Description, count: int, stretch: str) -> EventBatch:
    lines = found.data(text.lines_of(stretch, count)).filled(found.blank)
    if not lines.texts:
        return EventBatch(found, lines.numbers, {})
    _check_quotes(lines, found.separator)
    cells = text.parse(lines, found.separator, found.width)
    is_short = (cells[:, : _needed(found)] == text.END).any(axis=1)
    if is_short.any():
        raise text.uneven(lines, is_short.argmax(), found.separator, found.width)
    return EventBatch(
        found, lines.numbers, {role: cells[:, at] for role, at in found.roles.items()}
    )
