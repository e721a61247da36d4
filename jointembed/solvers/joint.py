"""Fitting a Joint Embedding: choose the solver and d, and put the components in order."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.models.least_squares import Entries, Objective, standardized
from jointembed.reduction import Sum
from jointembed.solvers import sample_start
from jointembed.solvers.direct import DirectSolver
from jointembed.solvers.solver import Options, Solution, Solver, normal_equations, project
from jointembed.solvers.subspace import SubspaceSolver

# The most matrix entries in a sketch. Sparse collections allow only a small, fixed cost.
DENSE_SKETCH_ENTRIES = 2**27
SPARSE_SKETCH_ENTRIES = 2**23
# A dense sketch takes 16 bytes an entry. A large one should be small beside the collection,
_SMALL_SKETCH_ENTRIES, _BYTES_FOR_AN_ENTRY = 2**25, 64
# unless a subspace would not be much smaller than the graphs.
_VERTICES_FOR_A_COMPONENT = 30
# At an elbow, a component lowers the loss this many times as much as every later one.
_ELBOW_RATIO = 1.25
_ROUNDING = 1e-5


class JointFit(NamedTuple):
    solution: Solution
    measures: Measures
    loss_curve: np.ndarray | None  # the relative loss at d = 1, 2, ..., for greedy and auto


def solve(passes: Passes, preparation: Preparation, options: Options) -> JointFit:
    """Fit the method `joint` or `greedy`."""
    if options.n_components == "auto":
        most = max(1, min(options.max_components, passes.n_vertices // 2))
        solver = _solver(passes, preparation, options, most)
        solution, curve = _at_elbow(solver, most)
    else:
        d, greedy = options.n_components, options.method == "greedy"
        solver = _solver(passes, preparation, options, d)
        solution = _greedy(solver, d) if greedy else solver.joint(d)
        curve = 1 - solution.projection.curve / solver.total if greedy else None
    _, projection, converged = solution
    components, turn = presented(solution, solver.entries, by_strength=options.method == "joint")
    projection = projection._replace(loadings=projection.loadings @ turn)
    return JointFit(Solution(components, projection, converged), solver.measures, curve)


def presented(
    solution: Solution, entries: Entries, by_strength: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The components with fixed signs and in order, and the matrix that takes loadings there."""
    components, factors = standardized(solution.components, entries.directed)
    lengths = entries.gram(components, components).diagonal()
    strengths = lengths * ((solution.projection.loadings * factors) ** 2).sum(axis=0)
    order = np.argsort(-strengths * by_strength, kind="stable")
    return components[:, order], np.diag(factors)[:, order]


def sketch_fits(passes: Passes, d: int, needed: bool = False) -> bool:
    """Whether a sketch is small enough; and unless it is `needed`, whether it is the better way."""
    n = passes.n_vertices
    entries = (3 * d + 1) * n**2
    if passes.sparse:
        return entries <= SPARSE_SKETCH_ENTRIES
    modest = entries <= _SMALL_SKETCH_ENTRIES or entries <= passes.nbytes // _BYTES_FOR_AN_ENTRY
    return entries <= DENSE_SKETCH_ENTRIES and (
        needed or modest or n < _VERTICES_FOR_A_COMPONENT * d
    )


def elbow(relative_losses: np.ndarray) -> int:
    """The last component that explains clearly more than every later one, or else the first.

    Components that fit only noise explain about the same, so the curve is straight from there.
    """
    drops = np.maximum(-np.diff(relative_losses, prepend=1), _ROUNDING)
    # One later drop alone may be low by chance, so the last two cannot be chosen if there are more.
    candidates = range(max(len(drops) - 2, min(len(drops) - 1, 2)))
    sharp = (k + 1 for k in candidates if drops[k] > _ELBOW_RATIO * drops[k + 1 :].max())
    return max(sharp, default=1)


def _solver(passes: Passes, preparation: Preparation, options: Options, d: int) -> Solver:
    """Make the first pass, and give the solver that suits what it found."""
    if not sketch_fits(passes, d, needed=options.debias):
        if options.debias:
            raise InputError(
                f"--debias keeps several values for every pair, and {passes.n_vertices:,} vertices "
                "are too many for that. Leave it out, or ask for fewer components."
            )
        unpacked = replace(preparation, packed=False)
        return SubspaceSolver.started(passes, unpacked, options, d)
    return sample_start.started(passes, preparation, options, d)


def _greedy(solver: Solver, d: int) -> Solution:
    if solver.measures.missing.any():
        started = solver.passes, solver.preparation, solver.options, solver.measures
        return DirectSolver(*started).greedy(d)
    return solver.greedy(d)


def _at_elbow(solver: Solver, most: int) -> tuple[Solution, np.ndarray | None]:
    """The fit at the elbow, and the loss curve."""
    if solver.options.method == "greedy":
        longest = _greedy(solver, most)
        curve = 1 - longest.projection.curve / solver.total
        components = longest.components[:, : elbow(curve)]
        projection = project(solver.passes, Objective(components, solver.entries))
        return Solution(components, projection, longest.converged), curve
    fits = solver.path(most)
    objectives = [Objective(components, solver.entries) for components in fits]
    if solver.passes.split:
        explained = np.array([e.curve()[-1] for e in normal_equations(solver.passes, objectives)])
    else:
        explained = solver.passes(partial(_explained, objectives)).total
    curve = 1 - explained / solver.total
    d = elbow(curve)
    solution = solver.joint(d, start=fits[d - 1])
    curve[d - 1] = 1 - solution.projection.curve[-1] / solver.total
    return solution, curve


def _explained(objectives: list[Objective], block: PreparedBlock) -> Sum:
    return Sum(np.array([objective.equations(block).curve()[-1] for objective in objectives]))
