"""Fits that start from a sample, and the folds that share their passes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import pdist

import jointembed as je
from jointembed import progress
from jointembed.features.embedding import EmbeddingMap, solver_options
from jointembed.features.settings import EmbedSettings
from jointembed.graphs.passes import NO_CHECKPOINT
from jointembed.solvers import folds, sample_start
from jointembed.store.checkpoints import FolderCheckpoint
from jointembed.store.collections import write_collection
from tests.embedding import naive

M = 900
SETTINGS = EmbedSettings.build({"n_components": 3})
FOLDS = np.random.default_rng(0).permutation(M) % 5
UNSAMPLED = np.setdiff1d(np.arange(M), sample_start.sample(M, solver_options(SETTINGS)))


@pytest.fixture(scope="module")
def stack():
    return naive.planted(M, noise=0.2)[0]


def by_fold(graphs, checkpoint=NO_CHECKPOINT):
    found = EmbeddingMap(SETTINGS).without_each_fold(je.as_graphs(graphs), FOLDS, checkpoint)
    return [each and each["features"] for each in found]


@pytest.mark.parametrize("kind", ["dense", "sparse", "directed", "missing"])
def test_a_sample_leads_to_the_same_optimum_in_fewer_passes(kind, stack, monkeypatch):
    if kind == "directed":
        graphs = je.as_graphs(naive.planted_directed(M, noise=0.2)[0], directed=True)
    else:
        values = naive.with_gaps(stack) if kind == "missing" else stack
        graphs = naive.collection(values, kind == "sparse", 300)
    fit = je.embed(graphs, 3)
    monkeypatch.setattr(sample_start, "_LARGEST_SHARE", 0)
    careful = je.embed(graphs, 3, tolerance=1e-7)
    assert fit.converged
    assert fit.passes < careful.passes if kind == "missing" else fit.passes == 2
    assert fit.relative_loss == pytest.approx(careful.relative_loss, rel=2e-5)
    np.testing.assert_allclose(fit.loadings, je.project(fit, graphs).loadings, atol=1e-4)


def test_the_graphs_are_read_little_more_than_twice(stack):
    graphs, reads = naive.collection(stack, False, 100), Counter()

    def source(start, stop):
        return lambda: reads.update(range(start, stop)) or graphs.source(start, stop)()

    EmbeddingMap(SETTINGS).fit(
        replace(graphs, source=source).on(replace(graphs.runner, memory=2**18))
    )
    assert {reads[at] for at in UNSAMPLED} == {2}
    assert reads.total() < 2.2 * M


def test_the_sample_does_not_depend_on_chunks_or_workers(stack, client):
    here = je.embed(naive.collection(stack, False, 900), 3)
    there = je.embed(naive.collection(stack, False, 70), 3, client=client)
    np.testing.assert_allclose(there.components, here.components, atol=1e-4)


@pytest.mark.parametrize("count", [2, 30])
def test_a_component_that_the_sample_lacks_is_found(count):
    """It is on vertices of its own and not in the mean, so no later round would stumble on it."""
    stack, rare = np.zeros((M, 28, 28)), np.repeat([0, 0.5], [24, 4])[:, None]
    stack[:, :24, :24] = naive.planted(M, noise=0.2)[0]
    stack[UNSAMPLED[:count]] += naive.model(np.resize([400, -400], (count, 1)) / count**0.5, rare)
    assert naive.worst_cosine(je.embed(stack, 4).components, rare) > 0.99


@pytest.mark.parametrize(("m", "gaps"), [(400, False), (400, True), (M, False)])
def test_a_strong_component_of_few_graphs_replaces_the_weakest(m, gaps):
    stack, rare = np.zeros((m, 28, 28)), np.repeat([0, 0.5], [24, 4])[:, None]
    stack[:, :24, :24], truth = naive.planted(m, noise=0.2)
    stack[[1, 70, 71, 200]] += naive.model(np.array([[1], [-1], [1], [-1]]) * 7 * m**0.5, rare)
    best = np.hstack([np.pad(truth[:, :2], [(0, 4), (0, 0)]), rare])
    stack = naive.with_gaps(stack, 0.02) if gaps else stack
    _, errors, squares = naive.least_squares(stack, best)
    assert je.embed(stack, 3).relative_loss < errors.sum() / squares.sum()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_folds_on_very_different_scales_are_fitted_on_their_own(stack):
    scales = np.where(FOLDS == 0, 1e20, 1e-20)[:, None, None]
    assert all(each is None or np.isfinite(each).all() for each in by_fold(stack * scales))


def test_a_sample_of_empty_graphs_does_no_harm(stack):
    fewer = np.zeros_like(stack)
    fewer[UNSAMPLED] = stack[UNSAMPLED]
    expected = je.embed(stack[UNSAMPLED], 3).relative_loss
    assert je.embed(fewer, 3).relative_loss == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("together", [5, 2])
def test_each_fold_gets_the_fit_that_it_would_get_alone(together, stack, monkeypatch):
    monkeypatch.setattr(folds, "sketches_that_fit", lambda *arguments: together)
    for fold, features in enumerate(by_fold(stack)):
        alone = je.project(je.embed(stack[fold != FOLDS], 3), stack).features
        np.testing.assert_allclose(pdist(features[::9]), pdist(alone[::9]), atol=0.02)


@pytest.mark.parametrize("fold", [0, 3])
def test_held_out_graphs_change_nothing_in_their_folds_fit(fold, stack):
    changed, training = stack.copy(), fold != FOLDS
    changed[~training] = naive.planted(M, noise=0.2, seed=1)[0][~training]
    before, after = by_fold(stack)[fold], by_fold(changed)[fold]
    np.testing.assert_allclose(after[training], before[training], atol=1e-5)
    assert np.abs(after - before)[~training].mean() > 1


def test_shared_passes_resume_without_reading(stack, tmp_path, client):
    from jointembed.cluster.dask_runner import DaskRunner

    graphs = write_collection(naive.collection(stack, False, 300), str(tmp_path / "graphs.zarr"))
    checkpoint, seen = FolderCheckpoint(str(tmp_path / "steps")), []
    first = by_fold(graphs.on(DaskRunner(client)), checkpoint)
    with progress.listening(lambda activity, done, total: seen.append(activity)):
        again = by_fold(graphs, checkpoint)
    np.testing.assert_array_equal(again, first)
    assert not [activity for activity in seen if activity.startswith("pass")]


@pytest.mark.parametrize("gaps", [False, True])
def test_regress_predicts_as_it_does_from_separate_fits(gaps, stack, monkeypatch):
    graphs = naive.with_gaps(stack[:, :8, :8]) if gaps else stack
    fit = je.embed(graphs, 3)
    trait = fit.loadings[:, 1] + np.random.default_rng(0).normal(size=M)
    fit = fit.assign_coords(trait=("graph", trait.values))
    options = {"graphs": graphs, "folds": 3, "permutations": 29}
    shared = je.regress(fit, "trait", **options)
    monkeypatch.setattr(folds, "sketches_that_fit", lambda *arguments: 1)
    xr.testing.assert_allclose(shared, je.regress(fit, "trait", **options), atol=0.01, rtol=0.01)
