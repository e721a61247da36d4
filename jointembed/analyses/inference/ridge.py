"""Ridge regression, which learns numbers and classes alike, and its test.

With X the training features and y the targets, each less its fit to the covariates, the slopes are

    β = argmin ‖y − X β‖² + α ‖β‖² = V diag(√e / (e + α)) Uᵀ y,   where X = U diag(√e) Vᵀ.

So one decomposition of X serves every penalty α, and every flip of y.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from jointembed.analyses.inference.learning import Fold, LearnerFit, LearningTask, beyond_covariates
from jointembed.design import linear
from jointembed.design.flips import p_value, resample
from jointembed.graphs.passes import Arrays

# As multiples of the mean eigenvalue e. The last leaves only the covariates. A finer grid would
# take longer for each flip, and hardly change a prediction.
_PENALTIES = np.logspace(-4, 4, 33)
# By so many standard errors must GCV's penalty beat REML's. With fewer, GCV would win by chance
# and overfit. With more, traits in weak directions would be missed.
_CLEAR_GAIN = 3
# An eigenvalue below this share of the largest is rounding.
_SMALLEST_EIGENVALUE = 1e-9


@dataclass(frozen=True, eq=False)
class Ridge:
    """A `Learner`. Its penalty is chosen by REML, or on a fold's validation graphs if it has any.

    The test's statistic is the *gain*: the fall in held-out squared error from that of the
    covariates alone, summed over the folds.
    """

    task: LearningTask
    n_flips: int = 0

    def learn(self, fold: Fold) -> LearnerFit:
        """Fit to a fold's training graphs, and score those that are held out.

        A fold has validation graphs if its features have seen the training targets. Those graphs
        then choose the penalty, and the test is approximate. In any other fold the training graphs
        choose it, and each flip is fitted again.
        """
        task = self.task
        problem = _FoldProblem.of(fold, task.covariates(fold))
        spectrum, residuals = problem.spectrum, problem.residuals(task.targets)
        if fold.validation is None:
            tuning = _tuned_on_training(spectrum, residuals, fold.training, task.units)
        else:
            tuning = _tuned_on_validation(spectrum, residuals, fold, problem.features)

        along_left = spectrum.along_left(residuals[fold.training, None])
        slopes = spectrum.slopes(np.array([tuning.penalty]), along_left)[:, 0]
        scores = problem.held_out_coordinates @ slopes  # (graph, output)
        for_test = {}
        if self.n_flips and fold.validation is None:
            for_test["gains"] = self._flipped_gains(problem)
        elif self.n_flips:
            for_test["scores"] = np.zeros_like(task.targets)
            for_test["scores"][fold.held_out] = scores
        return LearnerFit(
            scores=scores,
            calibration_graphs=tuning.calibration_graphs,
            calibration_scores=tuning.calibration_scores,
            covariate_slopes=problem.covariate_slopes,
            slopes=spectrum.right @ slopes,
            for_test=for_test,
        )

    def p_value(self, sums: Arrays) -> float:
        if "scores" in sums:
            return p_value(self._products_with_fixed_scores(sums["scores"]))
        return p_value(sums["gains"]) if self.n_flips else np.nan

    def _flipped_gains(self, problem: "_FoldProblem") -> np.ndarray:
        """(1 + flip,): the gains in one fold, with the regression fitted again to each flip.

        The features never saw the targets, so each flip needs only a penalty and slopes. For
        held-out residuals r and their scores s, the gain is ‖r‖² − ‖r − s‖² = s · (2 r − s).
        """
        task, flips, fold = self.task, self.task.flips, problem.fold
        if flips.decorrelation is not None:
            # A series' test has a trend besides the covariates of its model.
            trend = flips.covariates[:, problem.covariates.shape[1] :]
            covariates = flips.decorrelated(np.hstack([problem.covariates, trend]))
            features = flips.decorrelated(fold.features)
            problem = _FoldProblem.of(fold._replace(features=features), covariates)
        spectrum, coordinates = problem.spectrum, problem.held_out_coordinates
        if task.design.holds_out_new_sites:  # what a site's graphs share is no part of the test
            coordinates = coordinates - coordinates.mean(axis=0)

        # Of two classes, the second's residuals are only the negatives of the first's.
        targets = task.residuals[:, :1] if task.targets.shape[1] == 2 else task.residuals

        def gains(signs: np.ndarray) -> np.ndarray:
            residuals = problem.residuals(flips.flipped(targets, signs))
            of_training = residuals[fold.training]  # (graph, flip, output)
            along_left = spectrum.along_left(of_training)
            slopes = spectrum.slopes(spectrum.best_penalties(of_training, along_left), along_left)
            scores = np.tensordot(coordinates, slopes, 1)
            return (scores * (2 * residuals[fold.held_out] - scores)).sum(axis=(0, 2))

        return resample(flips, self.n_flips, gains, task.targets.size)

    def _products_with_fixed_scores(self, scores: np.ndarray) -> np.ndarray:
        """(1 + flip,): the products s · r of the held-out scores with the flipped targets.

        This approximate test is for features that depend on the targets, and are too dear to learn
        again. Each pair of graphs meets twice in cross-validation, once on either side, which
        doubles the variance of the observed sum. So the flipped sums are spread by √2.
        """
        task, flips = self.task, self.task.flips
        scores = flips.decorrelated(scores)

        def products(signs: np.ndarray) -> np.ndarray:
            return np.einsum("gfo,go->f", flips.flipped(task.residuals, signs), scores)

        sums = resample(flips, self.n_flips, products, task.targets.size)
        sums[1:] *= np.sqrt(2)
        return sums


@dataclass(frozen=True, eq=False)
class _FoldProblem:
    """All of a fold's regression that does not depend on the targets."""

    fold: Fold
    covariates: np.ndarray  # (graph, term)
    features: np.ndarray  # (graph, feature), less their fit to those
    covariate_slopes: np.ndarray  # (term, feature): of that fit
    spectrum: "_Spectrum"

    @classmethod
    def of(cls, fold: Fold, covariates: np.ndarray) -> Self:
        features, slopes = beyond_covariates(fold, covariates)
        spectrum = _Spectrum.of(features[fold.training], covariates[fold.training])
        return cls(fold, covariates, features, slopes, spectrum)

    @cached_property
    def held_out_coordinates(self) -> np.ndarray:
        """(graph, rank)."""
        return self.features[self.fold.held_out] @ self.spectrum.right

    def residuals(self, targets: np.ndarray) -> np.ndarray:
        """All `targets` (graph, ...), less their fit to the covariates in the training graphs."""
        training = self.fold.training
        inverse = np.linalg.pinv(self.covariates[training], rtol=linear.RANK_TOLERANCE)
        slopes = np.tensordot(inverse, targets[training], 1)
        return targets - np.tensordot(self.covariates, slopes, 1)


