"""Which components to keep, and where to look for better ones."""

import numpy as np

from jointembed.graphs.products import Measures
from jointembed.models.least_squares import NO_RIDGE, Objective, Projection
from jointembed.solvers.lbfgs import OptimizeResult, best_of
from jointembed.solvers.variable_projection import VariableProjection

_ALIKE = 0.2  # a cosine between two components' graphs
_OUTLYING = 2  # times the median graph's squared error
_SMALLEST = 1e-4  # of the total sum of squares
_CLEAR_GAIN = 10  # times a solve's tolerance


def worth_of(search: VariableProjection, components: np.ndarray) -> np.ndarray:
    """(component,): how much the loss would rise without each."""
    objective = search.objective(components)
    return _worth(objective.gram, search.problem.loadings(objective), search.ridge)


def least_worth(objective: Objective, loadings: np.ndarray) -> float:
    """How much the loss would rise without the weakest component."""
    return float(_worth(objective.gram, loadings, NO_RIDGE).min())


def _worth(gram: np.ndarray, loadings: np.ndarray, ridge: float) -> np.ndarray:
    inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
    return (loadings**2).sum(axis=0) / inverse.diagonal()


def outliers(objective: Objective, projection: Projection, measures: Measures) -> np.ndarray:
    """Graphs that are fitted far worse than most, worst first; none if they cannot hold a
    component that is worth having."""
    left = measures.energy - projection.explained
    excess = (left - _OUTLYING * np.median(left)).clip(min=0)
    least = max(least_worth(objective, projection.loadings), _SMALLEST * measures.energy.sum())
    return np.argsort(-excess, kind="stable")[: np.count_nonzero(excess) * (excess.sum() > least)]


def without_weakest(search: VariableProjection, components: np.ndarray) -> OptimizeResult:
    """A step of backward elimination. One of two near copies is worth less than it seems to be."""
    worth, gram = worth_of(search, components), search.objective(components).gram
    alike = np.abs(np.triu(gram, 1)) / np.sqrt(np.outer(*[gram.diagonal() + search.ridge] * 2))
    candidates = {worth.argmin()}
    if alike.max() > _ALIKE:
        candidates.add(min(divmod(alike.argmax(), len(gram)), key=lambda k: worth[k]))
    return best_of([search.joint(np.delete(components, k, axis=1)) for k in sorted(candidates)])


def exchanged(search: VariableProjection, best: OptimizeResult) -> OptimizeResult:
    """Add a component and drop the weakest, for as long as that helps.

    A greedy start spends components on what its own earlier ones fit badly, and misses weak ones.
    """
    for _ in range(best.x.shape[1]):
        other = without_weakest(search, search.joint(search.extend(best.x).x).x)
        if other.value > best.value - _CLEAR_GAIN * search.tolerance:
            break
        best = other
    return best
