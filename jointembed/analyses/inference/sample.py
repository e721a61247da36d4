"""The graphs that an analysis can use, and why it cannot use the others."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.request import Request
from jointembed.analyses.selection import matching
from jointembed.design.columns import as_numbers, as_texts
from jointembed.design.settings import TOTAL_WEIGHT
from jointembed.design.study import Design
from jointembed.design.targets import covariates_in, observed_mask
from jointembed.errors import InputError
from jointembed.formats.covariates import join_covariates


@dataclass(frozen=True)
class Sample:
    """The graphs that an analysis uses, with their covariates."""

    fit: xr.Dataset  # only the graphs in use; of a collection, only their total weights
    covariates: pd.DataFrame
    dropped: dict[str, list] = field(default_factory=dict)  # graph ids by reason
    warnings: list[str] = field(default_factory=list)  # the analysis adds to these

    def __len__(self) -> int:
        return len(self.covariates)

    def without(self, lacking: Mapping[str, np.ndarray]) -> "Sample":
        """Drop some graphs, given a mask of those with each reason. The first reason counts."""
        used = np.ones(len(self), bool)
        dropped = dict(self.dropped)
        for reason, lacks in lacking.items():
            if (lacks & used).any():
                dropped[reason] = self.covariates.index[lacks & used].tolist()
            used &= ~lacks
        if used.sum() < 2:
            reasons = ", ".join(f"{len(ids):,} have {reason}" for reason, ids in dropped.items())
            raise InputError(
                f"Too few graphs can be used: {used.sum()} of {len(used):,} ({reasons or 'all'}). "
                "Check the covariates, and that their ids match the graphs'."
            )
        return Sample(self.fit.isel(graph=used), self.covariates[used], dropped, self.warnings)

    def in_order_of(self, ids: pd.Index) -> "Sample":
        """Sorted as in a collection with these ids, whose chunks are then read only once."""
        order = np.argsort(ids.get_indexer(self.covariates.index))
        return replace(self, fit=self.fit.isel(graph=order), covariates=self.covariates.iloc[order])

    @property
    def total_weight(self) -> np.ndarray:
        """(graph, 1): the simplest feature, which every analysis is compared with."""
        return self.fit[TOTAL_WEIGHT].values.astype(float)[:, None]

    def label(self, result: xr.Dataset, design: Design) -> xr.Dataset:
        """Say which graphs a result is about, and what its design was.

        People pass results on, so it gets no covariate that the analysis did not use.
        """
        ids, units = self.covariates.index, design.units
        result = result.assign(
            n_obs=len(self),
            n_subjects=len(self) if design.series else units.count,
            unit=("graph", units.of_graph + 1),
        )
        used = design.columns.stored_names(design.covariates_used)
        covariates = self.covariates[[name for name in self.covariates.columns if name in used]]
        return schema.with_labels(result, "graph", covariates).assign_attrs(
            dropped=json.dumps(self.dropped),
            study_design=design.sentence,
            adjusted=json.dumps(list(design.terms.coding.levels)),
            near_copies=json.dumps([ids[members].tolist() for members in units.near_copies]),
            resampling="sign flips",
        )


def with_measures(covariates: pd.DataFrame, measures: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """With some `measures` of the graphs as columns too, unless a covariate has the same name."""
    stored = {schema.coordinate_name(name): values for name, values in measures.items()}
    return covariates.assign(**{k: values for k, values in stored.items() if k not in covariates})


def covariates_of(stored: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The graphs' `stored` covariates and a table's, which take the place of their namesakes."""
    settings = request.settings
    if settings.missing:
        stored = stored.apply(_without_marks, marks=settings.missing)
    if request.table is None:
        if settings.id_column:
            raise InputError("--id-column describes --covariates FILE. Give that too.")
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
    where: Sequence[str],
    targets: Sequence[str] = (),
) -> Sample:
    """Of the graphs that match `where`, those with an embedding and all `needed` covariates.

    Of several `targets`, a graph needs only one.
    """
    if where:
        mask = matching(covariates, where)
        fit, covariates = fit.isel(graph=mask), covariates[mask]
    table = with_measures(covariates, {TOTAL_WEIGHT: fit[TOTAL_WEIGHT].values})
    names = [*covariates_in(targets[0], table), *needed] if len(targets) == 1 else needed
    lacking = {f"no {name}": schema.column(table, name).isna().to_numpy() for name in names}
    if len(targets) > 1:
        lacking["none of the targets"] = ~np.any([observed_mask(table, t) for t in targets], axis=0)
    if "features" in fit:
        lacking["no embedding"] = ~np.isfinite(fit["features"].values).all(axis=1)
    if "undetermined" in fit:
        lacking["too few observed pairs"] = fit["undetermined"].values.astype(bool)
    return Sample(fit, covariates).without(lacking)


def _without_marks(values: pd.Series, marks: Sequence[str]) -> pd.Series:
    """With NaN for each of the `marks` of a missing value, in any letter case."""
    is_marked = np.isin(np.char.lower(as_texts(values)), np.char.lower(marks))
    if values.dtype.kind in "iuf":
        is_marked |= np.isin(values, as_numbers(pd.Series(marks)))
    return values.mask(is_marked) if is_marked.any() else values
