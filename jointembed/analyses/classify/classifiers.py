"""Nearest neighbour and logistic regression, as `Learner`s. Ridge regression is the third."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

from jointembed.analyses.inference.learning import Fold, LearnerFit, LearningTask, beyond_covariates
from jointembed.analyses.inference.ridge import Ridge
from jointembed.design.draws import deal_folds
from jointembed.design.flips import p_value, resample
from jointembed.graphs.passes import Arrays

# Noise of this share of a usual feature breaks ties between neighbours. It is about the rounding
# of single precision; more would reorder neighbours that really differ.
_JITTER = 1e-7
# Nearest neighbour is calibrated on an even sample of so many graphs. Each more costs a search.
_MOST_CALIBRATION_GRAPHS = 2000
# Logistic regression is calibrated in so many inner folds. With more, each is closer to the model
# that it stands for, and costs a fit.
_INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Nearest:
    """1-nearest neighbour. A graph's score is 1 for the class of the nearest known graph."""

    task: LearningTask
    classes: np.ndarray  # (graph,)
    n_flips: int = 0
    cosine: bool = False  # whether to compare by angle, and not by distance
    # Where all folds have the same features, a graph's neighbour can be sought among all graphs
    # outside its fold here. Many small folds then need no search of their own.
    fold_of_graph: np.ndarray | None = None

    def learn(self, fold: Fold) -> LearnerFit:
        """Give each held-out graph the class of its nearest training graph.

        Distances are between the features, less their fit to any covariates. For calibration, some
        training graphs are scored in the same way, by the nearest of another unit.
        """
        if self.task.has_covariates:
            features, covariate_slopes = beyond_covariates(fold, self.task.covariates(fold))
        else:
            features, covariate_slopes = fold.features, np.zeros((1, fold.features.shape[1]))
        points = self._points(features)
        all_graphs = np.arange(len(points))
        training, held_out = np.flatnonzero(fold.training), np.flatnonzero(fold.held_out)

        if len(held_out) == 0:  # the final model
            neighbours = held_out
        elif self.fold_of_graph is None:
            neighbours = _nearest(points, held_out, among=training, groups=all_graphs)
        else:
            neighbours = _nearest(points, held_out, among=all_graphs, groups=self.fold_of_graph)
        of_all_graphs = np.zeros(len(points), int)
        of_all_graphs[held_out] = neighbours

        sampled = training[:: math.ceil(len(training) / _MOST_CALIBRATION_GRAPHS)]
        of_sampled = _nearest(points, sampled, among=training, groups=self.task.units)
        return LearnerFit(
            scores=self.task.targets[neighbours],
            calibration_graphs=sampled,
            calibration_scores=self.task.targets[of_sampled],
            covariate_slopes=covariate_slopes,
            slopes=None,
            answers=self.classes[neighbours],
            for_test={"neighbours": of_all_graphs},
        )

    def p_value(self, sums: Arrays) -> float:
        """The statistic is Σ_i r_i · r_j, for the classes' residuals r and the neighbour j of i.

        It grows with each right answer that the covariates would not have given. Neighbours do not
        depend on the classes, so one search serves every flip.
        """
        task, neighbours = self.task, sums["neighbours"]
        if task.targets.size:
            agreements = np.vecdot(task.residuals, task.residuals[neighbours])
        else:  # among so many classes, chance gives next to no right answer
            agreements = (self.classes == self.classes[neighbours]).astype(float)

        def statistic(signs: np.ndarray) -> np.ndarray:
            return signs * signs[:, neighbours] @ agreements

        return p_value(resample(task.flips, self.n_flips, statistic, len(neighbours)))

    def _points(self, features: np.ndarray) -> np.ndarray:
        """(graph, feature): points whose Euclidean distances decide who is nearest."""
        if self.cosine:
            features = features / np.linalg.norm(features, axis=1, keepdims=True).clip(min=1e-300)
        # Medians, so that one huge graph costs the others no precision.
        points = features - np.median(features, axis=0)
        # Ties, as between edge counts, must not go to whichever graph is stored first.
        sizes = np.abs(points[points != 0])
        usual_size = np.median(sizes) if len(sizes) else 1
        points += _JITTER * usual_size * np.random.default_rng(self.task.seed).random(points.shape)
        return points


