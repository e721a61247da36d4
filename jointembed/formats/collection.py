"""From surveyed files to a collection, and the account of how they were read."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jointembed import schema
from jointembed.errors import InputError, listing, warn
from jointembed.formats import account, attributes, covariates, ids, vertex_tables, vertices
from jointembed.formats.assembly import Assembly, Run, is_sparse
from jointembed.formats.matching import last_word
from jointembed.formats.parts import MOST_DENSE_VERTICES, slice_ids
from jointembed.formats.settings import ImportSettings
from jointembed.formats.survey import File, Piece, VertexSet
from jointembed.formats.text import plain_name
from jointembed.graphs import Graphs
from jointembed.graphs.collection import graphs_per_block
from jointembed.graphs.space import square_space
from jointembed.store.location import absolute

# A collection that began with a few graphs has chunks of a few. They are made anew, while it is
# still small, when the usual size has become this many times theirs.
_OUTGROWN = 16


def collect(
    surveyed: Sequence[File],
    passed_over: list[str],
    settings: ImportSettings,
    old: Graphs | None,
    subjects: covariates.Table | None,
) -> Graphs:
    """The graphs of the files, after those of `old` if they are to be appended to it."""
    if old:
        check_kind(old, settings)
    # Copies, since `relabel` edits them, and an append that is overtaken comes here again.
    files = [replace(f, pieces=list(map(replace, f.pieces))) for f in surveyed if f.pieces]
    pieces = [piece for file in files for piece in file.pieces]
    relabelled = attributes.relabel(pieces, old.vertices if old else None)
    alignment = _align(files, settings, old)
    alignment = alignment if old else attributes.with_attributes(alignment, pieces)
    table, unmatched = _label(files, settings, old, subjects)
    positions = {found: alignment.positions(found) for found in {p.vertices for p in pieces}}
    used, as_missing = (
        _used(pieces, positions, len(alignment.table)),
        settings.empty_vertices == "missing",
    )
    if as_missing and used is None:
        raise InputError(f"--empty-vertices missing takes up to {MOST_DENSE_VERTICES:,} vertices.")
    expected = used > 0 if as_missing and used is not None else None
    runs = [Run(len(p.graphs), p.graphs.source, positions[p.vertices], expected) for p in pieces]
    entries = sum(piece.n_entries for piece in pieces)
    narrow = all(piece.fits_float32 for piece in pieces)
    lines = [
        f"{'Appended' if old else 'Imported'} {account.count(len(table), 'graph')} from "
        f"{account.count(len(files), 'file')}",
        *account.of_files(files),
        *relabelled,
        *alignment.notes,
        *account.empty_vertices(alignment.table.index, used, len(table), as_missing),
        *account.passed_over(surveyed, passed_over),
        *unmatched,
    ]
    settings = with_chunk_size(settings, old)
    attrs = {"settings": settings.model_dump_json(), "account": json.dumps(lines)}
    moved = any(found.complete and at is not None for found, at in positions.items())
    ordered = old or settings.vertices or any(found.complete for found in positions)
    sorted_by_name = not ordered and not pd.api.types.is_integer_dtype(alignment.table.index)
    if moved or sorted_by_name or (old and "reordered" in old.attrs):
        attrs["reordered"] = "yes"
    storage = "dense" if as_missing and settings.storage == "auto" else settings.storage
    if old:
        table = _after(old, table, files)
        runs.insert(0, Run(len(old), old.source))
        entries += sum(old.attrs[f"n_{what}"] for what in ("edges", "self_loops", "missing"))
        narrow &= old.dtype == "float32"
        storage = old.attrs["storage"] if storage == "auto" else storage
    if isinstance(table.index, pd.RangeIndex) or (old and "stack" in old.attrs):
        attrs["stack"] = old.attrs["stack"] if old else files[0].path
    m, n = len(table), len(alignment.table)
    sparse = is_sparse(storage, m, n, entries, settings.directed)
    n_edges = entries if sparse else None
    return Graphs(
        source=Assembly(runs, n, sparse),
        covariates=table,
        vertices=alignment.table,
        chunk_size=chunk_size(settings, old, m, n, n_edges),
        n_edges=n_edges,
        dtype="float32" if narrow else "float64",
        attrs=attrs,
        space=square_space(n, settings.directed),
    )


def chunk_size(
    settings: ImportSettings, old: Graphs | None, m: int, n: int, n_edges: int | None
) -> int:
    size = min(
        settings.chunk_size or graphs_per_block(m, square_space(n, settings.directed), n_edges), m
    )
    same_kind = old and old.sparse == (n_edges is not None) and not settings.chunk_size
    return old.chunk_size if old and same_kind and size < _OUTGROWN * old.chunk_size else size


def check_kind(old: Graphs, settings: ImportSettings) -> None:
    if "events" in old.attrs and not settings.every:
        raise InputError(
            f"{old.path} is a series of bins, which only events can extend. Add --time-column "
            f"and --every {old.attrs['every']}."
        )
    if settings.every and "events" not in old.attrs:
        raise InputError(
            f"{old.path} was not made from events, and has no bins. Choose another output."
        )
    if old.directed != settings.directed:
        kind, remedy = ("directed", "Add") if old.directed else ("undirected", "Leave out")
        raise InputError(
            f"{old.path} holds {kind} graphs, and a collection has one kind. {remedy} --directed "
            "to append to it, or import all the graphs again with --overwrite."
        )


def with_chunk_size(settings: ImportSettings, old: Graphs | None) -> ImportSettings:
    """A size that was once asked for holds for later appends too."""
    if settings.chunk_size or not old:
        return settings
    asked = json.loads(old.attrs.get("settings", "{}")).get("chunk_size")
    return settings.model_copy(update={"chunk_size": asked})


def _used(pieces: list[Piece], positions: dict, size: int) -> np.ndarray | None:
    """(vertex,): in how many graphs each has an edge, if that was counted."""
    used = np.zeros(size + 1, int)  # the last place takes the vertices that are left out
    for piece in pieces:
        if piece.used is None or size > MOST_DENSE_VERTICES:
            return None
        at = positions[piece.vertices]
        used[slice(len(piece.used)) if at is None else at] += piece.used
    return used[:-1]


def _align(files: list[File], settings: ImportSettings, old: Graphs | None) -> vertices.Alignment:
    holders: dict[VertexSet, str] = {}
    for file in files:
        for piece in file.pieces:
            holders.setdefault(piece.vertices, file.path)
    if not settings.vertices:
        if old:
            nameless = [path for found, path in holders.items() if found.names is None]
            if nameless and "reordered" in old.attrs:
                raise InputError(
                    f"{nameless[0]} has no vertex names, and {old.path} does not take its order "
                    "from a matrix. Save the matrix with its names, or confirm the order with "
                    "--vertices."
                )
            return vertices.existing(holders, old.vertices, str(old.path))
        return vertices.inferred(holders, Counter(file.pieces[0].vertices for file in files))
    used = {name for found in holders for name in found.names or ()}
    size = max((found.size for found in holders if found.complete), default=None)
    counts: list = [p.used for file in files for p in file.pieces if p.vertices.names is None]
    alike = counts and all(each is not None and len(each) == size for each in counts)
    filled = np.any(counts, axis=0) if alike else None
    kept = int(filled.sum()) if filled is not None and settings.drop_unlisted else None
    table = vertex_tables.read(absolute(settings.vertices), used, size, kept)
    alignment = vertex_tables.declared(
        holders, table, settings.vertices, settings.drop_unlisted, filled
    )
    if old and not alignment.table.index.equals(old.vertices.index):
        raise InputError(
            f"{settings.vertices} does not list the vertices of {old.path} in their order. "
            "Graphs are appended only on the same vertices."
        )
    return replace(alignment, table=old.vertices) if old else alignment


def _label(
    files: list[File],
    settings: ImportSettings,
    old: Graphs | None,
    subjects: covariates.Table | None,
) -> tuple[pd.DataFrame, list[str]]:
    """The table of the new graphs, and what the account says of the join."""
    folders = _fewest_folders(old.ids) if old else 0
    table = ids.identify(files, settings.id_pattern, folders)
    notes, pieces = [], [piece for file in files for piece in file.pieces]
    if any(piece.covariates for piece in pieces):
        saved = pd.concat([pd.DataFrame(p.covariates, range(len(p.graphs))) for p in pieces])
        table = table.assign(**{str(k): v.to_numpy() for k, v in saved.items() if k not in table})
    if subjects is not None:
        for file in (file for file in files if file.unread_ids):
            raise InputError(f"{file.path}: Covariates cannot be joined. {file.unread_ids}.")
        joined = covariates.join(
            table, subjects, settings.id_column, settings.missing, settings.decimal
        )
        own = joined.table.iloc[:, 0]
        given = (
            joined.table.drop(columns=own.name) if own.name in (*table, "graph") else joined.table
        )
        # One row cannot give the session of a subject's several scans: their names do.
        shared = table[table.columns.intersection(given.columns)]
        varies = (shared.groupby(own.to_numpy()).nunique() > 1).any()
        given = given.drop(columns=varies.index[varies])
        for name in {"session", "run"} & {*shared} & {*given}:
            both = zip(table.index, table[name], given[name], strict=True)
            if odd := [
                k for k, a, b in both if pd.notna([a, b]).all() and last_word(a) != last_word(b)
            ]:
                warn(f"{listing(odd, 4)} got the row of another {name}, their subject's only one.")
                given = given.drop(columns=name)
        table = pd.concat([table.drop(columns=given.columns, errors="ignore"), given], axis=1)
        if joined.in_order and own.is_unique:
            table = table.set_index(pd.Index(own, name="graph"))
        sides = {
            "Graphs without a row": joined.without_row,
            "Rows without a graph": joined.without_graph,
        }
        name = os.path.basename(covariates.name_of(subjects))
        notes = joined.notes + [
            f"{side} in {name}: {len(left):,} ({listing(left, 6)})"
            for side, left in sides.items()
            if left
        ]
    return _as_stored(table), notes


def _fewest_folders(old_ids: pd.Index) -> int:
    if "/" not in str(old_ids[0]):  # as is usual, and then a long list need not be read
        return 0
    return min(str(id_).count("/") for id_ in old_ids.tolist())


def _as_stored(table: pd.DataFrame) -> pd.DataFrame:
    """The columns under the names that a stored collection gives them."""
    names: list[str] = []
    for name in map(schema.coordinate_name, table):
        while name in names:
            name += "_"
        names.append(name)
    return table.set_axis(names, axis=1)


def _after(old: Graphs, new: pd.DataFrame, files: list[File]) -> pd.DataFrame:
    """The old graphs' table, followed by the new ones'."""
    if len(old.truth):
        raise InputError(f"{old.path} is simulated, and its truth would not cover other graphs.")
    if old.attrs.get("stack") in [file.path for file in files]:
        raise InputError(f"{old.path} already has the graphs of {old.attrs['stack']}.")
    if isinstance(new.index, pd.RangeIndex):
        stem = ids.stem(files[0].path)
        new = new.set_index(pd.Index([f"{stem}_{at}" for at in slice_ids(len(new))], name="graph"))
    before = old.covariates.set_axis(old.ids.astype(str))
    if len(repeated := before.index[before.index.isin(new.index)]):
        raise InputError(
            f"{old.path} already has the ids {listing(repeated, 5)}. Leave those duplicates out, "
            "or import all the graphs again with --overwrite."
        )
    if lacking := [name for name in before if name not in new]:
        warn(f"The new graphs have no {listing(lacking)}. Give --covariates to fill those in.")
    before, new = _blank_like(before, new), _blank_like(new, before)
    table = pd.concat([_spelt_like(before, new), _spelt_like(new, before)])
    typed, still = (set(each.select_dtypes(["number", "datetime"])) for each in (before, table))
    if texts := [name for name in before if name in typed - still]:
        warn(
            f"{listing(texts)} held numbers or dates, and is now text, as the new graphs' values "
            "are. To undo that, correct those and import all the graphs again."
        )
    return table


def _blank_like(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """A column without any value has no type, and must not change that of the other table's."""
    blank = {}
    for name in table.columns.intersection(other.columns):
        if table[name].isna().all() and other[name].notna().any():
            blank[name] = other[name].iloc[:0].reindex(table.index)
    return table.assign(**blank)


def _spelt_like(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Numbers as text in the columns that the other table has as text, so that 1.0 is its '01'."""
    table = table.copy()
    for name in table.select_dtypes("number").columns.intersection(other.columns):
        if not pd.api.types.is_numeric_dtype(other[name]):
            spelling = {plain_name(str(word)): word for word in other[name].dropna().unique()}
            plain = table[name].dropna().astype(str).map(plain_name)
            table[name] = plain.map(spelling).astype(object).fillna(plain)
    for name in table.select_dtypes("datetime").columns.intersection(other.columns):
        if not pd.api.types.is_datetime64_any_dtype(other[name]):  # as the first release kept them
            table[name] = table[name].astype(str).where(table[name].notna())
    return table
