"""Does a number depend on the graphs, and how well do they predict it?

A few features, such as a fit's loadings, get least squares, with its table of terms. Many get ridge
regression. A result's variables have a prefix for each baseline, and none for the model itself.
"""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.inference import linear, predictor, resampling
from jointembed.analyses.inference.adjustment import Adjustment, numbers_in
from jointembed.analyses.inference.analysis import analyse_target
from jointembed.analyses.inference.cross_validation import (
    Contender,
    FinalFeatures,
    FoldFeatures,
    TraitPredictions,
    cross_validate,
)
from jointembed.analyses.inference.learning import Fold, LearningTask, beyond_covariates
from jointembed.analyses.inference.ridge import Ridge
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inference.scores import BOUNDS, Scorer
from jointembed.analyses.regress.least_squares import embedded_terms, in_sample_regression
from jointembed.analyses.regress.settings import RegressSettings
from jointembed.analyses.request import Request, takes
from jointembed.errors import InputError, listing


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
    return analyse_target(request, "regression", _regression, fit, graphs)


def _regression(sample: Sample, settings: RegressSettings, features: FoldFeatures) -> xr.Dataset:
    """Test the target, cross-validate it beside the baselines, and train on all graphs.

    A kernel takes ridge regression, as does a baseline's fit with too many features. Any other fit
    takes least squares, which also gives coefficients and an F-test.
    """
    target = _target(sample, settings.target)
    adjustment = Adjustment.of(sample, settings.adjust, settings.strata)
    adjustment.warn_of_small_strata(sample)
    needs_ridge = features.of_kernel or _is_wide(sample, target, adjustment)
    n_feature_terms = 1 if needs_ridge else sample.fit.sizes["feature"]
    _check_size(sample, target, adjustment.design.shape[1] + n_feature_terms)
    adjustment.require_unexplained(target[:, None], settings.target)
    sample.warn_of_few_permutations(settings.permutations)
    fold_of_graph = sample.folds(settings.folds, settings.seed)
    shuffles = sample.shuffles(settings.target, target, settings.seed, adjustment.strata)
    task = LearningTask(
        adjustment.design, target[:, None], sample.subjects, shuffles, settings.seed
    )

    if needs_ridge:
        p_value, predicted = _ridge_predictions(features, task, fold_of_graph, settings)
        result = xr.Dataset({"p_value": p_value, "permutation_p_value": p_value})
    else:
        result = in_sample_regression(
            sample, settings, adjustment, target, shuffles, features.graphs
        )
        predicted = {"": _least_squares_predictions(sample, features, task, fold_of_graph)}
    final = features.final(task)
    if final is not None:
        result = _with_model(result, final, task, adjustment, needs_ridge)

    covariates = adjustment.design[:, 1:]
    with_total = np.hstack([covariates, sample.total_weight])
    predicted["total_weight_"] = linear.cross_validated(with_total, target, fold_of_graph)
    predicted["covariates_"] = linear.cross_validated(covariates, target, fold_of_graph)
    scorer = Scorer(sample.units, settings.seed)
    for prefix, values in predicted.items():
        result = result.assign(scorer.r_squared(f"{prefix}cv_r_squared", target, values))
    result = result.assign(
        observed=("graph", target),
        predicted=("graph", predicted[""]),
        fold=("graph", fold_of_graph + 1),
    )
    return sample.label(result.assign_coords(BOUNDS))


def _ridge_predictions(
    features: FoldFeatures, task: LearningTask, fold_of_graph: np.ndarray, settings: RegressSettings
) -> tuple[float, dict[str, np.ndarray]]:
    """The p-value, and the held-out predictions (graph,) by prefix."""
    tested = Ridge(task, settings.permutations)
    contenders = {"": Contender(partial(_predict_by_ridge, tested))}
    if features.of_kernel:
        plain = partial(_predict_by_ridge, Ridge(task))
        contenders["plain_ridge_"] = Contender(plain, reads=lambda inputs: inputs.plain_pairs)
    predictions = cross_validate(features, task, fold_of_graph, contenders)
    return tested.p_value(), {prefix: held.values for prefix, held in predictions.items()}


