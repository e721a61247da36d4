"""The covariates that an analysis adjusts for, as the terms of a linear model.

| A covariate that holds      | Has the terms                                           |
|-----------------------------|---------------------------------------------------------|
| Words, or few whole numbers | `site=B`: 0 or 1, for each level but the first          |
| Other numbers               | `age`, and then `age'`, `age''`, ... for a spline's bends |
| The lengths of scans        | `1 / n_volumes`, in proportion to which noise falls     |
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from jointembed.design import linear
from jointembed.design.columns import Columns, as_numbers, as_texts, names_scan_lengths
from jointembed.errors import InputError

# Each level is a column of the model, so more would take memory and leave little to test.
_MOST_LEVELS = 1000
# Whole numbers with up to so many values are categories. A higher limit knows more codes for what
# they are, and spends more terms on scales and counts.
_MOST_CODES = 8
# More knots follow sharper bends, and each costs a term.
_MOST_KNOTS = 5
# Bends, and levels for numbers, are added only while there are so many units for each term. With
# fewer, small studies would follow curves better, and have less left to test.
_UNITS_PER_TERM = 5
# Total weights are sums in single precision, so values within this share of the range are the same.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Coding:
    """How covariates become terms. A stored model holds this, to code new graphs alike."""

    levels: dict[str, list[str] | None]  # of each covariate, or None for a number
    knots: dict[str, list[float]]  # of those numbers that have a spline
    reciprocals: list[str]  # the numbers that are taken as 1 / x

    @classmethod
    def of(cls, columns: Columns, names: Sequence[str], n_units: int) -> Self:
        """The most flexible coding that the sample has room for."""
        levels: dict[str, list[str] | None] = {}
        flexible, reciprocals = {}, []
        for name in names:
            numbers = columns.numbers(name)
            levels[name] = _levels_of(columns, name) if numbers is None else None
            if numbers is None or columns.says_number(name):
                continue
            if names_scan_lengths(columns[name]):
                reciprocals.append(name)
            elif len(np.unique(numbers)) > 2:
                flexible[name] = numbers

        n_terms = sum(len(known) - 1 if known else 1 for known in levels.values())
        spare_terms = max(n_units // _UNITS_PER_TERM - n_terms, 0) // max(len(flexible), 1)
        knots = {}
        for name, numbers in flexible.items():
            distinct = np.unique(numbers)
            are_codes = len(distinct) <= _MOST_CODES and not np.any(distinct % 1)
            # No curve can stand in for codes, so they are categories wherever they repeat enough.
            if are_codes and 3 * len(distinct) <= len(numbers):
                levels[name] = _levels_of(columns, name)
            elif spare_terms:
                knots[name] = _knots(numbers, min(_MOST_KNOTS, 2 + spare_terms))
        return cls(levels, knots, reciprocals)

    def to_attributes(self) -> dict[str, str]:
        return {
            "predictor_levels": json.dumps(self.levels),
            "predictor_knots": json.dumps(self.knots),
            "predictor_reciprocals": json.dumps(self.reciprocals),
        }

    @classmethod
    def from_attributes(cls, attrs: Mapping[str, Any]) -> Self:
        return cls(
            levels=json.loads(attrs["predictor_levels"]),
            knots=json.loads(attrs["predictor_knots"]),
            reciprocals=json.loads(attrs["predictor_reciprocals"]),
        )

    def terms_of(self, name: str, values: pd.Series) -> pd.DataFrame:
        """(graph, term): those of one covariate. A missing value or a new level gives NaN."""
        levels = self.levels[name]
        if levels is not None:
            codes = pd.Index(levels).get_indexer(as_texts(values))[:, None]
            indicators = np.where(codes < 0, np.nan, codes == np.arange(1, len(levels)))
            return pd.DataFrame(indicators, columns=[f"{name}={level}" for level in levels[1:]])
        curves = as_numbers(values)[:, None]
        if name in self.reciprocals:
            return pd.DataFrame(1 / np.where(curves > 0, curves, np.nan), columns=[f"1 / {name}"])
        if name in self.knots:
            curves = np.hstack([curves, _bends(curves, np.array(self.knots[name]))])
        return pd.DataFrame(curves, columns=[name + "'" * k for k in range(curves.shape[1])])


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of the graphs in use."""

    coding: Coding
    table: pd.DataFrame  # (graph, term), in the covariates' own units
    categories: dict[str, slice]  # the columns of `table` that each category has

    @classmethod
    def of(cls, columns: Columns, names: Sequence[str], n_units: int) -> Self:
        coding = Coding.of(columns, names, n_units)
        parts = [pd.DataFrame(index=range(len(columns)), dtype=float)]
        categories = {}
        n_terms = 0
        for name in names:
            parts.append(coding.terms_of(name, columns[name]))
            if coding.levels[name]:
                categories[name] = slice(n_terms, n_terms + parts[-1].shape[1])
            n_terms += parts[-1].shape[1]
        return cls(coding, pd.concat(parts, axis=1), categories)

    @cached_property
    def matrix(self) -> np.ndarray:
        """(graph, 1 + term): an intercept, and the terms in standard units."""
        values = self.table.to_numpy(float)
        standard = (values - values.mean(axis=0)) / values.std(axis=0)
        return np.column_stack([np.ones(len(values)), standard])

    def matrix_in_fold(self, training: np.ndarray) -> np.ndarray:
        """The `matrix`, with any level that no `training` graph has `filled_in`.

        That is how a model treats a new site, which would otherwise count as the first level.
        """
        is_unknown = np.zeros(self.table.shape, bool)
        for terms in self.categories.values():
            indicators = self.table.to_numpy(float)[:, terms]
            level = indicators @ np.arange(1, indicators.shape[1] + 1)
            is_unknown[~np.isin(level, level[training]), terms] = True
        if not is_unknown.any():
            return self.matrix
        mean = self.matrix[training, 1:].mean(axis=0)
        centred = self.matrix[:, 1:] - mean
        covariance = centred[training].T @ centred[training]
        filled = filled_in(np.where(is_unknown, np.nan, centred), covariance)
        return np.column_stack([self.matrix[:, 0], mean + filled])


