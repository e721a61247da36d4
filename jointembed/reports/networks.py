"""A pattern's strongest edges, drawn on a circle, at the vertices' coordinates or in a brain."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.transforms import Bbox

from jointembed import schema, sides
from jointembed.errors import InputError, require_extra
from jointembed.models.pattern import Pattern
from jointembed.reports import style
from jointembed.reports.section import Page, Picture

Layout = Literal["circle", "coordinates", "glass-brain"]

# As these grow a drawing shows more, and its lines and names are harder to tell apart.
MOST_EDGES = 120
_MOST_PATTERN_EDGES = 60  # fewer, since a pattern's strongest edges crowd among a few vertices
_MOST_ON_CIRCLE = 56
_MOST_NAMED = 12  # at coordinates in one view; each of three views has half as many

_LETTER_INCHES = 0.056  # the width of a letter in a vertex's name
# The matrices' blue and red, with grey in the middle, where a white line would vanish.
_EDGE_COLORS = LinearSegmentedColormap.from_list("edges", ["#2166AC", "#C4C4C4", "#B2182B"])
# Seen along each axis, which coordinates run across and up: in a brain, sagittal, coronal, axial.
_VIEWS = {"x": [1, 2], "y": [0, 2], "z": [0, 1]}

# Patterns for the names of the columns that hold coordinates, and for a word before or after them.
_LONGITUDE = "lon|long|longitude|lng"
_LATITUDE = "lat|latitude"
_AFFIX = "(node|vertex|mni|coord|coords|pos|centroid|center|centre)?"


@dataclass(frozen=True, eq=False)
class Network:
    """Edges between a result's vertices, by position: up to `MOST_EDGES`, strongest first."""

    result: xr.Dataset
    rows: np.ndarray
    cols: np.ndarray
    values: np.ndarray
    units: str  # of the values
    title: str
    chosen_from: str = "edges"  # as in "the 60 strongest edges"

    @classmethod
    def of(cls, result: xr.Dataset, pattern: Pattern, units: str, title: str) -> "Network":
        rows, cols, values = pattern.top_edges(_MOST_PATTERN_EDGES)
        # Pairs that are 0 but for rounding are no edges.
        is_edge = np.abs(values) > 1e-6 * np.abs(values).max(initial=0)
        return cls(result, rows, cols, values, units, title).only(is_edge)

    def only(self, edges: np.ndarray | slice) -> "Network":
        return replace(
            self, rows=self.rows[edges], cols=self.cols[edges], values=self.values[edges]
        )

    @cached_property
    def groups(self) -> pd.Series | None:
        groups = style.groups_of(self.result)
        if groups is None and self.result.attrs.get("bipartite"):
            return schema.vertex_sides(schema.labels(self.result, "vertex"))
        return groups

    @property
    def ends(self) -> np.ndarray:
        """(edge, 2): the positions of each edge's vertices."""
        return np.column_stack([self.rows, self.cols])

    @property
    def linked(self) -> np.ndarray:
        """The positions of the vertices that have an edge."""
        return np.unique(self.ends)

    @property
    def strengths(self) -> np.ndarray:
        """(vertex,): the sizes of its edges, added up, as a share of the largest such sum."""
        sizes = np.abs(self.values).repeat(2)
        sums = np.bincount(self.ends.ravel(), sizes, self.result.sizes["vertex"])
        return sums / (sums.max() or 1)


def coordinates(result: xr.Dataset) -> pd.DataFrame | None:
    """The vertex table's x, y and z; or else longitude and latitude; or else x and y.

    A vertex that lacks one of them has NaN for all.
    """
    numbers = schema.labels(result, "vertex").select_dtypes("number")
    for axes in (("x", "y", "z"), (_LONGITUDE, _LATITUDE), ("x", "y")):
        columns = [_column_for(axis, numbers) for axis in axes]
        if None in columns:
            continue
        places = numbers[columns].astype(float).replace([-np.inf, np.inf], np.nan)
        incomplete = places.isna().any(axis=1)
        if not incomplete.all():
            return places.mask(incomplete, axis=0)
    return None


