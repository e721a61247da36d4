"""How `stack` forecasts weights: the next volume, times each pair's share of it.

Both are stacked regressions (Breiman, 1996). Several means of the past, with shorter and longer
memories, get the non-negative coefficients that would best have predicted recent snapshots.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls
from scipy.signal import lfilter

from jointembed.analyses.links.methods.history import RATES, Past, TestedSnapshot, row_of
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import Arrays

# The volume's coefficients are fitted to so many latest snapshots. More are steadier, and follow a
# change more slowly.
_VOLUMES_TO_FIT = 100
# In cycles: for how long a phase's volume tells how busy that phase is.
_PHASE_HALF_LIFE = 8
# A ridge penalty, as a share of the mean square of the regressors. It pulls the coefficients
# towards equal ones, since the means are nearly alike. More is safer, and slower to learn.
_VOLUME_PENALTY, _SHARE_PENALTY = 0.003, 0.001


def lesson(snapshot: TestedSnapshot) -> Arrays:
    """The sums of products that least squares needs, with the snapshot at a volume of 1."""
    regressors = _past_shares(snapshot.past, snapshot.pairs)
    shares = snapshot.weights / np.abs(snapshot.weights).sum()
    # So a thin snapshot, whose few shares are large, counts for no more than a full one.
    scale = 1 / (shares @ shares)
    return {"products": scale * regressors @ regressors.T, "cross": scale * regressors @ shares}


def forecast(past: Past, lessons: list[Arrays]) -> Callable[[Pairs], np.ndarray]:
    """The function that gives some pairs' expected weights."""
    products = np.sum([each["products"] for each in lessons], axis=0)
    cross = np.sum([each["cross"] for each in lessons], axis=0)
    coefficients = _stacked(products, cross, _SHARE_PENALTY) * next_volume(past)
    return lambda pairs: coefficients @ _past_shares(past, pairs)


def _past_shares(past: Past, pairs: Pairs) -> np.ndarray:
    """(mean, pair): each mean of the past, scaled to a volume of 1."""
    shares = []
    for history in filter(None, (past.history, past.at_phase)):
        volumes = np.abs(history.weights).sum(axis=1, keepdims=True, dtype=float)
        shares.append(history.look_up(history.weights, pairs) / volumes.clip(min=1e-30))
    return np.vstack(shares)


def next_volume(past: Past) -> float:
    """How busy its phase usually is, times the recent level of the volumes against their phases."""
    volumes, phases = past.volumes, past.phases
    n_phases = len(np.unique(phases))
    recency = 0.5 ** (np.arange(len(volumes))[::-1] / n_phases / _PHASE_HALF_LIFE)
    counts = np.bincount(phases[:-1], recency, phases.max() + 1)
    sums = np.bincount(phases[:-1], recency * volumes, phases.max() + 1)
    usual = np.where(counts > 0, sums / counts.clip(min=1e-300), volumes.mean())[phases]

    # (mean, snapshot): what each would have forecast for the one after that snapshot.
    forecasts = np.empty((len(RATES), len(volumes)))
    for row, rate in enumerate(RATES):
        seen, expected = lfilter([1], [1, -rate], [volumes, usual[:-1]])
        forecasts[row] = usual[1:] * np.divide(
            seen, expected, np.ones_like(seen), where=expected > 0
        )
    regressors, outcomes = forecasts[:, :-1][:, -_VOLUMES_TO_FIT:], volumes[1:][-_VOLUMES_TO_FIT:]
    if not regressors.any():
        return float(forecasts[row_of(np.inf), -1])
    coefficients = _stacked(regressors @ regressors.T, regressors @ outcomes, _VOLUME_PENALTY)
    return float(coefficients @ forecasts[:, -1])


def _stacked(products: np.ndarray, cross: np.ndarray, penalty: float) -> np.ndarray:
    """The β ≥ 0 that minimises ‖y − X β‖² + λ ‖β − 1 / k‖², from XᵀX and Xᵀy."""
    k = len(cross)
    ridge = penalty * np.trace(products) / k + 1e-300
    root = np.linalg.cholesky(products + ridge * np.eye(k), upper=True)
    return nnls(root, np.linalg.solve(root.T, cross + ridge / k))[0]
