"""netCDF and xarray's Zarr: the values and labels that xarray itself gives back."""

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from tests.formats.samples import matrices, read, stack, write

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")

A = stack()
ONE_WAY = np.triu(A) + 2 * np.tril(A)
IDS, NAMES = ["s1", "s2", "s3"], list("FEDABC")
SAVE = {
    "hdf5.nc": lambda data, path: data.to_netcdf(path, engine="h5netcdf"),
    "classic.nc": lambda data, path: data.to_netcdf(path, engine="scipy"),
    "netcdf.h5": lambda data, path: data.to_netcdf(path, engine="h5netcdf"),
    "2.zarr": lambda data, path: data.to_zarr(path, zarr_format=2),
    "3.zarr": lambda data, path: data.to_zarr(path, zarr_format=3, consolidated=False),
}


def labelled(values=A, **coords):
    coords = {"subject": IDS, "roi1": NAMES, "roi2": NAMES} | coords
    given = {name: labels for name, labels in coords.items() if labels is not None}
    return xr.Dataset({"fc": (("subject", "roi1", "roi2"), values)}, given)


@pytest.fixture
def imported(tmp_path):
    def saved_and_imported(data, **options):
        data.to_netcdf(tmp_path / "g.nc", engine="h5netcdf")
        return je.import_graphs(tmp_path / "g.nc", **options)

    return saved_and_imported


@pytest.mark.parametrize("name", SAVE)
def test_scales_labels_and_covariates(tmp_path, name):
    values = ONE_WAY / 100
    values[0, 0, 1] = np.nan
    seen = pd.to_datetime(["2020-01-02", "2020-03-04", "2021-12-31"])
    data = labelled(values, age=("subject", [21, 22, 23]), lobe=("roi1", list("xxyyzé")))
    data = data.assign(sex=("subject", list("fmf")), seen=("subject", seen))
    data = data.isel(roi2=[2, 0, 1, 5, 4, 3]).transpose("roi1", "roi2", "subject")
    data["fc"].encoding = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -9999}
    SAVE[name](data, tmp_path / name)
    graphs = je.import_graphs(tmp_path, directed=True)
    assert_allclose(matrices(graphs), values)
    assert list(graphs.ids) == IDS
    assert graphs.vertices["lobe"].to_dict() == dict(zip(NAMES, "xxyyzé", strict=True))
    assert list(graphs.vertices.index) == NAMES
    expected = {"age": [21, 22, 23], "sex": list("fmf"), "seen": list(seen)}
    assert graphs.covariates.to_dict("list") == expected


def test_one_array_of_a_store_keeps_its_scale_and_labels(tmp_path):
    data = labelled().assign(sc=lambda data: 2 * data["fc"])
    data["sc"].encoding = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1}
    SAVE["2.zarr"](data, tmp_path / "g.zarr")
    for graphs in (
        je.import_graphs(tmp_path / "g.zarr", variable="sc"),
        je.import_graphs(tmp_path / "g.zarr/sc"),
        je.as_graphs(tmp_path / "g.zarr/sc"),
    ):
        assert_array_equal(matrices(graphs), 2 * A)
        assert list(graphs.ids) == IDS


def test_dimensions_without_labels_are_positions(tmp_path, imported):
    table = write(tmp_path, {"y.csv": "id,y\n0,10\n1,11\n2,12\n"}) / "y.csv"
    graphs = imported(labelled(subject=None, roi1=None, roi2=None), covariates=table)
    assert list(graphs.covariates["y"]) == [10, 11, 12]
    assert list(graphs.vertices.index) == list(range(6))


def test_labels_that_are_no_index(imported):
    data = labelled(subject=range(3), roi1=None, roi2=None)
    graphs = imported(data.assign(subject_id=("subject", IDS), roi_name=("roi1", NAMES)))
    assert [*graphs.ids, *graphs.vertices.index] == [*IDS, *NAMES]


def test_a_cube_is_told_by_its_labels(imported):
    cube = stack(6, 6)
    data = xr.DataArray(cube, {"k": list("uvwxyz"), "i": NAMES, "j": NAMES}, ("k", "i", "j"))
    assert_array_equal(matrices(imported(data.transpose("i", "k", "j"))), cube)
    with pytest.raises(je.InputError, match="--graph-axis"):
        imported(data.drop_vars(["i", "j"]))


