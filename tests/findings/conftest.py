from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import jointembed as je


@pytest.fixture(scope="session")
def cohort():
    """Vertices 0 to 4 are joined more strongly at a high dose, which "level" follows.

    "noise" and "wing" mean nothing, and the last graph has no age.
    """
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(30, 20, 20))
    weights[1::2, :5, :5] += 2
    traits = {
        "dose": ["low", "high"] * 15,
        "noise": rng.normal(size=30),
        "level": np.arange(30) % 2 + rng.normal(0, 0.2, 30),
        "age": [*rng.uniform(20, 60, 29), np.nan],
        "wing": np.repeat(["north", "south", "west"], 10),
        "who": np.arange(30) // 4 * 2 + np.arange(30) % 2,
    }
    graphs = je.as_graphs(weights + weights.transpose(0, 2, 1))
    return replace(
        graphs,
        covariates=pd.DataFrame(traits),
        vertices=graphs.vertices.assign(side=["left"] * 10 + ["right"] * 10),
    )


@pytest.fixture(scope="session")
def fit(cohort):
    return je.embed(cohort, 1, center=True)


@pytest.fixture(scope="session")
def association(cohort):
    return je.associate(cohort, ["noise", "dose"], permutations=99)


@pytest.fixture(scope="session")
def regression(fit):
    return je.regress(fit, "level", refit=False, permutations=99)


@pytest.fixture(scope="session")
def classes(fit):
    return je.classify(fit, "dose", refit=False, permutations=99)
