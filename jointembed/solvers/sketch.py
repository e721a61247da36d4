"""Fitting in a few passes: solve on a sketch, then let one pass bring the sketch up to date.

With X the table of graphs × pairs and S a *sketch matrix* of graphs × mixes, the rows of SᵀX are
graphs too. If S is orthonormal, any components explain at most as much of those as of the
collection, and just as much wherever S spans the loadings.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.blocks import DenseBlock
from jointembed.graphs.operators import FullMatrices
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.models.least_squares import Objective, Projection
from jointembed.reduction import ByGraph
from jointembed.solvers.lbfgs import OptimizeResult, best_of
from jointembed.solvers.selection import outliers, without_weakest
from jointembed.solvers.sketch_problem import ROUGH, SketchProblem, correction, joint_start
from jointembed.solvers.solver import STEP_TOLERANCE, Options, Solution, Solver, require_signal
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

# Given a search, the last components and whether to try new starts: better components.
Improve = Callable[[VariableProjection, np.ndarray | None, bool], OptimizeResult]

_SETS_KEPT = 3
# While passes still change much, a precise answer on the sketch is wasted: a solve may stop at
# this share of the last round's change.
_SLACK = 3e-4
# A new direction shorter than this would magnify the float32 rounding in its graph.
_SHORTEST_SQUARED = 1e-7
# A round's change as a share of the one before, until there is a measured one.
_USUAL_RATE = 0.01
_FAST_RATE = 0.25  # a slower one cannot be foretold
_COMPONENTS_TO_A_TOLERANCE = 10
# So many graphs and entries in all cost less to solve on whole than the rounds of a sketch do.
_FEW_GRAPHS, _FEW_ENTRIES = 200, 10**6


class Sketch(NamedTuple):
    """Mixes of graphs in sets of d, newest first; the last is the mean."""

    matrix: ByGraph  # (graph, mix): S
    mixes: np.ndarray  # (mix, pair): SᵀX


class FirstPass(NamedTuple):
    measures: Measures
    sketch: Sketch
    pair_squares: np.ndarray | None


class Update(NamedTuple):
    projection: Projection
    matrix: ByGraph  # the sketch's new columns
    mixes: np.ndarray | None  # and their mixes, if there are any


class Request(NamedTuple):
    """The arguments of an `update`."""

    objective: Objective
    whitener: np.ndarray  # (component, mix)
    again: np.ndarray  # (graph, mix)

    @classmethod
    def of_loadings(cls, objective: Objective, n_graphs: int) -> "Request":
        """One that makes no mixes."""
        return cls(objective, np.empty((len(objective.gram), 0)), np.empty((n_graphs, 0)))


# A fit that is sent the result of each pass that it asks for, and at last gives its solution.
Rounds = Generator[Request | Solution, Update, None]


def first_matrix(n_graphs: int, n_vertices: int, d: int, seed: int) -> np.ndarray:
    """Random signs and the mean; or, of no more graphs than a sketch holds, each one."""
    if n_graphs <= max(4 * d, min(_FEW_GRAPHS, _FEW_ENTRIES // n_vertices**2)):
        return np.eye(n_graphs)
    signs = np.random.default_rng(seed).integers(0, 2, (n_graphs, d)) * 2.0 - 1
    return np.hstack([signs, np.ones((n_graphs, 1))]) / 2 ** round(np.log2(n_graphs) / 2)


def first_pass(debias: bool, block: PreparedBlock, matrix: np.ndarray) -> FirstPass:
    """A pass: measure the graphs and start the sketch."""
    measures = block.measure()
    squares = block.pair_squares() if debias else None
    return FirstPass(measures, Sketch(matrix, block.mix(matrix)), squares)


def update(
    objective: Objective, whitener: np.ndarray, block: PreparedBlock, again: np.ndarray
) -> Update:
    """A pass: project the graphs, and mix them by their whitened loadings and by `again`."""
    equations = objective.equations(block)
    loadings = equations.solve(objective.ridge)
    # Rounded here, so that the driver knows the very coefficients that the product used.
    matrix = np.hstack([(loadings @ whitener).astype(np.float32), again], dtype=float)
    filled = block.imputed(objective.components, loadings)
    mixes = filled.mix(matrix) if matrix.size else None
    return Update(equations.projection(), matrix, mixes)


@dataclass(eq=False)
class SketchSolver(Solver):
    """Its problems are scaled to a total of 1, so that their values are shares of the total."""

    DEFAULT_MAX_PASSES = 60

    sketch: Sketch
    pair_squares: np.ndarray | None  # if debiasing
    width: int  # of the sketch's sets
    exact: bool  # whether the sketch holds every graph
    known: Solution | None = None  # a fit to go on from, whose loadings the sketch spans

    @classmethod
    def started(
        cls, passes: Passes, preparation: Preparation, options: Options, d: int
    ) -> "SketchSolver":
        """After the first pass, for fits of up to d components."""
        matrix = first_matrix(passes.n_graphs, passes.n_vertices, d, options.seed)
        passes = passes.over(preparation)
        first = passes.step(FirstPass, partial(passes, partial(first_pass, options.debias), matrix))
        require_signal(first.measures, preparation)
        return cls(passes, preparation, options, *first, d, exact=len(matrix) == len(matrix.T))

    def greedy(self, d: int) -> Solution:
        def improve(
            search: VariableProjection, previous: np.ndarray | None, afresh: bool
        ) -> OptimizeResult:
            return search.greedy(d, self.options.restarts, previous, afresh)

        return self._run(self._rounds(improve, nested=True))

    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        best = self._run(self.joint_rounds(d, start))
        for _ in range(0 if self.exact or self.options.debias else d):
            other = self._exchanged(best)
            if other is None or self._loss(other) >= self._loss(best):
                break
            best = other
        return best

    def joint_rounds(self, d: int, start: np.ndarray | None = None) -> Rounds:
        """`joint`, for a caller that makes the passes."""

        def improve(
            search: VariableProjection, previous: np.ndarray | None, afresh: bool
        ) -> OptimizeResult:
            known = start if previous is None else previous
            starts = [joint_start(search, d) if known is None else known]
            starts += search.random_starts(d, self.options.restarts if afresh else 0)
            return best_of([search.joint(each) for each in starts])

        # What components gain by fitting noise grows with their number, and is not worth passes.
        tolerance = self.options.tolerance * max(1, d / _COMPONENTS_TO_A_TOLERANCE)
        solver = replace(self, options=self.options._replace(tolerance=tolerance))
        return solver._rounds(improve, nested=False)

    def path(self, d: int) -> list[np.ndarray]:
        self.greedy(d)  # brings the leading directions into the sketch
        return self._path(self._search(self._problem(), 1.0, 0.0), d, total=1.0)

    def _exchanged(self, solution: Solution) -> Solution | None:
        """A fit in which a component of the worst-fitted graphs replaces the weakest, or None.

        Random mixes hardly show a component that few graphs have, however strong it is there.
        """
        components, projection, _ = solution
        objective, d = Objective(components, self.entries), components.shape[1]
        worst = outliers(objective, projection, self.measures)[: 2 * d]
        if not len(worst) or self.out_of_passes or d >= self.passes.n_vertices:
            return None
        solver, loss = replace(self, known=None), self._loss(solution)
        singly = (np.arange(self.passes.n_graphs)[:, None] == worst).astype(float)
        search = solver._after_pass(objective, projection.loadings, singly, loss)
        wider = self.passes.step(
            OptimizeResult, lambda: search.joint(search.extend(components).x)
        ).x
        objective = search.objective(wider)
        loadings = search.problem.loadings(objective) * np.sqrt(self.total)
        search = solver._after_pass(objective, loadings, singly[:, :0], loss)
        found = self.passes.step(OptimizeResult, partial(without_weakest, search, wider))
        gain = search.problem.evaluate(search.objective(components)).value - found.value
        if gain < ROUGH or self.out_of_passes:
            return None
        return self._run(solver.joint_rounds(d, found.x))

    def _after_pass(
        self, objective: Objective, loadings: np.ndarray, further: np.ndarray, loss: float
    ) -> VariableProjection:
        """A search on the sketch, once it spans loadings like these and the `further` columns."""
        request, kept = self._request(objective, loadings / np.sqrt(self.total))
        self._add(self._pass(request._replace(again=np.hstack([further, request.again]))), kept)
        return self._search(self._problem(), loss, loss)

    def _pass(self, request: Request) -> Update:
        task = partial(update, request.objective, request.whitener)
        return self.passes.step(Update, partial(self.passes, task, request.again))

    def _run(self, rounds: Rounds) -> Solution:
        asked = next(rounds)
        while isinstance(asked, Request):
            asked = rounds.send(self._pass(asked))
        return asked

    def _rounds(self, improve: Improve, nested: bool) -> Rounds:
        last, rounds = self.known, int(self.known is not None)
        missing = self.measures.missing.any()
        # Only then does the sketch's own value bound the true one.
        bounded = not (nested or missing or self.options.debias)
        loss = change = self._loss(last) if last else 1.0
        rate, problem = _USUAL_RATE, None
        while True:
            if problem is None or not (self.exact and bounded):  # which no pass changes
                problem = self._problem(last.components if last else None)
            search = self._search(problem, loss, 0.0 if self.exact else change)
            afresh = rounds < (1 if self.exact and not missing else 2)
            solve = partial(improve, search, last.components if last else None, afresh)
            found = self.passes.step(OptimizeResult, solve)
            objective = search.objective(found.x)
            if last:
                change = _change(problem, search.objective(last.components), found, nested)
                settled = change <= self._tolerance(loss)
                if settled or self.out_of_passes:
                    yield last._replace(converged=settled)
                    return
            equations = objective.equations(problem.graphs)
            bound = 1 - equations.curve()[-1]
            judged = bounded and last is not None and not self.exact
            if judged and rate < _FAST_RATE and rate * change <= self._tolerance(loss):
                # Probably the last pass, so it makes no mixes, and costs half as much.
                new = yield Request.of_loadings(objective, len(self.measures.energy))
                last = Solution(found.x, new.projection, True)
                settled = _rate(bound - self._loss(last), change) * change <= self._tolerance(loss)
                if settled or self.out_of_passes:
                    yield last._replace(converged=settled)
                    return
            request, kept = self._request(objective, equations.solve(objective.ridge))
            new = yield request
            self._add(new, kept)
            last = Solution(found.x, new.projection, False)
            loss = self._loss(last)
            rate = _rate(bound - loss, change) if judged else rate
            change, rounds = min(change, loss), rounds + 1

    def _loss(self, solution: Solution) -> float:
        return 1 - solution.projection.curve[-1] / self.total

    def _search(self, problem: SketchProblem, loss: float, change: float) -> VariableProjection:
        tolerance = max(STEP_TOLERANCE * self._tolerance(loss), min(_SLACK * change, ROUGH))
        seed = self.options.seed
        return VariableProjection(problem, self.entries, tolerance, seed, ridge_for(loss))

    def _problem(self, components: np.ndarray | None = None) -> SketchProblem:
        """The sketch made orthonormal. Debiasing needs the last `components`."""
        (matrix, mixes), passes = self.sketch, self.passes
        if self.exact:
            turn, scaled = matrix, (mixes / np.sqrt(self.total)).astype(np.float32)
        else:
            turn = _orthonormaliser(matrix.T @ matrix, self.width)
            single = mixes.astype(np.float32, copy=False)
            scaled = (turn.T / np.sqrt(self.total)).astype(np.float32) @ single
        squares = DenseBlock(scaled, passes.space).to_array()
        graphs = FullMatrices(squares, passes.space, passes.runner.n_own_threads)
        mean_mix = matrix.mean(axis=0) @ turn * (self.preparation.mean is None)
        if components is None or self.pair_squares is None:
            return SketchProblem(graphs, mean_mix)
        objective = Objective(components, self.entries)
        noise = correction(objective, graphs, self.pair_squares / self.total)
        return SketchProblem(graphs, mean_mix, noise)

    def _request(self, objective: Objective, loadings: np.ndarray) -> tuple[Request, np.ndarray]:
        """The pass that adds the span of the objective's loadings, and which mixes will stay."""
        (matrix, mixes), d = self.sketch, objective.components.shape[1]
        kept, white = np.arange(len(mixes)), np.empty((d, 0))
        if not self.exact:
            kept = np.append(kept[:-1][: (_SETS_KEPT - 1) * d], kept[-1])
            white, self.width = whitener(loadings) / np.sqrt(self.total), d
        # Missing pairs are imputed from the model, so with those the older mixes are made again.
        again, kept = (kept, kept[:0]) if self.measures.missing.any() else (kept[:0], kept)
        return Request(objective, white, matrix[:, again]), kept

    def _add(self, new: Update, kept: np.ndarray) -> None:
        if new.mixes is not None:
            matrix = np.hstack([new.matrix, self.sketch.matrix[:, kept]])
            older = (self.sketch.mixes[at] for at in kept)
            self.sketch = Sketch(matrix, np.vstack([new.mixes, *older], dtype=np.float32))


