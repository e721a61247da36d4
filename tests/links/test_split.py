"""What is held out, and that no method can see it."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import metrics

import jointembed as je
from jointembed.analyses.links.splits.split import Split, keys_of
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import SymmetricSpace

LEARNERS = "svd,nmf,sgd,mean,joint,degree,adamic-adar,katz,bernoulli,stack"


def test_changing_held_out_values_changes_no_score(stack):
    before = je.linkpred(stack, methods=LEARNERS, ranks=2, examples=6)
    flipped = np.where(before["example_tested"], 1 - stack, stack)
    after = je.linkpred(flipped, methods=LEARNERS, ranks=2, examples=6)
    np.testing.assert_array_equal(after["example_scores"], before["example_scores"])
    np.testing.assert_allclose(after["auroc"], 1 - before["auroc"])

    # One training pair, on the other hand, does reach every method.
    u, v = np.argwhere(np.triu(~before["example_tested"].any("example").values, k=1))[0]
    stack[:, u, v] = stack[:, v, u] = 1 - stack[:, u, v]
    moved = (
        je.linkpred(stack, methods=LEARNERS, ranks=2)["example_scores"] - before["example_scores"]
    )
    assert (abs(moved).max(["shown_row", "shown_col"]) > 1e-3).all()


@pytest.mark.usefixtures("few_ranked_edges", "one_inner_split")
def test_changing_held_out_values_of_large_sparse_graphs_changes_no_score():
    n, rng = 1010, np.random.default_rng(0)
    graphs = je.simulate_sbm(graphs=2, vertices=n, blocks=2, within=0.01, between=0.001)
    matrices, changed = list(graphs.source(0, 2)().matrices()), []
    for matrix, key in zip(matrices, keys_of(range(2)), strict=True):
        # Remove every held-out edge, and add others among the held-out pairs.
        old, new = sp.triu(matrix).tocoo(), sp.triu(sp.random_array((n, n), rng=rng), 1).tocoo()
        kept = ~Split(0.05, 0, 0, True).holds(Pairs.of(old.row, old.col, SymmetricSpace(n)), key)
        added = Split(0.05, 0, 0, True).holds(Pairs.of(new.row, new.col, SymmetricSpace(n)), key)
        ends = np.hstack([np.array(old.coords)[:, kept], np.array(new.coords)[:, added]])
        upper = sp.coo_array((np.ones(ends.shape[1]), tuple(ends)), (n, n))
        changed.append((upper + upper.T).tocsr())
    options = {"methods": LEARNERS, "ranks": 1, "examples": 2, "epochs": 10, "top": 0}
    before, after = (je.linkpred(each, **options) for each in (matrices, changed))
    assert before.attrs["non_edges_sampled"]
    assert (before["test_edges"] != after["test_edges"]).all()
    assert before["example_scores"].notnull().any(["shown_row", "shown_col"]).all()
    np.testing.assert_array_equal(after["example_scores"], before["example_scores"])


def test_a_split_follows_the_seed_and_the_graphs_id():
    graphs = je.simulate_sbm(graphs=4, vertices=30)

    def tested(collection, **options):
        return je.linkpred(
            collection, **{"methods": "svd", "examples": 4, **options}
        ).example_tested

    usual = tested(graphs)
    assert len({split.tobytes() for split in usual.values}) == 4
    assert (usual == usual.values.transpose(0, 2, 1)).all()
    assert tested(graphs.take(np.array([1, 3])), methods="truth").equals(usual[[1, 3]])
    assert not tested(graphs, seed=1).equals(usual)


def test_missing_pairs_are_never_tested(stack):
    stack[:, :10, :] = stack[:, :, :10] = np.nan
    links = je.linkpred(stack, methods="svd,nmf,sgd,mean,joint", ranks=2, holdout=0.3, examples=6)
    assert not links["example_tested"].values[np.isnan(stack)].any()
    assert links["test_pairs"].mean() == pytest.approx(0.3 * 30 * 29 / 2, rel=0.1)
    assert links["auroc"].mean("graph", skipna=False).min() > 0.7


def test_large_sparse_graphs_stay_sparse_and_say_that_they_were_sampled():
    n = 12_000
    graphs = je.simulate_sbm(graphs=1, vertices=n, blocks=2, within=0.002, between=0.0001)
    methods = "svd,nmf,sgd,truth"
    je.linkpred(je.simulate_sbm(graphs=1, vertices=40), methods=methods, ranks=2)  # for the imports
    tracemalloc.start()
    links = je.linkpred(graphs, methods=methods, ranks=2, epochs=30, examples=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n  # not even a byte for each entry
    assert "non-edges were sampled" in je.info(links)
    assert links["test_edges"] == pytest.approx(0.05 * graphs.n_edges, rel=0.1)
    assert links["test_pairs"] < 0.02 * 0.05 * n * (n - 1) / 2
    auroc = links["auroc"].squeeze().to_pandas()
    assert auroc["truth"] == pytest.approx(0.5 + (20 / 21 - 0.5) / 2, abs=0.02)
    assert auroc.min() > auroc["truth"] - 0.04
    matrix = next(graphs.source(0, 1)().matrices())
    ends = (links[name].values.astype(int).ravel() for name in ("top_source", "top_target"))
    assert not matrix[*ends].any()


@pytest.mark.usefixtures("few_ranked_edges")
def test_a_sample_gives_the_metrics_of_all_held_out_pairs():
    n, rng = 4000, np.random.default_rng(0)
    popularity = rng.pareto(1.5, n) + 1
    ends = rng.choice(n, (2, 30_000), p=popularity / popularity.sum())
    upper = sp.triu(sp.coo_array((np.ones(30_000), ends), (n, n)) > 0, 1).astype(float)
    links = je.linkpred([upper + upper.T], methods="svd", ranks=1, embeddings=True).squeeze()

    every = Pairs.among(np.arange(n), SymmetricSpace(n))
    rows, cols = every[Split(0.05, 0, 0, True).holds(every, keys_of([0])[0])].ends
    assert links["test_pairs"] < len(rows) / 5
    positions = links["vertex_embedding"].values.astype(float)
    labels, scores = upper.tocsr()[rows, cols], positions[rows] * positions[cols]
    expected = {
        "auroc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
        "mse": np.mean((labels - scores.clip(0.001, 0.999)) ** 2),
        "precision": labels[scores >= 0.2].mean(),
    }
    assert {name: links[name].item() for name in expected} == pytest.approx(expected, rel=0.04)
    assert links["pooled_average_precision"] == pytest.approx(expected["average_precision"], 0.04)
