"""Fitting the Bernoulli and Poisson models. Each step of the optimiser is a pass."""

import itertools
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.graphs.observations import (
    Family,
    Observations,
    Observer,
    Predictor,
    Terms,
    Totals,
)
from jointembed.graphs.passes import Arrays, Passes
from jointembed.models.bernoulli import BernoulliObjective
from jointembed.models.likelihood import FIRST_ROUNDS, descend
from jointembed.models.poisson import PoissonObjective
from jointembed.solvers.solver import Options

DEFAULT_MAX_PASSES = 2000
# Between checkpoints, and between updates of the curvature and of the priors.
_STEPS = 20
# The driver holds about 40 copies of the parameters, most of them as L-BFGS's history.
MOST_PARAMETERS = 2**25

Objective = BernoulliObjective | PoissonObjective


class Solution(NamedTuple):
    objective: Objective
    parameters: Arrays
    value: float
    converged: bool


class Round(NamedTuple):
    parameters: np.ndarray  # all of them, end to end
    precisions: np.ndarray
    value: float
    decrease: float


def totals(passes: Passes, observer: Observer) -> Totals:
    """The first step, over stored blocks."""
    found = passes.step(Totals, partial(passes.over(None, keep=False), observer.totals))
    if not found.edges.any():
        raise InputError("Every graph is empty, so there is nothing to embed.")
    return found


def solve(
    passes: Passes, totals: Totals, observer: Observer, options: Options, vertex_effects: bool
) -> Solution:
    """From passes over the `observer`'s blocks: the best fit of 1 + `options.restarts` starts."""
    d, size = int(options.n_components), passes.vector_length
    if (size + passes.n_graphs) * d + passes.n_graphs * size * vertex_effects > MOST_PARAMETERS:
        raise InputError(
            f"This model would have over {MOST_PARAMETERS:,} parameters. Ask for fewer "
            "components, or choose fewer graphs with --where."
        )
    shared = partial(_terms, passes), totals, passes.directed
    objective = (
        BernoulliObjective.of(*shared, observer.sampled, vertex_effects)
        if observer.binary
        else PoissonObjective.of(*shared, not passes.sparse, d)
    )
    rngs = (np.random.default_rng([options.seed, k]) for k in range(1 + options.restarts))
    fits = (_from(objective, objective.start(d, rng), passes, options) for rng in rngs)
    return min(fits, key=lambda fit: fit.value)


def _from(objective: Objective, parameters: Arrays, passes: Passes, options: Options) -> Solution:
    """Each start has the whole allowance of passes."""
    last = passes.count + (options.max_passes or DEFAULT_MAX_PASSES)
    for rounds in itertools.count():
        steps = min(_STEPS, max(last - passes.count - 4, 1))
        one = partial(_round, objective, parameters, steps, rounds)
        flat, precisions, value, decrease = passes.step(Round, one)
        parts = np.split(flat, np.cumsum([each.size for each in parameters.values()])[:-1])
        shapes = ((name, each.shape) for name, each in parameters.items())
        parameters = {
            k: part.reshape(shape) for (k, shape), part in zip(shapes, parts, strict=True)
        }
        if isinstance(objective, BernoulliObjective):
            estimated = dict(zip(objective.precisions, precisions, strict=True))
            objective = replace(objective, precisions=estimated)
        if rounds + 1 == FIRST_ROUNDS or steps < _STEPS:
            parameters = objective.pruned(parameters, int(options.n_components))
        settled = rounds >= FIRST_ROUNDS and decrease <= options.tolerance * _STEPS * value
        if settled or steps < _STEPS:
            break
    return Solution(objective, parameters, value, steps == _STEPS)


def _round(objective: Objective, start: Arrays, steps: int, rounds: int) -> Round:
    objective, curvature = objective.adapted(start, rounds)
    parameters, value, decrease, _ = descend(objective, start, curvature, steps)
    flat = np.concatenate([each.ravel() for each in parameters.values()])
    return Round(flat, np.array(list(objective.precisions.values())), value, decrease)


def _terms(passes: Passes, family: Family, predictor: Predictor, squared: bool) -> Terms:
    """One pass. A block is sent only its own graphs' parameters."""
    shared = predictor.vectors, predictor.pair_intercepts
    own = (each for each in predictor[1:4] if each is not None)
    return passes(partial(_block_terms, family, squared, *shared), *own)


def _block_terms(
    family: Family,
    squared: bool,
    vectors: np.ndarray,
    pair_intercepts: np.ndarray | None,
    block: Observations,
    *own: np.ndarray,
) -> Terms:
    predictor = Predictor(vectors, *own)._replace(pair_intercepts=pair_intercepts)
    return block.terms(family, predictor, squared)