def _change(problem: SketchProblem, old: Objective, new: OptimizeResult, nested: bool) -> float:
    """How much the loss fell; for nested fits, the most that it moved at any d."""
    if not nested:
        return problem.evaluate(old).value - new.value
    both = old, replace(old, components=new.x)
    before, after = (each.equations(problem.graphs).curve() for each in both)
    return float(np.abs(after - before).max())


def _rate(gap: float, change: float) -> float:
    """The next round's change as a share of this one's, from the `gap` of the sketch's bound.

    Near an optimum, the part of a step that the sketch missed makes both the gap and the next step,
    so the share is (gap / change)². Four times that allows for directions that settle more slowly.
    """
    return 4 * (gap / change) ** 2


def whitener(loadings: np.ndarray) -> np.ndarray:
    """Takes loadings like these to nearly orthonormal columns, which float32 keeps apart."""
    values, vectors = np.linalg.eigh(loadings.T @ loadings)
    return vectors / np.sqrt(np.maximum(values, 1e-10 * values[-1] or 1.0))


def _orthonormaliser(gram: np.ndarray, width: int) -> np.ndarray:
    """T such that S·T is orthonormal, given SᵀS. Earlier sets keep their span whole."""
    lengths = np.sqrt(gram.diagonal())
    candidates = np.diag(1 / np.where(lengths > 0, lengths, 1))
    basis = candidates[:, :0]
    for start in range(0, len(gram), width):
        fresh = candidates[:, start : start + width]
        for _ in range(2):
            fresh = fresh - basis @ (basis.T @ gram @ fresh)
        values, vectors = np.linalg.eigh(fresh.T @ gram @ fresh)
        kept = values > _SHORTEST_SQUARED
        basis = np.hstack([basis, fresh @ vectors[:, kept] / np.sqrt(values[kept])])
    return basis
