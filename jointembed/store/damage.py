"""Reporting damage as one kind of error, and checking the attributes that reading relies on."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

from jointembed.errors import JointEmbedError, StoreError
from jointembed.schema import format_version
from jointembed.store.location import accessing

_TEXT_ATTRIBUTES = (
    "kind",
    "source",
    "source_fingerprint",
    "source_ids",
    "fingerprint",
    "method",
    "profile",
)
_NUMERIC_ATTRIBUTES = ("relative_loss", "passes", "permutations", "n_vertices")
# The attributes that hold JSON, and the type of what it gives.
_JSON_ATTRIBUTES = {
    "account": list,
    "axes": list,
    "embedding_settings": dict,
    "events": dict,
    "history": dict,
    "layout": dict,
    "relative_paths": dict,
    "settings": dict,
    "simulation": dict,
    "tables": list,
    "warnings": list,
}


def damaged(location: str, cause: str) -> StoreError:
    return StoreError(f"{location} is damaged: {cause}. Restore it from a copy, or make it again.")


@contextmanager
def reporting_damage(location: str) -> Iterator[None]:
    """Whatever a decoder raises inside is reported as damage to the store at `location`."""
    try:
        with accessing(location):
            yield
    except (JointEmbedError, MemoryError):
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        if "checksum" in cause:
            cause = "a chunk fails its checksum"
        raise damaged(location, cause) from error


def check_attributes(attrs: Mapping[str, Any], location: str) -> None:
    """Refuse a later format, and attributes that no release wrote.

    No digest vouches for the attributes of format 1, or for those of a copy that xarray saved.
    """
    with reporting_damage(location):
        if attrs["format_version"] > format_version(attrs):
            raise StoreError(
                f"{location} has format version {attrs['format_version']}, and this jointembed "
                f"reads up to {format_version(attrs)}. Upgrade jointembed."
            )
        for name in _TEXT_ATTRIBUTES:
            check_attribute(name, isinstance(attrs.get(name, ""), str))
        for name in _NUMERIC_ATTRIBUTES:
            check_attribute(name, isinstance(attrs.get(name, 0), Real))
        for name in ("directed", "bipartite"):
            check_attribute(name, attrs.get(name, 0) in (0, 1))
        for name, expected_type in _JSON_ATTRIBUTES.items():
            if name in attrs:
                check_attribute(name, isinstance(json.loads(attrs[name]), expected_type))


def check_attribute(name: str, is_sound: bool) -> None:
    """Call it inside `reporting_damage`, which names the store."""
    if not is_sound:
        raise ValueError(f"its attribute {name} has been changed")
