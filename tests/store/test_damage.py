"""Damage is an error, never a wrong value."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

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
            with pytest.raises(StoreError, match=f"damaged: {chunk.relative_to(tmp_path / name)}"):
                je.info(tmp_path / name, verify=True)
            chunk.write_bytes(whole)


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_harm_to_sparse_edges_is_noticed(tmp_path, graphs, harm):
    stored = write_collection(replace(graphs, n_edges=100), f"{tmp_path}/graphs.zarr")
    harm(tmp_path / "graphs.zarr/edges/1/cols/c/0")
    with pytest.raises(StoreError, match="is damaged"):
        stored.to_xarray().load()


def swap(one, other):
    contents = one.read_bytes(), other.read_bytes()
    assert contents[0] != contents[1]
    other.write_bytes(contents[0])
    one.write_bytes(contents[1])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a/weights/c/0/0", "a/weights/c/1/0"),
        ("a/weights/c/1/0", "b/weights/c/1/0"),
        ("a/trait/c/0", "b/trait/c/0"),
        ("a/x3/c/0", "a/x4/c/0"),  # of a wide table, which is read in another way
        ("sparse/edges/0/offsets/c/0", "sparse/edges/1/offsets/c/0"),
    ],
)
def test_a_sound_chunk_in_the_wrong_place_is_noticed(tmp_path, cli, graphs, one, other):
    wide = graphs.covariates.assign(**{f"x{k}": k for k in range(20)})
    made = {
        "a": replace(graphs, covariates=wide),
        "b": graphs.take([5, 4, 3, 2, 1, 0]),
        "sparse": replace(graphs, n_edges=100),
    }
    store, _, chunk = one.partition("/")
    for name in {store, other.partition("/")[0]}:
        write_collection(made[name], f"{tmp_path}/{name}")
    assert "Verified: all" in cli("info", store, "--verify").stdout
    swap(tmp_path / one, tmp_path / other)
    assert chunk in cli("embed", store, "-d", 1, "-o", "fit.zarr", fails=True).stderr
    assert f"{chunk} is not the chunk" in cli("info", store, "--verify", fails=True).stderr


@pytest.mark.parametrize("name", ["graphs.zarr", "fit.zarr"])
def test_any_edit_of_the_root_is_noticed(tmp_path, graphs, old, name):
    write_collection(graphs, f"{tmp_path}/graphs.zarr")
    write_result(old, f"{tmp_path}/fit.zarr")
    root = tmp_path / name / "zarr.json"
    whole = root.read_text()
    for edited in (*edits(json.loads(whole)), [], None):
        root.write_text(json.dumps(edited))
        with pytest.raises(StoreError, match=r"damaged|Upgrade"):
            je.info(root.parent)
    root.unlink()
    with pytest.raises(StoreError, match="has been lost"):
        je.info(root.parent)


def edits(value):
    """Each way to leave out or change one entry, at any depth."""
    for key, item in value.items():
        yield {k: v for k, v in value.items() if k != key}
        yield value | {key: item + 1 if isinstance(item, int) else "other"}
        if isinstance(item, dict):
            yield from (value | {key: edited} for edited in edits(item))


def test_an_arrays_own_metadata_is_verified_and_never_trusted(tmp_path, graphs):
    stored = write_collection(graphs, f"{tmp_path}/graphs.zarr")
    path = tmp_path / "graphs.zarr/weights/zarr.json"
    path.write_text(path.read_text().replace("float32", "int32"))
    np.testing.assert_array_equal(je.open_graphs(stored.path).to_xarray(), graphs.to_xarray())
    with pytest.raises(StoreError, match=r"weights/zarr\.json has been changed"):
        je.info(stored.path, verify=True)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_what_changes_no_meaning_is_no_damage(tmp_path, graphs):
    stored = write_collection(replace(graphs, n_edges=100), f"{tmp_path}/graphs.zarr")
    zarr.consolidate_metadata(stored.path)
    for path in tmp_path.rglob("zarr.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "graphs.zarr/edges/notes.txt").touch()
    assert je.info(stored.path, verify=True).endswith("No part of it: edges/notes.txt")


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("ending", ["zarr", "nc"])
def test_a_copy_that_xarray_saved_opens_and_is_not_called_verified(tmp_path, fit, ending):
    write_result(fit, f"{tmp_path}/fit.{ending}")
    some, copy = xr.load_dataset(tmp_path / f"fit.{ending}").isel(graph=[0, 1]), f"copy.{ending}"
    if ending == "nc":
        some.to_netcdf(tmp_path / copy)
    else:
        some.to_zarr(tmp_path / copy, write_empty_chunks=True)
    assert je.open_result(tmp_path / copy).sizes["graph"] == 2
    with pytest.raises(StoreError, match="cannot be verified"):
        je.info(tmp_path / copy, verify=True)


def test_netcdf_that_was_edited_in_place_is_noticed(tmp_path, fit):
    write_result(fit, f"{tmp_path}/fit.nc")
    with h5py.File(tmp_path / "fit.nc", "r+") as file:
        file["loadings"][0, 0] = 12345
    with pytest.raises(StoreError, match="damaged"):
        je.open_result(tmp_path / "fit.nc")


@pytest.mark.parametrize("part", ["numbers", "attributes"])
def test_damaged_netcdf_is_noticed(tmp_path, fit, part):
    path = tmp_path / "fit.nc"
    write_result(fit, str(path))
    assert "Verified" in je.info(path, verify=True)
    wanted = fit["loadings"].values.tobytes() if part == "numbers" else b"ignore"
    flip_a_bit(path, at=path.read_bytes().index(wanted))
    with pytest.raises(StoreError, match="damaged"):
        je.open_result(path)


def test_a_half_written_store_is_refused(folder, old):
    datasets.write_dataset(old, f"{folder}/fit.zarr")
    with pytest.raises(StoreError, match="half written"):
        je.open_result(f"{folder}/fit.zarr")


@pytest.mark.parametrize("name", ["fit.zarr", "fit.nc"])
def test_a_newer_result_asks_for_an_upgrade(tmp_path, old, name):
    write_result(old.assign_attrs(format_version=3), f"{tmp_path}/{name}")
    with pytest.raises(StoreError, match=r"format version 3.*Upgrade"):
        je.open_result(tmp_path / name)


def test_a_newer_collection_asks_for_an_upgrade(tmp_path, graphs):
    write_collection(graphs, f"{tmp_path}/graphs.zarr")
    marker = tmp_path / "graphs.zarr/zarr.json"
    root = json.loads(marker.read_text())
    root["attributes"]["format_version"] = 3
    marker.write_text(json.dumps(root))
    with pytest.raises(StoreError, match=r"format version 3.*Upgrade"):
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
