import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import statsmodels.api as sm
import xarray as xr
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom
from statsmodels.stats.multitest import multipletests

import jointembed as je
from jointembed.analyses.associate import combination
from jointembed.design import flips
from jointembed.graphs import whitening

UPPER = np.triu_indices(14, 1)


def associate(graphs, target, people, **options):
    found = je.associate(graphs, target, covariates=people, **{"permutations": 199, **options})
    return found.isel(target=0) if isinstance(target, str) else found


def with_effect(graphs, marks, rows, cols, size):
    pattern = np.zeros(graphs.shape[1:])
    pattern[rows, cols] = pattern[cols, rows] = size
    np.fill_diagonal(pattern, 0)
    return graphs + np.multiply.outer(np.asarray(marks, float), pattern)


def naive_statistics(graphs, y, covariates, signs=1):
    """The method as the manual gives it, on whole matrices in double precision."""

    def standardized(table):
        variances = (table**2).mean(axis=0)
        return 1 / np.sqrt(variances + variances.mean() / 100)

    def matrices(table):
        squares = np.zeros((len(table), 14, 14))
        squares[:, *UPPER] = table
        return squares + squares.mT

    design = sm.add_constant(covariates)
    left = graphs[:, *UPPER] - design @ np.linalg.lstsq(design, graphs[:, *UPPER])[0]
    first = matrices(left * standardized(left))
    by_rows = (first.sum(axis=2) ** 2).sum(axis=1) / 13 - (first.sum(axis=(1, 2)) / 2) ** 2 / 91
    lengths = np.sqrt((first**2).sum(axis=(1, 2)) / 2 - by_rows)[:, None]
    left /= lengths
    z = matrices(left * standardized(left))
    weighted = design / lengths
    leaves = np.eye(len(y)) - weighted @ np.linalg.pinv(weighted)
    unflipped = leaves @ (y / lengths[:, 0])
    y = leaves @ (signs * unflipped)
    y /= np.linalg.norm(y)

    def noise(y):
        """What the graphs' own squares add to the sum of T², with leverage allowed for."""
        squares = (np.tensordot(leaves, z, 1) ** 2).sum(axis=(1, 2))
        return y**2 @ squares / (y**2 @ leaves.diagonal())

    t = np.tensordot(y, z, 1)
    values, vectors = np.linalg.eigh((z @ z).mean(axis=0))
    w = vectors / np.sqrt(values + values.mean() / 100) @ vectors.T
    whitening_keeps = y**2 @ ((w @ z @ w) ** 2).sum(axis=(1, 2)) / (y**2 @ (z**2).sum(axis=(1, 2)))
    tests = {"global": (t**2).sum() / noise(y)}
    tests["whitened"] = ((w @ t @ w) ** 2).sum() / noise(y) / whitening_keeps
    t *= np.sqrt((z**2).sum() / len(z) / noise(unflipped / np.linalg.norm(unflipped)))
    values, vectors = np.linalg.eigh(w @ t @ w)
    h = np.linalg.solve(w, vectors[:, np.abs(values).argmax()])
    labels = connected_components(np.abs(t) > 3)[1]
    tests |= {
        "component": np.abs(values).max(),
        "edge": np.abs(t).max(),
        "cluster": np.bincount(labels, (np.abs(t) > 3).sum(axis=1)).max() / 2,
        "total": abs(t.sum()) / 2,
    }
    return pd.Series(tests), h / np.linalg.norm(h), t[UPPER]


def test_the_statistics_are_those_of_plain_matrices(noise, people):
    graphs = with_effect(noise, people.score + people.age / 9, *np.indices((5, 5)), 1.2)
    found = associate(graphs, "score", people, adjust="age", numbers="age")
    tests, component, t = naive_statistics(graphs, people.score.values, people.age.values)
    assert tests["cluster"] > 2
    assert_allclose(found.test_statistic.sel(test=tests.index), tests, rtol=1e-3)
    assert_allclose(abs(found.component.values @ component), 1, atol=1e-4)
    assert_allclose(found.pair_statistic, abs(t), atol=1e-3)


def test_each_p_value_is_a_share_of_the_same_flips(noise, people):
    y, ones = people.age.values, np.ones((60, 1))
    drawn = flips.Flips(np.arange(60), ones, None, seed=3).signs(range(40))
    tests, _, edges = zip(
        *(naive_statistics(noise, y, ones, signs) for signs in drawn), strict=True
    )
    null, edges = pd.DataFrame(tests), np.abs(edges)
    found = associate(noise, "age", people, permutations=39, seed=3)
    assert_allclose(found.test_p_value.sel(test=null.columns), (null >= null.loc[0]).mean())
    assert_allclose(found.pair_p_value, (edges.max(axis=1) >= edges[0, :, None]).mean(axis=1))
    pooled = (edges.ravel() >= edges[0, :, None]).mean(axis=1)
    assert_allclose(found.pair_q_value, multipletests(pooled, method="fdr_bh")[1], atol=0.03)


