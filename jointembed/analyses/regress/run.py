"""Does a number depend on the graphs, and how well do they predict it?

A few features, such as a fit's loadings, get least squares, with its table of terms. Many get ridge
regression. A result's variables have a prefix for each baseline, and none for the model itself.
"""

import json
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.inference import predictor
from jointembed.analyses.inference.analysis import analyse_target
from jointembed.analyses.inference.cross_validation import (
    Contender,
    FinalModel,
    FoldFeatures,
    TraitPredictions,
    cross_validate,
    p_value_on,
)
from jointembed.analyses.inference.learning import Fold, LearnerFit, LearningTask, beyond_covariates
from jointembed.analyses.inference.ridge import Ridge
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inference.scores import Scorer, score_variables
from jointembed.analyses.regress.least_squares import embedded_terms, in_sample_regression
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.analyses.request import Request, takes
from jointembed.design import draws, linear
from jointembed.design.columns import as_numbers
from jointembed.design.study import Design
from jointembed.errors import InputError


@takes(RegressSettings)
def regress(fit: Any, target: str, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Predict a number by cross-validation, from a collection or from a fit.

    A collection gets kernel ridge regression on all its pairs. A fit gets least squares on its
    loadings, and its embedding is fitted again in each fold.

    Parameters
    ----------
    fit : Graphs, array, Dataset or path
        A collection, or the result of `embed` or `project`.
    target : str
        The covariate to predict.
    graphs : Graphs, array or path, optional
        For a fit, the graphs that were embedded, if they have moved or were never stored.

    Returns
    -------
    xarray.Dataset
        It holds `p_value`, `cv_r_squared`, `predicted(graph)`, and a model for `predict`. A
        regression on loadings also has `r_squared`, `coefficient(term)` and its pattern's
        `vertex_score(vertex)`.

    Examples
    --------
    >>> je.regress(graphs, "score")["cv_r_squared_interval"].shape
    (2,)
    >>> je.regress(fit, "score", adjust="kind")["term"].values.tolist()
    ['intercept', 'kind=b', 'loading_1', 'loading_2']
    """
    request = Request(RegressSettings, {"target": target, **options}, fit, graphs)
    work = partial(_regression, request.settings)
    return analyse_target(request, "regression", work, fit, graphs)


def _regression(
    settings: RegressSettings, sample: Sample, design: Design, features: FoldFeatures
) -> xr.Dataset:
    """Test the target, cross-validate it beside the baselines, and train on all graphs.

    A kernel takes ridge regression, as does a baseline's fit with too many features. Any other fit
    takes least squares, which also gives coefficients and an F-test.
    """
    target = as_numbers(design.columns[settings.target])
    task = LearningTask(design, target[:, None])
    needs_ridge = features.of_kernel or _is_wide(sample, task)
    _check_size(task, n_feature_terms=1 if needs_ridge else sample.fit.sizes["feature"])
    fold_of_graph = design.folds(settings.folds)

    if needs_ridge:
        result, predictions, final = _ridge_predictions(features, task, fold_of_graph)
    else:
        result = in_sample_regression(sample, settings, task, features.graphs)
        predictions = {"": _least_squares_predictions(sample, features, task, fold_of_graph)}
        final = _least_squares_model(features, task)
    if final is not None:
        result = _with_model(result, features, final, task)

    predictions["total_weight_"] = _from_columns(task, sample.total_weight, fold_of_graph)
    predictions["covariates_"] = _from_columns(task, np.empty((len(target), 0)), fold_of_graph)
    scores = score_variables(design, target, predictions, {"cv_r_squared": Scorer.r_squared})
    result = result.merge(scores).assign(
        permutation_p_value=result["p_value"],
        spread_p_value=design.spread_p_value(design.targets[0]),
        observed=("graph", target),
        predicted=("graph", predictions[""].values),
        fold=("graph", fold_of_graph + 1),
    )
    return sample.label(result, design)


def _ridge_predictions(
    features: FoldFeatures, task: LearningTask, fold_of_graph: np.ndarray
) -> tuple[xr.Dataset, dict[str, TraitPredictions], FinalModel | None]:
    """The test, the held-out predictions by prefix, and the model of all graphs."""
    tested = Ridge(task, task.design.settings.permutations)
    for_test, predict = features.for_test(task), partial(_predict_by_ridge, task)
    contenders = {"": Contender(Ridge(task) if for_test else tested, predict)}
    if features.of_kernel:
        contenders["plain_ridge_"] = Contender(Ridge(task), predict, reads="plain_pairs")
    predictions, sums, final = cross_validate(
        features, task, fold_of_graph, contenders, final_learner=Ridge(task)
    )
    if for_test:
        p_value = p_value_on(for_test.values(), task, fold_of_graph, Contender(tested, predict))
    else:
        p_value = tested.p_value(sums)
    test = xr.Dataset({"p_value": p_value}, attrs={"tested_on": json.dumps(list(for_test))})
    return test, predictions, final


def _least_squares_predictions(
    sample: Sample, features: FoldFeatures, task: LearningTask, fold_of_graph: np.ndarray
) -> TraitPredictions:
    """A fit's features span what its loadings do, so both predict the same."""
    if features.fixed:
        return _from_columns(task, embedded_terms(sample.fit).to_numpy(), fold_of_graph)
    contenders = {"": Contender(None, partial(_predict_by_least_squares, task))}
    return cross_validate(features, task, fold_of_graph, contenders).predictions[""]


def _from_columns(
    task: LearningTask, columns: np.ndarray, fold_of_graph: np.ndarray
) -> TraitPredictions:
    """Held-out least squares on the covariates and `columns` (graph, k), which no fold learns."""
    all_columns = np.hstack([task.design.terms.matrix[:, 1:], columns])
    predicted = linear.cross_validated(all_columns, task.targets[:, 0], fold_of_graph)
    # The closed form fails for a fold that alone determines a term, as one with a whole site does.
    for number in np.unique(fold_of_graph[np.isnan(predicted)]):
        fold = Fold(columns, fold_of_graph != number)
        predicted[fold.held_out] = _predict_by_least_squares(task, fold).values
    return TraitPredictions(predicted)


def _predict_by_ridge(task: LearningTask, fold: Fold, fit: LearnerFit | None) -> TraitPredictions:
    assert fit is not None
    of_covariates = task.covariates(fold)[fold.held_out] @ _target_slopes(task, fold)[:, 0]
    return TraitPredictions(of_covariates + fit.scores[:, 0])


def _predict_by_least_squares(task: LearningTask, fold: Fold, _: object = None) -> TraitPredictions:
    columns = np.hstack([task.covariates(fold)[:, 1:], fold.features])
    return TraitPredictions(linear.predictions(columns, task.targets[:, 0], fold.held_out))


def _target_slopes(task: LearningTask, fold: Fold) -> np.ndarray:
    """(term, 1): those of the target on the covariates alone, in the training graphs."""
    covariates, targets = task.covariates(fold)[fold.training], task.targets[fold.training]
    return np.linalg.lstsq(covariates, targets, linear.RANK_TOLERANCE)[0]


def _least_squares_model(features: FoldFeatures, task: LearningTask) -> FinalModel | None:
    """The regression on all graphs' features, which are few. It scores no graph."""
    if (give_final := features.final(task)) is None:
        return None
    final = give_final()
    columns, covariate_slopes = beyond_covariates(final.fold, task.design.terms.matrix)
    # At unit length, so that a small feature is not taken for rounding.
    lengths = np.linalg.norm(columns, axis=0).clip(min=np.finfo(float).tiny)
    slopes = np.linalg.lstsq(columns / lengths, task.targets)[0] / lengths[:, None]
    no_scores = np.empty((0, 1))
    fit = LearnerFit(no_scores, np.empty(0, int), no_scores, covariate_slopes, slopes)
    return FinalModel(final, fit)


def _with_model(
    result: xr.Dataset, features: FoldFeatures, final: FinalModel, task: LearningTask
) -> xr.Dataset:
    """Add the regression on all graphs' features, as `predict` applies it."""
    terms, slopes = task.design.terms, final.fit.slopes
    assert slopes is not None
    of_covariates = _target_slopes(task, final.features.fold)
    # The slopes are on the features less their fit to the covariates, and that goes to the terms.
    term_slopes = of_covariates - final.fit.covariate_slopes @ slopes
    result = predictor.with_covariates_model(result, terms, of_covariates)
    stored = features.to_dataset(final.features, slopes)
    return predictor.with_linear_model(result, stored, terms, term_slopes)


def _is_wide(sample: Sample, task: LearningTask) -> bool:
    """Whether a baseline has more features than least squares can tell apart."""
    if "loadings" in sample.fit:
        return False
    features, covariates = sample.fit["features"].values, task.design.terms.matrix
    if features.shape[1] >= _n_values(task) - covariates.shape[1]:
        return True
    return linear.basis(features, linear.span(covariates)).shape[1] < features.shape[1]


def _check_size(task: LearningTask, n_feature_terms: int) -> None:
    n_values, n_terms = _n_values(task), task.design.terms.matrix.shape[1] + n_feature_terms
    if n_values <= n_terms:
        noun = "graphs" if n_values == len(task.design) else "subjects"
        raise InputError(
            f"The regression has {n_terms:,} terms and only {n_values:,} {noun}; it needs more "
            f"{noun} than terms. Adjust for less, or embed with fewer components (-d)."
        )


def _n_values(task: LearningTask) -> int:
    """How many values the target has room for: one for each subject, or one for each graph."""
    is_of_subjects = draws.unit_values(task.targets, task.units) is not None
    return task.design.units.count if is_of_subjects else len(task.design)
