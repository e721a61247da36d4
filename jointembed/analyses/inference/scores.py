"""Scores of held-out predictions, and their gains over baselines, each with a 95% interval.

A score's variance comes from a cluster bootstrap of the predictions: units are drawn with
replacement, each with all its graphs. That alone would miss how much the trained models vary, which
doubles the variance where there is little to learn. So the variance is doubled. A model and its
baselines share their resamples, so the interval of a gain is paired.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from jointembed.analyses.inference.cross_validation import TraitPredictions
from jointembed.design.draws import INTERVALS_STREAM
from jointembed.design.study import Design

# More resamples give steadier intervals and take longer. There are as many as keep resamples ×
# graphs below `_MOST_COUNTS`, within these limits.
_MOST_COUNTS = 2**21
_FEWEST_RESAMPLES = 30
_MOST_RESAMPLES = 200


class Score(NamedTuple):
    resampled: np.ndarray  # (1 + resample,): of the data, and then of each resample
    interval: np.ndarray  # (bound,)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Each method computes its score for all resamples at once, as sums weighted by `_counts`."""

    observed: np.ndarray  # (graph,): the number, or the number of the class
    clusters: np.ndarray  # (graph,): the units that are resampled, numbered from 0
    seed: int
    # (graph,): if given, the AUROC compares only graphs of the same site.
    sites: np.ndarray | None = None
    variance_factor: float = 2  # 1 for a model that is given, and not learnt from these graphs

    def r_squared(self, predictions: TraitPredictions) -> Score:
        """1 − Σ (y − ŷ)² / Σ (y − ȳ)². Its interval is normal in log(1 − R²)."""
        counts = self._counts
        centred = self.observed - self.observed.mean()
        total_squares = counts @ centred**2 - (counts @ centred) ** 2 / counts.sum(axis=1)
        total_squares[total_squares <= 1e-12 * total_squares[0]] = np.nan
        unexplained = counts @ (self.observed - predictions.values) ** 2 / total_squares
        factor = np.exp(self.margin(np.log(unexplained.clip(min=1e-300))))
        return Score(1 - unexplained, 1 - unexplained[0] * np.array([factor, 1 / factor]))

    def accuracy(self, predictions: TraitPredictions) -> Score:
        shares = self._counts @ (predictions.values == self.observed) / self._counts.sum(axis=1)
        return self._with_wilson_interval(shares, self._n_clusters)

    def balanced_accuracy(self, predictions: TraitPredictions) -> Score:
        """The mean over the classes of the share of each that is recognised."""

        def recall(k: int) -> np.ndarray:
            counts = self._counts[:, self.observed == k]
            return counts @ (predictions.values[self.observed == k] == k) / counts.sum(axis=1)

        return self._with_wilson_interval(self._mean_over_classes(recall), self._effective_size)

    def auroc(self, predictions: TraitPredictions) -> Score:
        """The mean over the classes of the AUROC of each against the rest.

        That is the Mann-Whitney statistic: the share of pairs of a graph in the class and one
        outside it, in which the first has the more evidence for it. A tie counts half.
        """
        evidence = predictions.evidence
        assert evidence is not None
        sites = np.zeros(len(evidence), int) if self.sites is None else self.sites

        def of_class(k: int) -> np.ndarray:
            wins = n_pairs = np.zeros(len(self._counts))
            for site in np.unique(sites):
                graphs = np.flatnonzero(sites == site)
                graphs = graphs[np.argsort(evidence[graphs, k])]
                counts, in_class = self._counts[:, graphs], self.observed[graphs] == k
                # (resample, value): how many graphs have each distinct value, in rising order.
                starts = np.unique(evidence[graphs, k], return_index=True)[1]
                inside = np.add.reduceat(counts * in_class, starts, axis=1)
                outside = np.add.reduceat(counts * ~in_class, starts, axis=1)
                wins = wins + np.vecdot(inside, outside.cumsum(axis=1) - outside / 2)
                n_pairs = n_pairs + inside.sum(axis=1) * outside.sum(axis=1)
            return wins / n_pairs

        return self._with_wilson_interval(self._mean_over_classes(of_class), self._effective_size)

    def margin(self, resampled: np.ndarray) -> float:
        """Half the width of a symmetric interval, from `resampled` (1 + resample,).

        Two predictions may agree in every graph by chance, and then so do all resamples. So the
        variance also has what one more unit would add, in which they differ.
        """
        return self._quantile * np.sqrt(self._variance(resampled) + self._effective_size**-2)

    def _variance(self, scores: np.ndarray) -> float:
        """From the resamples among `scores` (1 + resample,)."""
        resampled = scores[1:][np.isfinite(scores[1:])]
        return self.variance_factor * resampled.var() if len(resampled) else 0.0

    @cached_property
    def _n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @cached_property
    def _class_sizes(self) -> np.ndarray:
        """The units in each class. Those of a number are all in one."""
        if self.observed.dtype.kind == "f":
            return np.array([self._n_clusters])
        classes_of_clusters = np.unique([self.observed, self.clusters], axis=1)[0]
        return np.unique(classes_of_clusters, return_counts=True)[1]

    @cached_property
    def _effective_size(self) -> float:
        """So many units in equal classes would tell as much: a rare class is a small sample."""
        sizes = self._class_sizes
        return min(len(sizes) ** 2 / np.sum(1 / sizes), self._n_clusters)

    @cached_property
    def _quantile(self) -> float:
        """Of Student's t, with Welch's degrees of freedom, which a rare class makes few."""
        variances = 1 / self._class_sizes
        df = variances.sum() ** 2 / np.sum(variances**2 / np.maximum(self._class_sizes - 1, 1))
        return stdtrit(min(df, self._n_clusters - 1), 0.975)

    @cached_property
    def _counts(self) -> np.ndarray:
        """(1 + resample, graph): how often each graph is drawn. The first row is the data."""
        n_clusters = self._n_clusters
        affordable = _MOST_COUNTS // len(self.clusters)
        n_resamples = int(np.clip(affordable, _FEWEST_RESAMPLES, _MOST_RESAMPLES))
        rng = np.random.default_rng([self.seed, INTERVALS_STREAM])
        drawn = rng.multinomial(n_clusters, np.full(n_clusters, 1 / n_clusters), n_resamples)
        return np.vstack([np.ones(n_clusters), drawn])[:, self.clusters]

    def _mean_over_classes(self, score: Callable[[int], np.ndarray]) -> np.ndarray:
        """A resample that lacks a class has no score for it."""
        with np.errstate(invalid="ignore"):
            scores = np.ma.masked_invalid([score(k) for k in np.unique(self.observed)])
        return scores.mean(axis=0).filled(np.nan)

    def _with_wilson_interval(self, shares: np.ndarray, n_units: float) -> Score:
        """Wilson's score interval, which stays within 0 and 1, and has a width even at either.

        For a share p of n trials, and c = z² / n, it is

            (p + c/2 ± √(c p (1 − p) + c²/4)) / (1 + c).

        Here n is the number that gives a binomial share the variance of `shares` (1 + resample,).
        A few units may agree by chance, so it is never more than what the `variance_factor` usually
        leaves of `n_units`.
        """
        share, variance = shares[0], self._variance(shares)
        n_trials = n_units / self.variance_factor
        if variance > 1e-12 and 0 < share < 1:
            n_trials = min(share * (1 - share) / variance, n_trials)
        c = self._quantile**2 / n_trials
        margin = np.sqrt(c * share * (1 - share) + c**2 / 4)
        interval = (share + c / 2 + np.array([-margin, margin])) / (1 + c)
        return Score(shares, interval.clip(0, 1))


