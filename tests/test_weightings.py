"""The weights of correlation matrices, what `auto` chooses, and scans of unequal length."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import logm

import jointembed as je
from jointembed.features.weightings import weighting_of
from jointembed.features.weights import WeightMap

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
M, N = 60, 24
UPPER = np.triu_indices(N, 1)
OFF = 1 - np.eye(N)
Y = np.arange(M) % 2


def scans(lengths=(40,) * M, coupling=0.0, seed=0):
    """Three networks of regions. In every second scan, regions 0 and 23 share a further signal."""
    rng = np.random.default_rng(seed)
    drawn = []
    for mark, length in zip(Y, lengths, strict=True):
        signals = rng.normal(size=(length, N)) + rng.normal(size=(length, 3)).repeat(8, axis=1)
        signals[:, [0, 23]] += mark * coupling * rng.normal(size=(length, 1))
        drawn.append(signals)
    return drawn


def correlations(**options):
    matrices = np.array([np.corrcoef(each.T) for each in scans(**options)])
    return (matrices + matrices.mT) / 2


def table(**columns):
    return pd.DataFrame({"y": Y, **columns}).rename_axis("graph")


def transformed(name, stack):
    return WeightMap(name).transform(je.as_graphs(stack)).to_xarray().values


def test_the_matrix_logarithm_is_that_of_scipy():
    stack = correlations(lengths=(15,) * M)  # singular
    expected = logm(0.7 * stack[0] + 0.3 * np.eye(N))
    assert_allclose(transformed("matrix-log", stack)[0], expected * OFF, atol=1e-5)
    assert_allclose(transformed("matrix-log", stack * OFF)[0], expected * OFF, atol=1e-5)
    z = transformed("fisher", stack * OFF)
    assert_allclose(z, np.arctanh(stack * OFF), atol=1e-5)
    assert_allclose(transformed("z-matrix-log", z)[0], expected * OFF, atol=1e-5)


def test_a_missing_region_leaves_the_logarithm_of_the_others():
    stack = correlations()
    stack[0, 0] = stack[0, :, 0] = np.nan
    found = transformed("matrix-log", stack)[0]
    expected = logm(0.7 * stack[0, 1:, 1:] + 0.3 * np.eye(N - 1))
    assert np.isnan(found[0, 1:]).all()
    assert_allclose(found[1:, 1:], expected * OFF[1:, 1:], atol=1e-5)


def test_auto_tells_the_kinds_of_weights_apart():
    rng = np.random.default_rng(1)

    def chosen(upper):
        upper = np.triu(upper, 1)
        weighting = weighting_of(je.as_graphs(upper + upper.mT), ["auto"])
        return weighting.plain, weighting.wide

    r, counts = correlations(), rng.lognormal(3, 1.5, (M, N, N)).round()
    assert chosen(r) == chosen(r.round(2)) == ("fisher", "matrix-log")
    assert chosen(np.arctanh(np.triu(correlations(lengths=(12,) * M), 1))) == (
        "raw",
        "z-matrix-log",
    )
    assert chosen(counts) == ("log", "log")
    assert chosen(counts / 1e6) == ("rank", "rank")
    others = [
        r * (r > 0.3),
        np.log1p(counts),
        counts > 20,
        rng.normal(size=(M, N, N)),
        rng.normal(5, 1.5, (M, N, N)),
        rng.normal(1, 0.1, (M, N, N)),
        rng.uniform(-1, 1, (M, N, N)),
        rng.uniform(0.01, 0.02, (M, N, N)),
    ]
    assert {chosen(1.0 * weights) for weights in others} == {("raw", "raw")}


def test_correlations_and_their_z_give_the_same_analysis():
    r = correlations(coupling=1.2, lengths=(20,) * M) * OFF
    of_r, of_z = (je.associate(each, "y", covariates=table()) for each in (r, np.arctanh(r)))
    for name in ("test_statistic", "effect_size", "pair_effect", "pair_correlation_effect"):
        assert_allclose(of_r[name], of_z[name], atol=2e-3, err_msg=name)
    fits = [je.embed(each, 2, weights="matrix-log") for each in (r, np.arctanh(r))]
    assert_allclose(fits[0].loadings, fits[1].loadings, atol=1e-3)
    assert_allclose(je.project(fits[1], np.arctanh(r)).loadings, fits[1].loadings, atol=1e-3)


def test_effects_are_also_given_as_correlations():
    r = correlations(coupling=1.2)
    found = je.associate(r, "y", covariates=table()).isel(target=0)
    assert (found.edge_row[0], found.edge_col[0]) == (0, 23)
    difference = r[Y == 1, 0, 23].mean() - r[Y == 0, 0, 23].mean()
    assert_allclose(found.edge_correlation_effect[0], difference, rtol=0.05)
    assert found.edge_effect[0] > 1.04 * difference
    said = je.info(found)
    assert "Weights: fisher and matrix-log, chosen because the graphs hold correlations" in said
    assert "Effects are in Fisher's z" in said


def test_only_vertices_whose_correlations_change_are_named():
    r = correlations(lengths=(200,) * M)
    r[Y == 1, 6:11, 6:11] += 0.15 * OFF[6:11, 6:11]
    found = je.associate(r, "y", covariates=table()).isel(target=0)
    assert found.wide_weights == "matrix-log"
    assert np.flatnonzero(found.vertex_p_value <= 0.05).tolist() == [6, 7, 8, 9, 10]


def test_sparse_storage_changes_nothing(tmp_path):
    np.save(tmp_path / "r.npy", correlations(coupling=1).round(1))
    dense, sparse = (
        je.associate(graphs, "y", covariates=table(), weights="matrix-log", permutations=19)
        for graphs in (je.import_graphs(tmp_path / "r.npy", storage=s) for s in ("dense", "sparse"))
    )
    assert_allclose(sparse.test_statistic, dense.test_statistic, rtol=1e-3)


@pytest.mark.parametrize("weights", ["fisher", "matrix-log"])
def test_counts_are_not_taken_for_correlations(weights):
    counts = np.abs(correlations() * 10).round()
    with pytest.raises(je.InputError, match="takes correlations"):
        je.embed(counts, 1, weights=weights)


def test_directed_graphs_have_no_matrix_logarithm():
    with pytest.raises(je.InputError, match="for undirected graphs"):
        je.embed(je.as_graphs(correlations(), directed=True), 1, weights="matrix-log")


def test_scan_lengths_are_adjusted_for_by_their_reciprocal():
    lengths = np.random.default_rng(3).integers(15, 60, M) + 20 * Y
    graphs = je.as_graphs(scans(lengths), timeseries=True)
    found = je.associate(graphs, "y", covariates=table(), permutations=19)
    assert "adjusted for 1 / n_volumes" in found.study_design
    z = np.arctanh(graphs.to_xarray().values[:, *UPPER])
    slopes = np.linalg.lstsq(np.column_stack([Y, 1 / lengths, np.ones(M)]), z)[0][0]
    assert_allclose(found.pair_effect[0], slopes, atol=1e-5)


@pytest.mark.parametrize("verb", [je.associate, je.classify])
def test_groups_that_differ_only_in_scan_length_are_not_told_apart(verb):
    graphs = je.as_graphs(scans(Y * 80 + 15), timeseries=True)
    found = verb(graphs, "y", covariates=table())
    assert found.p_value > 0.05
    assert "n_volumes can hardly be told from the target" in found.study_design
    assert "matrix-log" not in je.info(found, details=True)
    with pytest.raises(je.InputError, match="--weights fisher"):
        verb(graphs, "y", covariates=table(), weights="matrix-log")


def test_without_their_lengths_noisier_scans_are_tested_on_fisher_s_z():
    found = je.associate(correlations(lengths=Y * 80 + 15), "y", covariates=table())
    assert found.spread_p_value <= 0.01
    assert found.wide_weights.item() == "fisher"
    assert found.p_value > 0.05


def test_a_prediction_of_correlations_uses_both_views_and_new_lengths():
    rng = np.random.default_rng(2)
    old, new = (
        je.as_graphs(scans(rng.integers(40, 90, M), 2, seed), timeseries=True) for seed in (0, 1)
    )
    model = je.classify(old, "y", covariates=table(), permutations=0)
    assert json.loads(model.attrs["views"]) == ["fisher", "matrix-log"]
    found = je.predict(model, new, covariates=table())
    assert found.attrs["warnings"] == "[]"
    assert found.auroc > 0.95
