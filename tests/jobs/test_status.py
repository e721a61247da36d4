"""A living driver is known as such from another container, and over NFS."""

import errno
import os
import socket
import subprocess
import sys
from itertools import cycle

import pytest
from fsspec.implementations.local import LocalFileSystem

import jointembed as je
from jointembed import progress
from jointembed.job import claim, state
from jointembed.store import location
from tests.store.namespaces import in_container


def record(folder, driver):
    # Its heartbeat lies ahead, so that a slow machine does not make it look silent.
    status = state.Status(folder=str(folder), run=1, driver=driver)
    status.updated += 3600
    state.write_record(status, state.run_file(str(folder), 1))
    return status


def _look_and_try_to_take_over(folder):
    try:
        claim.require_idle(str(folder))
    except je.InputError:
        return socket.gethostname(), je.status(folder).state, "refused"
    return socket.gethostname(), je.status(folder).state, "taken over"


def test_a_container_with_the_same_host_name_leaves_a_living_job_alone(folder):
    with claim.claimed(state.Status(folder=str(folder))) as running:
        driver = running.status.driver
    record(folder, driver)
    seen = in_container(_look_and_try_to_take_over, folder)
    assert seen == str((driver.host, "running", "refused"))


def test_only_a_driver_that_can_be_seen_is_known_to_have_ended(folder):
    ended = subprocess.Popen([sys.executable, "-S", "-c", ""])
    ended.wait()
    record(folder, state.Driver.this_process(None).model_copy(update={"pid": ended.pid}))
    assert je.status(folder).state == "interrupted"
    record(folder, state.Driver(host=socket.gethostname(), pid=ended.pid))  # of an earlier release
    assert je.status(folder).state == "running"


def stale(function, pattern):
    """`function`, which fails as NFS does whenever `pattern` gives true."""
    turns = cycle(pattern)

    def call(*arguments, **options):
        if next(turns):
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        return function(*arguments, **options)

    return call


@pytest.mark.parametrize("request_name", ["cat_file", "ls"])
def test_waiting_outlasts_stale_handles(folder, monkeypatch, request_name):
    status = record(folder, None)

    def finish(*report):
        status.end("finished")
        with open(state.run_file(str(folder), 1), "w") as file:
            file.write(status.model_dump_json())

    request = stale(getattr(LocalFileSystem, request_name), [True, False])
    monkeypatch.setattr(LocalFileSystem, request_name, request)
    with progress.listening(finish):
        assert je.status(folder, wait=True).state == "finished"


def test_a_mount_that_stays_stale_is_an_error(folder, monkeypatch):
    record(folder, None)
    monkeypatch.setattr(location, "_STALE_PAUSES", (0, 0))
    monkeypatch.setattr(LocalFileSystem, "cat_file", stale(None, [True]))
    with pytest.raises(je.JointEmbedError, match="Stale"):
        je.status(folder, wait=True)


@pytest.mark.parametrize("pattern", [[True, False], [True]])
def test_a_driver_does_not_take_a_stale_handle_for_a_lost_folder(folder, monkeypatch, pattern):
    driver = claim.Claim(record(folder, None))
    with monkeypatch.context() as patch:
        patch.setattr(location, "_STALE_PAUSES", (0, 0))
        patch.setattr(os, "stat", stale(os.stat, pattern))
        has_lost_folder = driver.has_lost_folder()
    assert not has_lost_folder
