"""The account of a collection."""

import json

import pandas as pd

from jointembed.errors import listing
from jointembed.graphs import Graphs
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.statistics import statistics


def summary(graphs: Graphs) -> str:
    m, n = len(graphs), graphs.n_vertices
    counts = statistics(graphs)
    density = counts["n_edges"] / max(m * n_pairs(n, graphs.directed, loops=False), 1)
    lines = [
        f"Collection of {m:,} {'directed ' * graphs.directed}graph{'s' * (m != 1)} "
        f"on {n:,} vertices "
        f"({'sparse' if graphs.sparse else 'dense'}, {graphs.dtype})",
        f"Edges: {counts['n_edges']:,}, density {density:.3g}, "
        f"and {counts['n_self_loops']:,} self-loops",
        f"Weights: {counts['min_weight']:.7g} to {counts['max_weight']:.7g}",
    ]
    if counts["n_missing"]:
        lines.append(f"Missing weights (NaN): {counts['n_missing']:,}")
    if counts["n_empty_graphs"]:
        named = listing(counts.get("empty_graphs", ()), 5)
        lines.append(f"Empty graphs: {counts['n_empty_graphs']:,} ({named})")
    if "every" in graphs.attrs:
        lines.append(
            f"Time: {graphs.ids[0]} to {graphs.ids[-1]}, in bins of {graphs.attrs['every']}"
        )
    lines += [f"Ids: {listing(graphs.ids, 3)}", f"Vertices: {listing(graphs.vertices.index, 5)}"]
    for title, table in (("Covariates", graphs.covariates), ("Vertex attributes", graphs.vertices)):
        if len(table.columns):
            lines.append(f"{title}: {listing((_column(c) for _, c in table.items()), 12)}")
    if "simulation" in graphs.attrs:
        model = json.loads(graphs.attrs["simulation"])["model"]
        lines.append(f"Simulated from the model {model}, with its truth kept")
    return "\n".join([*lines, *json.loads(graphs.attrs.get("account", "[]"))])


def _column(column: pd.Series) -> str:
    missing = int(column.isna().sum())
    facts = [f"{missing:,} missing"] * bool(missing)
    if column.dtype.kind == "M" and missing < len(column):
        facts.insert(0, f"{column.min():%Y-%m-%d} to {column.max():%Y-%m-%d}")
    return f"{column.name} ({', '.join(facts)})" if facts else str(column.name)
