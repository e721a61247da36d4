"""What all plots share. They touch neither pyplot nor matplotlib's global settings."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from jointembed import schema
from jointembed.errors import InputError
from jointembed.models.pattern import Pattern
from jointembed.store.results import restored

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
GREY = "#9AA3AD"
MOST_PANELS = 12
MOST_POINTS = 4000
MOST_CELLS = 400  # along a matrix's side
_SHADES = 41  # the eye tells no more apart, and fewer compress better
MOST_NAMED_GROUPS = 16
_MOST_NAMED_VERTICES = 24
_SAMPLED = 200


def panels(
    count: int = 1, columns: int = 4, width: float = 4.6, height: float = 3.1
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each of this size in inches."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure = Figure((columns * width, rows * height), dpi=150, layout="constrained")
    axes = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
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
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(name))
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize=9, loc="left")


def name_ticks(ax: Axes, names: Iterable[Any]) -> None:
    """Names along the bottom, slanted if they would collide."""
    texts = [label(name, 16) for name in names]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    crowded = len(texts) * max(map(len, texts)) > 22
    ax.set_xticks(range(len(texts)), texts, **(slant if crowded else {}))


def name_sides(ax: Axes) -> None:
    """On the matrix of a directed graph."""
    ax.set(xlabel="target", ylabel="source")


def whole_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def time_axis(ax: Axes, times: pd.Series, most: int = 10) -> np.ndarray:
    """The times as positions along the bottom, which gets dates as its labels if they are dates."""
    if times.dtype.kind == "M":
        date_ticks(ax.xaxis, most)
    else:
        ax.locator_params("x", nbins=most)
    return as_positions(times)


def date_ticks(axis: Axis, most: int) -> None:
    locator = dates.AutoDateLocator(minticks=max(2, most // 3), maxticks=most + 3)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def as_positions(values: pd.Series) -> np.ndarray:
    return dates.date2num(values.to_numpy()) if values.dtype.kind == "M" else values.to_numpy(float)


def thinned(count: int) -> np.ndarray:
    """The positions of the points to draw, shuffled so that no class hides another."""
    return np.random.default_rng(0).permutation(count)[:MOST_POINTS]


def dots(count: int) -> dict[str, Any]:
    """How to scatter this many points."""
    many = count > 300
    size = float(np.clip(240 / np.sqrt(max(count, 1)), 4, 26))
    return {"s": size, "alpha": 0.6 if many else 0.85, "linewidths": 0, "rasterized": many}


def histogram(ax: Axes, values: np.ndarray, name: str, counted: str = "graphs") -> None:
    values = values[np.isfinite(values)].round(9)  # so that rounding errors get no bins
    if len(values):
        # Bins are whole steps wide, or counts would fall into them unevenly.
        step = min(np.diff(np.unique(values)), default=1)
        count = np.clip(2 * np.sqrt(len(values)), 5, 50)
        width = step * max(1, np.ceil(np.ptp(values) / count / step))
        edges = np.arange(values.min() - step / 2, values.max() + width, width)
        ax.hist(values, edges.tolist(), color=COLORS[0], rwidth=0.9)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel=name, ylabel=counted)


def strips(ax: Axes, values: pd.Series, heights: np.ndarray) -> None:
    """A jittered column of points for each class, with a line at its median."""
    classes, colors = colored_classes(values)
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(heights))
    ax.scatter(classes.codes + jitter, heights, c=colors[classes.codes], **dots(len(heights)))
    medians = pd.Series(heights).groupby(classes.codes).median()
    ax.hlines(medians, medians.index - 0.32, medians.index + 0.32, color="#333333", linewidth=1)
    name_ticks(ax, list(classes.categories))


def colored_classes(values: pd.Series) -> tuple[pd.Categorical, np.ndarray]:
    """The commonest classes, each with a colour; the others, and missing values, in grey."""
    common = values.value_counts().index[: len(COLORS)].sort_values()
    names = [f"{each:.10g}" if isinstance(each, float) else str(each) for each in common]
    codes, colors = common.get_indexer(values), list(COLORS[: len(common)])
    if (codes < 0).any():
        rest = "(other)" if values[codes < 0].notna().any() else "(missing)"
        names += [rest + " " * (rest in names)]
        codes, colors = np.where(codes < 0, len(common), codes), [*colors, GREY]
    return pd.Categorical.from_codes(codes, names), np.array(colors)


def heatmap(ax: Axes, matrix: np.ndarray, signed: bool = True) -> AxesImage:
    """The colours stop short of the extremes, so that a few hubs do not wash out the rest."""
    sizes = np.abs(matrix[np.isfinite(matrix) & (matrix != 0)])
    top = float(np.quantile(sizes, 0.99 if sizes.size > 400 else 1)) if sizes.size else 1.0
    colors, bottom = ("RdBu_r", -top) if signed else ("Blues", 0)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(True)
    return ax.imshow(
        matrix,
        cmap=colormaps[colors].resampled(_SHADES),
        vmin=bottom,
        vmax=top,
        interpolation="none",
    )


def color_bar(
    figure: Any, drawn: Any, axes: Any, name: str, dated: bool = False, **place: Any
) -> None:
    """`name` gives the units, with any of a user's words already through `label`."""
    low, high = drawn.get_clim()
    if isinstance(drawn, AxesImage):  # an arrow shows that the colours stop short
        cells = np.asarray(drawn.get_array())
        beyond = bool((cells < low).any()), bool((cells > high).any())
        place["extend"] = ("neither", "min", "max", "both")[beyond[0] + 2 * beyond[1]]
    if "cax" not in place:
        place |= {"ax": axes, "shrink": 0.8, "aspect": 25}
    bar = figure.colorbar(drawn, ticks=MaxNLocator(4), **place)
    if dated:
        date_ticks(bar.ax.yaxis, 5)
    bar.set_label(textwrap.fill(name, 80 if "orientation" in place else 44), fontsize=8)
    bar.ax.yaxis.offsetText.set_fontsize(7)
    bar.ax.tick_params(color=GREY, labelsize=7)
    bar.ax.spines[:].set_visible(False)


