"""Writing so that an output is either whole or absent.

Everything is first written to a draft (see `drafts`). On a disk the draft is then renamed. An
append, and any store on S3, goes through a `journal`.
"""

import errno
import itertools
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from jointembed.errors import ConflictError, StoreError
from jointembed.store import bucket, disk, journal
from jointembed.store.drafts import drafts_of, is_abandoned, new_draft, warn_of_stale_drafts
from jointembed.store.location import (
    accessing,
    exists,
    failure,
    files_in,
    filesystem,
    is_remote,
    resolved,
)
from jointembed.store.opening import recover
from jointembed.store.ownership import check_replaceable


def check_output(location: str, overwrite: bool, collection: bool = False) -> None:
    """Refuse, before any work, an output that may not or cannot be written."""
    recover(location)
    check_replaceable(location, overwrite, collection)
    check_writable(location)


def check_writable(location: str) -> None:
    with _writing(location):
        journal.medium(location).check_writable(location)
        with suppress(StoreError):  # a folder may be closed to listing
            warn_of_stale_drafts(resolved(location))


def is_present(location: str) -> bool:
    """Whether something is there, once any write that was cut short has been made whole."""
    return bool(recover(location)) or exists(location)


@contextmanager
def staged(location: str, overwrite: bool = True, collection: bool = False) -> Iterator[str]:
    """Yield a place for a Zarr store, which becomes `location` if the block succeeds."""
    target = resolved(location)
    with _writing(location), scratch_beside(location) as draft:
        yield draft
        # The work may have taken hours, in which anything may have appeared at the target.
        old = recover(location)
        replace = check_replaceable(location, overwrite, collection)
        if not is_remote(location):
            disk.publish(draft, target, replace)
        else:
            owned = old.own(files_in(target)) if old else set()
            journal.commit(draft, target, old, owned, extends=False)


@contextmanager
def amending(location: str) -> Iterator[str]:
    """Yield a draft of changes to a store, for `journal.commit`."""
    with _writing(location), scratch_beside(location) as folder:
        if is_remote(location):
            yield folder
        else:  # the folder around the draft will become the journal's
            yield f"{folder}/{uuid.uuid4().hex[:8]}"


def scratch_beside(location: str) -> AbstractContextManager[str]:
    """A folder for work in progress, in the one place that every worker can write to.

    It is removed afterwards or, if this process is killed, by the next writer on this host.
    """
    if is_remote(location):
        return _drafting_on_s3(location)
    return disk.drafting(resolved(location))


def write_bytes(content: bytes, location: str) -> None:
    """Write a file, over whatever has its name."""
    with _writing(location):
        if is_remote(location):
            fs, path = filesystem(location)
            fs.pipe_file(path, content)  # an object appears whole or not at all
        else:
            disk.publish_files([(resolved(location), content)])


def write_with_companions(
    content: bytes, location: str, companions: Iterable[tuple[str, bytes]]
) -> None:
    """Write a file after those that belong to it, which are given by location and content.

    A disk that has no room for all of them is left as it was.
    """
    files = itertools.chain(companions, [(location, content)])
    if is_remote(location):
        for place, its_content in files:
            write_bytes(its_content, place)
    else:
        with _writing(location):
            disk.publish_files((resolved(place), its_content) for place, its_content in files)


@contextmanager
def _writing(location: str) -> Iterator[None]:
    """Explain a failure to write. If the name has been taken, another writer was quicker."""
    with accessing(location, "write"):
        try:
            yield
        except OSError as error:
            if isinstance(error, FileExistsError) or error.errno == errno.ENOTEMPTY:
                raise ConflictError(location) from None
            raise failure("write", location, error) from None


@contextmanager
def _drafting_on_s3(target: str) -> Iterator[str]:
    draft = new_draft(target)
    try:
        yield draft
    finally:
        with suppress(Exception):  # whatever stopped the writer may stop this too
            finished = {draft, *filter(is_abandoned, drafts_of(target))}
            for unwanted in finished - {journal.pending_draft(target)}:
                bucket.discard(unwanted)
