"""The one plot that takes several kinds of result, and the figure of a cohort's quality."""

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from jointembed.analyses.associate.figures import effect_network
from jointembed.analyses.embed.figures import component_networks
from jointembed.analyses.regress.figures import pattern_network
from jointembed.errors import InputError
from jointembed.reports import networks, style


def plot_network(
    result: xr.Dataset, layout: networks.Layout = "circle", target: str | None = None
) -> Figure:
    """The strongest edges of a fit's first component, a regression's pattern or an association.

    Parameters
    ----------
    result : xarray.Dataset
        A fit, a regression on loadings or an association. `fit.sel(component=[3])` picks another
        component.
    layout : {"circle", "coordinates", "glass-brain"}, optional
        `"coordinates"` takes those in the vertex table. `"glass-brain"` needs MNI coordinates
        there, and nilearn.
    target : str, optional
        Which of an association's targets to draw; by default the best.

    Returns
    -------
    matplotlib.figure.Figure
        The network.

    Examples
    --------
    >>> je.plot_network(fit.sel(component=[2])).savefig("network.pdf")
    """
    kind = getattr(result, "attrs", {}).get("kind")
    if kind == "association":
        network = effect_network(result, target)
    elif target is not None:
        raise InputError("'target' is for an association. Leave it out.")
    elif kind == "regression":
        network = pattern_network(result)
    else:
        [network] = component_networks(result, most=1)
    return networks.plot(network, layout)


def distances(of_graphs: pd.Series, covariates: pd.DataFrame, limit: float) -> Figure:
    """A panel for each of the `covariates`, with the graphs' distances against it."""
    shown = covariates.columns[: style.MOST_PANELS]
    figure, axes = style.panels(len(shown), columns=3, width=4.0, height=2.9)
    for ax, name in zip(axes, shown, strict=True):
        is_known = covariates[name].notna() & of_graphs.notna()
        values, heights = covariates[name][is_known], of_graphs[is_known].to_numpy()
        if values.dtype.kind in "iuf" and values.nunique() > len(style.COLORS):
            ax.scatter(values, heights, color=style.COLORS[0], **style.dots(len(heights)))
        else:
            style.strips(ax, values, heights)
        ax.axhline(limit, color=style.GREY, linewidth=1, linestyle="--")
        ax.set(xlabel=style.label(name), ylabel="distance")
    return figure
