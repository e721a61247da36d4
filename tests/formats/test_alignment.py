"""Labels that are no names, one vertex in two spellings, and atlas rows that are no vertex."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jointembed as je
from jointembed.errors import muted
from jointembed.formats import numbering
from jointembed.formats.vertices import VertexSet
from tests.formats.samples import edge_lines, matrices, read, stack, write

pytestmark = pytest.mark.filterwarnings("error::jointembed.errors.JointEmbedWarning")

A = stack()
LETTERS = list("ABCDEF")
COUNTED = {
    "pandas": list(range(6)),
    "R": list(range(1, 7)),
    "R's frames": [f"V{k}" for k in range(1, 7)],
    "polars": [f"column_{k}" for k in range(1, 7)],
}
FROM_ONE = "index,name\n" + "".join(f"{k},{name}\n" for k, name in enumerate(LETTERS, 1))
WITH_BACKGROUND = FROM_ONE.replace("name\n", "name\n0,Background\n")


def labelled(matrix, labels):
    return pd.DataFrame(matrix, labels, labels).to_csv()


def with_atlas(folder, graph, atlas, **options):
    write(folder, {"g.csv": graph, "atlas.csv": atlas})
    return je.import_graphs(folder / "g.csv", vertices=folder / "atlas.csv", **options)


def names_of(graphs):
    return list(graphs.vertices.get("name", graphs.vertices.index))


@pytest.mark.parametrize("labels", COUNTED.values(), ids=COUNTED)
@pytest.mark.parametrize("drop_unlisted", [False, True])
@pytest.mark.parametrize(
    "atlas", [FROM_ONE, WITH_BACKGROUND, "name\nUnknown\n" + "\n".join(LETTERS)]
)
def test_counted_labels_take_the_regions_in_order(tmp_path, labels, atlas, drop_unlisted):
    graphs = with_atlas(tmp_path, labelled(A[0], labels), atlas, drop_unlisted=drop_unlisted)
    assert names_of(graphs) == LETTERS
    assert_array_equal(matrices(graphs), A[:1])


def test_counted_labels_are_names_if_the_atlas_has_the_same(tmp_path):
    atlas = "index,name\n" + "".join(f"{k},{LETTERS[k - 1]}\n" for k in range(6, 0, -1))
    graphs = with_atlas(tmp_path, labelled(A[0], COUNTED["R"]), atlas)
    assert_array_equal(matrices(graphs)[0], A[0, ::-1, ::-1])
    some = "index,name\n1,A\n2,B\n4,D\n"
    graphs = with_atlas(tmp_path, labelled(A[0], COUNTED["R"]), some, drop_unlisted=True)
    assert_array_equal(matrices(graphs)[0], A[0][np.ix_([0, 1, 3], [0, 1, 3])])


@pytest.mark.parametrize("labels", COUNTED.values(), ids=COUNTED)
def test_counted_labels_do_not_show_which_region_is_lost(tmp_path, labels):
    short = labelled(A[1, :5, :5], labels[:5])
    write(tmp_path / "g", {"a.csv": labelled(A[0], labels), "b.csv": short})
    with pytest.raises(je.InputError, match=r"b\.csv has 5 vertices.*--match-vertices exact"):
        read(tmp_path / "g")
    assert_array_equal(
        read(tmp_path / "g", match_vertices="exact")[1], np.pad(A[1, :5, :5], (0, 1))
    )
    with pytest.raises(je.InputError, match="has 5 vertices"):
        with_atlas(tmp_path, short, FROM_ONE)


@pytest.mark.parametrize("form", ["X{}", "x{}", "...{}", "Column{}", "ROI_{:03}", "Node {}"])
def test_the_labels_that_programs_count(form):
    assert numbering.are_counted([form.format(k) for k in (1, 2, 3)])
    assert not numbering.are_counted([form.format(k) for k in (1, 2, 4)])


def test_nodes_that_networkx_counted_must_have_one_size(tmp_path):
    for size in (5, 6):
        nx.write_graphml(nx.from_numpy_array(A[0, :size, :size]), tmp_path / f"{size}.graphml")
    with pytest.raises(je.InputError, match="only count positions"):
        read(tmp_path)


@pytest.mark.parametrize(
    "graph", [labelled(A[0], range(6)), edge_lines(A[0])], ids=["rows", "list"]
)
def test_an_atlas_in_another_order_is_never_shifted(tmp_path, graph):
    atlas = "index,name\n3,C\n1,A\n2,B\n6,F\n5,E\n4,D\n"
    with pytest.raises(je.InputError, match="--match-vertices position"):
        with_atlas(tmp_path, graph, atlas, drop_unlisted=True)


def test_frames_with_pandas_own_labels_must_have_one_size():
    with pytest.raises(je.InputError, match="only count positions"):
        je.as_graphs([pd.DataFrame(A[0]), pd.DataFrame(A[1, :5, :5])])


def test_a_skipped_number_shows_that_the_labels_are_names(tmp_path):
    kept = [0, 1, 3, 4, 5]
    files = {"a": labelled(A[0, :5, :5], range(5)), "b": labelled(A[1][np.ix_(kept, kept)], kept)}
    with pytest.warns(je.JointEmbedWarning, match="absent"):
        found = read(write(tmp_path, files))
    assert (found[0, 3, 4], found[1, 3, 4]) == (A[0, 3, 4], A[1, 3, 4])


def test_labels_that_different_programs_counted_are_aligned(tmp_path):
    write(tmp_path / "g", {f"{k}.csv": labelled(A[0], each) for k, each in COUNTED.items()})
    assert_array_equal(read(tmp_path / "g"), [A[0]] * 4)
    write(tmp_path / "g", {"z.csv": edge_lines(A[1], range(1, 7))})
    assert_array_equal(read(tmp_path / "g"), [*[A[0]] * 4, A[1]])
    options = {"output": tmp_path / "g.zarr", "append": True}
    je.import_graphs(tmp_path / "g/R.csv", **options)
    assert_array_equal(read(tmp_path / "g/pandas.csv", **options), [A[0]] * 2)


@pytest.mark.parametrize(
    ("first", "atlas", "drop_unlisted"),
    [
        (0, WITH_BACKGROUND, False),
        (0, WITH_BACKGROUND, True),
        (0, FROM_ONE, True),
        (1, "index,name\n" + "".join(f"{k},{name}\n" for k, name in enumerate(LETTERS)), True),
    ],
)
def test_edges_that_overhang_the_atlas_are_a_question(tmp_path, first, atlas, drop_unlisted):
    edges = edge_lines(A[0], range(first, first + 6))
    with pytest.raises(je.InputError, match="--match-vertices position"):
        with_atlas(tmp_path, edges, atlas, drop_unlisted=drop_unlisted)
    for options in ({"drop_unlisted": drop_unlisted, "match_vertices": "position"}, {}):
        graphs = with_atlas(tmp_path, edges, atlas if options else FROM_ONE, **options)
        assert names_of(graphs) == LETTERS
        assert_array_equal(matrices(graphs), A[:1])


def test_files_that_count_from_different_numbers_are_a_question(tmp_path):
    write(tmp_path, {"a": edge_lines(A[0]), "b": edge_lines(A[1], range(1, 7))})
    with pytest.raises(je.InputError, match=r"count from 0.*--match-vertices exact"):
        read(tmp_path)
    assert_array_equal(read(tmp_path, match_vertices="exact")[1, 1:, 1:], A[1])


def test_the_graphs_of_one_table_must_count_from_one_number(tmp_path):
    lines = [edge_lines(A[k], range(k, k + 6), ",").splitlines() for k in (0, 1)]
    rows = [f"{id_},{line}" for id_, own in zip("ab", lines, strict=True) for line in own]
    write(tmp_path, {"t.csv": "\n".join(["subject,source,target,weight", *rows])})
    with pytest.raises(je.InputError, match=r"graph a of .* vertex 0 and graph b of .* has 6"):
        read(tmp_path)


def n_refused(n_graphs, share, step):
    """Among 40 cohorts on 50 vertices, in which every other graph's numbers are `step` higher."""
    rng, n_errors = np.random.default_rng(0), 0
    for _ in range(40):
        own = [np.flatnonzero(rng.random(50) < share) + k % 2 * step for k in range(n_graphs)]
        origins = {VertexSet(len(each), tuple(map(str, each)), False): "g" for each in own}
        try:
            with muted():
                numbering.check_first_numbers(origins, [("g", each.names) for each in origins])
        except je.InputError:
            n_errors += 1
    return n_errors


