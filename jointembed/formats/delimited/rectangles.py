"""Graphs in a grid that need not be square: a bipartite graph's matrix, or a graph in each row."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import limits, text
from jointembed.formats.delimited import grids, header, headings
from jointembed.formats.delimited.grids import Corner, distinct_names
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.flattened import flattened_size, unflattened
from jointembed.formats.parts import Matrices, NotAGraphError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import are_counting, is_word

_WIDEST_LIST = 4  # graph, source, target and weight
# So many whole numbers in rising order may be names. Fewer would often be weights.
_FEWEST_RISING = 5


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


def describe_rectangle(table: Table) -> Description:
    found = grids.describe(table, "rectangle", _has_header, _has_row_names)
    found.bipartite, found.row_names = True, min(found.row_names, 1)
    if headings.starts_with_ids(found.header) and any(map(is_word, table.rows[-1][1:])):
        raise NotAGraphError(f"Its columns ({listing(found.header)}) are not those of a graph.")
    return found


def _has_header(corner: Corner) -> bool:
    top = corner.top
    if len(top) >= _FEWEST_RISING and are_counting(top):
        return True
    could_head = len(top) > _FEWEST_RISING or is_word(top[0])
    if could_head and len(top) > 2 and _are_rising(top[1:]):
        raise InputError(
            f"Its first row ({listing(top, 4)}) may be the columns' names or weights. "
            "Add --header yes or --header no."
        )
    return False


def _has_row_names(corner: Corner, is_headed: bool) -> bool:
    top, side = corner.top, corner.side
    if is_headed:  # a heading like the others is that of a column of weights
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
    for names, band in grids.bands(table, found):
        row_names += names
        bands.append(band)
        limits.check_shape(1, (sum(map(len, bands)), n_columns), dense=True)
    if not bands:
        raise InputError("It has a header but no rows.")
    values, column_names = np.vstack(bands), found.header[found.row_names :]
    grids.refuse_totals("row", row_names, values)
    grids.refuse_totals("column", column_names, values.T)
    left = sides.names_of(sides.LEFT, distinct_names(row_names) or range(len(values)))
    right = sides.names_of(sides.RIGHT, distinct_names(column_names) or range(n_columns))
    is_named = row_names or column_names
    yield Matrices(values[None], names=left + right if is_named else None, n_left=len(values))


def describe_flattened(table: Table) -> Description:
    stated = table.options.flattened
    if stated and table.options.graph_axis == "last":
        raise InputError("In a text file, each flattened graph must be a row. Transpose the table.")

    def has_header(corner: Corner) -> bool:
        steps = np.diff(text.distinct_whole_numbers(corner.top[1:]))
        return len(corner.top) > 8 and set(steps) == {1}

    def has_ids(corner: Corner, is_headed: bool) -> bool:
        """Whether the rows fit a graph only without their first cell."""
        width, order = len(corner.top), stated or "full"
        has_room = flattened_size(width - 1, order) and not flattened_size(width, order)
        return bool(has_room and (is_headed or stated))

    found = grids.describe(table, "flattened", has_header, has_ids)
    found.row_names = min(found.row_names, 1)
    return found


def describe_whole_matrices(table: Table) -> Description | None:
    """If the first rows are each a symmetric matrix."""
    try:
        found = describe_flattened(table)
    except InputError:  # the caller knows the likelier cause
        return None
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
    order, n_graphs, bands = options.flattened or "full", 0, grids.bands(table, found)
    if found.width - found.row_names == 1:  # one graph, down a column
        column = [band for _, band in bands]
        yield unflattened(np.vstack([np.zeros((0, 1)), *column]).T, order)
    for ids, band in bands:
        yield unflattened(band, order, ids=ids or None, first=n_graphs)
        n_graphs += len(band)
