"""Joining each graph to its row of a table of covariates."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import id_columns, readers, sheets, tables, text
from jointembed.formats.delimited import headings
from jointembed.formats.matching import GraphNames, GraphRows
from jointembed.formats.sessions import VISIT_HEADING
from jointembed.store.location import absolute

TableSource: TypeAlias = str | pd.DataFrame  # a path, or the table itself
IN_ORDER = "none"  # as the id column: the graphs take the rows one by one

_REDCAP_EVENT = "redcap_event_name"
# NDA puts a row of descriptions under the header, and Qualtrics two.
_MOST_DESCRIPTION_ROWS = 2
_ROWS_CHECKED = 5  # below those, for numbers


@dataclass
class JoinedTable:
    table: pd.DataFrame  # a row for each graph
    id_column: str | None  # its first column, which has the row's own id, if rows have ids
    without_row: list  # graph ids
    in_order: bool  # the graphs had no ids, and took the rows one by one
    notes: list[str]  # for the account


def join_covariates(
    ids: pd.Index, source: TableSource, id_column: str | None = None, missing: Sequence[str] = ()
) -> pd.DataFrame:
    """The table's row for each id. An id without one gets NaN, with a warning."""
    # The graphs of an array have the ids 0 to m - 1, and so have the rows of a plain DataFrame.
    is_plain_frame = isinstance(source, pd.DataFrame) and _are_positions(source.index)
    joined = join(pd.DataFrame(index=ids), source, id_column, missing, has_order=is_plain_frame)
    if lacking := joined.without_row:
        warn(f"{_name_of(source)} has no row for {len(lacking):,}: {listing(lacking)}.")
    return joined.table


def _name_of(source: TableSource) -> str:
    return source if isinstance(source, str) else "the DataFrame"


def join(
    graphs: pd.DataFrame,
    source: TableSource,
    id_column: str | None,
    missing: Sequence[str] = (),
    decimal: str | None = None,
    has_order: bool = False,
) -> JoinedTable:
    """Find each graph's row by its id.

    Parameters
    ----------
    graphs
        Indexed by graph id. Its covariates, such as a session from the file's name, help to choose
        among the rows of one subject.
    source
        The table of covariates.
    id_column
        Its column of ids. By default, the one that matches the graphs. It may be `IN_ORDER`.
    missing
        Cells that stand for a missing value, besides the usual ones.
    decimal
        The decimal mark, "point" or "comma", if the user has stated it.
    has_order
        Whether the rows are known to have the order of graphs that have no ids.
    """
    name = _name_of(source)
    numbered = _are_positions(graphs.index)
    with readers.naming(name):
        # Ids are matched as text. A DataFrame's values keep their own types.
        if isinstance(source, str):
            frame = None
            cells = sheets.read_table(absolute(source))
        else:
            frame = tables.from_frame(source, numbered)
            cells = tables.as_text(frame)

        if numbered and frame is None:
            cells = _without_surplus_rows(cells, len(graphs))
        column, found = _find_rows(graphs, cells, id_column, has_order)
        rows: list[GraphRows] = found or [(position,) for position in range(len(graphs))]

        id_names = [column] if column else []
        if frame is None:
            cells, rows = _without_notes(cells, rows)
            is_joined = _joined_mask(rows, len(cells))
            values = tables.typed(cells.drop(columns=id_names), name, missing, decimal, is_joined)
        else:
            values = frame.mask(cells.isin(missing)) if missing else frame
            values = values.drop(columns=id_names)
        row_ids = cells[column] if column else pd.Series("", cells.index)
        values = _without_row_numbers(values, cells)
        if _REDCAP_EVENT in values:
            values = _with_single_forms_spread(values, row_ids)
        table, notes = _values_by_graph(values, rows, row_ids)
    for warning in (*notes, *tables.sentinels(table)):
        warn(f"{name}: {warning}")

    ids = row_ids.tolist()
    how = "Joined in order" if found is None else f"Joined by the column {column}"
    if column:
        of_graphs = pd.Series([ids[of_graph[0]] if of_graph else np.nan for of_graph in rows])
        table = pd.concat([of_graphs.rename(column), table], axis=1)
        how += f": {_examples(graphs.index, rows, ids)}"
    used_ids = set(row_ids[_joined_mask(rows, len(ids))])
    without_row = graphs.index[[not of_graph for of_graph in rows]].tolist()
    without_graph = [id_ for id_ in dict.fromkeys(ids) if id_ and id_ not in used_ids]
    unmatched = {"Graphs without a row": without_row, "Rows without a graph": without_graph}
    for what, some in unmatched.items():
        if some:
            notes.append(f"{what} in {os.path.basename(name)}: {len(some):,} ({listing(some, 6)})")
    table = table.set_index(graphs.index)
    return JoinedTable(table, column, without_row, found is None, [how, *notes])


