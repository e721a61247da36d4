"""Choosing from a collection, and deriving one from another."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jointembed as je
from tests.embedding import naive

STACK = naive.planted(m=10, n=5)[0]


@pytest.mark.parametrize("sparse", [False, True])
@given(positions=st.lists(st.integers(-10, 9), min_size=1, max_size=12))
def test_take_gives_those_graphs_in_that_order(sparse, positions):
    taken = naive.collection(STACK, sparse, chunk_size=3).take(positions)
    np.testing.assert_allclose(taken.to_xarray(), STACK[positions])
    assert taken.ids.tolist() == [position % 10 for position in positions]


def test_take_keeps_covariates_and_truth_with_their_graphs(tmp_path):
    graphs = je.simulate_mreg(graphs=5, vertices=30, chunk_size=2, output=tmp_path / "g.zarr")
    taken = graphs.take([1, 0, 2])
    np.testing.assert_array_equal(taken.to_xarray(), graphs.to_xarray().values[[1, 0, 2]])
    np.testing.assert_array_equal(taken.covariates, graphs.covariates.values[[1, 0, 2]])
    np.testing.assert_array_equal(
        taken.truth["true_loadings"], graphs.truth["true_loadings"][[1, 0, 2]]
    )


@pytest.mark.parametrize("positions", [[10], [], [0.5], [[0, 1]], 3, [True, False]])
def test_take_refuses_what_is_not_a_list_of_positions(positions):
    with pytest.raises(je.InputError, match="positions"):
        naive.collection(STACK).take(positions)


def doubled(block):
    return block.with_weights(2 * block.weights)


@pytest.mark.parametrize(
    "derive",
    [
        lambda graphs: graphs.transformed(doubled),
        lambda graphs: graphs.take(range(12)).transformed(doubled),
        lambda graphs: graphs.take(range(11, -1, -1)),
    ],
)
def test_derived_graphs_never_resume_from_their_sources_checkpoint(derive, tmp_path):
    graphs = je.simulate_mreg(graphs=12, vertices=40, output=tmp_path / "g.zarr")
    for source in (graphs, graphs.take(range(12))):
        je.embed(source, 2, checkpoint=tmp_path / "steps")
    resumed = je.embed(derive(graphs), 2, checkpoint=tmp_path / "steps")
    np.testing.assert_array_equal(resumed["loadings"], je.embed(derive(graphs), 2)["loadings"])
    assert not resumed.attrs["source_fingerprint"]


def test_a_notebook_shows_users_text_as_text_and_reads_no_graph():
    tag = "<script>"
    table = pd.DataFrame({f"{tag}name": f"{tag}cell"}, [f"{tag}id{i}" for i in range(5000)])
    table = table.rename_axis(f"{tag}index")
    graphs = replace(je.as_graphs(STACK), source=None, covariates=table, path=f"{tag}path")
    html = graphs._repr_html_()
    assert "5,000 dense graphs on 5 vertices" in html
    assert tag not in html
    for text in ("name", "cell", "id0", "id4999", "index", "path"):
        assert f"&lt;script&gt;{text}" in html
    assert len(html) < 5000
