"""The vertices of bipartite graphs. Each side is aligned on its own, as a set of vertices is.

Numbers are only labels here: a side has the vertices that the files or the table name, and no gap
between those is filled.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing
from jointembed.formats import declared, numbering, side_tables, spellings, vertices
from jointembed.formats.limits import check_size
from jointembed.formats.settings import ImportOptions
from jointembed.formats.vertices import LEFT_OUT, Alignment, Origins, VertexSet
from jointembed.graphs import Graphs
from jointembed.graphs.space import BipartiteSpace


def space_of(table: pd.DataFrame) -> BipartiteSpace:
    n_left = int((table[sides.COLUMN] == sides.LEFT).sum())
    return BipartiteSpace(n_left, len(table) - n_left)


def align(origins: Origins, options: ImportOptions, old: Graphs | None) -> Alignment:
    """The vertices of `old`, if there is one, and then those of the files or of `--vertices`."""
    if old is None or options.vertices:
        match = options.match_vertices
        alignment = of_files(origins, options.vertices, options.drop_unlisted, match)
        return alignment if old is None else _after(old, alignment, options)

    # A matrix without names has the vertices that the collection has had so far.
    for vertex_set, origin in origins.items():
        if vertex_set.names is None and vertex_set.shape != old.space.shape:
            raise InputError(
                f"{origin} has {vertex_set} vertices, but {old.path} has "
                f"{old.space.size_in_words}. Only files that name their vertices can add some."
            )
    named = {each: origin for each, origin in origins.items() if each.names}
    if named:
        alignment = _after(old, of_files(named, match=options.match_vertices), options)
    else:
        alignment = Alignment(old.vertices, {})
    return replace(alignment, row_positions=vertices.positions_of_old(old, alignment.table))


def of_files(
    origins: Origins,
    table_path: str | None = None,
    drop_unlisted: bool = False,
    match: str | None = None,
) -> Alignment:
    """The vertices that the files name. A side that the table describes has those of the table."""
    vertices.only_nameless_set(origins)  # which refuses unequal shapes
    of_side = {side: _on_side(origins, side) for side in sides.BOTH}
    tables = {}
    if table_path:
        labelled = {side: _by_label(of_side[side]) for side in sides.BOTH}
        tables = side_tables.read(table_path, labelled)

    halves = []
    for side in sides.BOTH:
        if match != "exact":
            numbering.counted_sets(of_side[side])  # which refuses unequal sizes
        if table_path and side in tables:
            table = tables[side]
            half = declared.align(labelled[side], table, table_path, drop_unlisted, match)
            position_of = {sides.name_of(side, k): at for k, at in half.position_of.items()}
            notes = [f"{note} ({side} side)" for note in half.notes]
            halves.append(Alignment(half.table, position_of, notes))
        else:
            halves.append(vertices.inferred(of_side[side], match))
    left, right = halves

    position_of = dict(left.position_of)
    for name, position in right.position_of.items():
        position_of[name] = LEFT_OUT if position == LEFT_OUT else len(left.table) + position
    notes = list(dict.fromkeys(left.notes + right.notes))
    if len(tables) == 1:
        notes.append(f"{table_path} describes the {next(iter(tables))} vertices")
    check_size(1, len(left.table) + len(right.table), dense=False)
    return Alignment(sides.joined(left.table, right.table), position_of, notes)


def _on_side(origins: Origins, side: str) -> Origins:
    halves: dict[VertexSet, str] = {}
    for vertex_set, origin in origins.items():
        halves.setdefault(vertex_set.side(side), origin)
    return halves


def _by_label(origins: Origins) -> dict[VertexSet, str]:
    """One side's vertices as a table knows them, which is without the side in their names."""
    labelled = {}
    for vertex_set, origin in origins.items():
        if vertex_set.names is not None:
            vertex_set = replace(vertex_set, names=tuple(map(sides.label_of, vertex_set.names)))
        labelled[vertex_set] = origin
    return labelled


def _after(old: Graphs, alignment: Alignment, options: ImportOptions) -> Alignment:
    """On each side the new vertices follow the old, so no row or column changes its number."""
    names = alignment.table.index
    known = spellings.lookup(names, old.vertices.index)
    is_new = ~names.isin(known)
    # A few later events may well be among newcomers alone.
    if is_new.all() and not options.every:
        raise InputError(
            f"The new graphs ({listing(names, 3)}) share no vertex with {old.path} "
            f"({listing(old.vertices.index, 3)}). Name the vertices alike, and check that sources "
            "and targets are the same way round."
        )
    table = old.vertices
    notes = []
    if is_new.any():
        table = pd.concat([table, alignment.table[is_new]])
        table = table.iloc[sides.left_first((table[sides.COLUMN] == sides.LEFT).to_numpy())]
        check_size(1, len(table), dense=False)
        notes.append(f"New vertices: {is_new.sum():,} ({listing(names[is_new], 5)})")

    as_stored = [old.vertices.index[known[name]] if name in known else name for name in names]
    moved = np.append(table.index.get_indexer(as_stored), LEFT_OUT)  # the last is for LEFT_OUT
    position_of = {name: int(moved[at]) for name, at in alignment.position_of.items()}
    in_place = np.array_equal(moved[:-1], np.arange(len(table)))
    return Alignment(table, position_of, notes, row_positions=None if in_place else moved[:-1])
