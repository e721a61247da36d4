"""What all plots share. They touch neither pyplot nor matplotlib's global settings."""

import math
import re
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.ticker import MaxNLocator

from jointembed import schema
from jointembed.errors import InputError
from jointembed.graphs.recorded import recorded_space
from jointembed.graphs.space import PairSpace
from jointembed.models.pattern import Pattern
from jointembed.reports.wording import side_words
from jointembed.store.results import restored

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
GREY = "#9AA3AD"
_INK = "#333333"
_SIDE_MARKERS = {"left vertex": "o", "right vertex": "s"}

# As these grow a figure shows more of the data, and is heavier and slower to draw.
MOST_PANELS = 12
MOST_POINTS = 4000
MOST_CELLS = 400  # along a matrix's side
_SAMPLED_VERTICES = 200  # of a matrix that has more than `MOST_CELLS`
_MOST_VECTOR_POINTS = 300  # more are drawn as one image
_SHADES = 41  # the eye tells no more apart, and fewer compress better

# As these grow more is named, until the names collide.
MOST_NAMED_GROUPS = 16
_MOST_NAMED_VERTICES = 24
_MOST_UPRIGHT_LETTERS = 22  # in all the names along a panel's bottom


class Classes(NamedTuple):
    values: pd.Categorical  # each item's class
    colors: np.ndarray  # (class,)


class Grouping(NamedTuple):
    vertices: np.ndarray  # positions, group by group
    sizes: pd.Series  # by group, and named after the column that has the groups


def holding(result: xr.Dataset, variable: str, made_by: str) -> xr.Dataset:
    """A plot's argument, checked to have this variable and put back in its original order.

    Vertices keep the order that the user gave them, so that users can sort a matrix.
    """
    if not isinstance(result, xr.Dataset) or variable not in result.data_vars:
        raise InputError(f"This plot needs a Dataset that holds '{variable}', as from {made_by}.")
    return restored(result, keep="vertex")


# Panels, names and axes


def panels(
    count: int = 1, columns: int = 4, width: float = 4.6, height: float = 3.1
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each of this size in inches, in at most so many `columns`."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)  # so that the last row is as full as it can be
    figure = Figure((columns * width, rows * height), dpi=150)
    # With less room, a colour bar's name would seem to belong to the next panel.
    figure.set_layout_engine("constrained", wspace=0.05)
    axes = [figure.add_subplot(rows, columns, number) for number in range(1, count + 1)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[:].set_color(GREY)
        ax.tick_params(color=GREY, labelsize=8)
        ax.locator_params(nbins=5)
        for text in (ax.xaxis.label, ax.yaxis.label, ax.xaxis.offsetText, ax.yaxis.offsetText):
            text.set_fontsize(9)
    return figure, axes


def label(name: Any, most: int = 32) -> str:
    """A user's name, short enough to fit and never read as mathematics."""
    # Control characters, surrogates and non-characters would make an SVG file invalid.
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(name))
    if len(text) > most:
        half = most // 2
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.replace("$", r"\$")


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize=9, loc="left")


def legend(figure: Figure, handles: list, names: Iterable[Any], heading: str = "") -> None:
    figure.legend(
        handles,
        [label(name, 24) for name in names],
        title=label(heading, 24),
        fontsize=8,
        title_fontsize=9,
        loc="outside right upper",
        frameon=False,
        alignment="left",
    )


