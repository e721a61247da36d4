"""The methods for graphs with hubs: degrees, walks, `bernoulli`, `stack` and vertex biases."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

import jointembed as je
from jointembed.analyses.links.methods import factorisations, heuristics
from jointembed.analyses.links.methods.inputs import MethodInput
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.splits.training import Training
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import square_space
from tests.embedding import naive


def training_of(matrix, sparse=False, directed=False):
    block = naive.collection(matrix[None], sparse, directed=directed).source(0, 1)()
    return Training(block, np.random.SeedSequence(0))


def scores_of(method, matrix, sparse, directed, rank=0):
    pairs = Pairs.among(np.arange(len(matrix)), square_space(len(matrix), directed))
    given = MethodInput(training_of(matrix, sparse, directed), rank, LinkSettings())
    return pairs.ends, method(given).at(pairs)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_walks_match_networkx_and_matrix_powers(sparse, directed):
    graph = nx.gnp_random_graph(25, 0.15, seed=0, directed=directed)
    matrix = nx.to_numpy_array(graph)
    ends, scores = scores_of(heuristics.adamic_adar, matrix, sparse, directed)
    expected = nx.adamic_adar_index(graph.to_undirected(), np.transpose(ends).tolist())
    np.testing.assert_allclose(scores, [score for *_, score in expected], rtol=1e-6)
    counts = heuristics.common_neighbours(training_of(matrix, sparse, directed))
    pairs = Pairs.of(*ends, square_space(25, directed))
    undirected = graph.to_undirected()
    expected = [len(list(nx.common_neighbors(undirected, *pair))) for pair in np.transpose(ends)]
    np.testing.assert_array_equal(counts(pairs), expected)
    step = 0.5 * matrix / np.linalg.norm(matrix, 2)
    walks = sum(np.linalg.matrix_power(step, k) for k in range(2, 4 if sparse else 60))
    scores = scores_of(heuristics.katz, matrix, sparse, directed)[1]
    np.testing.assert_allclose(scores, walks[ends], rtol=1e-4, atol=1e-12)


def test_degree_ranks_by_smoothed_out_degree_times_in_degree():
    matrix = nx.to_numpy_array(nx.gnp_random_graph(25, 0.15, seed=0, directed=True))
    ends, scores = scores_of(heuristics.degree, matrix, False, True)
    ratios = np.log1p(-scores) / np.outer(matrix.sum(axis=1) + 0.5, matrix.sum(axis=0) + 0.5)[ends]
    np.testing.assert_allclose(ratios, ratios[0])


@pytest.mark.parametrize("rank", [2, 4, 8])
def test_nmf_is_finite_on_a_star(rank):
    star = nx.to_numpy_array(nx.star_graph(12))
    with np.errstate(all="ignore"):
        ends, scores = scores_of(factorisations.nmf, star, False, False, rank)
    np.testing.assert_allclose(scores, star[ends], atol=0.05)


def test_hub_methods_win_on_layers_that_are_nearly_stars():
    rng, n = np.random.default_rng(0), 50
    popular, chances = rng.uniform(0.05, 0.9, n), np.full((8, n, n), 0.003)
    for layer in range(8):
        chances[layer, layer] = popular
    stack = naive.symmetric(1.0 * (rng.random(chances.shape) < chances))
    options = {"ranks": 2, "holdout": 0.25}
    links = je.linkpred(stack, methods="sgd,degree,bernoulli,stack", **options).squeeze()
    auroc, precision = (links[f"pooled_{k}"].to_pandas() for k in ("auroc", "average_precision"))
    plain = je.linkpred(stack, methods="sgd", vertex_biases=False, **options)["pooled_auroc"].item()
    assert auroc.min() > max(0.85, plain + 0.1)
    assert precision["stack"] > precision["degree"]


def test_stack_is_near_the_truth_of_a_block_model():
    links = je.linkpred(je.simulate_sbm(graphs=4, vertices=100), methods="stack,truth", ranks=4)
    stacked, truth = links["auroc"].mean("graph").values.ravel()
    assert stacked > truth - 0.015


def test_all_runs_what_applies_to_directed_graphs():
    graphs = je.simulate_sbm(graphs=2, vertices=24, blocks=2, within=0.8, directed=True)
    links = je.linkpred(graphs, methods="all", ranks=2, holdout=0.3)
    assert links["method"].size == 10
    assert links["auroc"].drop_sel({"method": "degree"}).mean("graph").min() > 0.65
    with pytest.raises(je.InputError, match="'sgd' needs undirected graphs"):
        je.linkpred(graphs, methods="sgd")


def test_workers_change_no_stack(client):
    graphs = je.simulate_sbm(graphs=2, vertices=140, blocks=2, within=0.8, directed=True)
    here, there = (je.linkpred(graphs, methods="stack", ranks=1, client=c) for c in (None, client))
    np.testing.assert_allclose(there["auroc"], here["auroc"], atol=0.005)


@pytest.mark.usefixtures("few_ranked_edges")
def test_large_sparse_graphs_have_their_held_out_pairs_missing_and_not_absent():
    """As non-edges, they would halve the fitted density."""
    upper = sp.triu(sp.random_array((1010, 1010), density=0.01, rng=0) > 0, 1).astype(float)
    links = je.linkpred([upper + upper.T], methods="bernoulli,degree", ranks=1, holdout=0.5, top=0)
    assert links.attrs["non_edges_sampled"]
    means = links["example_scores"].mean(["shown_row", "shown_col"]).values.ravel()
    assert (means > 0.009).all()
