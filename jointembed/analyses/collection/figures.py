"""What a collection looks like before any fitting."""

import math
import os
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.graphs import Graphs
from jointembed.graphs.space import space_attributes
from jointembed.graphs.statistics import coarse_view
from jointembed.reduction import combine
from jointembed.reports import style
from jointembed.reports.wording import side_words
from jointembed.store.collections import open_collection
from jointembed.store.location import absolute

_MOST_BYTES = 2**27  # of graphs to read: more give a truer picture, more slowly
# Where this share of the pairs has an edge, counting edges says nothing, and weights are drawn.
_FULL = 0.9
_MOST_BARS = 10  # more graphs than this get a histogram


def plot_graphs(graphs: Graphs | str | os.PathLike) -> Figure:
    """The mean graph, the edges in each graph and the degrees.

    Of graphs with an edge at nearly every pair, as correlation matrices have, it draws the mean
    weights and the strengths instead.

    Parameters
    ----------
    graphs : Graphs, str or path
        A collection. Of one above 128 MB, evenly spaced chunks are read.

    Returns
    -------
    matplotlib.figure.Figure
        Three panels, or four if the graphs are directed or bipartite.

    Examples
    --------
    >>> je.plot_graphs(graphs).savefig("graphs.png")
    """
    if not isinstance(graphs, Graphs):
        graphs = open_collection(absolute(graphs))
    spans = graphs.spans[:: max(1, math.ceil(graphs.nbytes / _MOST_BYTES))]
    sampled = np.concatenate([np.arange(start, stop) for start, stop in spans])
    # A cell of the mean graph is one pair or, of too many vertices, two runs of them.
    n_rows, n_cols = graphs.space.shape
    n_runs = min(n_rows, style.MOST_CELLS), min(n_cols, style.MOST_CELLS)
    loads = [graphs.source(start, stop) for start, stop in spans]
    view = combine(graphs.runner.map(partial(coarse_view, n_runs), loads, "drawing"))

    space = graphs.space
    figure, axes = style.panels(2 + space.n_sides, columns=3, width=3.7, height=2.9)
    _draw_mean_graph(axes[0], view.weights / len(sampled), graphs)
    is_full = view.edges.mean() > _FULL * graphs.space.n_pairs(loops=False)
    if "every" in graphs.attrs:
        _draw_edges_over_time(axes[1], pd.Series(view.edges, sampled), graphs.covariates["time"])
    elif is_full:
        mean_weights = view.totals / view.edges.clip(min=1)
        _draw_by_graph(axes[1], mean_weights, graphs.ids[sampled], "mean weight in a graph")
    else:
        _draw_by_graph(axes[1], view.edges, graphs.ids[sampled], "edges in a graph")
    measure, sums = ("strength", view.strengths) if is_full else ("degree", view.degrees)
    for side, vertices in enumerate(space.side_vertices):
        direction = ("out-", "in-")[side] if space.directed else ""
        counted = side_words(space, plural=True)[side] if space.bipartite else "vertices"
        means = sums[side, vertices] / len(sampled)
        style.histogram(axes[2 + side], means, f"mean {direction}{measure}", counted)
    if len(sampled) < len(graphs):
        figure.suptitle(f"From {len(sampled):,} of the {len(graphs):,} graphs", fontsize=9)
    return figure


def _draw_mean_graph(ax: Axes, sums: np.ndarray, graphs: Graphs) -> None:
    """`sums` (run, run) adds up the mean graph's weights between runs of consecutive vertices."""
    space = graphs.space
    first_rows, row_sizes = _runs(space.row_vertices, sums.shape[0])
    first_cols, col_sizes = _runs(space.col_vertices, sums.shape[1])
    mean = sums / np.outer(row_sizes, col_sizes)
    if sums.shape == space.shape:
        attrs = graphs.attrs | space_attributes(space)
        labelled = schema.with_labels(xr.Dataset(attrs=attrs), "vertex", graphs.vertices)
        names = schema.vertex_names(labelled)
        groups = style.groups_of(labelled)
        style.title(ax, "mean graph")
    else:
        names = pd.Series(graphs.vertices.index)
        groups = None
        style.title(ax, f"mean graph, in {max(sums.shape)} runs of vertices")
    rows, cols = style.by_group(first_rows, groups), style.by_group(first_cols, groups)
    order = np.ix_(first_rows.searchsorted(rows.vertices), first_cols.searchsorted(cols.vertices))
    image = style.heatmap(ax, mean[order], signed=bool((mean < 0).any()))
    style.name_matrix(ax, names, rows, cols, space)
    style.color_bar(ax.figure, image, ax, "mean weight")


def _runs(vertices: np.ndarray, n_runs: int) -> tuple[np.ndarray, np.ndarray]:
    """The first vertex and the size of each run."""
    run_of_vertex = np.arange(len(vertices)) * n_runs // len(vertices)
    _, firsts, sizes = np.unique(run_of_vertex, return_index=True, return_counts=True)
    return vertices[firsts], sizes


def _draw_by_graph(ax: Axes, values: np.ndarray, ids: pd.Index, name: str) -> None:
    """A bar for each of a few graphs, such as the layers of a multiplex, or else a histogram."""
    if len(ids) > _MOST_BARS:
        style.histogram(ax, values, name)
        return
    ax.barh(range(len(ids)), values, color=style.COLORS[0])
    ax.set_yticks(range(len(ids)), [style.label(graph, 20) for graph in ids])
    ax.set(xlabel=name, ylabel="graph")
    ax.invert_yaxis()


def _draw_edges_over_time(ax: Axes, edges: pd.Series, times: pd.Series) -> None:
    """`edges` is indexed by position, and the line breaks at the graphs that were not sampled."""
    x = style.time_axis(ax, times, most=4)
    ax.plot(x, edges.reindex(range(len(times))).to_numpy(), drawstyle="steps-post", lw=0.7)
    ax.set(xlabel="time", ylabel="edges", ylim=(0, None))
