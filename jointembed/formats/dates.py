"""Dates as people write them: the format that a column has, and the dates in that format."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import text

ISO = "ISO8601"
# A spreadsheet's dates count the days since 1899-12-30. Only those from 1970 to 2099 are told as
# such, as R, SAS and Stata count their days in smaller numbers.
SERIAL_1970 = 25_569
SERIAL_RANGE = SERIAL_1970, 73_051

_ISO_CLOCK = r"[T ][\d:.]+ ?(Z|UTC|[-+][\d:]+)?"
_ISO_DATE = re.compile(rf"\d{{4}}([-/]\d\d?([-/]\d\d?({_ISO_CLOCK})?)?|\d{{4}}{_ISO_CLOCK})")
_ISO_ZONE = re.compile(r"[T ]\d[\d:.]* ?(Z|UTC|[-+]\d[\d:]*)$")
# A date's shape has 0 for each digit. Millions of dates have only a few.
_SHAPE = bytes.maketrans(b"123456789+", b"000000000-")

_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_CODE_OF_NAME = {
    name[:length]: code
    for names, codes in ((_MONTHS, ("%B", "%b")), (_DAYS, ("%A", "%a")))
    for name in names.split()
    for length, code in zip((None, 3), codes, strict=True)
}
_CLOCK = re.compile(
    r"(?<!\d)\d\d?:\d\d(?P<S>:\d\d)?(?:(?P<f>[.,])\d+)?(?:(?P<p> ?)[AaPp][Mm])?"
    r"(?:(?P<z> ?)(?:Z|[-+]\d\d:?\d\d))?"
)
# A date's parts are n for a number of one or two digits, Y for a year and b for a month's name.
# For each order of those, what its numbers may be.
_ORDERS = {
    "nnY": ["dm", "md"],
    "nnn": ["dmy", "mdy", "ymd"],
    "Ynn": ["md"],
    "nY": ["m"],
    "nbn": ["dy"],
    "bnn": ["dy"],
    "nbY": ["d"],
    "bnY": ["d"],
    "Ybn": ["d"],
    "bY": [""],
}
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def formats(sample: Sequence[str]) -> list[str]:
    """That of most cells: none if they are no dates, and several if their order is open."""
    votes = Counter(tuple(_formats_of(cell)) for cell in sample)
    if any("%B" in format for each in votes for format in each):  # May is a short name too
        votes = Counter({each: n for each, n in votes.items() if "%b" not in "".join(each)})
    likeliest = next((list(each) for each, _ in votes.most_common() if each), [])
    # Numbers such as 20201231 are dates only if nearly all are valid.
    if likeliest and 2 * sum(map(text.is_number, sample)) > len(sample):
        is_valid = ~np.isnat(parse(np.array(sample, object), likeliest[0], zoned=False))
        if min(is_valid.mean(), votes[tuple(likeliest)] / len(sample)) <= 0.9:
            return []
    return likeliest


def has_zone(format: str, sample: Sequence[str]) -> bool:
    if format == ISO:
        return 2 * sum(bool(_ISO_ZONE.search(cell)) for cell in sample) > len(sample)
    return bool(re.search(r"%z|Z|UTC|GMT|\+00:?00", format))


def parse(cells: np.ndarray, format: str, zoned: bool) -> np.ndarray:
    """As datetime64[us], in UTC if they are `zoned`. NaT for those that do not fit."""
    if format == ISO:
        return _parse_iso(cells, zoned)
    positions, distinct = pd.factorize(cells)
    # pandas would read the words now and today.
    texts = ["" if cell.isalpha() else cell for cell in map(str.strip, distinct)]
    return _by_pandas(texts, format)[positions]


def from_serial(days: np.ndarray) -> np.ndarray:
    """As datetime64[us], to the nearest second, since 1/24 is saved as 0.04167."""
    seconds = np.round((days - SERIAL_1970) * 86_400.0)
    return seconds.astype("M8[s]").astype("M8[us]")


def _by_pandas(cells: Sequence[str] | np.ndarray, format: str) -> np.ndarray:
    try:
        dates = pd.to_datetime(cells, format=format, utc=True, errors="coerce", cache=False)
    except (ValueError, re.error) as error:
        raise InputError(f"Dates cannot be read in the format '{format}': {error}.") from None
    return dates.as_unit("us").tz_localize(None).to_numpy()


def _parse_iso(cells: np.ndarray, zoned: bool) -> np.ndarray:
    """pandas would mix dates that have a zone with those that have none, so those are left out."""
    shapes = "\0".join([*cells.tolist(), ""]).encode().translate(_SHAPE)
    first = shapes[: shapes.index(b"\0") + 1]
    if shapes == first * len(cells) and _is_iso(first[:-1].decode(), zoned) and b"U" not in first:
        return _by_pandas(cells, ISO)
    positions, distinct = pd.factorize(np.array(shapes.split(b"\0")[:-1], object))
    fits = np.array([_is_iso(shape.decode().strip(), zoned) for shape in distinct], bool)
    if any(b"UTC" in shape or shape != shape.strip() for shape in distinct):
        cells = np.array([re.sub(" ?UTC", "Z", cell.strip()) for cell in cells], object)
    return _by_pandas(np.where(fits[positions], cells, ""), ISO)


def _is_iso(shape: str, zoned: bool) -> bool:
    return bool(_ISO_DATE.fullmatch(shape)) and bool(_ISO_ZONE.search(shape)) == zoned


def _formats_of(cell: str) -> list[str]:
    """In strftime's codes."""
    if cell.isdigit():
        return [_COMPACT[len(cell)]] if len(cell) in _COMPACT and cell[:2] in ("19", "20") else []
    if _ISO_DATE.fullmatch(cell):
        return [ISO]
    if re.search(r"[%{}]|^[-+]?\d*[.,]\d+$", cell):  # 3.2020 is a number
        return []
    pattern = re.sub(r"(?i)(?<![a-z])[a-z]{3,}", _code_of_name, cell)
    pattern = re.sub(r"\d+", _code_of_number, _CLOCK.sub(_codes_of_clock, pattern, 1))
    # A zone's name, such as CST, does not tell its offset.
    if re.search("[A-Za-z]", re.sub(r"%.|UTC|GMT|T(?=%[HI])| at ", "", pattern)):
        return []
    parts = "".join(re.findall(r"%([nYbB?])", pattern)).replace("B", "b")
    template = pattern.replace("%n", "%{}")
    return [template.format(*order) for order in _ORDERS.get(parts, ())]


def _code_of_name(word: re.Match) -> str:
    return _CODE_OF_NAME.get(word[0].lower(), word[0])


def _code_of_number(digits: re.Match) -> str:
    return {1: "%n", 2: "%n", 4: "%Y"}.get(len(digits[0]), "%?")


def _codes_of_clock(clock: re.Match) -> str:
    hours = "%H:%M" if clock["p"] is None else "%I:%M"
    seconds = ":%S" if clock["S"] else ""
    rest = (f"{clock[code]}%{code}" for code in "fpz" if clock[code] is not None)
    return hours + seconds + "".join(rest)
