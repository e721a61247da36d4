import numpy as np
import pytest

import jointembed as je


@pytest.fixture(scope="package")
def stack():
    """60 weighted graphs on 12 vertices from two components: 20 subjects, each scanned thrice."""
    rng = np.random.default_rng(0)
    components = np.zeros((12, 2))
    components[:7, 0], components[5:, 1] = np.linspace(1, 0.4, 7), np.linspace(0.3, 1, 7)
    loadings = np.repeat(rng.uniform(1, 3, (20, 2)), 3, axis=0) + rng.normal(0, 0.1, (60, 2))
    noise = rng.normal(0, 0.05, (60, 12, 12))
    return np.einsum("ik,sk,tk->ist", loadings, components, components) + noise + noise.mT


@pytest.fixture(scope="package")
def fit(stack):
    """The embedding of `stack`, with covariates of every kind.

    None is named like a site or a subject, so that each test states its own design.
    """
    rng = np.random.default_rng(1)
    fit = je.embed(stack, 2)
    first = fit["loadings"].values[:, 0]
    age = first + rng.normal(size=60)
    covariates = {
        "who": np.repeat([f"s{number}" for number in range(20)], 3).astype(object),
        "age": age,
        "wing": rng.choice(["a", "b", "c"], 60).astype(object),
        "score": age + fit["loadings"].values[:, 1] / 2 + rng.normal(size=60),
        "kind": np.where(first + rng.normal(size=60) > first.mean(), "high", "low").astype(object),
    }
    side = ("vertex", np.repeat(["left", "right", "middle"], [5, 6, 1]).astype(object))
    return fit.assign_coords({k: ("graph", v) for k, v in covariates.items()} | {"side": side})