def _least_squares_predictions(
    sample: Sample, features: FoldFeatures, task: LearningTask, fold_of_graph: np.ndarray
) -> np.ndarray:
    """(graph,). A fit's features span what its loadings do, so both predict the same."""
    if features.fixed:
        columns = np.hstack([task.design[:, 1:], embedded_terms(sample.fit)])
        return linear.cross_validated(columns, task.targets[:, 0], fold_of_graph)
    contenders = {"": Contender(partial(_predict_by_least_squares, task))}
    return cross_validate(features, task, fold_of_graph, contenders)[""].values


def _predict_by_ridge(ridge: Ridge, fold: Fold) -> TraitPredictions:
    of_covariates = ridge.task.design[fold.held_out] @ _covariate_slopes(ridge.task, fold)[:, 0]
    return TraitPredictions(of_covariates + ridge.learn(fold).scores[:, 0])


def _predict_by_least_squares(task: LearningTask, fold: Fold) -> TraitPredictions:
    columns = np.hstack([task.design[:, 1:], fold.features])
    return TraitPredictions(linear.predictions(columns, task.targets[:, 0], fold.held_out))


def _covariate_slopes(task: LearningTask, fold: Fold) -> np.ndarray:
    """(term, 1): those of the target on the design alone, in the training graphs."""
    design, targets = task.design[fold.training], task.targets[fold.training]
    return np.linalg.lstsq(design, targets, linear.RANK_TOLERANCE)[0]


def _with_model(
    result: xr.Dataset,
    final: FinalFeatures,
    task: LearningTask,
    adjustment: Adjustment,
    by_ridge: bool,
) -> xr.Dataset:
    """Add the regression on all graphs' features, as `predict` applies it."""
    if by_ridge:
        fit = Ridge(task).learn(final.fold)
        assert fit.slopes is not None
        design_slopes, slopes = fit.design_slopes, fit.slopes
    else:
        features, design_slopes = beyond_covariates(final.fold, task.design)
        # At unit length, so that a small feature is not taken for rounding.
        lengths = np.linalg.norm(features, axis=0).clip(min=np.finfo(float).tiny)
        slopes = np.linalg.lstsq(features / lengths, task.targets)[0] / lengths[:, None]
    # The slopes are on features − design · design_slopes, whose second part goes to the terms.
    term_slopes = _covariate_slopes(task, final.fold) - design_slopes @ slopes
    return predictor.with_linear_model(result, final, adjustment, term_slopes, slopes)


def _target(sample: Sample, name: str) -> np.ndarray:
    numbers = numbers_in(sample.varying(name), name)
    if numbers is None:
        raise InputError(
            f"'{name}' holds text ({listing(sample.column(name).unique(), 4)}), and regression "
            "needs numbers. For classes, use `jointembed classify`."
        )
    return numbers


def _is_wide(sample: Sample, target: np.ndarray, adjustment: Adjustment) -> bool:
    """Whether a baseline has more features than least squares can tell apart."""
    if "loadings" in sample.fit:
        return False
    features = sample.fit["features"].values
    room = _n_units(sample, target) - adjustment.design.shape[1]
    if features.shape[1] >= room:
        return True
    return linear.basis(features, adjustment.basis).shape[1] < features.shape[1]


def _check_size(sample: Sample, target: np.ndarray, n_terms: int) -> None:
    n_units = _n_units(sample, target)
    if n_units <= n_terms:
        units = "graphs" if n_units == len(sample) else "subjects"
        raise InputError(
            f"The regression has {n_terms:,} terms and only {n_units:,} {units}; it needs more "
            f"{units} than terms. Adjust for less, or embed with fewer components (-d)."
        )


def _n_units(sample: Sample, target: np.ndarray) -> int:
    """How many values the target has room for: one for each subject, or one for each graph."""
    if resampling.subject_values(target, sample.subjects) is None:
        return len(sample)
    return sample.n_subjects
