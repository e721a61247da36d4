"""What is read from a comparison: how the methods did, what failed, and the predicted edges."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.links.settings import RANKLESS_METHODS
from jointembed.errors import InputError, listing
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
    return pd.DataFrame(columns | {_HEADINGS.get(m, m): cells(table[m]) for m in METRICS})


def cells(metric: pd.DataFrame, between: str = "±", blank: str = "-") -> list[str]:
    """Each run's mean and standard error, from a metric's part of the `metric_table`."""
    return [
        blank if np.isnan(mean) else f"{mean:.3f}" + f"{between}{error:.3f}" * (error >= 0)
        for mean, error in metric[["mean", "sem"]].values.tolist()
    ]


def _failures(links: xr.Dataset) -> list[str]:
    reasons, total = failures(links)
    if reasons.empty:
        return []
    commonest = [f"  {n:,}: {reason}" for reason, n in reasons.head(_MOST_REASONS).items()]
    return [f"{reasons.sum():,} of {total:,} runs failed and are left out (NaN):", *commonest]


def distinct_runs(links: xr.Dataset) -> list[tuple[str, int]]:
    """Each method and rank; a method without a rank appears once, under the first."""
    ranks = links["rank"].values.tolist()
    return [
        (method, rank)
        for method in links["method"].values.tolist()
        for rank in (ranks[:1] if method in RANKLESS_METHODS else ranks)
    ]


def metric_table(links: xr.Dataset) -> pd.DataFrame:
    """Rows (method, rank); columns (metric, mean | sem | count), taken over the graphs.

    For a single graph they are taken over its repeats.
    """
    over_repeats = links.sizes["graph"] == 1 and "repeat" in links.dims
    names = {f"{metric}_by_repeat" if over_repeats else metric: metric for metric in METRICS}
    runs = links[list(names)].reset_coords(drop=True).to_dataframe().rename(columns=names)
    table = runs.groupby(["method", "rank"]).agg(["mean", "sem", "count"])
    return table.loc[distinct_runs(links)]


def failures(links: xr.Dataset) -> tuple[pd.Series, int]:
    """How many runs gave no result for each reason, and how many runs there were."""
    reasons = links.get("reason_by_repeat", links["reason"])
    runs = [reasons.sel({"method": method, "rank": rank}) for method, rank in distinct_runs(links)]
    texts = pd.concat([pd.Series(run.values.ravel().tolist()) for run in runs])
    return texts[texts != ""].value_counts(), len(texts)


def best_run(links: xr.Dataset, method: str | None = None, rank: int | None = None) -> tuple:
    """The method and rank with the highest mean AUROC. `truth` is chosen only if need be."""
    for dim, wanted in (("method", method), ("rank", rank)):
        if wanted is not None:
            if wanted not in (present := links[dim].values.tolist()):
                raise InputError(f"The result has no {dim} {wanted}. It has: {listing(present)}.")
            links = links.sel({dim: [wanted]})
    auroc = metric_table(links)["auroc", "mean"].fillna(0)
    return max(auroc.index, key=lambda run: (run[0] != "truth", auroc[run]))


def top_edges(links: xr.Dataset, method: str | None, rank: int | None) -> pd.DataFrame:
    if "top_score" not in links:
        raise InputError("The result kept no edges. Run linkpred again with --top 10 or more.")
    method, rank = best_run(links, method, rank)
    run = links[["top_source", "top_target", "top_score"]].sel({"method": method, "rank": rank})
    table = run.reset_coords(drop=True).to_dataframe(dim_order=["graph", "place"]).reset_index()
    table = table.assign(method=method, rank="" if method in RANKLESS_METHODS else rank)
    return table.dropna(subset="top_score").reset_index(drop=True)
