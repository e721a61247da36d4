"""Opening and describing what is stored."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import xarray as xr

from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.settings import InfoSettings
from jointembed.store import results
from jointembed.store.location import absolute
from jointembed.store.ownership import own_attributes
from jointembed.verbs import BY_KIND, Verb

Subject = Graphs | xr.Dataset


def open_graphs(path: str | os.PathLike) -> Graphs:
    """A collection, or a Zarr array of shape (m, n, n). No graph is read until it is needed.

    >>> _ = je.simulate_sbm(graphs=5, vertices=20, output="graphs.zarr")
    >>> len(je.open_graphs("graphs.zarr"))
    5
    """
    return as_graphs(path)


def open_result(path: str | os.PathLike) -> xr.Dataset:
    """A stored result, loaded and checked for damage.

    >>> _ = je.embed(graphs, 2, output="fit.zarr")
    >>> je.open_result("fit.zarr")["loadings"].dims
    ('graph', 'component')
    """
    return results.open_result(absolute(path))


def info(thing: Graphs | xr.Dataset | str | os.PathLike, *, where: str | Sequence[str] = ()) -> str:
    """A short account of a collection or a result, or of the one at a path.

    >>> je.info(fit).splitlines()[0]
    'Embedding (joint) of 24 graphs on 20 vertices: 2 components'
    """
    subject = narrowed(as_subject(thing), InfoSettings.build({"where": where}).where)
    with describing(subject) as verb:
        return verb.load("summary", "summary")(subject)


def as_subject(thing: Subject | str | os.PathLike) -> Subject:
    """A collection, or a checked result, from memory or from its path."""
    if isinstance(thing, str | os.PathLike):
        location = absolute(thing)
        kind = (own_attributes(location) or {}).get("kind", "collection")
        if kind == "collection" and not location.lower().endswith((".nc", ".csv")):
            return open_graphs(location)
    return thing if isinstance(thing, Graphs) else results.as_result(thing)


@contextmanager
def describing(subject: Subject) -> Iterator[Verb]:
    """The verb whose summary and figures suit this, which need every variable that it made."""
    try:
        yield BY_KIND["collection" if isinstance(subject, Graphs) else subject.attrs["kind"]]
    except KeyError as error:
        raise InputError(
            f"Part of this result has been taken out ({error.args[0]}). Give the whole result."
        ) from error
