"""The table that `--vertices` gives, and where the files' vertices stand in it.

Throughout, `used` are the names that the graph files give to their vertices.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import readers, sheets, tables, text
from jointembed.formats.vertices import (
    LEFT_OUT,
    Alignment,
    Origins,
    check_within,
    integers,
    lookup,
    name_index,
    used_names,
)

_NUMBERED = re.compile(r"(?:n|V|X)?(\d{1,18})", re.ASCII)  # as igraph and R number vertices
_NAME_HEADING = re.compile(r"name|label|^(region|roi|structure|parcel)$", re.IGNORECASE)
# What atlases call a label that is no region.
_PADDING = re.compile(r"((ctx|wm)-[lr]h-|[lr]h?[_.-])?(unknown|background|padding|\?\?\?)", re.I)
_BRAINNET_HEADER = ["name", "x", "y", "z", "color", "size"]


def read(
    path: str, used: set[str], matrix_size: int | None = None, unpadded_size: int | None = None
) -> pd.DataFrame:
    """A row for each vertex. The first column stays text, and the others get their types.

    Whether the file has a header is told from the `used` names, or from the graphs' `matrix_size`.
    `unpadded_size` is that size without the empty rows, if those are to be dropped.
    """
    with readers.naming(path):
        rows = sheets.read_rows(path)
        n_vertices = matrix_size
        if unpadded_size in (len(rows), len(rows) - 1) and matrix_size != len(rows):
            n_vertices = unpadded_size
        table = sheets.under_header(_with_header(rows, path, used, n_vertices))
        if _has_row_numbers(table, used):
            table = table.iloc[:, 1:]
        return pd.concat([table.iloc[:, :1], tables.typed(table.iloc[:, 1:], path)], axis=1)


def declared(
    origins: Origins,
    table: pd.DataFrame,
    path: str,
    drop_unlisted: bool,
    connected_rows: np.ndarray | None = None,
) -> Alignment:
    """The vertices of a table, matched through whichever column holds the files' names.

    With `drop_unlisted`, the vertices that the table lacks, or calls padding, are left out.
    `connected_rows` is a mask of the rows that have an edge in some matrix without names.
    """
    used = used_names(origins)
    notes = []
    is_padding = _padding_mask(table)
    n_regions = len(table) - is_padding.sum()
    if connected_rows is not None and is_padding.any() and len(connected_rows) == n_regions:
        # The atlas lists its background, for which the matrices have no row.
        table = table[~is_padding]
        is_padding = is_padding[~is_padding]
        notes.append(f"Rows of {path} passed over, as the background")

    column, row_of = _name_column(table, used, drop_unlisted)
    names = [text.plain_name(name) for name in table[column].fillna("").astype(str)]
    if column != table.columns[0]:
        notes.append(f"Vertices matched by the column {column}")
    if used and not row_of:
        row_of = _rows_by_counting(used, names, path)
        if row_of:
            notes.append(f"Vertices matched to the rows of {path} in order, not by name")
        else:
            row_of = lookup(used, names)

    position_of = row_of
    row_positions = None
    if drop_unlisted:
        # Each table row's position once padding is gone. The last entry serves the row -1.
        positions = np.append(np.where(is_padding, LEFT_OUT, np.cumsum(~is_padding) - 1), LEFT_OUT)
        position_of = {name: positions[row_of.get(name, -1)] for name in used}
        n_left_out = list(position_of.values()).count(LEFT_OUT)
        if connected_rows is not None:
            row_positions = positions[_table_rows(table, connected_rows, path)]
            n_left_out += int((row_positions == LEFT_OUT).sum())
        if used and n_left_out == len(used):
            raise InputError(f"{path} lists none of the graphs' vertices ({listing(used, 4)}).")
        notes.append(f"Vertices left out, as not listed in {path}: {n_left_out:,}")
        table = table[~is_padding]
        names = [name for name, padding in zip(names, is_padding, strict=True) if not padding]

    table = _indexed_by_name(table, column, names, used, path)
    alignment = Alignment(table, position_of, notes, row_positions)
    remedy = (
        "Every vertex needs a row there. To leave out those that have none, add --drop-unlisted."
    )
    check_within(origins, alignment, path, remedy)
    return alignment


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


def _has_row_numbers(table: pd.DataFrame, used: set[str]) -> bool:
    """Whether R or pandas put numbers before the names, which are not those that graphs use."""
    first = table.iloc[:, 0].tolist()
    numbers = integers(first)
    if not table.attrs[sheets.UNNAMED] or table.shape[1] < 3 or not numbers:
        return False
    second = table.iloc[:, 1]
    are_names = second.is_unique and all(map(text.is_word, second))
    if not (are_names or sheets.ID_HEADING.fullmatch(second.name)):
        return False
    are_consecutive = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    are_used = bool(used) and used <= set(first)
    return are_consecutive or not are_used


def _padding_mask(table: pd.DataFrame) -> np.ndarray:
    """The rows that a column of names calls the background, or the like."""
    is_padding = np.zeros(len(table), bool)
    for column in table:
        if column == table.columns[0] or _NAME_HEADING.search(column):
            is_padding |= np.array([bool(_PADDING.fullmatch(str(c))) for c in table[column]], bool)
    return is_padding


class _NameColumn(NamedTuple):
    heading: str
    row_of: dict[str, int]  # for the used names; empty if no column has them


def _name_column(table: pd.DataFrame, used: list[str], drop_unlisted: bool) -> _NameColumn:
    """The first column that has all the used names or, with `drop_unlisted`, the most."""
    columns = [table.columns[0], *filter(sheets.ID_HEADING.fullmatch, table)]
    if used:
        columns += list(table)
    candidates = [
        _NameColumn(column, lookup(used, map(text.plain_name, table[column].astype(str))))
        for column in dict.fromkeys(columns)
        if table[column].is_unique and not table[column].hasnans
    ]
    if candidates:
        best = max(candidates, key=lambda candidate: len(candidate.row_of))
        if len(best.row_of) == len(used) or (drop_unlisted and best.row_of):
            return best
    return _NameColumn(table.columns[0], {})


def _rows_by_counting(used: list[str], names: list[str], path: str) -> dict[str, int]:
    """Vertices that are only numbered, from 0 or from 1, are the table's rows in order.

    This gives each one's row, or nothing if they do not count the rows.
    """
    matches = [_NUMBERED.fullmatch(name) for name in used]
    numbers = [int(match[1]) for match in matches if match]
    if len(set(numbers)) < len(used):
        return {}
    first = 0 if 0 in numbers else 1
    if max(numbers) >= first + len(names):
        return {}
    table_numbers = integers(names)
    if table_numbers:
        # The table has numbers of its own, so the files must plainly count the same rows.
        if len(numbers) < len(names) or table_numbers != sorted(table_numbers):
            return {}
        warn(f"{path} numbers its vertices from {table_numbers[0]}, but the graphs from {first}.")
    elif first == 1 and max(numbers) < len(names):
        raise InputError(
            f"The graphs use the vertices {min(numbers)} to {max(numbers)}, which may count the "
            f"{len(names):,} rows of {path} from 0 or from 1. Add a column of the numbers to it."
        )
    return {name: number - first for name, number in zip(used, numbers, strict=True)}


def _table_rows(table: pd.DataFrame, connected_rows: np.ndarray, path: str) -> np.ndarray:
    """For each row of a matrix without names, its row of the table, or -1."""
    matrix_size = len(connected_rows)
    if matrix_size == len(table):
        return np.arange(matrix_size)

    # A reading gives the matrix row of each vertex in the table, whose numbers count from 0 or 1.
    numbers = _vertex_numbers(table)
    readings = []
    for first in (0, 1):
        if len(numbers) and first <= numbers.min() and numbers.max() < first + matrix_size:
            readings.append(numbers - first)
    n_connected = connected_rows.sum()
    losing_no_edges = [rows for rows in readings if connected_rows[rows].sum() == n_connected]
    if losing_no_edges:
        readings = losing_no_edges
    elif n_connected == len(table) and (np.diff(numbers) == 1).all():
        readings = [np.flatnonzero(connected_rows)]  # the table lists just the rows with edges
    if len(readings) != 1:
        raise InputError(
            f"It is unclear which of the matrices' {matrix_size:,} rows the {len(table):,} of "
            f"{path} are. Give it a row for each, and call those to leave out 'padding'."
        )
    table_rows = np.full(matrix_size, -1)
    table_rows[readings[0]] = np.arange(len(table))
    return table_rows


def _vertex_numbers(table: pd.DataFrame) -> np.ndarray:
    """The first column of ids that are distinct whole numbers. It is empty if there is none."""
    for column in table:
        if column == table.columns[0] or sheets.ID_HEADING.fullmatch(column):
            numbers = integers([str(cell) for cell in table[column]])
            if numbers and len(set(numbers)) == len(table):
                return np.array(numbers)
    return np.zeros(0, int)


def _indexed_by_name(
    table: pd.DataFrame, column: str, names: list[str], used: list[str], path: str
) -> pd.DataFrame:
    """If the names in that `column` cannot serve, and the graphs do not need them, by number."""
    faulty = [repr(name) for name, count in Counter(names).items() if count > 1 or not name]
    if not faulty:
        return table.drop(columns=column).set_index(name_index(names))
    problem = f"{path}: In the column {column}, {listing(faulty)} is repeated or empty"
    if not all(map(_NUMBERED.fullmatch, used)) or integers(names):
        raise InputError(f"{problem}. Each vertex needs its own name.")
    heading = "name" if column == "id" and "name" not in table else column
    warn(f"{problem}. So the vertices are numbered from 0, and keep these as '{heading}'.")
    numbers = pd.RangeIndex(len(table), name="vertex")
    return table.rename(columns={column: heading}).set_index(numbers)
