"""Snapshots that are unlike their neighbours, in structure or in volume.

Each sign of an unusual structure compares a snapshot with its neighbours at equal volume, in units
that sampling noise leaves the same for every size. What still goes with size is then taken out.
"""

from itertools import product

import numpy as np
from scipy import stats

from jointembed.analyses.changes.jumps import running_median, step_spreads
from jointembed.analyses.changes.neighbours import LAGS, OFFSETS, REACH, Bands, band, neighbours
from jointembed.analyses.changes.series import Series
from jointembed.analyses.inference.sizes import scores_for_size

_LEVEL = 0.05  # for the whole series
_MAD_EFFICIENCY = 0.37
_DOUBT = 0.5
_FAINT = 0.01  # so small a share of an inner product is as good as none
_LEAST_SPREAD = 1e-3


def threshold(count: int, signs: int) -> float:
    """Bonferroni's bound, for z-scores whose spread is itself estimated from `count` snapshots."""
    return float(stats.t.isf(_LEVEL / count / signs, max(_MAD_EFFICIENCY * count, 8)))


def structure_scores(
    series: Series, near: np.ndarray, observed: Bands | None
) -> dict[str, np.ndarray]:
    """A z-score (snapshot,) for each sign. `observed` is of the graphs, if they are at hand."""
    fitted, sizes = _Comparison(band(series.features), near), series.sizes
    noise = series.noise + _mean_near(series.noise, near) / fitted.n_near
    apart = fitted.usual.distances / (1 + 1 / fitted.n_near)
    noise *= np.maximum(apart / np.median(apart), 1)
    signs = {"loadings": _excess(fitted.distances, noise, sizes)}
    if observed is None:
        return signs | {"fitted edges": _unfamiliar(band(series.features), near, sizes, None)}
    pairs, strengths = (_Comparison(each, near) for each in observed[:2])
    return signs | {
        "vertices": _excess(strengths.distances, pairs.distances, sizes),
        "edges": _unfamiliar(observed.pairs, near, sizes, observed.n_edges),
    }


def log_volumes(volumes: np.ndarray) -> np.ndarray:
    """(graph, 1): an empty graph counts as a tenth of a usual one."""
    return np.log1p(10 * volumes / np.median(volumes[volumes > 0]))[:, None]


def volume_scores(volumes: np.ndarray) -> np.ndarray:
    """(graph,): signed z-scores about the running median."""
    logs = log_volumes(volumes)
    spread = max(step_spreads(logs, np.ones(len(logs)))[0], _LEAST_SPREAD)
    return (logs - running_median(logs))[:, 0] / spread


class _Comparison:
    """Inner products (snapshot,), from a `band`, of each snapshot and its neighbours."""

    def __init__(self, products: np.ndarray, near: np.ndarray) -> None:
        self._products, self._near = products, near
        count, padded = len(products), np.pad(products, ((REACH, REACH), (0, 0)))
        self.n_near, self.own = near.sum(axis=1), products[:, 0]
        shared, among = np.zeros((2, count))
        for j, k in product(range(LAGS), repeat=2):
            inner = padded[min(j, k) :][:count, abs(j - k)]
            shared += inner * near[:, k] * (j == REACH)
            among += inner * near[:, j] * near[:, k] * (j != k)
        self.theirs = _mean_near(self.own, near)  # of a neighbour with itself
        self.shared = shared / self.n_near  # of the snapshot with a neighbour
        self.among = among / (self.n_near * (self.n_near - 1))  # of two neighbours

    @property
    def distances(self) -> np.ndarray:
        """Squared, from the neighbours' mean."""
        mean = self.among + (self.theirs - self.among) / self.n_near
        return np.maximum(self.own - 2 * self.shared + mean, 1e-9 * (self.own + mean) + 1e-300)

    @property
    def usual(self) -> "_Comparison":
        """That of a series with the typical product at each lag.

        Where graphs persist, a snapshot at the end of a regime is further from its neighbours.
        """
        own, typical = self._products[:, 0], np.full(LAGS, np.median(self._products[:, 0]))
        for lag in range(1, min(LAGS, len(own))):
            both = (own[:-lag] + own[lag:]) / 2
            kept = np.divide(self._products[:-lag, lag], both, where=both > 0, out=0 * both)
            typical[lag] *= np.median(kept)
        typical = np.minimum.accumulate(typical)
        return _Comparison(np.tile(typical, (len(own), 1)), self._near)


def _mean_near(values: np.ndarray, near: np.ndarray) -> np.ndarray:
    at = (np.arange(len(values))[:, None] + OFFSETS).clip(0, len(values) - 1)
    return (values[at] * near).sum(axis=1) / near.sum(axis=1)


def _excess(distances: np.ndarray, noise: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether a snapshot lies further from its neighbours than its noise would take it."""
    return scores_for_size(np.log(distances / noise), sizes, 0.05, _DOUBT)


def _unfamiliar(
    products: np.ndarray, near: np.ndarray, sizes: np.ndarray, n_edges: np.ndarray | None
) -> np.ndarray:
    """Whether a snapshot has less in common with its neighbours than they have with each other.

    Neighbours across a change count too, since an anomaly may itself have passed for one.
    """
    around = neighbours(np.zeros(len(near)))
    found = _Comparison(products, around)
    if n_edges is None:
        slack = _FAINT**2 * np.abs(found.among)
    else:  # about what half a shared edge adds, so that a tiny graph may well share none
        slack = _mean_near(1 / n_edges, around) / n_edges / found.n_near / 2

    def lack(shared: np.ndarray, among: np.ndarray, slack: np.ndarray) -> np.ndarray:
        return np.log(among.clip(0) + slack + 1e-300) - np.log(shared.clip(0) + slack + 1e-300)

    usual = found.usual
    expected = lack(usual.shared, usual.among, _FAINT * usual.own)
    overall, in_regime = (
        lack(each.shared, found.among, slack) - expected
        for each in (found, _Comparison(products, near))
    )
    # One that is like the rest of its own regime is not unusual, however short that is.
    values = np.minimum(overall, in_regime.clip(min=0))
    scores = scores_for_size(values, sizes, _LEAST_SPREAD, _DOUBT, narrowing=0.5)
    return scores * np.sqrt(found.n_near / found.n_near.max())  # fewer neighbours say less
