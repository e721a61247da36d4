"""What messy files mean, and which are refused."""

import gzip
import io

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from jointembed.formats import sorting
from jointembed.formats.readers import stacks
from tests.formats.samples import edge_lines, matrices, read, stack, write

A = stack()
PATH = np.array([[0, 1.5, 0, 0], [1.5, 0, 2, 0], [0, 2, 0, 3], [0, 0, 3, 0]])


def table(matrix, separator=" "):
    return "\n".join(separator.join(f"{x:.10g}" for x in row) for row in matrix) + "\n"


def npy(values, **options):
    np.save(file := io.BytesIO(), values, **options)
    return file.getvalue()


def graphml(body, head=""):
    return f'<?xml version="1.0"?>{head}<graphml><graph>{body}</graph></graphml>'


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffSource,Target,Weight\r\n0,1,1.5\r\n\r\n1,2,2\r\n,,\r\n2,3,3\r\n",
        "My study;;\n\nfrom;to;weight\n0;1;1,5\n1;2;2\n2;3;3\n",
        "# a comment\n% another\n1\t2\t1.5\n3\t2\t2\n3\t4\t3 # last\n1\t4\t0\n",
        "weight|target|source\n1.5|b|a\n2|c|b\n3|d|c",
        '"","from","to","weight"\n"1","a","b",1.5\n"2","b","c",2\n"3","c","d",3\n',
        "0.000e+00 1.000e+00 1.5\n1.000e+00 2.000e+00 2\n2.000e+00 3.000e+00 3\n0 3 0\n",
        "v1 v2 1.5\nv2 v9 2\nv9 v10 3\nv9 v10 3\n",
        "0 1 1,5\n1 2 2\n2 3 3\n0 3 0\n",
        "0, 1, 1.5\n1, 2, 2\n2, 3, 3\n0, 3, 0\n",
        "# weight source target\n1.5 0 1\n2 1 2\n3 2 3\n",
        "1 99999 1.5\n99999 1e+05 2\n100000 100001 3\n1 100001 0\n",
        "a e\u0301 1.5\n\xe9 \xf8 2\n\xf8 \xfc 3\n",
        "\ufeff%%matrixmarket matrix coordinate integer symmetric\r4 4 3\r2 1 1.5\r3 2 2\r4 3 3",
        "left right fibres\n0 1 1.5\n1 2 2\n2 3 3\n",
        "Connectivity of subject 1\n" + table(PATH, "  "),
        "a,b,c,d\n" + table(np.tril(PATH), ","),
        ",a,b,c,d\na,,1.5,0,0\nb,,,2,0\nc,,,,3\nd,,,,\n",
        '"a" "b" "c" "d"\n"a" 0 1.5 0 0\n"b" 1.5 0 2 0\n"c" 0 2 0 3\n"d" 0 0 3 0\n',
        ",d,c,b,a\na,0,0,1.5,0\nb,0,2,0,1.5\nc,3,0,2,0\nd,0,3,0,0\n",
        "4,3,2,1\n" + table(PATH[::-1, ::-1], ","),
        table(PATH + np.diag([np.inf] * 4), ", "),
    ],
)
def test_one_graph_as_people_save_it(tmp_path, content):
    assert_array_equal(read(write(tmp_path, {"g.txt": content})), [PATH])


def test_the_content_decides_and_not_the_extension(tmp_path):
    assert_array_equal(read(write(tmp_path, {"a.mat": table(A[0]), "b.txt": npy(A[1])})), A[:2])


def test_files_of_different_kinds_align_by_name(tmp_path):
    isolated = A[2].copy()
    isolated[3] = isolated[:, 3] = 0
    files = {
        "g1.txt": edge_lines(A[0], range(1, 7)),
        "g2.txt": edge_lines(A[1], range(1, 7), "\t", both=True),
        "g10.txt": edge_lines(isolated, range(1, 7), ","),
        "g11.txt": "",
    }
    graphs = je.import_graphs(write(tmp_path, files))
    assert_array_equal(matrices(graphs), [A[0], A[1], isolated, 0 * isolated])
    assert "Empty graphs: 1 (g11)" in je.info(graphs)


