"""Which components to keep, on a problem that is small enough to solve many times."""

import numpy as np

from jointembed.solvers.lbfgs import OptimizeResult, best_of
from jointembed.solvers.variable_projection import VariableProjection

_ALIKE = 0.2  # a cosine between two components' graphs
_CLEAR_GAIN = 10  # times a solve's tolerance


def worth_of(search: VariableProjection, components: np.ndarray) -> np.ndarray:
    """(component,): how much the loss would rise without each."""
    objective = search.objective(components)
    inverse = np.linalg.inv(objective.gram + search.ridge * np.eye(components.shape[1]))
    return (search.problem.loadings(objective) ** 2).sum(axis=0) / inverse.diagonal()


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
