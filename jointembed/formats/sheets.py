"""The cells of a table, as text, from CSV, TSV, space-separated or xlsx files."""

import re
from collections import Counter

import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import text, unread

# Each line's number and its cells, without the empty ones at its end.
Rows = dict[int, list[str]]

ID_HEADING = re.compile(
    r"(participant|subject|sub|scan|graph|vertex|vertices|node|roi|region|parcel|structure|area"
    r"|gene|channel)?s?[ _]?(id|name|label|index|number)?s?",
    re.IGNORECASE,
)
UNNAMED = "unnamed"  # a table's attribute: the name given to a first column without a heading
SEMICOLONS = "semicolons"  # another: whether it has them, as where commas mark decimals
_MOST_TITLE_LINES = 20


def read_table(path: str) -> pd.DataFrame:
    table = under_header(read_rows(path))
    table.attrs[SEMICOLONS] = b";" in unread.start_of(path)
    return table


def read_rows(path: str) -> Rows:
    unread.start_of(path)
    unread.check_ending(path)
    if path.lower().endswith((".xlsx", ".xlsm")):
        from jointembed.formats.workbooks import read_sheet  # openpyxl is slow to import

        rows = read_sheet(path)
    else:
        rows = _delimited(path)
    rows = {line: text.trimmed(map(text.plain_text, cells)) for line, cells in rows.items()}
    if not any(rows.values()):
        raise InputError("It is empty.")
    starts = {line: row.index(next(filter(None, row))) for line, row in rows.items() if row}
    margin = min(starts.values())
    # A row that begins to the right of the table is a stray cell.
    reach = max(len(rows[line]) for line, start in starts.items() if start <= margin + 1)
    return {line: rows[line][margin:] for line, start in starts.items() if start <= reach}


def _delimited(path: str) -> Rows:
    lines = {
        int(number): line
        for batch in text.line_batches(path)
        for number, line in zip(*batch, strict=True)
        if not re.match(r"#( |$)|sep=.$", line) and not (line[0] == "#" and path.endswith(".node"))
    }
    separator = text.find_separator(list(lines.values()))
    rows = {number: text.split(line, separator) for number, line in lines.items()}
    widths = [len(cells) for cells in rows.values()]
    uneven = len(set(widths[len(widths) // 2 :])) > 1 or 1 in widths[:1]
    if separator == text.WHITESPACE and uneven:
        # Uneven rows are one column of names with spaces in them.
        separator, rows = ",", {number: text.split(line, ",") for number, line in lines.items()}
    # R writes no heading for its row names. Between bare commas, that is more likely a mistake.
    if len(rows) > 1 and (separator != "," or next(iter(lines.values())).startswith('"')):
        top, *body = rows.values()
        if all(len(text.trimmed(row)) == len(top) + 1 for row in body):
            top.insert(0, "")
    return rows


def under_header(rows: Rows) -> pd.DataFrame:
    """The table, indexed by line. Titles above its header are passed over."""
    line = list(rows)[_header_position(list(rows.values()))]
    header = rows[line]
    below = {k: _without_note(row, len(header)) for k, row in rows.items() if k > line}
    body = {number: row for number, row in below.items() if any(row) and row != header}
    if not body:
        raise InputError("It has a header but no rows.")
    if all(map(text.is_number, header[1:] or header)) and not ID_HEADING.fullmatch(header[0]):
        raise InputError(f"Its first row ({listing(header, 4)}) is not a header. Add column names.")
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"It has two columns named {listing(repeated)}. Rename one.")
    for number, row in body.items():
        if len(row) > len(header):
            raise InputError(
                f"On line {number} there are {len(row)} values, but the header has "
                f"{len(header)} names. Give every column a heading, and in a text file put "
                "quotation marks around text that holds a separator."
            )
    # Only the columns in use, as one stray cell may stand thousands to the right.
    kept = sorted({at for row in (header, *body.values()) for at, cell in enumerate(row) if cell})
    cells = [[row[at] if at < len(row) else "" for at in kept] for row in body.values()]
    spare = "id" if "id" not in header else "column_1"
    names = [header[at] or (f"column_{at + 1}" if at else spare) for at in kept]
    table = pd.DataFrame(cells, list(body), names, object)
    table.attrs[UNNAMED] = spare if 0 in kept and not header[0] else None
    return table


def _without_note(row: list[str], width: int) -> list[str]:
    """Words to the right of a table, past an empty column, are not part of it."""
    beyond = row[width:]
    return row[:width] if beyond and not beyond[0] and text.is_word(beyond[-1]) else row


def _header_position(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows[len(rows) // 2 :]))
    usual = max(widths, key=lambda width: (widths[width], width))
    leading = rows[:_MOST_TITLE_LINES]
    at = next((at for at, row in enumerate(leading) if _is_headed(row)), 0)
    if at and len(rows[at]) > max(map(len, rows[:at])):
        return at
    at = next((at for at, row in enumerate(leading) if len(row) >= max(2, usual - 1)), 0)
    at = at if usual > 1 else 0
    # A title with separators in it is told from a header by the fuller row of words below it.
    while at + 2 < len(leading) and not any(map(text.is_number, below := rows[at + 1])):
        fuller = sum(map(bool, below)) > sum(map(bool, rows[at]))
        numbers_follow = any(map(text.is_number, rows[at + 2]))
        named = bool(below[0] and ID_HEADING.fullmatch(below[0]))
        if not named and not (fuller and numbers_follow and len(below) >= usual and rows[at][0]):
            break
        at += 1
    return at


def _is_headed(row: list[str]) -> bool:
    return bool(row[0] and ID_HEADING.fullmatch(row[0])) and not any(map(text.is_number, row))