def test_a_clear_finding_of_one_test_outweighs_chance_in_those_with_larger_shares():
    nulls = np.random.default_rng(0).gumbel(size=(1, 100, len(combination.TESTS)))
    nulls[0, 0] = 0
    assert combination.significance(nulls, list(combination.TESTS)).p_value > 0.5
    nulls[0, 0, -1] = 20
    assert combination.significance(nulls, list(combination.TESTS)).p_value == 0.01


def test_a_test_that_is_left_out_keeps_its_own_p_value_and_decides_nothing():
    nulls = np.random.default_rng(0).gumbel(size=(1, 100, len(combination.TESTS)))
    nulls[0, 0] = [20 if name == "whitened" else 0 for name in combination.TESTS]
    found = combination.significance(nulls, list(combination.TESTS), left_out=["whitened"])
    assert found.test_p_value.sel(test="whitened") == 0.01
    assert found.p_value > 0.5


def test_effects_are_slopes_in_the_weights_own_units(noise, people):
    graphs = 1000 * with_effect(noise, people.score, 2, 9, 2)
    found = associate(graphs, "score", people, adjust=["age", "wing"], numbers="age", top=91)
    design = np.column_stack([people.score, np.ones(60), people.age, people.wing == "south"])
    slopes = np.linalg.lstsq(design, graphs.reshape(60, -1))[0][0].reshape(14, 14)
    assert (found.edge_row[0], found.edge_col[0]) == (2, 9)
    assert_allclose(found.edge_effect, slopes[found.edge_row, found.edge_col], atol=1e-2)
    assert_allclose(found.vertex_effect, slopes.sum(axis=1), atol=1e-1)
    assert_allclose(found.total_effect, slopes.sum() / 2, atol=1)


def test_sums_by_group(noise, people):
    graphs = je.simulate_sbm(graphs=60, vertices=14, blocks=2)
    stack, block = graphs.to_xarray().values, graphs.vertices["block"].to_numpy()
    found, treated = associate(graphs, "arm", people, by="block"), people.arm == "treated"
    difference = stack[treated].mean(axis=0) - stack[~treated].mean(axis=0)
    first = block == block[0]
    assert found.contrast == "treated minus control"
    assert_allclose(found.group_sum[0, 1], difference[np.ix_(first, ~first)].sum(), atol=1e-5)
    assert_allclose(found.group_mean[0, 0], difference[np.ix_(first, first)].sum() / 42, atol=1e-6)
    assert "group_sum" not in associate(noise, "arm", people)


def test_each_kind_of_effect_is_found_and_named(noise, people):
    treated = people.arm == "treated"
    clique = associate(with_effect(noise, treated, *np.indices((5, 5)), 2), "arm", people)
    assert set(np.argsort(-abs(clique.component.values))[:5]) == set(range(5))
    assert set(np.flatnonzero(clique.vertex_cluster == 1)) >= set(range(5))
    assert clique.cluster_p_value[0] < 0.05
    hub = associate(with_effect(noise, treated, 7, np.arange(14), 1.2), "arm", people)
    assert np.flatnonzero(hub.vertex_p_value <= 0.05).tolist() == [7]
    assert "The pairs change at 1 vertex family-wise" in je.info(hub)
    edge = associate(with_effect(noise, treated, 3, 11, 3), "arm", people)
    assert (edge.edge_p_value <= 0.05).sum() == 1
    assert "changes at 1 edge family-wise, led by vertex 3 – vertex 11." in je.info(edge)
    assert max(clique.p_value, hub.p_value, edge.p_value) <= 0.02
    assert je.info(associate(noise, "arm", people)).startswith("No association with arm was found")


def test_many_classes_name_the_one_that_stands_out(noise, people):
    graphs = with_effect(
        with_effect(noise, people.strain == "b", 0, 1, 4), people.strain == "c", 5, 6, -3
    )
    found = associate(graphs, "strain", people)
    assert found.edge_contrast[:2].values.tolist() == ["b minus the rest", "c minus the rest"]
    by_strain = pd.Series(graphs[:, 5, 6]).groupby(people.strain == "c").mean()
    assert_allclose(found.edge_effect[1], by_strain[True] - by_strain[False], rtol=1e-5)
    renamed = people.assign(strain=people.strain.map({"a": "z", "b": "x", "c": "y"}))
    assert_allclose(associate(graphs, "strain", renamed).test_p_value, found.test_p_value)


