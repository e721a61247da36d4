"""Joining each graph to its row of a table of covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import id_columns, readers, sheets, tables
from jointembed.formats.matching import GraphNames, GraphRows
from jointembed.store.location import absolute

TableSource: TypeAlias = str | pd.DataFrame  # a path, or the table itself


@dataclass
class JoinedTable:
    table: pd.DataFrame  # a row for each graph; the first column is the row's own id
    without_row: list  # graph ids
    without_graph: list[str]  # the table's ids
    in_order: bool  # the graphs had no ids, and took the rows one by one
    notes: list[str]  # for the account


def join_covariates(
    ids: pd.Index, source: TableSource, id_column: str | None = None, missing: Sequence[str] = ()
) -> pd.DataFrame:
    """The table's row for each id. An id without one gets NaN, with a warning."""
    joined = join(pd.DataFrame(index=ids), source, id_column, missing)
    lacking = joined.without_row
    if lacking:
        warn(f"{name_of(source)} has no row for {len(lacking):,}: {listing(lacking)}.")
    return joined.table


def name_of(source: TableSource) -> str:
    return source if isinstance(source, str) else "the DataFrame"


def join(
    graphs: pd.DataFrame,
    source: TableSource,
    id_column: str | None,
    missing: Sequence[str] = (),
    decimal: str | None = None,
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
        Its column of ids. By default, the one that matches the graphs.
    missing
        Cells that stand for a missing value, besides the usual ones.
    decimal
        The decimal mark, "point" or "comma", if the user has stated it.
    """
    name = name_of(source)
    numbered = _are_positions(graphs.index)
    with readers.naming(name):
        # Ids are matched as text. A DataFrame's values keep their own types.
        if isinstance(source, str):
            frame = None
            cells = sheets.read_table(absolute(source))
        else:
            frame = tables.from_frame(source, numbered)
            cells = tables.as_text(frame)

        stated = id_columns.stated_column(cells, id_column) if id_column else None
        if numbered:
            column, rows = id_columns.match_numbers(len(graphs), cells, stated)
        else:
            match = id_columns.match_names(GraphNames(graphs), cells, stated)
            column, rows = match.column, match.rows
        in_order = rows is None
        if rows is None:
            warn(f"The graphs have no ids, so they take the rows of {name} in order.")
            rows = [(position,) for position in range(len(graphs))]

        if frame is None:
            values = tables.typed(cells.drop(columns=column), name, missing, decimal)
        else:
            values = frame.mask(cells.isin(missing)).drop(columns=column)
        values = _without_row_numbers(values, cells)
        table, notes = _values_by_graph(values, rows, cells[column])
    for warning in (*notes, *tables.sentinels(table)):
        warn(f"{name}: {warning}")

    row_ids = cells[column].tolist()
    table.insert(0, column, [row_ids[of_graph[0]] if of_graph else np.nan for of_graph in rows])
    used_ids = {row_ids[row] for of_graph in rows for row in of_graph}
    has_row = np.array([bool(of_graph) for of_graph in rows])
    how = "in order" if in_order else f"by the column {column}"
    return JoinedTable(
        table=table.set_index(graphs.index),
        without_row=graphs.index[~has_row].tolist(),
        without_graph=[id_ for id_ in dict.fromkeys(row_ids) if id_ and id_ not in used_ids],
        in_order=in_order,
        notes=[f"Joined {how}: {_examples(graphs.index, rows, row_ids)}", *notes],
    )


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
    # No row is labelled -1, so that gives NaN.
    first_rows = [of_graph[0] if of_graph else -1 for of_graph in rows]
    table = values.reset_index(drop=True).reindex(first_rows).reset_index(drop=True)
    disputed = _disputed(values, rows)
    if not disputed.any():
        return table, []

    is_affected = disputed.any(axis=1)
    example_rows = list(rows[is_affected.argmax()])
    example = (
        f"'{row_ids.iat[example_rows[0]]}' is repeated with different values, on lines "
        f"{listing(row_ids.index[example_rows])}"
    )
    has_row = [bool(of_graph) for of_graph in rows]
    always_disputed = disputed[has_row].all(axis=0)
    if always_disputed.all():
        raise InputError(f"The id {example}. Keep one row for each id.")
    note = (
        f"Left out of {is_affected.sum():,} graphs, as a subject's rows disagree: "
        f"{listing(values.columns[disputed.any(axis=0)])}. For one, {example}"
    )
    return table.mask(disputed).loc[:, ~always_disputed], [note]


def _disputed(values: pd.DataFrame, rows: list[GraphRows]) -> np.ndarray:
    """(graph, column): a mask of the values on which a graph's several rows disagree."""
    disputed = np.zeros((len(rows), len(values.columns)), bool)
    repeated = {of_graph for of_graph in rows if len(of_graph) > 1}
    if not repeated or values.columns.empty:
        return disputed
    codes = np.column_stack([pd.factorize(column)[0] for _, column in values.items()])
    differ = {of_graph: np.ptp(codes[list(of_graph)], axis=0) > 0 for of_graph in repeated}
    for graph, of_graph in enumerate(rows):
        if of_graph in differ:
            disputed[graph] = differ[of_graph]
    return disputed
