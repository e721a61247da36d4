"""The vertices of an import: those of its table, of the collection that it extends, or its own.

The functions here change the files' parts, whose labels may turn out to be no names.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from jointembed.errors import InputError
from jointembed.formats import bipartite, declared, mixtures, numbering, vertex_tables, vertices
from jointembed.formats.settings import ImportSettings
from jointembed.formats.survey import SurveyedFile
from jointembed.formats.vertices import Alignment, Origins, VertexSet
from jointembed.graphs import Graphs
from jointembed.store.location import absolute

_NAME_ATTRIBUTE = re.compile(r"name|label|region|roi", re.IGNORECASE)
_SAMPLED_GRAPHS = 100  # of each part of a table of many, for how they are numbered


def align(
    files: list[SurveyedFile], settings: ImportSettings, old: Graphs | None, two_sided: bool
) -> Alignment:
    match = settings.match_vertices
    if match == "position":
        whole = [each for each in _origins(files) if each.complete]
        _replace_vertices(files, {each: numbering.without_names(each) for each in whole})
    else:
        _check_same_order(files)

    if two_sided:
        _check_order_of_old(files, settings, old)
        return bipartite.align(_origins(files), settings, old)
    if settings.vertices:
        alignment = _align_to_table(files, settings, settings.vertices)
        if not old:
            return alignment
        if not alignment.table.index.equals(old.vertices.index):
            raise InputError(
                f"{settings.vertices} does not list the vertices of {old.path} in their order. "
                "Graphs are appended only on the same vertices."
            )
        return replace(alignment, table=old.vertices)
    if old:
        old_names = set(old.vertices.index.astype(str))
        counted = [] if match == "exact" else numbering.counted_sets(_origins(files))
        unlike_old = [each for each in counted if set(each.names or ()) != old_names]
        _replace_vertices(files, {each: numbering.without_names(each) for each in unlike_old})
        _check_order_of_old(files, settings, old)
        return vertices.existing(_origins(files), old.vertices, str(old.path))

    if match == "exact":
        return vertices.inferred(_origins(files), match)
    _replace_vertices(files, numbering.aligned_by_position(_origins(files)))
    origins = _origins(files)
    numbering.check_first_numbers(origins, _names_by_graph(files))
    if not (settings.allow_mixed or settings.empty_vertices):
        mixtures.check_atlases(files, origins)
    return vertices.inferred(origins, match)


def _origins(files: list[SurveyedFile]) -> Origins:
    origins: dict[VertexSet, str] = {}
    for file in files:
        for part in file.parts:
            origins.setdefault(part.vertices, file.path)
    return origins


def _replace_vertices(files: list[SurveyedFile], new: Mapping[VertexSet, VertexSet]) -> None:
    for file in files:
        for part in file.parts:
            part.vertices = new.get(part.vertices, part.vertices)


def _names_by_graph(files: list[SurveyedFile]) -> Iterator[tuple[str, Sequence[str]]]:
    """The graphs of a table share one set of vertices, so their edges must show their own."""
    for file in files:
        for part in file.parts:
            if not (names := part.vertices.names):
                continue
            if part.vertices.complete or not part.ids:
                yield file.path, names
                continue
            for at in range(0, len(part.ids), len(part.ids) // _SAMPLED_GRAPHS + 1):
                graph = part.graphs.source(at, at + 1)().to_sparse()
                if own := [names[k] for k in np.union1d(graph.rows, graph.cols)]:
                    yield f"graph {part.ids[at]} of {file.path}", own


def _check_same_order(files: list[SurveyedFile]) -> None:
    """Matrices whose names are unread, or repeat, are matched by position, which may be wrong."""
    remedy = "If all files have their vertices in the same order, add --match-vertices position."
    first_with_names: SurveyedFile | None = None
    for file in files:
        if file.unread_names and len(files) > 1:
            raise InputError(f"{file.path}: {file.unread_names}. {remedy}")
        part = file.parts[0]
        if part.vertices.names or not part.attributes:
            continue
        first_with_names = first_with_names or file
        for key, names in first_with_names.parts[0].attributes.items():
            if _NAME_ATTRIBUTE.search(key) and part.attributes.get(key, names) != names:
                raise InputError(
                    f"{file.path} has other {key} than {first_with_names.path}, and they cannot "
                    f"match its vertices, as some repeat. Give each its own name. {remedy}"
                )


def _check_order_of_old(
    files: list[SurveyedFile], settings: ImportSettings, old: Graphs | None
) -> None:
    is_confirmed = settings.vertices or settings.match_vertices == "position"
    if not old or "reordered" not in old.attrs or is_confirmed:
        return
    for vertex_set, path in _origins(files).items():
        if vertex_set.names is None:
            raise InputError(
                f"{path} has no vertex names, and {old.path} does not take its order from a "
                "matrix. Save the matrix with its names, or confirm the order with --vertices."
            )


def _align_to_table(files: list[SurveyedFile], settings: ImportSettings, path: str) -> Alignment:
    match = settings.match_vertices
    origins = _origins(files)
    counted = [] if match == "exact" else numbering.counted_sets(origins)
    matrix_size = max((each.size for each in origins if each.complete), default=None)
    connected_rows = _connected_rows(files, matrix_size, counted)
    unpadded_size = None
    if settings.drop_unlisted and connected_rows is not None:
        unpadded_size = int(connected_rows.sum())
    used = set(vertices.used_names(origins))
    table = vertex_tables.read(absolute(path), used, matrix_size, unpadded_size)

    positional = [each for each in counted if not declared.takes_as_names(table, each, path)]
    _replace_vertices(files, {each: numbering.without_names(each) for each in positional})
    if match != "exact":
        numbering.check_first_numbers(_origins(files), _names_by_graph(files))
    connected_rows = _connected_rows(files, matrix_size, [])
    try:
        return declared.align(
            _origins(files), table, path, settings.drop_unlisted, match, connected_rows
        )
    except InputError as error:
        if not positional:
            raise
        raise InputError(
            f"{error} The matrices' labels were taken to count positions. {vertices.AS_NAMES}"
        ) from None


def _connected_rows(
    files: list[SurveyedFile], matrix_size: int | None, counted: list[VertexSet]
) -> np.ndarray | None:
    """A mask of the rows that have an edge in some matrix without names, if that is known."""
    counts = []
    for file in files:
        for part in file.parts:
            if part.vertices.names is not None and part.vertices not in counted:
                continue
            if part.times_connected is None or len(part.times_connected) != matrix_size:
                return None
            counts.append(part.times_connected)
    return np.any(counts, axis=0) if counts else None
