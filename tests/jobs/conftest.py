import pytest

from tests.cluster.conftest import far_site, site  # noqa: F401
from tests.jobs.small import SMALL, fit_of, write_job


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path, SMALL)


@pytest.fixture
def folder(tmp_path):
    """Where `job` writes."""
    return tmp_path / "results" / "job"


@pytest.fixture(scope="session")
def undisturbed():
    return fit_of(SMALL)
