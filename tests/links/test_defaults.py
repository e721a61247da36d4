"""What a plain call does: its methods, the choice of their ranks, and the test against chance."""

import numpy as np
import pytest
from scipy import stats

import jointembed as je
from jointembed.analyses.links.chance import p_values


def test_the_defaults_find_a_law_firms_ties(data):
    graphs = je.import_graphs(data / "lazega/lazega.edges", format="multiplex", directed=True)
    links = je.linkpred(graphs)
    precision = links["average_precision"].mean(["graph", "rank"]).to_pandas()
    assert precision.index.tolist() == ["svd", "mean", "degree", "bernoulli", "stack"]
    assert precision["stack"] > max(0.68, precision.drop("stack").max())
    assert "The method ‘stack’ at rank" in je.info(links)


def test_an_option_of_sgd_asks_for_it(stack):
    assert "sgd" in je.linkpred(stack[:1], ranks=1, epochs=5)["method"]


@pytest.mark.parametrize("blocks", [2, 8])
def test_the_chosen_rank_is_the_number_of_blocks_and_is_said(blocks, tmp_path):
    graphs = je.simulate_sbm(graphs=4, vertices=96, blocks=blocks, within=0.8)
    je.linkpred(graphs, methods="svd,degree", embeddings=True, output=tmp_path / "l.zarr")
    links = je.open_result(tmp_path / "l.zarr")
    assert links["chosen_rank"].values.tolist() == [[blocks, 0]] * 4
    given = je.linkpred(graphs, methods="svd,degree", ranks=blocks, embeddings=True)
    for name in ("auroc", "vertex_embedding"):
        np.testing.assert_array_equal(links[name], given[name])
    assert f"‘svd’ at rank {blocks} predicted" in je.info(links)
    assert set(je.top_edges(links, rank=blocks)["rank"]) == {blocks}
    with pytest.raises(je.InputError, match=f"no rank 3. It has: {blocks}"):
        je.top_edges(links, rank=3)


def test_held_out_pairs_have_no_say_in_the_rank():
    """They show eight blocks, and the training pairs two."""
    two, eight = (
        je.simulate_sbm(graphs=2, vertices=96, blocks=blocks, within=0.9).to_xarray().values
        for blocks in (2, 8)
    )
    options = {"methods": "svd", "holdout": 0.5, "examples": 2}
    before = je.linkpred(two, **options)
    after = je.linkpred(np.where(before["example_tested"], eight, two), **options)
    assert (after["chosen_rank"] == 2).all()
    np.testing.assert_array_equal(after["example_scores"], before["example_scores"])


def test_each_split_chooses_its_own_rank_from_a_sample_of_many_graphs():
    graphs = je.simulate_sbm(graphs=33, vertices=32, blocks=4, within=0.95, between=0.02)
    links = je.linkpred(graphs, methods="svd", repeats=2, top=0)
    assert links["chosen_rank_by_repeat"].shape == (33, 1, 2)
    assert (links["chosen_rank_by_repeat"] == 4).all()


def noise(n_graphs, seed=0):
    return je.simulate_sbm(graphs=n_graphs, vertices=30, blocks=1, within=0.3, seed=seed)


def test_the_p_value_is_mann_and_whitneys_times_the_runs():
    graphs = je.simulate_sbm(graphs=1, vertices=40, blocks=2, within=0.5, between=0.15)
    links = je.linkpred(graphs, methods="svd,degree,truth", ranks=[2, 3], holdout=0.2)
    one = links.sel({"method": "svd", "rank": 2}).squeeze()
    tested = np.triu(one["example_tested"].values)
    scores, is_edge = one["example_scores"].values[tested], one["example_input"].values[tested] == 1
    test = stats.mannwhitneyu(scores[is_edge], scores[~is_edge], False, "greater")
    assert one["pooled_p_value"] == pytest.approx(3 * test.pvalue, rel=1e-4)


def test_on_noise_no_method_is_called_best():
    links = je.linkpred(noise(6), methods="svd,mean,degree,katz", ranks=2, holdout=0.2)
    told = je.info(links)
    assert "No method predicted held-out edges better than chance." in told
    assert "edges best" not in told
    assert "jointembed edges" not in told


def test_p_values_on_noise_are_uniform():
    links = je.linkpred(noise(120), methods="degree", holdout=0.3, top=0, examples=0)
    triples = (links.isel(graph=slice(start, start + 3)) for start in range(0, 120, 3))
    assert stats.kstest([p_values(each).item() for each in triples], "uniform").pvalue > 0.05
