"""What the solvers share: their options, and the frame of a Joint Embedding's fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import LARGEST_WEIGHT, Measures, PreparedBlock, Vectors
from jointembed.models.least_squares import Entries, NormalEquations, Objective, Projection
from jointembed.reduction import Rows
from jointembed.solvers.lbfgs import OptimizeResult
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

# Small steps add up, so the last solve goes on until one is worth this share of the tolerance.
STEP_TOLERANCE = 1 / 30
# Below this relative loss, float32 rounding decides what a further step seems to be worth.
_SMALLEST_LOSS = 1e-4
# The share of a graph's sum of squares that float32 rounding can account for.
_ROUNDING = 1e-13


class Options(NamedTuple):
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
    components: np.ndarray  # (vertex, component)
    projection: Projection  # of every graph on to them
    converged: bool


@dataclass(eq=False)
class GreedySolver(ABC):
    """Runs variable projection on a collection. Each step that reads data is a `Passes.step`."""

    DEFAULT_MAX_PASSES: ClassVar[int]

    passes: Passes  # over the blocks that `preparation` makes
    preparation: Preparation
    options: Options
    measures: Measures

    @abstractmethod
    def greedy(self, d: int) -> Solution: ...

    @cached_property
    def total(self) -> float:
        """The total sum of squares."""
        return float(self.measures.energy.sum())

    @property
    def entries(self) -> Entries:
        return Entries(self.preparation.diagonal, self.passes.directed)

    @property
    def out_of_passes(self) -> bool:
        return self.passes.count >= (self.options.max_passes or self.DEFAULT_MAX_PASSES)

    def _tolerance(self, relative_loss: float) -> float:
        """The share of the total that is too small a decrease to go on for."""
        return self.options.tolerance * max(relative_loss, _SMALLEST_LOSS)


class Solver(GreedySolver):
    """One that can also fit all components together."""

    @abstractmethod
    def joint(self, d: int, start: np.ndarray | None = None) -> Solution: ...

    @abstractmethod
    def path(self, d: int) -> list[np.ndarray]:
        """Rough joint fits with 1..d components, each started from its neighbour."""

    def _path(self, search: VariableProjection, d: int, total: float) -> list[np.ndarray]:
        def add_one(search: VariableProjection, components: np.ndarray) -> OptimizeResult:
            return search.joint(search.extend(components).x)

        fits, loss = [search.no_components()], 1.0
        for _ in range(d):
            rough = replace(search, tolerance=self._tolerance(loss) * total, ridge=ridge_for(loss))
            result = self.passes.step(OptimizeResult, partial(add_one, rough, fits[-1]))
            fits.append(result.x)
            loss = 1 + result.value / total
        return fits[1:]


def measure(block: PreparedBlock) -> Measures:
    """A pass."""
    return block.measure()


def project(passes: Passes, objective: Objective) -> Projection:
    """One pass: the least-squares fit of every graph."""
    if passes.split:
        return normal_equations(passes, [objective])[0].projection()
    return passes(objective.project)


def normal_equations(passes: Passes, objectives: list[Objective]) -> list[NormalEquations]:
    """One pass over graphs in pieces, whose loadings no block can solve for. No pair is missing."""
    forms = passes(partial(_forms, [each.free for each in objectives])).values
    parts = np.hsplit(forms, np.cumsum([len(each.gram) for each in objectives[:-1]], dtype=int))
    return [NormalEquations(each.gram, part) for each, part in zip(objectives, parts, strict=True)]


def _forms(vectors: list[Vectors], block: PreparedBlock) -> Rows:
    return Rows(np.hstack([block.quadratic_forms(each) for each in vectors]))


def require_signal(measures: Measures, preparation: Preparation) -> None:
    """Refuse graphs in which there is nothing to fit."""
    largest, mean = measures.energy.max(), preparation.mean
    if mean is not None and largest < _ROUNDING * mean.sums_of_squares()[0]:
        raise InputError("The graphs are all the same, so centring leaves nothing to embed.")
    if largest == 0:
        raise InputError(
            "Every graph is empty, so there is nothing to embed. "
            "Self-loops count only with --diagonal fit, and weights under 1e-38 as zero."
        )
    if largest < LARGEST_WEIGHT**-2:
        raise InputError(f"All weights are under {1 / LARGEST_WEIGHT:g}. Rescale them.")