def test_mixed_numbering_is_told_from_chance_and_from_turnover():
    assert n_refused(3, 0.75, step=0) == n_refused(12, 0.4, step=0) == 0
    assert n_refused(6, 0.95, step=5) == 0
    assert n_refused(20, 0.65, step=1) == 40


def test_lists_that_name_all_their_vertices_differently_are_refused(tmp_path):
    write(tmp_path, {"a": edge_lines(A[0], LETTERS), "b": edge_lines(A[1], list("uvwxyz"))})
    with pytest.raises(je.InputError, match="shares no vertex"):
        read(tmp_path)
    assert read(tmp_path, match_vertices="exact").shape == (2, 12, 12)


ORIGINAL = ["7Net_Vis", "Left-Insula", "MARCH1", "SEPT2", "ant cing", "z"]
REWRITTEN = {
    "case": [name.swapcase() for name in ORIGINAL],
    "R": ["X7Net_Vis", "Left.Insula", "MARCH1", "SEPT2", "ant.cing", "z"],
    "spreadsheet": ["7Net_Vis", "Left-Insula", "1-Mar", "02-Sep", "ant cing", "z"],
}


@pytest.mark.parametrize("names", REWRITTEN.values(), ids=REWRITTEN)
def test_a_vertex_may_be_spelt_differently_in_each_file(tmp_path, names):
    files = {"a.csv": labelled(A[0], ORIGINAL), "b.csv": labelled(A[1, ::-1, ::-1], names[::-1])}
    graphs = je.import_graphs(write(tmp_path / "g", files))
    assert list(graphs.vertices.index) == ORIGINAL
    assert_array_equal(matrices(graphs), A[:2])
    for in_graph, in_atlas in ((names, ORIGINAL), (ORIGINAL, names)):
        atlas = "name,size\n" + "".join(f"{name},1\n" for name in in_atlas[::-1])
        graphs = with_atlas(tmp_path, labelled(A[0], in_graph), atlas)
        assert_array_equal(matrices(graphs)[0], A[0, ::-1, ::-1])


