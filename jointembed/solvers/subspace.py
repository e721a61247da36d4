"""Fitting large graphs in a few passes: solve within a subspace of the vertices, then move it.

A round has two passes. One gives the graphs' cores, on which the driver solves, and the other the
gradient. The next subspace spans the components, their gradient and their last step, as in LOBPCG.

The cores are divided by the root of the collection's total sum of squares. So every loss, change
and tolerance here is a share of that total.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.operators import FullMatrices
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import PreparedBlock, Vectors
from jointembed.models.least_squares import (
    NO_RIDGE,
    Entries,
    NormalEquations,
    SquaredLoss,
    unit,
)
from jointembed.reduction import ByGraph, Sum
from jointembed.solvers.cores import CoresRequest, Imputation, Subspace
from jointembed.solvers.lbfgs import Minimum, best_of
from jointembed.solvers.rounds import IterativeFit, PassRequest, StopReason, run_rounds
from jointembed.solvers.selection import exchanged, importances, without_weakest
from jointembed.solvers.sketch_problem import SketchProblem
from jointembed.solvers.solver import (
    STEP_TOLERANCE,
    JointSolver,
    Solution,
    SolverOptions,
    normal_equations,
    project,
)
from jointembed.solvers.spectral_start import RareDirectionsRequest, SpectralStart, spectral_start
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

# So many rounds try new starts, and no fit ends sooner. More escape more local minima, and cost
# two passes each.
_EXPLORING_ROUNDS = 3
# A joint fit begins with so many components more than d, and later drops the weakest. More miss
# fewer weak components, and make the first rounds dearer.
_EXTRA_COMPONENTS = 5
# The extra components stay while this many more rounds like the last could change which d are the
# strongest, but are dropped in the round with this number at the latest. Larger values choose more
# surely, in more passes.
_ROUNDS_AHEAD = 3
_LAST_ROUND_WITH_EXTRAS = 6
# The rounds before the loss curve is drawn. More flatten the part that fits only noise, so that it
# shows no false elbow, and cost two passes each.
_PATH_ROUNDS = 7
# The cores of more graphs than this are mixed, as in a sketch. Higher saves passes, and makes each
# step between them dearer.
_MOST_CORES = 128
# While rounds still change much, a solve may stop at this share of the last change. Larger saves
# steps, and may cost a round.
_SLACK = 1e-3


class GradientTerms(NamedTuple):
    """The graphs' fit to some components, and the terms of the gradient there."""

    loadings: ByGraph
    explained: ByGraph
    products: np.ndarray  # (vertex, component): Σ_i λ_ik A_i h_k
    moments: np.ndarray  # (component, component): they give the model's part of those


class GradientRequest(NamedTuple):
    """A pass for the gradient. Graphs in pieces take two, unless their forms are known."""

    loss: SquaredLoss
    forms: np.ndarray | None  # (graph, component): the quadratic forms, if the cores told them
    greedy: bool

    def answer(self, passes: Passes) -> GradientTerms:
        return passes.step(GradientTerms, partial(self._compute, passes))

    def _compute(self, passes: Passes) -> GradientTerms:
        loss = self.loss
        if self.forms is not None:
            equations = NormalEquations(loss.gram, self.forms)
        elif passes.of_pieces:
            equations = normal_equations(passes, [loss])[0]
        else:
            return passes(partial(_gradient_terms, loss, self.greedy))
        loadings, moments = _loadings_and_moments(equations, loss.ridge, self.greedy)
        products = passes(partial(_weighted_products, loss.free), loadings).total
        return GradientTerms(loadings, equations.projection().explained, products, moments)


