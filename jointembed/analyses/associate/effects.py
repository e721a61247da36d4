"""How large an effect is: over a set of pairs, and at each pair.

A *standardised* effect is the change in a pair's weight, in its standard deviations, for each
standard deviation of the target. Both are taken beyond the covariates.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax, stdtrit

from jointembed.analyses.associate.effect_graphs import EffectGraphs
from jointembed.analyses.associate.flipping import FlippedView, GlobalFlips, LocalFlips
from jointembed.analyses.associate.pair_regression import PairRegression, regress_pairs
from jointembed.analyses.associate.pair_sets import ALL
from jointembed.design import linear
from jointembed.design.noise import Noise
from jointembed.features.pair_tables import ViewPasses

# The prior of the effects is a mixture of normals, whose spreads rise by this factor from the
# narrowest, in standard errors. A finer grid takes longer, and hardly changes an estimate.
_NARROWEST = 0.25
_SPREAD_FACTOR = 2**0.5
_EM_STEPS = 200
# The t statistics are rounded to so many decimals, so that each distinct one is fitted once.
_DECIMALS = 2
_LARGEST_T = 1000
# The common share of the noise is only an estimate, so at least this much is left to each pair.
_LEAST_OWN_NOISE = 0.1


class EffectSize(NamedTuple):
    """The mean of the pairs' squared standardised effects. It is unbiased, and so may be < 0."""

    mean_square: float
    interval: np.ndarray  # (bound,)


def effect_size(wide: EffectGraphs, flipped: GlobalFlips, n_units: int) -> EffectSize:
    """Of all pairs, from the *excess* of the sum of T² over those of the flips."""
    noise = float(flipped.noise[0])
    per_unit = _excess_per_unit(flipped.alignment, wide.set_variances)[ALL]
    excess = float(_beyond_flips(flipped.squares)) * noise
    return EffectSize(excess / per_unit, _bounds(excess, noise, flipped, n_units) / per_unit)


def mean_squares_by_set(plain: FlippedView, flipped: LocalFlips) -> np.ndarray:
    """(set,): the same for each set of pairs, without intervals."""
    noise = plain.noise(plain.unflipped, plain.graphs.squares.by_set)[0].astype(float)
    per_unit = _excess_per_unit(flipped.alignment, plain.graphs.set_variances)
    return _beyond_flips(flipped.squares) * noise / per_unit


def root(mean_squares: np.ndarray | float) -> np.ndarray:
    """As an effect size. A standardised effect lies between −1 and 1."""
    return np.sqrt(np.clip(mean_squares, 0, 1))


def _beyond_flips(statistics: np.ndarray) -> np.ndarray:
    return statistics[0] - statistics[1:].mean(axis=0)


def _excess_per_unit(alignments: np.ndarray, set_variances: np.ndarray) -> np.ndarray:
    """(set,): that of a standardised effect of 1. The flips keep a little of an effect."""
    excess = _beyond_flips(alignments**2) * set_variances
    return np.where(excess > 0, excess, np.inf)


def _bounds(excess: float, noise: float, flipped: GlobalFlips, n_units: int) -> np.ndarray:
    """The 95% interval of the excess of all pairs.

    Let T = δ + ε, for the effect δ and the noise ε. The excess estimates θ = ‖δ‖², with the error
    2 δ·ε + (‖ε‖² less its mean). The second part has the variance v of the flips. The first has
    4 λ θ, where λ is the variance of the noise in the direction of δ.

    A flip's overlap with the data is ε′·(δ + ε), for other noise ε′. Once the parts that are known
    have been taken out, its variance is λ θ + v / 2, which gives λ.
    """
    v = flipped.squares[1:].var() * noise**2
    known = linear.basis(np.column_stack([flipped.own_overlap[1:], flipped.alignment[1:]]))
    of_overlaps = linear.residuals(flipped.overlap[1:].astype(float), known).var()
    estimate = max(excess, 0)
    # No less than that of an effect that is shaped like the noise, since a weak one shows no λ.
    along_effect = max((of_overlaps - v / 2) / (max(estimate, v**0.5) or 1), v / (2 * noise or 1))
    # The bounds are the roots of (estimate − θ)² = t² (v + 4 λ θ).
    t_squared = stdtrit(n_units - 1, 0.975) ** 2
    shift = 2 * t_squared * along_effect
    half_width = np.sqrt(t_squared * v + 2 * shift * estimate + shift**2)
    return estimate + shift + np.array([-half_width, half_width])


