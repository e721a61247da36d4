"""`report`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import xarray as xr

from jointembed.api.request import Request, takes
from jointembed.errors import InputError
from jointembed.graphs import Graphs
from jointembed.runner import LocalRunner
from jointembed.settings.reporting import ReportSettings
from jointembed.store.collections import open_collection
from jointembed.store.location import absolute, is_folder, names_in
from jointembed.store.ownership import own_attributes
from jointembed.store.results import open_result, write_file

Subject = Graphs | xr.Dataset | str | os.PathLike
# The order in which a folder's results are shown.
_KINDS = ("collection", "embedding", "regression", "classification", "interpretation")


@takes(ReportSettings)
def report(results: Subject | Iterable[Subject], output: str | os.PathLike, **options: Any) -> str:
    """Write collections and results as one self-contained HTML page, and return its location.

    Each of `results` is a collection, a result, the path of either, or a job's folder.
    """
    from jointembed.reports.page import render

    if not os.fspath(output).lower().endswith((".html", ".htm")):
        raise InputError("A report is an HTML page. Name the output like report.html.")
    request = Request(ReportSettings, {"output": output, **options})
    given = [results] if isinstance(results, Subject) else results
    subjects = [subject for each in given for subject in _named(each)]
    if not subjects:
        raise InputError("There is nothing to report. Give at least one collection or result.")
    stored = [each.path for _, each in subjects if isinstance(each, Graphs) and each.path]
    with request.runner(*stored, large=False) if stored else nullcontext(LocalRunner()) as runner:
        placed = [
            (n, each.on(runner) if isinstance(each, Graphs) else each) for n, each in subjects
        ]
        page = render(placed, request.settings)
    write_file(page.encode(errors="replace"), absolute(output), request.overwrite)
    return absolute(output)


def _named(subject: Subject) -> Iterator[tuple[str, Graphs | xr.Dataset]]:
    if isinstance(subject, str | os.PathLike):
        for location in _stores_at(absolute(subject)):
            holds_graphs = _kind(location) == "collection"
            opened = open_collection(location) if holds_graphs else open_result(location)
            yield os.path.basename(location), opened
    elif isinstance(subject, Graphs):
        yield os.path.basename(subject.path or ""), subject
    elif (
        isinstance(subject, xr.Dataset) and subject.attrs.get("kind", "collection") != "collection"
    ):
        yield "", subject.compute()
    else:
        raise InputError(
            f"Cannot report on this {type(subject).__name__}. "
            "Give a result as jointembed returned it, a collection, or the path of either."
        )


def _stores_at(location: str) -> list[str]:
    """The location itself, unless it is a folder of stores."""
    if _kind(location) or not is_folder(location):
        return [location]
    inside = [f"{location}/{name}" for name in sorted(names_in(location)) if name.endswith(".zarr")]
    order = {kind: place for place, kind in enumerate(_KINDS)}
    return sorted(inside, key=lambda each: order.get(_kind(each), len(order))) or [location]


def _kind(location: str) -> str:
    return (own_attributes(location) or {}).get("kind", "")
