"""The analyses that suit a collection. One of a trait is proposed only if its design holds."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from jointembed.analyses.inference.analysis import studying
from jointembed.analyses.request import Request
from jointembed.analyses.series.order import timeline_if_clear
from jointembed.design.columns import Columns, as_texts, names_sites
from jointembed.design.names import is_of_motion
from jointembed.design.screen import part_in_study
from jointembed.design.settings import ALL_TARGETS
from jointembed.design.study import Design
from jointembed.design.targets import Target
from jointembed.english import count, in_words
from jointembed.errors import InputError, listing
from jointembed.features.weightings import Weighting, weighting_of
from jointembed.graphs import Graphs
from jointembed.graphs.profile import profile
from jointembed.job.drafting.text import Part
from jointembed.verbs import BY_KIND

_COMPONENTS = 5
_MOST_LISTED = 200  # columns, in the comments
_MOST_LOCATED = 12  # more traits are only screened, which is far quicker
# Adjusting for a covariate drops the graphs that lack it, so at most this share may.
_MOST_LACKING = 0.05
_FEWEST_SNAPSHOTS = 12
_LARGEST_DENSITY = 0.5  # at which absent edges are worth predicting
_AGE = re.compile(r"(interview|scan)?.?age.?(at.?scan|years?|yrs?|months?|in.?y(ea)?rs)?", re.I)
_SEX = re.compile(r"sex|gender", re.I)
# Of several traits, one that is named like the first comes first, and like the second last.
_OF_GROUPS = re.compile(r"(dx|diagnosis|group|genotype|condition|treatment)([\W_].*)?", re.I)
_OF_SCANS = re.compile(r"session|ses|run|task|visit|acq", re.I)


def parts_for(graphs: Graphs, targets: Sequence[str]) -> list[Part]:
    """The job's tables after its import. Without `targets`, the traits are found."""
    weighting = weighting_of(graphs, ())
    for_embedding, weighting = weighting.wide, weighting.only(weighting.plain)
    design, problem = None, ""
    if targets:
        design = _association(graphs, weighting, targets)
    elif not all(part_in_study(values) for _, values in graphs.covariates.items()):
        try:
            design = _association(graphs, weighting, [ALL_TARGETS])
        except InputError as error:
            problem = f"No trait is tested. {error}"

    parts = [] if graphs.covariates.empty else [_columns(graphs.covariates, design, problem)]
    parts.append(_embedding(graphs, for_embedding, center=design is not None))
    if design:
        parts += _of_traits(graphs, weighting, design)
    is_series = _is_series(graphs.covariates)
    has_no_question = design is None and not is_series
    parts += [
        Part("communities", {}, ["Which groups do the vertices form?"], is_active=has_no_question),
        Part("cluster-graphs", {}, ["Which graphs are alike?"], is_active=False),
    ]
    if is_series:
        return parts + _of_series(len(graphs))
    return [*parts, _link_prediction(graphs, is_active=has_no_question)]


