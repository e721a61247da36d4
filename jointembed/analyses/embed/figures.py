"""How well an embedding fits, where its graphs lie, and its section of the page."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.embed import prose
from jointembed.analyses.embed.summary import is_likelihood, summary
from jointembed.errors import InputError
from jointembed.models.joint import JointModel
from jointembed.reports import networks, style
from jointembed.reports.networks import Network
from jointembed.reports.parts import Page, Picture, Section, Table
from jointembed.reports.wording import pair_unit

_MOST_AXES = 6
_MOST_COLORS = 2
_MOST_NETWORKS = 4


def plot_loss(fit: xr.Dataset) -> Figure:
    """Relative loss by number of components: the stored curve, or else that of the first ones.

    >>> je.plot_loss(fit).savefig("loss.png")
    """
    fit = style.holding(fit, "features", "embed")
    if not _has_curve(fit):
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


def section(fit: xr.Dataset, page: Page) -> Section:
    size = "component" if "components" in fit.data_vars else "feature"
    figures = {"graphs": fit.sizes["graph"], f"{size}s": fit.sizes[size]}
    for name in ("relative_loss", "passes"):
        if name in fit.attrs:
            figures[name.replace("_", " ")] = fit.attrs[name]
    figures["converged"] = bool(fit.attrs["converged"])
    verb = "Projection" if fit.attrs.get("projected") else "Embedding"
    loss = f", {schema.settings(fit)['loss'].title()} loss" if is_likelihood(fit) else ""
    made = Section(f"{verb} ({fit.attrs['method']}{loss})", summary(fit).splitlines()[:2], figures)
    made.findings, made.methods = [prose.finding(fit)], prose.methods(fit)

    if _has_curve(fit):
        caption = "Squared error over total squares. The orange point is this fit."
        made.parts.append(Picture(plot_loss(fit), "Loss curve", caption))
    if "energy" in fit.data_vars:
        caption = "A graph far from the others deserves a look."
        made.parts.append(Picture(plot_residuals(fit), "Fit of each graph", caption))
    made.parts += _loadings(fit, _colors(fit, page))
    if "components" in fit.data_vars:
        more = fit.sizes["component"] > style.MOST_PANELS
        first = f" These are the first {style.MOST_PANELS}." if more else ""
        matrix, vectors = ("h gᵀ", "h and g") if fit.attrs.get("directed") else ("h hᵀ", "h")
        caption = f"Each {matrix}, on its own scale. {style.matrix_caption(fit)}{first}"
        made.parts += [
            Picture(plot_components(fit), "Components", caption),
            Table(_top_vertices(fit), "Top vertices", f"The largest entries of {vectors}.", True),
        ]
        # A projection's components are those of its fit.
        for network in component_networks(fit, 0 if verb == "Projection" else _MOST_NETWORKS):
            made.parts += networks.pictures(network, network.title, page)
    return made


def _units(fit: xr.Dataset) -> str:
    """What a component's entry is: the change in a pair's fitted value."""
    return f"{pair_unit(schema.embedding_settings(fit))} per unit loading"


def _has_curve(fit: xr.Dataset) -> bool:
    return ("components" in fit.data_vars and not is_likelihood(fit)) or fit.attrs[
        "method"
    ] == "pca"


def _loadings(fit: xr.Dataset, colors: list[str]) -> list[Picture]:
    heading = "Loadings" if "loadings" in fit.data_vars else "Features"
    many = fit.sizes["graph"] > style.MOST_POINTS
    caption = f"A random {style.MOST_POINTS:,} of the graphs." if many else "A point is a graph."
    if not colors:
        return [Picture(plot_loadings(fit), heading, caption)]
    pictures = [Picture(plot_loadings(fit, c), f"{heading} by {c}", caption) for c in colors]
    against = plot_loadings_by(fit, colors[0])
    return [*pictures, Picture(against, f"{heading} against {colors[0]}", caption)]


def _top_vertices(fit: xr.Dataset) -> pd.DataFrame:
    """A row for each component, or each of its sides, with its strongest vertices by name."""
    model, names = (
        JointModel.from_dataset(fit, with_mean=False),
        schema.vertex_names(fit).to_numpy(),
    )
    roles = [" sources", " targets"] if model.directed else [""]
    sides = list(zip(roles, model.sides, model.leading_vertices(4), strict=True))
    rows = [
        [f"{number}{role}", *(f"{names[at]:.80} ({h[at, k]:.2g})" for at in top[k])]
        for k, number in enumerate(fit["component"].values)
        for role, h, top in sides
    ]
    return pd.DataFrame(rows, columns=["component", *range(1, len(rows[0]))])


def _colors(fit: xr.Dataset, page: Page) -> list[str]:
    """The covariates asked for; or else the page's targets, then measures and a few classes."""
    covariates = schema.labels(fit, "graph")
    most = min(len(style.COLORS), len(covariates) - 1)
    telling = [str(k) for k, v in covariates.items() if _is_measure(v) or 2 <= v.nunique() <= most]
    targets = [np.atleast_1d(schema.settings(each).get("target", [])) for each in page.results]
    wanted = page.colors or [*(str(name) for names in targets for name in names), *telling]
    stored = (name if name in covariates else schema.coordinate_name(name) for name in wanted)
    found = [name for name in dict.fromkeys(stored) if name in covariates]
    return found if page.colors else found[:_MOST_COLORS]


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
