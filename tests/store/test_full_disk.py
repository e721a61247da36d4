"""A real disk that is full is named as the cause, and keeps no part of an output."""

import os
import tempfile
import zipfile
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import jointembed as je
from jointembed.job import claim, state
from jointembed.store.atomic import write_bytes, write_with_companions
from tests.store.namespaces import fill, on_small_disk


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    return tmp_path / "disk"


def error_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except je.JointEmbedError as error:
        return str(error)
    return "no error"


def _import_each(sources, disk):
    errors = [error_of(je.import_graphs, source, output=disk / "g.zarr") for source in sources]
    return errors, os.listdir(disk)


@pytest.fixture
def archive(tmp_path):
    np.save(tmp_path / "stack.npy", np.random.default_rng(0).random((50, 1, 1)) * np.ones((40, 40)))
    with zipfile.ZipFile(tmp_path / "stack.zip", "w") as file:
        file.write(tmp_path / "stack.npy", "stack.npy")
    return tmp_path / "stack.zip"


def test_import_names_the_outputs_disk(disk, archive):
    sources = [archive.with_suffix(".npy"), archive]
    errors, left = on_small_disk(disk, 64, partial(_import_each, sources))
    expected = f"Cannot write in {disk}: No space left on device. Free some space and run it again."
    assert errors == [expected, expected]
    assert left == []


def _import_through(archive, log, disk):
    tempfile.tempdir = str(disk)
    fill(disk)
    return [
        error_of(je.import_graphs, archive, output=archive.with_name("g.zarr")),
        error_of(
            je.import_graphs,
            log,
            time_column="time",
            every="1d",
            output=archive.with_name("g.zarr"),
        ),
    ]


def test_import_names_the_temporary_folder(disk, archive, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("source,target,time\na,b,2020-01-01\nb,c,2020-01-02\n")
    for error in on_small_disk(disk, 64, partial(_import_through, archive, log)):
        assert error.startswith(f"Cannot write to the temporary folder {disk}: No space left")


def _report_without_room(disk):
    graphs = je.simulate_sbm(graphs=2, vertices=6)
    return error_of(je.report, graphs, disk / "report.html", figures="svg"), os.listdir(disk)


def test_a_report_leaves_no_folder_of_figures(disk):
    error, left = on_small_disk(disk, 4, _report_without_room)
    assert "No space left" in error
    assert left == []


def _replace_without_room_for_the_last(disk):
    page, figure = f"{disk}/page", f"{disk}/figures/1"
    write_with_companions(b"old", page, [(figure, b"old")])
    error = error_of(write_with_companions, bytes(2**17), page, [(figure, b"new")])
    return error, [path.read_bytes() for path in disk.rglob("*") if path.is_file()]


def test_an_earlier_page_keeps_its_own_figures(disk):
    error, contents = on_small_disk(disk, 64, _replace_without_room_for_the_last)
    assert "No space left" in error
    assert contents == [b"old", b"old"]


def _drive(disk, work):
    with claim.claimed(state.Status(folder=f"{disk}/job")) as driver:
        work(driver)


def _run_out_of_room(disk):
    def save_a_checkpoint(driver):
        fill(disk)
        write_bytes(b"step", f"{disk}/job/step")

    def work_past_the_heartbeats(driver):
        fill(disk)
        driver._last_beat -= state.SILENCE
        with suppress(je.JointEmbedError):
            driver.publish()  # as the heartbeat does
        driver.stop_if_asked()

    claim._BEAT_SECONDS = 3600  # a heartbeat that was under way could give room back
    statuses = []
    for work in (save_a_checkpoint, work_past_the_heartbeats):
        error_of(_drive, disk, work)
        statuses.append(je.status(disk / "job"))
        (disk / "filler").unlink()
    return statuses


def test_the_status_of_a_job_says_that_its_disk_filled(disk):
    for status in on_small_disk(disk, 256, _run_out_of_room):
        assert status.state == "failed"
        assert "No space left" in status.error


def _submit_without_room(disk):
    silent = state.Status(folder=f"{disk}/job", run=1, updated=0)
    state.write_record(silent, state.run_file(silent.folder, 1))
    fill(disk)
    return error_of(_drive, disk, print), je.status(disk / "job")


def test_a_job_that_cannot_start_or_has_gone_silent_names_the_disk(disk):
    error, status = on_small_disk(disk, 256, _submit_without_room)
    assert "No space left" in error
    assert (status.run, status.state) == (1, "interrupted")
    assert "is full" in status.error
