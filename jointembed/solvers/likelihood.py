"""Fitting the Bernoulli and Poisson models. Each step of the optimiser is a pass.

A round is some steps of L-BFGS. Between rounds the curvature and the priors are renewed, and a
checkpoint is saved.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.observations import Observations, Observer, Totals
from jointembed.graphs.passes import Arrays, Passes
from jointembed.models.bernoulli import BernoulliObjective
from jointembed.models.likelihood import (
    FIRST_ROUNDS,
    descend,
    flattened,
    likelihood_terms,
    unflattened,
)
from jointembed.models.poisson import PoissonObjective
from jointembed.models.predictor import Family, LikelihoodTerms, Predictor
from jointembed.solvers.rounds import IterativeFit, StopReason, run_rounds
from jointembed.solvers.solver import SolverOptions

# The limit if the user sets none. More lets hard fits converge, and hopeless ones run longer.
DEFAULT_MAX_PASSES = 2000
# Longer rounds keep more of L-BFGS's history, and let the curvature and the priors go stale.
_STEPS_IN_ROUND = 20
# Besides its steps, the last round leaves passes for the curvature, a line search and the loadings.
_RESERVED_PASSES = 4
# The driver holds about 40 copies of the parameters, most of them as L-BFGS's history. So this
# limit stands for some 10 GB.
MOST_PARAMETERS = 2**25

LikelihoodObjective = BernoulliObjective | PoissonObjective


class LikelihoodSolution(NamedTuple):
    objective: LikelihoodObjective  # with the priors as they were last estimated
    parameters: Arrays
    value: float
    stop_reason: StopReason


def totals(passes: Passes, observer: Observer) -> Totals:
    """The first step of a fit, which is a pass over the stored blocks."""
    stored = passes.over(None, keep=False)
    sums = passes.step(Totals, lambda: stored(observer.totals))
    if not sums.edges.any():
        raise InputError("Every graph is empty, so there is nothing to embed.")
    return sums


def solve(
    passes: Passes, totals: Totals, observer: Observer, options: SolverOptions, vertex_effects: bool
) -> LikelihoodSolution:
    """From passes over the `observer`'s blocks: the best fit of 1 + `options.restarts` starts."""
    d, space = int(options.n_components), passes.space
    n_parameters = (space.vector_length + passes.n_graphs) * d
    if vertex_effects:
        n_parameters += passes.n_graphs * space.vector_length
    if n_parameters > MOST_PARAMETERS:
        raise InputError(
            f"This model would have over {MOST_PARAMETERS:,} parameters. Ask for fewer "
            "components, or choose fewer graphs with --where."
        )

    terms = partial(_terms, passes)
    objective: LikelihoodObjective
    if observer.binary:
        objective = BernoulliObjective.of(terms, totals, space, observer.sampled, vertex_effects)
    else:
        objective = PoissonObjective.of(terms, totals, space, has_non_edges=not passes.sparse, d=d)

    def fit_from_random_start(number: int) -> LikelihoodSolution:
        rng = np.random.default_rng([options.seed, number])
        fit = LikelihoodFit(objective, objective.start(d, rng), passes, options)
        stop_reason = run_rounds(fit, passes)
        return LikelihoodSolution(fit.objective, fit.parameters, fit.value, stop_reason)

    solutions = (fit_from_random_start(number) for number in range(1 + options.restarts))
    return min(solutions, key=lambda solution: solution.value)


class DescentAnswer(NamedTuple):
    """What a round ends with, as plain arrays that a checkpoint can hold."""

    parameters: np.ndarray  # all of them, end to end
    precisions: np.ndarray  # of the priors
    value: float
    decrease: float


class DescentRequest(NamedTuple):
    """The passes of one round, which the objective makes each time that it is evaluated."""

    objective: LikelihoodObjective
    start: Arrays
    steps: int
    rounds_done: int

    def answer(self, passes: Passes) -> DescentAnswer:
        return passes.step(DescentAnswer, self._compute)

    def _compute(self) -> DescentAnswer:
        objective, curvature = self.objective.for_round(self.start, self.rounds_done)
        descent = descend(objective, self.start, curvature, self.steps)
        parameters = flattened(descent.parameters, self.start)
        precisions = np.array(list(objective.precisions.values()))
        return DescentAnswer(parameters, precisions, descent.value, descent.decrease)


class LikelihoodFit(IterativeFit):
    """The fit from one start, which has the whole allowance of passes."""

    def __init__(
        self, objective: LikelihoodObjective, start: Arrays, passes: Passes, options: SolverOptions
    ) -> None:
        self.objective = objective
        self.parameters = start
        self.value = np.inf
        self._passes = passes
        self._options = options
        self._last_pass = passes.count + (options.max_passes or DEFAULT_MAX_PASSES)
        self._rounds_done = 0
        self._is_cut_short = False  # whether too few passes were left for a whole round

    def next_request(self) -> DescentRequest:
        passes_left = self._last_pass - self._passes.count - _RESERVED_PASSES
        steps = min(_STEPS_IN_ROUND, max(passes_left, 1))
        self._is_cut_short = steps < _STEPS_IN_ROUND
        return DescentRequest(self.objective, self.parameters, steps, self._rounds_done)

    def absorb(self, answer: DescentAnswer) -> None:
        self._rounds_done += 1
        self.value = answer.value
        self.parameters = unflattened(answer.parameters, like=self.parameters)
        precisions = dict(zip(self.objective.precisions, answer.precisions, strict=True))
        self.objective = replace(self.objective, precisions=precisions)
        if self._rounds_done == FIRST_ROUNDS or self._is_cut_short:
            d = int(self._options.n_components)
            self.parameters = self.objective.pruned(self.parameters, d)

        tolerance = self._options.tolerance * _STEPS_IN_ROUND * answer.value
        if self._is_cut_short:
            self.stop_reason = StopReason.OUT_OF_PASSES
        elif self._rounds_done > FIRST_ROUNDS and answer.decrease <= tolerance:
            self.stop_reason = StopReason.CONVERGED


def _terms(passes: Passes, family: Family, predictor: Predictor, squared: bool) -> LikelihoodTerms:
    """One pass of `likelihood_terms`. A block is sent only its own graphs' parameters."""
    function = partial(_block_terms, family, squared, predictor.vectors, predictor.pair_intercepts)
    # A predictor with vertex effects has intercepts too, so only the last ones can be absent.
    by_graph = predictor.loadings, predictor.intercepts, predictor.vertex_effects
    return passes(function, *(array for array in by_graph if array is not None))


def _block_terms(
    family: Family,
    squared: bool,
    vectors: np.ndarray,
    pair_intercepts: np.ndarray | None,
    block: Observations,
    loadings: np.ndarray,
    intercepts: np.ndarray | None = None,
    vertex_effects: np.ndarray | None = None,
) -> LikelihoodTerms:
    """One block's part of `_terms`. The arguments after `block` are its own graphs' rows."""
    predictor = Predictor(vectors, loadings, intercepts, vertex_effects, pair_intercepts)
    return likelihood_terms(block, family, predictor, squared)
