"""The tests of each vertex, and of each pair of groups. All are on the plain weights.

A set of pairs has two z-scores, and its statistic is the larger. That of its sum sees pairs that
all move one way, and that of its sum of squares those that move either way. Each is from the cube
root of a chi-square, which is nearly normal, as Wilson and Hilferty showed.

A set is measured against its *pooled* noise, over all graphs alike. The noise of its own flips is
mostly that of the smaller group, where a strong effect would count as noise and never stand out.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from jointembed.analyses.associate.flipping import FlippedView, LocalFlips, ratio
from jointembed.analyses.associate.pair_sets import ALL
from jointembed.design.flips import p_values


class FamilyTests(NamedTuple):
    """Of one family of sets, such as the vertices."""

    statistic: np.ndarray  # (set,)
    p_value: np.ndarray  # family-wise
    q_value: np.ndarray


def z_scores(plain: FlippedView, flipped: LocalFlips, family: slice) -> np.ndarray:
    """(1 + flip, set)."""
    return np.maximum(_of_sums(plain, flipped, family), _of_squares(plain, flipped, family))


def family_tests(plain: FlippedView, flipped: LocalFlips, family: slice) -> FamilyTests:
    null = z_scores(plain, flipped, family)
    observed, largest = null[0].astype(float), null.max(axis=1)
    varies = plain.graphs.varies_in_set[family]
    # Z-scores have about the same null in every set. So the sets pool their flips, for p-values
    # that are fine enough for a false discovery rate.
    alone = p_values(observed[varies], null[:, varies].ravel())
    family_wise = np.where(varies, p_values(observed, largest), 1)
    return FamilyTests(observed, family_wise, q_values(alone, varies))


def q_values(of_tested: np.ndarray, is_tested: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's, from the p-values of those in the mask. The others get 1."""
    values = np.ones(len(is_tested))
    values[is_tested] = false_discovery_control(of_tested)
    return values


def _of_sums(plain: FlippedView, flipped: LocalFlips, family: slice) -> np.ndarray:
    """(1 + flip, set). A chi-square over its df has a cube root of 1 − v ± √v, for v = 2 / 9 df."""
    df = float(plain.target.weights.sum())
    pooled = plain.graphs.squares.pooled_sums[family] / len(plain.design)
    roots = np.cbrt(ratio(flipped.sums[:, family] ** 2, (df * pooled).astype(np.float32)))
    variance = 2 / (9 * df)
    return (roots - (1 - variance)) / variance**0.5


def _of_squares(plain: FlippedView, flipped: LocalFlips, family: slice) -> np.ndarray:
    """(1 + flip, set). Correlated pairs have unknown df, so the flips give the mean and spread."""
    squares, over_own_noise = plain.graphs.squares, flipped.whitened[:, family]
    own_roots = np.cbrt(over_own_noise)
    own_over_pooled = ratio(plain.noise(plain.unflipped, squares.whitened)[0], squares.pooled)
    # What all sets have in common is only the scale of the effect graph.
    own_over_pooled /= own_over_pooled[ALL] or 1
    roots = np.cbrt(1 + (over_own_noise - 1) * own_over_pooled[family].astype(np.float32))
    return ratio(roots - own_roots.mean(axis=0), own_roots.std(axis=0))