def name_ticks(ax: Axes, names: Iterable[Any]) -> None:
    """Names along the bottom, slanted if they would collide."""
    texts = [label(name, 16) for name in names]
    if len(texts) * max(map(len, texts)) > _MOST_UPRIGHT_LETTERS:
        ax.set_xticks(range(len(texts)), texts, rotation=40, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(range(len(texts)), texts)


def whole_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def time_axis(ax: Axes, times: pd.Series, most: int = 10) -> np.ndarray:
    """The times as positions along the bottom, which gets dates as its labels if they are dates."""
    if are_dates(times):
        date_ticks(ax.xaxis, most)
    else:
        ax.locator_params("x", nbins=most)
    return as_positions(times)


def date_ticks(axis: Axis, most: int) -> None:
    locator = dates.AutoDateLocator(minticks=max(2, most // 3), maxticks=most + 3)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def are_dates(values: pd.Series) -> bool:
    return values.dtype.kind == "M"


def as_positions(values: pd.Series) -> np.ndarray:
    """Numbers or dates, as the numbers at which matplotlib draws them."""
    return dates.date2num(values.to_numpy()) if are_dates(values) else values.to_numpy(float)


# Points and their distributions


def thinned(count: int) -> np.ndarray:
    """The positions of the points to draw, shuffled so that no class hides another."""
    return np.random.default_rng(0).permutation(count)[:MOST_POINTS]


def dots(count: int) -> dict[str, Any]:
    """The keywords of `scatter` for this many points: the more, the smaller and fainter."""
    many = count > _MOST_VECTOR_POINTS
    size = float(np.clip(240 / np.sqrt(max(count, 1)), 4, 26))
    return {"s": size, "alpha": 0.6 if many else 0.85, "linewidths": 0, "rasterized": many}


def mark_sides(points: PathCollection, result: xr.Dataset, shown: np.ndarray) -> None:
    """In bipartite graphs, make squares of the right vertices among the `points` of the `shown`."""
    if not result.attrs.get("bipartite"):
        return
    markers = map(MarkerStyle, _SIDE_MARKERS.values())
    left, right = (marker.get_path().transformed(marker.get_transform()) for marker in markers)
    points.set_paths([left if is_left else right for is_left in schema.is_left(result)[shown]])


def side_key(figure: Figure, result: xr.Dataset, **place: Any) -> None:
    """The legend of `mark_sides`. `place` is passed on to `Figure.legend`."""
    if not result.attrs.get("bipartite"):
        return
    look: dict[str, Any] = {"color": _INK, "markersize": 5, "linestyle": ""}
    marks = [Line2D([], [], marker=marker, **look) for marker in _SIDE_MARKERS.values()]
    figure.legend(marks, _SIDE_MARKERS, fontsize=7.5, handletextpad=0, frameon=False, **place)


def histogram(ax: Axes, values: np.ndarray, name: str, counted: str = "graphs") -> None:
    values = values[np.isfinite(values)].round(9)  # so that rounding errors get no bins
    if len(values):
        # A bin is a whole number of the smallest gaps wide, or counts would fill bins unevenly.
        gap = min(np.diff(np.unique(values)), default=1)
        n_bins = np.clip(2 * np.sqrt(len(values)), 5, 50)
        width = gap * max(1, np.ceil(np.ptp(values) / n_bins / gap))
        edges = np.arange(values.min() - gap / 2, values.max() + width, width)
        ax.hist(values, edges.tolist(), color=COLORS[0], rwidth=0.9)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel=name, ylabel=counted)


def strips(ax: Axes, values: pd.Series, heights: np.ndarray) -> None:
    """A jittered column of points for each class, with a line at its median."""
    classes, colors = colored_classes(values)
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(heights))
    ax.scatter(classes.codes + jitter, heights, c=colors[classes.codes], **dots(len(heights)))
    medians = pd.Series(heights).groupby(classes.codes).median()
    ax.hlines(medians, medians.index - 0.32, medians.index + 0.32, color=_INK, linewidth=1)
    name_ticks(ax, list(classes.categories))


def colored_classes(values: pd.Series) -> Classes:
    """The commonest classes, each with a colour; the others, and missing values, in grey."""
    common = values.value_counts().index[: len(COLORS)].sort_values()
    names = [f"{value:.10g}" if isinstance(value, float) else str(value) for value in common]
    colors = list(COLORS[: len(common)])
    codes = common.get_indexer(values)
    is_rest = codes < 0
    if is_rest.any():
        rest = "(other)" if values[is_rest].notna().any() else "(missing)"
        if rest in names:
            rest += " "  # categories must differ, and a user's class has this very name
        names.append(rest)
        colors.append(GREY)
        codes = np.where(is_rest, len(common), codes)
    return Classes(pd.Categorical.from_codes(codes, names), np.array(colors))


# Matrices


def heatmap(ax: Axes, matrix: np.ndarray, signed: bool = True) -> AxesImage:
    """In a large matrix the colours stop short of the extremes, or hubs would wash out the rest."""
    sizes = np.abs(matrix[np.isfinite(matrix) & (matrix != 0)])
    if sizes.size > 400:
        top = float(np.quantile(sizes, 0.99))
    elif sizes.size:
        top = float(sizes.max())
    else:
        top = 1.0
    colormap = colormaps["RdBu_r" if signed else "Blues"].resampled(_SHADES)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(True)
    bottom = -top if signed else 0
    ax.set_box_aspect(1)  # a long and thin matrix fills its panel too
    return ax.imshow(
        matrix, cmap=colormap, vmin=bottom, vmax=top, interpolation="none", aspect="auto"
    )


def color_bar(
    figure: Any, drawn: Any, axes: Any, name: str, dated: bool = False, **place: Any
) -> None:
    """The key to the colours of what was `drawn`: beside the `axes`, unless `place` has a `cax`.

    `name` gives the units, with any of a user's words already through `label`.
    """
    if isinstance(drawn, AxesImage):
        place["extend"] = _ends_exceeded(drawn)
    if "cax" not in place:
        place |= {"ax": axes, "shrink": 0.8, "aspect": 25}
    bar = figure.colorbar(drawn, ticks=MaxNLocator(4), **place)
    if dated:
        date_ticks(bar.ax.yaxis, 5)
    letters_in_line = 80 if place.get("orientation") == "horizontal" else 44
    bar.set_label(textwrap.fill(name, letters_in_line), fontsize=8)
    bar.ax.yaxis.offsetText.set_fontsize(7)
    bar.ax.tick_params(color=GREY, labelsize=7)
    bar.ax.spines[:].set_visible(False)


def _ends_exceeded(image: AxesImage) -> str:
    """The ends of a colour bar that get an arrow, to show that some cells lie beyond them."""
    low, high = image.get_clim()
    cells = np.asarray(image.get_array())
    below = (cells < low).any()
    above = (cells > high).any()
    if below:
        return "both" if above else "min"
    return "max" if above else "neither"


def own_color_bar(image: AxesImage, name: str) -> None:
    """Beside one panel, and as tall as it."""
    ax: Any = image.axes
    color_bar(ax.figure, image, None, name, cax=ax.inset_axes((1.04, 0, 0.045, 1)))


def groups_of(result: xr.Dataset) -> pd.Series | None:
    """Each vertex's group: by the result's `by`, or else by a column that looks like a grouping."""
    vertices = schema.labels(result, "vertex")
    by = result.attrs.get("by")
    bipartite = bool(result.attrs.get("bipartite"))
    if by in vertices and not bipartite:
        return vertices[by]
    return schema.vertex_groups(vertices, by if by in vertices else None, bipartite)


def by_group(vertices: np.ndarray, groups: pd.Series | None) -> Grouping:
    """These positions of vertices, sorted by group. Without `groups` they make one."""
    if groups is None:
        return Grouping(vertices, pd.Series([len(vertices)]))
    codes, names = pd.factorize(groups.iloc[vertices].fillna("(missing)"), sort=True)
    sizes = pd.Series(np.bincount(codes), names, name=groups.name)
    return Grouping(vertices[np.argsort(codes, kind="stable")], sizes)


def draw_matrix(ax: Axes, pattern: Pattern, result: xr.Dataset, named: bool = True) -> AxesImage:
    """A pattern over the result's vertices, which are sorted and ruled by group."""
    space, groups = pattern.space, groups_of(result)
    rows = by_group(_vertices_to_draw(pattern, space.row_vertices), groups)
    cols = by_group(_vertices_to_draw(pattern, space.col_vertices), groups)
    image = heatmap(ax, pattern.among(rows.vertices, cols.vertices))
    name_matrix(ax, schema.vertex_names(result), rows, cols, space, named)
    return image


def matrix_caption(result: xr.Dataset) -> str:
    """How to read what `draw_matrix` draws."""
    caption = "Red is positive and blue negative."
    if max(recorded_space(result).shape) > MOST_CELLS:
        caption += f" Up to {_SAMPLED_VERTICES} vertices are drawn, sampled by their weight."
    groups = groups_of(result)
    if groups is not None:
        caption += f" Vertices are sorted by {groups.name}."
    return caption


def _vertices_to_draw(pattern: Pattern, vertices: np.ndarray) -> np.ndarray:
    """All these, or of too many a systematic sample in proportion to their weight in the pattern.

    Averages over runs of vertices would cancel, and hide hubs.
    """
    if len(vertices) <= MOST_CELLS:
        return vertices
    cumulative = np.cumsum(np.linalg.norm(pattern.positions[vertices], axis=1))
    even_steps = (np.arange(_SAMPLED_VERTICES) + 0.5) / _SAMPLED_VERTICES * cumulative[-1]
    return vertices[np.unique(np.searchsorted(cumulative, even_steps))]


def name_matrix(
    ax: Axes,
    names: pd.Series,
    rows: Grouping,
    cols: Grouping,
    space: PairSpace,
    rows_named: bool = True,
) -> None:
    """Rule a matrix by group, and name its vertices or else its groups.

    `names` has one for every vertex. The rows need none where the panel to the left has them, and
    the columns get theirs only if they are other vertices than the rows.
    """
    for rule, along, across in ((ax.hlines, rows, cols), (ax.vlines, cols, rows)):
        if len(along.sizes) <= 2 * MOST_NAMED_GROUPS:
            group_ends = along.sizes.cumsum().iloc[:-1] - 0.5
            rule(group_ends, -0.5, len(across.vertices) - 0.5, color=_INK, linewidth=0.5)
    words = side_words(space)
    ax.set_xlabel(
        f"{words[-1]}, by {label(cols.sizes.name, 18)}" if _is_grouped(cols) else words[-1]
    )
    ax.tick_params(length=0, labelsize=7)
    if space.bipartite:
        _name_axis(ax.xaxis, names, cols, rotation=90)
    if rows_named:
        ax.set_ylabel(words[0])
        _name_axis(ax.yaxis, names, rows)


def _is_grouped(shown: Grouping) -> bool:
    return len(shown.sizes) > 1


def _name_axis(axis: Axis, all_names: pd.Series, shown: Grouping, **text: Any) -> None:
    names, sizes = all_names.iloc[shown.vertices], shown.sizes
    if len(names) <= _MOST_NAMED_VERTICES:
        font_size = min(7, 130 / len(names))
        labels = [label(name, 18) for name in names]
        axis.set_ticks(range(len(names)), labels, fontsize=font_size, **text)
    elif _is_grouped(shown):
        centres = (sizes.cumsum() - 0.5 - sizes / 2).to_numpy()
        named = _groups_with_room(centres, sizes.to_numpy(), least_gap=len(names) / 20)
        axis.set_ticks(centres[named], [label(name, 18) for name in sizes.index[named]], **text)
    else:
        some = np.linspace(0, len(names) - 1, 6).astype(int)
        axis.set_ticks(some, [label(name, 18) for name in names.iloc[some]], **text)


def _groups_with_room(centres: np.ndarray, sizes: np.ndarray, least_gap: float) -> list[int]:
    """The groups whose names fit. Where two are too close, the smaller gives way."""
    named: list[int] = []
    for group in np.argsort(-sizes, kind="stable"):
        if all(abs(centres[group] - centres[other]) > least_gap for other in named):
            named.append(group)
    return named