def _column_for(axis: str, table: pd.DataFrame) -> str | None:
    for name in table.columns:
        letters = re.sub(r"[\W_]", "", str(name)).lower()
        if re.fullmatch(f"{_AFFIX}({axis}){_AFFIX}", letters):
            return name
    return None


def plot(network: Network, layout: Layout) -> Figure:
    return _on_circle(network) if layout == "circle" else _at_places(network, layout)


def placed_layout(result: xr.Dataset, page: Page) -> Layout | None:
    """That in which the page shows the result's vertices at their coordinates, if they have any."""
    places = coordinates(result)
    if places is None:
        return None
    return "glass-brain" if page.glass_brain and places.shape[1] == 3 else "coordinates"


def _lacking(columns: str) -> InputError:
    return InputError(
        f"This layout needs the columns {columns} in the vertex table. "
        "Import the graphs with --vertices FILE."
    )


def pictures(network: Network, heading: str, page: Page, note: str = "") -> list[Picture]:
    """For the page: on a circle, and at the vertices' coordinates if they have any."""
    if not len(network.values):
        return []
    caption = f"Red edges are positive and blue negative; a vertex grows with its edges. {note}"
    order = "" if network.groups is None else f" Vertices are grouped by {network.groups.name}."
    circle = Picture(_on_circle(network), f"{heading} as a network", caption + order)

    layout = placed_layout(network.result, page)
    # A table may give the places of only one side of bipartite graphs.
    if layout is None or not len(_with_places(network, _places_for(network.result, layout)).values):
        return [circle]
    where = "in a glass brain" if layout == "glass-brain" else "at its coordinates"
    return [circle, Picture(_at_places(network, layout), f"{heading} {where}", caption)]


# The layouts


def _on_circle(network: Network) -> Figure:
    """The vertices by name around a circle, in their groups, with the edges as curved chords."""
    n_vertices = network.result.sizes["vertex"]
    shown = np.arange(n_vertices)
    if n_vertices > _MOST_ON_CIRCLE:
        # Keep as many of the strongest edges as leave room to name both their ends.
        is_new_vertex = ~pd.Index(network.ends.ravel()).duplicated()
        vertices_so_far = np.cumsum(is_new_vertex)[1::2]
        network = network.only(vertices_so_far <= _MOST_ON_CIRCLE)
        shown = network.linked
    shown, sizes = style.by_group(shown, network.groups)
    most_letters = 20
    if network.result.attrs.get("bipartite"):
        shown, sizes = _by_side_and_group(network, shown)
        most_letters += len(sides.name_of(sides.RIGHT, ""))

    # An empty slot follows each group. Slots run anticlockwise from the top, so that a left
    # hemisphere is on the left.
    slots = np.arange(len(shown)) + np.repeat(np.arange(len(sizes)), sizes)
    angles = np.pi / 2 + 2 * np.pi * (slots + 1) / (len(shown) + len(sizes))
    points = np.zeros((n_vertices, 2))
    points[shown] = np.column_stack([np.cos(angles), np.sin(angles)])

    # Placed by hand: a layout engine would measure every name, which takes most of the time.
    names = [
        style.label(name, most_letters) for name in schema.vertex_names(network.result).iloc[shown]
    ]
    name_inches = _LETTER_INCHES * max(map(len, names), default=0)
    reach = 1.1 / (1 - name_inches / 2.65)  # the panel reaches 2.65 inches from its centre
    figure = Figure((5.4, 6.4), dpi=150)
    ax = figure.add_axes((0.01, 0.14, 0.98, 0.83), xlim=(-reach, reach), ylim=(-reach, reach))
    ax.set_aspect("equal")
    ax.set_axis_off()
    ax.add_patch(Circle((0, 0), 1, fill=False, color="#E3E6EA", linewidth=0.6))
    _draw_edges(ax, network, points, bend=0.7)
    _draw_vertices(ax, network, points, shown)
    for name, (x, y), angle in zip(names, 1.06 * points[shown], np.degrees(angles), strict=True):
        text = ax.text(x, y, name, fontsize=7, rotation=angle, rotation_mode="anchor", va="center")
        if x < -1e-9:  # or the names on the left would be upside down
            text.set(rotation=angle + 180, horizontalalignment="right")

    figure.text(0.01, 0.99, _title(network), fontsize=9, va="top")
    bar = figure.add_axes((0.2, 0.058, 0.6, 0.013))
    style.color_bar(figure, _scale(network), None, network.units, cax=bar, orientation="horizontal")
    _group_key(figure, network, shown, loc="lower center", bbox_to_anchor=(0.5, 0.066), ncols=4)
    style.side_key(figure, network.result, loc="upper right", bbox_to_anchor=(1, 0.97))
    return figure


