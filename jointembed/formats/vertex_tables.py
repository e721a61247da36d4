"""The table that `--vertices` gives, and where the files' vertices stand in it."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import readers, sheets, tables, text
from jointembed.formats.vertices import (
    Alignment,
    Holders,
    check_within,
    integers,
    lookup,
    name_index,
    used_names,
)

_COUNTED = re.compile(r"(?:n|V|X)?(\d{1,18})", re.ASCII)  # as igraph and R number vertices
_NAMING = re.compile(r"name|label|^(region|roi|structure|parcel)$", re.IGNORECASE)
_PADDING = re.compile(r"((ctx|wm)-[lr]h-|[lr]h?[_.-])?(unknown|background|padding|\?\?\?)", re.I)


def read(path: str, used: set[str], size: int | None, kept: int | None) -> pd.DataFrame:
    """A row for each vertex. The names that graphs use, or their size, show if it has a header.

    `kept` is their size without padding, if that is to be dropped.
    """
    with readers.naming(path):
        rows = sheets.read_rows(path)
        top = next(iter(rows.values()))
        size = kept if kept in (len(rows), len(rows) - 1) and size != len(rows) else size
        if len(rows) == 1 and len(top) > 2:  # names along a row
            rows = {0: ["name"], **{k: [name] for k, name in enumerate(top, 1)}}
        elif path.lower().endswith(".node") and len(top) in (5, 6):  # BrainNet Viewer's
            rows = {k: [" ".join(row[5:]) or "-", *row[:5]] for k, row in rows.items()}
            rows = {0: ["name", "x", "y", "z", "color", "size"], **rows}
        elif _starts_with_a_vertex(list(rows.values()), used, size):
            width = max(map(len, rows.values()))
            rows = {
                0: ["id", "name", *(f"column_{k + 1}" for k in range(2, width))][:width],
                **rows,
            }
        table = sheets.under_header(rows)
        if _has_row_numbers(table, used):
            table = table.iloc[:, 1:]
        return pd.concat([table.iloc[:, :1], tables.typed(table.iloc[:, 1:], path)], axis=1)


def _has_row_numbers(table: pd.DataFrame, used: set[str]) -> bool:
    """Whether R or pandas put numbers before the names, which are not those that graphs use."""
    first = table.iloc[:, 0].tolist()
    if not table.attrs[sheets.UNNAMED] or table.shape[1] < 3 or not (numbers := integers(first)):
        return False
    names = table.iloc[:, 1]
    named = sheets.ID_HEADING.fullmatch(names.name) or (
        names.is_unique and all(map(text.is_word, names))
    )
    counting = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return bool(named) and (counting or not (used and used <= set(first)))


def _starts_with_a_vertex(rows: list[list[str]], used: set[str], size: int | None) -> bool:
    top, below = rows[0], rows[1:]
    if text.plain_name(top[0]) in used or text.is_number(top[0]):
        return True
    if any(sheets.ID_HEADING.fullmatch(row[0]) for row in rows[:5]):
        return False
    if len(rows[-1]) > 1:
        recur = (any(cell in row[1:] for row in below) for cell in top[1:])
        return any(recur) or any(map(text.is_number, top))
    if size is None and all(name.isdecimal() for name in used):
        size = max(map(int, used), default=0) + ("0" in used)
    if size in (len(rows), len(below)):
        return size == len(rows)
    if below and re.sub(r"\d+", "", top[0]) == re.sub(r"\d+", "", below[0][0]):
        return True
    if size is None or size < len(below):
        raise InputError(
            f"Its first line, '{top[0][:40]}', may be a heading or a vertex. "
            "Start the file with the heading 'name'."
        )
    return False


def declared(
    holders: Holders, table: pd.DataFrame, path: str, drop: bool, filled: np.ndarray | None
) -> Alignment:
    """The vertices of a table, matched through whichever column holds the files' names.

    `filled` marks the rows of the matrices without names that have an edge in some graph. With
    `drop`, the vertices that the table lacks, or calls padding, are left out.
    """
    used, notes = used_names(holders), []
    naming = table.loc[:, [not at or bool(_NAMING.search(k)) for at, k in enumerate(table.columns)]]
    padding = naming.map(lambda cell: bool(_PADDING.fullmatch(str(cell)))).any(axis=1).to_numpy()
    if filled is not None and len(filled) == len(table) - padding.sum() < len(table):
        table, padding = table[~padding], padding[~padding]
        notes.append(f"Rows of {path} passed over, as the background")
    key, position = _key_column(table, used, drop)
    names = [text.plain_name(name) for name in table[key].fillna("").astype(str)]
    notes += [f"Vertices matched by the column {key}"] * (key != table.columns[0])
    if used and not position and (position := _by_counting(used, names, path)):
        notes.append(f"Vertices matched to the rows of {path} in order, not by name")
    position, rows = position or lookup(used, names), None
    if drop:
        places = np.append(np.where(padding, -1, np.cumsum(~padding) - 1), -1)
        position = {name: places[position.get(name, -1)] for name in used}
        rows = None if filled is None else places[_listed_rows(table, filled, path)]
        table, names = table[~padding], list(np.array(names, object)[~padding])
        left = [*position.values(), *(() if rows is None else rows)].count(-1)
        notes.append(f"Vertices left out, as not listed in {path}: {left:,}")
        if used and left == len(used):
            raise InputError(f"{path} lists none of the graphs' vertices ({listing(used, 4)}).")
    alignment = Alignment(_indexed(table, key, names, used, path), position, notes, rows)
    remedy = (
        "Every vertex needs a row there. To leave out those that have none, add --drop-unlisted."
    )
    check_within(holders, alignment, path, remedy)
    return alignment


def _key_column(table: pd.DataFrame, used: list[str], drop: bool) -> tuple[str, dict[str, int]]:
    """The first column that has all the `used` names, or with `drop` the most, and their rows."""
    likely = [table.columns[0], *filter(sheets.ID_HEADING.fullmatch, table)]
    columns = dict.fromkeys([*likely, *table] if used else likely)
    keys = [name for name in columns if not table[name].hasnans and table[name].is_unique]
    found = {key: lookup(used, map(text.plain_name, table[key].astype(str))) for key in keys}
    key = max(found, key=lambda key: len(found[key]), default=None)
    if key and (len(found[key]) == len(used) or (drop and found[key])):
        return key, found[key]
    return table.columns[0], {}


def _indexed(
    table: pd.DataFrame, key: str, names: list[str], used: list[str], path: str
) -> pd.DataFrame:
    faulty = listing(repr(name) for name, count in Counter(names).items() if count > 1 or not name)
    if not faulty:
        return table.drop(columns=key).set_index(name_index(names))
    problem = f"{path}: In the column {key}, {faulty} is repeated or empty"
    if not all(map(_COUNTED.fullmatch, used)) or integers(names):
        raise InputError(f"{problem}. Each vertex needs its own name.")
    column = "name" if key == "id" and "name" not in table else key
    warn(f"{problem}. So the vertices are numbered from 0, and keep these as '{column}'.")
    return table.rename(columns={key: column}).set_index(pd.RangeIndex(len(table), name="vertex"))


def _listed_rows(table: pd.DataFrame, filled: np.ndarray, path: str) -> np.ndarray:
    """For each row of a matrix without names, its row of the table, or -1."""
    size, count = len(filled), len(table)
    headed = (
        name for name in table if name == table.columns[0] or sheets.ID_HEADING.fullmatch(name)
    )
    columns = (integers(list(map(str, table[name]))) for name in headed)
    numbers = np.array(
        next((each for each in columns if each and len(set(each)) == count), []), int
    )
    readings = [
        numbers - base
        for base in (0, 1)
        if len(numbers) and base <= numbers.min() and numbers.max() < size + base
    ]
    whole = [each for each in readings if filled[each].sum() == filled.sum()]
    if size == count:
        readings = [np.arange(size)]
    elif whole or (filled.sum() == count and (np.diff(numbers) == 1).all()):
        readings = whole or [np.flatnonzero(filled)]
    if len(readings) != 1:
        raise InputError(
            f"It is unclear which of the matrices' {size:,} rows the {count:,} of {path} are. "
            "Give it a row for each, and call those to leave out 'padding'."
        )
    rows = np.full(size, -1)
    rows[readings[0]] = np.arange(count)
    return rows


def _by_counting(used: list[str], names: list[str], path: str) -> dict[str, int]:
    """Vertices that are only numbered, from 0 or from 1, are the table's rows in order."""
    counted = [_COUNTED.fullmatch(name) for name in used]
    numbers = [int(match[1]) for match in counted if match]
    if len(set(numbers)) < len(used):
        return {}
    base = int(min(numbers) > 0)
    if max(numbers) >= base + len(names):
        return {}
    if own := integers(names):
        # The table has numbers of its own, so the files must plainly count the same rows.
        if len(numbers) < len(names) or own != sorted(own):
            return {}
        warn(f"{path} numbers its vertices from {own[0]}, but the graphs from {base}.")
    elif base and max(numbers) < len(names):
        raise InputError(
            f"The graphs use the vertices {min(numbers)} to {max(numbers)}, which may count the "
            f"{len(names):,} rows of {path} from 0 or from 1. Add a column of the numbers to it."
        )
    return {name: number - base for name, number in zip(used, numbers, strict=True)}
