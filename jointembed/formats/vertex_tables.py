"""Reading the table that `--vertices` gives, without the rows that are no vertices.

Throughout, `used` are the names that the graph files give to their vertices.
"""

import re
from itertools import compress

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import readers, sheets, tables, text
from jointembed.formats.delimited import headings
from jointembed.formats.vertices import integers

_NAME_HEADING = re.compile(r"name|label|^(region|roi|structure|parcel)$", re.IGNORECASE)
# What atlases call a label that is no region.
_PADDING = re.compile(r"((ctx|wm)-[lr]h-|[lr]h?[_.-])?(unknown|background|padding|\?\?\?)", re.I)
_MAY_BE_VERTEX = re.compile(r"(total|sum|all)( \w+)?", re.IGNORECASE)  # as are Total and All Saints
_BRAINNET_HEADER = ["name", "x", "y", "z", "color", "size"]


def read(
    path: str, used: set[str], matrix_size: int | None = None, unpadded_size: int | None = None
) -> pd.DataFrame:
    """A row for each vertex. The first column stays text, and the others get their types.

    Whether the file has a header is told from the `used` names, or from the graphs' `matrix_size`.
    `unpadded_size` is that size without the empty rows, if those are to be dropped.
    """
    with readers.naming(path):
        rows = _without_totals(sheets.read_rows(path), used, matrix_size)
        n_vertices = matrix_size
        if unpadded_size in (len(rows), len(rows) - 1) and matrix_size != len(rows):
            n_vertices = unpadded_size
        table = sheets.under_header(_with_header(rows, path, used, n_vertices))
        if _starts_with_units(table, used, matrix_size):
            table = table.iloc[1:]
        if _has_row_numbers(table, used):
            table = table.iloc[:, 1:]
        table = _without_synonyms(table, used, matrix_size)
        return pd.concat([table.iloc[:, :1], tables.typed(table.iloc[:, 1:], path)], axis=1)


def _without_totals(rows: sheets.Rows, used: set[str], matrix_size: int | None) -> sheets.Rows:
    """A spreadsheet may have totals among its rows, and any summary after them."""
    folded = {name.casefold() for name in used}
    lines, cells = list(rows), list(rows.values())
    fits_matrix = matrix_size == len(rows) - bool(sheets.ID_HEADING.fullmatch(cells[0][0]))
    end = len(cells)
    while end > 2 and headings.is_summary(cells[end - 1], folded):
        end -= 1
    is_bare = not cells[end - 1][0] and not any(map(text.is_word, cells[end - 1]))
    if is_bare and end > 3 and all(row[0] for row in cells[1 : end - 1]):  # sums without a label
        end -= 1

    kept = {lines[0]: cells[0]}
    for at, row in enumerate(cells[1:], 1):
        start = int(row[0].isdecimal() and row[0] not in used)  # it may have a number of its own
        is_suspect = at >= end or headings.is_summary(row[start:], folded, headings.TOTAL)
        if not is_suspect or _is_vertex([*kept.values(), row], start, fits_matrix):
            kept[lines[at]] = row
    return kept


def _is_vertex(rows: list[list[str]], start: int, fits_matrix: bool) -> bool:
    """Whether the last row, which is called Total or the like, does not sum those above."""
    if not _MAY_BE_VERTEX.fullmatch(rows[-1][start]):
        return False
    numbers = pd.DataFrame(rows).iloc[:, start:].apply(pd.to_numeric, errors="coerce")
    own, above = numbers.iloc[-1], numbers.iloc[:-1]
    if own.isna().all():
        return fits_matrix
    # It may sum only the last few rows, or be out of date, or give a mean.
    summaries = np.vstack([above.iloc[::-1].cumsum().iloc[1:], above.mean()])
    is_near_sum = (own - above.sum()).abs() <= (own - above.max()).abs()
    return not (is_near_sum.any() or np.isclose(summaries, own, rtol=0.01).any())


def _without_synonyms(table: pd.DataFrame, used: set[str], matrix_size: int | None) -> pd.DataFrame:
    """A lookup table may give one number two rows, for an old and a new name.

    The row with a used name stays, or else the first.
    """
    numbers = table.iloc[:, 0]
    if numbers.is_unique or not integers(numbers.tolist()):
        return table
    is_used = table.isin({name for name in used if not name.isdecimal()}).any(axis=1)
    kept = is_used.groupby(numbers, sort=False).idxmax()
    distinct = table.loc[kept]
    if is_used.sum() > is_used[kept].sum():  # the graphs tell those rows apart
        return table
    if matrix_size is not None:
        sizes = [{len(each), int((~padding_mask(each)).sum())} for each in (distinct, table)]
        fits = matrix_size in sizes[0] - sizes[1]
    else:
        is_index = sheets.ID_HEADING.fullmatch(table.columns[0]) and 2 * len(distinct) > len(table)
        fits = bool(is_index) and used <= set(numbers)
    return distinct if fits else table