def _by_side_and_group(network: Network, shown: np.ndarray) -> style.Grouping:
    """The left vertices in their groups, and then the right ones."""
    is_left = schema.is_left(network.result)[shown]
    left, right = (style.by_group(shown[mask], network.groups) for mask in (is_left, ~is_left))
    return style.Grouping(
        np.append(left.vertices, right.vertices), pd.concat([left.sizes, right.sizes])
    )


def _at_places(network: Network, layout: Layout) -> Figure:
    """The vertices at their coordinates, with the edges as straight lines."""
    places = _places_for(network.result, layout)
    network = _with_places(network, places)
    drawn = stage(network.result, layout, focus=network.linked)
    strengths = network.strengths
    strongest = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
    for ax, points in drawn.views:
        _draw_edges(ax, network, points, bend=0)
        _draw_vertices(ax, network, points, network.linked)
        name_vertices(ax, network.result, points, strongest, drawn.most_named)
    drawn.finish(_title(network), _scale(network), network.units)
    in_brain = layout == "glass-brain"
    place = (
        {"loc": "lower center", "ncols": 8}
        if in_brain
        else {"loc": "outside lower center", "ncols": 4}
    )
    _group_key(drawn.figure, network, network.linked, **place)
    style.side_key(drawn.figure, network.result, loc="upper right", ncols=2)
    return drawn.figure


class Stage(NamedTuple):
    """Empty views of the vertices' coordinates: one of two axes, or three of three."""

    figure: Figure
    views: list[tuple[Axes, np.ndarray]]  # each with the vertices' points (vertex, 2)
    bar: Axes | None = None  # for the key to the colours, in a figure that is laid out by hand

    @property
    def most_named(self) -> int:
        return _MOST_NAMED if len(self.views) == 1 else _MOST_NAMED // 2

    def finish(self, title: str, scale: ScalarMappable, units: str) -> None:
        self.figure.suptitle(title, fontsize=9, x=0.01, ha="left")
        place: dict[str, Any] = {} if self.bar is None else {"cax": self.bar}
        style.color_bar(self.figure, scale, [ax for ax, _ in self.views], units, **place)


def stage(result: xr.Dataset, layout: Layout, focus: np.ndarray | None = None) -> Stage:
    """A map shows only the area around the vertices at the positions `focus`, if that is given."""
    places = _places_for(result, layout)
    if layout == "glass-brain":
        return _glass_brain(places)
    if places.shape[1] == 3:
        views = list(_VIEWS.values())
        figure, axes = style.panels(3, width=3.6, height=4.0)
    else:
        views = [[0, 1]]
        figure, axes = style.panels(1, width=5.8, height=5.6)
    known = places.dropna().to_numpy()
    extents = np.ptp(known, axis=0)
    widths = [extents[across] or 1 for across, _ in views]  # so that the views have one scale
    axes[0].get_gridspec().set_width_ratios(widths)  # type: ignore[union-attr]

    background = known[style.thinned(len(known))]
    for ax, view in zip(axes, views, strict=True):
        x, y = background[:, view].T
        ax.plot(x, y, ".", ms=2.5, color="#C9CED4", zorder=0, rasterized=len(x) > 1000)
        across, up = places.columns[view]
        ax.set(xlabel=style.label(across).rstrip("_"), ylabel=style.label(up).rstrip("_"))
        ax.set_aspect(1)
        if re.search(_LATITUDE, str(up).lower()):
            _as_map(ax, known if focus is None else places.to_numpy()[focus])
    points = [places.to_numpy()[:, view] for view in views]
    return Stage(figure, list(zip(axes, points, strict=True)))