def filled_in(centred: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Centred terms (graph, term), with each NaN predicted from the graph's other terms.

    Their mean would not do. Where a covariate nearly follows from the sites, their slopes may be
    huge and cancel, and a graph with only one of them would get an absurd prediction.
    """
    spreads = np.sqrt(covariance.diagonal())
    spreads = np.where(spreads > linear.RANK_TOLERANCE * spreads.max(initial=0), spreads, np.inf)
    correlations = covariance / spreads / spreads[:, None]
    filled = centred.copy()
    patterns, of_graph = np.unique(np.isnan(centred), axis=0, return_inverse=True)
    for number, unknown in enumerate(patterns):
        graphs, known = of_graph == number, ~unknown
        inverse = np.linalg.pinv(correlations[np.ix_(known, known)], rtol=linear.RANK_TOLERANCE)
        slopes = inverse @ (covariance[np.ix_(known, unknown)] / spreads[known, None])
        filled[np.ix_(graphs, unknown)] = centred[np.ix_(graphs, known)] / spreads[known] @ slopes
    return filled


def _levels_of(columns: Columns, name: str) -> list[str]:
    levels = sorted(set(as_texts(columns[name])))
    if len(levels) > _MOST_LEVELS:
        raise InputError(
            f"'{name}' has {len(levels):,} levels, and up to {_MOST_LEVELS:,} can be adjusted "
            "for. If it names subjects, give it as --group."
        )
    return levels


def _knots(numbers: np.ndarray, count: int) -> list[float]:
    """Even quantiles of the distinct values, so that no two knots coincide."""
    distinct = np.unique(numbers)
    distinct = distinct[np.diff(distinct, append=np.inf) > _ROUNDING * np.ptp(distinct)]
    return np.quantile(distinct, np.linspace(0, 1, min(count, len(distinct)))).tolist()


def _bends(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(graph, knot − 2): with x (graph, 1) itself, a basis of the natural cubic splines.

    Such a spline is a cubic between any two knots, and a straight line beyond the outer ones. With
    the knots t_1 to t_K, its basis is d_k − d_(K−1), for

        d_k = ((x − t_k)₊³ − (x − t_K)₊³) / (t_K − t_k).
    """
    cubes = np.maximum(x - knots, 0) ** 3
    d = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return (d[:, :-1] - d[:, -1:]) / (knots[-1] - knots[0])  # in the units of x
