"""Reading a finished comparison: each run's means, the best run and its lead, and its top edges."""

from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from jointembed import schema
from jointembed.analyses.links.methods.table import METHODS, Method
from jointembed.analyses.links.variables import COMPARED_METRICS, METRICS
from jointembed.errors import InputError, listing

X = TypeVar("X", xr.Dataset, xr.DataArray)


class MethodRun(NamedTuple):
    """One method at one rank, by their labels in a result."""

    method: str
    rank: int

    def select(self, values: X) -> X:
        # A dictionary, because `method` is a keyword of `sel` itself.
        return values.sel({"method": self.method, "rank": self.rank}, drop=True)


class RunFailures(NamedTuple):
    by_reason: pd.Series  # how many gave NaN for each reason, the commonest first
    n_runs: int  # in all, counting each graph and repeat


def entry_of(name: str) -> Method:
    """The method's entry in the table. A stored result may be of a method that is not there."""
    return METHODS.get(name) or Method(name, "not known here", has_rank=True, role="model")


def is_forecast(links: xr.Dataset) -> bool:
    return "new_auroc" in links


def has_rank(links: xr.Dataset, method: str) -> bool:
    return entry_of(method).has_rank and not is_forecast(links)


def method_names(links: xr.Dataset) -> list[str]:
    return links["method"].values.tolist()


def methods_that_give(links: xr.Dataset, what: str) -> list[str]:
    return [name for name in method_names(links) if what in entry_of(name).gives]


def distinct_runs(links: xr.Dataset) -> list[MethodRun]:
    """Each method at each rank. A method without a rank appears once, under the first."""
    ranks = links["rank"].values.tolist()
    runs = []
    for method in method_names(links):
        its_ranks = ranks if has_rank(links, method) else ranks[:1]
        runs += [MethodRun(method, rank) for rank in its_ranks]
    return runs


def contenders(links: xr.Dataset, among: list[MethodRun] | None = None) -> list[MethodRun]:
    """A reference, such as the true probabilities, competes only if there is nothing else."""
    runs = among or distinct_runs(links)
    return [run for run in runs if entry_of(run.method).role != "reference"] or runs


def rank_of(links: xr.Dataset, run: MethodRun) -> int:
    """The rank that it ran at: its label or, if it was chosen, that of the first split."""
    if "chosen_rank" not in links:
        return run.rank
    return int(links["chosen_rank"].sel({"method": run.method}).max())


def rank_text(links: xr.Dataset, run: MethodRun) -> str:
    """Such as "4", or "4 to 8" if the splits chose differently."""
    if "chosen_rank_by_repeat" not in links:
        return str(rank_of(links, run))
    ranks = links["chosen_rank_by_repeat"].sel({"method": run.method}).values
    return str(ranks.min()) if ranks.min() == ranks.max() else f"{ranks.min()} to {ranks.max()}"


def run_label(links: xr.Dataset, run: MethodRun) -> str:
    """For a table or a picture."""
    if has_rank(links, run.method):
        return f"{run.method}, rank {rank_text(links, run)}"
    return run.method


def _replicates(links: xr.Dataset, metric: str) -> xr.DataArray:
    """The values that a run's mean is taken over: each graph's, or a single graph's repeats."""
    if links.sizes["graph"] == 1 and "repeat" in links.dims:
        metric = f"{metric}_by_repeat"
    return links[metric].reset_coords(drop=True)


def metric_table(links: xr.Dataset) -> pd.DataFrame:
    """Rows (method, rank), as in `distinct_runs`; columns (metric, "mean" or "sem")."""
    values = xr.Dataset({name: _replicates(links, name) for name in METRICS if name in links})
    table = values.to_dataframe().groupby(["method", "rank"]).agg(["mean", "sem"])
    return table.loc[distinct_runs(links)]


def failures(links: xr.Dataset) -> RunFailures:
    reasons = links.get("reason_by_repeat", links["reason"])
    texts = []
    for run in distinct_runs(links):
        texts += run.select(reasons).values.ravel().tolist()
    return RunFailures(pd.Series([text for text in texts if text]).value_counts(), len(texts))


