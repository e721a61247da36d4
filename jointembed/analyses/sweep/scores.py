"""Reading a sweep: its swept settings, the scores to show, and their means."""

import json
from itertools import product

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.verbs import VERBS, Verb


def qualified(stage: str, name: str) -> str:
    """A score or a setting that several stages have, as one of them calls it: embed_log_passes."""
    return f"{stage.replace('.', '_')}_{name}"


def swept_settings(sweep: xr.Dataset) -> list[str]:
    """The swept dimensions, in the job file's order."""
    return [name for name in json.loads(sweep.attrs["axes"]) if name in sweep.dims]


def stored_scores(sweep: xr.Dataset) -> list[str]:
    return [str(name) for name in sweep.data_vars if name != "failure"]


def shown_scores(sweep: xr.Dataset) -> list[str]:
    """The scores that the job asks to see, or else each stage's headlines, the last stage first."""
    asked = [name for name in schema.settings(sweep)["show"] if name in sweep]
    if asked:
        return asked
    headlines: list[str] = []
    for verb in reversed(VERBS):
        for name in verb.headlines:
            headlines += [_stored_as(sweep, stage, name) for stage in _stages_of(sweep, verb)]
    return [name for name in dict.fromkeys(headlines) if name in sweep] or stored_scores(sweep)[:1]


def total_weight_baseline(sweep: xr.Dataset, score: str) -> str | None:
    """The name of the same score from the graphs' total weight alone, if the sweep has it."""
    for verb in VERBS:
        for stage, name in product(_stages_of(sweep, verb), verb.scores):
            if _stored_as(sweep, stage, name) == score and f"total_weight_{name}" in verb.scores:
                baseline = _stored_as(sweep, stage, f"total_weight_{name}")
                return baseline if baseline in sweep else None
    return None


def _stages_of(sweep: xr.Dataset, verb: Verb) -> list[str]:
    """The verb's plain table, which the sweep itself may have added, and its named ones."""
    tables = schema.settings(sweep)["tables"]
    return [verb.stage, *(stage for stage in tables if stage.startswith(f"{verb.stage}."))]


def _stored_as(sweep: xr.Dataset, stage: str, score: str) -> str:
    return qualified(stage, score) if qualified(stage, score) in sweep else score


def mean_scores(sweep: xr.Dataset) -> pd.DataFrame:
    """A row for each combination of settings, with its shown scores' means over the repeats."""
    settings = swept_settings(sweep)
    cases = sweep.drop_vars("failure").to_dataframe([*settings, "repeat"]).reset_index()
    # Where nothing is swept, all cases are repeats of one combination.
    combinations = cases.groupby(settings or (lambda row: "all"), sort=False)
    columns = {}
    for score in shown_scores(sweep):
        columns[score] = combinations[score].mean()
        if sweep.sizes["repeat"] > 1:
            columns[f"{score} sd"] = combinations[score].std()
        if baseline := total_weight_baseline(sweep, score):
            columns[baseline] = combinations[baseline].mean()
    return pd.DataFrame(columns).reset_index(drop=not settings)
