import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import f_oneway

import jointembed as je
from jointembed.models import pattern


def check_tables(tables, matrix):
    """Against the matrix itself, whose vertices are 5 left, 6 right and 1 middle."""
    upper = np.triu(matrix, 1)
    rows, cols = np.unravel_index(np.argsort(-np.abs(upper), axis=None)[:10], upper.shape)
    assert_array_equal(tables["top_edge_row"], rows)
    assert_array_equal(tables["top_edge_col"], cols)
    assert_allclose(tables["top_edge_score"], upper[rows, cols])
    sums = tables["group_sum"].to_pandas()
    assert_allclose(sums.loc["left", "left"], upper[:5, :5].sum())
    assert_allclose(sums.loc["right", "left"], upper[:5, 5:11].sum())
    assert sums.loc["middle", "middle"] == 0
    assert_allclose(tables["group_mean"].loc["right", "right"], upper[5:11, 5:11].sum() / 15)


def test_components(fit):
    result = je.interpret(fit, resamples=0)
    for number, h in enumerate(fit["components"].values.T, 1):
        tables = result.sel(component=number)
        check_tables(tables, np.outer(h, h))
        assert_array_equal(tables["top_vertex"], np.argsort(-np.abs(h))[:10])


def test_forward_pattern(stack, fit):
    regression = je.regress(fit, "score", adjust="wing", refit=False)
    design = np.column_stack([fit["score"], pd.get_dummies(fit["wing"].values)])
    h, slopes = fit["components"].values, np.linalg.lstsq(design, fit["loadings"].values)[0][0]
    effect = h * slopes @ h.T
    np.fill_diagonal(effect, 0)
    result = je.interpret(regression, graphs=stack, resamples=3)
    for tables in regression, result:
        check_tables(tables, effect)
        assert_allclose(tables["vertex_score"], np.linalg.norm(effect, axis=1))
    assert 0.7 < result["stability"] < 1
    assert "Forward pattern of score" in je.info(result)


@pytest.mark.parametrize("refit", [True, False])
def test_a_pattern_never_names_a_pair_that_never_varies(stack, fit, refit):
    def top_edges(graphs):
        table = pd.DataFrame({"y": fit["score"].values})
        found = je.regress(je.embed(graphs, 2), "y", covariates=table, graphs=graphs, refit=refit)
        return list(zip(found["top_edge_row"].values, found["top_edge_col"].values, strict=True))

    fixed, (row, col) = stack.copy(), top_edges(stack)[0]
    fixed[:, row, col] = fixed[:, col, row] = stack[:, row, col].mean()
    assert len(top_edges(fixed)) == 10
    assert (row, col) not in top_edges(fixed)


def test_reliability(fit):
    result = je.interpret(fit, group="who", resamples=0)
    for loadings, icc in zip(fit["loadings"].values.T, result["icc"].values, strict=True):
        f = f_oneway(*loadings.reshape(20, 3)).statistic
        assert_allclose(icc, (f - 1) / (f + 2))
    distances, same = cdist(fit["features"], fit["features"]), np.kron(np.eye(20), np.ones((3, 3)))
    scans = np.argwhere(same - np.eye(60))
    expected = np.mean([distances[i, same[i] == 0] > distances[i, j] for i, j in scans])
    assert_allclose(result["discriminability"], expected)
    assert f"discriminability is {expected:.3f}" in je.info(result)


def test_flags_near_copies_and_proportional_loadings(fit):
    noise = np.random.default_rng(0).normal(size=60) / 1000
    tied = fit.copy(deep=True)
    tied["loadings"][:, 1] = 7 - 3 * fit["loadings"].values[:, 0] + noise
    with pytest.warns(je.JointEmbedWarning, match="components 1 and 2 are proportional"):
        je.interpret(tied, resamples=0)
    copies = fit.copy(deep=True)
    copies["components"][:, 1] = fit["components"].values @ [0.98, 0.2]
    with pytest.warns(je.JointEmbedWarning, match="Components 1 and 2 nearly coincide"):
        je.regress(copies, "score", refit=False)


@given(st.integers(2, 40), st.integers(1, 4), st.integers(1, 30), st.integers(0, 99))
def test_the_pruned_search_finds_the_largest_edges(n, d, top, seed):
    rng = np.random.default_rng(seed)
    h, slopes = rng.standard_cauchy((n, d)), rng.normal(size=d)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pattern, "_ENTRIES_AT_ONCE", 50)
        rows, cols, values = pattern.Pattern(h, slopes).top_edges(top)
    matrix = h * slopes @ h.T
    assert_allclose(values, matrix[rows, cols], atol=1e-7)
    largest = np.sort(np.abs(matrix[np.triu_indices(n, 1)]))[::-1][:top]
    assert_allclose(np.abs(values), largest, atol=1e-7)


def test_planted_components_are_stable_and_those_of_noise_are_not(stack):
    def stability(graphs):
        return je.interpret(je.embed(graphs, 2), graphs=graphs, resamples=4)["stability"]

    noise = np.random.default_rng(0).normal(size=stack.shape)
    assert stability(stack).min() > 0.99
    assert stability(noise + noise.mT).max() < 0.9


def test_flags_a_scrambled_and_an_empty_graph(stack):
    stack = stack.copy()
    order = np.random.default_rng(0).permutation(12)
    stack[7], stack[30] = stack[7][order][:, order], 0
    result = je.interpret(je.embed(stack, 2), resamples=0)
    assert list(np.flatnonzero(result["outlier"])) == [7, 30]


def test_refuses_baselines_and_unknown_groups(stack, fit):
    with pytest.raises(je.InputError, match="no components"):
        je.interpret(je.embed(stack, 2, method="pca"))
    with pytest.raises(je.InputError, match="Did you mean 'side'"):
        je.interpret(fit, by="sides", resamples=0)
