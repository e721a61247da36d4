import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from jointembed.simulate.sampling import draw_sparse

MODEL = {"components": [[1, 1, 0, 0]], "target_components": [[0, 3, 0, 4]], "directed": True}


@pytest.mark.parametrize(("edges", "loading"), [("binary", 1), ("poisson", 10)])
def test_mreg_has_its_mean_whatever_the_chunks(edges, loading):
    options = MODEL | {"graphs": 2000, "edges": edges, "class_loadings": [[loading]]}
    graphs = je.simulate_mreg(**options)
    stack, mean = graphs.to_xarray().values, np.zeros((4, 4))
    mean[[0, 0, 1], [1, 3, 3]] = np.array([0.6, 0.8, 0.8]) * loading / np.sqrt(2)
    assert_allclose(stack.mean(axis=0), mean, rtol=0.08)
    assert_allclose(stack.var(axis=0), mean if edges == "poisson" else mean * (1 - mean), rtol=0.12)
    assert_allclose(graphs.truth["true_target_components"][:, 0], [0, 0.6, 0, 0.8])
    assert_array_equal(je.simulate_mreg(**options, chunk_size=700).to_xarray(), stack)
    assert json.loads(graphs.attrs["simulation"])["edges"] == edges


def test_refusals():
    with pytest.raises(je.InputError, match="Add --directed"):
        je.simulate_mreg(**MODEL | {"directed": False})
    with pytest.raises(je.InputError, match="Lower the loadings"):
        je.simulate_mreg(**MODEL, edges="poisson", class_loadings=[[1e30]])


@pytest.mark.parametrize("simulate", [je.simulate_sbm, je.simulate_overlapping_sbm])
def test_the_two_directions_are_drawn_independently(simulate):
    graphs = simulate(graphs=1000, vertices=9, blocks=3, directed=True)
    group, table = graphs.truth["true_group"].values, graphs.truth["true_probabilities"].values
    chances = table[np.ix_(group, group)] * (1 - np.eye(9))
    sizes = np.bincount(group, minlength=len(table))
    sparse = draw_sparse(sizes, table, 0, 0, 1000, directed=True).to_array()
    for stack in (graphs.to_xarray().values, sparse):
        assert_allclose(stack.mean(axis=0), chances, atol=0.06)
        assert_allclose((stack * stack.mT).mean(axis=0), chances**2, atol=0.06)


def test_a_job_sweeps_over_directed_graphs(tmp_path):
    (tmp_path / "job.toml").write_text(
        "report = false\n"
        '[simulate]\nvertices = 16\nn_components = 2\ndirected = true\nedges = "poisson"\n'
        "loading_ranges = [[5, 40], [5, 40]]\n[embed]\nn_components = 2\n"
        "[sweep]\nsimulate.graphs = [10, 160]\n"
    )
    je.submit(tmp_path / "job.toml", output=tmp_path / "out")
    few, many = je.open_result(tmp_path / "out/sweep.zarr")["component_error"].values.ravel()
    assert many < min(few, 0.1)
