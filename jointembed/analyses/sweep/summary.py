"""The account of a sweep."""

import json

import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference import summary as inference
from jointembed.verbs import VERBS

_MOST_ROWS = 100


def summary(sweep: xr.Dataset) -> str:
    repeats = sweep.sizes["repeat"]
    heading = f"Sweep of {sweep['failure'].size:,} cases"
    if repeats > 1:
        heading += f": means and standard deviations of {repeats:,} repeats"
    lines = [heading, "", inference.table(table(sweep), most=_MOST_ROWS), ""]
    lines.append(f"Scores stored: {', '.join(_stored(sweep))}")
    return "\n".join([*lines, "Figure: sweep.png, in the job's folder"])


def axes(sweep: xr.Dataset) -> list[str]:
    """The swept dimensions, in the job file's order."""
    return [name for name in json.loads(sweep.attrs["axes"]) if name in sweep.dims]


def shown(sweep: xr.Dataset) -> list[str]:
    """The scores that the job asks to see, or else each stage's main one."""
    asked = [name for name in schema.settings(sweep)["show"] if name in sweep]
    headlines = dict.fromkeys(name for verb in reversed(VERBS) for name in verb.headlines)
    return asked or [name for name in headlines if name in sweep] or _stored(sweep)[:1]


def table(sweep: xr.Dataset) -> pd.DataFrame:
    """A row for each combination of settings, with its scores' means over the repeats."""
    runs = sweep.drop_vars("failure").to_dataframe([*axes(sweep), "repeat"]).reset_index()
    groups = runs.groupby(axes(sweep) or (lambda row: "all"), sort=False)
    columns = {}
    for name in shown(sweep):
        columns[name] = groups[name].mean()
        if sweep.sizes["repeat"] > 1:
            columns[f"{name} sd"] = groups[name].std()
        if (by_weight := f"total_weight_{name}") in sweep:
            columns[by_weight] = groups[by_weight].mean()
    return pd.DataFrame(columns).reset_index(drop=not axes(sweep))


def _stored(sweep: xr.Dataset) -> list[str]:
    return [str(name) for name in sweep.data_vars if name != "failure"]
