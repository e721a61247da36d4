"""An output is whole or absent, and only jointembed's own outputs are replaced."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
import xarray as xr

import jointembed as je
from jointembed.errors import StoreError
from jointembed.store import datasets
from jointembed.store.atomic import check_output, staged, write_bytes
from jointembed.store.collections import write_collection
from jointembed.store.drafts import drafts_of, new_draft
from jointembed.store.location import names_in, read_bytes
from jointembed.store.results import write_result
from jointembed.store.root import seal


@pytest.mark.parametrize("name", ["fit.zarr", "fit.nc"])
def test_an_output_is_replaced_only_when_asked(folder, name, old, new):
    target = f"{folder}/{name}"
    write_result(old, target)
    with pytest.raises(je.InputError, match="add --overwrite"):
        check_output(target, overwrite=False)
    write_result(new, target, overwrite=True)
    xr.testing.assert_identical(je.open_result(target), new)
    assert names_in(folder) == [name]
    assert "residual" not in names_in(target)


@pytest.mark.parametrize("name", ["a/notes.txt", "a/zarr.json", "a", "a.csv", "a.nc", "a.html"])
def test_what_others_wrote_is_never_replaced(folder, name, old):
    write_bytes(b"graph,age\n1,2\n", f"{folder}/{name}")
    target = f"{folder}/{name.partition('/')[0]}"
    with pytest.raises(je.InputError, match="even with --overwrite"):
        write_result(old, target, overwrite=True)
    assert read_bytes(f"{folder}/{name}") == b"graph,age\n1,2\n"


def test_a_file_put_into_a_result_is_not_lost(folder, old):
    write_result(old, f"{folder}/fit.zarr")
    write_bytes(b"", f"{folder}/fit.zarr/loadings/.DS_Store")
    check_output(f"{folder}/fit.zarr", overwrite=True)
    names = [".git/HEAD", "loadings/c/0/7", "loadings/c/0/notes", "notes.txt"]
    for name in names:
        write_bytes(b"", f"{folder}/fit.zarr/{name}")
    with pytest.raises(je.InputError, match=f"holds {', '.join(names)}, which"):
        check_output(f"{folder}/fit.zarr", overwrite=True)


def test_all_is_flushed_before_the_rename_and_the_folder_after(tmp_path, old, monkeypatch):
    flushed, fsync = {False: set(), True: set()}, os.fsync
    target = tmp_path / "fit.zarr"

    def recorded(descriptor):
        flushed[target.exists()].add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", recorded)
    write_result(old, str(target))
    assert flushed[False] == {path.stat().st_ino for path in (target, *target.rglob("*"))}
    assert flushed[True] == {tmp_path.stat().st_ino}


def test_only_a_draft_of_this_hosts_dead_is_deleted(folder, old):
    ended = subprocess.Popen([sys.executable, "-S", "-c", ""])
    ended.wait()
    living = new_draft(f"{folder}/fit.zarr")
    dead = living.replace(f"-{os.getpid()}-", f"-{ended.pid}-")
    elsewhere = f"{folder}/.fit.zarr.00000000-{ended.pid}-0123abcd.partial"
    unknown = f"{folder}/.fit.zarr.0123abcd.partial"
    for draft in (living, dead, elsewhere, unknown):
        write_bytes(b"", f"{draft}/zarr.json")
    write_result(old, f"{folder}/fit.zarr")
    assert drafts_of(f"{folder}/fit.zarr") == sorted([living, elsewhere, unknown])


def test_what_another_host_had_moved_aside_is_put_back(tmp_path, old, caplog):
    draft = tmp_path / ".fit.zarr.00000000-1-0123abcd.partial"
    write_result(old, f"{draft}.previous")
    write_bytes(b"", f"{draft}/zarr.json")
    xr.testing.assert_identical(je.open_result(tmp_path / "fit.zarr"), old)
    os.utime(draft / "zarr.json", (0, 0))
    check_output(f"{tmp_path}/fit.zarr", overwrite=True)
    assert f"{draft} has lain untouched" in caplog.text
    assert draft.exists()


def test_no_two_names_in_a_store_differ_only_in_case(tmp_path, graphs):
    table = graphs.covariates.assign(age=1, Age=2, Age_=3, Weights=4, Loadings=5, _manifest=6)
    stored = write_collection(replace(graphs, covariates=table), f"{tmp_path}/graphs.zarr")
    je.embed(stored, 1, output=tmp_path / "fit.zarr")
    paths = [str(path).casefold() for path in tmp_path.rglob("*")]
    assert len(set(paths)) == len(paths)
    fit = je.open_result(tmp_path / "fit.zarr")
    for name in table:
        assert fit[name].values.tolist() == stored.covariates[name].tolist() == table[name].tolist()


def test_a_name_is_not_a_pattern(folder, old, new):
    write_result(old, f"{folder}/fit1.zarr")
    for result in (old, new):
        write_result(result, f"{folder}/fit[1]* é.zarr")
    xr.testing.assert_identical(je.open_result(f"{folder}/fit1.zarr"), old)
    xr.testing.assert_identical(je.open_result(f"{folder}/fit[1]* é.zarr"), new)


def test_a_link_stays_a_link(tmp_path, old, new):
    write_result(old, f"{tmp_path}/scratch/fit.zarr")
    (tmp_path / "fit.zarr").symlink_to("scratch/fit.zarr")
    write_result(new, f"{tmp_path}/fit.zarr")
    xr.testing.assert_identical(je.open_result(tmp_path / "scratch/fit.zarr"), new)


def test_an_output_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="not a folder that you may write to"):
        check_output(f"{tmp_path}/file/deep/fit.zarr", overwrite=False)


def test_an_output_that_appears_during_the_work_stays(folder, old, new):
    target = f"{folder}/fit.zarr"

    def slow_writer():
        with staged(target, overwrite=False) as draft:
            datasets.write_dataset(new, draft)
            write_result(old, target)
            seal(draft, new.attrs)  # fails if the other took this draft for stale

    with pytest.raises(je.InputError, match="already exists"):
        slow_writer()
    xr.testing.assert_identical(je.open_result(target), old)
    assert names_in(folder) == ["fit.zarr"]


def test_of_racing_writers_exactly_one_wins(folder, old):
    target = f"{folder}/fit.zarr"
    results = [(old + k).assign_attrs(old.attrs, writer=k) for k in range(2)]

    def write(result):
        with suppress(je.JointEmbedError):
            write_result(result, target, overwrite=False)
            return result

    with ThreadPoolExecutor(2) as pool:
        [winner] = [result for result in pool.map(write, results) if result is not None]
    xr.testing.assert_identical(je.open_result(target), winner)


def _write_until_killed(target, renames):
    """Replace a store, and die just before the rename of this number."""
    remaining = iter(range(renames))

    def counted(rename):
        def call(*paths):
            if next(remaining, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            rename(*paths)

        return call

    with staged(target) as draft:
        os.mkdir(draft)
        os.rename, os.replace = counted(os.rename), counted(os.replace)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("renames", [0, 1])
def test_a_killed_writer_loses_nothing_and_its_draft_is_cleared(tmp_path, old, renames):
    target = f"{tmp_path}/fit.zarr"
    write_result(old, target)
    forking = multiprocessing.get_context("fork")
    writer = forking.Process(target=_write_until_killed, args=(target, renames))
    writer.start()
    writer.join()
    assert writer.exitcode == -signal.SIGKILL
    assert list(tmp_path.glob(".fit.zarr.*.partial"))
    assert os.path.exists(target) == (renames == 0)
    xr.testing.assert_identical(je.open_result(target), old)
    assert os.listdir(tmp_path) == ["fit.zarr"]


FULL_DISK = """
import resource
import jointembed as je

graphs = je.simulate_mreg(graphs=200, vertices=30, n_components=2, chunk_size=100)
je.embed(graphs, 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for write in (
    lambda: je.simulate_mreg(graphs=200, vertices=60, output="graphs.zarr", overwrite=True),
    lambda: je.embed(graphs, 2, output="fit.zarr", overwrite=True),
    lambda: je.embed(graphs, 2, output="fit.nc", overwrite=True),
    lambda: je.embed(graphs, 2, output="fit.csv"),
):
    try:
        write()
    except je.JointEmbedError as error:
        print(error)
"""


def test_a_full_disk_leaves_earlier_outputs_whole(tmp_path, fit):
    je.simulate_mreg(graphs=4, vertices=8, output=tmp_path / "graphs.zarr")
    write_result(fit, f"{tmp_path}/fit.zarr")
    write_result(fit, f"{tmp_path}/fit.nc")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    command = [sys.executable, "-c", FULL_DISK]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.count("Free some space") == 4
    assert "Traceback" not in done.stderr
    assert contents() == before
