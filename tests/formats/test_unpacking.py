"""One limit on what any container unpacks to, and what is said of one that cannot be unpacked."""

import gzip
import io
import zipfile

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
import xarray as xr
import zarr

import jointembed as je
from tests.formats.samples import edge_lines, matrices, stack, write

LINES = edge_lines(stack()[0])
ZEROS = np.zeros((30, 1000, 1000), np.uint8)


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("fc", ZEROS.shape, ZEROS.dtype, compression="gzip")


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def nested(path):
    """Neither the archive nor its member unpacks past the limit on its own."""
    noise = np.random.default_rng(0).integers(48, 58, 1000, np.uint8).tobytes()
    zipped(path, {"g.npy.gz": gzip.compress(b"\x93NUMPY" + noise + bytes(2**16)) * 400})


def repeats_in_parquet(path, n_rows, text):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    column = pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int32), [text])
    parquet.write_table(pa.table({"a": column}), path, store_schema=False)


BOMBS = {
    "g.npz": lambda path: np.savez_compressed(path, ZEROS),
    "g.mat": lambda path: scipy.io.savemat(path, {"fc": ZEROS}, do_compression=True),
    "g.h5": hdf5,
    "g.nc": lambda path: xr.Dataset({"fc": (tuple("gij"), ZEROS)}).to_netcdf(
        path, engine="h5netcdf", encoding={"fc": {"zlib": True, "chunksizes": (10, 1000, 1000)}}
    ),
    "g.zarr": lambda path: zarr.create_array(path, shape=ZEROS.shape, dtype="u1"),
    "many.zip": lambda path: zipped(path, {f"{k}.txt": bytes(10**7) for k in range(3)}),
    "nested.zip": nested,
    "rows.parquet": lambda path: repeats_in_parquet(path, 10**6, "a"),
    "texts.parquet": lambda path: repeats_in_parquet(path, 10**4, "a" * 10**6),
}


@pytest.mark.parametrize("name", BOMBS)
def test_what_unpacks_too_far_is_refused(tmp_path, name):
    BOMBS[name](tmp_path / name)
    with pytest.raises(je.InputError, match="unpacks to is past the limit"):
        je.import_graphs(tmp_path / name)


def test_a_matrix_of_nearly_all_zeros_is_read(tmp_path):
    matrix = np.zeros((1800, 1800))
    matrix[0, 1] = matrix[1, 0] = 5
    np.savez_compressed(tmp_path / "g.npz", matrix)
    assert matrices(je.import_graphs(tmp_path))[0, 0, 1] == 5


@pytest.mark.parametrize(
    ("member", "after", "filler"),
    [
        ("xl/worksheets/sheet1.xml", b'<row r="1">', b"<c/>"),
        ("xl/styles.xml", b'<cellXfs count="1">', b"<xf/>"),
    ],
)
def test_a_workbook_has_the_same_limit(tmp_path, member, after, filler):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["id", "age"])
    book.save(saved)
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = members[member].replace(after, after + filler * 10**6)
    zipped(tmp_path / "t.xlsx", members)
    with pytest.raises(je.InputError, match=r"past the limit.*save the sheet as CSV"):
        je.import_graphs(write(tmp_path, {"g": LINES}) / "g", covariates=tmp_path / "t.xlsx")


def test_graphs_on_further_sheets_are_not_lost(tmp_path):
    book = openpyxl.Workbook()
    for sheet, matrix in zip([book.active, book.create_sheet("s2")], stack(2), strict=True):
        for row in matrix.tolist():
            sheet.append(row)
    book.save(tmp_path / "g.xlsx")
    with pytest.raises(je.InputError, match="not those like it: s2"):
        je.import_graphs(tmp_path / "g.xlsx")
    book["s2"].sheet_state = "hidden"
    book.save(tmp_path / "g.xlsx")
    assert (matrices(je.import_graphs(tmp_path / "g.xlsx")) == stack(2)[:1]).all()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.txt.gz", LINES, "not packed as the ending of its name says"),
        ("g.txt", gzip.compress(LINES.encode(), mtime=0), "Add .gz"),
        ("g.nc", b"CDF\5" + bytes(40), "nccopy"),
    ],
    ids=["plain", "packed", "CDF-5"],
)
def test_a_sound_file_that_is_not_read_is_named(tmp_path, name, content, message):
    with pytest.raises(je.InputError, match=message):
        matrices(je.import_graphs(write(tmp_path, {name: content})))
