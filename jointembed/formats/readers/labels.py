"""Which of a file's other arrays hold the ids of some graphs, their vertex names or covariates.

Those arrays are *lists*, and are told by their names and lengths. They are read only if needed.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any

import numpy as np

from jointembed import sides
from jointembed.errors import listing
from jointembed.formats import text

_ID_SUFFIX = r"_?(ids?|list|names?|codes?|num|numbers?|no)"
# Only lists with these names may repeat an id, as they do for a subject's several scans.
_SUBJECTS = re.compile(
    rf"(all_?)?((sub|subj|subject|participant)s?({_ID_SUFFIX})?|patient{_ID_SUFFIX}|ids?)"
)
_SCANS = re.compile(rf"(scan|graph)s?({_ID_SUFFIX})?")
_ID_HINT = re.compile(
    r"subj|particip|patient|scan|graph|ursi|file|code|(^|[_.])(sub|id)s?($|_)", re.IGNORECASE
)
_VERTEX_HINT = re.compile(r"roi|region|node|vert|parcel|label|^names?$", re.IGNORECASE)
_SIDE_HINTS = {
    sides.LEFT: re.compile(r"(^|[_.])(row|left|source|user)s?(_?(id|name|label)s?)?$", re.I),
    sides.RIGHT: re.compile(
        r"(^|[_.])(col|column|right|target|item)s?(_?(id|name|label)s?)?$", re.I
    ),
}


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
class ArrayLabels:
    """What the lists say of one array of graphs. The fields are those of a `Part`."""

    ids: list[str] | None = None
    names: list[str] | None = None
    unread_ids: str | None = None
    unread_names: str | None = None
    covariates: dict[str, np.ndarray] = field(default_factory=dict)
    attributes: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def labels_of(
    name: str,
    n_graphs: int,
    shape: tuple[int, ...],
    lists: Mapping[str, Any],
    rivals: Collection[str],
    bipartite: bool = False,
) -> ArrayLabels:
    """The labels of the array of graphs with this `name`. `rivals` names all such in the file."""
    nearest = {key: lists[key] for key in _nearest_first(name, lists, rivals)}
    by_graph = _of_length(nearest, n_graphs)
    if bipartite:
        hints = _SIDE_HINTS.values()
        by_graph = {k: v for k, v in by_graph.items() if not any(h.search(k) for h in hints)}
    # With as many graphs as vertices, a list's length does not tell which it is about.
    lengths_differ = n_graphs not in shape

    labels = ArrayLabels()
    id_key = id_list(name, by_graph) if n_graphs > 1 else None
    if id_key:
        _read_ids(labels, id_key, lists[id_key])
    if bipartite:
        others = {key: array for key, array in nearest.items() if key != id_key}
        _read_side_names(labels, others, n_graphs, shape)
    else:
        _read_names(labels, name_lists(_of_length(nearest, shape[0]), lengths_differ))
    if lengths_differ:
        _read_covariates(labels, {key: array for key, array in by_graph.items() if key != id_key})
    objects = [key for key, array in nearest.items() if isinstance(array, MatlabObject)]
    if objects:
        labels.notes.append(f"Not read, as MATLAB objects: {listing(objects)}")
    return labels


def _nearest_first(name: str, lists: Collection[str], rivals: Collection[str]) -> list[str]:
    """The lists by how many words they share with the `name`.

    Those that share more with a rival are left out, as `patients.ids` is for `controls.SC`.
    """

    def n_shared(one: str, other: str) -> int:
        return len(set(_words(one)) & set(_words(other)))

    def is_ours(key: str) -> bool:
        return all(n_shared(key, name) >= n_shared(key, rival) for rival in rivals)

    return sorted(filter(is_ours, lists), key=lambda key: -n_shared(key, name))


def _of_length(lists: Mapping[str, Any], length: int) -> dict[str, Any]:
    """Those that have this length, or may have. A single value is no list."""
    return {
        key: array
        for key, array in lists.items()
        if isinstance(array, MatlabObject) or (length > 1 and _length(array) == length)
    }


def id_list(name: str, lists: Mapping[str, Any]) -> str | None:
    """The list that most surely holds the ids of the graphs with this `name`, if any does."""
    ranks = {key: _id_rank(key, name, array) for key, array in lists.items()}
    if all(rank is _IdRank.NOT_IDS for rank in ranks.values()):
        return None
    return max(ranks, key=lambda key: ranks[key])


def _id_rank(key: str, graphs_name: str, array: Any) -> _IdRank:
    if not _ID_HINT.search(key) or array.dtype.kind not in "OUSiuf":
        return _IdRank.NOT_IDS
    # Beside the graphs `control_fc`, the list `control_ids` is as good as `ids`.
    field_name = _field_name(key)
    own_words = [word for word in _words(field_name) if word not in _words(graphs_name)]
    bare = "_".join(own_words) or field_name.lower()
    of_vertices = _VERTEX_HINT.search(key)
    names_subjects = _SUBJECTS.fullmatch(bare) and not of_vertices
    names_ids = _SCANS.fullmatch(bare) or (re.search(r"_ids?$", bare) and not of_vertices)

    if array.dtype.hasobject:
        return _IdRank.UNREAD if names_subjects or names_ids else _IdRank.NOT_IDS
    if not (names_subjects or names_ids or _is_text(array)):
        return _IdRank.NOT_IDS
    if len(set(texts(array))) < _length(array):
        return _IdRank.REPEATED_SUBJECTS if names_subjects else _IdRank.NOT_IDS
    if names_subjects:
        return _IdRank.SUBJECTS
    return _IdRank.NAMED_AS_IDS if names_ids else _IdRank.OTHER_WORDS


def _read_ids(labels: ArrayLabels, key: str, array: Any) -> None:
    if array.dtype.hasobject:
        labels.unread_ids = f"Its ids, '{key}', are {_why_unread(array)}"
        labels.warnings.append(f"Only the graphs' positions are known. {labels.unread_ids}")
    else:
        labels.ids = made_distinct(texts(array))
        labels.notes.append(f"Graph ids read from {key}")


def name_lists(by_vertex: Mapping[str, Any], lengths_differ: bool) -> dict[str, Any]:
    """Those that may name the vertices: by their own names, or by being the only text that fits."""
    worded = {key: array for key, array in by_vertex.items() if _is_text(array)}
    hinted = {key: array for key, array in worded.items() if _VERTEX_HINT.search(key)}
    if hinted:
        return hinted
    readable = {key: array for key, array in worded.items() if not isinstance(array, MatlabObject)}
    return readable if lengths_differ and len(readable) == 1 else {}


def _read_names(labels: ArrayLabels, lists: Mapping[str, Any]) -> None:
    """From the first list whose names are all different."""
    unread = []
    for key, array in lists.items():
        if array.dtype.hasobject:
            unread.append(f"The names, '{key}', are {_why_unread(array)}")
            continue
        names = [text.plain_name(name) for name in texts(array)]
        if len(set(names) - {""}) == len(names):
            labels.names = names
            labels.notes.append(f"Vertex names read from {key}")
            return
        labels.notes.append(f"Not taken for vertex names, as some repeat: {key}")
        if not labels.attributes:
            labels.attributes = {_field_name(key): names}
    if unread:
        labels.unread_names = unread[0]
        labels.warnings.append(f"Only the vertices' positions are known. {unread[0]}")


def _read_side_names(
    labels: ArrayLabels, lists: Mapping[str, Any], n_graphs: int, shape: tuple[int, ...]
) -> None:
    """Those of bipartite graphs' rows and columns. A side without any is numbered from 0."""
    found = []
    for side, length in zip(sides.BOTH, shape, strict=True):
        fitting = _of_length(lists, length)
        named = {key: array for key, array in fitting.items() if _SIDE_HINTS[side].search(key)}
        if not named and [n_graphs, *shape].count(length) == 1:
            named = name_lists(fitting, lengths_differ=True)
        of_side = ArrayLabels(notes=labels.notes, warnings=labels.warnings)
        _read_names(of_side, named)
        found.append(of_side.names)
        unclear = [key for key, array in fitting.items() if array.dtype.kind in "US"]
        if unclear and not named:
            labels.notes.append(
                f"Not taken for the {side} vertices' names: {listing(unclear)}. Call such lists "
                "'rows' and 'columns'"
            )
    if any(found):
        labels.names = []
        for side, names, length in zip(sides.BOTH, found, shape, strict=True):
            labels.names += sides.names_of(side, names or range(length))


