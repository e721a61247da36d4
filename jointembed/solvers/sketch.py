"""Fitting in a few passes: solve on a sketch, then let one pass bring the sketch up to date.

With X the table of graphs × pairs and S a *sketch matrix* of graphs × mixes, the rows of SᵀX are
graphs too. If S is orthonormal, any components explain at most as much of those as of the
collection, and just as much wherever S spans the loadings.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from jointembed import progress
from jointembed.graphs.operators import SingleEdges, SquareMatrices
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, Operator, PreparedBlock, times
from jointembed.models.least_squares import Evaluation, Objective, Projection
from jointembed.reduction import ByGraph, combine
from jointembed.solvers.eigen import Multiply
from jointembed.solvers.lbfgs import OptimizeResult, best_of
from jointembed.solvers.solver import STEP_TOLERANCE, Options, Solution, Solver, require_signal
from jointembed.solvers.variable_projection import VariableProjection, ridge_for

_ROUNDS = 10
# Given a search, the last components and whether to try new starts: better components.
Improve = Callable[[VariableProjection, np.ndarray | None, bool], OptimizeResult]

_SETS_KEPT = 3
# While passes still change much, a precise answer on the sketch is wasted: a solve may stop at
# this share of the last round's change, up to a rough share of the total.
_SLACK = 3e-4
_ROUGH = 1e-5
# A new direction shorter than this would magnify the float32 rounding in its graph.
_SHORTEST_SQUARED = 1e-7


class Correction(NamedTuple):
    graphs: SingleEdges
    signs: np.ndarray  # -1 for those that count against the loss


def correction(objective: Objective, graphs: Operator, pair_squares: np.ndarray) -> Correction:
    """Remove the bias that edge noise causes, as heteroskedastic PCA does.

    With X the table of graphs × pairs, the loss depends on XᵀX, and independent edge noise adds
    only to that matrix's diagonal. Taking the excess off again is the same as counting, for each
    pair, a graph with that one edge against the loss.

    `pair_squares` (pair,) are the collection's, in the units of the sketch's `graphs`.
    """
    diagonal, directed = objective.entries
    pairs = Pairs.all(len(objective.components) // (1 + directed), directed)
    fitted = (np.not_equal(*pairs.ends) | diagonal).astype(float)
    outer = pairs.outer(objective.components) * fitted[:, None]
    loadings, response = objective.loadings(graphs), objective.loadings(SingleEdges(pairs, fitted))
    excess = np.zeros(len(pairs))
    for _ in range(_ROUNDS):  # the loadings' moments are themselves inflated by the noise
        moments = loadings.T @ loadings - (response.T * excess) @ response
        excess = pair_squares - np.einsum("pk,pk->p", outer @ moments, outer)
    return Correction(SingleEdges(pairs, np.sqrt(np.abs(excess))), -np.sign(excess))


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


def first_matrix(n_graphs: int, d: int, seed: int) -> np.ndarray:
    """Random signs and the mean; or, of no more graphs than a sketch holds, each one."""
    if n_graphs <= 4 * d:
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


@dataclass(frozen=True, eq=False)
class SketchProblem:
    """Orthonormal mixes in memory, as a `Problem`. A `correction`'s graphs follow them."""

    graphs: SquareMatrices
    mean_mix: np.ndarray  # the coefficients that give the mean graph; zero if centred
    correction: Correction | None = None

    def __len__(self) -> int:
        return len(self.graphs.squares)

    @property
    def vector_length(self) -> int:
        return self.graphs.squares.shape[1] * (1 + self.graphs.directed)

    def evaluate(self, objective: Objective, fixed: np.ndarray | None = None) -> Evaluation:
        progress.report("fitting the sketch", 0, 0)
        own, rest = (None, None) if fixed is None else (fixed[: len(self)], fixed[len(self) :])
        terms = objective.terms(self.graphs, own)
        if self.correction:
            graphs, signs = self.correction
            terms = combine([terms, objective.terms(graphs, rest, signs)])
        return objective.evaluate(terms)

    def loadings(self, objective: Objective) -> np.ndarray:
        extra = [self.correction.graphs] if self.correction else []
        return np.vstack([objective.loadings(graphs) for graphs in (self.graphs, *extra)])

    def starting_mixes(self, loadings: np.ndarray, gram: np.ndarray) -> list[np.ndarray]:
        """The mean, as in the paper, and the leading principal graph."""
        own = loadings[: len(self)]
        principal = np.linalg.eigh(self._inner_products - own @ gram @ own.T)[1][:, -1]
        return [self.mean_mix, principal] if self.mean_mix.any() else [principal]

    def mixed(self, coefficients: np.ndarray) -> Multiply:
        squares = self.graphs.squares
        graph = np.tensordot(coefficients.astype(squares.dtype), squares, axes=1)
        return lambda vector: times(graph, vector.astype(graph.dtype)).astype(float)

    def leading(self, count: int) -> "SketchProblem":
        """Only the leading principal graphs."""
        axes = np.linalg.eigh(self._inner_products)[1][:, -count:]
        squares = np.tensordot(axes.T, self.graphs.squares, axes=1)
        return SketchProblem(replace(self.graphs, squares=squares), self.mean_mix @ axes)

    @cached_property
    def _inner_products(self) -> np.ndarray:
        flat = self.graphs.squares.reshape(len(self), -1)
        return flat @ flat.T


