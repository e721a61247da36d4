"""Ranks, ties, and figures over graphs."""

import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import jointembed as je
from jointembed.analyses.links.metrics import ScoreCounts


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_is_its_mean_over_all_ways_to_break_ties(seed):
    rng = np.random.default_rng(seed)
    scores, labels = rng.integers(0, 3, 6), rng.permutation([1, 1, 1, 0, 0, 0])
    orders = (labels[np.lexsort([o, -scores])] for o in itertools.permutations(range(6)))
    each = [np.mean(np.arange(1, 4) / (np.flatnonzero(order) + 1)) for order in orders]
    assert ScoreCounts.of(scores, labels).order_metrics() == pytest.approx(
        {"average_precision": np.mean(each), "auroc": metrics.roc_auc_score(labels, scores)}
    )


@pytest.mark.parametrize("directed", [False, True])
def test_each_held_out_edge_is_ranked_among_the_non_edges_of_each_end(directed):
    graphs = je.simulate_sbm(graphs=1, vertices=40, blocks=2, directed=directed)
    links = je.linkpred(graphs, methods="svd,truth", ranks=3, holdout=0.2)
    graph, tested = graphs.to_xarray().values[0], links["example_tested"].values[0]
    absent = (graph == 0) & ~np.eye(40, dtype=bool)
    for method in ("svd", "truth"):  # the truth is full of ties
        one = links.sel({"method": method}).squeeze()
        scores, places = one["example_scores"].values, []
        for s, t in np.argwhere(tested & (graph == 1)):
            for rivals in (scores[s, absent[s]], scores[absent[:, t], t]):
                above, tied = np.sum(rivals > scores[s, t]), np.sum(rivals == scores[s, t])
                places.append(above + 1 + np.arange(tied + 1))
        assert one["mrr"] == pytest.approx(np.mean([np.mean(1 / each) for each in places]))
        assert one["hits_at_10"] == pytest.approx(np.mean([np.mean(each <= 10) for each in places]))


def test_pooled_figures_and_paired_differences(stack):
    links = je.linkpred(stack, methods="svd,degree", ranks=2, holdout=0.2, examples=6).squeeze()
    tested, svd = np.triu(links["example_tested"].values), links.sel({"method": "svd"})
    labels, scores = stack[tested], svd["example_scores"].values[tested]
    assert svd["pooled_auroc"] == pytest.approx(metrics.roc_auc_score(labels, scores), abs=1e-3)
    assert svd["pooled_average_precision"] == pytest.approx(
        metrics.average_precision_score(labels, scores), abs=1e-3
    )
    degree = links.sel({"method": "degree"})
    interval = stats.ttest_rel(degree["auroc"], svd["auroc"]).confidence_interval()
    np.testing.assert_allclose(degree["auroc_difference"].sel(bound=["low", "high"]), interval)


def test_edges_come_from_the_best_average_precision_with_names(tmp_path):
    rows = np.argwhere(np.triu(je.simulate_sbm(graphs=2, vertices=20, blocks=2).to_xarray()))
    np.savetxt(tmp_path / "e.csv", rows, "%d", ",", header="graph,source,target", comments="")
    (tmp_path / "v.csv").write_text("id,name\n" + "".join(f"{k},town {k}\n" for k in range(20)))
    (tmp_path / "c.csv").write_text("layer,airline\n0,Alpha\n1,Beta\n")
    tables = {"vertices": tmp_path / "v.csv", "covariates": tmp_path / "c.csv"}
    graphs = je.import_graphs(tmp_path / "e.csv", **tables)
    links = je.linkpred(graphs, methods="svd,degree", ranks=2, holdout=0.3)
    links["auroc"][:, 0], links["average_precision"][:, 1] = 1, 1
    edges = je.top_edges(links)
    assert set(edges["graph_name"]) == {"Alpha", "Beta"}
    assert set(edges["method"]) == {"degree"}
    assert (edges["top_source_name"] == "town " + edges["top_source"]).all()