def _places_for(result: xr.Dataset, layout: Layout) -> pd.DataFrame:
    if layout not in ("coordinates", "glass-brain"):
        raise InputError(f"'layout' cannot be {layout!r}: give circle, coordinates or glass-brain.")
    places = coordinates(result)
    if layout == "glass-brain" and (places is None or places.shape[1] < 3):
        raise _lacking("x, y and z")
    if places is None:
        raise _lacking("x, y and z, or longitude and latitude")
    return places


def _as_map(ax: Axes, points: np.ndarray) -> None:
    """Show the area around the `points`, with degrees of longitude as short as they are there."""
    ax.set(xlabel="longitude (degrees east)", ylabel="latitude (degrees north)")
    if len(points):
        margin = 0.12 * np.ptp(points, axis=0).max() or 1
        west, south = points.min(axis=0) - margin
        east, north = points.max(axis=0) + margin
        ax.set(xlim=(west, east), ylim=(south, north))
        ax.set_aspect(1 / max(np.cos(np.radians(south + north) / 2), 0.2))


def _glass_brain(places: pd.DataFrame) -> Stage:
    """Three views inside a brain's outline, for `places` (vertex, 3) in millimetres."""
    require_extra("nilearn", "brain", "A glass brain")
    from nilearn.plotting import plot_glass_brain  # optional, and slow to import

    figure = Figure((10.4, 3.9), dpi=150)
    # The outline is nilearn's. Its views are in millimetres, so our points go on as they are.
    brain = plot_glass_brain(
        None, display_mode="ortho", figure=figure, axes=(0, 0.13, 0.88, 0.8), colorbar=False
    )
    views = []
    for axis, view in _VIEWS.items():
        ax = brain.axes[axis].ax
        ax.set_autoscale_on(False)
        views.append((ax, places.to_numpy()[:, view]))
    return Stage(figure, views, figure.add_axes((0.9, 0.15, 0.01, 0.7)))


def _with_places(network: Network, places: pd.DataFrame) -> Network:
    """Without the edges at vertices whose place is missing."""
    has_place = places.notna().all(axis=1).to_numpy()
    drawable = has_place[network.ends].all(axis=1)
    if drawable.all():
        return network
    chosen_from = f"{network.chosen_from} that have coordinates"
    return replace(network.only(drawable), chosen_from=chosen_from)


# What the layouts share. `points` is (vertex, 2): where each of the result's vertices is drawn.


def _title(network: Network) -> str:
    n_edges = len(network.values)
    strongest = "the strongest of the" if n_edges == 1 else f"the {n_edges} strongest"
    return f"{style.label(network.title, 36)}: {strongest} {network.chosen_from}"


def _scale(network: Network) -> ScalarMappable:
    top = np.abs(network.values).max(initial=0) or 1
    return ScalarMappable(Normalize(-top, top), _EDGE_COLORS)


