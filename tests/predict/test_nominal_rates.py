"""On 200 shuffled targets, a test at the 5% level should reject about 10."""

import numpy as np
import pytest
from scipy.stats import binom

import jointembed as je

TARGETS = 200
FEWEST, MOST = binom.interval(0.995, TARGETS, 0.05)


def rejections(verb, fit, draw, names, **options):
    rng = np.random.default_rng(0)
    small = fit.drop_vars("components")  # spares the tables of the fitted effect
    results = (
        verb(small.assign_coords(y=("graph", draw(rng))), "y", refit=False, seed=seed, **options)
        for seed in range(TARGETS)
    )
    return np.sum([[r[name].values.flat[-1] <= 0.05 for name in names] for r in results], axis=0)


def of_subjects(rng):
    return np.repeat(rng.permutation(20), 3)


@pytest.mark.parametrize("design", ["single scans", "trait of the subject", "trait of the scan"])
def test_regression(fit, design):
    age = fit["age"].values  # it goes with the loadings, so it must be adjusted for
    draw, options = {
        "single scans": (lambda rng: 20 * age + rng.permutation(60), {"adjust": "age"}),
        "trait of the subject": (of_subjects, {"group": "person"}),
        "trait of the scan": (
            lambda rng: 20 * age + 4 * of_subjects(rng) + rng.permutation(60),
            {"group": "person", "adjust": "age"},
        ),
    }[design]
    names = "p_value", "permutation_p_value", "term_p_value", "total_weight_p_value"
    counts = rejections(je.regress, fit, draw, names, permutations=19, folds=2, **options)
    assert counts.min() >= FEWEST
    assert counts.max() <= MOST


@pytest.mark.parametrize("group", [None, "person"])
def test_classification(fit, group):
    def draw(rng):
        return (of_subjects(rng) if group else rng.permutation(60)) % 2

    (count,) = rejections(
        je.classify, fit, draw, ["p_value"], permutations=39, folds=2, group=group
    )
    assert FEWEST <= count <= MOST
