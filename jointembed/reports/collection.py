"""What a collection looks like before any fitting."""

import os
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jointembed.blocks.summary import summarise
from jointembed.errors import listing
from jointembed.graphs import Graphs
from jointembed.reports import style
from jointembed.reports.parts import Picture, Section, Table, cell
from jointembed.runner import Load, Tally, combine
from jointembed.store.collections import open_collection
from jointembed.store.location import absolute
from jointembed.summaries import describe

_MOST_BYTES = 2**27


def plot_graphs(graphs: Graphs | str | os.PathLike) -> Figure:
    """The mean graph, the edges in each graph and the degrees. A large collection is sampled."""
    if not isinstance(graphs, Graphs):
        graphs = open_collection(absolute(graphs))
    n, cells = graphs.n_vertices, min(graphs.n_vertices, style.MOST_CELLS)
    loads = [graphs.source(*span) for span in _sampled_spans(graphs)]
    tally = combine(graphs.runner.map(partial(_survey, cells), loads, "drawing"))
    edges = tally.rows["edges"]
    sizes = np.bincount(np.arange(n) * cells // n)
    mean = tally.sums["weights"] / np.outer(sizes, sizes) / len(edges)

    figure, (left, middle, right) = style.panels(3, width=3.3, height=2.8)
    image = style.heatmap(left, mean, signed=bool((mean < 0).any()))
    style.color_bar(figure, image, left, "")
    style.title(left, "mean weight" + (f", in {cells} runs of vertices" if cells < n else ""))
    style.histogram(middle, edges, "edges")
    style.histogram(right, tally.sums["degrees"] / len(edges), "mean degree", "vertices")
    if len(edges) < len(graphs):
        figure.suptitle(f"From {len(edges):,} of the {len(graphs):,} graphs", fontsize=9)
    return figure


def section(graphs: Graphs) -> Section:
    made = overview(graphs)
    made.parts.insert(0, Picture(plot_graphs(graphs), "The graphs"))
    return made


def overview(graphs: Graphs) -> Section:
    """What can be said of a stored collection without reading its graphs."""
    parts: list[Picture | Table] = []
    for heading, table in (("Covariates", graphs.covariates), ("Vertex table", graphs.vertices)):
        if len(table.columns):
            parts.append(Table(_columns(table), heading))
    figures = {"graphs": len(graphs), "vertices": graphs.n_vertices}
    return Section("Data", describe(graphs).splitlines(), figures, parts)


def _sampled_spans(graphs: Graphs) -> list[tuple[int, int]]:
    return graphs.spans[:: max(1, -(-graphs.nbytes // _MOST_BYTES))]


def _survey(cells: int, load: Load) -> Tally:
    block = load().to_sparse()
    n, present = block.n_vertices, block.only(~np.isnan(block.weights) & (block.weights != 0))
    rows, cols = (ends.astype(np.int64) for ends in (present.rows, present.cols))
    between = rows != cols
    halved_loops = present.weights * np.where(between, 1, 0.5)
    upper = np.bincount(rows * cells // n * cells + cols * cells // n, halved_loops, cells**2)
    upper = upper.reshape(cells, cells)
    degrees = np.bincount(rows, between, n) + np.bincount(cols, between, n)
    sums = {"weights": upper + upper.T, "degrees": degrees}
    return Tally(sums, {"edges": summarise(block)["edges"]})


def _columns(table: pd.DataFrame) -> pd.DataFrame:
    rows = [(name, _values(column.dropna()), column.isna().sum()) for name, column in table.items()]
    return pd.DataFrame(rows, columns=["name", "values", "missing"])


def _values(column: pd.Series) -> str:
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 4:
        return f"{cell(column.min())} to {cell(column.max())}, median {cell(column.median())}"
    counts = column.value_counts().items()
    return listing((f"{cell(value, 40)} ({count:,})" for value, count in counts), 4)
