import sys

import pytest

from tests.cluster.processes import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def far_site(tmp_path_factory):
    """Its processes find another folder at /proc/self/cwd, as on a host without the shared disk."""
    if sys.platform != "linux":
        pytest.skip("needs /proc")
    with Site(tmp_path_factory.mktemp("far")) as site:
        yield site
