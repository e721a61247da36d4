"""Tables of subjects and of vertices, with a type for each column."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from jointembed.errors import InputError, suggestion, warn
from jointembed.formats import readers, sheets, text

# Among words, 'none' or '-' may be a category. Among numbers, all of text.MISSING count.
_MISSING_WORDS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>"})


def read_subjects(path: str, id_column: str | None) -> pd.DataFrame:
    """A table of text whose first column holds the ids."""
    with readers.naming(path):
        table = sheets.under_header(sheets.read_rows(path))
        if id_column is None:
            return table
        found = [name for name in table if name == id_column]
        found = found or [name for name in table if name.casefold() == id_column.strip().casefold()]
        if not found:
            raise InputError(f"It has no column '{id_column}'. {suggestion(id_column, table)}")
        return table[[found[0], *table.columns.drop(found[0])]]


def from_frame(frame: pd.DataFrame, id_column: str | None, numbered: bool) -> pd.DataFrame:
    """A caller's table with its ids first, and plain types. `numbered` graphs have no ids."""
    frame = frame.rename(columns=str)
    if frame.empty or frame.columns.has_duplicates or frame.index.nlevels > 1:
        raise InputError("The DataFrame needs rows, columns of distinct names, and a plain index.")
    if id_column is None and frame.index.name is None:
        # An index of plain numbers is mostly the one that pandas made, and not the user's ids.
        first = frame.columns[0]
        if pd.api.types.is_integer_dtype(frame.index) and (
            not numbered or sheets.ID_HEADING.fullmatch(first)
        ):
            id_column = first
    if id_column is None or (id_column == frame.index.name and id_column not in frame):
        id_column = str(frame.index.name or "graph")
        id_column += "_" * (id_column in frame)
        frame = frame.reset_index(names=id_column)
    if id_column not in frame:
        raise InputError(f"The DataFrame has no '{id_column}'. {suggestion(id_column, frame)}")
    columns = {name: _plain(frame[name]) for name in [id_column, *frame.columns.drop(id_column)]}
    return pd.DataFrame(columns)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """The cells as a file would hold them."""
    texts = frame.astype(object).map(
        lambda cell: f"{cell:.17g}" if isinstance(cell, float) else str(cell).strip()
    )
    return texts.where(frame.notna(), "")


def _plain(column: pd.Series) -> Any:
    """Numbers, or else text, with NaN where a value is missing. Categories stay categories."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(_plain(column.astype(object)))
    column = pd.Series(column.to_numpy(object, na_value=np.nan)).infer_objects()
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy()
    return column.map(str, na_action="ignore").to_numpy(object)


def read_vertices(path: str, used: set[str], size: int | None) -> pd.DataFrame:
    """A row for each vertex. The names that graphs use, or their size, show if it has a header."""
    with readers.naming(path):
        rows = sheets.read_rows(path)
        if _starts_with_a_vertex(list(rows.values()), used, size):
            width = max(map(len, rows.values()))
            rows = {
                0: ["id", "name", *(f"column_{k + 1}" for k in range(2, width))][:width],
                **rows,
            }
        table = sheets.under_header(rows)
        return pd.concat([table.iloc[:, :1], typed(table.iloc[:, 1:], path)], axis=1)


def _starts_with_a_vertex(rows: list[list[str]], used: set[str], size: int | None) -> bool:
    top, below = rows[0], rows[1:]
    if text.plain_name(top[0]) in used or text.is_number(top[0]):
        return True
    if any(sheets.ID_HEADING.fullmatch(row[0]) for row in rows[:5]):
        return False
    if len(rows[-1]) > 1:
        recur = (any(cell in row[1:] for row in below) for cell in top[1:])
        return any(recur) or any(map(text.is_number, top))
    if size is None and all(name.isdecimal() for name in used):
        size = max(map(int, used), default=0) + ("0" in used)
    if size in (len(rows), len(below)):
        return size == len(rows)
    if below and re.sub(r"\d+", "", top[0]) == re.sub(r"\d+", "", below[0][0]):
        return True
    if size is None or size < len(below):
        raise InputError(
            f"Its first line, '{top[0][:40]}', may be a heading or a vertex. "
            "Start the file with the heading 'name'."
        )
    return False


def typed(
    table: pd.DataFrame, path: str, missing: Sequence[str] = (), decimal: str | None = None
) -> pd.DataFrame:
    """Columns of numbers as numbers, and NaN for missing marks."""
    marks = {mark.casefold() for mark in missing}
    table = table.mask(table.map(str.casefold).isin(marks), "")
    numeric = [name for name in table if _holds_numbers(table[name], path)]
    cells = chain.from_iterable(table[name].unique() for name in numeric)
    try:
        decimal = decimal or text.decimal_mark(cells)
    except InputError as error:
        raise InputError(f"{error} Write the numbers with decimal points only.") from None
    columns = {}
    for name, column in table.items():
        if name in numeric:
            values = text.numbers(column.tolist(), decimal, table.index)
            values[np.isin(values, [float(mark) for mark in marks if _is_float(mark)])] = np.nan
            whole = (np.abs(values) < 2**53).all() and (values == values.round()).all()
            columns[name] = values.astype(np.int64) if whole else values
        else:
            columns[name] = column.mask(column.str.casefold().isin(_MISSING_WORDS)).astype(object)
    return pd.DataFrame(columns, index=table.index)


def _is_float(mark: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", mark) is not None


def _holds_numbers(column: pd.Series, path: str) -> bool:
    given = [cell for cell in column.unique() if not text.is_missing(cell)]
    words = [cell for cell in given if not text.is_number(cell) or cell.isalpha()]
    if words and 4 * len(words) <= len(given):
        line = column.index[column == words[0]][0]
        warn(
            f"{path}: The column {column.name} is read as text, because '{words[0][:40]}' on "
            f"line {line} is not a number. Correct it, or write n/a."
        )
    return not words and not any(re.fullmatch(r"\d{16,}", cell) for cell in given)