Measure = Callable[[Scorer, TraitPredictions], Score]


def score_variables(
    design: Design,
    observed: np.ndarray,
    predictions: Mapping[str, TraitPredictions],
    measures: Mapping[str, Measure],
) -> xr.Dataset:
    """Each of the `measures` for the model and each baseline, the gains, and any scores by site.

    The keys of `predictions` are the prefixes of their variables, and the model's is empty.
    """
    site = design.settings.held_out
    sites, site_names = design.columns.classes(site) if site else (None, None)
    # A model knows nothing of a new site's share of each class, so that must not count for it.
    compared_within = sites if design.holds_out_new_sites else None
    scorer = Scorer(observed, design.clusters, design.settings.seed, compared_within)
    scores = compared_scores(scorer, predictions, measures)
    if sites is None or site_names is None:
        return scores
    by_site = _by_site(scorer, sites, predictions[""], measures)
    return scores.assign(by_site).assign_coords(held_out=site_names)


def compared_scores(
    scorer: Scorer, predictions: Mapping[str, TraitPredictions], measures: Mapping[str, Measure]
) -> xr.Dataset:
    """As `score_variables`, without sites. There may be no baseline."""
    baselines = [prefix for prefix in predictions if prefix]
    variables: dict[str, Any] = {}
    for name, measure in measures.items():
        scores = {prefix: measure(scorer, each) for prefix, each in predictions.items()}
        for prefix, score in scores.items():
            variables[prefix + name] = float(score.resampled[0])
            variables[f"{prefix}{name}_interval"] = "bound", score.interval
        if not baselines:
            continue
        gains = np.array([scores[""].resampled - scores[prefix].resampled for prefix in baselines])
        margins = np.array([scorer.margin(gain) for gain in gains])
        intervals = gains[:, :1] + np.outer(margins, [-1, 1])
        variables[f"{name}_gain"] = "baseline", gains[:, 0]
        variables[f"{name}_gain_interval"] = ("baseline", "bound"), intervals
    labels = {"bound": np.array(["low", "high"], object)}
    if baselines:
        labels["baseline"] = np.array([prefix.removesuffix("_") for prefix in baselines], object)
    return xr.Dataset(variables, labels)


def _by_site(
    scorer: Scorer,
    sites: np.ndarray,
    predictions: TraitPredictions,
    measures: Mapping[str, Measure],
) -> dict[str, Any]:
    scores: dict[str, list[Score]] = {name: [] for name in measures}
    for site in range(sites.max() + 1):
        at_site = sites == site
        clusters = np.unique(scorer.clusters[at_site], return_inverse=True)[1]
        of_site = Scorer(scorer.observed[at_site], clusters, scorer.seed)
        for name, measure in measures.items():
            scores[name].append(measure(of_site, predictions.of_graphs(at_site)))
    variables: dict[str, Any] = {"n_obs_by_site": ("held_out", np.bincount(sites))}
    for name, by_site in scores.items():
        variables[f"{name}_by_site"] = "held_out", [score.resampled[0] for score in by_site]
        intervals = [score.interval for score in by_site]
        variables[f"{name}_by_site_interval"] = ("held_out", "bound"), intervals
    return variables
