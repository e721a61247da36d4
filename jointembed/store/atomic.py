"""Writing so that an output is either whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from jointembed.errors import StoreError
from jointembed.store.location import beside, exists, filesystem, is_remote, remove


@contextmanager
def staged(target: str) -> Iterator[str]:
    """Yield a location to write to, which replaces `target` if the block succeeds."""
    draft = beside(target, f"{uuid.uuid4().hex[:8]}.partial")
    try:
        if not is_remote(target):
            os.makedirs(os.path.dirname(target), exist_ok=True)
        yield draft
        _publish(draft, target)
    except OSError as error:
        raise StoreError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            remove(draft)


def recover(target: str) -> None:
    """Put back an output whose replacement was cut short between its two moves."""
    previous = beside(target, "previous")
    if not exists(target) and exists(previous):
        _move(previous, target)


def _publish(draft: str, target: str) -> None:
    fs, path = filesystem(target)
    if not fs.isdir(path):
        _move(draft, target)
        return
    previous = beside(target, "previous")
    remove(previous)
    try:
        _move(target, previous)
        _move(draft, target)
    finally:
        recover(target)
    remove(previous)


def _move(source: str, target: str) -> None:
    if is_remote(target):
        filesystem(target)[0].mv(source, target, recursive=True)
    else:
        os.replace(source, target)
