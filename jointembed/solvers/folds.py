"""Fits that each leave out one fold of many graphs, and share their passes.

A held-out graph's coefficient in every mix of its fold's sketch is 0, and each fit starts from a
sample of other folds. So a fit owes nothing to the graphs that it leaves out.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock, Vectors
from jointembed.models.least_squares import NO_RIDGE, NormalEquations, SquaredLoss
from jointembed.reduction import ByGraph
from jointembed.solvers import sample_start
from jointembed.solvers.sample_start import MeasuredUpdate
from jointembed.solvers.selection import outliers
from jointembed.solvers.sketch import (
    SketchRequest,
    SketchUpdate,
    new_coefficients,
    sketches_that_fit,
)
from jointembed.solvers.sketch_fit import SketchFit, SketchSolver
from jointembed.solvers.solver import Solution, SolverOptions


class FoldFit(NamedTuple):
    solution: Solution  # for the training graphs
    loadings: np.ndarray  # (graph, component): of all graphs


class SharedUpdate(NamedTuple):
    """What one pass finds for several folds."""

    measures: Measures
    forms: ByGraph  # (graph, loss, component): the quadratic forms
    coefficients: ByGraph  # (graph, mix): the new columns of each fold in turn
    mixes: np.ndarray | None  # (mix, pair)


class _FoldStart(NamedTuple):
    sampled: np.ndarray  # the positions of its sample among the fold's training graphs
    request: SketchRequest


class _FoldTask(NamedTuple):
    """What the blocks need to know of one fold's request."""

    fold: int
    loss_index: int  # among the distinct losses of the pass
    whitener: np.ndarray


class _FoldAnswer(NamedTuple):
    """One fold's part of a shared pass."""

    training: MeasuredUpdate  # as if there were only its training graphs
    loadings: np.ndarray  # of all graphs


def can_share(passes: Passes, options: SolverOptions) -> bool:
    """Whether there are enough graphs for a sample, and there is room for several sketches."""
    if len(sample_start.sample(passes.n_graphs, options)) == 0:
        return False
    return sketches_that_fit(passes, int(options.n_components)) > 1


def solve(
    passes: Passes, preparation: Preparation, options: SolverOptions, fold_of_graph: np.ndarray
) -> Iterator[FoldFit | None]:
    """For each fold, the fit without it; or None where that has to be made on its own."""
    starts = _starts(passes, preparation, options, fold_of_graph)
    passes = passes.over(preparation)
    n_folds = fold_of_graph.max() + 1
    n_batches = math.ceil(n_folds / sketches_that_fit(passes, int(options.n_components)))
    for batch in np.array_split(np.arange(n_folds), n_batches):
        # Each batch has the whole allowance of passes.
        last_pass = passes.count + (options.max_passes or SketchSolver.DEFAULT_MAX_PASSES)
        batch_options = options._replace(max_passes=last_pass)
        batch_starts = {fold: starts[fold] for fold in batch if fold in starts}
        fits = _fit_together(passes, preparation, batch_options, fold_of_graph, batch_starts)
        for fold in batch:
            yield fits.get(fold)


def _starts(
    passes: Passes, preparation: Preparation, options: SolverOptions, fold_of_graph: np.ndarray
) -> dict[int, _FoldStart]:
    """Even folds start from a sample of the odd ones, and odd folds from one of the even ones."""
    both_samples = sample_start.sample(len(fold_of_graph), options, times=2)
    starts = {}
    for parity in (0, 1):
        sampled = both_samples[fold_of_graph[both_samples] % 2 != parity]
        request = sample_start.first_request(passes, preparation, options, sampled)
        if request is None:
            continue
        for fold in range(parity, fold_of_graph.max() + 1, 2):
            position_in_training = np.cumsum(fold_of_graph != fold) - 1
            starts[fold] = _FoldStart(position_in_training[sampled], request)
    return starts


