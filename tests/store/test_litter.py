"""What killed workers and operating systems leave in a folder harms no write."""

import os
import shutil
import signal
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import jointembed as je
from jointembed.errors import StoreError
from jointembed.job.digests import FileDigests
from jointembed.store import append, datasets, disk, weights
from jointembed.store.atomic import staged
from jointembed.store.collections import write_collection
from jointembed.store.location import files_in, remove
from jointembed.store.root import read_root, seal
from tests.cluster.processes import forking

LITTER = [
    ".DS_Store",
    "._zarr.json",
    "weights/._zarr.json",
    "weights/c/0/._0",
    "weights/c/0/.nfs000000000123abcd00000001",
    f"weights/c/0/0.{'a' * 32}.partial",
    "weights/.AppleDouble/zarr.json",
    "weights/@eaDir/zarr.json@SynoEAStream",
]


def scatter(names, folder):
    for name in names:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(b"\x00\x05\x16\x07 litter")


def _die_within_a_chunk(draft):
    """As a worker is killed after Zarr has written a chunk, and before that has its name."""
    Path.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL)
    graphs = je.simulate_mreg(graphs=2, vertices=12, n_components=2)
    block = graphs.source(0, 2)()
    weights._write_block(draft, False, graphs.dtype, 2, block, np.arange(2), np.ones(2, bool))


def test_a_worker_killed_within_a_chunk_does_not_fail_the_write(tmp_path, graphs):
    left = []

    def after_a_death(load):
        (draft,) = tmp_path.glob(".g.zarr.*.partial")
        worker = forking().Process(target=_die_within_a_chunk, args=(str(draft),))
        worker.start()
        worker.join()
        left.extend(draft.glob("weights/c/0/*.partial"))
        return load()

    def source(start, stop):
        load = graphs.source(start, stop)
        return partial(after_a_death, load) if start == 0 else load

    stored = write_collection(replace(graphs, source=source), f"{tmp_path}/g.zarr")
    assert len(left) == 1
    xr.testing.assert_equal(stored.to_xarray(), graphs.to_xarray())
    assert set(files_in(stored.path)) == read_root(stored.path).files


def test_litter_in_an_appends_draft_never_reaches_the_store(tmp_path, monkeypatch):
    def seal_among_litter(draft, *arguments, **options):
        scatter([*LITTER, "weights/c/0/0.unheard-of"], draft)
        root = seal(draft, *arguments, **options)
        scatter(LITTER, draft)  # macOS writes more with every file
        return root

    monkeypatch.setattr(append, "seal", seal_among_litter)
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.ones((2, 3, 3)))
        stored = je.import_graphs(tmp_path / f"{name}.npy", output=tmp_path / "g", append=True)
    assert stored.to_xarray().sum() == 4 * 9
    assert set(files_in(stored.path)) == read_root(stored.path).files


@pytest.mark.parametrize("lost", ["loadings/c/0/0", "loadings/zarr.json"])
def test_litter_does_not_stand_in_for_a_lost_file(tmp_path, old, lost):
    draft = f"{tmp_path}/draft"
    datasets.write_dataset(old, draft)
    Path(draft, lost).rename(Path(draft, lost).with_name(f"._{Path(lost).name}"))
    with pytest.raises(StoreError, match="Files have vanished"):
        seal(draft, {})


def test_litter_may_vanish_while_a_draft_is_flushed(tmp_path, monkeypatch):
    def list_and_then_lose(folder):
        names = files_in(folder)
        Path(folder, "._zarr.json").unlink()
        return names

    monkeypatch.setattr(disk, "files_in", list_and_then_lose)
    with staged(f"{tmp_path}/out") as draft:
        scatter(["zarr.json", "._zarr.json"], draft)
    assert os.listdir(tmp_path / "out") == ["zarr.json"]


def test_a_store_with_litter_can_be_replaced(tmp_path, graphs):
    write_collection(graphs, f"{tmp_path}/g.zarr")
    scatter(LITTER, tmp_path / "g.zarr")
    write_collection(graphs, f"{tmp_path}/g.zarr", overwrite=True)
    assert os.listdir(tmp_path) == ["g.zarr"]


def test_a_folder_is_removed_though_deleting_one_file_takes_another_along(tmp_path, monkeypatch):
    scatter(["a", "._a"], tmp_path / "folder")
    unlink = os.unlink

    def unlink_as_macos(name, dir_fd):
        unlink(name, dir_fd=dir_fd)
        unlink({"a": "._a", "._a": "a"}[name], dir_fd=dir_fd)

    assert shutil.rmtree.avoids_symlink_attacks  # so it passes `dir_fd`
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", unlink_as_macos)
        remove(f"{tmp_path}/folder")
    assert os.listdir(tmp_path) == []


def test_litter_does_not_change_a_jobs_input(tmp_path):
    scatter(["zarr.json", "c/0"], tmp_path)
    before = FileDigests().of([str(tmp_path)])
    scatter(LITTER, tmp_path)
    assert FileDigests().of([str(tmp_path)]) == before


def test_a_report_of_a_folder_passes_over_litter(tmp_path):
    from jointembed.analyses.report.run import _stores_at

    je.simulate_sbm(graphs=2, vertices=6, output=tmp_path / "graphs.zarr")
    scatter(["._graphs.zarr"], tmp_path)
    assert _stores_at(str(tmp_path)) == [f"{tmp_path}/graphs.zarr"]
