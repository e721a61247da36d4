"""A collection's line among the findings, and its part of the methods."""

import json

from jointembed.formats.account import count
from jointembed.graphs import Graphs
from jointembed.graphs.statistics import statistics
from jointembed.reports.parts import Finding


def finding(graphs: Graphs) -> Finding:
    counts = statistics(graphs)
    evidence = [f"A graph has {counts['n_edges'] / len(graphs):,.0f} edges on average."]
    if counts["n_missing"]:
        evidence.append(f"Missing weights: {counts['n_missing']:,}.")
    if counts["n_empty_graphs"]:
        evidence.append(f"Empty graphs: {counts['n_empty_graphs']:,}.")
    return Finding(f"The data are {_size(graphs)}.", evidence)


def methods(graphs: Graphs) -> list[str]:
    origin = ""
    if "every" in graphs.attrs:
        origin = f", made by binning events in steps of {graphs.attrs['every']}"
    if "simulation" in graphs.attrs:
        origin = f", simulated from the model {json.loads(graphs.attrs['simulation'])['model']}"
    return [f"The data were {_size(graphs)}{origin}."]


def _size(graphs: Graphs) -> str:
    kind = "directed graph" if graphs.directed else "undirected graph"
    return f"{count(len(graphs), kind)} on {graphs.n_vertices:,} vertices"
