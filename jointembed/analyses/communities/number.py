"""How many communities there are, by how well each number predicts the weights of hidden pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jointembed.analyses.communities import block_model
from jointembed.analyses.communities.block_model import Grouping, expected, group_sums
from jointembed.analyses.communities.starts import Starts, Totals, merged, totals
from jointembed.analyses.communities.ties import Fold
from jointembed.graphs.passes import Passes

MOST = 20
_FEWEST_MEMBERS = 3  # on average
_FOLDS = 10
# A large collection is precise enough with fewer of them: as many as read so many edges, from 2.
_EDGES_TO_READ = 10**6
# Where this share of the pairs are edges, losing some would itself be most of the noise.
_DENSE = 0.6
# The search stops after so many numbers that predict no better.
_PATIENCE = 3
# Real networks have structure at every scale, and large ones reward ever finer groups. So a further
# community must add this share of what the earlier ones gave on average, and stand out from the
# differences between folds.
_LEAST_ADDITION = 0.15
# The products of degrees never fit exactly: hubs cannot be linked twice. Groups of equal degree
# gain from that, and communities must gain so many times more.
_BEYOND_DEGREES = 1.25
_DEGREE_GROUPS = (2, 4, 8)


class Choice(NamedTuple):
    number: int
    gains: np.ndarray  # (number,), from 1: on hidden pairs, for each unit of weight


def choose(
    prepared: Callable[[Fold], Passes], whole: Passes, of_whole: Totals, seed: int
) -> Choice:
    """`prepared` gives passes over the graphs with a fold hidden, and `whole` has none hidden."""
    degrees, _, n_edges = of_whole
    most = min(MOST, np.count_nonzero(degrees) // _FEWEST_MEMBERS)
    if most < 2:
        return Choice(1, np.zeros(1))
    rng = np.random.default_rng(seed)
    is_dense = n_edges > _DENSE * whole.n_graphs * whole.space.n_pairs(loops=False)
    curves, of_degrees = [], []
    for number in range(np.clip(_EDGES_TO_READ // n_edges, 2, _FOLDS)):
        fold = Fold(number, _FOLDS, seed, is_dense)
        training = prepared(fold)
        starts = Starts.of(training, training(totals), most, seed)
        if not starts.degrees.any():
            return Choice(1, np.zeros(1))
        curve = [0.0]
        while len(curve) < most and len(curve) - 1 - _elbow(np.array([curve])) < _PATIENCE:
            k = len(curve) + 1
            grouping = block_model.best_start(training, starts.groupings(k, rng), k)
            curve.append(_hidden_gain(grouping, whole, fold))
        curves.append(curve)
        of_degrees.append(_gain_of_degrees(starts, whole, fold))

    length = max(map(len, curves))
    table = np.array([np.pad(curve, (0, length - len(curve)), "edge") for curve in curves])
    gains = table.mean(axis=0)
    best = _elbow(table)
    leads = table[:, best] - _BEYOND_DEGREES * np.array(of_degrees)
    return Choice(best + 1 if _is_above_zero(leads) else 1, gains)


def pruned(passes: Passes, grouping: Grouping) -> Grouping:
    """Merge communities for as long as one of them adds too little, now that they are refined.

    The number was chosen on rough groupings. If vertices come and go, those need a group too many.
    """
    while (k := grouping.sums.shape[1] - 1) > 1:
        labels = merged(grouping.labels, grouping.sums, k)
        fewer = block_model.refined(passes, Grouping(labels, group_sums(passes, [labels], k)[0]))
        if grouping.gain - fewer.gain > _LEAST_ADDITION * fewer.gain / (k - 1):
            break
        grouping = fewer
    return grouping


def _elbow(gains: np.ndarray) -> int:
    """In `gains` (fold, number), the position of the last that adds enough to the one before."""
    best = 0
    for position in range(1, gains.shape[1]):
        additions = gains[:, position] - gains[:, best]
        least = _LEAST_ADDITION * gains[:, best].mean() / max(best, 1) * (position - best)
        if additions.mean() > least and _is_above_zero(additions):
            best = position
    return best


def _is_above_zero(by_fold: np.ndarray) -> bool:
    """By two standard errors."""
    error = by_fold.std(ddof=1) / np.sqrt(len(by_fold)) if len(by_fold) > 1 else 0
    return bool(by_fold.mean() > 2 * error)


def _gain_of_degrees(starts: Starts, whole: Passes, fold: Fold) -> float:
    """What groups of equal degree gain because hubs have fewer ties to each other than expected.

    If they have more, the hubs are a community.
    """
    gains = [0.0]
    for k in _DEGREE_GROUPS:
        labels = starts.by_degree(k)
        grouping = Grouping(labels, group_sums(starts.passes, [labels], k)[0])
        if grouping.excess_within.sum() < 0:
            gains.append(_hidden_gain(grouping, whole, fold))
    return max(gains)


def _hidden_gain(trained: Grouping, whole: Passes, fold: Fold) -> float:
    """The gain on the hidden pairs, with the ratios of the others, for each unit of weight."""
    sums = group_sums(whole, [trained.labels], trained.sums.shape[1])[0]
    hidden = sums - trained.sums
    if fold.as_missing:  # the training graphs had there what the degrees would give
        hidden += expected(sums) / fold.count
    hidden = hidden.clip(min=0)
    gain = block_model.gain(hidden, expected(hidden), block_model.ratios(trained.sums))
    return gain * fold.count / sums.sum()
