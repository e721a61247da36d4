"""What a collection looks like before any fitting."""

import os
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.collection import prose
from jointembed.analyses.collection.summary import summary
from jointembed.errors import listing
from jointembed.formats.account import DIRECTED_HINT
from jointembed.graphs import Graphs
from jointembed.graphs.statistics import coarse_view
from jointembed.reduction import combine
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table, cell
from jointembed.store.collections import open_collection
from jointembed.store.location import absolute

_MOST_BYTES = 2**27


def plot_graphs(graphs: Graphs | str | os.PathLike) -> Figure:
    """The mean graph, the edges in each graph and the degrees. A large collection is sampled.

    >>> je.plot_graphs(graphs).savefig("graphs.png")
    """
    if not isinstance(graphs, Graphs):
        graphs = open_collection(absolute(graphs))
    n, cells = graphs.n_vertices, min(graphs.n_vertices, style.MOST_CELLS)
    spans = graphs.spans[:: max(1, -(-graphs.nbytes // _MOST_BYTES))]
    loads = [graphs.source(*span) for span in spans]
    views = graphs.runner.map(partial(coarse_view, cells), loads, "drawing")
    weights, degrees, edges = combine(views)
    sizes = np.bincount(np.arange(n) * cells // n)
    mean = weights / np.outer(sizes, sizes) / len(edges)

    figure, (left, middle, *right) = style.panels(2 + len(degrees), 3, width=3.7, height=2.9)
    _mean_graph(left, mean, graphs)
    if "every" in graphs.attrs:
        shown = np.concatenate([np.arange(*span) for span in spans])
        _edges_over_time(middle, pd.Series(edges, shown), graphs.covariates["time"])
    else:
        style.histogram(middle, edges, "edges in a graph")
    names = ["out-degree", "in-degree"] if graphs.directed else ["degree"]
    for ax, name, side in zip(right, names, degrees, strict=True):
        style.histogram(ax, side / len(edges), f"mean {name}", "vertices")
    if len(edges) < len(graphs):
        figure.suptitle(f"From {len(edges):,} of the {len(graphs):,} graphs", fontsize=9)
    return figure


def _mean_graph(ax: Axes, mean: np.ndarray, graphs: Graphs) -> None:
    """A run of vertices has the name of its first, and no group."""
    whole, shown = len(mean) == graphs.n_vertices, np.arange(len(mean))
    names, groups = (
        pd.Series(graphs.vertices.index[-(-shown * graphs.n_vertices // len(mean))]),
        None,
    )
    if whole:
        labelled = schema.with_labels(xr.Dataset(attrs=graphs.attrs), "vertex", graphs.vertices)
        names, groups = schema.vertex_names(labelled), style.groups_of(labelled)
    shown, sizes = style.by_group(shown, groups)
    image = style.heatmap(ax, mean[np.ix_(shown, shown)], signed=bool((mean < 0).any()))
    style.name_matrix(ax, names.iloc[shown], sizes, graphs.directed)
    style.color_bar(ax.figure, image, ax, "mean weight")
    style.title(ax, "mean graph" if whole else f"mean graph, in {len(mean)} runs of vertices")


def _edges_over_time(ax: Axes, edges: pd.Series, times: pd.Series) -> None:
    """`edges` is indexed by position, and the line breaks at the graphs that were not sampled."""
    ax.plot(times.to_numpy(), edges.reindex(range(len(times))).to_numpy(), drawstyle="steps-post")
    ax.set(xlabel="time", ylabel="edges", ylim=(0, None))
    if times.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def section(graphs: Graphs, page: Page) -> Section:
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
    lines = [line for line in summary(graphs).splitlines() if line != DIRECTED_HINT]
    return Section("Data", lines, figures, parts, [prose.finding(graphs)], prose.methods(graphs))


def _columns(table: pd.DataFrame) -> pd.DataFrame:
    rows = [(name, _values(column.dropna()), column.isna().sum()) for name, column in table.items()]
    return pd.DataFrame(rows, columns=["name", "values", "missing"])


def _values(column: pd.Series) -> str:
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 4:
        return f"{cell(column.min())} to {cell(column.max())}, median {cell(column.median())}"
    if column.dtype.kind == "M" and column.nunique() > 4:
        return f"{column.min()} to {column.max()}".replace(" 00:00:00", "")
    counts = column.value_counts().items()
    return listing((f"{cell(value, 40)} ({count:,})" for value, count in counts), 4)
