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

_MOST_LEVELS = 1000
_NAMES_CATEGORY = re.compile(r"(site|scanner|cent(er|re)|batch|cohort|study)[\W_]?(id)?$", re.I)
# Shuffles stay within a category only if its cells hold at least this many subjects on average.
_SUBJECTS_IN_CELL = 3
_SUBJECTS_IN_BAND, _MOST_BANDS = 10, 20

# For each covariate, the levels of a category, or None for a number.
Levels = dict[str, list[str] | None]


@dataclass(frozen=True, eq=False)
class Adjustment:
    levels: Levels
    terms: pd.DataFrame  # (graph, term): each number, and each level of a category but its first
    strata: np.ndarray  # (graph,): shuffles stay within these

    @classmethod
    def of(cls, sample: Sample, adjust: Sequence[str], strata: str | None) -> "Adjustment":
        """`strata` counts as a category to adjust for, whatever its values."""
        levels: Levels = {}
        cells = np.zeros(len(sample), int)
        for name in dict.fromkeys([*adjust, *filter(None, [strata])]):
            values = sample.varying(name)
            is_number = name != strata and numbers_in(values, name) is not None
            if not is_number and values.nunique() > _MOST_LEVELS:
                raise InputError(
                    f"'{name}' has {values.nunique():,} levels, and --adjust takes up to "
                    f"{_MOST_LEVELS:,}. If it names subjects, give it as --group."
                )
            if is_number and values.nunique() > 2 and _NAMES_CATEGORY.search(name):
                sample.cautions.append(
                    f"'{name}' holds numbers, and so is adjusted for as one straight line. If they "
                    f"are codes, give --strata {name}, or write them as words."
                )
            levels[name] = None if is_number else sorted(set(_texts(values)))
        # Sites may differ in spread as well as in mean, and no term takes that out.
        for name in sorted(levels, key=lambda name: name != strata):
            codes, found = pd.factorize(sample.column(name))
            finer = np.unique(cells * len(found) + codes, return_inverse=True)[1]
            roomy = _SUBJECTS_IN_CELL * (finer.max() + 1) <= sample.n_subjects
            if name == strata or (roomy and (levels[name] or len(found) == 2)):
                cells = finer
        if strata and len(alone := _levels_of_one(sample.column(strata))):
            sample.cautions.append(
                f"'{strata}' has strata of only one graph ({listing(alone, 4)}), which cannot be "
                "shuffled and add nothing to the tests. Merge them, or leave them out."
            )
        return cls(levels, terms_of(sample.column, levels, len(sample)), cells)

    @cached_property
    def design(self) -> np.ndarray:
        """(graph, 1 + term): an intercept, and the terms in standard units."""
        standard = (self.terms - self.terms.mean()) / self.terms.std(ddof=0)
        return np.column_stack([np.ones(len(self.terms)), standard])

    @cached_property
    def basis(self) -> np.ndarray:
        """(graph, rank): orthonormal columns that span the design."""
        return linear.basis(self.design[:, 1:])

    def strata_of_like_fit(self, targets: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """The strata, each cut into bands by what the covariates predict of `targets`.

        A class is never linear in a number, so what a line leaves of it still depends on that.
        """
        if None not in self.levels.values():
            return self.strata
        fitted = linear.subject_means(self.basis @ (self.basis.T @ targets), subjects)[subjects]
        leading = np.linalg.svd(fitted - fitted.mean(axis=0), full_matrices=False)[2][0]
        by_stratum = pd.DataFrame({"fit": fitted @ leading, "subject": subjects}).groupby(
            self.strata
        )
        counts = (by_stratum["subject"].transform("nunique") // _SUBJECTS_IN_BAND).clip(
            1, _MOST_BANDS
        )
        bands = np.ceil(by_stratum["fit"].rank(pct=True) * counts).to_numpy(int)
        return np.unique(self.strata * (_MOST_BANDS + 1) + bands, return_inverse=True)[1]

    def note_small_strata(self, sample: Sample) -> None:
        """For cross-validation, in which a held-out graph leaves its stratum unbalanced."""
        if _SUBJECTS_IN_CELL * (self.strata.max() + 1) > sample.n_subjects and self.strata.any():
            sample.cautions.append(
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


def terms_of(column: Callable[[str], pd.Series], levels: Levels, size: int) -> pd.DataFrame:
    """The terms of `size` graphs. A value that is missing, or an unknown level, gives NaN."""
    terms = [pd.DataFrame(index=range(size), dtype=float)]
    for name, known in levels.items():
        if known is None:
            terms.append(pd.DataFrame({name: _as_numbers(column(name))}))
        else:
            codes = pd.Index(known).get_indexer(_texts(column(name)))[:, None]
            marks = np.where(codes < 0, np.nan, codes == np.arange(1, len(known)))
            terms.append(pd.DataFrame(marks, columns=[f"{name}={each}" for each in known[1:]]))
    return pd.concat(terms, axis=1)


def numbers_in(values: pd.Series, name: str) -> np.ndarray | None:
    """A column as numbers, or None if it holds categories."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return None
    numbers = _as_numbers(values)
    odd = ~np.isfinite(numbers)
    if not odd.any():
        return numbers
    if np.isnan(numbers).mean() > 0.5:
        return None
    raise InputError(
        f"'{name}' holds numbers, but also {listing(values[odd].unique(), 4)} (graph "
        f"{values.index[odd][0]}). Correct those cells, or empty them to leave their graphs out. "
        "If they all name sites, give the column as --strata."
    )


def _as_numbers(values: pd.Series) -> np.ndarray:
    """A date counts days from 1970."""
    if pd.api.types.is_datetime64_dtype(values):
        return ((values - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)
    return pd.to_numeric(values, errors="coerce").to_numpy(float)


def _texts(values: pd.Series) -> list[str]:
    """Site 2 is the same level where an empty cell has made it 2.0."""
    return [f"{each:.15g}" if isinstance(each, float) else str(each) for each in values]


def _levels_of_one(values: pd.Series) -> list[str]:
    return _texts(values[~values.duplicated(keep=False)])
