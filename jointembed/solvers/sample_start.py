"""Starting the sketch of many graphs from a fit to a sample of them, which saves two passes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.models.least_squares import NO_RIDGE, Entries, Objective
from jointembed.solvers.sketch import Sketch, SketchSolver, Update, update, whitener
from jointembed.solvers.solver import Options, Solution

# A store is read in chunks, so the sample is this many runs of neighbours, evenly spread.
_RUNS = 16
_SHARE = 0.05
_GRAPHS_A_COMPONENT = 16
_LARGEST_SHARE = 0.2
# The sample's optimum is not the collection's, so it need not be found precisely.
_TOLERANCE = 1e-3
# Graphs outside the sample leave about this share of the loss more than it does, by chance.
_BY_CHANCE = 1e-3


class Guess(NamedTuple):
    """Both are None if the sample could not be fitted."""

    components: np.ndarray | None
    whitener: np.ndarray | None  # for the loadings of the whole collection


class FirstUpdate(NamedTuple):
    measures: Measures
    update: Update


def sample_runs(n_graphs: int, options: Options) -> list[tuple[int, int]]:
    """Each run's (start, stop), which do not depend on the chunks; none if a sample is no help."""
    if options.n_components == "auto" or options.method != "joint" or options.debias:
        return []
    size = max(_SHARE * n_graphs, _GRAPHS_A_COMPONENT * max(options.n_components, 10))
    if size > _LARGEST_SHARE * n_graphs:
        return []
    length = int(size / _RUNS)
    return [
        (at, at + length) for at in np.linspace(0, n_graphs - length, _RUNS, dtype=int).tolist()
    ]


def started(passes: Passes, preparation: Preparation, options: Options, d: int) -> SketchSolver:
    """As `SketchSolver.started`, but from a sample if there are many graphs and it is like them."""
    m, runs = passes.n_graphs, sample_runs(passes.n_graphs, options)
    if runs:
        guess = passes.step(Guess, partial(fit_sample, passes, runs, preparation, options, d))
    if runs and guess.components is not None:
        passes = passes.over(preparation)
        objective = Objective(guess.components, Entries(preparation.diagonal, passes.directed))
        task = partial(_first_update, objective, guess.whitener)
        measures, new = passes.step(FirstUpdate, partial(passes, task, mean_column(m)))
        sampled = np.concatenate([np.arange(*run) for run in runs])
        if solver := resumed(passes, preparation, options, objective, measures, new, sampled):
            return solver
    return SketchSolver.started(passes, preparation, options, d)


def fit_sample(
    passes: Passes, runs: list[tuple[int, int]], preparation: Preparation, options: Options, d: int
) -> Guess:
    rough = options._replace(tolerance=max(options.tolerance, _TOLERANCE), max_passes=None)
    try:
        solver = SketchSolver.started(passes.part(runs), preparation, rough, d)
    except InputError:  # its graphs may be empty; any other fault will show again in a full pass
        return Guess(None, None)
    components, projection, _ = solver.joint(d)
    share = len(projection.loadings) / passes.n_graphs
    return Guess(components, whitener(projection.loadings) * share**0.5)


def mean_column(n_graphs: int) -> np.ndarray:
    """(graph, 1): of about unit length, and exact in float32."""
    return np.full((n_graphs, 1), 0.5 ** round(np.log2(n_graphs) / 2))


def resumed(
    passes: Passes,
    preparation: Preparation,
    options: Options,
    objective: Objective,
    measures: Measures,
    new: Update,
    sampled: np.ndarray,
) -> SketchSolver | None:
    """From the first full pass; or None if the `sampled` graphs may have lacked a component.

    One that is worth having leaves more unexplained in its graphs than the weakest fitted one
    explains. That shows in single graphs, or on average in a stretch of them.
    """
    loadings, explained, _ = new.projection
    left, d = measures.energy - explained, loadings.shape[1]
    in_graphs = (left - left[sampled].max()).clip(min=0).sum()
    usual = max(run.mean() for run in np.array_split(left[sampled], _RUNS))
    in_stretches = sum(max(0, (part - usual).sum()) for part in np.array_split(left, 2 * _RUNS))
    inflation = np.linalg.inv(objective.gram + NO_RIDGE * np.eye(d)).diagonal()
    weakest = ((loadings**2).sum(axis=0) / inflation).min()
    if max(in_graphs, in_stretches) > max(weakest / 2, _BY_CHANCE * left.sum()):
        return None
    assert new.mixes is not None
    known = Solution(objective.components, new.projection, False)
    sketch = Sketch(new.matrix, new.mixes)
    return SketchSolver(passes, preparation, options, measures, sketch, None, d, False, known)


def _first_update(
    objective: Objective, white: np.ndarray, block: PreparedBlock, again: np.ndarray
) -> FirstUpdate:
    return FirstUpdate(block.measure(), update(objective, white, block, again))
