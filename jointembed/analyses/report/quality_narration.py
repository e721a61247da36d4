"""What the report says of a cohort's quality, before any finding."""

import json
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.report import figures
from jointembed.analyses.report.quality import Quality, nuisances
from jointembed.design.columns import names_units
from jointembed.design.targets import covariates_in
from jointembed.english import count, in_words
from jointembed.errors import InputError, listing
from jointembed.graphs import Graphs
from jointembed.reports import wording
from jointembed.reports.section import Finding, Picture, Section, Table

# With fewer graphs, no share of their variance means anything.
_FEWEST_GRAPHS = 12
# As these grow the tables show more, and are harder to read.
_MOST_TARGETS = 3
_MOST_LEVELS = 8
_MOST_COLUMNS_BY_SITE = 5


def section_of(graphs: Graphs, results: Sequence[xr.Dataset]) -> Section | None:
    """None unless the graphs are a cohort: analysed for a trait, or with sites, motion or lengths.

    `results` are the analyses of a trait in these graphs. Only the graphs that they used count.
    """
    covariates, targets = graphs.covariates, []
    for result in results:
        # A target may have come from a table that was given to the analysis.
        used = schema.labels(result, "graph").reindex(covariates.index)
        covariates = covariates.join(used.drop(columns=covariates.columns, errors="ignore"))
        for name in _classes(result, covariates):
            covariates = covariates.assign(**{name: covariates[name].astype(object)})
        targets += _targets(result, covariates)
    is_used = np.any([covariates.index.isin(each.indexes["graph"]) for each in results], axis=0)
    if results and not is_used.all():
        graphs, covariates = graphs.take(is_used), covariates[is_used]
    is_cohort = "every" not in graphs.attrs and (results or nuisances(covariates))
    if not is_cohort or len(graphs) < _FEWEST_GRAPHS:
        return None
    try:
        quality = Quality.of(graphs, covariates, list(dict.fromkeys(targets))[:_MOST_TARGETS])
        return _narrate(quality, results)
    except InputError as error:
        return Section("Quality", findings=[Finding("The quality was not checked.", [str(error)])])


def _targets(result: xr.Dataset, covariates: pd.DataFrame) -> list[str]:
    """The covariates that the result tested, but for those that name individuals."""
    asked = schema.settings(result)["target"]
    targets = [asked] if isinstance(asked, str) else asked
    if result.sizes.get("target", 1) > _MOST_TARGETS:  # a screen
        targets = result["p_value"].to_series().nsmallest(_MOST_TARGETS).index
    parts = [part for target in targets for part in covariates_in(target, covariates)]
    stored = [name if name in covariates else schema.coordinate_name(name) for name in parts]
    return [name for name in stored if name in covariates and _describes(covariates[name])]


def _classes(result: xr.Dataset, covariates: pd.DataFrame) -> list[str]:
    """The columns that hold classes or subjects, though they may be numbers."""
    settings = schema.settings(result)
    stated = list(settings.get("classes", ()))
    if result.attrs["kind"] == "classification":
        stated.append(settings["target"])
    return [
        str(name) for name, column in covariates.items() if name in stated or names_units(column)
    ]


def _describes(column: pd.Series) -> bool:
    """Whether it holds a measurement or a few classes, and not ids."""
    return _is_number(column) or 1 < column.nunique() <= _MOST_LEVELS


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.nunique() > 2


def _narrate(quality: Quality, results: Sequence[xr.Dataset]) -> Section:
    with_graphs, with_target = cache(quality.with_graphs), cache(quality.with_target)
    evidence: list[str] = []
    confounders: list[str] = []
    for name in quality.nuisances:
        in_graphs = with_graphs(name)
        if not in_graphs.is_significant:
            continue
        sentence = f"{name} explains {100 * in_graphs.share:.2g}% of the graphs' variance"
        if quality.sites and name not in quality.sites:
            sentence += " within sites"
        linked = [each for each in quality.targets if with_target(name, each).is_significant]
        if linked:
            of_linked = [
                each for each in results if {*linked} & {*_targets(each, quality.covariates)}
            ]
            lacking = [each for each in of_linked if name not in _adjusted(each)]
            treatment = "It was adjusted for."
            if lacking:
                confounders.append(name)
                verbs = in_words(dict.fromkeys(each.attrs["kind"] for each in lacking))
                treatment = f"It was not adjusted for in the {verbs}: --adjust {name} does that."
            sentence += f", and goes with {in_words(linked)}. {treatment}"
        # What could confound comes first.
        place = len(confounders) - 1 if name in confounders else len(evidence)
        evidence.insert(place, sentence.removesuffix(".") + ".")

    rows = []
    for name in [*quality.nuisances, *quality.targets]:
        links = {"graphs": with_graphs(name)}
        if name in quality.nuisances:
            links |= {target: with_target(name, target) for target in quality.targets}
        row: dict = {"covariate": name, "kind": quality.nuisances.get(name, "target")}
        if quality.sites:
            overall = quality.with_graphs(name, within_sites=False)
            row["% of variance in graphs, across sites"] = round(100 * overall.share, 2)
        for outcome, link in links.items():
            row[f"% of variance in {outcome}"] = round(100 * link.share, 2)
            row[f"p for {outcome}"] = link.p_value
        rows.append(row)
    caption = (
        "Each covariate explains this share of the variance, beyond what chance gives. The graphs' "
        "variance is that of their standardised pairs, as "
        f"{wording.transforms(quality.weighting.wide)}."
    )
    if quality.sites:
        caption += " Shares are within sites, but for a site's own and where the heading says so."
    tables = list(_cohort_tables(quality))
    if rows:
        tables.append(Table(pd.DataFrame(rows), "What shows in the graphs", caption, wide=True))
    answer, *evidence = [*_verdict(quality, confounders), *evidence, *_unusual_sentences(quality)]
    return Section(
        "Quality",
        findings=[Finding(answer, evidence)],
        tables=[*tables, *_unusual_tables(quality)],
        details=lambda page: _pictures(quality),
    )


