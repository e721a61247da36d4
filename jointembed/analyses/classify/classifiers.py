"""Nearest neighbour and logistic regression, and the calibration of any classifier's scores."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from jointembed.analyses.inference import resampling
from jointembed.analyses.inference.learners import Fold, Learnt, Problem, beyond_covariates
from jointembed.runner import Runner

_SHUFFLES_IN_TASK = 25
_JITTER = 1e-7
_MOST_INNER_GRAPHS = 2000
_INNER_FOLDS = 5
# Standard deviations of normal priors, for the slope on standard scores and on each covariate.
_SCORE_PRIOR, _COVARIATE_PRIOR, _INTERCEPT_PRIOR = 3.0, 2.5, 10.0


class Calibration(NamedTuple):
    """Probabilities are the softmax of design · slopes + scale × scores, as in Platt's method."""

    slopes: np.ndarray  # (term, class)
    scale: float

    @classmethod
    def of(cls, design: np.ndarray, scores: np.ndarray, marks: np.ndarray) -> "Calibration":
        """From out-of-sample `scores` (graph, class), and the `marks` of the true classes."""
        spread = np.sqrt(np.sum((scores - scores.mean(axis=0)) ** 2) / len(scores)) or np.inf
        standard, shape = scores / spread, (design.shape[1], marks.shape[1])
        # The priors are on covariates in standard units, of these graphs alone.
        sizes = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)
        to_standard = np.diag(1 / sizes)
        to_standard[0] = np.append(1, -(design.mean(axis=0) / sizes)[1:])
        design = design @ to_standard
        priors = np.repeat([_INTERCEPT_PRIOR, *[_COVARIATE_PRIOR] * (shape[0] - 1)], shape[1])
        precisions = np.append(priors, _SCORE_PRIOR) ** -2

        def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(design @ x[:-1].reshape(shape) + x[-1] * standard, axis=1)
            errors = np.exp(logs) - marks
            gradient = np.append(design.T @ errors, np.vdot(errors, standard))
            return precisions @ x**2 / 2 - np.vdot(marks, logs), gradient + precisions * x

        # A score never counts against its own class, even where chance made it look so.
        bounds = [(None, None)] * len(priors) + [(1e-3, None)]
        start = np.append(np.zeros(len(priors)), 0.5)
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(to_standard @ found[:-1].reshape(shape), found[-1] / spread)

    def probabilities(self, design: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return softmax(design @ self.slopes + self.scale * scores, axis=1)


@dataclass
class Nearest:
    """The class of the nearest known graph. Scores mark that class."""

    problem: Problem
    classes: np.ndarray
    n_shuffles: int = 0
    cosine: bool = False
    # Where all folds have the same features, one search can leave out each graph's own fold.
    own_folds: np.ndarray | None = None
    neighbours: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.neighbours = np.zeros_like(self.classes)
        self._rng = np.random.default_rng(self.problem.seed)

    def learn(self, fold: Fold) -> Learnt:
        design, known = self.problem.design, np.flatnonzero(fold.training)
        points, carried = fold.features, np.zeros((1, fold.features.shape[1]))
        if design.shape[1] > 1:
            points, carried = beyond_covariates(fold, design)
        if self.cosine:
            points = points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-300)
        # Medians, so that one huge graph costs the others no precision.
        points = points - np.median(points, axis=0)
        # Ties, as between edge counts, must not go to whichever graph is stored first.
        sizes = np.abs(points[points != 0])
        points += _JITTER * (np.median(sizes) if len(sizes) else 1) * self._rng.random(points.shape)
        held_out, everyone = np.flatnonzero(~fold.training), np.arange(len(points))
        if len(held_out):
            among, groups = (
                (known, everyone) if self.own_folds is None else (everyone, self.own_folds)
            )
            self.neighbours[held_out] = _nearest(points, among, held_out, groups)
        inner = known[:: -(-len(known) // _MOST_INNER_GRAPHS)]
        found = self.neighbours[held_out], _nearest(points, known, inner, self.problem.subjects)
        scores, inner_scores = (self.problem.targets[each] for each in found)
        return Learnt(scores, inner, inner_scores, carried, None, self.classes[found[0]])

    def p_value(self) -> float:
        """Neighbours do not depend on the classes, so one search serves every shuffle."""
        rewards = np.empty(self.n_shuffles + 1)
        for place, donors in self.problem.shuffled(self.n_shuffles):
            predicted = self.classes[donors[:, self.neighbours]]
            rewards[place] = _reward(self.problem, self.classes, donors, predicted).sum(axis=1)
        return resampling.permutation_p_value(rewards[0], rewards[1:])


@dataclass
class Logistic:
    """Logistic regression on standardised features. Scores are its logits."""

    problem: Problem
    classes: np.ndarray
    runner: Runner
    n_shuffles: int = 0
    _rewards: np.ndarray | float = field(init=False, default=0.0)

    def learn(self, fold: Fold) -> Learnt:
        problem, training = self.problem, fold.training
        features, carried = beyond_covariates(fold, problem.design)
        spreads = np.where(features[training].any(axis=0), features[training].std(axis=0), 1)
        features /= spreads
        slopes, intercepts = _logistic(features, self.classes, training)
        inner = np.flatnonzero(training)
        subjects = np.unique(problem.subjects[inner], return_inverse=True)[1]
        inner_folds = resampling.deal_folds(subjects, _INNER_FOLDS, problem.seed)
        inner_scores = np.zeros((len(inner), slopes.shape[1]))
        for number in range(inner_folds.max() + 1 if inner_folds.any() else 0):
            out = inner_folds == number
            fitted = _logistic(features, self.classes, inner[~out])[0]
            inner_scores[out] = features[inner[out]] @ fitted
        if self.n_shuffles:
            numbers = range(self.n_shuffles + 1)
            batches = [numbers[at : at + _SHUFFLES_IN_TASK] for at in numbers[::_SHUFFLES_IN_TASK]]
            task = partial(_logistic_rewards, problem, features, self.classes, training)
            self._rewards += np.concatenate(list(self.runner.map(task, batches, "shuffles")))
        scores = features[~training] @ slopes
        choice = (scores + intercepts).argmax(axis=1)
        return Learnt(scores, inner, inner_scores, carried, slopes / spreads[:, None], choice)

    def p_value(self) -> float:
        rewards = np.atleast_1d(self._rewards)
        return resampling.permutation_p_value(rewards[0], rewards[1:])


def _nearest(
    points: np.ndarray, among: np.ndarray, queries: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """For each query, the nearest point `among` some that is not of its own group, if any is."""
    sizes = np.bincount(groups[among], minlength=groups.max() + 1)
    count = min(sizes[groups[queries]].max() + 1, len(among))
    search = NearestNeighbors(n_neighbors=count).fit(points[among])
    found = among[search.kneighbors(points[queries], return_distance=False)]
    first = (groups[found] != groups[queries, None]).argmax(axis=1)
    return found[np.arange(len(found)), first]


def _reward(
    problem: Problem, classes: np.ndarray, graphs: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """1 for a right answer, less the chance that the covariates alone gave that answer."""
    adjusted = problem.design.shape[1] > 1
    return problem.noise[graphs, predicted] if adjusted else classes[graphs] == predicted


def _logistic(
    features: np.ndarray, classes: np.ndarray, training: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes (feature, class) and intercepts (class,). An unseen class is never predicted."""
    count, seen = classes.max() + 1, np.unique(classes[training])
    slopes, intercepts = np.zeros((features.shape[1], count)), np.full(count, -np.inf)
    intercepts[seen] = 0
    if len(seen) > 1:
        model = LogisticRegression(max_iter=1000).fit(features[training], classes[training])
        signs = np.array([-0.5, 0.5]) if len(seen) == 2 else 1
        slopes[:, seen], intercepts[seen] = model.coef_.T * signs, model.intercept_ * signs
    return slopes, intercepts


def _logistic_rewards(
    problem: Problem,
    features: np.ndarray,
    classes: np.ndarray,
    training: np.ndarray,
    numbers: range,
) -> np.ndarray:
    rewards = []
    for donors in problem.shuffles.batch(numbers):
        slopes, intercepts = _logistic(features, classes[donors], training)
        predicted = (features[~training] @ slopes + intercepts).argmax(axis=1)
        rewards.append(_reward(problem, classes, donors[~training], predicted).sum())
    return np.array(rewards)
