"""The cells of a table, as text, from CSV, TSV, space-separated or xlsx files."""

import re
from collections import Counter

import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import statistics_files, text, unread

# Each line's number and its cells, without the empty ones at its end.
Rows = dict[int, list[str]]

ID_HEADING = re.compile(
    r"(participant|subject|sub|scan|graph|vertex|vertices|node|roi|region|parcel|structure|area"
    r"|gene|channel)?s?[ _]?(id|name|label|index|number)?s?",
    re.IGNORECASE,
)
UNNAMED = "unnamed"  # a table's attribute: the name given to a first column without a heading
SEMICOLONS = "semicolons"  # another: whether it has them, as where commas mark decimals
# A header is looked for among so many lines. More allow longer titles, and more false headers.
MOST_TITLE_LINES = 20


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
    rows = {line: text.trimmed(map(text.plain_text, cells)) for line, cells in rows.items()}
    if not any(rows.values()):
        raise InputError("It is empty.")
    starts = {line: row.index(next(filter(None, row))) for line, row in rows.items() if row}
    margin = min(starts.values())
    # A row that begins to the right of the table is a stray cell.
    reach = max(len(rows[line]) for line, start in starts.items() if start <= margin + 1)
    return {line: rows[line][margin:] for line, start in starts.items() if start <= reach}


def _delimited(path: str) -> Rows:
    lines = {}
    for batch in text.line_batches(path):
        for number, line in zip(batch.numbers.tolist(), batch.texts, strict=True):
            if not _is_comment(line, path):
                lines[number] = line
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


def _is_comment(line: str, path: str) -> bool:
    """Or Excel's line sep=;. Only in BrainNet Viewer's files does any # begin a comment."""
    return bool(re.match(r"#( |$)|sep=.$", line)) or (line[0] == "#" and path.endswith(".node"))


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


def _header_position(rows: list[list[str]]) -> int:
    """Which row is the header, below any titles."""
    widths = Counter(map(len, rows[len(rows) // 2 :]))
    usual_width = max(widths, key=lambda width: (widths[width], width))
    leading = rows[:MOST_TITLE_LINES]
    headed = next((index for index, row in enumerate(leading) if _is_headed(row)), 0)
    if headed and len(rows[headed]) > max(map(len, rows[:headed])):
        return headed

    position = 0
    if usual_width > 1:
        wide = (index for index, row in enumerate(leading) if len(row) >= max(2, usual_width - 1))
        position = next(wide, 0)
    while position + 2 < len(leading):
        row, below, third = rows[position : position + 3]
        if not _is_title(row, below, third, usual_width):
            break
        position += 1
    return position


def _is_title(row: list[str], below: list[str], third: list[str], usual_width: int) -> bool:
    """A title with separators in it is told from a header by the fuller row of words below it."""
    if any(map(text.is_number, below)):
        return False
    if _is_headed(below):
        return True
    is_fuller = sum(map(bool, below)) > sum(map(bool, row)) and len(below) >= usual_width
    return is_fuller and bool(row[0]) and any(map(text.is_number, third))


def _is_headed(row: list[str]) -> bool:
    """Whether it begins with a heading of ids, and has no numbers."""
    return bool(row[0] and ID_HEADING.fullmatch(row[0])) and not any(map(text.is_number, row))
