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
from jointembed.graphs.statistics import coarse_view
from jointembed.reduction import combine
from jointembed.reports import style
from jointembed.store.collections import open_collection
from jointembed.store.location import absolute

_MOST_BYTES = 2**27  # of graphs to read: more give a truer picture, more slowly
# Where this share of the pairs has an edge, counting edges says nothing, and weights are drawn.
_FULL = 0.9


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
        Three panels, or four if the graphs are directed.

    Examples
    --------
    >>> je.plot_graphs(graphs).savefig("graphs.png")
    """
    if not isinstance(graphs, Graphs):
        graphs = open_collection(absolute(graphs))
    spans = graphs.spans[:: max(1, math.ceil(graphs.nbytes / _MOST_BYTES))]
    sampled = np.concatenate([np.arange(start, stop) for start, stop in spans])
    # A cell of the mean graph is one pair or, of too many vertices, two runs of them.
    n_runs = min(graphs.n_vertices, style.MOST_CELLS)
    loads = [graphs.source(start, stop) for start, stop in spans]
    view = combine(graphs.runner.map(partial(coarse_view, n_runs), loads, "drawing"))

    sides = ["out-", "in-"] if graphs.directed else [""]
    figure, axes = style.panels(2 + len(sides), columns=3, width=3.7, height=2.9)
    _draw_mean_graph(axes[0], view.weights / len(sampled), graphs)
    is_full = view.edges.mean() > _FULL * graphs.space.n_pairs(loops=False)
    if "every" in graphs.attrs:
        _draw_edges_over_time(axes[1], pd.Series(view.edges, sampled), graphs.covariates["time"])
    elif is_full:
        style.histogram(axes[1], view.totals / view.edges.clip(min=1), "mean weight in a graph")
    else:
        style.histogram(axes[1], view.edges, "edges in a graph")
    measure, sums = ("strength", view.strengths) if is_full else ("degree", view.degrees)
    for ax, side, of_side in zip(axes[2:], sides, sums, strict=True):
        style.histogram(ax, of_side / len(sampled), f"mean {side}{measure}", "vertices")
    if len(sampled) < len(graphs):
        figure.suptitle(f"From {len(sampled):,} of the {len(graphs):,} graphs", fontsize=9)
    return figure


def _draw_mean_graph(ax: Axes, sums: np.ndarray, graphs: Graphs) -> None:
    """`sums` (run, run) adds up the mean graph's weights between runs of consecutive vertices."""
    n_runs = len(sums)
    run_of_vertex = np.arange(graphs.n_vertices) * n_runs // graphs.n_vertices
    _, first_vertices, run_sizes = np.unique(run_of_vertex, return_index=True, return_counts=True)
    mean = sums / np.outer(run_sizes, run_sizes)
    if n_runs == graphs.n_vertices:
        labelled = schema.with_labels(xr.Dataset(attrs=graphs.attrs), "vertex", graphs.vertices)
        names = schema.vertex_names(labelled)
        groups = style.groups_of(labelled)
        style.title(ax, "mean graph")
    else:
        names = pd.Series(graphs.vertices.index[first_vertices])
        groups = None
        style.title(ax, f"mean graph, in {n_runs} runs of vertices")
    order, group_sizes = style.by_group(np.arange(n_runs), groups)
    image = style.heatmap(ax, mean[np.ix_(order, order)], signed=bool((mean < 0).any()))
    style.name_matrix(ax, names.iloc[order], group_sizes, graphs.directed)
    style.color_bar(ax.figure, image, ax, "mean weight")


def _draw_edges_over_time(ax: Axes, edges: pd.Series, times: pd.Series) -> None:
    """`edges` is indexed by position, and the line breaks at the graphs that were not sampled."""
    x = style.time_axis(ax, times, most=4)
    ax.plot(x, edges.reindex(range(len(times))).to_numpy(), drawstyle="steps-post")
    ax.set(xlabel="time", ylabel="edges", ylim=(0, None))
