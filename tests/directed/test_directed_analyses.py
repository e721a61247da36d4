"""The analyses of a trait on directed graphs, against NumPy on whole matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from jointembed.graphs import whitening
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import square_space
from jointembed.models import pattern
from jointembed.models.joint import matched_cosines

OFF = 1 - np.eye(12)
SIDE = np.array(["left"] * 5 + ["right"] * 7)


def directed(stack):
    return je.as_graphs(
        je.as_graphs(stack, directed=True).to_xarray().assign_coords(side=("row", SIDE))
    )


def planted(noise, trait, rows, cols, size):
    effect = np.zeros((12, 12))
    effect[np.ix_(rows, cols)] = size
    return noise + np.asarray(trait)[:, None, None] * effect * OFF


def associate(graphs, target, people, **options):
    found = je.associate(graphs, target, covariates=people, permutations=99, **options)
    return found.isel(target=0)


def standardised(stack):
    """The graphs, and the lengths that they were divided by."""

    def scaled(z):
        variance = (z**2).mean(axis=0)
        return z / np.sqrt(variance + 0.01 * variance[OFF > 0].mean())

    centred = stack - stack.mean(axis=0)
    first = scaled(centred)
    sums = np.hstack([first.sum(axis=1), first.sum(axis=2)])
    by_rows = (sums**2).sum(axis=1) / 11 - first.sum(axis=(1, 2)) ** 2 / OFF.sum()
    lengths = np.sqrt((first**2).sum(axis=(1, 2)) - by_rows)
    return scaled(centred / lengths[:, None, None]), lengths


def inverse_root(covariance):
    values, vectors = np.linalg.eigh(covariance)
    return vectors * (values + 0.01 * values.mean()) ** -0.5 @ vectors.T


def test_the_component_is_the_whitened_effect_graph_s_singular_pair(noise, people):
    stack = planted(noise, people.score, range(4), range(3, 8), 0.8)
    found = associate(directed(stack), "score", people)
    z, lengths = standardised(stack)
    y = people.score.to_numpy() - people.score.mean()
    weighted = (y - np.average(y, weights=lengths**-2)) / lengths
    effect = np.tensordot(weighted / np.linalg.norm(weighted), z, 1)
    rows, cols = inverse_root((z @ z.mT).mean(axis=0)), inverse_root((z.mT @ z).mean(axis=0))
    u, values, vt = np.linalg.svd(rows @ effect @ cols)
    # The effect graph is scaled to z-scores, and its largest entry shows by how much.
    component, edge = found.test_statistic.sel(test=["component", "edge"])
    assert_allclose(component / edge, values[0] / abs(effect).max(), rtol=1e-3)
    for name, w, vector in (("component", rows, u[:, 0]), ("target_component", cols, vt[0])):
        expected = np.linalg.solve(w, vector)
        assert abs(found[name].values @ expected) / np.linalg.norm(expected) > 0.9999
    slopes = np.tensordot(y / (y @ y), stack, 1)
    outer = np.outer(found.component, found.target_component) * OFF
    assert_allclose(found.component_effect, (slopes * outer).sum() / (outer**2).sum(), rtol=1e-4)
    assert_allclose(found.vertex_out_effect, slopes.sum(axis=1), atol=1e-4)
    assert_allclose(found.vertex_in_effect, slopes.sum(axis=0), atol=1e-4)
    assert_allclose(found.edge_effect, slopes[found.edge_row, found.edge_col], atol=1e-4)
    sums = [
        [slopes[:5, :5].sum() / 20, slopes[:5, 5:].mean()],
        [slopes[5:, :5].mean(), slopes[5:, 5:].sum() / 42],
    ]
    assert_allclose(found.group_mean, sums, atol=1e-5)
    assert set(np.flatnonzero(found.vertex_cluster == 1)) >= set(range(8))


def test_senders_receivers_and_edges_are_named(noise, people):
    everyone = range(12)
    stack = planted(planted(noise, people.arm, [2], everyone, 2), people.arm, everyone, [9], 2)
    found = associate(directed(stack), "arm", people)
    assert found.vertex_out_p_value[2] == found.vertex_in_p_value[9] == 0.01
    assert min(found.vertex_in_p_value[2], found.vertex_out_p_value[9]) > 0.05
    assert found.vertex_direction[[2, 9]].values.tolist() == ["out", "in"]
    assert_array_equal(
        found.vertex_p_value, np.minimum(found.vertex_out_p_value, found.vertex_in_p_value)
    )
    assert "vertex 2 (out)" in je.info(found)
    found = associate(directed(planted(noise, people.arm, [11], [3], 3)), "arm", people)
    assert found.edge_p_value[0] == 0.01
    assert "vertex 11 → vertex 3" in je.info(found)


def test_reversing_every_edge_swaps_the_sides_for_many_classes(noise, people):
    stack = planted(noise, people.strain == "b", range(4), range(6, 9), 2)
    found, turned = (associate(directed(each), "strain", people) for each in (stack, stack.mT))
    assert set(np.argsort(-found.target_component.values)[:3]) == {6, 7, 8}
    assert_allclose(found.test_statistic, turned.test_statistic, rtol=1e-3)
    assert_allclose(found.component, turned.target_component, atol=1e-3)


@pytest.mark.parametrize("most_vertices", [1000, 5])
def test_storage_and_workers_change_nothing(
    noise, people, tmp_path, client, monkeypatch, most_vertices
):
    monkeypatch.setattr(whitening, "MOST_VERTICES", most_vertices)
    stack = planted(noise, people.score, [7], [5], 1) * (noise > 5)
    stack[:, :6] = stack[:, :, 6:] = 0
    stack[:9, 9, 2] = np.nan
    np.save(tmp_path / "a.npy", stack)
    options = {"directed": True, "chunk_size": 20, "output": tmp_path / "a.zarr"}
    with pytest.warns(je.JointEmbedWarning, match="one triangle"):
        sparse = je.import_graphs(tmp_path / "a.npy", storage="sparse", **options)
    place = {"client": client} if most_vertices == 1000 else {}
    expected = associate(directed(stack), "score", people)
    found = associate(sparse, "score", people, **place)
    for name in ("test_statistic", "component", "target_component", "vertex_p_value"):
        assert_allclose(found[name], expected[name], atol=1e-3, err_msg=name)
    options = {"covariates": people, "folds": 2, "permutations": 0, "weights": "raw"}
    expected = je.regress(directed(stack), "score", **options).predicted
    assert_allclose(je.regress(sparse, "score", **options, **place).predicted, expected, atol=1e-3)


def test_the_kernel_whitens_rows_and_columns_separately(noise):
    pairs, z = Pairs.all(square_space(12, directed=True)), standardised(noise)[0]
    whiten = whitening.Whitening.of(
        whitening.vertex_covariance(pairs, z.reshape(48, -1)), pairs.space
    )
    expected = inverse_root((z @ z.mT).sum(axis=0)) @ z @ inverse_root((z.mT @ z).sum(axis=0))
    assert_allclose(
        whiten.both_sides(pairs, z.reshape(48, -1)), expected.reshape(48, -1), atol=1e-6
    )


def test_all_pairs_predict_from_direction_alone(noise, people):
    stack = planted(noise, people.arm, range(4), range(4, 8), 1.5)
    stack = planted(stack, 1 - people.arm, range(4, 8), range(4), 1.5)
    options = {"covariates": people[:36], "folds": 3, "permutations": 0}
    classes = je.classify(directed(stack[:36]), "arm", **options)
    assert classes.attrs["directed"]
    assert classes.accuracy > 0.9
    assert_array_equal(je.predict(classes, stack[36:]).predicted, people.arm[36:])
    assert_array_equal(je.predict(classes, stack[36:].mT).predicted, 1 - people.arm[36:])
    with pytest.raises(je.InputError, match="with --directed"):
        je.predict(classes, je.as_graphs(stack + stack.mT))


@pytest.mark.parametrize("at_once", [5, 2**21])
def test_a_pattern_is_its_matrix(monkeypatch, at_once):
    monkeypatch.setattr(pattern, "_ENTRIES_AT_ONCE", at_once)
    rng = np.random.default_rng(0)
    (h, g), weights = rng.normal(size=(2, 12, 3)) ** 3, rng.normal(size=3)
    one, matrix = pattern.Pattern(h, weights, g), h * weights @ g.T * OFF
    for top in (1, 7, 500):
        rows, cols, values = one.top_edges(top)
        assert_array_equal(12 * rows + cols, np.argsort(-abs(matrix).ravel())[: min(top, 132)])
        assert_allclose(values, matrix[rows, cols])
    assert_allclose(one.norms(), [np.linalg.norm(matrix, axis=k) for k in (1, 0)])
    assert_allclose(
        one.cosine(pattern.Pattern(g, weights, h)), np.sum(matrix * matrix.T) / np.sum(matrix**2)
    )
    marks = np.array([SIDE == "left", SIDE == "right"])
    _, sums, means = one.group_sums(SIDE)
    assert_allclose(sums, marks @ matrix @ marks.T)
    assert_allclose(means, sums / (marks @ OFF @ marks.T))


def test_a_component_matches_only_if_both_sides_do():
    sides = np.array([np.eye(4)[:, :2]] * 2)
    other = sides[..., ::-1] * [-1, 1]
    other[1, :, 0] = [0, 0.6, 0.8, 0]
    assert_allclose(matched_cosines(sides, other), [1, 0.6])


def test_the_analyses_of_a_fit(people, tmp_path):
    rng = np.random.default_rng(0)
    h, g = rng.random((2, 12, 2)) ** 3
    loadings = np.column_stack([5 + people.score, rng.normal(4, 1, 48)])
    stack = np.einsum("ik,sk,tk->ist", loadings, h, g) + rng.normal(size=(48, 12, 12)) / 100
    fit = je.embed(directed(stack), 2).assign_coords(score=("graph", people.score))
    path = tmp_path / "regression.nc"
    je.regress(fit, "score", graphs=stack, folds=2, permutations=0, output=path)
    regression = je.open_result(path)
    assert regression.attrs["directed"] == regression.attrs["refitted"] == 1
    assert_allclose(je.predict(regression, stack[:5]).predicted, people.score[:5], atol=0.05)
    y = people.score.to_numpy() - people.score.mean()
    slopes = np.tensordot(y / (y @ y), stack, 1) * OFF
    assert_allclose(regression.vertex_score, np.linalg.norm(slopes, axis=1), atol=0.01)
    assert_allclose(regression.target_vertex_score, np.linalg.norm(slopes, axis=0), atol=0.01)
    assert 12 * regression.top_edge_row[0] + regression.top_edge_col[0] == slopes.argmax()
    assert je.interpret(regression, graphs=stack, resamples=2).stability > 0.9

    options = {"graphs": stack, "resamples": 2, "where": "score>-1", "output": tmp_path / "a.csv"}
    regions = je.interpret(fit, **options)
    assert regions.stability.min() > 0.99
    assert_allclose(
        pd.read_csv(tmp_path / "a.csv")["target_vertex_score_2"], fit.target_components[:, 1]
    )
    assert "target score" in je.info(regions, details=True)

    found = je.associate(directed(stack), "score", covariates=people, permutations=19)
    image = je.plot_association(found).axes[3].images[0].get_array()
    assert_allclose(image[image != 0], slopes[image != 0], atol=1e-3)
    image = je.plot_graphs(directed(stack)).axes[0].images[0].get_array()
    assert_allclose(image, stack.mean(axis=0), atol=1e-5)
    je.report([fit, regression], tmp_path / "report.html")
    assert "2 targets" in (tmp_path / "report.html").read_text()
