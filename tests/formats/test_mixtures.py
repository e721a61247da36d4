"""Graphs that do not go together in one collection, and others that only seem not to."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jointembed as je
from tests.formats.samples import edge_lines, matrices, read, stack, write

pytestmark = pytest.mark.filterwarnings("error::jointembed.errors.JointEmbedWarning")

A = stack()
CORRELATIONS = np.corrcoef(np.random.default_rng(0).normal(size=(6, 30))).round(3)
DIRECTED = np.triu(A[0]) + np.tril(A[1])


def saved(folder, names, graphs):
    tables = [pd.DataFrame(graph).to_csv(index=False, header=False) for graph in graphs]
    return write(folder, {f"{k}.csv": t for k, t in zip(names.split(), tables, strict=True)})


@pytest.mark.parametrize(
    ("names", "second", "message"),
    [
        ("sub-1_seg-A_relmat sub-2_seg-B_relmat", A[1], "seg-a, seg-b"),
        ("sub-1_atlas-A_connectome sub-1_atlas-A_volume", A[1], "connectome, volume"),
        ("s1_FA s1_count", A[1], "count, fa"),
        ("s1_pearson s1_partial", A[1], "partial, pearson"),
        ("s1_net s1_net_meanlength", A[1], "meanlength with others"),
        ("aal/s1 desikan/s1", A[1], "aal, desikan"),
        ("s1 s2", 1000 * A[1], "weights reach"),
        ("s1 s2", A[1] / 1001, "counts in .*s1.csv, but correlations or shares"),
        ("s1 s2", CORRELATIONS, "counts in .*s1.csv, but correlations"),
    ],
)
def test_a_mixture_is_a_question(tmp_path, names, second, message):
    saved(tmp_path, names, [A[0], second])
    with pytest.raises(je.InputError, match=f"{message}.*--allow-mixed"):
        read(tmp_path)
    assert len(read(tmp_path, allow_mixed=True)) == 2


@pytest.mark.parametrize(
    "names",
    [
        "sub-1_pre sub-1_post sub-2_pre",
        "sub-1_task-rest_relmat sub-1_task-motor_relmat sub-2_task-rest_relmat",
        "sub-1_desc-window1_relmat sub-1_desc-window2_relmat sub-1_desc-window3_relmat",
        "MD_01 HC_01 HC_02",
        "full_remission/s1 partial_remission/s2 control/s3",
        "toronto_pearson_2020 heathrow_2020 jfk_2020",
        "CC110033 CC110037 CC110045",
    ],
)
def test_conditions_and_subjects_are_no_mixture(tmp_path, names):
    assert len(read(saved(tmp_path, names, A))) == 3


@pytest.mark.parametrize("counts", [A[0], 0.37 * A[0]], ids=["whole", "scaled"])
def test_one_file_may_hold_a_mixture(tmp_path, counts):
    np.save(tmp_path / "s.npy", [counts, counts, CORRELATIONS, counts])
    with pytest.raises(je.InputError, match=r"counts in graph 0 .* in graph 2 of .*s\.npy"):
        read(tmp_path)
    np.savez(tmp_path / "t", nets=[counts, CORRELATIONS], subjects=["a", "b"], group=[1, 2])
    assert_array_equal(read(tmp_path / "t.npz", where="group=1"), [counts])


def test_sparse_layers_may_list_only_their_own_vertices(tmp_path):
    expected = np.zeros((3, 16, 16))
    names = list("abcdefghijklmnop")
    for layer, size in enumerate((8, 12, 16)):
        path = np.eye(size, k=1) + np.eye(size, k=-1)
        expected[layer, :size, :size] = path
        pd.DataFrame(path, names[:size], names[:size]).to_csv(tmp_path / f"{layer}.csv")
    with pytest.warns(je.JointEmbedWarning, match="some are absent"):
        assert_array_equal(read(tmp_path), expected)


def test_a_busy_day_is_no_other_unit(tmp_path):
    busy = A[1].copy()
    busy[0, 1] = busy[1, 0] = 10**5
    assert_array_equal(read(saved(tmp_path, "day1 day2", [A[0], busy])), [A[0], busy])


def test_where_may_choose_one_measure(tmp_path):
    saved(tmp_path, "sub-1_desc-count_relmat sub-1_desc-r_relmat", [A[0], CORRELATIONS])
    assert_array_equal(read(tmp_path, where="desc=r"), [CORRELATIONS])


def test_matrices_of_two_atlases_are_a_question(tmp_path):
    for n in (6, 12):
        names = [f"Vis_{k}" for k in range(n)]
        pd.DataFrame(stack(1, n)[0], names, names).to_csv(tmp_path / f"s{n}.csv")
    with pytest.raises(je.InputError, match=r"s6\.csv lacks 6 of the 12"):
        read(tmp_path)


def test_another_measure_is_not_appended(tmp_path):
    saved(tmp_path, "s1 s2", [A[0], CORRELATIONS])
    options = {"output": tmp_path / "g.zarr", "append": True}
    read(tmp_path / "s1.csv", **options)
    with pytest.raises(je.InputError, match="counts in the collection"):
        read(tmp_path / "s2.csv", **options)


def test_the_mean_halves_every_directed_list(tmp_path):
    one_way = np.zeros((6, 6))
    one_way[[0, 2, 3, 5], [1, 1, 4, 0]] = 2, 4, 6, 8
    files = {"a": edge_lines(DIRECTED, both=True), "b": edge_lines(one_way, both=True)}
    expected = [(DIRECTED + DIRECTED.T) / 2, (one_way + one_way.T) / 2]
    assert_array_equal(read(write(tmp_path / "g", files), symmetrize="mean"), expected)
    options = {"output": tmp_path / "g.zarr", "append": True, "symmetrize": "mean"}
    read(tmp_path / "g/a", **options)
    assert_array_equal(read(tmp_path / "g/b", **options), expected)


def test_a_triangle_among_directed_graphs_is_a_question(tmp_path):
    saved(tmp_path, "a b", [DIRECTED, np.triu(A[2])])
    with pytest.raises(je.InputError, match="--symmetrize max or sum"):
        read(tmp_path, symmetrize="mean")
    assert_array_equal(read(tmp_path, symmetrize="mean", allow_mixed=True)[1], A[2])


def test_an_append_that_overlaps_is_refused(tmp_path):
    values = stack(4, 8)
    options = {"output": tmp_path / "g.zarr", "append": True}
    for name, some in {"a": values[:2], "all": values, "rest": values[2:]}.items():
        np.save(tmp_path / name, some)
    read(tmp_path / "a.npy", **options)
    with pytest.raises(je.InputError, match="already has graph 1 of"):
        read(tmp_path / "all.npy", **options)
    assert_array_equal(matrices(je.import_graphs(tmp_path / "rest.npy", **options)), values)


def test_an_id_that_has_lost_its_zeros_is_the_same_id(tmp_path):
    saved(tmp_path, "007 7", A[:2])
    options = {"output": tmp_path / "g.zarr", "append": True}
    read(tmp_path / "007.csv", **options)
    with pytest.raises(je.InputError, match="already has the ids 007"):
        read(tmp_path / "7.csv", **options)
    write(tmp_path, {"t.csv": "graph,source,target\n007,a,b\n008,b,c\n7,a,c\n"})
    with pytest.raises(je.InputError, match="'007' and '7' differ only in zeros"):
        read(tmp_path / "t.csv")
