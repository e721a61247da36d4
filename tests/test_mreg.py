import numpy as np
import pytest

import jointembed as je


@pytest.mark.parametrize("self_loops", [False, True])
def test_edges_follow_the_stored_truth(self_loops):
    graphs = je.simulate_mreg(graphs=20_000, vertices=12, self_loops=self_loops)
    h, loadings = graphs.truth.true_components.values, graphs.truth.true_loadings.values
    expected = np.einsum("k,sk,tk->st", loadings.mean(axis=0), h, h)
    if not self_loops:
        np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(graphs.to_xarray().mean("graph"), expected, atol=0.012)


def test_a_graph_depends_only_on_the_seed_and_its_number(client, tmp_path):
    je.simulate_mreg(graphs=30, vertices=40, chunk_size=4, output=tmp_path / "g", client=client)
    stored = je.open_graphs(tmp_path / "g")
    fewer = je.simulate_mreg(graphs=10, vertices=40)
    other = je.simulate_mreg(graphs=10, vertices=40, seed=1)
    np.testing.assert_array_equal(stored.to_xarray()[:10], fewer.to_xarray())
    np.testing.assert_array_equal(stored.truth.true_loadings[:10], fewer.truth.true_loadings)
    assert (other.to_xarray().values != fewer.to_xarray().values).any()
    assert len(np.unique(stored.to_xarray().values, axis=0)) == 30


def test_shapes_that_disagree_are_refused():
    with pytest.raises(je.InputError, match="'loading_ranges' must hold 2 lists of 2"):
        je.simulate_mreg(components="[[1, 2, 3], [1, 0, 1]]", loading_ranges="[[0, 1]]")
