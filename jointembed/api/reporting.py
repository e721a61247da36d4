"""`report`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import xarray as xr

from jointembed.api.edited import refuse_broadcast
from jointembed.api.request import Request, takes
from jointembed.errors import InputError, JointEmbedError
from jointembed.graphs import Graphs
from jointembed.settings.reporting import ReportSettings
from jointembed.store.collections import open_collection
from jointembed.store.location import absolute, is_folder, names_in
from jointembed.store.ownership import own_attributes
from jointembed.store.results import open_result, write_file

Subject = Graphs | xr.Dataset | str | os.PathLike
Named = tuple[str, Graphs | xr.Dataset]
# In the order in which a folder's results are shown.
_RESULTS = ("embedding", "regression", "classification", "interpretation", "linkpred", "sweep")


@takes(ReportSettings)
def report(results: Subject | Iterable[Subject], output: str | os.PathLike, **options: Any) -> str:
    """Write collections and results as one self-contained HTML page, and return its location.

    Each of `results` is a collection, a result, the path of either, or a job's folder.
    """
    from jointembed.reports.page import render

    location = absolute(output)
    if not location.lower().endswith((".html", ".htm")):
        raise InputError("A report is an HTML page. Name the output like report.html.")
    request = Request(ReportSettings, {"output": location, **options})
    given = [results] if isinstance(results, Subject) else results
    subjects = [named for each in given for named in _named(each)]
    if not subjects:
        raise InputError("There is nothing to report. Give at least one collection or result.")
    stored = [each.path for _, each in subjects if isinstance(each, Graphs)]
    with request.runner(*stored, large=False) as runner:
        page = render(subjects, _sources(subjects), request.settings, runner)
    write_file(page.encode(errors="replace"), location, request.overwrite)
    return location


def _named(subject: Subject) -> Iterator[Named]:
    if isinstance(subject, str | os.PathLike):
        for location in _stores_at(absolute(subject)):
            holds_graphs = _kind(location) == "collection"
            opened = open_collection(location) if holds_graphs else open_result(location)
            yield os.path.basename(location), opened
    elif isinstance(subject, Graphs):
        yield os.path.basename(subject.path or ""), subject
    elif isinstance(subject, xr.Dataset) and subject.attrs.get("kind") in _RESULTS:
        refuse_broadcast(subject)
        yield "", subject.compute()
    else:
        raise InputError(
            f"Cannot report on this {type(subject).__name__}. "
            "Give a result as jointembed returned it, a collection, or the path of either."
        )


def _sources(subjects: list[Named]) -> list[Graphs]:
    """The collections that the results were made from, unless given too, gone or changed."""
    made_from = {
        each.attrs.get("source_fingerprint"): each.attrs.get("source") for _, each in subjects
    }
    given = {each.attrs.get("fingerprint") for _, each in subjects}
    found = []
    for fingerprint, path in made_from.items():
        if path and fingerprint not in given:
            with suppress(JointEmbedError):
                found.append(open_collection(absolute(path)))
    return [graphs for graphs in found if graphs.attrs["fingerprint"] in made_from]


def _stores_at(location: str) -> list[str]:
    """The location itself, unless it is a folder of stores."""
    if _kind(location) or not is_folder(location):
        return [location]
    inside = [f"{location}/{name}" for name in sorted(names_in(location)) if name.endswith(".zarr")]
    order = {kind: place for place, kind in enumerate(_RESULTS)}
    return sorted(inside, key=lambda each: order.get(_kind(each), -1)) or [location]


def _kind(location: str) -> str:
    return (own_attributes(location) or {}).get("kind", "")
