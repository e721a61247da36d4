"""What is learnt in one fold, and ridge regression, which learns numbers and classes alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from jointembed import progress
from jointembed.analyses.inference import linear, resampling

# As multiples of the kernel's mean eigenvalue. The last leaves only the covariates.
_PENALTIES = np.logspace(-4, 4, 33)
_CLEAR_GAIN = 3  # standard errors of the logarithm of a mean square
_ENTRIES_AT_ONCE = 2**22
# Features are stored in single precision, so a smaller cosine between two is rounding.
_ORTHOGONAL = 1e-7


class Fold(NamedTuple):
    features: np.ndarray  # (graph, feature), of all graphs
    training: np.ndarray  # (graph,): marks
    # Where the features have seen the training targets, these further graphs judge the fit.
    validation: np.ndarray | None = None

    @property
    def known(self) -> np.ndarray:
        return self.training if self.validation is None else self.training | self.validation


@dataclass(frozen=True, eq=False)
class Problem:
    design: np.ndarray  # (graph, term): an intercept and the covariates, which have no penalty
    targets: np.ndarray  # (graph, output): the number, or a column that marks each class
    subjects: np.ndarray
    shuffles: resampling.Shuffles
    seed: int
    # Whether shuffles stay among graphs for which the covariates predict alike.
    banded: bool = False

    @cached_property
    def noise(self) -> np.ndarray:
        """What the covariates leave of the targets."""
        return linear.residuals(self.targets, linear.basis(self.design[:, 1:]))

    @property
    def moved(self) -> np.ndarray:
        """What ridge's shuffles move. Within bands, the targets themselves are exchangeable."""
        return self.targets if self.banded else self.noise

    def shuffled(self, count: int, width: int = 1) -> Iterator[tuple[slice, np.ndarray]]:
        """Batches of donors (shuffle, graph), each with its place. The first is no shuffle."""
        step = max(1, _ENTRIES_AT_ONCE // (len(self.subjects) * width))
        for start in range(0, count + 1, step):
            progress.report("shuffles", start, count)
            numbers = range(start, min(start + step, count + 1))
            if start == 0 and numbers not in self._first:  # every fold asks for them again
                self._first[numbers] = self.shuffles.batch(numbers)
            donors = self.shuffles.batch(numbers) if start else self._first[numbers]
            yield slice(start, numbers.stop), donors

    @cached_property
    def _first(self) -> dict[range, np.ndarray]:
        return {}


class Learnt(NamedTuple):
    """What the features say beyond the covariates: (features − design · carried) · slopes."""

    scores: np.ndarray  # (held-out graph, output)
    inner: np.ndarray  # the positions of some known graphs
    inner_scores: np.ndarray  # theirs, from a fit without their subjects
    carried: np.ndarray  # (term, feature): the features' slopes on the covariates
    slopes: np.ndarray | None  # (feature, output), unless the learner is not linear
    choice: np.ndarray | None = None  # (held-out graph,): a classifier's own answers


class Learner(Protocol):
    def learn(self, fold: Fold) -> Learnt:
        """Train on one fold, and note what the permutation test needs of it."""

    def p_value(self) -> float:
        """Whether the features predict beyond the covariates, once all folds are learnt."""


def beyond_covariates(fold: Fold, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All graphs' features less their fit to the design, and that fit's slopes."""
    carried = np.linalg.pinv(design[fold.training], rtol=1e-6) @ fold.features[fold.training]
    left = fold.features - design @ carried
    # A feature that follows from the covariates leaves rounding, which scaling would magnify.
    sizes = np.abs(fold.features[fold.training]).max(axis=0)
    return left * (np.abs(left[fold.training]).max(axis=0) > 1e-9 * sizes), carried


@dataclass
class Ridge:
    """Its penalty has the highest marginal likelihood, or else the least validation error.

    The test's statistic is the fall in held-out squared error from that of the covariates alone.
    """

    problem: Problem
    n_shuffles: int = 0
    _gains: np.ndarray | float = field(init=False, default=0.0)

    def learn(self, fold: Fold) -> Learnt:
        problem, training, held_out = self.problem, fold.training, ~fold.known
        features, carried = beyond_covariates(fold, problem.design)
        spectrum = _Spectrum.of(features[training], problem.design[training])
        coordinates = features[held_out] @ spectrum.right
        to_design = np.linalg.pinv(problem.design[training], rtol=1e-6)
        errors = problem.targets - problem.design @ (to_design @ problem.targets[training])
        if fold.validation is None:
            [penalty] = spectrum.likeliest_penalties(errors[training, None])
            inner = np.flatnonzero(training)
            inner_scores = spectrum.left_out(penalty, errors[training], problem.subjects[training])
        else:
            inner = np.flatnonzero(fold.validation)
            tried = (
                features[inner]
                @ spectrum.right
                @ spectrum.slopes(spectrum.penalties, errors[training, None])
            )
            best = ((tried - errors[inner]) ** 2).sum(axis=(1, 2)).argmin()
            penalty, inner_scores = spectrum.penalties[best], tried[best]
        [slopes] = spectrum.slopes(np.array([penalty]), errors[training, None])
        scores = coordinates @ slopes
        if self.n_shuffles and fold.validation is None:
            self._gains += self._refitted_gains(fold, spectrum, coordinates, to_design)
        elif self.n_shuffles:
            self._gains += self._fixed_gains(held_out, scores)
        return Learnt(scores, inner, inner_scores, carried, spectrum.right @ slopes)

    def p_value(self) -> float:
        gains = np.atleast_1d(self._gains)
        return resampling.permutation_p_value(gains[0], gains[1:])

    def _refitted_gains(
        self, fold: Fold, spectrum: "_Spectrum", held_out: np.ndarray, to_design: np.ndarray
    ) -> np.ndarray:
        """The kernel never saw the targets, so each shuffle needs only a penalty and slopes."""
        problem, gains = self.problem, np.empty(self.n_shuffles + 1)
        for place, donors in problem.shuffled(self.n_shuffles, problem.targets.shape[1]):
            errors = problem.moved[donors.T]  # (graph, shuffle, output)
            fitted = np.tensordot(to_design, errors[fold.training], 1)
            errors -= np.tensordot(problem.design, fitted, 1)
            known, unseen = errors[fold.training], errors[~fold.training].swapaxes(0, 1)
            scores = held_out @ spectrum.slopes(spectrum.likeliest_penalties(known), known)
            gains[place] = (scores * (2 * unseen - scores)).sum(axis=(1, 2))
        return gains

    def _fixed_gains(self, held_out: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Shuffles against predictions that stay as they are, for features too dear to redo.

        Each pair of graphs meets twice in cross-validation, once on either side, which doubles
        the variance of the observed sum. So the shuffled ones are spread by √2.
        """
        problem, gains = self.problem, np.empty(self.n_shuffles + 1)
        for place, donors in problem.shuffled(self.n_shuffles, problem.targets.shape[1]):
            gains[place] = np.tensordot(problem.moved[donors[:, held_out]], scores, 2)
        gains -= gains[1:].mean()
        gains[1:] *= np.sqrt(2)
        return gains


@dataclass(frozen=True, eq=False)
class _Spectrum:
    """The singular value decomposition of the training features, beyond the covariates."""

    left: np.ndarray  # (graph, rank)
    values: np.ndarray  # (rank,): squared, so the kernel's eigenvalues
    right: np.ndarray  # (feature, rank)
    covariates: np.ndarray  # (graph, term): orthonormal

    @classmethod
    def of(cls, features: np.ndarray, design: np.ndarray) -> "_Spectrum":
        wide = features.shape[1] > len(features)
        gram, covariates = (
            features @ features.T if wide else features.T @ features,
            linear.basis(design[:, 1:]),
        )
        if not wide and _is_diagonal(gram):  # as for an exact kernel, unless covariates bend it
            values = gram.diagonal()
            return cls(features / np.sqrt(values), values, np.eye(len(values)), covariates)
        values, vectors = np.linalg.eigh(gram)
        kept = values > 1e-9 * values.max(initial=0)
        values, vectors = values[kept], vectors[:, kept]
        other = (features.T if wide else features) @ vectors / np.sqrt(values)
        left, right = (vectors, other) if wide else (other, vectors)
        return cls(left, values, right, covariates)

    @property
    def penalties(self) -> np.ndarray:
        """From the largest down, so that a tie goes to the simplest fit."""
        scale = self.values.sum() / max(len(self.values), 1) or 1
        return scale * _PENALTIES[::-1]

    def likeliest_penalties(self, errors: np.ndarray) -> np.ndarray:
        """(shuffle,): by restricted maximum likelihood, for `errors` (graph, shuffle, output).

        The likelihood expects a trait in the strongest directions, and misses one that lies only
        in weak ones. So generalised cross-validation decides where it is clearly the better.
        """
        shares = (np.tensordot(self.left.T, errors, 1) ** 2).sum(axis=2)
        ratios = self.values / self.penalties[:, None]
        total, kept = (errors**2).sum(axis=(0, 2)), ratios / (1 + ratios)
        squares = total - kept @ shares
        df = len(errors) - self.covariates.shape[1]
        losses = df * np.log(squares.clip(min=1e-300)) + np.log1p(ratios).sum(axis=1)[:, None]
        likeliest = losses.argmin(axis=0)
        left = np.maximum(total - kept * (2 - kept) @ shares, 1e-9 * total + 1e-300)
        scores = np.log(left) - 2 * np.log(df - kept.sum(axis=1, keepdims=True))
        gain = np.take_along_axis(scores, likeliest[None], axis=0)[0] - scores.min(axis=0)
        clear = gain > _CLEAR_GAIN * np.sqrt(2 / df)
        return self.penalties[np.where(clear, scores.argmin(axis=0), likeliest)]

    def slopes(self, penalties: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """(penalty, rank, output), for `errors` (graph, penalty or 1, output)."""
        shrunk = np.sqrt(self.values) / (self.values + penalties[:, None])
        return shrunk[..., None] * np.tensordot(self.left.T, errors, 1).swapaxes(0, 1)

    def left_out(self, penalty: float, errors: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """(graph, output): what the features would add for each subject, had it been left out."""
        root = np.hstack(
            [self.covariates, self.left * np.sqrt(self.values / (self.values + penalty))]
        )
        without = linear.left_out_errors(self.covariates, errors, subjects)
        return without - linear.left_out_errors(root, linear.residuals(errors, root), subjects)


def _is_diagonal(gram: np.ndarray) -> bool:
    """Whether these are the inner products of orthogonal vectors, none of them next to 0."""
    lengths = np.sqrt(gram.diagonal())
    if not (lengths > 1e-4 * lengths.max(initial=0)).all():
        return False
    return np.count_nonzero(np.abs(gram) > _ORTHOGONAL * np.outer(lengths, lengths)) == len(gram)
