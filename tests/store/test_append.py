"""An append lands whole or not at all, and leaves alone what was there."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import time
from contextlib import nullcontext, suppress
from itertools import count

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import jointembed as je
from jointembed import progress
from jointembed.store.location import names_in
from jointembed.store.root import read_root
from tests.cluster.conftest import site  # noqa: F401
from tests.formats.samples import matrices, stack

A = stack(m=40)
pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning", "ignore:.*fork")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    for k, matrix in enumerate(A):
        np.save(folder / f"s{k}.npy", matrix)
    return [folder / f"s{k}.npy" for k in range(len(A))]


def chunk_files(path, n_chunks):
    """What tells whether the files of the first chunks of graphs have been touched."""
    folders = [path / part / str(k) for part in ("weights/c", "edges") for k in range(n_chunks)]
    found = {file: file.stat() for folder in folders for file in folder.rglob("*")}
    assert found
    return {file: (each.st_ino, each.st_ctime_ns) for file, each in found.items()}


def held(path):
    """The numbers of a collection's graphs, each of which must have its own weights."""
    graphs = je.open_graphs(path)
    numbers = [int(id_[1:]) for id_ in graphs.ids]
    assert_array_equal(matrices(graphs), A[numbers])
    return numbers


@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_appends_give_what_one_import_gives_and_leave_full_chunks(files, tmp_path, storage):
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta([0, 24, 48, 72, 96, 97, 98, 99, 100], "h")
    wide = {f"x{k}": np.arange(9) * k for k in range(17)}
    table = pd.DataFrame({"id": [f"s{k}" for k in range(9)], "when": dates, **wide})
    path, options = tmp_path / "g.zarr", {"storage": storage, "covariates": table}
    je.import_graphs(files[:5], output=path, chunk_size=2, **options)
    full = chunk_files(path, 2)
    (path / "notes.txt").write_text("mine")
    for batch in (files[5:6], files[6:9]):
        grown = je.import_graphs(batch, output=path, append=True, covariates=table)
    assert chunk_files(path, 2) == full
    whole = je.import_graphs(files[:9], output=tmp_path / "whole.zarr", chunk_size=2, **options)
    xr.testing.assert_identical(grown.to_xarray(), whole.to_xarray())
    xr.testing.assert_equal(xr.open_zarr(path), xr.open_zarr(whole.path))
    assert je.info(grown).splitlines()[:6] == je.info(whole).splitlines()[:6]
    assert je.info(path, verify=True).endswith("No part of it: notes.txt")


@pytest.mark.parametrize(("value", "kind"), [("2020-01-15", "M"), ("1.5", "f")])
def test_blanks_leave_a_columns_type_and_text_is_refused(files, tmp_path, value, kind):
    def append(k, cell):
        (tmp_path / "t.csv").write_text(f"id,visit,_manifest\ns{k},{cell},1\n")
        options = {"covariates": tmp_path / "t.csv", "id_column": "id", "append": True}
        return je.import_graphs(files[k], output=tmp_path / "g", **options).covariates["visit"]

    column = [append(k, cell) for k, cell in enumerate(["", value, ""])][-1]
    assert (column.dtype.kind, column.notna().tolist()) == (kind, [False, True, False])
    with pytest.raises(je.InputError, match=r"is 'pending' for the new graph s3.*--missing"):
        append(3, "pending")


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="needs a second disk")
def test_what_would_stop_an_append_midway_is_refused_before_the_commit(files, tmp_path):
    je.import_graphs(files[:3], output=tmp_path / "g")
    other_disk = tempfile.gettempdir() if tmp_path.is_relative_to("/dev/shm") else "/dev/shm"
    with tempfile.TemporaryDirectory(dir=other_disk) as elsewhere:
        moved = shutil.move(tmp_path / "g/weights", elsewhere)
        (tmp_path / "g/weights").symlink_to(moved)
        with pytest.raises(je.JointEmbedError, match="on another disk"):
            je.import_graphs(files[3], output=tmp_path / "g", append=True)
        assert held(tmp_path / "g") == [0, 1, 2]


