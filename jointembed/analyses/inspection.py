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
from jointembed.reports import terminal
from jointembed.settings import ClusterSettings, InfoSettings
from jointembed.store import results, verification
from jointembed.store.location import absolute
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


def info(
    thing: Graphs | xr.Dataset | str | os.PathLike,
    *,
    where: str | Sequence[str] = (),
    verify: bool = False,
) -> str:
    """A short account of a collection or a result, or of the one at a path.

    `verify` first checks every byte that is stored there, and raises an error for any damage.

    >>> je.info(fit).splitlines()[0]
    'Embedding (joint) of 24 graphs on 20 vertices: 2 components'
    >>> je.info(graphs, verify=True).splitlines()[-1]
    'Verified: all 16 files match the manifest.'
    """
    settings = InfoSettings.build({"where": where, "verify": verify})
    verdict = [_verified(thing)] if settings.verify else []
    subject = narrowed(as_subject(thing), settings.where)
    with describing(subject) as verb:
        if verb.has("narration"):
            text = terminal.render(verb.load("narration", "narrate")(subject))
        else:
            text = verb.load("summary", "summary")(subject)
    return "\n".join([text, *verdict])


def _verified(thing: Subject | str | os.PathLike) -> str:
    stored = thing.origin if isinstance(thing, Graphs) else thing
    if not isinstance(stored, str | os.PathLike):
        raise InputError("Only what is stored can be verified. Give its path.")
    with runner_for(ClusterSettings(workers=0), None, False, []) as runner:
        return verification.verify(absolute(stored), runner)


def as_subject(thing: Subject | str | os.PathLike) -> Subject:
    """A collection, or a checked result, from memory or from its path."""
    if isinstance(thing, str | os.PathLike) and not results.is_result(absolute(thing)):
        return open_graphs(thing)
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
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        # Format 1 has no digest by which an edit would have been noticed before.
        if isinstance(error, InputError) or subject.attrs.get("format_version") != 1:
            raise
        raise InputError(
            f"This result is damaged, or has been edited ({error}). Make it again."
        ) from error
