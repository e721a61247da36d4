"""L-BFGS on a product of spheres, preconditioned by the Gauss-Newton Hessian.

Components differ in scale by orders of magnitude, which a general optimiser must learn step by
step. Starting each step from that Hessian saves most of those steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jointembed.models.least_squares import Evaluation, Preconditioner, lengths, tangent, unit

_MEMORY = 10
_STEPS_TO_A_HESSIAN = 4
_LONGEST_STEP = 1.0
_BACKTRACKS = 6
_SMALL_STEPS = 2  # in a row, that end the search

Function = Callable[[np.ndarray], Evaluation]


class OptimizeResult(NamedTuple):
    x: np.ndarray
    value: float
    converged: bool


class _History:
    """The last steps and changes of gradient, in the compact form of Byrd, Nocedal and Schnabel.

    It gives the two-loop recursion's direction in a few matrix products. The newest pair takes the
    oldest one's row.
    """

    def __init__(self, size: int) -> None:
        self._steps, self._changes = np.empty((2, _MEMORY, size))
        self._curvatures = np.empty(_MEMORY)
        # That of the triangle of each step's inner products with its own and later changes.
        self._inverse = np.zeros((_MEMORY, _MEMORY))
        self._count = 0

    def add(self, step: np.ndarray, change: np.ndarray) -> None:
        if not (curvature := np.vdot(step, change)) > 0:
            self._count = 0
            return
        at, self._count = self._count % _MEMORY, self._count + 1
        steps, inverse = self._steps[: self._count], self._inverse[: self._count, : self._count]
        steps[at], self._changes[at], self._curvatures[at] = step.ravel(), change.ravel(), curvature
        inverse[at] = inverse[:, at] = 0
        inverse[:, at] = inverse @ (steps @ self._changes[at]) / -curvature
        inverse[at, at] = 1 / curvature

    def direction(self, gradient: np.ndarray, precondition: Preconditioner) -> np.ndarray:
        if not (count := self._count):
            return precondition(-gradient)
        steps, changes, shape = self._steps[:count], self._changes[:count], gradient.shape
        inverse, newest = self._inverse[:count, :count], (count - 1) % _MEMORY
        shares = inverse @ (steps @ gradient.ravel())
        change = changes[newest].reshape(shape)
        direction = precondition((shares @ changes).reshape(shape) - gradient)
        direction *= self._curvatures[newest] / np.vdot(change, precondition(change))
        shares = (self._curvatures[:count] * shares + changes @ direction.ravel()) @ inverse
        return direction - (shares @ steps).reshape(shape)


def minimize(function: Function, x: np.ndarray, tolerance: float, max_steps: int) -> OptimizeResult:
    """From the unit vectors `x` (vertex, k), until the value falls by less than `tolerance`."""
    here, small, history = function(x), 0, _History(x.size)
    for step in range(max_steps):
        if not step % _STEPS_TO_A_HESSIAN:
            precondition = here.preconditioner()
        direction = tangent(x, history.direction(here.gradient, precondition))
        found = _line_search(function, x, here, direction, tolerance)
        if found is None:  # rounding hides any further decrease
            return OptimizeResult(x, here.value, True)
        moved, there = found
        small = small + 1 if here.value - there.value < tolerance else 0
        if small == _SMALL_STEPS:
            return OptimizeResult(moved, there.value, True)
        history.add(moved - x, there.gradient - here.gradient)
        x, here = moved, there
    return OptimizeResult(x, here.value, False)


def best_of(results: list[OptimizeResult]) -> OptimizeResult:
    """The lowest, or the first of those that only rounding tells apart."""
    lowest = min(result.value for result in results)
    return next(result for result in results if result.value <= lowest + 1e-6 * abs(lowest))


def _line_search(
    function: Function, x: np.ndarray, here: Evaluation, direction: np.ndarray, tolerance: float
) -> tuple[np.ndarray, Evaluation] | None:
    """Backtracking to Armijo's condition."""
    rate = -np.vdot(here.gradient, direction)
    length = _LONGEST_STEP / max(lengths(direction).max(), _LONGEST_STEP)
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
