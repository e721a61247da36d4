"""Greedy fits of graphs with missing pairs: each step of the optimiser is a pass.

The other solvers impute missing pairs from all d components, so their fits would not be nested.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from jointembed.graphs.passes import Passes
from jointembed.graphs.products import PreparedBlock, Vectors
from jointembed.models.least_squares import Evaluation, Objective
from jointembed.reduction import Rows, Sum
from jointembed.solvers.eigen import Multiply
from jointembed.solvers.lbfgs import OptimizeResult
from jointembed.solvers.solver import STEP_TOLERANCE, GreedySolver, Solution
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

_MOST_STEPS = 50  # for one component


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


class DirectSolver(GreedySolver):
    DEFAULT_MAX_PASSES = 5000

    def greedy(self, d: int) -> Solution:
        components, value, converged = self._search(1.0).no_components(), 0.0, True
        for _ in range(d):
            search = self._search(1 + value / self.total)
            extend = partial(search.extend, components, self.options.restarts)
            result = self.passes.step(OptimizeResult, extend)
            components, value = result.x, value + result.value
            converged &= result.converged
        return Solution(components, self.passes(search.objective(components).project), converged)

    def _search(self, loss: float) -> VariableProjection:
        """At this relative loss."""
        return VariableProjection(
            DirectProblem(self.passes, self.measures.energy, self.preparation.mean is not None),
            self.entries,
            STEP_TOLERANCE * self._tolerance(loss) * self.total,
            self.options.seed,
            ridge_for(loss),
            max_steps=0 if self.out_of_passes else _MOST_STEPS,
        )


def _loadings(objective: Objective, block: PreparedBlock) -> Rows:
    return Rows(objective.loadings(block))


def _products(vectors: Vectors, block: PreparedBlock, coefficients: np.ndarray) -> Sum:
    return Sum(block.weighted_products(vectors, coefficients) if coefficients.any() else None)
