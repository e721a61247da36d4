"""Finding the files that a store was made from, after its study has been moved or copied.

A store's *origins* are its collection, the attribute `source`, and its tables, the attribute
`tables`. Both hold absolute paths. As it is written, a store also gets `relative_paths`, which maps
each of those to its path from the store's own folder. As it is opened, that attribute is used up:
`source` and `tables` then say where the files are. If a file has several possible places, as in a
copy of a study, the attribute `possible_paths` lists them under the one that was chosen. It is
never stored. By it an output leaves them all alone, and a collection gives way to the next.

A recorded relative path comes before the absolute path, so that a copy of a study uses its own
collection. A guess comes after it. A collection is chosen here by its fingerprint, and its ids are
checked when it is read (see `collections.source_collection`).
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from jointembed.errors import JointEmbedError
from jointembed.store import migration
from jointembed.store.location import absolute, exists, joined, parent_of, relative, resolved
from jointembed.store.ownership import own_attributes

RELATIVE_PATHS = "relative_paths"
POSSIBLE_PATHS = "possible_paths"
Attributes = Mapping[str, Any]

# What reading a damaged attribute may raise. Opening the store reports that damage.
_MALFORMED = (ValueError, TypeError, AttributeError)


def with_relative_paths(attrs: Attributes, location: str) -> dict[str, Any]:
    """The attributes with which to write a store at `location`."""
    relative_paths = {}
    for path in _recorded_paths(attrs):
        if shortest := _shortest_relative_path(path, location):
            relative_paths[path] = shortest
    stored = _without_other_paths(attrs)
    if relative_paths:
        stored[RELATIVE_PATHS] = json.dumps(relative_paths)
    return stored


def with_present_paths(attrs: Attributes, location: str) -> dict[str, Any]:
    """The attributes of a store that was read at `location`, with its origins where they are now.

    An origin that is not found near the store keeps its absolute path.
    """
    present = _without_other_paths(attrs)
    possible_paths = {}

    def find(path: str, fingerprint: str | None = None) -> str:
        places = _places_in_order(path, attrs, location)
        if places == [path]:
            return path
        chosen = path
        if fingerprint:
            chosen = next((place for place in places if _has_had(place, fingerprint)), path)
        elif _recorded_relative_path(path, attrs):  # nothing could confirm a guess
            chosen = places[0]
        possible_paths[chosen] = places
        return chosen

    if attrs.get("source"):
        # A plain Zarr array has no fingerprint, nor does a sweep record its collection's.
        present["source"] = find(attrs["source"], attrs.get("source_fingerprint"))
    if "tables" in attrs:
        with suppress(*_MALFORMED):
            present["tables"] = json.dumps([find(path) for path in json.loads(attrs["tables"])])
    if possible_paths:
        present[POSSIBLE_PATHS] = json.dumps(possible_paths)
    return present


def possible_places(path: str, attrs: Attributes) -> list[str]:
    """Where an opened store's origin may be, the likeliest first. `path` is the chosen place."""
    with suppress(*_MALFORMED):
        places = json.loads(attrs.get(POSSIBLE_PATHS, "{}")).get(path, [])
        if path in places and all(_is_path(place) for place in places):
            return list(places)
    return [path]


def possible_origins(attrs: Attributes, location: str | None) -> list[str]:
    """Every place that may hold one of a store's origins, and which an output must leave alone."""
    places = []
    for path in _recorded_paths(attrs):
        places += possible_places(path, attrs)
        if location:
            places += filter(_is_there, _places_near(path, attrs, location))
    return list(dict.fromkeys(places))


def _places_in_order(path: str, attrs: Attributes, location: str) -> list[str]:
    """The recorded `path`, and those places near the store at which there is something."""
    near = [place for place in _places_near(path, attrs, location) if _is_there(place)]
    if _recorded_relative_path(path, attrs):
        return [*near, path]
    return [path, *near]


def _has_had(place: str, fingerprint: str) -> bool:
    """Whether a collection is there that has this fingerprint, or had it before an append."""
    with suppress(JointEmbedError, *_MALFORMED):  # what cannot be read is not the one
        stored = own_attributes(place) or {}
        before_appends = json.loads(stored.get("history", "{}"))
        return fingerprint == stored.get("fingerprint") or fingerprint in before_appends
    return False


def _places_near(path: str, attrs: Attributes, location: str) -> Iterator[str]:
    """Where the origin that was at `path` may be, if it went along with the store at `location`.

    The likeliest come first. They end at `path` itself, which shows that nothing has moved.
    """
    if not _is_path(path):
        return
    recorded = _recorded_relative_path(path, attrs)
    relative_paths = [recorded] if recorded else migration.likely_relative_paths(path)
    # A link to a store may be a mere alias, or the study's own name for what lies on another disk.
    folders = dict.fromkeys([parent_of(resolved(location)), parent_of(location)])
    for relative_path in relative_paths:
        for folder in folders:
            place = joined(folder, relative_path)
            if place is None:
                continue
            if place == path or resolved(place) == resolved(path):
                return
            yield place


def _shortest_relative_path(path: str, location: str) -> str | None:
    """The one that climbs least, and so is likeliest to stay within the study.

    Links decide that: a study may be reached through one, and may hold links to other disks.
    """
    folder = parent_of(location)
    in_real_folder = joined(resolved(parent_of(path)), os.path.basename(path)) or path
    ways = [
        relative(path, folder),
        relative(in_real_folder, resolved(folder)),
        relative(resolved(path), parent_of(resolved(location))),
    ]
    return min(filter(None, ways), key=lambda way: way.split("/").count(".."), default=None)


def _recorded_paths(attrs: Attributes) -> list[str]:
    named = [attrs.get("source")]
    with suppress(*_MALFORMED):
        named += json.loads(attrs.get("tables", "[]")) or migration.tables_in_settings(attrs)
    paths = []
    for name in named:
        if name and _is_path(name):
            with suppress(JointEmbedError):  # an s3:// URL, where s3fs is not installed
                paths.append(absolute(name))
    return paths


def _recorded_relative_path(path: str, attrs: Attributes) -> str | None:
    with suppress(*_MALFORMED):
        relative_path = json.loads(attrs.get(RELATIVE_PATHS, "{}")).get(path)
        if _is_path(relative_path):
            return relative_path
    return None


def _without_other_paths(attrs: Attributes) -> dict[str, Any]:
    return {name: attrs[name] for name in attrs if name not in (RELATIVE_PATHS, POSSIBLE_PATHS)}


def _is_path(value: Any) -> bool:
    """Damaged attributes may hold anything."""
    return isinstance(value, str) and value != "" and "\0" not in value


def _is_there(place: str) -> bool:
    with suppress(JointEmbedError):  # it may be in a part of the bucket that is closed
        return exists(place)
    return False
