"""Fits that each leave out one fold of many graphs, and share their passes.

A held-out graph's coefficient in every mix of its fold's sketch is 0, and each fit starts from a
sample of other folds. So a fit owes nothing to the graphs that it leaves out.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock, Vectors
from jointembed.models.least_squares import NO_RIDGE, NormalEquations, Objective
from jointembed.reduction import ByGraph
from jointembed.solvers import sample_start
from jointembed.solvers.sample_start import FirstUpdate
from jointembed.solvers.selection import outliers
from jointembed.solvers.sketch import Request, Rounds, SketchSolver, Update
from jointembed.solvers.solver import Options, Solution

# The most matrix entries in the sketches that share a pass.
_SHARED_ENTRIES = 2**27


class FoldFit(NamedTuple):
    solution: Solution  # for the training graphs
    loadings: np.ndarray  # (graph, component): of all graphs


class SharedUpdate(NamedTuple):
    measures: Measures
    forms: ByGraph  # (graph, objective, component)
    matrix: ByGraph  # the new columns of each fit in turn
    mixes: np.ndarray | None


class _Answer(NamedTuple):
    """One fit's part of a shared pass."""

    own: FirstUpdate  # of the training graphs
    loadings: np.ndarray  # of all graphs


def can_share(passes: Passes, options: Options) -> bool:
    return len(sample_start.sample(passes.n_graphs, options)) > 0 and _together(passes, options) > 1


def _together(passes: Passes, options: Options) -> int:
    """How many fits can share a pass."""
    most = _SHARED_ENTRIES // (16 if passes.sparse else 1)
    return most // ((3 * int(options.n_components) + 1) * passes.n_vertices**2)


def solve(
    passes: Passes, preparation: Preparation, options: Options, folds: np.ndarray
) -> Iterator[FoldFit | None]:
    """For each fold, the fit without it; or None where that has to be made on its own."""
    n_folds, sampled = folds.max() + 1, sample_start.sample(len(folds), options, times=2)
    # Even folds start from a sample of the odd ones, and odd folds from one of the even ones.
    samples = [sampled[folds[sampled] % 2 != parity] for parity in (0, 1)]
    starts = [sample_start.first_request(passes, preparation, options, each) for each in samples]
    passes = passes.over(preparation)
    for batch in np.array_split(np.arange(n_folds), -(-n_folds // _together(passes, options))):
        most = passes.count + (options.max_passes or SketchSolver.DEFAULT_MAX_PASSES)
        resumed = partial(
            sample_start.resumed, passes, preparation, options._replace(max_passes=most)
        )
        asked = {fold: start for fold in batch if (start := starts[fold % 2])}
        running: dict[int, Rounds] = {}
        found: dict[int, FoldFit] = {}
        while asked:
            answers, answered, asked = _shared_pass(passes, folds, asked), asked, {}
            for fold, (own, loadings) in answers:
                objective = answered[fold].objective
                if fold in running:
                    reply = running[fold].send(own.update)
                elif solver := resumed(
                    objective, own, np.cumsum(folds != fold)[samples[fold % 2]] - 1
                ):
                    running[fold] = solver.joint_rounds(len(objective.gram))
                    reply = next(running[fold])
                else:
                    continue
                if isinstance(reply, Request):
                    asked[fold] = reply
                elif not len(outliers(objective, reply.projection, own.measures)):
                    found[fold] = FoldFit(reply, loadings)
        yield from map(found.get, batch)


def _shared_pass(
    passes: Passes, folds: np.ndarray, asked: dict[int, Request]
) -> list[tuple[int, _Answer]]:
    # Only the first requests mix anything again, and that is the same mean for all.
    again = next(iter(asked.values())).again
    again = again if again.size else np.empty((len(folds), 0))
    distinct = list(dict.fromkeys(each.objective for each in asked.values()))
    fits = {fold: (distinct.index(each.objective), each.whitener) for fold, each in asked.items()}
    vectors = Vectors(np.hstack([objective.components for objective in distinct]))
    task = partial(_update, distinct, vectors, fits)
    measures, forms, matrix, mixes = passes.step(SharedUpdate, partial(passes, task, folds, again))
    # Each fit would impute missing pairs in its own way.
    if measures.missing.any() or not sample_start.is_whitened(matrix):
        return []
    answers, end = [], 0
    for fold, (at, white) in fits.items():
        training, start, end = folds != fold, end, end + white.shape[1] + again.shape[1]
        own = NormalEquations(distinct[at].gram, forms[training, at]).projection()
        loadings = NormalEquations(distinct[at].gram, forms[:, at]).solve(NO_RIDGE)
        own_mixes = None if mixes is None or start == end else mixes[start:end]
        new = Update(own, matrix[training, start:end], own_mixes)
        first = FirstUpdate(Measures(*(each[training] for each in measures)), new)
        answers.append((fold, _Answer(first, loadings)))
    return answers


def _update(
    objectives: list[Objective],
    vectors: Vectors,
    fits: dict[int, tuple[int, np.ndarray]],
    block: PreparedBlock,
    folds: np.ndarray,
    again: np.ndarray,
) -> SharedUpdate:
    """A pass: `sketch.update` in two wide products, for each fold's objective and whitener."""
    forms = block.quadratic_forms(vectors).reshape(len(folds), len(objectives), -1)
    columns = []
    for fold, (at, white) in fits.items():
        loadings = NormalEquations(objectives[at].gram, forms[:, at]).solve(objectives[at].ridge)
        own = np.hstack([(loadings @ white).astype(np.float32), again], dtype=float)
        columns.append(np.where(folds[:, None] == fold, 0, own))
    matrix = np.hstack(columns)
    return SharedUpdate(block.measure(), forms, matrix, block.mix(matrix) if matrix.size else None)
