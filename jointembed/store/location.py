"""Local paths and s3:// URLs, treated alike. A *location* is either, once it is `absolute`."""

import errno
import os
import posixpath
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import fsspec

from jointembed.errors import InputError, StoreError, require_extra

T = TypeVar("T")

# Another process may have changed the bucket, so never answer from an old listing. Files are
# fetched side by side, so s3fs need not first ask each one's size in order to split it.
S3_OPTIONS = {"use_listings_cache": False, "max_concurrency": 1}
# More requests at once hide more of S3's latency, and hold more threads and connections.
_REQUESTS_AT_ONCE = 32
# The seconds to wait before each new attempt after a stale NFS handle. More outlast a busier
# writer, and delay the error if the whole mount is stale.
_STALE_PAUSES = (0, 0.05, 0.25, 1, 2)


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


def resolved(location: str) -> str:
    """Without symbolic links."""
    return location if is_remote(location) else os.path.realpath(location)


def has_ending(location: str, *endings: str) -> bool:
    return location.lower().endswith(endings)


def parent_of(location: str) -> str:
    return posixpath.dirname(location) if is_remote(location) else os.path.dirname(location)


def beside(location: str, suffix: str) -> str:
    """A hidden neighbour of a location: .NAME.SUFFIX."""
    parent, separator, name = location.rpartition("/" if is_remote(location) else os.sep)
    return f"{parent}{separator}.{name}.{suffix}"


def relative(location: str, folder: str) -> str | None:
    """The path from a folder to a location, with slashes. None if they share no drive or bucket."""
    top, path = _split_top(location)
    top_of_folder, start = _split_top(folder)
    return posixpath.relpath(path, start) if top == top_of_folder else None


def joined(folder: str, relative_path: str) -> str | None:
    """This undoes `relative`. None if the path leads out of the drive or bucket."""
    top, start = _split_top(folder)
    path = posixpath.normpath(posixpath.join(start.lstrip("/"), relative_path))
    if path.split("/")[0] in ("", ".", ".."):
        return None
    return f"{top}/{path}" if is_remote(folder) else os.path.normpath(f"{top}/{path}")


def _split_top(location: str) -> tuple[str, str]:
    """The bucket or the drive, and the path within it, which begins with a slash."""
    if is_remote(location):
        bucket, _, key = location.removeprefix("s3://").partition("/")
        return f"s3://{bucket}", f"/{key}"
    drive, path = os.path.splitdrive(location)
    return drive, path.replace(os.sep, "/") or "/"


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
        cause: object = s3_cause(error)
        remedy = "Check the bucket's name, your AWS credentials and AWS_ENDPOINT_URL."
    else:
        cause = getattr(error, "strerror", None) or error
        remedy = "Check the path and permissions."
        if is_disk_full(error):
            remedy = "Free some space and run it again."
    return StoreError(f"Cannot {verb} {location}: {cause}. {remedy}")


def is_disk_full(error: BaseException) -> bool:
    """Whether a write failed for want of room: on the disk, in a quota, or in one file."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _again_if_stale(request: Callable[[], T]) -> T:
    """NFS says ESTALE of a file that another host has replaced. Asking again finds the new one."""
    for pause in _STALE_PAUSES:
        try:
            return request()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
        time.sleep(pause)
    return request()


def s3_cause(error: Exception) -> str:
    """The client's own words may quote a key or a signed URL, so only their kind is told."""
    return _s3_code(error) or type(error).__name__


def _s3_code(error: Exception) -> str | None:
    """Such as NoSuchBucket."""
    return _s3_response(error).get("Error", {}).get("Code")


def is_unsupported(error: OSError) -> bool:
    """Whether S3 said "400 Bad Request" or "501 Not Implemented", as of a header that it lacks."""
    return _s3_response(error).get("ResponseMetadata", {}).get("HTTPStatusCode") in (400, 501)


def _s3_response(error: Exception) -> dict[str, Any]:
    """s3fs raises an OSError whose cause holds it."""
    return getattr(error.__cause__, "response", None) or {}