def _draw_edges(ax: Axes, network: Network, points: np.ndarray, bend: float) -> None:
    """Quadratic Bézier curves, whose control points `bend` that share towards the origin."""
    network = network.only(slice(None, None, -1))  # the strongest are drawn last, on top
    start = points[network.rows]
    end = points[network.cols]
    lengths = np.linalg.norm(end - start, axis=1, keepdims=True)
    control = (start + end) / 2 * (1 - bend * lengths.clip(max=1))  # short edges bend less

    def along(t: float) -> np.ndarray:
        return (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end

    curves = np.stack([along(t) for t in np.linspace(0, 1, 15 if bend else 2)], axis=1)
    scale = _scale(network)
    colors = scale.to_rgba(network.values)
    widths = 0.5 + 1.2 * np.abs(network.values) / scale.get_clim()[1]
    ax.add_collection(LineCollection(list(curves), colors=colors, linewidths=widths, alpha=0.8))
    if network.result.attrs.get("directed") and len(network.values):
        t = 0.8  # arrowheads stop short of the vertex, where they would hide each other
        tangents = (1 - t) * (control - start) + t * (end - control)
        _draw_arrowheads(ax, along(t), tangents, colors)


def _draw_arrowheads(ax: Axes, tips: np.ndarray, tangents: np.ndarray, colors: Any) -> None:
    directions = tangents / np.linalg.norm(tangents, axis=1, keepdims=True).clip(min=1e-300)
    head: dict[str, Any] = {"headwidth": 6, "headlength": 9, "headaxislength": 8}
    size: dict[str, Any] = {"units": "inches", "width": 0.011, "scale": 10, "pivot": "tip"}
    ax.quiver(*tips.T, *directions.T, color=colors, angles="xy", zorder=2, **head, **size)


def _draw_vertices(ax: Axes, network: Network, points: np.ndarray, shown: np.ndarray) -> None:
    colors = np.array(["#444444"])
    if network.groups is not None:
        classes, palette = style.colored_classes(network.groups)
        colors = palette[classes.codes[shown]]
    sizes = 14 + 70 * network.strengths[shown]
    x, y = points[shown].T
    dots = ax.scatter(x, y, sizes, colors, edgecolors="white", linewidths=0.5, zorder=3)
    style.mark_sides(dots, network.result, shown)


def name_vertices(
    ax: Axes, result: xr.Dataset, points: np.ndarray, strongest: np.ndarray, most: int
) -> None:
    """Name the first of the `strongest`, but for those whose names would cover another's."""
    names = schema.vertex_names(result).to_numpy()
    strongest = strongest[np.isfinite(points[strongest]).all(axis=1)]
    low, high = np.sort([ax.get_xlim(), ax.get_ylim()]).T
    panel_inches = np.multiply(ax.get_position().size, ax.figure.bbox.size) / ax.figure.dpi
    paper = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.6}

    covered: list[Bbox] = []  # in inches
    for vertex in strongest[: 3 * most]:
        name = style.label(names[vertex], 22)
        width = 1.3 * _LETTER_INCHES * len(name)
        place = (points[vertex] - low) / (high - low)  # from 0 to 1, across and up the panel
        x, y = place * panel_inches
        # At the sides of the panel a name runs inwards.
        if place[0] < 1 / 3:
            alignment, left = "left", x
        elif place[0] < 2 / 3:
            alignment, left = "center", x - width / 2
        else:
            alignment, left = "right", x - width
        box = Bbox.from_bounds(left, y, width, 0.16)
        if len(covered) < most and not box.count_overlaps(covered):
            covered.append(box)
            text = ax.annotate(name, tuple(points[vertex]), (0, 6), textcoords="offset points")
            text.set(fontsize=7, horizontalalignment=alignment, bbox=paper, in_layout=False)


def _group_key(figure: Figure, network: Network, shown: np.ndarray, **place: Any) -> None:
    """A legend of the `shown` vertices' groups. `place` is passed on to `Figure.legend`."""
    if network.groups is None or not len(shown):
        return
    classes, colors = style.colored_classes(network.groups)
    used = np.unique(classes.codes[shown])
    figure.legend(
        [Line2D([], [], color=color, marker="o", ms=5, linestyle="") for color in colors[used]],
        [style.label(name, 18) for name in classes.categories[used]],
        title=style.label(network.groups.name),
        title_fontsize=8,
        fontsize=7.5,
        labelspacing=0.25,
        handletextpad=0,
        frameon=False,
        **place,
    )
