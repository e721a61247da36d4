"""What `journal` needs of S3, which cannot rename."""

from contextlib import suppress

from jointembed.store.drafts import new_draft
from jointembed.store.location import beside, concurrently, filesystem


def check_writable(target: str) -> None:
    fs, path = filesystem(new_draft(target))
    fs.pipe_file(path, b"")
    fs.rm_file(path)


def journal_file(target: str, state: str | None) -> str:
    return beside(target, f"{state}.journal" if state else "journal")


def move(names: list[str], source: str, target: str) -> None:
    """Move those of the files that are still in the folder `source`."""
    fs, _ = filesystem(target)

    def move_one(name: str) -> None:
        with suppress(FileNotFoundError):
            fs.cp_file(f"{source}/{name}", f"{target}/{name}")
            fs.rm_file(f"{source}/{name}")

    concurrently(move_one, names)


def delete(names: list[str], target: str) -> None:
    concurrently(filesystem(target)[0].rm_file, (f"{target}/{name}" for name in names))
