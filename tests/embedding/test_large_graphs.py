"""Graphs too large for a sketch, and graphs that are read in pieces."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import xarray as xr
from scipy.optimize import minimize

import jointembed as je
from jointembed.graphs.sources import DivisibleSource
from jointembed.models.least_squares import unit
from jointembed.solvers import cores, sketch, subspace
from jointembed.store import weights
from jointembed.store.collections import write_collection
from tests.embedding import naive

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture
def no_sketch(monkeypatch):
    monkeypatch.setattr(sketch, "DENSE_SKETCH_ENTRIES", 0)
    monkeypatch.setattr(sketch, "SPARSE_SKETCH_ENTRIES", 0)


def communities(counts, n, directed=False):
    """Sparse graphs with `counts` (graph, community) edges, negative where those are; the truth."""
    rng = np.random.default_rng(0)
    members = rng.random((1 + directed, counts.shape[1], n)) < 0.1
    graphs = []
    for row in counts:
        ends = [
            np.hstack([*map(rng.choice, map(np.flatnonzero, side), abs(row))])
            for side in (members[0], members[-1])
        ]
        graph = sp.coo_array((np.repeat(np.sign(row), abs(row)), ends), (n, n)).tocsr()
        graphs.append(graph if directed else graph + graph.T)
    return je.as_graphs(graphs, directed=directed), [unit(side.T * 1.0) for side in members]


@pytest.mark.parametrize("case", ["plain", "directed", "centred", "zero mean", "rare"])
def test_planted_communities_in_a_few_passes(case):
    counts = np.random.default_rng(1).integers(500, 4000, (12, 4))
    if case == "zero mean":
        counts[6:] = counts[:6] * [1, 1, -1, -1]
    if case == "rare":
        counts[:, 3] = 2000 * (np.arange(12) == 5)
    graphs, truth = communities(counts, 1500, directed=case == "directed")
    fit = je.embed(graphs, 4, center=case == "centred")
    assert fit.converged
    assert fit.passes <= 25
    assert naive.worst_cosine(fit.components, truth[0]) > 0.95
    assert naive.worst_cosine(fit.get("target_components", fit.components), truth[-1]) > 0.95


@pytest.mark.usefixtures("no_sketch")
@pytest.mark.parametrize("directed", [False, True])
def test_imputed_self_loops_leave_exact_graphs_exact(directed):
    """Most of the 400 vertices have little leverage, and their self-loops stay in the cores."""
    stack, *truth = (naive.planted_directed if directed else naive.planted)(5, 400, 2, noise=0)
    fit = je.embed(je.as_graphs(stack, directed=directed), 2)
    assert naive.worst_cosine(fit.components, truth[0]) > 1 - 1e-7


@pytest.mark.usefixtures("no_sketch")
def test_scipy_cannot_improve_on_a_fit_to_mixes_of_cores(monkeypatch):
    monkeypatch.setattr(subspace, "_MOST_CORES", 0)
    monkeypatch.setattr(cores, "_BATCH_ENTRIES", 3000)
    stack = naive.with_gaps(naive.planted(m=30, n=30, d=1, noise=0.3)[0])
    fit = je.embed(naive.collection(stack, sparse=True, chunk_size=20), 1)
    seen = ~np.isnan(stack) & ~np.eye(30, dtype=bool)
    known = np.where(seen, stack, 0)

    def loss(h):
        explained = (h @ known @ h) ** 2 / (h**2 @ seen @ h**2)
        return 1 - explained.sum() / (known**2).sum()

    assert minimize(loss, fit.components.values[:, 0]).fun > fit.relative_loss * (1 - 1e-5)


@pytest.fixture
def stored(tmp_path, monkeypatch, no_sketch):
    """Each graph has 300 edges, in pieces of 128. Also the same graphs as an array."""
    monkeypatch.setattr(weights, "_EDGES_IN_CHUNK", 128)
    stack = naive.planted(m=5, d=2)[0]
    graphs = write_collection(naive.collection(stack, True, 2), str(tmp_path / "graphs.zarr"))
    return graphs, stack


def only_in_pieces(graphs):
    """The same graphs, of which none can be loaded whole."""

    def refuse(start, stop):
        raise AssertionError("a whole block was asked for")

    return replace(graphs, source=DivisibleSource(refuse, graphs.source.pieces))


@pytest.mark.parametrize("method", ["joint", "greedy"])
def test_a_fit_needs_only_pieces(stored, method):
    graphs, stack = stored
    order = [4, 0, 1, 3]
    fit = je.embed(only_in_pieces(graphs).take(order), "auto", max_components=4, method=method)
    loadings, _, totals = naive.least_squares(stack[order], fit.components.values)
    np.testing.assert_allclose(fit.loadings, loadings, atol=1e-4)
    np.testing.assert_allclose(fit.energy, totals, rtol=1e-5)
    whole = je.embed(stack[order], "auto", max_components=4, method=method)
    assert fit.relative_loss == pytest.approx(whole.relative_loss, rel=1e-4)


def test_workers_fit_and_project_pieces(stored, client):
    graphs, stack = stored
    assert max(len(load().weights) for load in graphs.source.pieces(0, 5)) == 128
    fit = je.embed(only_in_pieces(graphs), 2, client=client)
    whole = je.embed(stack, 2)
    np.testing.assert_allclose(fit.components, whole.components, atol=1e-3)
    projected = je.project(fit, only_in_pieces(graphs), client=client)
    xr.testing.assert_allclose(projected.loadings, fit.loadings, atol=1e-4)


@pytest.mark.parametrize("options", [{"center": True}, {"weights": "rank"}])
def test_what_needs_whole_graphs_gets_them(stored, options):
    graphs, stack = stored
    fit = je.embed(graphs, 1, **options)
    np.testing.assert_allclose(fit.loadings, je.project(fit, stack).loadings, atol=1e-4)


def test_pieces_outlive_an_append(stored, tmp_path):
    graphs, stack = stored
    loads = graphs.source.pieces(3, 5)
    before = [load() for load in loads]
    np.save(tmp_path / "more.npy", stack[:1] + 1)
    je.import_graphs(tmp_path / "more.npy", output=graphs.path, append=True)
    for load, block in zip(loads, before, strict=True):
        np.testing.assert_array_equal(load().to_array(), block.to_array())
