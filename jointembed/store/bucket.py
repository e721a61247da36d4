"""Publishing on S3, which cannot rename.

A finished draft is copied over the target with the completion marker last. A journal, which only
one writer can create, names the draft meanwhile, so that anyone can finish a copy cut short.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from jointembed.errors import StoreError
from jointembed.store.location import (
    beside,
    concurrently,
    drafts_of,
    exists,
    filesystem,
    new_draft,
    read_bytes,
    remove,
)
from jointembed.store.ownership import MARKER

# S3 cannot tell whether a writer lives, so a draft counts as abandoned after this long a silence.
ABANDONED_AFTER = timedelta(days=1)


@contextmanager
def drafting(target: str) -> Iterator[str]:
    draft = new_draft(target)
    try:
        yield draft
    finally:
        with suppress(Exception):  # whatever stopped the writer may stop this too
            for unwanted in {draft, *filter(_is_abandoned, drafts_of(target))}:
                if unwanted != _journal(target).get("draft"):
                    remove(unwanted)


def publish(draft: str, target: str, replace: bool) -> None:
    fs, path = filesystem(draft)
    if replace and (unfinished := _journal(target)):
        _withdraw_marker(target)
        _copy(unfinished, target)
    names = [key.removeprefix(f"{path}/") for key in fs.find(path)]
    journal = {"draft": draft, "names": names}
    fs.pipe_file(beside(target, "journal"), json.dumps(journal).encode(), mode="create")
    if not replace and exists(f"{target}/{MARKER}"):
        fs.rm_file(beside(target, "journal"))
        raise FileExistsError(target)
    _withdraw_marker(target)
    _copy(journal, target)


def recover(target: str) -> None:
    """Finish a copy that was cut short. Helping a living writer does no harm."""
    if (journal := _journal(target)) and not exists(f"{target}/{MARKER}"):
        with suppress(PermissionError):
            _copy(journal, target)


def check_writable(target: str) -> None:
    probe = new_draft(target)
    fs, path = filesystem(probe)
    fs.pipe_file(path, b"")
    fs.rm_file(path)


def _journal(target: str) -> dict:
    try:
        journal = json.loads(read_bytes(beside(target, "journal")))
    except FileNotFoundError:
        return {}
    if not journal["draft"].startswith(beside(target, "")):
        raise StoreError(f"{beside(target, 'journal')} belongs to another store. Delete it.")
    return journal


def _withdraw_marker(target: str) -> None:
    fs, path = filesystem(target)
    fs.rm_file(f"{path}/{MARKER}")


def _copy(journal: dict, target: str) -> None:
    fs, path = filesystem(target)
    draft, names = journal["draft"], set(journal["names"])

    def copy(name: str) -> None:
        fs.cp_file(f"{draft}/{name}", f"{path}/{name}")

    outdated = set(fs.find(path)) - {f"{path}/{name}" for name in names}
    try:
        concurrently(copy, names - {MARKER})
        concurrently(fs.rm_file, outdated)
        copy(MARKER)
    except FileNotFoundError:
        if _journal(target) != journal:
            return  # another process finished this copy, and removed the draft
        raise StoreError(
            f"{target} is half written, and its draft {draft} has lost files. "
            f"Delete both and {beside(target, 'journal')}, then make it again."
        ) from None
    fs.rm_file(beside(target, "journal"))
    remove(draft)


def _is_abandoned(draft: str) -> bool:
    fs, path = filesystem(draft)
    written = (entry["LastModified"] for entry in fs.find(path, detail=True).values())
    return all(datetime.now(UTC) - moment > ABANDONED_AFTER for moment in written)
