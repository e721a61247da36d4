"""Choosing the number of components from a loss curve."""

import numpy as np

_SHARP = 1.25
_ROUNDING = 1e-5


def elbow(relative_losses: np.ndarray) -> int:
    """The last component that gains clearly more than every later one, or else the first.

    Components that fit only noise gain about the same, so the curve is straight from there.
    """
    gains = np.maximum(-np.diff(relative_losses, prepend=1), _ROUNDING)
    # One later gain alone may be low by chance, so the last two cannot be chosen if there are more.
    candidates = range(max(len(gains) - 2, min(len(gains) - 1, 2)))
    return max((k + 1 for k in candidates if gains[k] > _SHARP * gains[k + 1 :].max()), default=1)
