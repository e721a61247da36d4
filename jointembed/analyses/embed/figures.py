"""Drawings of how well an embedding fits, of where its graphs lie, and of its components."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.errors import InputError
from jointembed.models.joint import JointModel
from jointembed.reports import style
from jointembed.reports.networks import Network
from jointembed.reports.wording import pair_unit

_MOST_AXES = 6


def plot_loss(fit: xr.Dataset) -> Figure:
    """Relative loss by number of components: the stored curve, or else that of the first ones.

    >>> je.plot_loss(fit).savefig("loss.png")
    """
    fit = style.holding(fit, "features", "embed")
    if not has_loss_curve(fit):
        raise InputError(
            "Only the methods joint, greedy and pca have a loss curve, by squared loss."
        )
    d = fit.sizes["feature"]
    if "loss_curve" in fit.data_vars:
        curve, name = fit["loss_curve"].values, "components"
    else:
        # The first k features are coordinates in the span of the first k components.
        shares = (fit["features"].values ** 2).sum(axis=0) / (float(fit["energy"].sum()) or 1)
        curve, name = fit.attrs["relative_loss"] + shares.sum() - shares.cumsum(), "components kept"
    figure, [ax] = style.panels()
    ax.plot(np.arange(len(curve)) + 1, curve, "o-", color=style.COLORS[0], markersize=4)
    ax.plot(d, curve[d - 1], "o", color=style.COLORS[1], markersize=7)
    ax.set(xlabel=name, ylabel="relative loss")
    style.whole_ticks(ax)
    return figure


def plot_residuals(fit: xr.Dataset) -> Figure:
    """How many graphs are fitted how well.

    >>> je.plot_residuals(fit).savefig("residuals.png")
    """
    fit = style.holding(fit, "energy", "embed with the method joint, greedy, mase or pca")
    filled = fit["energy"].values > 0
    shares = fit["residual"].values[filled] / fit["energy"].values[filled]
    figure, [ax] = style.panels()
    style.histogram(ax, shares, "relative loss of a graph")
    return figure


def plot_loadings(fit: xr.Dataset, color: str | None = None) -> Figure:
    """The graphs on pairs of loadings, coloured by a covariate.

    A baseline has no loadings, so its features' principal axes are drawn.

    >>> je.plot_loadings(fit, color="kind").savefig("loadings.png")
    """
    fit = style.holding(fit, "features", "embed")
    positions, names, drawn = _positions(fit)
    d = min(len(names), _MOST_AXES)
    if d == 1:
        positions = np.column_stack([drawn + 1, positions])
        names, d = ["graph", *names], 2
    pairs = [(min(k, d - 2), min(k, d - 2) + 1) for k in range(0, d, 2)]
    figure, axes = style.panels(len(pairs), width=4.8 if d == 2 else 3.4, height=3.0)
    covariates = schema.labels(fit, "graph").iloc[drawn]
    values = None if color is None else schema.column(covariates, color)
    for ax, (x, y) in zip(axes, pairs, strict=True):
        points = _scatter(ax, positions[:, x], positions[:, y], values)
        ax.set(xlabel=names[x], ylabel=names[y])
    if values is not None and _is_measure(values):
        style.color_bar(figure, points, axes, style.label(color), values.dtype.kind == "M")
    elif values is not None:
        classes, colors = style.colored_classes(values)
        marks = [axes[0].scatter([], [], color=each, s=24) for each in colors]
        style.legend(figure, marks, list(classes.categories), str(color))
    return figure


def plot_loadings_by(fit: xr.Dataset, covariate: str) -> Figure:
    """Each loading against a covariate: a strip for each class, or a scatter for a measure.

    >>> je.plot_loadings_by(fit, "score").savefig("loadings.png")
    """
    fit = style.holding(fit, "features", "embed")
    positions, names, drawn = _positions(fit)
    values = schema.column(schema.labels(fit, "graph"), covariate).iloc[drawn]
    figure, axes = style.panels(len(names), columns=5, width=2.1, height=2.1)
    for ax, name, column in zip(axes, names, positions.T, strict=True):
        style.title(ax, name)
        if _is_measure(values):
            at = style.as_positions(values)
            ax.scatter(at, column, color=style.COLORS[0], **style.dots(4 * len(drawn)))
            if values.dtype.kind == "M":
                style.date_ticks(ax.xaxis, 2)
        else:
            style.strips(ax, values, column)
    figure.supxlabel(style.label(covariate), fontsize=9)
    figure.supylabel(names[0].rpartition(" ")[0], fontsize=9)
    return figure


def plot_components(fit: xr.Dataset) -> Figure:
    """Each component's h hᵀ or h gᵀ, up to twelve; `fit.sel(component=[...])` picks others.

    >>> je.plot_components(fit).savefig("components.png")
    """
    fit = style.holding(fit, "components", "embed with the method joint or greedy")
    patterns = JointModel.from_dataset(fit, with_mean=False).patterns()[: style.MOST_PANELS]
    figure, axes = style.panels(len(patterns), columns=3, width=3.7, height=2.9)
    for ax, pattern, number in zip(axes, patterns, fit["component"].values.flat, strict=False):
        first = ax.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        style.own_color_bar(style.draw_matrix(ax, pattern, fit, named=first), _units(fit))
        style.title(ax, f"component {number}")
    return figure


def component_networks(fit: xr.Dataset, most: int) -> list[Network]:
    fit = style.holding(fit, "components", "embed with the method joint or greedy")
    patterns = JointModel.from_dataset(fit, with_mean=False).patterns()[:most]
    return [
        Network.of(fit, pattern, _units(fit), f"Component {number}")
        for pattern, number in zip(patterns, fit["component"].values.flat, strict=False)
    ]


def has_loss_curve(fit: xr.Dataset) -> bool:
    if fit.attrs["method"] == "pca":
        return True
    return (
        "components" in fit.data_vars and schema.settings(fit).get("loss", "squared") == "squared"
    )


def telling_covariates(covariates: pd.DataFrame) -> list[str]:
    """Those that colours can show: measures, and a few classes that are not one for each graph."""
    most_classes = min(len(style.COLORS), len(covariates) - 1)
    return [
        str(name)
        for name, values in covariates.items()
        if _is_measure(values) or 2 <= values.nunique() <= most_classes
    ]


def _units(fit: xr.Dataset) -> str:
    """What a component's entry is: the change in a pair's fitted value."""
    return f"{pair_unit(schema.embedding_settings(fit))} per unit loading"


def _positions(fit: xr.Dataset) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The coordinates of the graphs to draw, the axes' names, and which graphs those are."""
    drawn = style.thinned(fit.sizes["graph"])
    if "loadings" in fit.data_vars:
        positions, stem = fit["loadings"].values[drawn, : style.MOST_PANELS], "loading"
    else:
        positions, stem = _principal_axes(fit["features"].values[drawn]), "principal axis"
    return positions, [f"{stem} {k + 1}" for k in range(positions.shape[1])], drawn


def _principal_axes(features: np.ndarray) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    count = min(_MOST_AXES, *features.shape)
    left, lengths, _ = randomized_svd(features - features.mean(axis=0), count, random_state=0)
    return left * lengths


def _is_measure(values: pd.Series) -> bool:
    ordered = pd.api.types.is_numeric_dtype(values) or values.dtype.kind == "M"
    return ordered and values.nunique() > len(style.COLORS)


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, values: pd.Series | None) -> Any:
    dots = style.dots(len(x))
    if values is None:
        return ax.scatter(x, y, color=style.COLORS[0], **dots)
    if not _is_measure(values):
        classes, colors = style.colored_classes(values)
        return ax.scatter(x, y, c=colors[classes.codes], **dots)
    shades = style.as_positions(values)
    known = np.isfinite(shades)
    ax.scatter(x[~known], y[~known], color=style.GREY, **dots)
    return ax.scatter(x[known], y[known], c=shades[known], cmap="viridis", **dots)
