"""What is read from a comparison: how the methods did, what failed, and the predicted edges."""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import layout, schema
from jointembed.analyses.links.comparison import (
    COMPARED,
    Run,
    at,
    best_run,
    differences,
    distinct_runs,
    failures,
    has_rank,
    is_forecast,
    metric_table,
)
from jointembed.analyses.links.settings import DEFAULT_METHODS
from jointembed.errors import InputError, listing
from jointembed.formats.account import count
from jointembed.verbs import FORECAST_METRICS, METRICS

HEADINGS = {
    "auroc": "AUROC",
    "average_precision": "AP",
    "mse": "MSE",
    "normalized_entropy": "NE",
    "mrr": "MRR",
    "hits_at_10": "hits@10",
    "new_auroc": "new: AUROC",
    "new_average_precision": "new: AP",
    "repeated_auroc": "repeated: AUROC",
    "repeated_average_precision": "repeated: AP",
}
_RANKING = ("auroc", "average_precision", "mrr", "hits_at_10")
_MOST_REASONS = 5
# Names come last in a table of absent edges, whose first columns programs may read by position.
_TOP = "source", "target", "score", "source_name", "target_name"
_NEXT = "source", "source_name", "target", "target_name", "score", "is_new"


def summary(links: xr.Dataset) -> str:
    tables = [
        f"{title}\n{table.to_string(index=False)}\n" for title, table in all_tables(links).items()
    ]
    text = [*heading(links), "", *tables]
    text += ["AP: average precision. MRR: filtered mean reciprocal rank. NE: normalised entropy."]
    text += _failures(links)
    if "half_life" in links:
        chosen = listing(f"{value:g}" for value in np.unique(links["half_life"]))
        text.append(f"The half-lives that decay chose, in snapshots: {chosen}.")
    if set(links["method"].values) <= set(DEFAULT_METHODS) and not is_forecast(links):
        text.append("On graphs with hubs, other methods do far better: add --methods all.")
    if "top_score" in links:
        which = (
            "the next snapshot's likeliest"
            if is_forecast(links)
            else "each graph's top-scoring absent"
        )
        text.append(f"For {which} edges, run `jointembed edges` on this.")
    return "\n".join(text)


def heading(links: xr.Dataset) -> list[str]:
    settings, m = schema.settings(links), links.sizes["graph"]
    split = f"{100 * settings['holdout']:g}% of pairs held out"
    if settings.get("test"):
        split = f"tested on {count(links['test_edges'].sum().item(), 'listed edge')}"
    if is_forecast(links):
        split = "each forecast from earlier snapshots only"
    first = (
        f"Link prediction on {m:,} {'directed ' * bool(links.attrs.get('directed'))}"
        f"{'graph' if m == 1 else 'graphs'} of {links.attrs['n_vertices']:,} vertices: {split}"
        + (f", {settings['repeats']} times" if settings["repeats"] > 1 else "")
        + f", threshold {settings['threshold']:g}"
    )
    lines = [first, links.attrs["note"]]
    if "ranked_edges" in links and (links["ranked_edges"] < links["test_edges"]).any():
        ranked = count(links["ranked_edges"].sum().item(), "sampled edge")
        lines.append(f"MRR and hits@10 are of {ranked}.")
    return list(filter(None, lines))


def all_tables(links: xr.Dataset, between: str = "±", blank: str = "-") -> dict[str, pd.DataFrame]:
    """By title. Each has a row for each run, as text."""
    means, runs, m = metric_table(links), distinct_runs(links), links.sizes["graph"]
    ranks = [str(rank) if has_rank(links, method) else blank for method, rank in runs]
    names = pd.DataFrame({"method": [method for method, _ in runs], "rank": ranks})

    def of_means(metrics: list[str]) -> pd.DataFrame:
        present = (name for name in metrics if name in links)
        return names.assign(
            **{HEADINGS.get(k, k): cells(means[k], between, blank) for k in present}
        )

    over = "graphs" if m > 1 else "repeats" if "repeat" in links.dims else ""
    spread = f", mean ± standard error over {over}" * bool(over)
    tables = {
        f"Ranking{spread}": of_means(list(_RANKING)),
        f"Scores as probabilities{spread}": of_means([k for k in METRICS if k not in _RANKING]),
    }
    if is_forecast(links):
        tables[f"Pairs that were never an edge, and those that were{spread}"] = of_means(
            list(FORECAST_METRICS)
        )
    if m > 1 and "pooled_auroc" in links and layout.is_whole(links, "graph"):
        pooled = {
            HEADINGS[k]: [at(links[f"pooled_{k}"], run).item() for run in runs] for k in _RANKING
        }
        texts = {k: [blank if np.isnan(x) else f"{x:.3f}" for x in v] for k, v in pooled.items()}
        tables["Pooled over all graphs' tested pairs"] = names.assign(**texts)
    if over and len(runs) > 1:
        found, best = differences(links), best_run(links)
        columns = {
            HEADINGS[k]: [
                _interval(at(found[f"{k}_difference"], run).values, blank) for run in runs
            ]
            for k in COMPARED
        }
        title = f"Paired difference from {name_of(links, best)}, with its 95% interval"
        tables[title] = names.assign(**columns)[[run != best for run in runs]]
    return tables


def _interval(bounds: np.ndarray, blank: str) -> str:
    return blank if np.isnan(bounds).any() else "{:+.3f} [{:+.3f}, {:+.3f}]".format(*bounds)


def name_of(links: xr.Dataset, run: Run) -> str:
    return f"{run[0]}, rank {run[1]}" if has_rank(links, run[0]) else run[0]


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


def top_edges(links: xr.Dataset, method: str | None, rank: int | None) -> pd.DataFrame:
    if "top_score" not in links:
        raise InputError("The result kept no edges. Run linkpred again with --top 10 or more.")
    ahead = is_forecast(links)
    if ahead and rank is not None:
        raise InputError("The methods of a forecast have no rank. Leave out --rank.")
    method, rank = best_run(links, method, rank)
    prefix, dims = ("next", ["place"]) if ahead else ("top", ["graph", "place"])
    kept = {
        f"{prefix}_{k}": f"top_{k}" for k in (_NEXT if ahead else _TOP) if f"{prefix}_{k}" in links
    }
    run = at(links[list(kept)], (method, rank)).reset_coords(drop=True).rename(kept)
    table = run.to_dataframe(dim_order=dims).reset_index()
    if ahead:
        table.insert(0, "graph", links.attrs["next"])
    elif (names := schema.name_column(schema.labels(links, "graph"))) is not None:
        table["graph_name"] = np.repeat(names.to_numpy(), links.sizes["place"])
    after = table.columns.tolist().index("top_score") + 1
    table.insert(after, "method", method)
    table.insert(after + 1, "rank", rank if has_rank(links, method) else "")
    return table.dropna(subset="top_score").reset_index(drop=True)
