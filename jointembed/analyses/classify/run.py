"""How well do the graphs tell classes apart, when they are held out from all that is learnt?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from jointembed.analyses.classify.classifiers import Calibration, Logistic, Nearest
from jointembed.analyses.classify.settings import ClassifySettings
from jointembed.analyses.inference import predictor, resampling
from jointembed.analyses.inference.adjustment import Adjustment
from jointembed.analyses.inference.all_pairs import MOST_GRAPHS, AllPairs
from jointembed.analyses.inference.analysis import analyse_target, is_result
from jointembed.analyses.inference.learners import Fold, Learner, Learnt, Problem, Ridge
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.inference.scores import BOUNDS, Scorer
from jointembed.analyses.request import Request, takes
from jointembed.errors import InputError

# The confusion table, and the scores, grow with the classes times the graphs.
_MOST_CLASSES = 1000
_MOST_SCORES = 2**25
# With more folds than this, nearest neighbour on fixed features is calibrated in fewer.
_MANY_FOLDS, _CALIBRATED_FOLDS = 50, 10

_BY_CLASS = "graph", "class"

Source = Refitter | AllPairs


@takes(ClassifySettings)
def classify(fit: Any, target: str, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Predict the covariate `target` by cross-validation, from a collection or from a fit.

    The result holds `accuracy`, `balanced_accuracy`, `auroc`, `p_value`, `predicted(graph)`,
    `probability(graph, class)` and the table `confusion`. Given a fit, the folds refit the
    embedding on its stored collection. Pass `graphs` if that has moved, or was never stored.

    >>> je.classify(graphs, "kind")["probability"].shape
    (24, 2)
    >>> int(je.classify(fit, "kind")["confusion"].sum())
    24
    """
    request = Request(ClassifySettings, {"target": target, **options}, fit, graphs)
    request.settings = request.settings.for_input(collection=not is_result(fit))
    return analyse_target(request, "classification", _classification, fit, graphs)


@dataclass
class _HeldOut:
    """One model's answers, which fill in fold by fold. Without a learner it has only covariates."""

    problem: Problem
    learner: Learner | None

    def __post_init__(self) -> None:
        self.predicted = np.zeros(len(self.problem.targets), int)
        self.probabilities = np.zeros(self.problem.targets.shape)

    def add(self, fold: Fold) -> None:
        held_out, design = ~fold.known, self.problem.design
        learnt = self.learner.learn(fold) if self.learner else self._nothing(fold)
        if self.probabilities.size:
            calibration = _calibration(self.problem, learnt)
            self.probabilities[held_out] = calibration.probabilities(
                design[held_out], learnt.scores
            )
        if learnt.choice is None or design.shape[1] > 1:
            self.predicted[held_out] = self.probabilities[held_out].argmax(axis=1)
        else:
            self.predicted[held_out] = learnt.choice

    def scores(self, prefix: str, scorer: Scorer, classes: np.ndarray) -> dict:
        found = scorer.accuracy(f"{prefix}accuracy", classes, self.predicted)
        if self.probabilities.size:
            found |= scorer.balanced_accuracy(f"{prefix}balanced_accuracy", classes, self.predicted)
            found |= scorer.auroc(f"{prefix}auroc", classes, self.probabilities)
        return found

    def _nothing(self, fold: Fold) -> Learnt:
        zeros = np.zeros_like(self.problem.targets)
        return Learnt(
            zeros[~fold.known], np.flatnonzero(fold.known), zeros[fold.known], zeros, None
        )


