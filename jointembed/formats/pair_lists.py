"""Lists of pairs to score or to test on: a graph, a source and a target in each row."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointembed import schema
from jointembed.errors import InputError, listing
from jointembed.formats import readers, sheets, tables, text, vertices
from jointembed.formats.delimited.edge_columns import is_time, role_of
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import square_space
from jointembed.graphs.timeline import times_of
from jointembed.store.location import absolute

ROLES = ("graph", "source", "target")
_LABELS = {"1": 1, "true": 1, "0": 0, "false": 0, "-1": -1}
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")  # a bin's start has no zone


@dataclass(frozen=True, eq=False)
class PairList:
    table: pd.DataFrame  # as text, by line: the `ROLES`, then any other columns
    graphs: np.ndarray  # the position of each row's graph
    pairs: Pairs
    name: str  # for messages, in mid-sentence or before a colon

    def labels(self) -> np.ndarray | None:
        """(row,): whether each is an edge, if a column says so."""
        others = self.table.columns[len(ROLES) :]
        named = [name for name in others if role_of(name) in ("label", "weight")]
        with readers.naming(self.name):
            if len(named) != min(len(others), 1):
                raise InputError(
                    f"Of its columns {listing(others)}, none or several may say which pairs are "
                    "edges. Call that one 'label', and leave out the others."
                )
            if not named:
                return None
            cells = self.table[named[0]]
            return _weighted(cells) if role_of(named[0]) == "weight" else _labelled(cells)


def read(
    source: str | pd.DataFrame, graphs: pd.DataFrame, known: pd.DataFrame, directed: bool
) -> PairList:
    """From a file or a DataFrame, given the tables of the `graphs` and of the `known` vertices."""
    name = source if isinstance(source, str) else "the table of pairs"
    with readers.naming(name):
        cells = _cells(source)
        table, timed = _with_roles(cells, graphs, known)
        places = [(_at_times if timed else _graph_places)(table["graph"], graphs)]
        places += [_places(table[role], known) for role in ROLES[1:]]
        faults = [
            _unknown(kind, pd.concat([table[ROLES[k]][places[k] < 0] for k in columns]))
            for kind, columns in (("graphs", [0]), ("vertices", [1, 2]))
        ]
        if any(faults):
            header = f" If its columns were misread, {_header(graphs)}" * _is_bare(cells)
            raise InputError(
                f"It names {' and '.join(filter(None, faults))}. The graphs are "
                f"{listing(graphs.index, 3)}, and the vertices {listing(known.index, 3)}. "
                f"Correct those rows, or leave them out.{header}"
            )
    at, sources, targets = places
    return PairList(
        table, at, Pairs.between(sources, targets, square_space(len(known), directed)), name
    )


def _cells(source: str | pd.DataFrame) -> pd.DataFrame:
    """By line. Without a header, the columns are numbered."""
    if isinstance(source, pd.DataFrame):
        table = tables.as_text(source).set_axis(np.arange(len(source)) + 1)
    else:
        rows = sheets.read_rows(absolute(source))
        headed = any({"source", "target"} <= {*map(role_of, row)} for row in [*rows.values()][:20])
        table = sheets.under_header(rows) if headed else pd.DataFrame(rows.values(), list(rows))
        table = table.drop(columns=table.attrs.get(sheets.UNNAMED) or []).fillna("")
    if table.empty:
        raise InputError("It lists no pairs.")
    return table


def _is_bare(table: pd.DataFrame) -> bool:
    """Whether it has no header."""
    return pd.api.types.is_integer_dtype(table.columns)


def _header(graphs: pd.DataFrame) -> str:
    usual = "graph,source,target" if len(graphs) > 1 else "source,target,label"
    return f"give it a header such as {usual}, in the order of its columns."


def _with_roles(
    table: pd.DataFrame, graphs: pd.DataFrame, known: pd.DataFrame
) -> tuple[pd.DataFrame, bool]:
    """Also whether the graphs are given by their times."""
    if _is_bare(table):
        roles = _by_evidence(table, graphs, known)
    else:
        roles = [str(role_of(name) if role_of(name) in ROLES else name) for name in table.columns]
    timed = "graph" not in roles and times_of(graphs) is not None and any(map(is_time, roles))
    table = table.set_axis(["graph" if timed and is_time(k) else k for k in roles], axis=1)
    if "graph" not in table and len(graphs) == 1:
        table = table.assign(graph=str(graphs.index[0]))
    if any(table.columns.tolist().count(role) != 1 for role in ROLES):
        raise InputError(
            f"It needs one column each of graphs, sources and targets, so {_header(graphs)}"
        )
    return table[[*ROLES, *(name for name in table if name not in ROLES)]], timed


def _by_evidence(table: pd.DataFrame, graphs: pd.DataFrame, known: pd.DataFrame) -> list[str]:
    """The graphs are in whichever of the first three columns names them."""
    if table.shape[1] < 3:
        return ["source", "target"][: table.shape[1]]
    first = table.iloc[:, :3]
    as_graph = first.apply(lambda cells: _graph_places(cells, graphs) >= 0).to_numpy()
    as_vertex = first.apply(lambda cells: _places(cells, known) >= 0).to_numpy()
    # Were such a cell allowed, a typo could make another layout the one that fits.
    for row, column in np.argwhere(as_graph & as_vertex)[:1]:
        raise InputError(
            f"On line {table.index[row]}, '{first.iat[row, column]}' may be a graph or a vertex, "
            f"so {_header(graphs)}"
        )
    roles = ["source", "target"]
    roles.insert(int((as_graph.sum(axis=0) - as_vertex.sum(axis=0)).argmax()), "graph")
    return roles + [f"column_{k + 1}" if k > 3 else "label" for k in range(3, table.shape[1])]


def _graph_places(cells: pd.Series, graphs: pd.DataFrame) -> np.ndarray:
    """A snapshot also goes by its date, which programs spell in several ways."""
    places = _places(cells, graphs)
    dated = times_of(graphs) is not None and graphs["time"].dtype.kind == "M"
    return np.where(places < 0, _at_times(cells, graphs), places) if dated else places


def _at_times(cells: pd.Series, graphs: pd.DataFrame) -> np.ndarray:
    """The graph whose `time` each cell is, or -1."""
    (codes, distinct), times = pd.factorize(cells), pd.Index(graphs["time"])
    if times.dtype.kind != "M":
        return times.get_indexer(pd.to_numeric(distinct, errors="coerce"))[codes]
    dates = [cell if _DATE.fullmatch(cell) else None for cell in map(text.plain_text, distinct)]
    return times.get_indexer(pd.to_datetime(dates, format="ISO8601", errors="coerce"))[codes]


def _places(cells: pd.Series, table: pd.DataFrame) -> np.ndarray:
    """Each cell's row of the table, or -1: by id or, if that finds more, by the table's names."""
    codes, distinct = pd.factorize(cells)
    names, best = schema.name_column(table), np.full(len(distinct), -1)
    for known in [table.index, *([names] if names is not None and names.is_unique else [])]:
        # 007 stands for 7, unless the table tells such names apart.
        apart = len({text.plain_name(str(name)) for name in known}) < len(known)
        spell = text.plain_text if apart else text.plain_name
        used = [spell(cell) for cell in distinct]
        found = vertices.lookup(used, [spell(str(name)) for name in known])
        places = np.array([found.get(name, -1) for name in used])
        best = places if np.sum(places >= 0) > np.sum(best >= 0) else best
    return best[codes]


def _unknown(kind: str, cells: pd.Series) -> str:
    if cells.empty:
        return ""
    first = cells.sort_index().drop_duplicates()
    return f"unknown {kind}: " + listing(f"'{cell}' (line {line})" for line, cell in first.items())


def _labelled(cells: pd.Series) -> np.ndarray:
    """Only two classes whose meaning is plain: of 1 and 2, either might be the edges."""
    values = cells.map({cell: _LABELS.get(text.plain_name(cell).lower()) for cell in set(cells)})
    wrong = values.isna() | ((values == -1) & (values == 0).any())
    if wrong.any():
        line = wrong.idxmax()
        raise InputError(
            f"On line {line}, the label is '{cells[line][:40]}'. Write 1 for an edge and 0 for a "
            "non-edge. If these are weights, head the column 'weight'."
        )
    return (values == 1).to_numpy()


def _weighted(cells: pd.Series) -> np.ndarray:
    values = text.numbers(cells.tolist(), text.decimal_mark(cells), cells.index)
    if not (values >= 0).all():
        raise InputError(
            f"On line {cells.index[np.argmin(values >= 0)]}, the {cells.name} is missing or "
            "negative. Write 1 for an edge and 0 for a non-edge."
        )
    return values > 0
