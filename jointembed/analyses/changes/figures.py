"""The timeline of a series."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jointembed.analyses.changes import labels
from jointembed.reports import style

_EMPTY_COLOR = "#E3E6EA"
_INTERVAL_COLOR = "#FBE9C6"
_FLAG_COLOR = style.COLORS[1]
_CHANGE_LINE: dict[str, Any] = {"color": "#222222", "linewidth": 1.1}
_MOST_NAMED_REGIMES = 12  # the numbers of more would collide
_MOST_DATED_ANOMALIES = 8
_DATE_WIDTH = 0.075  # the share of the axis that a date takes up
_VERTEX_MARKS = {"busier vertex": ("^", _FLAG_COLOR), "quieter vertex": ("v", style.COLORS[0])}


def plot_timeline(changes: xr.Dataset) -> Figure:
    """Volume, anomaly scores and the unusual vertices over time, with the regimes.

    Parameters
    ----------
    changes : xarray.Dataset
        A result of `changes`. If that was given a fit, its loadings are shown too.

    Returns
    -------
    matplotlib.figure.Figure
        Two to four panels on one axis of time.

    Examples
    --------
    >>> je.plot_timeline(je.changes(graphs)).savefig("timeline.png")
    """
    result = style.holding(changes, "anomaly_score", "changes")
    drawings = [_draw_volume, _draw_anomaly_scores]
    if "scaled_loadings" in result:
        drawings.insert(1, _draw_loadings)
    if "vertex_anomaly" in result and result["vertex_anomaly"].any():
        drawings.append(_draw_vertices)
    figure, axes = style.panels(len(drawings), columns=1, width=10, height=2)
    bottom = axes[-1]
    bin_edges = _bin_edges(result, bottom)
    for draw, ax in zip(drawings, axes, strict=True):
        draw(ax, bin_edges, result)

    regime_starts = bin_edges[:-1][result["change"].values]
    for ax in axes[1:]:
        _rule(ax, regime_starts)
        _shade(ax, bin_edges, _uncertain_stretches(result), _INTERVAL_COLOR)
    if 0 < len(regime_starts) < _MOST_NAMED_REGIMES:
        _name_regimes(axes[1], [bin_edges[0], *regime_starts])
    for ax in axes:
        _shade(ax, bin_edges, labels.stretches(result["empty"].values), _EMPTY_COLOR)

    for ax in axes[:-1]:
        ax.sharex(bottom)
        ax.tick_params(labelbottom=False)
        ax.xaxis.offsetText.set_visible(False)
    bottom.set_xlim(bin_edges[0], bin_edges[-1])
    _legend(figure, result)
    return figure


def _bin_edges(result: xr.Dataset, ax: Axes) -> np.ndarray:
    """Where each graph's bin starts, and the last one ends, on an axis that this labels."""
    times = labels.times_of(result)
    if times is None:
        style.whole_ticks(ax)
        ax.set_xlabel("position in the series, from 0")
        return np.arange(result.sizes["graph"] + 1) - 0.5
    starts = style.time_axis(ax, times)
    ax.set_xlabel(str(times.name))
    return np.append(starts, starts[-1] + np.median(np.diff(starts)))


def _uncertain_stretches(result: xr.Dataset) -> np.ndarray:
    """(stretch, 2): the first and last of the graphs that may belong to either of two regimes."""
    if "event_earliest" not in result:
        return np.empty((0, 2), int)
    positions = result.indexes["graph"].get_indexer
    earliest, latest = (positions(result[name]) for name in ("event_earliest", "event_latest"))
    return np.column_stack([earliest, latest - 1])[earliest < latest]


def _shade(ax: Axes, bin_edges: np.ndarray, stretches: np.ndarray, color: str) -> None:
    spans = [
        (bin_edges[first], bin_edges[last + 1] - bin_edges[first]) for first, last in stretches
    ]
    ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), color=color, zorder=0)


def _centres(bin_edges: np.ndarray) -> np.ndarray:
    return (bin_edges[:-1] + bin_edges[1:]) / 2


def _draw_volume(ax: Axes, bin_edges: np.ndarray, result: xr.Dataset) -> None:
    volumes = result["volume"].values
    ax.stairs(volumes, bin_edges, fill=True, color=style.COLORS[0], alpha=0.7, rasterized=True)
    _flag(ax, _centres(bin_edges), volumes, result["volume_anomaly"].values)
    _rule(ax, bin_edges[:-1][result["volume_change"].values], linestyle=":")
    ax.set_ylabel("volume")


def _draw_loadings(ax: Axes, bin_edges: np.ndarray, result: xr.Dataset) -> None:
    """A row of colours for each component, about its median and on its own scale."""
    loadings = result["scaled_loadings"][:, : style.MOST_PANELS]
    centred = loadings.values - np.nanmedian(loadings, axis=0)
    # The scale stops short of the extremes, so that one odd snapshot does not wash out its row.
    shades = centred / np.nanquantile(np.abs(centred), 0.95, axis=0).clip(min=1e-300)
    row_edges = np.arange(loadings.sizes["component"] + 1) - 0.5
    mesh = ax.pcolormesh(
        bin_edges, row_edges, shades.T, cmap="RdBu_r", vmin=-1.3, vmax=1.3, rasterized=True
    )
    bar = ax.inset_axes((1.01, 0, 0.012, 1))
    style.color_bar(ax.figure, mesh, None, "loading (1 = 95th percentile)", cax=bar)
    ax.set_yticks(_centres(row_edges), map(str, loadings["component"].values))
    ax.set(ylabel="component", ylim=(row_edges[-1], row_edges[0]))


