"""The solvers on graphs whose rows and columns are different vertices, and differ in number."""

import numpy as np
import pytest
from scipy.special import expit

from jointembed.features.embedding import EmbeddingMap
from jointembed.features.settings import EmbedSettings
from jointembed.graphs import Graphs, unnamed
from jointembed.graphs.blocks import DenseBlock
from jointembed.graphs.space import BipartiteSpace
from tests.embedding import naive

pytestmark = pytest.mark.usefixtures("one_core")


def bipartite_graphs(stack, sparse):
    """The matrices (graph, row, col) as a collection in memory."""
    space = BipartiteSpace(*stack.shape[1:])
    table = stack.reshape(len(stack), -1).astype(np.float32)

    def source(start, stop):
        def load():
            block = DenseBlock(table[start:stop].copy(), space)
            return block.to_sparse() if sparse else block

        return load

    return Graphs(
        source,
        space,
        covariates=unnamed(len(stack), "graph"),
        vertices=unnamed(space.n_vertices, "vertex"),
        chunk_size=12,
        n_edges=np.count_nonzero(table) if sparse else None,
    )


def sides_of(model):
    """h and g, which the components hold one above the other."""
    return np.split(model.components, [model.space.n_rows])


def planted(shape, missing=False, n_graphs=24):
    """Noisy graphs with two components, and the unit vectors of their rows and columns."""
    rng = np.random.default_rng(0)
    h, g = (np.linalg.qr(rng.standard_normal((n, 2))).Q for n in shape)
    loadings = rng.normal([10, 0], [8, 5], (n_graphs, 2))
    stack = naive.model(loadings, h, g) + 0.02 * rng.standard_normal((n_graphs, *shape))
    if missing:
        stack[rng.random(stack.shape) < 0.1] = np.nan
    return stack, h, g


# A side of 5 vertices is shorter than the subspace solver's basis of the other side.
@pytest.mark.parametrize("shape", [(40, 25), (5, 60)], ids=str)
@pytest.mark.parametrize("case", ["plain", "missing", "centred", "missing and centred"])
def test_least_squares_recovers_planted_components(case, shape, sparse):
    stack, h, g = planted(shape, missing="missing" in case)
    graphs = bipartite_graphs(stack, sparse)
    fitted = EmbeddingMap(EmbedSettings(n_components=2, center="centred" in case)).fit(graphs)
    model, embedding = fitted.model, fitted.record.embedding
    assert fitted.record.converged
    assert naive.worst_cosine(sides_of(model)[0], h) > 0.995
    assert naive.worst_cosine(sides_of(model)[1], g) > 0.995

    # Every entry is in the loss, even those whose row and column have the same number.
    if "centred" in case:
        stack = stack - np.nanmean(stack, axis=0)
    design = naive.model(np.eye(2), sides_of(model)[0], sides_of(model)[1])
    for matrix, loadings in zip(stack, embedding.loadings, strict=True):
        known = ~np.isnan(matrix)
        expected = np.linalg.lstsq(design[:, known].T, matrix[known])[0]
        np.testing.assert_allclose(loadings, expected, atol=1e-3)
    np.testing.assert_allclose(fitted.transform(graphs).loadings, embedding.loadings, atol=1e-3)


@pytest.mark.parametrize("method", ["joint", "greedy"])
def test_the_elbow_is_at_the_planted_number(method, sparse):
    stack, h, _ = planted((12, 30))
    settings = EmbedSettings(n_components="auto", method=method)
    model = EmbeddingMap(settings).fit(bipartite_graphs(stack, sparse)).model
    assert model.n_components == 2
    assert naive.worst_cosine(sides_of(model)[0], h) > 0.99


@pytest.mark.parametrize("stored_sparse", [False, True])
@pytest.mark.parametrize("loss", ["bernoulli", "poisson"])
def test_likelihoods_recover_planted_components(loss, stored_sparse):
    rng = np.random.default_rng(0)
    if loss == "bernoulli":
        h, g = rng.standard_normal((50, 2)), rng.standard_normal((30, 2))
        stack = rng.random((40, 50, 30)) < expit(naive.model(rng.normal(size=(40, 2)), h, g))
    else:
        h, g = rng.gamma(0.5, size=(50, 2)), rng.gamma(0.5, size=(30, 2))
        stack = rng.poisson(naive.model(rng.gamma(2, size=(40, 2)), h, g))
    settings = EmbedSettings(n_components=2, loss=loss)
    model = EmbeddingMap(settings).fit(bipartite_graphs(stack, stored_sparse)).model
    assert naive.worst_cosine(sides_of(model)[0], h / np.linalg.norm(h, axis=0)) > 0.98
    assert naive.worst_cosine(sides_of(model)[1], g / np.linalg.norm(g, axis=0)) > 0.98
