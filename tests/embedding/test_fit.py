import json

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

import jointembed as je
from jointembed.solvers.joint import elbow
from tests.embedding import naive

THREE_COMPONENTS = {
    "components": [[1] * 20, [1, -1] * 10, [1, 1, -1, -1] * 5],
    "loading_ranges": [[8, 16], [0, 2], [0, 1]],
}


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("diagonal", ["ignore", "fit"])
@pytest.mark.usefixtures("one_core")
def test_finds_planted_components_with_least_squares_loadings(sparse, diagonal, center, gaps):
    stack, truth = naive.planted()
    stack = naive.with_gaps(stack) if gaps else stack
    fit = je.embed(naive.collection(stack, sparse), 3, diagonal=diagonal, center=center)

    seen = stack - np.nanmean(stack, axis=0) if center else stack
    loadings, errors, totals = naive.least_squares(seen, fit.components.values, diagonal == "fit")
    assert fit.converged
    assert naive.worst_cosine(fit.components, truth) > 0.999
    np.testing.assert_allclose(fit.loadings, loadings, atol=1e-4)
    np.testing.assert_allclose(fit.residual, errors, atol=3e-3)
    assert fit.relative_loss == pytest.approx(errors.sum() / totals.sum(), rel=1e-4)
    weights = np.nansum(np.triu(stack, k=diagonal == "ignore"), axis=(1, 2))
    np.testing.assert_allclose(fit.total_weight, weights, atol=1e-3)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.usefixtures("one_core")
def test_greedy_is_nested_and_its_curve_is_the_loss_at_each_d(sparse, gaps):
    stack = naive.planted()[0]
    stack = naive.with_gaps(stack) if gaps else stack
    three, two = (je.embed(naive.collection(stack, sparse), d, method="greedy") for d in (3, 2))
    np.testing.assert_allclose(three.components[:, :2], two.components, atol=5e-3)
    for d in (1, 2, 3):
        _, errors, totals = naive.least_squares(stack, three.components.values[:, :d])
        loss = three.loss_curve.sel(n_components=d)
        assert loss == pytest.approx(errors.sum() / totals.sum(), rel=1e-4)


def test_every_storage_and_search_gives_the_same_fit(sparse):
    stack = naive.planted()[0]
    stack[np.abs(stack) < 0.3] = 0
    fit = je.embed(naive.collection(stack, sparse, chunk_size=11), 3, center=True)
    whole = je.embed(naive.collection(stack, chunk_size=60), 3, center=True)
    np.testing.assert_allclose(fit.components, whole.components, atol=1e-3)
    assert fit.relative_loss == pytest.approx(whole.relative_loss, rel=1e-4)


@pytest.mark.usefixtures("one_core")
def test_scaling_the_weights_scales_only_the_loadings(sparse):
    stack = naive.planted()[0]
    plain = je.embed(naive.collection(stack, sparse), 3)
    for scale in (1e-20, 1e-6, 1e6, 1e20):
        scaled = je.embed(naive.collection(stack * scale, sparse), 3)
        np.testing.assert_allclose(scaled.components, plain.components, atol=1e-3)
        np.testing.assert_allclose(scaled.loadings / scale, plain.loadings, atol=1e-2)


@pytest.mark.parametrize("m", [5, 60])
def test_exact_graphs_are_fitted_exactly(m):
    stack, truth = naive.planted(m=m, noise=0)
    fit = je.embed(stack, 3)
    assert fit.converged
    assert fit.relative_loss < 1e-6
    assert naive.worst_cosine(fit.components, truth) > 1 - 1e-6


def test_ten_overlapping_communities_in_a_few_passes():
    graphs = je.simulate_mreg(graphs=500, vertices=200, n_components=10)
    fit = je.embed(graphs, 10)
    assert naive.worst_cosine(fit.components, graphs.truth.true_components) >= 0.99
    assert fit.passes <= 10


def test_the_papers_three_components_without_self_loops():
    graphs = je.simulate_mreg(graphs=4096, **THREE_COMPONENTS)
    assert naive.worst_cosine(je.embed(graphs, 3).components, graphs.truth.true_components) >= 0.97


