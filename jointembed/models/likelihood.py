"""What the Bernoulli and Poisson models share: a penalised likelihood, and new graphs' loadings.

A loss here is half a deviance. Each graph's `energy` is the deviance of its density alone.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from jointembed.graphs.observations import Family, Observations, Observer, Predictor, Terms, Totals
from jointembed.graphs.passes import Arrays
from jointembed.graphs.products import Measures
from jointembed.models.joint import JointModel
from jointembed.models.least_squares import Entries, Projection
from jointembed.models.model import Embedding

# The terms of some graphs: `Observations.terms`, or a pass that adds those up.
TermsOf = Callable[[Family, Predictor, bool], Terms]

FIRST_ROUNDS = 2  # of a fit, with spare components and with the priors as they start
_MOST_SPARES = 10
_MOST_ROUNDS = 20  # of a projection
_STEPS = 25
_SETTLED = 1e-8  # a share of the loss, below which float32 rounding decides


class Objective(Protocol):
    """A penalised loss of named arrays."""

    def evaluate(self, parameters: Arrays) -> tuple[float, Arrays]:
        """The value and its gradient."""

    def curvature(self, parameters: Arrays) -> Arrays:
        """About the diagonal of the Hessian."""


class Descent(NamedTuple):
    parameters: Arrays
    value: float
    decrease: float
    settled: bool  # whether it stopped before its steps ran out


def descend(objective: Objective, start: Arrays, curvature: Arrays, steps: int) -> Descent:
    """Some steps of L-BFGS on the parameters that `curvature` names, in the units that it gives."""
    from scipy.optimize import minimize

    def flat(arrays: Arrays) -> np.ndarray:
        return np.concatenate([arrays[name].ravel() for name in curvature])

    def moved(x: np.ndarray) -> Arrays:
        parts = np.split(x * scales, np.cumsum([start[name].size for name in curvature])[:-1])
        each = zip(curvature, parts, strict=True)
        return start | {name: start[name] + part.reshape(start[name].shape) for name, part in each}

    def evaluate(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective.evaluate(moved(x))
        values.append(value)
        return value, flat(gradient) * scales

    scales, values = flat(curvature) ** -0.5, list[float]()
    limits = {"maxiter": steps, "maxfun": steps, "maxls": 8, "ftol": _SETTLED, "gtol": 1e-6}
    found = minimize(evaluate, np.zeros(len(scales)), jac=True, method="L-BFGS-B", options=limits)
    return Descent(moved(found.x), found.fun, values[0] - found.fun, found.status != 1)


def n_spares(d: int) -> int:
    """A fit starts with so many further components, since just d often end in a local minimum."""
    return min(d, _MOST_SPARES)


def best_subset(
    vectors: np.ndarray, loadings: np.ndarray, directed: bool, d: int
) -> tuple[np.ndarray, np.ndarray]:
    """By backward elimination: the d components that best stand in for all, and their factors."""
    gram = Entries(False, directed).gram(vectors, vectors) * (loadings.T @ loadings)
    gram += (1e-9 * gram.max() + 1e-300) * np.eye(len(gram))
    kept = np.arange(len(gram))
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        scales = inverse @ gram[kept].sum(axis=1)
        if len(kept) == d:
            return kept, scales.clip(0.5, 2)
        kept = np.delete(kept, np.argmin(scales**2 / inverse.diagonal()))


@dataclass(frozen=True, eq=False, kw_only=True)
class LikelihoodModel(JointModel):
    """Its blocks are `Observations`, which its `observer` makes."""

    @abstractmethod
    def observer(self, torch_device: str | None, sparse: bool) -> Observer:
        """For graphs that are stored as `sparse`, or not."""

    def embed(self, block: Observations) -> Embedding:  # type: ignore[override]
        """The penalised loss is convex in what belongs to one graph."""
        objective, parameters, free = self.projection(block)
        for _ in range(_MOST_ROUNDS):
            curvature = objective.curvature(parameters)
            found = descend(objective, parameters, {k: curvature[k] for k in free}, _STEPS)
            parameters = found.parameters
            if found.settled:
                break
        predictor, totals = objective.predictor(parameters), block.totals
        energy = 2 * self.null_losses(totals)
        measures = Measures(energy, totals.weight, totals.missing)
        explained = energy - 2 * objective.losses(parameters)
        fitted = self.embedding(measures, Projection(predictor.loadings, explained, np.empty(0)))
        return fitted._replace(intercepts=predictor.intercepts, effects=predictor.vertex_effects)

    @abstractmethod
    def projection(self, block: Observations) -> tuple[Any, Arrays, tuple[str, ...]]:
        """The block's objective, a start, and the names of the graphs' own parameters."""

    @staticmethod
    @abstractmethod
    def null_losses(totals: Totals) -> np.ndarray:
        """(graph,): with the same mean at every pair."""