def _adjusted(result: xr.Dataset) -> list[str]:
    names = json.loads(result.attrs["adjusted"])
    return [*names, *map(schema.coordinate_name, names)]


def _verdict(quality: Quality, confounders: list[str]) -> list[str]:
    """One sentence, if any covariate was checked against a target."""
    if not (quality.nuisances and quality.targets):
        return []
    if confounders:
        return [f"A finding could be confounded by {in_words(confounders, 10)}."]
    checked = in_words(quality.nuisances, 10)
    return [
        f"Of {checked}, nothing that goes with both the graphs and a target was left unadjusted."
    ]


def _unusual_sentences(quality: Quality) -> list[str]:
    far, copies = quality.far_graphs, quality.near_copies
    sentences = []
    if len(far):
        sentences.append(
            f"Far from the rest: {count(len(far), 'graph')} ({listing(far.index, 3)})."
        )
    if copies:
        sets = listing((" ≈ ".join(map(str, ids)) for ids in copies), 3)
        sentences.append(f"Near copies: {count(len(copies), 'set')} ({sets}).")
    other = "another subject's" if quality.has_subjects else "another"
    return sentences or [f"No graph lies far from the rest, or is a near copy of {other}."]


def _centre(quality: Quality) -> str:
    return "the site's mean" if quality.sites else "the mean"


def _unusual_tables(quality: Quality) -> Iterator[Table]:
    far = quality.far_graphs
    if len(far):
        frame = quality.covariates.loc[far.index, [*quality.targets, *quality.nuisances]]
        frame.insert(0, "distance", far, allow_duplicates=True)
        caption = f"Distances are from {_centre(quality)}, as multiples of the median one."
        yield Table(frame.reset_index(), "Graphs that are far from the rest", caption, wide=True)
    if quality.near_copies:
        sets = [", ".join(map(str, ids)) for ids in quality.near_copies]
        caption = "They may be duplicates, or scans of one subject."
        yield Table(pd.DataFrame({"graphs": sets}), "Near copies", caption)


def _cohort_tables(quality: Quality) -> Iterator[Table]:
    """The covariates by each target's classes, and by site."""
    covariates = quality.covariates
    first = [*quality.targets, *quality.nuisances]
    in_order = dict.fromkeys([*first, *map(str, covariates.columns)])
    shown = [
        name for name in in_order if _describes(covariates[name]) and name not in quality.sites
    ]
    caption = "Numbers are means with their standard deviations, and classes are counted."
    for target in quality.targets:
        if not _is_number(covariates[target]):
            others = [name for name in shown if name != target]
            frame = _described(covariates, target, others).T.rename_axis("covariate")
            yield Table(frame.reset_index(), f"Covariates by {target}", caption, wide=True)
    for site in quality.sites:
        frame = _described(covariates, site, shown[:_MOST_COLUMNS_BY_SITE]).rename_axis(site)
        frame = frame.reset_index(allow_duplicates=True)
        yield Table(frame, f"Covariates by {site}", caption, wide=True)


def _described(covariates: pd.DataFrame, by: str, names: list[str]) -> pd.DataFrame:
    """A row for each value of `by`, with the number of graphs and a cell for each covariate."""
    rows = {}
    for level, group in covariates.groupby(by, observed=True):
        cells = {name: _cell(group[name].dropna(), _is_number(covariates[name])) for name in names}
        rows[wording.cell(level, 40)] = {"graphs": f"{len(group):,}"} | cells
    return pd.DataFrame.from_dict(rows, orient="index")


def _cell(values: pd.Series, is_number: bool) -> str:
    if values.empty:
        return "–"
    if not is_number:
        tally = values.value_counts(sort=False).sort_index().items()
        return ", ".join(f"{wording.cell(level, 20)}: {times:,}" for level, times in tally)
    spread = f" ({values.std():.2g})" if len(values) > 1 else ""
    return f"{values.mean():.3g}{spread}"


def _pictures(quality: Quality) -> Iterator[Picture]:
    against = [*quality.targets, *quality.nuisances]
    if not against:
        return
    figure = figures.distances(quality.distances, quality.covariates[against], quality.far_limit)
    caption = (
        f"Each graph's distance from {_centre(quality)}, as a multiple of the median one. Those "
        "above the dashed line are far from the rest. A class that lies higher is noisier, as "
        "when its scans are shorter, or else its graphs differ from the others."
    )
    yield Picture(figure, "How far each graph lies from the rest", caption)
