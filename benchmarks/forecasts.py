"""Forecasts of real series, beside baselines that are tuned in hindsight."""

import numpy as np
from sklearn.metrics import average_precision_score

import jointembed as je
from benchmarks.series import airports, bikes, school
from jointembed.analyses.links.methods.history import HALF_LIVES


def forecasts(setup):
    """Mean average precision, and root mean squared error of the weights, on the last snapshots."""
    messages = setup.data / "college/CollegeMsg.txt.gz"
    by_day = bikes(setup.data)
    cases = {
        "bikes by day, to December": (by_day, 28),
        "bikes by day, to June": (by_day.take(range(181)), 28),
        "airports by month": (airports(setup.data), 5),
        "college by week": (
            je.import_graphs(messages, time_column=3, every="1w", directed=True),
            5,
        ),
        "school by hour": (school(setup.data, "1h"), 5),
        "school by half hour": (school(setup.data, "30min"), 5),
    }
    for name, (graphs, count) in cases.items():
        links = je.linkpred(graphs, forecast=count, examples=0).isel(rank=0)
        precision, error = _best_in_hindsight(graphs, links["graph"].values, links.attrs["period"])
        for metric, best in (("average_precision", precision), ("weight_rmse", error)):
            found = links[metric].mean("graph").to_pandas()
            yield {"series": name, "metric": metric, **found, "in hindsight": best}


def _best_in_hindsight(graphs, tested_ids, period):
    """The best decayed mean at any half-life, over all snapshots or those at the same phase."""
    table = graphs.source(0, len(graphs))().to_sparse().without_self_loops()
    weights = table.columns(table.graph_sum().pairs).toarray()
    n_pairs = graphs.space.n_pairs(loops=False)
    # One more column stands for all the pairs that are never an edge.
    weights = np.column_stack([weights, np.zeros(len(weights))])
    counts = np.append(np.ones(weights.shape[1] - 1), n_pairs - weights.shape[1] + 1)
    precisions, errors = [], []
    for step in {1, period}:
        for half_life in HALF_LIVES:
            scores = []
            for position in graphs.ids.get_indexer(tested_ids):
                past, now = weights[position - step :: -step], weights[position]
                decay = 0.5 ** (np.arange(len(past)) / half_life)
                shares = np.average(past > 0, axis=0, weights=decay)
                squares = (np.average(past, axis=0, weights=decay) - now) ** 2
                precision = average_precision_score(now > 0, shares, sample_weight=counts)
                scores.append((precision, np.sqrt(squares.sum() / n_pairs)))
            precision, error = np.mean(scores, axis=0)
            precisions.append(precision)
            errors.append(error)
    return max(precisions), min(errors)
