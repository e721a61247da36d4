"""How well do the graphs tell classes apart, when they are held out from all that is learnt?

A result's variables have a prefix for each baseline, and none for the classifier itself. With very
many classes, as in matching subjects, there are only answers, and no scores or probabilities.
"""

import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.analyses.classify.calibration import Calibration
from jointembed.analyses.classify.classifiers import Logistic, Nearest
from jointembed.analyses.classify.settings import ClassifySettings
from jointembed.analyses.inference import all_pairs, predictor
from jointembed.analyses.inference.analysis import analyse_target, is_result
from jointembed.analyses.inference.cross_validation import (
    Contender,
    FinalModel,
    FoldFeatures,
    TraitPredictions,
    cross_validate,
    p_value_on,
)
from jointembed.analyses.inference.learning import Fold, Learner, LearnerFit, LearningTask
from jointembed.analyses.inference.ridge import Ridge
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inference.scores import Measure, Scorer, score_variables
from jointembed.analyses.request import Request, takes
from jointembed.design.study import Design
from jointembed.errors import InputError, listing

# A rare class lowers the number of folds, so that each has some of it, but not below this. Fewer
# folds would leave too little to train on.
_FEWEST_FOLDS = 5
# With more folds than this, nearest neighbour on fixed features merges them into a few. The answers
# are still those of the many folds, but the calibration is fitted only once in each merged fold.
_MANY_FOLDS = 50
_MERGED_FOLDS = 10