def test_the_dimensions_names_give_the_direction(imported):
    data = labelled(ONE_WAY).rename(roi1="source", roi2="target")
    graphs = imported(data.transpose("subject", "target", "source"), directed=True)
    assert_array_equal(matrices(graphs), ONE_WAY)


def test_rows_and_columns_with_other_labels(imported):
    data = labelled(roi2=list("uvwxyz"))
    with pytest.raises(je.InputError, match=r"--bipartite yes.*--bipartite no"):
        imported(data)
    assert list(imported(data, bipartite="no").vertices.index) == NAMES
    two_sided = imported(data.isel(roi2=[0, 1]), bipartite="yes")
    again = imported(two_sided.to_xarray())
    assert_array_equal(again.to_xarray(), A[:, :, :2])
    assert list(again.vertices.index[-3:]) == ["left_C", "right_u", "right_v"]


def test_a_file_for_each_subject_beside_a_result(tmp_path):
    for position in range(3):
        one = labelled(age=("subject", [21, 22, 23])).isel(subject=position)
        one.to_netcdf(tmp_path / f"{position}.nc")
    je.embed(A, 1, output=tmp_path / "fit.nc", workers=0)
    graphs = je.import_graphs(tmp_path)
    assert_array_equal(matrices(graphs), A)
    assert graphs.covariates["age"].to_dict() == {"s1": 21, "s2": 22, "s3": 23}


@pytest.mark.filterwarnings("ignore:Duplicate dimension")
def test_rows_and_columns_on_one_dimension_in_a_group(tmp_path):
    with h5netcdf.File(tmp_path / "g.nc", "w") as file:
        group = file.create_group("study")
        group.dimensions = {"scan": 3, "roi": 6}
        group.create_variable("roi", ("roi",), data=np.arange(11, 17))
        group.create_variable("fc", ("scan", "roi", "roi"), data=ONE_WAY)
    graphs = je.import_graphs(tmp_path / "g.nc", directed=True)
    assert_array_equal(matrices(graphs), ONE_WAY)
    assert list(graphs.vertices.index) == list(range(11, 17))


def test_time_series_and_flattened_graphs(tmp_path, imported):
    signals = np.random.default_rng(0).normal(size=(20, 6))
    graphs = imported(xr.DataArray(signals, {"roi": NAMES}, ("time", "roi")), timeseries=True)
    assert_allclose(matrices(graphs)[0], np.corrcoef(signals.T), atol=1e-6)
    assert list(graphs.vertices.index) == NAMES
    rows = xr.DataArray(A[:, *np.triu_indices(6, 1)], {"subject": IDS}, ("subject", "pair"))
    graphs = imported(rows, flattened="upper")
    assert_array_equal(matrices(graphs), A)
    assert list(graphs.ids) == IDS


def test_plain_hdf5_has_text_and_single_values(tmp_path):
    with h5py.File(tmp_path / "g.h5", "w") as file:
        file.update(fc=A, subjects=["é1", "é2", "é3"], atlas="AAL", n=3)
    assert list(je.import_graphs(tmp_path).ids) == ["é1", "é2", "é3"]


def test_links_to_other_files_are_not_followed(tmp_path):
    labelled().to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with h5py.File(tmp_path / "g.nc", "w") as file:
        file["fc"] = h5py.ExternalLink(tmp_path / "other.nc", "fc")
    with pytest.raises(je.InputError, match="other files"):
        read(tmp_path / "g.nc")


def test_any_covariate_can_be_saved_as_netcdf(tmp_path):
    names = ["#n", "%n", "-y", "(z)"]
    table = pd.DataFrame(np.arange(12).reshape(3, 4), columns=names)
    np.save(tmp_path / "s.npy", A)
    graphs = je.import_graphs(tmp_path / "s.npy", covariates=table.assign(id=range(3)))
    fit = je.embed(graphs, 1, workers=0)
    fit.to_netcdf(tmp_path / "fit.nc")
    assert_array_equal(xr.load_dataset(tmp_path / "fit.nc")["_%n"], table["%n"])
    assert "Ids: 2\n" in je.info(graphs, where="%n>5")
