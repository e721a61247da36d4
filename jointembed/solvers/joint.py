"""Fitting a Joint Embedding: choose the solver and d, and put the components in order."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.models.least_squares import Entries, SquaredLoss, canonical_components
from jointembed.reduction import Sum
from jointembed.solvers import sample_start
from jointembed.solvers.direct import DirectSolver
from jointembed.solvers.sketch import sketch_suits, sketches_that_fit
from jointembed.solvers.solver import (
    JointSolver,
    Solution,
    SolverOptions,
    normal_equations,
    project,
)
from jointembed.solvers.subspace import SubspaceSolver

# At an elbow, a component lowers the loss this many times as much as every later one. Lower finds
# weaker components, and more often takes noise for one.
_ELBOW_RATIO = 1.25
# Smaller drops in the relative loss are rounding, and count as equal.
_SMALLEST_DROP = 1e-5


class JointFit(NamedTuple):
    solution: Solution
    measures: Measures
    loss_curve: np.ndarray | None  # the relative loss at d = 1, 2, ..., for greedy and auto


def solve(passes: Passes, preparation: Preparation, options: SolverOptions) -> JointFit:
    """Fit the method `joint` or `greedy` by least squares."""
    if options.n_components == "auto":
        d = max(1, min(options.max_components, min(passes.space.shape) // 2))
    else:
        d = options.n_components
    solver = _started_solver(passes, preparation, options, d)

    loss_curve = None
    if options.method == "greedy":
        solution = _greedy(solver, d)
        loss_curve = 1 - solution.projection.curve / solver.total
        if options.n_components == "auto":
            components = solution.components[:, : elbow(loss_curve)]
            projection = project(solver.passes, SquaredLoss(components, solver.entries))
            solution = Solution(components, projection, solution.stop_reason)
    elif options.n_components == "auto":
        solution, loss_curve = _joint_at_elbow(solver, d)
    else:
        solution = solver.joint(d)

    components, change_of_basis = presented(
        solution, solver.entries, sort=options.method == "joint"
    )
    loadings = solution.projection.loadings @ change_of_basis
    projection = solution.projection._replace(loadings=loadings)
    solution = Solution(components, projection, solution.stop_reason)
    return JointFit(solution, solver.measures, loss_curve)


def presented(
    solution: Solution, entries: Entries, sort: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The components as a result shows them: with fixed signs and, if sorted, strongest first.

    Gives those (vertex, d), and the matrix (d, d) that takes the solution's loadings to theirs.
    """
    components, factors = canonical_components(solution.components, entries.space)
    order = np.arange(len(factors))
    if sort:
        squared_norms = entries.gram(components, components).diagonal()
        strengths = squared_norms * ((solution.projection.loadings * factors) ** 2).sum(axis=0)
        order = np.argsort(-strengths, kind="stable")
    return components[:, order], np.diag(factors)[:, order]


def elbow(relative_losses: np.ndarray) -> int:
    """The last component that explains clearly more than every later one, or else the first.

    `relative_losses` are those with 1, 2, ... components. Components that fit only noise explain
    about the same, so the curve is straight from there.
    """
    drops = np.maximum(-np.diff(relative_losses, prepend=1), _SMALLEST_DROP)
    # One later drop alone may be low by chance, so a long enough curve must have two.
    fewest_later = 2 if len(drops) > 3 else 1
    for d in range(len(drops) - fewest_later, 0, -1):
        if drops[d - 1] > _ELBOW_RATIO * drops[d:].max():
            return d
    return 1


def _started_solver(
    passes: Passes, preparation: Preparation, options: SolverOptions, d: int
) -> JointSolver:
    """The solver that suits these graphs, after its first pass. Only a sketch can be debiased."""
    if options.debias and sketches_that_fit(passes, d) == 0:
        raise InputError(
            f"--debias keeps several values for every pair, and {passes.space.n_vertices:,} "
            "vertices are too many for that. Leave it out, or ask for fewer components."
        )
    if options.debias or sketch_suits(passes, d):
        return sample_start.started(passes, preparation, options, d)
    return SubspaceSolver.started(passes, replace(preparation, packed=False), options, d)


def _greedy(solver: JointSolver, d: int) -> Solution:
    if solver.has_missing_pairs:
        direct = DirectSolver(solver.passes, solver.preparation, solver.options, solver.measures)
        return direct.greedy(d)
    return solver.greedy(d)


def _joint_at_elbow(solver: JointSolver, most: int) -> tuple[Solution, np.ndarray]:
    """The joint fit at the elbow, and the relative loss with 1, 2, ..., `most` components."""
    path = solver.path(most)
    losses = [SquaredLoss(components, solver.entries) for components in path]
    if solver.passes.of_pieces:
        all_equations = normal_equations(solver.passes, losses)
        explained = np.array([equations.curve()[-1] for equations in all_equations])
    else:
        explained = solver.passes(partial(_explained, losses)).total
    loss_curve = 1 - explained / solver.total
    d = elbow(loss_curve)
    solution = solver.joint(d, start=path[d - 1])
    loss_curve[d - 1] = solver.relative_loss(solution)
    return solution, loss_curve


def _explained(losses: list[SquaredLoss], block: PreparedBlock) -> Sum:
    return Sum(np.array([loss.equations(block).curve()[-1] for loss in losses]))
