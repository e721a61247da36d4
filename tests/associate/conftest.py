import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def noise():
    """60 graphs on 14 vertices, whose noise is correlated between pairs that share a vertex."""
    rng = np.random.default_rng(0)
    halves = rng.normal(size=(60, 14, 14)) + rng.normal(size=(60, 14, 1)) / 2
    return (5 + halves + halves.mT) * (1 - np.eye(14))


@pytest.fixture
def people():
    """Covariates of those graphs, which have nothing to do with them.

    None is named like a site or a subject, so that each test states its own design.
    """
    rng = np.random.default_rng(1)
    columns = {
        "score": rng.normal(size=60),
        "age": rng.uniform(20, 60, 60),
        "arm": ["control", "treated"] * 30,
        "strain": list("abc") * 20,
        "wing": np.repeat(["north", "south"], [45, 15]),
        "who": np.repeat(np.arange(20), 3),
    }
    return pd.DataFrame(columns).rename_axis("graph")
