"""The graphs that an analysis can use, and why it cannot use the others."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.errors import InputError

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
        return schema.column(self.covariates, name)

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
        """The collection's order, since its chunks are then read once."""
        order = np.argsort(ids.get_indexer(self.covariates.index))
        covariates, subjects = self.covariates.iloc[order], self.subjects[order]
        return replace(
            self, fit=self.fit.isel(graph=order), covariates=covariates, subjects=subjects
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


def covariates_of(fit: xr.Dataset, path: str | None, id_column: str | None) -> pd.DataFrame:
    """The fit's own covariates and those in a file, which take the place of their namesakes."""
    own = schema.labels(fit, "graph")
    if path is None:
        if id_column:
            raise InputError("--id-column names a column of --covariates FILE. Give that too.")
        return own
    from jointembed.formats.covariates import join_covariates

    joined = join_covariates(own.index, path, id_column)
    return own.assign(**{schema.coordinate_name(k): v.to_numpy() for k, v in joined.items()})


def select(
    fit: xr.Dataset, covariates: pd.DataFrame, needed: Sequence[str], group: str | None
) -> Sample:
    """The graphs that have an embedding and all of the `needed` covariates."""
    names = [*needed, *([group] if group else [])]
    lacking = {f"no {name}": schema.column(covariates, name).isna().to_numpy() for name in names}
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
    subjects, names = pd.factorize(schema.column(covariates, group))
    unknown = subjects < 0  # each of these stands alone
    subjects[unknown] = len(names) + np.arange(unknown.sum())
    if subjects.max() == 0:
        raise InputError(f"All graphs have the same '{group}'. --group needs two or more subjects.")
    return subjects
