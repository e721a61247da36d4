"""The verbs on bipartite graphs, against planted truth and whole matrices."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.special import expit

import jointembed as je
from tests.embedding import naive

M, ROWS, COLS = 40, 18, 8
SHELF = np.array(list("aaabbbbb"))


def labelled(stack, **covariates):
    coords = {name: ("graph", values) for name, values in covariates.items()}
    coords |= {"row": np.arange(ROWS) + 1, "col": np.arange(COLS) + 1, "shelf": ("col", SHELF)}
    return je.as_graphs(xr.DataArray(stack, coords, ("graph", "row", "col")), bipartite=True)


@pytest.fixture(scope="module")
def planted():
    """The matrices, their two components' sides, and graphs whose `score` is the first loading."""
    rng = np.random.default_rng(0)
    h, g = (np.linalg.qr(rng.standard_normal((n, 2))).Q for n in (ROWS, COLS))
    loadings = rng.normal([10, 0], [8, 5], (M, 2))
    stack = naive.model(loadings, h, g) + 0.1 * rng.standard_normal((M, ROWS, COLS))
    score = loadings[:, 0]
    return stack, h, g, labelled(stack, score=score, arm=np.where(score > 10, "high", "low"))


@pytest.fixture(scope="module")
def fit(planted):
    return je.embed(planted[-1], 2)


def sides_of(variable):
    return [variable.sel(vertex=variable["side"] == side).values for side in ("left", "right")]


