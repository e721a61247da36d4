"""Local paths and URLs, treated alike."""

import os
from urllib.parse import urlsplit

import fsspec

from jointembed.errors import InputError, require_extra


def is_remote(location: str) -> bool:
    return "://" in location


def absolute(path: str | os.PathLike) -> str:
    """A location that means the same on every worker."""
    location = os.fspath(path).removeprefix("file://")
    if not is_remote(location):
        return os.path.abspath(os.path.expanduser(location))
    url = urlsplit(location)
    if url.password or url.query:
        raise InputError(
            "A URL may not hold credentials or a query, since results record it. "
            "Put credentials in the environment or in the provider's configuration file."
        )
    if url.scheme == "s3":
        require_extra("s3fs", "s3", "Using s3://")
    return location.rstrip("/")


def filesystem(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system, which never answers from an old listing, and the path within it."""
    options = {"use_listings_cache": False} if is_remote(location) else {"auto_mkdir": True}
    return fsspec.url_to_fs(location, **options)


def exists(location: str) -> bool:
    fs, path = filesystem(location)
    return fs.exists(path)


def remove(location: str) -> None:
    fs, path = filesystem(location)
    if fs.exists(path):
        fs.rm(path, recursive=True)


def beside(location: str, suffix: str) -> str:
    """A hidden neighbour of a location."""
    split = location.rpartition("/") if is_remote(location) else location.rpartition(os.sep)
    parent, separator, name = split
    return f"{parent}{separator}.{name}.{suffix}"