def exists(location: str) -> bool:
    fs, path = filesystem(location)
    with accessing(location):
        if is_remote(location):
            return fs.exists(path)
        # Python and fsspec would take a disk's failure to answer for the file's absence.
        try:
            _again_if_stale(lambda: os.stat(path))
        except OSError as error:
            if error.errno in (errno.ESTALE, errno.EIO, errno.ETIMEDOUT):
                raise
            return False
        except ValueError:  # a name with a null character
            return False
        return True


def is_folder(location: str) -> bool:
    fs, path = filesystem(location)
    with suppress(FileNotFoundError), accessing(location):
        return fs.exists(path) and fs.info(path)["type"] != "file" and fs.isdir(path)
    return False


def read_bytes(location: str) -> bytes:
    """A file's content. Raises FileNotFoundError if there is none."""
    fs, path = filesystem(location)
    with accessing(location):
        return _again_if_stale(lambda: fs.cat_file(path))


def read_if_present(location: str) -> bytes | None:
    """A file's content, if there is one. Without the right to list, S3 says 403 for 404."""
    fs, path = filesystem(location)
    denied = (PermissionError,) if is_remote(location) else ()
    absent = FileNotFoundError, NotADirectoryError, IsADirectoryError
    with accessing(location), suppress(*absent, *denied):
        return _again_if_stale(lambda: fs.cat_file(path))
    return None


def create(location: str, content: bytes) -> bool:
    """Write a file unless there is one, and say whether it now holds `content`.

    No other writer may have the same content: S3's client repeats a request whose answer was lost,
    and is then refused because of its own first attempt.
    """
    if not is_remote(location):
        return _create_on_disk(location, content)
    fs, path = filesystem(location)
    try:
        with fs.open(path, "xb") as file:
            file.write(content)
    except OSError as error:
        present = read_if_present(location)
        if present is None and not is_conflict(error):
            raise
        return present == content
    return True


def _create_on_disk(path: str, content: bytes) -> bool:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        Path(path).touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        Path(path).write_bytes(content)
    except OSError:
        os.remove(path)  # a full disk would leave it empty, and its name taken
        raise
    return True


def is_conflict(error: OSError) -> bool:
    """Whether a conditional request was refused."""
    codes = "PreconditionFailed", "ConditionalRequestConflict"
    return isinstance(error, FileExistsError) or _s3_code(error) in codes


def files_in(folder: str) -> list[str]:
    """The files at any depth, as paths from the folder.

    A symbolic link counts as a file, and so does a folder that cannot be listed.
    """
    fs, root = filesystem(folder)
    if is_remote(folder):
        with accessing(folder):
            keys = [key.removeprefix(f"{root}/") for key in fs.find(root) if key != root]
        return [key for key in keys if key and not key.endswith("/")]
    paths: list[Path] = []
    errors: list[OSError] = []
    for parent, folders, files in os.walk(root, onerror=errors.append):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        within = Path(parent).relative_to(root)
        paths += [within / name for name in files + links]
    for error in errors:
        if isinstance(error, PermissionError):
            paths.append(Path(error.filename).relative_to(root))
    return [path.as_posix() for path in paths]


def names_in(folder: str) -> list[str]:
    """What lies directly in a folder; nothing, if it is not one."""
    fs, path = filesystem(folder)
    with suppress(FileNotFoundError), accessing(folder):
        entries = _again_if_stale(lambda: fs.ls(path, detail=False))
        return [entry.rpartition("/")[2] for entry in entries if entry.rstrip("/") != path]
    return []


def remove(location: str) -> None:
    """Delete a file or a folder. `fs.rm` would take a name with * or [ for a pattern."""
    fs, path = filesystem(location)
    with suppress(FileNotFoundError):
        if is_remote(location):
            concurrently(fs.rm_file, fs.find(path))
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, onerror=_raise_unless_gone)
        else:
            os.remove(path)


def _raise_unless_gone(function: Callable, path: str, exc_info: tuple) -> None:
    """macOS deletes `._NAME` along with `NAME`, which would stop `rmtree` before Python 3.13."""
    error = exc_info[1]
    if not isinstance(error, FileNotFoundError):
        raise error


def concurrently(request: Callable[[str], T], names: Iterable[str]) -> list[T]:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, names))
