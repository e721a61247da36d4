"""`changes` on series with a planted truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr
from scipy.stats import spearmanr

import jointembed as je
from benchmarks.changes import PLANTED, STEADY
from benchmarks.series import chances
from jointembed.features import shapes
from tests.changes.conftest import HUB, places, series

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
UPPER = np.triu_indices(45, 1)


def dated(stack, start="2024-03-01", **options):
    graphs = je.as_graphs(stack, **options)
    days = pd.date_range(start, periods=len(stack))
    return replace(graphs, covariates=graphs.covariates.assign(time=days))


def test_steady_series_seldom_have_a_finding():
    results = {name: je.changes(make(np.random.default_rng(0))) for name, make in STEADY.items()}
    for kind in ("change", "anomaly", "vertex_anomaly"):
        assert sum(result[kind].any() for result in results.values()) <= 2
    cycles = {name for name, result in results.items() if result.attrs["period"] > 1}
    assert cycles == {name for name in STEADY if "weekly" in name}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_change_is_dated(name):
    truth, make = PLANTED[name]
    result = je.changes(make(np.random.default_rng(1)))
    assert places(result["change"]) == truth
    assert result["regime"].values[truth].tolist() == list(range(2, len(truth) + 2))


def test_what_changed_is_the_observed_difference():
    stack = series(changes=[12], moved=3, counts=True, volumes=np.repeat([4, 6], [12, 18]))
    event = je.changes(stack).sel(event=1)
    assert set(event["top_vertex"].values[:9]) == {v for v in range(45) if v % 15 < 3}
    before, after = stack[:12].mean(axis=0), stack[12:].mean(axis=0)
    ends = event["top_edge_row"].values, event["top_edge_col"].values
    np.testing.assert_allclose(event["top_edge_before"], before[ends], rtol=1e-5)
    np.testing.assert_allclose(event["top_edge_score"], (after - before)[ends], rtol=1e-5)
    largest = np.sort(np.abs(after - before)[UPPER])[::-1][:10]
    np.testing.assert_allclose(np.abs(event["top_edge_score"]), largest, rtol=1e-5)
    moved = ((np.sqrt(after) - np.sqrt(before * after.sum() / before.sum())) ** 2).sum(axis=1)
    np.testing.assert_allclose(event["top_vertex_score"], moved[event["top_vertex"]], rtol=1e-4)


def test_only_pairs_seen_on_both_sides_are_named():
    stack = series(changes=[12], moved=6, counts=True, volumes=4)
    newcomers = [0, 1, 10, 25, 40]
    stack[:, newcomers] *= 5
    stack[:, :, newcomers] *= 5
    stack[:12, newcomers] = stack[:12, :, newcomers] = np.nan
    result = je.changes(stack, top=40)
    assert places(result["change"]) == [12]
    assert not result["volume_change"].any()
    for name in ("top_vertex", "top_edge_row", "top_edge_col"):
        assert not np.isin(result[name].sel(event=1), newcomers).any()
    assert (result["vertex_anomaly_score"][:12, newcomers] == 0).all()


def test_a_date_that_is_uncertain_gets_an_interval():
    stack = series(changes=[12], counts=True, volumes=4)
    sure = je.changes(stack).sel(event=1)
    assert (sure["event_earliest"], sure["event_latest"]) == (12, 12)
    stack[10:14] = series(m=4, counts=True, volumes=0.01)  # too thin to tell their regime
    result = je.changes(stack)
    assert 10 <= result["event_earliest"].item() < result["event_latest"].item() <= 14
    assert "95% interval graph" in je.info(result, details=True)


def test_an_anomaly_beside_a_change_and_empty_bins(stack):
    result = je.changes(dated(stack))
    assert places(result["change"]) == [12]
    assert places(result["anomaly"]) == [14]
    assert places(result["empty"]) == [20, 21, 22]
    assert places(result["volume_change"]) == [20, 23]
    assert np.argwhere(result["vertex_anomaly"].values).tolist() == [[14, HUB]]
    assert result["vertex_shift"][14, HUB] == pytest.approx(
        44 - stack[12:20, HUB].sum(1).min(), 0.2
    )
    hub = result.sel(event=2)
    assert (hub["event_graph"], hub["top_vertex"][0]) == (14, HUB)
    assert ((hub["top_edge_row"] == HUB) | (hub["top_edge_col"] == HUB)).all()
    assert je.info(result).splitlines()[0] == (
        "The structure of these 30 graphs changes once (at 2024-03-13), and 1 snapshot is unusual "
        "(2024-03-15)."
    )


def test_a_vertex_that_falls_silent_is_named():
    stack = series(counts=True, volumes=8)
    stack[9, HUB] = stack[9, :, HUB] = 0
    result = je.changes(stack)
    assert np.argwhere(result["vertex_anomaly"].values).tolist() == [[9, HUB]]
    usual = np.delete(stack, 9, axis=0)[:, HUB].sum(axis=1).mean()
    assert result["vertex_shift"][9, HUB] == pytest.approx(-usual, rel=0.2)


def test_a_directed_anomaly_names_its_source():
    stack = series(directed=True)
    stack[9, HUB] = np.arange(45) != HUB
    result = je.changes(je.as_graphs(stack, directed=True))
    assert places(result["anomaly"]) == [9]
    assert result["top_vertex"][0, 0] == HUB
    assert (result["top_edge_row"] == HUB).all()


def test_bipartite_graphs_name_each_side():
    stack = np.random.default_rng(0).poisson(2, (24, 30, 8)).astype(float)
    stack[10:, 3:6, 2] += 6
    result = je.changes(je.as_graphs(stack, bipartite=True))
    assert places(result["change"]) == [10]
    event = result.sel(event=1)
    assert set(event["top_vertex"].values[:3]) == {"left_3", "left_4", "left_5"}
    assert event["top_target_vertex"][0] == event["top_edge_col"][0] == "right_2"


def test_volume_is_not_structure():
    volumes = np.repeat([1.0, 3], 15)
    volumes[[5, 24]] = 4, 0.6
    result = je.changes(series(counts=True, volumes=volumes))
    assert places(result["change"]) == places(result["anomaly"]) == []
    assert places(result["volume_change"]) == [15]
    assert places(result["volume_anomaly"]) == [5, 24]


def test_scores_do_not_follow_size():
    volumes = np.exp(np.random.default_rng(0).uniform(-1, 1.5, 150))
    fit = je.embed(stack := series(m=150, counts=True, volumes=volumes), 3)
    assert spearmanr(fit["residual"], volumes)[0] > 0.9
    for scores in (
        je.changes(stack)["anomaly_score"],
        je.interpret(fit, resamples=0)["outlier_score"],
    ):
        assert abs(spearmanr(scores, volumes)[0]) < 0.3


def test_interpret_tells_wrong_units_from_a_wrong_structure():
    stack = series(volumes=np.linspace(0.8, 1.2, 30))
    stack[3] *= 1000
    assert places(je.interpret(je.embed(stack, 4), resamples=0)["volume_outlier"]) == [3]


@pytest.mark.parametrize(
    "options",
    [{"n_components": 1}, {"center": True, "seed": 1}, {"loss": "bernoulli"}, {"method": "pca"}],
)
def test_a_fit_changes_no_finding(options, stack):
    expected = je.changes(stack)
    result = je.changes(je.embed(stack, **{"n_components": 3} | options), graphs=stack)
    xr.testing.assert_allclose(result[list(expected.data_vars)], expected)
    assert ("component_shift" in result) == ("method" not in options)


def test_components_describe_a_change():
    stack = series(changes=[12], counts=True, volumes=np.random.default_rng(0).uniform(3, 9, 30))
    fit = je.embed(stack, 6)
    volumes = stack.sum(axis=(1, 2))
    scaled = fit["loadings"].values * (np.median(volumes) / volumes)[:, None]
    shift = np.median(scaled[12:], axis=0) - np.median(scaled[:12], axis=0)
    np.testing.assert_allclose(je.changes(fit, graphs=stack)["component_shift"][0], shift, 1e-3)


def test_storage_units_and_the_order_of_vertices_change_nothing(stack, client):
    expected = je.changes(stack)
    order = np.random.default_rng(0).permutation(45)
    graphs = je.as_graphs([sp.csr_array(1000 * each[order][:, order]) for each in stack])
    result = je.changes(replace(graphs, chunk_size=7), client=client)
    names = ["change_score", "anomaly_score", "volume_score"]
    xr.testing.assert_allclose(result[names], expected[names], atol=1e-3)
    scores = expected["vertex_anomaly_score"].values[:, order]
    np.testing.assert_allclose(result["vertex_anomaly_score"], scores, atol=1e-3)


def test_the_busiest_pairs_and_vertices_stand_for_a_large_series(monkeypatch, stack):
    for name in ("_VIEW_VALUES", "_STRENGTH_VALUES"):
        monkeypatch.setattr(shapes, name, 0)
    monkeypatch.setattr(shapes, "_FEWEST_COLUMNS", 150)
    wide = np.pad(stack, [(0, 0), (200, 0), (200, 0)])  # with 200 isolated vertices
    result = je.changes(wide)
    assert places(result["change"]) == [12]
    assert result.sizes["vertex"] == 150
    assert result["vertex_anomaly"].sel(graph=14, vertex=200 + HUB)


@pytest.mark.parametrize("kind", ["signed", "missing", "exact", "constant", "unseen"])
def test_other_weights(kind):
    rng = np.random.default_rng(0)
    means, stack = chances(rng, 24, changes=[10], moved=6), series(m=24, changes=[10])
    missing = rng.random(stack.shape) < 0.02
    stacks = {
        "signed": stack - stack.mean(),
        "missing": np.where(missing | missing.mT, np.nan, stack),
        "exact": means,
        "constant": means[[0] * 24],
        "unseen": np.where(np.arange(24)[:, None, None] == 4, np.nan, stack),
    }
    result = je.changes(stacks[kind])
    assert places(result["change"]) == ([] if kind == "constant" else [10])
    for name in ("anomaly", "vertex_anomaly", "volume_anomaly"):
        assert not result[name].any()


def test_refusals(stack):
    with pytest.raises(je.InputError, match="at least 6 graphs with edges, and this has 5"):
        je.changes(dated(stack), where="time>=2024-03-26")
    with pytest.raises(je.InputError, match="and this has 0"):
        je.changes(0 * stack)
    with pytest.raises(je.InputError, match="in place of the fit"):
        je.changes(je.embed(stack, 1))
    with pytest.raises(je.InputError, match="takes 33 snapshots, and there are 30"):
        je.changes(stack, period=11)
    with pytest.raises(je.InputError, match="give auto, none, or a number"):
        je.changes(stack, period="weekly")


def test_a_job_and_the_command(stack, cli, tmp_path):
    np.save(tmp_path / "graphs.npy", stack)
    pd.DataFrame({"vertex": range(45), "name": [f"pupil {k}" for k in range(45)]}).to_csv(
        tmp_path / "names.csv", index=False
    )
    job = '[import]\nsource = "graphs.npy"\nvertices = "names.csv"\n[changes]\n'
    (tmp_path / "job.toml").write_text(job)
    assert "changes once (at graph 12)" in cli("submit", "job.toml", "-o", "run").stdout
    assert "Timeline" in (tmp_path / "run/report.html").read_text()
    told = cli("changes", "run/graphs.zarr", "--period", "none", "-o", "changes.csv").stdout
    assert "1 vertex behaves unusually at some time: 20 pupil 20 at graph 14." in told
    table = pd.read_csv(tmp_path / "changes.csv")
    assert places(table["change"]) == [12]
    assert table["vertices"][14].startswith("20 pupil 20")


@pytest.mark.parametrize("ending", ["zarr", "nc"])
def test_a_result_without_findings_is_stored(ending, tmp_path):
    result = je.changes(dated(series()), output=(path := tmp_path / f"changes.{ending}"))
    assert result.sizes["event"] == 0
    assert je.info(path) == je.info(result)


def test_every_pair_of_a_small_directed_graph_can_be_listed():
    stack = np.random.default_rng(0).poisson(20, (24, 4, 4)).astype(float)
    stack[12:, 0, 1] += 60
    event = je.changes(je.as_graphs(stack, directed=True), top=20).isel(event=0)
    listed = set(zip(event["top_edge_row"].values, event["top_edge_col"].values, strict=True))
    assert listed == {(row, col) for row in range(4) for col in range(4) if row != col}
