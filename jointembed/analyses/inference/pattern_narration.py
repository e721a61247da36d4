"""How narrations show where a pattern is large: its top vertices and edges, and its group sums.

A pattern is one component, or an effect. `tables` is a result that has its variables, such as
`vertex_score`; of several components, one has been selected unless a function says otherwise.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference.reading import contrast_phrase, scored_sides, vertex_scores
from jointembed.graphs.recorded import recorded_space
from jointembed.reports import wording
from jointembed.reports.section import Picture, Table

# More rows show more pairs of groups, and make the table longer.
_MOST_GROUP_PAIRS = 12


def leaders(tables: xr.Dataset) -> str:
    """The pattern's first few vertices, for a sentence."""
    return wording.leaders_of(tables, vertex_scores(tables))


def edge_name(result: xr.Dataset, row: str, col: str) -> str:
    """Such as "a – b", or "a → b" if the graphs are directed."""
    return f"{row} → {col}" if result.attrs.get("directed") else f"{row} – {col}"


def group_headings(result: xr.Dataset) -> tuple[str, str]:
    """Those of the two columns that give a pair of groups."""
    if result.attrs.get("bipartite"):
        return "left group", "right group"
    return ("from", "to") if result.attrs.get("directed") else ("group", "with")


def top_table(tables: xr.Dataset, heading: str, caption: str = "") -> Table:
    """A row for each rank, with the vertex and the edge that have that rank."""
    names = schema.vertex_names(tables)
    columns = {}
    for role, stem in scored_sides(tables).items():
        columns[role] = pd.Series(names.loc[tables[f"top_{stem}"].values].to_numpy())
        columns[f"{role} score"] = pd.Series(tables[f"top_{stem}_score"].values)

    rows = names.loc[tables["top_edge_row"].values]
    cols = names.loc[tables["top_edge_col"].values]
    edges = [edge_name(tables, row, col) for row, col in zip(rows, cols, strict=True)]
    columns["edge"] = pd.Series(edges, dtype=object)
    columns["edge score"] = pd.Series(tables["top_edge_score"].values)

    frame = pd.DataFrame(columns)  # of Series, since there may be fewer vertices than edges
    frame.insert(0, "rank", np.arange(len(frame)) + 1)
    return Table(frame, heading, caption, wide=True, terminal_rows=None)


def group_tables(tables: xr.Dataset) -> list[Table]:
    """The largest sums by group, if the vertices have groups. It also takes several components."""
    if "group_sum" not in tables.data_vars:
        return []
    if "component" in tables["group_sum"].dims:
        numbers = tables["component"].values
        by_component = {number: _group_sums(tables.sel(component=number)) for number in numbers}
        frame = pd.concat(by_component, names=["component"]).reset_index("component")
    else:
        frame = _group_sums(tables)
    return [Table(frame, f"Sums {_between_groups(tables)}", terminal_rows=None)]


def _group_sums(tables: xr.Dataset) -> pd.DataFrame:
    """Each pair of groups once, or once in each direction, with the largest sums first."""
    is_listed = np.ones(tables["group_sum"].shape, bool)
    rows, cols = np.nonzero(np.triu(is_listed) if recorded_space(tables).symmetric else is_listed)
    first, second = group_headings(tables)
    sums = pd.DataFrame(
        {
            first: tables["row_group"].values[rows],
            second: tables["col_group"].values[cols],
            "sum": tables["group_sum"].values[rows, cols],
            "mean": tables["group_mean"].values[rows, cols],
        }
    )
    return sums.sort_values("sum", key=abs, ascending=False).head(_MOST_GROUP_PAIRS)


def _between_groups(tables: xr.Dataset) -> str:
    where = "between" if tables.attrs.get("bipartite") else "within and between"
    phrase = f"{where} groups by {tables.attrs['by']}"
    if "contrast" in tables.data_vars:
        # An association with many classes sums the effects of only one of them.
        phrase += f" ({contrast_phrase(tables, tables['contrast'].item())})"
    return phrase


def group_pictures(tables: xr.Dataset) -> Iterator[Picture]:
    """The means by group, if the vertices have groups. It also takes several components."""
    from jointembed.analyses.inference import figures  # matplotlib is slow to import

    if "group_mean" in tables.data_vars:
        caption = "The mean over pairs of vertices. Red is positive and blue negative."
        yield Picture(figures.plot_groups(tables), f"Means {_between_groups(tables)}", caption)


def effect_pictures(tables: xr.Dataset) -> Iterator[Picture]:
    """The top vertices and the means by group of a regression's effect."""
    from jointembed.analyses.inference import figures  # matplotlib is slow to import

    yield Picture(figures.plot_top_vertices(tables, top=15), "Top vertices of the pattern")
    yield from group_pictures(tables)
