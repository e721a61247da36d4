"""Where the files' vertices stand in the table that `--vertices` declares.

They are found by name. If no column has the `used` names, and those are only numbers, they count
the table's rows. Matrices without names take the rows in order.
"""

from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import numbering, sheets, text, vertices
from jointembed.formats.spellings import lookup
from jointembed.formats.vertex_tables import padding_mask
from jointembed.formats.vertices import AS_NAMES, LEFT_OUT, Alignment, Origins, VertexSet, integers


def align(
    origins: Origins,
    table: pd.DataFrame,
    path: str,
    drop_unlisted: bool,
    match: str | None = None,
    connected_rows: np.ndarray | None = None,
) -> Alignment:
    """The vertices of a table, matched through whichever column holds the files' names.

    With `drop_unlisted`, the vertices that the table lacks, or calls padding, are left out.
    `match` is the option `match_vertices`, and `connected_rows` a mask of the rows that have an
    edge in some matrix without names.
    """
    if match != "exact":
        vertices.check_not_rounded(origins)
    used = vertices.used_names(origins)
    notes = []
    is_padding = padding_mask(table)
    if is_padding.any() and _lack_background(origins, table, is_padding, match):
        table = table[~is_padding]
        is_padding = is_padding[~is_padding]
        notes.append(f"Rows of {path} passed over, as the background")

    column, row_of = _name_column(table, [] if match == "position" else used, drop_unlisted)
    names = [text.plain_name(name) for name in table[column].fillna("").astype(str)]
    if column != table.columns[0]:
        notes.append(f"Vertices matched by the column {column}")
    if used and not row_of:
        if match != "exact" and not (is_padding.any() and integers(names)):
            row_of = _rows_by_counting(used, names, is_padding[0], path, match == "position")
        if row_of:
            notes.append(f"Vertices matched to the rows of {path} in order, not by name")
        else:
            row_of = lookup(used, names)
    if match not in ("exact", "position") and (drop_unlisted or is_padding.any()):
        placed = {name for name, row in row_of.items() if not is_padding[row]}
        _check_not_shifted(used, placed, list(compress(names, ~is_padding)), path)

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
    vertices.check_within(origins, alignment, path, remedy, match)
    return alignment


def takes_as_names(table: pd.DataFrame, counted: VertexSet, path: str) -> bool:
    """Whether the labels of a matrix, which count its rows, are also the table's own numbers."""
    labels = list(counted.names or ())
    is_region = ~padding_mask(table)
    for column in table:
        cells = np.array([text.plain_name(str(cell)) for cell in table[column]], object)
        n_found = len(set(lookup(labels, cells[is_region]).values()))
        if set(cells) == set(labels) or n_found == is_region.sum() == len(labels):
            return True
        if set(labels) < set(cells) and not numbering.numbers_in(cells[is_region].tolist()):
            return True  # V1 and V2 are regions too

    numbers = _vertex_numbers(table[is_region]).tolist()
    # It may list only some of the rows. pandas's 0 is not an atlas's, unless the table has it.
    if numbers and set(map(str, numbers)) < set(labels) and labels[0] in ("1", str(min(numbers))):
        return True
    if numbers != sorted(numbers):
        raise InputError(
            f"The matrices' labels ({listing(labels, 3)}) only count positions, and {path} is not "
            f"sorted by its numbers ({listing(numbers, 3)}). Sort it by them, or add "
            "--match-vertices position if its rows are in the order of the matrices'."
        )
    return False


def _lack_background(
    origins: Origins, table: pd.DataFrame, is_padding: np.ndarray, match: str | None
) -> bool:
    """Whether the graphs have no vertex for the rows that an atlas has for its background."""
    used = vertices.used_names(origins)
    n_regions = len(table) - is_padding.sum()
    sizes = {vertices.size for vertices in origins if vertices.complete}
    if match == "position" and not sizes:
        return True
    of_background = table[is_padding].astype(str).to_numpy()
    names = [of_background[:, 0], *(k for k in of_background.T if not any(map(text.is_number, k)))]
    return sizes == {n_regions} and not any(lookup(used, cells) for cells in names)


def _name_column(
    table: pd.DataFrame, used: list[str], drop_unlisted: bool
) -> tuple[str, dict[str, int]]:
    """The first column that has all the used names or, with `drop_unlisted`, the most.

    With it come the rows of those names, which are none if no column has them.
    """
    columns = [table.columns[0], *filter(sheets.ID_HEADING.fullmatch, table)]
    rows_by_column = {
        column: lookup(used, map(text.plain_name, table[column].astype(str)))
        for column in dict.fromkeys([*columns, *table] if used else columns)
        if table[column].is_unique and not table[column].hasnans
    }
    for column, row_of in sorted(rows_by_column.items(), key=lambda each: -len(each[1])):
        if len(row_of) == len(used) or (drop_unlisted and row_of):
            return column, row_of
    return table.columns[0], {}


def _rows_by_counting(
    used: list[str], names: list[str], has_background: bool, path: str, is_stated: bool
) -> dict[str, int]:
    """Vertices that are only numbered, from 0 or from 1, are the table's rows in order.

    This gives each one's row, or nothing if they do not count the rows.
    """
    numbers = numbering.numbers_in(used)
    if len(set(numbers)) < len(used):
        return {}
    starts_with_background = has_background and max(numbers) < len(names)
    first = 0 if 0 in numbers or starts_with_background else 1
    if max(numbers) >= first + len(names):
        return {}
    table_numbers = integers(names)
    if table_numbers and not is_stated:
        # The table has numbers of its own, so the files must plainly count the same rows.
        if len(numbers) < len(names) or table_numbers != sorted(table_numbers):
            return {}
    elif first == 1 and max(numbers) < len(names):
        raise InputError(
            f"The graphs use the vertices {min(numbers)} to {max(numbers)}, which may count the "
            f"{len(names):,} rows of {path} from 0 or from 1. Add a column of the numbers to it."
        )
    return {name: number - first for name, number in zip(used, numbers, strict=True)}


def _check_not_shifted(used: list[str], placed: set[str], regions: list[str], path: str) -> None:
    """Graphs that count from 0 overhang an atlas that counts from 1, and the other way round.

    `placed` are the used names that have found one of the `regions`.
    """
    numbers = sorted(integers(used) or ())
    if len(numbers) < 2 or len(regions) < 2:
        return
    lost = [number for number in numbers if str(number) not in placed]
    starts_early = lost == [0] and numbers[-1] < len(regions)
    ends_late = lost == [len(regions)] and numbers[0] == 1 and "0" in regions
    if starts_early or ends_late:
        raise InputError(
            f"The graphs number their vertices {numbers[0]} to {numbers[-1]}, but {lost[0]} is "
            f"none of the {len(regions):,} regions of {path}. If the numbers count those regions "
            f"in order, add --match-vertices position. {AS_NAMES}"
        )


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
        return table.drop(columns=column).set_index(vertices.name_index(names))
    problem = f"{path}: In the column {column}, {listing(faulty)} is repeated or empty"
    if (used and not numbering.numbers_in(used)) or integers(names):
        raise InputError(f"{problem}. Each vertex needs its own name.")
    heading = "name" if column == "id" and "name" not in table else column
    warn(f"{problem}. So the vertices are numbered from 0, and keep these as '{heading}'.")
    numbers = pd.RangeIndex(len(table), name="vertex")
    return table.rename(columns={column: heading}).set_index(numbers)
