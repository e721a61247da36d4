"""On 200 shuffled targets, a test at the 5% level should reject about 10."""

import numpy as np
import pytest
from scipy.stats import binom

import jointembed as je
from jointembed.analyses.regress.linear import coefficient_table
from jointembed.analyses.regress.run import significance
from jointembed.analyses.regress.settings import RegressSettings

TARGETS = 200
FEWEST, MOST = binom.interval(0.995, TARGETS, 0.05)
PEOPLE = np.repeat(np.arange(20), 3)


@pytest.mark.parametrize(
    ("of_subject", "of_scan"), [(0, 1), (1, 0), (4, 1)], ids=["independent", "subject", "both"]
)
def test_regression(fit, of_subject, of_scan):
    rng, subjects = np.random.default_rng(0), PEOPLE if of_subject else np.arange(60)
    loadings, weight = fit["loadings"].values, fit["total_weight"].values[:, None]
    age = fit["age"].values[::3][PEOPLE, None]  # it goes with the loadings: a confounder
    counts = 0
    for seed in range(TARGETS):
        noise = of_subject * rng.permutation(20)[PEOPLE] + of_scan * rng.permutation(60)
        target = 20 * age[:, 0] + noise
        settings = RegressSettings(target="y", permutations=19, seed=seed)
        tests = significance(subjects, settings, target, age, loadings, weight)
        terms = coefficient_table(np.hstack([age, loadings]), target, subjects)["term_p_value"]
        p_values = [value for name, value in tests.items() if name.endswith("p_value")]
        counts += np.array([*p_values, *terms[-2:]]) <= 0.05
    assert counts.min() >= FEWEST
    assert counts.max() <= MOST


def test_classification_of_subjects(fit):
    rng, bare = np.random.default_rng(0), fit[["features", "total_weight"]].reset_coords(drop=True)
    options = {"group": "person", "refit": False, "permutations": 39, "folds": 2}
    count = 0
    for seed in range(TARGETS):
        covariates = {"y": ("graph", rng.permutation(20)[PEOPLE] % 2), "person": ("graph", PEOPLE)}
        result = je.classify(bare.assign_coords(covariates), "y", seed=seed, **options)
        count += float(result["p_value"]) <= 0.05
    assert FEWEST <= count <= MOST
