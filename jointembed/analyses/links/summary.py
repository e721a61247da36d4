"""The account of a link-prediction comparison."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.links.settings import RANKLESS_METHODS
from jointembed.analyses.links.tables import failures, metric_table
from jointembed.verbs import METRICS

_HEADINGS = {"auroc": "AUROC", "average_precision": "AP", "mse": "MSE", "normalized_entropy": "NE"}
_MOST_REASONS = 5


def summary(links: xr.Dataset) -> str:
    settings, m = schema.settings(links), links.sizes["graph"]
    repeats = settings["repeats"]
    lines = [
        f"Link prediction on {m:,} {'graph' if m == 1 else 'graphs'} of "
        f"{links.attrs['n_vertices']:,} vertices: {100 * settings['holdout']:g}% of pairs held out"
        + (f", {repeats} times" if repeats > 1 else "")
        + f", threshold {settings['threshold']:g}",
        links.attrs["note"],
        f"Mean ± standard error over {'graphs' if m > 1 else 'repeats'}" * (m * repeats > 1),
    ]
    text = [*filter(None, lines), "", _table(links).to_string(index=False), ""]
    text += ["AP: average precision. NE: normalised entropy.", *_failures(links)]
    if "top_score" in links:
        text.append("For each graph's top-scoring absent edges, run `jointembed edges` on this.")
    return "\n".join(text)


def _table(links: xr.Dataset) -> pd.DataFrame:
    table = metric_table(links)
    columns = {
        "method": [method for method, _ in table.index],
        "rank": ["-" if method in RANKLESS_METHODS else rank for method, rank in table.index],
    }
    for metric in METRICS:
        cells = map(_cell, table[metric, "mean"], table[metric, "sem"])
        columns[_HEADINGS.get(metric, metric)] = list(cells)
    return pd.DataFrame(columns)


def _cell(mean: float, error: float) -> str:
    if np.isnan(mean):
        return "-"
    return f"{mean:.3f}" if np.isnan(error) else f"{mean:.3f}±{error:.3f}"


def _failures(links: xr.Dataset) -> list[str]:
    reasons, total = failures(links)
    if reasons.empty:
        return []
    commonest = [f"  {n:,}: {reason}" for reason, n in reasons.head(_MOST_REASONS).items()]
    return [f"{reasons.sum():,} of {total:,} runs failed and are left out (NaN):", *commonest]
