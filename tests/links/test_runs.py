"""Whole comparisons: where they run, how they fail and resume, and the command line."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr

import jointembed as je
from jointembed import progress


def test_workers_chunks_and_storage_do_not_change_the_result(client, tmp_path):
    model = {"graphs": 20, "vertices": 30, "blocks": 2, "within": 0.8}
    options = {"ranks": 2, "holdout": 0.2, "methods": "svd,nmf,sgd,mean,joint"}
    lazy = je.simulate_sbm(**model)
    expected = je.linkpred(lazy, workers=0, **options)
    je.simulate_sbm(**model, chunk_size=3, output=tmp_path / "g")
    on_workers = je.linkpred(tmp_path / "g", client=client, **options)
    as_sparse = je.linkpred([sp.csr_array(a) for a in lazy.to_xarray().values], **options)
    for found in (on_workers, as_sparse):
        for name in ("auroc", "mse", "top_score"):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-5)


def test_a_failed_run_gets_a_reason_and_the_others_go_on(stack):
    stack[1], stack[2], stack[3] = 0, 1, np.nan
    with pytest.warns(je.JointEmbedWarning, match="15 of 30 runs gave NaN"):
        links = je.linkpred(stack, methods="svd,sgd,mean,joint,stack", ranks=2)
    assert (links["auroc"].isnull() == (links["reason"] != "")).all()
    assert links["auroc"].isnull().all(["method", "rank"]).values.tolist() == [0, 1, 1, 1, 0, 0]
    reasons = links["reason"].squeeze().to_pandas()
    assert reasons.loc[1, "svd"] == "there are no edges to train on"
    assert reasons.loc[1, "mean"] == "no held-out pair is an edge"
    assert reasons.loc[2, "sgd"] == "every held-out pair is an edge"
    assert "15 of 30 runs failed" in je.info(links)


@pytest.mark.parametrize(
    ("options", "reason"), [({"learning_rate": 1e30}, "not finite"), ({"l2": 1e300}, "overflow")]
)
def test_a_method_that_breaks_down_fails_alone(stack, options, reason):
    with pytest.warns(je.JointEmbedWarning, match=reason):
        links = je.linkpred(stack[:1], methods="sgd,svd", ranks=2, **options)
    assert links["auroc"].isnull().values.ravel().tolist() == [True, False]


def test_repeats_are_averaged_and_kept(stack):
    once, thrice = (
        je.linkpred(stack, methods="svd,mean", ranks=4, repeats=count) for count in (1, 3)
    )
    each = thrice["auroc_by_repeat"]
    assert thrice["auroc"].dims == ("graph", "method", "rank")
    np.testing.assert_allclose(thrice["auroc"], each.mean("repeat"))
    np.testing.assert_array_equal(each.sel(repeat=1), once["auroc"])
    assert each.std("repeat").min() > 0
    values = thrice["auroc"].sel({"method": "svd", "rank": 4}).values
    assert f"{values.mean():.3f}±{values.std(ddof=1) / 6**0.5:.3f}" in je.info(thrice)


def test_an_interrupted_run_does_only_the_batches_that_were_left(tmp_path):
    graphs = je.simulate_sbm(graphs=8, vertices=40, output=tmp_path / "g")
    options = {"methods": "svd,joint", "ranks": 1, "holdout": 0.2}
    seen, left = [], []

    def interrupt(activity, done, total):
        if activity == "predicting links" and done >= 4:  # several may end at once
            left.append(total - done)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        je.linkpred(graphs, checkpoint=tmp_path / "saved", **options)
    with progress.listening(lambda activity, done, total: seen.append((activity, total))):
        resumed = je.linkpred(graphs, checkpoint=tmp_path / "saved", **options)
    assert ("predicting links", left[0]) in seen
    assert not any(activity == "pass 2" for activity, _ in seen)  # the joint fit was kept too
    xr.testing.assert_identical(resumed, je.linkpred(graphs, **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "truth"}, "'truth' needs simulated graphs"),
        ({"methods": "joint"}, "'joint' needs at least two graphs"),
        ({"methods": "svd,pca"}, "'methods' cannot be 'pca'"),
        ({"ranks": "2,41"}, "Rank 41 is too high for 40 vertices"),
        ({"ranks": "auto,2"}, "either auto or numbers"),
        ({"ranks": 0}, "'ranks' cannot be 0"),
    ],
)
def test_what_cannot_be_done_is_refused(stack, options, message):
    with pytest.raises(je.InputError, match=message):
        je.linkpred(stack[:1], **options)


def test_a_result_too_large_to_hold_is_refused():
    with pytest.raises(je.InputError, match="'vertex_embedding' would hold"):
        je.linkpred(je.simulate_sbm(graphs=10**5), embeddings=True)


def test_any_weight_is_an_edge_and_self_loops_are_ignored(stack):
    expected = je.linkpred(stack, methods="svd")["auroc"]
    assert je.linkpred(stack + 2 * np.eye(40), methods="svd")["auroc"].equals(expected)
    stack[-1] *= -0.5
    for options in ({}, {"weights": "binary"}):
        links = je.linkpred(stack, methods="svd", **options)
        assert links["auroc"].equals(expected)
        assert "Any nonzero weight is an edge" in je.info(links)
    with pytest.raises(je.InputError, match=r"like -0\.5\. Leave out --weights raw"):
        je.linkpred(stack, methods="svd", weights="raw")
    with pytest.raises(je.InputError, match="Every pair has a weight"):
        je.linkpred(stack + 2)


@pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
@pytest.mark.parametrize("ending", ["zarr", "nc"])
def test_the_one_absent_edge_is_listed_by_name(tmp_path, ending):
    graph = nx.complete_graph(["=SUM(A1)", "007", *"abcdef"])
    graph.remove_edge("=SUM(A1)", "007")
    je.linkpred([graph], methods="svd", ranks=1, output=tmp_path / f"links.{ending}")
    table = je.top_edges(tmp_path / f"links.{ending}", output=tmp_path / "edges.csv")
    assert [set(row) for row in table[["top_source", "top_target"]].values] == [{"=SUM(A1)", "007"}]
    assert "'=SUM(A1)" in (tmp_path / "edges.csv").read_text()


def test_from_the_command_line(cli, tmp_path):
    cli("simulate", "overlapping-sbm", "--graphs", 3, "--vertices", 60, "--blocks", 3, "-o", "g")
    done = cli("linkpred", "g", "--methods", "svd,sgd,truth", "--ranks", "1,3", "-o", "links.zarr")
    assert not [line for line in done.stderr.splitlines() if "predicting links" not in line]
    links = xr.open_zarr(tmp_path / "links.zarr")
    auroc = links["auroc"].mean("graph").to_pandas()
    assert f"{auroc.loc['sgd', 3]:.3f}±" in done.stdout

    cli("edges", "links.zarr", "-o", "edges.csv")
    edges = pd.read_csv(tmp_path / "edges.csv")
    best = links["average_precision"].mean("graph").to_pandas()[:2].stack().idxmax()
    assert {*zip(edges["method"], edges["rank"], strict=True)} == {best}
    assert len(edges) == 30
    matrices = je.open_graphs(tmp_path / "g").to_xarray().values
    assert not matrices[edges["graph"], edges["top_source"], edges["top_target"]].any()

    with pytest.raises(je.InputError, match="add --overwrite"):
        je.top_edges(links, output=tmp_path / "edges.csv")
    with pytest.raises(je.InputError, match="It has: svd, sgd, truth"):
        je.top_edges(links, "nmf")
