"""Every release must open what the first one wrote. Never make format-1.zip again.

It holds a dense and a sparse collection of the graphs k·hhᵀ (k = 1, 2, 3; no diagonal), and
their centred fit with one component, as Zarr and as netCDF.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import jointembed as je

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
