"""Writing so that an output is either whole or absent."""

import errno
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from jointembed.errors import StoreError
from jointembed.store import bucket, disk
from jointembed.store.location import accessing, failure, filesystem, is_remote
from jointembed.store.ownership import check_replaceable


def check_output(location: str, overwrite: bool) -> None:
    """Refuse, before any work, an output that may not or cannot be written."""
    recover(location)
    check_replaceable(location, overwrite)
    with _writing(location):
        (bucket if is_remote(location) else disk).check_writable(location)


def recover(location: str) -> None:
    """Make whole an output whose replacement was cut short."""
    if is_remote(location):
        with accessing(location):
            bucket.recover(location)
    else:
        disk.recover(os.path.realpath(location))


@contextmanager
def staged(location: str, overwrite: bool = True) -> Iterator[str]:
    """Yield a place for a Zarr store, which becomes `location` if the block succeeds."""
    medium = bucket if is_remote(location) else disk
    target = location if is_remote(location) else os.path.realpath(location)
    with _writing(location), medium.drafting(target) as draft:
        yield draft
        # The work may have taken hours, in which anything may have appeared at the target.
        recover(location)
        medium.publish(draft, target, replace=check_replaceable(location, overwrite))


def scratch_beside(location: str) -> AbstractContextManager[str]:
    """A folder for work in progress, in the one place that every worker can write to.

    It is removed afterwards or, if this process is killed, by the next writer.
    """
    remote = is_remote(location)
    return bucket.drafting(location) if remote else disk.drafting(os.path.realpath(location))


def write_bytes(content: bytes, location: str) -> None:
    """Write a file, over whatever has its name."""
    with _writing(location):
        if is_remote(location):
            fs, path = filesystem(location)
            fs.pipe_file(path, content)  # an object appears whole or not at all
            return
        target = os.path.realpath(location)
        with disk.drafting(target) as draft:
            with open(draft, "wb") as file:
                file.write(content)
            os.replace(draft, target)


@contextmanager
def _writing(location: str) -> Iterator[None]:
    with accessing(location, "write"):
        try:
            yield
        except OSError as error:
            if isinstance(error, FileExistsError) or error.errno == errno.ENOTEMPTY:
                raise StoreError(
                    f"Another process wrote {location} at the same moment, and its output stays. "
                    "Choose another output."
                ) from None
            raise failure("write", location, error) from None