def _classification(sample: Sample, settings: ClassifySettings, source: Source) -> xr.Dataset:
    classes, names = sample.classes(settings.target)
    adjustment = Adjustment.of(sample, settings.adjust, settings.strata)
    adjustment.note_small_strata(sample)
    by_subject = resampling.subject_values(classes, sample.subjects)
    folds = sample.folds(settings.folds, settings.seed, by_subject)
    problem = _problem(sample, settings, source, adjustment, classes, folds)
    of_pairs, scored = isinstance(source, AllPairs), bool(problem.targets.size)
    fixed = isinstance(source, Refitter) and not source.refits and not adjustment.levels
    at_once = fixed and settings.classifier == "nearest" and folds.max() >= _MANY_FOLDS

    def learner(name: str | None, n_shuffles: int = 0, cosine: bool = False) -> Learner:
        if name == "ridge":
            return Ridge(problem, n_shuffles)
        if name == "logistic" and isinstance(source, Refitter):
            return Logistic(problem, classes, source.runner, n_shuffles)
        return Nearest(problem, classes, n_shuffles, cosine, folds if at_once else None)

    tested = learner(settings.classifier, settings.n_permutations, cosine=of_pairs)
    by_weight = learner("ridge" if of_pairs and scored else settings.classifier)
    learners: dict[str, Learner | None] = {"": tested, "total_weight_": by_weight}
    if scored:
        learners |= {"covariates_": None} | ({"plain_ridge_": Ridge(problem)} if of_pairs else {})
    answers = {prefix: _HeldOut(problem, each) for prefix, each in learners.items()}
    for own, *plain in source.folds(
        sample, problem, folds % _CALIBRATED_FOLDS if at_once else folds
    ):
        inputs = own, Fold(sample.total_weight, own.known), own, *plain
        for answer, fold in zip(answers.values(), inputs, strict=False):
            answer.add(fold)

    scorer, found = Scorer(sample.units, settings.seed), answers[""]
    result = xr.Dataset(
        {
            "p_value": tested.p_value(),
            "majority_accuracy": np.bincount(classes).max() / len(classes),
            "predicted": ("graph", names[found.predicted]),
            "observed": ("graph", names[classes]),
            "fold": ("graph", folds + 1),
        },
        BOUNDS,
        {"permutations": settings.n_permutations},
    )
    for prefix, answer in answers.items():
        result = result.assign(answer.scores(prefix, scorer, classes))
    if scored:
        counts = np.zeros((len(names), len(names)), int)
        np.add.at(counts, (classes, found.predicted), 1)
        dims = "observed_class", "predicted_class"
        result["confusion"] = xr.DataArray(counts, dict.fromkeys(dims, names), dims)
        result["probability"] = xr.DataArray(found.probabilities, {"class": names}, _BY_CLASS)
        final = learner(settings.classifier)
        result = predictor.with_predictor(
            result, *_stored(sample, source, adjustment, problem, final)
        )
    return sample.label(result)


def _problem(
    sample: Sample,
    settings: ClassifySettings,
    source: Source,
    adjustment: Adjustment,
    classes: np.ndarray,
    folds: np.ndarray,
) -> Problem:
    """With very many classes, as in matching subjects, there are no scores and so no targets."""
    count, name = classes.max() + 1, settings.target
    most = min(_MOST_CLASSES, _MOST_SCORES // len(classes))
    scored = count <= most
    if not scored and (settings.classifier != "nearest" or adjustment.levels):
        raise InputError(
            f"'{name}' has {count:,} classes. More than {most:,} need --classifier nearest, "
            "without --adjust or --strata."
        )
    if isinstance(source, AllPairs) and source.iterative and settings.classifier != "ridge":
        raise InputError(
            f"With over {MOST_GRAPHS:,} graphs, all pairs take only --classifier ridge. "
            f"For {settings.classifier}, embed the graphs and classify the fit."
        )
    if isinstance(source, AllPairs) and settings.classifier == "logistic":
        raise InputError("--classifier logistic is for a fit. For a collection, use ridge.")
    marks = np.eye(count)[classes] if scored else np.empty((len(classes), 0))
    if adjustment.levels:
        adjustment.require_unexplained(marks, name)
    strata = adjustment.strata_of_like_fit(marks, sample.subjects)
    # Strata within folds would be too small to shuffle in.
    balanced = None if strata.any() else folds
    sample.check_permutations(settings.n_permutations)
    shuffles = sample.shuffles(name, classes, settings.seed, strata, balanced)
    # One set of bands holds all that the covariates say only of two classes.
    banded = count == 2 and strata.max() > adjustment.strata.max()
    return Problem(adjustment.design, marks, sample.subjects, shuffles, settings.seed, banded)


def _calibration(problem: Problem, learnt: Learnt) -> Calibration:
    inner = learnt.inner
    return Calibration.of(problem.design[inner], learnt.inner_scores, problem.targets[inner])


def _stored(
    sample: Sample, source: Source, adjustment: Adjustment, problem: Problem, learner: Learner
) -> list[xr.Dataset]:
    """The classifier, trained on all graphs. Neighbours among all pairs would be the collection."""
    nearest = isinstance(learner, Nearest)
    whole = None if nearest and isinstance(source, AllPairs) else source.whole(sample, problem)
    if whole is None:
        return []
    fold, stored = whole
    learnt = learner.learn(fold)
    slopes, scale = _calibration(problem, learnt)
    if learnt.slopes is not None:
        slopes = slopes - scale * learnt.carried @ learnt.slopes
        own = predictor.covariate_part(adjustment, term_slope=("output", slopes))
        return [stored(scale * learnt.slopes), own]
    carried = "feature", learnt.carried
    own = predictor.covariate_part(adjustment, term_slope=("output", slopes), term_feature=carried)
    points = fold.features - problem.design @ learnt.carried
    own = own.assign(neighbour_features=(("graph", "feature"), points), neighbour_vote=scale)
    return [stored(None), own]
