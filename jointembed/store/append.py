"""Adding graphs to a stored collection, without touching its full chunks.

The draft of an append holds only the files that change, and a root that names the old files too.
`journal.commit` moves them into the store.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from jointembed import progress
from jointembed.errors import InputError, listing
from jointembed.graphs import Graphs
from jointembed.graphs.statistics import extended, statistics
from jointembed.store import datasets, journal, weights
from jointembed.store.atomic import amending
from jointembed.store.collections import attributes_of, from_tables, tables_of
from jointembed.store.damage import reporting_damage
from jointembed.store.location import files_in, filesystem, names_in, read_if_present, resolved
from jointembed.store.opening import has_changed
from jointembed.store.root import (
    Metadata,
    Root,
    chunk_shape,
    is_chunk,
    node_of,
    seal,
    stored_checksums,
    variable_name,
)
from jointembed.store.verification import check_fingerprint

# A column that outgrows this many chunks is written anew, as one. A higher limit rewrites it less
# often, and makes more requests whenever the collection is opened.
_MOST_COLUMN_CHUNKS = 16


class _Inventory(NamedTuple):
    files: set[str]  # all that belong to the store
    checksums: Mapping[str, str]  # of its chunks


def append_collection(graphs: Graphs, n_kept: int, old: Graphs, root: Root) -> Graphs:
    """Store `graphs`, which begin with the first `n_kept` of `old`, and may have more vertices.

    Raises `ConflictError`, and changes nothing, if the store no longer has this `root`.
    """
    location = str(old.path)
    old = old.on(graphs.runner)
    inventory = _inventory(old, root)
    reason = _reason_to_rewrite(graphs, old, root)
    if reason:
        progress.note(f"Every chunk is written anew, since {reason}.")
    n_kept_chunks = 0 if reason else n_kept // old.chunk_size
    tables = tables_of(graphs)
    with amending(location) as draft:
        datasets.write_dataset(tables, draft, _kept_chunk_shapes(tables, root), root.nodes)
        written = weights.write(graphs, draft, n_kept_chunks * old.chunk_size, n_kept)
        fingerprint = weights.fingerprint(graphs, written, old.attrs["fingerprint"])
        weights.record_fingerprint(draft, graphs.sparse, fingerprint)

        added = graphs.take(range(n_kept, len(graphs)))
        totals = extended(old, n_kept, statistics(added, written.counts))
        attrs = attributes_of(graphs, tables, location) | totals
        attrs |= {"fingerprint": fingerprint, "history": _history(old, n_kept, totals)}
        new_root = seal(
            draft,
            attrs,
            kept_nodes=_of_first_chunks(root.nodes, n_kept_chunks),
            kept_checksums=_of_first_chunks(inventory.checksums, n_kept_chunks),
            earlier=root.lineage,
        )
        _check_names_free(location, root, new_root)
        _drop_unchanged(draft, location, root, new_root)
        journal.commit(draft, resolved(location), root, inventory.files, extends=not reason)
    return from_tables(tables.assign_attrs(new_root.attrs), new_root, location)


def _inventory(old: Graphs, root: Root) -> _Inventory:
    """From the manifest or, for a collection that gets its first one, from the files."""
    if root.checksums is not None:
        return _Inventory(root.files, root.checksums)
    location = str(old.path)
    if others := sorted(root.nodes.keys() - root.own_nodes):
        raise InputError(
            f"{location} holds {listing(others)}, which is no part of it, and which xarray "
            "would no longer find after an append. Move that elsewhere."
        )
    progress.note(f"Reading {location} once, to give it the checksums of format 2.")
    check_fingerprint(old)  # since the manifest will vouch for these chunks
    files = root.own(files_in(location))
    with reporting_damage(location):
        return _Inventory(files, stored_checksums(location, files))


def _reason_to_rewrite(graphs: Graphs, old: Graphs, root: Root) -> str | None:
    """Why the old chunks cannot stay, if they cannot."""
    if graphs.bipartite and not root.attrs.get("bipartite"):
        return "bipartite graphs are now stored as rectangles"
    if graphs.dtype != old.dtype:
        return f"the new weights need {graphs.dtype}"
    if graphs.sparse != old.sparse:
        return "the storage changes"
    if graphs.space != old.space and not old.sparse:
        return "there are new vertices"
    if graphs.chunk_size != old.chunk_size:
        return f"a chunk now holds {graphs.chunk_size:,} graphs"
    return None


def _of_first_chunks(by_path: Mapping[str, Any], n_chunks: int) -> dict[str, Any]:
    return {path: value for path, value in by_path.items() if weights.is_before(path, n_chunks)}


def _kept_chunk_shapes(tables: xr.Dataset, root: Root) -> dict[str, datasets.ChunkShape]:
    """The columns that keep their chunk shape, so that the old metadata still reads them.

    A column whose type changes gets another shape: a reader must then fail, and not misread it.
    """
    shapes = {}
    for name in root.nodes.keys() & tables.variables.keys():
        column, stored = tables.variables[name], root.nodes[name]
        if variable_name(name, stored) != name or not _has_stored_type(column, stored):
            continue
        if len(column) <= _MOST_COLUMN_CHUNKS * chunk_shape(stored)[0]:
            shapes[name] = tuple(chunk_shape(stored))
    return shapes


def _has_stored_type(column: xr.Variable, stored: Metadata) -> bool:
    """Dates are stored as integers, so their type is told by their units."""
    stored_type = stored["attributes"].get("units", stored["data_type"])
    if column.dtype.kind == "M":
        return stored_type == datasets.date_encoding(column)["units"]
    if column.dtype.kind in "OUT":
        return stored_type == "string"
    return stored_type == column.dtype.name


def _history(old: Graphs, n_kept: int, total_names: Iterable[str]) -> str:
    """What the collection was before each append, by fingerprint, for `collections.as_of`."""
    totals = {name: old.attrs.get(name, []) for name in total_names}
    if "events" in old.attrs:
        totals["events"] = old.attrs["events"]
    history = json.loads(old.attrs["history"])
    history[old.attrs["fingerprint"]] = {
        "n_graphs": len(old),
        "n_vertices": old.n_vertices,
        "n_rows": old.space.shape[0],
        "numbered": pd.api.types.is_integer_dtype(old.ids),
        "totals": totals,
    }
    # A state whose last graph has been added to is gone.
    return json.dumps({key: then for key, then in history.items() if then["n_graphs"] <= n_kept})


def _check_names_free(location: str, old: Root, new: Root) -> None:
    """A new covariate's folder must not fall on something that a user keeps in the store."""
    wanted = {name.casefold() for name in new.nodes.keys() - old.nodes.keys()}
    taken = [name for name in names_in(location) if name.casefold() in wanted]
    if taken and not has_changed(location, old.state):  # else another append may have made them
        raise InputError(
            f"{location} holds {listing(taken)}, which is no part of it and would be lost. "
            "Move that elsewhere."
        )


def _drop_unchanged(draft: str, location: str, old: Root, new: Root) -> None:
    """Take out of the draft what the store has already, such as the vertex table."""
    fs, folder = filesystem(draft)
    old_checksums, new_checksums = old.checksums or {}, new.checksums or {}
    for path in new.files.intersection(files_in(draft)):  # without litter
        if not is_chunk(path):
            node = node_of(path)
            unchanged = node in old.nodes and old.nodes[node] == new.nodes[node]
        elif old_checksums.get(path) == new_checksums[path]:
            unchanged = read_if_present(f"{location}/{path}") == fs.cat_file(f"{folder}/{path}")
        else:
            unchanged = False
        if unchanged:
            fs.rm_file(f"{folder}/{path}")
