"""Fitting large graphs in a few passes: solve within a subspace of the vertices, then move it.

A round has two passes. One gives the graphs' cores, on which the driver solves, and the other the
gradient. The next subspace spans the components, their gradient and their last step, as in LOBPCG.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from jointembed.graphs.operators import FullMatrices
from jointembed.graphs.pairs import sides
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import PreparedBlock, Vectors
from jointembed.graphs.space import square_space
from jointembed.models.least_squares import NO_RIDGE, NormalEquations, Objective, unit
from jointembed.reduction import ByGraph, Sum
from jointembed.solvers.cores import Fitted, Subspace
from jointembed.solvers.lbfgs import OptimizeResult, best_of
from jointembed.solvers.selection import exchanged, without_weakest, worth_of
from jointembed.solvers.sketch_problem import SketchProblem
from jointembed.solvers.solver import (
    STEP_TOLERANCE,
    Options,
    Solution,
    Solver,
    normal_equations,
    project,
)
from jointembed.solvers.spectral_start import Start, further_directions, spectral_start
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

# The first rounds try new starts, and fit spare components, of which the best are then kept.
_FRESH_ROUNDS, _SPARE = 3, 5
# Spares stay while so many more rounds like the last could change which those are, up to a limit.
_ROUNDS_AHEAD, _MOST_SPARE_ROUNDS = 3, 5
_PATH_ROUNDS = 7  # in which components that fit only noise come to explain about the same
# The cores of more graphs than this, and than a sketch holds, are mixed as in a sketch.
_MOST_CORES = 128
# While rounds still change much, a solve may stop at this share of the last change.
_SLACK = 1e-3

# Given a search, the last coordinates and the number of rounds so far: better coordinates.
Improve = Callable[[VariableProjection, np.ndarray | None, int], OptimizeResult]


class Gradient(NamedTuple):
    """Its terms that add up over graphs."""

    loadings: ByGraph
    explained: ByGraph
    products: np.ndarray  # (vertex, component): Σ_i λ_ik A_i h_k
    moments: np.ndarray  # (component, component): they give the model's part of those


class Round(NamedTuple):
    number: int  # from 1
    subspace: Subspace
    search: VariableProjection  # on its cores
    coordinates: np.ndarray  # the best that it found
    settled: bool


def gradient(objective: Objective, nested: bool, block: PreparedBlock) -> Gradient:
    """A pass over whole graphs."""
    loadings, explained, moments = _loadings(objective.equations(block), objective.ridge, nested)
    filled = block.imputed(objective.components, loadings)
    products = filled.weighted_products(objective.free, loadings)
    return Gradient(loadings, explained, products, moments)


@dataclass(eq=False)
class SubspaceSolver(Solver):
    """Its problems are scaled to a total of 1, so that their values are shares of the total."""

    DEFAULT_MAX_PASSES = 500

    directions: np.ndarray  # (vertex, k): the first subspace spans these

    @classmethod
    def started(
        cls, passes: Passes, preparation: Preparation, options: Options, d: int
    ) -> "SubspaceSolver":
        """After the first passes, for fits of up to d components."""
        passes = (passes.in_pieces() if preparation.edgewise else passes).over(preparation)
        start = partial(spectral_start, passes, preparation, options, d + _SPARE + 1)
        return cls(passes, preparation, options, *passes.step(Start, start))

    def greedy(self, d: int) -> Solution:
        def improve(
            search: VariableProjection, known: np.ndarray | None, done: int
        ) -> OptimizeResult:
            return search.greedy(d, self.options.restarts, known, done < _FRESH_ROUNDS)

        return self._solution(self._rounds(improve, d, nested=True))

    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        width = d if start is not None else min(d + _SPARE, self.passes.n_vertices)
        return self._solution(self._rounds(partial(self._improve, d, width), d, start=start))

    def path(self, d: int) -> list[np.ndarray]:
        """Each is started from the one after. Upwards, noise would give the curve false elbows."""
        width = min(d + _SPARE, self.passes.n_vertices)
        rounds = self._rounds(partial(self._improve, width, width), d)
        last = next(rounds)
        while not self.out_of_passes and last.number < _PATH_ROUNDS:
            last = next(rounds, last._replace(number=_PATH_ROUNDS))
        self.directions, fits = last.subspace.lifted(last.coordinates), [last.coordinates]
        for _ in range(width - 1):
            fewer = partial(without_weakest, last.search, fits[0])
            fits.insert(0, self.passes.step(OptimizeResult, fewer).x)
        return [unit(last.subspace.lifted(coordinates)) for coordinates in fits[:d]]

    def _improve(
        self, d: int, width: int, search: VariableProjection, known: np.ndarray | None, done: int
    ) -> OptimizeResult:
        """A joint fit of `width` components, or of d once it is clear which are the best."""
        starts, restarts = [] if known is None else [known], self.options.restarts
        fresh = done < _FRESH_ROUNDS and (known is None or known.shape[1] == width)
        if fresh:
            starts += [search.greedy(width).x, *search.random_starts(width, restarts)]
        best = best_of([search.joint(each) for each in starts])
        best = exchanged(search, best) if fresh else best
        if best.x.shape[1] == d:
            return best
        if not self.out_of_passes and done < _MOST_SPARE_ROUNDS:
            if known is None:
                return best
            change = search.problem.evaluate(search.objective(known)).value - best.value
            weakest, spare = np.sort(worth_of(search, best.x))[::-1][d - 1 : d + 1]
            if weakest - spare < _ROUNDS_AHEAD * change or (done == 1 and weakest < 2 * spare):
                return best
        while best.x.shape[1] > d:
            best = without_weakest(search, best.x)
        starts = [search.greedy(d).x, *search.random_starts(d, restarts)]
        return exchanged(search, best_of([best, *map(search.joint, starts)]))

    def _rounds(
        self, improve: Improve, d: int, nested: bool = False, start: np.ndarray | None = None
    ) -> Iterator[Round]:
        """Until the fit has d components, and has settled or is out of passes."""
        directions = self.directions if start is None else np.hstack([start, self.directions])
        components, fitted, loss, change = start, None, 1.0, None
        recent = self._first_mixes(d)
        for done in count():
            find_cores = partial(self._subspace, directions, recent, fitted)
            subspace = self.passes.step(Subspace, find_cores)
            # Nested fits differ in their fitted values, so none can stand in for the self-loops.
            search = self._search(subspace, None if nested else fitted, loss, change)
            known = None if components is None else unit(subspace.coordinates(components))
            found = self.passes.step(OptimizeResult, partial(improve, search, known, done)).x
            change = _change(search, known, found, nested)
            complete = found.shape[1] == d
            # A nested fit is not at an optimum of all its components, so it moves more easily.
            tolerance = self._tolerance(loss) * (1 if nested else STEP_TOLERANCE)
            settled = done >= _FRESH_ROUNDS - 1 and change <= tolerance
            yield Round(done + 1, subspace, search, found, settled and complete)
            if complete and (settled or self.out_of_passes):
                return
            components = unit(subspace.lifted(found))
            objective = Objective(components, self.entries, search.ridge)
            forms = self._forms(subspace, found)
            terms = self.passes.step(Gradient, partial(self._gradient, objective, forms, nested))
            slope = terms.products - self.entries.products(components, terms.moments, components)
            directions = np.hstack([components, slope, _last_step(subspace, known, found)])
            errors = self.measures.energy - terms.explained
            fitted, loss = Fitted(components, terms.loadings), errors.sum() / self.total
            if done == _FRESH_ROUNDS - 2 and (nested or not complete) and not self.passes.split:
                look = partial(further_directions, self.passes, components, errors, search.seed)
                directions = np.hstack([directions, self.passes.step(Sum, look).total])
            if recent is not None:
                recent = np.hstack([terms.loadings, recent])[:, : recent.shape[1]]

    def _first_mixes(self, d: int) -> np.ndarray | None:
        """(graph, mix): random ones, which loadings replace. None if every core can be kept."""
        if (m := self.passes.n_graphs) <= max(_MOST_CORES, 4 * d):
            return None
        return np.random.default_rng(self.options.seed).standard_normal((m, 3 * (d + _SPARE)))

    def _subspace(
        self, directions: np.ndarray, mixes: np.ndarray | None, fitted: Fitted | None
    ) -> Subspace:
        if mixes is not None:
            mixes = np.linalg.qr(np.column_stack([np.ones(len(mixes)), mixes]))[0]
        impute = fitted if self.measures.missing.any() else None
        return Subspace.spanning(directions, self.passes, mixes, impute)

    def _search(
        self, subspace: Subspace, fitted: Fitted | None, loss: float, change: float | None
    ) -> VariableProjection:
        """At this relative loss, and as precise as the last round's `change` calls for."""
        cores, entries = subspace.cores, self.entries
        if not entries.diagonal:
            cores, entries = subspace.without_diagonal(fitted)
        graphs = FullMatrices(
            cores / np.sqrt(self.total), square_space(cores.shape[1], entries.directed)
        )
        mixes = np.eye(len(cores)) if subspace.matrix is None else subspace.matrix
        problem = SketchProblem(graphs, mixes.mean(axis=0) * (self.preparation.mean is None))
        if change is None:
            change = float(np.vdot(graphs.matrices, graphs.matrices))
        tolerance = max(STEP_TOLERANCE**2 * self._tolerance(loss), _SLACK * min(change, 0.01))
        return VariableProjection(problem, entries, tolerance, self.options.seed, ridge_for(loss))

    def _forms(self, subspace: Subspace, coordinates: np.ndarray) -> np.ndarray | None:
        """(graph, component): the quadratic forms, if the cores tell them."""
        if subspace.matrix is not None or self.measures.missing.any():
            return None
        return subspace.quadratic_forms(coordinates)

    def _gradient(self, objective: Objective, forms: np.ndarray | None, nested: bool) -> Gradient:
        if forms is not None:
            equations = NormalEquations(objective.gram, forms)
        elif self.passes.split:
            (equations,) = normal_equations(self.passes, [objective])
        else:
            return self.passes(partial(gradient, objective, nested))
        loadings, explained, moments = _loadings(equations, objective.ridge, nested)
        products = self.passes(partial(_products, objective.free), loadings).total
        return Gradient(loadings, explained, products, moments)

    def _solution(self, rounds: Iterator[Round]) -> Solution:
        (last,) = deque(rounds, maxlen=1)
        components = unit(last.subspace.lifted(last.coordinates))
        objective = Objective(components, self.entries)
        if (forms := self._forms(last.subspace, last.coordinates)) is None:
            return Solution(components, project(self.passes, objective), last.settled)
        projection = NormalEquations(objective.gram, forms).projection()
        return Solution(components, projection, last.settled)