@dataclass(eq=False)
class SubspaceSolver(JointSolver):
    """Holds the directions from which fits start."""

    DEFAULT_MAX_PASSES = 500

    directions: np.ndarray  # (vertex, k): the first subspace spans these

    @classmethod
    def started(
        cls, passes: Passes, preparation: Preparation, options: SolverOptions, d: int
    ) -> "SubspaceSolver":
        """Make the first passes, which measure the graphs and find directions for d components."""
        if preparation.edgewise:
            passes = passes.in_pieces()
        passes = passes.over(preparation)
        width = d + _EXTRA_COMPONENTS + 1
        compute = partial(spectral_start, passes, preparation, options, width)
        start = passes.step(SpectralStart, compute)
        return cls(passes, preparation, options, start.measures, start.directions)

    def greedy(self, d: int) -> Solution:
        return SubspaceFit(self, d, greedy=True).finished()

    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        return SubspaceFit(self, d, start=start).finished()

    def path(self, d: int) -> list[np.ndarray]:
        """Each is started from the one after. Upwards, noise would give the curve false elbows."""
        fit = SubspaceFit(self, d, keeps_extras=True)
        run_rounds(fit, self.passes)
        self.directions = fit.subspace.lifted(fit.coordinates)
        path = [fit.coordinates]
        while path[0].shape[1] > 1:
            fewer = self.passes.step(Minimum, partial(without_weakest, fit.search, path[0]))
            path.insert(0, fewer.components)
        return [unit(fit.subspace.lifted(coordinates)) for coordinates in path[:d]]


