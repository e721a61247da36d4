"""Compressed files and archives, which may expand only so far."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from jointembed.errors import InputError

_OPENERS: dict[str, Callable] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_ENDING = re.compile(r"\.(gz|bz2|xz)$|(?<=\.t)(gz|xz)$", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(zip|tar(\.gz|\.bz2|\.xz)?|tgz|txz)$", re.IGNORECASE)
# A file may unpack to a free allowance, and to so much more for each stored byte. Lines and XML
# tags are limited too, as each costs memory of its own. Higher limits admit files that compress
# better, and let a small damaged or hostile one take more memory.
_FREE_BYTES = 2**24
_BYTES_PER_STORED_BYTE = 250
_FREE_RECORDS = 2**19
_RECORDS_PER_STORED_BYTE = 4
_LARGEST_READ = 2**20  # so that the limits are checked this often


class _LimitedUnpacker(io.RawIOBase):
    """Unpacks as it is read. `stored_bytes` tells how much of the file that has taken so far."""

    def __init__(self, file: IO[bytes], stored_bytes: Callable[[], int]) -> None:
        self._file = file
        self._stored_bytes = stored_bytes
        self._n_bytes = 0
        self._n_records = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(min(len(buffer), _LARGEST_READ))
        self._n_bytes += len(data)
        if b"\0" not in data:  # it is text
            self._n_records += data.count(b"\n") + data.count(b"\r") + data.count(b"<")
        stored = self._stored_bytes()
        too_many_bytes = self._n_bytes > _FREE_BYTES + _BYTES_PER_STORED_BYTE * stored
        too_many_records = self._n_records > _FREE_RECORDS + _RECORDS_PER_STORED_BYTE * stored
        if too_many_bytes or too_many_records:
            raise InputError(
                f"It unpacks to {self._n_bytes // stored:,} times its size, which is past the "
                "limit. If it really holds that much, unpack it first."
            )
        buffer[: len(data)] = data
        return len(data)


def unpacked_name(path: str) -> str:
    """Without the ending of its compression."""
    return _ENDING.sub("", path)


def is_archive(path: str) -> bool:
    return bool(_ARCHIVE.search(path))


@contextmanager
def open_bytes(path: str) -> Iterator[Any]:
    """The file's content, unpacked if its name says that it is compressed."""
    ending = _ENDING.search(path)
    with open(path, "rb") as stored:
        if not ending:
            yield stored
            return
        opener = _OPENERS[ending[0].lower().lstrip(".")]
        with opener(stored) as file:
            yield io.BufferedReader(_LimitedUnpacker(file, stored.tell))


@contextmanager
def copied(file: IO[bytes], name: str) -> Iterator[str]:
    """The path of a scratch copy. Of `name` it takes only the end, which readers go by."""
    with tempfile.TemporaryDirectory() as folder:
        safe_name = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-100:]
        path = os.path.join(folder, f"_{safe_name}")
        with open(path, "wb") as copy:
            shutil.copyfileobj(file, copy)
        yield path


def members(path: str) -> Iterator[tuple[str, IO[bytes] | None]]:
    """Each file of an archive, by name, to be read before the next. A link has no content."""
    return _zip_members(path) if path.lower().endswith(".zip") else _tar_members(path)


def _zip_members(path: str) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        # Entries may overlap, and so claim more between them than any one of them can.
        if sum(entry.compress_size for entry in entries) > os.path.getsize(path):
            raise InputError("Its members overlap. Make the archive again.")
        for entry in entries:
            if entry.is_dir():
                continue
            stored_bytes = partial(max, entry.compress_size, 1)
            with archive.open(entry) as file:
                yield entry.filename, io.BufferedReader(_LimitedUnpacker(file, stored_bytes))


def _tar_members(path: str) -> Iterator[tuple[str, IO[bytes] | None]]:
    with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.isfile() and not member.issparse():  # a sparse file could be of any size
                yield member.name, archive.extractfile(member)
            elif not member.isdir():
                yield member.name, None
