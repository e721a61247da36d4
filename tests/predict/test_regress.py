import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

import jointembed as je
from jointembed import schema
from jointembed.analyses.regress.parametric import VarianceComponents, f_test
from jointembed.design import linear


def frame(fit):
    first, second = fit["loadings"].values.T
    return schema.labels(fit, "graph").assign(l1=first, l2=second, w=fit["total_weight"].values)


def test_matches_statsmodels(fit):
    result = je.regress(fit, "score", refit=False, ignore="graph")
    model = smf.ols("score ~ l1 + l2", frame(fit)).fit()
    robust = model.get_robustcov_results("HC3")
    expected = {
        "r_squared": model.rsquared,
        "f_statistic": model.fvalue,
        "f_p_value": model.f_pvalue,
        "n_obs": 60,
        "coefficient": model.params,
        "standard_error": robust.bse,
        "term_p_value": robust.pvalues,
        "total_weight_r_squared": smf.ols("score ~ w", frame(fit)).fit().rsquared,
    }
    for name, value in expected.items():
        assert_allclose(result[name], value, rtol=1e-6, err_msg=name)


def test_adjusting_tests_the_loadings_over_and_above_the_covariates(fit):
    result = je.regress(fit, "score", adjust=["wing", "age"], numbers="age", refit=False)
    full = smf.ols("score ~ wing + age + l1 + l2", frame(fit)).fit()
    base = smf.ols("score ~ wing + age", frame(fit)).fit()
    assert list(result["term"].values[:4]) == ["intercept", "wing=b", "wing=c", "age"]
    assert_allclose(result["coefficient"], full.params)
    assert_allclose([result["f_statistic"], result["f_p_value"]], full.compare_f_test(base)[:2])
    assert_allclose(result["covariates_r_squared"], base.rsquared)


def test_the_flips_agree_with_the_f_test_on_normal_errors(fit):
    target = 5 * fit["age"].values + np.random.default_rng(3).normal(size=60)
    given = fit.assign_coords(y=("graph", target))
    result = je.regress(given, "y", adjust="age", numbers="age", permutations=3000, refit=False)
    assert 0.05 < result["p_value"] < 0.95
    # The statistic is studentised, and so is not a function of F.
    assert_allclose(result["p_value"], result["f_p_value"], atol=0.15)


def test_a_trait_of_the_subject_is_tested_on_subjects(fit):
    table = frame(fit)
    table["trait"] = table.groupby("who")["score"].transform("first")
    fit = fit.assign_coords(trait=("graph", table["trait"].to_numpy()))
    result = je.regress(fit, "trait", group="who", refit=False)
    model = smf.ols("trait ~ l1 + l2", table.groupby("who").mean(numeric_only=True)).fit()
    assert_allclose([result["f_p_value"], result["df_residual"]], [model.f_pvalue, 17], rtol=1e-6)
    assert (result["fold"].groupby("who").std() == 0).all()


def test_a_trait_of_the_scan_keeps_its_estimates_and_loses_precision(fit):
    rng = np.random.default_rng(0)
    fit = fit.assign_coords(y=("graph", rng.normal(size=20).repeat(3) + rng.normal(0, 0.2, 60)))
    plain = je.regress(fit, "y", ignore="graph", refit=False)
    grouped = je.regress(fit, "y", group="who", refit=False)
    means = frame(fit).groupby("who").mean(numeric_only=True)
    assert_allclose(grouped["coefficient"], plain["coefficient"])
    assert_allclose(grouped["standard_error"], smf.ols("y ~ l1 + l2", means).fit().HC3_se, rtol=0.1)
    assert (grouped["standard_error"] > 1.5 * plain["standard_error"]).all()
    assert 16 < grouped["df_residual"] < 19


def test_balanced_repeated_scans_give_the_analysis_of_variance():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(12), 2)
    dose, session = rng.normal(size=12), np.tile([0.0, 1.0], 12)
    target = rng.normal(size=12)[subjects] + rng.normal(size=24)
    of_subject, of_scan = dose[subjects, None], session[:, None]
    tests = (
        f_test(target, of_scan, of_subject, subjects),
        f_test(target, of_subject, of_scan, subjects),
    )
    pairs = target.reshape(12, 2)
    data = pd.DataFrame({"mean": pairs.mean(axis=1), "change": pairs @ [-1, 1], "dose": dose})
    between, paired = smf.ols("mean ~ dose", data).fit(), smf.ols("change ~ 1", data).fit()
    assert_allclose([test.p_value for test in tests], [between.pvalues["dose"], *paired.pvalues])


def test_traces_match_dense_matrices():
    rng = np.random.default_rng(0)
    subjects = rng.permutation(np.repeat(np.arange(8), [1, 2, 3, 5] * 2))
    span = linear.basis(rng.normal(size=(22, 3)))
    residual = np.eye(22) - span @ span.T
    shared = residual @ (subjects[:, None] == subjects) @ residual
    expected = [np.trace(residual @ np.linalg.matrix_power(shared, k)) for k in range(5)]
    assert_allclose(VarianceComponents.of(rng.normal(size=22), span, subjects).traces, expected)


