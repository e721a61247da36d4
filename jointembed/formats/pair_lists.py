"""Lists of pairs to score or to test on: a graph, a source and a target in each row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointembed import schema
from jointembed.errors import InputError, listing
from jointembed.formats import readers, sheets, tables, text, vertices
from jointembed.formats.delimited.edge_columns import role_of
from jointembed.graphs.pairs import Pairs
from jointembed.store.location import absolute

ROLES = ("graph", "source", "target")
_HEADER = "Give it the header graph,source,target, in the order of its columns."


@dataclass(frozen=True, eq=False)
class PairList:
    table: pd.DataFrame  # as text, by line: the `ROLES`, then any other columns
    graphs: np.ndarray  # the position of each row's graph
    pairs: Pairs
    name: str  # for messages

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
            values = text.numbers(self.table[named[0]].tolist(), None, self.table.index)
            if not (values >= 0).all():
                raise InputError(
                    f"On line {self.table.index[np.argmin(values >= 0)]}, the {named[0]} is "
                    "missing or negative. Write 1 for an edge and 0 for a non-edge."
                )
        return values > 0


def read(
    source: str | pd.DataFrame, graphs: pd.DataFrame, known: pd.DataFrame, directed: bool
) -> PairList:
    """From a file or a DataFrame, given the tables of the `graphs` and of the `known` vertices."""
    name = source if isinstance(source, str) else "The table of pairs"
    with readers.naming(name):
        table = _with_roles(_cells(source), graphs, known)
        places = [_places(table[role], graphs if role == "graph" else known) for role in ROLES]
        faults = [
            _unknown(kind, pd.concat([table[ROLES[k]][places[k] < 0] for k in columns]))
            for kind, columns in (("graphs", [0]), ("vertices", [1, 2]))
        ]
        if any(faults):
            raise InputError(
                f"It names {' and '.join(filter(None, faults))}. The graphs are "
                f"{listing(graphs.index, 3)}, and the vertices {listing(known.index, 3)}. "
                "Correct those rows, or leave them out."
            )
    at, sources, targets = places
    return PairList(table, at, Pairs.between(sources, targets, len(known), directed), name)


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


def _with_roles(table: pd.DataFrame, graphs: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    if pd.api.types.is_integer_dtype(table.columns):
        roles = _by_evidence(table, graphs, known)
    else:
        roles = [str(role_of(name) if role_of(name) in ROLES else name) for name in table.columns]
    table = table.set_axis(roles, axis=1)
    if "graph" not in roles and len(graphs) == 1:
        table = table.assign(graph=str(graphs.index[0]))
    if any(table.columns.tolist().count(role) != 1 for role in ROLES):
        raise InputError(f"It needs one column each of graphs, sources and targets. {_HEADER}")
    return table[[*ROLES, *(name for name in table if name not in ROLES)]]


def _by_evidence(table: pd.DataFrame, graphs: pd.DataFrame, known: pd.DataFrame) -> list[str]:
    """The graphs are in whichever of the first three columns leaves the fewest names unknown."""
    if table.shape[1] < 3:
        return ["source", "target"][: table.shape[1]]
    first = table.iloc[:, :3]
    as_graph, as_vertex = (
        first.apply(lambda cells, of=of: np.sum(_places(cells, of) < 0)) for of in (graphs, known)
    )
    unknown = as_graph + as_vertex.sum() - as_vertex
    if (unknown == 0).sum() > 1:
        raise InputError(f"More than one of its columns may hold the graphs. {_HEADER}")
    roles = ["source", "target"]
    roles.insert(int(unknown.argmin()), "graph")
    return roles + [f"column_{k + 1}" if k > 3 else "label" for k in range(3, table.shape[1])]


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
