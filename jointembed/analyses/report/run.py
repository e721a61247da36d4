"""`report`: one self-contained HTML page, with no scripts and nothing fetched."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import xarray as xr

from jointembed import progress, schema
from jointembed.analyses.collection.figures import overview
from jointembed.analyses.inspection import Subject, as_subject, describing
from jointembed.analyses.report.settings import ReportSettings
from jointembed.analyses.request import Request, takes
from jointembed.analyses.selection import narrowed
from jointembed.errors import InputError, JointEmbedError, require_extra, suggestion
from jointembed.graphs import Graphs
from jointembed.reports import networks
from jointembed.reports.images import for_print
from jointembed.reports.page import Entry, render
from jointembed.reports.section import Page, Picture, Section
from jointembed.reports.wording import in_words
from jointembed.store.collections import as_of, open_collection
from jointembed.store.inputs import stored_attributes
from jointembed.store.location import absolute, is_folder, names_in
from jointembed.store.ownership import check_replaceable
from jointembed.store.results import write_file
from jointembed.verbs import BY_KIND
from jointembed.version import __version__

Reportable = Subject | str | os.PathLike
_ORIGIN = ("source", "source_fingerprint", "fingerprint", "software_version")
# Findings that answer a question come before those that describe. Other kinds have 0.
_RANKS = {"association": -1, "interpretation": 1, "embedding": 2, "collection": 3}


@takes(ReportSettings)
def report(
    results: Reportable | Iterable[Reportable], output: str | os.PathLike, **options: Any
) -> str:
    """Write collections and results as one self-contained HTML page, and return its location.

    Each of `results` is a collection, a result, the path of either, or a job's folder. With
    `figures="pdf"`, the figures of `report.html` are also saved in `report-figures`.

    >>> je.report([graphs, fit], "report.html", color="kind").endswith("report.html")
    True
    """
    location = absolute(output)
    if not location.lower().endswith((".html", ".htm")):
        raise InputError("A report is an HTML page. Name the output like report.html.")
    given = [results] if isinstance(results, Reportable) else results
    given = [found for each in given for found in _unfolded(each)]
    request = Request(ReportSettings, {"output": location, **options}, *given)
    settings = request.settings
    subjects = [(_file_name(each), narrowed(as_subject(each), settings.where)) for each in given]
    if not subjects:
        raise InputError("There is nothing to report. Give at least one collection or result.")
    shown = [subject for _, subject in subjects]
    datasets = [each for each in shown if isinstance(each, xr.Dataset)]
    page = Page(datasets, settings.color, settings.glass_brain)
    _check_colors(page)
    _check_glass_brain(page)
    subjects = [(name, _grouped(subject, settings.by)) for name, subject in subjects]
    entries = [
        _entry(_file_name(graphs), graphs, _converted(overview(graphs)), page)
        for graphs in _sources(shown)
    ]
    stored = [each.path for each in shown if isinstance(each, Graphs)]
    with request.runner(*stored, large=False) as runner:
        for done, (name, subject) in enumerate(subjects):
            progress.report("drawing", done, len(subjects))
            subject = subject.on(runner) if isinstance(subject, Graphs) else subject
            with describing(subject) as verb:
                if verb.has("narration"):
                    section = verb.load("narration", "narrate")(subject)
                else:
                    section = _converted(verb.load("figures", "section")(subject, page))
                entries.append(_entry(name, subject, section, page))
    html = render(settings.title, entries, _methods(entries, settings.where))
    files = _figure_files(entries, location, settings.figures)
    for path in files:  # so that a refusal writes nothing
        check_replaceable(path, request.overwrite)
    for done, (path, picture) in enumerate(files.items()):
        progress.report("saving figures", done, len(files))
        write_file(for_print(picture.figure, path.rpartition(".")[2]), path, request.overwrite)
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


def _check_glass_brain(page: Page) -> None:
    if not page.glass_brain:
        return
    require_extra("nilearn", "brain", "--glass-brain")
    places = (networks.coordinates(each) for each in page.results if "vertex" in each.dims)
    if not any(each is not None and each.shape[1] == 3 for each in places):
        raise InputError(
            "--glass-brain needs a result whose vertices have the MNI coordinates x, y and z. "
            "Import the graphs with --vertices FILE."
        )


def _grouped(subject: Subject, by: str | None) -> Subject:
    """Other results keep the groups that their sums were taken in."""
    if by and isinstance(subject, Graphs):
        name = schema.column(subject.vertices.rename(columns=schema.coordinate_name), by).name
        return replace(subject, attrs={**subject.attrs, "by": name})
    if by and isinstance(subject, xr.Dataset) and subject.attrs["kind"] == "embedding":
        return subject.assign_attrs(by=schema.column(schema.labels(subject, "vertex"), by).name)
    return subject


def _figure_files(entries: list[Entry], page: str, kinds: Sequence[str]) -> dict[str, Picture]:
    """By path. They are numbered as on the page."""
    pictures = [part for each in entries for part in each.parts if isinstance(part, Picture)]
    files = {}
    for number, picture in enumerate(pictures, 1):
        words = "-".join(re.findall("[a-z0-9]+", picture.heading.lower()))[:60]
        for kind in kinds:
            files[f"{page.rpartition('.')[0]}-figures/{number:02}-{words}.{kind}"] = picture
    return files


def _methods(entries: list[Entry], where: Sequence[str]) -> list[str]:
    """The data first. Analyses that share a step, such as a fit, describe it once."""
    ordered = sorted(entries, key=lambda entry: entry.rank != _RANKS["collection"])
    steps = dict.fromkeys(step for entry in ordered for step in entry.section.methods)
    versions = sorted({entry.record.get("software_version", __version__) for entry in entries})
    shown = [f"Of collections and fits, only graphs with {in_words(where)} are shown."] * bool(
        where
    )
    return [*steps, *shown, f"The software was jointembed {in_words(versions)}."]


def _entry(name: str, subject: Subject, section: Section, page: Page) -> Entry:
    attrs = subject.attrs
    record = json.loads(attrs.get("settings") or attrs.get("simulation") or "{}")
    record |= {key: attrs[key] for key in _ORIGIN if attrs.get(key)}
    warnings = json.loads(attrs.get("warnings", "[]"))
    kind = "collection" if isinstance(subject, Graphs) else attrs["kind"]
    return Entry(
        name,
        section,
        [*section.tables, *section.details(page)],
        _RANKS.get(kind, 0),
        warnings,
        record,
    )


def _converted(made: Any) -> Section:
    title, *facts = made.lines or [made.heading]
    return Section(
        made.heading,
        title,
        findings=made.findings,
        facts=facts,
        key_numbers=made.figures,
        methods=made.methods,
        details=lambda page: made.parts,
    )
