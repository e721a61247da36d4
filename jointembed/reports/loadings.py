"""Where each graph lies in an embedding, and how that goes with its covariates."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.errors import InputError, suggestion
from jointembed.reports import style

_MOST_AXES = 6


def plot_loadings(fit: xr.Dataset, color: str | None = None) -> Figure:
    """The graphs on pairs of loadings, coloured by a covariate.

    A baseline has no loadings, so its features' principal axes are drawn.
    """
    positions, names, drawn = _positions(fit)
    d = min(len(names), _MOST_AXES)
    if d == 1:
        positions = np.column_stack([drawn + 1, positions])
        names, d = ["graph", *names], 2
    pairs = [(min(k, d - 2), min(k, d - 2) + 1) for k in range(0, d, 2)]
    figure, axes = style.panels(len(pairs), width=4.8 if d == 2 else 3.4, height=3.0)
    values = None if color is None else _covariate(fit, color).iloc[drawn]
    for ax, (x, y) in zip(axes, pairs, strict=True):
        points = _scatter(ax, positions[:, x], positions[:, y], values)
        ax.set(xlabel=names[x], ylabel=names[y])
    if values is not None and _is_measure(values):
        style.color_bar(figure, points, axes, style.label(color))
    elif values is not None:
        classes, colors = _classes(values)
        marks = [axes[0].scatter([], [], color=each, s=24) for each in colors]
        style.legend(figure, marks, list(classes.categories), str(color))
    return figure


def plot_loadings_by(fit: xr.Dataset, covariate: str) -> Figure:
    """Each loading against a covariate: a strip for each class, or a scatter for a measure."""
    positions, names, drawn = _positions(fit)
    values = _covariate(fit, covariate).iloc[drawn]
    figure, axes = style.panels(len(names), columns=5, width=2.1, height=2.1)
    for ax, name, column in zip(axes, names, positions.T, strict=True):
        style.title(ax, name)
        if _is_measure(values):
            ax.scatter(values, column, color=style.COLORS[0], **style.dots(4 * len(drawn)))
        else:
            strips(ax, values, column)
    figure.supxlabel(style.label(covariate), fontsize=9)
    return figure


def strips(ax: Axes, values: pd.Series, heights: np.ndarray) -> None:
    """A jittered column of points for each class, with a line at its median."""
    classes, colors = _classes(values)
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(heights))
    ax.scatter(classes.codes + jitter, heights, c=colors[classes.codes], **style.dots(len(heights)))
    medians = pd.Series(heights).groupby(classes.codes).median()
    ax.hlines(medians, medians.index - 0.32, medians.index + 0.32, color="#333333", linewidth=1)
    style.name_ticks(ax, list(classes.categories))


def telling_covariates(fit: xr.Dataset) -> list[str]:
    """Those that colours can show: measures and a few classes, but not names or constants."""
    return [
        str(name)
        for name, values in schema.labels(fit, "graph").items()
        if _is_measure(values) or 2 <= values.nunique() <= min(len(style.COLORS), len(values) - 1)
    ]


def _positions(fit: xr.Dataset) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The coordinates of the graphs to draw, the axes' names, and which graphs those are."""
    style.require(fit, "features", "embed")
    drawn = style.thinned(fit.sizes["graph"])
    if "loadings" in fit:
        positions, stem = fit["loadings"].values[drawn, : style.MOST_PANELS], "loading"
    else:
        positions, stem = _principal_axes(fit["features"].values[drawn]), "principal axis"
    return positions, [f"{stem} {k + 1}" for k in range(positions.shape[1])], drawn


def _principal_axes(features: np.ndarray) -> np.ndarray:
    from sklearn.utils.extmath import randomized_svd

    count = min(_MOST_AXES, *features.shape)
    left, lengths, _ = randomized_svd(features - features.mean(axis=0), count, random_state=0)
    return left * lengths


def _covariate(fit: xr.Dataset, name: str) -> pd.Series:
    covariates = schema.labels(fit, "graph")
    for stored in (name, schema.coordinate_name(name)):
        if stored in covariates:
            return covariates[stored]
    raise InputError(f"There is no covariate '{name}'. {suggestion(name, covariates.columns)}")


def _is_measure(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values) and values.nunique() > len(style.COLORS)


def _classes(values: pd.Series) -> tuple[pd.Categorical, np.ndarray]:
    """The commonest classes, each with a colour; the others, and missing values, in grey."""
    common = values.value_counts().index[: len(style.COLORS)].sort_values()
    names = [f"{each:.10g}" if isinstance(each, float) else str(each) for each in common]
    codes, colors = common.get_indexer(values), list(style.COLORS[: len(common)])
    if (codes < 0).any():
        rest = "(other)" if values[codes < 0].notna().any() else "(missing)"
        names += [rest + " " * (rest in names)]
        codes, colors = np.where(codes < 0, len(common), codes), [*colors, style.GREY]
    return pd.Categorical.from_codes(codes, names), np.array(colors)


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, values: pd.Series | None) -> Any:
    dots = style.dots(len(x))
    if values is None:
        return ax.scatter(x, y, color=style.COLORS[0], **dots)
    if not _is_measure(values):
        classes, colors = _classes(values)
        return ax.scatter(x, y, c=colors[classes.codes], **dots)
    known = np.isfinite(values.to_numpy(float))
    ax.scatter(x[~known], y[~known], color=style.GREY, **dots)
    return ax.scatter(x[known], y[known], c=values[known], cmap="viridis", **dots)