@pytest.mark.parametrize(
    ("content", "vertices"),
    [
        ("0 1\n1 2\n2 4\n4 5\n", [0, 1, 2, 3, 4, 5]),
        ("2 3\n3 4\n4 5\n5 2\n", [1, 2, 3, 4, 5]),
        ("1001 2\n2 10\n10 1001\n2 2001\n", [2, 10, 1001, 2001]),
    ],
)
def test_small_gaps_in_the_numbering_are_isolated_vertices(tmp_path, content, vertices):
    assert list(je.import_graphs(write(tmp_path, {"g": content})).vertices.index) == vertices


def test_a_stray_vertex_number_is_only_a_name(tmp_path):
    write(tmp_path, {"g": edge_lines(A[0]) + "1 4000000000 1\n"})
    with pytest.warns(je.JointEmbedWarning, match="4000000000"):
        assert je.import_graphs(tmp_path).n_vertices == 7


@pytest.mark.parametrize("writer", [table, lambda x: edge_lines(x, both=True)])
def test_symmetry_rules(tmp_path, writer):
    directed = np.triu(A[0]) + np.tril(A[1])
    write(tmp_path, {"g": writer(directed)})
    combined = {"sum": directed + directed.T, "max": np.maximum(directed, directed.T)}
    for rule, expected in (combined | {"mean": combined["sum"] / 2}).items():
        assert_array_equal(read(tmp_path, symmetrize=rule), [expected])
    write(tmp_path, {"g": writer(np.triu(A[0]) + np.tril(A[0]) * (1 + 2e-7))})
    assert_allclose(read(tmp_path), [A[0] * (1 + 1e-7)], rtol=1e-9)


@pytest.mark.parametrize(("rule", "weight"), [("mean", 3), ("max", 5), ("sum", 6)])
def test_a_repeated_edge_follows_the_rule(tmp_path, rule, weight):
    found = read(write(tmp_path, {"g.edges": "0 1 1\n1 2 2\n0 1 5\n"}), symmetrize=rule)[0]
    assert (found[1, 0], found[2, 1]) == (weight, 2)


@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_missing_weights_stay_missing(tmp_path, storage):
    values = A[:2].copy()
    values[:, 0, 1] = values[:, 1, 0] = np.nan
    files = {"a": table(values[0], ",").replace("nan", "n/a"), "b": edge_lines(values[1])}
    graphs = je.import_graphs(write(tmp_path, files), storage=storage, output=tmp_path / "g.zarr")
    assert_array_equal(graphs.to_xarray(), values)
    assert "Missing weights (NaN): 2" in je.info(graphs)


def test_options_settle_what_is_ambiguous(tmp_path):
    cube = stack(6, 6)
    write(tmp_path, {"t": "0 1 2\n1 0 1\n2 1 0\n", "c.npy": npy(np.moveaxis(cube, 0, 2))})
    assert read(tmp_path / "t", format="matrix")[0, 0, 2] == 2
    assert read(tmp_path / "t", format="edgelist", symmetrize="max")[0, 0].tolist() == [0, 2, 0]
    assert_array_equal(read(tmp_path / "c.npy", graph_axis="last"), cube)


def test_named_columns_of_a_long_table_in_many_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("jointembed.formats.delimited.lines._STRETCH_CHARACTERS", 200)
    monkeypatch.setattr(sorting, "_ROWS_IN_GROUP", 20)
    values = stack(m=9)
    lines = [f"7,{e},s{k}" for k, x in enumerate(values) for e in edge_lines(x, None, ",").split()]
    write(tmp_path, {"t.csv": "\n".join(["length,a,b,fa,who", *sorted(lines)])})
    columns = {"source_column": "a", "target_column": "b", "weight_column": "fa"}
    graphs = je.import_graphs(tmp_path, format="multiplex", graph_column="who", **columns)
    assert_array_equal(graphs.to_xarray().sel(graph=[f"s{k}" for k in range(9)]), values)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axis", [0, 2])
def test_large_stacks_are_read_in_slabs(tmp_path, monkeypatch, order, axis):
    monkeypatch.setattr(stacks, "_SLAB_BYTES", 600)
    monkeypatch.setattr(stacks, "_LARGEST_SLAB_BYTES", 2000)
    values = stack(m=9)
    write(tmp_path, {"s.npy.gz": gzip.compress(npy(np.moveaxis(values, 0, axis).copy(order)))})
    assert_array_equal(read(tmp_path, chunk_size=5), values)


