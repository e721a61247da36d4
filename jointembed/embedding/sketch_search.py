"""Fitting in a few passes: solve on the sketch, then let one pass bring it up to date."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from jointembed.checkpoint import Arrays, Checkpoint
from jointembed.embedding.ascent import Summit
from jointembed.embedding.data import Data
from jointembed.embedding.debias import Noise
from jointembed.embedding.objective import Model, nested_gains
from jointembed.embedding.problems import Stack
from jointembed.embedding.search import CARE, Search, Solution
from jointembed.embedding.sketch import Sketch, first_mixes, holds_all, whitener
from jointembed.embedding.solvers import Solver, highest, ridge_for
from jointembed.errors import InputError
from jointembed.settings.embedding import EmbedSettings

# Given a solver, the last components and whether to try new starts: better components.
Improve = Callable[[Solver, np.ndarray | None, bool], Summit]

_SETS_KEPT = 3
# While passes still change much, a precise answer on the sketch is wasted: a solve may leave
# this share of the last round's change ungained, up to a rough share of the total energy.
_SLACK = 3e-4
_ROUGH = 1e-5


class SketchSearch(Search):
    """The sketch is scaled to a total energy of 1, so its gains are shares of the total."""

    default_max_passes = 60

    def __init__(self, data: Data, settings: EmbedSettings, checkpoint: Checkpoint, d: int) -> None:
        self._width = d
        self._exact = holds_all(len(data.graphs), d)
        super().__init__(data, settings, checkpoint)
        self.has_gaps = bool(self.measures["missing"].any())
        if settings.debias and self.has_gaps:
            raise InputError("--debias cannot be used on graphs with missing pairs. Leave it out.")
        n = data.graphs.n_vertices
        self._sketch = Sketch(self.measures.pop("mixes"), self.measures.pop("graphs"), n)

    def _first_pass(self) -> Arrays:
        mixes = first_mixes(len(self.data.graphs), self._width, self.settings.seed)
        return self.data.visit(measures=True, pair_squares=self.settings.debias, mixes=mixes)

    def greedy(self, d: int) -> Solution:
        def improve(solver: Solver, previous: np.ndarray | None, afresh: bool) -> Summit:
            return solver.greedy(d, self.settings.restarts, previous, afresh)

        return self._alternate(improve, nested=True)

    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        def improve(solver: Solver, previous: np.ndarray | None, afresh: bool) -> Summit:
            known = start if previous is None else previous
            starts = [_joint_start(solver, d) if known is None else known]
            if afresh:
                starts += [solver.random_start(d, r) for r in range(self.settings.restarts)]
            return highest([solver.joint(each) for each in starts])

        return self._alternate(improve, nested=False)

    def grown(self, d: int) -> list[np.ndarray]:
        self.greedy(d)  # brings the leading directions into the sketch
        return self._grow(self._solver(self._stack(), 1.0, 0.0), d, total=1.0)

    def _alternate(self, improve: Improve, nested: bool) -> Solution:
        last: Solution | None = None
        loss, change, rounds = 1.0, 1.0, 0
        while True:
            stack = self._stack(last)
            previous = last.components if last else None
            solver = self._solver(stack, loss, 0.0 if self._exact else change)
            afresh = rounds < (1 if self._exact and not self.has_gaps else 2)
            components = self._climb(partial(improve, solver, previous, afresh)).vectors
            if last:
                change = _change(solver, stack, last.components, components, nested)
                settled = change <= self._negligible(loss)
                if settled or self.out_of_passes:
                    return replace(last, converged=settled)
            last = Solution(components, self._visit(solver.model(components), stack), False)
            new_loss = 1 - last.found["curve"][-1] / self.total
            loss, change, rounds = new_loss, min(change, new_loss), rounds + 1

    def _solver(self, stack: Stack, loss: float, last_change: float) -> Solver:
        enough = max(CARE * self._negligible(loss), min(_SLACK * last_change, _ROUGH))
        return Solver(stack, self.diagonal, enough, self.settings.seed, ridge_for(loss))

    def _stack(self, last: Solution | None = None) -> Stack:
        width = len(self._sketch.graphs) if self._exact else self._width
        stack = self._sketch.stack(width, np.sqrt(self.total), self.data.centred)
        if last is None or not self.settings.debias:
            return stack
        model = Model(last.components, self.diagonal)
        squares = self.measures["pair_squares"] / self.total
        return replace(stack, noise=Noise.estimate(model, stack.forms(model), squares))

    def _visit(self, model: Model, stack: Stack) -> Arrays:
        """One pass, which gives the model's loadings and adds their span to the sketch."""
        sketch, d = self._sketch, model.components.shape[1]
        kept, whiten = np.arange(len(sketch.graphs)), None
        if not self._exact:
            kept = np.append(kept[:-1][: (_SETS_KEPT - 1) * d], kept[-1])
            whiten = whitener(replace(stack, noise=None).loadings(model)) / np.sqrt(self.total)
        # Gaps are filled from the model, so with gaps the older mixes must be made again.
        again = sketch.mixes[:, kept] if self.has_gaps else None
        found = self._remember(partial(self.data.visit, model, whitener=whiten, mixes=again))
        if "graphs" in found:
            mixes, graphs = found.pop("mixes"), found.pop("graphs")
            if again is None:
                mixes = np.hstack([mixes, sketch.mixes[:, kept]])
                graphs = np.vstack([graphs, sketch.graphs[kept]])
            self._sketch, self._width = replace(sketch, mixes=mixes, graphs=graphs), d
        return found


def _joint_start(solver: Solver, d: int) -> np.ndarray:
    """A greedy fit. Of many pseudo-graphs, the leading few take it most of the way for less."""
    stack = solver.problem
    assert isinstance(stack, Stack)
    if len(stack.squares) <= 2 * d:
        return replace(solver, enough=max(solver.enough, _ROUGH)).greedy(d).vectors
    few = replace(solver, problem=stack.leading(d + 1))
    return few.joint(_joint_start(few, d)).vectors


def _change(solver: Solver, stack: Stack, old: np.ndarray, new: np.ndarray, nested: bool) -> float:
    """How much the gain moved; for nested fits, at any number of components."""
    models = solver.model(old), solver.model(new)
    if not nested:
        return stack.slope(models[1]).gain - stack.slope(models[0]).gain
    before, after = (nested_gains(*m.equations(stack.forms(m), None)) for m in models)
    return float(np.abs(after - before).max())
