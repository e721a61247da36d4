"""Every real file, against a parse that shares no code with the readers."""

import csv
import re

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from tests.formats.samples import matrices, read


def from_edges(path, n, base):
    rows, cols, weights = np.loadtxt(path, unpack=True)
    matrix = np.zeros((n, n))
    matrix[rows.astype(int) - base, cols.astype(int) - base] = weights
    return np.maximum(matrix, matrix.T)


def test_mice_from_the_whole_folder(data):
    graphs = je.import_graphs(data / "mice", covariates=data / "mice/participants.csv")
    paths = sorted((data / "mice/edgelists").iterdir())
    assert_array_equal(matrices(graphs), [from_edges(path, 332, 0) for path in paths])
    with open(data / "mice/participants.csv") as file:
        genotypes = {row["participant_id"]: row["genotype"] for row in csv.DictReader(file)}
    assert list(graphs.covariates["genotype"]) == [genotypes[path.name[:9]] for path in paths]
    with pytest.raises(je.InputError, match="not among the 166"):
        je.import_graphs(paths[0], vertices=data / "mice/atlas.csv")


def test_mrn114_joins_113_subjects_with_a_score(data):
    graphs = je.import_graphs(data / "mrn114/mat", covariates=data / "mrn114/covariates.csv")
    paths = sorted((data / "mrn114/mat").iterdir())
    upper = np.array(
        [scipy.io.loadmat(path, spmatrix=False)["fibergraph"].toarray() for path in paths]
    )
    assert_array_equal(matrices(graphs), upper + upper.transpose(0, 2, 1))
    with open(data / "mrn114/covariates.csv") as file:
        ages = {row["URSI"].strip(): row["Age"] for row in csv.DictReader(file)}
    assert list(graphs.covariates["Age"]) == [float(ages[path.name[:9]]) for path in paths]
    assert graphs.covariates["CCI"].count() == 113


@pytest.mark.parametrize(
    ("folder", "nodes"),
    [("mrn114", [str(k + 1) for k in range(70)]), ("kki42", [f"n{k}" for k in range(70)])],
)
def test_graphml(data, folder, nodes):
    paths = sorted((data / folder / "graphml").iterdir())
    expected = np.zeros((len(paths), 70, 70))
    for matrix, path in zip(expected, paths, strict=True):
        edges = re.findall(r'source="(.*?)" target="(.*?)">\s*<data.*?>(.*?)<', path.read_text())
        for source, target, weight in edges:
            ends = nodes.index(source), nodes.index(target)
            matrix[ends] = matrix[ends[::-1]] = float(weight)
    assert_array_equal(read(data / folder / "graphml"), expected)


def test_drosophila_is_sparse_and_needs_a_rule(data):
    path = data / "drosophila/drosophila_genetic_multiplex.edges"
    with pytest.raises(je.InputError, match="--symmetrize mean, max or sum"):
        je.import_graphs(path, format="multiplex")
    nodes = data / "drosophila/drosophila_genetic_nodes.txt"
    table = np.loadtxt(path, dtype=int)
    for rule in ("max", "mean"):
        graphs = je.import_graphs(data / "drosophila", symmetrize=rule, vertices=nodes)
        assert graphs.sparse
        assert graphs.vertices["nodeLabel"][1] == "fkh"
        for layer, found in enumerate(graphs.source(0, 7)().matrices(), 1):
            _, rows, cols, weights = table[table[:, 0] == layer].T
            matrix = sp.csr_array((weights, (rows - 1, cols - 1)), (8215, 8215))
            expected = matrix.maximum(matrix.T) if rule == "max" else (matrix + matrix.T) / 2
            assert (found != expected).nnz == 0


def test_correlation_matrices_with_a_numeric_header(data):
    folder = data / "formats/relmat_tsv"
    graphs = je.import_graphs(folder)
    expected = [np.loadtxt(path, skiprows=1) for path in sorted(folder.iterdir())]
    assert_allclose(matrices(graphs), expected, atol=1e-6)
    assert list(graphs.covariates["run"]) == ["01", "02", "01"]


def test_one_based_edge_lists(data):
    folder = data / "formats/ndmg_ssv"
    assert_array_equal(read(folder), [from_edges(p, 70, 1) for p in sorted(folder.iterdir())])


def test_fsl_is_asymmetric(data):
    (path,) = (data / "formats/fsl").iterdir()
    with pytest.raises(je.InputError, match="directed"):
        read(path)
    assert_array_equal(
        read(path, symmetrize="mean")[0], (np.loadtxt(path) + np.loadtxt(path).T) / 2
    )


def test_matlab_cell_array_with_its_subjects(data):
    (path,) = (data / "formats/matlab").glob("exampledata*")
    graphs, saved = je.import_graphs(path), scipy.io.loadmat(path, squeeze_me=True)
    assert_allclose(matrices(graphs), np.stack(saved["data"]), rtol=1e-6)
    assert list(graphs.ids) == [str(subject) for subject in saved["subjects"]]


def test_matlab_hdf5_with_several_variables(data):
    path = data / "formats/matlab/Figure2.mat"
    with pytest.raises(je.InputError, match="--variable"):
        read(path)
    with h5py.File(path) as file:
        square = {k: v[:] for k, v in file.items() if getattr(v, "shape", 0) == (479, 479)}
    assert len(square) == 4
    for name, expected in square.items():
        assert_allclose(read(path, variable=name)[0], expected, atol=1e-6)