@dataclass(eq=False)
class SketchSolver(Solver):
    """Its problems are scaled to a total of 1, so that their values are shares of the total."""

    DEFAULT_MAX_PASSES = 60

    sketch: Sketch
    pair_squares: np.ndarray | None  # if debiasing
    width: int  # of the sketch's sets
    exact: bool  # whether the sketch holds every graph

    @classmethod
    def started(
        cls, passes: Passes, preparation: Preparation, options: Options, d: int
    ) -> "SketchSolver":
        """After the first pass, for fits of up to d components."""
        passes, matrix = passes.over(preparation), first_matrix(passes.n_graphs, d, options.seed)
        first = passes.step(FirstPass, partial(passes, partial(first_pass, options.debias), matrix))
        require_signal(first.measures, preparation)
        return cls(passes, preparation, options, *first, d, exact=len(matrix) == len(matrix.T))

    def greedy(self, d: int) -> Solution:
        restarts = self.options.restarts
        return self._alternate(lambda search, *rest: search.greedy(d, restarts, *rest), nested=True)

    def joint(self, d: int, start: np.ndarray | None = None) -> Solution:
        def improve(
            search: VariableProjection, previous: np.ndarray | None, afresh: bool
        ) -> OptimizeResult:
            known = start if previous is None else previous
            starts = [_joint_start(search, d) if known is None else known]
            starts += search.random_starts(d, self.options.restarts if afresh else 0)
            return best_of([search.joint(each) for each in starts])

        return self._alternate(improve, nested=False)

    def path(self, d: int) -> list[np.ndarray]:
        self.greedy(d)  # brings the leading directions into the sketch
        return self._path(self._search(self._problem(), 1.0, 0.0), d, total=1.0)

    def _alternate(self, improve: Improve, nested: bool) -> Solution:
        last: Solution | None = None
        loss, change, rounds = 1.0, 1.0, 0
        while True:
            previous = last.components if last else None
            problem = self._problem(previous)
            search = self._search(problem, loss, 0.0 if self.exact else change)
            afresh = rounds < (1 if self.exact and not self.measures.missing.any() else 2)
            found = self.passes.step(OptimizeResult, partial(improve, search, previous, afresh)).x
            objective = search.objective(found)
            if last:
                change = _change(problem, search.objective(last.components), objective, nested)
                settled = change <= self._tolerance(loss)
                if settled or self.out_of_passes:
                    return last._replace(converged=settled)
            last = Solution(found, self._update(objective, problem), False)
            loss = 1 - last.projection.curve[-1] / self.total
            change, rounds = min(change, loss), rounds + 1

    def _search(self, problem: SketchProblem, loss: float, change: float) -> VariableProjection:
        tolerance = max(STEP_TOLERANCE * self._tolerance(loss), min(_SLACK * change, _ROUGH))
        seed = self.options.seed
        return VariableProjection(problem, self.entries, tolerance, seed, ridge_for(loss))

    def _problem(self, components: np.ndarray | None = None) -> SketchProblem:
        """The sketch made orthonormal. Debiasing needs the last `components`."""
        matrix, mixes = self.sketch
        turn = _orthonormaliser(matrix.T @ matrix, len(mixes) if self.exact else self.width)
        scaled = ((turn.T / np.sqrt(self.total)) @ mixes).astype(np.float32)
        graphs = SquareMatrices.of_mixes(scaled, self.passes.n_vertices, self.passes.directed)
        mean_mix = matrix.mean(axis=0) @ turn * (self.preparation.mean is None)
        if components is None or self.pair_squares is None:
            return SketchProblem(graphs, mean_mix)
        objective = Objective(components, self.entries)
        noise = correction(objective, graphs, self.pair_squares / self.total)
        return SketchProblem(graphs, mean_mix, noise)

    def _update(self, objective: Objective, problem: SketchProblem) -> Projection:
        """One pass, which gives the objective's loadings and adds their span to the sketch."""
        (matrix, mixes), d = self.sketch, objective.components.shape[1]
        kept, whitener = np.arange(len(mixes)), np.empty((d, 0))
        if not self.exact:
            kept = np.append(kept[:-1][: (_SETS_KEPT - 1) * d], kept[-1])
            whitener = _whitener(objective.loadings(problem.graphs)) / np.sqrt(self.total)
        # Missing pairs are imputed from the model, so with those the older mixes are made again.
        again, kept = (kept, kept[:0]) if self.measures.missing.any() else (kept[:0], kept)
        one_pass = partial(self.passes, partial(update, objective, whitener), matrix[:, again])
        new = self.passes.step(Update, one_pass)
        if new.mixes is not None:
            matrix = np.hstack([new.matrix, matrix[:, kept]])
            self.sketch, self.width = Sketch(matrix, np.vstack([new.mixes, mixes[kept]])), d
        return new.projection


def _joint_start(search: VariableProjection, d: int) -> np.ndarray:
    """A greedy fit. Of many mixes, the leading few take it most of the way for less."""
    assert isinstance(search.problem, SketchProblem)
    if len(search.problem) <= 2 * d:
        return replace(search, tolerance=max(search.tolerance, _ROUGH)).greedy(d).x
    few = replace(search, problem=search.problem.leading(d + 1))
    return few.joint(_joint_start(few, d)).x


def _change(problem: SketchProblem, old: Objective, new: Objective, nested: bool) -> float:
    """How much the loss fell; for nested fits, the most that it moved at any d."""
    if not nested:
        return problem.evaluate(old).value - problem.evaluate(new).value
    before, after = (each.equations(problem.graphs).curve() for each in (old, new))
    return float(np.abs(after - before).max())


def _whitener(loadings: np.ndarray) -> np.ndarray:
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
