"""Drawings of how well an embedding fits, of where its graphs lie, and of its components."""

from typing import Any, NamedTuple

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

_MOST_AXES = 6  # two make a panel; with more panels each is smaller


class _Points(NamedTuple):
    """The graphs that a scatter plot shows."""

    graphs: np.ndarray  # (point,): their positions in the fit
    coordinates: np.ndarray  # (point, axis)
    quantity: str  # what an axis is

    @property
    def axis_names(self) -> list[str]:
        return [f"{self.quantity} {k + 1}" for k in range(self.coordinates.shape[1])]


def plot_loss(fit: xr.Dataset) -> Figure:
    """Relative loss by number of components.

    `greedy` and `n_components="auto"` store that curve. For other fits this is the loss when only
    the first components are kept, which is higher than that of a fit with so many.

    Parameters
    ----------
    fit : xarray.Dataset
        A fit by `joint`, `greedy` or `pca`, with the squared loss.

    Returns
    -------
    matplotlib.figure.Figure
        The curve, with this fit as an orange point.

    Examples
    --------
    >>> je.plot_loss(fit).savefig("loss.png")
    """
    fit = style.holding(fit, "features", "embed")
    if not has_loss_curve(fit):
        raise InputError(
            "Only the methods joint, greedy and pca have a loss curve, by squared loss."
        )
    if "loss_curve" in fit.data_vars:
        curve = fit["loss_curve"].values
        counted = "components"
    else:
        # The first k features are coordinates in the span of the first k components, so each
        # feature that is dropped adds its share of the squares to the loss.
        shares = (fit["features"].values ** 2).sum(axis=0) / (float(fit["energy"].sum()) or 1)
        curve = fit.attrs["relative_loss"] + shares.sum() - shares.cumsum()
        counted = "components kept"
    size = fit.sizes["feature"]
    figure, [ax] = style.panels()
    ax.plot(np.arange(len(curve)) + 1, curve, "o-", color=style.COLORS[0], markersize=4)
    ax.plot(size, curve[size - 1], "o", color=style.COLORS[1], markersize=7)
    ax.set(xlabel=counted, ylabel="relative loss")
    style.whole_ticks(ax)
    return figure


def plot_residuals(fit: xr.Dataset) -> Figure:
    """How many graphs are fitted how well.

    Parameters
    ----------
    fit : xarray.Dataset
        A fit by `joint`, `greedy`, `mase` or `pca`.

    Returns
    -------
    matplotlib.figure.Figure
        A histogram of the graphs' relative losses.

    Examples
    --------
    >>> je.plot_residuals(fit).savefig("residuals.png")
    """
    fit = style.holding(fit, "energy", "embed with the method joint, greedy, mase or pca")
    not_empty = fit["energy"].values > 0
    losses = fit["residual"].values[not_empty] / fit["energy"].values[not_empty]
    figure, [ax] = style.panels()
    style.histogram(ax, losses, "relative loss of a graph")
    return figure


def plot_loadings(fit: xr.Dataset, color: str | None = None) -> Figure:
    """The graphs on pairs of loadings.

    Parameters
    ----------
    fit : xarray.Dataset
        Any fit. A baseline has no loadings, so its features' principal axes are drawn.
    color : str, optional
        The covariate to colour the graphs by.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each pair of the first six loadings.

    Examples
    --------
    >>> je.plot_loadings(fit, color="kind").savefig("loadings.png")
    """
    fit = style.holding(fit, "features", "embed")
    points = _points(fit)
    coordinates = points.coordinates[:, :_MOST_AXES]
    names = points.axis_names[:_MOST_AXES]
    if len(names) == 1:  # a lone loading is drawn against the graph's number
        coordinates = np.column_stack([points.graphs + 1, coordinates])
        names = ["graph", *names]
    # Each panel has an axis and the next. An odd last axis is paired with the one before it.
    across = [min(k, len(names) - 2) for k in range(0, len(names), 2)]
    figure, axes = style.panels(len(across), width=4.8 if len(across) == 1 else 3.4, height=3.0)

    values = None
    if color is not None:
        values = schema.column(schema.labels(fit, "graph").iloc[points.graphs], color)
    for ax, k in zip(axes, across, strict=True):
        dots = _scatter(ax, coordinates[:, k], coordinates[:, k + 1], values)
        ax.set(xlabel=names[k], ylabel=names[k + 1])
    if values is not None and _is_measure(values):
        style.color_bar(figure, dots, axes, style.label(color), dated=style.are_dates(values))
    elif values is not None:
        classes, colors = style.colored_classes(values)
        handles = [axes[0].scatter([], [], color=class_color, s=24) for class_color in colors]
        style.legend(figure, handles, list(classes.categories), str(color))
    return figure


