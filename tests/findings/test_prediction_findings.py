"""The sentences of regressions, classifications and predictions claim no more than they show."""

import numpy as np
import pytest

import jointembed as je
from jointembed.analyses.inspection import narrate
from tests.findings.reading import methods, said, table


def test_a_regression_gives_its_score_and_its_baseline(regression):
    text = said(regression)
    r_squared = float(regression["cv_r_squared"])
    low, high = regression["cv_r_squared_interval"].values
    gain = r_squared - float(regression["total_weight_cv_r_squared"])
    assert text.startswith("The embedding's loadings carry information on level (p = 0.01, the le")
    assert f"R² is {r_squared:.2f} (95% interval {low:.2f} to {high:.2f})" in text
    assert f"higher than from total weight ({gain:+.2f}, 95% interval " in text
    assert "changes most at vertex" in text
    assert "not refitted" in text


def test_a_null_regression_names_no_place(fit):
    null = je.regress(fit, "noise", refit=False, permutations=99)
    p_value = float(null["permutation_p_value"])
    assert f"loadings were not shown to predict noise (p = {p_value:.2g})" in said(null)
    assert "vertex" not in said(null)
    assert "No effect was shown, so this may be noise." in je.info(null, details=True)


def test_without_flips_nothing_is_claimed(fit, cohort):
    assert "was not tested" in said(je.regress(fit, "level", refit=False, permutations=0))
    untested = je.regress(cohort, "level", permutations=0, folds=3, weights="raw")
    assert said(untested).startswith("Whether the graphs predict level was not tested.")
    assert "(untransformed weights; standardised" in methods(untested)


def test_the_f_test_is_a_fact_and_no_finding(regression):
    result = regression.assign(f_p_value=0.3)
    assert said(result) == said(regression)
    assert narrate(result).notes[-1].endswith("and p = 0.3")


@pytest.mark.parametrize("low", [-0.1, 0.1])
def test_an_r_squared_that_may_be_zero_says_so(regression, low):
    result = regression.assign(cv_r_squared=0.2, cv_r_squared_interval=("bound", [low, 0.4]))
    assert ("does not rule out the 0 of" in said(result)) == (low < 0)


def test_an_adjusted_regression_stands_beside_its_covariates(fit):
    result = je.regress(fit, "level", adjust="age", numbers="age", refit=False, permutations=19)
    scores = table(result, "Beside").set_index("predictor")
    assert scores.index.tolist() == [
        "covariates + loadings",
        "covariates + total weight",
        "covariates alone",
    ]
    correlation = np.corrcoef(fit["age"][:29], fit["level"][:29])[0, 1]
    assert scores.loc["covariates alone", "R²"] == pytest.approx(correlation**2)


def test_a_classifier_beats_a_baseline_only_beyond_the_interval(classes):
    n_correct = int((classes["predicted"] == classes["dose"]).sum())
    gains = classes["auroc_gain_interval"].copy(data=[[-0.01, 0.3]] * 2)
    text = said(classes.assign(auroc_gain_interval=gains))
    assert f"{n_correct} of 30 graphs were classified correctly" in text
    assert "is not shown to be higher than from total weight" in text


@pytest.mark.parametrize(
    ("p", "lead", "beats"), [(0.01, 0.2, True), (0.3, 0.2, False), (0.01, 0, False)]
)
def test_a_null_result_beats_no_baseline(classes, regression, p, lead, beats):
    classified = classes.assign(p_value=p, auroc=0.5 + lead, total_weight_auroc=0.3)
    regressed = regression.assign(
        permutation_p_value=p, cv_r_squared=lead, total_weight_cv_r_squared=-0.5
    )
    for result, score in (classified, "auroc"), (regressed, "cv_r_squared"):
        result[f"{score}_gain_interval"] = ("baseline", "bound"), [[0.1, 0.7]] * 2
        assert ("is higher than" in said(result)) == beats


def test_a_score_below_chance_is_explained_only_if_it_is_shown(classes):
    below = ("bound", [0.1, 0.4])
    assert "has learnt nothing" in je.info(classes.assign(total_weight_auroc_interval=below))
    assert "has learnt nothing" not in je.info(classes.assign(covariates_auroc_interval=below))


def test_the_confusion_table_has_a_row_for_each_observed_class(classes):
    counts = [[15, 0], [4, 11]]
    result = classes.assign(confusion=classes["confusion"].copy(data=counts))
    assert table(result, "How each class").set_index("observed").loc["low", "as high"] == 4


def test_the_methods_say_how_each_interval_was_made(classes, regression):
    assert "Wilson's" in methods(classes)
    assert "half the number of independent units" in methods(classes)
    assert "normal in log(1 - R²)" in methods(regression)


def test_a_covariate_is_not_taken_for_a_variable_of_its_name(cohort):
    named = cohort.covariates.assign(coefficient=1.0, vertex_score=2.0)
    result = je.regress(cohort, "level", covariates=named, folds=3, weights="raw", permutations=19)
    assert narrate(result).facts[0] == "Model of level: ridge regression on all pairs"


def test_predictions_are_summed_up(cohort, classes, regression):
    assert "is high for 3 graphs and low for 1 graph." in je.info(
        je.predict(classes, cohort.take([0, 1, 3, 5]))
    )
    numbers = je.predict(regression, cohort.to_xarray().values)
    values = numbers["predicted"].values
    assert f"runs from {values.min():.4g} to {values.max():.4g}" in said(numbers)
