"""Local paths and s3:// URLs, treated alike."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import fsspec

from jointembed.errors import InputError, StoreError, require_extra

# Another process may have changed the bucket, so never answer from an old listing.
S3_OPTIONS = {"use_listings_cache": False}


def is_remote(location: str) -> bool:
    return "://" in location


def absolute(path: str | os.PathLike) -> str:
    """A location that means the same on every worker."""
    location = os.fspath(path).removeprefix("file://")
    if not is_remote(location):
        return os.path.abspath(os.path.expanduser(location))
    # A secret key may hold slashes, which would mislead a URL parser.
    if re.search(r"://[^/]*(@|:.*@)|\?", location):
        raise InputError(
            "A URL may not hold credentials or a query, since results record it. "
            "Put credentials in the environment or in ~/.aws/credentials."
        )
    if not re.match(r"s3://[^/]+/[^/]", location):
        raise InputError(f"Cannot use {location}. Give a local path or s3://BUCKET/PATH.")
    require_extra("s3fs", "s3", "Using s3://")
    return location.rstrip("/")


def filesystem(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system, and the path within it."""
    if is_remote(location):
        return fsspec.filesystem("s3", **S3_OPTIONS), location.removeprefix("s3://")
    return fsspec.filesystem("file", auto_mkdir=True), location


@contextmanager
def accessing(location: str, verb: str = "read") -> Iterator[None]:
    """Explain a failure of the disk or of S3. An absent file is left to the caller."""
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        raise failure(verb, location, error) from None
    except Exception as error:
        if "botocore" not in type(error).__module__:
            raise
        raise failure(verb, location, error) from None


def failure(verb: str, location: str, error: Exception) -> StoreError:
    if is_remote(location):
        # The client's own words may quote a key or a signed URL, so only their kind is told.
        answer = getattr(error.__cause__, "response", None) or {}
        cause = answer.get("Error", {}).get("Code", type(error).__name__)
        remedy = "Check the bucket's name, your AWS credentials and AWS_ENDPOINT_URL."
    else:
        cause = getattr(error, "strerror", None) or error
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space and run it again." if full else "Check the path and permissions."
    return StoreError(f"Cannot {verb} {location}: {cause}. {remedy}")


def exists(location: str) -> bool:
    fs, path = filesystem(location)
    with accessing(location):
        return fs.exists(path)


def is_folder(location: str) -> bool:
    fs, path = filesystem(location)
    with accessing(location):
        return fs.exists(path) and fs.isdir(path)


def read_bytes(location: str) -> bytes:
    """A file's content. Raises FileNotFoundError if there is none."""
    fs, path = filesystem(location)
    with accessing(location):
        return fs.cat_file(path)


def names_in(folder: str) -> list[str]:
    """What lies directly in a folder; nothing, if it is not one."""
    fs, path = filesystem(folder)
    with suppress(FileNotFoundError), accessing(folder):
        entries = (entry for entry in fs.ls(path, detail=False) if entry.rstrip("/") != path)
        return [entry.rpartition("/")[2] for entry in entries]
    return []


def remove(location: str) -> None:
    """Delete a file or a folder. `fs.rm` would take a name with * or [ for a pattern."""
    fs, path = filesystem(location)
    with suppress(FileNotFoundError):
        if is_remote(location):
            concurrently(fs.rm_file, fs.find(path))
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.remove(path)


def concurrently(request: Callable[[str], object], names: Iterable[str]) -> None:
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(request, names))


def beside(location: str, suffix: str) -> str:
    """A hidden neighbour of a location."""
    parent, separator, name = location.rpartition("/" if is_remote(location) else os.sep)
    return f"{parent}{separator}.{name}.{suffix}"


def new_draft(target: str) -> str:
    """The hidden neighbour in which an output is written before it takes its name.

    Never the same twice, since workers of a killed run may still write to its draft.
    """
    return beside(target, f"{uuid.uuid4().hex[:8]}.partial")


def drafts_of(target: str) -> list[str]:
    """The drafts of which something is left: the draft itself, or a file named after it."""
    parent, name = os.path.split(target)
    pattern = re.compile(rf"\.{re.escape(name)}\.([0-9a-f]{{8}}\.partial)(\.previous)?")
    found = filter(None, map(pattern.fullmatch, names_in(parent)))
    return sorted({beside(target, match[1]) for match in found})