def _draw_anomaly_scores(ax: Axes, bin_edges: np.ndarray, result: xr.Dataset) -> None:
    scores = np.where(result["empty"], np.nan, result["anomaly_score"])
    ax.scatter(_centres(bin_edges), scores, color=style.COLORS[0], **style.dots(len(scores)))
    ax.axhline(float(result["anomaly_threshold"]), color=_FLAG_COLOR, linewidth=0.7, linestyle="--")
    _flag(ax, _centres(bin_edges), scores, result["anomaly"].values)
    ax.set_ylabel("anomaly score (z)")
    ax.margins(y=0.15)

    # The strongest get their dates, where there is room.
    when, x = labels.time_labels(result), _centres(bin_edges)
    shares = (x - bin_edges[0]) / np.ptp(bin_edges)
    flagged = np.flatnonzero(result["anomaly"].values)
    dated: list[int] = []
    for position in flagged[np.argsort(-scores[flagged])]:
        room = _DATE_WIDTH * len(when[position]) / len("2020-12-31")
        is_clear = (np.abs(shares[dated] - shares[position]) > room).all()
        if is_clear and len(dated) < _MOST_DATED_ANOMALIES:
            dated.append(position)
            side = np.clip(shares[position], room / 2, 1 - room / 2)
            place = bin_edges[0] + side * np.ptp(bin_edges), scores[position]
            ax.annotate(
                when[position], place, (0, 5), textcoords="offset points", ha="center", fontsize=7
            )


def _draw_vertices(ax: Axes, bin_edges: np.ndarray, result: xr.Dataset) -> None:
    """A row for each of the most unusual vertices, with its flags, or else its highest score."""
    flags = labels.unusual_vertices(result)
    names = pd.Index(flags["vertex"].unique()[: labels.NAMED_VERTICES])
    n_vertices = flags["vertex"].nunique()
    flags = flags[flags["vertex"].isin(names)]
    parts = flags[flags["shift"] > 0], flags[flags["shift"] <= 0]
    for part, (marker, color) in zip(parts, _VERTEX_MARKS.values(), strict=True):
        x, rows = _centres(bin_edges)[part["position"]], names.get_indexer(part["vertex"])
        faces = np.where(part["flagged"], color, "white")
        ax.scatter(x, rows, 28, faces, marker=marker, edgecolors=color, zorder=3, clip_on=False)
    ax.set_yticks(range(len(names)), [style.label(name) for name in names], fontsize=7)
    ax.grid(axis="y", color=_EMPTY_COLOR, linewidth=0.6)
    which = "vertices" if len(names) == n_vertices else f"{len(names)} of {n_vertices:,} vertices"
    ax.set(ylabel=which, ylim=(len(names) - 0.5, -0.5))


def _name_regimes(ax: Axes, starts: list[float]) -> None:
    for number, start in enumerate(starts, 1):
        name = "regime 1" if number == 1 else str(number)
        ax.text(start, 1.01, name, transform=ax.get_xaxis_transform(), va="bottom", fontsize=8)


def _flag(ax: Axes, x: np.ndarray, y: np.ndarray, mask: np.ndarray) -> None:
    ax.scatter(x[mask], y[mask], color=_FLAG_COLOR, marker="D", s=22, zorder=3, clip_on=False)


def _rule(ax: Axes, x: np.ndarray, linestyle: str = "-") -> None:
    ax.vlines(x, 0, 1, transform=ax.get_xaxis_transform(), linestyle=linestyle, **_CHANGE_LINE)


def _legend(figure: Figure, result: xr.Dataset) -> None:
    keys: dict[str, Artist] = {
        "unusual": Line2D([], [], color=_FLAG_COLOR, marker="D", markersize=4.5, linestyle="")
    }
    if result["change"].any():
        keys["change of structure"] = Line2D([], [], **_CHANGE_LINE)
    if result["volume_change"].any():
        keys["change of volume"] = Line2D([], [], linestyle=":", **_CHANGE_LINE)
    if "vertex_anomaly" in result and result["vertex_anomaly"].any():
        for name, (marker, color) in _VERTEX_MARKS.items():
            keys[name] = Line2D([], [], color=color, marker=marker, linestyle="")
        keys["not flagged"] = Line2D([], [], color="grey", marker="v", mfc="white", linestyle="")
    if len(_uncertain_stretches(result)):
        keys["date uncertain"] = Patch(color=_INTERVAL_COLOR)
    if result["empty"].any():
        keys["empty"] = Patch(color=_EMPTY_COLOR)
    figure.legend(
        keys.values(), keys, loc="outside upper right", ncols=len(keys), fontsize=8, frameon=False
    )
