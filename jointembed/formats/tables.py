"""Tables of subjects or of vertices: CSV, TSV, space-separated or xlsx."""

import csv
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, suggestion, warn
from jointembed.formats import readers, text

# Among words, 'none' or '-' may be a category. Among numbers, all of text.MISSING count.
_MISSING_WORDS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>"})
_VERTEX_HEADING = re.compile(
    r"(vertex|vertices|node|roi|region|parcel|structure|area|gene|channel)?s?"
    r"[ _]?(id|name|label|index|number)?s?",
    re.IGNORECASE,
)


def read_subjects(path: str, id_column: str | None) -> pd.DataFrame:
    """A table of text whose first column holds the ids."""
    with readers.naming(path):
        table = _with_header(_rows(path))
        if id_column is None:
            return table
        found = [name for name in table if name == id_column]
        found = found or [name for name in table if name.casefold() == id_column.strip().casefold()]
        if not found:
            raise InputError(f"It has no column '{id_column}'. {suggestion(id_column, table)}")
        return table[[found[0], *table.columns.drop(found[0])]]


def read_vertices(path: str, used: set[str], size: int | None) -> pd.DataFrame:
    """A row for each vertex. The names that graphs use, or their size, show if it has a header."""
    with readers.naming(path):
        rows = _rows(path)
        if _starts_with_a_vertex(rows, used, size):
            more = (f"column_{k + 1}" for k in range(2, max(map(len, rows))))
            rows.insert(0, ["id", "name", *more][: max(map(len, rows))])
        table = _with_header(rows)
        return pd.concat([table.iloc[:, :1], typed(table.iloc[:, 1:], path)], axis=1)


def _starts_with_a_vertex(rows: list[list[str]], used: set[str], size: int | None) -> bool:
    top, below = rows[0], rows[1:]
    if text.plain_name(top[0]) in used or text.is_number(top[0]):
        return True
    if _VERTEX_HEADING.fullmatch(top[0]):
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


class _Row(list[str]):
    """A line's cells, without the empty ones at its end."""

    line = 0


def _rows(path: str) -> list[list[str]]:
    if not os.path.isfile(path):
        raise InputError("There is no such file.")
    if path.lower().endswith((".xls", ".ods", ".sav", ".dta")):
        raise InputError("This format is not read. Save it as xlsx or CSV.")
    if path.lower().endswith((".xlsx", ".xlsm")):
        sheet = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
        numbered = list(enumerate(sheet.to_numpy().tolist(), 1))
    else:
        numbered = _delimited(path)
    rows: list[list[str]] = []
    for line, cells in numbered:
        if row := _Row(text.trimmed(cells)):
            row.line = line
            rows.append(row)
    if not rows:
        raise InputError("It is empty.")
    return rows


def _delimited(path: str) -> list[tuple[int, list[str]]]:
    batches = text.line_batches(path, comments=False)
    lines = [pair for batch in batches for pair in zip(*batch, strict=True)]
    lines = [(at, line) for at, line in lines if not re.match(r"#( |$)|sep=.$", line)]
    texts = [line for _, line in lines]
    separator = text.find_separator(texts)
    if separator == text.WHITESPACE:
        rows = [(at, text.split(line, separator)) for at, line in lines]
        # Uneven rows are one column of names with spaces in them.
        even = len({len(cells) for _, cells in rows[1:]}) == 1 and len(rows[0][1]) > 1
        return rows if even else [(at, [line.strip().strip('"')]) for at, line in lines]
    reader = csv.reader((f"{line}\n" for line in texts), delimiter=separator, skipinitialspace=True)
    rows = [(lines[reader.line_num - 1][0], cells) for cells in reader]
    if rows and rows[-1][1][-1].endswith("\n"):
        raise InputError("A quotation mark is opened and never closed. Correct it.")
    return rows


def _with_header(rows: list[list[str]]) -> pd.DataFrame:
    """The table under its header, indexed by line. Titles above the header are passed over."""
    widths = Counter(map(len, rows[len(rows) // 2 :]))
    usual = max(widths, key=lambda width: (widths[width], width))
    enough = min(usual, max(2, usual - 1))
    at = next(
        at
        for at, row in enumerate(rows)
        if sum(map(bool, row)) >= enough or (len(row) >= usual and row[-1])
    )
    header, body = rows[at], [row for row in rows[at + 1 :] if row != rows[at]]
    if not body:
        raise InputError("It has a header but no rows.")
    if len(header) == usual - 1 and all(len(row) == usual for row in body):
        header = ["", *header]  # R writes no heading for its row names
    if all(map(text.is_number, header[1:] or header)):
        raise InputError(f"Its first row ({listing(header, 4)}) is not a header. Add column names.")
    for row in body:
        if len(row) > len(header):
            raise InputError(
                f"On line {getattr(row, 'line', 1)} there are {len(row)} values, but the header "
                f"has {len(header)} names. Put quotation marks around text that holds a separator."
            )
    names = [name or ("id" if k == 0 else f"column_{k + 1}") for k, name in enumerate(header)]
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"It has two columns named {listing(repeated)}. Rename one.")
    table = pd.DataFrame(
        [row + [""] * (len(header) - len(row)) for row in body],
        columns=names,
        index=[getattr(row, "line", 1) for row in body],
        dtype=object,
    )
    kept = [bool(name) or table.iloc[:, k].any() for k, name in enumerate(header)]
    # R and pandas write row numbers in a first column without a heading.
    counting = [[str(k + base) for k in range(len(table))] for base in (0, 1)]
    if not header[0] and sum(kept) > 2 and table.iloc[:, 0].tolist() in counting:
        kept[0] = not table.iloc[:, 1].map(text.is_word).all() and not re.search(
            "id|sub", header[1], re.I
        )
    return table.loc[:, kept]
