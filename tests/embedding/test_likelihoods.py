"""`embed --loss bernoulli` and `poisson`."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
import xarray as xr
from scipy.special import expit, xlogy

import jointembed as je
from benchmarks.likelihoods import planted, worst_cosine
from jointembed import progress
from jointembed.graphs.observations import Observer
from jointembed.models import bernoulli
from jointembed.models.bernoulli import BernoulliObjective
from jointembed.models.likelihood import likelihood_terms
from jointembed.models.poisson import PoissonObjective
from jointembed.models.predictor import Predictor
from jointembed.store.collections import write_collection
from tests.embedding import naive

losses = pytest.mark.parametrize("loss", ["bernoulli", "poisson"])
directions = pytest.mark.parametrize("directed", [False, True], ids=["undirected", "directed"])


def drawn(loss, directed=False, gaps=False, **sizes):
    stack, sides = planted(loss, directed, **sizes)
    return (naive.with_gaps(stack) if gaps else stack), sides


def pairs_of(n, directed):
    return ~np.eye(n, dtype=bool) if directed else np.triu(np.ones((n, n), bool), 1)


def predictors(predictor, n, directed):
    """η (graph, row, col), written out."""
    h, g = (2**0.5 * predictor.vectors).reshape(2, n, -1) if directed else [predictor.vectors] * 2
    eta = naive.model(predictor.loadings, h, g)
    if predictor.intercepts is not None:
        effects = predictor.vertex_effects.reshape(len(eta), -1, n)
        eta += predictor.intercepts[:, None, None] + effects[:, 0, :, None] + effects[:, -1, None]
    if predictor.pair_intercepts is not None:
        eta[:, np.ones((n, n), bool) if directed else np.tri(n, dtype=bool).T] += (
            predictor.pair_intercepts
        )
    return eta


def deviances(loss, stack, means, directed):
    if loss == "poisson":
        terms = xlogy(stack, stack / means) - stack + means
    else:
        terms = -xlogy(stack, means) - xlogy(1 - stack, 1 - means)
    return 2 * np.nansum(terms[:, pairs_of(stack.shape[1], directed)], axis=1)


@losses
@directions
@pytest.mark.parametrize("engine", ["dense", "sparse", "torch"])
def test_losses_match_whole_matrices_and_gradients_finite_differences(loss, directed, engine):
    stack, rng = drawn(loss, directed, gaps=True, m=5, n=9)[0], np.random.default_rng(1)
    block = naive.collection(stack, engine == "sparse", directed=directed).source(0, 5)()
    seen = Observer(loss == "bernoulli", "cpu" if engine == "torch" else None)(block)
    terms = partial(likelihood_terms, seen)
    if loss == "bernoulli":
        objective = BernoulliObjective.of(terms, seen.totals, block.space, False, True)
        link = expit
    else:
        objective = PoissonObjective.of(terms, seen.totals, block.space, seen.has_non_edges, 2)
        link = np.asarray
    at = {k: 0.4 * rng.normal(size=v.shape) for k, v in objective.start(2, rng).items()}
    if loss == "bernoulli":
        at["pair_intercepts"] /= 30  # or their penalty would hide the rest
    means = link(predictors(objective.predictor(at), 9, directed))
    expected = deviances(loss, stack, means, directed)
    np.testing.assert_allclose(2 * objective.losses(at), expected, rtol=1e-4)
    for name, gradient in objective.evaluate(at)[1].items():
        step = 0.01 * gradient / np.linalg.norm(gradient) + 0.002 * rng.normal(size=gradient.shape)
        up, down = (objective.evaluate(at | {name: at[name] + s})[0] for s in (step, -step))
        assert np.sum(gradient * step) == pytest.approx((up - down) / 2, rel=5e-3), name


@directions
def test_sampled_non_edges_stand_for_all_that_are_not_missing(directed):
    n, rng = 150, np.random.default_rng(0)
    sizes = rng.pareto(2, n)  # with hubs, so that an even sample would not do
    stack = (rng.random((40, n, n)) < 0.02 * np.outer(sizes, sizes)) * (1 - np.eye(n))
    stack = naive.with_gaps(stack if directed else naive.symmetric(stack), 0.3)
    vectors = np.tile(np.log1p(sizes)[:, None], (1 + directed, 1))
    predictor = Predictor(vectors, np.full((40, 1), 0.5), np.full(40, -4.0))
    load = naive.collection(stack, True, directed=directed).source(0, 40)
    whole, sampled = (
        likelihood_terms(Observer(True, sampled=each)(load()), bernoulli._loss_and_slope, predictor)
        for each in (False, True)
    )
    assert (sampled.losses != whole.losses).all()
    assert sampled.losses.sum() == pytest.approx(whole.losses.sum(), rel=0.01)
    assert sampled.derivatives.loadings.sum() == pytest.approx(
        whole.derivatives.loadings.sum(), rel=0.05
    )


@losses
@directions
def test_planted_components_are_found_with_missing_pairs(loss, directed):
    stack, sides = drawn(loss, directed, gaps=True)
    fit = je.embed(je.as_graphs(stack, directed=directed), 3, loss=loss)
    assert fit.converged
    assert worst_cosine(fit, sides) > 0.98
    if loss == "poisson":
        assert min(fit["components"].min(), fit["loadings"].min()) >= 0
    again = je.project(
        fit.sortby("vertex", ascending=False), naive.collection(stack[:4], True, directed=directed)
    )
    np.testing.assert_allclose(again["loadings"], fit["loadings"][:4], atol=0.1)


@pytest.mark.parametrize("seed", [0, 15])
def test_components_whose_loadings_have_both_signs_are_all_found(seed):
    stack, sides = planted("bernoulli", False, seed=seed)
    assert worst_cosine(je.embed(stack, 3, loss="bernoulli"), sides) > 0.98


@losses
def test_dense_sparse_and_workers_agree(loss, client):
    stack = drawn(loss, m=24, n=30, d=2)[0]
    embed = partial(je.embed, n_components=2, loss=loss)
    dense = embed(stack)
    for other in (
        embed([sp.csr_array(each) for each in stack]),
        embed(naive.collection(stack, chunk_size=12), client=client),
    ):
        np.testing.assert_allclose(other["components"], dense["components"], atol=3e-3)
        assert other.relative_loss == pytest.approx(dense.relative_loss, rel=1e-3)


@pytest.mark.parametrize(
    "options",
    [{"loss": "poisson"}, {"loss": "bernoulli"}, {"loss": "bernoulli", "vertex_effects": True}],
    ids=str,
)
def test_residuals_are_the_deviances_of_the_scores(options, tmp_path):
    stack, (i, s, t) = drawn(options["loss"], True, m=8, n=20, d=1)[0], np.indices((8, 20, 20))
    je.embed(je.as_graphs(stack, directed=True), 1, output=tmp_path / "fit.zarr", **options)
    listed = xr.Dataset({"graph": ("row", i[s != t]), "source": ("row", s[s != t])})
    listed = listed.to_pandas().assign(target=t[s != t])
    means = np.full(stack.shape, 0.5)
    means[s != t] = je.score(tmp_path / "fit.zarr", listed)["score"]
    fit, deviance = xr.open_zarr(tmp_path / "fit.zarr"), partial(deviances, options["loss"], stack)
    np.testing.assert_allclose(fit["residual"], deviance(means, True), rtol=1e-3)
    densities = stack.sum(axis=(1, 2), keepdims=True) / 380
    np.testing.assert_allclose(fit["energy"], deviance(densities, True), rtol=1e-3)


@losses
def test_an_interrupted_fit_resumes(loss, tmp_path):
    stack = drawn(loss, m=12, n=30, d=1)[0]
    graphs = write_collection(naive.collection(stack, False, 12), str(tmp_path / "graphs.zarr"))
    embed, seen = partial(je.embed, graphs, 1, loss=loss), set()
    whole = embed()

    def interrupt(activity, done, total):
        if activity == f"pass {whole.passes - 1}":
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        embed(checkpoint=tmp_path / "steps")
    with progress.listening(lambda activity, done, total: seen.add(activity)):
        xr.testing.assert_identical(embed(checkpoint=tmp_path / "steps"), whole)
    assert f"pass {whole.passes}" in seen
    assert "pass 3" not in seen


def test_the_advice_on_hubs_helps():
    """Each graph is a star on one of two hubs, beside a community of its own density."""
    rng, community = np.random.default_rng(0), np.arange(40) >= 25
    chances = np.linspace(0.05, 0.6, 20)[:, None, None] * np.outer(community, community) + 0.02
    chances[::2, 0] = chances[1::2, 1] = 0.9
    stack = naive.symmetric(1.0 * (rng.random(chances.shape) < chances))
    with pytest.warns(je.JointEmbedWarning, match="single vertex.*--vertex-effects"):
        je.embed(stack, 3)
    h = je.embed(stack, 1, loss="bernoulli", vertex_effects=True)["components"].values[:, 0]
    assert np.sum(h[:2] ** 2) < 0.2
    assert np.corrcoef(h, community)[0, 1] > 0.9


def test_a_fit_says_which_graphs_it_passes_over():
    stack = naive.planted(m=20, d=1)[0]
    stack[:8] = 0.01 * naive.symmetric(np.random.default_rng(0).normal(size=(8, 24, 24)))
    with pytest.warns(je.JointEmbedWarning, match="explains under 1% of [5-8] of the 20 graphs"):
        je.embed(stack, 1)


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        (2, {"loss": "bernoulli"}, "--weights binary"),
        (-1, {"loss": "poisson"}, "--loss squared for signed"),
        (1, {"loss": "poisson", "center": True}, "'center' is for the squared loss"),
        (1, {"vertex_effects": True}, "needs 'loss = bernoulli'"),
    ],
)
def test_what_a_loss_cannot_fit_is_refused(weight, options, message):
    with pytest.raises(je.InputError, match=message):
        je.embed(np.full((3, 4, 4), weight), 1, **options)


@losses
def test_a_fit_serves_the_analyses_and_the_report(loss, cli, tmp_path):
    cli("simulate", "mreg", "--graphs", 30, "--vertices", 24, "-d", 1, "-o", "g.zarr")
    told = cli("embed", "g.zarr", "-d", 1, "--loss", loss, "-o", "fit.zarr").stdout
    assert f"{loss.capitalize()} loss" in told
    found = je.regress(tmp_path / "fit.zarr", "trait", folds=2, permutations=0)
    assert found["f_p_value"] < 0.05
    cli("report", "fit.zarr", "-o", "page.html")
    assert "Loss curve" not in (tmp_path / "page.html").read_text()