@dataclass(frozen=True, eq=False)
class Logistic:
    """Logistic regression on standardised features, with an L2 penalty. Scores are its logits.

    A flipped class is no class, so it cannot be trained on flips. Its test is that of ridge
    regression on the same features, which looks for the same linear differences.
    """

    task: LearningTask
    classes: np.ndarray  # (graph,)
    n_flips: int = 0

    def learn(self, fold: Fold) -> LearnerFit:
        """Fit to a fold's training graphs, and score those that are held out.

        The features (graph, feature) lose their fit to the covariates, and are divided by their
        standard deviations in training. With those as x, the chances of the classes are softmax(b +
        x B). The scores (held-out graph, class) are x B, and the slopes (feature, class) are B for
        the features before that division.
        """
        training = fold.training
        features, covariate_slopes = beyond_covariates(fold, self.task.covariates(fold))
        spreads = np.where(features[training].any(axis=0), features[training].std(axis=0), 1)
        features /= spreads
        model = _fit_logistic(features, self.classes, training)
        for_test = None
        if self.n_flips:
            ridge = Ridge(self.task, self.n_flips)
            for_test = ridge.learn(fold._replace(features=features)).for_test
        calibration_graphs = np.flatnonzero(training)
        return LearnerFit(
            scores=features[fold.held_out] @ model.slopes,
            calibration_graphs=calibration_graphs,
            calibration_scores=self._inner_scores(features, calibration_graphs),
            covariate_slopes=covariate_slopes,
            slopes=model.slopes / spreads[:, None],
            answers=model.answers(features[fold.held_out]),
            for_test=for_test,
        )

    def p_value(self, sums: Arrays) -> float:
        return Ridge(self.task, self.n_flips).p_value(sums)

    def _inner_scores(self, features: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """(position, class): these graphs' scores, by a cross-validation among themselves."""
        scores = np.zeros((len(positions), self.classes.max() + 1))
        units = np.unique(self.task.units[positions], return_inverse=True)[1]
        inner_folds = deal_folds(units, _INNER_FOLDS, self.task.seed)
        if not inner_folds.any():  # a single unit cannot be left out
            return scores
        for number in range(inner_folds.max() + 1):
            left_out = inner_folds == number
            model = _fit_logistic(features, self.classes, positions[~left_out])
            scores[left_out] = features[positions[left_out]] @ model.slopes
        return scores


def _nearest(
    points: np.ndarray, queries: np.ndarray, among: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """For each query, the nearest point `among` some that is not of its own group, if any is.

    The queries, `among` and the answers are positions in `points`, as is the index of `groups`.
    """
    group_sizes = np.bincount(groups[among], minlength=groups.max() + 1)
    # One more than a whole group, so that some candidate lies outside it.
    n_candidates = min(group_sizes[groups[queries]].max() + 1, len(among))
    search = NearestNeighbors(n_neighbors=n_candidates).fit(points[among])
    candidates = among[search.kneighbors(points[queries], return_distance=False)]
    first_outside = (groups[candidates] != groups[queries, None]).argmax(axis=1)
    return candidates[np.arange(len(queries)), first_outside]


class _LogisticFit(NamedTuple):
    slopes: np.ndarray  # (feature, class)
    intercepts: np.ndarray  # (class,): −∞ for a class that no training graph has

    def answers(self, features: np.ndarray) -> np.ndarray:
        return (features @ self.slopes + self.intercepts).argmax(axis=1)


def _fit_logistic(features: np.ndarray, classes: np.ndarray, training: np.ndarray) -> _LogisticFit:
    """`training` is a mask of the graphs, or their positions."""
    n_classes, seen = classes.max() + 1, np.unique(classes[training])
    slopes = np.zeros((features.shape[1], n_classes))
    intercepts = np.full(n_classes, -np.inf)
    intercepts[seen] = 0
    if len(seen) > 1:
        model = LogisticRegression(max_iter=1000).fit(features[training], classes[training])
        # For two classes scikit-learn gives only the difference of their logits.
        shares = np.array([-0.5, 0.5]) if len(seen) == 2 else 1
        slopes[:, seen] = model.coef_.T * shares
        intercepts[seen] = model.intercept_ * shares
    return _LogisticFit(slopes, intercepts)
