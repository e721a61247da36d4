"""The reader of time series: a correlation matrix for each scan in a file."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.errors import InputError
from jointembed.formats import netcdf, text
from jointembed.formats.delimited.lines import stretches
from jointembed.formats.parts import Matrices, UnclearAxisError, WrongShapeError, slice_ids
from jointembed.formats.readers import cifti, labelled, numpy_files, stacks
from jointembed.formats.readers.labels import labels_of
from jointembed.formats.settings import ImportOptions
from jointembed.formats.sources import MASK_ENDING
from jointembed.formats.timeseries import text_tables
from jointembed.formats.timeseries.signals import (
    Signals,
    check_table,
    correlations,
)


class _Scan(NamedTuple):
    load: Callable[[], Signals]
    id: str | None = None


def read_text(path: str, options: ImportOptions) -> Iterator[Matrices]:
    return _matrices([_Scan(partial(text_tables.read, path, options))], path, options)


def read_cifti(path: str, options: ImportOptions) -> Iterator[Matrices]:
    """A .ptseries.nii, whose header says which axis is time."""
    values, names = cifti.parcel_series(path)
    return _matrices([_Scan(partial(Signals, values, None, names, "rows"))], path, options)


def read_npy(path: str, options: ImportOptions) -> Iterator[Matrices]:
    with numpy_files.npy_array(path) as array:
        yield from _from_arrays({"its array": array}, {}, path, options)


def read_npz(path: str, options: ImportOptions) -> Iterator[Matrices]:
    with numpy_files.npz_arrays(path) as arrays:
        yield from _from_arrays(arrays, {}, path, options)


def read_mat(path: str, options: ImportOptions) -> Iterator[Matrices]:
    from jointembed.formats import hdf5  # h5py is slow to import
    from jointembed.formats.readers import matlab

    if hdf5.is_netcdf(path):
        yield from read_netcdf(path, options)
        return
    with matlab.contents_of(path, options) as contents:
        yield from _from_arrays(contents.lists | contents.arrays, contents.cells, path, options)


def read_netcdf(path: str, options: ImportOptions) -> Iterator[Matrices]:
    with netcdf.opened(path) as groups:
        arrays = labelled.plain_arrays(groups)
        tables = [name for name, array in arrays.items() if len(array.shape) > 1]
        name = options.variable or (tables[0] if len(tables) == 1 else None)
        axes = labelled.axes_of_scans(arrays[name].dims) if name in tables else {}
        unstated = {key: axis for key, axis in axes.items() if not getattr(options, key)}
        yield from _from_arrays(arrays, {}, path, options.model_copy(update=unstated))


def _from_arrays(
    arrays: Mapping[str, Any],
    cells: Mapping[str, list[Callable[[], Any]]],
    path: str,
    options: ImportOptions,
) -> Iterator[Matrices]:
    """The scans in a file's `arrays`, or in its `cells`, each of which loads one table."""
    numpy_files.refuse_pickles(*(each for each in arrays.values() if hasattr(each, "fortran")))
    loads = dict(cells)
    for name, array in arrays.items():
        is_table = array.dtype.kind in "biuf" and len(array.shape) in (2, 3)
        if is_table and sorted(array.shape)[-2] > 1:
            loads[name] = []
    if not loads:
        raise WrongShapeError("It holds no table of numbers, so it is no time series.")
    chosen = stacks.choose(loads, options.variable, "time series")
    lists = {name: array for name, array in arrays.items() if name not in loads}

    scans = []
    for name in chosen:
        of_array = loads[name] or _tables_of(arrays[name], options.graph_axis)
        rows, columns = (*np.shape(of_array[0]()), 0, 0)[:2]
        by_rows, by_columns = (
            labels_of(name, len(of_array), (n, n), lists, loads) for n in (rows, columns)
        )
        ids: list[Any] = by_rows.ids or [None] * len(of_array)
        if len(chosen) > 1:
            inner = by_rows.ids or slice_ids(len(of_array))
            ids = [f"{name}_{id_}" for id_ in inner] if len(of_array) > 1 else [name]
        for load, id_ in zip(of_array, ids, strict=True):
            scans.append(_Scan(partial(_labelled, load, by_rows.names, by_columns.names), id_))
        if by_rows.unread_ids and options.covariates:
            raise InputError(f"Covariates cannot be joined. {by_rows.unread_ids}.")
    yield from _matrices(scans, path, options)


def _tables_of(array: Any, graph_axis: str | None) -> list[Callable[[], Any]]:
    """One table, or those of a stack of scans."""
    values = np.asarray(array[:])
    if stacks.is_reversed(array):
        values = values.T
    if values.ndim == 2 or 1 in values.shape:
        return [partial(np.squeeze, values)]
    if graph_axis is None:
        raise InputError(
            f"It is a stack of scans, of shape {values.shape}. Add --graph-axis first or "
            "--graph-axis last for the axis that counts them, and --time-axis rows or --time-axis "
            "columns for each scan's table."
        )
    tables = np.moveaxis(values, -1, 0) if graph_axis == "last" else values
    return [partial(np.asarray, table) for table in tables]


def _labelled(load: Callable[[], Any], row_names: Any, column_names: Any) -> Signals:
    return Signals(np.asarray(load()), row_names, column_names)


def _matrices(scans: list[_Scan], path: str, options: ImportOptions) -> Iterator[Matrices]:
    for position, scan in enumerate(scans):
        signals = scan.load()
        check_table(signals.values)
        time_axis = options.time_axis or signals.time_axis
        if time_axis is None:
            shapes = [signals.values.shape, *(other.load().values.shape for other in scans[1:])]
            raise UnclearAxisError(shapes)
        flags = _flagged_volumes(path, signals.values.shape[time_axis == "columns"])
        part = correlations(signals, time_axis, flags)
        if signals.time_axis not in (None, time_axis):
            part.warnings.append(f"Its labels suggest that time runs along the {signals.time_axis}")
        name = scan.id or os.path.basename(path)
        part.warnings = [f"{name}: {warning}" for warning in part.warnings]
        ids = None if scan.id is None else [scan.id]
        yield replace(part, ids=ids, first=position if len(scans) > 1 else None)


def _flagged_volumes(path: str, n_volumes: int) -> np.ndarray | None:
    """XCP-D's mask of the volumes with too much motion, if it lies beside the time series.

    XCP-D either removes those volumes or fills them in. Only then is the mask as long as the scan.
    """
    folder, name = os.path.split(path)
    while "_" in name:
        name = name.rpartition("_")[0]
        mask_path = os.path.join(folder, name + MASK_ENDING)
        if os.path.isfile(mask_path):
            _, *cells = (line.text for part in stretches(mask_path) for line in part.lines())
            flags = text.numbers(cells, None, np.arange(len(cells)) + 2) != 0
            return flags if len(flags) == n_volumes else None
    return None
