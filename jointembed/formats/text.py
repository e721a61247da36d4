"""Delimited text: its lines, its separator and its numbers."""

import csv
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
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats.compression import open_bytes

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "#n/a", "#na", "<na>", ".", "-", "--", "?"}
)
NO_NAMES = frozenset({"", "nan", "n/a", "#n/a"})  # NA and None may be names
WHITESPACE = " "
SAMPLE_LINES = 60  # that show a file's layout; more are surer, and slower for many small files
END = "\x03"  # follows a line's last cell, so that a short line is told from empty cells

_BATCH_CHARACTERS = 2**22  # larger batches parse faster, and take more memory
# A quoted cell may span so many lines. More allow longer notes, and let a stray quotation mark
# hide more rows.
_MOST_QUOTED_LINES = 200
# A line is held in memory whole, and so are its cells.
_LONGEST_LINE = 2**24
_MOST_CELLS = 2**21
# pandas spends longer on each column than splitting takes on a matrix's few hundred rows.
_WIDEST_FOR_PANDAS = 32
_AS_TEXT: Any = {"index_col": False, "dtype": object, "na_filter": False, "skipinitialspace": True}
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_OPENS = re.compile(r'(?!\s*[#%])(?:(?:.*[,;|\t])? *|[^,;|\t]* )"')
_GROUPED = {
    "point": re.compile(r"[+-]?[1-9]\d{0,2}([, '’\xa0\u202f]\d{3})+(\.\d*)?"),
    "comma": re.compile(r"[+-]?[1-9]\d{0,2}([. '’\xa0\u202f]\d{3})+(,\d*)?"),
}
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_TRUTH = {"true": 1.0, "false": 0.0}
_UNPAIRED = "Its quotation marks do not pair up. Put them around whole cells only."
_NOT_TEXT = "It is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."


class Lines(NamedTuple):
    numbers: np.ndarray  # from 1, as an editor shows them
    texts: list[str]

    def part(self, start: int, stop: int | None = None) -> "Lines":
        return Lines(self.numbers[start:stop], self.texts[start:stop])

    def filled(self, blank: str = " \x1a") -> "Lines":
        """Without the lines that have only the characters of `blank`."""
        kept = [at for at, line in enumerate(self.texts) if line.strip(blank)]
        return Lines(self.numbers[kept], [self.texts[at] for at in kept])

    def then(self, more: "Lines") -> "Lines":
        return Lines(np.append(self.numbers, more.numbers), self.texts + more.texts)


def line_batches(path: str, skip: int = 0) -> Iterator[Lines]:
    """A file's lines, many at a time, without the blank ones. Quoted line breaks stay in theirs."""
    with open_bytes(path) as stored, io.TextIOWrapper(stored, "utf-8-sig") as file:
        count = sum(1 for _ in islice(file, skip))
        while text := _whole_lines(file):
            lines, count = _split_lines(text, count, file)
            if lines.texts:
                yield lines


def stretches(path: str, skip: int) -> Iterator[tuple[int, int, str]]:
    """The same lines, not yet split: how many come before, how many there are, and their text."""
    with open_bytes(path) as stored, io.TextIOWrapper(stored, "utf-8-sig") as file:
        count = sum(1 for _ in islice(file, skip))
        while text := _whole_lines(file):
            if '"' in text and text.count('"') % 2:  # it may end within a cell
                for line in islice(file, _MOST_QUOTED_LINES):
                    text += line
                    if line.count('"') % 2:
                        break
            size = text.removesuffix("\n").count("\n") + 1
            yield count, size, text
            count += size


def lines_of(stretch: str, count: int) -> Lines:
    """Those of a stretch that follows `count` lines."""
    return _split_lines(stretch, count, io.StringIO())[0]


