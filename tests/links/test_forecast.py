"""`linkpred --forecast`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr
from sklearn.metrics import accuracy_score, log_loss, precision_score, recall_score, roc_auc_score

import jointembed as je
from tests.embedding import naive

UPPER = np.triu_indices(30, 1)


def series(redrawn, m=12, seed=0):
    """Each pair has its own chance, and each snapshot draws a share of the pairs again."""
    rng = np.random.default_rng(seed)
    chances = rng.beta(0.3, 2, (30, 30)) if redrawn == 1 else 0.15
    stack = rng.random((m, 30, 30)) < chances
    for t in range(1, m):
        stack[t] = np.where(rng.random((30, 30)) < redrawn, stack[t], stack[t - 1])
    return naive.symmetric(np.triu(stack, 1).astype(float))


def test_changing_the_future_changes_no_forecast():
    stack = series(0.4)
    changed = np.concatenate([stack[:-2], 3 * series(1, m=2, seed=1)])
    before, after = (je.linkpred(each, forecast=3, examples=3) for each in (stack, changed))
    for name, dim in (("example_scores", "example"), ("top_score", "graph")):
        xr.testing.assert_equal(before[name].isel({dim: [0, 1]}), after[name].isel({dim: [0, 1]}))
    moved = abs(before["example_scores"] - after["example_scores"])[2]
    assert (moved.max(["shown_row", "shown_col"]) > 0.05).all()


def test_last_mean_and_decay_match_their_definitions():
    stack = series(0.4)
    stack[5] = 0  # an empty snapshot is still a step in time
    one = je.linkpred(stack, forecast=1).isel(graph=0, example=0, rank=0)
    weights = 0.5 ** (np.arange(11)[::-1] / one["half_life"].item())
    expected = {"last": stack[10], "mean": stack[:11].mean(axis=0)}
    expected["decay"] = np.average(stack[:11], axis=0, weights=weights)
    labels, seen = stack[11][UPPER], stack[:11].any(axis=0)[UPPER]
    for method, matrix in expected.items():
        run, scores = one.sel({"method": method}), matrix[UPPER]
        np.testing.assert_allclose(run["example_scores"].values[UPPER], scores, atol=1e-6)
        assert run["auroc"] == pytest.approx(roc_auc_score(labels, scores), abs=1e-3)
        repeated = roc_auc_score(labels[seen], scores[seen])
        assert run["repeated_auroc"] == pytest.approx(repeated, abs=1e-3)
        assert run["new_auroc"] == 0.5  # the past says nothing of them
        called, chances = scores >= 0.2, scores.clip(0.001, 0.999)
        entropy = log_loss(labels, chances) / log_loss(labels, np.full(len(labels), labels.mean()))
        others = [of(labels, called) for of in (accuracy_score, precision_score, recall_score)]
        names = "accuracy", "precision", "recall", "mse", "normalized_entropy"
        others += [np.mean((chances - labels) ** 2), entropy]
        assert [run[name].item() for name in names] == pytest.approx(others)


def test_the_half_life_follows_the_series_and_stack_keeps_up():
    fleeting, lasting = (je.linkpred(series(redrawn, m=20), forecast=4) for redrawn in (0.3, 1))
    assert fleeting["half_life"].max() <= 1 < 4 <= lasting["half_life"].min()
    for links in (fleeting, lasting):
        precision = links["average_precision"].mean(["graph", "rank"]).to_pandas()
        assert precision["stack"] > precision.drop("stack").max() - 0.02


@pytest.mark.usefixtures("few_ranked_edges")
def test_a_sample_of_a_large_snapshots_pairs_stands_for_all():
    rng, n = np.random.default_rng(0), 1010
    ends = rng.zipf(1.4, (4, 2, 1500)).clip(max=n) - 1
    snapshots = [(sp.coo_array((np.ones(1500), e), (n, n)) > 0).astype(float) for e in ends]
    sparse = je.as_graphs(snapshots, directed=True)
    dense = je.as_graphs(np.array([each.toarray() for each in snapshots]), directed=True)
    found, exact = (je.linkpred(g, forecast=1, methods="decay", top=0) for g in (sparse, dense))
    assert found.attrs["non_edges_sampled"]
    for name in ("auroc", "average_precision", "precision", "normalized_entropy"):
        np.testing.assert_allclose(found[name], exact[name], rtol=0.01)


def test_edges_are_those_of_the_next_bin(cli, tmp_path, client):
    days, sources, targets = np.nonzero(np.triu(stack := series(0.3)))
    times = pd.Timestamp("2024-02-20") + pd.to_timedelta(days, "D")
    log = pd.DataFrame({"source": sources, "target": targets, "time": times})
    log.to_csv(tmp_path / "log.csv", index=False)
    cli("import", "log.csv", "--time-column", "time", "--every", "1d", "-o", "g.zarr")
    told = cli("linkpred", "g.zarr", "--forecast", 2, "-o", "links.zarr", "--details").stdout
    assert "new: AP" in told
    edges = je.top_edges(tmp_path / "links.zarr")
    assert set(edges["graph"]) == {"2024-03-03"}
    assert stack[-1][edges["top_source"].astype(int), edges["top_target"].astype(int)].all()
    on_workers = je.linkpred(tmp_path / "g.zarr", forecast=2, client=client)
    xr.testing.assert_allclose(on_workers["auroc"], xr.open_zarr(tmp_path / "links.zarr")["auroc"])
    assert (
        "Lower --forecast"
        in cli("linkpred", "g.zarr", "--forecast", 12, "-o", "x", fails=True).stderr
    )


def test_snapshots_go_by_time():
    stack, order = series(0.4, m=5), [4, 0, 3, 1, 2]
    graphs = je.as_graphs(stack[order])
    graphs = replace(graphs, covariates=graphs.covariates.assign(time=order))
    links = je.linkpred(graphs, forecast=1, methods="last")
    assert links["time"].item() == 4
    expected = roc_auc_score(stack[4][UPPER], stack[3][UPPER])
    np.testing.assert_allclose(links["auroc"], expected)
    with pytest.raises(je.InputError, match="no rank"):
        je.top_edges(links, rank=7)
    tied = replace(graphs, covariates=graphs.covariates.assign(time=[1, 0, 0, 2, 3]))
    with pytest.raises(je.InputError, match="have the same 'time'"):
        je.linkpred(tied, forecast=1, methods="last")
    assert je.linkpred(tied, forecast=1, methods="last", ignore="time")["time"].item() == 3


def weekly_counts(m=45, seed=0):
    """Weekends are quieter, and have their own busy pairs."""
    rng = np.random.default_rng(seed)
    weekday, weekend = rng.gamma(0.3, 4, (2, 20, 20)) * [[[1]], [[0.4]]]
    means = np.where((np.arange(m) % 7 >= 5)[:, None, None], weekend, weekday)
    return naive.symmetric(np.triu(rng.poisson(means), 1).astype(float))


def test_a_cycle_is_found_and_weights_are_forecast():
    stack, upper = weekly_counts(42), np.triu_indices(20, 1)
    links = je.linkpred(stack, forecast=3).isel(rank=0)
    assert links.attrs["period"] == 7
    expected = {"last": stack[40], "mean": stack[:41].mean(0), "seasonal": stack[6:41:7].mean(0)}
    for method, matrix in expected.items():
        run, errors = links.sel({"method": method, "graph": 41}), (matrix - stack[41])[upper]
        assert run["weight_rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)
        assert run["weight_mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-5)
    means = links[["weight_rmse", "average_precision"]].mean("graph").to_pandas()
    assert means["weight_rmse"].idxmin() == "stack"
    assert means["average_precision"]["stack"] > means["average_precision"]["decay"] + 0.1

    # The next day is a Monday, though the last was a Sunday.
    edges = je.top_edges(links.expand_dims("rank"), method="seasonal")
    ends = edges["top_source"].astype(int), edges["top_target"].astype(int)
    np.testing.assert_allclose(edges["top_weight"], stack[::7].mean(axis=0)[ends], rtol=1e-5)


def test_forecast_weights_do_not_know_the_future_or_the_unit():
    stack = weekly_counts(30)
    changed = 1000 * np.concatenate([stack[:-1], weekly_counts(1, seed=1)])
    before, after = (
        je.linkpred(each, forecast=1, methods="stack", period=7) for each in (stack, changed)
    )
    np.testing.assert_allclose(1000 * before["top_weight"], after["top_weight"], rtol=1e-3)
    np.testing.assert_allclose(before["top_score"], after["top_score"], rtol=1e-3)


def test_only_weighted_series_and_cycles_get_their_figures():
    links = je.linkpred(series(0.4), forecast=1)
    assert "weight_rmse" not in links
    assert "seasonal" not in links["method"]
    with pytest.raises(je.InputError, match="'seasonal' needs a cycle"):
        je.linkpred(weekly_counts(), forecast=1, methods="seasonal", period="none")


@pytest.mark.parametrize(
    ("last_day", "every", "is_partial"),
    [("03-05", "1w", True), ("03-04", "1w", True), ("03-10", "1w", False), ("03-05", "1d", False)],
)
def test_a_partly_filled_last_bin_is_left_out(last_day, every, is_partial, tmp_path):
    days = pd.date_range("2024-02-06", f"2024-{last_day}").repeat(20)
    ends = np.random.default_rng(0).integers(12, size=(2, len(days)))
    log = pd.DataFrame({"source": ends[0], "target": ends[1], "time": days})
    log.to_csv(tmp_path / "log.csv", index=False)
    graphs = je.import_graphs(tmp_path / "log.csv", time_column="time", every=every)
    links = je.linkpred(graphs, forecast=1, methods="last")
    assert links["graph"].item() == graphs.ids[-2 if is_partial else -1]
    assert ("only partly filled" in je.info(links)) == is_partial
    kept = je.linkpred(graphs, forecast=1, methods="last", keep_partial_bin=True)
    assert kept["graph"].item() == graphs.ids[-1]


def test_a_random_split_of_a_series_must_be_meant():
    graphs = je.as_graphs(series(0.4, m=6))

    def dated(days):
        dates = pd.Timestamp("2024") + pd.to_timedelta(days, "D")
        return replace(graphs, covariates=graphs.covariates.assign(when=dates))

    with pytest.raises(je.InputError, match=r"a series in 'when'.*--forecast 5"):
        je.linkpred(dated(range(6)))
    assert je.linkpred(dated(range(6)), methods="mean", holdout=0.05).sizes["graph"] == 6
    assert je.linkpred(dated(range(6)), methods="svd").sizes["graph"] == 6  # it sees one graph
    cohort = dated([0, 3, 50, 58, 200, 221])
    assert je.linkpred(cohort, methods="mean").sizes["graph"] == 6


def test_complete_graphs_are_judged_by_their_weights_alone():
    rng = np.random.default_rng(0)
    stack = naive.symmetric(rng.normal(size=(20, 20)) + rng.normal(0, 0.3, (12, 20, 20)))
    links = je.linkpred(stack, forecast=2)
    errors = links["weight_rmse"].mean(["graph", "rank"]).to_pandas()
    assert errors["stack"] < 1.05 * errors["mean"] < 0.9 * errors["last"]
    assert "root mean squared error is least" in je.info(links)
    assert "failed" not in je.info(links, details=True)
    with pytest.raises(je.InputError, match="Give a shorter period"):
        je.linkpred(stack, forecast=2, period=50)
