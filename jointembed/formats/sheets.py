"""The cells of a table of subjects, vertices or pairs, as text."""

from collections import Counter
from itertools import islice

import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import statistics_files, text, unread
from jointembed.formats.delimited.dialect import SAMPLE_LINES, SPACE
from jointembed.formats.delimited.header import (
    find,
    is_second_row_of_header,
    two_rows,
    without_margins,
)
from jointembed.formats.delimited.headings import ID_HEADING
from jointembed.formats.delimited.table import Table
from jointembed.formats.settings import ImportOptions

# Each line's number and its cells, without the empty ones at its end.
Rows = dict[int, list[str]]

UNNAMED = "unnamed"  # a table's attribute: the name given to a first column without a heading
SEMICOLONS = "semicolons"  # another: whether it has them, as where commas mark decimals


def read_table(path: str) -> pd.DataFrame:
    """The cells under the file's header, indexed by line."""
    table = under_header(read_rows(path))
    table.attrs[SEMICOLONS] = b";" in unread.start_of(path)
    return table


def read_rows(path: str) -> Rows:
    """The rows that have a value, without any empty columns to the left of the table."""
    unread.start_of(path)
    unread.check_ending(path)
    if path.lower().endswith((".xlsx", ".xlsm")):
        from jointembed.formats.workbooks import read_sheet  # openpyxl is slow to import

        rows = read_sheet(path)
    elif unread.ending(path) in statistics_files.ENDINGS:
        rows = statistics_files.read_rows(path, unread.ending(path))
    else:
        rows = _delimited(path)
    return without_margins(rows)


def _delimited(path: str) -> Rows:
    # Only in BrainNet Viewer's files is every line that begins with # a comment.
    options = ImportOptions(comments="yes" if path.endswith(".node") else None)
    table = Table(path, options, is_sheet=True)
    dialect = table.dialect
    lines = (line for stretch in table.stretches(1) for line in stretch.lines())
    rows = {line.number: dialect.split(line.text) for line in lines}
    names = table.commented_header() if dialect.separator != SPACE else []
    if names[1:] and all(map(text.is_word, names)) and any(map(text.is_number, table.rows[0])):
        rows = {0: names, **rows}
    # R writes no heading for its row names. Between bare commas, that is more likely a mistake.
    if len(rows) > 1 and (dialect.separator != "," or table.lines[0].text.startswith('"')):
        top, *body = rows.values()
        if all(len(text.trimmed(row)) == len(top) + 1 for row in body):
            top.insert(0, "")
    return rows


def under_header(rows: Rows) -> pd.DataFrame:
    """The table, indexed by line. Titles above its header are passed over."""
    top = list(islice(rows.values(), SAMPLE_LINES))
    at = find(top, lambda at: _is_headed(top, at), required=True).at or 0
    line, header = list(rows)[at], top[at]
    below = {k: _without_note(row, len(header)) for k, row in rows.items() if k > line}
    body = {number: row for number, row in below.items() if any(row) and row != header}
    if not body:
        raise InputError("It has a header but no rows.")
    if all(map(text.is_number, header[1:] or header)) and not ID_HEADING.fullmatch(header[0]):
        raise InputError(f"Its first row ({listing(header, 4)}) is not a header. Add column names.")
    _refuse_two_rows(top, at)
    repeated = [name for name, count in Counter(header).items() if name and count > 1]
    if repeated:
        raise InputError(f"It has two columns named {listing(repeated)}. Rename one.")
    for number, row in body.items():
        if len(row) > len(header):
            raise InputError(
                f"On line {number} there are {len(row)} values, but the header has "
                f"{len(header)} names. Give every column a heading, and in a text file put "
                "quotation marks around text that holds a separator."
            )
    # Only the columns in use, as one stray cell may stand thousands to the right.
    filled: set[int] = set()
    for row in (header, *body.values()):
        filled.update(column for column, cell in enumerate(row) if cell)
    kept = sorted(filled)
    cells = [[row[column] if column < len(row) else "" for column in kept] for row in body.values()]
    names = [header[column] or f"column_{column + 1}" for column in kept]
    first_is_unnamed = 0 in filled and not header[0]
    if first_is_unnamed and "id" not in header:
        names[0] = "id"
    table = pd.DataFrame(cells, list(body), names, object)
    table.attrs[UNNAMED] = names[0] if first_is_unnamed else None
    return table


def _without_note(row: list[str], width: int) -> list[str]:
    """Words to the right of a table, past an empty column, are not part of it."""
    beyond = row[width:]
    return row[:width] if beyond and not beyond[0] and text.is_word(beyond[-1]) else row


def _refuse_two_rows(rows: list[list[str]], at: int) -> None:
    """A heading that spans columns is repeated or left blank, above a row of their names."""
    header, below = rows[at], rows[at + 1]
    is_whole = len(set(filter(None, header[1:])) - {header[0]}) >= max(len(header), len(below)) - 1
    if not is_whole and is_second_row_of_header(below, [row for row in rows[at + 2 :] if row[1:]]):
        raise two_rows(header, below)
    if at and len(set(header)) < len(header) and any(rows[at - 1][1:]):
        raise two_rows(rows[at - 1], header)


def _is_headed(rows: list[list[str]], at: int) -> bool:
    """Whether a row begins with a heading of ids, and those above may be titles."""
    row, above = rows[at], rows[:at]
    if not (row[0] and ID_HEADING.fullmatch(row[0])) or any(map(text.is_number, row)):
        return False
    return at < 3 or all(len(title) < len(row) for title in above)
