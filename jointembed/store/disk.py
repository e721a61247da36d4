"""Publishing on a disk, by flushing and renaming; and the steps of a `journal` there."""

import errno
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from logging import WARNING
from pathlib import Path

from jointembed import progress
from jointembed.errors import StoreError
from jointembed.store.drafts import drafts_of, is_abandoned, new_draft
from jointembed.store.litter import is_litter
from jointembed.store.location import concurrently, files_in, remove

# Windows renames nothing that another program, such as a virus scanner, has open.
# These are the seconds to wait before each new attempt. Longer waits delay a real refusal.
_PAUSES = (0.01, 0.1, 0.5, 1, 3) if os.name == "nt" else ()
# More files than this are flushed side by side. For fewer, threads cost more than they save.
_MOST_FLUSHED_IN_TURN = 64
# The folder, within a job's own, that holds its `runs` and its `checkpoints`.
JOB_RECORDS = ".job"


@contextmanager
def drafting(target: str) -> Iterator[str]:
    """Yield a new draft's path, and afterwards remove whatever has not been published."""
    _make_folder_for(target)
    recover(target)
    draft = new_draft(target)
    try:
        yield draft
    except BaseException:
        time.sleep(0.05)  # Zarr's other writes go on for a moment after one has failed
        raise
    finally:
        with suppress(OSError):
            _discard(draft, target)
        previous = f"{draft}.previous"
        if os.path.exists(previous):
            progress.note(f"The old output could not be deleted, and is at {previous}.", WARNING)


def _make_folder_for(target: str) -> None:
    """Refuses a checkpoint of a job whose folder has gone, which would make that folder anew."""
    for folder in Path(target).parents:
        is_for_a_job = (folder.parent.name, folder.name) == (JOB_RECORDS, "checkpoints")
        if is_for_a_job and not folder.with_name("runs").exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(folder))
    os.makedirs(os.path.dirname(target), exist_ok=True)


def publish(draft: str, target: str, replace: bool) -> None:
    """Give the draft its name. A folder that it replaces is first moved to DRAFT.previous."""
    flush_all(draft)
    if replace and os.path.isdir(draft) and os.path.isdir(target):
        with suppress(FileNotFoundError):  # another writer has just done the same
            rename(target, f"{draft}.previous")
    # A folder that has content is never renamed over, so of two racing writers one fails.
    rename(draft, target)
    flush([os.path.dirname(target)])


def publish_files(files: Iterable[tuple[str, bytes]]) -> None:
    """Write each target's content. None takes its name before the disk has had room for all."""
    drafts = {}
    with ExitStack() as cleanup:
        for target, content in files:
            folder = os.path.dirname(target)
            if not os.path.exists(folder):
                cleanup.callback(_remove_if_empty, folder)
            drafts[target] = cleanup.enter_context(drafting(target))
            Path(drafts[target]).write_bytes(content)
        flush(drafts.values())
        for target, draft in drafts.items():
            rename(draft, target)
        flush({os.path.dirname(target) for target in drafts})


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def recover(target: str) -> None:
    """Clear up after writers that were killed."""
    if os.access(os.path.dirname(target), os.R_OK | os.W_OK):
        for draft in drafts_of(target):
            with suppress(OSError):
                if is_abandoned(draft):
                    _discard(draft, target)
                elif _is_between_renames(draft, target):
                    time.sleep(1)  # ample for a living writer, which would at worst fail
                    _put_back(draft, target)


def check_writable(target: str) -> None:
    """The nearest folder above the target that exists must let us write."""
    folder = os.path.dirname(target)
    while not os.path.lexists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
        raise StoreError(
            f"Cannot write {target}: {folder} is not a folder that you may write to. "
            "Choose another output."
        )


def prepare(draft: str, target: str, outdated: set[str]) -> dict[str, str]:
    """Refuse now what would stop the files from moving after the commit."""
    device = os.stat(draft).st_dev
    for within in _folders_above([*files_in(draft), *outdated]):
        folder = target / within
        with suppress(FileNotFoundError):
            if folder.stat().st_dev != device or not os.access(folder, os.W_OK | os.X_OK):
                os.stat(folder)  # unless it has just gone
                raise StoreError(
                    f"Cannot write {target}: {folder} is write-protected, or is on another disk "
                    "than the folder that holds the store. Nothing was changed."
                )
    return dict.fromkeys(outdated, "")


