"""Starting the sketch of many graphs from a fit to a sample of them, which saves two passes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.models.least_squares import Entries, Objective
from jointembed.solvers.selection import least_worth
from jointembed.solvers.sketch import Request, Sketch, SketchSolver, Update, update, whitener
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
_LARGEST_COEFFICIENT = 1e4


class Guess(NamedTuple):
    """Both are None if the sample could not be fitted."""

    components: np.ndarray | None
    whitener: np.ndarray | None  # for the loadings of the whole collection


class FirstUpdate(NamedTuple):
    measures: Measures
    update: Update


def sample(n_graphs: int, options: Options, times: int = 1) -> np.ndarray:
    """Ascending positions, which do not depend on the chunks; none if a sample is no help."""
    d = options.n_components
    if d == "auto" or options.method != "joint" or options.debias:
        return np.arange(0)
    size = max(_SHARE * n_graphs, _GRAPHS_A_COMPONENT * max(d, 10))
    length = int(times * size / _RUNS) * (size <= _LARGEST_SHARE * n_graphs)
    return (
        np.linspace(0, n_graphs - length, _RUNS, dtype=int)[:, None] + np.arange(length)
    ).ravel()


def started(passes: Passes, preparation: Preparation, options: Options, d: int) -> SketchSolver:
    """As `SketchSolver.started`, but from a sample if there are many graphs and it is like them."""
    sampled = sample(passes.n_graphs, options)
    if request := first_request(passes, preparation, options, sampled):
        passes, task = passes.over(preparation), partial(_first_update, *request[:2])
        first = passes.step(FirstUpdate, partial(passes, task, request.again))
        if solver := resumed(passes, preparation, options, request.objective, first, sampled):
            return solver
    return SketchSolver.started(passes, preparation, options, d)


def first_request(
    passes: Passes, preparation: Preparation, options: Options, sampled: np.ndarray
) -> Request | None:
    """The first full pass, at a fit to the `sampled` graphs if they allow one."""
    if len(sampled) < 2 * _RUNS:
        return None
    m, d = passes.n_graphs, int(options.n_components)
    rough = options._replace(tolerance=max(options.tolerance, _TOLERANCE), max_passes=None)

    def fit() -> Guess:
        try:
            solver = SketchSolver.started(passes.part(sampled), preparation, rough, d)
        except InputError:  # they may all be empty; any other fault will show again in a full pass
            return Guess(None, None)
        components, projection, _ = solver.joint(d)
        return Guess(components, whitener(projection.loadings) * (len(sampled) / m) ** 0.5)

    components, white = passes.step(Guess, fit)
    if components is None or white is None:
        return None
    mean = np.full((m, 1), 0.5 ** round(np.log2(m) / 2))  # exact in float32
    return Request(
        Objective(components, Entries(preparation.diagonal, passes.directed)), white, mean
    )


def resumed(
    passes: Passes,
    preparation: Preparation,
    options: Options,
    objective: Objective,
    first: FirstUpdate,
    sampled: np.ndarray,
) -> SketchSolver | None:
    """From the first full pass; or None if the `sampled` graphs may have lacked a component.

    One that is worth having leaves more unexplained in its graphs than the weakest fitted one
    explains. That shows in single graphs, or on average in a stretch of them.
    """
    measures, new = first
    loadings, explained, _ = new.projection
    left, d = measures.energy - explained, loadings.shape[1]
    in_graphs = (left - left[sampled].max()).clip(min=0).sum()
    usual = max(run.mean() for run in np.array_split(left[sampled], _RUNS))
    in_stretches = sum(max(0, (part - usual).sum()) for part in np.array_split(left, 2 * _RUNS))
    allowed = max(least_worth(objective, loadings) / 2, _BY_CHANCE * left.sum())
    if max(in_graphs, in_stretches) > allowed or not is_whitened(new.matrix):
        return None
    assert new.mixes is not None
    known = Solution(objective.components, new.projection, False)
    sketch = Sketch(new.matrix, new.mixes)
    return SketchSolver(passes, preparation, options, measures, sketch, None, d, False, known)


def is_whitened(matrix: np.ndarray) -> bool:
    """It is not if the sample's weights were on another scale, and float32 may then overflow."""
    return bool(np.abs(matrix).max(initial=0) < _LARGEST_COEFFICIENT)


def _first_update(
    objective: Objective, white: np.ndarray, block: PreparedBlock, again: np.ndarray
) -> FirstUpdate:
    return FirstUpdate(block.measure(), update(objective, white, block, again))
