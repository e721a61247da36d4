"""`report`: gather collections and results, narrate each, and write them as one page."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from jointembed import progress, schema
from jointembed.analyses import grouping
from jointembed.analyses.collection.narration import narrate_unread
from jointembed.analyses.inspection import (
    Subject,
    as_subject,
    kind_of,
    narrate,
    needing_whole_result,
)
from jointembed.analyses.report import quality_narration
from jointembed.analyses.report.settings import ReportSettings
from jointembed.analyses.request import Request, takes
from jointembed.analyses.selection import narrowed
from jointembed.english import in_words
from jointembed.errors import InputError, JointEmbedError, require_extra, suggestion
from jointembed.graphs import Graphs
from jointembed.reports import images, networks
from jointembed.reports.page import Entry, pictures_of, render
from jointembed.reports.section import Page, Picture, Section
from jointembed.store.atomic import write_with_companions
from jointembed.store.collections import source_collection
from jointembed.store.inputs import stored_attributes
from jointembed.store.litter import is_litter
from jointembed.store.location import absolute, is_folder, names_in
from jointembed.store.ownership import check_replaceable
from jointembed.verbs import BY_KIND
from jointembed.version import __version__

Reportable = Subject | str | os.PathLike

# The attributes that a section lists after its settings.
_ORIGIN = ("source", "source_fingerprint", "fingerprint", "software_version")
# Findings that answer a question come before those that describe. Other kinds have 0.
_QUALITY_RANK = -2
_OF_TRAITS = ("association", "regression", "classification")
_RANKS = {"association": -1, "interpretation": 1, "embedding": 2, "collection": 3}


@takes(ReportSettings)
def report(
    results: Reportable | Iterable[Reportable], output: str | os.PathLike, **options: Any
) -> str:
    """Write collections and results as one self-contained HTML page.

    Parameters
    ----------
    results : collection, result or path, or a list of them
        What to show. A path is that of a collection, a result or a job's folder.
    output : str or path
        The page, such as `report.html`. With `figures="pdf"`, its figures are also saved in
        `report-figures`.

    Returns
    -------
    str
        Where the page is.

    Examples
    --------
    >>> je.report([graphs, fit], "report.html", color="kind").endswith("report.html")
    True
    """
    location = absolute(output)
    if not location.lower().endswith((".html", ".htm")):
        raise InputError("A report is an HTML page. Name the output like report.html.")
    inputs = _with_folders_listed([results] if isinstance(results, Reportable) else results)
    if not inputs:
        raise InputError("There is nothing to report. Give at least one collection or result.")
    request = Request(ReportSettings, {"output": location, **options}, *inputs)
    settings = request.settings

    subjects = [narrowed(as_subject(given), settings.where) for given in inputs]
    datasets = [subject for subject in subjects if isinstance(subject, xr.Dataset)]
    page = Page(datasets, settings.color, settings.glass_brain)
    _check_colors(page)
    _check_glass_brain(page)
    subjects = [_grouped(subject, request, page) for subject in subjects]

    behind = _collections_behind(subjects)
    collections = [*behind, *(subject for subject in subjects if isinstance(subject, Graphs))]
    stored = [graphs.path for graphs in collections]
    with request.runner(*stored, large=False) as runner, needing_whole_result():
        entries = []
        for graphs in behind:
            entries.append(_entry(_file_name(graphs), graphs, narrate_unread(graphs), page))
            entries += _quality_entries(graphs.on(runner), datasets)
        for done, (given, subject) in enumerate(zip(inputs, subjects, strict=True)):
            progress.report("drawing", done, len(subjects))
            if isinstance(subject, Graphs):
                subject = subject.on(runner)
            entries.append(_entry(_file_name(given), subject, narrate(subject), page))
            if isinstance(subject, Graphs):
                entries += _quality_entries(subject, datasets)
        progress.report("drawing", len(subjects), len(subjects))

    html = render(settings.title, entries, _methods(entries, settings.where))
    figures = _figure_files(entries, location, settings.figures)
    for path in [*figures, location]:  # all first, so that a refusal writes nothing
        check_replaceable(path, request.overwrite)
    write_with_companions(html.encode(errors="replace"), location, _printed(figures))
    return location


def _with_folders_listed(results: Iterable[Reportable]) -> list[Reportable]:
    inputs: list[Reportable] = []
    for given in results:
        if isinstance(given, str | os.PathLike):
            inputs += _stores_at(absolute(given))
        else:
            inputs.append(given)
    return inputs


def _stores_at(location: str) -> list[str]:
    """The location itself; or, of a job's folder, its stores in the order of their stages."""
    if _stored_kind(location) or not is_folder(location):
        return [location]
    names = [name for name in sorted(names_in(location)) if not is_litter(name)]
    inside = [f"{location}/{name}" for name in names if name.endswith(".zarr")]
    order = {kind: place for place, kind in enumerate(BY_KIND)}
    return sorted(inside, key=lambda store: order.get(_stored_kind(store), -1)) or [location]


def _stored_kind(location: str) -> str:
    return str(stored_attributes(location).get("kind", ""))


def _file_name(given: Reportable) -> str:
    if isinstance(given, str):
        return os.path.basename(given)
    if isinstance(given, Graphs):
        return os.path.basename(given.path or "")
    return ""


