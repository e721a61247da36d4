"""Directed graphs: A_i ≈ Σ_k λ_ik h_k g_kᵀ."""

import numpy as np
import pytest

import jointembed as je
from tests.embedding import naive


def collection(stack, sparse=False, **options):
    return naive.collection(stack, sparse, directed=True, **options)


@pytest.mark.parametrize(
    "options", [{}, {"center": True}, {"gaps": True}, {"diagonal": "fit"}], ids=str
)
def test_planted_sources_and_targets_are_found(sparse, options):
    stack, sources, targets = naive.planted_directed()
    options = dict(options)
    if options.pop("gaps", False):
        stack[np.random.default_rng(0).random(stack.shape) < 0.1] = np.nan
    fit = je.embed(collection(stack, sparse), 3, **options)
    h, g = fit["components"].values, fit["target_components"].values
    assert min(naive.worst_cosine(h, sources), naive.worst_cosine(g, targets)) > 0.999
    for side in (h, g):
        np.testing.assert_allclose(np.linalg.norm(side, axis=0), 1)
        assert (side.max(axis=0) > -0.999 * side.min(axis=0)).all()
    seen = stack - stack.mean(axis=0) if "center" in options else stack
    loadings, errors, totals = naive.least_squares(seen, h, "diagonal" in options, targets=g)
    np.testing.assert_allclose(fit["loadings"], loadings, atol=1e-3)
    assert fit.relative_loss == pytest.approx(errors.sum() / totals.sum(), rel=1e-3)
    again = je.project(fit.sortby("vertex", ascending=False), collection(stack[:5], not sparse))
    np.testing.assert_allclose(again["loadings"], loadings[:5], atol=1e-3)


def test_a_sketch_takes_a_few_passes_and_workers_change_nothing(client):
    stack = naive.planted_directed(m=200)[0]
    here, there = (je.embed(collection(stack), 3, client=each) for each in (None, client))
    assert here.passes <= 5
    np.testing.assert_allclose(here["target_components"], there["target_components"], atol=1e-3)


def test_features_keep_the_distances_between_fitted_graphs():
    fit = je.embed(collection(naive.planted_directed(m=6)[0]), 3)
    fitted = naive.model(*(fit[k].values for k in ("loadings", "components", "target_components")))
    gap = (fitted[0] - fitted[1])[~np.eye(24, dtype=bool)]
    features = fit["features"].values
    assert np.linalg.norm(features[0] - features[1]) == pytest.approx(np.linalg.norm(gap))


@pytest.mark.parametrize("options", [{"n_components": "auto"}, {"debias": True}], ids=str)
def test_other_ways_to_fit(options):
    stack, _, targets = naive.planted_directed()
    fit = je.embed(collection(stack), **{"n_components": 3, "max_components": 6} | options)
    assert fit.sizes["component"] == 3
    assert naive.worst_cosine(fit["target_components"], targets) > 0.999


def test_greedy_starts_with_the_leading_singular_vectors():
    graph = naive.planted_directed(m=1)[0]
    fit = je.embed(collection(graph * [[[1]], [[2]]]), 1, method="greedy", diagonal="fit")
    u, _, vt = np.linalg.svd(graph[0])
    assert naive.worst_cosine(fit["components"], u[:, :1]) > 0.9999
    assert naive.worst_cosine(fit["target_components"], vt[:1].T) > 0.9999


@pytest.mark.parametrize("sparse", [False, True])
def test_pca_takes_each_ordered_pair_as_a_variable(sparse):
    stack = naive.planted_directed(m=12, n=8)[0]
    table = stack[:, ~np.eye(8, dtype=bool)]
    u, s, _ = np.linalg.svd(table - table.mean(axis=0))
    fit = je.embed(collection(stack, sparse), 2, method="pca")
    for found in (fit, je.project(fit, collection(stack))):
        np.testing.assert_allclose(abs(found["features"]), abs(u[:, :2] * s[:2]), atol=1e-3)


def test_what_needs_symmetry_says_so():
    stack = naive.planted_directed(m=6)[0]
    graphs, undirected = collection(stack), naive.symmetric(stack)
    for method in ("mase", "omnibus", "eigenmap"):
        with pytest.raises(je.InputError, match=f"{method} needs undirected graphs"):
            je.embed(graphs, 2, method=method)
    with pytest.raises(je.InputError, match="Import them without --directed"):
        je.project(je.embed(undirected, 2), graphs)
    with pytest.raises(je.InputError, match="Import them with --directed"):
        je.project(fit := je.embed(graphs, 2), naive.collection(undirected))
    with pytest.raises(je.InputError, match="lost 'target_components'"):
        je.project(fit.drop_vars("target_components"), graphs)
