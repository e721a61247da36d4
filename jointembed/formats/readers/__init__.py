"""The reader for each file, and errors that name the file."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from jointembed.errors import InputError, JointEmbedError
from jointembed.formats import text
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.settings import ImportOptions
from jointembed.graphs.symmetry import AsymmetryError

Reader = Callable[[str, ImportOptions], Iterator[Matrices | Edges]]

# format: (module, function, how its files begin, in any case). Any other file is delimited text.
_READERS = {
    "graphml": ("graphml", "read", (b"<?xml", b"<graphml", b"<!")),
    "mtx": ("market", "read", (b"%%matrixmarket",)),
    "npy": ("numpy_files", "read_npy", (b"\x93numpy",)),
    "npz": ("numpy_files", "read_npz", (b"pk\x03\x04",)),
    "mat": ("matlab", "read", (b"matlab 5", b"matlab 7", b"\x89hdf")),
    "zarr": ("numpy_files", "read_zarr", ()),
}
_NEED_SEEKING = ("npy", "npz", "mat")
_OTHER_FORMATS = {
    (".pkl", ".pickle", ".gpickle"): "Pickles are never loaded. Save it as .npy or GraphML.",
    (".xlsx", ".xls", ".ods"): "Graphs are not read from spreadsheets. Save the sheet as CSV.",
    (".gml", ".gexf", ".net", ".json"): "This format is not read. Save it as GraphML.",
}


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    name = options.format or _format_of(path)
    module, function, _ = _READERS.get(name, ("delimited", "read", ()))
    reader: Reader = getattr(import_module(f"{__name__}.{module}"), function)
    if not (text.is_gzip(path) and name in _NEED_SEEKING):
        yield from reader(path, options)
        return
    with tempfile.NamedTemporaryFile() as unpacked, text.open_bytes(path) as packed:
        shutil.copyfileobj(packed, unpacked)
        unpacked.flush()
        yield from reader(unpacked.name, options)


def _format_of(path: str) -> str:
    if os.path.isdir(path):
        return "zarr"
    ending = os.path.splitext(path.lower().removesuffix(".gz"))[1]
    for endings, remedy in _OTHER_FORMATS.items():
        if ending in endings:
            raise InputError(remedy)
    with text.open_bytes(path) as file:
        start = file.read(64).removeprefix(codecs.BOM_UTF8).lstrip().lower()
    marks = {mark.lower(): name for name, (*_, own) in _READERS.items() for mark in own}
    found = (name for mark, name in marks.items() if start.startswith(mark))
    if ending == ".mat" and b"\0" not in start:
        return next(found, "text")  # as FSL, and MATLAB's save -ascii, write it
    return next(found, ending[1:] if ending[1:] in _READERS else "text")


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Whatever goes wrong in reading a file becomes a short error that names it."""
    try:
        yield
    except AsymmetryError as error:
        raise InputError(f"{path}: {error} Choose --symmetrize mean, max or sum.") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except (JointEmbedError, MemoryError):
        raise
    except Exception as error:  # each library's parser fails in its own ways
        cause = getattr(error, "strerror", None) or f"{error}; it may be damaged or cut short"
        raise InputError(f"{path}: It cannot be read: {cause}.") from error
