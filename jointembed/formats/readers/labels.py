"""Which of a file's lists holds the ids of a variable's graphs, and which its vertex names."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any

import numpy as np

from jointembed.formats import text
from jointembed.formats.parts import PICKLED

_KIND = r"_?(ids?|list|names?|codes?|num|numbers?|no)"
# Only lists with these names may repeat an id, as they do for a subject's several scans.
_SUBJECTS = re.compile(rf"(all_?)?((sub|subj|subject|participant)s?({_KIND})?|patient{_KIND}|ids?)")
_SCANS = re.compile(rf"(scan|graph)s?({_KIND})?")
_ID_HINT = re.compile(r"subj|particip|patient|scan|graph|(^|[_.])(sub|id)s?($|_)", re.IGNORECASE)
_VERTEX_HINT = re.compile(r"roi|region|node|vert|parcel|label", re.IGNORECASE)


class _IdRank(IntEnum):
    """How surely a list holds ids."""

    NOT_IDS = 0
    PICKLED = 1
    OTHER_WORDS = 2
    REPEATED_SUBJECTS = 3
    NAMED_AS_IDS = 4
    SUBJECTS = 5


@dataclass
class Labels:
    ids: list[str] | None = None
    names: list[str] | None = None
    unread_ids: str | None = None  # a list that seems to hold the ids, but is pickled
    notes: list[str] = field(default_factory=list)


def labels_of(
    variable: str, sizes: tuple[int, int], lists: Mapping[str, Any], variables: Collection[str]
) -> Labels:
    """`sizes` counts the variable's graphs and vertices. `lists` are arrays not yet read."""
    found, (n_graphs, n_vertices) = Labels(), sizes
    nearest = _nearest_first(variable, lists, variables)
    fitting = [name for name in nearest if n_graphs > 1 and _length(lists[name]) == n_graphs]
    ranks = {name: _id_rank(name, variable, lists[name]) for name in fitting}
    if any(ranks.values()):
        name = max(ranks, key=ranks.__getitem__)
        if ranks[name] is _IdRank.PICKLED:
            found.unread_ids = name
            found.notes.append(f"{PICKLED}: {name}")
        else:
            found.ids = _told_apart(_texts(lists[name]))
            found.notes.append(f"Graph ids read from {name}")
    for name in filter(_VERTEX_HINT.search, nearest):
        array = lists[name]
        if _length(array) != n_vertices or array.dtype.kind not in "OUS":
            continue
        if array.dtype.hasobject:
            found.notes.append(f"{PICKLED}: {name}")
        elif len(set(names := list(map(text.plain_name, _texts(array))))) < n_vertices:
            found.notes.append(f"Not taken for vertex names, as some repeat: {name}")
        else:
            found.names = names
            found.notes.append(f"Vertex names read from {name}")
            break
    return found


def _words(name: str) -> list[str]:
    return re.split(r"[._]", name.casefold())


def _nearest_first(variable: str, lists: Collection[str], variables: Collection[str]) -> list[str]:
    """Without the lists of other variables, as `patients.ids` is to `controls.SC`."""

    def shared(name: str, other: str) -> int:
        return len(set(_words(name)) & set(_words(other)))

    own = [n for n in lists if all(shared(n, variable) >= shared(n, v) for v in variables)]
    return sorted(own, key=lambda name: -shared(name, variable))


def _length(array: Any) -> int:
    """That of a row or a column, and 0 for anything else."""
    longest = max(array.shape, default=0)
    return longest if prod(array.shape) == longest else 0


def _id_rank(name: str, variable: str, array: Any) -> _IdRank:
    if not _ID_HINT.search(name) or array.dtype.kind not in "OUSiuf":
        return _IdRank.NOT_IDS
    last = name.rpartition(".")[2]
    bare = "_".join(word for word in _words(last) if word not in _words(variable)) or last.lower()
    subjects = _SUBJECTS.fullmatch(bare) and not _VERTEX_HINT.search(name)
    worded = array.dtype.kind in "OUS"
    named = _SCANS.fullmatch(bare) or (re.search(r"_ids?$", bare) and not _VERTEX_HINT.search(name))
    if not (subjects or named or worded):
        return _IdRank.NOT_IDS
    if array.dtype.hasobject:
        return _IdRank.PICKLED if subjects or named else _IdRank.NOT_IDS
    if len(set(_texts(array))) < _length(array):
        return _IdRank.REPEATED_SUBJECTS if subjects else _IdRank.NOT_IDS
    return _IdRank.SUBJECTS if subjects else _IdRank.NAMED_AS_IDS if named else _IdRank.OTHER_WORDS


def _texts(array: Any) -> list[str]:
    values = np.ravel(array[:])
    if values.dtype.kind in "US":
        return values.astype(str).tolist()
    return [text.plain_name(str(value)) for value in values.tolist()]


def _told_apart(ids: list[str]) -> list[str]:
    if len(set(ids)) == len(ids):
        return ids
    seen, apart = Counter[str](), []
    for id_ in ids:
        seen[id_] += 1
        apart.append(f"{id_}_rep-{seen[id_]}")
    return apart
