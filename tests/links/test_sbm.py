import numpy as np
import pytest

import jointembed as je
from jointembed.simulate.sampling import draw_sparse


def true_matrix(graphs):
    group = graphs.truth.true_group.values
    return graphs.truth.true_probabilities.values[np.ix_(group, group)] * (1 - np.eye(len(group)))


def test_overlapping_probabilities_follow_the_definition():
    graphs = je.simulate_overlapping_sbm(vertices=40, blocks=5)
    primary = [v // 8 for v in range(40)]
    secondary = [(v // 8 + (-1 if v % 8 <= 4 else 1)) % 5 for v in range(40)]

    def probability(u, v):
        if primary[u] == primary[v]:
            return 1 - 0.4 * 0.7 if secondary[u] == secondary[v] else 0.6
        return 0.3 if secondary[u] == primary[v] or secondary[v] == primary[u] else 0.1

    expected = [[probability(u, v) * (u != v) for v in range(40)] for u in range(40)]
    np.testing.assert_allclose(true_matrix(graphs), expected)
    assert graphs.vertices.to_dict("list") == {"block": primary, "secondary_block": secondary}


@pytest.mark.parametrize("simulate", [je.simulate_sbm, je.simulate_overlapping_sbm])
def test_both_samplers_follow_the_stored_truth(simulate):
    graphs = simulate(graphs=2000, vertices=14, blocks=4)  # blocks of 4, 3, 4 and 3
    probabilities = graphs.truth.true_probabilities.values
    sizes = np.bincount(graphs.truth.true_group, minlength=len(probabilities))
    sparse = draw_sparse(sizes, probabilities, 0, 0, 2000).to_dense().to_array()
    for matrices in (graphs.to_xarray().values, sparse):
        np.testing.assert_allclose(matrices.mean(axis=0), true_matrix(graphs), atol=0.04)


@pytest.mark.parametrize("model", [{"vertices": 30}, {"vertices": 600, "within": 0.02}])
def test_a_graph_depends_only_on_the_seed_and_its_number(model, client, tmp_path):
    je.simulate_sbm(graphs=7, chunk_size=2, output=tmp_path / "g", client=client, **model)
    stored, fewer = je.open_graphs(tmp_path / "g"), je.simulate_sbm(graphs=5, **model)
    matrices = stored.to_xarray().values
    np.testing.assert_array_equal(matrices[:5], fewer.to_xarray())
    np.testing.assert_array_equal(true_matrix(stored), true_matrix(fewer))
    assert len({matrix.tobytes() for matrix in matrices}) == 7
    assert (je.simulate_sbm(graphs=1, seed=1, **model).to_xarray().values != matrices[0]).any()


def test_a_million_vertices_are_drawn_without_visiting_their_pairs():
    graphs = je.simulate_sbm(graphs=1, vertices=10**6, blocks=100, within=2e-5, between=1e-7)
    drawn = graphs.source(0, 1)()
    block = graphs.vertices["block"].to_numpy()
    inside = (block[drawn.rows] == block[drawn.cols]).sum()
    assert inside == pytest.approx(100 * 10**4 * (10**4 - 1) / 2 * 2e-5, rel=0.02)
    assert len(drawn.rows) - inside == pytest.approx(4950 * 10**8 * 1e-7, rel=0.02)


@pytest.mark.parametrize(("within", "edges"), [(0, 0), (1e-300, 0), (1, 300)])
def test_certain_and_impossible_edges(within, edges):
    graphs = je.simulate_sbm(graphs=1, vertices=600, blocks=300, within=within, between=0)
    assert graphs.to_xarray().sum() == 2 * edges


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": 1.5}, "'within' cannot be 1.5"),
        ({"vertices": 3}, "4 blocks are too many for 3 vertices"),
        ({"vertices": 10**6}, "Lower the probabilities"),
    ],
)
def test_impossible_models_are_refused(options, message):
    with pytest.raises(je.InputError, match=message):
        je.simulate_sbm(**options)
