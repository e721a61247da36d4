"""Tables of numbers whose shape is free: a bipartite graph's matrix, and flattened graphs.

A square matrix shows its names by its shape. Here only the cells can.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import limits, text
from jointembed.formats.delimited import header, headings
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.flattened import flattened_size, unflattened
from jointembed.formats.parts import Matrices, NotAGraphError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import are_counting, is_word

TOTAL = re.compile(r"(?i)all|sum|(grand )?totals?")

_WIDEST_LIST = 4  # graph, source, target and weight
# So many whole numbers in rising order may be names. Fewer would often be weights.
_FEWEST_RISING = 5


def distinct_names(cells: Sequence[str]) -> list[str]:
    names = [text.plain_name(cell) for cell in cells]
    if "" in names:
        raise InputError(f"Vertex {names.index('') + 1} has no name. Give it one.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The vertex name {listing(repeated)} is used twice. Make names unique.")
    return names


def _bands(table: Table, found: Description) -> Iterator[tuple[list[str], np.ndarray]]:
    """Many rows at a time: the names of any that have one, and the numbers (row, column)."""
    for stretch in table.stretches(found.start):
        lines = table.filled(stretch.lines())
        table.settle_decimal(lines, found.row_names)
        names, values = [], []
        for line in lines:
            cells = table.row(line, found.width)
            names += [cell.strip() for cell in cells[: found.row_names]]
            values.append(
                text.numbers(cells[found.row_names :], table.dialect.decimal, line.number)
            )
        if values:
            yield names, np.array(values)


# Bipartite graphs


def is_rectangle(rows: Rows) -> bool:
    """Whether a table of bipartite graphs is a matrix, and no list of edges."""
    top, *body = rows = [row for row in rows if row]
    if body and not top[0]:  # pandas and R leave the corner empty, and number a list's rows
        if not are_counting([row[0] for row in body]):
            return True
        if len(top) <= _WIDEST_LIST + 1 and not are_counting(top[1:]):
            return False
    elif header.usual_width(rows) <= _WIDEST_LIST:
        return False
    if any(is_word(cell) for row in rows[len(rows) // 2 + 1 :] for cell in row[1:]):
        return False
    if len(top) <= _WIDEST_LIST + 1 and not top[0]:
        raise InputError(
            "It could be a matrix or a list of edges. Add --format matrix or --format edgelist."
        )
    return True


def describe_rectangle(table: Table, options: ImportOptions) -> Description:
    found = Description("rectangle", bipartite=True)
    lines = table.filled(table.lines)
    rows = [[cell.strip() for cell in table.dialect.split(line.text)] for line in lines]
    while not any(row[-1:] != [""] for row in rows):  # a separator may end every line
        rows = [row[:-1] for row in rows]
    while len(text.trimmed(rows[0])) == 1 < len(rows[-1]) - 1 and is_word(rows[0][0]):
        found.note_title(rows[0][0])
        rows, lines = rows[1:], lines[1:]

    top, body = rows[0], rows[1:] or rows
    found.width, side = header.usual_width(body), [row[0] for row in body]
    if len(top) == found.width - 1 and options.header != "no":
        top = ["", *top]  # R writes no heading for its row names
    has_header = options.header == "yes" if options.header else _has_header(top, side)
    if options.row_names:
        found.row_names = int(options.row_names == "yes")
    else:
        found.row_names = int(_has_row_names(top, side, has_header))
    if has_header and headings.starts_with_ids(top) and any(map(is_word, body[-1][1:])):
        raise NotAGraphError(f"Its columns ({listing(top)}) are not those of a graph.")
    if has_header and len(top) != found.width:
        raise table.dialect.wrong_width(lines[0], found.width)
    found.header = top[found.row_names :] if has_header else []
    found.start = lines[0].number + has_header
    return found


def _has_header(top: list[str], side: list[str]) -> bool:
    if any(map(is_word, top[1:])) and 2 * sum(map(is_word, top[1:])) >= len(top) - 1:
        return True
    are_distinct = len(set(top[1:])) == len(top) - 1 and all(top[1:])
    if are_distinct and (not top[0] or (is_word(top[0]) and not is_word(side[-1]))):
        return True
    if len(top) >= _FEWEST_RISING and are_counting(top):
        return True
    could_head = len(top) > _FEWEST_RISING or is_word(top[0])
    if could_head and len(top) > 2 and _are_rising(top[1:]):
        raise InputError(
            f"Its first row ({listing(top, 4)}) may be the columns' names or weights. "
            "Add --header yes or --header no."
        )
    return False


def _has_row_names(top: list[str], side: list[str], has_header: bool) -> bool:
    if 2 * sum(map(is_word, side)) > len(side):
        return True
    if has_header and (not top[0] or (is_word(top[0]) and not any(map(is_word, top[1:])))):
        return True
    if has_header:  # a heading like the others is that of a column of weights
        may_be_names = text.shape(top[0]) != text.shape(top[-1])
    else:
        may_be_names = len(side) >= _FEWEST_RISING and _are_rising(side)
    if may_be_names and text.distinct_whole_numbers(side):
        raise InputError(
            f"Its first column ({listing(side, 4)}) may be the rows' names or weights. "
            "Add --row-names yes or --row-names no."
        )
    return False


def _are_rising(cells: list[str]) -> bool:
    numbers = text.distinct_whole_numbers(cells)
    return bool(numbers) and numbers == sorted(numbers)


def rectangle(table: Table, found: Description, options: ImportOptions) -> Iterator[Matrices]:
    """A side without names is numbered from 0."""
    row_names, bands, n_columns = [], [], found.width - found.row_names
    for names, band in _bands(table, found):
        row_names += names
        bands.append(band)
        limits.check_shape(1, (sum(map(len, bands)), n_columns), dense=True)
    if not bands:
        raise InputError("It has a header but no rows.")
    values = np.vstack(bands)
    refuse_totals("row", row_names, values)
    refuse_totals("column", found.header, values.T)
    left = sides.names_of(sides.LEFT, distinct_names(row_names) or range(len(values)))
    right = sides.names_of(sides.RIGHT, distinct_names(found.header) or range(n_columns))
    is_named = row_names or found.header
    yield Matrices(values[None], names=left + right if is_named else None, n_left=len(values))


def refuse_totals(noun: str, names: list[str], rows: np.ndarray) -> None:
    """A pivot table's totals fit into a matrix as well as any vertex does."""
    for name, weights in zip(names, rows, strict=False):
        if TOTAL.fullmatch(name) and np.allclose(
            2 * np.nan_to_num(weights), np.nansum(rows, axis=0)
        ):
            raise InputError(
                f"Its {noun} '{name}' adds up the others, and is no vertex. Remove it."
            )


