"""Each method's scores and the metrics, against answers worked out another way."""

import numpy as np
import pytest
from sklearn import metrics

import jointembed as je


def run(links, method, rank=None):
    rank = rank or links["rank"].values[0]
    return links.sel({"method": method, "rank": rank}).isel(example=0, graph=0)


def mean_auroc(links):
    return links["auroc"].mean("graph", skipna=False).to_pandas()


@pytest.mark.parametrize(
    ("simulate", "blocks", "expected"),
    [(je.simulate_sbm, 4, 0.812), (je.simulate_overlapping_sbm, 5, 0.775)],
)
def test_standard_cases_come_close_to_the_truth(simulate, blocks, expected):
    graphs, plain = simulate(graphs=20), {"top": 0, "examples": 0}
    auroc = mean_auroc(je.linkpred(graphs, methods="svd,nmf,sgd,truth", ranks=blocks, **plain))
    flat = mean_auroc(je.linkpred(graphs, methods="sgd", ranks=2, **plain))
    truth = auroc.loc["truth", blocks]
    assert truth == pytest.approx(expected, abs=0.01)
    np.testing.assert_allclose([*auroc[blocks], flat.loc["sgd", 2]], truth, atol=0.015)


def test_joint_is_best_on_real_connectomes(data, tmp_path):
    graphs = je.import_graphs(data / "mrn114" / "graphml", output=tmp_path / "g")
    links = je.linkpred(graphs, methods="svd,mean,joint", ranks=10)
    auroc = mean_auroc(links)[10]
    assert auroc["joint"] >= 0.97
    assert auroc["joint"] > max(auroc["mean"], auroc["svd"])


def test_metrics_match_scikit_learn(stack):
    one = run(je.linkpred(stack, methods="svd", ranks=6, holdout=0.3, threshold=0.35), "svd")
    tested = np.triu(one["example_tested"].values)
    labels, scores = stack[0][tested], one["example_scores"].values[tested].astype(float)
    assert scores.min() < 0
    assert one["test_pairs"] == len(labels) == round(0.3 * 780)
    assert one["test_edges"] == labels.sum() == one["example_histogram"].sel(is_edge=1).sum()
    probabilities, predicted = scores.clip(0.001, 0.999), scores >= 0.35
    baseline = metrics.log_loss(labels, np.full(len(labels), labels.mean()))
    expected = {
        "auroc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
        "mse": metrics.mean_squared_error(labels, probabilities),
        "accuracy": metrics.accuracy_score(labels, predicted),
        "precision": metrics.precision_score(labels, predicted),
        "recall": metrics.recall_score(labels, predicted),
        "normalized_entropy": metrics.log_loss(labels, probabilities) / baseline,
    }
    assert {name: one[name].item() for name in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("vertices", [40, 150])  # a full decomposition, and a truncated one
def test_svd_keeps_the_signs_that_a_bipartite_graph_needs(vertices):
    graphs = je.simulate_sbm(graphs=1, vertices=vertices, blocks=2, within=0.02, between=0.8)
    one = run(je.linkpred(graphs, methods="svd", ranks=2, holdout=0.1), "svd")
    training = graphs.to_xarray().values[0] * ~one["example_tested"].values / 0.9
    u, s, vt = np.linalg.svd(training.astype(float))
    off = ~np.eye(vertices, dtype=bool)
    np.testing.assert_allclose(
        one["example_scores"].values[off], (u[:, :2] * s[:2] @ vt[:2])[off], atol=1e-3
    )
    np.testing.assert_allclose(one["example_singular_values"], s[:20], rtol=1e-3)
    assert one["auroc"] > 0.8


def test_a_missing_region_does_not_inflate_the_other_scores():
    stack = np.array(je.simulate_sbm(graphs=1, vertices=100, blocks=1, within=0.4).to_xarray())
    stack[:, :50, :] = stack[:, :, :50] = np.nan
    scores = je.linkpred(stack, methods="svd,nmf,sgd", ranks=1)["example_scores"][..., 50:, 50:]
    np.testing.assert_allclose(scores.mean(["shown_row", "shown_col"]), 0.4, atol=0.03)


def test_mean_is_that_of_the_other_graphs_training_pairs(stack):
    stack[1, 3, :] = stack[1, :, 3] = np.nan
    links = je.linkpred(stack, methods="mean", examples=6)
    others = np.where(links["example_tested"], np.nan, stack)[1:]
    scores = run(links, "mean")["example_scores"].values
    off = ~np.eye(40, dtype=bool)
    np.testing.assert_allclose(scores[off], np.nanmean(others, axis=0)[off], atol=1e-6)


def test_joint_is_the_centred_embedding_with_held_out_pairs_missing(stack):
    links = je.linkpred(stack, methods="joint", ranks=1, examples=6)
    training = np.where(links["example_tested"], np.nan, stack)
    fit = je.embed(training, 1, center=True)
    h = fit["components"].values
    expected = np.nanmean(training, axis=0) + (h * fit["loadings"].values[0]) @ h.T
    off = ~np.eye(40, dtype=bool)
    np.testing.assert_allclose(
        run(links, "joint")["example_scores"].values[off], expected[off], atol=1e-3
    )


def test_truth_of_an_mreg_is_each_graphs_own():
    graphs = je.simulate_mreg(graphs=40, vertices=30, loading_ranges=[[1, 4]] * 3)
    scores = je.linkpred(graphs, methods="truth", ranks=1, holdout=0.5, examples=5)[
        "example_scores"
    ]
    h, loadings = graphs.truth.true_components.values, graphs.truth.true_loadings.values
    expected = np.einsum("ik,sk,tk->ist", loadings[:5], h, h).clip(0, 1)
    off = ~np.eye(30, dtype=bool)
    np.testing.assert_allclose(scores.values[:, 0, 0][:, off], expected[:, off], atol=1e-6)


def test_top_edges_are_the_best_scored_absent_pairs(stack):
    stack[0, :5, :5] = np.nan
    one = run(je.linkpred(stack, methods="nmf", ranks=2, top=7), "nmf")
    scores = np.where(np.triu(stack[0] == 0, k=1), one["example_scores"], -np.inf)
    best = np.argsort(-scores, axis=None)[:7]
    rows, cols = np.unravel_index(best, scores.shape)
    assert one["top_source"].values.tolist() == [str(row) for row in rows]
    assert one["top_target"].values.tolist() == [str(col) for col in cols]
    np.testing.assert_allclose(one["top_score"], scores[rows, cols])
