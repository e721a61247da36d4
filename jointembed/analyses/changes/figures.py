"""The timeline of a series."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jointembed import schema
from jointembed.analyses.changes.labels import stretches
from jointembed.graphs.timeline import times_of
from jointembed.reports import style

_EMPTY_COLOR = "#E3E6EA"
_FLAG_COLOR = style.COLORS[1]
_CHANGE_LINE: dict[str, Any] = {"color": "#222222", "linewidth": 1.1}
_MOST_NAMED_REGIMES = 12  # the numbers of more would collide


def plot_timeline(changes: xr.Dataset) -> Figure:
    """Volume, loadings and anomaly scores over time, with the regimes and flagged snapshots.

    Parameters
    ----------
    changes : xarray.Dataset
        A result of `changes`.

    Returns
    -------
    matplotlib.figure.Figure
        Three panels on one axis of time.

    Examples
    --------
    >>> je.plot_timeline(je.changes(fit)).savefig("timeline.png")
    """
    result = style.holding(changes, "anomaly_score", "changes")
    figure, axes = style.panels(3, columns=1, width=10, height=1.9)
    top, middle, bottom = axes
    bin_edges = _bin_edges(result, bottom)
    _draw_volume(top, bin_edges, result)
    _draw_loadings(middle, bin_edges, result)
    _draw_anomaly_scores(bottom, bin_edges, result)

    regime_starts = bin_edges[:-1][result["change"].values]
    for ax in (middle, bottom):
        _rule(ax, regime_starts)
    if 0 < len(regime_starts) < _MOST_NAMED_REGIMES:
        _name_regimes(middle, [bin_edges[0], *regime_starts])

    gaps = [
        (bin_edges[first], bin_edges[last + 1] - bin_edges[first])
        for first, last in stretches(result["empty"].values)
    ]
    for ax in axes:
        full_height = ax.get_xaxis_transform()
        ax.broken_barh(gaps, (0, 1), transform=full_height, color=_EMPTY_COLOR, zorder=0)

    for ax in (top, middle):
        ax.sharex(bottom)
        ax.tick_params(labelbottom=False)
        ax.xaxis.offsetText.set_visible(False)
    bottom.set_xlim(bin_edges[0], bin_edges[-1])
    _legend(figure)
    return figure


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


def _name_regimes(ax: Axes, starts: list[float]) -> None:
    for number, start in enumerate(starts, 1):
        name = "regime 1" if number == 1 else str(number)
        ax.text(start, 1.01, name, transform=ax.get_xaxis_transform(), va="bottom", fontsize=8)


def _flag(ax: Axes, x: np.ndarray, y: np.ndarray, mask: np.ndarray) -> None:
    ax.scatter(x[mask], y[mask], color=_FLAG_COLOR, marker="D", s=22, zorder=3, clip_on=False)


def _rule(ax: Axes, x: np.ndarray, linestyle: str = "-") -> None:
    ax.vlines(x, 0, 1, transform=ax.get_xaxis_transform(), linestyle=linestyle, **_CHANGE_LINE)


def _legend(figure: Figure) -> None:
    keys = {
        "change of structure": Line2D([], [], **_CHANGE_LINE),
        "change of volume": Line2D([], [], linestyle=":", **_CHANGE_LINE),
        "unusual": Line2D([], [], color=_FLAG_COLOR, marker="D", markersize=4.5, linestyle=""),
        "empty": Patch(color=_EMPTY_COLOR),
    }
    figure.legend(
        keys.values(), keys, loc="outside upper right", ncols=4, fontsize=8, frameon=False
    )
