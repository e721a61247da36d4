"""A pattern's strongest edges, drawn on a circle or at the vertices' coordinates."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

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

from jointembed import schema
from jointembed.errors import InputError, require_extra
from jointembed.models.pattern import Pattern
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture

Layout = Literal["circle", "coordinates", "glass-brain"]
MOST_EDGES = 120
_MOST_OF_PATTERN = 60  # its strongest edges crowd among a few vertices
_MOST_ON_CIRCLE = 56  # so that every name can be read
_MOST_NAMED = 12  # at coordinates
_LETTER = 0.056  # inches, in a name
# The matrices' blue and red, with grey in the middle, where a white line would vanish.
_EDGE_COLORS = LinearSegmentedColormap.from_list("edges", ["#2166AC", "#C4C4C4", "#B2182B"])
_LONGITUDE, _LATITUDE = "lon|long|longitude|lng", "lat|latitude"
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
    chosen_from: str = "edges"

    @classmethod
    def of(cls, result: xr.Dataset, pattern: Pattern, units: str, title: str) -> "Network":
        rows, cols, values = pattern.top_edges(_MOST_OF_PATTERN)
        # Pairs that are 0 but for rounding are no edges.
        kept = np.abs(values) > 1e-6 * np.abs(values).max(initial=0)
        return cls(result, rows[kept], cols[kept], values[kept], units, title)

    def first(self, count: int) -> "Network":
        return replace(
            self, rows=self.rows[:count], cols=self.cols[:count], values=self.values[:count]
        )

    @cached_property
    def groups(self) -> pd.Series | None:
        return style.groups_of(self.result)

    @property
    def ends(self) -> np.ndarray:
        """(edge, 2)"""
        return np.column_stack([self.rows, self.cols])

    @property
    def strengths(self) -> np.ndarray:
        """(vertex,): the sizes of its edges, added up, as a share of the largest."""
        sizes = np.abs(self.values).repeat(2)
        sums = np.bincount(self.ends.ravel(), sizes, self.result.sizes["vertex"])
        return sums / (sums.max() or 1)


def coordinates(result: xr.Dataset) -> pd.DataFrame | None:
    """The vertex table's x, y and z; or else longitude and latitude; or else x and y."""
    numbers = schema.labels(result, "vertex").select_dtypes("number")
    names = {re.sub(r"[\W_]", "", str(name)).lower(): name for name in numbers}
    for axes in ("xyz", (_LONGITUDE, _LATITUDE), "xy"):
        found = [
            next((names[k] for k in names if re.fullmatch(f"{_AFFIX}({axis}){_AFFIX}", k)), None)
            for axis in axes
        ]
        if None not in found:
            places = numbers[found].astype(float).replace([-np.inf, np.inf], np.nan)
            if len(places.dropna()):
                return places.mask(places.isna().any(axis=1), axis=0)
    return None


def plot(network: Network, layout: Layout) -> Figure:
    if layout == "circle":
        return _on_circle(network)
    if layout not in ("coordinates", "glass-brain"):
        raise InputError(f"'layout' cannot be {layout!r}: give circle, coordinates or glass-brain.")
    places = coordinates(network.result)
    if places is None or (layout == "glass-brain" and places.shape[1] < 3):
        others = ", or longitude and latitude" * (layout == "coordinates")
        raise InputError(
            f"This layout needs the columns x, y and z{others} in the vertex table. "
            "Import the graphs with --vertices FILE."
        )
    return (_at_coordinates if layout == "coordinates" else _in_glass_brain)(network, places)


def pictures(network: Network, heading: str, page: Page, note: str = "") -> list[Picture]:
    """On a circle, and at the vertices' coordinates if they have any."""
    if not len(network.values):
        return []
    groups, places = network.groups, coordinates(network.result)
    order = "" if groups is None else f" Vertices are grouped by {groups.name}."
    key = f"Red edges are positive and blue negative; a vertex grows with its edges. {note}"
    made = [Picture(plot(network, "circle"), f"{heading} as a network", key + order)]
    if places is not None and page.glass_brain and places.shape[1] == 3:
        made.append(Picture(plot(network, "glass-brain"), f"{heading} in a glass brain", key))
    elif places is not None:
        made.append(Picture(plot(network, "coordinates"), f"{heading} at its coordinates", key))
    return made


