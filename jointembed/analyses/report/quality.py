"""A cohort's quality: what besides the target shows in its graphs, and which graphs are unusual.

All of it is read from a sketch of the graphs and from their covariates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation

from jointembed.analyses.inference.reading import LEVEL
from jointembed.design import linear, names
from jointembed.design.columns import Columns, names_scan_lengths, names_sites, names_units
from jointembed.design.flips import Flips, linear_p_value
from jointembed.design.terms import Terms
from jointembed.design.units import Units
from jointembed.features.pair_tables import ViewPasses, survey, table_passes
from jointembed.features.sketch import sketch_of
from jointembed.features.weightings import Weighting, weighting_of
from jointembed.graphs import Graphs

_FLIPS = 999
# More principal components would show weaker effects, and use up more of a small cohort.
_TESTED_AXES = 10
# A graph is far from the rest beyond this robust z-score of its log distance, as Iglewicz and
# Hoaglin advise. A lower limit lists more ordinary graphs.
_FAR = 3.5
# Nor is it far within this factor of the median distance, however alike the others' distances are.
_LEAST_FAR = 1.25


class Link(NamedTuple):
    """How strongly a covariate goes with the graphs, or with a target."""

    share: float  # of the variance, beyond what chance gives
    p_value: float

    @property
    def is_significant(self) -> bool:
        return self.p_value <= LEVEL


def nuisances(covariates: pd.DataFrame) -> dict[str, str]:
    """The columns of sites, head motion and scan lengths, each with the name of its kind."""
    found = {}
    for name, column in covariates.items():
        if names_sites(column):
            found[str(name)] = "site"
        elif names_scan_lengths(column):
            found[str(name)] = "scan length"
        elif column.dtype.kind in "iuf" and names.is_of_motion(str(name)) and column.nunique() > 1:
            found[str(name)] = "motion"
    return found


@dataclass(frozen=True, eq=False)
class Quality:
    covariates: pd.DataFrame
    targets: Sequence[str]
    weighting: Weighting
    plain_sketch: np.ndarray  # (graph, k)
    wide_sketch: np.ndarray

    @classmethod
    def of(cls, graphs: Graphs, covariates: pd.DataFrame, targets: Sequence[str]) -> Self:
        """A few passes. The `covariates` have a row for each of the `graphs`."""
        weighting = weighting_of(graphs, ()).for_tests()
        pairs, facts = survey(graphs, weighting.maps)
        passes = table_passes(graphs, pairs, weighting.maps)
        sketches = [sketch_of(ViewPasses(passes, k), pairs) for k in range(len(weighting.views))]
        is_observed = facts.n_missing < graphs.space.n_pairs(loops=False)
        plain, wide = (sketches[k][is_observed].astype(float) for k in (0, -1))
        return cls(covariates[is_observed], targets, weighting, plain, wide)

    @cached_property
    def nuisances(self) -> dict[str, str]:
        found = nuisances(self.covariates)
        return {name: kind for name, kind in found.items() if name not in self.targets}

    @cached_property
    def sites(self) -> list[str]:
        return [name for name, kind in self.nuisances.items() if kind == "site"]

    def with_graphs(self, name: str, within_sites: bool = True) -> Link:
        """How much of the variance of the standardised pairs a covariate explains.

        The p-value is that of their leading principal components.
        """
        axes = linear.leading_axes(self.wide_sketch, _TESTED_AXES)
        return self._link(name, self.wide_sketch, axes, within_sites)

    def with_target(self, name: str, target: str) -> Link:
        is_known = self.covariates[target].notna().to_numpy()
        values = self._terms([target], is_known)
        outcome = np.full((len(is_known), values.shape[1]), np.nan)
        outcome[is_known] = values
        return self._link(name, outcome, outcome, within_sites=True)

    @cached_property
    def distances(self) -> pd.Series:
        """Each graph's distance from the mean of its site, as a multiple of the median one.

        That of a graph which is alone at its site is NaN.
        """
        left = 1 - linear.leverages(self._site_basis)
        squares = (linear.residuals(self.plain_sketch, self._site_basis) ** 2).sum(axis=1)
        distances = pd.Series(np.sqrt(squares / np.where(left > 1e-6, left, np.nan)))
        return (distances / (distances.median() or 1)).set_axis(self.covariates.index)

    @cached_property
    def far_limit(self) -> float:
        logs = np.log(self.distances[self.distances > 0])
        spread = median_abs_deviation(logs, scale="normal") if len(logs) else 0
        return max(float(np.exp(_FAR * spread)), _LEAST_FAR)

    @property
    def far_graphs(self) -> pd.Series:
        """Their distances, the largest first."""
        return self.distances[self.distances > self.far_limit].sort_values(ascending=False)

    @property
    def near_copies(self) -> list[list]:
        """The ids in each set. Scans that a column already gives to one subject make none."""
        return [self.covariates.index[members].tolist() for members in self._units.near_copies]

    @property
    def has_subjects(self) -> bool:
        return bool(self._units.groups)

    @cached_property
    def _units(self) -> Units:
        subjects = [str(name) for name, column in self.covariates.items() if names_units(column)]
        groups = [name for name in subjects if self.covariates[name].dropna().duplicated().any()]
        residuals = linear.residuals(self.plain_sketch, self._site_basis)
        return Units.by_columns(Columns(self.covariates), groups).with_near_copies(
            residuals, seed=0
        )

    @cached_property
    def _site_basis(self) -> np.ndarray:
        return linear.basis(self._terms(self.sites, np.ones(len(self.covariates), bool)))

    def _terms(self, of: Sequence[str], chosen: np.ndarray) -> np.ndarray:
        """(chosen graph, term), for those of these covariates that vary there."""
        table = self.covariates[chosen]
        varying = [name for name in of if table[name].nunique() > 1]
        numbers = [name for name in varying if table[name].dtype.kind in "iuf"]
        sites = [name for name in varying if names_sites(self.covariates[name])]
        # As straight lines, but for the lengths of scans, which have their own rule.
        lines = [
            name for name in numbers if name not in sites and not names_scan_lengths(table[name])
        ]
        return Terms.of(Columns(table, sites, lines), varying, len(table)).matrix[:, 1:]

    def _link(self, name: str, outcome: np.ndarray, tested: np.ndarray, within_sites: bool) -> Link:
        """Between a covariate and an `outcome` (graph, k). The p-value is that of `tested`."""
        chosen = self.covariates[name].notna().to_numpy() & ~np.isnan(outcome).any(axis=1)
        if chosen.sum() < 3:
            return Link(np.nan, np.nan)
        sites = self.sites if within_sites and name not in self.sites else []
        basis = linear.basis(self._terms(sites, chosen))
        added = linear.basis(self._terms([name], chosen), basis)
        residuals = linear.residuals(outcome[chosen], basis)
        n_free, n_added = len(basis) - basis.shape[1], added.shape[1]
        if not 0 < n_added < n_free or np.allclose(residuals, 0):
            return Link(np.nan, np.nan)
        unexplained = 1 - np.sum((added.T @ residuals) ** 2) / np.sum(residuals**2)
        adjusted_share = 1 - unexplained * n_free / (n_free - n_added)
        units = np.unique(self._units.of_graph[chosen], return_inverse=True)[1]
        p_value = linear_p_value(Flips(units, basis, None, seed=0), _FLIPS, added, tested[chosen])
        return Link(max(adjusted_share, 0), p_value)
