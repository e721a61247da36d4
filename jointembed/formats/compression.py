"""Compressed files and archives, which may unpack only so far."""

import bz2
import errno
import gzip
import io
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from jointembed.errors import InputError
from jointembed.formats.limits import Unpacked

_OPENERS: dict[str, Callable] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_ENDING = re.compile(r"\.(gz|bz2|xz)$|(?<=\.t)(gz|xz)$", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(zip|tar(\.gz|\.bz2|\.xz)?|tgz|txz)$", re.IGNORECASE)
# What the unpackers raise for bytes that are not what they expect. bzip2's is a plain OSError.
_FAULTS = EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError
_LARGEST_READ = 2**20  # so that the limit is checked this often
_UNPACK = "unpack it first"

# For each scratch copy, the size of the file that it came out of. A container within another is
# limited by that, or else their limits would multiply.
_outer_sizes: dict[str, int] = {}


class _CountingReader(io.RawIOBase):
    """Unpacks as it is read, and tells `count` the number of bytes and of records."""

    def __init__(self, file: IO[bytes], count: Callable[[int, int], None]) -> None:
        self._file = file
        self._count = count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with naming_damage():
            data = self._file.read(min(len(buffer), _LARGEST_READ))
        is_text = b"\0" not in data
        self._count(len(data), sum(map(data.count, b"\n\r<")) if is_text else 0)
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def naming_damage() -> Iterator[None]:
    """Word the errors of unpacking within this block."""
    try:
        yield
    except _FAULTS as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):  # the disk's fault
            raise
        raise InputError(
            f"It cannot be unpacked ({error}). It is cut short or damaged, or is not packed as "
            "the ending of its name says. Copy it again, or correct its name."
        ) from None


def unpacked_name(path: str) -> str:
    """Without the ending of its compression."""
    return _ENDING.sub("", path)


def is_archive(path: str) -> bool:
    return bool(_ARCHIVE.search(path))


def stored_bytes(path: str) -> int:
    """The size that limits what this file may unpack to."""
    if os.path.isdir(path):  # a Zarr store
        return sum(file.stat().st_size for file in Path(path).rglob("*") if file.is_file())
    size = os.path.getsize(path)
    return min(size, _outer_sizes.get(path, size))


@contextmanager
def open_bytes(path: str) -> Iterator[Any]:
    """The file's content, unpacked if its name says that it is compressed."""
    ending = _ENDING.search(path)
    with open(path, "rb") as stored:
        if not ending:
            yield stored
            return
        size = stored_bytes(path)
        unpacked = Unpacked(0, _UNPACK)

        def count(n_bytes: int, n_records: int) -> None:
            # Only what has been read so far, so that a large file is refused as soon as a small.
            unpacked.stored_bytes = min(stored.tell(), size)
            unpacked.add(n_bytes, n_records=n_records)

        with _OPENERS[ending[0].lower().lstrip(".")](stored) as file:
            yield io.BufferedReader(_CountingReader(file, count))


@contextmanager
def copied(file: IO[bytes], name: str, outer: str) -> Iterator[str]:
    """The path of a scratch copy of a `file` that lies within the file at `outer`.

    Of `name` it takes only the end, which readers go by.
    """
    with tempfile.TemporaryDirectory() as folder:
        safe_name = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-100:]
        path = os.path.join(folder, f"_{safe_name}")
        with open(path, "wb") as copy, naming_damage():
            shutil.copyfileobj(file, copy)
        _outer_sizes[path] = stored_bytes(outer)
        try:
            yield path
        finally:
            del _outer_sizes[path]


def members(path: str) -> Iterator[tuple[str, IO[bytes] | None]]:
    """Each file of an archive, by name, to be read before the next. A link has no content."""
    return zip_members(path) if path.lower().endswith(".zip") else _tar_members(path)


@contextmanager
def open_zip(path: str) -> Iterator[zipfile.ZipFile]:
    """A zip file whose members can all be unpacked."""
    try:
        with naming_damage():
            archive = zipfile.ZipFile(path)
            for entry in archive.infolist():
                archive.open(entry).close()
    except (RuntimeError, UnicodeError) as error:  # a password, or a method such as Deflate64
        raise InputError(f"It cannot be unpacked here ({error}). Unpack it first.") from None
    with archive:
        # Entries may overlap, and so claim more between them than any one of them can.
        if sum(entry.compress_size for entry in archive.infolist()) > os.path.getsize(path):
            raise InputError("Its members overlap. Make the archive again.")
        yield archive


def zip_members(path: str, remedy: str = _UNPACK) -> Iterator[tuple[str, IO[bytes]]]:
    """The limit holds for each member, and for all of them together."""
    together = Unpacked(stored_bytes(path), remedy)

    def count(alone: Unpacked, n_bytes: int, n_records: int) -> None:
        alone.add(n_bytes, n_records=n_records)
        together.add(n_bytes, n_records=n_records)

    with open_zip(path) as archive:
        for entry in archive.infolist():
            if entry.is_dir():
                continue
            count_member = partial(count, Unpacked(entry.compress_size, remedy))
            with archive.open(entry) as file:
                yield entry.filename, io.BufferedReader(_CountingReader(file, count_member))


def _tar_members(path: str) -> Iterator[tuple[str, IO[bytes] | None]]:
    with (
        open_bytes(path) as stream,
        naming_damage(),
        tarfile.open(fileobj=stream, mode="r|") as archive,
    ):
        for member in archive:
            if member.isfile() and not member.issparse():  # a sparse file could be of any size
                yield member.name, archive.extractfile(member)
            elif not member.isdir():
                yield member.name, None