def plot_loadings_by(fit: xr.Dataset, covariate: str) -> Figure:
    """Each loading against a covariate: a strip for each class, or a scatter for a measure.

    Parameters
    ----------
    fit : xarray.Dataset
        Any fit. A baseline has no loadings, so its features' principal axes are drawn.
    covariate : str
        The covariate along the bottom.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each of the first twelve loadings.

    Examples
    --------
    >>> je.plot_loadings_by(fit, "score").savefig("loadings.png")
    """
    fit = style.holding(fit, "features", "embed")
    points = _points(fit)
    values = schema.column(schema.labels(fit, "graph"), covariate).iloc[points.graphs]
    figure, axes = style.panels(len(points.axis_names), columns=5, width=2.1, height=2.1)
    for ax, name, heights in zip(axes, points.axis_names, points.coordinates.T, strict=True):
        style.title(ax, name)
        if _is_measure(values):
            small_dots = style.dots(4 * len(heights))  # as suit a small panel
            ax.scatter(style.as_positions(values), heights, color=style.COLORS[0], **small_dots)
            if style.are_dates(values):
                style.date_ticks(ax.xaxis, 2)
        else:
            style.strips(ax, values, heights)
    figure.supxlabel(style.label(covariate), fontsize=9)
    figure.supylabel(points.quantity, fontsize=9)
    return figure


def plot_components(fit: xr.Dataset) -> Figure:
    """Each component as the matrix h hᵀ, or h gᵀ if the graphs are directed or bipartite.

    Parameters
    ----------
    fit : xarray.Dataset
        A fit by `joint` or `greedy`. `fit.sel(component=[...])` picks some components.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each of the first twelve components.

    Examples
    --------
    >>> je.plot_components(fit).savefig("components.png")
    """
    fit = style.holding(fit, "components", "embed with the method joint or greedy")
    patterns = JointModel.from_dataset(fit, with_mean=False).patterns()[: style.MOST_PANELS]
    height = 3.5 if fit.attrs.get("bipartite") else 2.9  # with room for the columns' names
    figure, axes = style.panels(len(patterns), columns=3, width=3.7, height=height)
    for ax, pattern, number in zip(axes, patterns, fit["component"].values.flat, strict=False):
        starts_row = ax.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        style.own_color_bar(style.draw_matrix(ax, pattern, fit, named=starts_row), _units(fit))
        style.title(ax, f"component {number}")
    return figure


def component_networks(fit: xr.Dataset, most: int) -> list[Network]:
    """The strongest edges of each of the first components."""
    fit = style.holding(fit, "components", "embed with the method joint or greedy")
    patterns = JointModel.from_dataset(fit, with_mean=False).patterns()[:most]
    return [
        Network.of(fit, pattern, _units(fit), f"Component {number}")
        for pattern, number in zip(patterns, fit["component"].values.flat, strict=False)
    ]


def has_loss_curve(fit: xr.Dataset) -> bool:
    if fit.attrs["method"] == "pca":
        return True
    loss = schema.settings(fit)["loss"]
    return "components" in fit.data_vars and loss == "squared"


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


def _points(fit: xr.Dataset) -> _Points:
    graphs = style.thinned(fit.sizes["graph"])
    if "loadings" in fit.data_vars:
        return _Points(graphs, fit["loadings"].values[graphs, : style.MOST_PANELS], "loading")
    return _Points(graphs, _principal_scores(fit["features"].values[graphs]), "principal axis")


def _principal_scores(features: np.ndarray) -> np.ndarray:
    """From (graph, feature), the (graph, axis) scores on the leading principal axes."""
    from sklearn.utils.extmath import randomized_svd  # scikit-learn is slow to import

    n_axes = min(_MOST_AXES, *features.shape)
    left, lengths, _ = randomized_svd(features - features.mean(axis=0), n_axes, random_state=0)
    return left * lengths


def _is_measure(values: pd.Series) -> bool:
    """Whether these are numbers or dates, and too many different ones for a colour each."""
    ordered = pd.api.types.is_numeric_dtype(values) or style.are_dates(values)
    return ordered and values.nunique() > len(style.COLORS)


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, values: pd.Series | None) -> Any:
    """Points that are coloured by any `values`, and grey where one is missing."""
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