@dataclass(frozen=True, eq=False)
class _Spectrum:
    """The singular value decomposition X = U diag(√e) Vᵀ of the training features."""

    left: np.ndarray  # U (graph, rank)
    eigenvalues: np.ndarray  # e (rank,), those of the kernel X Xᵀ
    right: np.ndarray  # V (feature, rank)
    covariates: np.ndarray  # (graph, term): orthonormal, and orthogonal to U

    @classmethod
    def of(cls, features: np.ndarray, covariates: np.ndarray) -> Self:
        """From whichever of X Xᵀ and Xᵀ X is smaller."""
        covariates = linear.span(covariates)
        if features.shape[1] > len(features):
            eigenvalues, left = _nonzero_eigenpairs(features @ features.T)
            return cls(left, eigenvalues, features.T @ left / np.sqrt(eigenvalues), covariates)
        eigenvalues, right = _nonzero_eigenpairs(features.T @ features)
        return cls(features @ right / np.sqrt(eigenvalues), eigenvalues, right, covariates)

    @property
    def penalties(self) -> np.ndarray:
        """From the largest down, so that a tie goes to the simplest fit."""
        mean_eigenvalue = self.eigenvalues.sum() / max(len(self.eigenvalues), 1) or 1
        return mean_eigenvalue * _PENALTIES[::-1]

    def along_left(self, residuals: np.ndarray) -> np.ndarray:
        """z = Uᵀ y (rank, flip, output), for the targets `residuals` (graph, flip, output)."""
        return np.tensordot(self.left.T, residuals, 1)

    def best_penalties(self, residuals: np.ndarray, along_left: np.ndarray) -> np.ndarray:
        """(flip,): the penalty for each of the targets `residuals` (graph, flip, output).

        With z = Uᵀ y, shrinkage factors f = e / (e + α), and ν graphs less covariates, restricted
        maximum likelihood (REML) and generalised cross-validation (GCV) minimise

            REML(α) = ν log(‖y‖² − Σ f z²) + Σ log(1 + e / α),
            GCV(α)  = log(‖y‖² − Σ f (2 − f) z²) − 2 log(ν − Σ f).

        REML is the steadier, but it expects a trait in the strongest directions and misses one
        that lies only in weak ones. So GCV decides where its choice is clearly the better.
        """
        z_squared = (along_left**2).sum(axis=2)  # (rank, flip)
        total = (residuals**2).sum(axis=(0, 2))
        ratios = self.eigenvalues / self.penalties[:, None]  # (penalty, rank)
        shrinkage = ratios / (1 + ratios)
        df = len(residuals) - self.covariates.shape[1]

        penalised_squares = (total - shrinkage @ z_squared).clip(min=1e-300)
        reml = df * np.log(penalised_squares) + np.log1p(ratios).sum(axis=1)[:, None]
        by_reml = reml.argmin(axis=0)

        residual_squares = total - shrinkage * (2 - shrinkage) @ z_squared
        residual_squares = np.maximum(residual_squares, 1e-9 * total + 1e-300)
        gcv = np.log(residual_squares) - 2 * np.log(df - shrinkage.sum(axis=1, keepdims=True))
        by_gcv = gcv.argmin(axis=0)

        gain = np.take_along_axis(gcv, by_reml[None], axis=0)[0] - gcv.min(axis=0)
        standard_error = np.sqrt(2 / df)  # of the logarithm of a mean square
        return self.penalties[np.where(gain > _CLEAR_GAIN * standard_error, by_gcv, by_reml)]

    def slopes(self, penalties: np.ndarray, along_left: np.ndarray) -> np.ndarray:
        """Vᵀ β (rank, penalty, output), for `along_left` (rank, penalty or 1, output)."""
        eigenvalues = self.eigenvalues[:, None]
        return (np.sqrt(eigenvalues) / (eigenvalues + penalties))[..., None] * along_left

    def left_out_scores(
        self, penalty: float, residuals: np.ndarray, units: np.ndarray
    ) -> np.ndarray:
        """(graph, output): each training graph's score, had its unit been left out.

        That is its left-out error under the covariates alone, less that under the whole model.
        """
        shrinkage = self.eigenvalues / (self.eigenvalues + penalty)
        hat_root = np.hstack([self.covariates, self.left * np.sqrt(shrinkage)])
        of_covariates = linear.left_out_errors(self.covariates, residuals, units)
        of_model = linear.left_out_errors(hat_root, linear.residuals(residuals, hat_root), units)
        return of_covariates - of_model


