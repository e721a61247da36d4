"""The one plot that takes several kinds of result."""

import xarray as xr
from matplotlib.figure import Figure

from jointembed.analyses.associate.figures import effect_network
from jointembed.analyses.embed.figures import component_networks
from jointembed.analyses.regress.figures import pattern_network
from jointembed.errors import InputError
from jointembed.reports import networks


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
