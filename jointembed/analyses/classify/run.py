"""How well do the graphs tell classes apart, when they are held out from all that is learnt?

A result's variables have a prefix for each baseline, and none for the classifier itself. With very
many classes, as in matching subjects, there are only answers, and no scores or probabilities.
"""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.classify.calibration import Calibration
from jointembed.analyses.classify.classifiers import Logistic, Nearest
from jointembed.analyses.classify.settings import ClassifySettings
from jointembed.analyses.inference import all_pairs, predictor, resampling
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.analysis import analyse_target, is_result
from jointembed.analyses.inference.cross_validation import (
    Contender,
    FinalFeatures,
    FoldFeatures,
    TraitPredictions,
    cross_validate,
)
from jointembed.analyses.inference.learning import Fold, Learner, LearnerFit, LearningTask
from jointembed.analyses.inference.ridge import Ridge
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inference.scores import BOUNDS, Scorer
from jointembed.analyses.request import Request, takes
from jointembed.errors import InputError

# Beyond these there are no scores. The confusion table grows with the square of the classes, and
# the scores with the classes times the graphs, so higher limits would take gigabytes.
_MOST_CLASSES = 1000
_MOST_SCORES = 2**25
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
    return analyse_target(request, "classification", _classification, fit, graphs)


def _classification(
    sample: Sample, settings: ClassifySettings, features: FoldFeatures
) -> xr.Dataset:
    """Cross-validate the classifier and its baselines, test it, and train it on all graphs.

    Each contender's name is the prefix of its scores in the result, and the classifier's is empty.
    """
    classes, names = sample.classes(settings.target)
    adjustment = Adjustment.of(sample, settings.adjust, settings.strata)
    adjustment.warn_of_small_strata(sample)
    class_of_subject = resampling.subject_values(classes, sample.subjects)
    fold_of_graph = sample.folds(settings.folds, settings.seed, class_of_subject)
    indicators = _indicators(classes, settings, adjustment)
    has_scores = indicators.size > 0
    _check_classifier(settings, features)
    task = _task(sample, settings, adjustment, classes, indicators, fold_of_graph)
    merges_folds = (
        settings.classifier == "nearest"
        and features.fixed
        and not task.has_covariates
        and fold_of_graph.max() >= _MANY_FOLDS
    )

    def learner(n_shuffles: int = 0, cosine: bool = False) -> Learner:
        if settings.classifier == "ridge":
            return Ridge(task, n_shuffles)
        if settings.classifier == "logistic":
            return Logistic(task, classes, features.runner, n_shuffles)
        return Nearest(task, classes, n_shuffles, cosine, fold_of_graph if merges_folds else None)

    tested = learner(settings.n_permutations, cosine=features.of_kernel)
    by_weight = Ridge(task) if features.of_kernel and has_scores else learner()
    contenders = {
        "": Contender(partial(_predict, task, tested)),
        "total_weight_": Contender(
            partial(_predict, task, by_weight), reads=lambda inputs: inputs.total_weight
        ),
    }
    if has_scores:
        contenders["covariates_"] = Contender(partial(_predict_by_covariates, task))
    if has_scores and features.of_kernel:
        plain = partial(_predict, task, Ridge(task))
        contenders["plain_ridge_"] = Contender(plain, reads=lambda inputs: inputs.plain_pairs)
    trained_folds = fold_of_graph % _MERGED_FOLDS if merges_folds else fold_of_graph
    predictions = cross_validate(features, task, trained_folds, contenders)

    variables = {
        "p_value": tested.p_value(),
        "majority_accuracy": np.bincount(classes).max() / len(classes),
        "predicted": ("graph", names[predictions[""].values]),
        "observed": ("graph", names[classes]),
        "fold": ("graph", fold_of_graph + 1),
        **_scores(predictions, classes, Scorer(sample.units, settings.seed)),
    }
    result = xr.Dataset(variables, BOUNDS, {"permutations": settings.n_permutations})
    if has_scores:
        result = result.assign(_tables_by_class(predictions[""], classes, names))
        # The neighbours in a kernel would be the collection itself, which is too much to store.
        can_store = not (features.of_kernel and settings.classifier == "nearest")
        final = features.final(task) if can_store else None
        if final is not None:
            result = _with_model(result, final, task, adjustment, learner())
    return sample.label(result)


