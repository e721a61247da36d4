"""The top of a table of edges or of events: its header, its row names, and where its data begin."""

import re

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.delimited import header, headings
from jointembed.formats.delimited.dialect import SPACE
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.headings import ENDS, fits
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import is_number, is_word, shape

CLOCK = re.compile(r"\d\d?:\d\d\S*( ?[AaPp][Mm])?")
_ANY_TIME = re.compile(r"[-+.]?\d|.*\d\D+\d|[A-Za-z]+[ ./-]\d\d(\d\d)?$")


def names_the_ends(table: Table, options: ImportOptions) -> bool:
    """Whether the table has a header that does."""
    return _find_header(table, table.rows, options).is_known or bool(_commented(table, options))


def describe(found: Description, table: Table, options: ImportOptions) -> bool:
    """Set the header, the start and the width, and tell whether the header's words are known."""
    rows = list(table.rows)
    if counted := _counts_the_rows(table):
        rows[0] = []
    at, start, is_known = _find_header(table, rows, options)
    names = rows[at] if at is not None else []
    if not is_known and (commented := _commented(table, options)):
        at, start, is_known, names = None, 0, True, commented

    width = header.usual_width(rows[start:])
    lacks_corner = len(names) == width - 1 > 1 and _has_row_names(table, start, is_known, options)
    if not (is_known or lacks_corner or len(names) == width):
        at, names = None, []
    if options.header == "yes" and not (names or counted):
        at, start, names = start, start + 1, rows[start]
    body = [row for row in rows[start:] if row]
    if is_known and body and header.is_second_row_of_header(body[0], body[1:]):
        raise header.two_rows(names, body[0])
    if titles := [row for row in table.rows[: start if at is None else at] if row]:
        found.note_title(" ".join(titles[0]))

    found.start = table.lines[start - 1].number + 1 if start else 1
    found.header, found.width = _aligned(names, body, lacks_corner, table), max(len(names), width)
    if options.time_column and not names:  # its last column may be mostly empty
        cells = [table.dialect.split(line.text) for line in table.lines[start:]]
        found.width = header.usual_width(cells)
    found.row_names = _count_row_names(found, table, start, is_known, options)
    return is_known


def _find_header(table: Table, rows: Rows, options: ImportOptions) -> header.Header:
    fewest_cells = min(header.usual_width(rows), 3)  # a title has fewer
    if options.header == "no":
        starts = (
            at
            for at, row in enumerate(rows)
            if len(row) >= fewest_cells or (len(row) > 1 and is_number(row[0]))
        )
        return header.Header(None, next(starts, 0))
    if not options.time_column:
        return header.find(rows, lambda at: _is_known(rows[at], rows[at + 1 :], options))

    stated = options.time_column
    column = slice(int(stated) - 1, int(stated)) if stated.isdecimal() else slice(None)

    def is_event(row: list[str]) -> bool:
        lacks_time = stated.isdecimal() and text.is_missing("".join(row[column]))
        return len(row) >= fewest_cells and (lacks_time or any(map(_ANY_TIME.match, row[column])))

    def is_header(at: int) -> bool:
        if not stated.isdecimal():
            return len(rows[at]) > 2 and headings.column_of(rows[at], "time", options) is not None
        below = next(filter(None, rows[at + 1 :]), ["0"])
        is_last = any(map(_ANY_TIME.match, below))
        return len(rows[at]) >= fewest_cells and is_last and not any(map(is_event, rows[: at + 1]))

    found = header.find(rows, is_header, is_event)
    top = rows[found.start] if found.at is None else []
    if len(rows) > 1 and top[:1] == ["0"] and text.are_counting(top) and not options.header:
        raise InputError(
            f"Its first row ({listing(top)}) may be a header or an event. Add --header yes to "
            "pass over it, or --header no."
        )
    return found