@takes(ClassifySettings)
def classify(fit: Any, target: str, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Predict a class by cross-validation, from a collection or from a fit.

    A collection is classified by a kernel of all its pairs. A fit is classified by its features,
    and its embedding is fitted again in each fold.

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
        It holds `accuracy`, `balanced_accuracy`, `auroc`, `p_value`, `predicted(graph)`,
        `probability(graph, class)`, the table `confusion`, and a model for `predict`.

    Examples
    --------
    >>> je.classify(graphs, "kind")["probability"].shape
    (24, 2)
    >>> int(je.classify(fit, "kind")["confusion"].sum())
    24
    """
    request = Request(ClassifySettings, {"target": target, **options}, fit, graphs)
    request.settings = request.settings.for_input(collection=not is_result(fit))
    work = partial(_classification, request.settings)
    return analyse_target(request, "classification", work, fit, graphs)


def _classification(
    settings: ClassifySettings, sample: Sample, design: Design, features: FoldFeatures
) -> xr.Dataset:
    """Cross-validate the classifier and its baselines, test it, and train it on all graphs.

    Each contender's name is the prefix of its scores in the result, and the classifier's is empty.
    """
    [target] = design.targets
    classes, names = target.classes, target.class_names
    assert classes is not None
    assert names is not None
    has_scores = target.values.size > 0
    indicators = np.eye(len(names))[classes] if has_scores else target.values
    task = LearningTask(design, indicators)
    _check_classifier(settings, features, task)
    fold_of_graph = design.folds(_n_folds(settings.folds, design, classes), classes)
    if settings.hold_out:
        _check_held_out(settings, classes, names, fold_of_graph)
    merges_folds = (
        settings.classifier == "nearest"
        and features.fixed
        and not task.has_covariates
        and fold_of_graph.max() >= _MANY_FOLDS
    )

    def learner(n_flips: int = 0, cosine: bool = False) -> Learner:
        if settings.classifier == "ridge":
            return Ridge(task, n_flips)
        if settings.classifier == "logistic":
            return Logistic(task, classes, n_flips)
        return Nearest(task, classes, n_flips, cosine, fold_of_graph if merges_folds else None)

    for_test, predict = features.for_test(task), partial(_predict, task)
    tested = learner(settings.permutations, cosine=features.of_kernel)
    by_weight = Ridge(task) if features.of_kernel and has_scores else learner()
    contenders = {
        "": Contender(learner(cosine=features.of_kernel) if for_test else tested, predict),
        "total_weight_": Contender(by_weight, predict, reads="total_weight"),
    }
    if has_scores:
        contenders["covariates_"] = Contender(None, partial(_predict_by_covariates, task))
    if has_scores and features.of_kernel:
        contenders["plain_ridge_"] = Contender(Ridge(task), predict, reads="plain_pairs")
    # The neighbours in a kernel would be the collection itself, which is too much to store.
    can_store = has_scores and not (features.of_kernel and settings.classifier == "nearest")
    trained_folds = fold_of_graph % _MERGED_FOLDS if merges_folds else fold_of_graph
    predictions, sums, final = cross_validate(
        features, task, trained_folds, contenders, learner() if can_store else None
    )

    measures: dict[str, Measure] = {"accuracy": Scorer.accuracy}
    if has_scores:
        measures |= {"balanced_accuracy": Scorer.balanced_accuracy, "auroc": Scorer.auroc}
    if for_test:
        p_value = p_value_on(for_test.values(), task, fold_of_graph, Contender(tested, predict))
    else:
        p_value = tested.p_value(sums)
    result = score_variables(design, classes, predictions, measures).assign(
        p_value=p_value,
        spread_p_value=design.spread_p_value(target),
        majority_accuracy=np.bincount(classes).max() / len(classes),
        predicted=("graph", names[predictions[""].values]),
        observed=("graph", names[classes]),
        fold=("graph", fold_of_graph + 1),
    )
    result.attrs |= {"permutations": settings.permutations, "tested_on": json.dumps(list(for_test))}
    if has_scores:
        result = result.assign(_tables_by_class(predictions[""], classes, names))
    if final is not None:
        result = _with_model(result, features, final, task)
    return sample.label(result, design)


def _n_folds(asked: int, design: Design, classes: np.ndarray) -> int:
    """No more than the rarest class has units, unless one is to be left out at a time."""
    if asked >= design.units.count or design.series or design.matches_individuals:
        return asked
    units_in_rarest = pd.Series(design.units.of_graph).groupby(classes).nunique().min()
    return min(asked, max(units_in_rarest, _FEWEST_FOLDS))


def _check_held_out(
    settings: ClassifySettings, classes: np.ndarray, names: np.ndarray, fold_of_graph: np.ndarray
) -> None:
    at_one_site = names[pd.Series(fold_of_graph).groupby(classes).nunique() == 1]
    if len(at_one_site):
        raise InputError(
            f"'{settings.target}' has classes at only one {settings.hold_out} "
            f"({listing(at_one_site, 4)}), which cannot be learnt while that is held out. Leave "
            "those graphs out with --where, or leave out --hold-out."
        )


def _check_classifier(
    settings: ClassifySettings, features: FoldFeatures, task: LearningTask
) -> None:
    if task.targets.size == 0 and (settings.classifier != "nearest" or task.has_covariates):
        raise InputError(
            f"'{settings.target}' has so many classes that it needs --classifier nearest, without "
            "--adjust or --strata."
        )
    if features.supervised and settings.classifier != "ridge":
        raise InputError(
            f"With over {all_pairs.MOST_GRAPHS:,} graphs, all pairs take only --classifier ridge. "
            f"For {settings.classifier}, embed the graphs and classify the fit."
        )
    if features.of_kernel and settings.classifier == "logistic":
        raise InputError("--classifier logistic is for a fit. For a collection, use ridge.")


def _predict(task: LearningTask, fold: Fold, fit: LearnerFit | None) -> TraitPredictions:
    """A classifier's own answers stand, unless the calibration has covariates to add."""
    assert fit is not None
    if task.targets.size == 0:
        assert fit.answers is not None
        return TraitPredictions(fit.answers)
    covariates = task.covariates(fold)
    calibration = _calibration(task, covariates, fit)
    predictions = _calibrated(calibration, covariates[fold.held_out], fit.scores)
    if fit.answers is None or task.has_covariates:
        return predictions
    return predictions._replace(values=fit.answers)


def _predict_by_covariates(task: LearningTask, fold: Fold, _: object) -> TraitPredictions:
    """The calibration alone, with scores of 0."""
    known, held_out = fold.known, fold.held_out
    covariates, scores = task.covariates(fold), np.zeros_like(task.targets)
    calibration = Calibration.of(covariates[known], scores[known], task.targets[known])
    return _calibrated(calibration, covariates[held_out], scores[held_out])


def _calibration(task: LearningTask, covariates: np.ndarray, fit: LearnerFit) -> Calibration:
    graphs = fit.calibration_graphs
    return Calibration.of(covariates[graphs], fit.calibration_scores, task.targets[graphs])


def _calibrated(
    calibration: Calibration, covariates: np.ndarray, scores: np.ndarray
) -> TraitPredictions:
    probabilities = calibration.probabilities(covariates, scores)
    evidence = calibration.evidence(covariates, scores)
    return TraitPredictions(probabilities.argmax(axis=1), probabilities, evidence)


def _tables_by_class(
    predictions: TraitPredictions, classes: np.ndarray, names: np.ndarray
) -> dict[str, xr.DataArray]:
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (classes, predictions.values), 1)
    dims = ("observed_class", "predicted_class")
    return {
        "confusion": xr.DataArray(counts, dict.fromkeys(dims, names), dims),
        "probability": xr.DataArray(
            predictions.probabilities, {"class": names}, ("graph", "class")
        ),
    }


def _with_model(
    result: xr.Dataset, features: FoldFeatures, final: FinalModel, task: LearningTask
) -> xr.Dataset:
    """Add the calibrated classifier of all graphs, as `predict` applies it."""
    terms = task.design.terms
    alone = Calibration.of(terms.matrix, np.zeros_like(task.targets), task.targets)
    result = predictor.with_covariates_model(result, terms, alone.slopes)
    fit = final.fit
    term_slopes, scale = _calibration(task, terms.matrix, fit)
    if fit.slopes is None:
        stored, points = features.to_dataset(final.features, None), final.features.fold.features
        return predictor.with_nearest_neighbour(
            result, stored, points, terms, term_slopes, fit.covariate_slopes, scale
        )
    # The slopes are on the features less their fit to the covariates, and that goes to the terms.
    term_slopes = term_slopes - scale * fit.covariate_slopes @ fit.slopes
    stored = features.to_dataset(final.features, scale * fit.slopes)
    return predictor.with_linear_model(result, stored, terms, term_slopes)
