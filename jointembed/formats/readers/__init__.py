"""The reader for each file, and errors that name the file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

from jointembed.errors import InputError, JointEmbedError
from jointembed.formats import compression, unread
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.settings import ImportOptions
from jointembed.formats.symmetry import AsymmetryError, RepeatError

Reader = Callable[[str, ImportOptions], Iterator[Matrices | Edges]]

# format: (reader, how its files begin, in any case). Any other file is delimited text.
_READERS = {
    "graphml": ("graphml:read", (b"<?xml", b"<graphml", b"<!")),
    "gexf": ("by_libraries:read_gexf", (b"<gexf",)),
    "cifti": ("by_libraries:read_cifti", (b"\x1c\2\0\0n+2", b"\0\0\2\x1cn+2")),
    "mtx": ("market:read", (b"%%matrixmarket",)),
    "npy": ("numpy_files:read_npy", (b"\x93numpy",)),
    "npz": ("numpy_files:read_npz", (b"pk\x03\x04",)),
    "mat": ("matlab:read", (b"matlab 5", b"matlab 7", b"\x89hdf")),
    "zarr": ("numpy_files:read_zarr", ()),
}
_NEED_SEEKING = ("npy", "npz", "mat", "cifti")


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    name = "zarr" if os.path.isdir(path) else _format_of(path, options.format)
    place = f"readers.{_READERS[name][0]}" if name in _READERS else "delimited:read"
    reader: Reader = resolve_name(f"jointembed.formats.{place}")
    if name not in _NEED_SEEKING or (plain := compression.plain_name(path)) == path:
        yield from reader(path, options)
        return
    with compression.open_bytes(path) as packed, compression.copied(packed, plain) as unpacked:
        yield from reader(unpacked, options)


def _format_of(path: str, stated: str | None) -> str:
    start, ending = unread.start_of(path).lower(), unread.ending(path)
    if stated:
        return stated
    unread.check_ending(path)
    if ending == "xlsx":
        raise InputError("Graphs are not read from spreadsheets. Save the sheet as CSV.")
    if start.startswith(b"<") and b"<gexf" in start:
        return "gexf"
    found = (name for name, (_, marks) in _READERS.items() if start.startswith(marks))
    if ending == "mat" and b"\0" not in start:
        return next(found, "text")  # as FSL, and MATLAB's save -ascii, write it
    return next(found, "cifti" if ending == "nii" else ending)


@contextmanager
def naming(path: str, directed: bool = False) -> Iterator[None]:
    """Whatever goes wrong in reading a file becomes a short error that names it."""
    try:
        yield
    except AsymmetryError as error:
        remedy = "Add --directed to keep its directions, or choose --symmetrize mean, max or sum."
        raise InputError(f"{path}: {error} {remedy}{_notes(error)}") from None
    except RepeatError as error:
        both = (
            "" if directed else " To merge the two directions too, --symmetrize mean, max or sum."
        )
        remedy = f"Choose --repeats mean, max or sum.{both}"
        raise InputError(f"{path}: {error} {remedy}{_notes(error)}") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except (JointEmbedError, MemoryError):
        raise
    except Exception as error:  # each library's parser fails in its own ways
        cause = getattr(error, "strerror", None) or f"{error}; it may be damaged or cut short"
        raise InputError(f"{path}: It cannot be read: {cause}.") from error


def _notes(error: Exception) -> str:
    return "".join(getattr(error, "__notes__", ()))