def _is_known(row: list[str], below: Rows, options: ImportOptions) -> bool:
    if not row or is_number(row[0]) or (len(row) > 8 and not text.are_words(row[:9])):
        return False
    source, target = (headings.column_of(row, role, options) for role in ENDS)
    if source is None or target is None:
        return False
    is_plain = fits("source|from|src", row[source]) or bool(options.source_column)
    numbers = [cell for cell in row if is_number(cell)]  # pandas heads a Series 0
    if numbers not in ([], ["0"]) and not (is_plain and is_word(row[source])):
        return False
    # Vertices, too, may be called node1 and node2, or u and v, in a list or above a matrix.
    if list(map(shape, row)).count(shape(row[source])) > (2 if row[source][1:] else 5):
        return False
    last = (below or [row])[-1]
    heads_weights = len(row) > 2 and is_word(row[-1]) and any(map(is_number, last[-1:]))
    if is_plain or heads_weights:
        return True
    return all(shape(cell) != shape(row[source]) for later in below for cell in later)


def _commented(table: Table, options: ImportOptions) -> list[str]:
    """The header, if it is written as a comment, as by NumPy and SNAP."""
    names = table.commented_header() if options.header != "no" else []
    names_the_time = options.time_column in names and not any(map(is_number, names))
    return names if names_the_time or _is_known(names, table.rows[:2], options) else []


def _counts_the_rows(table: Table) -> bool:
    """Whether the first line is like `vertices edges`, and unlike an edge in its length."""
    top = table.rows[0]
    if not top or len(top) == header.usual_width(table.rows) or not "".join(top).isdecimal():
        return False
    return len(top) == 1 or str(sum(1 for _ in table.numbered_rows()) - 1) in top


def _has_row_names(table: Table, start: int, is_known: bool, options: ImportOptions) -> bool:
    """R's write.table begins each row with its name, mostly quoted, and gives those no heading."""
    if options.row_names:
        return options.row_names == "yes"
    body = [row for row in table.rows[start:] if row]
    firsts = [row[0] for row in body]
    recur = any(is_word(row[1]) and row[1] in firsts for row in body if len(row) > 1)
    if len(set(firsts)) < len(firsts) or recur or not body:
        return False
    if is_known or table.lines[start].text.startswith('"'):
        return True
    if firsts[0] == "1" and text.are_counting(firsts) and len(body) > 3:
        raise InputError(
            f"Its first line ({listing(table.rows[start - 1])}) may be a title, or a header that "
            "leaves out a column of row numbers. Add --row-names no or --row-names yes."
        )
    return False


def _aligned(names: list[str], body: Rows, lacks_corner: bool, table: Table) -> list[str]:
    """With a blank heading for a time of day that a space set apart, or for R's row names."""
    if table.dialect.separator == SPACE and names and body and len(names) == len(body[0]) - 1:
        for at, cell in enumerate(body[0]):
            if at and CLOCK.fullmatch(cell):
                return [*names[:at], "", *names[at:]]
    return ["", *names] if lacks_corner else names


def _count_row_names(
    found: Description, table: Table, start: int, is_known: bool, options: ImportOptions
) -> int:
    """How many columns only number the rows. Each saving by R or pandas may have added one."""
    if options.row_names:
        return int(options.row_names == "yes")
    body = [row for row in table.rows[start:] if len(row) == found.width]
    firsts = [row[0] for row in body]
    if not found.header:  # R quotes its row names, though they are numbers
        line = table.lines[start].text if body else ""
        before_number = re.match(r'"\d+"[\s,;]+[-\d]', line) and len(set(firsts)) == len(firsts)
        before_word = re.match(r'"1"[\s,;]+"\D', line) and text.are_counting(firsts)
        return int(found.width > 2 and bool(before_number or before_word))
    names = found.header
    if names[0] == "X" and ("Y" in names or not (is_known or text.are_counting(firsts))):
        return 0
    return next((at for at, name in enumerate(names) if not headings.UNNAMED.fullmatch(name)), 0)