class SubspaceFit(IterativeFit):
    """One fit of d components in progress. It asks in turn for cores and for a gradient.

    With `keeps_extras` it is the rough fit for a loss curve, which ends after `_PATH_ROUNDS`.
    """

    # Those of the latest round.
    subspace: Subspace
    search: VariableProjection  # on the subspace's cores
    coordinates: np.ndarray  # the best that the search found
    _previous_coordinates: np.ndarray | None  # those of the round before, in this subspace

    def __init__(
        self,
        solver: SubspaceSolver,
        d: int,
        greedy: bool = False,
        start: np.ndarray | None = None,
        keeps_extras: bool = False,
    ) -> None:
        self._solver = solver
        self._d = d
        self._greedy = greedy
        self._keeps_extras = keeps_extras
        if start is None:
            self._first_width = min(d + _EXTRA_COMPONENTS, *solver.passes.space.shape)
            self._directions = solver.directions
        else:
            self._first_width = d
            self._directions = np.hstack([start, solver.directions])

        self._round = 0  # how many subspaces have been solved on
        self._components = start
        self._imputation: Imputation | None = None
        self._relative_loss = 1.0
        self._change: float | None = None  # of the loss, in the latest round
        # Many graphs' cores are mixed: at first at random, and then by the latest loadings.
        self._mix_by: np.ndarray | None = None
        n_graphs = solver.passes.n_graphs
        if n_graphs > max(_MOST_CORES, 4 * d):
            rng = np.random.default_rng(solver.options.seed)
            self._mix_by = rng.standard_normal((n_graphs, 3 * (d + _EXTRA_COMPONENTS)))
        self._request: PassRequest = self._cores_request()

    def finished(self) -> Solution:
        """Run the fit to its end."""
        passes = self._solver.passes
        stop_reason = run_rounds(self, passes)
        loss = SquaredLoss(unit(self.subspace.lifted(self.coordinates)), self._solver.entries)
        forms = self._known_forms()
        if forms is None:
            projection = project(passes, loss)
        else:
            projection = NormalEquations(loss.gram, forms).projection()
        return Solution(loss.components, projection, stop_reason)

    def next_request(self) -> PassRequest:
        return self._request

    def absorb(self, answer: Subspace | GradientTerms | np.ndarray) -> None:
        if isinstance(answer, Subspace):
            self._solve_within(answer)
        elif isinstance(answer, GradientTerms):
            self._follow_gradient(answer)
        else:  # the directions of the worst-fitted graphs
            self._directions = np.hstack([self._directions, answer])
            self._request = self._cores_request()

    def _solve_within(self, subspace: Subspace) -> None:
        """Find the best components in the subspace, and ask for their gradient or stop."""
        solver = self._solver
        self._round += 1
        self.subspace = subspace
        self.search = self._search_on_cores()
        previous = None
        if self._components is not None:
            previous = unit(subspace.coordinates(self._components))
        self.coordinates = solver.passes.step(Minimum, partial(self._minimise, previous)).components
        self._previous_coordinates = previous
        self._change = self._change_from(previous)
        self.stop_reason = self._reason_to_stop(self._change)
        if self.stop_reason is None:
            self._components = unit(subspace.lifted(self.coordinates))
            loss = SquaredLoss(self._components, solver.entries, self.search.ridge)
            self._request = GradientRequest(loss, self._known_forms(), self._greedy)

    def _follow_gradient(self, terms: GradientTerms) -> None:
        """Choose the directions of the next subspace."""
        solver, components = self._solver, self._components
        assert components is not None
        descent = terms.products - solver.entries.products(components, terms.moments, components)
        last_step = self.subspace.step_directions(self._previous_coordinates, self.coordinates)
        self._directions = np.hstack([components, descent, last_step])
        self._imputation = Imputation(components, terms.loadings)
        errors = solver.measures.energy - terms.explained
        self._relative_loss = errors.sum() / solver.total
        if self._mix_by is not None:
            self._mix_by = np.hstack([terms.loadings, self._mix_by])[:, : self._mix_by.shape[1]]

        # The last round with new starts is the last that could take up a rare component.
        is_last_chance = self._round == _EXPLORING_ROUNDS - 1 and (self._greedy or self._has_extras)
        if is_last_chance and not solver.passes.of_pieces:
            self._request = RareDirectionsRequest(components, errors, solver.options.seed)
        else:
            self._request = self._cores_request()

    def _reason_to_stop(self, change: float) -> StopReason | None:
        solver = self._solver
        if self._keeps_extras and self._round == _PATH_ROUNDS:
            return StopReason.OUT_OF_STEPS
        if self._keeps_extras:
            return solver.reason_to_stop(converged=False)
        if self._has_extras:
            return None
        tolerance = solver.tolerance_at(self._relative_loss)
        if not self._greedy:  # a greedy fit is at no optimum of the loss, so it moves more easily
            tolerance *= STEP_TOLERANCE
        return solver.reason_to_stop(self._round >= _EXPLORING_ROUNDS and change <= tolerance)

    @property
    def _has_extras(self) -> bool:
        return self.coordinates.shape[1] > self._d

    def _cores_request(self) -> CoresRequest:
        imputation = self._imputation if self._solver.has_missing_pairs else None
        return CoresRequest(self._directions, self._mix_by, imputation)

    def _known_forms(self) -> np.ndarray | None:
        """(graph, component): the quadratic forms, if the cores tell them."""
        if self.subspace.mix_coefficients is not None or self._solver.has_missing_pairs:
            return None
        return self.subspace.quadratic_forms(self.coordinates)

    def _search_on_cores(self) -> VariableProjection:
        """A search that is as precise as the last round's change calls for."""
        solver, subspace = self._solver, self.subspace
        if solver.entries.omits_loops:
            # A greedy fit has other fitted values at each d, so none can stand in for the loops.
            cores, entries = subspace.without_loops(None if self._greedy else self._imputation)
        else:
            cores, entries = subspace.cores, Entries(subspace.core_space, diagonal=True)
        graphs = FullMatrices(cores / np.sqrt(solver.total), subspace.core_space)

        if solver.centred:
            mean_mix = np.zeros(len(cores))
        elif subspace.mix_coefficients is None:
            mean_mix = np.full(len(cores), 1 / len(cores))
        else:
            mean_mix = subspace.mix_coefficients.mean(axis=0)

        change = self._change
        if change is None:  # the first round can gain at most all that the cores hold
            change = float(np.vdot(graphs.matrices, graphs.matrices))
        finest = STEP_TOLERANCE**2 * solver.tolerance_at(self._relative_loss)
        tolerance = max(finest, _SLACK * min(change, 0.01))
        problem, ridge = SketchProblem(graphs, mean_mix), ridge_for(self._relative_loss)
        return VariableProjection(problem, entries, tolerance, solver.options.seed, ridge)

    def _minimise(self, previous: np.ndarray | None) -> Minimum:
        """The best coordinates on the cores, from the `previous` ones and perhaps new starts."""
        search, d = self.search, self._d
        exploring = self._round <= _EXPLORING_ROUNDS
        if self._greedy:
            return search.greedy(d, self._solver.options.restarts, previous, exploring)

        if previous is None:
            best = self._best_of_new_starts(self._first_width, [])
        elif exploring and previous.shape[1] == self._first_width:
            best = self._best_of_new_starts(self._first_width, [search.joint(previous)])
        else:
            best = search.joint(previous)
        if best.components.shape[1] == d or self._still_needs_extras(previous, best):
            return best
        while best.components.shape[1] > d:
            best = without_weakest(search, best.components)
        return self._best_of_new_starts(d, [best])

    def _best_of_new_starts(self, width: int, rivals: list[Minimum]) -> Minimum:
        """The best of the `rivals` and of fits from a greedy and random starts, after exchanges."""
        search = self.search
        starts = [search.greedy(width).components]
        starts += search.random_starts(width, self._solver.options.restarts)
        return exchanged(search, best_of(rivals + [search.joint(start) for start in starts]))

    def _still_needs_extras(self, previous: np.ndarray | None, best: Minimum) -> bool:
        """Whether it is too soon to tell which d of the components are the strongest."""
        if self._keeps_extras:
            return True
        if self._solver.out_of_passes or self._round >= _LAST_ROUND_WITH_EXTRAS:
            return False
        if previous is None:
            return True
        gain = self.search.evaluate(previous).value - best.value
        ranked = np.sort(importances(self.search, best.components))[::-1]
        weakest_kept, strongest_extra = ranked[self._d - 1], ranked[self._d]
        if weakest_kept - strongest_extra < _ROUNDS_AHEAD * gain:
            return True
        # Unless the gap is wide, they stay for the search in the worst-fitted graphs that follows.
        return self._round == _EXPLORING_ROUNDS - 1 and weakest_kept < 2 * strongest_extra

    def _change_from(self, previous: np.ndarray | None) -> float:
        """How far the loss moved in this round; for a greedy fit, the most that it did at any d."""
        before = 0 if previous is None else self._explained(previous)
        return float(np.abs(self._explained(self.coordinates) - before).max())

    def _explained(self, coordinates: np.ndarray) -> np.ndarray | float:
        if not self._greedy:
            return -self.search.evaluate(coordinates).value
        assert isinstance(self.search.problem, SketchProblem)
        return self.search.problem.curve(self.search.loss_at(coordinates))


