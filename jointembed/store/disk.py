"""Publishing on a disk, by renaming. A writer holds its draft's lock for as long as it lives."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock

from jointembed.errors import StoreError
from jointembed.store.location import drafts_of, new_draft, remove


@contextmanager
def drafting(target: str) -> Iterator[str]:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    recover(target)
    draft = new_draft(target)
    with _holding(draft, target):
        yield draft


def publish(draft: str, target: str, replace: bool) -> None:
    if replace and os.path.isdir(draft) and os.path.isdir(target):
        os.rename(target, f"{draft}.previous")
    # A folder that has content is never renamed over, so of two racing writers one fails.
    os.replace(draft, target)


def recover(target: str) -> None:
    """Clear up after writers that were killed."""
    if os.access(os.path.dirname(target), os.R_OK | os.W_OK):
        for draft in drafts_of(target):
            with suppress(OSError), _holding(draft, target):  # a living writer's lock times out
                pass


def check_writable(target: str) -> None:
    folder = os.path.dirname(target)
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise StoreError(
            f"Cannot write {target}: {folder} is not a folder that you may write to. "
            "Choose another output."
        )


@contextmanager
def _holding(draft: str, target: str) -> Iterator[None]:
    """Own a draft, and at the end leave nothing of it."""
    lock = FileLock(f"{draft}.lock", timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):
            _discard(draft, target)
        lock.release()
        with suppress(OSError):
            remove(lock.lock_file)


def _discard(draft: str, target: str) -> None:
    previous = f"{draft}.previous"
    stopped_between_renames = os.path.exists(previous) and os.path.exists(draft)
    if stopped_between_renames and not os.path.exists(target):
        os.rename(previous, target)
    remove(previous)
    while os.path.exists(draft):
        remove(draft)
        time.sleep(0.05)  # Zarr's other writes go on for a moment after one has failed
