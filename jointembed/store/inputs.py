"""Keeping an output apart from what a command reads, and from what that was made from."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jointembed.errors import InputError, JointEmbedError
from jointembed.store import netcdf
from jointembed.store.atomic import recover
from jointembed.store.location import absolute, is_remote
from jointembed.store.ownership import own_attributes


def check_apart(output: str, inputs: Iterable[str], why: str = "its own input") -> None:
    """Refuse an output that is, holds or lies inside one of the `inputs`, by any path."""
    own, *above = _identities(output)
    for location in inputs:
        other, *around = _identities(location)
        if own == other or own in around or other in above:
            harm = "be written inside" if other in above else "replace"
            raise InputError(f"The output would {harm} {why}, {location}. Choose another output.")


def check_origins(output: str, attrs: Mapping[str, Any]) -> None:
    """The same for the collection and the tables that an input with these `attrs` came from."""
    origins = list(_origins(attrs))
    for source in list(origins):
        with suppress(JointEmbedError):  # it may have gone, or be in a bucket that is out of reach
            if is_remote(source) == is_remote(output):
                origins += _origins(own_attributes(source) or {})
    check_apart(output, origins, "what its input was made from")


def stored_attributes(location: str) -> dict[str, Any]:
    """Those of a collection or a result; none for anything else."""
    root = recover(location)
    if location.lower().endswith(".nc"):
        return netcdf.attributes(location)
    return root.attrs if root and root.is_ours else {}


def _origins(attrs: Mapping[str, Any]) -> Iterator[str]:
    named = [attrs.get("source")]
    with suppress(ValueError, TypeError, AttributeError):  # reading the input will tell of damage
        settings = json.loads(attrs.get("settings", "{}"))
        # Format 1 has only the settings, whose paths are as they were typed.
        tables = json.loads(attrs.get("tables", "[]"))
        named += tables or [settings.get("covariates"), settings.get("vertices")]
    for name in named:
        with suppress(JointEmbedError):
            if name and isinstance(name, str) and "\0" not in name:
                yield absolute(name)


def _identities(location: str) -> list[object]:
    """Of a location, and then of each folder above it.

    Inodes see through links, second mounts, and disks that ignore letter case.
    """
    if is_remote(location):
        parts = location.split("/")
        return ["/".join(parts[:end]) for end in range(len(parts), 2, -1)]
    real = Path(os.path.realpath(location))
    return [_identity(path) for path in (real, *real.parents)]


def _identity(path: Path) -> object:
    with suppress(OSError):
        if (found := path.stat()).st_ino:  # some network disks have none
            return found.st_dev, found.st_ino
    return os.path.normcase(path)
