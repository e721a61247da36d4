"""The margins of matrices, rectangles, flattened graphs and time series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from tests.formats.samples import read, write

COUNTS = np.add.outer(*[[5, 90, 31, 2, 66, 17, 48]] * 2)
np.fill_diagonal(COUNTS, 0)


@pytest.mark.parametrize("lost", [np.s_[:-1], np.s_[1:], np.s_[:, :-1], np.s_[:, 1:]])
@pytest.mark.parametrize("has_numbers", [False, True])
def test_weights_do_not_become_the_names_of_a_matrix_that_lost_a_line(tmp_path, lost, has_numbers):
    frame = pd.DataFrame(COUNTS[lost])
    is_wide = frame.shape[1] == 7
    frame.to_csv(tmp_path / "a.csv", header=has_numbers and is_wide, index=has_numbers > is_wide)
    with pytest.raises(je.InputError, match=r"--(row-names|header) yes"):
        read(tmp_path, directed=True)


@pytest.mark.parametrize("axis", ["index", "header"])
def test_numbers_along_one_side_are_names(tmp_path, axis):
    def saved(values, names):
        sides = {"index": False, "header": False, axis: True}
        pd.DataFrame(values, names, names).to_csv(tmp_path / "a.csv", **sides)
        return tmp_path

    def assert_named(values, names, **options):
        found = je.import_graphs(saved(values, names), **options).to_xarray()
        assert_array_equal(found.sel(row=names, col=names), [values])

    shuffled = [7, 300, 2, 90, 41, 5, 18]
    assert_named(COUNTS, [1001, 1002, 1003, 10, 11, 12, 49])
    assert_named(COUNTS / 8, shuffled)
    assert_named(COUNTS, shuffled, **{"row_names" if axis == "index" else "header": True})


@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", ";\n"), (" ", "\n")])
@pytest.mark.parametrize(
    "title", ["", "Cohort A\n\n", "The second wave of our study of all of it\n"]
)
@pytest.mark.parametrize("corner", [None, "id"])
def test_every_kind_of_grid_has_the_same_margins(tmp_path, separator, end, title, corner):
    values = np.random.default_rng(0).random((8, 6)).round(3)
    frame = pd.DataFrame(values, [f"r{k}" for k in range(8)], list("abcdef"))
    head, _, body = frame.to_csv(sep=separator, index_label=corner or False).partition("\n")
    path = write(tmp_path, {"a.txt": f"{title}{head}\n{body.replace(chr(10), end)}"}) / "a.txt"
    assert_array_equal(
        je.import_graphs(path, bipartite=True, format="matrix").to_xarray()[0], values
    )
    rows, cols = np.triu_indices(4, 1)
    assert_array_equal(read(path, flattened="upper")[:, rows, cols], values)
    assert_allclose(read(path, timeseries=True, time_axis="rows")[0], frame.corr(), atol=1e-6)


def test_a_short_header_that_counts_is_no_graph(tmp_path):
    counts = np.random.default_rng(0).integers(10, 200, (8, 6))
    pd.DataFrame(counts).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(je.InputError, match="--header yes"):
        read(tmp_path, flattened="upper")
    pd.DataFrame(counts[:, :3] / 7).to_csv(tmp_path / "a.csv", index=False)
    assert_allclose(read(tmp_path, bipartite=True, format="matrix"), [counts[:, :3] / 7])


def test_signals_in_an_odd_spelling_are_not_dropped_as_labels(tmp_path):
    signals = np.random.default_rng(0).random((20, 4)).round(3).astype(str).astype(object)
    signals[:15, 0] = "(" + signals[:15, 0] + ")"
    pd.DataFrame(signals, columns=list("abcd")).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(je.InputError, match="is not a number"):
        read(tmp_path, timeseries=True, time_axis="rows")
