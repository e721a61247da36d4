"""Pictures of communities: the matrix and network, the strengths, and the flows between them."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jointembed import schema
from jointembed.analyses.communities import reading
from jointembed.analyses.inference.groups import STABLE
from jointembed.graphs.recorded import recorded_space
from jointembed.reports import networks, style
from jointembed.reports.section import Page
from jointembed.reports.wording import side_words

_EDGES_PER_VERTEX = 4  # the strongest of each are drawn; more hide the vertices
_MOST_NAMED_GRAPHS = 30
_MOST_IN_KEY = 20
_SQUARE_AREA = 26  # of a right vertex, in square points


def plot_communities(communities: xr.Dataset) -> Figure:
    """The mean graph as a matrix in order of the communities, and as a network coloured by them.

    Parameters
    ----------
    communities : xarray.Dataset
        A result of `communities`.

    Returns
    -------
    matplotlib.figure.Figure
        Two panels.

    Examples
    --------
    >>> found = je.communities(je.simulate_sbm(graphs=4, vertices=40), 4)
    >>> je.plot_communities(found).savefig("communities.png")
    """
    result = style.holding(communities, "mean_weight_shown", "communities")
    figure, (left, right) = style.panels(2, width=5, height=4.6)
    matrix = result["mean_weight_shown"].values
    image = style.heatmap(left, matrix, signed=bool(np.nanmin(matrix) < 0))
    style.own_color_bar(image, "mean weight")
    rows, cols = (_grouping(result, shown) for shown in reading.shown_positions(result))
    style.name_matrix(left, schema.vertex_names(result), rows, cols, recorded_space(result))
    _draw_network(right, result)
    _key(figure, result)
    return figure


def _grouping(result: xr.Dataset, shown: np.ndarray) -> style.Grouping:
    numbers = pd.Series(result["community"].values[shown])
    sizes = numbers.value_counts(sort=False).rename(index={-1: "none"}).rename("community")
    return style.Grouping(shown, sizes)


def _colors(result: xr.Dataset) -> np.ndarray:
    """(community + 1,): the last, at −1, is for a vertex in none."""
    more = [colormaps["tab20b"](k % 20) for k in range(0, 3 * int(result["n_communities"]), 3)]
    colors = np.empty(int(result["n_communities"]) + 1, object)
    colors[:] = [*[*style.COLORS, *more][: len(colors) - 1], style.GREY]
    return colors


def _draw_network(ax: Axes, result: xr.Dataset) -> None:
    """Each community is a disc on a ring, with its busiest vertices in the middle."""
    community = result["community"].values
    rows, cols = reading.shown_positions(result)
    shown = pd.unique(np.concatenate([rows, cols]))
    shown = shown[community[shown] >= 0]
    numbers, sizes = np.unique(community[shown], return_counts=True)
    radii = np.sqrt(sizes)
    angles = 2 * np.pi * (radii.cumsum() - radii / 2) / radii.sum()
    ring = max(1.5 * radii.sum() / np.pi, 1.4 * radii.max())
    points = np.full(len(community), np.nan, complex)
    for number, size, angle in zip(numbers, sizes, angles, strict=True):
        turns = np.arange(size)  # as the seeds of a sunflower lie, at the golden angle
        disc = np.sqrt(turns + 0.5) * np.exp(2.39996j * turns)
        points[shown[community[shown] == number]] = ring * np.exp(1j * angle) + disc
    xy = np.column_stack([points.real, points.imag])

    weights = np.nan_to_num(result["mean_weight_shown"].values)
    strongest = np.argsort(-weights, axis=1)[:, :_EDGES_PER_VERTEX]
    at_rows, at_cols = np.repeat(np.arange(len(rows)), strongest.shape[1]), strongest.ravel()
    is_tie = weights[at_rows, at_cols] > 0
    segments = xy[np.column_stack([rows[at_rows], cols[at_cols]])[is_tie]]
    ax.add_collection(LineCollection(list(segments), colors=style.GREY, linewidths=0.4, alpha=0.6))
    _draw_vertices(ax, result, xy, shown)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    vertex = side_words(recorded_space(result))[0]  # only the rows' ties are drawn
    ax.set_title(f"each {vertex}'s {_EDGES_PER_VERTEX} strongest ties", loc="center", fontsize=9)


def _draw_vertices(ax: Axes, result: xr.Dataset, xy: np.ndarray, shown: np.ndarray) -> None:
    colors = list(_colors(result)[result["community"].values[shown]])
    is_sure = result["stability"].values[shown] >= STABLE
    faces = [color if sure else "white" for color, sure in zip(colors, is_sure, strict=True)]
    dots = style.dots(len(shown))
    dots.update(linewidths=0.8, alpha=1)
    if result.attrs.get("bipartite"):  # small squares could not be told from discs
        dots["s"] = np.where(schema.is_left(result)[shown], dots["s"], max(dots["s"], _SQUARE_AREA))
    points = ax.scatter(*xy[shown].T, facecolors=faces, edgecolors=colors, zorder=3, **dots)
    style.mark_sides(points, result, shown)


def _key(figure: Figure, result: xr.Dataset) -> None:
    colors = _colors(result)[:-1][:_MOST_IN_KEY]
    marks = [Line2D([], [], color=color, marker="o", linestyle="") for color in colors]
    style.legend(figure, marks, range(len(colors)), "community")
    style.side_key(figure, result, loc="outside right lower")


def at_coordinates(result: xr.Dataset, page: Page) -> Figure | None:
    """The vertices on their map or in their brain, if they have coordinates."""
    layout = networks.placed_layout(result, page)
    if layout is None:
        return None
    stage = networks.stage(result, layout)
    for ax, points in stage.views:
        _draw_vertices(ax, result, points, style.thinned(len(points)))
    if stage.bar is not None:
        stage.bar.remove()
    stage.figure.set_layout_engine("compressed")
    _key(stage.figure, result)
    return stage.figure


def plot_community_strengths(communities: xr.Dataset) -> Figure:
    """Each graph's mean weight within each community, and between them.

    Parameters
    ----------
    communities : xarray.Dataset
        A result of `communities`.

    Returns
    -------
    matplotlib.figure.Figure
        A row for each community, and a column for each graph.

    Examples
    --------
    >>> found = je.communities(je.simulate_sbm(graphs=4, vertices=40), 4)
    >>> je.plot_community_strengths(found).savefig("strengths.png")
    """
    result = reading.in_time_order(style.holding(communities, "strength", "communities"))
    strengths, community = result["strength"].values, result["community"].values
    k = strengths.shape[1]
    sizes = np.bincount(community[community >= 0], minlength=k)
    pairs = np.outer(sizes, sizes) * (1 - np.eye(k)) * ~np.isnan(strengths)
    between = np.nansum(strengths * pairs, axis=(1, 2)) / pairs.sum(axis=(1, 2)).clip(min=1)
    table = np.vstack([np.diagonal(strengths, axis1=1, axis2=2).T, between])

    figure, [ax] = style.panels(width=9, height=min(1.6 + 0.25 * k, 7))
    image = style.heatmap(ax, table, signed=bool(np.nanmin(table) < 0))
    ax.set_box_aspect(None)
    style.color_bar(figure, image, ax, "mean weight")
    names = reading.graph_names(result)
    named = np.unique(np.linspace(0, len(names) - 1, 10).round().astype(int))
    named = np.arange(len(names)) if len(names) <= _MOST_NAMED_GRAPHS else named
    texts = [style.label(name, 18) for name in names[named]]
    ax.set_xticks(named, texts, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(k + 1), [*(f"within {number}" for number in range(k)), "between"])
    ax.axhline(k - 0.5, color="white", linewidth=2)
    return figure


def plot_flows(communities: xr.Dataset) -> Figure:
    """How vertices move between communities, from one stretch of the graphs to the next.

    Parameters
    ----------
    communities : xarray.Dataset
        A result of `communities`. Its graphs are taken in order of time, or else as they stand.

    Returns
    -------
    matplotlib.figure.Figure
        A bar for each stretch, and ribbons as wide as the number of vertices that go each way.

    Examples
    --------
    >>> found = je.communities(je.simulate_sbm(graphs=4, vertices=40), 4)
    >>> je.plot_flows(found).savefig("flows.png")
    """
    result = style.holding(communities, "membership", "communities")
    names, _, main = reading.flows(result)
    main = main[:, result["community"].values >= 0]
    colors = _colors(result)
    n_states = len(colors)
    states = main % n_states  # absent vertices come last
    counts = np.array([np.bincount(of_stretch, minlength=n_states) for of_stretch in states])
    # Each community keeps its own lane, so that only a move is a slope.
    lanes = np.append(0, (counts.max(axis=0) + 0.02 * main.shape[1]).cumsum()[:-1])

    figure, [ax] = style.panels(width=9, height=4)
    half = 0.06
    along = np.linspace(0, 1, 30)
    rise = along**2 * (3 - 2 * along)
    for x, of_stretch in enumerate(counts):
        ax.bar(x, of_stretch, 2 * half, lanes, color=list(colors))
        if x + 1 == len(counts):
            break
        moves = np.bincount(states[x] * n_states + states[x + 1], minlength=n_states**2)
        moves = moves.reshape(n_states, n_states)
        starts = lanes[:, None] + moves.cumsum(axis=1) - moves
        ends = lanes + moves.cumsum(axis=0) - moves
        for one, other in np.argwhere(moves):
            low = starts[one, other] + rise * (ends[one, other] - starts[one, other])
            xs = x + half + along * (1 - 2 * half)
            alpha = 0.25 if one == other else 0.7
            ax.fill_between(xs, low, low + moves[one, other], color=colors[one], alpha=alpha, lw=0)
    in_use = np.flatnonzero(counts.any(axis=0))
    lane_names = np.array([*map(str, range(n_states - 1)), "absent"])
    ax.set_yticks((lanes + counts.max(axis=0) / 2)[in_use], lane_names[in_use])
    style.name_ticks(ax, names)
    ax.set(ylabel="community", xlabel="stretch, by its first graph")
    ax.invert_yaxis()
    return figure
