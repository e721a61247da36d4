"""Joining each graph to its row of a table: which column holds the ids, and what the rows say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, suggestion, warn
from jointembed.formats import readers, sheets, tables, text
from jointembed.formats.matching import Match, Names
from jointembed.store.location import absolute

Table: TypeAlias = str | pd.DataFrame  # or its path

_ID = re.compile(r"(participant|subj(ect)?|sub|scan|graph)[ _.]?(id)?|id", re.IGNORECASE)
_ID_HINT = re.compile(r"id\b|_id|sub|particip|patient|name|file|scan|code|ursi", re.IGNORECASE)
_COUNTER = re.compile(
    r"unnamed.*|(column|level)_\d+|x(\.\d)?|\.*\d*|index|row.{,7}|(s[rl]?\W*)?n[or]?\.?|#|order|obs",
    re.IGNORECASE,
)
_MEASURE = re.compile(
    r"age|.?iq|score|rank|[hw]eight|years?|sex|group|visit|session", re.IGNORECASE
)
_LONG_ID = re.compile(r"\d{4,}(\.0)?|.*[^\d.,+e-].*", re.DOTALL)


@dataclass
class Join:
    table: pd.DataFrame  # a row for each graph; the first column is the row's own id
    without_row: list  # graph ids
    without_graph: list[str]  # the table's ids
    in_order: bool  # the graphs had no ids, and took the rows one by one
    notes: list[str] = field(default_factory=list)


def join_covariates(
    ids: pd.Index, source: Table, id_column: str | None = None, missing: Sequence[str] = ()
) -> pd.DataFrame:
    """The table's row for each id, or NaN where it has none."""
    joined = join(pd.DataFrame(index=ids), source, id_column, missing)
    if left := joined.without_row:
        warn(f"{name_of(source)} has no row for {len(left):,}: {listing(left)}.")
    return joined.table


def name_of(source: Table) -> str:
    return source if isinstance(source, str) else "the DataFrame"