def _with_header(
    rows: sheets.Rows, path: str, used: set[str], n_vertices: int | None
) -> sheets.Rows:
    """The rows, under a header of ours on line 0 if the file has none."""
    top = next(iter(rows.values()))
    if len(rows) == 1 and len(top) > 2:  # names along a row
        return {line: [name] for line, name in enumerate(["name", *top])}
    if path.lower().endswith(".node") and len(top) in (5, 6):
        # BrainNet Viewer has five numbers, and then perhaps a name.
        named = {line: [" ".join(row[5:]) or "-", *row[:5]] for line, row in rows.items()}
        return {0: _BRAINNET_HEADER, **named}
    if _starts_with_a_vertex(list(rows.values()), used, n_vertices):
        width = max(map(len, rows.values()))
        header = ["id", "name", *(f"column_{number}" for number in range(3, width + 1))]
        return {0: header[:width], **rows}
    return rows


def _starts_with_a_vertex(rows: list[list[str]], used: set[str], n_vertices: int | None) -> bool:
    """Whether the first row is a vertex and no header."""
    top, *below = rows
    if text.plain_name(top[0]) in used or text.is_number(top[0]):
        return True
    if any(sheets.ID_HEADING.fullmatch(row[0]) for row in rows[:5]):  # perhaps under a title
        return False
    if len(rows[-1]) > 1:
        # Headings are not numbers, and do not recur among the attributes.
        attributes = {cell for row in below for cell in row[1:]}
        return not attributes.isdisjoint(top[1:]) or any(map(text.is_number, top))

    # It is one column of names, so its length is the best evidence.
    if n_vertices is None and all(name.isdecimal() for name in used):
        largest = max(map(int, used), default=0)
        n_vertices = largest + 1 if "0" in used else largest
    if n_vertices in (len(rows), len(below)):
        return n_vertices == len(rows)
    if below and re.sub(r"\d+", "", top[0]) == re.sub(r"\d+", "", below[0][0]):  # ROI1, ROI2
        return True
    if n_vertices is None or n_vertices < len(below):
        raise InputError(
            f"Its first line, '{top[0][:40]}', may be a heading or a vertex. "
            "Start the file with the heading 'name'."
        )
    return False


def _starts_with_units(table: pd.DataFrame, used: set[str], matrix_size: int | None) -> bool:
    """Whether the row under the header has words, such as mm, where the others have numbers."""
    top, *below = table.iloc[:6].to_numpy().tolist()
    if len(below) < 2 or matrix_size == len(table) or used.intersection(top):
        return False
    is_numeric = [all(map(text.is_number, cells)) for cells in zip(*below, strict=True)]
    has_units = any(map(text.is_word, compress(top, is_numeric)))
    has_room = is_numeric[0] or matrix_size == len(table) - 1
    return not any(map(text.is_number, top)) and (not top[0] or (has_units and has_room))


def _has_row_numbers(table: pd.DataFrame, used: set[str]) -> bool:
    """Whether R or pandas put numbers before the names, which are not those that graphs use."""
    first = table.iloc[:, 0].tolist()
    numbers = integers(first)
    is_unnamed = table.attrs[sheets.UNNAMED] or tables.ROW_NUMBERS.fullmatch(table.columns[0])
    if not is_unnamed or table.shape[1] < 3 or not numbers:
        return False
    second = table.iloc[:, 1]
    are_names = second.is_unique and all(map(text.is_word, second))
    if not (are_names or sheets.ID_HEADING.fullmatch(second.name)):
        return False
    are_consecutive = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    are_used = bool(used) and used <= set(first)
    return are_consecutive or not are_used


def padding_mask(table: pd.DataFrame) -> np.ndarray:
    """The rows that a column of names calls the background, or the like."""
    is_padding = np.zeros(len(table), bool)
    for column in table:
        if column == table.columns[0] or _NAME_HEADING.search(column):
            is_padding |= np.array([bool(_PADDING.fullmatch(str(c))) for c in table[column]], bool)
    return is_padding
