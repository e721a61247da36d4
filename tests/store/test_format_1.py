"""Every release must open what the first one wrote. Never make format-1.zip again.

It holds a dense and a sparse collection of the graphs k·hhᵀ (k = 1, 2, 3; no diagonal), and
their centred fit with one component, as Zarr and as netCDF.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import jointembed as je
from tests.store.test_append import chunk_files
from tests.store.test_damage import edits, swap

H = np.array([1.0, 2, 3, 4])
MATRICES = np.array([k * (np.outer(H, H) - np.diag(H**2)) for k in (1, 2, 3)])


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), folder)
    return folder


@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_a_collection_opens(kept, storage):
    graphs = je.open_graphs(kept / f"{storage}.zarr")
    assert graphs.sparse == (storage == "sparse")
    np.testing.assert_array_equal(graphs.to_xarray(), MATRICES)
    assert graphs.covariates["age"].to_dict() == {"a": 20, "b": 30, "c": 50}
    assert graphs.vertices["side"].to_dict() == {"p": "L", "q": "L", "r": "R", "s": "R"}
    assert "3 graphs on 4 vertices" in je.info(graphs)


@pytest.mark.parametrize("name", ["fit.zarr", "fit.nc"])
def test_a_fit_opens_and_projects(kept, name):
    fit = je.open_result(kept / name)
    np.testing.assert_allclose(fit["components"][:, 0], H / np.sqrt(30), atol=1e-2)
    projected = je.project(fit, kept / "sparse.zarr")
    np.testing.assert_allclose(projected["loadings"][:, 0], [-30, 0, 30], atol=0.5)
    assert "1 component" in je.info(fit)


@pytest.fixture
def copied(kept, tmp_path):
    return Path(shutil.copytree(kept, tmp_path / "copy"))


@pytest.fixture
def fourth(tmp_path):
    edges = [f"{'pqrs'[i]} {'pqrs'[j]} {4 * H[i] * H[j]}\n" for i in range(4) for j in range(i)]
    (tmp_path / "d.txt").write_text("".join(edges))
    return tmp_path / "d.txt"


@pytest.mark.filterwarnings("ignore:The new graphs have no age")
@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_a_collection_is_appended_to_where_it_is(copied, fourth, storage):
    path = copied / f"{storage}.zarr"
    old, full = je.open_graphs(path), chunk_files(path, 1)
    assert "as far as format 1 allows" in je.info(path, verify=True)
    new = je.import_graphs(fourth, output=path, append=True)
    np.testing.assert_array_equal(new.to_xarray(), [*MATRICES, 4 * MATRICES[0]])
    np.testing.assert_array_equal(old.to_xarray(), MATRICES)
    assert new.covariates["age"].dropna().to_dict() == {"a": 20, "b": 30, "c": 50}
    assert chunk_files(path, 1) == full
    assert je.info(path, verify=True).endswith("match the manifest.")
    if storage == "dense":
        assert je.interpret(copied / "fit.zarr", graphs=path, resamples=2).attrs["refitted"]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("option", ["append", "overwrite"])
def test_a_group_that_a_user_added_is_not_lost(copied, fourth, option):
    xr.Dataset({"mine": ("k", [1.0, 2])}).to_zarr(copied / "dense.zarr", group="notes", mode="a")
    with pytest.raises(je.InputError, match="holds notes"):
        je.import_graphs(fourth, output=copied / "dense.zarr", **{option: True})


def test_swapped_chunks_fail_the_fingerprint_and_get_no_manifest(copied, fourth):
    swap(copied / "dense.zarr/weights/c/0/0", copied / "dense.zarr/weights/c/1/0")
    with pytest.raises(je.JointEmbedError, match="do not match its fingerprint"):
        je.info(copied / "dense.zarr", verify=True)
    with pytest.raises(je.JointEmbedError, match="do not match its fingerprint"):
        je.import_graphs(fourth, output=copied / "dense.zarr", append=True)


@pytest.mark.parametrize("name", ["dense.zarr", "fit.zarr"])
def test_edited_attributes_give_no_error_but_ours(copied, name):
    path = copied / name / "zarr.json"
    root, refused = json.loads(path.read_text()), 0
    for attributes in edits(root["attributes"]):
        path.write_text(json.dumps(root | {"attributes": attributes}))
        try:
            je.info(path.parent)
        except je.JointEmbedError:
            refused += 1
    assert refused > 5