def join(
    graphs: pd.DataFrame,
    source: Table,
    id_column: str | None,
    missing: Sequence[str] = (),
    decimal: str | None = None,
) -> Join:
    """Join by id, helped by the covariates that `graphs` has from file names."""
    numbered = pd.api.types.is_integer_dtype(graphs.index)
    numbered = numbered and graphs.index.equals(pd.RangeIndex(len(graphs)))
    path = name_of(source)
    with readers.naming(path):
        frame = None if isinstance(source, str) else tables.from_frame(source, numbered)
        table = sheets.read_table(absolute(path)) if frame is None else tables.as_text(frame)
        stated = id_column and _stated(table, id_column)
        if numbered:
            column = stated or _of_numbered(table)
            measured = not stated and _MEASURE.fullmatch(column)
            rows = _by_number(
                len(graphs), [""] * len(table) if measured else table[column].tolist()
            )
        else:
            column, rows = _by_id(Names(graphs), table, stated)
        if in_order := rows is None:
            warn(f"The graphs have no ids, so they take the rows of {path} in order.")
        rows = [(at,) for at in range(len(graphs))] if rows is None else rows
        if frame is None:
            values = tables.typed(table.drop(columns=column), path, missing, decimal)
        else:
            values = frame.mask(table.isin(missing)).drop(columns=column)
        if (unnamed := table.attrs.get(sheets.UNNAMED)) in values and _are_distinct_numbers(
            table[unnamed]
        ):
            values = values.drop(columns=unnamed)  # R's and pandas's row numbers
        joined, notes = _gathered(values, rows, table[column])
    for caution in (*notes, *tables.sentinels(joined)):
        warn(f"{path}: {caution}")
    own, lacking = table[column].tolist(), np.array([not each for each in rows])
    joined.insert(0, column, [own[each[0]] if each else np.nan for each in rows])
    used = {own[row] for each in rows for row in each}
    spare = [id_ for id_ in dict.fromkeys(own) if id_ and id_ not in used]
    found = np.flatnonzero(~lacking)
    shown = found[np.unique([0, len(found) // 2, len(found) - 1])]
    pairs = ", ".join(f"{graphs.index[at]} to {own[rows[at][0]]}" for at in shown)
    notes.insert(0, f"Joined {'in order' if in_order else f'by the column {column}'}: {pairs}")
    without_row = graphs.index[lacking].tolist()
    return Join(joined.set_index(graphs.index), without_row, spare, in_order, notes)


def _stated(table: pd.DataFrame, wanted: str) -> str:
    found = [name for name in table if name == wanted]
    found = found or [name for name in table if name.casefold() == wanted.strip().casefold()]
    if len(found) != 1:
        raise InputError(f"It has no column '{wanted}'. {suggestion(wanted, found or table)}")
    return found[0]


def _of_numbered(table: pd.DataFrame) -> str:
    """The column that may count the graphs, or else the one whose values are to name them."""
    headed = [name for name in table if _is_headed(table, name) and table[name].is_unique]
    numbers = [name for name in headed if _is_numbering(table[name])]
    if len({tuple(table[name].astype(int).argsort()) for name in numbers}) > 1:
        raise InputError(f"Each of {listing(numbers)} may number the graphs. Add --id-column.")
    first, *rest = table.columns
    counted = first == table.attrs.get(sheets.UNNAMED) and _counts_rows(table[first]) and rest
    worded = counted and table[rest[0]].is_unique and all(map(text.is_word, table[rest[0]]))
    worded = worded or (counted and sheets.ID_HEADING.fullmatch(rest[0]))
    return next(iter(numbers + headed), rest[0] if worded else first)


def _by_number(n_graphs: int, own: list[str]) -> list[tuple[int, ...]] | None:
    """Rows for graphs known only by position; None if they can only be taken in order."""
    numbers = [text.whole_number(id_) for id_ in own]
    if None not in numbers and len(set(numbers)) == len(numbers):
        index = pd.Index(numbers)
        base = int(index.min() > 0)
        within = index.min() >= 0 and index.max() < base + n_graphs
        if within and (not base or index.max() == n_graphs):
            rows = index.get_indexer(pd.RangeIndex(base, base + n_graphs))
            return [(row,) * (row >= 0) for row in rows.tolist()]
    if len(own) != n_graphs:
        raise InputError(
            f"It has {len(own):,} rows, but the {n_graphs:,} graphs have no ids to join by. "
            "Give one row for each graph, in order, or number the rows' graphs from 0."
        )
    return None


def _by_id(names: Names, table: pd.DataFrame, stated: str | None) -> tuple[str, list]:
    """The column whose values identify the graphs, and each graph's rows."""
    matches, errors = [], []
    likely = [stated] if stated else [name for name in table if _may_hold_ids(table, name)]
    others = [] if stated else [name for name in table if _are_distinct_numbers(table[name])]
    for column in dict.fromkeys(likely + others):
        try:
            matches.append(names.match(table, column))
        except InputError as error:
            errors += [error] * (column in (stated, table.columns[0]) or _is_headed(table, column))
    matches = sorted((each for each in matches if each.n_ids), key=lambda each: -each.n_ids)
    plausible = [each for each in matches if stated or _is_evidence(each, names, table)]
    sound = [each for each in plausible if each.column in likely]
    sound = [each for each in sound if not _is_row_counter(table, each.column)] or sound
    if errors and not any(_is_headed(table, each.column) or all(each.rows) for each in sound):
        raise errors[0]
    if not sound and matches:
        raise InputError(
            f"Only its column {matches[0].column} matches the graphs, as in {matches[0].example}, "
            "which may be chance, as with a row or scan number. Name the ids with --id-column, or "
            "pick them out of the graphs' names with --id-pattern."
        )
    if not sound:
        column = stated or table.columns[0]
        raise InputError(
            f"None of the ids in its column {column} ({listing(table[column], 3)})"
            f"{'' if stated else ', or in another,'} is that of a graph ({listing(names.ids, 3)}). "
            "Check --id-column, or import with an --id-pattern."
        )
    # Short numbers under an unknown heading are never chosen, but may make a choice doubtful.
    doubts = [each for each in plausible if each.column not in likely]
    doubts = [each for each in doubts if each.n_ids >= sound[0].n_ids]
    best = _agreed(sound + ([] if _is_headed(table, sound[0].column) else doubts), table)
    if not all(best.rows) and not _ID_HINT.search(best.column):
        heading = names.match(pd.DataFrame({"": [best.column]}), "").rows
        if any(own and not rows for own, rows in zip(heading, best.rows, strict=True)):
            raise InputError(f"Its first row, of {best.column}, is no header. Add column names.")
    return best.column, best.rows


def _agreed(matches: list[Match], table: pd.DataFrame) -> Match:
    """The match that tells most graphs apart, unless a serious rival gives other rows."""
    best = matches[0]
    rivals = [each for each in matches if 2 * each.n_ids >= best.n_ids and each.contradicts(best)]
    if not rivals:
        return best
    headed = [each for each in (best, *rivals) if _is_headed(table, each.column)]
    if len(headed) == 1 and not _counts_rows(table[headed[0].column]):
        return headed[0]
    raise InputError(
        f"Its columns {best.column} and {rivals[0].column} both match the graphs, but give them "
        f"different rows. Add --id-column {best.column} or --id-column {rivals[0].column}."
    )


def _may_hold_ids(table: pd.DataFrame, column: str) -> bool:
    """Short numbers under any other heading are measurements, and would match by chance."""
    if _MEASURE.fullmatch(column):
        return False
    if column == table.columns[0] or _ID_HINT.search(column):
        return True
    return all(_LONG_ID.fullmatch(cell) for cell in table[column].to_numpy()[:20] if cell)


def _are_distinct_numbers(cells: pd.Series) -> bool:
    return all(map(str.isdecimal, cells.to_numpy())) and cells.is_unique


def _is_headed(table: pd.DataFrame, column: str) -> bool:
    """Whether its heading, or BIDS's prefix on its values, says that it holds ids."""
    headed = _ID.fullmatch(column) and column != table.attrs.get(sheets.UNNAMED)
    return bool(headed) or table[column].iat[0].startswith("sub-")


def _counts_rows(cells: pd.Series) -> bool:
    return cells.tolist() in ([str(k + base) for k in range(len(cells))] for base in (0, 1))


def _is_numbering(cells: pd.Series) -> bool:
    """Whether they count rows in any order, as a sorted frame's index does."""
    return _counts_rows(pd.Series(sorted(cells, key=lambda cell: (len(cell), cell))))


def _is_row_counter(table: pd.DataFrame, column: str) -> bool:
    unnamed = _COUNTER.fullmatch(column) or column == table.attrs.get(sheets.UNNAMED)
    return bool(unnamed) and _is_numbering(table[column])


def _is_evidence(match: Match, names: Names, table: pd.DataFrame) -> bool:
    cells, matched = table[match.column], sum(map(bool, match.rows))
    if _is_row_counter(table, match.column):
        # It must fit the graphs from its first number on, with no likelier ids left unmatched.
        exact = len(cells) == match.n_ids == len(names.ids)
        worded = any(each.is_unique and text.is_word(each.iat[0]) for _, each in table.items())
        first = min(map(int, cells)) in {int(cells.iat[row]) for each in match.rows for row in each}
        if worded or not (exact or (first and matched == len(names.ids))):
            return False
    usual = match.column == table.columns[0] or _is_headed(table, match.column)
    if not usual and 2 * matched < len(names.ids) and 2 * match.n_ids < cells.nunique():
        return False
    return not names.is_partial(match, _is_headed(table, match.column), cells.is_unique)


def _gathered(
    values: pd.DataFrame, rows: list[tuple[int, ...]], own: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """Each graph's values, and a note of any that are left out because its rows disagree."""
    joined = values.reset_index(drop=True).reindex([each[0] if each else -1 for each in rows])
    joined, several = joined.reset_index(drop=True), {each for each in rows if len(each) > 1}
    if not several or not len(values.columns):
        return joined, []
    codes = np.column_stack([pd.factorize(column)[0] for _, column in values.items()])
    differ = {each: np.ptp(codes[list(each)], axis=0) > 0 for each in several}
    marks = np.array([differ.get(each, np.zeros(codes.shape[1], bool)) for each in rows])
    if not marks.any():
        return joined, []
    first = list(rows[marks.any(axis=1).argmax()])
    example = f"'{own.iat[first[0]]}' is repeated with different values, on lines "
    example += listing(own.index[first])
    lost = marks[[bool(each) for each in rows]].all(axis=0)
    if lost.all():
        raise InputError(f"The id {example}. Keep one row for each id.")
    note = (
        f"Left out of {marks.any(axis=1).sum():,} graphs, as a subject's rows disagree: "
        f"{listing(values.columns[marks.any(axis=0)])}. For one, {example}"
    )
    return joined.mask(marks).loc[:, ~lost], [note]
