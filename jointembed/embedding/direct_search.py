"""Fitting where a sketch would be too large: each step of the solver is a pass."""

from dataclasses import replace
from functools import partial

import numpy as np

from jointembed.checkpoint import Arrays
from jointembed.embedding.ascent import Summit
from jointembed.embedding.data import Data
from jointembed.embedding.problems import WholeCollection
from jointembed.embedding.search import CARE, Search, Solution
from jointembed.embedding.solvers import Solver, highest, ridge_for

_STEPS_BETWEEN_CHECKPOINTS = 50


class DirectSearch(Search):
    default_max_passes = 5000

    def _first_pass(self) -> Arrays:
        self.data.passes.count += 1
        return Data(self.data.graphs, self.data.preparation, keep=False).visit(measures=True)

    def greedy(self, d: int) -> Solution:
        return self._solution(self._greedy(d, self.settings.restarts, care=CARE))

    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        if start is None:
            start = self._greedy(d, restarts=0, care=1).vectors
        random = [self._solver(1.0).random_start(d, r) for r in range(self.settings.restarts)]
        return self._solution(highest([self._joint(each) for each in [start, *random]]))

    def grown(self, d: int) -> list[np.ndarray]:
        return self._grow(self._solver(1.0), d, self.total)

    def _greedy(self, d: int, restarts: int, care: float) -> Summit:
        components, gain, converged = self._solver(1.0).no_components(), 0.0, True
        for _ in range(d):
            solver = self._solver(1 - gain / self.total, care)
            summit = self._climb(partial(solver.extend, components, restarts))
            components, gain = summit.vectors, gain + summit.gain
            converged &= summit.converged
        return Summit(components, gain, converged)

    def _joint(self, start: np.ndarray) -> Summit:
        summit, loss = Summit(start, 0.0, False), 1.0
        while not self.out_of_passes:
            summit = self._climb(partial(self._solver(loss, care=CARE).joint, summit.vectors))
            # The ridge and the tolerance follow the loss, so go on until that has settled too.
            assumed, loss = loss, 1 - summit.gain / self.total
            if summit.converged and self._negligible(loss) > self._negligible(assumed) / 2:
                return summit
        return summit._replace(converged=False)

    def _solver(self, loss: float, care: float = 1.0) -> Solver:
        data = self.data
        problem = WholeCollection(
            data.passes,
            data.graphs.n_vertices,
            self.measures["energy"],
            data.centred,
            data.leftover_mean,
        )
        enough = care * self._negligible(loss) * self.total
        solver = Solver(problem, self.diagonal, enough, self.settings.seed, ridge_for(loss))
        return replace(solver, max_steps=0 if self.out_of_passes else _STEPS_BETWEEN_CHECKPOINTS)

    def _solution(self, summit: Summit) -> Solution:
        found = self.data.visit(self._solver(1.0).model(summit.vectors))
        return Solution(summit.vectors, found, summit.converged)
