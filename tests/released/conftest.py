import tarfile
from functools import cache

import pytest

from tests.released.records import HERE


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """Gives the folder that holds a release's archive, which is unpacked on first use."""

    @cache
    def unpack(release):
        folder = tmp_path_factory.mktemp(release)
        with tarfile.open(HERE / f"{release}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return unpack


@pytest.fixture
def folder(release, unpacked, monkeypatch):
    """Works among the files of the test's `release`. A test that changes one takes a copy."""
    monkeypatch.chdir(unpacked(release))
    return unpacked(release)
