"""The cells of a table as text: which are missing, which are numbers, and how names are spelt."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from jointembed.errors import InputError

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "#na", "<na>", ".", "-", "--", "?"}
)
# A spreadsheet saves a number of 12 digits or more so, and the rest of them are lost.
ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+(1[1-9]|[2-9]\d)")
_GROUPED = {
    "point": re.compile(r"[+-]?[1-9]\d{0,2}([, '’\xa0\u202f]\d{3})+(\.\d*)?"),
    "comma": re.compile(r"[+-]?[1-9]\d{0,2}([. '’\xa0\u202f]\d{3})+(,\d*)?"),
}
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_TRUTH = {"true": 1.0, "false": 0.0}


def trimmed(cells: Iterable[str]) -> list[str]:
    """Cells without surrounding spaces, and without the empty ones at the end."""
    kept = list(map(str.strip, cells))
    while kept and not kept[-1]:
        kept.pop()
    return kept


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell)) or any(_number(cell, mark) is not None for mark in _GROUPED)


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def are_words(cells: Sequence[str]) -> bool:
    """Whether most of the filled cells are. A name may stand before a row of numbers."""
    filled = [cell for cell in cells[:50] if cell.strip()]
    return 2 * sum(map(is_word, filled)) > len(filled)


def shape(cell: str) -> str:
    """What node1 shares with node22, and the letter u with v."""
    return re.sub(r"\d+", "0", re.sub(r"^[^\W\d]$", "x", cell))


def whole_number(cell: str) -> int | None:
    """The integer in 7, 007, 7.0, 7.000e+00 or R's 1e+05."""
    if re.fullmatch(r"[+-]?[0-9]{1,18}", cell):
        return int(cell)
    if ROUNDED.fullmatch(cell):
        return None
    if re.fullmatch(r"-?\d{1,15}([.,]0+|([.,]\d+)?[eE]\+\d\d)", cell):
        value = float(cell.replace(",", "."))
        return int(value) if value.is_integer() and abs(value) < 2**53 else None
    return None


def distinct_whole_numbers(cells: Sequence[str]) -> list[int]:
    """Those of cells that could number rows or columns; else none."""
    found = [number for number in map(whole_number, cells) if number is not None]
    return found if len(set(found)) == len(cells) else []


def are_counting(cells: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2 and so on, or the same from 1."""
    found = distinct_whole_numbers(cells)
    return any(found == list(range(first, first + len(cells))) for first in (0, 1))


@lru_cache(maxsize=2**12)  # files repeat one another's names
def plain_name(cell: str) -> str:
    """A vertex name, spelt so that equal numbers are equal text."""
    number = whole_number(cell.strip())
    return plain_text(cell) if number is None else str(number)


def plain_text(cell: str) -> str:
    """Text spelt so that what looks equal is equal."""
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()


def natural_key(name: str) -> tuple[list[Any], str]:
    """Sorts the numbers in names as numbers: 2 before 10."""
    runs: list[Any] = re.split(r"([0-9]{1,18})", name)
    runs[1::2] = map(int, runs[1::2])
    return runs, name


def decimal_mark(cells: Iterable[str]) -> str:
    """'point' or 'comma', from the first cell that can be read in only one way."""
    unclear, points = None, False
    for cell in cells:
        if "," in cell:
            readings = [mark for mark in _GROUPED if _number(cell, mark) is not None]
            if len(readings) == 1:
                return readings[0]
            unclear = unclear or (cell if readings else None)
        elif "." in cell and not points:
            points = _number(cell, "comma") is None and is_number(cell)
    if unclear and not points:
        raise InputError(f"The comma in '{unclear.strip()}' may mark decimals or thousands.")
    return "point"


def weight_mark(cells: Iterable[str], stated: str | None) -> str:
    try:
        return stated or decimal_mark(cells)
    except InputError as error:
        raise InputError(f"{error} Add --decimal comma or --decimal point.") from None


def numbers(cells: Sequence[str], decimal: str | None, lines: Any) -> np.ndarray:
    """The cells' values, with NaN for missing marks. `lines` says where they stand."""
    decimal = decimal or "point"
    if decimal == "point" and "_" not in "".join(cells):
        with suppress(ValueError):
            return np.array(cells, float)
    values = [np.nan if is_missing(cell) else _number(cell, decimal) for cell in cells]
    if None in values:
        at = values.index(None)
        line = np.broadcast_to(lines, len(cells))[at]
        raise InputError(
            f"On line {line}, '{cells[at].strip()[:40]}' is not a number. "
            "Correct it, or write NaN if the value is unknown."
        )
    return np.array(values, float)


def _number(cell: str, decimal: str) -> float | None:
    cell = cell.strip().replace("−", "-")
    if grouped := _GROUPED[decimal].fullmatch(cell):
        cell = cell.replace(grouped[1][0], "")
    if "_" in cell or (decimal == "comma" and "." in cell):
        return None
    try:
        return float(cell.replace(",", ".") if decimal == "comma" else cell)
    except ValueError:
        return _TRUTH.get(cell.casefold())