@pytest.mark.parametrize("method", ["joint", "greedy"])
def test_debiasing_halves_the_error(method):
    vector = np.linspace(1, 5, 20)
    graphs = je.simulate_mreg(graphs=2**17, components=[list(vector)], loading_ranges=[[1, 2]])
    plain, debiased = (
        np.linalg.norm(fit.components.values - graphs.truth.true_components.values)
        for fit in (je.embed(graphs, 1, method=method, debias=flag) for flag in (False, True))
    )
    assert debiased < plain / 2


@pytest.mark.parametrize("stored_sparse", [False, True])
def test_debiasing_removes_uneven_noise_from_several_centred_components(stored_sparse):
    stack, truth = naive.planted(m=4000, n=10, d=2, noise=0)
    noise = np.random.default_rng(1).normal(size=stack.shape)
    noise[:, :3] *= 1.5
    graphs = naive.collection(stack + naive.symmetric(noise), stored_sparse, chunk_size=1000)
    plain, debiased = (
        1 - naive.worst_cosine(je.embed(graphs, 2, center=True, debias=flag).components, truth)
        for flag in (False, True)
    )
    assert debiased < plain / 4


@pytest.mark.usefixtures("one_core")
def test_auto_finds_the_planted_number(sparse):
    fit = je.embed(naive.collection(naive.planted(d=4)[0], sparse), "auto", max_components=7)
    assert fit.sizes["component"] == 4
    assert fit.sizes["n_components"] == 7
    assert fit.loss_curve.sel(n_components=4) == pytest.approx(fit.relative_loss, rel=1e-4)


def test_auto_with_greedy_cuts_the_nested_fit():
    graphs = je.simulate_mreg(graphs=1000, self_loops=True, **THREE_COMPONENTS)
    fit = je.embed(graphs, "auto", method="greedy", diagonal="fit")
    assert fit.sizes["component"] == 3
    assert fit.loss_curve.sel(n_components=3) == pytest.approx(fit.relative_loss, rel=1e-5)


def test_a_straight_curve_has_its_elbow_at_one():
    assert elbow(np.linspace(0.99, 0.9, 10)) == 1


@pytest.mark.parametrize("stored_sparse", [False, True])
@pytest.mark.parametrize("weights", ["log", "binary", "rank"])
def test_weight_transforms(weights, stored_sparse):
    stack = np.abs(naive.planted()[0]).round(1) * (1 - np.eye(24))
    stack = naive.with_gaps(stack)
    expected = np.log1p(stack) if weights == "log" else np.sign(stack)
    if weights == "rank":
        for graph, original in zip(expected, stack, strict=True):
            edges = np.triu(original > 0)
            graph[edges] = rankdata(original[edges]) / (edges.sum() + 1)
        expected = naive.symmetric(expected)
    fit = je.embed(naive.collection(stack, stored_sparse), 1, weights=weights)
    loadings = naive.least_squares(expected, fit.components.values)[0]
    np.testing.assert_allclose(fit.loadings, loadings, rtol=1e-5)


def test_log_weights_keep_their_signs():
    stack = naive.planted()[0]
    assert stack.min() < 0
    fit = je.embed(stack, 1, weights="log")
    expected = np.sign(stack) * np.log1p(np.abs(stack))
    loadings = naive.least_squares(expected, fit.components.values)[0]
    np.testing.assert_allclose(fit.loadings, loadings, atol=1e-4)


def test_components_have_unit_length_fixed_signs_and_fixed_order():
    stack = naive.planted()[0]
    first, second = je.embed(stack, 3), je.embed(stack[::-1], 3, seed=5, restarts=2)
    np.testing.assert_allclose(np.linalg.norm(first.components, axis=0), 1)
    np.testing.assert_allclose(first.components, second.components, atol=1e-3)