LINES = edge_lines(A[0])
MARKET = "%%MatrixMarket matrix {} real general\n{}\n1 2 1\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g", "0 1 2\n1 0 1\n2 1 0\n", "--format matrix or --format edgelist"),
        ("g.npy", npy(stack(6, 6)), "--graph-axis"),
        ("g", "0 1 1\n1 2 2\n2 3 1\n0 1 5\n", "line 1 and line 4.*--symmetrize"),
        ("g", table(np.triu(A[0]) + np.tril(A[1])), "directed.*--symmetrize mean, max or sum"),
        ("g", "0 4 1\n\n0 5 x\n" + LINES, "line 3, 'x' is not a number"),
        ("g", "0 4 1\n0 5\n" + LINES, "line 2"),
        ("g", "0 4 1\n0 5 1 1\n" + LINES, "line 2"),
        ("g", "0,1,1\n1,2,1\n,3,1\n3,4,1\n", "line 3, the source is missing"),
        ("g", "0 1 1\n1 2 inf\n2 3 1\n3 4 1\n", "infinite"),
        ("g", "0;1;1,250\n1;2;3\n2;3;1\n3;4;1\n", "--decimal"),
        ("g", table(A[0]) + "1 2 3\n", "line 7"),
        ("g", table(np.random.default_rng(0).random((9, 6))), "9 rows and 6 columns"),
        ("g", "1 0 1 1\n" * 9, "--format multiplex"),
        ("g", "", "empty"),
        ("g", "0 1 1e7\n1 0 1e7\n1 2 3\n2 1 1\n", "directed"),
        ("g", "actor,friend\nann,bob\nbob,cy\ncy,ann\n", "--header"),
        ("g", "a 0 1\na 1 2\nb 0 2\nb 2 3\n", "--format multiplex"),
        ("g", "task,source,target\nx,1,2\ny,1,3\n", "--format multiplex"),
        (
            "g",
            table(np.block([[0, np.arange(1, 7)], [np.arange(1, 7)[:, None], A[0]]])),
            "--header",
        ),
        ("g.mtx", MARKET.format("coordinate", "4 4 2\n2 3 1,5"), "line 3"),
        ("g", LINES.encode("utf-16"), "UTF-8"),
        ("g.gz", gzip.compress(LINES.encode())[:-20], "cut short"),
        ("g.npy", npy(A)[:-8], "cut short"),
        ("g.npy", npy(A).replace(b"(3, 6, 6), }      ", b"(9999999, 6, 6), }"), "claims"),
        ("g.npy", npy(np.array([{}]), allow_pickle=True), "never loaded"),
        ("g.mtx", MARKET.format("coordinate", "4000000000 4000000000 1"), "limit"),
        ("g.mtx", MARKET.format("coordinate", "9 9 4000000000"), "claims"),
        ("g.mtx", MARKET.format("array", "15000 15000"), "claims"),
        ("g.mat", b"MATLAB 5.0" + bytes(200), "cannot be read"),
        ("g.graphml", graphml('<node id="&a;"/>', '<!DOCTYPE x [<!ENTITY a "b">]>'), "entities"),
        ("g.graphml", graphml('<node id="a"/><edge source="a" target="b"/>'), "not among"),
        ("g.graphml", graphml("<node>"), "line 1"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_fault_names_the_file_and_leaves_nothing(tmp_path, name, content, message):
    write(tmp_path, {name: content})
    with pytest.raises(je.InputError, match=f"{name}: .*{message}"):
        je.import_graphs(tmp_path / name, output=tmp_path / "out.zarr")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_matrix_of_another_size_is_named(tmp_path):
    write(tmp_path, {"a": table(A[0, 1:, 1:]), "b": table(A[1]), "c": table(A[2])})
    with pytest.raises(je.InputError, match="a has 5 vertices"):
        read(tmp_path)


def test_a_column_of_years_is_not_taken_for_weights(tmp_path):
    write(tmp_path, {"t.csv": "source,target,year\na,b,2001\nb,c,2001\na,c,2002\n"})
    with pytest.raises(je.InputError, match="--graph-column year"):
        read(tmp_path / "t.csv")
    assert list(read(tmp_path / "t.csv", graph_column="year").sum(axis=(1, 2))) == [4, 2]


def test_plain_hdf5_keeps_its_axes(tmp_path):
    cube = stack(6, 6)
    with h5py.File(tmp_path / "g.h5", "w") as file:
        file["graphs"] = cube
    assert_array_equal(read(tmp_path / "g.h5", graph_axis="first"), cube)
