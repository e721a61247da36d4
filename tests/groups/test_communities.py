"""`communities` on planted and on known groups."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr

import jointembed as je
from benchmarks.groups import (
    PLANTED_COMMUNITIES,
    agreement,
    blocks,
    known_communities,
    within_and_between,
)

THREE = within_and_between(3, 0.5, 0.08)


@pytest.fixture(scope="module")
def planted():
    return blocks(np.random.default_rng(0), [4 * THREE, THREE, 2 * THREE] * 4, 45, counts=True)


@pytest.mark.parametrize(
    "name",
    [
        "layers that cancel",
        "one layer in 20",
        "vertices come and go",
        "one graph of two sides",
        "two large blocks, two small",
        "none: hubs that saturate",
    ],
)
def test_planted_blocks_and_their_number_are_found(name):
    graphs, known = PLANTED_COMMUNITIES[name](np.random.default_rng(1))
    found = je.communities(graphs)
    assert found["n_communities"] == len(set(known))
    assert agreement(known, found["community"]) > 0.95
    assert ("show no communities" in je.info(found)) == name.startswith("none")


def test_strengths_memberships_and_modularity_match_their_definitions(planted):
    stack, known = planted
    stack = stack.copy()
    stack[2, 7] = stack[2, :, 7] = np.nan
    found = je.communities(stack, 3, weights="raw")
    labels = found["community"].values
    assert agreement(known, labels) == 1
    pairs = np.where(np.eye(45), np.nan, stack)
    for one, other in np.ndindex(3, 3):
        between = pairs[:, labels == one][:, :, labels == other]
        expected = np.nanmean(between, axis=(1, 2))
        np.testing.assert_allclose(found["strength"][:, one, other], expected, rtol=1e-5)
    shares = stack[0] @ np.eye(3)[labels] / stack[0].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found["membership"][0], shares, rtol=1e-5)
    assert found["membership"][2, 7].isnull().all()
    groups = [np.flatnonzero(labels == k) for k in range(3)]
    modularity = nx.community.modularity(nx.from_numpy_array(stack[0]), groups)
    assert found["modularity"][0] == pytest.approx(modularity, rel=1e-4)


@pytest.mark.parametrize("absence", [0, np.nan])
def test_being_absent_together_makes_no_community(absence):
    stack, known = blocks(np.random.default_rng(0), [within_and_between(2, 0.3, 0.12)] * 10, 80)
    stack[2:, ::2] = stack[2:, :, ::2] = absence
    found = je.communities(stack)
    assert found["n_communities"] == 2
    assert agreement(known, found["community"]) > 0.85


def test_a_vertex_between_two_is_unsure_and_one_without_ties_has_no_community(planted):
    stack = np.pad(planted[0], [(0, 0), (0, 2), (0, 2)])
    stack[:, 45, [0, 1, 20, 21]] = stack[:, [0, 1, 20, 21], 45] = 1
    found = je.communities(stack, 3)
    assert found["stability"][:45].min() > 0.95
    assert found["stability"][45] < 0.8
    assert found["community"][46] == -1
    assert found["stability"][46].isnull()


def test_directed_bipartite_and_signed_graphs():
    rng = np.random.default_rng(0)
    left, right = np.arange(60) % 3, np.arange(24) % 3
    cycle = rng.random((4, 60, 60)) < np.roll(THREE, 1, axis=1)[left][:, left]
    found = je.communities(je.as_graphs(cycle, directed=True), 3)
    assert agreement(left, found["community"]) == 1
    first, second = found["community"].values[:2]
    assert found["strength"][0, first, second] > 0.4 > 0.15 > found["strength"][0, second, first]

    purchases = rng.random((5, 60, 24)) < THREE[left][:, right]
    found = je.communities(je.as_graphs(purchases, bipartite=True))
    assert agreement(np.append(left, right), found["community"]) == 1

    signals = rng.normal(size=(6, 80, 3))[:, :, left] + 2 * rng.normal(size=(6, 80, 60))
    found = je.communities(np.array([np.corrcoef(each.T) for each in signals]))
    assert agreement(left, found["community"]) == 1


@pytest.mark.parametrize("directed", [False, True])
def test_large_sparse_layers_that_cancel(directed):
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    graphs = []
    for sign in (1, -1, 1, -1):
        edges = rng.random((600, 600)) < 0.03 + 0.02 * sign * (
            2 * np.equal.outer(labels, labels) - 1
        )
        graphs.append(sp.csr_array(edges if directed else np.triu(edges) | np.triu(edges).T))
    found = je.communities(je.as_graphs(graphs, directed=directed), 2)
    assert agreement(labels, found["community"]) > 0.95
    assert found["mean_weight_shown"].shape == (400, 400)


def test_storage_units_and_workers_change_nothing(planted, client):
    stack = planted[0]
    expected = je.communities(stack, 3)
    graphs = je.as_graphs([sp.csr_array(each * 10.0**k) for k, each in enumerate(stack)])
    found = je.communities(replace(graphs, chunk_size=5), 3, client=client)
    names = ["community", "stability", "membership", "modularity"]
    xr.testing.assert_allclose(found[names], expected[names], atol=1e-4)


def test_a_vertex_that_moves_is_named(planted):
    stack = planted[0].copy()
    order = np.r_[44, 1:44, 0]
    stack[6:] = stack[6:, order][:, :, order]
    graphs = je.as_graphs(stack[::-1])
    dated = replace(graphs, covariates=graphs.covariates.assign(year=np.arange(2012, 2000, -1)))
    table = (
        je.info(je.communities(dated, 3), details=True)
        .partition("Vertices that move:\n")[2]
        .splitlines()
    )
    assert {line.split()[0] for line in table[1:3]} == {"0", "44"}
    assert table[3].startswith("Most of each")


def test_no_vertex_is_said_to_move_by_chance():
    stack, _ = blocks(np.random.default_rng(0), [within_and_between(3, 0.04, 0.02)] * 16, 150)
    graphs = je.as_graphs(stack)
    dated = replace(graphs, covariates=graphs.covariates.assign(day=np.arange(16)))
    assert "Vertices that move" not in je.info(je.communities(dated, 3), details=True)


def test_communities_serve_as_groups(planted, cli, tmp_path):
    stack, known = planted
    dose = np.random.default_rng(1).random(12)
    np.save(
        tmp_path / "graphs.npy", stack + 3 * dose[:, None, None] * np.outer(known == 1, known == 1)
    )
    pd.DataFrame({"graph": range(12), "dose": dose}).to_csv(tmp_path / "doses.csv", index=False)
    job = """
        [import]
        source = "graphs.npy"
        covariates = "doses.csv"
        [communities]
        n_communities = 3
        [associate]
        target = "dose"
        adjust = "total_weight"
        by = "communities"
        permutations = 199
    """
    (tmp_path / "job.toml").write_text(job)
    cli("submit", "job.toml", "-o", "run")
    found = je.open_result(tmp_path / "run/communities.zarr")
    tested = je.open_result(tmp_path / "run/association.zarr")
    name = f"community {found['community'].values[20]}"
    assert tested["group_p_value"].sel(row_group=name, col_group=name) < 0.05
    assert "The graphs by community" in (tmp_path / "run/report.html").read_text()

    fit = je.embed(tmp_path / "run/graphs.zarr", 2)
    assert name in je.interpret(fit, by=found, resamples=0)["row_group"]
    with pytest.raises(je.InputError, match="lack the vertices 40"):
        je.interpret(fit, by=je.communities(stack[:, :40, :40], 2), resamples=0)
    cli("communities", "run/graphs.zarr", "-k", 3, "-o", "communities.csv")
    table = pd.read_csv(tmp_path / "communities.csv")
    assert table["community"].tolist() == found["community"].values.tolist()


def test_a_report_orders_other_matrices_by_the_communities_on_it(planted, tmp_path):
    fit = je.embed(planted[0], 1)
    je.report([fit, je.communities(planted[0], 3)], tmp_path / "report.html")
    assert "Vertices are sorted by community." in (tmp_path / "report.html").read_text()


def test_refusals(planted):
    with pytest.raises(je.InputError, match="Use -k 45 or less"):
        je.communities(planted[0], 46)
    with pytest.raises(je.InputError, match="a whole number from 1, or auto"):
        je.communities(planted[0], "many")
    with pytest.raises(je.InputError, match="no edge of positive weight"):
        je.communities(-planted[0])


def test_known_groups_of_real_networks(data):
    for name, (graphs, known) in known_communities(data).items():
        found = je.communities(graphs, known.nunique())
        assert agreement(known, found["community"]) > (0.4 if name == "lazega" else 0.9)