def _collections_behind(subjects: Sequence[Subject]) -> list[Graphs]:
    """The collections that the results were made from, unless given too, gone or replaced."""
    on_page = {s.attrs.get("fingerprint", s.attrs.get("taken_from")) for s in subjects}
    collections = []
    for subject in subjects:
        fingerprint = subject.attrs.get("source_fingerprint")
        if isinstance(subject, xr.Dataset) and fingerprint not in on_page:
            with suppress(JointEmbedError):
                collections.append(source_collection(subject))
                on_page.add(fingerprint)
    return collections


def _check_colors(page: Page) -> None:
    known: set[str] = set()
    for result in page.results:
        if result.attrs["kind"] == "embedding":
            known.update(schema.labels(result, "graph").columns)
    for name in page.colors:
        if name not in known and schema.coordinate_name(name) not in known:
            raise InputError(f"No fit here has the covariate '{name}'. {suggestion(name, known)}")


def _check_glass_brain(page: Page) -> None:
    if not page.glass_brain:
        return
    require_extra("nilearn", "brain", "--glass-brain")
    for result in page.results:
        places = networks.coordinates(result) if "vertex" in result.dims else None
        if places is not None and places.shape[1] == 3:
            return
    raise InputError(
        "--glass-brain needs a result whose vertices have the MNI coordinates x, y and z. "
        "Import the graphs with --vertices FILE."
    )


def _grouped(subject: Subject, request: Request, page: Page) -> Subject:
    """A collection or a fit that is to be drawn with its vertices grouped as `by` says.

    Without that, and without groups of its own, it takes any communities on the page. Other results
    keep the groups that their sums were taken in.
    """
    if kind_of(subject) not in ("collection", "embedding"):
        return subject
    subject, by = request.with_groups(subject), request.settings.by
    bipartite = bool(subject.attrs.get("bipartite"))
    if by is None and schema.vertex_groups(_vertex_table(subject), None, bipartite) is None:
        for result in page.results:
            if result.attrs["kind"] == "communities" and result["n_communities"] > 1:
                names = grouping.names_of(result)
                if grouping.covers(names, subject):
                    subject, by = grouping.with_communities(subject, names), grouping.COLUMN
    if by is None:
        return subject
    name = schema.column(_vertex_table(subject), by).name
    if isinstance(subject, Graphs):
        return replace(subject, attrs={**subject.attrs, "by": name})
    return subject.assign_attrs(by=name)


def _vertex_table(subject: Subject) -> pd.DataFrame:
    if isinstance(subject, Graphs):
        return subject.vertices.rename(columns=schema.coordinate_name)
    return schema.labels(subject, "vertex") if "vertex" in subject.dims else pd.DataFrame()


def _entry(name: str, subject: Subject, section: Section, page: Page) -> Entry:
    """This draws the section's pictures."""
    attrs = subject.attrs
    settings = json.loads(attrs.get("settings") or attrs.get("simulation") or "{}")
    return Entry(
        name,
        section,
        # The main table comes first, and the pictures before the lesser ones.
        parts=[*section.tables[:1], *section.details(page), *section.tables[1:]],
        rank=_RANKS.get(kind_of(subject), 0),
        warnings=json.loads(attrs.get("warnings", "[]")),
        record=settings | {key: attrs[key] for key in _ORIGIN if attrs.get(key)},
    )


def _quality_entries(graphs: Graphs, results: Sequence[xr.Dataset]) -> list[Entry]:
    """One, if the graphs are a cohort."""
    fingerprint = graphs.attrs.get("fingerprint") or graphs.attrs.get("taken_from", "")
    of_graphs = [
        result
        for result in results
        if result.attrs["kind"] in _OF_TRAITS
        and result.attrs.get("source_fingerprint", "") == fingerprint
        and result.indexes["graph"].isin(graphs.ids).any()
    ]
    section = quality_narration.section_of(graphs, of_graphs)
    if section is None:
        return []
    parts = [*section.tables, *section.details(Page([]))]
    return [Entry(_file_name(graphs), section, parts, _QUALITY_RANK, warnings=[], record={})]


def _methods(entries: list[Entry], where: Sequence[str]) -> list[str]:
    """A paragraph for each entry, with the data first. A step that several share is told once."""
    paragraphs, told = [], set()
    for entry in sorted(entries, key=lambda entry: entry.rank != _RANKS["collection"]):
        new = [sentence for sentence in entry.section.methods if sentence not in told]
        told.update(new)
        paragraphs.append(" ".join(new))
    if where:
        paragraphs.append(f"Of collections and fits, only graphs with {in_words(where)} are shown.")
    records = [entry.record for entry in entries if entry.rank != _QUALITY_RANK]
    versions = sorted({record.get("software_version", __version__) for record in records})
    paragraphs.append(f"The software was jointembed {in_words(versions)}.")
    return [paragraph for paragraph in paragraphs if paragraph]


def _figure_files(
    entries: list[Entry], page_path: str, file_formats: Sequence[str]
) -> dict[str, Picture]:
    """The pictures to save, by path. They are numbered as on the page."""
    folder = page_path.rpartition(".")[0] + "-figures"
    files = {}
    for number, picture in enumerate(pictures_of(entries), 1):
        words = "-".join(re.findall("[a-z0-9]+", picture.heading.lower()))[:60]
        for file_format in file_formats:
            files[f"{folder}/{number:02}-{words}.{file_format}"] = picture
    return files


def _printed(files: dict[str, Picture]) -> Iterator[tuple[str, bytes]]:
    for done, (path, picture) in enumerate(files.items()):
        progress.report("saving figures", done, len(files))
        file_format = path.rpartition(".")[2]
        yield path, images.for_print(picture.figure, file_format)
    progress.report("saving figures", len(files), len(files))
