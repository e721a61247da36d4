"""Reading a sweep: its swept settings, the scores to show, and their means."""

import json

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.verbs import VERBS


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
    headlines = []
    for verb in reversed(VERBS):
        for name in verb.headlines:
            # A score that several stages have is stored under its stage's name.
            qualified = f"{verb.stage}_{name}"
            stored = qualified if qualified in sweep else name
            if stored in sweep and stored not in headlines:
                headlines.append(stored)
    return headlines or stored_scores(sweep)[:1]


def total_weight_baseline(sweep: xr.Dataset, score: str) -> str | None:
    """The name of the same score from the graphs' total weight alone, if the sweep has it."""
    for verb in VERBS:
        baseline = f"total_weight_{score.removeprefix(f'{verb.stage}_')}"
        if baseline in sweep and baseline in verb.scores:
            return baseline
    return None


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
