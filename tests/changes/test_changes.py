"""`changes` on series with a planted truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr
from scipy.stats import spearmanr

import jointembed as je
from benchmarks.series import autoregressive, chances, college, draw
from jointembed.analyses.changes import jumps

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
HUB = 20


def series(seed=0, m=30, moved=6, counts=False, directed=False, **design):
    rng = np.random.default_rng(seed)
    return draw(rng, chances(rng, m, moved=moved, **design), counts=counts, directed=directed)


def found(stack, d=4, directed=False, **options):
    graphs = je.as_graphs(stack, directed=directed)
    return je.changes(je.embed(graphs, d, **options), graphs=graphs)


def places(marks):
    return np.flatnonzero(marks).tolist()


@pytest.fixture(scope="module")
def stack():
    """A change at 12, a hub at 14, and three empty bins from 20."""
    stack = series(changes=[12])
    stack[14, HUB] = stack[14, :, HUB] = np.arange(45) != HUB
    stack[20:23] = 0
    return stack


@pytest.fixture(scope="module")
def fit(stack):
    days = pd.date_range("2024-03-01", periods=30)
    return je.embed(stack, 5).assign_coords(time=("graph", days))


@pytest.mark.parametrize("directed", [False, True], ids=["undirected", "directed"])
@pytest.mark.parametrize(
    "options",
    [{}, {"center": True}, {"loss": "poisson"}, {"loss": "bernoulli"}],
    ids=["plain", "centred", "poisson", "bernoulli"],
)
def test_a_change_is_dated_whatever_the_volume(options, directed):
    volumes = np.random.default_rng(0).uniform(0.7, 1.6, 30)
    stack = series(changes=[12], volumes=volumes, directed=directed)
    result = found(stack, directed=directed, **options)
    assert places(result["change"]) == [12]
    assert result["regime"].values.tolist() == [1] * 12 + [2] * 18
    assert ("top_target_vertex" in result) == directed


def test_the_vertices_that_moved_are_named():
    moved = {vertex for vertex in range(45) if vertex % 15 < 3}
    result = found(series(changes=[12], moved=3, counts=True, volumes=4), 7).sel(event=1)
    assert set(result["top_vertex"].values[:9]) == moved
    for ends in zip(result["top_edge_row"].values, result["top_edge_col"].values, strict=True):
        assert moved & set(ends)


def test_a_projection_has_changes_too(fit):
    later = series(1, changes=[7, 19])
    assert places(je.changes(je.project(fit, later), graphs=later)["change"]) == [7, 19]


def test_an_anomaly_beside_a_change_and_empty_bins(fit, stack):
    result = je.changes(fit, graphs=stack)
    assert places(result["change"]) == [12]
    assert places(result["anomaly"]) == [14]
    assert places(result["empty"]) == [20, 21, 22]
    assert places(result["volume_change"]) == [20, 23]
    hub = result.sel(event=2)
    assert (hub["event_graph"], hub["top_vertex"][0]) == (14, HUB)
    assert ((hub["top_edge_row"] == HUB) | (hub["top_edge_col"] == HUB)).all()
    # The strength that it gained on its neighbours in the regime, all at its own volume.
    around = stack[[12, 13, 15, 16, 17, 18]]
    usual = (around / around.sum(axis=(1, 2), keepdims=True)).mean(axis=0) * stack[14].sum()
    assert hub["top_vertex_score"][0] == pytest.approx((stack[14] - usual)[HUB].sum(), rel=1e-4)
    assert je.info(result).splitlines()[0] == (
        "The structure of these 30 graphs changes once (at 2024-03-13), and 1 snapshot is unusual "
        "(2024-03-15)."
    )


def test_a_directed_anomaly_names_its_source():
    stack = series(directed=True)
    stack[9, HUB] = np.arange(45) != HUB
    result = found(stack, directed=True)
    assert places(result["anomaly"]) == [9]
    assert result["top_vertex"][0, 0] == HUB
    assert (result["top_edge_row"] == HUB).all()


@pytest.mark.parametrize("center", [False, True], ids=["plain", "centred"])
def test_volume_is_not_structure(center):
    volumes = np.repeat([1.0, 3], 15)
    volumes[[5, 24]] = 4, 0.6
    result = found(series(counts=True, volumes=volumes), center=center)
    assert places(result["change"]) == places(result["anomaly"]) == []
    assert places(result["volume_change"]) == [15]
    assert places(result["volume_anomaly"]) == [5, 24]


def test_scores_do_not_follow_size():
    volumes = np.exp(np.random.default_rng(0).uniform(-1, 1.5, 150))
    fit = je.embed(stack := series(m=150, counts=True, volumes=volumes), 3)
    assert spearmanr(fit["residual"], volumes)[0] > 0.9
    for scores in (
        je.changes(fit, graphs=stack)["anomaly_score"],
        je.changes(fit)["anomaly_score"],
        je.interpret(fit, resamples=0)["outlier_score"],
    ):
        assert abs(spearmanr(scores, volumes)[0]) < 0.3


def test_interpret_tells_wrong_units_from_a_wrong_structure():
    stack = series(volumes=np.linspace(0.8, 1.2, 30))
    stack[3] *= 1000
    assert places(je.interpret(je.embed(stack, 4), resamples=0)["volume_outlier"]) == [3]


def test_blocks_storage_and_order_change_nothing(fit, stack):
    expected = je.changes(fit, graphs=stack)
    chunked = replace(je.as_graphs([sp.csr_array(each) for each in stack]), chunk_size=7)
    turned = fit.isel(graph=np.random.default_rng(0).permutation(30)).transpose()
    xr.testing.assert_allclose(je.changes(turned, graphs=chunked), expected, atol=1e-6)


def test_graphs_are_taken_in_order_of_time(stack):
    order = np.random.default_rng(0).permutation(30)
    fit = je.embed(stack[order], 5).assign_coords(time=("graph", order * 10))
    with pytest.warns(je.JointEmbedWarning, match="sorted by it"):
        result = je.changes(fit, graphs=stack[order])
    assert result["time"][result["change"]].values.tolist() == [120]


@pytest.mark.parametrize("kind", ["signed", "missing", "exact", "constant"])
def test_other_weights(kind):
    rng = np.random.default_rng(0)
    means, stack = chances(rng, 24, changes=[10], moved=6), series(m=24, changes=[10])
    missing = rng.random(stack.shape) < 0.02
    stacks = {
        "signed": stack - stack.mean(),
        "missing": np.where(missing | missing.mT, np.nan, stack),
        "exact": means,
        "constant": means[[0] * 24],
    }
    result = found(stacks[kind])
    assert places(result["change"]) == ([] if kind == "constant" else [10])
    assert places(result["anomaly"]) == []


def test_the_evidence_is_that_of_whole_covariance_matrices(monkeypatch):
    monkeypatch.setattr(jumps, "_DRIFTS", (0.3,))
    monkeypatch.setattr(jumps, "_EVENNESS", (0,))
    rng = np.random.default_rng(0)
    values, noise, gaps = rng.normal(size=12), rng.uniform(0.5, 2, 12), rng.integers(1, 4, 11)
    differences = np.diff(np.eye(12), axis=0)
    steady = differences * (0.35 * noise) @ differences.T + np.diag(0.3 * gaps)

    def likelihood(covariance):
        squares = np.diff(values) @ np.linalg.solve(covariance, np.diff(values))
        return -(np.linalg.slogdet(covariance)[1] + 11 * np.log(squares)) / 2

    expected = [likelihood(steady + np.diag(25 * at)) - likelihood(steady) for at in np.eye(11)]
    given = jumps._Signal(values[:, None], noise, np.append(0, gaps.cumsum()), 0.0)
    np.testing.assert_allclose(jumps._evidence(given, [])[1:], expected, atol=1e-9)


def _changes_in(values):
    return list(jumps.find_changes(values, np.ones(len(values)), np.arange(len(values)), 1))


def test_drift_and_trends_are_no_changes():
    rng = np.random.default_rng(0)
    assert sum(bool(_changes_in(autoregressive(rng, 0.9, 25, 3))) for _ in range(50)) <= 3
    assert _changes_in(rng.normal(size=(40, 3)) + np.arange(40)[:, None] / 2) == []


def test_common_spikes_are_no_regimes():
    """As in the loadings of sparse counts."""
    rng = np.random.default_rng(0)
    spiky = rng.normal(size=(30, 40, 6)) + 30 * (rng.random((30, 40, 6)) < 0.1)
    assert sum(bool(_changes_in(each)) for each in spiky) <= 2


def test_a_long_series_with_many_changes():
    values = np.random.default_rng(0).normal(size=(1200, 2))
    values[:, 0] += 12 * (np.arange(1200) // 150 % 2)
    assert _changes_in(values) == list(range(150, 1200, 150))


def test_relabelled_weeks_of_college_rank_first(data):
    graphs = college(data, True, relabelled=(3, 16, 24))
    scores = je.changes(je.embed(graphs, 3, weights="log"), graphs=graphs)["anomaly_score"].values
    assert set(np.argsort(scores)[-3:]) == {3, 16, 24}


def test_refusals(stack, fit):
    with pytest.raises(je.InputError, match="Embed the graphs first"):
        je.changes(stack)
    with pytest.raises(je.InputError, match="--method joint"):
        je.changes(je.embed(stack, 2, method="pca"))
    with pytest.raises(je.InputError, match="at least 6 graphs with edges, and this has 5"):
        je.changes(fit, where="time>=2024-03-26")
    with pytest.warns(je.JointEmbedWarning, match="sought only in the loadings"):
        je.changes(fit)


def test_a_job_and_the_command(stack, cli, tmp_path):
    np.save(tmp_path / "graphs.npy", stack)
    pd.DataFrame({"vertex": range(45), "name": [f"pupil {k}" for k in range(45)]}).to_csv(
        tmp_path / "names.csv", index=False
    )
    job = '[import]\nsource = "graphs.npy"\nvertices = "names.csv"\n[embed]\nn_components = 5\n'
    (tmp_path / "job.toml").write_text(job + "[changes]\n")
    assert "changes once (at graph 12)" in cli("submit", "job.toml", "-o", "run").stdout
    page = (tmp_path / "run/report.html").read_text()
    assert "Timeline" in page
    assert "vertices: 20 pupil 20" in cli("changes", "run/fit.zarr", "-o", "changes.csv").stdout
    table = pd.read_csv(tmp_path / "changes.csv")
    assert places(table["change"]) == [12]
    assert table["vertices"][14].startswith("20 pupil 20")


@pytest.mark.parametrize("ending", ["zarr", "nc"])
def test_a_result_without_findings_is_stored(ending, tmp_path):
    stack, path = series(), tmp_path / f"changes.{ending}"
    fit = je.embed(stack, 3).assign_coords(time=("graph", pd.date_range("2024", periods=30)))
    result = je.changes(fit, graphs=stack, output=path)
    assert result.sizes["event"] == 0
    assert je.info(path) == je.info(result)


def test_a_change_that_is_one_vertexs_own_is_said_to_be(fit, stack):
    assert "single vertex" not in je.changes(fit, graphs=stack).attrs["warnings"]
    sent = series(counts=True, directed=True)
    sent[12:, HUB] += 5 * (np.arange(45) != HUB)
    result = found(sent, directed=True)
    assert places(result["change"]) == [12]
    assert f"graph 12 (vertex {HUB})" in result.attrs["warnings"]


def test_every_pair_of_a_small_directed_graph_can_be_listed():
    stack = np.random.default_rng(0).poisson(20, (24, 4, 4)).astype(float)
    stack[12:, 0, 1] += 60
    graphs = je.as_graphs(stack, directed=True)
    event = je.changes(je.embed(graphs, 2), graphs=graphs, top=20).isel(event=0)
    listed = set(zip(event["top_edge_row"].values, event["top_edge_col"].values, strict=True))
    assert listed == {(row, col) for row in range(4) for col in range(4) if row != col}
