"""Opening a netCDF file, and the values of its variables."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

# Other units, such as "years since birth", are those of plain numbers.
_DATE_UNITS = re.compile(r"(day|hour|minute|(milli|micro|nano)?second)s? since \d")
_GREGORIAN = ("standard", "gregorian", "proleptic_gregorian")
# How xarray opens a file. Dates are decoded later, where their units are those of dates.
LAZILY: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "cache": False}


@contextmanager
def opened(path: str) -> Iterator[dict[str, xr.Dataset]]:
    """Each group of a file, by the prefix that its variables' names get."""
    from jointembed.formats import hdf5  # h5py is slow to import

    if not hdf5.is_hdf5(path):  # the classic format, which has neither groups nor compression
        with xr.open_dataset(path, engine="scipy", **LAZILY) as dataset:
            yield {"": dataset}
        return
    hdf5.check_file(path)
    with xr.open_datatree(path, engine="h5netcdf", phony_dims="access", **LAZILY) as tree:
        yield {
            f"{node.path}/".lstrip("/").replace("/", "."): node.to_dataset()
            for node in tree.subtree
        }


def table_columns(groups: Mapping[str, xr.Dataset]) -> dict[str, xr.Variable]:
    """The variables along the dimension that has the most."""
    tables: dict[tuple, dict[str, xr.Variable]] = {}
    for prefix, dataset in groups.items():
        for name, variable in dataset.variables.items():
            if variable.ndim == 1:
                tables.setdefault((prefix, variable.dims), {})[str(name)] = variable
    return max(tables.values(), key=len, default={})


def values_of(variable: xr.Variable) -> np.ndarray:
    """Numbers, dates, or text with "" for what is missing."""
    calendar = str(variable.attrs.get("calendar", "standard")).lower()
    if _DATE_UNITS.match(str(variable.attrs.get("units"))) and calendar in _GREGORIAN:
        variable = xr.coders.CFDatetimeCoder(use_cftime=False).decode(variable)
    values = np.ravel(variable.to_numpy())
    if values.dtype.kind in "biufM":
        return values
    cells = ["" if pd.isna(cell) else cell for cell in values.tolist()]
    texts = [cell.decode(errors="replace") if type(cell) is bytes else cell for cell in cells]
    return np.array(texts, str)
