"""One self-contained HTML page: no scripts, and nothing fetched."""

import json
from collections.abc import Sequence
from typing import Any

import jinja2
import xarray as xr

from jointembed import progress, schema
from jointembed.errors import InputError, suggestion
from jointembed.graphs import Graphs
from jointembed.reports import collection, embedding, inference, linkpred
from jointembed.reports.loadings import telling_covariates
from jointembed.reports.parts import Picture, Section, cell
from jointembed.settings.reporting import ReportSettings
from jointembed.store.ownership import HTML_MARK
from jointembed.summaries import describe
from jointembed.version import __version__

Subject = Graphs | xr.Dataset
_MOST_COLORS = 2
_SECTIONS = {
    "regression": inference.regression_section,
    "classification": inference.classification_section,
    "interpretation": inference.interpretation_section,
    "linkpred": linkpred.section,
}


def render(subjects: Sequence[tuple[str, Subject]], settings: ReportSettings) -> str:
    """The page for these collections and results, each given with its name."""
    results = [subject for _, subject in subjects if isinstance(subject, xr.Dataset)]
    _check_colors(settings.color, results)
    entries = []
    for name, subject in subjects:
        progress.report("drawing", len(entries), len(subjects))
        entries.append(
            {
                "name": name,
                "section": _section(subject, results, settings),
                "warnings": json.loads(subject.attrs.get("warnings", "[]")),
                "record": _record(subject),
            }
        )
    loader = jinja2.PackageLoader(__package__, "")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["cell"] = cell
    pages.tests["picture"] = lambda part: isinstance(part, Picture)
    return pages.get_template("page.html").render(
        title=settings.title, entries=entries, mark=HTML_MARK, version=__version__
    )


def _section(subject: Subject, results: list[xr.Dataset], settings: ReportSettings) -> Section:
    if isinstance(subject, Graphs):
        return collection.section(subject)
    kind = subject.attrs["kind"]
    if kind == "embedding":
        return embedding.section(subject, _colors(subject, results, settings.color))
    if kind not in _SECTIONS:
        return Section(kind, describe(subject).splitlines())
    return _SECTIONS[kind](subject)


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


def _record(subject: Subject) -> dict[str, Any]:
    """How it was made."""
    attrs = subject.attrs
    settings = json.loads(attrs.get("settings") or attrs.get("simulation") or "{}")
    origin = ("source", "source_fingerprint", "fingerprint", "software_version")
    return settings | {name: attrs[name] for name in origin if attrs.get(name)}
