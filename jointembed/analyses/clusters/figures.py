"""The map of the graphs."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jointembed.analyses.inference.groups import STABLE
from jointembed.reports import style

_MOST_NAMED = 40  # the names of more graphs would cover each other


def plot_clusters(clusters: xr.Dataset) -> Figure:
    """The graphs on their first axes, and the first against their volume, coloured by cluster.

    Parameters
    ----------
    clusters : xarray.Dataset
        A result of `cluster_graphs`.

    Returns
    -------
    matplotlib.figure.Figure
        Two panels, or three if there are over three clusters.

    Examples
    --------
    >>> je.plot_clusters(je.cluster_graphs(graphs, 2)).savefig("clusters.png")
    """
    result = style.holding(clusters, "position", "cluster_graphs")
    positions = np.pad(result["position"].values, [(0, 0), (0, 1)])  # there may be only one axis
    classes, palette = style.colored_classes(pd.Series(result["cluster"].values))
    shown = style.thinned(len(positions))
    colors = palette[classes.codes[shown]]
    faces = np.where(result["stability"].values[shown] >= STABLE, colors, "white")
    dots = style.dots(len(shown))
    dots.update(linewidths=0.8)

    # A plane cannot keep more than three clusters equally far apart.
    n_planes = 2 if len(palette) > 3 and result.sizes["axis"] > 2 else 1
    figure, axes = style.panels(n_planes + 1, width=9.6 / (n_planes + 1), height=4)
    left, right = axes[0], axes[-1]
    for up, ax in enumerate(axes[:-1], 1):
        ax.scatter(*positions[shown][:, [0, up]].T, facecolors=faces, edgecolors=colors, **dots)
        ax.set(xlabel="axis 1", ylabel=f"axis {up + 1}")
        ax.set_aspect("equal", adjustable="datalim")
    if len(positions) <= _MOST_NAMED:
        spacing = 0.06 * np.ptp(positions[:, :2], axis=0).max() * np.array([6, 2])
        named: list[int] = []
        for k, name in enumerate(_without_common_ending(result["graph"].values)):
            if (np.abs(positions[named, :2] - positions[k, :2]) > spacing).any(axis=1).all():
                named.append(k)
                place = tuple(positions[k, :2])
                left.annotate(
                    style.label(name, 16), place, (4, 3), textcoords="offset points", fontsize=7
                )

    volumes = result["volume"].values[shown]
    right.scatter(positions[shown, 0], volumes, facecolors=faces, edgecolors=colors, **dots)
    right.set(xlabel="axis 1", ylabel="volume")
    if volumes.max() > 20 * volumes.min():
        right.set_yscale("log")
    if len(palette) > 1:
        marks = [Line2D([], [], color=color, marker="o", linestyle="") for color in palette]
        style.legend(figure, marks, classes.categories, "cluster")
    return figure


def _without_common_ending(ids: np.ndarray) -> list[str]:
    """Such as "sub-1" for "sub-1_dti", since a long id is cut in the middle, where ids differ."""
    words = [str(graph).split("_") for graph in ids]
    while all(len(each) > 1 and each[-1] == words[0][-1] for each in words):
        words = [each[:-1] for each in words]
    return ["_".join(each) for each in words]
