"""What a covariate holds: numbers or classes, and perhaps subjects, sites or times."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jointembed import schema
from jointembed.design import names
from jointembed.errors import InputError, listing
from jointembed.formats.tables import sentinel_values

# The least p-value of u units is 2^(1 − u), so fewer than this cannot reach 0.05.
FEWEST_UNITS = 6


@dataclass(frozen=True, eq=False)
class Columns:
    """The covariates of the graphs in use, and what the user has said of them."""

    table: pd.DataFrame
    as_classes: Collection[str] = ()
    as_numbers: Collection[str] = ()

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> pd.Series:
        return schema.column(self.table, name)

    def of_graphs(self, mask: np.ndarray) -> "Columns":
        return self if mask.all() else replace(self, table=self.table[mask])

    def stored_names(self, given: Collection[str]) -> set[Hashable]:
        """The table's own names for these columns. An unknown name is an error."""
        return {self[name].name for name in given}

    def says_classes(self, name: str) -> bool:
        return self[name].name in self.stored_names(self.as_classes)

    def says_number(self, name: str) -> bool:
        return self[name].name in self.stored_names(self.as_numbers)

    def varying(self, name: str) -> pd.Series:
        """A column that has more than one value, and no mark of a missing one such as -999."""
        values = self[name]
        if values.nunique(dropna=False) == 1:
            raise InputError(
                f"'{name}' is constant: it is {values.iloc[0]} for all {len(self):,} graphs in "
                "use. Choose a covariate that varies."
            )
        if not (self.says_classes(name) or self.says_number(name) or names_units(values)):
            refuse_sentinels(values, name, f"If it is a real value, add --numbers {name}.")
        return values

    def numbers(self, name: str) -> np.ndarray | None:
        """A column as numbers, or None if it holds categories."""
        values = self.varying(name)
        if self.says_classes(name):
            return None
        is_categorical = isinstance(values.dtype, pd.CategoricalDtype) or names_sites(values)
        if is_categorical and not self.says_number(name):
            return None
        numbers = as_numbers(values)
        odd = ~np.isfinite(numbers)  # the cells that hold no number
        if not odd.any():
            return numbers
        # One bad cell leaves a whole column as text, with its decimal commas.
        with_points = as_numbers(values.astype(str).str.replace(",", "."))
        if np.isnan(with_points).mean() > 0.5 and not self.says_number(name):
            return None
        if not np.isfinite(with_points).all():
            odd = ~np.isfinite(with_points)
        raise InputError(
            f"'{name}' should hold numbers, but has {listing(values[odd].unique(), 4)} (graph "
            f"{values.index[odd][0]}). Correct those cells, or name them in --missing to leave "
            f"their graphs out. If the values are categories, add --classes {name}."
        )

    def classes(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each graph's class as a number from 0, and the classes' names."""
        classes, index = pd.factorize(self.varying(name), sort=True)
        if index.dtype.kind == "M":  # dates
            index = index.astype(str)
        labels = index.to_numpy()
        if labels.dtype.kind == "f" and np.all(np.abs(labels) < 2**53) and not np.any(labels % 1):
            labels = labels.astype(int)  # whole numbers, which an empty cell had turned into floats
        return classes, labels


def refuse_sentinels(values: pd.Series, name: str, other_remedy: str = "") -> None:
    """One such number, taken at its word, would decide a whole regression."""
    if values.dtype.kind not in "iuf":
        return
    found = sentinel_values(values.to_numpy(float))
    if found:
        n_graphs = values.isin(found).sum()
        marks = ",".join(map(str, found))
        raise InputError(
            f"'{name}' is {marks} for {n_graphs:,} of the graphs, far from its other values. If "
            f"that marks a missing value, add --missing={marks}. {other_remedy}".strip()
        )


def as_numbers(values: pd.Series) -> np.ndarray:
    """NaN for what is no number. A date counts days from 1970."""
    if pd.api.types.is_datetime64_dtype(values):
        return ((values - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(float)
    return pd.to_numeric(values, errors="coerce").to_numpy(float)


def as_texts(values: pd.Series) -> list[str]:
    """Site 2 is the same level where an empty cell has made it 2.0."""
    return [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]


def names_units(values: pd.Series) -> bool:
    """Whether a column's name and values are those of subjects or families."""
    name = str(values.name)
    if not ((names.is_of_units(name) or names.may_be_of_units(name)) and _holds_labels(values)):
        return False
    if names.is_of_units(name):
        return names.is_of_subjects(name) or values.nunique() > 2  # and not a yes or a no
    return values.nunique() >= FEWEST_UNITS


def names_subjects(values: pd.Series) -> bool:
    """Whether they are those of subjects, and not of families."""
    return names_units(values) and names.may_be_of_subjects(str(values.name))


def names_sites(values: pd.Series) -> bool:
    """Whether a column's name and values are those of sites or scanners."""
    if not (names.is_of_sites(str(values.name)) and _holds_labels(values)):
        return False
    return 2 <= values.nunique() <= len(values) / 2


def names_scan_lengths(values: pd.Series) -> bool:
    """Whether a column holds the scans' numbers of volumes, or durations, and those differ."""
    if values.dtype.kind not in "iuf" or not names.is_of_scan_lengths(str(values.name)):
        return False
    return values.nunique() > 1 and values.min() > 0


def names_times(values: pd.Series) -> bool:
    """Whether a column gives every graph a date or a time of its own."""
    is_named_so = values.dtype.kind in "iuf" and names.is_of_times(str(values.name))
    if not (is_named_so or values.dtype.kind == "M"):
        return False
    return values.is_unique and bool(np.isfinite(as_numbers(values)).all())


def _holds_labels(values: pd.Series) -> bool:
    """Words or whole numbers, and not measurements or dates."""
    if values.dtype.kind == "f":
        return bool((values.dropna() % 1 == 0).all())
    return values.dtype.kind != "M"
