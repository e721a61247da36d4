"""The tests of `associate`, and how their p-values become one."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.stats import false_discovery_control

from jointembed.design.flips import p_values


class Test(NamedTuple):
    looks_for: str
    # Its part of the level. Real traits mostly change very many pairs a little, so the two tests
    # that add up all pairs get the most.
    share: float


TESTS = {
    "global": Test("small changes in very many pairs", 0.35),
    "whitened": Test("the same, beyond the noise that pairs share", 0.3),
    "component": Test("a set of vertices whose pairs change together", 0.07),
    "vertex": Test("one vertex whose pairs change", 0.11),
    "edge": Test("a few strong pairs", 0.11),
    "cluster": Test("a connected set of pairs", 0.03),
    "total": Test("a change in all pairs, in one direction", 0.03),
}
# With no other tests than these, nothing is located, and no effect graph is needed.
GLOBAL_TESTS = ("global", "whitened")
# Even Fisher's z is a little larger in short scans, and whitening magnifies just that.
WHITENED_TESTS = ("whitened", "component")
# The tail of a statistic is fitted to one in so many flips, and to no fewer than so many. More give
# a steadier fit, of values that are less in the tail.
_FLIPS_PER_TAIL_FLIP = 10
_FEWEST_IN_TAIL = 6


def significance(
    nulls: np.ndarray, tests: Sequence[str], left_out: Collection[str] = ()
) -> xr.Dataset:
    """Non-parametric combination of the statistics `nulls` (target, 1 + flip, test).

    Every flip gets a p-value for each test, as if it were the data, and each is divided by its
    test's share. A target's p-value is the share of flips whose smallest such ratio is as small as
    the data's. Its family-wise one compares it with the most extreme target of each flip, as in
    Westfall and Young's minP. The tests that are `left_out` get only p-values of their own.

    For the q-values, the targets pool their flips. One target's flips alone could give no p-value
    small enough to stand out among hundreds.
    """
    by_test = np.apply_along_axis(lambda null: p_values(null, null), 1, nulls)
    log_p = np.log(by_test) + np.apply_along_axis(_beyond_the_flips, 1, nulls)
    is_combined = [name not in left_out for name in tests]
    log_p = log_p[..., is_combined]
    shares = np.array([TESTS[name].share for name in tests])[is_combined]
    # Many flips have the same smallest ratio, so Fisher's Σ log p breaks ties. All targets are
    # ranked together, so that their ranks can be compared within a flip.
    # Complex numbers sort by their real parts first.
    keys = (log_p - np.log(shares)).min(axis=2) + 1j * (log_p @ shares)
    _, ranks, counts = np.unique(keys.round(4), return_inverse=True, return_counts=True)
    ranks = ranks.reshape(keys.shape)
    observed_ranks = ranks[:, :1]
    alone = (ranks <= observed_ranks).mean(axis=1)
    pooled = counts.cumsum()[ranks[:, 0]] / ranks.size
    variables = {
        "p_value": ("target", alone),
        "q_value": ("target", np.maximum(false_discovery_control(pooled), alone)),
        "family_p_value": ("target", (ranks.min(axis=0) <= observed_ranks).mean(axis=1)),
        "test_p_value": (("target", "test"), by_test[:, 0]),
        "test_statistic": (("target", "test"), nulls[:, 0]),
    }
    return xr.Dataset(variables, {"test": np.array(tests, object)})


def _beyond_the_flips(null: np.ndarray) -> np.ndarray:
    """(1 + flip,): for the largest statistic, the log of how much rarer it is than its rank shows.

    A rank gives no p-value below 1 / flips. A test with a small share could then never outweigh
    the others' chance results, however clear its finding. So the tail is taken to be exponential.
    The data and the flips are treated alike, so the combined test is right even where it is not.
    """
    n_tail = min(max(len(null) // _FLIPS_PER_TAIL_FLIP, _FEWEST_IN_TAIL), len(null) - 1)
    threshold, *tail = np.sort(null)[-n_tail - 1 :]
    excesses = np.array(tail) - threshold
    # The median is unmoved by a real effect. A tail of whole numbers may have none.
    scale = max(np.median(excesses) / np.log(2), excesses.mean() / n_tail)
    log_factors = np.zeros(len(null))
    if excesses[-1] > excesses[-2] + 1e-5 * abs(tail[-1]):
        log_factors[null.argmax()] = min(np.log(n_tail) - excesses[-1] / scale, 0)
    return log_factors
