"""Results that xarray lets a user edit in ways that leave their variables at odds."""

import xarray as xr

from jointembed.errors import InputError

_NOT_BY_GRAPH = ("components", "subspace", "mean_weight", "loss_curve")


def refuse_broadcast(result: xr.Dataset) -> None:
    if any(name in result and "graph" in result[name].dims for name in _NOT_BY_GRAPH):
        raise InputError(
            "This result has components for each graph, as `where` leaves it. "
            "Choose graphs with `sel`, as in fit.sel(graph=fit.Age > 20)."
        )


def refuse_cut_components(fit: xr.Dataset) -> None:
    """Features mix all the loadings, and a refit has no way to tell which were chosen."""
    if "loadings" in fit and fit.sizes.get("component") != fit.sizes.get("feature"):
        raise InputError(
            "This fit was cut to some of its components. Give the whole fit, or project on to "
            "those components first: je.project(fit.sel(component=[2, 5]), graphs)."
        )
