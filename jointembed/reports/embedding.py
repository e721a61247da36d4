"""How well an embedding fits, and its section of the page."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from jointembed.errors import InputError
from jointembed.reports import loadings, patterns, style
from jointembed.reports.parts import Picture, Section, Table
from jointembed.summaries import describe


def plot_loss(fit: xr.Dataset) -> Figure:
    """Relative loss by number of components: the stored curve, or else that of the first ones."""
    style.require(fit, "features", "embed")
    if not _has_curve(fit):
        raise InputError("Only the methods joint, greedy and pca have a loss curve.")
    d = fit.sizes["feature"]
    if "loss_curve" in fit:
        curve, name = fit["loss_curve"].values, "components"
    else:
        # The first k features are coordinates in the span of the first k components.
        gains = (fit["features"].values ** 2).sum(axis=0) / (float(fit["energy"].sum()) or 1)
        curve, name = fit.attrs["relative_loss"] + gains.sum() - gains.cumsum(), "components kept"
    figure, [ax] = style.panels()
    ax.plot(np.arange(len(curve)) + 1, curve, "o-", color=style.COLORS[0], markersize=4)
    ax.plot(d, curve[d - 1], "o", color=style.COLORS[1], markersize=7)
    ax.set(xlabel=name, ylabel="relative loss")
    style.whole_ticks(ax)
    return figure


def plot_residuals(fit: xr.Dataset) -> Figure:
    """How many graphs are fitted how well."""
    style.require(fit, "energy", "embed with the method joint, greedy, mase or pca")
    filled = fit["energy"].values > 0
    shares = fit["residual"].values[filled] / fit["energy"].values[filled]
    figure, [ax] = style.panels()
    style.histogram(ax, shares, "relative loss of a graph")
    return figure


def section(fit: xr.Dataset, colors: Sequence[str]) -> Section:
    size = "component" if "components" in fit else "feature"
    figures = {"graphs": fit.sizes["graph"], f"{size}s": fit.sizes[size]}
    for name in ("relative_loss", "passes"):
        if name in fit.attrs:
            figures[name.replace("_", " ")] = fit.attrs[name]
    figures["converged"] = bool(fit.attrs["converged"])
    verb = "Projection" if fit.attrs.get("projected") else "Embedding"
    made = Section(f"{verb} ({fit.attrs['method']})", describe(fit).splitlines()[:2], figures)

    if _has_curve(fit):
        caption = "Squared error over total squares. The orange point is this fit."
        made.parts.append(Picture(plot_loss(fit), "Loss curve", caption))
    if "energy" in fit:
        caption = "A graph far from the others deserves a look."
        made.parts.append(Picture(plot_residuals(fit), "Fit of each graph", caption))
    made.parts += _loadings(fit, colors)
    if "components" in fit:
        more = fit.sizes["component"] > style.MOST_PANELS
        first = f" These are the first {style.MOST_PANELS}." if more else ""
        caption = f"Each h hᵀ, on its own scale. {patterns.matrix_caption(fit)}{first}"
        made.parts += [
            Picture(patterns.plot_components(fit), "Components", caption),
            Table(patterns.top_vertices(fit), "Top vertices", "The largest entries of h.", True),
        ]
    return made


def _has_curve(fit: xr.Dataset) -> bool:
    return "components" in fit or fit.attrs["method"] == "pca"


def _loadings(fit: xr.Dataset, colors: Sequence[str]) -> list[Picture]:
    heading = "Loadings" if "loadings" in fit else "Features"
    many = fit.sizes["graph"] > style.MOST_POINTS
    caption = f"A random {style.MOST_POINTS:,} of the graphs." if many else "A point is a graph."
    if not colors:
        return [Picture(loadings.plot_loadings(fit), heading, caption)]
    pictures = [
        Picture(loadings.plot_loadings(fit, c), f"{heading} by {c}", caption) for c in colors
    ]
    against = loadings.plot_loadings_by(fit, colors[0])
    return [*pictures, Picture(against, f"{heading} against {colors[0]}", caption)]
