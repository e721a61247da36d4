"""Weights mean the same in every verb, and every map survives its way through a Dataset."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import rankdata

import jointembed as je
from jointembed.features.embedding import EmbeddingMap
from jointembed.features.kernel import KernelMap
from jointembed.features.settings import EmbedSettings
from jointembed.features.weights import TRANSFORMS, WeightMap
from jointembed.graphs.pairs import Pairs
from tests.embedding import naive

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
M, N = 20, 8
UPPER = np.triu_indices(N, 1)


def signed_stack():
    """Signed weights with absent edges, and self-loops that are larger than any edge."""
    rng = np.random.default_rng(0)
    upper = np.triu(rng.normal(0, 3, (M, N, N)) * (rng.random((M, N, N)) < 0.7), 1)
    return (upper + upper.mT + 100 * np.eye(N)).astype(np.float32)


def ranked(stack):
    """By plain loops, among the edges between two vertices."""
    result = np.zeros_like(stack)
    for graph, matrix in zip(result, stack, strict=True):
        weights = matrix[UPPER]
        edges = np.flatnonzero(np.nan_to_num(weights))
        weights[edges] = np.sign(weights[edges]) * rankdata(abs(weights[edges])) / (len(edges) + 1)
        graph[UPPER] = graph.T[UPPER] = weights
    return result


NAIVE = {
    "raw": lambda stack: stack,
    "log": lambda stack: np.sign(stack) * np.log(1 + np.abs(stack)),
    "binary": lambda stack: np.where(np.isnan(stack), np.nan, stack != 0),
    "rank": ranked,
    "share": lambda stack: (
        np.sign(stack)
        * np.sqrt(abs(stack) / np.nansum(abs(stack[:, *UPPER]), axis=1)[:, None, None])
    ),
}


def between_vertices(graphs):
    return graphs.to_xarray().values[:, *UPPER]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", NAIVE)
def test_a_transform_follows_its_formula(name, sparse):
    stack = signed_stack()
    stack[3, 1, 2] = stack[3, 2, 1] = np.nan
    found = WeightMap(name).transform(naive.collection(stack, sparse))
    np.testing.assert_allclose(between_vertices(found), NAIVE[name](stack)[:, *UPPER], atol=1e-6)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_every_entry_of_the_table_says_the_truth_of_its_function(name):
    def transformed(stack, sparse=False):
        return between_vertices(WeightMap(name).transform(naive.collection(stack, sparse)))

    stack, transform = np.abs(signed_stack()) / 200, TRANSFORMS[name]
    stack[3, 1, 2] = stack[3, 2, 1] = np.nan
    found = transformed(stack)
    np.testing.assert_array_equal(np.isnan(found), np.isnan(stack[:, *UPPER]))
    np.testing.assert_allclose(transformed(stack, sparse=True), found, atol=1e-6)
    assert transform.adds_edges or not found[stack[:, *UPPER] == 0].any()
    if transform.linear:
        np.testing.assert_allclose(transformed(10 * stack), 10 * found, rtol=1e-5)
    if not transform.keeps_scale:
        np.testing.assert_allclose(transformed(10 * stack), found, rtol=1e-5)
    if transform.counts_edges:
        totals = np.nansum(transformed(stack**2), axis=1)
        np.testing.assert_allclose(totals, np.nansum(found, axis=1), rtol=1e-5)
    if transform.edgewise:
        stack[:, 0, 1] = stack[:, 1, 0] = 1e-3  # the first pair
        np.testing.assert_array_equal(transformed(stack)[:, 1:], found[:, 1:])


@pytest.mark.parametrize("name", ["log", "rank"])
def test_every_verb_sees_the_same_transformed_weights(name):
    stack = signed_stack()
    table = pd.DataFrame({"id": range(M), "y": stack[:, 0, 1] + np.arange(M)})
    verbs = {
        "loadings": lambda x, weights: je.embed(x, 1, weights=weights),
        "test_statistic": lambda x, weights: je.associate(
            x, "y", covariates=table, weights=weights, permutations=19
        ),
        "predicted": lambda x, weights: je.regress(
            x, "y", covariates=table, weights=weights, permutations=0, folds=4
        ),
    }
    for variable, verb in verbs.items():
        by_option, by_hand = verb(stack, name), verb(NAIVE[name](stack), "raw")
        xr.testing.assert_allclose(by_option[variable], by_hand[variable], rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", ["weights", "embedding", "kernel"])
def test_a_map_from_a_dataset_transforms_new_graphs_as_the_fitted_one(kind, directed):
    stack = np.triu(signed_stack()) if directed else signed_stack()
    graphs = je.as_graphs(stack, directed=directed)
    views = WeightMap("log"), WeightMap("rank")
    unfitted, values_of = {
        "weights": (WeightMap("rank", self_loops=True), between_vertices),
        "embedding": (
            EmbeddingMap(EmbedSettings(n_components=2, weights="rank", center=True)),
            lambda embedding: embedding.features,
        ),
        "kernel": (
            KernelMap(views, Pairs.all(graphs.space), graphs.vertices),
            lambda values: values.kernel,
        ),
    }[kind]
    fitted, new = unfitted.fit(graphs.take(range(15))), graphs.take(range(15, M))
    restored = type(fitted).from_dataset(fitted.to_dataset())
    expected = values_of(fitted.transform(new))
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(values_of(restored.transform(new)), expected, atol=1e-5)
