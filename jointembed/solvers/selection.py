"""Which components to keep, and where to look for better ones.

A component's *importance* is how much the loss would rise without it, once the others' loadings
are fitted again. As in backward elimination for a regression, that is Σ_i λ_ik² / (Γ⁻¹)_kk.
"""

import numpy as np

from jointembed.graphs.products import Measures
from jointembed.models.least_squares import NO_RIDGE, Projection, SquaredLoss
from jointembed.solvers.lbfgs import Minimum, best_of
from jointembed.solvers.variable_projection import VariableProjection

# Two components whose graphs have a larger cosine may be copies. Lower finds more of them, and
# costs more solves.
_ALIKE_COSINE = 0.2
# An outlier has over this many times the median graph's squared error. Lower finds weaker rare
# components, and spends more passes on false alarms.
_OUTLYING_ERROR = 2
# No rare component is sought that explains under this share of the total. It trades the same.
_SMALLEST_SHARE = 1e-4
# An exchange must gain this many times a solve's tolerance. Lower makes more futile exchanges.
_CLEAR_GAIN = 10


def importances(search: VariableProjection, components: np.ndarray) -> np.ndarray:
    """(component,): how much the loss would rise without each."""
    loss = search.loss_at(components)
    return _importances(loss.gram, search.problem.loadings(loss), search.ridge)


def least_importance(loss: SquaredLoss, loadings: np.ndarray) -> float:
    """How much the loss would rise without the weakest component."""
    return float(_importances(loss.gram, loadings, NO_RIDGE).min())


def _importances(gram: np.ndarray, loadings: np.ndarray, ridge: float) -> np.ndarray:
    inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
    return (loadings**2).sum(axis=0) / inverse.diagonal()


def outliers(loss: SquaredLoss, projection: Projection, measures: Measures) -> np.ndarray:
    """The positions of the graphs that are fitted far worse than most, worst first.

    There are none unless their excess error could hide a component that beats the weakest one.
    """
    errors = measures.energy - projection.explained
    excess = (errors - _OUTLYING_ERROR * np.median(errors)).clip(min=0)
    weakest = least_importance(loss, projection.loadings)
    if excess.sum() > max(weakest, _SMALLEST_SHARE * measures.energy.sum()):
        return np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)]
    return np.empty(0, int)


def without_weakest(search: VariableProjection, components: np.ndarray) -> Minimum:
    """A step of backward elimination: drop one component, and optimise the rest.

    One of two similar components matters less than it seems to, since the other can move into its
    place. So the weaker of the most similar two is tried as well as the least important of all.
    """
    importance = importances(search, components)
    candidates = {importance.argmin()}

    gram = search.loss_at(components).gram
    squared_norms = gram.diagonal() + search.ridge
    cosines = np.abs(np.triu(gram, 1)) / np.sqrt(np.outer(squared_norms, squared_norms))
    if cosines.max() > _ALIKE_COSINE:
        most_similar = np.unravel_index(cosines.argmax(), cosines.shape)
        candidates.add(min(most_similar, key=lambda k: importance[k]))
    return best_of([search.joint(np.delete(components, k, axis=1)) for k in sorted(candidates)])


def exchanged(search: VariableProjection, best: Minimum) -> Minimum:
    """Add a component and drop the weakest, for as long as that helps.

    A greedy start spends components on what its own earlier ones fit badly, and misses weak ones.
    """
    for _ in range(best.components.shape[1]):
        other = without_weakest(search, search.grow(best.components).components)
        if other.value > best.value - _CLEAR_GAIN * search.tolerance:
            break
        best = other
    return best
