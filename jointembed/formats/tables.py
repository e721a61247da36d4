"""A type for each column of a table of subjects or of vertices."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import dates, sheets, text
from jointembed.formats.delimited import headings

_WHOLE_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d")  # 2019-20 may be a school year
_SAMPLED_DATES = 50  # that show a column's format
_TIME_HEADING = re.compile(
    r"((scan|acq|acquisition|visit|session|start|end)[\W_]?)?(time(stamp)?|date)", re.IGNORECASE
)
_BIRTH_HEADING = re.compile(r"dob|birth[\W_]?(date|day)|date[\W_]?of[\W_]?birth", re.IGNORECASE)
_DURATION_HEADING = re.compile(r"(?<![a-z])(age|since|from|to|per)(?![a-z])", re.IGNORECASE)
_EARLIEST_BIRTH = 3654  # 1910, as a serial date; a lower number is more likely a year
_YEARS = np.datetime64("1678"), np.datetime64("2262")  # those that xarray decodes
# Numbers that surveys write for a missing value, such as -999, 8888 and 77777.
_REPEATED_DIGITS = [int(digit * length) for digit in "987" for length in range(3, 8)]
_SENTINELS = [-9, -99, 99, *_REPEATED_DIGITS, *(-number for number in _REPEATED_DIGITS)]
# Whole lines, each of which is a cell that is not plainly a number. One search of a whole column is
# much quicker than a test of each cell.
_ODD_LINE = re.compile(
    r"\n(?!-?\d{1,15}+(?:\.\d++)?+(?:[eE][-+]?\d++)?+\n)([^\n]*+)(?=\n)", re.ASCII
)
_IN_BRACKETS = re.compile(r"\( ?\d[\d., ]*\)")
# A number with a sign that is not read, such as $5, 5% or <0.1. It is hardly a category.
_AMOUNT = re.compile(r"[-(<>$€£¥ ]*\d[\d., ]*[-)%$€£¥ ]*")
_FORMULA_ERROR = re.compile(r"#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?")
# Among words, 'none' or '-' may be a category. Among numbers, all of text.MISSING count.
_MISSING_WORDS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>"})

# The headings that R and pandas give to a column of row numbers when they read it back.
ROW_NUMBERS = re.compile(r"X(\.\d)?|\.\.\.1|Unnamed: ?0|Unnamed\.\.0")


def from_frame(frame: pd.DataFrame, numbered: bool) -> pd.DataFrame:
    """A caller's table with plain types, and its index as a column. `numbered` graphs lack ids."""
    frame = frame.rename(columns=str)
    if frame.empty or frame.columns.has_duplicates or frame.index.nlevels > 1:
        raise InputError("It needs rows, columns of distinct names, and a plain index.")
    # An index of plain numbers is mostly the one that pandas made, and not the user's ids.
    made = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    name = str(frame.index.name or "graph")
    if not (made and (not numbered or sheets.ID_HEADING.fullmatch(frame.columns[0]))):
        frame = frame.reset_index(names=f"{name}_" if name in frame else name)
    return pd.DataFrame({name: _plain(column) for name, column in frame.items()})


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """The cells as a file would hold them."""
    cells = np.empty(frame.shape, object)
    for position, (_, column) in enumerate(frame.items()):
        cells[:, position] = [
            f"{cell:.17g}" if isinstance(cell, float) else str(cell).strip()
            for cell in column.tolist()
        ]
    cells[frame.isna().to_numpy()] = ""
    return pd.DataFrame(cells, frame.index, frame.columns, object)


