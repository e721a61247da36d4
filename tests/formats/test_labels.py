"""Ids and vertex names that are saved beside the graphs, and ids that are made up for them."""

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

import jointembed as je
from tests.formats.samples import edge_lines, matrices, stack, write

A = stack()
IDS = [3, 1, 2]


@pytest.fixture
def ages(tmp_path):
    return write(tmp_path, {"t.csv": "id,age\n1,10\n2,20\n3,30\n"}) / "t.csv"


def cell(values):
    cells = np.empty(len(values), object)
    cells[:] = values
    return cells


def test_each_variable_takes_its_own_lists(tmp_path):
    study = {
        group: {"SC": A, "subjects": cell([f"{group[0]}{k}" for k in IDS]), "rois": cell(names)}
        for group, names in (("patients", list("abcdef")), ("controls", list("uvwxyz")))
    }
    scipy.io.savemat(tmp_path / "s.mat", study)
    graphs = je.import_graphs(tmp_path / "s.mat", variable="controls.SC")
    assert list(graphs.ids) == ["c3", "c1", "c2"]
    assert list(graphs.vertices.index) == list("uvwxyz")
    np.savez(tmp_path / "s.npz", SC_pat=A, SC_ctl=A, subjects_pat=[7, 8, 9])
    assert list(je.import_graphs(tmp_path / "s.npz", variable="SC_ctl").ids) == [0, 1, 2]
    assert list(je.import_graphs(tmp_path / "s.npz", variable="SC_pat").ids) == ["7", "8", "9"]


@pytest.mark.parametrize(
    "lists",
    [
        {"scan_date": ["May", "June", "July"], "subjects": ["3", "1", "2"]},
        {"subjects": [["3"], ["1"], ["2"]]},
        {"subject_age": [1, 2, 3], "site_id": [1, 1, 2], "subjNum": IDS},
        {"patient": [0, 1, 2], "patient_id": IDS},
        {"all_id": np.array(IDS, float)},
    ],
)
def test_the_list_of_ids_is_found(tmp_path, ages, lists):
    np.savez(tmp_path / "s.npz", SC=A, **lists)
    graphs = je.import_graphs(tmp_path / "s.npz", covariates=ages)
    assert list(graphs.covariates["age"]) == [30, 10, 20]


@pytest.mark.parametrize(
    "study",
    [
        {"SC": A, "subjects": cell(IDS)},
        {"data": cell([{"id": k, "conn": {"SC": a}} for k, a in zip(IDS, A, strict=True)])},
        {"s": np.array(list(zip(IDS, A, strict=True)), [("id", object), ("SC", object)])},
    ],
)
def test_matlab_cells_and_structs(tmp_path, ages, study):
    scipy.io.savemat(tmp_path / "s.mat", study)
    graphs = je.import_graphs(tmp_path / "s.mat", covariates=ages)
    assert list(graphs.covariates["age"]) == [30, 10, 20]
    assert_array_equal(matrices(graphs), A)


@pytest.mark.parametrize("structs", [False, True])
def test_matlab_73_text_and_structs(tmp_path, ages, structs):
    with h5py.File(tmp_path / "s.mat", "w") as file:
        if structs:
            for k, a in zip(IDS, A, strict=True):
                file[f"#refs#/{k}/SC"], file[f"#refs#/{k}/id"] = a, [[float(k)]]
            file["data"] = np.array([[file[f"#refs#/{k}"].ref for k in IDS]], h5py.ref_dtype)
        else:
            file["SC"] = A
            file["subjects"] = np.array([list(f"sub{k} ".encode()) for k in IDS], "u2").T
            file["subjects"].attrs["MATLAB_class"] = b"char"
    graphs = je.import_graphs(tmp_path / "s.mat", covariates=ages)
    assert list(graphs.covariates["age"]) == [30, 10, 20]
    assert_array_equal(matrices(graphs), A)


def test_repeated_ids_share_their_row(tmp_path, ages):
    np.savez(tmp_path / "s.npz", SC=A, subjects=[3, 3, 1])
    graphs = je.import_graphs(tmp_path / "s.npz", covariates=ages)
    assert list(graphs.ids) == ["3_rep-1", "3_rep-2", "1_rep-1"]
    assert list(graphs.covariates["age"]) == [30, 30, 10]


def test_pickled_ids_are_not_replaced_by_positions(tmp_path, ages):
    np.savez(tmp_path / "s.npz", SC=A, subjects=cell(["3", "1", "2"]))
    with pytest.raises(je.InputError, match=r"'subjects', are pickled.*astype"):
        je.import_graphs(tmp_path / "s.npz", covariates=ages)
    with pytest.warns(je.JointEmbedWarning, match="'subjects', are pickled"):
        assert list(je.import_graphs(tmp_path / "s.npz").ids) == [0, 1, 2]


def test_a_position_in_a_stack_is_never_taken_for_a_subject(tmp_path, ages):
    for name in ("batch_a", "batch_b"):
        np.save(tmp_path / name, A)
    with pytest.raises(je.InputError, match="None of the ids"):
        je.import_graphs(tmp_path / "*.npy", covariates=ages)


def test_appended_ids_have_as_many_folders_as_the_old(tmp_path):
    for subject, a in zip(("s1", "s2", "s3"), A, strict=True):
        (tmp_path / subject).mkdir()
        np.save(tmp_path / subject / "conn", a)
    options = {"output": tmp_path / "g.zarr", "append": True}
    je.import_graphs([tmp_path / "s1", tmp_path / "s2"], **options)
    with pytest.raises(je.InputError, match="already has the ids s1/conn"):
        je.import_graphs(tmp_path / "s1", **options)
    assert je.import_graphs(tmp_path / "s3", **options).ids[-1] == "s3/conn"


@pytest.mark.parametrize("first", ["a.npz", "a.txt"])
def test_a_nameless_matrix_is_not_appended_to_reordered_vertices(tmp_path, first):
    write(tmp_path, {"a.txt": edge_lines(A[0], list("zebrat"))})
    np.savez(tmp_path / "a.npz", SC=A[0], roi_names=list("614523"))
    np.save(tmp_path / "b.npy", A[0])
    je.import_graphs(tmp_path / first, output=tmp_path / "g.zarr")
    with pytest.raises(je.InputError, match="has no vertex names"):
        je.import_graphs(tmp_path / "b.npy", output=tmp_path / "g.zarr", append=True)