@pytest.mark.parametrize("other", ["sept2", "2-Sep", "SEPT2.", "\uff33EPT2"])
def test_two_spellings_in_one_list_are_a_question(tmp_path, other):
    write(tmp_path, {"g.csv": f"from,to,weight\nSEPT2,x,1\n{other},y,2\nx,y,3\n"})
    with pytest.raises(je.InputError, match="--match-vertices loose"):
        read(tmp_path)
    assert_array_equal(read(tmp_path, match_vertices="loose"), [[[0, 1, 2], [1, 0, 3], [2, 3, 0]]])
    assert read(tmp_path, match_vertices="exact").shape == (1, 4, 4)


def test_two_spellings_in_a_log(tmp_path):
    write(tmp_path, {"log.csv": "from,to,time\nAnn,bob,1\nann,bob,1\nbob,cy,2\n"})
    options = {"time_column": "time", "every": 1}
    with pytest.raises(je.InputError, match="--match-vertices loose"):
        read(tmp_path, **options)
    assert read(tmp_path, match_vertices="loose", **options)[0, 0].tolist() == [0, 2, 0]


@pytest.mark.parametrize("other", ["1.23458E+11", "123456789012", "x"])
def test_names_that_a_spreadsheet_has_rounded_are_refused(tmp_path, other):
    write(tmp_path, {"g.csv": f"from,to,weight\n1.23457E+11,1,1\n{other},2,2\n1,2,3\n"})
    with pytest.raises(je.InputError, match=r"rounded the names.*1\.23457E\+11"):
        read(tmp_path)


def test_a_matrix_shows_that_case_tells_vertices_apart(tmp_path):
    files = {"a.csv": labelled(A[0], list("abcdeE")), "b.csv": edge_lines(A[1], "abcdeE")}
    assert_array_equal(read(write(tmp_path, files)), A[:2])