def _gradient_terms(loss: SquaredLoss, greedy: bool, block: PreparedBlock) -> GradientTerms:
    """A pass over whole graphs."""
    equations = loss.equations(block)
    loadings, moments = _loadings_and_moments(equations, loss.ridge, greedy)
    products = block.imputed(loss.components, loadings).weighted_products(loss.free, loadings)
    return GradientTerms(loadings, equations.projection().explained, products, moments)


def _weighted_products(vectors: Vectors, block: PreparedBlock, loadings: np.ndarray) -> Sum:
    return Sum(block.weighted_products(vectors, loadings))


def _loadings_and_moments(
    equations: NormalEquations, ridge: float, greedy: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The loadings (graph, k), and their moments Σ_i λ_i λ_iᵀ (k, k).

    If `greedy`, each component is fitted to what least squares on the earlier ones leaves over.
    Column k of the moments is then that of the fit with the components up to k.
    """
    loadings = equations.solve(ridge)
    if not greedy:
        return loadings, loadings.T @ loadings
    gram, targets = equations
    moments = np.zeros_like(gram)
    for k in range(len(gram)):
        earlier = NormalEquations(gram[:k, :k], targets[:, :k]).solve(NO_RIDGE)
        loadings[:, k] = (targets[:, k] - earlier @ gram[k, :k]) / (gram[k, k] + ridge)
        moments[: k + 1, k] = loadings[:, k] @ np.column_stack([earlier, loadings[:, k]])
    return loadings, moments
