"""What other programs make of our outputs."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jointembed as je
from jointembed.store.collections import write_collection
from jointembed.store.results import write_result

NAMES = ["=1+1", "@SUM(A1)", "-x", 'a,"b"', "Zoë 脑", "line\r=break"]


@pytest.fixture(scope="module")
def named(fit):
    return fit.assign_coords(graph=NAMES, **{"=note": ("graph", NAMES[::-1])})


def test_plain_xarray_opens_everything_without_a_warning(tmp_path, graphs, named):
    write_collection(graphs, f"{tmp_path}/graphs.zarr")
    write_result(named, f"{tmp_path}/fit.zarr")
    write_result(named, f"{tmp_path}/fit.nc")
    script = """
import sys, warnings, xarray, zarr, dask.array, h5netcdf
sys.modules["jointembed"] = None
warnings.simplefilter("error")
assert xarray.open_zarr("graphs.zarr").load()["weights"].shape == (6, 78)
xarray.testing.assert_equal(xarray.open_zarr("fit.zarr").load(), xarray.load_dataset("fit.nc"))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["fit.zarr", "fit.nc"])
def test_a_result_comes_back_as_it_was(tmp_path, named, name):
    extra = {"flag": ("graph", np.arange(6) > 2), "none": ("nothing", []), "p": np.nan, "s": "é"}
    result = named.assign(extra).assign_attrs(count=np.int64(3))
    write_result(result, f"{tmp_path}/{name}")
    xr.testing.assert_identical(je.open_result(tmp_path / name), result)


def test_a_table_keeps_numbers_exact_and_names_as_text(tmp_path, named):
    write_result(named, f"{tmp_path}/fit.csv")
    write_result(named, f"{tmp_path}/fit.csv", overwrite=True)
    table = pd.read_csv(tmp_path / "fit.csv")
    np.testing.assert_allclose(table[["loadings_1", "loadings_2"]], named["loadings"], rtol=1e-12)
    with open(tmp_path / "fit.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert [row[0] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-x", *NAMES[3:]]
    assert "'=note" in header
