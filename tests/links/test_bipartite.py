"""Bipartite graphs, whose pairs all join a left vertex to a right one."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score

import jointembed as je

pytestmark = pytest.mark.usefixtures("few_ranked_edges", "one_inner_split")
METHODS = ["svd", "nmf", "sgd", "mean", "joint", "degree", "katz", "bernoulli", "stack"]


def planted(shape, within, between):
    """Chances in two blocks, each of every other row and every other column."""
    is_within = np.add.outer(np.arange(shape[0]), np.arange(shape[1])) % 2 == 0
    return np.where(is_within, within, between)


def drawn(chances, n_graphs):
    return 1.0 * (np.random.default_rng(0).random((n_graphs, *chances.shape)) < chances)


def collection(stack, sparse=False):
    return je.as_graphs([sp.csr_array(each) for each in stack] if sparse else stack, bipartite=True)


def numbers_on(side, names):
    """Each name's number, which fails unless it is on that side."""
    return np.array([int(name.removeprefix(f"{side}_")) for name in np.ravel(names)])


def test_noise_is_at_chance_for_every_method():
    graphs = collection(drawn(np.full((30, 70), 0.3), 6))
    links = je.linkpred(graphs, methods="all", ranks=2, holdout=0.4, epochs=30)
    assert links["method"].values.tolist() == METHODS
    np.testing.assert_allclose(links["auroc"].mean("graph", skipna=False), 0.5, atol=0.03)


@pytest.mark.parametrize(
    ("shape", "sparse", "within", "between"),
    [((60, 36), False, 0.7, 0.1), ((400, 1010), True, 0.04, 0.001)],
)
def test_planted_blocks_are_found(shape, sparse, within, between):
    chances = planted(shape, within, between)
    stack = drawn(chances, 2 if sparse else 5)
    options = {"methods": "all", "ranks": 2, "holdout": 0.2, "epochs": 40, "embeddings": True}
    links = je.linkpred(collection(stack, sparse), **options).squeeze("rank")
    truth = roc_auc_score(stack[0].ravel(), chances.ravel())
    auroc = links["auroc"].mean("graph", skipna=False).to_pandas()
    np.testing.assert_allclose(auroc[["svd", "nmf", "sgd", "katz", "stack"]], truth, atol=0.04)
    assert auroc["bernoulli"] > truth - 0.04
    assert auroc["degree"] < 0.55

    rows = numbers_on("left", links["top_source"][0])
    cols = numbers_on("right", links["top_target"][0])
    assert not stack[0, rows, cols].any()
    is_within = (chances[rows, cols] == within).reshape(len(METHODS), -1)
    assert is_within[METHODS.index("stack")].mean() >= 0.9

    # The second singular vectors part the blocks, with the same signs on both sides.
    signs = np.sign(links["vertex_embedding"].sel({"method": "svd"}).values[0, :, 1])
    blocks = np.concatenate([np.arange(size) % 2 for size in shape])
    assert abs(np.corrcoef(signs, blocks)[0, 1]) > 0.95


@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_scores_and_ranks_match_naive_mathematics(shape):
    [graph] = stack = drawn(planted(shape, 0.6, 0.2), 1)
    links = je.linkpred(collection(stack), methods="svd,katz,degree", ranks=2, holdout=0.2)
    links = links.squeeze()
    tested = links["example_tested"].values
    assert tested.sum() == 0.2 * 360
    np.testing.assert_array_equal(links["example_input"], graph)
    training = graph * ~tested
    svd, katz, degree = links["example_scores"].values

    u, s, vt = np.linalg.svd(training / 0.8)
    np.testing.assert_allclose(svd, u[:, :2] * s[:2] @ vt[:2], atol=1e-5)

    square = sp.block_array([[None, sp.csr_array(training)], [training.T, None]]).toarray()
    step = 0.5 * square / np.linalg.norm(square, 2)
    walks = sum(np.linalg.matrix_power(step, k) for k in range(2, 60))
    np.testing.assert_allclose(katz, walks[: shape[0], shape[0] :], rtol=1e-4, atol=1e-12)

    known = np.where(tested, np.nan, graph)
    of_rows, of_cols = (np.nanmean(known, axis) * shape[axis] + 0.5 for axis in (1, 0))
    ratios = np.log1p(-degree) / np.outer(of_rows, of_cols)
    np.testing.assert_allclose(ratios, ratios[0, 0], rtol=1e-4)

    reciprocals = []
    for row, col in np.argwhere(tested & (graph == 1)):
        for rivals in (svd[row, graph[row] == 0], svd[graph[:, col] == 0, col]):
            above, tied = np.sum(rivals > svd[row, col]), np.sum(rivals == svd[row, col])
            reciprocals.append(np.mean(1 / (above + 1 + np.arange(tied + 1))))
    assert links["mrr"][0] == pytest.approx(np.mean(reciprocals))


def test_listed_edges_of_a_large_graph_are_judged_as_in_its_dense_form():
    stack = drawn(planted((1500, 700), 0.02, 0.002), 1)
    rows, cols = np.argwhere(stack[0])[::100].T
    options = {"test": pd.DataFrame({"source": rows, "target": cols}), "methods": "degree"}
    sparse, dense = (je.linkpred(collection(stack, each), **options) for each in (True, False))
    assert sparse["test_edges"] == len(rows)
    for name in ("auroc", "mrr", "hits_at_10", "average_precision", "mse"):
        np.testing.assert_allclose(sparse[name], dense[name], rtol=0.01)


@pytest.mark.parametrize(
    ("shape", "sparse", "within"), [((40, 16), False, 0.7), ((1010, 300), True, 0.03)]
)
def test_a_forecast_joins_the_two_sides(shape, sparse, within):
    chances = planted(shape, within, within / 20)
    stack = drawn(chances, 4)
    links = je.linkpred(collection(stack, sparse), forecast=1, methods="last,stack", examples=0)
    last, stacked = links["auroc"].isel(graph=0, rank=0).values
    assert last == pytest.approx(roc_auc_score(stack[3].ravel(), stack[2].ravel()), abs=0.002)
    assert stacked > roc_auc_score(stack[3].ravel(), chances.ravel()) - 0.04
    edges = je.top_edges(links)
    rows, cols = numbers_on("left", edges["top_source"]), numbers_on("right", edges["top_target"])
    assert (chances[rows, cols] == within).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "adamic-adar"}, "needs common neighbours.*`katz`"),
        ({"ranks": 9}, "too high for 20 × 8 vertices. Use --ranks of 8 or less"),
    ],
)
def test_what_does_not_apply_is_refused(options, message):
    with pytest.raises(je.InputError, match=message):
        je.linkpred(collection(drawn(np.full((20, 8), 0.5), 2)), **options)


def test_from_a_file_to_a_report(cli, tmp_path):
    trips = np.argwhere(drawn(planted((210, 12), 0.7, 0.1), 2))
    np.savetxt(tmp_path / "t.csv", trips, "%d", ",", header="graph,source,target", comments="")
    cli("import", "t.csv", "--bipartite", "yes", "-o", "g.zarr")
    told = cli("linkpred", "g.zarr", "--methods", "svd", "--ranks", 2, "-o", "l.zarr").stdout
    assert "2 bipartite graphs of 210 × 12 vertices" in told
    cli("report", "l.zarr", "-o", "report.html")
    assert "on 200 × 12 of its vertices" in (tmp_path / "report.html").read_text()
