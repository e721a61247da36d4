from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import jointembed as je


@pytest.fixture(scope="session")
def awkward():
    """A name that would be markup in a page, and broken mathematics in a plot."""
    return "<script>x</script>$\\no{$脑"


@pytest.fixture(scope="session")
def graphs(awkward):
    """Every name that a user can choose is awkward."""
    plain = je.simulate_sbm(graphs=12, vertices=20, blocks=2)
    covariates = {"$a^$<b>": np.arange(12.0) ** 2, "$k^$<b>": [awkward, "_b\x01"] * 6}
    vertices = {"$block^$": [awkward, "b"] * 10}
    return replace(
        plain,
        covariates=pd.DataFrame(covariates, pd.Index([f"{awkward}{i}" for i in range(12)])),
        vertices=pd.DataFrame(vertices, pd.Index([f"{awkward}{i}" for i in range(20)])),
    )


@pytest.fixture(scope="session")
def fit(graphs):
    return je.embed(graphs, 2)


@pytest.fixture(scope="session")
def regression(fit):
    return je.regress(fit, "$a^$<b>", refit=False, permutations=19)


@pytest.fixture(scope="session")
def classes(fit):
    return je.classify(fit, "$k^$<b>", refit=False, permutations=19)


@pytest.fixture(scope="session")
def planted(graphs):
    """Vertices 0 to 4 are joined more strongly in "$high^$" graphs; "noise" means nothing."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(30, 20, 20))
    weights[1::2, :5, :5] += 2
    places = dict(zip(("MNI_x", "MNI_y", "MNI_z"), rng.uniform(-50, 50, (3, 20)), strict=True))
    traits = {"dose": ["low", "$high^$"] * 15, "noise": rng.normal(size=30)}
    return replace(
        je.as_graphs(weights + weights.transpose(0, 2, 1)),
        covariates=pd.DataFrame(traits).assign(level=np.arange(30) % 2 + rng.normal(0, 0.2, 30)),
        vertices=graphs.vertices.assign(**places),
    )


@pytest.fixture(scope="session")
def association(planted):
    return je.associate(planted, ["noise", "dose"], permutations=99)


@pytest.fixture(scope="session")
def links(graphs):
    pytest.importorskip("torcheval")
    return je.linkpred(graphs, methods="svd,sgd,mean", ranks=2, holdout=0.3, epochs=10)
