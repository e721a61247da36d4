"""The graphs that an analysis can use, and why it cannot use the others."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.errors import InputError, suggestion

_NAMES_SUBJECTS = re.compile(r"(sub|subject|participant)_?(id)?", re.IGNORECASE)


@dataclass(frozen=True)
class Sample:
    fit: xr.Dataset  # only the graphs in use
    covariates: pd.DataFrame
    subjects: np.ndarray  # numbered from 0; without repeated scans, one for each graph
    dropped: dict[str, list]  # graph ids by reason
    cautions: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.covariates)

    @property
    def n_subjects(self) -> int:
        return int(self.subjects.max()) + 1

    def column(self, name: str) -> pd.Series:
        return column(self.covariates, name)

    def varying(self, name: str) -> pd.Series:
        """A column that has more than one value."""
        values = self.column(name)
        if values.nunique() == 1:
            raise InputError(
                f"'{name}' is constant: it is {values.iloc[0]} for all {len(self):,} graphs in "
                "use. Choose a covariate that varies."
            )
        return values

    def in_order_of(self, ids: pd.Index) -> "Sample":
        """A collection is read in order, and a user may have sorted the fit."""
        order = np.argsort(ids.get_indexer(self.covariates.index))
        covariates, subjects = self.covariates.iloc[order], self.subjects[order]
        return replace(
            self, fit=self.fit.isel(graph=order), covariates=covariates, subjects=subjects
        )

    def label(self, result: xr.Dataset) -> xr.Dataset:
        """Say which graphs a result is about."""
        counts = {"n_obs": len(self), "n_subjects": self.n_subjects}
        labelled = schema.with_labels(result.assign(counts), "graph", self.covariates)
        return labelled.assign_attrs(dropped=json.dumps(self.dropped))


def select(
    fit: xr.Dataset, covariates: pd.DataFrame, needed: Sequence[str], group: str | None
) -> Sample:
    """The graphs that have an embedding and all of the `needed` covariates."""
    names = [*needed, *([group] if group else [])]
    lacking = {f"no {name}": column(covariates, name).isna().to_numpy() for name in names}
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
    cautions = () if group else _ignored_repeats(kept, needed)
    return Sample(fit.isel(graph=used), kept, subjects_of(kept, group), dropped, cautions)


def _ignored_repeats(covariates: pd.DataFrame, needed: Sequence[str]) -> tuple[str, ...]:
    for name in filter(_NAMES_SUBJECTS.fullmatch, covariates.columns):
        if name not in needed and covariates[name].dropna().duplicated().any():
            return (
                f"Some graphs have the same '{name}', but were taken to be independent, which "
                f"overstates the evidence. Add --group {name}.",
            )
    return ()


def subjects_of(covariates: pd.DataFrame, group: str | None) -> np.ndarray:
    if group is None:
        return np.arange(len(covariates))
    subjects, names = pd.factorize(column(covariates, group))
    unknown = subjects < 0  # each of these stands alone
    subjects[unknown] = len(names) + np.arange(unknown.sum())
    if subjects.max() == 0:
        raise InputError(f"All graphs have the same '{group}'. --group needs two or more subjects.")
    return subjects


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of covariates or of the vertex table, by the name that its user knows."""
    stored = schema.coordinate_name(name)
    for candidate in (stored, f"{stored}_"):
        if candidate in table:
            return table[candidate]
    of_vertices = table.index.name == "vertex"
    if "," in name and all(part.strip() in table for part in name.split(",")):
        remedy = "Name one at a time, as in --adjust Age --adjust Sex."
    elif len(table.columns):
        remedy = suggestion(name, table.columns)
    elif of_vertices:
        remedy = "The vertices have no attributes: import the graphs with --vertices FILE."
    else:
        remedy = "The graphs have none: give a table of them with --covariates FILE."
    raise InputError(
        f"There is no {'vertex attribute' if of_vertices else 'covariate'} '{name}'. {remedy}"
    )