def test_totals_allow_for_empty_graphs(tmp_path):
    for name, values in {"a": 0 * A[:2], "b": A[:2] + 100, "c": 0 * A[:1]}.items():
        np.save(tmp_path / f"{name}.npy", values)
        attrs = je.import_graphs(tmp_path / f"{name}.npy", output=tmp_path / "g", append=True).attrs
    assert (attrs["min_weight"], attrs["max_weight"]) == (100, A[:2].max() + 100)
    assert attrs["n_empty_graphs"] == len(attrs["empty_graphs"]) == 3


def test_a_collection_that_began_small_outgrows_its_chunks(files, tmp_path):
    sizes = [
        je.import_graphs(batch, output=tmp_path / "g.zarr", append=True).chunk_size
        for batch in (files[:2], files[2:8], files[8:])
    ]
    assert sizes == [2, 2, 40]
    assert held(tmp_path / "g.zarr") == list(range(40))
    assert je.info(tmp_path / "g.zarr", verify=True).endswith("match the manifest.")


@pytest.mark.parametrize("change", [{}, {"storage": "sparse"}, {"chunk_size": 3}])
def test_what_was_opened_before_an_append_still_gives_its_graphs(files, tmp_path, change):
    old = je.import_graphs(files[:3], output=tmp_path / "g.zarr", chunk_size=2)
    plain = xr.open_zarr(old.path)
    je.import_graphs(files[3:6], output=old.path, append=True, **change)
    assert_array_equal(matrices(old), A[:3])
    assert je.info(old.path, verify=True).endswith("match the manifest.")
    if not change:
        assert_array_equal(plain["weights"], A[:3, *np.triu_indices(6)])


def test_plain_xarray_never_reads_a_column_as_its_old_type(files, tmp_path):
    table = pd.DataFrame({"id": ["s0", "s1", "s2"], "age": [20, 30, 40]})
    je.import_graphs(files[:3], output=tmp_path / "g.zarr", covariates=table)
    plain = xr.open_zarr(tmp_path / "g.zarr")
    je.import_graphs(files[3], output=tmp_path / "g.zarr", append=True)  # a missing age: floats
    with pytest.raises(ValueError, match=r"reshape|Refusing to decode"):
        plain["age"].load()


@pytest.mark.parametrize("named", [True, False])
def test_a_fit_finds_its_own_graphs_after_appends(files, tmp_path, named):
    np.save(tmp_path / "stack.npy", A[:12])
    ids = [f"s{k}" for k in range(12)] if named else range(12)
    table = pd.DataFrame({"id": ids, "y": A[:12, 0, 1]})
    path, source = tmp_path / "g.zarr", files[:12] if named else tmp_path / "stack.npy"
    je.import_graphs(source, output=path, covariates=table, chunk_size=5)
    fit = je.embed(path, 1)
    before = je.regress(fit, "y", folds=2, permutations=0)
    np.save(tmp_path / "thirds.npy", A[:2] / 3)  # which also widens the weights
    for batch in (files[12:14], tmp_path / "thirds.npy"):
        je.import_graphs(batch, output=path, append=True)
    for given in ({}, {"graphs": path}):
        after = je.regress(fit, "y", folds=2, permutations=0, **given)
        assert after.attrs["refitted"]
        xr.testing.assert_allclose(after, before, rtol=1e-4)
    if named:
        je.report(after, tmp_path / "page.html")
        assert "Collection of 12 graphs" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("folder", "rival", "options", "expected"),
    [
        ("disk", 3, {"append": True}, [0, 1, 2, 3, 4]),
        ("s3", 3, {"append": True}, [0, 1, 2, 3, 4]),
        ("disk", 3, {"overwrite": True}, [3, 4]),
        ("disk", 4, None, None),
    ],
    indirect=["folder"],
)
def test_an_append_that_is_overtaken_follows(files, folder, rival, options, expected):
    path, rivals = f"{folder}/g.zarr", [files[rival]]
    je.import_graphs(files[:3], output=path, chunk_size=2)

    def overtake(activity, done, total):
        if rivals and activity != "reading" and done == total:
            je.import_graphs(rivals.pop(), output=path, **options or {"append": True})

    refused = nullcontext() if expected else pytest.raises(je.InputError, match="already has")
    with progress.listening(overtake), refused:
        je.import_graphs(files[4], output=path, append=True)
    assert held(path) == (expected or [0, 1, 2, 4])
    assert names_in(folder) == ["g.zarr"]


