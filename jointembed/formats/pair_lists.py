"""Lists of pairs to score or to test on: a graph, a source and a target in each row.

Throughout, `graphs` and `vertices` are the collection's tables, indexed by id and by name. A
position of -1 stands for a cell that names none of their rows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointembed import schema, sides
from jointembed.errors import InputError, listing
from jointembed.formats import dates, readers, sheets, tables, text
from jointembed.formats.delimited.header import MOST_TITLE_LINES
from jointembed.formats.delimited.headings import columns_for, fits, is_time
from jointembed.formats.spellings import lookup
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import PairSpace
from jointembed.graphs.timeline import times_of
from jointembed.store.location import absolute

ROLES = ("graph", "source", "target")
_OF_TRIPLES = {"head": "source", "relation": "graph", "tail": "target"}
_LABELS = {"1": 1, "true": 1, "0": 0, "false": 0, "-1": -1}


@dataclass(frozen=True, eq=False)
class PairList:
    table: pd.DataFrame  # as text, by line: the `ROLES`, then any other columns
    graphs: np.ndarray  # the position of each row's graph
    pairs: Pairs
    name: str  # for messages, in mid-sentence or before a colon

    def labels(self) -> np.ndarray | None:
        """(row,): whether each is an edge. None if the table has no further column to say so."""
        others = self.table.columns[len(ROLES) :]
        if others.empty:
            return None
        weights = others[columns_for(list(others), "weight")]
        columns = [name for name in others if name in weights or fits("label|(is)?edge|y", name)]
        with readers.naming(self.name):
            if len(columns) != 1:
                raise InputError(
                    f"Of its columns {listing(others)}, none or several may say which pairs are "
                    "edges. Call that one 'label', and leave out the others."
                )
            if len(weights):
                return _edges_by_weight(self.table[columns[0]])
            return _edges_by_label(self.table[columns[0]])


def read(
    source: str | pd.DataFrame, graphs: pd.DataFrame, vertices: pd.DataFrame, space: PairSpace
) -> PairList:
    """The pairs in a file or a DataFrame. Every graph and vertex that it names must be known."""
    name = source if isinstance(source, str) else "the table of pairs"
    with readers.naming(name):
        cells = _cells(source)
        table, by_time = _with_roles(cells, graphs, vertices, space)
        if by_time:
            owners = _positions_by_time(table["graph"], graphs)
        else:
            owners = _graph_positions(table["graph"], graphs)
        sources = _vertex_positions(table["source"], vertices, space, sides.LEFT)
        targets = _vertex_positions(table["target"], vertices, space, sides.RIGHT)

        unknown = {
            "graphs": table["graph"][owners < 0],
            "vertices": pd.concat([table["source"][sources < 0], table["target"][targets < 0]]),
        }
        faults = [f"unknown {kind}: {_by_line(bad)}" for kind, bad in unknown.items() if len(bad)]
        if faults:
            message = (
                f"It names {' and '.join(faults)}. The graphs are {listing(graphs.index, 3)}, and "
                f"the vertices {listing(vertices.index, 3)}. Correct those rows, or leave them out."
            )
            if not _has_header(cells):
                message += f" If its columns were misread, {_header_remedy(graphs)}"
            raise InputError(message)
        if space.bipartite:
            _refuse_pairs_within_a_side(table, sources, targets, space)
    pairs = Pairs.between(sources, targets, space)
    return PairList(table, owners, pairs, name)


def _cells(source: str | pd.DataFrame) -> pd.DataFrame:
    """As text, indexed by line. Without a header, the columns are numbered."""
    if isinstance(source, pd.DataFrame):
        table = tables.as_text(source).set_axis(np.arange(len(source)) + 1)
    else:
        rows = sheets.read_rows(absolute(source))
        leading = list(rows.values())[:MOST_TITLE_LINES]
        if any({"source", "target"} <= set(_by_role(row)) for row in leading):
            table = sheets.under_header(rows)
        else:
            table = pd.DataFrame(list(rows.values()), index=list(rows))
        row_numbers = table.attrs.get(sheets.UNNAMED)
        if row_numbers:
            table = table.drop(columns=row_numbers)
        table = table.fillna("")
    if table.empty:
        raise InputError("It lists no pairs.")
    return table


def _by_role(header: list[str]) -> list[str]:
    """With the name of its role for each heading that has one, as in a table of edges."""
    roles = {at: role for role in ROLES for at in columns_for(header, role)}
    return [roles.get(at) or _OF_TRIPLES.get(name.lower(), name) for at, name in enumerate(header)]


def _has_header(table: pd.DataFrame) -> bool:
    return not pd.api.types.is_integer_dtype(table.columns)


def _header_remedy(graphs: pd.DataFrame) -> str:
    usual = "graph,source,target" if len(graphs) > 1 else "source,target,label"
    return f"give it a header such as {usual}, in the order of its columns."


def _with_roles(
    table: pd.DataFrame, graphs: pd.DataFrame, vertices: pd.DataFrame, space: PairSpace
) -> tuple[pd.DataFrame, bool]:
    """The table with the `ROLES` as its first columns, and whether it gives graphs by time."""
    if _has_header(table):
        headings = _by_role(list(map(str, table.columns)))
    else:
        headings = _guessed_headings(table, graphs, vertices, space)
    is_series = times_of(graphs) is not None
    by_time = is_series and "graph" not in headings and any(map(is_time, headings))
    if by_time:
        headings = ["graph" if is_time(heading) else heading for heading in headings]
    table = table.set_axis(headings, axis=1)
    if "graph" not in table and len(graphs) == 1:
        table = table.assign(graph=str(graphs.index[0]))
    if any(table.columns.tolist().count(role) != 1 for role in ROLES):
        raise InputError(
            f"It needs one column each of graphs, sources and targets, so {_header_remedy(graphs)}"
        )
    others = [name for name in table if name not in ROLES]
    return table[[*ROLES, *others]], by_time


def _guessed_headings(
    table: pd.DataFrame, graphs: pd.DataFrame, vertices: pd.DataFrame, space: PairSpace
) -> list[str]:
    """The graphs are in whichever of the first three columns names them. A fourth has labels."""
    width = table.shape[1]
    headings = ["source", "target"]
    if width < 3:
        return headings[:width]
    first = table.iloc[:, :3]
    is_graph = first.apply(lambda cells: _graph_positions(cells, graphs) >= 0).to_numpy()
    is_vertex = np.zeros_like(is_graph)
    for side in sides.BOTH:
        is_vertex |= first.apply(_vertex_positions, args=(vertices, space, side)).to_numpy() >= 0
    ambiguous = np.argwhere(is_graph & is_vertex)
    if len(ambiguous):  # were it allowed, a typo could make another layout the one that fits
        row, column = ambiguous[0]
        raise InputError(
            f"On line {table.index[row]}, '{first.iat[row, column]}' may be a graph or a vertex, "
            f"so {_header_remedy(graphs)}"
        )
    graph_column = (is_graph.sum(axis=0) - is_vertex.sum(axis=0)).argmax()
    headings.insert(int(graph_column), "graph")
    if width > 3:
        headings.append("label")
    return headings + [f"column_{number}" for number in range(5, width + 1)]


def _graph_positions(cells: pd.Series, graphs: pd.DataFrame) -> np.ndarray:
    """A snapshot also goes by its date, which programs spell in several ways."""
    positions = _positions(cells, graphs)
    has_dates = times_of(graphs) is not None and graphs["time"].dtype.kind == "M"
    if not has_dates:
        return positions
    return np.where(positions < 0, _positions_by_time(cells, graphs), positions)


def _positions_by_time(cells: pd.Series, graphs: pd.DataFrame) -> np.ndarray:
    """The graph whose `time` each cell is."""
    codes, distinct = pd.factorize(cells)
    times = pd.Index(graphs["time"])
    if times.dtype.kind != "M":
        return times.get_indexer(pd.to_numeric(distinct, errors="coerce"))[codes]
    starts = dates.parse(distinct.to_numpy(object), dates.ISO, zoned=False)  # as bins have them
    return times.get_indexer(pd.DatetimeIndex(starts))[codes]


def _vertex_positions(
    cells: pd.Series, vertices: pd.DataFrame, space: PairSpace, side: str
) -> np.ndarray:
    """A vertex of bipartite graphs goes by its name, or by its label on this `side`."""
    if not space.bipartite:
        return _positions(cells, vertices)
    of_side = space.side_vertices[sides.BOTH.index(side)]
    labelled = vertices.iloc[of_side].rename(index=sides.label_of).dropna(axis=1, how="all")
    by_label = _positions(cells, labelled)
    return np.where(by_label >= 0, of_side[by_label], _positions(cells, vertices[[]]))


def _refuse_pairs_within_a_side(
    table: pd.DataFrame, sources: np.ndarray, targets: np.ndarray, space: PairSpace
) -> None:
    n_left = space.shape[0]
    within = table[(sources < n_left) == (targets < n_left)]
    if len(within):
        raise InputError(
            f"On line {within.index[0]}, {within['source'].iloc[0]} and {within['target'].iloc[0]} "
            "are on the same side, and so make no pair. Correct that row, or leave it out."
        )


def _positions(cells: pd.Series, table: pd.DataFrame) -> np.ndarray:
    """Each cell's row of the table: by its index or, if that finds more, by its column of names."""
    codes, distinct = pd.factorize(cells)
    positions = _find(distinct, table.index)
    names = schema.name_column(table)
    if names is not None and names.is_unique:
        by_name = _find(distinct, names)
        if np.sum(by_name >= 0) > np.sum(positions >= 0):
            positions = by_name
    return positions[codes]