# Flattened graphs


def describe_flattened(table: Table, options: ImportOptions) -> Description:
    if options.flattened and options.graph_axis == "last":
        raise InputError("In a text file, each flattened graph must be a row. Transpose the table.")
    lines = table.filled(table.lines)
    top, last = table.dialect.cells(lines[0].text), table.dialect.cells(lines[-1].text)
    steps = set(np.diff(text.distinct_whole_numbers(top[1:])))
    is_worded = all(map(is_word, top[1:50] or top)) or is_word(top[0]) > is_word(last[0])
    has_header = is_worded or (len(top) > 8 and steps == {1})
    if options.header:
        has_header = options.header == "yes"

    width, order = max(len(top), len(last)), options.flattened or "full"
    has_room_for_ids = flattened_size(width - 1, order) and not flattened_size(width, order)
    has_ids = is_word(last[0]) or bool(has_room_for_ids and (has_header or options.flattened))
    if options.row_names:
        has_ids = options.row_names == "yes"
    return Description("flattened", lines[0].number + has_header, width, row_names=int(has_ids))


def describe_whole_matrices(table: Table, options: ImportOptions) -> Description | None:
    """If the first rows are each a symmetric matrix."""
    found = describe_flattened(table, options)
    lines = [line for line in table.lines if line.number >= found.start][:3]
    rows = [table.dialect.cells(line.text)[found.row_names :] for line in lines]
    rows = [[cell.replace(",", ".") for cell in row] for row in rows if row]
    n = flattened_size(found.width - found.row_names, "full")
    if n < 3 or {len(row) for row in rows} != {n * n}:
        return None
    squares = pd.to_numeric(np.ravel(rows), errors="coerce").reshape(-1, n, n)
    is_symmetric = np.allclose(squares, squares.mT, equal_nan=True)
    return found if is_symmetric and np.ptp(np.nan_to_num(squares)) else None


def flattened(table: Table, found: Description, options: ImportOptions) -> Iterator[Matrices]:
    order, n_graphs, bands = options.flattened or "full", 0, _bands(table, found)
    if found.width - found.row_names == 1:  # one graph, down a column
        column = [band for _, band in bands]
        yield unflattened(np.vstack([np.zeros((0, 1)), *column]).T, order)
    for ids, band in bands:
        yield unflattened(band, order, ids=ids or None, first=n_graphs)
        n_graphs += len(band)