def own_color_bar(image: AxesImage, name: str) -> None:
    """Beside one panel, and as tall as it."""
    ax: Any = image.axes
    color_bar(ax.figure, image, None, name, cax=ax.inset_axes((1.04, 0, 0.045, 1)))


def legend(figure: Figure, handles: list, names: Iterable[Any], heading: str = "") -> None:
    texts = [label(name, 24) for name in names]
    place: dict[str, Any] = {"loc": "outside right upper", "frameon": False, "alignment": "left"}
    figure.legend(handles, texts, title=label(heading, 24), fontsize=8, title_fontsize=9, **place)


def holding(result: xr.Dataset, variable: str, made_by: str) -> xr.Dataset:
    """A result that has this variable, in its original order. Vertices keep the user's."""
    if not isinstance(result, xr.Dataset) or variable not in result.data_vars:
        raise InputError(f"This plot needs a Dataset that holds '{variable}', as from {made_by}.")
    return restored(result, keep="vertex")


def groups_of(result: xr.Dataset) -> pd.Series | None:
    vertices = schema.labels(result, "vertex")
    by = result.attrs.get("by")
    return vertices[by] if by in vertices else schema.vertex_groups(vertices, None)


def matrix_caption(result: xr.Dataset) -> str:
    caption, groups = "Red is positive and blue negative.", groups_of(result)
    if result.sizes["vertex"] > MOST_CELLS:
        caption += f" Up to {_SAMPLED} vertices are drawn, sampled by their weight."
    return caption if groups is None else f"{caption} Vertices are sorted by {groups.name}."


def draw_matrix(ax: Axes, pattern: Pattern, result: xr.Dataset, named: bool = True) -> AxesImage:
    """Of too many vertices a sample is drawn, by weight: averages would cancel, and hide hubs."""
    lengths = np.linalg.norm(pattern.positions, axis=1)
    shown = np.arange(len(lengths))
    if len(shown) > MOST_CELLS:
        running = np.cumsum(lengths)
        steps = (np.arange(_SAMPLED) + 0.5) / _SAMPLED * running[-1]
        shown = np.unique(np.searchsorted(running, steps))
    shown, sizes = by_group(shown, groups_of(result))
    image = heatmap(ax, pattern.among(shown))
    names = schema.vertex_names(result).iloc[shown] if named else None
    name_matrix(ax, names, sizes, pattern.directed)
    return image


def by_group(vertices: np.ndarray, groups: pd.Series | None) -> tuple[np.ndarray, pd.Series]:
    """These positions, group by group; and how many each group has."""
    if groups is None:
        return vertices, pd.Series([len(vertices)])
    codes, names = pd.factorize(groups.iloc[vertices].fillna("(missing)"), sort=True)
    sizes = pd.Series(np.bincount(codes), names, name=groups.name)
    return vertices[np.argsort(codes, kind="stable")], sizes


def name_matrix(ax: Axes, names: pd.Series | None, sizes: pd.Series, directed: bool) -> None:
    """Rule a matrix by the groups of `by_group`, and name its vertices or else its groups.

    Without `names` it is only ruled, as when the panel to its left has them.
    """
    ends, order = sizes.cumsum() - 0.5, f", by {label(sizes.name, 18)}" * (sizes.name is not None)
    if len(sizes) <= 2 * MOST_NAMED_GROUPS:
        for rule in (ax.hlines, ax.vlines):
            rule(ends.iloc[:-1], -0.5, ends.iloc[-1], color="#333333", linewidth=0.5)
    ax.set_xlabel(("target" if directed else "vertex") + order)
    if names is None:
        return
    ax.set_ylabel("source" if directed else "vertex")
    ax.tick_params(length=0, labelsize=7)
    if len(names) <= _MOST_NAMED_VERTICES:
        size = min(7, 130 / len(names))
        ax.set_yticks(range(len(names)), [label(name, 18) for name in names], fontsize=size)
    elif sizes.name is not None:
        centres, kept = (ends - sizes / 2).to_numpy(), list[int]()
        for at in np.argsort(-sizes.to_numpy(), kind="stable"):  # small groups give way
            if all(abs(centres[at] - centres[other]) > len(names) / 20 for other in kept):
                kept.append(at)
        ax.set_yticks(centres[kept], [label(name, 18) for name in sizes.index[kept]])
    else:
        some = np.linspace(0, len(names) - 1, 6).astype(int)
        ax.set_yticks(some, [label(name, 18) for name in names.iloc[some]])