def test_several_targets_share_their_flips(noise, people):
    people = people.assign(copy=2 * people.score)
    graphs = with_effect(noise, people.score, 3, 11, 0.8)
    alone = float(associate(graphs, "score", people).p_value)
    twins = associate(graphs, ["score", "copy"], people)
    assert twins.p_value.values.tolist() == twins.family_p_value.values.tolist() == [alone] * 2
    family = associate(graphs, ["age", "score", "strain"], people)
    assert family.p_value.sel(target="score") == alone
    assert (family.family_p_value > family.p_value).any()
    assert (family.family_p_value >= family.p_value).all()


@pytest.mark.parametrize("most_vertices", [1000, 5])
def test_storage_workers_and_batches_change_nothing(
    noise, people, tmp_path, client, monkeypatch, most_vertices
):
    monkeypatch.setattr(whitening, "MOST_VERTICES", most_vertices)
    graphs = with_effect(noise, people.score, 3, 11, 1) * (noise > 5.5)
    graphs[:, 8:, :8] = graphs[:, :8, 8:] = graphs[:, :3] = graphs[:, :, :3] = 0
    graphs[:20, 9, 10] = graphs[:20, 10, 9] = np.nan
    np.save(tmp_path / "stack.npy", graphs)
    options = {"adjust": ["age", "total_weight"], "weights": "rank"}
    expected = associate(graphs, "score", people, **options)
    monkeypatch.setattr(flips, "_ENTRIES_IN_BATCH", 5000)
    for storage in ("dense", "sparse"):
        path = tmp_path / f"{storage}.zarr"
        je.import_graphs(tmp_path / "stack.npy", storage=storage, chunk_size=7, output=path)
        place = {"client": client} if most_vertices == 1000 else {}
        found = associate(path, "score", people, **options, **place)
        for name in ("test_statistic", "component", "vertex_p_value", "pair_effect", "effect_size"):
            assert_allclose(found[name], expected[name], atol=1e-3, err_msg=name)


def test_a_large_sparse_collection_is_never_made_dense():
    rng, n, y = np.random.default_rng(0), 30_000, np.arange(40) % 2
    rows, cols = np.arange(2000), rng.integers(2000, n, 2000)
    weights = rng.normal(9, 1, (40, 2000)) + 4 * np.outer(y, rows == 5)
    halves = [sp.coo_array((each, (rows, cols)), (n, n)) for each in weights]
    found = associate([a + a.T for a in halves], "y", pd.DataFrame({"y": y}), permutations=39)
    assert (found.edge_row[0], found.edge_col[0], found.edge_p_value[0]) == (5, cols[5], 1 / 40)


def test_missing_pairs_do_not_shrink_an_effect(noise, people):
    graphs = with_effect(noise, people.score, 2, 9, 3)
    graphs[:25, 2] = graphs[:25, :, 2] = np.nan
    found = associate(graphs, "score", people)
    slope = np.polyfit(people.score[25:], graphs[25:, 2, 9], 1)[0]
    assert_allclose(found.edge_effect[0], slope, rtol=1e-5)


def test_a_pair_that_never_varies_is_never_named(noise, people):
    graphs = with_effect(noise, people.score, *np.indices((8, 8)), 1)
    graphs[:, 0] = graphs[:, :, 0] = 1e6 / 3
    found = associate(graphs, "score", people, top=200)
    assert found.sizes["edge_rank"] == 13 * 12 // 2
    assert 0 not in found.edge_row
    assert (found.component[0], found.vertex_p_value[0], found.vertex_cluster[0]) == (0, 1, 0)


@pytest.mark.parametrize("options", [{"adjust": "wing"}, {"strata": "wing"}, {"group": "who"}])
def test_the_level_holds(noise, people, options):
    rng, spread = np.random.default_rng(2), np.where(people.wing == "south", 3, 1)
    units = people.who.values if "group" in options else np.arange(60)
    graphs = noise[units] + noise[::-1] / 3 if "group" in options else noise * spread[:, None, None]
    targets = {
        f"y{k}": rng.normal(size=60)[units] * spread ** ("group" not in options) for k in range(100)
    }
    people = people.join(pd.DataFrame(targets))
    found = associate(graphs, list(targets), people, permutations=39, **options)
    most = binom.isf(0.002, 100, 0.05)
    assert (found.test_p_value <= 0.05).sum("target").max() <= most
    assert 1 <= (found.p_value <= 0.05).sum() <= most


