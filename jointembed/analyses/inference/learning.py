"""What every learner is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from jointembed.design import linear
from jointembed.design.flips import Flips
from jointembed.design.study import Design
from jointembed.graphs.passes import Arrays

# What the covariates leave of a feature is rounding if it is below this share of the feature.
_ROUNDING = 1e-9


class Fold(NamedTuple):
    """The features of all graphs, and masks (graph,) of the part that each graph plays."""

    features: np.ndarray  # (graph, feature)
    training: np.ndarray
    # Features that have seen the training targets fit them too well. These further graphs then
    # choose the penalty and calibrate the scores.
    validation: np.ndarray | None = None

    @property
    def known(self) -> np.ndarray:
        """The graphs whose targets a learner may see."""
        return self.training if self.validation is None else self.training | self.validation

    @property
    def held_out(self) -> np.ndarray:
        return ~self.known


@dataclass(frozen=True, eq=False)
class LearningTask:
    """What is to be predicted, and in which design."""

    design: Design
    targets: np.ndarray  # (graph, output): the number, or a 0/1 indicator of each class

    def covariates(self, fold: Fold) -> np.ndarray:
        """(graph, term): an intercept and the covariates, as a model of this fold sees them."""
        return self.design.terms.matrix_in_fold(fold.known)

    @property
    def has_covariates(self) -> bool:
        return self.design.terms.matrix.shape[1] > 1

    @property
    def units(self) -> np.ndarray:
        return self.design.units.of_graph

    @property
    def seed(self) -> int:
        return self.design.settings.seed

    @cached_property
    def flips(self) -> Flips:
        [target] = self.design.targets
        return self.design.flips(target)

    @cached_property
    def residuals(self) -> np.ndarray:
        """(graph, output): what a test flips."""
        return self.flips.residuals(self.targets)


class LearnerFit(NamedTuple):
    """What a learner made of one fold.

    A *score* is what the features say beyond the covariates. For a linear learner,

        scores = (features − covariates · covariate_slopes) · slopes.
    """

    scores: np.ndarray  # (held-out graph, output)
    # Some known graphs, by position, and their scores from fits that left out their units.
    calibration_graphs: np.ndarray
    calibration_scores: np.ndarray
    covariate_slopes: np.ndarray  # (term, feature): the features' slopes on the covariates
    slopes: np.ndarray | None  # (feature, output), unless the learner is not linear
    answers: np.ndarray | None = None  # (held-out graph,): the classes that a classifier names
    for_test: Arrays | None = None  # this fold's terms of the sums that the test needs


class Learner(Protocol):
    def learn(self, fold: Fold) -> LearnerFit:
        """Train on one fold. A learner keeps nothing of it, so folds can be learnt anywhere."""

    def p_value(self, sums: Arrays) -> float:
        """Whether the features predict beyond the covariates, from all folds' `for_test`."""


def beyond_covariates(fold: Fold, covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress the features on the `covariates` (graph, term), in the training graphs.

    Returns all graphs' residuals (graph, feature), and the slopes (term, feature).
    """
    training_features = fold.features[fold.training]
    inverse = np.linalg.pinv(covariates[fold.training], rtol=linear.RANK_TOLERANCE)
    slopes = inverse @ training_features
    residuals = fold.features - covariates @ slopes
    # A feature that follows from the covariates leaves rounding, which scaling would magnify.
    sizes = np.abs(training_features).max(axis=0)
    has_residual = np.abs(residuals[fold.training]).max(axis=0) > _ROUNDING * sizes
    residuals[:, ~has_residual] = 0
    return residuals, slopes
