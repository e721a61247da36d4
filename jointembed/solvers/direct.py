"""Greedy fits of graphs with missing pairs: each step of the optimiser is a pass.

The other solvers impute missing pairs from all d components. A greedy fit's first components would
then depend on its later ones.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from jointembed.graphs.passes import Passes
from jointembed.graphs.products import PreparedBlock, Vectors
from jointembed.models.least_squares import Evaluation, SquaredLoss
from jointembed.reduction import Rows, Sum
from jointembed.solvers.eigen import Multiply
from jointembed.solvers.lbfgs import Minimum
from jointembed.solvers.rounds import StopReason
from jointembed.solvers.solver import STEP_TOLERANCE, GreedySolver, Solution
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

# The steps for one component. More let a slow one converge, at a pass each.
_MOST_STEPS = 50


@dataclass(frozen=True, eq=False)
class DirectProblem:
    """The whole collection as a `LeastSquaresProblem`. Each of its answers takes a pass."""

    passes: Passes
    energies: np.ndarray  # (graph,): the sums of squares
    centred: bool

    def evaluate(self, loss: SquaredLoss, fixed_loadings: np.ndarray | None = None) -> Evaluation:
        if fixed_loadings is None:
            return loss.evaluate(self.passes(loss.terms))
        return loss.evaluate(self.passes(loss.terms, fixed_loadings))

    def loadings(self, loss: SquaredLoss) -> np.ndarray:
        if loss.n_components == 0:
            return np.empty((len(self.energies), 0))
        return self.passes(partial(_loadings, loss)).values

    def starting_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """The mean, and the worst-fitted graph, since the principal one would cost many passes."""
        n_graphs = len(self.energies)
        errors = self.energies - np.einsum("ik,ik->i", loadings @ gram, loadings)
        worst = np.zeros(n_graphs)
        worst[errors.argmax()] = 1
        return [worst] if self.centred else [np.full(n_graphs, 1 / n_graphs), worst]

    def mixed(self, coefficients: np.ndarray) -> Multiply:
        def multiply(vector: np.ndarray) -> np.ndarray:
            products = partial(_products, Vectors(vector[:, None]))
            return self.passes(products, coefficients[:, None]).total[:, 0]

        return multiply


class DirectSolver(GreedySolver):
    DEFAULT_MAX_PASSES = 5000

    def greedy(self, d: int) -> Solution:
        components = np.empty((self.passes.space.vector_length, 0))
        explained = 0.0
        stop_reason = StopReason.CONVERGED
        for _ in range(d):
            search = self._search(relative_loss=1 - explained / self.total)
            extend = partial(search.extend, components, self.options.restarts)
            extended = self.passes.step(Minimum, extend)
            components = extended.components
            explained -= extended.value
            if search.max_steps == 0:
                stop_reason = StopReason.OUT_OF_PASSES
            elif extended.stop_reason != StopReason.CONVERGED:
                stop_reason = StopReason.OUT_OF_STEPS
        projection = self.passes(SquaredLoss(components, self.entries).project)
        return Solution(components, projection, stop_reason)

    def _search(self, relative_loss: float) -> VariableProjection:
        """Once the passes have run out, each further component is only its best start."""
        return VariableProjection(
            DirectProblem(self.passes, self.measures.energy, self.centred),
            self.entries,
            STEP_TOLERANCE * self.tolerance_at(relative_loss) * self.total,
            self.options.seed,
            ridge_for(relative_loss),
            max_steps=0 if self.out_of_passes else _MOST_STEPS,
        )


def _loadings(loss: SquaredLoss, block: PreparedBlock) -> Rows:
    return Rows(loss.loadings(block))


def _products(vectors: Vectors, block: PreparedBlock, coefficients: np.ndarray) -> Sum:
    if not coefficients.any():
        return Sum(None)
    return Sum(block.weighted_products(vectors, coefficients))
