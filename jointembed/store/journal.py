"""Changing a store file by file, and yet in one step: for appends, and for all writing on S3.

The files are written to a draft. Creating a journal that lists them is the commit: it is named
after the store's state, so of several writers that began from one state only one can create it.
The files are then moved into place, the root last. Anyone who finds a journal can finish that,
even beside its living writer, because a file that has been moved is no longer in the draft.
"""

import os
import re
from contextlib import suppress
from pathlib import PurePosixPath, PureWindowsPath

from pydantic import BaseModel, ValidationError

from jointembed.errors import ConflictError, StoreError
from jointembed.store import bucket, disk
from jointembed.store.location import (
    beside,
    create,
    exists,
    files_in,
    filesystem,
    is_remote,
    names_in,
    read_if_present,
    remove,
)
from jointembed.store.root import ROOT, Root, is_chunk, placeholder, read_root

FOLDER = re.compile(r"\.([0-9a-f]{16})\.journal")  # on a disk
_FILE = "journal.json"
_PLACEHOLDER = ".placeholder"  # a draft's folder for the root that stands in meanwhile


class _Journal(BaseModel):
    draft: str  # a URL, or on a disk the name of a folder beside the journal
    names: list[str]  # the draft's files
    later: list[str] = []  # those of them that wait for the others
    outdated: list[str] = []  # the store's files that go


def commit(draft: str, target: str, old: Root | None, owned: set[str], readable: bool) -> None:
    """Bring the files of `draft` into `target`, if that still has the root `old`.

    Of the store's `owned` files, those that the new root does not name are deleted. Unless the
    store stays `readable` by its old root meanwhile, it does not open until all is in place.
    On a disk, `draft` must be alone in its folder.
    """
    new, state = read_root(draft), old.state if old else None
    assert new
    names = files_in(draft)
    if old and not readable:
        filesystem(draft)[0].pipe_file(f"{draft}/{_PLACEHOLDER}/{ROOT}", placeholder(old.state))
    journal = _Journal(
        draft=draft if is_remote(target) else os.path.basename(draft),
        names=names,
        # So the old root serves for longest, or else a reader of format 1 sees the change.
        later=[name for name in names if (name in owned if readable else is_chunk(name))],
        outdated=sorted(owned - new.files),
    )
    # Before ours, so that nothing is left that a slow process could move over our files.
    _remove_spent(target)
    content = journal.model_dump_json().encode()
    if is_remote(target):
        create(bucket.journal_file(target, state), content)
    else:
        create(f"{os.path.dirname(draft)}/{_FILE}", content)
        disk.commit(os.path.dirname(draft), disk.journal_folder(target, state))
    # Only the root tells who won: a journal can also be created for a state that has passed.
    root = finish(target)
    with suppress(OSError, StoreError):  # what has landed must not be reported as failed
        _remove_spent(target)
    if not (root and new.state in root.lineage):
        raise ConflictError(target)


def finish(target: str) -> Root | None:
    """Complete what has been committed, if this process may. Returns the store's root."""
    finished = None
    while True:
        root = read_root(target)
        state = root.state if root else None
        journal = _read(target, state)
        if _state(target) != state:  # then the journal may be a loser's
            continue
        if not journal or journal == finished:
            return root
        _apply(journal, target, state)
        finished = journal


def pending_draft(target: str) -> str | None:
    """The draft that has been committed and is not yet in place."""
    journal = _read(target, _state(target))
    return journal.draft if journal else None


def _state(target: str) -> str | None:
    root = read_root(target)
    return root.state if root else None


def _read(target: str, state: str | None) -> _Journal | None:
    if is_remote(target):
        location = bucket.journal_file(target, state)
    else:
        location = f"{disk.journal_folder(target, state)}/{_FILE}"
    if (content := read_if_present(location)) is None:
        return None
    with suppress(ValidationError):
        journal = _Journal.model_validate_json(content)
        own = journal.draft.startswith(beside(target, "")) if is_remote(target) else True
        paths = [*journal.names, *journal.outdated, *[journal.draft] * (not is_remote(target))]
        if own and not any(map(_leads_outside, paths)):
            return journal
    raise StoreError(f"{location} is damaged, or belongs to another store. Delete it.")


def _leads_outside(name: str) -> bool:
    path = (PureWindowsPath if os.name == "nt" else PurePosixPath)(name)
    return bool(path.anchor) or ".." in path.parts


def _apply(journal: _Journal, target: str, state: str | None) -> None:
    remote = is_remote(target)
    draft = journal.draft if remote else f"{disk.journal_folder(target, state)}/{journal.draft}"
    move = bucket.move if remote else disk.move
    # The root goes last. Without it the work is done, or the draft was given up.
    if exists(f"{draft}/{ROOT}"):
        move([ROOT], f"{draft}/{_PLACEHOLDER}", target)
        for names in ({*journal.names} - {*journal.later}, {*journal.later}):
            move(sorted(names - {ROOT}), draft, target)
        if not remote:
            disk.delete(journal.outdated, target, draft)
        elif journal.outdated and _state(target) == state:
            bucket.delete(journal.outdated, target)
        move([ROOT], draft, target)
    _remove(target, state)


def _remove_spent(target: str) -> None:
    """Remove the journals of states that have passed."""
    if is_remote(target):
        parent, name = target.rsplit("/", 1)
        pattern = re.compile(rf"\.{re.escape(name)}(?:\.([0-9a-f]{{16}}))?\.journal")
    else:
        parent, pattern = target, FOLDER
    states = {found[1] for found in map(pattern.fullmatch, names_in(parent)) if found}
    for state in states - {_state(target)} if states else ():  # asked after the listing
        _remove(target, state)


def _remove(target: str, state: str | None) -> None:
    if not is_remote(target):
        with suppress(OSError):  # others may be removing it too
            remove(disk.journal_folder(target, state))
    elif journal := _read(target, state):
        fs, path = filesystem(bucket.journal_file(target, state))
        fs.rm_file(f"{journal.draft}/{ROOT}")
        fs.rm_file(path)
        remove(journal.draft)
