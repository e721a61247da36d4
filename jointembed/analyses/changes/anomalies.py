"""Snapshots that are unlike their neighbours, in structure or in volume.

A snapshot's neighbours are the nearest in its regime that have its phase: other Sundays, for a
Sunday. Each *sign* of an unusual structure is a robust z-score.

| Sign       | The snapshot                                                                |
|------------|-----------------------------------------------------------------------------|
| `edges`    | Has less in common with its neighbours than they have with each other       |
| `vertices` | Differs in its vertices' strengths by more than its differing pairs explain |
| `distance` | Is further from its neighbours than usual, even allowing for its thinness   |
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.ndimage import median_filter

from jointembed.analyses.changes.jumps import running_median, step_spread
from jointembed.analyses.changes.neighbours import FEWEST, Neighbours, nearest
from jointembed.analyses.changes.signs import LEAST_SPREAD, NEIGHBOURS, SIGNS, Comparison
from jointembed.features.shapes import Shapes

LEVEL = 0.05  # the chance of any false anomaly in a whole series
# A median absolute deviation of n normal values is as precise as a standard deviation of so many n.
_MAD_EFFICIENCY = 0.37
# A spread is never less than that of sampling, and knowing so is worth so many degrees of freedom.
_PRIOR_DF = 10
# A phase's own centre and spread count as much as those of all phases once it has come so often.
_CYCLES_TO_TRUST = 8
# A snapshot with a score over this is no standard for the others, though it may not be flagged.
_SUSPECT = 2
_LONG_WINDOW = 21  # in snapshots


def threshold(n_snapshots: int, n_scores: float, prior_df: float = _PRIOR_DF) -> float:
    """Bonferroni's bound over `n_scores` one-sided z-scores.

    It is a quantile of Student's t, since their spread is itself estimated from the snapshots.
    """
    return float(stats.t.isf(LEVEL / n_scores, _MAD_EFFICIENCY * n_snapshots + prior_df))


def structure_scores(
    snapshots: Shapes, regimes: np.ndarray, phases: np.ndarray
) -> tuple[np.ndarray, Neighbours]:
    """The z-scores (snapshot, sign), and the neighbours that they compare each snapshot with."""
    of_phase_in_regime = nearest(regimes * (phases.max() + 1) + phases, NEIGHBOURS)
    has_enough = of_phase_in_regime.counts >= FEWEST
    neighbours = of_phase_in_regime.where(has_enough, nearest(phases, NEIGHBOURS))
    is_suspect = _scores(snapshots, neighbours, phases).max(axis=1) > _SUSPECT
    neighbours = neighbours.without(is_suspect)
    scores = _scores(snapshots, neighbours, phases)
    if not has_enough.all():
        # Its regime is too short to repeat its phase. Then a snapshot is unusual only if it is
        # unlike both its phase in other regimes, and the other phases in its own.
        in_regime = nearest(regimes, NEIGHBOURS)
        other_scores = _scores(snapshots, in_regime, np.zeros_like(phases))
        scores[~has_enough] = np.minimum(scores, other_scores)[~has_enough]
        neighbours = neighbours.where(has_enough, in_regime)
    return scores, neighbours


def volume_scores(logs: np.ndarray, regimes: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """(graph,): signed z-scores of the log volumes, less their cycle, about the running median."""
    spread = max(step_spread(logs, np.ones(len(logs))), LEAST_SPREAD)
    logs = logs - pd.Series(logs).groupby(regimes).transform("median").to_numpy()
    # An ordinary day between rainy ones is not unusual, so a longer median must agree.
    medians = running_median(logs), median_filter(logs, _LONG_WINDOW, mode="reflect")
    departures = logs - logs.clip(np.minimum(*medians), np.maximum(*medians))
    # A weekend's volume may vary more than a weekday's.
    sizes = pd.Series(np.abs(departures))
    of_phase = sizes.groupby(phases).transform("quantile", 0.75).to_numpy()
    return departures / spread / np.maximum(of_phase / max(sizes.quantile(0.75), spread), 1)


def _scores(snapshots: Shapes, neighbours: Neighbours, phases: np.ndarray) -> np.ndarray:
    is_judged = neighbours.counts >= FEWEST
    scores = np.zeros((len(is_judged), len(SIGNS)))
    if is_judged.any():
        comparison = Comparison(snapshots, neighbours, np.flatnonzero(is_judged))
        signs = comparison.edges(), comparison.vertices(), comparison.distance()
        for k, (values, least_spreads) in enumerate(signs):
            scores[is_judged, k] = _z_scores(values, least_spreads, phases[is_judged])
    return scores


def _z_scores(values: np.ndarray, least_spreads: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """Each value's variance is that of its sampling noise, and what the series has beyond that."""
    by_phase = pd.Series(values).groupby(phases)
    n_cycles = by_phase.transform("size").to_numpy()
    trust = n_cycles / (n_cycles + _CYCLES_TO_TRUST)
    centres = trust * by_phase.transform("median").to_numpy() + (1 - trust) * np.median(values)
    departures = values - centres

    # The median of a squared normal value is this share of its variance.
    excess = pd.Series(departures**2 / stats.chi2.median(1) - least_spreads**2)
    overall = max(excess.median(), 0)
    of_phase = trust * excess.groupby(phases).transform("median").to_numpy() + (1 - trust) * overall
    # The threshold counts on knowing part of the spread, and this part is not known. Neighbours
    # share their standards, so the values tell as much of it as half as many independent ones.
    beyond_sampling = np.maximum(of_phase, overall) * (1 + _PRIOR_DF / (len(values) / 2))
    return departures / np.sqrt(least_spreads**2 + beyond_sampling)
