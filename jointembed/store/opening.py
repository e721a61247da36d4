"""The one way to open what is stored: resolve its path, recover it, and read its root.

To *recover* a store is to undo or finish a write that was cut short. `look_up` does the three
steps and gives a `Store`, from which `collections` and `results` read without repeating them.
Only a reader that meets a writer comes back for a new root.
"""

import errno
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from jointembed.errors import InputError, StoreError
from jointembed.store import disk, journal, netcdf
from jointembed.store.damage import check_attributes, damaged, reporting_damage
from jointembed.store.location import (
    absolute,
    accessing,
    exists,
    has_ending,
    is_remote,
    read_if_present,
    resolved,
)
from jointembed.store.root import MANIFEST, ROOT, Root, check_root_readable, read_root

T = TypeVar("T")

# How long a reader that may not write waits for a writer to finish. Longer outlasts slower writers,
# and delays the error if the writer has died.
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Store:
    """What lies at a location, as it was when it was looked up."""

    location: str  # absolute, but with its symbolic links, since messages and results name it
    root: Root | None  # None for anything but a Zarr store

    @property
    def is_ours(self) -> bool:
        """Whether it is a complete Zarr store that jointembed wrote."""
        return self.root is not None and self.root.is_ours

    def attributes(self) -> dict[str, Any]:
        """Those of a collection, a result or a netCDF file, as stored; none for anything else."""
        if has_ending(self.location, ".nc"):
            return netcdf.attributes(self.location)
        return self.root.attrs if self.root and self.root.is_ours else {}

    def check_root(self) -> None:
        """Refuse a store that has a manifest, and so is ours, if its root is lost or altered."""
        if self.root and self.root.is_unaltered:
            return
        names_manifest = self.root is not None and MANIFEST in self.root.nodes
        if names_manifest or read_if_present(f"{self.location}/{MANIFEST}/{ROOT}") is not None:
            check_root_readable(self.location)
            fault = "changed" if self.root else "lost"
            raise damaged(self.location, f"its {ROOT} has been {fault}")

    def readable_root(self) -> Root:
        """The root, if this is a sound store of ours in a format that this release reads."""
        if not (self.root and self.root.is_ours):
            self.check_root()
            raise StoreError(
                f"{self.location} is not a jointembed collection or result, or it is only half "
                "written. Graph files become a collection through `jointembed import`."
            )
        check_attributes(self.root.attrs, self.location)
        self.check_root()
        return self.root


def look_up(path: str | os.PathLike) -> Store:
    """What is at a path, which may be nothing."""
    location = absolute(path)
    return Store(location, recover(location))


def open_store(path: str | os.PathLike) -> Store:
    """What is at a path, once no writer is exchanging it. Raises `InputError` if nothing is."""
    store = look_up(path)
    if store.root is None and not exists(store.location):
        store = look_up(path)  # it may have been between a writer's two renames
        if store.root is None and not exists(store.location):
            raise InputError(f"{store.location} does not exist.")
    if store.root and store.root.is_placeholder and has_changed(store.location, store.root.state):
        return open_store(path)
    return store


def recover(location: str) -> Root | None:
    """Make whole an output whose writing was cut short, and return its root if it has one."""
    target = resolved(location)
    if not is_remote(target):
        disk.recover(target)
    root = read_root(target)
    if not journal.is_unfinished(target, root):
        return root
    with accessing(location):
        try:
            return journal.finish(target)
        except OSError as error:
            may_not_write = isinstance(error, PermissionError) or error.errno == errno.EROFS
            if not may_not_write:
                raise
    return read_root(target)


def read_consistently(store: Store, read: Callable[[str, Root], T]) -> T:
    """Call `read(location, root)`, and again with a new root if a writer changed the store.

    With a manifest, a chunk of another state fails its checksum, so a read that succeeds is right.
    Without one, only the root can tell afterwards whether the store stayed as it was.
    """
    while True:
        root = store.readable_root()
        try:
            with reporting_damage(store.location):
                content = read(store.location, root)
            if root.manifest or not has_changed(store.location, root.state):
                return content
        except StoreError:
            if not has_changed(store.location, root.state):
                raise
        store = open_store(store.location)


def has_changed(location: str, state: str) -> bool:
    """Whether a store has left this state, once any write that is under way has ended."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        is_being_written = journal.pending_draft(resolved(location)) is not None
        root = recover(location)
        if not root or root.state != state:
            return True
        if not is_being_written:
            return False
        time.sleep(0.1)
    raise StoreError(
        f"{location} is being written, or that was cut short. Try again, or have someone who may "
        "write there run `jointembed info` on it, which completes the write."
    )
