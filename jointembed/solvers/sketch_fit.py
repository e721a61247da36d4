"""Fitting in a few passes: solve on a sketch, then let one pass bring the sketch up to date.

The sketch's graphs are divided by the root of the collection's total sum of squares. So every loss,
change and tolerance here is a share of that total.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.blocks import DenseBlock
from jointembed.graphs.operators import FullMatrices
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.models.least_squares import NormalEquations, SquaredLoss
from jointembed.solvers.lbfgs import Minimum, best_of
from jointembed.solvers.rounds import IterativeFit, run_rounds
from jointembed.solvers.selection import outliers, without_weakest
from jointembed.solvers.sketch import Sketch, SketchRequest, SketchUpdate, first_coefficients
from jointembed.solvers.sketch_problem import (
    ROUGH_TOLERANCE,
    SketchProblem,
    joint_start,
    noise_correction,
)
from jointembed.solvers.solver import (
    STEP_TOLERANCE,
    JointSolver,
    Solution,
    SolverOptions,
    require_signal,
)
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

# While passes still change much, a precise answer on the sketch is wasted, so a solve may stop at
# this share of the last round's change. Larger saves steps, and may cost a round.
_SLACK = 3e-4
# A round's change as a share of the one before, until that has been measured. Smaller bets sooner
# that a pass is the last, which saves half a pass if right and wastes half of one if wrong.
_USUAL_RATE = 0.01
# A slower rate than this foretells too little for that bet. Larger bets more often.
_FAST_RATE = 0.25
# What components gain by fitting noise grows with their number. Beyond so many, the tolerance grows
# with it. Larger pursues that noise for more passes.
_COMPONENTS_TO_A_TOLERANCE = 10


class FirstPass(NamedTuple):
    measures: Measures
    mixes: np.ndarray  # (mix, pair)
    pair_squares: np.ndarray | None  # (pair,), if debiasing


def _first_pass(debias: bool, block: PreparedBlock, coefficients: np.ndarray) -> FirstPass:
    measures = block.measure()
    pair_squares = block.pair_squares() if debias else None
    return FirstPass(measures, block.mix(coefficients), pair_squares)


@dataclass(eq=False)
class SketchSolver(JointSolver):
    """Holds the sketch from which fits start, and makes the problems that they solve."""

    DEFAULT_MAX_PASSES = 60

    sketch: Sketch
    pair_squares: np.ndarray | None = None  # if debiasing
    first_solution: Solution | None = None  # a fit to go on from, whose loadings the sketch spans

    @classmethod
    def started(
        cls, passes: Passes, preparation: Preparation, options: SolverOptions, d: int
    ) -> "SketchSolver":
        """Make the first pass, which measures the graphs and sketches them for d components."""
        coefficients = first_coefficients(passes.n_graphs, passes.space, d, options.seed)
        passes = passes.over(preparation)
        task = partial(_first_pass, options.debias)
        first = passes.step(FirstPass, lambda: passes(task, coefficients))
        require_signal(first.measures, preparation)
        sketch = Sketch(
            coefficients,
            first.mixes,
            set_size=d,
            exact=len(first.mixes) == passes.n_graphs,
            imputed=bool(first.measures.missing.any()),
        )
        return cls(passes, preparation, options, first.measures, sketch, first.pair_squares)

    def greedy(self, d: int) -> Solution:
        """This leaves the fit's last sketch in the solver."""
        return SketchFit(self, d, greedy=True).finished()

    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        best = self.joint_fit(d, start).finished()
        if self.sketch.exact or self.options.debias:
            return best
        for _ in range(d):
            other = self._with_rare_component(best)
            if other is None or self.relative_loss(other) >= self.relative_loss(best):
                break
            best = other
        return best

    def joint_fit(self, d: int, start: np.ndarray | None = None) -> "SketchFit":
        """A joint fit that awaits its first pass. It works on a copy of the solver."""
        tolerance = self.options.tolerance * max(1, d / _COMPONENTS_TO_A_TOLERANCE)
        solver = replace(self, options=self.options._replace(tolerance=tolerance))
        return SketchFit(solver, d, start=start)

    def path(self, d: int) -> list[np.ndarray]:
        """Each fit is started from the one before, on one sketch."""
        self.greedy(d)  # brings the leading directions into the sketch
        problem = self.problem()
        components = np.empty((self.passes.space.vector_length, 0))
        fits, relative_loss = [], 1.0
        for _ in range(d):
            tolerance, ridge = self.tolerance_at(relative_loss), ridge_for(relative_loss)
            search = VariableProjection(problem, self.entries, tolerance, self.options.seed, ridge)
            grown = self.passes.step(Minimum, partial(search.grow, components))
            components = grown.components
            relative_loss = 1 + grown.value
            fits.append(components)
        return fits

    def problem(self, components: np.ndarray | None = None) -> SketchProblem:
        """The sketch as a problem to solve. Debiasing needs the latest `components`."""
        space = self.passes.space
        mixes, mean_mix = self.sketch.orthonormal_mixes(self.total)
        matrices = DenseBlock(mixes, space).to_array()
        graphs = FullMatrices(matrices, space, self.passes.runner.n_own_threads)
        if self.centred:
            mean_mix = np.zeros_like(mean_mix)
        if components is None or self.pair_squares is None:
            return SketchProblem(graphs, mean_mix)
        loss = SquaredLoss(components, self.entries)
        correction = noise_correction(loss, graphs, self.pair_squares / self.total)
        return SketchProblem(graphs, mean_mix, correction)

    def search(
        self, problem: SketchProblem, relative_loss: float, last_change: float
    ) -> VariableProjection:
        """A search that is as precise as the last round's change calls for."""
        finest = STEP_TOLERANCE * self.tolerance_at(relative_loss)
        tolerance = max(finest, min(_SLACK * last_change, ROUGH_TOLERANCE))
        ridge = ridge_for(relative_loss)
        return VariableProjection(problem, self.entries, tolerance, self.options.seed, ridge)

    def _with_rare_component(self, solution: Solution) -> Solution | None:
        """A fit in which a component of the worst-fitted graphs replaces the weakest, or None.

        Random mixes hardly show a component that few graphs have, however strong it is there.
        """
        components = solution.components
        d = components.shape[1]
        loss = SquaredLoss(components, self.entries)
        worst = outliers(loss, solution.projection, self.measures)[: 2 * d]
        if len(worst) == 0 or self.out_of_passes or d >= min(self.passes.space.shape):
            return None
        solver = replace(self, first_solution=None)
        relative_loss = self.relative_loss(solution)

        # Put those graphs themselves into the sketch, and fit one component more.
        solver._add_to_sketch(loss, solution.projection.loadings, single_graphs=worst)
        search = solver.search(solver.problem(), relative_loss, last_change=relative_loss)
        wider = self.passes.step(Minimum, partial(search.grow, components)).components

        # Once the sketch spans the loadings of all d + 1, it can tell which is the weakest.
        wider_loss = search.loss_at(wider)
        loadings = search.problem.loadings(wider_loss) * np.sqrt(self.total)
        solver._add_to_sketch(wider_loss, loadings, single_graphs=np.empty(0, int))
        search = solver.search(solver.problem(), relative_loss, last_change=relative_loss)
        narrowed = self.passes.step(Minimum, partial(without_weakest, search, wider))

        gain = search.evaluate(components).value - narrowed.value
        if gain < ROUGH_TOLERANCE or self.out_of_passes:
            return None
        return solver.joint_fit(d, narrowed.components).finished()

    def _add_to_sketch(
        self, loss: SquaredLoss, loadings: np.ndarray, single_graphs: np.ndarray
    ) -> None:
        """One pass, after which the sketch spans loadings like these and holds those graphs."""
        request = self.sketch.request(loss, loadings / np.sqrt(self.total), self.total)
        indicators = (np.arange(self.passes.n_graphs)[:, None] == single_graphs).astype(float)
        given = np.hstack([indicators, request.given_coefficients])
        answer = request._replace(given_coefficients=given).answer(self.passes)
        self.sketch = self.sketch.updated(answer)


