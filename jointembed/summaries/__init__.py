"""Short text accounts of collections and results, one module for each kind."""

from importlib import import_module

import xarray as xr

from jointembed.graphs import Graphs


def describe(thing: Graphs | xr.Dataset) -> str:
    kind = "collection" if isinstance(thing, Graphs) else thing.attrs["kind"]
    module = import_module(f"{__name__}.{kind}")
    return module.summary(thing)
