"""The temporary folder, in which readers unpack and sort files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from jointembed.errors import StoreError
from jointembed.store.location import is_disk_full


@contextmanager
def naming_full_temporary_folder() -> Iterator[None]:
    """Blame a lack of room on that folder, and not on the file that is being read."""
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise StoreError(
            f"Cannot write to the temporary folder {tempfile.gettempdir()}: {error.strerror}. "
            "Free some space there, or name another folder in TMPDIR."
        ) from None