def _find(cells: pd.Index, known: pd.Index | pd.Series) -> np.ndarray:
    """The position of each cell among the `known`. 007 stands for 7, unless both are known."""
    names = [str(name) for name in known]
    zeros_matter = len(set(map(text.plain_name, names))) < len(names)
    spell = text.plain_text if zeros_matter else text.plain_name
    used = [spell(cell) for cell in cells]
    position_of = lookup(used, map(spell, names))
    return np.array([position_of.get(name, -1) for name in used])


def _by_line(cells: pd.Series) -> str:
    """Each distinct cell, with the first line that has it."""
    first = cells.sort_index().drop_duplicates()
    return listing(f"'{cell}' (line {line})" for line, cell in first.items())


def _edges_by_label(cells: pd.Series) -> np.ndarray:
    """Only two classes whose meaning is plain: of 1 and 2, either might be the edges."""
    values = cells.map({cell: _LABELS.get(text.plain_name(cell).lower()) for cell in set(cells)})
    is_wrong = values.isna()
    if (values == 0).any():  # then -1 would be a third class
        is_wrong |= values == -1
    if is_wrong.any():
        line = is_wrong.idxmax()
        raise InputError(
            f"On line {line}, the label is '{cells[line][:40]}'. Write 1 for an edge and 0 for a "
            "non-edge. If these are weights, head the column 'weight'."
        )
    return (values == 1).to_numpy()


def _edges_by_weight(cells: pd.Series) -> np.ndarray:
    weights = text.numbers(cells.tolist(), text.decimal_mark(cells), cells.index)
    is_valid = weights >= 0  # which NaN is not
    if not is_valid.all():
        raise InputError(
            f"On line {cells.index[is_valid.argmin()]}, the {cells.name} is missing or "
            "negative. Write 1 for an edge and 0 for a non-edge."
        )
    return weights > 0