def _indicators(
    classes: np.ndarray, settings: ClassifySettings, adjustment: Adjustment
) -> np.ndarray:
    """(graph, class): 1 at each graph's class. It has no columns if there are too many."""
    n_classes = classes.max() + 1
    most = min(_MOST_CLASSES, _MOST_SCORES // len(classes))
    if n_classes <= most:
        return np.eye(n_classes)[classes]
    if settings.classifier != "nearest" or adjustment.levels:
        raise InputError(
            f"'{settings.target}' has {n_classes:,} classes. More than {most:,} need "
            "--classifier nearest, without --adjust or --strata."
        )
    return np.empty((len(classes), 0))


def _check_classifier(settings: ClassifySettings, features: FoldFeatures) -> None:
    if features.supervised and settings.classifier != "ridge":
        raise InputError(
            f"With over {all_pairs.MOST_GRAPHS:,} graphs, all pairs take only --classifier ridge. "
            f"For {settings.classifier}, embed the graphs and classify the fit."
        )
    if features.of_kernel and settings.classifier == "logistic":
        raise InputError("--classifier logistic is for a fit. For a collection, use ridge.")


def _task(
    sample: Sample,
    settings: ClassifySettings,
    adjustment: Adjustment,
    classes: np.ndarray,
    indicators: np.ndarray,
    fold_of_graph: np.ndarray,
) -> LearningTask:
    """What every learner is to predict, with shuffles that respect the strata or the folds."""
    if adjustment.levels:
        adjustment.require_unexplained(indicators, settings.target)
    strata = adjustment.banded_strata(indicators, sample.subjects)
    # Shuffles keep the folds' balance of classes, unless there are strata: a stratum's part of
    # one fold would be too small to shuffle in.
    balanced_folds = None if strata.any() else fold_of_graph
    sample.warn_of_few_permutations(settings.n_permutations)
    shuffles = sample.shuffles(settings.target, classes, settings.seed, strata, balanced_folds)
    # Bands follow one number, which is all that the covariates say only if there are two classes.
    banded = classes.max() == 1 and strata.max() > adjustment.strata.max()
    return LearningTask(
        adjustment.design, indicators, sample.subjects, shuffles, settings.seed, banded
    )


def _predict(task: LearningTask, learner: Learner, fold: Fold) -> TraitPredictions:
    """A classifier's own answers stand, unless the calibration has covariates to add."""
    fit = learner.learn(fold)
    if task.targets.size == 0:
        assert fit.answers is not None
        return TraitPredictions(fit.answers)
    probabilities = _calibration(task, fit).probabilities(task.design[fold.held_out], fit.scores)
    if fit.answers is None or task.has_covariates:
        return TraitPredictions(probabilities.argmax(axis=1), probabilities)
    return TraitPredictions(fit.answers, probabilities)


def _predict_by_covariates(task: LearningTask, fold: Fold) -> TraitPredictions:
    """The calibration alone, with scores of 0."""
    known, held_out = fold.known, fold.held_out
    scores = np.zeros_like(task.targets)
    calibration = Calibration.of(task.design[known], scores[known], task.targets[known])
    probabilities = calibration.probabilities(task.design[held_out], scores[held_out])
    return TraitPredictions(probabilities.argmax(axis=1), probabilities)


def _calibration(task: LearningTask, fit: LearnerFit) -> Calibration:
    graphs = fit.calibration_graphs
    return Calibration.of(task.design[graphs], fit.calibration_scores, task.targets[graphs])


def _scores(
    predictions: dict[str, TraitPredictions], classes: np.ndarray, scorer: Scorer
) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for prefix, (answers, probabilities) in predictions.items():
        variables |= scorer.accuracy(f"{prefix}accuracy", classes, answers)
        if probabilities is not None:
            variables |= scorer.balanced_accuracy(f"{prefix}balanced_accuracy", classes, answers)
            variables |= scorer.auroc(f"{prefix}auroc", classes, probabilities)
    return variables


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
    result: xr.Dataset,
    final: FinalFeatures,
    task: LearningTask,
    adjustment: Adjustment,
    learner: Learner,
) -> xr.Dataset:
    """Add the calibrated classifier of all graphs, as `predict` applies it."""
    fit = learner.learn(final.fold)
    term_slopes, scale = _calibration(task, fit)
    if fit.slopes is None:
        return predictor.with_nearest_neighbour(
            result, final, adjustment, term_slopes, fit.design_slopes, scale
        )
    # The slopes are on features − design · design_slopes, whose second part goes to the terms.
    term_slopes = term_slopes - scale * fit.design_slopes @ fit.slopes
    return predictor.with_linear_model(result, final, adjustment, term_slopes, scale * fit.slopes)
