"""Damage is an error, never a wrong value."""

import json
from dataclasses import replace

import numpy as np
import pytest

import jointembed as je
from jointembed.errors import StoreError
from jointembed.store import datasets
from jointembed.store.checkpoints import FolderCheckpoint
from jointembed.store.collections import write_collection
from jointembed.store.results import write_result


def flip_a_bit(path, at=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 1
    path.write_bytes(content)


HARMS = {
    "lost": lambda path: path.unlink(),
    "flipped": flip_a_bit,
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-5]),
    "emptied": lambda path: path.write_bytes(b""),
}


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_harm_to_any_chunk_is_noticed(tmp_path, graphs, old, harm):
    write_collection(graphs, f"{tmp_path}/graphs.zarr")
    write_result(old, f"{tmp_path}/fit.zarr")
    readers = {"graphs.zarr": lambda path: je.embed(path, 1), "fit.zarr": je.open_result}
    for name, read in readers.items():
        files = [path for path in (tmp_path / name).rglob("*") if path.is_file()]
        chunks = [path for path in files if path.name != "zarr.json"]
        assert len(chunks) >= 2
        for chunk in chunks:
            whole = chunk.read_bytes()
            harm(chunk)
            with pytest.raises(StoreError, match=f"{name} is damaged"):
                read(tmp_path / name)
            chunk.write_bytes(whole)


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_harm_to_sparse_edges_is_noticed(tmp_path, graphs, harm):
    stored = write_collection(replace(graphs, n_edges=100), f"{tmp_path}/graphs.zarr")
    harm(tmp_path / "graphs.zarr/edges/1/cols/c/0")
    with pytest.raises(StoreError, match="is damaged"):
        stored.to_xarray().load()


def test_damaged_netcdf_is_noticed(tmp_path, fit):
    path = tmp_path / "fit.nc"
    write_result(fit, str(path))
    flip_a_bit(path, at=path.read_bytes().index(fit["loadings"].values.tobytes()))
    with pytest.raises(StoreError, match="damaged"):
        je.open_result(path)


def test_a_half_written_store_is_refused(folder, old):
    datasets.write_dataset(old, f"{folder}/fit.zarr")
    with pytest.raises(StoreError, match="half written"):
        je.open_result(f"{folder}/fit.zarr")


@pytest.mark.parametrize("name", ["fit.zarr", "fit.nc"])
def test_a_newer_result_asks_for_an_upgrade(tmp_path, old, name):
    write_result(old.assign_attrs(format_version=2), f"{tmp_path}/{name}")
    with pytest.raises(StoreError, match=r"format version 2.*Upgrade"):
        je.open_result(tmp_path / name)


def test_a_newer_collection_asks_for_an_upgrade(tmp_path, graphs):
    write_collection(graphs, f"{tmp_path}/graphs.zarr")
    marker = tmp_path / "graphs.zarr/zarr.json"
    root = json.loads(marker.read_text())
    root["attributes"]["format_version"] = 2
    marker.write_text(json.dumps(root))
    with pytest.raises(StoreError, match=r"format version 2.*Upgrade"):
        je.open_graphs(tmp_path / "graphs.zarr")


def test_a_chunk_that_a_worker_cannot_read_is_named(tmp_path, graphs, client):
    write_collection(graphs, f"{tmp_path}/graphs.zarr")
    (tmp_path / "graphs.zarr/weights/c/1/0").unlink()
    with pytest.raises(StoreError, match="weights/c/1/0 is missing"):
        je.embed(tmp_path / "graphs.zarr", 2, output=tmp_path / "fit.zarr", client=client)
    assert [path.name for path in tmp_path.iterdir()] == ["graphs.zarr"]


def test_a_checkpoint_is_computed_once(folder):
    first = FolderCheckpoint(folder).remember("step", lambda: {"x": np.arange(3.0), "n": 2})
    again = FolderCheckpoint(folder).remember("step", lambda: pytest.fail("computed again"))
    np.testing.assert_equal(again, first)


@pytest.mark.parametrize("harm", ["flipped", "cut short", "emptied"])
def test_a_damaged_checkpoint_is_computed_again(tmp_path, harm):
    checkpoint = FolderCheckpoint(str(tmp_path))
    checkpoint.save("step", {"x": np.arange(9.0)})
    HARMS[harm](tmp_path / "step.npz")
    with pytest.warns(je.JointEmbedWarning, match="runs again"):
        checkpoint.remember("step", lambda: {"x": 1})
    assert checkpoint.load("step") == {"x": 1}