@pytest.mark.parametrize("center", [False, True])
def test_folds_refit_as_a_scikit_learn_pipeline_does(stack, fit, center):
    fit = je.embed(stack, 2, center=center).assign_coords(score=fit["score"].variable)
    result = je.regress(fit, "score", graphs=stack, folds=3, permutations=0)
    target, split = fit["score"].values, PredefinedSplit(result["fold"].values)
    pipeline = make_pipeline(je.JointEmbedding(n_components=2, center=center), LinearRegression())
    predicted = cross_val_predict(pipeline, stack, target, cv=split)
    assert result.attrs["refitted"]
    assert_allclose(result["predicted"], predicted, rtol=1e-6)
    assert_allclose(result["cv_r_squared"], r2_score(target, predicted), rtol=1e-5)
    weight = fit["total_weight"].values[:, None]
    by_weight = cross_val_predict(LinearRegression(), weight, target, cv=split)
    assert_allclose(result["total_weight_cv_r_squared"], r2_score(target, by_weight))


def test_units_do_not_matter(fit):
    plain = je.regress(fit, "score", refit=False)
    scaled = fit.assign({name: fit[name] * 1e12 for name in ("loadings", "features")})
    result = je.regress(scaled.assign_coords(score=fit["score"] * 1e-9), "score", refit=False)
    for name in "p_value", "f_p_value", "cv_r_squared", "term_p_value":
        assert_allclose(result[name], plain[name], rtol=1e-6)


def test_offsets_as_large_as_dates_do_not_matter(fit):
    plain = je.regress(fit, "score", adjust="age", group="who", refit=False)
    moved = fit.assign_coords(score=fit["score"] + 1e9, age=fit["age"] + 2e7)
    result = je.regress(moved, "score", adjust="age", group="who", refit=False)
    for name in "p_value", "f_p_value", "cv_r_squared":
        assert_allclose(result[name], plain[name], rtol=1e-4)
    assert_allclose(result["standard_error"][1:], plain["standard_error"][1:], rtol=1e-4)


def test_refuses_loadings_that_the_covariates_hold(fit):
    given = fit.assign_coords(first=("graph", fit["loadings"].values[:, 0]))
    with pytest.raises(je.InputError, match="collinear"):
        je.regress(given, "score", adjust="first", refit=False)


def test_says_which_graphs_it_dropped(fit):
    gaps = {
        "score": fit["score"].where(fit.graph > 1),
        "wing": fit["wing"].where(fit.graph != 9, ""),
    }
    result = je.regress(fit.assign_coords(gaps), "score", adjust="wing", refit=False)
    assert json.loads(result.attrs["dropped"]) == {"no score": [0, 1], "no wing": [9]}
    assert "Used 57 of 60 graphs" in je.info(result)


def test_a_baseline_is_regressed_on_its_features(stack, fit):
    pca = je.embed(stack, 3, method="pca").assign_coords(score=fit["score"].variable)
    features, target = pca["features"].values, fit["score"].values
    expected = LinearRegression().fit(features, target).score(features, target)
    assert_allclose(je.regress(pca, "score", graphs=stack, folds=2)["r_squared"], expected)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.full(60, 0.1), {}, "is constant"),
        (np.full(60, np.nan), {}, "Too few graphs"),
        (np.r_[1.0, 2, 4, np.full(57, np.nan)], {"permutations": 0}, "3 terms and only 3 graphs"),
        (np.r_[np.repeat([1.0, 2, 4], 3), [np.nan] * 51], {"group": "who"}, "leaves 3 units"),
        (np.r_[np.inf, np.arange(59)], {}, "but has inf"),
        (np.array(["?", *map(str, range(59))], object), {}, r"but has \?"),
        (np.arange(60), {"target": "kind"}, "jointembed classify"),
        (np.arange(60), {"target": "scor"}, "Did you mean 'score'"),
        (np.arange(60), {"adjust": "y"}, "Nothing is left"),
    ],
)
def test_refuses_what_cannot_be_tested(fit, values, options, message):
    with pytest.raises(je.InputError, match=message):
        je.regress(fit.assign_coords(y=("graph", values)), refit=False, **{"target": "y"} | options)


@pytest.mark.parametrize("folds", [4, 60])
def test_folds_in_closed_form_are_those_of_refitting(fit, folds):
    lone = fit.assign_coords(wing=("graph", ["z", "z", *fit["wing"].values[2:]]))
    result = je.regress(lone, "score", adjust="wing", ignore="graph", refit=False, folds=folds)
    columns, y = result["design"].values[:, 1:], result["observed"].values
    for fold in range(1, folds + 1):
        out = result["fold"].values == fold
        assert_allclose(result["predicted"][out], linear.predictions(columns, y, out))


def test_wide_features_take_ridge(stack, fit):
    table, wide = pd.DataFrame({"y": fit["loadings"].values[:20, 0]}), stack[:20]
    result = je.regress(je.embed(wide, 3, method="omnibus"), "y", covariates=table, graphs=wide)
    assert result["cv_r_squared"] > 0.8
    assert result["p_value"] < 0.01
