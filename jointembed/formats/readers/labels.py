"""Which of a file's lists holds the ids of a variable's graphs, and which its vertex names."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any

import numpy as np

from jointembed.errors import listing
from jointembed.formats import text

_KIND = r"_?(ids?|list|names?|codes?|num|numbers?|no)"
# Only lists with these names may repeat an id, as they do for a subject's several scans.
_SUBJECTS = re.compile(rf"(all_?)?((sub|subj|subject|participant)s?({_KIND})?|patient{_KIND}|ids?)")
_SCANS = re.compile(rf"(scan|graph)s?({_KIND})?")
_ID_HINT = re.compile(
    r"subj|particip|patient|scan|graph|ursi|file|code|(^|[_.])(sub|id)s?($|_)", re.IGNORECASE
)
_VERTEX_HINT = re.compile(r"roi|region|node|vert|parcel|label|^names?$", re.IGNORECASE)


class _IdRank(IntEnum):
    """How surely a list holds ids."""

    NOT_IDS = 0
    UNREAD = 1
    OTHER_WORDS = 2
    REPEATED_SUBJECTS = 3
    NAMED_AS_IDS = 4
    SUBJECTS = 5


@dataclass
class MatlabObject:
    """A string array, table or the like, which only MATLAB can decode. Its size is unknown."""

    kind: str
    dtype = np.dtype(object)


@dataclass
class Labels:
    ids: list[str] | None = None
    names: list[str] | None = None
    unread_ids: str | None = None  # why a list that seems to hold the ids is not read
    covariates: dict[str, np.ndarray] = field(default_factory=dict)
    attributes: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def labels_of(
    variable: str, sizes: tuple[int, int], lists: Mapping[str, Any], variables: Collection[str]
) -> Labels:
    """`sizes` counts the variable's graphs and vertices. `lists` are arrays not yet read."""
    found, (n_graphs, n_vertices) = Labels(), sizes
    nearest = _nearest_first(variable, lists, variables)
    objects = [name for name in nearest if isinstance(lists[name], MatlabObject)]
    by_graph, by_vertex = (
        [name for name in nearest if name in objects or _length(lists[name]) == size > 1]
        for size in sizes
    )
    ranks = {name: _id_rank(name, variable, lists[name]) for name in by_graph if n_graphs > 1}
    ids = max(ranks, key=ranks.__getitem__) if any(ranks.values()) else None
    if ids and ranks[ids] is _IdRank.UNREAD:
        found.unread_ids = f"Its ids, '{ids}', are {_unread(lists[ids])}"
        found.cautions.append(f"Only the graphs' positions are known. {found.unread_ids}")
    elif ids:
        found.ids = _told_apart(_texts(lists[ids]))
        found.notes.append(f"Graph ids read from {ids}")
    texts = [name for name in by_vertex if lists[name].dtype.kind in "OUS"]
    hinted = list(filter(_VERTEX_HINT.search, texts))
    unhinted = [name for name in texts if name not in objects and n_graphs != n_vertices]
    _read_names(found, {name: lists[name] for name in hinted or unhinted[: len(unhinted) == 1]})
    for name in by_graph if n_graphs != n_vertices else ():
        if name != ids and lists[name].dtype.kind in "USbiuf" and not _VERTEX_HINT.search(name):
            values = np.ravel(lists[name][:])
            plain = values.astype(str).astype(object) if values.dtype.kind in "US" else values * 1.0
            found.covariates.setdefault(name.rpartition(".")[2], plain)
    found.notes += [f"Covariates read from {listing(found.covariates)}"] * bool(found.covariates)
    found.notes += [f"Not read, as MATLAB objects: {listing(objects)}"] * bool(objects)
    return found


def _read_names(found: Labels, lists: Mapping[str, Any]) -> None:
    unread = []
    for name, array in lists.items():
        if array.dtype.hasobject:
            unread.append(f"The names, '{name}', are {_unread(array)}")
        elif len(set(names := list(map(text.plain_name, _texts(array)))) - {""}) < len(names):
            found.notes.append(f"Not taken for vertex names, as some repeat: {name}")
            found.attributes = found.attributes or {name.rpartition(".")[2]: names}
        else:
            found.names = names
            found.notes.append(f"Vertex names read from {name}")
            return
    found.cautions += [f"Only the vertices' positions are known. {each}" for each in unread[:1]]


def _unread(array: Any) -> str:
    if isinstance(array, MatlabObject):
        return f"a MATLAB {array.kind}, which is not read. In MATLAB, save them with cellstr(...)"
    return "pickled Python objects, which are never loaded. Save them with .astype(str)"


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
        return _IdRank.UNREAD if subjects or named else _IdRank.NOT_IDS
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
