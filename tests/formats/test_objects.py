import dask.array as da
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from jointembed.formats.objects import as_graphs
from tests.formats.samples import matrices, stack

A = stack(m=7)
NAMES = list("fbdace")


@pytest.mark.parametrize(
    "make",
    [
        np.asfortranarray,
        lambda a: a.astype(np.int16),
        lambda a: a.astype(">f4"),
        lambda a: a.tolist(),
        lambda a: da.from_array(a, chunks=(2, 4, 4)),
        lambda a: zarr.create_array({}, data=a, chunks=(2, 6, 6)),
        xr.DataArray,
        lambda a: xr.DataArray(a).chunk(3).to_dataset(name="x"),
        lambda a: xr.DataArray(np.moveaxis(a, 0, 2), dims=("i", "j", "scan")),
        lambda a: [sp.csr_array(x) for x in a],
        lambda a: (sp.coo_matrix(np.triu(x)) for x in a),
        lambda a: [nx.from_numpy_array(x) for x in a],
        lambda a: [nx.from_numpy_array(x, create_using=nx.DiGraph) for x in a],
        np.tril,
    ],
)
def test_every_kind_of_object_gives_the_same_graphs(make):
    graphs = as_graphs(make(A))
    assert_array_equal(matrices(graphs), A)
    assert_array_equal(graphs.source(2, 5)().to_dense().to_array(), A[2:5])


def test_networks_and_frames_align_by_name():
    frames = [pd.DataFrame(x, NAMES, NAMES) for x in A[:3]]
    shuffled = [frame.iloc[np.roll(range(6), k), ::-1] for k, frame in enumerate(frames)]
    networks = [nx.from_pandas_adjacency(frame) for frame in shuffled]
    for items in (shuffled, networks):
        graphs = as_graphs(dict(zip("xyz", items, strict=True)))
        found = graphs.to_xarray().sel(row=NAMES, col=NAMES)
        assert_array_equal(found, A[:3])
        assert list(graphs.ids) == ["x", "y", "z"]


def test_xarray_labels_are_kept_and_columns_follow_rows():
    coords = {"scan": list("abcdefg"), "age": ("scan", range(7)), "i": NAMES, "j": NAMES}
    array = xr.DataArray(A, coords, ("scan", "i", "j")).isel(j=slice(None, None, -1))
    graphs = as_graphs(array)
    assert_array_equal(matrices(graphs), A)
    assert graphs.covariates["age"]["c"] == 2
    assert list(graphs.vertices.index) == NAMES


@pytest.mark.parametrize("version", [2, 3])
def test_a_users_zarr_array_is_read_in_place(tmp_path, version):
    values = A.copy()
    values[2:4] = 0  # Zarr leaves such a chunk out
    zarr.create_array(tmp_path / "own.zarr", data=values, chunks=(2, 6, 6), zarr_format=version)
    assert_array_equal(matrices(je.open_graphs(tmp_path / "own.zarr")), values)
    assert "Empty graphs: 2 (2, 3)" in je.info(tmp_path / "own.zarr")


def test_lazy_and_persisted_arrays_are_read_on_workers(client, tmp_path):
    expected = je.embed(A, 1)["loadings"]
    lazy = da.from_array(A, chunks=(4, 6, 6)) * 1
    xr.DataArray(A, name="x").to_zarr(tmp_path / "x.zarr", consolidated=False)
    for graphs in (lazy, client.persist(lazy), tmp_path / "x.zarr"):
        assert_allclose(je.embed(graphs, 1, client=client)["loadings"], expected, rtol=1e-3)


def test_blocks_are_fresh_and_the_callers_data_untouched():
    values, sparse = A.astype(np.float32), [sp.coo_array(np.triu(x)) for x in A]
    for graphs in (as_graphs(values), as_graphs(sparse)):
        graphs.source(0, 1)().weights[:] = -1
        assert_array_equal(matrices(graphs), A)


def test_an_infinite_diagonal_is_zero_and_a_mask_is_missing():
    fisher = A.copy()
    fisher[:, range(6), range(6)] = np.inf
    assert_array_equal(matrices(as_graphs(fisher)), A)
    assert_array_equal(matrices(as_graphs(np.ma.masked_equal(A, 0))), np.where(A, A, np.nan))


def test_large_sparse_graphs_stay_sparse():
    n = 10**6
    edge = sp.coo_array(([2.0], ([3], [n - 1])), shape=(n, n))
    block = as_graphs([edge, edge]).source(0, 2)()
    assert (block.cols.tolist(), block.weights.tolist()) == ([n - 1] * 2, [2, 2])


def changed(index, value):
    values = A.copy()
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        (changed((5, 1, 2), 99), "In graph 5, the weight from 1 to 2 is 99.*directed"),
        (changed((4, [0, 1], [1, 0]), np.inf), "In graph 4.*infinite"),
        (A[0], r"\(m, n, n\)"),
        (np.moveaxis(A, 0, 2), "moveaxis"),
        (A.astype(complex), "real numbers"),
        ([], "no graphs"),
        ([A[0], A[1], A[2, :5, :5]], "Graph 2 has 5 vertices"),
        (nx.path_graph(3), "not a collection"),
        (["a.csv"], "import_graphs"),
        (None, "not a collection"),
    ],
)
def test_unusable_objects_are_refused(graphs, message):
    with pytest.raises(je.InputError, match=message):
        matrices(as_graphs(graphs))
