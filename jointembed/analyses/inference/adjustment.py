"""The covariates that an analysis adjusts for, as terms of a linear model and as strata."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jointembed.analyses.inference import linear
from jointembed.analyses.inference.sample import Sample
from jointembed.errors import InputError, listing

# Each level is a column of the design, so more would take memory and leave little to test.
_MOST_LEVELS = 1000
_CATEGORY_NAME = re.compile(r"(site|scanner|cent(er|re)|batch|cohort|study)[\W_]?(id)?$", re.I)
# Shuffles stay within a category only if its strata hold at least this many subjects on average.
# A lower limit allows for more kinds of unequal spread, and leaves fewer distinct shuffles.
_SUBJECTS_IN_STRATUM = 3
# Narrower bands hold the covariates more nearly constant, and leave less to shuffle in each.
_SUBJECTS_IN_BAND = 10
_MOST_BANDS = 20

# For each covariate, the levels of a category, or None for a number.
Levels = dict[str, list[str] | None]


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The covariates of --adjust and --strata, for the graphs of a sample."""

    levels: Levels
    terms: pd.DataFrame  # (graph, term): each number, and each level of a category but its first
    strata: np.ndarray  # (graph,): shuffles stay within these

    @classmethod
    def of(cls, sample: Sample, adjust: Sequence[str], strata: str | None) -> "Adjustment":
        """`strata` counts as a category to adjust for, whatever its values."""
        names = list(adjust)
        if strata:
            names.append(strata)
        levels: Levels = {}
        for name in dict.fromkeys(names):
            levels[name] = _levels_of(sample, name, is_category=name == strata)
        if strata:
            _warn_of_lone_graphs(sample, strata)
        terms = terms_of(sample.column, levels, len(sample))
        return cls(levels, terms, _strata_of(sample, levels, strata))

    @cached_property
    def design(self) -> np.ndarray:
        """(graph, 1 + term): an intercept, and the terms in standard units."""
        standard = (self.terms - self.terms.mean()) / self.terms.std(ddof=0)
        return np.column_stack([np.ones(len(self.terms)), standard])

    @cached_property
    def basis(self) -> np.ndarray:
        """(graph, rank): orthonormal columns that span the design."""
        return linear.basis(self.design[:, 1:])

    def banded_strata(self, targets: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """(graph,): the strata, each cut into bands by what the covariates predict of `targets`.

        This is stratification by the propensity score. A class is never linear in a number, so what
        a line leaves of it still depends on that number. Within a band it hardly does. Of several
        `targets` (graph, class), the score is the first principal component of the predictions.
        """
        if None not in self.levels.values():  # no covariate is a number
            return self.strata
        fitted = linear.subject_means(self.basis @ (self.basis.T @ targets), subjects)[subjects]
        first_axis = np.linalg.svd(fitted - fitted.mean(axis=0), full_matrices=False).Vh[0]
        table = pd.DataFrame({"score": fitted @ first_axis, "subject": subjects})
        by_stratum = table.groupby(self.strata)
        n_subjects = by_stratum["subject"].transform("nunique")
        n_bands = (n_subjects // _SUBJECTS_IN_BAND).clip(1, _MOST_BANDS)
        bands = np.ceil(by_stratum["score"].rank(pct=True) * n_bands).to_numpy(int)
        return _crossed(self.strata, bands)

    def warn_of_small_strata(self, sample: Sample) -> None:
        """For cross-validation, in which a held-out graph leaves its stratum unbalanced."""
        if self.strata.any() and not _are_roomy(self.strata, sample):
            sample.warnings.append(
                "Folds split strata this small, which puts the scores far too low. If the strata "
                "are subjects or matched pairs, give them as --group instead."
            )

    def require_unexplained(self, targets: np.ndarray, name: str) -> None:
        """Refuse a target (graph, column) that follows from the covariates."""
        if not linear.basis(targets - targets.min(axis=0), self.basis).size:
            raise InputError(
                f"Nothing is left to explain: '{name}' hardly varies, or follows exactly from the "
                "covariates in --adjust and --strata. Choose another target, or adjust for less."
            )


def terms_of(column: Callable[[str], pd.Series], levels: Levels, n_graphs: int) -> pd.DataFrame:
    """(graph, term): treatment coding of the covariates, which `column` gives by name.

    A value that is missing, or an unknown level, gives NaN.
    """
    terms = [pd.DataFrame(index=range(n_graphs), dtype=float)]
    for name, known in levels.items():
        if known is None:
            terms.append(pd.DataFrame({name: _as_numbers(column(name))}))
        else:
            codes = pd.Index(known).get_indexer(_texts(column(name)))[:, None]
            indicators = np.where(codes < 0, np.nan, codes == np.arange(1, len(known)))
            term_names = [f"{name}={level}" for level in known[1:]]
            terms.append(pd.DataFrame(indicators, columns=term_names))
    return pd.concat(terms, axis=1)


def numbers_in(values: pd.Series, name: str) -> np.ndarray | None:
    """A column as numbers, or None if it holds categories. Numbers with a few words are refused."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return None
    numbers = _as_numbers(values)
    odd = ~np.isfinite(numbers)  # the cells that hold no number
    if not odd.any():
        return numbers
    if np.isnan(numbers).mean() > 0.5:
        return None
    raise InputError(
        f"'{name}' holds numbers, but also {listing(values[odd].unique(), 4)} (graph "
        f"{values.index[odd][0]}). Correct those cells, or empty them to leave their graphs out. "
        "If they all name sites, give the column as --strata."
    )


def _levels_of(sample: Sample, name: str, is_category: bool) -> list[str] | None:
    """A covariate's entry of `Levels`."""
    values = sample.varying(name)
    if not is_category and numbers_in(values, name) is not None:
        if values.nunique() > 2 and _CATEGORY_NAME.search(name):
            sample.warnings.append(
                f"'{name}' holds numbers, and so is adjusted for as one straight line. If they "
                f"are codes, give --strata {name}, or write them as words."
            )
        return None
    if values.nunique() > _MOST_LEVELS:
        raise InputError(
            f"'{name}' has {values.nunique():,} levels, and --adjust takes up to "
            f"{_MOST_LEVELS:,}. If it names subjects, give it as --group."
        )
    return sorted(set(_texts(values)))


def _strata_of(sample: Sample, levels: Levels, required: str | None) -> np.ndarray:
    """(graph,): the `required` category, crossed with each other one that leaves enough room.

    Sites may differ in spread as well as in mean, and no term takes that out. A number with only
    two values counts as a category.
    """
    strata = np.zeros(len(sample), int)
    if required:
        strata = pd.factorize(sample.column(required))[0]
    for name, known in levels.items():
        codes, distinct = pd.factorize(sample.column(name))
        if known is not None or len(distinct) == 2:
            finer = _crossed(strata, codes)
            if _are_roomy(finer, sample):
                strata = finer
    return strata


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number from 0 for each combination of two codes that occurs."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _are_roomy(strata: np.ndarray, sample: Sample) -> bool:
    return _SUBJECTS_IN_STRATUM * (strata.max() + 1) <= sample.n_subjects


def _warn_of_lone_graphs(sample: Sample, strata: str) -> None:
    values = sample.column(strata)
    lone_levels = _texts(values[~values.duplicated(keep=False)])
    if lone_levels:
        sample.warnings.append(
            f"'{strata}' has strata of only one graph ({listing(lone_levels, 4)}), which cannot be "
            "shuffled and add nothing to the tests. Merge them, or leave them out."
        )


def _as_numbers(values: pd.Series) -> np.ndarray:
    """A date counts days from 1970."""
    if pd.api.types.is_datetime64_dtype(values):
        return ((values - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)
    return pd.to_numeric(values, errors="coerce").to_numpy(float)


def _texts(values: pd.Series) -> list[str]:
    """Site 2 is the same level where an empty cell has made it 2.0."""
    return [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