def best_run(
    links: xr.Dataset,
    method: str | None = None,
    rank: int | None = None,
    metric: str = "average_precision",
) -> MethodRun:
    """The run with the highest mean `metric`, among those of this `method` and `rank` if given."""
    runs = distinct_runs(links)
    if method is not None:
        _require_among(method_names(links), "method", method)
        runs = [run for run in runs if run.method == method]
    if rank is not None:
        runs = _at_rank(links, runs, rank)
    table = metric_table(links)
    means = table[metric, "mean"].fillna(0)
    if "weight_rmse" in links and not means.any():  # every pair is an edge
        means = -table["weight_rmse", "mean"].fillna(np.inf)
    return max(contenders(links, runs), key=lambda run: means[run])


def _at_rank(links: xr.Dataset, runs: list[MethodRun], rank: int) -> list[MethodRun]:
    """Those of the runs that have this rank, or none."""
    ranks = {run: rank_of(links, run) for run in runs if has_rank(links, run.method)}
    if ranks:
        _require_among(sorted(set(ranks.values())), "rank", rank)
    return [run for run in runs if ranks.get(run, rank) == rank]


def _require_among(present: list, dim: str, wanted: str | int) -> None:
    if wanted not in present:
        raise InputError(f"The result has no {dim} {wanted}. It has: {listing(present)}.")


def differences(links: xr.Dataset) -> xr.Dataset:
    """Each run's metrics less those of the best run, with paired t intervals.

    The variables are (method, rank, bound). The bounds are the mean of the n differences, over the
    graphs or over a single graph's repeats, and that mean ∓ t(0.975, n - 1) standard errors.
    """
    best = best_run(links)
    n_methods, n_ranks = links.sizes["method"], links.sizes["rank"]
    result = xr.Dataset(coords={"bound": np.array(["mean", "low", "high"], object)})
    for metric in COMPARED_METRICS:
        values = _replicates(links, metric.name)
        gaps = (values - best.select(values)).transpose("method", "rank", ...)
        by_run = pd.DataFrame(gaps.values.reshape(n_methods * n_ranks, -1).T)  # a column for a run
        means = by_run.mean()
        margins = stdtrit(by_run.count() - 1, 0.975) * by_run.sem()
        bounds = np.column_stack([means, means - margins, means + margins])
        dims = ("method", "rank", "bound")
        result[f"{metric.name}_difference"] = dims, bounds.reshape(n_methods, n_ranks, 3)
    return result.assign_coords(method=links["method"].values, rank=links["rank"].values)


def edge_table(
    links: xr.Dataset, method: str | None = None, rank: int | None = None
) -> pd.DataFrame:
    """The best run's top edges: in each graph or, of a forecast, in the next snapshot."""
    if "top_score" not in links:
        raise InputError("The result kept no edges. Run linkpred again with --top 10 or more.")
    forecast = is_forecast(links)
    if forecast and rank is not None:
        raise InputError("The methods of a forecast have no rank. Leave out --rank.")
    run = best_run(links, method, rank)

    prefix = "next" if forecast else "top"
    columns = {
        f"top_{column}": run.select(links[f"{prefix}_{column}"]).reset_coords(drop=True)
        for column in (
            "source",
            "source_name",
            "target",
            "target_name",
            "score",
            "weight",
            "is_new",
        )
        if f"{prefix}_{column}" in links
    }
    if forecast:
        table = xr.Dataset(columns).to_dataframe().reset_index()
        table.insert(0, "graph", links.attrs["next"])
    else:
        table = xr.Dataset(columns).to_dataframe(dim_order=["graph", "place"]).reset_index()
        graph_names = schema.name_column(schema.labels(links, "graph"))
        if graph_names is not None:
            table.insert(1, "graph_name", np.repeat(graph_names.to_numpy(), links.sizes["place"]))
    table["method"] = run.method
    table["rank"] = rank_of(links, run) if has_rank(links, run.method) else ""
    return table.dropna(subset="top_score").reset_index(drop=True)
