"""Writing on other systems and under other settings than those that the tests run with."""

import errno
import fcntl
import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import jointembed as je
from jointembed.store import disk
from jointembed.store.results import write_result


def assert_collections_round_trip(folder):
    stack = np.ones((3, 4, 4))
    np.save(folder / "stack.npy", stack)
    wide = pd.DataFrame(np.ones((3, 20))).add_prefix("x")  # which is written in a way of its own
    for storage, covariates in (("dense", wide), ("sparse", None)):
        stored = je.import_graphs(
            folder / "stack.npy", output=folder / storage, storage=storage, covariates=covariates
        )
        np.testing.assert_array_equal(stored.to_xarray(), stack)


def test_a_disk_needs_no_hard_links(tmp_path, monkeypatch):
    def refuse(*paths, **options):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))  # as link(2) does on exFAT

    monkeypatch.setattr(os, "link", refuse)
    assert_collections_round_trip(tmp_path)


def test_zarrs_default_format_does_not_matter(tmp_path):
    with zarr.config.set({"default_zarr_format": 2}):
        assert_collections_round_trip(tmp_path)


@pytest.mark.parametrize("refusal", [None, errno.ENOTSUP])
def test_macos_empties_the_drives_cache_before_the_rename_and_after(
    tmp_path, old, monkeypatch, refusal
):
    target, calls = tmp_path / "fit.zarr", []

    def full_fsync(descriptor, command):
        calls.append((f"fcntl {command}", target.exists()))
        if refusal:  # as a network disk does
            raise OSError(refusal, os.strerror(refusal))

    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_fsync)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append(("fsync", target.exists())))
    write_result(old, str(target))
    assert set(calls[:-3]) == {("fsync", False)}
    assert calls[-3:] == [("fcntl 51", False), ("fsync", True), ("fcntl 51", True)]
    xr.testing.assert_identical(je.open_result(target), old)
