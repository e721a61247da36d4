"""The table that `--vertices` gives, and where the files' vertices stand in it.

Throughout, `used` are the names that the graph files give to their vertices.
"""

import re
from collections import Counter
from itertools import compress

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import numbering, readers, sheets, tables, text
from jointembed.formats.spellings import lookup
from jointembed.formats.vertices import (
    AS_NAMES,
    LEFT_OUT,
    Alignment,
    Origins,
    VertexSet,
    check_not_rounded,
    check_within,
    integers,
    name_index,
    used_names,
)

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


def declared(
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
        check_not_rounded(origins)
    used = used_names(origins)
    notes = []
    is_padding = _padding_mask(table)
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
            row_of = _rows_by_counting(used, names, path, is_stated=match == "position")
        if row_of:
            notes.append(f"Vertices matched to the rows of {path} in order, not by name")
        else:
            row_of = lookup(used, names)
    if match not in ("exact", "position") and (drop_unlisted or is_padding.any()):
        _check_not_shifted(used, set(compress(names, ~is_padding)), path)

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
    check_within(origins, alignment, path, remedy, match)
    return alignment


def takes_as_names(table: pd.DataFrame, counted: VertexSet, path: str) -> bool:
    """Whether the labels of a matrix, which count its rows, are also the table's own numbers."""
    labels = list(counted.names or ())
    is_region = ~_padding_mask(table)
    for column in table:
        cells = np.array([text.plain_name(str(cell)) for cell in table[column]], object)
        n_found = len(set(lookup(labels, cells[is_region]).values()))
        if set(cells) == set(labels) or n_found == is_region.sum() == len(labels):
            return True
        if set(labels) < set(cells) and not numbering.numbers_in(cells[is_region].tolist()):
            # V1 and V2 are regions too.
            return True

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


def _without_totals(rows: sheets.Rows, used: set[str], matrix_size: int | None) -> sheets.Rows:
    """A spreadsheet may have totals among its rows, and any summary after them."""
    folded = {name.casefold() for name in used}
    lines, cells = list(rows), list(rows.values())
    fits_matrix = matrix_size == len(rows) - bool(sheets.ID_HEADING.fullmatch(cells[0][0]))
    end = len(cells)
    while end > 2 and tables.is_summary(cells[end - 1], folded):
        end -= 1
    is_bare = not cells[end - 1][0] and not any(map(text.is_word, cells[end - 1]))
    if is_bare and end > 3 and all(row[0] for row in cells[1 : end - 1]):  # sums without a label
        end -= 1

    kept = {lines[0]: cells[0]}
    for at, row in enumerate(cells[1:], 1):
        start = int(row[0].isdecimal() and row[0] not in used)  # it may have a number of its own
        is_suspect = at >= end or tables.is_summary(row[start:], folded, tables.TOTAL)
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
        sizes = [{len(each), int((~_padding_mask(each)).sum())} for each in (distinct, table)]
        fits = matrix_size in sizes[0] - sizes[1]
    else:
        is_index = sheets.ID_HEADING.fullmatch(table.columns[0]) and 2 * len(distinct) > len(table)
        fits = bool(is_index) and used <= set(numbers)
    return distinct if fits else table


def _lack_background(
    origins: Origins, table: pd.DataFrame, is_padding: np.ndarray, match: str | None
) -> bool:
    """Whether the graphs have no vertex for the rows that an atlas has for its background."""
    used = used_names(origins)
    n_regions = len(table) - is_padding.sum()
    sizes = {vertices.size for vertices in origins if vertices.complete}
    if match == "position" and not sizes:
        return True
    of_background = table[is_padding].astype(str).to_numpy()
    names = [of_background[:, 0], *(k for k in of_background.T if not any(map(text.is_number, k)))]
    return sizes == {n_regions} and not any(lookup(used, cells) for cells in names)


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


def _padding_mask(table: pd.DataFrame) -> np.ndarray:
    """The rows that a column of names calls the background, or the like."""
    is_padding = np.zeros(len(table), bool)
    for column in table:
        if column == table.columns[0] or _NAME_HEADING.search(column):
            is_padding |= np.array([bool(_PADDING.fullmatch(str(c))) for c in table[column]], bool)
    return is_padding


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
    used: list[str], names: list[str], path: str, is_stated: bool
) -> dict[str, int]:
    """Vertices that are only numbered, from 0 or from 1, are the table's rows in order.

    This gives each one's row, or nothing if they do not count the rows.
    """
    numbers = numbering.numbers_in(used)
    if len(set(numbers)) < len(used):
        return {}
    starts_with_background = _PADDING.fullmatch(names[0]) and max(numbers) < len(names)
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


def _check_not_shifted(used: list[str], regions: set[str], path: str) -> None:
    """Graphs that count from 0 overhang an atlas that counts from 1, and the other way round."""
    numbers = sorted(integers(used) or ())
    if len(numbers) < 2 or len(regions) < 2:
        return
    lost = [number for number in numbers if str(number) not in regions]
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
        return table.drop(columns=column).set_index(name_index(names))
    problem = f"{path}: In the column {column}, {listing(faulty)} is repeated or empty"
    if (used and not numbering.numbers_in(used)) or integers(names):
        raise InputError(f"{problem}. Each vertex needs its own name.")
    heading = "name" if column == "id" and "name" not in table else column
    warn(f"{problem}. So the vertices are numbered from 0, and keep these as '{heading}'.")
    numbers = pd.RangeIndex(len(table), name="vertex")
    return table.rename(columns={column: heading}).set_index(numbers)