def test_a_fit_has_both_sides_along_its_vertices(planted, fit):
    stack, true_h, true_g, _ = planted
    h, g = sides_of(fit["components"])
    assert min(naive.worst_cosine(h, true_h), naive.worst_cosine(g, true_g)) > 0.999
    errors = stack - naive.model(fit["loadings"].values, h, g)
    assert_allclose(fit["residual"], (errors**2).sum(axis=(1, 2)), rtol=0.01)

    estimator = je.JointEmbedding(2, bipartite=True).fit(stack)
    assert_allclose(estimator.components_, h.T, atol=1e-5)
    assert_allclose(estimator.target_components_, g.T, atol=1e-5)
    assert_allclose(estimator.transform(stack[:3]), fit["features"][:3], atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"center": True},
        {"method": "pca"},
        {"method": "greedy", "weights": "rank"},
        {"loss": "poisson"},
        {"loss": "bernoulli", "vertex_effects": True, "weights": "binary"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
def test_a_stored_fit_projects_graphs_by_name(planted, options, tmp_path):
    graphs = labelled(np.random.default_rng(0).poisson(np.exp(planted[0] / 2).clip(max=5)))
    made = je.embed(graphs, 2, tolerance=1e-3, output=tmp_path / "fit.nc", **options)
    shuffled = je.open_result(tmp_path / "fit.nc").sortby("vertex", ascending=False)
    reversed_graphs = graphs.to_xarray()[:5, ::-1, ::-1]
    features = made["features"].values[:5]
    assert_allclose(je.project(shuffled, reversed_graphs)["features"], features, atol=0.01)


def test_what_cannot_apply_is_refused(planted, fit):
    stack, _, _, graphs = planted
    with pytest.raises(je.InputError, match="needs undirected graphs, and these are bipartite"):
        je.embed(graphs, 2, method="mase")
    with pytest.raises(je.InputError, match="-d 8 or less"):
        je.embed(graphs, 9)
    with pytest.raises(je.InputError, match="18 × 8 vertices, but the new graphs 8 × 18"):
        je.project(fit, stack.mT)
    with pytest.raises(je.InputError, match="lack right_8 and add right_9"):
        je.project(fit, graphs.to_xarray().assign_coords(col=[1, 2, 3, 4, 5, 6, 7, 9]))
    with pytest.raises(je.InputError, match="with --bipartite yes"):
        je.project(fit, je.as_graphs(np.ones((2, 26, 26))))


@pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
def test_a_pair_is_scored_by_labels_or_names(planted, fit):
    h, g = sides_of(fit["components"])
    fitted = naive.model(fit["loadings"].values, h, g)[3]
    ends = {"source": [2, 5, "left_2", "right_5"], "target": [2, 2, "right_5", "left_2"]}
    pairs = pd.DataFrame({"graph": 3, **ends})
    assert_allclose(je.score(fit, pairs)["score"], fitted[[1, 4, 1, 1], [1, 1, 4, 4]], rtol=1e-5)
    with pytest.raises(je.InputError, match="same side"):
        je.score(fit, pairs.assign(target="left_1"))

    edges = labelled(planted[0] > 0)
    logistic = je.embed(edges, 1, loss="bernoulli", vertex_effects=True, tolerance=1e-3).isel(
        graph=[3]
    )
    entries = logistic["components"].values[:, 0]
    effects = logistic["vertex_effect"].values.ravel()
    log_odds = logistic["loadings"].item() * entries[4] * entries[ROWS + 1]
    log_odds += logistic["intercept"].item() + logistic["pair_intercept"].values[4 * COLS + 1]
    log_odds += effects[4] + effects[ROWS + 1]
    assert_allclose(je.score(logistic, pairs[1:2])["score"], expit(log_odds), rtol=1e-4)


def test_an_interpretation_keeps_to_the_pairs_that_exist(fit):
    found = je.interpret(fit, top=ROWS * COLS + 10, resamples=0).isel(component=0)
    h, g = sides_of(fit["components"].isel(component=0))
    matrix = np.outer(h, g)
    order = np.argsort(-np.abs(matrix), axis=None)
    assert_allclose(found["top_edge_score"], matrix.ravel()[order], atol=1e-6)
    assert found["top_edge_row"].values.tolist() == [f"left_{k // COLS + 1}" for k in order]
    assert found["top_edge_col"].values.tolist() == [f"right_{k % COLS + 1}" for k in order]
    assert_allclose(np.abs(found["top_target_vertex_score"]), np.sort(np.abs(g))[::-1])
    assert_allclose(found["vertex_score"], np.concatenate([h, g]))
    assert found["row_group"].values.tolist() == ["left"]
    assert_allclose(found["group_mean"], [[matrix[:, :3].mean(), matrix[:, 3:].mean()]], atol=1e-7)


def test_associate_finds_a_block_and_its_vertices(tmp_path):
    rng = np.random.default_rng(0)
    dose = rng.normal(size=M)
    stack = rng.normal(size=(M, ROWS, COLS))
    stack[:, 2:6, :3] += 0.8 * dose[:, None, None]
    found = je.associate(labelled(stack, dose=dose), "dose", permutations=199, weights="raw")
    trait = found.sel(target="dose")
    assert trait["p_value"] < 0.05
    named = trait["vertex"].values[trait["vertex_p_value"].values < 0.05].tolist()
    assert named == [f"left_{k}" for k in (3, 4, 5, 6)] + [f"right_{k}" for k in (1, 2, 3)]
    assert (trait["group_p_value"] < 0.05).values.tolist() == [[True, False]]

    slopes = np.polyfit(dose, stack.reshape(M, -1), 1)[0].reshape(ROWS, COLS)
    assert_allclose(trait["pair_effect"], slopes.ravel(), atol=1e-4)
    assert_allclose(trait["vertex_effect"], [*slopes.sum(axis=1), *slopes.sum(axis=0)], atol=1e-3)
    assert_allclose(trait["group_mean"], [[slopes[:, :3].mean(), slopes[:, 3:].mean()]], atol=1e-4)
    h, g = sides_of(trait["component"])
    assert min(h[2:6].sum() / 2, g[:3].sum() / 3**0.5) > 0.9  # the cosines with the block's sides
    assert je.table(found, "groups")["col_group"].tolist() == ["a", "b"]
    assert set(je.table(found, "vertices")["side"]) == {"left", "right"}

    image = je.plot_association(found).axes[3].images[0].get_array()
    assert_allclose(image, trait["pair_shrunk_effect"].values.reshape(ROWS, COLS))
    assert "left_" in je.info(found)


def test_models_predict_new_graphs(planted, fit):
    stack, _, _, graphs = planted
    training, new = graphs.take(range(30)), stack[30:]
    truth = graphs.covariates[30:]
    quick = {"folds": 3, "permutations": 0}
    for source in (training, fit.isel(graph=range(30))):
        regression = je.regress(source, "score", refit=source is training, **quick)
        assert np.corrcoef(je.predict(regression, new)["predicted"], truth["score"])[0, 1] > 0.9
    classes = je.classify(training, "arm", **quick)
    assert np.mean(je.predict(classes, new)["predicted"].values == truth["arm"]) >= 0.8

    # The forward pattern is the slope of the fitted graphs on the target.
    regression = je.regress(fit, "score", refit=False, **quick)
    fitted = naive.model(fit["loadings"].values, *sides_of(fit["components"])).reshape(M, -1)
    slopes = np.polyfit(graphs.covariates["score"], fitted, 1)[0].reshape(ROWS, COLS)
    lengths = [*np.linalg.norm(slopes, axis=1), *np.linalg.norm(slopes, axis=0)]
    assert_allclose(regression["vertex_score"], lengths, atol=1e-4)
    assert_allclose(je.plot_effect(regression).axes[0].images[0].get_array(), slopes, atol=1e-4)


def test_pictures_are_of_the_rectangle(planted, fit):
    stack, _, _, graphs = planted
    assert_allclose(
        je.plot_graphs(graphs).axes[0].images[0].get_array(), stack.mean(axis=0), atol=1e-5
    )
    # A user's order holds within each side, and a selection may leave out some of either.
    h, g = sides_of(fit["components"].isel(component=0))
    backwards = fit.isel(vertex=slice(-2, 0, -1), component=[0])
    image = je.plot_components(backwards).axes[0].images[0].get_array()
    assert_allclose(image, np.outer(h[:0:-1], g[[2, 1, 0, 6, 5, 4, 3]]), atol=1e-6)
    bars = je.plot_top_vertices(backwards, top=10).axes[1].get_yticklabels()
    assert sorted(bar.get_text() for bar in bars) == [f"right_{k}" for k in range(1, 8)]
