import uuid

import pytest

import jointembed as je
from jointembed.errors import muted


@pytest.fixture(scope="session")
def graphs():
    return je.simulate_mreg(graphs=6, vertices=12, n_components=2, chunk_size=2)


@pytest.fixture(scope="session")
def fit(graphs):
    with muted():  # it explains little of two graphs
        return je.embed(graphs, 2)


@pytest.fixture(scope="session")
def old(fit):
    """A small result, and below another that differs from it in values and in variables."""
    return fit.drop_vars(list(fit.coords))[["loadings", "residual"]]


@pytest.fixture(scope="session")
def new(old):
    return (old[["loadings"]] + 1).assign_attrs(old.attrs, passes=99)


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    """An empty folder on each kind of storage."""
    if request.param == "disk":
        return str(tmp_path)
    return f"{request.getfixturevalue('s3')}/{uuid.uuid4().hex}"
