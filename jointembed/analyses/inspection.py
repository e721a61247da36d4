"""Opening and describing what is stored."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import xarray as xr

from jointembed.analyses.selection import narrowed
from jointembed.cluster.placement import runner_for
from jointembed.errors import InputError
from jointembed.formats.objects import as_graphs
from jointembed.graphs import Graphs
from jointembed.reports.section import Section
from jointembed.reports.terminal import Terminal
from jointembed.settings import ClusterSettings, InfoSettings
from jointembed.store import results, verification
from jointembed.store.location import absolute
from jointembed.verbs import BY_KIND

Subject = Graphs | xr.Dataset  # what can be narrated: a collection or a result


def open_graphs(path: str | os.PathLike) -> Graphs:
    """Open a stored collection. No graph is read until it is needed.

    Parameters
    ----------
    path : str or path
        A collection, or a Zarr array of shape (m, n, n), on a disk or at an `s3://` address.

    Returns
    -------
    Graphs
        The collection.

    Examples
    --------
    >>> _ = je.simulate_sbm(graphs=5, vertices=20, output="graphs.zarr")
    >>> len(je.open_graphs("graphs.zarr"))
    5
    """
    return as_graphs(path)


def open_result(path: str | os.PathLike) -> xr.Dataset:
    """Load a stored result, and check it for damage.

    Parameters
    ----------
    path : str or path
        A result that was written as `.zarr` or `.nc`.

    Returns
    -------
    xarray.Dataset
        The result, in memory.

    Examples
    --------
    >>> _ = je.embed(graphs, 2, output="fit.zarr")
    >>> je.open_result("fit.zarr")["loadings"].dims
    ('graph', 'component')
    """
    return results.open_result(absolute(path))


def info(
    thing: Graphs | xr.Dataset | str | os.PathLike,
    *,
    where: str | Sequence[str] = (),
    verify: bool = False,
    details: bool = False,
) -> str:
    """Give a short account of a collection or a result.

    Parameters
    ----------
    thing : Graphs, xarray.Dataset, str or path
        A collection, a result, or the path of either.
    where : str or list of str, optional
        Describe only the graphs that meet these conditions, such as `"age>30"`.
    verify : bool, optional
        First check every byte that is stored, and raise an error for any damage.
    details : bool, optional
        Give all the evidence and every table, and not only the finding, the design and one table.

    Returns
    -------
    str
        What the command line prints.

    Examples
    --------
    >>> je.info(fit).splitlines()[0]
    'Embedding (joint) of 24 graphs on 20 vertices: 2 components'
    >>> je.info(graphs, verify=True).splitlines()[-1]
    'Verified: all 16 files match the manifest.'
    """
    settings = InfoSettings.build({"where": where, "verify": verify, "details": details})
    return account(thing, settings, Terminal())


def account(thing: Subject | str | os.PathLike, settings: InfoSettings, terminal: Terminal) -> str:
    """What `info` gives, laid out for this terminal."""
    verdict = _verify(thing) if settings.verify else ""
    subject = narrowed(as_subject(thing), settings.where)
    with needing_whole_result():
        section = narrate(subject)
    text = terminal.detailed(section) if settings.details else terminal.short(section)
    return f"{text}\n{verdict}" if verdict else text


def as_subject(thing: Subject | str | os.PathLike) -> Subject:
    """A collection, or a checked result, from memory or from its path."""
    if isinstance(thing, Graphs):
        return thing
    if isinstance(thing, str | os.PathLike) and not results.is_result(absolute(thing)):
        return open_graphs(thing)
    return results.as_result(thing)


def kind_of(subject: Subject) -> str:
    return "collection" if isinstance(subject, Graphs) else subject.attrs["kind"]


def narrate(subject: Subject) -> Section:
    """What the subject says, by the `narration` of the verb that makes its kind."""
    return BY_KIND[kind_of(subject)].load("narration", "narrate")(subject)


@contextmanager
def needing_whole_result() -> Iterator[None]:
    """A narration reads any of its result's variables, and a user may have dropped some."""
    try:
        yield
    except KeyError as error:
        raise InputError(
            f"Part of this result has been taken out ({error.args[0]}). Give the whole result."
        ) from error


def _verify(thing: Subject | str | os.PathLike) -> str:
    path = thing.origin if isinstance(thing, Graphs) else thing
    if not isinstance(path, str | os.PathLike):
        raise InputError("Only what is stored can be verified. Give its path.")
    with runner_for(ClusterSettings(workers=0), None, False, []) as runner:
        return verification.verify(absolute(path), runner)
