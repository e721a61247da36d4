"""Delimited text: its lines, its separator and its numbers."""

import csv
import gzip
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np

from jointembed.errors import InputError

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "#na", "<na>", ".", "-", "--", "?"}
)
WHITESPACE = " "
SAMPLE_LINES = 60

_BATCH_CHARACTERS = 2**22
_LONGEST_LINE = 2**24
# A spreadsheet's #N/A or #REF! is no comment, nor is a column headed #.
_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]|[,;\t]))")
_GROUPED = {
    "point": re.compile(r"[+-]?[1-9]\d{0,2}([, '’\xa0\u202f]\d{3})+(\.\d*)?"),
    "comma": re.compile(r"[+-]?[1-9]\d{0,2}([. '’\xa0\u202f]\d{3})+(,\d*)?"),
}
_TRUTH = {"true": 1.0, "false": 0.0}
_NOT_TEXT = "It is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8'), or name its --format."


class Lines(NamedTuple):
    numbers: np.ndarray  # from 1, as an editor shows them
    texts: list[str]

    def after(self, count: int) -> "Lines":
        return Lines(self.numbers[count:], self.texts[count:])


def is_gzip(path: str) -> bool:
    return path.lower().endswith(".gz")


def open_bytes(path: str) -> Any:
    return gzip.open(path) if is_gzip(path) else open(path, "rb")


def open_text(path: str) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig")


def last_comment(path: str, before: int) -> str:
    """The text of the comment just above a line, if there is one."""
    with open_text(path) as file:
        above = [line for line in islice(file, before - 1) if line.strip()]
    return above[-1].lstrip("#% ").rstrip() if above else ""


def line_batches(path: str, comments: bool = True) -> Iterator[Lines]:
    """A file's lines, many at a time, without the blank ones and the comments."""
    count = 0
    with open_text(path) as file:
        while text := _whole_lines(file):
            texts = text.removesuffix("\n").split("\n")
            numbers = np.arange(count + 1, count + 1 + len(texts))
            count += len(texts)
            if comments and ("#" in text or "%" in text):
                texts = ["" if _COMMENT.match(t) else t.partition(" # ")[0] for t in texts]
            if "" in texts or any(map(str.isspace, texts)):
                kept = [at for at, line in enumerate(texts) if line.strip(" \x1a")]
                numbers, texts = numbers[kept], [texts[at] for at in kept]
            if texts:
                yield Lines(numbers, texts)


def _whole_lines(file: IO[str]) -> str:
    try:
        text, rest = file.read(_BATCH_CHARACTERS), file.readline(_LONGEST_LINE)
    except UnicodeDecodeError:
        raise InputError(_NOT_TEXT) from None
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    if len(rest) == _LONGEST_LINE:
        raise InputError(f"A line is longer than the limit of {_LONGEST_LINE:,} characters.")
    return text + rest


def find_separator(texts: Sequence[str]) -> str:
    """The separator that splits most of the first lines alike."""
    lines = [re.sub(r'"[^"]*"', "x", text[:2000]).strip() for text in texts[:SAMPLE_LINES]]
    lines = [line for line in lines if line]
    body = lines[len(lines) // 2 :]
    found = [mark for mark in "\t;|," if 2 * sum(mark in line for line in body) >= len(body) > 0]
    if "," in found and _commas_are_decimal(body):
        found.remove(",")
    if found == ["\t"] and all(re.fullmatch(r"[\d.]+ +[\d.]+\s+[-\d.e]+", line) for line in body):
        return WHITESPACE
    if len(found) > 1 and all(re.search(r"[,;]\t", line) for line in body):
        found.remove("\t")

    def alike(mark: str) -> int:
        return max(Counter(line.count(mark) for line in lines if mark in line).values())

    return max(found, key=alike, default=WHITESPACE)


def _commas_are_decimal(lines: list[str]) -> bool:
    rows = [re.split(r"[\s;|]+", line) for line in lines]
    with_comma = (cell for row in rows for cell in row[:50] if "," in cell)
    inner = (is_number(cell) and not cell.endswith(",") for cell in with_comma)
    return any(len(row) > 1 for row in rows) and all(inner)


def split(text: str, separator: str) -> list[str]:
    """A line's cells. They may still have spaces around them."""
    if '"' not in text:
        return text.split(None if separator == WHITESPACE else separator)
    if separator == WHITESPACE:
        text = text.strip().replace("\t", " ")
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True))


def trimmed(cells: Iterable[str]) -> list[str]:
    """Cells without surrounding spaces, and without the empty ones at the end."""
    kept = [cell.strip() for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def is_number(cell: str) -> bool:
    return any(_number(cell, decimal) is not None for decimal in _GROUPED)


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def whole_number(cell: str) -> int | None:
    """The integer in 7, 007, 7.0, 7.000e+00 or R's 1e+05."""
    if re.fullmatch(r"[+-]?[0-9]{1,18}", cell):
        return int(cell)
    if re.fullmatch(r"-?\d{1,15}([.,]0+|([.,]\d+)?[eE]\+\d\d)", cell):
        value = float(cell.replace(",", "."))
        return int(value) if value.is_integer() and abs(value) < 2**53 else None
    return None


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


def numbers(cells: Sequence[str], decimal: str, lines: Any) -> np.ndarray:
    """The cells' values, with NaN for missing marks. `lines` says where they stand."""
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
