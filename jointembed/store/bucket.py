"""The steps of a `journal` on S3, which cannot rename.

A request may be held up for any time, so each is harmless if it comes after a later write.
"""

from contextlib import suppress

from jointembed.errors import StoreError, warn
from jointembed.store.drafts import new_draft
from jointembed.store.location import (
    beside,
    concurrently,
    create,
    filesystem,
    is_conflict,
    is_unsupported,
    parent_of,
    remove,
    s3_cause,
)
from jointembed.store.root import ROOT

# The folders in which this process has tried conditional requests, which a job would do many times.
_probed_folders: set[str] = set()


def check_writable(target: str) -> None:
    """Try on a small file what a write will ask, since a refusal after its commit is too late."""
    probe = new_draft(target)
    fs, path = filesystem(probe)
    fs.pipe_file(path, b"")
    fs.rm_file(path)
    if parent_of(target) not in _probed_folders:
        try:
            _try_conditional_requests(probe, target)
        except OSError as error:
            fs.rm_file(path)
            raise StoreError(
                f"Cannot write {target}: S3 refused a conditional request ({s3_cause(error)}). "
                "The provider must support If-None-Match, and you need the right to get objects."
            ) from None
        _probed_folders.add(parent_of(target))


def _try_conditional_requests(probe: str, target: str) -> None:
    fs, path = filesystem(probe)
    create(probe, b"first")
    if create(probe, b"second"):
        warn(
            f"The S3 provider of {target} ignores conditional writes (If-None-Match). "
            "Let only one command at a time write an output there."
        )
    _delete_if_unchanged(probe, fs.info(path)["ETag"])


def prepare(draft: str, target: str, outdated: set[str]) -> dict[str, str]:
    """The ETags of the `outdated` files."""
    fs, path = filesystem(target)
    objects = fs.find(path, detail=True) if outdated else {}
    keys = {name: f"{path}/{name}" for name in outdated}
    return {name: objects[key]["ETag"] for name, key in keys.items() if key in objects}


def claim(journal: str, content: bytes, draft: str) -> None:
    create(journal, content)


def draft_of(journal: str, target: str, name: str) -> str:
    draft = f"{target.rpartition('/')[0]}/{name}"
    if not draft.startswith(beside(target, "")):
        raise StoreError(f"{journal} belongs to another store. Delete it.")
    return draft


def move(names: list[str], source: str, target: str) -> None:
    """Move those of the files that are still in the folder `source`."""
    fs, _ = filesystem(target)

    def move_one(name: str) -> None:
        with suppress(FileNotFoundError):
            fs.cp_file(f"{source}/{name}", f"{target}/{name}")
            fs.rm_file(f"{source}/{name}")

    concurrently(move_one, names)


def delete(outdated: dict[str, str], target: str, draft: str) -> None:
    """Only while they have these ETags, since a later write may use their names again."""
    concurrently(lambda name: _delete_if_unchanged(f"{target}/{name}", outdated[name]), outdated)


def _delete_if_unchanged(location: str, etag: str) -> None:
    fs, path = filesystem(location)
    bucket, _, key = path.partition("/")
    try:
        fs.call_s3("delete_object", Bucket=bucket, Key=key, IfMatch=etag)
    except OSError as error:
        if is_unsupported(error):  # the provider has no conditional delete, so look first
            with suppress(FileNotFoundError):
                if fs.info(path).get("ETag") == etag:
                    fs.rm_file(path)
        elif not (isinstance(error, FileNotFoundError) or is_conflict(error)):
            raise


def release(journal: str, draft: str | None) -> None:
    if draft:
        discard(draft)
    fs, path = filesystem(journal)
    fs.rm_file(path)


def discard(draft: str) -> None:
    """Its root goes first, without which no journal moves the rest."""
    fs, folder = filesystem(draft)
    fs.rm_file(f"{folder}/{ROOT}")
    remove(draft)
