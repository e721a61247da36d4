"""One self-contained HTML page: no scripts, and nothing fetched."""

import json
import os
from collections.abc import Sequence
from typing import Any

import jinja2
import xarray as xr

from jointembed import progress, schema
from jointembed.errors import InputError, suggestion
from jointembed.graphs import Graphs
from jointembed.reports import collection, embedding, inference, linkpred
from jointembed.reports.loadings import telling_covariates
from jointembed.reports.parts import Picture, Section, Table, cell
from jointembed.reports.sweeps import plot_sweep
from jointembed.runner import Runner
from jointembed.settings.reporting import ReportSettings
from jointembed.store.ownership import HTML_MARK
from jointembed.summaries import sweep
from jointembed.version import __version__

Subject = Graphs | xr.Dataset
_MOST_COLORS = 2
_ORIGIN = ("source", "source_fingerprint", "fingerprint", "software_version")
_SECTIONS = {
    "regression": inference.regression_section,
    "classification": inference.classification_section,
    "interpretation": inference.interpretation_section,
    "linkpred": linkpred.section,
}


def render(
    subjects: Sequence[tuple[str, Subject]],
    sources: Sequence[Graphs],
    settings: ReportSettings,
    runner: Runner,
) -> str:
    """The page for these named collections and results. Their `sources` are only summarised."""
    results = [subject for _, subject in subjects if isinstance(subject, xr.Dataset)]
    _check_colors(settings.color, results)
    entries = [
        _entry(os.path.basename(graphs.path or ""), graphs, collection.overview(graphs))
        for graphs in sources
    ]
    for done, (name, subject) in enumerate(subjects):
        progress.report("drawing", done, len(subjects))
        if isinstance(subject, Graphs):
            section = collection.section(subject.on(runner))
        else:
            section = _section(subject, results, settings)
        entries.append(_entry(name, subject, section))
    loader = jinja2.PackageLoader("jointembed.reports", "")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["cell"] = cell
    pages.tests["picture"] = lambda part: isinstance(part, Picture)
    return pages.get_template("page.html").render(
        title=settings.title, entries=entries, mark=HTML_MARK, version=__version__
    )


def _section(subject: xr.Dataset, results: list[xr.Dataset], settings: ReportSettings) -> Section:
    kind = subject.attrs["kind"]
    if kind == "embedding":
        return embedding.section(subject, _colors(subject, results, settings.color))
    if kind == "sweep":
        return _sweep_section(subject)
    return _SECTIONS[kind](subject)


def _sweep_section(result: xr.Dataset) -> Section:
    figures = {"cases": result["failure"].size, "repeats": result.sizes["repeat"]}
    picture = Picture(plot_sweep(result), "Scores", "Means and standard errors over the repeats.")
    means = sweep.table(result).rename(columns=lambda name: name.replace("_", " "))
    return Section("Sweep", [], figures, [picture, Table(means, "Means", wide=True)])


def _colors(fit: xr.Dataset, results: list[xr.Dataset], asked: Sequence[str]) -> list[str]:
    """The covariates asked for; or else the page's targets, then the first that say something."""
    present = schema.labels(fit, "graph").columns
    targets = [json.loads(result.attrs["settings"]).get("target") for result in results]
    wanted = asked or [*filter(None, targets), *telling_covariates(fit)]
    stored = (name if name in present else schema.coordinate_name(name) for name in wanted)
    found = [name for name in dict.fromkeys(stored) if name in present]
    return found if asked else found[:_MOST_COLORS]


def _check_colors(asked: Sequence[str], results: list[xr.Dataset]) -> None:
    fits = [result for result in results if result.attrs["kind"] == "embedding"]
    known = {name for fit in fits for name in schema.labels(fit, "graph").columns}
    for name in asked:
        if known.isdisjoint({name, schema.coordinate_name(name)}):
            raise InputError(f"No fit here has the covariate '{name}'. {suggestion(name, known)}")


def _entry(name: str, subject: Subject, section: Section) -> dict[str, Any]:
    """A section, with its subject's warnings and the record of how that was made."""
    attrs = subject.attrs
    record = json.loads(attrs.get("settings") or attrs.get("simulation") or "{}")
    record |= {key: attrs[key] for key in _ORIGIN if attrs.get(key)}
    warnings = json.loads(attrs.get("warnings", "[]"))
    return {"name": name, "section": section, "warnings": warnings, "record": record}
