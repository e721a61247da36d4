"""L-BFGS on a product of spheres, preconditioned by the Gauss-Newton Hessian.

Components differ in scale by orders of magnitude, which a general optimiser must learn step by
step. Starting each step from that Hessian saves most of those steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jointembed.models.least_squares import Evaluation, Preconditioner, lengths, tangent, unit
from jointembed.solvers.rounds import StopReason

# The steps that are remembered. More give better directions, and make each step dearer.
_MEMORY = 10
# The steps that share a preconditioner. More save eigendecompositions, and let it go stale.
_STEPS_TO_A_HESSIAN = 4
# The furthest that one step moves a unit vector. Longer steps are more often taken back.
_LONGEST_STEP = 1.0
# How often a step is shortened. More tries rescue more bad steps, and waste more at an optimum.
_BACKTRACKS = 6
# So many small steps in a row end the search. More cost steps, and stop less often on a plateau.
_SMALL_STEPS = 2
# Armijo's condition: a step must gain this share of what the gradient predicts.
_SUFFICIENT_DECREASE = 1e-4

LossFunction = Callable[[np.ndarray], Evaluation]


class Minimum(NamedTuple):
    """Where a search ended."""

    components: np.ndarray  # (vertex, k), of unit length
    value: float
    stop_reason: StopReason


def minimize(
    function: LossFunction, start: np.ndarray, tolerance: float, max_steps: int
) -> Minimum:
    """From the unit vectors `start` (vertex, k), until the value falls by less than `tolerance`.

    Each step goes along the spheres' tangents, and is then scaled back on to them.
    """
    point, here = start, function(start)
    history = _StepHistory(start.size)
    small_steps = 0
    for step in range(max_steps):
        if step % _STEPS_TO_A_HESSIAN == 0:
            precondition = here.preconditioner()
        direction = tangent(point, history.direction(here.gradient, precondition))
        accepted = _line_search(function, point, here, direction, tolerance)
        if accepted is None:  # rounding hides any further decrease
            return Minimum(point, here.value, StopReason.CONVERGED)
        moved, there = accepted
        small_steps = small_steps + 1 if here.value - there.value < tolerance else 0
        if small_steps == _SMALL_STEPS:
            return Minimum(moved, there.value, StopReason.CONVERGED)
        history.add(moved - point, there.gradient - here.gradient)
        point, here = moved, there
    return Minimum(point, here.value, StopReason.OUT_OF_STEPS)


def best_of(minima: list[Minimum]) -> Minimum:
    """The lowest, or the first of those that only rounding tells apart."""
    lowest = min(minimum.value for minimum in minima)
    return next(minimum for minimum in minima if minimum.value <= lowest + 1e-6 * abs(lowest))


def _line_search(
    function: LossFunction,
    point: np.ndarray,
    here: Evaluation,
    direction: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, Evaluation] | None:
    """Backtracking to Armijo's condition: the new point and its evaluation, or None."""
    slope = -np.vdot(here.gradient, direction)
    length = _LONGEST_STEP / max(lengths(direction).max(), _LONGEST_STEP)
    for _ in range(_BACKTRACKS):
        predicted = slope * length
        if not predicted > tolerance / 100:  # also if it is NaN
            break
        moved = unit(point + length * direction)
        there = function(moved)
        decrease = here.value - there.value
        if decrease > _SUFFICIENT_DECREASE * predicted:
            return moved, there
        # Try the lowest point of the parabola that has this slope and these two values.
        length *= max(0.1, predicted / (2 * (predicted - decrease)))
    return None


class _StepHistory:
    """The last steps s_j and changes of gradient y_j, which estimate the inverse Hessian.

    It is the compact form of Byrd, Nocedal and Schnabel, which gives the two-loop recursion's
    direction in a few matrix products. With the rows S and Y, the triangle R_ij = s_i·y_j for
    i ≤ j, its diagonal D, and the scaled preconditioner H, the direction for the gradient g is

        a = R⁻¹ S g,    q = H (Yᵀ a − g),    q − Sᵀ R⁻ᵀ (D a + Y q).

    The newest step takes the oldest one's row, and R⁻¹ is kept in that same order.
    """

    def __init__(self, size: int) -> None:
        self._steps = np.empty((_MEMORY, size))  # S
        self._changes = np.empty((_MEMORY, size))  # Y
        self._curvatures = np.empty(_MEMORY)  # D
        self._inverse = np.zeros((_MEMORY, _MEMORY))  # R⁻¹
        self._count = 0

    def add(self, step: np.ndarray, change: np.ndarray) -> None:
        curvature = np.vdot(step, change)
        if not curvature > 0:  # the loss is not convex here, so what was learnt is forgotten
            self._count = 0
            return
        row = self._count % _MEMORY
        self._count += 1
        self._steps[row] = step.ravel()
        self._changes[row] = change.ravel()
        self._curvatures[row] = curvature
        steps = self._steps[: self._count]
        inverse = self._inverse[: self._count, : self._count]
        inverse[row] = 0
        inverse[:, row] = 0
        inverse[:, row] = inverse @ (steps @ self._changes[row]) / -curvature
        inverse[row, row] = 1 / curvature

    def direction(self, gradient: np.ndarray, precondition: Preconditioner) -> np.ndarray:
        """The quasi-Newton step, in the shape of the `gradient`."""
        count, shape = self._count, gradient.shape
        if count == 0:
            return precondition(-gradient)
        steps, changes = self._steps[:count], self._changes[:count]
        inverse = self._inverse[:count, :count]
        change_weights = inverse @ (steps @ gradient.ravel())  # a
        direction = precondition((change_weights @ changes).reshape(shape) - gradient)  # q
        # The preconditioner is scaled to agree with the curvature along the newest step.
        newest = (count - 1) % _MEMORY
        change = changes[newest].reshape(shape)
        direction *= self._curvatures[newest] / np.vdot(change, precondition(change))
        corrections = self._curvatures[:count] * change_weights + changes @ direction.ravel()
        return direction - ((corrections @ inverse) @ steps).reshape(shape)
