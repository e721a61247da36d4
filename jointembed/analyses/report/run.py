"""`report`: one self-contained HTML page, with no scripts and nothing fetched."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import jinja2
import xarray as xr

from jointembed import progress, schema
from jointembed.analyses.collection.figures import overview
from jointembed.analyses.inspection import Subject, as_subject, describing
from jointembed.analyses.report.settings import ReportSettings
from jointembed.analyses.request import Request, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, JointEmbedError, suggestion
from jointembed.graphs import Graphs
from jointembed.reports.parts import Page, Picture, Section, cell
from jointembed.store.collections import as_of, open_collection
from jointembed.store.inputs import stored_attributes
from jointembed.store.location import absolute, is_folder, names_in
from jointembed.store.ownership import HTML_MARK
from jointembed.store.results import write_file
from jointembed.verbs import BY_KIND
from jointembed.version import __version__

Reportable = Subject | str | os.PathLike
_ORIGIN = ("source", "source_fingerprint", "fingerprint", "software_version")


@takes(ReportSettings)
def report(
    results: Reportable | Iterable[Reportable], output: str | os.PathLike, **options: Any
) -> str:
    """Write collections and results as one self-contained HTML page, and return its location.

    Each of `results` is a collection, a result, the path of either, or a job's folder.

    >>> je.report([graphs, fit], "report.html", color="kind").endswith("report.html")
    True
    """
    location = absolute(output)
    if not location.lower().endswith((".html", ".htm")):
        raise InputError("A report is an HTML page. Name the output like report.html.")
    given = [results] if isinstance(results, Reportable) else results
    given = [found for each in given for found in _unfolded(each)]
    request = Request(ReportSettings, {"output": location, **options}, *given)
    where = request.settings.where
    subjects = [(_file_name(each), narrowed(as_subject(each), where)) for each in given]
    if not subjects:
        raise InputError("There is nothing to report. Give at least one collection or result.")
    shown = [subject for _, subject in subjects]
    page = Page([each for each in shown if isinstance(each, xr.Dataset)], request.settings.color)
    _check_colors(page)
    entries = [_entry(_file_name(graphs), graphs, overview(graphs)) for graphs in _sources(shown)]
    stored = [each.path for each in shown if isinstance(each, Graphs)]
    with request.runner(*stored, large=False) as runner:
        for done, (name, subject) in enumerate(subjects):
            progress.report("drawing", done, len(subjects))
            subject = subject.on(runner) if isinstance(subject, Graphs) else subject
            with describing(subject) as verb:
                section = verb.load("figures", "section")(subject, page)
            entries.append(_entry(name, subject, section))
    html = _html(request.settings.title, entries)
    write_file(html.encode(errors="replace"), location, request.overwrite)
    return location


def _unfolded(given: Reportable) -> Sequence[Reportable]:
    return _stores_at(absolute(given)) if isinstance(given, str | os.PathLike) else [given]


def _file_name(given: Reportable) -> str:
    if isinstance(given, str):
        return os.path.basename(given)
    return os.path.basename(given.path or "") if isinstance(given, Graphs) else ""


def _sources(subjects: Sequence[Subject]) -> list[Graphs]:
    """The collections that the results were made from, unless given too, gone or replaced."""
    made_from = {s.attrs.get("source_fingerprint"): s.attrs.get("source") for s in subjects}
    given = {each.attrs.get("fingerprint", each.attrs.get("taken_from")) for each in subjects}
    found = []
    for fingerprint, path in made_from.items():
        if path and fingerprint and fingerprint not in given:
            with suppress(JointEmbedError):
                found.append(as_of(open_collection(absolute(path)), fingerprint))
    return list(filter(None, found))


def _stores_at(location: str) -> list[str]:
    """The location itself, unless it is a folder of stores."""
    if _kind(location) or not is_folder(location):
        return [location]
    inside = [f"{location}/{name}" for name in sorted(names_in(location)) if name.endswith(".zarr")]
    order = {kind: place for place, kind in enumerate(BY_KIND)}
    return sorted(inside, key=lambda each: order.get(_kind(each), -1)) or [location]


def _kind(location: str) -> str:
    return str(stored_attributes(location).get("kind", ""))


def _check_colors(page: Page) -> None:
    fits = [result for result in page.results if result.attrs["kind"] == "embedding"]
    known = {name for fit in fits for name in schema.labels(fit, "graph").columns}
    for name in page.colors:
        if known.isdisjoint({name, schema.coordinate_name(name)}):
            raise InputError(f"No fit here has the covariate '{name}'. {suggestion(name, known)}")


def _entry(name: str, subject: Subject, section: Section) -> dict[str, Any]:
    """A section, with its subject's warnings and the record of how that was made."""
    attrs = subject.attrs
    record = json.loads(attrs.get("settings") or attrs.get("simulation") or "{}")
    record |= {key: attrs[key] for key in _ORIGIN if attrs.get(key)}
    warnings = json.loads(attrs.get("warnings", "[]"))
    return {"name": name, "section": section, "warnings": warnings, "record": record}


def _html(title: str, entries: list[dict[str, Any]]) -> str:
    loader = jinja2.PackageLoader("jointembed.reports", "")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["cell"] = cell
    pages.tests["picture"] = lambda part: isinstance(part, Picture)
    return pages.get_template("page.html").render(
        title=title, entries=entries, mark=HTML_MARK, version=__version__
    )
