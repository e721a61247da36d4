"""Variable projection: the loadings are solved out, and only the components are searched for."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from jointembed.models.least_squares import Entries, Evaluation, Objective, unit
from jointembed.solvers.eigen import Multiply, lanczos
from jointembed.solvers.lbfgs import OptimizeResult, best_of, minimize

_RIDGE = 1e-3


class Problem(Protocol):
    """Graphs to be fitted: a whole collection, or a sketch of it."""

    @property
    def vector_length(self) -> int: ...

    def evaluate(self, objective: Objective, fixed: np.ndarray | None = None) -> Evaluation:
        """`fixed` (graph, n_fixed) holds the loadings on the objective's fixed components."""

    def loadings(self, objective: Objective) -> np.ndarray:
        """(graph, component)."""

    def starting_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """Coefficients (graph,) whose mixes of residuals should show the next component."""

    def mixed(self, coefficients: np.ndarray) -> Multiply:
        """Multiplication of a vector by Σ_i c_i A_i."""


def ridge_for(relative_loss: float) -> float:
    """Keeps components from merging. It fades with the loss, so that exact data fit exactly."""
    return _RIDGE * float(np.clip(10 * relative_loss, 1e-4, 1))


@dataclass(frozen=True)
class VariableProjection:
    """Each search gives components (vertex, component) as its `x`."""

    problem: Problem
    entries: Entries
    tolerance: float  # a decrease too small to pursue, in the problem's own units
    seed: int
    ridge: float = _RIDGE
    max_steps: int = 500
    thorough: bool = True  # whether to follow each start for a new component, or just the best

    def objective(self, components: np.ndarray, n_fixed: int = 0) -> Objective:
        return Objective(components, self.entries, self.ridge, n_fixed)

    def no_components(self) -> np.ndarray:
        return np.empty((self.problem.vector_length, 0))

    def extend(
        self,
        components: np.ndarray,
        restarts: int = 0,
        previous: np.ndarray | None = None,
        afresh: bool = True,
    ) -> OptimizeResult:
        """The paper's step: add the one component that best fits what `components` leave over.

        It starts from a `previous` answer, and if `afresh` from spectral and random vectors.
        """
        n, k = components.shape
        rng = np.random.default_rng([self.seed, k])
        so_far = Objective(components, self.entries)
        fixed = self.problem.loadings(so_far)
        starts = [] if previous is None else [previous]
        if afresh:
            guess = rng.standard_normal((n,))
            mixes = self.problem.starting_mixes(fixed, so_far.gram)
            starts += [lanczos(self._residual(mix, components, fixed), guess) for mix in mixes]
            starts += list(rng.standard_normal((restarts, n)))

        def evaluate(vector: np.ndarray) -> Evaluation:
            return self.problem.evaluate(self.objective(np.hstack([components, vector]), k), fixed)

        starts = [unit(h[:, None]) for h in starts]
        if not self.thorough and len(starts) > 1:
            starts = [best_of([OptimizeResult(h, evaluate(h).value, False) for h in starts]).x]
        best = best_of([minimize(evaluate, h, self.tolerance, self.max_steps) for h in starts])
        return best._replace(x=np.hstack([components, best.x]))

    def greedy(
        self, d: int, restarts: int = 0, previous: np.ndarray | None = None, afresh: bool = True
    ) -> OptimizeResult:
        """Add d components, one at a time."""
        components, converged = self.no_components(), True
        for k in range(d):
            earlier = None if previous is None else previous[:, k]
            components, value, settled = self.extend(components, restarts, earlier, afresh)
            converged &= settled
        return OptimizeResult(components, value, converged)

    def joint(self, start: np.ndarray) -> OptimizeResult:
        """Optimise all components together."""

        def evaluate(components: np.ndarray) -> Evaluation:
            return self.problem.evaluate(self.objective(components))

        return minimize(evaluate, start, self.tolerance, self.max_steps)

    def random_starts(self, d: int, count: int) -> list[np.ndarray]:
        rngs = (np.random.default_rng([self.seed, d, restart + 1]) for restart in range(count))
        return [unit(rng.standard_normal((self.problem.vector_length, d))) for rng in rngs]

    def _residual(self, mix: np.ndarray, components: np.ndarray, loadings: np.ndarray) -> Multiply:
        """Multiplication by a mix of the residual graphs."""
        multiply, weights = self.problem.mixed(mix), mix @ loadings[: len(mix)]
        fitted = partial(self.entries.products, components, weights[:, None])
        return lambda v: multiply(v) - fitted(v[:, None])[:, 0]
