"""The second step of an import: from surveyed files to a collection, with its account.

Throughout, `old` is the collection that the graphs are to be appended to, or None.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jointembed.english import count
from jointembed.errors import InputError
from jointembed.formats import (
    account,
    aligning,
    attributes,
    batches,
    bipartite,
    graph_table,
    vertices,
)
from jointembed.formats.assembly import Assembly, GraphRun, choose_sparse
from jointembed.formats.covariates import TableSource
from jointembed.formats.limits import MOST_DENSE_VERTICES
from jointembed.formats.parts import mixed_kinds
from jointembed.formats.settings import ImportSettings, option_for
from jointembed.formats.survey import SurveyedFile, SurveyedPart
from jointembed.formats.vertices import Alignment, VertexSet
from jointembed.graphs import Graphs
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.space import PairSpace, square_space

# A collection that began with a few graphs has chunks of a few. They are made anew when the usual
# size has become this many times theirs. A lower ratio gives better chunks, and more rewriting.
_OUTGROWN = 16

# For each set of vertices, what `Alignment.positions` gives.
_Positions = Mapping[VertexSet, np.ndarray | None]


def collect(
    surveyed: Sequence[SurveyedFile],
    passed_over: list[str],
    settings: ImportSettings,
    old: Graphs | None,
    covariates: TableSource | None,
    choose: Callable[[pd.DataFrame], np.ndarray],
) -> Graphs:
    """The lazy collection of the files' graphs, after those of `old`.

    `passed_over` are the paths that were not surveyed, for the account. `choose` gives a mask of
    the graphs in a table that `--where` is going to keep.
    """
    files = [_copy(file) for file in surveyed if file.parts]
    two_sided = _are_bipartite(files)
    if old:
        check_kind(old, settings, two_sided)
    parts = [part for file in files for part in file.parts]

    table, join_notes = graph_table.of_files(files, settings, old, covariates)
    is_kept = choose(table) if settings.where else np.ones(len(table), bool)
    last_batch = batches.checked(files, table.index, is_kept, settings, old)

    label_notes = attributes.match_by_labels(parts, old.vertices if old else None)
    alignment = aligning.align(files, settings, old, two_sided)
    if not old:
        alignment = attributes.with_attributes(alignment, parts)
    space = space_of(alignment.table, settings, two_sided)
    vertex_sets = {part.vertices for part in parts}
    positions = {vertex_set: alignment.positions(vertex_set) for vertex_set in vertex_sets}

    times_connected = _times_connected(parts, positions, space.n_vertices)
    missing_if_empty = _missing_if_empty(settings, times_connected)
    as_missing = missing_if_empty is not None
    not_graphs = [file.path for file in surveyed if not file.parts] + passed_over
    lines = [
        f"{'Appended' if old else 'Imported'} {count(len(table), 'graph')} from "
        f"{count(len(files), 'file')}",
        *account.of_files(files),
        *label_notes,
        *alignment.notes,
        *account.empty_vertices(alignment.table.index, times_connected, len(table), as_missing),
        *account.passed_over(not_graphs),
        *join_notes,
    ]

    runs = [
        GraphRun(len(part.graphs), part.graphs.source, positions[part.vertices], missing_if_empty)
        for part in parts
    ]
    n_weights = sum(part.n_weights for part in parts)
    fits_float32 = all(part.fits_float32 for part in parts)
    if old:
        table = graph_table.appended(old, table, files)
        runs.insert(
            0, GraphRun(len(old), old.source, vertices.positions_of_old(old, alignment.table))
        )
        n_weights += n_stored_weights(old)
        fits_float32 = fits_float32 and old.dtype == "float32"

    settings = with_earlier_chunk_size(settings, old)
    attrs: dict[str, Any] = {"settings": settings.model_dump_json(), "account": json.dumps(lines)}
    attrs["last_batch"] = last_batch
    if _is_reordered(alignment, positions, settings, old):
        attrs["reordered"] = "yes"
    # A stack without ids is known by its path, so that it is not appended twice.
    if old and "stack" in old.attrs:
        attrs["stack"] = old.attrs["stack"]
    elif isinstance(table.index, pd.RangeIndex):
        attrs["stack"] = files[0].path

    sparse = choose_sparse(_storage(settings, old, space), len(table), space, n_weights)
    n_edges = n_weights if sparse else None
    return Graphs(
        source=Assembly(runs, space, sparse),
        space=space,
        covariates=table,
        vertices=alignment.table,
        chunk_size=chunk_size(settings, old, len(table), space, n_edges),
        n_edges=n_edges,
        dtype="float32" if fits_float32 else "float64",
        attrs=attrs,
    )


def space_of(table: pd.DataFrame, settings: ImportSettings, two_sided: bool) -> PairSpace:
    """That of the graphs on the vertices of this `table`."""
    return bipartite.space_of(table) if two_sided else square_space(len(table), settings.directed)


def check_kind(old: Graphs, settings: ImportSettings, two_sided: bool | None = None) -> None:
    """Refuse to append graphs of another kind than the collection's.

    `two_sided` is whether the new graphs are bipartite. None is for files that are not yet read.
    """
    if "events" in old.attrs and not settings.every:
        raise InputError(
            f"{old.path} is a series of bins, which only events can extend. Add --time-column "
            f"and --every {old.attrs['every']}."
        )
    if settings.every and "events" not in old.attrs:
        raise InputError(
            f"{old.path} was not made from events, and has no bins. Choose another output."
        )
    if two_sided is None:
        two_sided = settings.two_sided if settings.bipartite else old.bipartite
    kind = "directed" if settings.directed else "undirected"
    if two_sided:
        kind = "bipartite"
    if kind != old.space.kind:
        remedy = option_for(old.space.kind, kind, ("Add", "Leave out"))
        raise InputError(
            f"{old.path} holds {old.space.kind} graphs, and a collection has one kind. {remedy} "
            "to append to it, or import all the graphs again with --overwrite."
        )


def n_stored_weights(graphs: Graphs) -> int:
    """How many weights of a stored collection are not 0."""
    return graphs.attrs["n_edges"] + graphs.attrs["n_self_loops"] + graphs.attrs["n_missing"]


def with_earlier_chunk_size(settings: ImportSettings, old: Graphs | None) -> ImportSettings:
    """A size that was once asked for holds for later appends too."""
    if settings.chunk_size or not old:
        return settings
    asked = json.loads(old.attrs.get("settings", "{}")).get("chunk_size")
    return settings.model_copy(update={"chunk_size": asked})


def chunk_size(
    settings: ImportSettings,
    old: Graphs | None,
    n_graphs: int,
    space: PairSpace,
    n_edges: int | None,
) -> int:
    """The graphs in a stored chunk. An append keeps the old size if it can, to write less."""
    if settings.chunk_size:
        return min(settings.chunk_size, n_graphs)
    usual = graphs_per_block(n_graphs, space, n_edges)
    sparse = n_edges is not None
    if old and old.sparse == sparse and usual < _OUTGROWN * old.chunk_size:
        return old.chunk_size
    return usual


def _copy(file: SurveyedFile) -> SurveyedFile:
    """`match_by_labels` edits the parts, and an append that is overtaken needs them again."""
    return replace(file, parts=[replace(part) for part in file.parts])


def _are_bipartite(files: list[SurveyedFile]) -> bool:
    """A file may say so itself, and then all those that have vertices must."""
    path_of_kind = {
        part.vertices.n_left is not None: file.path
        for file in files
        for part in file.parts
        if part.vertices.size
    }
    if len(path_of_kind) > 1:
        raise mixed_kinds(path_of_kind[True], path_of_kind[False])
    return True in path_of_kind or files[0].parts[0].vertices.n_left is not None


def _storage(settings: ImportSettings, old: Graphs | None, space: PairSpace) -> str:
    if settings.storage != "auto":
        return settings.storage
    if settings.absent_is_missing:  # a missing vertex has a NaN for each of its pairs
        return "dense"
    # New vertices make a dense collection choose again, since every chunk is written anew.
    return old.attrs["storage"] if old and (old.sparse or old.space == space) else "auto"


def _times_connected(
    parts: list[SurveyedPart], positions: _Positions, n_vertices: int
) -> np.ndarray | None:
    """(vertex,): in how many graphs each has an edge, if that was counted."""
    if n_vertices > MOST_DENSE_VERTICES:
        return None
    counts = np.zeros(n_vertices + 1, int)  # the last place takes the vertices that are left out
    for part in parts:
        if part.times_connected is None:
            return None
        places = positions[part.vertices]
        if places is None:
            counts[: len(part.times_connected)] += part.times_connected
        else:
            counts[places] += part.times_connected
    return counts[:-1]


def _missing_if_empty(
    settings: ImportSettings, times_connected: np.ndarray | None
) -> np.ndarray | None:
    """The mask for a `GraphRun`. A vertex that has no edge in any graph stays isolated."""
    if not settings.absent_is_missing:
        return None
    if times_connected is None:
        raise InputError(f"--empty-vertices missing takes up to {MOST_DENSE_VERTICES:,} vertices.")
    return times_connected > 0


def _is_reordered(
    alignment: Alignment, positions: _Positions, settings: ImportSettings, old: Graphs | None
) -> bool:
    """Whether the vertices' order may be another than that of the user's matrices.

    A matrix without names can then not be appended unchecked.
    """
    matrices = [vertex_set for vertex_set in positions if vertex_set.complete]
    if any(positions[vertex_set] is not None for vertex_set in matrices):
        return True
    if old:
        return "reordered" in old.attrs or len(alignment.table) > old.n_vertices
    if settings.vertices or matrices:
        return False
    # Only edge lists are left. Their numbers give an order, but their names were just sorted.
    return not pd.api.types.is_integer_dtype(alignment.table.index)
