"""The graphs that an analysis can use, and why it cannot use the others."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.inference.resampling import BlockShuffles, Shuffles, deal_folds
from jointembed.analyses.inference.settings import TOTAL_WEIGHT
from jointembed.analyses.request import Request
from jointembed.analyses.selection import matching
from jointembed.errors import InputError, listing
from jointembed.formats.covariates import join_covariates
from jointembed.graphs.timeline import time_order

_SUBJECT_NAME = re.compile(r"(sub|subject|participant)_?(id)?", re.IGNORECASE)
# Swapping two equal classes changes no test, so a p-value of 1 / 20 takes 40 arrangements.
_FEWEST_DISTINCT = 39
# So many shuffles are drawn in search of those. More would find rarer ones, and take longer.
_SHUFFLES_TRIED = 500
# The least p-value of n shuffles is 1 / (n + 1), so fewer than this cannot reach 0.05.
_FEWEST_PERMUTATIONS = 19


@dataclass(frozen=True)
class Sample:
    """The graphs that an analysis uses, with their covariates and who depends on whom."""

    fit: xr.Dataset  # only the graphs in use; of a collection, only their total weights
    covariates: pd.DataFrame
    subjects: np.ndarray  # numbered from 0; without repeated scans, one for each graph
    dropped: dict[str, list]  # graph ids by reason
    warnings: list[str] = field(default_factory=list)  # the analysis adds to these
    group: str | None = None  # the covariate that names the subjects
    n_blocks: int | None = None  # runs of consecutive graphs, if they are a series

    def __len__(self) -> int:
        return len(self.covariates)

    @property
    def n_subjects(self) -> int:
        return int(self.subjects.max()) + 1

    @property
    def units(self) -> np.ndarray:
        """(graph,): what may be taken as independent: its block of a series, or its subject."""
        if self.n_blocks is None:
            return self.subjects
        place_in_time = np.argsort(time_order(self.covariates))
        return place_in_time * self.n_blocks // len(self)

    def in_blocks(self, count: int | None) -> "Sample":
        """As a series that is cut into `count` runs, or with None as no series."""
        if count and 2 * count > len(self):
            raise InputError(
                f"{len(self):,} graphs are too few for {count:,} blocks of two or more. Ask for "
                "fewer --blocks, or add graphs."
            )
        return replace(self, n_blocks=count)

    def folds(self, count: int, seed: int, classes: np.ndarray | None = None) -> np.ndarray:
        """(graph,): each one's fold, from 0. Given each subject's class, they are stratified.

        The folds of a series are whole blocks, one after another.
        """
        if self.n_blocks is None:
            return deal_folds(self.subjects, count, seed, classes)
        return self.units * min(count, self.n_blocks) // self.n_blocks

    def column(self, name: str) -> pd.Series:
        return column_of(self.fit, self.covariates, name)

    def varying(self, name: str) -> pd.Series:
        """A column that has more than one value."""
        values = self.column(name)
        if values.nunique() == 1:
            raise InputError(
                f"'{name}' is constant: it is {values.iloc[0]} for all {len(self):,} graphs in "
                "use. Choose a covariate that varies."
            )
        return values

    def classes(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each graph's class as a number, and the classes' names."""
        classes, index = pd.factorize(self.varying(name), sort=True)
        if index.dtype.kind == "M":  # dates
            index = index.astype(str)
        names = index.to_numpy()
        if names.dtype.kind == "f" and np.all(np.abs(names) < 2**53) and not np.any(names % 1):
            names = names.astype(int)  # whole numbers, which an empty cell had turned into floats
        subjects_in_class = pd.Series(self.subjects).groupby(classes).nunique()
        alone = names[subjects_in_class == 1]
        if len(alone):
            if names.dtype.kind == "f":
                remedy = "For a measurement, use `jointembed regress`."
            elif self.group and len(alone) == len(names):
                remedy = "To match a subject's scans, leave out --group."
            else:
                remedy = "Merge such classes, or leave those graphs out with --where."
            raise InputError(
                f"'{name}' has classes of only one {self.group or 'graph'} ({listing(alone, 4)}), "
                f"which cannot be both learnt and tested. {remedy}"
            )
        return classes, names

    def shuffles(
        self,
        name: str,
        target: np.ndarray,
        seed: int,
        strata: np.ndarray,
        folds: np.ndarray | None = None,
    ) -> Shuffles:
        """The shuffles of a target, with a warning if few of them differ."""
        if self.n_blocks is None:
            shuffles = Shuffles(target, self.subjects, seed, folds, strata)
        else:
            shuffles = BlockShuffles(time_order(self.covariates), self.n_blocks, seed, strata)
        distinct = {target.tobytes()}
        for number in range(_SHUFFLES_TRIED):
            distinct.add(target[shuffles[number]].tobytes())
            if len(distinct) > _FEWEST_DISTINCT:
                return shuffles
        self.warnings.append(
            f"'{name}' has only about {len(distinct)} distinct shuffles among these graphs, too "
            "few for a permutation test at the 5% level. Add graphs, or use larger strata."
        )
        return shuffles

    def warn_of_few_permutations(self, count: int) -> None:
        if 0 < count < _FEWEST_PERMUTATIONS:
            self.warnings.append(
                f"With {count} shuffles no p-value can reach 0.05. Raise --permutations."
            )

    def in_order_of(self, ids: pd.Index) -> "Sample":
        """Sorted as in a collection with these ids, whose chunks are then read only once."""
        order = np.argsort(ids.get_indexer(self.covariates.index))
        return replace(
            self,
            fit=self.fit.isel(graph=order),
            covariates=self.covariates.iloc[order],
            subjects=self.subjects[order],
        )

    @property
    def total_weight(self) -> np.ndarray:
        """(graph, 1): the simplest feature, which every analysis is compared with."""
        return self.fit["total_weight"].values.astype(float)[:, None]

    def label(self, result: xr.Dataset) -> xr.Dataset:
        """Say which graphs a result is about."""
        counts = {"n_obs": len(self), "n_subjects": self.n_subjects}
        labelled = schema.with_labels(result.assign(counts), "graph", self.covariates)
        return labelled.assign_attrs(dropped=json.dumps(self.dropped))