def claim(journal: str, content: bytes, draft: str) -> None:
    """The folder that holds the draft becomes the journal's, unless that is taken or gone."""
    work = os.path.dirname(draft)
    folder, name = os.path.split(journal)
    Path(work, name).write_bytes(content)
    flush_all(work)
    try:
        rename(work, folder)
        flush([os.path.dirname(folder)])
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT):
            raise


def draft_of(journal: str, target: str, name: str) -> str:
    return f"{os.path.dirname(journal)}/{name}"


def release(journal: str, draft: str | None) -> None:
    with suppress(OSError):  # others may be removing it too
        remove(os.path.dirname(journal))


def move(names: list[str], source: str, target: str) -> None:
    """Move those of the files that are still in the folder `source`. `target` is never made."""
    folders = _folders_above(names)
    for folder in folders[1:]:  # the first is the target itself
        with suppress(FileExistsError, FileNotFoundError):
            os.mkdir(target / folder)
    for name in names:
        with suppress(FileNotFoundError):
            rename(f"{source}/{name}", f"{target}/{name}")
    with suppress(FileNotFoundError):
        flush(str(target / folder) for folder in folders)


def delete(outdated: dict[str, str], target: str, draft: str) -> None:
    """By moving into the `draft`, so that nothing goes once that has been removed."""
    for number, name in enumerate(outdated):
        with suppress(FileNotFoundError):
            rename(f"{target}/{name}", f"{draft}/.outdated-{number}")
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):  # unless it is empty
                    os.rmdir(target / folder)


def rename(source: str, target: str) -> None:
    # They differ on Windows, where only `rename` says that a folder's name is taken.
    call = os.rename if os.path.isdir(source) else os.replace
    for pause in _PAUSES:
        with suppress(PermissionError):
            return call(source, target)
        time.sleep(pause)
    return call(source, target)


def flush_all(path: str) -> None:
    """A file, or a folder with all that it holds but litter, which may go at any moment."""
    names = [name for name in files_in(path) if not is_litter(name)]
    parts = {Path(), *map(Path, names), *_folders_above(names)}
    flush(str(path / part) for part in parts)


def flush(paths: Iterable[str]) -> None:
    """Write files or folders through to the device, or a power cut could keep only the rename."""
    paths = list(paths)
    if len(paths) > _MOST_FLUSHED_IN_TURN:
        concurrently(_flush, paths)
    else:
        for path in paths:
            _flush(path)
    if paths:
        _flush_drive(paths[-1])


def _flush(path: str) -> None:
    # Windows cannot open a folder, and flushes only what is open for writing.
    if os.name == "nt" and os.path.isdir(path):
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # as some network disks say of folders
            raise
    finally:
        os.close(descriptor)


def _flush_drive(path: str) -> None:
    """On macOS, `fsync` leaves data in the drive's cache, and F_FULLFSYNC empties that.

    It is slow, and covers all that was given to `fsync` on the same drive (see `man fcntl`).
    """
    if sys.platform == "darwin":
        import fcntl  # Windows lacks it

        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY):  # a network disk
                raise
        finally:
            os.close(descriptor)


def _folders_above(names: Iterable[str]) -> list[Path]:
    """Of files with these relative paths. Each folder comes before those inside it."""
    return sorted({folder for name in names for folder in Path(name).parents})


def _is_between_renames(draft: str, target: str) -> bool:
    """Whether the old output has been moved aside, and the draft has not taken its place."""
    is_moved_aside = os.path.exists(draft) and os.path.exists(f"{draft}.previous")
    return is_moved_aside and not os.path.exists(target)


def _put_back(draft: str, target: str) -> None:
    if _is_between_renames(draft, target):
        rename(f"{draft}.previous", target)


def _discard(draft: str, target: str) -> None:
    _put_back(draft, target)
    remove(f"{draft}.previous")
    remove(draft)
