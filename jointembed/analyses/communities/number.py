"""How many communities there are, by how well each number predicts the weights of hidden pairs."""

from collections.abc import Callable
from functools import partial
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
_EDGES_IN_ALL_FOLDS = 10**6
# Where this share of the pairs are edges, losing some would itself be most of the noise.
_DENSE = 0.6
# The search stops after so many numbers that predict no better.
_PATIENCE = 3
# Real networks have structure at every scale, and large ones reward ever finer groups. So a further
# community must add this share of what the earlier ones gave on average, and stand out from the
# differences between folds. A small one need only add its own share of the weight.
_LEAST_ADDITION = 0.15
# Groups that do not keep together must gain so many times what groups of equal degree do.
_BEYOND_DEGREES = 1.25


class Choice(NamedTuple):
    number: int
    gains: np.ndarray  # (number,), from 1: on hidden pairs, for each unit of weight


class _Hidden(NamedTuple):
    """How a grouping does on the hidden pairs, for each unit of their weight."""

    gain: float
    modularity: float
    smallest: float  # the share of the weight that its lightest group has


def choose(
    prepared: Callable[[Fold], Passes], whole: Passes, of_whole: Totals, seed: int
) -> Choice:
    """`prepared` gives passes over the graphs with a fold hidden, and `whole` has none hidden."""
    degrees, _, n_edges = of_whole
    most = min(MOST, int(np.count_nonzero(degrees)) // _FEWEST_MEMBERS)
    if most < 2:
        return Choice(1, np.zeros(1))
    rng = np.random.default_rng(seed)
    is_dense = n_edges > _DENSE * whole.n_graphs * whole.space.n_pairs(loops=False)
    curves, of_degrees = [], []
    for number in range(np.clip(_EDGES_IN_ALL_FOLDS // n_edges, 2, _FOLDS)):
        fold = Fold(number, _FOLDS, seed, is_dense)
        training = prepared(fold)
        its_totals = training(totals)
        if not its_totals.n_edges:
            return Choice(1, np.zeros(1))
        starts = Starts.of(training, its_totals, most, seed)
        curve = [_Hidden(0, 0, 1)]
        for k in range(2, most + 1):
            best_so_far = _elbow(np.array([curve])) + 1
            if k > best_so_far + _PATIENCE:
                break
            curve.append(_on_hidden(starts.best(k, rng), whole, fold))
        curves.append(curve)
        by_degree = [_on_hidden(grouping, whole, fold).gain for grouping in starts.by_degree]
        of_degrees.append(max([0, *by_degree]))

    length = max(map(len, curves))
    padded = np.array([curve + curve[-1:] * (length - len(curve)) for curve in curves])
    gains, modularities, _ = np.moveaxis(padded, -1, 0)  # (fold, number) each
    best = _elbow(padded)
    keep_together = _is_above_zero(modularities[:, best])
    beat_degrees = _is_above_zero(gains[:, best] - _BEYOND_DEGREES * np.array(of_degrees))
    return Choice(best + 1 if keep_together or beat_degrees else 1, gains.mean(axis=0))


def pruned(passes: Passes, grouping: Grouping) -> Grouping:
    """Merge communities for as long as one of them adds too little, now that they are refined.

    The number was chosen on rough groupings. If vertices come and go, those need a group too many.
    """
    while (k := grouping.sums.shape[1] - 1) > 1:
        labels = merged(grouping.labels, grouping.sums, k)
        fewer = block_model.refined(passes, Grouping(labels, group_sums(passes, [labels], k)[0]))
        if grouping.gain - fewer.gain > _least_addition(fewer.gain, k, _smallest_share(grouping)):
            break
        grouping = fewer
    return grouping


def _elbow(curves: np.ndarray) -> int:
    """The position of the last number that adds enough, given each fold's `_Hidden` for each."""
    gains, _, smallest = np.moveaxis(curves, -1, 0)
    best = 0
    for position in range(1, gains.shape[1]):
        additions = gains[:, position] - gains[:, best]
        least = _least_addition(gains[:, best].mean(), best + 1, smallest[:, position].mean())
        if additions.mean() > least * (position - best) and _is_above_zero(additions):
            best = position
    return best


def _least_addition(gain: float, k: int, smallest: float) -> float:
    """To the `gain` of k communities, for one more. The `smallest` then has this share."""
    return gain * min(_LEAST_ADDITION / max(k - 1, 1), smallest)


def _smallest_share(grouping: Grouping) -> float:
    weights = grouping.sums.sum(axis=(0, 1)) + grouping.sums.sum(axis=(0, 2))
    return weights[weights > 0].min() / weights.sum()


def _is_above_zero(by_fold: np.ndarray) -> bool:
    """By two standard errors."""
    error = by_fold.std(ddof=1) / np.sqrt(len(by_fold)) if len(by_fold) > 1 else 0
    return bool(by_fold.mean() > 2 * error)


def _on_hidden(trained: Grouping, whole: Passes, fold: Fold) -> _Hidden:
    sums = group_sums(whole, [trained.labels], trained.sums.shape[1])[0]
    hidden = sums - trained.sums
    if fold.as_missing:  # the training graphs had there what the degrees would give
        hidden += expected(sums) / fold.n_folds
    hidden = hidden.clip(min=0)
    # By the training degrees, since a thin graph's few hidden edges would explain themselves.
    totals_of = partial(np.sum, axis=(1, 2), keepdims=True)
    by_degrees = (
        expected(trained.sums) * totals_of(hidden) / totals_of(trained.sums).clip(min=1e-30)
    )
    gain = block_model.gain(hidden, by_degrees, block_model.ratios(trained.sums))
    excess = np.trace(hidden - by_degrees, axis1=1, axis2=2).sum()
    weight = sums.sum() / fold.n_folds
    return _Hidden(gain / weight, excess / weight, _smallest_share(trained))
