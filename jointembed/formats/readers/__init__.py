"""The reader for each file, and errors that name the file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import NamedTuple

from jointembed.errors import InputError, JointEmbedError
from jointembed.formats import compression, networks, statistics_files, unread
from jointembed.formats.delimited.conversion import CONVERTERS
from jointembed.formats.merging import AsymmetryError, RepeatError
from jointembed.formats.parts import Edges, Matrices, UnclearAxisError
from jointembed.formats.scratch import naming_full_temporary_folder
from jointembed.formats.settings import ImportOptions

Reader = Callable[[str, ImportOptions], Iterator[Matrices | Edges]]


class _FileFormat(NamedTuple):
    # As "module:function" under `formats`. It is imported on first use, as h5py and SciPy's
    # readers are slow to import.
    reader: str
    beginnings: tuple[bytes, ...] = ()  # of such files, in lower case
    needs_seeking: bool = False  # if so, a compressed file is first unpacked to a scratch copy
    timeseries_reader: str | None = None  # a function in `timeseries.files`, if it can hold any


_FORMATS = {
    "graphml": _FileFormat("readers.graphml:read", (b"<?xml", b"<graphml", b"<!")),
    "gexf": _FileFormat("readers.gexf:read", (b"<gexf",)),
    "cifti": _FileFormat(
        "readers.cifti:read",
        (b"\x1c\2\0\0n+2", b"\0\0\2\x1cn+2"),
        needs_seeking=True,
        timeseries_reader="read_cifti",
    ),
    "mtx": _FileFormat("readers.market:read", (b"%%matrixmarket",)),
    "npy": _FileFormat(
        "readers.numpy_files:read_npy",
        (b"\x93numpy",),
        needs_seeking=True,
        timeseries_reader="read_npy",
    ),
    "npz": _FileFormat(
        "readers.numpy_files:read_npz",
        (b"pk\x03\x04",),
        needs_seeking=True,
        timeseries_reader="read_npz",
    ),
    "mat": _FileFormat(
        "readers.matlab:read",
        (b"matlab 5", b"matlab 7", b"\x89hdf"),
        needs_seeking=True,
        timeseries_reader="read_mat",
    ),
    "netcdf": _FileFormat(
        "readers.labelled:read_netcdf",
        (b"cdf\1", b"cdf\2"),
        needs_seeking=True,
        timeseries_reader="read_netcdf",
    ),
    "zarr": _FileFormat("readers.numpy_files:read_zarr"),
}
_DELIMITED_TEXT = _FileFormat("delimited.graphs:read", timeseries_reader="read_text")  # any other


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    """The graphs of one file, a few at a time."""
    for part in _read(path, options):
        if options.two_sided and part.n_left is None:
            if not isinstance(part, Edges):
                raise InputError(
                    "Its rows and columns are the same vertices. Leave out --bipartite."
                )
            part = networks.with_two_sides(part, part.attributes)
        yield part


def _read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    format = _format_of(path, options.format)
    name = format.reader
    if options.timeseries:
        if format.timeseries_reader is None:
            raise InputError(
                "Time series are read from text, NumPy, MATLAB, netCDF and CIFTI files."
            )
        name = f"timeseries.files:{format.timeseries_reader}"
    reader: Reader = resolve_name(f"jointembed.formats.{name}")
    unpacked_name = compression.unpacked_name(path)
    if not format.needs_seeking or unpacked_name == path:
        yield from reader(path, options)
        return
    with (
        compression.open_bytes(path) as content,
        compression.copied(content, unpacked_name, path) as copy,
    ):
        yield from reader(copy, options)


def _format_of(path: str, stated: str | None) -> _FileFormat:
    """The one that is stated, or else that the file's first bytes show, or else its ending."""
    if os.path.isdir(path):
        return _FORMATS["zarr"]
    start = unread.start_of(path).lower()
    if stated:
        return _FORMATS.get(stated, _DELIMITED_TEXT)
    unread.check_ending(path)
    ending = unread.ending(path)
    if ending in statistics_files.ENDINGS:
        raise InputError("Stata and SPSS files are read as tables of covariates or of vertices.")
    is_gexf = b"<gexf" in start or (ending == "gexf" and b"<graphml" not in start)
    if start.startswith(b"<") and is_gexf:  # it may begin as any XML does
        return _FORMATS["gexf"]
    if ending in ("nc", "nc4") and b"\0" in start:  # netCDF-4 begins as any HDF5 does
        return _FORMATS["netcdf"]
    if ending in CONVERTERS:
        return _DELIMITED_TEXT
    for format in _FORMATS.values():
        if start.startswith(format.beginnings):
            return format
    if ending == "mat" and b"\0" not in start:  # as FSL, and MATLAB's save -ascii, write it
        return _DELIMITED_TEXT
    if ending == "nii":
        return _FORMATS["cifti"]
    return _FORMATS.get(ending, _DELIMITED_TEXT)


@contextmanager
def naming(path: str, directed: bool = False) -> Iterator[None]:
    """Whatever goes wrong in reading a file becomes a short error that names it."""
    try:
        with naming_full_temporary_folder():
            yield
    except UnclearAxisError:  # it has no message until all files have been seen
        raise
    except AsymmetryError as error:
        remedy = "Add --directed to keep its directions, or choose --symmetrize mean, max or sum."
        raise InputError(f"{path}: {error} {remedy}") from None
    except RepeatError as error:
        remedy = "Choose --repeats mean, max or sum."
        if not directed:
            remedy += " To merge the two directions too, --symmetrize mean, max or sum."
        raise InputError(f"{path}: {error} {remedy}") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except (JointEmbedError, MemoryError):
        raise
    except Exception as error:  # each library's parser fails in its own ways
        remedy = "If it was cut short, copy it again. Or else save it anew, or in another format"
        cause = getattr(error, "strerror", None) or f"{str(error).rstrip('.')}. {remedy}"
        raise InputError(f"{path}: It cannot be read: {cause}.") from error
