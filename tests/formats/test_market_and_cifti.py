"""Matrix Market as SciPy and other programs write it, and the direction of CIFTI's edges."""

import numpy as np
import pytest
import scipy.io
from nibabel import cifti2
from numpy.testing import assert_array_equal

import jointembed as je
from tests.formats.samples import read, write


def market(folder, kind, *lines):
    head = f"%%MatrixMarket matrix coordinate {kind}\n% café + 2d\n3 3 {len(lines)}\n"
    return write(folder, {"g.mtx": (head + "\n".join(lines)).encode("latin-1")})


def test_repeated_entries_add_up_as_in_scipy(tmp_path):
    market(tmp_path, "real general", "1 2 2", "1 2 2", "3 2 3", "3 2 4")
    matrix = scipy.io.mmread(tmp_path / "g.mtx", spmatrix=False)
    assert_array_equal(read(tmp_path, directed=True)[0], matrix.toarray())
    assert read(tmp_path, directed=True, repeats="max")[0, 2, 1] == 4


@pytest.mark.parametrize(
    ("kind", "weight"),
    [("unsigned-integer", "5"), ("real", "+5.0E+00"), ("double", "0.5D+01"), ("integer", "+5")],
)
def test_spellings_of_numbers(tmp_path, kind, weight):
    found = read(market(tmp_path, f"{kind} symmetric", f"2 1 {weight}", "3 2 1"))
    assert_array_equal(found[0], [[0, 5, 0], [5, 0, 1], [0, 1, 0]])


def test_what_scipy_would_misread_is_refused(tmp_path):
    with pytest.raises(je.InputError, match=r"line 4.*'pattern'"):
        read(market(tmp_path, "pattern general", "2 1 7"))
    with pytest.raises(je.InputError, match=r"both triangles.*--repeats max"):
        read(market(tmp_path, "real symmetric", "2 1 7", "1 2 7"))
    assert read(tmp_path, repeats="max")[0, 0, 1] == 7


def test_ciftis_rows_are_those_in_the_file(tmp_path):
    models = [cifti2.BrainModelAxis.from_surface([k], 3, "cortex_left") for k in range(3)]
    axis = cifti2.ParcelsAxis.from_brain_models(list(zip("abc", models, strict=True)))
    path = tmp_path / "s1.pconn.nii"
    cifti2.Cifti2Image(np.arange(9, dtype="f4").reshape(3, 3), (axis, axis)).to_filename(path)
    # The format stores the values of a row side by side.
    rows = np.frombuffer(path.read_bytes()[-36:], "f4").reshape(3, 3)
    assert_array_equal(read(path, directed=True)[0], rows)
