"""The greedy and the joint solver, for any `Problem`."""

from dataclasses import dataclass, replace

import numpy as np

from jointembed.embedding.ascent import Summit, ascend
from jointembed.embedding.objective import Model, Slope, unit
from jointembed.embedding.problems import Problem
from jointembed.embedding.starts import spectral_starts

_RIDGE = 1e-3


def ridge_for(relative_loss: float) -> float:
    """Keeps components from merging. It fades with the loss, so that exact data fit exactly."""
    return _RIDGE * float(np.clip(10 * relative_loss, 1e-4, 1))


@dataclass(frozen=True)
class Solver:
    problem: Problem
    diagonal: bool
    enough: float  # a gain too small to pursue
    seed: int
    ridge: float = _RIDGE
    max_steps: int = 500

    def model(self, components: np.ndarray) -> Model:
        return Model(components, self.diagonal, self.ridge)

    def no_components(self) -> np.ndarray:
        return np.empty((self.problem.n_vertices, 0))

    def extend(
        self,
        components: np.ndarray,
        restarts: int = 0,
        previous: np.ndarray | None = None,
        afresh: bool = True,
    ) -> Summit:
        """The paper's step: the one component that best fits what `components` leave over.

        It climbs from a `previous` answer, and if `afresh` from spectral and random starts.
        """
        k = components.shape[1]
        rng = np.random.default_rng([self.seed, k])
        fixed = self.problem.loadings(Model(components, self.diagonal))
        starts = [] if previous is None else [previous]
        if afresh:
            starts += spectral_starts(self.problem, components, fixed, self.diagonal, rng)
            starts += list(rng.standard_normal((restarts, len(components))))

        def evaluate(vector: np.ndarray) -> Slope:
            model = replace(self.model(np.hstack([components, vector])), n_fixed=k)
            return self.problem.slope(model, fixed)

        best = highest(
            [ascend(evaluate, unit(h[:, None]), self.enough, self.max_steps) for h in starts]
        )
        return best._replace(vectors=np.hstack([components, best.vectors]))

    def greedy(
        self, d: int, restarts: int = 0, previous: np.ndarray | None = None, afresh: bool = True
    ) -> Summit:
        components, converged = self.no_components(), True
        for k in range(d):
            earlier = None if previous is None else previous[:, k]
            components, gain, settled = self.extend(components, restarts, earlier, afresh)
            converged &= settled
        return Summit(components, gain, converged)

    def joint(self, start: np.ndarray) -> Summit:
        """Optimise all components together."""
        return ascend(
            lambda h: self.problem.slope(self.model(h)), start, self.enough, self.max_steps
        )

    def random_start(self, d: int, restart: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, d, restart + 1])
        return unit(rng.standard_normal((self.problem.n_vertices, d)))


def highest(summits: list[Summit]) -> Summit:
    """The best, or the first of those that only rounding tells apart."""
    top = max(summit.gain for summit in summits)
    return next(summit for summit in summits if summit.gain >= top - 1e-6 * abs(top))
