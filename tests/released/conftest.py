import shutil

import pytest

from tests.released.records import HERE


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(HERE / "released.zip", folder)
    return folder


@pytest.fixture
def released(unpacked, monkeypatch):
    """Works among the first release's files. A test that changes one takes a copy."""
    monkeypatch.chdir(unpacked)
    return unpacked