def _products(vectors: Vectors, block: PreparedBlock, loadings: np.ndarray) -> Sum:
    return Sum(block.weighted_products(vectors, loadings))


def _loadings(
    equations: NormalEquations, ridge: float, nested: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The loadings, explained sum of squares and moments of a `Gradient`.

    If `nested`, each component is fitted to what least squares on the earlier ones leaves over.
    """
    loadings, explained = equations.solve(ridge), equations.projection().explained
    if not nested:
        return loadings, explained, loadings.T @ loadings
    (gram, targets), moments = equations, np.zeros_like(equations.gram)
    for k in range(len(gram)):
        fixed = NormalEquations(gram[:k, :k], targets[:, :k]).solve(NO_RIDGE)
        loadings[:, k] = (targets[:, k] - fixed @ gram[k, :k]) / (gram[k, k] + ridge)
        moments[: k + 1, k] = loadings[:, k] @ np.column_stack([fixed, loadings[:, k]])
    return loadings, explained, moments


def _change(
    search: VariableProjection, old: np.ndarray | None, new: np.ndarray, nested: bool
) -> float:
    """How far the loss moved; for nested fits, the most that it did at any d."""

    def explained(coordinates: np.ndarray) -> np.ndarray | float:
        objective, problem = search.objective(coordinates), search.problem
        assert isinstance(problem, SketchProblem)
        if nested:
            return objective.equations(problem.graphs).curve()
        return -problem.evaluate(objective).value

    return float(np.abs(explained(new) - (0 if old is None else explained(old))).max())


def _last_step(subspace: Subspace, old: np.ndarray | None, new: np.ndarray) -> np.ndarray:
    """(vertex, k): the directions in which the old components differ from the new ones."""
    k = new.shape[1]
    both = sides(new if old is None else np.hstack([new, old]), subspace.directed)
    return subspace.lifted(np.vstack([*np.linalg.qr(both)[0][:, :, k : 2 * k]]))