def _fit_together(
    passes: Passes,
    preparation: Preparation,
    options: SolverOptions,
    fold_of_graph: np.ndarray,
    starts: dict[int, _FoldStart],
) -> dict[int, FoldFit]:
    """The loop of `run_rounds` for several fits at once. Those that fail are left out."""
    requests = {fold: start.request for fold, start in starts.items()}
    fits: dict[int, SketchFit] = {}
    finished: dict[int, FoldFit] = {}
    while requests:
        next_requests = {}
        for fold, (training, loadings) in _shared_pass(passes, fold_of_graph, requests).items():
            loss = requests[fold].loss
            if fold in fits:
                fits[fold].absorb(training.update)
            elif sample_start.is_representative(starts[fold].sampled, loss, training):
                solver = sample_start.solver_after(passes, preparation, options, loss, training)
                fits[fold] = solver.joint_fit(loss.n_components)
            else:
                continue

            if fits[fold].stop_reason is None:
                next_requests[fold] = fits[fold].next_request()
                continue
            solution = fits.pop(fold).solution
            # Only a fit with passes of its own can look for a component in outlying graphs.
            if len(outliers(loss, solution.projection, training.measures)) == 0:
                finished[fold] = FoldFit(solution, loadings)
        requests = next_requests
    return finished


def _shared_pass(
    passes: Passes, fold_of_graph: np.ndarray, requests: dict[int, SketchRequest]
) -> dict[int, _FoldAnswer]:
    """One pass that answers each fold's request; or none, if these graphs cannot share passes."""
    # Only the first requests have given coefficients, and those are the same mean for all.
    given = next(iter(requests.values())).given_coefficients
    if given.size == 0:
        given = np.empty((len(fold_of_graph), 0))
    # Folds that start from one sample have one loss, whose forms are computed once.
    losses = list(dict.fromkeys(request.loss for request in requests.values()))
    tasks = [
        _FoldTask(fold, losses.index(request.loss), request.whitener)
        for fold, request in requests.items()
    ]
    all_components = Vectors(np.hstack([loss.components for loss in losses]))
    function = partial(_shared_update, losses, all_components, tasks)
    shared = passes.step(SharedUpdate, lambda: passes(function, fold_of_graph, given))
    # Each fit would impute missing pairs in its own way.
    if shared.measures.missing.any() or not sample_start.is_whitened(shared.coefficients):
        return {}

    answers, start = {}, 0
    for task in tasks:
        stop = start + task.whitener.shape[1] + given.shape[1]
        is_training = fold_of_graph != task.fold
        gram, forms = losses[task.loss_index].gram, shared.forms[:, task.loss_index]
        update = SketchUpdate(
            NormalEquations(gram, forms[is_training]).projection(),
            shared.coefficients[is_training, start:stop],
            None if shared.mixes is None or start == stop else shared.mixes[start:stop],
        )
        measures = Measures(*(values[is_training] for values in shared.measures))
        loadings = NormalEquations(gram, forms).solve(NO_RIDGE)
        answers[task.fold] = _FoldAnswer(MeasuredUpdate(measures, update), loadings)
        start = stop
    return answers


def _shared_update(
    losses: list[SquaredLoss],
    all_components: Vectors,
    tasks: list[_FoldTask],
    block: PreparedBlock,
    fold_of_graph: np.ndarray,
    given_coefficients: np.ndarray,
) -> SharedUpdate:
    """A pass: `sketch.update` for every fold, in two wide products."""
    forms = block.quadratic_forms(all_components).reshape(len(fold_of_graph), len(losses), -1)
    columns = []
    for task in tasks:
        loss = losses[task.loss_index]
        loadings = NormalEquations(loss.gram, forms[:, task.loss_index]).solve(loss.ridge)
        of_fold = new_coefficients(loadings, task.whitener, given_coefficients)
        is_held_out = fold_of_graph == task.fold
        columns.append(np.where(is_held_out[:, None], 0, of_fold))
    coefficients = np.hstack(columns)
    measures = block.measure()
    mixes = block.mix(coefficients) if coefficients.size else None
    return SharedUpdate(measures, forms, coefficients, mixes)
