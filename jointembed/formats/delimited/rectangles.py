"""Graphs in a grid that need not be square: a bipartite graph's matrix, or a graph in each row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats.delimited import grids, header, headings
from jointembed.formats.delimited.grids import distinct_names
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.table import Description, Table
from jointembed.formats.flattened import flattened_size, unflattened
from jointembed.formats.parts import Matrices, NotAGraphError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import are_counting, is_word

_WIDEST_LIST = 4  # graph, source, target and weight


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
    found = replace(grids.describe(table, "rectangle"), bipartite=True)
    if headings.starts_with_ids(found.header) and any(map(is_word, table.rows[-1][1:])):
        raise NotAGraphError(f"Its columns ({listing(found.header)}) are not those of a graph.")
    return found


def rectangle(table: Table, found: Description, options: ImportOptions) -> Iterator[Matrices]:
    """A side without names is numbered from 0."""
    row_names, values = grids.whole(table, found)
    column_names = found.header[found.row_names :]
    grids.refuse_totals("row", row_names, values)
    grids.refuse_totals("column", column_names, values.T)
    left = sides.names_of(sides.LEFT, distinct_names(row_names) or range(len(values)))
    right = sides.names_of(sides.RIGHT, distinct_names(column_names) or range(values.shape[1]))
    is_named = row_names or column_names
    yield Matrices(values[None], names=left + right if is_named else None, n_left=len(values))


def describe_flattened(table: Table) -> Description:
    stated = table.options.flattened
    if stated and table.options.graph_axis == "last":
        raise InputError("In a text file, each flattened graph must be a row. Transpose the table.")
    found, order = grids.describe(table, "flattened"), stated or "full"
    has_room = flattened_size(found.width - 1, order) and not flattened_size(found.width, order)
    if has_room and (found.header or stated) and not table.options.row_names:
        found.row_names = 1  # the rows fit a graph only without their first cell
    return found


def describe_whole_matrices(table: Table) -> Description | None:
    """If the first rows are each a symmetric matrix."""
    try:
        found = describe_flattened(table)
        lines = table.filled(line for line in table.lines if line.number >= found.start)[:3]
        rows = np.array([values for _, values in grids.numbers(table, found, lines)])
    except InputError:  # the caller knows the likelier cause
        return None
    n = flattened_size(found.width - found.row_names, "full")
    if n < 3 or not lines:
        return None
    squares = rows.reshape(-1, n, n)
    is_symmetric = np.allclose(squares, squares.mT, equal_nan=True)
    return found if is_symmetric and np.ptp(np.nan_to_num(squares)) else None


def flattened(table: Table, found: Description, options: ImportOptions) -> Iterator[Matrices]:
    order, n_graphs = options.flattened or "full", 0
    if found.width - found.row_names == 1:  # one graph, down a column
        yield unflattened(grids.whole(table, found)[1].T, order)
        return
    for ids, band in grids.bands(table, found):
        yield unflattened(band, order, ids=ids or None, first=n_graphs)
        n_graphs += len(band)