def _find_rows(
    graphs: pd.DataFrame, cells: pd.DataFrame, id_column: str | None, has_order: bool
) -> tuple[str | None, list[GraphRows] | None]:
    """The column of ids, and each graph's rows. Those are None if they are taken in order."""
    in_order = id_column == IN_ORDER and IN_ORDER not in cells
    stated = id_columns.stated_column(cells, id_column) if id_column and not in_order else None
    if _are_positions(graphs.index):
        return id_columns.match_numbers(len(graphs), cells, stated, in_order, has_order)
    if in_order:
        raise InputError(
            f"--id-column {IN_ORDER} is for graphs without ids, but these have "
            f"{listing(graphs.index, 3)}. Name the column that holds those."
        )
    try:
        match = id_columns.match_names(GraphNames(graphs), cells, stated)
    except InputError:
        _check_not_rounded(cells[stated or cells.columns[0]])
        raise
    if not all(match.rows):
        _check_not_rounded(cells[match.column])
    return match.column, match.rows


def _check_not_rounded(ids: pd.Series) -> None:
    rounded = next(filter(text.ROUNDED.fullmatch, ids), None)
    if rounded:
        raise InputError(
            f"A spreadsheet has rounded the ids in its column {ids.name}, as in {rounded}. Format "
            "that column as text, enter them again, and save it."
        )


def _note_rows(cells: pd.DataFrame) -> np.ndarray:
    """A mask of the rows that may describe the columns, at the top, or sum them up, at the end."""
    is_note = np.zeros(len(cells), bool)
    for row in range(min(_MOST_DESCRIPTION_ROWS, len(cells) - 1)):
        if any(map(text.is_number, cells.iloc[row])):
            break
        is_note[row] = True
    # A table of words alone looks like descriptions from its first row on.
    if not any(map(text.is_number, cells[~is_note].iloc[:_ROWS_CHECKED].to_numpy().ravel())):
        is_note[:] = False
    for row in reversed(range(1, len(cells))):
        if not headings.is_summary(cells.iloc[row].tolist()):
            break
        is_note[row] = True
    return is_note


def _without_notes(
    cells: pd.DataFrame, rows: list[GraphRows]
) -> tuple[pd.DataFrame, list[GraphRows]]:
    """Without the notes that join no graph, and each graph's rows among the rest."""
    is_kept = ~_note_rows(cells) | _joined_mask(rows, len(cells))
    position = (np.cumsum(is_kept) - 1).tolist()
    return cells[is_kept], [tuple(position[row] for row in of_graph) for of_graph in rows]


def _joined_mask(rows: list[GraphRows], n_rows: int) -> np.ndarray:
    return np.isin(np.arange(n_rows), [row for of_graph in rows for row in of_graph])


def _without_surplus_rows(cells: pd.DataFrame, n_graphs: int) -> pd.DataFrame:
    """For graphs without ids, notes are told from subjects by how many rows they leave."""
    is_note = _note_rows(cells)
    is_summary = headings.is_summary(cells.iloc[-1].tolist())
    return cells[~is_note] if is_summary or (~is_note).sum() == n_graphs else cells