def _on_circle(network: Network) -> Figure:
    shown = np.arange(network.result.sizes["vertex"])
    if len(shown) > _MOST_ON_CIRCLE:  # as many edges as leave room to name both ends
        seen = np.cumsum(~pd.Index(network.ends.ravel()).duplicated())[1::2]
        network = network.first(int(np.sum(seen <= _MOST_ON_CIRCLE)))
        shown = np.unique(network.ends)
    shown, sizes = style.by_group(shown, network.groups)
    slots = np.arange(len(shown)) + np.repeat(np.arange(len(sizes)), sizes)  # a gap after a group
    # Anticlockwise from the top, so that a left hemisphere is on the left.
    angles = np.pi / 2 + 2 * np.pi * (slots + 1) / (len(shown) + len(sizes))
    points = np.zeros((network.result.sizes["vertex"], 2))
    points[shown] = np.column_stack([np.cos(angles), np.sin(angles)])

    # Placed by hand: a layout engine would measure every name, which takes most of the time.
    names = [style.label(name, 20) for name in schema.vertex_names(network.result).iloc[shown]]
    reach = 1.1 / (1 - _LETTER * max(map(len, names), default=0) / 2.65)
    figure = Figure((5.4, 6.4), dpi=150)
    ax = figure.add_axes((0.01, 0.14, 0.98, 0.83), xlim=(-reach, reach), ylim=(-reach, reach))
    ax.set_aspect("equal")
    ax.set_axis_off()
    ax.add_patch(Circle((0, 0), 1, fill=False, color="#E3E6EA", linewidth=0.6))
    _edges(ax, network, points, bend=0.7)
    _vertices(ax, network, points, shown)
    for name, (x, y), angle in zip(names, 1.06 * points[shown], np.degrees(angles), strict=True):
        left = x < -1e-9  # turned, so that no name is upside down
        turn = {"rotation": angle + 180 * left, "ha": "right" if left else "left", "va": "center"}
        ax.text(x, y, name, fontsize=7, rotation_mode="anchor", **turn)
    figure.text(0.01, 0.99, _title(network), fontsize=9, va="top")
    bar = figure.add_axes((0.2, 0.058, 0.6, 0.013))
    style.color_bar(figure, _scale(network), None, network.units, cax=bar, orientation="horizontal")
    _group_key(figure, network, shown, loc="lower center", bbox_to_anchor=(0.5, 0.066), ncols=4)
    return figure


