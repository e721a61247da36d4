"""The figures of a regression."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jointembed import schema
from jointembed.analyses.inference.figures import colors_by_significance, effect_units, plot_sites
from jointembed.analyses.inference.leaders import largest_first
from jointembed.analyses.inference.patterns import effect_of
from jointembed.analyses.inference.reading import LEVEL
from jointembed.reports import style
from jointembed.reports.networks import Network

__all__ = ["plot_effect", "plot_regression", "plot_sites"]

# More bars show more terms, until their names collide.
_MOST_TERMS = 30


def plot_regression(regression: xr.Dataset) -> Figure:
    """Cross-validated predictions against the target, and any terms' t statistics.

    Parameters
    ----------
    regression : xarray.Dataset
        A result of `regress`.

    Returns
    -------
    matplotlib.figure.Figure
        A point for each graph, about the line of perfect prediction. A least-squares regression
        has a second panel with its 30 strongest terms, in orange where they are significant.

    Examples
    --------
    >>> je.plot_regression(je.regress(fit, "score")).savefig("regression.png")
    """
    regression = style.holding(regression, "cv_r_squared", "regress")
    has_terms = "coefficient" in regression.data_vars
    figure, axes = style.panels(2 if has_terms else 1, height=3.4)
    _draw_predictions(axes[0], regression)
    if has_terms:
        _draw_terms(axes[1], regression)
    return figure


def _draw_predictions(ax: Axes, regression: xr.Dataset) -> None:
    drawn = regression.isel(graph=style.thinned(regression.sizes["graph"]))
    observed = drawn["observed"].values
    ax.axline((observed.mean(), observed.mean()), slope=1, color=style.GREY, linewidth=1)
    ax.scatter(observed, drawn["predicted"], color=style.COLORS[0], **style.dots(len(observed)))
    target = style.label(schema.settings(regression)["target"])
    ax.set(xlabel=f"observed {target}", ylabel=f"predicted {target}, while held out")


def _draw_terms(ax: Axes, regression: xr.Dataset) -> None:
    terms = regression.isel(term=slice(1, None))  # the first is the intercept
    strongest = largest_first(terms["t_statistic"].values)[:_MOST_TERMS]
    terms = terms.isel(term=np.sort(strongest))
    places = range(len(strongest))
    # An exact fit has infinite statistics, which cannot be drawn.
    lengths = np.nan_to_num(terms["t_statistic"].values, posinf=0, neginf=0)
    ax.barh(places, lengths, color=colors_by_significance(terms["term_p_value"].values <= LEVEL))
    ax.set_yticks(places, [style.label(term) for term in terms["term"].values])
    ax.set(xlabel="t statistic", ylim=(len(places) - 0.4, -0.6))


def plot_effect(regression: xr.Dataset) -> Figure:
    """A regression's forward pattern: how the fitted graph changes for each unit of the target.

    Parameters
    ----------
    regression : xarray.Dataset
        A result of `regress` on a joint or greedy fit.

    Returns
    -------
    matplotlib.figure.Figure
        The pattern as a matrix, with its vertices sorted by group. Of over 400 vertices, a sample
        is drawn.

    Examples
    --------
    >>> je.plot_effect(je.regress(fit, "score")).savefig("effect.png")
    """
    regression = _on_loadings(regression)
    figure, [ax] = style.panels(width=5.2, height=3.9)
    image = style.draw_matrix(ax, effect_of(regression), regression)
    style.color_bar(figure, image, ax, effect_units(regression))
    return figure


def pattern_network(regression: xr.Dataset) -> Network:
    """The strongest edges of a regression's forward pattern."""
    regression = _on_loadings(regression)
    title = f"Pattern of {schema.settings(regression)['target']}"
    return Network.of(regression, effect_of(regression), effect_units(regression), title)


def _on_loadings(regression: xr.Dataset) -> xr.Dataset:
    """A plot's argument, checked to be a regression that has a pattern."""
    regression = style.holding(regression, "coefficient", "regress")
    return style.holding(regression, "components", "regress on a joint or greedy fit")