@pytest.mark.parametrize(
    "names", [np.array(list("yxxabc")), np.array(LETTERS, object)], ids=["repeated", "pickled"]
)
def test_positions_that_names_cannot_confirm_are_a_question(tmp_path, names):
    for name in "ab":
        np.savez(tmp_path / name, SC=A[0], roi_names=list("xxyabc"))
    assert_array_equal(read(tmp_path), [A[0]] * 2)
    np.savez(tmp_path / "b", SC=A[1], roi_names=names)
    with pytest.raises(je.InputError, match="--match-vertices position"):
        read(tmp_path)
    with muted():  # that the pickled names are not read
        assert_array_equal(read(tmp_path, match_vertices="position"), A[:2])


@pytest.mark.parametrize("ending", ["Total,21\n", ",\nTOTAL:,21\nMean,3.5\n", ",21\n"])
@pytest.mark.parametrize(
    "graph",
    [edge_lines(A[0]), edge_lines(A[0], LETTERS), pd.DataFrame(A[0]).to_csv(index=False)],
    ids=["numbers", "names", "matrix"],
)
def test_a_total_is_no_vertex(tmp_path, graph, ending):
    atlas = "name,size\n" + "".join(f"{name},{k}\n" for k, name in enumerate(LETTERS, 1))
    graphs = with_atlas(tmp_path, graph, atlas + ending)
    assert graphs.vertices["size"].to_dict() == dict(zip(LETTERS, range(1, 7), strict=True))
    assert_array_equal(matrices(graphs), A[:1])


def test_r_rewrites_only_the_header_of_a_matrix(tmp_path):
    write(tmp_path, {"g.csv": pd.DataFrame(A[0], ORIGINAL, REWRITTEN["R"]).to_csv()})
    graphs = je.import_graphs(tmp_path)
    assert list(graphs.vertices.index) == ORIGINAL
    assert_array_equal(matrices(graphs), A[:1])


def test_a_row_of_units_is_no_vertex(tmp_path):
    atlas = "name,x\n,mm\n" + "".join(f"{name},{k}\n" for k, name in enumerate(LETTERS))
    graphs = with_atlas(tmp_path, edge_lines(A[0], range(1, 7)), atlas)
    assert graphs.vertices["x"].to_dict() == dict(zip(LETTERS, range(6), strict=True))


def test_a_vertex_may_be_called_total(tmp_path):
    names = [*LETTERS[:5], "Total"]
    assert names_of(with_atlas(tmp_path, edge_lines(A[0], names), "\n".join(names))) == names
    atlas = "name,size\n" + "".join(f"{name},{k}\n" for k, name in enumerate(names, 1))
    nameless = pd.DataFrame(A[0]).to_csv(index=False, header=False)
    assert names_of(with_atlas(tmp_path, nameless, atlas)) == names
    assert names_of(with_atlas(tmp_path, nameless, "\n".join(["name", *names]))) == names
    assert names_of(with_atlas(tmp_path, edge_lines(A[0, :5, :5], names), atlas)) == names


def test_the_total_of_each_section_is_no_vertex(tmp_path):
    atlas = "name,size\nA,1\nB,2\nC,3\nTotal,6\nD,4\nE,5\nF,6\nTotal,15\nGrand total,21\n"
    assert names_of(with_atlas(tmp_path, edge_lines(A[0], LETTERS), atlas)) == LETTERS


def test_synonyms_in_a_lookup_table(tmp_path):
    atlas = FROM_ONE.replace("3,C\n", "3,C\n3,C-Proper\n")
    names = ["A", "B", "C-Proper", "D", "E", "F"]
    assert names_of(with_atlas(tmp_path, labelled(A[0], names), atlas)) == names
    graphs = with_atlas(tmp_path, edge_lines(A[0], range(1, 7)), atlas + "7,Total\n")
    assert names_of(graphs) == LETTERS
    assert_array_equal(matrices(graphs), A[:1])


def test_a_table_of_graphs_without_edges_has_no_numbering_to_doubt(tmp_path):
    rows = "".join(f"a,{vertex},{vertex + 1},0\n" for vertex in range(11))
    write(tmp_path, {"g.csv": "layer,source,target,weight\n" + rows})
    assert_array_equal(read(tmp_path), np.zeros((1, 12, 12)))
