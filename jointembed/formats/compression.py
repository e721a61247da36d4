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
from typing import IO, Any

from jointembed.errors import InputError

_OPENERS: dict[str, Callable] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_ENDING = re.compile(r"\.(gz|bz2|xz)$|(?<=\.t)(gz|xz)$", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(zip|tar(\.gz|\.bz2|\.xz)?|tgz|txz)$", re.IGNORECASE)
# Past an allowance, so many for each stored byte. Each line or XML tag costs memory of its own.
_FREE_BYTES, _MOST_RATIO = 2**24, 250
_FREE_RECORDS, _MOST_RECORDS = 2**19, 4


class _Limited(io.RawIOBase):
    """Unpacks as it is read. `stored` tells how many bytes of the file that has taken so far."""

    def __init__(self, file: IO[bytes], stored: Callable[[], int]) -> None:
        self._file, self._stored, self._bytes, self._records = file, stored, 0, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, stored = self._file.read(min(len(buffer), 2**20)), self._stored()
        self._bytes += len(data)
        self._records += 0 if b"\0" in data else sum(map(data.count, (b"\n", b"\r", b"<")))
        too_long = self._records > _FREE_RECORDS + _MOST_RECORDS * stored
        if too_long or self._bytes > _FREE_BYTES + _MOST_RATIO * stored:
            raise InputError(
                f"It unpacks to {self._bytes // stored:,} times its size, which is past the limit. "
                "If it really holds that much, unpack it first."
            )
        buffer[: len(data)] = data
        return len(data)


def plain_name(path: str) -> str:
    """Without the ending of its compression."""
    return _ENDING.sub("", path)


def is_archive(path: str) -> bool:
    return bool(_ARCHIVE.search(path))


@contextmanager
def open_bytes(path: str) -> Iterator[Any]:
    with open(path, "rb") as stored:
        if ending := _ENDING.search(path):
            with _OPENERS[ending[0].lower().lstrip(".")](stored) as file:
                yield io.BufferedReader(_Limited(file, stored.tell))
        else:
            yield stored


@contextmanager
def copied(file: IO[bytes], name: str) -> Iterator[str]:
    """The path of a scratch copy. Of `name` it takes only the end, which readers go by."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "_" + re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[-100:])
        with open(path, "wb") as copy:
            shutil.copyfileobj(file, copy)
        yield path


def members(path: str) -> Iterator[tuple[str, IO[bytes] | None]]:
    """Each file of an archive, by name, to be read before the next. A link has no content."""
    if path.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            size, entries = os.path.getsize(path), archive.infolist()
            # Entries may overlap, and so claim more between them than any one of them can.
            if sum(entry.compress_size for entry in entries) > size:
                raise InputError("Its members overlap. Make the archive again.")
            for entry in (entry for entry in entries if not entry.is_dir()):
                with archive.open(entry) as file:
                    limited = _Limited(file, max(entry.compress_size, 1).__int__)
                    yield entry.filename, io.BufferedReader(limited)
        return
    with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in (member for member in tar if not member.isdir()):
            whole = member.isfile() and not member.issparse()
            yield member.name, tar.extractfile(member) if whole else None
