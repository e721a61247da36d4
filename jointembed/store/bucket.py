"""The steps of a `journal` on S3, which cannot rename.

A request may be held up for any time, so each is harmless if it comes after a later write.
"""

from contextlib import suppress

from jointembed.errors import StoreError
from jointembed.store.drafts import new_draft
from jointembed.store.location import beside, concurrently, create, filesystem, is_conflict, remove
from jointembed.store.root import ROOT


def check_writable(target: str) -> None:
    fs, path = filesystem(new_draft(target))
    fs.pipe_file(path, b"")
    fs.rm_file(path)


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
    fs, path = filesystem(target)
    bucket, _, folder = path.partition("/")

    def delete_one(name: str) -> None:
        try:
            fs.call_s3(
                "delete_object", Bucket=bucket, Key=f"{folder}/{name}", IfMatch=outdated[name]
            )
        except OSError as error:
            if not (isinstance(error, FileNotFoundError) or is_conflict(error)):
                raise

    concurrently(delete_one, outdated)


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