class SketchFit(IterativeFit):
    """One fit in progress, which keeps its solver's sketch up to date.

    A solve on the sketch gives a *candidate*. If that is hardly better than the components of the
    last pass, those are the solution. Otherwise a pass projects the graphs on to the candidate and
    adds its loadings to the sketch, and the next solve starts from it.

    The changes shrink at a rate that can be measured. Where that foretells that the coming pass
    will be the last, the pass makes no mixes, and so costs half as much.
    """

    # What the latest solve on the sketch found.
    _candidate: SquaredLoss
    _candidate_equations: NormalEquations  # on the sketch
    _can_measure_rate: bool
    _expects_last_pass: bool

    def __init__(
        self, solver: SketchSolver, d: int, greedy: bool = False, start: np.ndarray | None = None
    ) -> None:
        self._solver = solver
        self._d = d
        self._greedy = greedy
        self._start = start
        # Only then is the loss on the sketch a bound on the true one.
        self._sketch_bounds_loss = not (greedy or solver.has_missing_pairs or solver.options.debias)

        self._latest = solver.first_solution  # of the last pass
        self._n_updates = 0  # of the sketch, with the loadings of a fit
        self._relative_loss = 1.0
        if self._latest is not None:
            self._n_updates = 1
            self._relative_loss = solver.relative_loss(self._latest)
        self._change = self._relative_loss  # what the candidate gained on the sketch
        self._rate = _USUAL_RATE  # the next change as a share of that one
        self._problem = self._current_problem()
        self._solve_on_sketch()

    @property
    def solution(self) -> Solution:
        assert self._latest is not None, "no pass has been made"
        return self._latest._replace(stop_reason=self.stop_reason)

    def finished(self) -> Solution:
        """Run the fit to its end, on passes of its own."""
        run_rounds(self, self._solver.passes)
        return self.solution

    def next_request(self) -> SketchRequest:
        solver = self._solver
        if self._expects_last_pass:
            return SketchRequest.without_mixes(self._candidate, len(solver.measures.energy))
        loadings = self._candidate_equations.solve(self._candidate.ridge)
        return solver.sketch.request(self._candidate, loadings, solver.total)

    def absorb(self, answer: SketchUpdate) -> None:
        solver = self._solver
        self._latest = Solution(self._candidate.components, answer.projection)
        relative_loss = solver.relative_loss(self._latest)
        if self._expects_last_pass:
            # If it was not the last after all, the next pass makes the mixes that it left out.
            self._expects_last_pass = False
            next_change = self._measured_rate(relative_loss) * self._change
            self.stop_reason = solver.reason_to_stop(self._is_small(next_change))
            return

        if self._can_measure_rate:
            self._rate = self._measured_rate(relative_loss)
        self._relative_loss = relative_loss
        self._change = min(self._change, relative_loss)
        self._n_updates += 1
        solver.sketch = solver.sketch.updated(answer)
        if not (solver.sketch.exact and self._sketch_bounds_loss):  # no pass changes that problem
            self._problem = self._current_problem()
        self._solve_on_sketch()

    def _current_problem(self) -> SketchProblem:
        return self._solver.problem(None if self._latest is None else self._latest.components)

    def _solve_on_sketch(self) -> None:
        """Find the next candidate, and decide whether it deserves a pass, and of which kind."""
        solver = self._solver
        last_change = 0.0 if solver.sketch.exact else self._change
        search = solver.search(self._problem, self._relative_loss, last_change)
        minimum = solver.passes.step(Minimum, partial(self._minimise, search))
        self._candidate = search.loss_at(minimum.components)
        if self._latest is not None:
            self._change = self._change_from(search, self._latest.components, minimum)
            self.stop_reason = solver.reason_to_stop(self._is_small(self._change))
            if self.stop_reason is not None:
                return
        self._candidate_equations = self._candidate.equations(self._problem.graphs)
        self._can_measure_rate = (
            self._sketch_bounds_loss and self._latest is not None and not solver.sketch.exact
        )
        self._expects_last_pass = (
            self._can_measure_rate
            and self._rate < _FAST_RATE
            and self._is_small(self._rate * self._change)
        )

    def _minimise(self, search: VariableProjection) -> Minimum:
        solver, d = self._solver, self._d
        previous = self._start if self._latest is None else self._latest.components
        # New starts are tried on the first sketch, and on the next if that one knows more.
        knows_all = solver.sketch.exact and not solver.has_missing_pairs
        new_starts = self._n_updates < (1 if knows_all else 2)
        if self._greedy:
            return search.greedy(d, solver.options.restarts, previous, new_starts)
        starts = [joint_start(search, d) if previous is None else previous]
        if new_starts:
            starts += search.random_starts(d, solver.options.restarts)
        return best_of([search.joint(start) for start in starts])

    def _change_from(self, search: VariableProjection, old: np.ndarray, new: Minimum) -> float:
        """How much the sketch's loss fell; for a greedy fit, the most that it moved at any d."""
        if not self._greedy:
            return search.evaluate(old).value - new.value
        before = self._problem.curve(search.loss_at(old))
        after = self._problem.curve(search.loss_at(new.components))
        return float(np.abs(after - before).max())

    def _measured_rate(self, relative_loss: float) -> float:
        """The next change as a share of this one, given the candidate's true `relative_loss`.

        The *gap* is by how much the sketch overstated that loss. Near an optimum, the part of a
        step that the sketch missed makes both the gap and the next step, so the share is
        (gap / change)². Four times that allows for directions that settle more slowly.
        """
        gap = 1 - self._candidate_equations.curve()[-1] - relative_loss
        return 4 * (gap / self._change) ** 2

    def _is_small(self, change: float) -> bool:
        return change <= self._solver.tolerance_at(self._relative_loss)
