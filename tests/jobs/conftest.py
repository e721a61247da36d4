import tomllib

import pytest

import jointembed as je
from tests.cluster.conftest import far_site, site  # noqa: F401
from tests.jobs.small import SMALL, write_job


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path, SMALL)


@pytest.fixture
def folder(tmp_path):
    """Where `job` writes."""
    return tmp_path / "results" / "job"


@pytest.fixture(scope="session")
def undisturbed():
    """The small job's fit, from the Python functions in one process."""
    tables = tomllib.loads(SMALL)
    return je.embed(je.simulate_mreg(**tables["simulate"]), **tables["embed"], workers=0)