def test_distances_between_features_are_distances_between_fitted_graphs():
    fit = je.embed(naive.planted()[0], 3)
    fitted = naive.model(fit.loadings.values, fit.components.values) * (1 - np.eye(24))
    np.testing.assert_allclose(pdist(fit.features), pdist(fitted.reshape(60, -1)), rtol=1e-6)


def test_workers_agree_with_this_process_and_with_themselves(client, tmp_path):
    size = {"graphs": 200, "vertices": 100, "chunk_size": 16}
    graphs = je.simulate_mreg(output=tmp_path / "graphs.zarr", client=client, **size)
    first, second = (je.embed(graphs, 3, center=True, client=client) for _ in range(2))
    here = je.embed(je.simulate_mreg(**size | {"chunk_size": 200}), 3, center=True, workers=0)
    xr.testing.assert_identical(first, second)
    np.testing.assert_allclose(first.components, here.components, atol=1e-3)
    assert first.relative_loss == pytest.approx(here.relative_loss, rel=1e-5)


def test_an_interrupted_fit_resumes_to_the_same_bits(sparse, tmp_path):
    from jointembed import progress
    from jointembed.store.collections import write_collection

    stack = naive.with_gaps(naive.planted()[0])
    graphs = write_collection(naive.collection(stack, sparse, 60), str(tmp_path / "graphs.zarr"))
    whole = je.embed(graphs, 3, center=True)
    seen = set()

    def interrupt(activity, done, total):
        if activity == f"pass {whole.passes}":
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        je.embed(graphs, 3, center=True, checkpoint=tmp_path / "steps")
    with progress.listening(lambda activity, done, total: seen.add(activity)):
        resumed = je.embed(graphs, 3, center=True, checkpoint=tmp_path / "steps")
    xr.testing.assert_identical(resumed, whole)
    assert seen - {"fitting the sketch", "sampling"} == {f"pass {whole.passes}"}


def test_stopping_early_is_reported(sparse):
    with pytest.warns(je.JointEmbedWarning, match="not converged.*--max-passes"):
        fit = je.embed(naive.collection(naive.planted(210, noise=1)[0], sparse), 3, max_passes=2)
    assert not fit.converged
    assert "not converged" in json.loads(fit.warnings)[0]


def test_a_component_on_one_vertex_is_reported():
    stack = 0.01 * naive.planted()[0]
    stack[:, 5, 5] = np.arange(60)
    with pytest.warns(je.JointEmbedWarning, match=r"single vertex: 1 \(vertex 5\)"):
        je.embed(stack, 2, diagonal="fit")


def test_a_graph_with_nothing_observed_is_reported():
    stack = naive.planted()[0]
    stack[7] = np.nan
    with pytest.warns(je.JointEmbedWarning, match="Too few pairs.* 7"):
        assert np.isfinite(je.embed(stack, 3).loadings).all()


@pytest.mark.parametrize(
    ("stack", "options", "message"),
    [
        (np.ones((4, 5, 5)), {"n_components": 6}, "too many.*-d 5"),
        (np.ones((4, 5, 5)), {"n_components": 0}, "whole number"),
        (np.ones((1, 5, 5)), {}, "at least two graphs"),
        (np.zeros((4, 5, 5)), {}, "Every graph is empty"),
        (np.full((3, 5, 5), 0.1), {"center": True}, "all the same"),
        (np.full((4, 5, 5), np.inf), {}, "infinite"),
        (np.full((4, 5, 5), 1e200), {}, "too large"),
        (naive.with_gaps(np.ones((4, 5, 5))), {"debias": True}, "missing pairs"),
        (np.ones((4, 5, 5)), {"centre": True}, "Did you mean 'center'"),
    ],
)
def test_bad_input(stack, options, message, tmp_path):
    with pytest.raises(je.InputError, match=message):
        je.embed(stack, **{"n_components": 1, **options}, output=tmp_path / "fit.zarr")
    assert not list(tmp_path.iterdir())


def test_cuda_without_a_gpu():
    import torch

    if torch.cuda.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(je.InputError, match="needs a GPU"):
        je.embed(naive.planted()[0], 3, device="cuda")