def _with_single_forms_spread(values: pd.DataFrame, row_ids: pd.Series) -> pd.DataFrame:
    """REDCap has a row for each event. What only one event records, such as sex, holds for all."""
    is_given = values.notna()
    n_events = is_given.groupby(values[_REDCAP_EVENT].to_numpy()).any().sum()
    most_values = is_given.groupby(row_ids.to_numpy()).sum().max()
    names = values.columns[(n_events == 1) & (most_values == 1)]
    spread = values[names].groupby(row_ids.to_numpy()).transform("first")
    return pd.concat([values.drop(columns=names), spread], axis=1)[values.columns]


def _are_positions(ids: pd.Index) -> bool:
    return pd.api.types.is_integer_dtype(ids) and ids.equals(pd.RangeIndex(len(ids)))


def _without_row_numbers(values: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """R and pandas write theirs in a first column without a heading."""
    unnamed = cells.attrs.get(sheets.UNNAMED)
    if unnamed in values and id_columns.are_distinct_numbers(cells[unnamed]):
        return values.drop(columns=unnamed)
    return values


def _examples(graph_ids: pd.Index, rows: list[GraphRows], row_ids: list[str]) -> str:
    """The first, middle and last graph that were joined, each with its row's id."""
    joined = [graph for graph, of_graph in enumerate(rows) if of_graph]
    shown = dict.fromkeys([joined[0], joined[len(joined) // 2], joined[-1]])
    return ", ".join(f"{graph_ids[graph]} to {row_ids[rows[graph][0]]}" for graph in shown)


def _values_by_graph(
    values: pd.DataFrame, rows: list[GraphRows], row_ids: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """Each graph's values, and a note of any that are left out because its rows disagree.

    `row_ids` is indexed by line.
    """
    values = values.reset_index(drop=True)
    if all(len(of_graph) < 2 for of_graph in rows):
        # No row is labelled -1, so that gives NaN.
        only_rows = [of_graph[0] if of_graph else -1 for of_graph in rows]
        return values.reindex(only_rows).reset_index(drop=True), []

    has_visits = any(map(VISIT_HEADING.fullmatch, values))
    # REDCap's own columns only tell a subject's rows apart.
    values = values.loc[:, ~values.columns.str.startswith("redcap_")]
    graph_of_row = np.repeat(np.arange(len(rows)), [len(of_graph) for of_graph in rows])
    by_graph = values.iloc[[row for of_graph in rows for row in of_graph]].groupby(graph_of_row)
    everyone = pd.RangeIndex(len(rows))
    table = by_graph.first().reindex(everyone)  # which passes over empty cells
    disputed = by_graph.nunique().reindex(everyone, fill_value=0).to_numpy() > 1
    if not disputed.any():
        return table, []

    example_rows = list(rows[disputed.any(axis=1).argmax()])
    example = (
        f"'{row_ids.iat[example_rows[0]]}' is repeated with different values, on lines "
        f"{listing(row_ids.index[example_rows])}"
    )
    # An empty cell contradicts nothing. But in a column that changes between visits, the only value
    # of a subject with several scans may be that of any of them.
    n_graphs_with = Counter(rows)
    is_shared = np.array([n_graphs_with[of_graph] > 1 for of_graph in rows])
    if has_visits:
        disputed |= disputed.any(axis=0) & is_shared[:, None]

    always_disputed = disputed[[bool(of_graph) for of_graph in rows]].all(axis=0)
    if always_disputed.all():
        raise InputError(f"The id {example}. Keep one row for each id.")
    note = (
        f"Left out of {disputed.any(axis=1).sum():,} graphs, as a subject's rows disagree: "
        f"{listing(values.columns[disputed.any(axis=0)])}. For one, {example}"
    )
    return table.mask(disputed).loc[:, ~always_disputed], [note]
