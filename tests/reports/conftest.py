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
    vertices = {"block": [awkward] * 10 + ["b"] * 10}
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
    return je.regress(fit, "$a^$<b>", refit=False, permutations=9)


@pytest.fixture(scope="session")
def classes(fit):
    return je.classify(fit, "$k^$<b>", refit=False, permutations=9)


@pytest.fixture(scope="session")
def links(graphs):
    pytest.importorskip("torcheval")
    return je.linkpred(graphs, methods="svd,sgd,mean", ranks=2, holdout=0.3, epochs=10)
