import numpy as np
import pytest

import jointembed as je
from benchmarks import designs


@pytest.fixture(scope="package")
def source():
    return designs.source("simulated")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="package")
def associate():
    """The result for a study's one target."""

    def run(study, **options):
        options = {"adjust": study.adjust, "permutations": 39} | options
        found = je.associate(study.stack, study.target, covariates=study.covariates, **options)
        return found.isel(target=0)

    return run
