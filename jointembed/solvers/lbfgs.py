"""L-BFGS on a product of spheres, preconditioned by the Gauss-Newton Hessian.

Components differ in scale by orders of magnitude, which a general optimiser must learn step by
step. Starting each step from that Hessian saves most of those steps.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jointembed.models.least_squares import Evaluation, tangent, unit

_MEMORY = 10
_LONGEST_STEP = 1.0
_BACKTRACKS = 6
_SMALL_STEPS = 2  # in a row, that end the search

Function = Callable[[np.ndarray], Evaluation]


class OptimizeResult(NamedTuple):
    x: np.ndarray
    value: float
    converged: bool


def minimize(function: Function, x: np.ndarray, tolerance: float, max_steps: int) -> OptimizeResult:
    """From the unit vectors `x` (vertex, k), until the value falls by less than `tolerance`."""
    here, small = function(x), 0
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    for _ in range(max_steps):
        found = _line_search(function, x, here, tangent(x, _direction(here, history)), tolerance)
        if found is None:  # rounding hides any further decrease
            return OptimizeResult(x, here.value, True)
        moved, there = found
        step, change = moved - x, there.gradient - here.gradient
        if (curvature := np.vdot(step, change)) > 0:
            history.append((step, change, curvature))
        else:
            history.clear()
        small = small + 1 if here.value - there.value < tolerance else 0
        x, here = moved, there
        if small == _SMALL_STEPS:
            return OptimizeResult(x, here.value, True)
    return OptimizeResult(x, here.value, False)


def best_of(results: list[OptimizeResult]) -> OptimizeResult:
    """The lowest, or the first of those that only rounding tells apart."""
    lowest = min(result.value for result in results)
    return next(result for result in results if result.value <= lowest + 1e-6 * abs(lowest))


def _direction(here: Evaluation, history: deque) -> np.ndarray:
    """The two-loop recursion."""
    inverse = np.stack([_inverse(side) for side in here.hessian])
    direction, shares = -here.gradient, []
    for step, change, curvature in reversed(history):
        shares.append(np.vdot(step, direction) / curvature)
        direction -= shares[-1] * change
    if history:
        _, change, curvature = history[-1]
        inverse = inverse * (curvature / np.vdot(change, _by_side(change, inverse)))
    direction = _by_side(direction, inverse)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / curvature) * step
    return direction


def _by_side(vectors: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return (vectors.reshape(len(matrices), -1, vectors.shape[1]) @ matrices).reshape(vectors.shape)


def _inverse(hessian: np.ndarray) -> np.ndarray:
    """A positive definite inverse, even where components coincide or carry nothing."""
    sizes = np.abs(hessian.diagonal())
    scales = np.sqrt(sizes + (1e-12 * sizes.max() or 1.0))
    values, vectors = np.linalg.eigh(hessian / np.outer(scales, scales))
    vectors /= scales[:, None]
    return (vectors / np.maximum(np.abs(values), 1e-4)) @ vectors.T


def _line_search(
    function: Function, x: np.ndarray, here: Evaluation, direction: np.ndarray, tolerance: float
) -> tuple[np.ndarray, Evaluation] | None:
    """Backtracking to Armijo's condition."""
    rate = -np.vdot(here.gradient, direction)
    length = _LONGEST_STEP / max(np.linalg.norm(direction, axis=0).max(), _LONGEST_STEP)
    for _ in range(_BACKTRACKS):
        predicted = rate * length
        if not predicted > tolerance / 100:
            break
        moved = unit(x + length * direction)
        there = function(moved)
        decrease = here.value - there.value
        if decrease > 1e-4 * predicted:
            return moved, there
        length *= max(0.1, predicted / (2 * (predicted - decrease)))  # the foot of the parabola
    return None
