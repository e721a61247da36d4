"""The columns of a described log, many events at a time."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jointembed.formats import text
from jointembed.formats.delimited.description import Description
from jointembed.formats.delimited.layouts import describe
from jointembed.formats.parts import UnclearTableError
from jointembed.formats.settings import ImportOptions

_MARKED = re.compile(r"^\s*[#%]| # ", re.MULTILINE)


class Batch(NamedTuple):
    found: Description
    lines: np.ndarray  # of each event
    cells: dict[str, np.ndarray]  # by role: text, or numbers if the whole column is plainly such


def batches(path: str, options: ImportOptions) -> Iterator[Batch]:
    try:
        found, data = describe(path, options)
    except UnclearTableError:  # it is empty, as the log of a quiet day is
        return
    first = next((lines for lines in data if lines.texts), None)
    if first is None:
        return
    worded = {found.roles["time"]} if options.time_format else set()  # 01022020 keeps its zero
    for count, size, stretch in text.stretches(path, int(first.numbers[0]) - 1):
        lines = np.arange(count + 1, count + 1 + size)
        batch = _at_once(found, lines, stretch, worded) or _by_line(found, count, stretch)
        if "time of day" in batch.cells:
            date, clock = batch.cells["time"], batch.cells.pop("time of day")
            batch.cells["time"] = as_text(date) + " " + as_text(clock)
        if len(batch.lines):
            yield batch


def as_text(cells: np.ndarray) -> np.ndarray:
    return cells if cells.dtype == object else cells.astype(str).astype(object)


def _at_once(found: Description, lines: np.ndarray, stretch: str, worded: set[int]) -> Batch | None:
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
            skipinitialspace=True,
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
    return Batch(found, lines, cells)


def _needed(found: Description) -> int:
    """How many cells a line must have. Between spaces, nothing shows which one is lacking."""
    return found.width if found.separator == text.WHITESPACE else max(found.roles.values()) + 1


def _by_line(found: Description, count: int, stretch: str) -> Batch:
    lines = found.data(text.lines_of(stretch, count)).filled(found.blank)
    if not lines.texts:
        return Batch(found, lines.numbers, {})
    cells = text.parse(lines, found.separator, found.width)
    for at in np.flatnonzero((cells[:, : _needed(found)] == text.END).any(axis=1)):
        raise text.uneven(lines, at, found.separator, found.width)
    return Batch(found, lines.numbers, {role: cells[:, at] for role, at in found.roles.items()})
