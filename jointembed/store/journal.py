"""Changing a store file by file, and yet in one step: for appends, and for all writing on S3.

The files are written to a draft. Creating a journal that lists them is the commit: it is named
after the store's state, so of several writers that began from one state only one can create it.
The files are then moved into place, the root last. Anyone who finds a journal can finish that,
even beside its living writer, because a file that has been moved is no longer in the draft.

`disk` and `bucket` each give the same few steps:

- `prepare`: before the commit, note the versions of the files that are to be deleted.
- `claim`: create the journal, unless another writer has.
- `draft_of`: say where a journal's draft is.
- `move` and `delete`: change the store's files.
- `release`: remove the journal and what is left of its draft.
"""

import os
import re
from contextlib import suppress
from pathlib import PurePath
from types import ModuleType

from pydantic import BaseModel, ValidationError

from jointembed.errors import ConflictError, StoreError
from jointembed.store import bucket, disk
from jointembed.store.location import (
    accessing,
    beside,
    files_in,
    filesystem,
    is_remote,
    names_in,
    read_if_present,
)
from jointembed.store.root import ROOT, Root, is_chunk, placeholder, read_root

FOLDER = re.compile(r"\.([0-9a-f]{16})\.journal")
_PLACEHOLDER = ".placeholder"  # a draft's folder for the root that stands in meanwhile


class _Journal(BaseModel):
    draft: str
    names: list[str]  # the draft's files
    last: list[str] = []  # those of them that wait for the others
    outdated: dict[str, str] = {}  # the store's files that go, with their versions


def medium(target: str) -> ModuleType:
    """The module that has the steps for this store."""
    return bucket if is_remote(target) else disk


def commit(draft: str, target: str, old: Root | None, files: set[str], extends: bool) -> None:
    """Bring the files of `draft` into `target`, if that still has the root `old`.

    Of the store's present `files`, those that the new root does not name are deleted. If the draft
    only `extends` the store, the old root serves meanwhile; else the store does not open until all
    is in place. On a disk, `draft` must be alone in its folder.
    """
    new = read_root(draft)
    assert new
    state = old.state if old else None
    names = sorted(new.files.intersection(files_in(draft)))  # without litter
    if extends:  # the old root can serve until one of its own files is replaced
        last = [name for name in names if name in files]
    else:  # a reader without a manifest tells by the metadata that the chunks are not its own
        last = [name for name in names if is_chunk(name)]
    outdated = medium(target).prepare(draft, target, files - new.files)
    journal = _Journal(draft=os.path.basename(draft), names=names, last=last, outdated=outdated)
    if old and not extends:
        fs, folder = filesystem(draft)
        fs.pipe_file(f"{folder}/{_PLACEHOLDER}/{ROOT}", placeholder(old.state))
    # Before ours, so that nothing is left that a slow process could move over our files.
    _release_spent(target)
    try:
        with accessing(target, "write"):
            medium(target).claim(_place(target, state), journal.model_dump_json().encode(), draft)
            root = finish(target)
    except StoreError as error:
        raise StoreError(
            f"{error} If the write was already committed, the next command that opens the store "
            "completes it: look with `jointembed info` before you run this again."
        ) from None
    with suppress(OSError, StoreError):  # what has landed must not be reported as failed
        _release_spent(target)
    # Only the root tells who won: a journal can also be created for a state that has passed.
    if not (root and new.state in root.lineage):
        raise ConflictError(target)


def is_unfinished(target: str, root: Root | None) -> bool:
    """Whether a write that began from this root has been committed, and is not yet cleared up."""
    return _read(target, root.state if root else None) is not None


def finish(target: str) -> Root | None:
    """Complete what has been committed. Returns the store's root."""
    finished = None
    while True:
        root = read_root(target)
        state = root.state if root else None
        journal = _read(target, state)
        if _state(target) != state:  # then the journal may be a loser's
            continue
        if not journal or journal == finished:
            return root
        _apply(journal, target, _place(target, state))
        finished = journal


def pending_draft(target: str) -> str | None:
    """The draft that has been committed and is not yet in place."""
    return _draft(target, _state(target))


def _state(target: str) -> str | None:
    root = read_root(target)
    return root.state if root else None


def _place(target: str, state: str | None) -> str:
    """Where the journal for a state lies.

    That is inside the store, which readers may see, and which takes it along when it is replaced.
    Only before the first write, when there is no state, is it beside the store.
    """
    return f"{target}/.{state}.journal/journal.json" if state else beside(target, "journal")


def _read(target: str, state: str | None) -> _Journal | None:
    if not (state or is_remote(target)):  # a disk makes a new store by renaming
        return None
    place = _place(target, state)
    content = read_if_present(place)
    if content is None:
        return None
    with suppress(ValidationError):
        journal = _Journal.model_validate_json(content)
        journal.draft = journal.draft.rpartition("/")[2]  # format 1 gave its whole URL
        paths = [journal.draft, *journal.names, *journal.last, *journal.outdated]
        if all(_stays_inside(PurePath(path)) for path in paths):
            return journal
    raise StoreError(f"{place} is damaged, or belongs to another store. Delete it.")


def _stays_inside(path: PurePath) -> bool:
    return not path.anchor and ".." not in path.parts


def _draft(target: str, state: str | None) -> str | None:
    if journal := _read(target, state):
        return medium(target).draft_of(_place(target, state), target, journal.draft)
    return None


def _apply(journal: _Journal, target: str, place: str) -> None:
    steps = medium(target)
    draft = steps.draft_of(place, target, journal.draft)
    # The root goes last. Without it the work is done, or the draft was given up.
    fs, folder = filesystem(draft)
    if fs.exists(f"{folder}/{ROOT}"):
        last = set(journal.last) - {ROOT}
        first = set(journal.names) - last - {ROOT}
        steps.move([ROOT], f"{draft}/{_PLACEHOLDER}", target)
        steps.move(sorted(first), draft, target)
        steps.move(sorted(last), draft, target)
        steps.delete(journal.outdated, target, draft)
        steps.move([ROOT], draft, target)
    steps.release(place, draft)


def _release_spent(target: str) -> None:
    """Remove the journals of states that have passed. No state of a store comes twice."""
    states: set[str | None] = set()
    for name in names_in(target):
        if match := FOLDER.fullmatch(name):
            states.add(match[1])
    if _read(target, None):  # that of the store's first write
        states.add(None)
    if not states:
        return
    # The present state is read after the listing, so that a journal made meanwhile is not taken.
    for state in states - {_state(target)}:
        medium(target).release(_place(target, state), _draft(target, state))
