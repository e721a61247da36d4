"""The timeline of a series, and its section of the page."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jointembed import schema
from jointembed.analyses.changes import prose
from jointembed.analyses.changes.summary import events, runs
from jointembed.graphs.timeline import times_of
from jointembed.reports import style
from jointembed.reports.parts import Page, Picture, Section, Table

_EMPTY, _FLAG = "#E3E6EA", style.COLORS[1]
_CHANGE: dict[str, Any] = {"color": "#222222", "linewidth": 1.1}
_MOST_NAMED_REGIMES = 12


def plot_timeline(changes: xr.Dataset) -> Figure:
    """Volume, loadings and anomaly scores over time, with the regimes and flagged snapshots.

    >>> je.plot_timeline(je.changes(fit)).savefig("timeline.png")
    """
    result = style.holding(changes, "anomaly_score", "changes")
    figure, axes = style.panels(3, columns=1, width=10, height=1.9)
    top, middle, bottom = axes
    edges, empty = _bin_edges(result, bottom), result["empty"].values
    centres = (edges[:-1] + edges[1:]) / 2

    top.stairs(
        result["volume"], edges, fill=True, color=style.COLORS[0], alpha=0.7, rasterized=True
    )
    _flag(top, centres, result["volume"].values, result["volume_anomaly"].values)
    _rule(top, edges[:-1][result["volume_change"].values], linestyle=":", **_CHANGE)
    top.set_ylabel("volume")
    _loadings(middle, edges, result)
    scores = np.where(empty, np.nan, result["anomaly_score"])
    bottom.scatter(centres, scores, color=style.COLORS[0], **style.dots(len(scores)))
    bottom.axhline(float(result["anomaly_threshold"]), color=_FLAG, linewidth=0.7, linestyle="--")
    _flag(bottom, centres, scores, result["anomaly"].values)
    bottom.set_ylabel("anomaly score (z)")

    starts = edges[:-1][result["change"].values]
    for ax in (middle, bottom):
        _rule(ax, starts, **_CHANGE)
    if 0 < len(starts) < _MOST_NAMED_REGIMES:
        _name_regimes(middle, [edges[0], *starts])
    gaps = [(edges[first], edges[last + 1] - edges[first]) for first, last in runs(empty)]
    for ax in axes:
        ax.broken_barh(gaps, (0, 1), transform=ax.get_xaxis_transform(), color=_EMPTY, zorder=0)
    for ax in (top, middle):
        ax.sharex(bottom)
        ax.tick_params(labelbottom=False)
        ax.xaxis.offsetText.set_visible(False)
    bottom.set_xlim(edges[0], edges[-1])
    _legend(figure)
    return figure


def section(result: xr.Dataset, page: Page) -> Section:
    counted = {"changes": "change", "anomalies": "anomaly", "empty graphs": "empty"}
    figures = {name: int(result[variable].sum()) for name, variable in counted.items()}
    made = Section("Changes", [], figures)
    made.findings, made.methods = [prose.finding(result)], prose.methods(result)
    caption = (
        "Volume is the sum of the fitted transform of the weights. Loadings are at equal "
        "volume, each about its median and on its own scale: red is higher and blue lower."
    )
    made.parts.append(Picture(plot_timeline(result), "Timeline", caption))
    if len(table := events(result)):
        caption = (
            "A change's score is its log Bayes factor, and an anomaly's a z-score. In brackets is "
            "the difference from the regime before, or from the snapshot's neighbours."
        )
        made.parts.append(Table(table, "What is behind each", caption, wide=True))
    return made


def _bin_edges(result: xr.Dataset, ax: Axes) -> np.ndarray:
    """Where each graph's bin starts, and the last one ends, on an axis that this labels."""
    covariates = schema.labels(result, "graph")
    if times_of(covariates) is None:
        style.whole_ticks(ax)
        ax.set_xlabel("position in the series, from 0")
        return np.arange(len(covariates) + 1) - 0.5
    starts = style.time_axis(ax, covariates["time"])
    ax.set_xlabel("time")
    return np.append(starts, starts[-1] + np.median(np.diff(starts)))


def _loadings(ax: Axes, edges: np.ndarray, result: xr.Dataset) -> None:
    shown = result["scaled_loadings"][:, : style.MOST_PANELS]
    centred = shown.values - np.nanmedian(shown, axis=0)
    # Short of the extremes, so that one odd snapshot does not wash out its row.
    rows = centred / np.nanquantile(np.abs(centred), 0.95, axis=0).clip(min=1e-300)
    bounds = np.arange(shown.sizes["component"] + 1) - 0.5
    mesh = ax.pcolormesh(edges, bounds, rows.T, cmap="RdBu_r", vmin=-1.3, vmax=1.3, rasterized=True)
    bar = ax.inset_axes((1.01, 0, 0.012, 1))
    style.color_bar(ax.figure, mesh, None, "loading (1 = 95th percentile)", cax=bar)
    ax.set_yticks(bounds[:-1] + 0.5, map(str, shown["component"].values))
    ax.set(ylabel="component", ylim=bounds[[-1, 0]])


def _name_regimes(ax: Axes, starts: list[float]) -> None:
    for number, start in enumerate(starts, 1):
        name = str(number) if number > 1 else "regime 1"
        ax.text(start, 1.01, name, transform=ax.get_xaxis_transform(), va="bottom", fontsize=8)


def _flag(ax: Axes, x: np.ndarray, y: np.ndarray, marks: np.ndarray) -> None:
    ax.scatter(x[marks], y[marks], color=_FLAG, marker="D", s=22, zorder=3, clip_on=False)


def _rule(ax: Axes, at: np.ndarray, **look: Any) -> None:
    ax.vlines(at, 0, 1, transform=ax.get_xaxis_transform(), **look)


def _legend(figure: Figure) -> None:
    keys = {
        "change of structure": Line2D([], [], **_CHANGE),
        "change of volume": Line2D([], [], linestyle=":", **_CHANGE),
        "unusual": Line2D([], [], color=_FLAG, marker="D", markersize=4.5, linestyle=""),
        "empty": Patch(color=_EMPTY),
    }
    figure.legend(
        keys.values(), keys, loc="outside upper right", ncols=4, fontsize=8, frameon=False
    )
