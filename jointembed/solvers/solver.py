"""What the least-squares solvers share: their options, their answer and some passes.

The *relative loss* is the loss as a share of the graphs' total sum of squares.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import LARGEST_WEIGHT, Measures, PreparedBlock, Vectors
from jointembed.models.least_squares import Entries, NormalEquations, Projection, SquaredLoss
from jointembed.reduction import Rows
from jointembed.solvers.rounds import StopReason

# Small steps add up, so the last solve goes on until a step gains under this share of the
# tolerance. Smaller comes nearer to the optimum, in more steps.
STEP_TOLERANCE = 1 / 30
# Below this relative loss, float32 rounding decides what a further step seems to gain. Smaller
# fits exact data more closely, and chases that rounding for more passes.
_SMALLEST_LOSS = 1e-4
# The share of a graph's sum of squares that float32 rounding can account for.
_ROUNDING = 1e-13


class SolverOptions(NamedTuple):
    """The settings of `embed` that concern a solver."""

    n_components: int | Literal["auto"]
    method: str
    debias: bool
    restarts: int
    max_components: int
    tolerance: float
    max_passes: int | None
    seed: int


class Solution(NamedTuple):
    """Some components, and the least-squares fit of every graph to them."""

    components: np.ndarray  # (vertex, component)
    projection: Projection
    stop_reason: StopReason | None = None  # None while the fit goes on

    @property
    def converged(self) -> bool:
        return self.stop_reason == StopReason.CONVERGED


@dataclass(eq=False)
class GreedySolver(ABC):
    """Runs variable projection on a collection. Each step that reads data is a `Passes.step`."""

    # The limit if the user sets none. More lets hard fits converge, and hopeless ones run longer.
    DEFAULT_MAX_PASSES: ClassVar[int]

    passes: Passes  # over the blocks that `preparation` makes
    preparation: Preparation
    options: SolverOptions
    measures: Measures

    @abstractmethod
    def greedy(self, d: int) -> Solution:
        """Fit each of d components to what the earlier ones leave over."""

    @cached_property
    def total(self) -> float:
        """The total sum of squares."""
        return float(self.measures.energy.sum())

    @cached_property
    def entries(self) -> Entries:
        return Entries(self.passes.space, self.preparation.diagonal)

    @property
    def centred(self) -> bool:
        return self.preparation.mean is not None

    @property
    def has_missing_pairs(self) -> bool:
        return bool(self.measures.missing.any())

    @property
    def out_of_passes(self) -> bool:
        return self.passes.count >= (self.options.max_passes or self.DEFAULT_MAX_PASSES)

    def relative_loss(self, solution: Solution) -> float:
        return 1 - solution.projection.curve[-1] / self.total

    def tolerance_at(self, relative_loss: float) -> float:
        """The share of the total that is too small a decrease to go on for."""
        return self.options.tolerance * max(relative_loss, _SMALLEST_LOSS)

    def reason_to_stop(self, converged: bool) -> StopReason | None:
        """The check that ends each round."""
        if converged:
            return StopReason.CONVERGED
        if self.out_of_passes:
            return StopReason.OUT_OF_PASSES
        return None


class JointSolver(GreedySolver):
    """A solver that can also fit all components together."""

    @abstractmethod
    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        """Fit d components together, from `start` (vertex, d) if it is given."""

    @abstractmethod
    def path(self, d: int) -> list[np.ndarray]:
        """The components of rough joint fits with 1, 2, ..., d of them, for choosing d."""


def measure(block: PreparedBlock) -> Measures:
    """A pass."""
    return block.measure()


def project(passes: Passes, loss: SquaredLoss) -> Projection:
    """One pass: the least-squares fit of every graph."""
    if passes.of_pieces:
        return normal_equations(passes, [loss])[0].projection()
    return passes(loss.project)


def normal_equations(passes: Passes, losses: list[SquaredLoss]) -> list[NormalEquations]:
    """One pass over graphs in pieces, whose loadings no block can solve for. No pair is missing."""
    forms = passes(partial(_quadratic_forms, [loss.free for loss in losses])).values
    equations, start = [], 0
    for loss in losses:
        stop = start + loss.n_components
        equations.append(NormalEquations(loss.gram, forms[:, start:stop]))
        start = stop
    return equations


def _quadratic_forms(vector_sets: list[Vectors], block: PreparedBlock) -> Rows:
    return Rows(np.hstack([block.quadratic_forms(vectors) for vectors in vector_sets]))


def require_signal(measures: Measures, preparation: Preparation) -> None:
    """Refuse graphs in which there is nothing to fit."""
    largest = measures.energy.max()  # of the graphs' sums of squares
    mean = preparation.mean
    if mean is not None and largest < _ROUNDING * mean.sums_of_squares()[0]:
        raise InputError("The graphs are all the same, so centring leaves nothing to embed.")
    if largest == 0:
        raise InputError(
            "Every graph is empty, so there is nothing to embed. "
            "Self-loops count only with --diagonal fit, and weights under 1e-38 as zero."
        )
    smallest_weight = 1 / LARGEST_WEIGHT  # float32 reaches as far down as up
    if largest < smallest_weight**2:
        raise InputError(f"All weights are under {smallest_weight:g}. Rescale them.")
