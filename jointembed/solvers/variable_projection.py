"""Variable projection: the loadings are solved out, and only the components are searched for.

For given components the best loadings are those of linear least squares. So the loss is a function
of the components alone, as `models.least_squares` writes it, and L-BFGS minimises that.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from jointembed.models.least_squares import Entries, Evaluation, SquaredLoss, unit
from jointembed.solvers.eigen import Multiply, lanczos
from jointembed.solvers.lbfgs import Minimum, best_of, minimize
from jointembed.solvers.rounds import StopReason

# The most ridge on the loadings. More keeps components apart better, and biases them more.
_RIDGE = 1e-3


class LeastSquaresProblem(Protocol):
    """Graphs to be fitted: a whole collection, or a small stand-in for it."""

    def evaluate(self, loss: SquaredLoss, fixed_loadings: np.ndarray | None = None) -> Evaluation:
        """`fixed_loadings` (graph, n_fixed) are those on the loss's fixed components."""

    def loadings(self, loss: SquaredLoss) -> np.ndarray:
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
    """The searches for components (vertex, component) that can be made on one problem."""

    problem: LeastSquaresProblem
    entries: Entries
    tolerance: float  # a decrease too small to pursue, in the problem's own units
    seed: int
    ridge: float = _RIDGE
    max_steps: int = 500
    thorough: bool = True  # whether to follow each start for a new component, or just the best

    def loss_at(self, components: np.ndarray, n_fixed: int = 0) -> SquaredLoss:
        return SquaredLoss(components, self.entries, self.ridge, n_fixed)

    def evaluate(self, components: np.ndarray) -> Evaluation:
        return self.problem.evaluate(self.loss_at(components))

    def no_components(self) -> np.ndarray:
        return np.empty((self.entries.space.vector_length, 0))

    def joint(self, start: np.ndarray) -> Minimum:
        """Optimise all components together."""
        return minimize(self.evaluate, start, self.tolerance, self.max_steps)

    def greedy(
        self,
        d: int,
        restarts: int = 0,
        previous: np.ndarray | None = None,
        new_starts: bool = True,
    ) -> Minimum:
        """Add d components, one at a time. `previous` (vertex, d) holds a start for each."""
        components = self.no_components()
        stop_reason = StopReason.CONVERGED
        for k in range(d):
            start = None if previous is None else previous[:, k]
            extended = self.extend(components, restarts, start, new_starts)
            components = extended.components
            if extended.stop_reason != StopReason.CONVERGED:
                stop_reason = extended.stop_reason
        return Minimum(components, extended.value, stop_reason)

    def extend(
        self,
        components: np.ndarray,
        restarts: int = 0,
        previous: np.ndarray | None = None,
        new_starts: bool = True,
    ) -> Minimum:
        """The greedy step: add the one component that best fits what `components` leave over.

        It starts from a `previous` answer (vertex,). With `new_starts`, it also starts from the
        leading eigenvectors of some mixes of the residuals, and from `restarts` random vectors.
        The value is minus what the added component explains.
        """
        length, n_fixed = components.shape
        so_far = SquaredLoss(components, self.entries)
        loadings = self.problem.loadings(so_far)

        vectors = [] if previous is None else [previous]
        if new_starts:
            rng = np.random.default_rng([self.seed, n_fixed])
            guess = rng.standard_normal((length,))
            for mix in self.problem.starting_mixes(loadings, so_far.gram):
                vectors.append(lanczos(self._mixed_residual(mix, components, loadings), guess))
            vectors.extend(rng.standard_normal((restarts, length)))
        starts = [unit(vector[:, None]) for vector in vectors]

        def evaluate(vector: np.ndarray) -> Evaluation:
            loss = self.loss_at(np.hstack([components, vector]), n_fixed)
            return self.problem.evaluate(loss, loadings)

        if not self.thorough and len(starts) > 1:
            unmoved = [minimize(evaluate, start, self.tolerance, max_steps=0) for start in starts]
            starts = [best_of(unmoved).components]
        best = best_of([minimize(evaluate, h, self.tolerance, self.max_steps) for h in starts])
        return best._replace(components=np.hstack([components, best.components]))

    def grow(self, components: np.ndarray) -> Minimum:
        """Add one component, and then optimise all together."""
        return self.joint(self.extend(components).components)

    def random_starts(self, d: int, count: int) -> list[np.ndarray]:
        starts = []
        for restart in range(1, count + 1):
            rng = np.random.default_rng([self.seed, d, restart])
            starts.append(unit(rng.standard_normal((self.entries.space.vector_length, d))))
        return starts

    def _mixed_residual(
        self, mix: np.ndarray, components: np.ndarray, loadings: np.ndarray
    ) -> Multiply:
        """Multiplication of a vector by Σ_i c_i R_i, for the `mix` c and the residuals R_i."""
        times_graphs = self.problem.mixed(mix)
        # A debiased problem has further loadings after those of the graphs that are mixed.
        mixed_loadings = mix @ loadings[: len(mix)]

        def multiply(vector: np.ndarray) -> np.ndarray:
            fitted = self.entries.products(components, mixed_loadings[:, None], vector[:, None])
            return times_graphs(vector) - fitted[:, 0]

        return multiply
