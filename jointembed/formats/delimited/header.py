"""Where a table's data begin, and which row above them is its header."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from jointembed.errors import InputError, listing
from jointembed.formats.text import is_number, is_word

Rows = list[list[str]]  # the cells of each, without the empty ones at its end

MOST_TITLE_LINES = 20  # more allow longer titles, and more rows of data to pass for one


class Header(NamedTuple):
    at: int | None  # its position among the rows, if there is one
    start: int  # the position of the first row of data
    is_known: bool = False  # whether its words show it to be one


def find(
    rows: Rows,
    is_known: Callable[[int], bool] | None = None,
    is_data: Callable[[list[str]], bool] | None = None,
    required: bool = False,
) -> Header:
    """The header among a table's first rows.

    It is the first row, by position, that the caller's `is_known` knows by its words. Failing that,
    the data begin at the first row that is like the later ones, or that `is_data`, and the header
    is the row above, if that is wide enough. Any other rows above are titles.

    If a header is `required`, it is the fullest row above the data, or else their first row.
    """
    width = usual_width(rows)
    for at, row in enumerate(rows[:MOST_TITLE_LINES] if is_known else []):
        if row and is_known and is_known(at):
            return Header(at, at + 1, is_known=True)
        if row and len(row) >= width and is_number(row[0]):
            break

    starts = (
        at
        for at, row in enumerate(rows[:MOST_TITLE_LINES])
        if row and (is_data(row) if is_data else _is_like_later_rows(rows, at, width))
    )
    start = next(starts, 0)
    if start < len(rows) and _are_default_headings(rows[start], rows[-1]):
        return Header(start, start + 1)
    # R writes no heading for its row names.
    wide = [at for at in range(start) if len(rows[at]) >= max(width - 1, min(width, 2))]
    if not required:
        return Header(wide[-1] if wide and not any(rows[wide[-1] + 1 : start]) else None, start)
    at = max(wide, key=lambda at: _fullness(rows[at]), default=start)
    return Header(at, max(start, at + 1))


def usual_width(rows: Rows) -> int:
    counts = Counter(len(row) for row in rows[len(rows) // 3 :] if row)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def is_second_row_of_header(row: list[str], later: Rows) -> bool:
    """As a row of units, it has no numbers, and a word where all later rows have one."""
    if len(later) < 2 or any(map(is_number, row)) or any(row[0] in each[:2] for each in later):
        return False
    names_nothing = not any(row[:2])
    worded = [at for at, cell in enumerate(row) if is_word(cell) or (cell and names_nothing)]
    return any(all(is_number("".join(each[at : at + 1])) for each in later) for at in worded)


def two_rows(first: list[str], second: list[str]) -> InputError:
    return InputError(
        f"It has a header of two rows ({listing(filter(None, first), 3)} above "
        f"{listing(filter(None, second), 3)}). Keep one row, with a name for each column."
    )


def _is_like_later_rows(rows: Rows, at: int, width: int) -> bool:
    """Whether it begins with a number or with a name that recurs, or has numbers where they do."""
    row = rows[at]
    if is_number(row[0]):
        return len(row) > 1 or width == 1  # a number alone counts the rows
    if any(row[0] in later[:2] for later in rows[at + 1 :] if len(later) == width):
        return True
    if len(row) != width:
        return False
    body = [later for later in rows[len(rows) // 2 :] if len(later) == width]
    worded = [column for column in range(min(width, 50)) if is_word(row[column])]
    return all(any(is_word(later[column]) for later in body) for column in worded)


def _are_default_headings(row: list[str], last: list[str]) -> bool:
    """pandas heads unnamed columns 0, 1 and so on. Above numbers, that may be an edge."""
    headings = row if row[:1] != [""] else row[1:]
    counting = bool(headings) and headings == [str(k) for k in range(len(headings))]
    return counting and len(row) == len(last) and (not row[0] or is_word(last[0]))


def _fullness(row: list[str]) -> int:
    """How many headings it has. The corner may be blank, and a row with numbers is rather data."""
    return 0 if any(map(is_number, row)) else 1 + sum(map(bool, row[1:]))
