"""Fitting where a sketch would be too large: each step of the optimiser is a pass."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from jointembed.graphs.passes import Passes
from jointembed.graphs.products import PreparedBlock, Vectors
from jointembed.models.least_squares import Evaluation, Objective
from jointembed.reduction import Rows, Sum
from jointembed.solvers.eigen import Multiply
from jointembed.solvers.lbfgs import OptimizeResult, best_of
from jointembed.solvers.solver import STEP_TOLERANCE, Solution, Solver
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

_STEPS_BETWEEN_CHECKPOINTS = 50


@dataclass(frozen=True, eq=False)
class DirectProblem:
    """The whole collection as a `Problem`. A pass returns only a gradient (vertex, component)."""

    passes: Passes
    energies: np.ndarray
    centred: bool

    @property
    def vector_length(self) -> int:
        return self.passes.vector_length

    def evaluate(self, objective: Objective, fixed: np.ndarray | None = None) -> Evaluation:
        return objective.evaluate(self.passes(objective.terms, *([] if fixed is None else [fixed])))

    def loadings(self, objective: Objective) -> np.ndarray:
        if not objective.components.size:
            return np.empty((len(self.energies), 0))
        return self.passes(partial(_loadings, objective)).values

    def starting_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """The mean, and the worst-fitted graph, since the principal one would cost many passes."""
        residuals = self.energies - np.einsum("ik,ik->i", loadings @ gram, loadings)
        worst = (np.arange(len(residuals)) == residuals.argmax()).astype(float)
        return [worst] if self.centred else [np.full(len(worst), 1 / len(worst)), worst]

    def mixed(self, coefficients: np.ndarray) -> Multiply:
        def multiply(vector: np.ndarray) -> np.ndarray:
            products = partial(_products, Vectors(vector[:, None]))
            return self.passes(products, coefficients[:, None]).total[:, 0]

        return multiply


class DirectSolver(Solver):
    DEFAULT_MAX_PASSES = 5000

    def greedy(self, d: int) -> Solution:
        return self._solution(self._greedy(d, self.options.restarts, STEP_TOLERANCE))

    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        if start is None:
            start = self._greedy(d, restarts=0, share=1).x
        starts = [start, *self._search().random_starts(d, self.options.restarts)]
        return self._solution(best_of([self._joint(each) for each in starts]))

    def path(self, d: int) -> list[np.ndarray]:
        return self._path(self._search(), d, self.total)

    def _greedy(self, d: int, restarts: int, share: float) -> OptimizeResult:
        components, value, converged = self._search().no_components(), 0.0, True
        for _ in range(d):
            search = self._search(1 + value / self.total, share)
            result = self.passes.step(OptimizeResult, partial(search.extend, components, restarts))
            components, value = result.x, value + result.value
            converged &= result.converged
        return OptimizeResult(components, value, converged)

    def _joint(self, start: np.ndarray) -> OptimizeResult:
        result, loss = OptimizeResult(start, 0.0, False), 1.0
        while not self.out_of_passes:
            search = self._search(loss, STEP_TOLERANCE)
            result = self.passes.step(OptimizeResult, partial(search.joint, result.x))
            # The ridge and the tolerance follow the loss, so go on until that has settled too.
            assumed, loss = loss, 1 + result.value / self.total
            if result.converged and self._tolerance(loss) > self._tolerance(assumed) / 2:
                return result
        return result._replace(converged=False)

    def _search(self, loss: float = 1.0, share: float = 1.0) -> VariableProjection:
        """At this relative loss, and to this share of the tolerance."""
        return VariableProjection(
            DirectProblem(self.passes, self.measures.energy, self.preparation.mean is not None),
            self.entries,
            share * self._tolerance(loss) * self.total,
            self.options.seed,
            ridge_for(loss),
            max_steps=0 if self.out_of_passes else _STEPS_BETWEEN_CHECKPOINTS,
        )

    def _solution(self, result: OptimizeResult) -> Solution:
        projection = self.passes(self._search().objective(result.x).project)
        return Solution(result.x, projection, result.converged)


def _loadings(objective: Objective, block: PreparedBlock) -> Rows:
    return Rows(objective.loadings(block))


def _products(vectors: Vectors, block: PreparedBlock, coefficients: np.ndarray) -> Sum:
    return Sum(block.weighted_products(vectors, coefficients) if coefficients.any() else None)