def append_each(arguments):
    path, *files = arguments
    for file in files:
        je.import_graphs(file, output=path, append=True, chunk_size=3)


def test_simultaneous_appends_all_land_and_a_reader_sees_no_mixture(files, folder, site):  # noqa: F811
    path, n_writers = f"{folder}/g.zarr", 2 if "://" in folder else 3
    size = n_writers**2
    main = "tests.store.test_append:append_each"
    writers = [site.start(main, path, *files[k:size:n_writers]) for k in range(n_writers)]
    seen = []
    while any(writer.running for writer in writers):
        with suppress(*[je.JointEmbedError] * (not seen)):  # until it has been made
            seen, before = held(path), seen
            assert seen[: len(before)] == before
        time.sleep(0.5 if "://" in folder else 0.01)  # moto shares this process
    assert [writer.wait() for writer in writers] == [0] * n_writers, [w.output for w in writers]
    assert sorted(held(path)) == list(range(size))
    assert je.info(path, verify=True).endswith("match the manifest.")


def _append_until_killed(file, path, options, renames):
    remaining = iter(range(renames))

    def counted(rename):
        def call(source, target):
            if str(target).startswith(str(path)) and next(remaining, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            rename(source, target)

        return call

    os.rename, os.replace = counted(os.rename), counted(os.replace)
    je.import_graphs(file, output=path, append=True, **options)


@pytest.mark.parametrize("options", [{}, {"chunk_size": 4}])
def test_a_kill_at_any_step_leaves_the_old_collection_or_the_new(files, tmp_path, options):
    je.import_graphs(files[:3], output=tmp_path / "g.zarr", chunk_size=2)
    for renames in count():
        path = shutil.copytree(tmp_path / "g.zarr", tmp_path / f"{renames}/g.zarr")
        arguments = files[3], path, options, renames
        writer = multiprocessing.get_context("fork").Process(
            target=_append_until_killed, args=arguments
        )
        writer.start()
        writer.join()
        if writer.exitcode != -signal.SIGKILL:
            break
        with suppress(*[ValueError] * bool(options)):  # a store being rewritten does not open
            plain = xr.load_dataset(path, engine="zarr")
            assert plain["graph"].values.tolist() == ["s0", "s1", "s2"]
            assert_array_equal(plain["weights"], A[:3, *np.triu_indices(6)])
        assert held(path) == [0, 1, 2, 3][: 4 if renames else 3]
        assert je.info(path, verify=True).endswith("match the manifest.")
        assert os.listdir(path.parent) == ["g.zarr"]
    assert (writer.exitcode, renames > 5) == (0, True)


def test_a_journal_moves_nothing_outside_its_store(files, tmp_path):
    graphs = je.import_graphs(files[:2], output=tmp_path / "g.zarr")
    folder = tmp_path / "g.zarr" / f".{read_root(graphs.path).state}.journal"
    folder.mkdir()
    (folder / "journal.json").write_text('{"draft": "a", "names": [], "outdated": {"../mine": ""}}')
    with pytest.raises(je.JointEmbedError, match="belongs to another store"):
        je.open_graphs(graphs.path)
