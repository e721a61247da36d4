"""Effects that are spread thinly, how large they are, and the tables of all places."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from numpy.testing import assert_allclose

import jointembed as je
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.space import square_space
from jointembed.graphs.whitening import Whitening
from jointembed.store.results import write_result

N = 30
UPPER = np.triu_indices(N, 1)


def symmetric(rng, *shape):
    """Independent pairs, with a standard deviation of 1."""
    halves = np.triu(rng.normal(size=(*shape, N, N)), 1)
    return halves + halves.mT


def associate(graphs, permutations=199, adjust=(), **covariates):
    table = pd.DataFrame(covariates).rename_axis("graph")
    found = je.associate(graphs, "y", covariates=table, permutations=permutations, adjust=adjust)
    return found.isel(target=0)


def thin_effect(seed, size, m=100):
    rng = np.random.default_rng(seed)
    y, pattern = rng.normal(size=m), size * symmetric(rng)
    return symmetric(rng, m) + y[:, None, None] * pattern, y, pattern


def test_small_changes_in_all_pairs_are_found_by_the_global_test():
    graphs, y, _ = thin_effect(0, 0.06)
    found = associate(graphs, y=y)
    assert found.p_value <= 0.01
    assert found.test_p_value.sel(test="global") <= 0.01
    assert found.test_p_value.sel(test=["edge", "total"]).min() > 0.05


@pytest.mark.parametrize("size", [0, 0.1])
def test_the_effect_size_is_unbiased_and_its_interval_covers(size):
    estimates, truths, covered = [], [], []
    for seed in range(20):
        graphs, y, pattern = thin_effect(seed, size)
        site = np.arange(100) % 10  # ten terms take a tenth of the noise
        found = associate(graphs, permutations=99, y=y, site=site)
        moves = np.mean(pattern[UPPER] ** 2) * y.var()
        truths.append(moves / (1 + moves))
        estimates.append(float(found.mean_squared_effect))
        low, high = found.effect_size_interval.values
        covered.append(low <= truths[-1] ** 0.5 <= high)
    assert np.mean(estimates) == pytest.approx(np.mean(truths), abs=6e-4)  # noise alone adds 0.011
    assert sum(covered) >= 17
    assert high < size + 0.06


def test_missing_pairs_do_not_lower_the_effect_size():
    graphs, y, _ = thin_effect(0, 0.2)
    whole = associate(graphs, y=y)
    graphs[symmetric(np.random.default_rng(1), 100) > 0] = np.nan
    assert_allclose(associate(graphs, y=y).effect_size, whole.effect_size, rtol=0.1)


def test_noisier_counts_with_the_same_mean_are_no_finding():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    shapes = np.where(y, 2, 8)[:, None, None]
    halves = np.triu(
        np.exp(3 + 1.5 * symmetric(rng)) * rng.gamma(shapes, 1 / shapes, (80, N, N)), 1
    )
    found = associate(halves + halves.mT, y=y)
    assert found.test_p_value.sel(test="global") <= 0.01  # their logarithms do differ
    assert found.p_value > 0.05
    table = pd.DataFrame({"y": y})
    assert je.classify(halves + halves.mT, "y", covariates=table, folds=4).p_value > 0.05


def test_a_pair_may_vary_for_only_one_of_the_targets():
    graphs, _, _ = thin_effect(0, 0, m=40)
    table = pd.DataFrame({"y": np.arange(40) % 2, "sex": np.arange(40) // 20})
    graphs[:, 0, 1] = graphs[:, 1, 0] = table["sex"]
    found = je.associate(graphs, ["y", "y:sex"], covariates=table, top=1000, permutations=19)
    assert found.sizes["edge_rank"] == len(UPPER[0])
    assert found.pair_p_value.sel(target="y:sex")[0] == 1


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("diagonal", [False, True])
def test_whitened_squares_are_those_of_plain_matrices(directed, diagonal):
    rng, pairs = np.random.default_rng(0), Pairs.all(square_space(6, directed))
    values = rng.normal(size=(1, len(pairs))).astype(np.float32) * np.not_equal(*pairs.ends)
    roots = rng.normal(size=(1 + directed, 6, 9))
    covariances = roots @ roots.mT
    given = covariances.diagonal(axis1=1, axis2=2) if diagonal else covariances
    whiten = Whitening.of(given, pairs.space)
    left, right = (np.diag(w) if diagonal else w for w in (whiten.matrices[0], whiten.matrices[-1]))
    t = pairs.space.unpack(values[0])
    expected = [((left @ t @ right) ** 2).sum(), *((t @ right) ** 2).sum(axis=1)]
    expected += [*((left @ t) ** 2).sum(axis=0)] * directed
    assert_allclose(whiten.squares(pairs, values)[0], expected, rtol=1e-4)


def test_standard_errors_are_those_of_statsmodels():
    graphs, y, _ = thin_effect(1, 0.3)
    age = np.random.default_rng(2).integers(2, size=100)
    graphs[:7, 0, 1] = graphs[:7, 1, 0] = np.nan
    found = associate(graphs, adjust="age", y=y, age=age)
    design = sm.add_constant(np.column_stack([y, age]))
    for pair in (0, 1, 200):
        weights = graphs[:, found.pair_from[pair], found.pair_to[pair]]
        fit = sm.OLS(weights, design, missing="drop").fit()
        assert_allclose(found.pair_effect[pair], fit.params[1], rtol=1e-4)
        assert_allclose(found.pair_standard_error[pair], fit.bse[1], rtol=0.02)
        partial_correlation = fit.tvalues[1] / np.sqrt(fit.tvalues[1] ** 2 + fit.df_resid)
        kept = found.pair_shrunk_effect[pair] / found.pair_effect[pair]
        assert_allclose(found.pair_standardized_effect[pair], kept * partial_correlation, rtol=1e-3)


def test_a_repeated_scan_does_not_narrow_a_standard_error():
    graphs, y, _ = thin_effect(3, 0, m=40)
    once = associate(graphs, y=y).pair_standard_error.mean()
    subject = np.arange(120) % 40
    thrice = associate(graphs[subject], y=y[subject], subject=subject).pair_standard_error.mean()
    assert_allclose(thrice, once, rtol=0.05)


def test_the_strongest_edges_are_shrunk_to_the_truth():
    graphs, y, pattern = thin_effect(4, 0.08)
    found = je.associate(graphs, "y", covariates=pd.DataFrame({"y": y}), top=40).isel(target=0)
    signs = np.sign(found.edge_effect.values)
    truth = np.mean(signs * pattern[found.edge_row, found.edge_col])
    assert abs(found.edge_effect).mean() > 2 * truth
    assert_allclose(abs(found.edge_shrunk_effect).mean(), truth, rtol=0.4)


@pytest.fixture(scope="module")
def two_networks():
    """Between groups a and b, half of the pairs rise and half fall. Vertex 29 has no group."""
    rng = np.random.default_rng(5)
    y, pattern = np.arange(80) % 2, np.zeros((N, N))
    pattern[:10, 10:20] = 0.6 * (-1.0) ** np.indices((10, 10)).sum(axis=0)
    graphs = xr.DataArray(
        symmetric(rng, 80) + y[:, None, None] * (pattern + pattern.T),
        dims=("graph", "row", "col"),
        coords={"network": ("row", [*"a" * 10, *"b" * 10, *"c" * 9, None]), "y": ("graph", y)},
    )
    return je.associate(graphs, "y", permutations=199)


def test_places_whose_changes_cancel_are_named(two_networks):
    found = two_networks.isel(target=0)
    named = (found.group_p_value <= 0.05).to_series()
    assert named.index[named].tolist() == [("a", "b"), ("b", "a")]
    assert_allclose(found.group_effect_size.loc["a", "b"], 0.3 / np.sqrt(1.09), rtol=0.15)
    assert (found.vertex_q_value[:20] <= 0.05).sum() >= 17
    assert (found.vertex_p_value[20:] > 0.05).all()


def test_vertices_groups_and_edges_are_written_as_csv(two_networks, cli, tmp_path):
    found = two_networks.isel(target=0)
    write_result(two_networks, str(tmp_path / "found.zarr"))
    tables = {}
    for rows in ("vertices", "groups", "edges"):
        for _ in range(2):
            cli("table", "found.zarr", "--of", rows, "-o", f"{rows}.csv", "--overwrite")
        tables[rows] = pd.read_csv(tmp_path / f"{rows}.csv")
        assert set(tables[rows]["weights"]) == {"raw"}
    vertices = tables["vertices"].set_index("vertex").sort_index()
    assert_allclose(vertices["vertex_q_value"], found.vertex_q_value)
    assert vertices["network"][0] == "a"
    groups = tables["groups"].set_index(["row_group", "col_group"])
    assert len(groups) == 6
    assert_allclose(groups["group_sum"]["a", "b"], found.group_sum.loc["a", "b"])
    edges = tables["edges"]
    assert len(edges) == N * (N - 1) // 2
    assert (edges["pair_from"][0], edges["pair_to"][0]) == (found.edge_row[0], found.edge_col[0])
    assert_allclose(
        edges.loc[0, ["pair_shrunk_effect_low", "pair_shrunk_effect_high"]].tolist(),
        found.edge_effect_interval[0],
    )


def test_a_table_of_groups_needs_groups():
    graphs, y, _ = thin_effect(0, 0, m=20)
    with pytest.raises(je.InputError, match="have no groups"):
        je.table(associate(graphs, permutations=19, y=y), "groups")


def test_directed_groups_are_tested_in_each_direction():
    rng, y = np.random.default_rng(6), np.arange(60) % 2
    weights = rng.normal(size=(60, 12, 12))
    weights[y == 1, :6, 6:] += 0.5
    coords = {"side": ("row", [*"aaaaaabbbbbb"]), "y": ("graph", y)}
    graphs = je.as_graphs(xr.DataArray(weights, coords, ("graph", "row", "col")), directed=True)
    groups = je.table(je.associate(graphs, "y", permutations=199), "groups")
    assert len(groups) == 4
    assert groups.query("group_p_value <= 0.05")[["row_group", "col_group"]].values.tolist() == [
        ["a", "b"]
    ]