def _read_covariates(labels: ArrayLabels, lists: Mapping[str, Any]) -> None:
    for key, array in lists.items():
        if array.dtype.kind not in "USbiuf" or _VERTEX_HINT.search(key):
            continue
        values = np.ravel(array[:])
        if _is_text(values):
            values = np.array(texts(values), object)
        else:
            values = values.astype(np.result_type(values, 1.0))  # a float, which can be NaN
        labels.covariates.setdefault(_field_name(key), values)
    if labels.covariates:
        labels.notes.append(f"Covariates read from {listing(labels.covariates)}")


def _why_unread(array: Any) -> str:
    if isinstance(array, MatlabObject):
        return f"a MATLAB {array.kind}, which is not read. In MATLAB, save them with cellstr(...)"
    return "pickled Python objects, which are never loaded. Save them with .astype(str)"


def _words(name: str) -> list[str]:
    return re.split(r"[._]", name.casefold())


def _field_name(key: str) -> str:
    """The last part of struct.field."""
    return key.rpartition(".")[2]


def _is_text(array: Any) -> bool:
    """Or objects, which may be text."""
    return array.dtype.kind in "OUS"


def _length(array: Any) -> int:
    """That of a row or a column, and 0 for anything else."""
    longest = max(array.shape, default=0)
    return longest if prod(array.shape) == longest else 0


def texts(array: Any) -> list[str]:
    values = np.ravel(array[:])
    if values.dtype.kind in "USO":
        cells = values.tolist()
        return [
            cell.decode(errors="replace") if type(cell) is bytes else str(cell) for cell in cells
        ]
    return [text.plain_name(str(value)) for value in values.tolist()]


def made_distinct(ids: list[str]) -> list[str]:
    """If any id repeats, each gets the number of its repeat, as in 7_rep-2."""
    if len(set(ids)) == len(ids):
        return ids
    seen: Counter[str] = Counter()
    distinct = []
    for id_ in ids:
        seen[id_] += 1
        distinct.append(f"{id_}_rep-{seen[id_]}")
    return distinct