def _at_coordinates(network: Network, places: pd.DataFrame) -> Figure:
    """Three coordinates are seen along each axis: for a brain, sagittal, coronal and axial."""
    views = [(1, 2), (0, 2), (0, 1)] if places.shape[1] == 3 else [(0, 1)]
    network, known = _placed(network, places)
    figure, axes = style.panels(len(views), 3, *((3.6, 4.0) if len(views) > 1 else (5.8, 5.6)))
    spans = np.ptp(places.to_numpy()[known], axis=0)
    widths = [spans[across] or 1 for across, _ in views]  # so that the views have one scale
    axes[0].get_gridspec().set_width_ratios(widths)  # type: ignore[union-attr]
    for ax, view in zip(axes, views, strict=True):
        points, (across, up) = places.to_numpy()[:, view], places.columns[list(view)]
        rest = points[known[style.thinned(len(known))]]
        ax.plot(*rest.T, ".", ms=2.5, color="#C9CED4", zorder=0, rasterized=len(rest) > 1000)
        _edges(ax, network, points, bend=0)
        _vertices(ax, network, points, np.unique(network.ends))
        ax.set(xlabel=style.label(across).rstrip("_"), ylabel=style.label(up).rstrip("_"))
        ax.set_aspect(1)
        if re.search(_LATITUDE, str(up).lower()):
            _as_map(ax, points[np.unique(network.ends)])
        _name_leaders(ax, network, points, _MOST_NAMED if len(views) == 1 else _MOST_NAMED // 2)
    figure.suptitle(_title(network), fontsize=9, x=0.01, ha="left")
    style.color_bar(figure, _scale(network), axes, network.units)
    _group_key(figure, network, np.unique(network.ends), loc="outside lower center", ncols=4)
    return figure


def _as_map(ax: Axes, drawn: np.ndarray) -> None:
    """Around the edges, with degrees of longitude as short as they are there."""
    ax.set(xlabel="longitude (degrees east)", ylabel="latitude (degrees north)")
    if len(drawn):
        margin = 0.12 * np.ptp(drawn, axis=0).max() or 1
        low, high = drawn.min(axis=0) - margin, drawn.max(axis=0) + margin
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        ax.set_aspect(1 / max(np.cos(np.radians(low[1] + high[1]) / 2), 0.2))


def _in_glass_brain(network: Network, places: pd.DataFrame) -> Figure:
    require_extra("nilearn", "brain", "A glass brain")
    from nilearn.plotting import plot_glass_brain

    network, _ = _placed(network, places)
    figure = Figure((10.4, 3.9), dpi=150)
    # The outline is nilearn's. Its views are in millimetres, so our edges go on as they are.
    brain = plot_glass_brain(
        None, display_mode="ortho", figure=figure, axes=(0, 0.13, 0.88, 0.8), colorbar=False
    )
    for axis, view in {"x": (1, 2), "y": (0, 2), "z": (0, 1)}.items():
        ax, points = brain.axes[axis].ax, places.to_numpy()[:, view]
        ax.set_autoscale_on(False)
        _edges(ax, network, points, bend=0)
        _vertices(ax, network, points, np.unique(network.ends))
        _name_leaders(ax, network, points, _MOST_NAMED // 2)
    figure.text(0.01, 0.98, _title(network), fontsize=9, va="top")
    bar = figure.add_axes((0.9, 0.15, 0.01, 0.7))
    style.color_bar(figure, _scale(network), None, network.units, cax=bar)
    _group_key(figure, network, np.unique(network.ends), loc="lower center", ncols=8)
    return figure


def _placed(network: Network, places: pd.DataFrame) -> tuple[Network, np.ndarray]:
    """Without the edges at vertices whose place is missing; and the other vertices."""
    known = places.notna().all(axis=1).to_numpy()
    kept = known[network.ends].all(axis=1)
    edges = {name: getattr(network, name)[kept] for name in ("rows", "cols", "values")}
    which = network.chosen_from + " that have coordinates" * (not kept.all())
    return replace(network, **edges, chosen_from=which), np.flatnonzero(known)


def _title(network: Network) -> str:
    count = len(network.values)
    which = (
        "the strongest of the " if count == 1 else f"the {count} strongest "
    ) + network.chosen_from
    return f"{style.label(network.title, 36)}: {which}"


def _scale(network: Network) -> ScalarMappable:
    top = np.abs(network.values).max(initial=0) or 1
    return ScalarMappable(Normalize(-top, top), _EDGE_COLORS)


def _edges(ax: Axes, network: Network, points: np.ndarray, bend: float) -> None:
    """Curves that `bend` towards the origin, with the strongest on top."""
    start, end = points[network.ends[::-1]].transpose(1, 0, 2)[:, :, None]
    values, scale = network.values[::-1], _scale(network)
    chords = np.linalg.norm(end - start, axis=2, keepdims=True)
    middle = (start + end) / 2 * (1 - bend * chords.clip(max=1))
    t = np.linspace(0, 1, 15 if bend else 2)[:, None]
    curves = (1 - t) ** 2 * start + 2 * t * (1 - t) * middle + t**2 * end
    colors, widths = scale.to_rgba(values), 0.5 + 1.2 * np.abs(values) / scale.get_clim()[1]
    ax.add_collection(LineCollection(list(curves), colors=colors, linewidths=widths, alpha=0.8))
    if network.result.attrs.get("directed") and len(values):
        # Arrowheads stop short of the vertex, where they would hide each other.
        at = 0.8
        tips = (1 - at) ** 2 * start + 2 * at * (1 - at) * middle + at**2 * end
        slopes = ((1 - at) * (middle - start) + at * (end - middle))[:, 0]
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True).clip(min=1e-300)
        head: dict[str, Any] = {"headwidth": 6, "headlength": 9, "headaxislength": 8}
        size: dict[str, Any] = {"units": "inches", "width": 0.011, "scale": 10, "pivot": "tip"}
        ax.quiver(*tips[:, 0].T, *slopes.T, color=colors, angles="xy", zorder=2, **head, **size)


def _vertices(ax: Axes, network: Network, points: np.ndarray, shown: np.ndarray) -> None:
    groups, colors = network.groups, np.array(["#444444"])
    if groups is not None:
        classes, palette = style.colored_classes(groups)
        colors = palette[classes.codes[shown]]
    sizes = 14 + 70 * network.strengths[shown]
    x, y = points[shown].T
    ax.scatter(x, y, sizes, colors, edgecolors="white", linewidths=0.5, zorder=3)


def _name_leaders(ax: Axes, network: Network, points: np.ndarray, most: int) -> None:
    """The strongest vertices, but for those whose names would cover another's."""
    names, strengths = schema.vertex_names(network.result).to_numpy(), network.strengths
    low, high = np.sort([ax.get_xlim(), ax.get_ylim()]).T
    inches = np.multiply(ax.get_position().size, ax.figure.bbox.size) / ax.figure.dpi
    taken: list[Bbox] = []
    for at in np.argsort(-strengths, kind="stable")[: min(3 * most, np.count_nonzero(strengths))]:
        name, place = style.label(names[at], 22), (points[at] - low) / (high - low)
        side, width = int(np.clip(3 * place[0], 0, 2)), 1.15 * _LETTER * len(name)
        x, y = place * inches
        box = Bbox.from_bounds(x - width * side / 2, y, width, 0.16)
        if len(taken) < most and not box.count_overlaps(taken):
            taken.append(box)
            paper = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.6}
            look: dict[str, Any] = {"fontsize": 7, "bbox": paper, "in_layout": False}
            look["ha"] = ("left", "center", "right")[side]  # inwards, at the sides
            ax.annotate(name, tuple(points[at]), (0, 6), textcoords="offset points", **look)


def _group_key(figure: Figure, network: Network, shown: np.ndarray, **place: Any) -> None:
    groups = network.groups
    if groups is None or not len(shown):
        return
    classes, colors = style.colored_classes(groups)
    used = np.unique(classes.codes[shown])
    marks = [Line2D([], [], color=each, marker="o", ms=5, linestyle="") for each in colors[used]]
    names = [style.label(name, 18) for name in classes.categories[used]]
    place |= {"title": style.label(groups.name), "title_fontsize": 8, "labelspacing": 0.25}
    figure.legend(marks, names, fontsize=7.5, frameon=False, handletextpad=0, **place)
