"""Short digests of files, by which a job tells whether its inputs and outputs have changed.

There are three ways to digest a set of files. None depends on where the set lies.

- By *bytes* notices every change and survives any copy, but reads everything.
- By *manifest* serves our own stores, whose root lists each chunk's checksum. It survives any copy
  too. It misses damage within a chunk, which is found when that chunk is read.
- By *stamps* takes each file's size and modification time, or on S3 its ETag. It reads nothing,
  but a copy that does not keep the times looks changed.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jointembed.errors import InputError
from jointembed.store.litter import is_litter
from jointembed.store.location import accessing, exists, filesystem, is_remote, read_bytes
from jointembed.store.root import Root, read_root

# Up to this size, a set of files is digested by its bytes. A higher limit is exact for larger data,
# and makes every submission slower.
_MOST_BYTES_READ = 2**30

FileInfo = dict[str, Any]  # as fsspec lists a file: its "name", "size", and "mtime" or "ETag"


def digest(value: Any) -> str:
    """Of anything that JSON can hold. The order of a dictionary's keys does not matter."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


class FileDigests:
    """Digests files, and reads a local file again only if its size or times have changed."""

    def __init__(self) -> None:
        self._hashes: dict[tuple[str, int, int, int], str] = {}

    def of(self, locations: Sequence[str], recorded: str | None = None) -> str:
        """The digest of the names and contents of some files or folders.

        A digest that was `recorded` elsewhere, as before a copy between a disk and S3, may have
        been taken in another way. It is returned if any of the ways still gives it.
        """
        digests = self._in_each_way(locations)
        best = next(digests)
        if recorded and recorded != best and recorded in digests:
            return recorded
        return best

    def rely_on_times(self, locations: Sequence[str]) -> bool:
        """Whether these files are digested by stamps that a careless copy would change."""
        files = _files_by_relative_name(locations)
        on_disk = not any(is_remote(location) for location in locations)
        return on_disk and not _is_small(files) and _root_with_manifest(locations) is None

    def _in_each_way(self, locations: Sequence[str]) -> Iterator[str]:
        """The best way first. A later one is computed only if it is asked for."""
        files = _files_by_relative_name(locations)
        is_small = _is_small(files)
        on_s3 = any(is_remote(location) for location in locations)

        def digest_by(describe: Callable[[FileInfo], Any]) -> str:
            return digest({name: describe(info) for name, info in files.items()})

        if is_small and not on_s3:
            yield digest_by(self._hash_of_bytes)
        root = _root_with_manifest(locations)
        if root:
            sizes = digest_by(lambda info: info["size"])
            yield digest([root.state, sizes])
        yield digest_by(_stamp)
        if is_small and on_s3:  # last, because it downloads everything
            yield digest_by(self._hash_of_bytes)

    def _hash_of_bytes(self, info: FileInfo) -> str:
        path = info["name"]
        if "ETag" in info:
            return hashlib.sha256(read_bytes(f"s3://{path}")).hexdigest()
        stat = os.stat(path)
        version = (path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        if version not in self._hashes:
            with accessing(path), open(path, "rb") as file:
                self._hashes[version] = hashlib.file_digest(file, "sha256").hexdigest()
        return self._hashes[version]


def _is_small(files: dict[str, FileInfo]) -> bool:
    return sum(info["size"] for info in files.values()) <= _MOST_BYTES_READ


def _stamp(info: FileInfo) -> str:
    if "ETag" in info:
        return info["ETag"]
    return f"{info['size']} {info['mtime']}"


def _files_by_relative_name(locations: Sequence[str]) -> dict[str, FileInfo]:
    """Names begin below the folder that holds all the files, so moving that changes none."""
    files: dict[str, FileInfo] = {}
    for location in locations:
        files |= _files_at(location)
    if not files:
        return {}
    common_folder = os.path.commonpath([os.path.dirname(path) for path in files])
    return {path.removeprefix(common_folder): info for path, info in files.items()}


def _files_at(location: str) -> dict[str, FileInfo]:
    """A file, or those in a folder, by path. A user's notes in one of our stores do not count."""
    if not exists(location):
        raise InputError(f"{location} does not exist.")
    fs, path = filesystem(location)
    real_path = path if is_remote(location) else os.path.realpath(path).replace(os.sep, "/")
    with accessing(location):
        listed = fs.find(real_path, detail=True)
    # Each is "/name" within a folder, or "" if the location is itself a file.
    by_ending = {name.removeprefix(real_path): info for name, info in listed.items()}
    root = _our_root(location) if len(by_ending) > 1 else None
    if root:
        own_files = root.own(ending.removeprefix("/") for ending in by_ending)
        counted = {f"/{name}" for name in own_files}
    else:
        counted = {ending for ending in by_ending if not is_litter(ending)}
    return {path + ending: info for ending, info in by_ending.items() if ending in counted}


def _root_with_manifest(locations: Sequence[str]) -> Root | None:
    """None unless the locations are just one of our stores, and that has a manifest."""
    if len(locations) != 1:
        return None
    root = _our_root(locations[0])
    return root if root and root.checksums is not None else None


def _our_root(location: str) -> Root | None:
    root = read_root(location)
    return root if root and root.is_ours else None
