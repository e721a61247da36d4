"""L-BFGS on a product of spheres, preconditioned by the loss's own curvature.

Components differ in energy by orders of magnitude, which a general optimiser must learn step
by step. Starting each step from the Gauss-Newton curvature saves most of those steps.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jointembed.embedding.objective import Slope, tangent, unit

_MEMORY = 10
_LONGEST_STEP = 1.0
_BACKTRACKS = 6
_QUIET_STEPS = 2


class Summit(NamedTuple):
    vectors: np.ndarray
    gain: float
    converged: bool


def ascend(
    evaluate: Callable[[np.ndarray], Slope], start: np.ndarray, enough: float, max_steps: int
) -> Summit:
    """Climb until steps gain less than `enough`, or rounding hides any gain."""
    vectors, here = start, evaluate(start)
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    quiet = 0
    for _ in range(max_steps):
        direction = tangent(vectors, _direction(here, history))
        found = _line_search(evaluate, vectors, here, direction, enough)
        if found is None:
            return Summit(vectors, here.gain, True)
        moved, there = found
        step, change = moved - vectors, here.gradient - there.gradient
        if (bend := np.vdot(step, change)) > 0:
            history.append((step, change, bend))
        else:
            history.clear()
        quiet = quiet + 1 if there.gain - here.gain < enough else 0
        vectors, here = moved, there
        if quiet == _QUIET_STEPS:
            return Summit(vectors, here.gain, True)
    return Summit(vectors, here.gain, False)


def _direction(here: Slope, history: deque) -> np.ndarray:
    inverse = _inverse(here.curvature)
    direction, shares = here.gradient.copy(), []
    for step, change, bend in reversed(history):
        shares.append(np.vdot(step, direction) / bend)
        direction -= shares[-1] * change
    if history:
        _, change, bend = history[-1]
        inverse = inverse * (bend / np.vdot(change, change @ inverse))
    direction = direction @ inverse
    for (step, change, bend), share in zip(history, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / bend) * step
    return direction


def _inverse(curvature: np.ndarray) -> np.ndarray:
    """A positive definite inverse, even where components coincide or carry nothing."""
    sizes = np.abs(curvature.diagonal())
    scales = np.sqrt(sizes + (1e-12 * sizes.max() or 1.0))
    values, vectors = np.linalg.eigh(curvature / np.outer(scales, scales))
    vectors /= scales[:, None]
    return (vectors / np.maximum(np.abs(values), 1e-4)) @ vectors.T


def _line_search(
    evaluate: Callable[[np.ndarray], Slope],
    vectors: np.ndarray,
    here: Slope,
    direction: np.ndarray,
    enough: float,
) -> tuple[np.ndarray, Slope] | None:
    rate = np.vdot(here.gradient, direction)
    length = _LONGEST_STEP / max(np.linalg.norm(direction, axis=0).max(), _LONGEST_STEP)
    for _ in range(_BACKTRACKS):
        promised = rate * length
        if not promised > enough / 100:
            break
        moved = unit(vectors + length * direction)
        there = evaluate(moved)
        gained = there.gain - here.gain
        if gained > 1e-4 * promised:
            return moved, there
        length *= max(0.1, promised / (2 * (promised - gained)))  # the top of the parabola
    return None
