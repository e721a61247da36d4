import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

import jointembed as je
from jointembed import progress
from jointembed.graphs.spectra import SMALL_VERTICES
from tests.embedding import naive

D = 3
METHODS = ["mase", "omnibus", "eigenmap", "pca"]


def draw(m, n):
    """Weighted graphs with a block of each kind: tight, loose and bipartite."""
    rng = np.random.default_rng(n)
    blocks = np.array([[0.8, 0.1, 0.1], [0.1, 0.05, 0.6], [0.1, 0.6, 0.05]])
    member = np.arange(n) % 3
    chances = blocks[member][:, member] * rng.uniform(0.5, 1, (m, 1, 1))
    edges = (rng.random((m, n, n)) < chances) * rng.uniform(1, 2, (m, n, n))
    return naive.symmetric(np.triu(edges, 1))


def spectral(matrix, d=D):
    values, vectors = eigsh(matrix, d)
    return vectors * np.sqrt(np.abs(values))


def mase(stack):
    shared = np.linalg.svd(np.hstack([spectral(graph) for graph in stack]), False)[0][:, :D]
    return shared.T @ stack @ shared


def omnibus(stack):
    return spectral(np.block([[(a + b) / 2 for b in stack] for a in stack]))


def eigenmap(stack):
    def embed(graph):
        degrees = graph.sum(axis=1)
        laplacian = np.eye(len(graph)) - graph / np.sqrt(np.outer(degrees, degrees))
        return np.linalg.eigh(laplacian)[1][:, :D]

    reference = embed(stack.mean(axis=0))
    return np.array([x @ orthogonal_procrustes(x, reference)[0] for x in map(embed, stack)])


def pca(stack):
    return PCA(D, svd_solver="full").fit_transform(stack.reshape(len(stack), -1))


@pytest.mark.parametrize("stored_sparse", [False, True])
@pytest.mark.parametrize(("m", "n"), [(12, 40), (4, 510)])
@pytest.mark.parametrize("direct", [mase, omnibus, eigenmap, pca])
def test_features_match_the_direct_computation(direct, m, n, stored_sparse):
    stack = draw(m, n)
    fit = je.embed(naive.collection(stack, stored_sparse, 3), D, method=direct.__name__)
    expected = direct(stack).reshape(m, -1)
    assert fit.converged
    np.testing.assert_allclose(pdist(fit.features), pdist(expected), rtol=1e-4)
    lengths = [np.linalg.norm(x, axis=1) for x in (fit.features, expected)]
    np.testing.assert_allclose(*lengths, rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_stored_fit_projects_its_own_graphs_to_their_features(method, client, tmp_path):
    stack = draw(12, 40)
    fit = je.embed(stack, D, method=method, client=client, output=tmp_path / "fit.zarr")
    projected = je.project(tmp_path / "fit.zarr", naive.collection(stack[:5], sparse=True))
    np.testing.assert_allclose(projected.features, fit.features[:5], atol=1e-4)
    assert method in je.info(tmp_path / "fit.zarr")


@pytest.mark.parametrize("method", METHODS)
def test_missing_pairs_are_never_taken_for_zeros(method):
    with pytest.raises(je.InputError, match="missing pairs"):
        je.embed(naive.with_gaps(draw(6, 10)), D, method=method)


@pytest.mark.filterwarnings("ignore:The fit had not converged")
@pytest.mark.parametrize(("method", "fewest"), [("mase", 3), ("eigenmap", 3), ("pca", 4)])
def test_max_passes_is_honoured_or_refused(method, fewest):
    stack = np.abs(naive.planted(m=8, n=SMALL_VERTICES + 1, noise=1)[0])
    with pytest.raises(je.InputError, match=f"{method} takes at least {fewest} passes"):
        je.embed(stack, 3, method=method, max_passes=fewest - 1)
    for most in (fewest + 1, fewest):
        seen = set()
        with progress.listening(lambda activity, *counts, seen=seen: seen.add(activity)):
            fit = je.embed(stack, 3, method=method, max_passes=most)
        assert fit.passes == sum(each.startswith("pass") for each in seen) <= most
    assert bool(fit.converged) == (method == "eigenmap")  # which does not iterate over passes


def test_omnibus_positions_are_by_graph_vertex_and_dimension(tmp_path):
    stack = draw(6, 15)
    je.embed(stack, D, method="omnibus", output=tmp_path / "fit.zarr")
    fit = je.open_result(tmp_path / "fit.zarr")
    assert fit.positions.dims == ("graph", "vertex", "dimension")
    assert fit.dimension.values.tolist() == [1, 2, 3]
    found, expected = fit.positions.values.reshape(-1, D), omnibus(stack)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)
    np.testing.assert_array_equal(fit.features, found.reshape(6, -1))
    np.testing.assert_allclose(je.project(fit, stack[[4]]).positions, fit.positions[[4]], atol=1e-6)


def test_omnibus_stops_at_max_passes_and_says_that_it_has_no_answer():
    with pytest.raises(je.InputError, match="omnibus needs more than 6 passes"):
        je.embed(
            naive.planted(m=4, n=SMALL_VERTICES + 1, noise=1)[0], 3, method="omnibus", max_passes=6
        )


@pytest.mark.parametrize("method", ["mase", "omnibus", "pca"])
def test_a_looser_tolerance_takes_fewer_passes(method):
    stack = naive.planted(m=20 if method == "pca" else 8, n=SMALL_VERTICES + 1, noise=1)[0]
    loose, tight = (je.embed(stack, 3, method=method, tolerance=each) for each in (0.1, 1e-6))
    assert loose.passes < tight.passes
