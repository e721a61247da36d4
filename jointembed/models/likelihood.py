"""What the Bernoulli and Poisson models share: a penalised likelihood, and new graphs' loadings.

A loss here is half a deviance. Each graph's `energy` is the deviance of its density alone.
*Parameters* are arrays by name, mostly those of a `Predictor`.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from jointembed.graphs.observations import FullObservations, Observations, Observer, Totals
from jointembed.graphs.passes import Arrays
from jointembed.graphs.products import Measures
from jointembed.graphs.space import PairSpace
from jointembed.models.full_terms import full_terms
from jointembed.models.joint import JointModel
from jointembed.models.least_squares import Entries
from jointembed.models.model import Embedding
from jointembed.models.predictor import Family, LikelihoodTerms, Predictor

# A fit's first rounds have extra components, and the priors as they start. More of them choose
# the components more surely, and cost passes.
FIRST_ROUNDS = 2
# More extra components avoid more local minima, and make those rounds dearer.
_MOST_EXTRA_COMPONENTS = 10
# A projection takes up to so many rounds of so many steps. Each round renews the curvature, so
# shorter ones keep it truer, and forget L-BFGS's history more often.
_MOST_PROJECTION_ROUNDS = 20
_STEPS_IN_PROJECTION_ROUND = 25
# A step that gains under this share of the loss ends a descent: float32 rounding decides there.
_SETTLED = 1e-8


def likelihood_terms(
    observed: Observations, family: Family, predictor: Predictor, squared: bool = False
) -> LikelihoodTerms:
    """One block's losses, and the family's derivatives summed by the chain rule.

    If `squared`, the chain rule's slopes are squared, as second derivatives need.
    """
    if isinstance(observed, FullObservations):
        return full_terms(observed, family, predictor, squared)
    from jointembed.models.listed_terms import listed_terms  # Numba is slow to import

    return listed_terms(observed, family, predictor, squared)


class PenalisedLoss(Protocol):
    """A likelihood's loss on some graphs, plus a penalty on its parameters."""

    def predictor(self, parameters: Arrays) -> Predictor: ...

    def losses(self, parameters: Arrays) -> np.ndarray:
        """(graph,): without the penalty."""

    def evaluate(self, parameters: Arrays) -> tuple[float, Arrays]:
        """The value, and its gradient by each parameter that is free."""

    def curvature(self, parameters: Arrays) -> Arrays:
        """About the diagonal of the Hessian, for each parameter that is free."""


class Descent(NamedTuple):
    parameters: Arrays
    value: float
    decrease: float
    settled: bool  # whether it stopped before its steps ran out


def descend(loss: PenalisedLoss, start: Arrays, curvature: Arrays, steps: int) -> Descent:
    """Some steps of SciPy's L-BFGS, on the parameters that `curvature` names.

    It searches for x in θ = start + x / √curvature, in which the Hessian's diagonal is about 1.
    """
    from scipy.optimize import minimize  # slow to import

    free = {name: start[name] for name in curvature}
    scales = flattened(curvature, free) ** -0.5
    values: list[float] = []

    def parameters_at(x: np.ndarray) -> Arrays:
        moves = unflattened(x * scales, like=free)
        return start | {name: start[name] + move for name, move in moves.items()}

    def evaluate(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss.evaluate(parameters_at(x))
        values.append(value)
        return value, flattened(gradient, free) * scales

    limits = {"maxiter": steps, "maxfun": steps, "maxls": 8, "ftol": _SETTLED, "gtol": 1e-6}
    result = minimize(evaluate, np.zeros(len(scales)), jac=True, method="L-BFGS-B", options=limits)
    out_of_steps = result.status == 1
    return Descent(parameters_at(result.x), result.fun, values[0] - result.fun, not out_of_steps)


def flattened(arrays: Arrays, names: Iterable[str]) -> np.ndarray:
    """The arrays with these names, end to end."""
    return np.concatenate([arrays[name].ravel() for name in names])


def unflattened(flat: np.ndarray, like: Arrays) -> Arrays:
    """Arrays with the names and shapes of `like`. This undoes `flattened`."""
    arrays, start = {}, 0
    for name, array in like.items():
        arrays[name] = flat[start : start + array.size].reshape(array.shape)
        start += array.size
    return arrays


def n_extra_components(d: int) -> int:
    """A fit starts with so many further components, since just d often end in a local minimum."""
    return min(d, _MOST_EXTRA_COMPONENTS)


def best_subset(
    vectors: np.ndarray, loadings: np.ndarray, space: PairSpace, d: int
) -> tuple[np.ndarray, np.ndarray]:
    """The d components that best stand in for all, by backward elimination.

    The sum of all the components' terms λ_ik h_k h_kᵀ is regressed on those that are kept, and the
    one is dropped whose absence raises the squared error least. Gives the positions (d,) of those
    that remain, and their coefficients (d,), by which to multiply their loadings.
    """
    gram = Entries(space, diagonal=False).gram(vectors, vectors) * (loadings.T @ loadings)
    gram += (1e-9 * gram.max() + 1e-300) * np.eye(len(gram))
    kept = np.arange(len(gram))
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        coefficients = inverse @ gram[kept].sum(axis=1)
        if len(kept) == d:
            return kept, coefficients.clip(0.5, 2)  # no sign changes, and no wild start
        kept = np.delete(kept, np.argmin(coefficients**2 / inverse.diagonal()))


@dataclass(frozen=True, eq=False, kw_only=True)
class LikelihoodModel(JointModel):
    """Its blocks are `Observations`, which its `observer` makes."""

    @abstractmethod
    def observer(self, torch_device: str | None, sparse: bool) -> Observer:
        """For graphs that are stored as `sparse`, or not."""

    @abstractmethod
    def loss_of_new_graphs(self, block: Observations) -> tuple[PenalisedLoss, Arrays]:
        """A loss in which only the graphs' own parameters are free, and a start for it."""

    @staticmethod
    @abstractmethod
    def null_losses(totals: Totals) -> np.ndarray:
        """(graph,): with the same mean at every pair."""

    def embed(self, block: Observations) -> Embedding:  # type: ignore[override]
        """The penalised loss is convex in what belongs to one graph, so any start will do."""
        loss, parameters = self.loss_of_new_graphs(block)
        for _ in range(_MOST_PROJECTION_ROUNDS):
            curvature = loss.curvature(parameters)
            descent = descend(loss, parameters, curvature, _STEPS_IN_PROJECTION_ROUND)
            parameters = descent.parameters
            if descent.settled:
                break
        predictor, totals = loss.predictor(parameters), block.totals
        energy = 2 * self.null_losses(totals)
        return Embedding(
            Measures(energy, totals.weight, totals.missing),
            features=self.features(predictor.loadings),
            explained=energy - 2 * loss.losses(parameters),
            loadings=predictor.loadings,
            intercepts=predictor.intercepts,
            effects=predictor.vertex_effects,
        )
