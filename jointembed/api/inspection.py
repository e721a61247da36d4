"""Opening and describing what is stored."""

import os

import xarray as xr

from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.store import results
from jointembed.store.datasets import own_attributes
from jointembed.store.location import absolute
from jointembed.summaries import describe


def open_graphs(path: str | os.PathLike) -> Graphs:
    """A collection, or a Zarr array of shape (m, n, n). No graph is read until it is needed."""
    return as_graphs(path)


def open_result(path: str | os.PathLike) -> xr.Dataset:
    """A stored result, loaded and checked for damage."""
    return results.open_result(absolute(path))


def info(thing: Graphs | xr.Dataset | str | os.PathLike) -> str:
    """A short account of a collection or a result, or of the one at a path."""
    if isinstance(thing, Graphs | xr.Dataset):
        return describe(thing)
    location = absolute(thing)
    kind = (own_attributes(location) or {}).get("kind", "collection")
    holds_graphs = kind == "collection" and not location.lower().endswith((".nc", ".csv"))
    return describe(open_graphs(location) if holds_graphs else open_result(location))
