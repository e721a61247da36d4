"""The statistics of a finished comparison: each run's means, the best run, and its lead."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from jointembed.analyses.links.settings import RANKLESS_METHODS
from jointembed.errors import InputError, listing
from jointembed.verbs import FORECAST_METRICS, METRICS

Run = tuple[str, int]
COMPARED = "auroc", "average_precision"


def at(variable: Any, run: Run) -> Any:
    return variable.sel({"method": run[0], "rank": run[1]}, drop=True)


def has_rank(links: xr.Dataset, method: str) -> bool:
    return not is_forecast(links) and method not in RANKLESS_METHODS


def is_forecast(links: xr.Dataset) -> bool:
    return "new_auroc" in links


def distinct_runs(links: xr.Dataset) -> list[Run]:
    """Each method and rank; a method without a rank appears once, under the first."""
    ranks = links["rank"].values.tolist()
    return [
        (method, rank)
        for method in links["method"].values.tolist()
        for rank in (ranks if has_rank(links, method) else ranks[:1])
    ]


def metric_table(links: xr.Dataset) -> pd.DataFrame:
    """Rows (method, rank); columns (metric, mean | sem | count), taken over the graphs.

    For a single graph they are taken over its repeats.
    """
    over_repeats = links.sizes["graph"] == 1 and "repeat" in links.dims
    names = {
        f"{k}_by_repeat" if over_repeats else k: k for k in METRICS + FORECAST_METRICS if k in links
    }
    runs = links[list(names)].reset_coords(drop=True).to_dataframe().rename(columns=names)
    table = runs.groupby(["method", "rank"]).agg(["mean", "sem", "count"])
    return table.loc[distinct_runs(links)]


def failures(links: xr.Dataset) -> tuple[pd.Series, int]:
    """How many runs gave no result for each reason, and how many runs there were."""
    reasons = links.get("reason_by_repeat", links["reason"])
    runs = [reasons.sel({"method": method, "rank": rank}) for method, rank in distinct_runs(links)]
    texts = pd.concat([pd.Series(run.values.ravel().tolist()) for run in runs])
    return texts[texts != ""].value_counts(), len(texts)


def best_run(
    links: xr.Dataset,
    method: str | None = None,
    rank: int | None = None,
    metric: str = "average_precision",
) -> Run:
    """The method and rank with the highest mean `metric`. `truth` is chosen only if need be."""
    for dim, wanted in (("method", method), ("rank", rank)):
        if wanted is not None:
            if wanted not in (present := links[dim].values.tolist()):
                raise InputError(f"The result has no {dim} {wanted}. It has: {listing(present)}.")
            links = links.sel({dim: [wanted]})
    means = metric_table(links)[metric, "mean"].fillna(0)
    return max(means.index, key=lambda run: (run[0] != "truth", means[run]))


def differences(links: xr.Dataset) -> xr.Dataset:
    """Each run less the best: the mean over graphs or one graph's repeats, and its t interval."""
    over_repeats = links.sizes["graph"] == 1 and "repeat" in links.dims
    best, found = (
        best_run(links),
        xr.Dataset(coords={"bound": np.array(["mean", "low", "high"], object)}),
    )
    for metric in COMPARED:
        values = links[f"{metric}_by_repeat" if over_repeats else metric].reset_coords(drop=True)
        gaps = (values - at(values, best)).transpose("method", "rank", ...)
        table = pd.DataFrame(gaps.values.reshape(links.sizes["method"] * links.sizes["rank"], -1).T)
        margins = stdtrit(table.count() - 1, 0.975) * table.sem()
        bounds = np.column_stack([table.mean(), table.mean() - margins, table.mean() + margins])
        found[f"{metric}_difference"] = (
            ("method", "rank", "bound"),
            bounds.reshape(*gaps.shape[:2], 3),
        )
    return found.assign_coords(method=links["method"].values, rank=links["rank"].values)