class _Tuning(NamedTuple):
    """A penalty, and at that penalty the scores of some graphs from fits that left them out."""

    penalty: float
    calibration_graphs: np.ndarray  # positions
    calibration_scores: np.ndarray  # (calibration graph, output)


def _tuned_on_training(
    spectrum: _Spectrum, residuals: np.ndarray, training: np.ndarray, units: np.ndarray
) -> _Tuning:
    """By REML or GCV. `residuals` (graph, output) are all targets, less the covariates' fit."""
    of_training = residuals[training, None]
    [penalty] = spectrum.best_penalties(of_training, spectrum.along_left(of_training))
    scores = spectrum.left_out_scores(penalty, residuals[training], units[training])
    return _Tuning(penalty, np.flatnonzero(training), scores)


def _tuned_on_validation(
    spectrum: _Spectrum, residuals: np.ndarray, fold: Fold, features: np.ndarray
) -> _Tuning:
    """By the least squared error on the fold's validation graphs."""
    assert fold.validation is not None
    validation = np.flatnonzero(fold.validation)
    slopes = spectrum.slopes(
        spectrum.penalties, spectrum.along_left(residuals[fold.training, None])
    )
    scores = (
        features[validation] @ spectrum.right @ slopes.swapaxes(0, 1)
    )  # (penalty, graph, output)
    best = ((scores - residuals[validation]) ** 2).sum(axis=(1, 2)).argmin()
    return _Tuning(spectrum.penalties[best], validation, scores[best])


def _nonzero_eigenpairs(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(gram)
    kept = values > _SMALLEST_EIGENVALUE * values.max(initial=0)
    return values[kept], vectors[:, kept]
