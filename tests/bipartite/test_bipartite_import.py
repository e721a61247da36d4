"""Every source of bipartite graphs gives the rectangles that were written."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import xarray as xr
from numpy.testing import assert_array_equal

import jointembed as je

USERS = ["ann", "bob", "cy", "dee", "eve"]
ITEMS = ["ann", "cup", "hat", "ink", "jam", "key", "map"]  # one is called as a user is
NAMES = [f"left_{user}" for user in USERS] + [f"right_{item}" for item in ITEMS]
NUMBERED = [f"left_{k}" for k in range(5)] + [f"right_{k}" for k in range(7)]


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source, **options):
    return je.import_graphs(source, bipartite=True, **options)


def listed(stack, users=USERS, items=ITEMS, first=0):
    graphs, rows, cols = np.nonzero(stack)
    ends = {"source": np.array(users)[rows], "target": np.array(items)[cols]}
    table = pd.DataFrame({"graph": first + graphs, **ends, "weight": stack[graphs, rows, cols]})
    return table.sample(frac=1, random_state=0).sort_values("graph", kind="stable")


def network(matrix):
    graph = nx.Graph()
    graph.add_nodes_from((f"i{k}" for k in range(7)), bipartite=1)
    graph.add_nodes_from((f"u{k}" for k in range(5)), bipartite=0)
    for row, col in np.argwhere(matrix):
        graph.add_edge(f"i{col}", f"u{row}", weight=float(matrix[row, col]))
    return graph


def assert_holds(graphs, stack, names):
    assert_array_equal(graphs.to_xarray(), stack)
    assert graphs.vertices.index.tolist() == names
    assert graphs.vertices["side"].tolist() == [name.partition("_")[0] for name in names]


@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_a_table_is_stored_as_rectangles(cli, stack, storage):
    stack[1, 2, 3] = np.nan
    listed(stack, range(5), range(7)).to_csv("edges.csv", index=False, na_rep="NaN")
    said = cli("import", "edges.csv", "--bipartite", "yes", "--storage", storage, "-o", "g.zarr")
    assert "3 bipartite graphs on 5 × 7 vertices" in said.stdout
    assert f"Edges: {np.sum(stack > 0)}, density {np.mean(stack > 0):.3g}\n" in said.stdout
    assert_holds(je.open_graphs("g.zarr"), stack, NUMBERED)

    stored = xr.open_zarr("g.zarr")
    assert stored.attrs["format_version"] == 3  # which the releases that know only squares refuse
    if storage == "dense":
        assert_array_equal(stored["weights"].values.reshape(3, 5, 7), stack)


MATRIX_FILES = {
    "bare": (lambda frame: np.savetxt("a.txt", frame), NUMBERED),
    "pandas": (lambda frame: frame.to_csv("a.txt"), NAMES),
    "pivot": (lambda frame: frame.rename_axis("user").to_csv("a.txt", sep=";", decimal=","), NAMES),
    "R": (lambda frame: frame.to_csv("a.txt", sep=" ", index_label=False), NAMES),
    "numbered": (lambda frame: pd.DataFrame(frame.to_numpy()).to_csv("a.txt"), NUMBERED),
    "header": (lambda frame: frame.to_csv("a.txt", index=False), NUMBERED[:5] + NAMES[5:]),
    "market": (lambda frame: scipy.io.mmwrite("a.mtx", sp.coo_array(frame)), NUMBERED),
    "dense market": (lambda frame: scipy.io.mmwrite("a.mtx", frame.to_numpy()), NUMBERED),
    "scipy": (lambda frame: sp.save_npz("a.npz", sp.csr_array(frame)), NUMBERED),
    "fortran": (lambda frame: np.save("a.npy", np.asfortranarray(frame)), NUMBERED),
    "matlab": (lambda frame: scipy.io.savemat("a.mat", {"A": sp.csc_array(frame)}), NUMBERED),
}


@pytest.mark.parametrize("form", MATRIX_FILES)
def test_a_matrix_needs_the_option_and_keeps_its_shape(stack, form):
    write, names = MATRIX_FILES[form]
    write(pd.DataFrame(stack[0], USERS, ITEMS))
    assert_holds(read("a.*"), stack[:1], names)
    with pytest.raises(je.InputError, match="--bipartite yes"):
        je.import_graphs("a.*")


def test_narrow_and_square_matrices(stack):
    pd.DataFrame(stack[0, :, :3], USERS, ITEMS[:3]).to_csv("narrow.csv")
    assert_holds(read("narrow.csv"), stack[:1, :, :3], NAMES[:8])
    np.savetxt("narrow.txt", stack[0, :, :3] + 0.5)
    with pytest.raises(je.InputError, match="--format matrix"):
        read("narrow.txt")
    assert_holds(read("narrow.txt", format="matrix"), stack[:1, :, :3] + 0.5, NUMBERED[:8])
    # The same labels in another order are other vertices, and are not sorted to match.
    square = pd.DataFrame(stack[0, :, :5], USERS, USERS[::-1])
    square.to_csv("square.csv")
    for graphs in (read("square.csv"), je.as_graphs([square], bipartite=True)):
        assert_array_equal(graphs.to_xarray()[0], square)


def test_numbers_that_may_be_names_are_asked_about(stack):
    pd.DataFrame(stack[0], [3, 14, 15, 92, 650], ITEMS).rename_axis("no_1").to_csv("a.csv")
    with pytest.raises(je.InputError, match="--row-names yes"):
        read("a.csv")
    assert_array_equal(read("a.csv", row_names=True).to_xarray(), stack[:1])
    assert read("a.csv", row_names=False).to_xarray().shape == (1, 5, 8)


def test_the_totals_of_a_pivot_table_are_no_vertices(stack):
    edges = listed(stack[:1])
    edges.pivot_table("weight", "source", "target", "sum", 0, margins=True).to_csv("a.csv")
    with pytest.raises(je.InputError, match="'All' adds up the others"):
        read("a.csv")


def test_a_file_that_says_it_is_bipartite_cannot_join_others(tmp_path):
    (tmp_path / "a.edges").write_text("% bip unweighted\n1 1\n1 2\n")
    assert je.import_graphs("a.edges").bipartite
    (tmp_path / "b.edges").write_text("1 2\n2 3\n")
    with pytest.raises(je.InputError, match="edges says that it is bipartite"):
        je.import_graphs("*.edges")
    assert read("*.edges").to_xarray().shape == (2, 2, 3)


def test_a_covariate_may_be_called_side(stack):
    np.save("a.npy", stack)
    table = pd.DataFrame({"id": range(3), "side": ["home", "away", "home"]})
    graphs = read("a.npy", covariates=table, output="g.zarr")
    assert_holds(graphs, stack, NUMBERED)
    assert graphs.covariates["side"].tolist() == table["side"].tolist()


def test_stacks(stack):
    np.savez("a.npz", counts=stack, users=USERS, items=ITEMS, subjects=["x", "y", "z"])
    assert_holds(read("a.npz"), stack, NAMES)
    assert read("a.npz").ids.tolist() == ["x", "y", "z"]

    labelled = read("a.npz").to_xarray()
    labelled.to_dataset().to_zarr("a.zarr", consolidated=False)
    assert_holds(read("a.zarr"), stack, NAMES)

    scipy.io.savemat("a.mat", {"counts": np.moveaxis(stack, 0, 2)})
    with pytest.raises(je.InputError, match="--graph-axis last"):
        read("a.mat")
    assert_holds(read("a.mat", graph_axis="last"), stack, NUMBERED)


def test_networks_mark_their_sides(stack):
    names = [f"left_u{k}" for k in range(5)] + [f"right_i{k}" for k in range(7)]
    nx.write_graphml(network(stack[0]), "a.graphml")
    assert_holds(read("a.graphml"), stack[:1], names)
    assert_holds(je.as_graphs([network(each) for each in stack], bipartite=True), stack, names)

    spoilt = network(stack[0])
    spoilt.add_edge("u0", "u1")
    with pytest.raises(je.InputError, match="from u0 to u1 joins two nodes"):
        je.as_graphs([spoilt], bipartite=True)
    with pytest.raises(je.InputError, match="which side"):
        je.as_graphs([nx.path_graph(3)], bipartite=True)


def test_objects(stack):
    assert_holds(je.as_graphs(stack, bipartite=True), stack, NUMBERED)
    assert_holds(je.as_graphs(list(map(sp.csr_array, stack)), bipartite=True), stack, NUMBERED)
    frames = [pd.DataFrame(matrix, USERS, ITEMS) for matrix in stack]
    frames[1] = frames[1].iloc[::-1, ::-1]
    assert_holds(je.as_graphs(frames, bipartite=True), stack, NAMES)

    coords = {"user": USERS, "item": ITEMS, "price": ("item", np.arange(7.0))}
    graphs = je.as_graphs(xr.DataArray(stack, coords, ("day", "user", "item")), bipartite=True)
    again = je.as_graphs(graphs.to_xarray().transpose())
    assert_holds(again, stack, NAMES)
    assert_array_equal(again.vertices["price"], [np.nan] * 5 + list(range(7)))
    for given in (stack, list(stack), xr.DataArray(stack)):
        with pytest.raises(je.InputError, match="bipartite=True"):
            je.embed(given, 1)


def test_a_missing_vertex_has_missing_pairs(stack):
    stack[1, 3] = stack[2, :, 5] = 0
    np.save("a.npy", stack)
    stack[1, 3] = stack[2, :, 5] = np.nan
    assert_holds(read("a.npy", empty_vertices="missing"), stack, NUMBERED)


def test_vertex_tables(stack):
    listed(stack).to_csv("edges.csv", index=False)
    table = pd.DataFrame({"id": ITEMS[::-1] + USERS, "side": ["right"] * 7 + ["left"] * 5})
    table["rank"] = range(12)
    table.to_csv("both.csv", index=False)
    named = table.assign(id=table["side"] + "_" + table["id"])
    named.drop(columns="side").to_csv("names.csv", index=False)
    for path in ("both.csv", "names.csv"):
        graphs = read("edges.csv", vertices=path)
        assert_holds(graphs, stack[:, :, ::-1], NAMES[:5] + NAMES[:4:-1])
        assert graphs.vertices["rank"].tolist() == [*range(7, 12), *range(7)]

    table[:7].drop(columns="side").to_csv("items.csv", index=False)
    with pytest.raises(je.InputError, match="lists ann, which both sides"):
        read("edges.csv", vertices="items.csv")
    table[:6].to_csv("items.csv", index=False)
    graphs = read("edges.csv", vertices="items.csv", drop_unlisted=True)
    assert_holds(graphs, stack[:, :, :0:-1], NAMES[:5] + NAMES[:5:-1])

    np.save("a.npy", stack)
    pd.DataFrame({"name": ITEMS}).to_csv("items.csv", index=False)
    assert_holds(read("a.npy", vertices="items.csv"), stack, NUMBERED[:5] + NAMES[5:])


@pytest.mark.parametrize("storage", ["dense", "sparse"])
@pytest.mark.parametrize("as_log", [False, True])
@pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
def test_an_append_adds_vertices_to_either_side(stack, storage, as_log):
    stack[:2, 1] = stack[:2, :, 2] = 0  # bob and the hat come later
    options = {"output": "g.zarr", "storage": storage, "chunk_size": 1}
    if as_log:
        options |= {"time_column": "graph", "every": 1, "time_unit": "number"}
    listed(stack[:2]).to_csv("first.csv", index=False)
    listed(stack[2:], first=2).to_csv("later.csv", index=False)
    before = read("first.csv", **options)
    fit = je.embed(before, 1)
    with pytest.raises(je.InputError, match="Add --bipartite yes"):
        je.import_graphs("later.csv", append=True, **options)

    read("later.csv", append=True, **options)
    rows, cols = [0, 2, 3, 4, 1], [0, 1, 3, 4, 5, 6, 2]
    names = [NAMES[row] for row in rows] + [NAMES[5 + col] for col in cols]
    assert_holds(je.open_graphs("g.zarr"), stack[:, rows][:, :, cols], names)
    # What was opened or fitted before still finds its own graphs.
    assert_array_equal(before.to_xarray(), stack[:2, rows[:-1]][:, :, cols[:-1]])
    assert je.interpret(fit, resamples=1).attrs["refitted"]


def test_an_append_the_wrong_way_round_is_refused(stack):
    edges = listed(stack, items=list("ABCDEFG"))
    edges.to_csv("edges.csv", index=False)
    read("edges.csv", output="g.zarr")
    swapped = edges.assign(graph=edges["graph"] + 3, source=edges["target"], target=edges["source"])
    swapped.to_csv("swapped.csv", index=False)
    with pytest.raises(je.InputError, match="same way round"):
        read("swapped.csv", output="g.zarr", append=True)


def test_bikes_go_from_a_file_to_a_report(cli, data, tmp_path):
    trips = data / "bikes/zip_station.csv.gz"
    options = ["--bipartite", "yes", "--graph-column", "month"]
    cli("import", trips, *options, "--vertices", data / "bikes/stations.csv", "-o", "g.zarr")
    table = pd.read_csv(trips)
    totals = je.open_graphs("g.zarr").to_xarray().sum(["graph", "row"]).to_series()
    expected = table.groupby("station")["trips"].sum().rename("right_{}".format)
    assert totals.to_dict() == expected.to_dict()
    cli("embed", "g.zarr", "-d", 1, "-o", "fit.zarr")
    cli("report", "fit.zarr", "-o", "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "12 bipartite graphs on 400 × 70 vertices" in page
    assert "San Francisco Caltrain" in page