def column_of(fit: xr.Dataset, covariates: pd.DataFrame, name: str) -> pd.Series:
    """A covariate, or each graph's total weight unless a covariate has that name."""
    if name == TOTAL_WEIGHT and schema.coordinate_name(name) not in covariates:
        return pd.Series(fit[name].values.astype(float), covariates.index)
    return schema.column(covariates, name)


def covariates_of(stored: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The graphs' `stored` covariates and a table's, which take the place of their namesakes."""
    settings = request.settings
    if request.table is None:
        if settings.id_column or settings.missing:
            raise InputError("--id-column and --missing describe --covariates FILE. Give that too.")
        return stored
    joined = join_covariates(stored.index, request.table, settings.id_column, settings.missing)
    columns = {name: column.to_numpy() for name, column in stored.items()}
    for name, column in joined.items():
        if name != "graph":
            columns[schema.coordinate_name(name)] = column.values
    return pd.DataFrame(columns, stored.index)


def select(
    fit: xr.Dataset,
    covariates: pd.DataFrame,
    needed: Sequence[str],
    group: str | None,
    where: Sequence[str] = (),
) -> Sample:
    """Of the graphs that match `where`, those with an embedding and all `needed` covariates."""
    if where:
        mask = matching(covariates, where)
        fit, covariates = fit.isel(graph=mask), covariates[mask]
    names = [*needed, group] if group else needed
    # For each reason to drop a graph, a mask of those that have it. The first reason counts.
    lacking = {f"no {name}": column_of(fit, covariates, name).isna().to_numpy() for name in names}
    if "features" in fit:
        lacking["no embedding"] = ~np.isfinite(fit["features"].values).all(axis=1)
    if "undetermined" in fit:
        lacking["too few observed pairs"] = fit["undetermined"].values.astype(bool)
    used = np.ones(len(covariates), bool)
    dropped = {}
    for reason, lacks in lacking.items():
        if (lacks & used).any():
            dropped[reason] = covariates.index[lacks & used].tolist()
        used &= ~lacks
    if used.sum() < 2:
        reasons = ", ".join(f"{len(ids):,} have {reason}" for reason, ids in dropped.items())
        raise InputError(
            f"Too few graphs can be used: {used.sum()} of {len(used):,} ({reasons or 'all'}). "
            "Check the covariates, and that their ids match the graphs'."
        )
    kept = covariates[used]
    warnings = [] if group else _warnings_of_repeats(kept, needed)
    return Sample(fit.isel(graph=used), kept, subjects_of(kept, group), dropped, warnings, group)


def _warnings_of_repeats(covariates: pd.DataFrame, needed: Sequence[str]) -> list[str]:
    """One, if a column that seems to name subjects has repeats and plays no part."""
    for name in covariates.columns:
        is_unused_subject = _SUBJECT_NAME.fullmatch(name) and name not in needed
        if is_unused_subject and covariates[name].dropna().duplicated().any():
            return [
                f"Some graphs have the same '{name}', but were taken to be independent, which "
                f"overstates the evidence. Add --group {name}."
            ]
    return []


def subjects_of(covariates: pd.DataFrame, group: str | None) -> np.ndarray:
    """(graph,): each one's subject, numbered from 0, by the covariate `group`."""
    if group is None:
        return np.arange(len(covariates))
    subjects, names = pd.factorize(schema.column(covariates, group))
    unknown = subjects < 0  # each of these stands alone
    subjects[unknown] = len(names) + np.arange(unknown.sum())
    if subjects.max() == 0:
        raise InputError(f"All graphs have the same '{group}'. --group needs two or more subjects.")
    return subjects
