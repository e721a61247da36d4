"""What every learner is given, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from jointembed import progress
from jointembed.analyses.inference import linear
from jointembed.analyses.inference.resampling import Shuffles

# The numbers in one batch of shuffled targets. More make the products quicker, and take memory.
_ENTRIES_IN_BATCH = 2**22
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


class ShuffleBatch(NamedTuple):
    numbers: slice  # of its shuffles among all, of which number 0 is the data as they are
    permutations: np.ndarray  # (shuffle, graph): the graph whose target each graph takes


@dataclass(frozen=True, eq=False)
class LearningTask:
    """What is to be predicted, beyond which covariates, and how it is shuffled for a test."""

    design: np.ndarray  # (graph, term): an intercept and the covariates, which have no penalty
    targets: np.ndarray  # (graph, output): the number, or a 0/1 indicator of each class
    subjects: np.ndarray  # (graph,)
    shuffles: Shuffles
    seed: int
    # Whether shuffles stay among graphs for which the covariates predict alike.
    banded: bool = False
    # Every fold asks for the same shuffles. The first batch, which is often all of them, is kept.
    _first_batch: dict[range, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def has_covariates(self) -> bool:
        return self.design.shape[1] > 1

    @cached_property
    def residual_targets(self) -> np.ndarray:
        """(graph, output): what the covariates leave of the targets."""
        return linear.residuals(self.targets, linear.basis(self.design[:, 1:]))

    @property
    def exchangeable_targets(self) -> np.ndarray:
        """(graph, output): what a test of ridge regression shuffles.

        That is the residuals, as in the Freedman-Lane scheme. Within bands the covariates say no
        more, so there it is the targets themselves.
        """
        return self.targets if self.banded else self.residual_targets

    def shuffle_batches(self, n_shuffles: int, n_outputs: int = 1) -> Iterator[ShuffleBatch]:
        """The data as they are and then the shuffles, in batches that suit so many outputs."""
        batch_size = max(1, _ENTRIES_IN_BATCH // (len(self.subjects) * n_outputs))
        for start in range(0, n_shuffles + 1, batch_size):
            progress.report("shuffles", start, n_shuffles)
            numbers = range(start, min(start + batch_size, n_shuffles + 1))
            permutations = self._first_batch.get(numbers)
            if permutations is None:
                permutations = self.shuffles.batch(numbers)
            if start == 0:
                self._first_batch[numbers] = permutations
            yield ShuffleBatch(slice(start, numbers.stop), permutations)


class LearnerFit(NamedTuple):
    """What a learner made of one fold.

    A *score* is what the features say beyond the covariates. For a linear learner,

        scores = (features − design · design_slopes) · slopes.
    """

    scores: np.ndarray  # (held-out graph, output)
    # Some known graphs, by position, and their scores from fits that left out their subjects.
    calibration_graphs: np.ndarray
    calibration_scores: np.ndarray
    design_slopes: np.ndarray  # (term, feature): the features' slopes on the design
    slopes: np.ndarray | None  # (feature, output), unless the learner is not linear
    answers: np.ndarray | None = None  # (held-out graph,): the classes that a classifier names


class Learner(Protocol):
    def learn(self, fold: Fold) -> LearnerFit:
        """Train on one fold, and note what the permutation test needs of it."""

    def p_value(self) -> float:
        """Whether the features predict beyond the covariates, once all folds are learnt."""


def beyond_covariates(fold: Fold, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress the features on the `design` (graph, term), in the training graphs.

    Returns all graphs' residuals (graph, feature), and the slopes (term, feature).
    """
    training_features = fold.features[fold.training]
    slopes = np.linalg.pinv(design[fold.training], rtol=linear.RANK_TOLERANCE) @ training_features
    residuals = fold.features - design @ slopes
    # A feature that follows from the covariates leaves rounding, which scaling would magnify.
    sizes = np.abs(training_features).max(axis=0)
    has_residual = np.abs(residuals[fold.training]).max(axis=0) > _ROUNDING * sizes
    residuals[:, ~has_residual] = 0
    return residuals, slopes
