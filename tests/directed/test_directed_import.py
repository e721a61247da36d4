"""Directed graphs from files and from Python objects, and in a store."""

import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je

A = np.array(
    [[2, 1, 0, 0, 7], [3, 0, 0, 4, 0], [0, 5, 0, 0, 0], [0, 0, -6, 0, 1], [0, 0, 8, 1, 0.5]]
)
EDGES = "".join(f"{i} {j} {A[i, j]}\n" for i, j in np.argwhere(A)[::-1])


def read(source, **options):
    return je.import_graphs(source, directed=True, **options).to_xarray().values


def matlab_73(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("A", data=A.T).attrs["MATLAB_class"] = b"double"


WRITERS = {
    "a.txt": lambda path: path.write_text(EDGES),
    "a.csv": lambda path: pd.DataFrame(A, [*"abcde"], [*"abcde"]).iloc[:, ::-1].to_csv(path),
    "a.npy": lambda path: np.save(path, np.asfortranarray(A)),
    "a.npz": lambda path: sp.save_npz(path, sp.csc_array(A)),
    "a.mat": lambda path: scipy.io.savemat(path, {"A": A}),
    "b.mat": matlab_73,
    "a.mtx": lambda path: scipy.io.mmwrite(path, sp.coo_array(A)),
    "a.graphml": lambda path: nx.write_graphml(nx.DiGraph(A), path),
    "a.gexf": lambda path: nx.write_gexf(nx.DiGraph(A), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_edge_runs_from_row_to_column(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_array_equal(read(tmp_path / name), [A])
    with pytest.raises(je.InputError, match=r"Add --directed.*--symmetrize"):
        je.import_graphs(tmp_path / name)


def test_files_that_call_themselves_undirected_give_both_directions(tmp_path):
    both = A + A.T
    nx.write_graphml(nx.Graph(both), tmp_path / "a.graphml")
    scipy.io.mmwrite(tmp_path / "b.mtx", sp.coo_array(both), symmetry="symmetric")
    assert_array_equal(read(tmp_path), [both, both])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0\n1 0\n2 3 0\n4 5 6 0\n7 8 9 1 0\n", {}, "lower triangle.*no directions"),
        ("1 2 3\n", {"flattened": "upper"}, "triangle, which has no directions"),
        ("a,b,c\n0,1,2\n3,0,4\n5,6,0\n", {}, "--format matrix or --format edgelist"),
        (EDGES + "1 0 9\n", {}, r"from 1 to 0 is repeated.*--repeats mean, max or sum\.$"),
        (EDGES, {"symmetrize": "sum"}, "--repeats sum"),
        (EDGES + "2 0 inf\n", {}, "from 2 to 0 is infinite"),
    ],
)
def test_refusals(tmp_path, text, options, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(je.InputError, match=message):
        read(tmp_path / "a.txt", **options)


def test_what_may_be_undirected_is_kept_with_a_warning(tmp_path):
    np.save(tmp_path / "a.npy", np.triu(A))
    with pytest.warns(je.JointEmbedWarning, match="one triangle"):
        assert_array_equal(read(tmp_path / "a.npy"), [np.triu(A)])
    (tmp_path / "a.txt").write_text("% sym unweighted\n1 2\n3 2\n3 4\n")
    with pytest.warns(je.JointEmbedWarning, match="calls it undirected"):
        assert read(tmp_path / "a.txt").sum() == 3
    assert "add --directed" in je.info(je.import_graphs(tmp_path / "a.txt"))


@pytest.mark.parametrize(("rule", "weight"), [("sum", 12), ("mean", 6), ("max", 9)])
def test_repeats_are_merged_within_a_direction(tmp_path, rule, weight):
    (tmp_path / "a.txt").write_text(EDGES + "1 0 9\n2 0 nan\n1 1 inf\n")
    expected = A.copy()
    expected[1, 0], expected[2, 0] = weight, np.nan
    assert_array_equal(read(tmp_path / "a.txt", repeats=rule), [expected])


@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_a_store_keeps_its_kind_and_its_order_of_vertices(tmp_path, storage):
    table = "".join(
        f"{k},v{i},v{j},{a[i, j]}\n" for k, a in [(1, A), (2, A.T)] for i, j in np.argwhere(a)
    )
    (tmp_path / "a.csv").write_text("graph,source,target,weight\n" + table)
    pd.DataFrame(2 * A, *[[f"v{k}" for k in range(5)]] * 2).to_csv(tmp_path / "b.csv")
    (tmp_path / "atlas.txt").write_text("name\nv3\nv0\nv4\nv1\nv2\n")
    path, order = tmp_path / "g.zarr", np.array([3, 0, 4, 1, 2])
    read(tmp_path / "a.csv", vertices=tmp_path / "atlas.txt", storage=storage, output=path)
    with pytest.raises(je.InputError, match=r"holds directed graphs.*Add --directed"):
        je.import_graphs(tmp_path / "b.csv", append=True, output=path)
    expected = np.array([A, A.T, 2 * A])[:, order[:, None], order]
    assert_array_equal(read(tmp_path / "b.csv", append=True, output=path), expected)
    account = je.info(path, verify=True)
    assert account.startswith("Collection of 3 directed graphs")
    assert "Edges: 27, density 0.45, and 6 self-loops" in account
    if storage == "dense":
        assert_array_equal(xr.open_zarr(path)["weights"], expected.reshape(3, 25))


def test_the_same_edges_have_another_fingerprint_if_directed(tmp_path):
    (tmp_path / "a.txt").write_text("0 1\n1 2\n2 3\n")
    options = {"source": tmp_path / "a.txt", "storage": "sparse"}
    one = je.import_graphs(**options, output=tmp_path / "u.zarr")
    other = je.import_graphs(**options, directed=True, output=tmp_path / "d.zarr")
    assert one.attrs["fingerprint"] != other.attrs["fingerprint"]
    with pytest.raises(je.InputError, match="Leave out --directed"):
        read(**options, append=True, output=one.path)


def test_objects(noise):
    with pytest.raises(je.InputError, match=r"as_graphs\(graphs, directed=True\)"):
        je.embed(noise, 1)
    stack, before = noise[:3], noise.copy()
    labelled = je.as_graphs(stack, directed=True).to_xarray()
    for graphs in (
        je.as_graphs(labelled.transpose("col", "graph", "row")),
        je.as_graphs([sp.csr_array(a) for a in stack], directed=True),
        je.as_graphs([nx.DiGraph(a) for a in stack]),
    ):
        assert_array_equal(graphs.to_xarray(), stack)
    assert not je.as_graphs([nx.DiGraph(a + a.T) for a in stack]).directed
    with pytest.raises(je.InputError, match="keeps its kind"):
        je.as_graphs(graphs, directed=False)
    estimator = je.JointEmbedding(1, directed=True).fit(noise)
    assert_array_equal(estimator.target_components_.T, estimator.result_["target_components"])
    assert_allclose(estimator.transform(stack), estimator.result_["features"][:3], rtol=1e-4)
    assert_array_equal(noise, before)


def test_real_layers(data):
    path = data / "drosophila/drosophila_genetic_multiplex.edges"
    graphs, table = je.import_graphs(path, directed=True), np.loadtxt(path, dtype=int)
    first = next(graphs.source(0, 1)().matrices()).tocoo()
    listed = {(i - 1, j - 1) for layer, i, j, _ in table.tolist() if layer == 1}
    assert set(zip(first.row.tolist(), first.col.tolist(), strict=True)) == listed