class PairEffects(NamedTuple):
    """Each is (contrast, pair). A pair that never varies has 0."""

    slopes: np.ndarray  # by least squares, in the units of the plain weights
    standard_errors: np.ndarray
    shrunk: np.ndarray  # the slopes that new graphs are expected to show
    to_standard: np.ndarray  # the factor that standardises a slope
    quantile: float  # a 95% interval reaches so many standard errors


def pair_effects(
    passes: ViewPasses,
    plain: FlippedView,
    flipped: LocalFlips,
    regression: PairRegression,
    rows: np.ndarray,
) -> PairEffects:
    """One pass, or two if pairs are missing. `rows` are the target's contrasts in `regression`.

    A standard error is that of least squares, times what a sandwich estimate adds for unequal
    spread and repeated scans. That factor is pooled over the pairs, since each one's own would be
    too noisy in a small group.
    """
    graphs, design, target = plain.graphs, plain.design, plain.target
    with_target = linear.extended(graphs.basis, target.values)
    no_contrasts = np.empty((len(design), 0))
    errors = regress_pairs(passes, len(graphs.pairs), with_target, no_contrasts)
    variances = errors.residual_squares / (errors.n_graphs - with_target.shape[1]).clip(min=1)

    contrasts = linear.standardized(target.beyond(graphs.basis))
    residuals = linear.residuals(graphs.squares.sketch.astype(float), with_target)
    if_independent = np.sum(residuals**2) / max(len(design) - with_target.shape[1], 1)
    factors = Noise(residuals, with_target, design.clusters)(contrasts) / (if_independent or 1)

    slopes, contrast_squares = regression.slopes[rows], regression.contrast_squares[rows]
    standard_errors = np.sqrt(factors[:, None] * variances / contrast_squares)
    varies = (regression.residual_squares > 0) & np.isfinite(contrast_squares)
    squares_where_observed = regression.residual_squares * target.observed.mean()
    to_standard = np.sqrt(
        np.divide(contrast_squares, squares_where_observed, np.zeros_like(slopes), where=varies)
    )

    of_all_pairs = (
        target.weights.sum() * graphs.total_variance * np.count_nonzero(graphs.pair_scale)
    )
    common_noise = float(np.mean(flipped.sums[1:, ALL] ** 2) / of_all_pairs)
    shrunk = slopes.copy()  # a slope that has no error stays as it is
    for contrast, mask in enumerate(varies & (standard_errors > 0)):
        if mask.any():
            scales = standard_errors[contrast, mask]
            shrunk[contrast, mask] = _shrunk(slopes[contrast, mask] / scales, common_noise) * scales
    n_clusters = len(np.unique(design.clusters[target.observed]))
    degrees_of_freedom = max(min(n_clusters - 1, target.observed.sum() - with_target.shape[1]), 1)
    quantile = stdtrit(degrees_of_freedom, 0.975)
    return PairEffects(slopes, standard_errors, shrunk, to_standard, quantile)


def _shrunk(t: np.ndarray, common_noise: float) -> np.ndarray:
    """The effects that are expected, in standard errors, given all pairs' `t` statistics.

    A share of their variance, the `common_noise`, moves all pairs together. It would pass for a
    wide effect, and so their mean is shrunk on its own, as by James and Stein.
    """
    mean = t.mean()
    kept_of_mean = 1 - common_noise / max(mean**2, common_noise, 1e-300)
    own_noise = max(1 - common_noise, _LEAST_OWN_NOISE)
    return kept_of_mean * mean + (t - mean) * _shrinkage((t - mean) / own_noise**0.5)


def _shrinkage(t: np.ndarray) -> np.ndarray:
    """Empirical Bayes: the posterior mean of each effect over its estimate, given all their `t`.

    The prior is a mixture of normals about 0, as in Stephens's adaptive shrinkage, and EM finds its
    weights. So a few large effects among many small ones keep their size.
    """
    rounded = np.abs(t).clip(max=_LARGEST_T).round(_DECIMALS)
    sizes, of_pair, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    n_spreads = int(np.log(max(2 * sizes[-1], 1) / _NARROWEST) / np.log(_SPREAD_FACTOR)) + 1
    priors = np.append(0, _NARROWEST * _SPREAD_FACTOR ** np.arange(n_spreads)) ** 2
    likelihoods = softmax(-(sizes[:, None] ** 2) / (2 + 2 * priors) - np.log1p(priors) / 2, axis=1)
    weights = np.full(len(priors), 1 / len(priors))
    for _ in range(_EM_STEPS):
        weights *= counts / (likelihoods @ weights) @ likelihoods / len(t)
    shrinkage = likelihoods @ (weights * priors / (1 + priors)) / (likelihoods @ weights)
    return shrinkage[of_pair]
