"""What is said of a collection."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from jointembed.english import count
from jointembed.errors import listing
from jointembed.formats.account import DIRECTED_HINT
from jointembed.graphs import Graphs
from jointembed.graphs.statistics import statistics
from jointembed.reports.section import Finding, Picture, Section, Table
from jointembed.reports.wording import cell, vertex_count

_MOST_VALUES = 4  # a column with more different numbers or dates is described by its range


def narrate(graphs: Graphs) -> Section:
    counts = statistics(graphs)
    account = json.loads(graphs.attrs.get("account", "[]"))  # what the import said of its files
    if "simulation" in graphs.attrs:
        account.append(f"Simulated from the model {_simulated_model(graphs)}, with its truth kept")
    graphs_are = "graph" if graphs.space.symmetric else f"{graphs.space.kind} graph"
    storage = f"{'sparse' if graphs.sparse else 'dense'}, {graphs.dtype}"
    vertices = vertex_count(graphs.space)
    return Section(
        "Data",
        f"Collection of {count(len(graphs), graphs_are)} on {vertices} ({storage})",
        findings=[_finding(graphs, counts)],
        facts=[*_edge_facts(graphs, counts), *_label_facts(graphs)],
        design=[*_gaps(counts), *(line for line in account if line != DIRECTED_HINT)],
        hints=[line for line in account if line == DIRECTED_HINT],
        key_numbers={"graphs": len(graphs), "vertices": graphs.n_vertices},
        methods=[_method(graphs)],
        details=lambda page: _details(graphs),
    )


def narrate_unread(graphs: Graphs) -> Section:
    """The section of a stored collection without its picture, for which graphs would be read."""
    return replace(narrate(graphs), details=lambda page: _column_tables(graphs))


def _size(graphs: Graphs) -> str:
    return f"{count(len(graphs), f'{graphs.space.kind} graph')} on {vertex_count(graphs.space)}"


def _finding(graphs: Graphs, counts: dict[str, Any]) -> Finding:
    evidence = [f"A graph has {counts['n_edges'] / len(graphs):,.0f} edges on average."]
    if counts["n_edges"] + counts["n_missing"] >= len(graphs) * graphs.space.n_pairs(loops=False):
        evidence = [
            f"The weights run from {counts['min_weight']:.3g} to {counts['max_weight']:.3g}."
        ]
    evidence += [f"{gap}." for gap in _gaps(counts)]
    return Finding(f"The data are {_size(graphs)}.", evidence, page_only=True)


def _method(graphs: Graphs) -> str:
    sentence = f"The data were {_size(graphs)}"
    if "simulation" in graphs.attrs:
        sentence += f", simulated from the model {_simulated_model(graphs)}"
    elif "every" in graphs.attrs:
        sentence += f", made by binning events in steps of {graphs.attrs['every']}"
    return f"{sentence}."


def _simulated_model(graphs: Graphs) -> str:
    return json.loads(graphs.attrs["simulation"])["model"]


def _edge_facts(graphs: Graphs, counts: dict[str, Any]) -> list[str]:
    possible_edges = len(graphs) * graphs.space.n_pairs(loops=False)
    density = counts["n_edges"] / max(possible_edges, 1)
    edges = f"Edges: {counts['n_edges']:,}, density {density:.3g}"
    if not graphs.bipartite:
        edges += f", and {count(counts['n_self_loops'], 'self-loop')}"
    return [edges, f"Weights: {counts['min_weight']:.7g} to {counts['max_weight']:.7g}"]


def _gaps(counts: dict[str, Any]) -> list[str]:
    lines = []
    if counts["n_missing"]:
        lines.append(f"Missing weights (NaN): {counts['n_missing']:,}")
    if counts["n_empty_graphs"]:
        named = listing(counts.get("empty_graphs", ()), 5)
        lines.append(f"Empty graphs: {counts['n_empty_graphs']:,} ({named})")
    return lines


def _label_facts(graphs: Graphs) -> list[str]:
    lines = []
    if "every" in graphs.attrs:
        span = f"{graphs.ids[0]} to {graphs.ids[-1]}"
        lines.append(f"Time: {span}, in bins of {graphs.attrs['every']}")
    lines.append(f"Ids: {listing(graphs.ids, 3)}")
    names, space = graphs.vertices.index, graphs.space
    if graphs.bipartite:
        lines.append(f"Left vertices: {listing(names[space.row_vertices], 5)}")
        lines.append(f"Right vertices: {listing(names[space.col_vertices], 5)}")
    else:
        lines.append(f"Vertices: {listing(names, 5)}")
    for title, table in (("Covariates", graphs.covariates), ("Vertex attributes", graphs.vertices)):
        columns = [_column_name(column) for _, column in table.items()]
        if columns:
            lines.append(f"{title}: {listing(columns, 12)}")
    return lines


def _column_name(column: pd.Series) -> str:
    """With the range of any dates, and the number of missing values."""
    n_missing = int(column.isna().sum())
    remarks = []
    if column.dtype.kind == "M" and n_missing < len(column):
        remarks.append(f"{column.min():%Y-%m-%d} to {column.max():%Y-%m-%d}")
    if n_missing:
        remarks.append(f"{n_missing:,} missing")
    return f"{column.name} ({', '.join(remarks)})" if remarks else str(column.name)


def _details(graphs: Graphs) -> Iterator[Picture | Table]:
    from jointembed.analyses.collection import figures  # matplotlib is slow to import

    yield Picture(figures.plot_graphs(graphs), "The graphs")
    yield from _column_tables(graphs)


def _column_tables(graphs: Graphs) -> Iterator[Table]:
    for heading, table in (("Covariates", graphs.covariates), ("Vertex table", graphs.vertices)):
        rows = [
            (name, _values(column.dropna()), column.isna().sum()) for name, column in table.items()
        ]
        if rows:
            yield Table(pd.DataFrame(rows, columns=["name", "values", "missing"]), heading)


def _values(column: pd.Series) -> str:
    """A range of numbers or dates, or else the commonest values and how often each occurs."""
    if column.nunique() > _MOST_VALUES:
        if pd.api.types.is_numeric_dtype(column):
            return f"{cell(column.min())} to {cell(column.max())}, median {cell(column.median())}"
        if column.dtype.kind == "M":
            return f"{column.min()} to {column.max()}".replace(" 00:00:00", "")
        if column.is_unique:
            return f"all different: {listing(column, 2)}"
    tally = column.value_counts().items()
    return listing((f"{cell(value, 40)} ({times:,})" for value, times in tally), _MOST_VALUES)