def test_missing_pairs_take_no_part_in_a_fit_to_the_covariates(noise, people):
    graphs = noise + 2 * people.age.values[:, None, None]
    lacking = people.score.values > 0
    graphs[lacking, 0, 1] = graphs[lacking, 1, 0] = np.nan
    assert "missing_pairs" in associate(graphs, "score", people).study_design
    options = {"adjust": "age", "numbers": "age", "ignore": "missing_pairs"}
    found = associate(graphs, "score", people, top=91, **options)
    [at] = np.flatnonzero((found.edge_row == 0) & (found.edge_col == 1))
    fitted = sm.OLS(graphs[:, 0, 1], sm.add_constant(people[["score", "age"]]), "drop").fit()
    assert_allclose(found.edge_effect[at], fitted.params["score"], atol=1e-4)
    assert found.edge_p_value[at] > 0.2


def test_many_codes_are_categories_if_pandas_says_so(noise, people):
    people = people.assign(code=pd.Categorical(np.arange(60) % 12))
    assert "code (12 categories)" in associate(noise, "score", people, adjust="code").study_design


def test_adjusting_removes_a_confound(noise, people):
    people = people.assign(y=people.age + people.score)
    graphs = noise * people.age.values[:, None, None]
    assert associate(graphs, "y", people).p_value <= 0.01
    assert associate(graphs, "y", people, adjust="age").p_value > 0.01
    shifted = noise + people.age.values[:, None, None]
    assert associate(shifted, "y", people).test_p_value.sel(test="total") <= 0.01
    assert associate(shifted, "y", people, adjust="total_weight").p_value > 0.01


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (1.0, {}, "'y' is constant"),
        (["a"] * 59 + ["b"], {}, r"classes of only one graph \(b\)"),
        (np.repeat([3, 7], [45, 15]), {"adjust": "wing"}, "Nothing is left to explain"),
        (np.repeat([3, 7], [45, 15]), {"strata": "wing"}, "Nothing is left to explain"),
        (np.arange(60), {"adjust": "y"}, "Nothing is left to explain"),
        (np.arange(60), {"adjust": "agee"}, "Did you mean 'age'"),
    ],
)
def test_refuses_what_cannot_be_tested(noise, people, values, options, message):
    with pytest.raises(je.InputError, match=message):
        associate(noise, "y", people.assign(y=values), **options)


def test_refuses_a_fit_and_graphs_that_never_vary(noise, people):
    with pytest.raises(je.InputError, match="Give the collection"):
        associate(je.embed(noise, 1), "score", people)
    with pytest.raises(je.InputError, match="No pair of vertices varies"):
        associate(noise[[0] * 60], "score", people)


def test_names_a_graph_that_lies_far_out(noise, people):
    noise[17] *= 1e4
    with pytest.warns(je.JointEmbedWarning, match="Graph 17 lies"):
        associate(noise, "arm", people)


def test_the_command_and_its_outputs(cli, noise, people, tmp_path):
    np.save(tmp_path / "stack.npy", with_effect(noise, people.score, 3, 11, 2))
    people.to_csv(tmp_path / "people.csv")
    cli("import", "stack.npy", "--covariates", "people.csv", "-o", "graphs.zarr")
    options = "--target", "arm", "--target", "score", "--permutations", 199
    for output in ("found.zarr", "found.nc", "found.csv", "found.csv"):
        printed = cli("associate", "graphs.zarr", *options, "-o", output, "--overwrite").stdout
    assert printed.startswith("The graphs are associated with score")
    assert "No association with arm was found" in printed
    assert cli("info", "found.zarr").stdout == cli("info", "found.nc").stdout == printed
    assert xr.open_zarr(tmp_path / "found.zarr").vertex_p_value.dims == ("target", "vertex")
    assert len(pd.read_csv(tmp_path / "found.csv")) == 2 * 14
    turned = je.open_result(tmp_path / "found.zarr").transpose().sortby("test")
    assert je.info(turned) + "\n" == printed
    cli("report", "found.zarr", "-o", "report.html")
    assert "Where score lives" in (tmp_path / "report.html").read_text()


def test_the_corpus_callosum_of_btbr_mice(data):
    graphs = je.import_graphs(data / "mice/edgelists", covariates=data / "mice/participants.csv")
    found = je.associate(graphs, "genotype", permutations=99).isel(target=0)
    assert set(found.vertex_effect_size.to_series().nlargest(2).index) == {120, 286}
    assert (found.vertex_effect.sel(vertex=[120, 286]) < 0).all()