def _embedding(graphs: Graphs, weights: str, center: bool) -> Part:
    settings: dict[str, Any] = {
        "n_components": int(np.clip(min(graphs.space.shape) // 2, 1, _COMPONENTS))
    }
    if weights != "raw":
        settings["weights"] = weights
    question = "Which patterns do the graphs share?"
    if center:
        settings["center"] = True
        question = "In which patterns do the graphs differ from their mean?"
    return Part("embed", settings, [question], is_active=len(graphs) > 1)


def _is_series(covariates: pd.DataFrame) -> bool:
    """In even steps, unlike the dates on which a cohort was scanned."""
    timeline = timeline_if_clear(covariates)
    if not timeline.name:
        return False
    return bool(np.mean(np.diff(timeline.in_steps(timeline.order)) == 1) > 0.9)


def _of_series(n_snapshots: int) -> list[Part]:
    is_long = n_snapshots >= _FEWEST_SNAPSHOTS
    summary = "The job looks for changes, and tests forecasts." if is_long else ""
    forecast = {"forecast": min(5, n_snapshots // 4 or 1)}
    return [
        Part("changes", {}, ["When did the series change?"], is_active=is_long, summary=summary),
        Part("linkpred", forecast, ["Can the last snapshots be forecast?"], is_active=is_long),
    ]


def _link_prediction(graphs: Graphs, is_active: bool) -> Part:
    densities = json.loads(profile(graphs))["density"]
    has_gaps = bool(densities) and densities[1] < _LARGEST_DENSITY
    return Part("linkpred", {}, ["Which edges are missing?"], is_active=is_active and has_gaps)


# Traits


def _design(graphs: Graphs, weighting: Weighting, kind: str, **settings: Any) -> Design:
    """That which the analysis with this `kind` of result would find, or its refusal."""
    request = Request(BY_KIND[kind].settings_class, {**settings, "workers": 0})
    with studying(request, kind, graphs, lambda graphs: weighting) as (_, design, _):
        return design


def _association(graphs: Graphs, weighting: Weighting, targets: Sequence[str]) -> Design:
    """Beyond age, sex and motion, unless that leaves nothing to test."""
    named = {name.strip() for target in targets for name in [target, *target.split(":")]}
    adjust = [name for name in _usual_confounders(graphs.covariates) if name not in named]
    if adjust:
        with suppress(InputError):
            return _design(graphs, weighting, "association", target=targets, adjust=adjust)
    return _design(graphs, weighting, "association", target=targets)


def _usual_confounders(covariates: pd.DataFrame) -> list[str]:
    """One column each of age, sex and motion, where there is one fit for use."""
    kinds = _AGE.fullmatch, _SEX.fullmatch, is_of_motion
    usable = []
    for name, values in covariates.items():
        is_usual = any(fits(str(name)) for fits in kinds)
        if is_usual and values.isna().mean() <= _MOST_LACKING:
            with suppress(InputError):  # it is constant, or has a mark such as -999
                Columns(covariates[values.notna()]).numbers(str(name))
                usable.append(str(name))
    return [name for fits in kinds for name in list(filter(fits, usable))[:1]]


def _of_traits(graphs: Graphs, weighting: Weighting, design: Design) -> list[Part]:
    targets = design.targets
    if design.settings.targets == (ALL_TARGETS,):
        targets = sorted(targets, key=_precedence)
    names = [target.name for target in targets]
    adjust = {"adjust": design.settings.adjusted} if design.settings.adjusted else {}
    settings: dict[str, Any] = {"target": names if len(names) > 1 else names[0], **adjust}
    if len(names) > _MOST_LOCATED:
        settings |= {"target": design.settings.targets, "tests": ["global"]}
    summary = f"The job tests {in_words(names, 6)}"
    if adjust:
        summary += f", adjusted for {in_words(design.settings.adjusted)}"
    comments = [
        "Is a trait in the graphs, and where? Keep only the targets that your study is about.",
        "For another analysis with its own settings, add a table such as [associate.second].",
    ]
    parts = [Part("associate", settings, comments, summary=f"{summary}.")]

    first = targets[0]
    kind = "regression" if first.classes is None else "classification"
    with suppress(InputError):
        _design(graphs, weighting, kind, target=first.name, **adjust)
        comment = 'Can it be predicted from all pairs? result = "fit" would use the embedding.'
        settings = {"target": first.name, **adjust, "result": "graphs"}
        sites = [name for name in design.found if names_sites(design.columns.table[name])]
        suggestions = {"hold_out": sites[0]} if sites else {}
        parts.append(Part(BY_KIND[kind].stage, settings, [comment], suggestions))
    return parts


def _precedence(target: Target) -> int:
    if _OF_GROUPS.fullmatch(target.name):
        return 0
    return 2 if _OF_SCANS.fullmatch(target.name) else 1


def _columns(covariates: pd.DataFrame, design: Design | None, problem: str) -> Part:
    """Comments that say what each covariate holds, and what the job does with it."""
    uses: dict[str, str] = {}
    if design:
        uses |= {name: f"not tested. {reason}" for name, reason in design.skipped.items()}
        uses |= dict.fromkeys(design.found, "adjusted for without being asked")
        uses |= dict.fromkeys(design.settings.adjusted, "adjusted for")
        uses |= dict.fromkeys(design.units.groups, "graphs that share one count as one unit")
        uses |= {target.name: "tested" for target in design.targets}
    lines = [f"The covariates of the {count(len(covariates), 'graph')}:"]
    for name, values in covariates.iloc[:, :_MOST_LISTED].items():
        use = uses.get(str(name)) if values.nunique() > 1 else "the same for all"
        facts = [_contents(values), use]
        lines.append(f"  {name}: {'; '.join(filter(None, facts))}")
    if len(covariates.columns) > _MOST_LISTED:
        lines.append(f"  and {len(covariates.columns) - _MOST_LISTED:,} more")
    return Part("", above=[*lines, problem], summary=problem)


def _contents(values: pd.Series) -> str:
    known = values.dropna()
    levels = known.unique()
    if part := part_in_study(values):
        text = f"{len(levels):,} {part}"
    elif values.dtype.kind in "iuf" and len(levels) > 2:
        text = f"numbers from {known.min():.4g} to {known.max():.4g}"
    else:
        text = listing((level[:30] for level in sorted(as_texts(pd.Series(levels)))), 6) or "empty"
    return f"{text}, with {len(values) - len(known):,} missing" if values.hasnans else text
