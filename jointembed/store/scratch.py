"""Room for work in progress, beside an output: the one place that every worker can write to."""

import os
from contextlib import AbstractContextManager

from jointembed.store import bucket, disk
from jointembed.store.location import is_remote


def scratch_beside(location: str) -> AbstractContextManager[str]:
    """A folder that is removed afterwards or, if this process is killed, by the next writer."""
    if is_remote(location):
        return bucket.drafting(location)
    return disk.drafting(os.path.realpath(location))
