"""On 100 shuffled targets, a test at the 5% level should reject about 5.

These are seeded, and notice gross errors. `benchmarks.calibration` measures the rates.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import jointembed as je
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.regress.parametric import coefficient_table
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.analyses.regress.significance import significance

TARGETS = 100
FEWEST, MOST = binom.interval(0.98, TARGETS, 0.05)
PEOPLE = np.repeat(np.arange(20), 3)


@pytest.mark.parametrize(
    ("of_subject", "of_scan"), [(0, 1), (1, 0), (4, 1)], ids=["independent", "subject", "both"]
)
def test_regression(fit, of_subject, of_scan):
    rng, subjects = np.random.default_rng(0), PEOPLE if of_subject else np.arange(60)
    loadings = fit["loadings"].values
    age = fit["age"].values[::3][PEOPLE, None]  # it goes with the loadings: a confounder
    sample, counts = Sample(fit, pd.DataFrame({"age": age[:, 0]}), subjects, {}), 0
    adjustment = Adjustment.of(sample, ["age"], None)
    for seed in range(TARGETS):
        noise = of_subject * rng.permutation(20)[PEOPLE] + of_scan * rng.permutation(60)
        target = 20 * age[:, 0] + noise
        settings = RegressSettings(target="y", permutations=19, seed=seed)
        shuffles = sample.shuffles("y", target, seed, adjustment.strata)
        tests = significance(sample, settings, adjustment, target, shuffles, loadings)
        terms = coefficient_table(np.hstack([age, loadings]), target, subjects)["term_p_value"]
        p_values = [value for name, value in tests.items() if name.endswith("p_value")]
        counts += np.array([*p_values, *terms[-2:]]) <= 0.05
    assert counts.min() >= FEWEST
    assert counts.max() <= MOST


@pytest.mark.parametrize("strata", [None, "site"])
def test_regression_with_sites_of_unequal_size_and_spread(fit, strata):
    rng, site = np.random.default_rng(0), np.repeat(["a", "b"], [48, 12])
    spread, counts, doubted = np.where(site == "b", 3, 1), 0, 0
    for seed in range(TARGETS):
        sample = Sample(fit, pd.DataFrame({"site": site}), np.arange(60), {})
        settings = RegressSettings(target="y", permutations=19, seed=seed, strata=strata)
        target, loadings = rng.normal(size=60) * spread, rng.normal(size=(60, 5)) * spread[:, None]
        adjustment = Adjustment.of(sample, ["site"], strata)
        shuffles = sample.shuffles("y", target, seed, adjustment.strata)
        tests = significance(sample, settings, adjustment, target, shuffles, loadings)
        counts += np.array([tests["permutation_p_value"], tests["p_value"]]) <= 0.05
        doubted += any("F-test" in each for each in sample.warnings)
    assert FEWEST <= counts[0] <= MOST
    if strata:
        assert counts[1] <= MOST
    else:
        assert counts[1] > MOST
        assert doubted > 0.75 * TARGETS


@pytest.mark.parametrize("spread_with_leverage", [0, 1])
def test_the_permutation_test_holds_without_covariates(fit, spread_with_leverage):
    rng, count = np.random.default_rng(0), 0
    sample = Sample(fit, pd.DataFrame(index=range(60)), np.arange(60), {})
    adjustment = Adjustment.of(sample, [], None)
    spread = 1 + spread_with_leverage * np.repeat([0, 2], [48, 12])
    for seed in range(TARGETS):
        settings = RegressSettings(target="y", permutations=19, seed=seed)
        target, loadings = rng.normal(size=60) * spread, rng.normal(size=(60, 5)) * spread[:, None]
        shuffles = sample.shuffles("y", target, seed, adjustment.strata)
        tests = significance(sample, settings, adjustment, target, shuffles, loadings)
        count += tests["permutation_p_value"] <= 0.05
    assert FEWEST <= count <= MOST


@pytest.mark.parametrize("classifier", ["nearest", "ridge"])
def test_a_label_that_only_reflects_site(fit, classifier):
    rng, site = np.random.default_rng(0), np.repeat(["a", "b"], 30)
    bare = fit[["features", "total_weight"]].reset_coords(drop=True)
    bare["features"] = bare["features"] + 5 * (site == "b")[:, None]
    options = {"refit": False, "permutations": 39, "folds": 2, "classifier": classifier}
    significant = np.zeros(2, int)
    for seed in range(30):
        y = rng.random(60) < np.where(site == "b", 0.85, 0.15)
        labelled = bare.assign_coords(y=("graph", y), site=("graph", site))
        for at, adjust in enumerate([(), "site"]):
            result = je.classify(labelled, "y", adjust=adjust, seed=seed, **options)
            significant[at] += float(result["p_value"]) <= 0.05
    assert significant[0] >= 15
    assert significant[1] <= 5


def test_classification_of_subjects(fit):
    rng, bare = np.random.default_rng(0), fit[["features", "total_weight"]].reset_coords(drop=True)
    options = {"group": "person", "refit": False, "permutations": 39, "folds": 2}
    count = 0
    for seed in range(TARGETS):
        covariates = {"y": ("graph", rng.permutation(20)[PEOPLE] % 2), "person": ("graph", PEOPLE)}
        result = je.classify(bare.assign_coords(covariates), "y", seed=seed, **options)
        count += float(result["p_value"]) <= 0.05
    assert FEWEST <= count <= MOST