def _split_lines(text: str, count: int, file: IO[str]) -> tuple[Lines, int]:
    texts = text.removesuffix("\n").split("\n")
    if '"' in text:
        _join_quoted(texts, file, count)
    lines = Lines(np.arange(count + 1, count + 1 + len(texts)), texts)
    if "" in texts or "\x1a" in text or any(map(str.isspace, texts)):
        lines = lines.filled()
    return lines, count + len(texts)


def _join_quoted(texts: list[str], file: IO[str], count: int) -> None:
    """A line that ends inside quotation marks takes in the next ones, which become blank."""
    for at in (at for at, line in enumerate(texts) if line.count('"') % 2):
        later = at + 1
        while texts[at].count('"') % 2 and _OPENS.match(_QUOTED.sub("x", texts[at])):
            if later == len(texts) and (line := file.readline(_LONGEST_LINE)):
                texts.append(line.removesuffix("\n"))
            if later in (len(texts), at + _MOST_QUOTED_LINES):
                raise InputError(f"On line {count + at + 1}, a quotation mark is never closed.")
            texts[at], texts[later], later = f"{texts[at]}\n{texts[later]}", "", later + 1


def _whole_lines(file: IO[str]) -> str:
    try:
        text, rest = file.read(_BATCH_CHARACTERS), file.readline(_LONGEST_LINE)
    except UnicodeDecodeError:
        raise InputError(_NOT_TEXT) from None
    if "\0" in text or END in text:
        raise InputError(_NOT_TEXT)
    if len(rest) == _LONGEST_LINE:
        raise InputError(f"A line is longer than the limit of {_LONGEST_LINE:,} characters.")
    last = text[text.rfind("\n") + 1 :] + rest
    if max(map(last.count, ",;| \t")) > _MOST_CELLS:
        raise InputError(f"A line has more than the limit of {_MOST_CELLS:,} cells.")
    return text + rest


def find_separator(texts: Sequence[str]) -> str:
    """The separator that splits most of the first lines alike."""
    lines = [re.sub(r'"[^"]*"', "x", text[:2000]).strip() for text in texts[:SAMPLE_LINES]]
    lines = [line for line in lines if line]
    body = lines[len(lines) // 2 :]
    found = [mark for mark in "\t;|," if 2 * sum(mark in line for line in body) >= len(body) > 0]
    in_names = len(found) > 1 and not any(re.search(r",\S", line) for line in body)
    if "," in found and (_commas_are_decimal(body) or (in_names and ",\t" not in body[0])):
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
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError(_UNPAIRED) from None


def parse(lines: Lines, separator: str, width: int) -> np.ndarray:
    """(line, width): the cells as text, with `END` where a line is short. None may be longer."""
    shape = len(lines.texts), width + 1
    if width > _WIDEST_FOR_PANDAS:
        cells = np.full(shape, "", object)
        for row, line in zip(cells, lines.texts, strict=True):
            given = [*split(line, separator), END][: width + 1]
            row[: len(given)] = given
    else:
        ending, names = f"{separator}{END}\n", separator.join(map(str, range(width + 1)))
        file = io.StringIO(f"{names}\n{ending.join(lines.texts)}{ending}")
        sep = r"\s+" if separator == WHITESPACE else separator
        try:
            frame = pd.read_csv(file, sep=sep, usecols=range(width + 1), **_AS_TEXT)
            cells = frame.to_numpy().reshape(shape)
        except ValueError:  # an open quotation, or other rows than there are lines
            raise InputError(_UNPAIRED) from None
    for at in np.flatnonzero(cells[:, -1] != END):
        if len(trimmed(split(lines.texts[at], separator))) > width:
            raise uneven(lines, at, separator, width)
    return cells[:, :-1]


def uneven(lines: Lines, at: Any, separator: str, width: int) -> InputError:
    line = lines.texts[at].strip()
    return InputError(
        f"On line {lines.numbers[at]}, '{line[:50]}' has {len(trimmed(split(line, separator)))} "
        f"cells, where {width} are expected. Correct or remove the line"
        + (f", or add --skip-lines {lines.numbers[at]}." if lines.numbers[at] < 4 else ".")
    )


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
