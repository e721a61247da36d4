"""Keeping an output apart from what a command reads, and from what that was made from."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jointembed.errors import InputError, JointEmbedError
from jointembed.store.location import is_remote
from jointembed.store.opening import look_up
from jointembed.store.origins import possible_origins
from jointembed.store.ownership import own_attributes


def stored_attributes(location: str) -> dict[str, Any]:
    """Those of a collection or a result, as they were written; none for anything else."""
    return look_up(location).attributes()


def check_input(output: str, location: str | None, attrs: Mapping[str, Any]) -> None:
    """Refuse an output that would harm an input, or the collection and tables that it came from.

    The input has these `attrs`, and was read at `location` unless it is only in memory.
    """
    if location:
        check_apart(output, [location])
    origins = possible_origins(attrs, location)
    tables_of_collections = []
    for origin in origins:
        if is_remote(origin) == is_remote(output):
            with suppress(JointEmbedError):  # it may be in a bucket that is out of reach
                tables_of_collections += possible_origins(own_attributes(origin) or {}, origin)
    check_apart(output, origins + tables_of_collections, "what its input was made from")


def check_apart(output: str, inputs: Iterable[str], role: str = "its own input") -> None:
    """Refuse an output that is, holds or lies inside one of the `inputs`, by any path."""
    output_identity, *above_output = _identities(output)
    for location in inputs:
        input_identity, *above_input = _identities(location)
        if input_identity in above_output:
            harm = "be written inside"
        elif output_identity == input_identity or output_identity in above_input:
            harm = "replace"
        else:
            continue
        raise InputError(f"The output would {harm} {role}, {location}. Choose another output.")


def _identities(location: str) -> list[object]:
    """Of a location, and then of each folder above it.

    Inodes see through links, second mounts, and disks that ignore letter case.
    """
    if is_remote(location):
        parts = location.split("/")  # "s3:", "", the bucket, and so on
        return ["/".join(parts[:end]) for end in range(len(parts), 2, -1)]
    real = Path(os.path.realpath(location))
    return [_identity(path) for path in (real, *real.parents)]


def _identity(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        if status.st_ino:  # some network disks have none
            return status.st_dev, status.st_ino
    return os.path.normcase(path)
