"""Where the graphs say nothing of the target, a test at the 5% level rejects about one run in 20.

These are seeded, and notice gross errors. `benchmarks.calibration` measures the rates.
"""

import numpy as np
import pytest
from scipy.stats import binom

import jointembed as je
from benchmarks import cohorts, designs

pytestmark = pytest.mark.filterwarnings("ignore:Graph .* lies")
# What makes each analysis careless, so that the study is known to be a trap.
CARELESS = {
    "subjects": {"ignore": ["subject", "graph"]},
    "unnamed-scans": {"ignore": "graph"},
    "site-with-target": {"ignore": ["site", "graph"]},
    "coded-sites": {"numbers": "place"},
    "curve-in-age": {"numbers": "age"},
    "series": {"ignore": ["time", "graph"]},
    "undated-series": {"ignore": "graph"},
}


def studies(name, source, count):
    return [designs.DESIGNS[name](source, np.random.default_rng(seed)) for seed in range(count)]


def assert_level(p_values):
    assert np.sum(np.array(p_values) <= 0.05) <= binom.isf(0.005, len(p_values), 0.05)


@pytest.mark.parametrize("name", designs.DESIGNS)
def test_associate(name, source, associate):
    found = [associate(each, seed=k) for k, each in enumerate(studies(name, source, 10))]
    assert_level([each.p_value for each in found])
    assert np.median([each.p_value for each in found]) < 0.85  # nor is it never near rejecting


@pytest.mark.parametrize("name", CARELESS)
def test_a_careless_analysis_would_be_fooled(name, source, associate):
    p_values = [associate(each, **CARELESS[name]).p_value for each in studies(name, source, 8)]
    assert np.sum(np.array(p_values) <= 0.05) >= 3


@pytest.mark.parametrize("of_fit", [False, True], ids=["pairs", "fit"])
@pytest.mark.parametrize("name", [*CARELESS, "duplicates", "noisier-minority", "unequal-sites"])
def test_predictions(name, of_fit, source, rng):
    components = je.embed(source.mean + source.draw(rng, 40), 4)
    p_values = []
    for seed, study in enumerate(studies(name, source, 8)):
        verb = je.regress if study.covariates["y"].dtype.kind == "f" else je.classify
        options = {"covariates": study.covariates, "adjust": study.adjust, "seed": seed}
        options |= {"permutations": 39, "folds": 3}
        if of_fit:
            result = verb(je.project(components, study.stack), "y", graphs=study.stack, **options)
        else:
            result = verb(study.stack, "y", weights="raw", **options)
        p_values.append(result.p_value)
    assert_level(p_values)


def test_only_the_f_test_of_a_fit_is_fooled_by_unequal_sites(source, rng):
    components = je.embed(source.mean + source.draw(rng, 40), 5)
    results = [
        je.regress(je.project(components, each.stack), "y", covariates=each.covariates, folds=2)
        for each in studies("unequal-sites", source, 20)
    ]
    assert sum(each.f_p_value <= 0.05 for each in results) >= 7
    assert_level([each.p_value for each in results])


def test_a_noisier_group_is_reported_as_such(source, rng, associate):
    found = associate(designs.noisier_minority(source, rng), permutations=199)
    assert found.spread_p_value <= 0.01
    assert "how much the graphs vary goes with y" in je.info(found)
    assert_level([associate(each).spread_p_value for each in studies("rare-class", source, 20)])


def test_noise_alone_is_no_finding_where_ranks_would_show_it(source, rng):
    strong_pattern = source._replace(mean=source.mean + 3 * source.pattern(rng))
    study = designs.noisier_minority(strong_pattern, rng)
    options = {"covariates": study.covariates, "permutations": 99, "folds": 5}
    result = je.classify(study.stack, "y", **options)
    assert result.p_value > 0.05
    assert "test had to hold on untransformed weights" in " ".join(je.info(result).split())
    assert je.classify(study.stack, "y", weights="rank", **options).p_value == 0.01


def test_an_effect_on_half_of_the_vertices_names_none_of_the_others(source, rng):
    """Each graph has an overall level too, along which an effect could spread."""
    marks, pattern = np.arange(200) % 2, np.zeros((20, 20))
    pattern[:10, :10] = 5
    named = []
    for _ in range(20):
        noise = source.draw(rng, 200) + 2 * rng.normal(size=(200, 1, 1))
        stack = source.mean + noise + designs.times(marks, pattern)
        found = je.associate(stack, "y", covariates=cohorts.table(y=marks), permutations=39)
        named.append(found.vertex_p_value.values[0] <= 0.05)
    assert np.array(named)[:, :10].all()
    assert np.array(named)[:, 10:].any(axis=1).sum() <= 3
