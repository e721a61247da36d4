"""Starting the sketch of many graphs from a fit to a sample of them, which saves two passes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.passes import Passes
from jointembed.graphs.preparation import Preparation
from jointembed.graphs.products import Measures, PreparedBlock
from jointembed.models.least_squares import Entries, SquaredLoss
from jointembed.solvers.selection import least_importance
from jointembed.solvers.sketch import (
    Sketch,
    SketchRequest,
    SketchUpdate,
    unit_column_entry,
    update,
    whitener_for,
)
from jointembed.solvers.sketch_fit import SketchSolver
from jointembed.solvers.solver import Solution, SolverOptions

# A store is read in chunks, so the sample is this many runs of neighbours, evenly spread. More
# runs represent a sorted collection better, and touch more chunks.
_RUNS = 16
# The sample has this share of the graphs, and at least so many for each component. A larger one
# starts nearer to the optimum, and takes longer to fit.
_SHARE = 0.05
_GRAPHS_FOR_A_COMPONENT = 16
# A sample that would need a larger share than this saves too little, and is not taken.
_LARGEST_SHARE = 0.2
# The sample's optimum is not the collection's, so it need not be found more precisely than this.
_TOLERANCE = 1e-3
# By chance, other graphs leave about this share of the loss more than the sample does. Larger
# rejects fewer good samples, and accepts more that lack a component.
_BY_CHANCE = 1e-3
# Whitened coefficients are under 1. Far larger ones could overflow float32 in their mixes.
_LARGEST_COEFFICIENT = 1e4


class SampleFit(NamedTuple):
    """Both are None if the sample could not be fitted."""

    components: np.ndarray | None
    whitener: np.ndarray | None  # for the loadings of the whole collection


class MeasuredUpdate(NamedTuple):
    """The answer to a request that was also the first pass over the graphs."""

    measures: Measures
    update: SketchUpdate


def started(
    passes: Passes, preparation: Preparation, options: SolverOptions, d: int
) -> SketchSolver:
    """As `SketchSolver.started`, but from a sample if there are many graphs and it is like them."""
    sampled = sample(passes.n_graphs, options)
    request = first_request(passes, preparation, options, sampled)
    if request is not None:
        prepared = passes.over(preparation)
        task = partial(_measured_update, request.loss, request.whitener)
        first = prepared.step(MeasuredUpdate, lambda: prepared(task, request.given_coefficients))
        if is_representative(sampled, request.loss, first):
            return solver_after(prepared, preparation, options, request.loss, first)
    return SketchSolver.started(passes, preparation, options, d)


def sample(n_graphs: int, options: SolverOptions, times: int = 1) -> np.ndarray:
    """The ascending positions of a sample, so many `times` the usual size; none if it is no help.

    They do not depend on the chunks.
    """
    d = options.n_components
    if d == "auto" or options.method != "joint" or options.debias:
        return np.empty(0, int)
    size = max(_SHARE * n_graphs, _GRAPHS_FOR_A_COMPONENT * max(d, 10))
    if size > _LARGEST_SHARE * n_graphs:
        return np.empty(0, int)
    run_length = int(times * size / _RUNS)
    run_starts = np.linspace(0, n_graphs - run_length, _RUNS, dtype=int)
    return (run_starts[:, None] + np.arange(run_length)).ravel()


def first_request(
    passes: Passes, preparation: Preparation, options: SolverOptions, sampled: np.ndarray
) -> SketchRequest | None:
    """Fit the `sampled` graphs, if they allow it, and ask for a sketch of all at that fit."""
    if len(sampled) < 2 * _RUNS:  # a run needs two graphs to show what is usual in it
        return None
    n_graphs, d = passes.n_graphs, int(options.n_components)
    rough = options._replace(tolerance=max(options.tolerance, _TOLERANCE), max_passes=None)

    def fit_sample() -> SampleFit:
        try:
            solver = SketchSolver.started(passes.part(sampled), preparation, rough, d)
        except InputError:  # they may all be empty; any other fault will show again in a full pass
            return SampleFit(None, None)
        solution = solver.joint(d)
        # The collection's columns of loadings are longer than the sample's by √(graphs / sampled).
        whitener = whitener_for(solution.projection.loadings) * (len(sampled) / n_graphs) ** 0.5
        return SampleFit(solution.components, whitener)

    components, whitener = passes.step(SampleFit, fit_sample)
    if components is None or whitener is None:
        return None
    loss = SquaredLoss(components, Entries(passes.space, preparation.diagonal))
    # The sketch's last mix is the mean graph, scaled so that its coefficients have length near 1.
    mean_coefficients = np.full((n_graphs, 1), unit_column_entry(n_graphs))
    return SketchRequest(loss, whitener, mean_coefficients)


def is_representative(sampled: np.ndarray, loss: SquaredLoss, first: MeasuredUpdate) -> bool:
    """Whether the first full pass shows that the `sampled` graphs lacked no component.

    One that should be fitted leaves more unexplained in its graphs than the weakest fitted one
    explains. That shows in single graphs, or on average in a stretch of them.
    """
    projection = first.update.projection
    errors = first.measures.energy - projection.explained
    sample_errors = errors[sampled]
    excess_in_graphs = (errors - sample_errors.max()).clip(min=0).sum()
    worst_run = max(run.mean() for run in np.array_split(sample_errors, _RUNS))
    stretches = np.array_split(errors, 2 * _RUNS)
    excess_in_stretches = sum(max(0, (stretch - worst_run).sum()) for stretch in stretches)
    allowed = max(least_importance(loss, projection.loadings) / 2, _BY_CHANCE * errors.sum())
    if max(excess_in_graphs, excess_in_stretches) > allowed:
        return False
    return is_whitened(first.update.coefficients)


def is_whitened(coefficients: np.ndarray) -> bool:
    """They are not if the sample's weights were on another scale than the other graphs'."""
    return bool(np.abs(coefficients).max(initial=0) < _LARGEST_COEFFICIENT)


def solver_after(
    passes: Passes,
    preparation: Preparation,
    options: SolverOptions,
    loss: SquaredLoss,
    first: MeasuredUpdate,
) -> SketchSolver:
    """The solver that goes on from the first full pass, which was made at the sample's `loss`."""
    measures, answer = first
    assert answer.mixes is not None
    sketch = Sketch(
        answer.coefficients,
        answer.mixes,
        set_size=loss.n_components,
        exact=False,
        imputed=bool(measures.missing.any()),
    )
    solution = Solution(loss.components, answer.projection)
    return SketchSolver(passes, preparation, options, measures, sketch, first_solution=solution)


def _measured_update(
    loss: SquaredLoss, whitener: np.ndarray, block: PreparedBlock, given_coefficients: np.ndarray
) -> MeasuredUpdate:
    return MeasuredUpdate(block.measure(), update(loss, whitener, block, given_coefficients))