def _plain(column: pd.Series) -> Any:
    """Numbers, or else text, with NaN where a value is missing. Categories stay categories."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(_plain(column.astype(object)))
    if pd.api.types.is_datetime64_any_dtype(column):
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    column = pd.Series(column.to_numpy(object, na_value=np.nan)).infer_objects()
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return column.map(str, na_action="ignore").to_numpy(object)


def typed(
    table: pd.DataFrame,
    path: str,
    missing: Sequence[str] = (),
    decimal: str | None = None,
    is_needed: np.ndarray | None = None,
) -> pd.DataFrame:
    """Columns of numbers as numbers, of dates as dates, and NaN for missing marks.

    A few words among numbers do not count in the rows that the mask `is_needed` leaves out.
    """
    marks = {mark.casefold() for mark in missing}
    numeric_marks = [float(mark) for mark in marks if _is_float(mark)]
    columns: dict[str, Any] = dict(zip(table.columns, table.to_numpy().T.tolist(), strict=True))
    of_numbers = {}
    for name, cells in columns.items():
        if marks:
            cells = columns[name] = ["" if cell.casefold() in marks else cell for cell in cells]
        if (numbers := _number_cells(cells, name, table.index, path, is_needed)) is not None:
            of_numbers[name] = numbers
    decimals = _decimal_marks(of_numbers, decimal, table.attrs.get(sheets.SEMICOLONS, False))
    for name, cells in columns.items():
        if name in decimals:
            values = text.numbers(of_numbers[name], decimals[name], table.index)
            if numeric_marks:
                values[np.isin(values, numeric_marks)] = np.nan
            whole = (np.abs(values) < 2**53).all() and (values == values.round()).all()
            columns[name] = values.astype(np.int64) if whole else values
            if _are_serial_dates(values, name):
                columns[name] = dates.from_serial(values).astype("M8[ns]")
        elif (column := _dates(cells, name, path)) is not None:
            columns[name] = column
        else:
            blanks = {cell for cell in set(cells) if cell.casefold() in _MISSING_WORDS}
            words = [np.nan if cell in blanks else cell for cell in cells]
            columns[name] = pd.Series(words, table.index, object)
    return pd.DataFrame(columns, index=table.index)


def _decimal_marks(
    columns: dict[str, list[str]], stated: str | None, semicolons: bool
) -> dict[str, str]:
    """By column. A comma among decimal points, as in the list 1,2, makes a column text."""
    dotted = [name for name, cells in columns.items() if "." in "".join(cells)]
    with_commas = [name for name, cells in columns.items() if "," in "".join(cells)]
    if not (with_commas or stated):
        return dict.fromkeys(columns, "point")
    given = [cell for name in with_commas + dotted for cell in columns[name]]
    try:
        usual = stated or text.decimal_mark(given)
    except InputError as error:
        raise InputError(f"{error} Write the numbers with decimal points only.") from None
    if usual != "comma":
        return dict.fromkeys(columns, usual)
    for name in [name for name in dotted if name not in with_commas]:
        if all(re.fullmatch(r"[^.]*|-?[1-9]\d{0,2}(\.\d{3})+", cell) for cell in columns[name]):
            if semicolons or re.search(r"\.\d{3}[,.]", " ".join(given)):
                continue
            raise InputError(
                f"Some numbers have decimal commas, so the points in {name} may mark thousands or "
                "decimals. Write the numbers with decimal points only."
            )
        return {each: "point" for each in columns if each not in with_commas}
    return dict.fromkeys(columns, usual)


def sentinels(table: pd.DataFrame) -> list[str]:
    """A warning for each number such as -9999 that lies far from the rest of its column."""
    found, numbers = defaultdict(list), table.select_dtypes("number")
    for name, values in zip(numbers.columns, numbers.to_numpy(float).T, strict=True):
        for value in sentinel_values(values):
            found[value].append(name)
    return [
        f"{value} in {listing(names, 4)} is kept as a number. If it marks a missing value, add "
        f"--missing={value}."
        for value, names in found.items()
    ]


def sentinel_values(values: np.ndarray) -> list[int]:
    """The numbers such as -9999 among these that lie far from the rest."""
    odd = np.isin(values, _SENTINELS)
    rest = values[~odd & np.isfinite(values)]
    low, high = (rest.min(), rest.max()) if len(rest) else (0, np.inf)
    return [
        int(value)
        for value in np.unique(values[odd])
        if value < 0 <= low or value < 3 * min(low, 0) or (value > 3 * high and value > 0)
    ]


def _are_serial_dates(values: np.ndarray, name: str) -> bool:
    """Whether they are the days that a spreadsheet counts, in a column that is named as a time."""
    earliest, latest = dates.SERIAL_RANGE
    if _BIRTH_HEADING.fullmatch(name):
        earliest = _EARLIEST_BIRTH
    elif not (headings.is_date(name) or _TIME_HEADING.fullmatch(name)):
        return False
    given = values[~np.isnan(values)]
    is_in_range = len(given) > 0 and earliest <= given.min() and given.max() < latest
    return bool(is_in_range) and not _DURATION_HEADING.search(name)


def _dates(cells: list[str], name: str, path: str) -> np.ndarray | None:
    """Only whole dates count, since a month or a number with dots may be a category."""
    given = [cell for cell in dict.fromkeys(cells) if not text.is_missing(cell)]
    sample = given[:_SAMPLED_DATES]
    if not given or any(map(text.is_number, sample)) or not dates.formats(given[:1]):
        return None
    formats = dates.formats(sample)
    is_whole = _WHOLE_DATE.match(given[0]) if formats == [dates.ISO] else "%d" in "".join(formats)
    if not is_whole or re.fullmatch(r"(\d\d?[-.]){2}\d\d?", given[0]):
        return None

    readings = [_parsed(np.array(given, object), each) for each in formats if "%y" not in each]
    readings = [each for each in readings if ((each >= _YEARS[0]) & (each < _YEARS[1])).all()]
    if readings and np.array_equal(readings[0], readings[-1]):
        return pd.Series(readings[0].astype("M8[ns]"), given).reindex(cells).to_numpy()
    doubt = "may have the day or the month first" if readings else "are invalid, or lack a century"
    warn(f"{path}: The dates in {name} {doubt}, and are kept as text. Write them as YYYY-MM-DD.")
    return None


def _parsed(cells: np.ndarray, format: str) -> np.ndarray:
    """Cells that were typed in another format are read too, if that leaves no doubt."""
    values = dates.parse(cells, format, dates.has_zone(format, cells.tolist()))
    rest = cells[np.isnat(values)]
    others = dates.formats(rest[:_SAMPLED_DATES].tolist())
    if len(others) == 1 and "%y" not in others[0]:
        zoned = dates.has_zone(others[0], rest.tolist())
        values = values.copy()
        values[np.isnat(values)] = dates.parse(rest, others[0], zoned)
    return values


def _is_float(mark: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", mark) is not None


def _number_cells(
    cells: list[str], name: str, lines: pd.Index, path: str, is_needed: np.ndarray | None
) -> list[str] | None:
    """The cells, with "nan" for each that is missing, or None if they are not numbers."""
    joined = "\n".join(["", *cells, ""])
    has_line_breaks = joined.count("\n") > len(cells) + 1
    odd = dict.fromkeys(cells if has_line_breaks else _ODD_LINE.findall(joined))
    if any(cell.isdecimal() and len(cell) > 15 for cell in odd):  # a float would round them
        return None
    negatives = {cell: f"-{cell[1:-1].strip()}" for cell in odd if _IN_BRACKETS.fullmatch(cell)}
    if negatives and any(map(text.is_number, cells)):  # as accountants write them
        cells = [negatives.get(cell, cell) for cell in cells]
        return _number_cells(cells, name, lines, path, is_needed)
    blanks = {cell for cell in odd if text.is_missing(cell) or _FORMULA_ERROR.fullmatch(cell)}
    words = [k for k in odd if k not in blanks and (not text.is_number(k) or k.isalpha())]
    if words:
        if 4 * len(words) > len(set(cells) - blanks) and not all(map(_AMOUNT.fullmatch, words)):
            return None
        needed = set(cells if is_needed is None else compress(cells, is_needed))
        word = next((word for word in words if word in needed), None)
        if word:
            warn(
                f"{path}: The column {name} is read as text, because '{word[:40]}' on line "
                f"{lines[cells.index(word)]} is not a number. Correct it, or write n/a."
            )
            return None
        blanks.update(words)
    return ["nan" if cell in blanks else cell for cell in cells] if blanks else cells
