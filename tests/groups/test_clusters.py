"""`cluster-graphs` on planted and on known kinds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import jointembed as je
from benchmarks.groups import PLANTED_CLUSTERS, agreement, blocks, kinds, within_and_between
from benchmarks.series import HOLIDAYS, bikes
from jointembed.analyses.inference.groups import closest_column


@pytest.mark.parametrize(
    "name", ["three kinds, uneven sizes", "none: two sizes", "none: a gradient"]
)
def test_planted_kinds_and_their_number_are_found(name):
    stack, known = PLANTED_CLUSTERS[name](np.random.default_rng(0))
    found = je.cluster_graphs(stack)
    assert found["n_clusters"] == len(set(known))
    assert agreement(known, found["cluster"]) == 1
    assert ("One group is enough" in je.info(found)) == name.startswith("none")


def test_graphs_of_two_very_different_kinds_are_all_stable():
    rng = np.random.default_rng(0)
    stack, _ = blocks(rng, [within_and_between(3, 0.5, 0.05)] * 30, 60)
    order = rng.permutation(60)
    stack[15:] = stack[15:, order][:, :, order]
    assert je.cluster_graphs(stack)["stability"].min() == 1


def test_what_sets_a_cluster_apart_is_the_observed_difference():
    stack, _ = kinds(np.random.default_rng(0), [20], np.linspace(2, 8, 20))
    stack[:6, 3, 40] = stack[:6, 40, 3] = stack[:6].sum(axis=(1, 2)) / 20
    found = je.cluster_graphs(stack, 2, top=3)
    assert found["cluster"].values.tolist() == [1] * 6 + [0] * 14
    volumes = stack.sum(axis=(1, 2))
    scaled = stack * (np.median(volumes) / volumes)[:, None, None]
    difference = scaled[:6].mean(axis=0) - scaled[6:].mean(axis=0)
    small = found.sel(cluster_number=1)
    assert (small["top_edge_row"][0], small["top_edge_col"][0]) == (3, 40)
    assert small["top_edge_score"][0] == pytest.approx(difference[3, 40], rel=1e-4)
    gains = difference.sum(axis=1)[small["top_vertex"]]
    np.testing.assert_allclose(small["top_vertex_score"], gains, rtol=1e-3)


def test_subtypes_are_not_just_sites():
    rng = np.random.default_rng(0)
    stack, subtypes = kinds(rng, [20, 20], 4)
    sites = np.arange(40) % 2
    stack[sites == 1, :8] *= 6
    stack[sites == 1, :, :8] *= 6
    table = pd.DataFrame({"graph": range(40), "site": sites, "wing": sites})
    for options, known in [
        ({}, subtypes),
        ({"ignore": "site"}, sites),
        ({"ignore": "site", "adjust": "wing"}, subtypes),
    ]:
        found = je.cluster_graphs(stack, 2, covariates=table, **options)
        assert agreement(known, found["cluster"]) == 1


def test_a_thin_graph_is_unsure_and_an_empty_one_is_left_out(client, tmp_path):
    stack, known = kinds(np.random.default_rng(0), [12, 12], np.r_[0, 0.02, np.full(22, 4)])
    stack[5:9, 3] = stack[5:9, :, 3] = np.nan
    graphs = replace(je.as_graphs([sp.csr_array(each) for each in stack]), chunk_size=7)
    found = je.cluster_graphs(graphs, client=client, output=tmp_path / "clusters.nc")
    assert agreement(known[2:], found["cluster"][1:]) == 1
    assert found["stability"].sel(graph=1) < 0.95 < found["stability"][1:].min()
    assert "Left out, with no edge (1): 0." in je.info(tmp_path / "clusters.nc")


def test_bipartite_graphs_and_the_command(cli, tmp_path):
    stack = np.random.default_rng(0).poisson(2, (16, 20, 6))
    stack[:7, :4, 2] += 8
    je.import_graphs(_saved(stack, tmp_path), bipartite=True, output=tmp_path / "graphs.zarr")
    told = cli("cluster-graphs", "graphs.zarr", "-k", 2, "-o", "clusters.csv", "--details").stdout
    assert "right vertices: right_2 (+" in told
    assert pd.read_csv(tmp_path / "clusters.csv")["cluster"].tolist() == [1] * 7 + [0] * 9
    assert "Lower -k" in cli("cluster-graphs", "graphs.zarr", "-k", 17, fails=True).stderr


def _saved(stack, folder):
    np.save(folder / "stack.npy", stack)
    return folder / "stack.npy"


def test_the_index_of_agreement_is_scikit_learns():
    labels = np.arange(60) % 3
    column = np.where(np.random.default_rng(0).random(60) < 0.2, 7, labels)
    [sentence] = closest_column(labels, pd.DataFrame({"id": range(60), "kind": column}), "clusters")
    assert f"‘kind’ (adjusted Rand index {agreement(column, labels):.2f})" in sentence


def test_working_days_and_days_off_of_bikes(data):
    found = je.cluster_graphs(bikes(data))
    days = found["time"].to_index()
    assert agreement(days.isin(HOLIDAYS) | (days.day_of_week >= 5), found["cluster"]) > 0.95
