"""Adding graphs to a stored collection, without touching its full chunks."""

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd
import xarray as xr

from jointembed import progress
from jointembed.errors import InputError, listing
from jointembed.graphs import Graphs
from jointembed.graphs.statistics import extended, statistics
from jointembed.store import datasets, journal, weights
from jointembed.store.atomic import amending
from jointembed.store.collections import attributes, described, tables
from jointembed.store.location import (
    files_in,
    filesystem,
    names_in,
    read_if_present,
    resolved,
)
from jointembed.store.root import Root, chunk_shape, is_chunk, seal, stored_checksums, variable_name
from jointembed.store.verification import check_fingerprint

_MOST_COLUMN_CHUNKS = 16


def append_collection(graphs: Graphs, n_kept: int, old: Graphs, root: Root) -> Graphs:
    """Store `graphs`, which begin with the first `n_kept` of `old`, and may have more vertices.

    Raises `ConflictError`, and changes nothing, if the store no longer has this `root`.
    """
    location = str(old.path)
    owned, checksums = root.files, root.checksums
    if checksums is None:  # the manifest will vouch for these chunks, so they are checked once
        if others := sorted(root.nodes.keys() - root.own_nodes):
            raise InputError(
                f"{location} holds {listing(others)}, which is no part of it, and which xarray "
                "would no longer find after an append. Move that elsewhere."
            )
        progress.note(f"Reading {location} once, to give it the checksums of format 2.")
        check_fingerprint(old.on(graphs.runner))
        owned = root.own(files_in(location))
        with datasets.reading(location):
            checksums = stored_checksums(location, owned)
    change = _change_of_layout(graphs, old)
    if change:
        progress.note(f"Every chunk is written anew, since {change}.")
    n_chunks = 0 if change else n_kept // old.chunk_size
    first, table = n_chunks * old.chunk_size, tables(graphs)
    with amending(location) as draft:
        datasets.write_dataset(table, draft, _kept_chunks(table, root), root.nodes)
        written = weights.write(graphs, draft, first, n_kept)
        fingerprint = weights.fingerprint(graphs, written, old.attrs["fingerprint"])
        weights.mark(draft, graphs.sparse, fingerprint)
        added = graphs.take(range(n_kept, len(graphs)))
        totals = extended(old.on(graphs.runner), n_kept, statistics(added, written.counts))
        made = {**totals, "fingerprint": fingerprint, "history": _history(old, n_kept, totals)}
        new = seal(
            draft,
            attributes(graphs, table) | made,
            {path: node for path, node in root.nodes.items() if weights.is_before(path, n_chunks)},
            {path: crc for path, crc in checksums.items() if weights.is_before(path, n_chunks)},
            earlier=root.lineage,
        )
        _check_names_free(location, root, new)
        _drop_unchanged(draft, location, root, new)
        journal.commit(draft, resolved(location), root, owned, extends=not change)
    return described(table.assign_attrs(new.attrs), new, location)


def _change_of_layout(graphs: Graphs, old: Graphs) -> str:
    changes = {
        f"the new weights need {graphs.dtype}": graphs.dtype != old.dtype,
        "the storage changes": graphs.sparse != old.sparse,
        "there are new vertices": graphs.n_vertices != old.n_vertices and not old.sparse,
        f"a chunk now holds {graphs.chunk_size:,} graphs": graphs.chunk_size != old.chunk_size,
    }
    return next((words for words, changed in changes.items() if changed), "")


def _kept_chunks(table: xr.Dataset, root: Root) -> dict[str, tuple[int, ...]]:
    """The columns that keep their chunk shape, so that the old metadata still reads them.

    A column whose type changes gets another shape: a reader must then fail, and not misread it.
    """
    chunks: dict[str, tuple[int, ...]] = {}
    for name in root.nodes.keys() & table.variables.keys():
        column, stored = table.variables[name], root.nodes[name]
        if variable_name(name, stored) != name:
            continue
        kind = "string" if column.dtype.kind in "OUT" else column.dtype.name
        kind = datasets.date_encoding(column).get("units", kind)
        alike = kind == stored["attributes"].get("units", stored["data_type"])
        if alike and len(column) <= _MOST_COLUMN_CHUNKS * chunk_shape(stored)[0]:
            chunks[name] = tuple(chunk_shape(stored))
    return chunks


def _history(old: Graphs, n_kept: int, totals: Iterable[str]) -> str:
    """By which a fit finds its own graphs. Ids that were numbers become text in an append."""
    then: dict[str, Any] = {
        "n_graphs": len(old),
        "n_vertices": old.n_vertices,
        "numbered": pd.api.types.is_integer_dtype(old.ids),
        "totals": {name: old.attrs.get(name, []) for name in totals},
    }
    then["totals"] |= {"events": old.attrs["events"]} if "events" in old.attrs else {}
    states = json.loads(old.attrs.get("history", "{}")) | {old.attrs["fingerprint"]: then}
    # A state whose last graph has been added to is gone.
    return json.dumps({key: state for key, state in states.items() if state["n_graphs"] <= n_kept})


def _check_names_free(location: str, old: Root, new: Root) -> None:
    """A new covariate's folder must not fall on something that a user keeps in the store."""
    wanted = {name.casefold() for name in new.nodes.keys() - old.nodes.keys()}
    taken = [name for name in names_in(location) if name.casefold() in wanted]
    if taken and not datasets.has_changed(location, old.state):
        raise InputError(
            f"{location} holds {listing(taken)}, which is no part of it and would be lost. "
            "Move that elsewhere."
        )


def _drop_unchanged(draft: str, location: str, old: Root, new: Root) -> None:
    """Such as the vertex table, and the columns' full chunks."""
    fs, folder = filesystem(draft)
    before, after = old.checksums or {}, new.checksums or {}
    for path in files_in(draft):
        node = path.rpartition("/")[0]
        if is_chunk(path):
            same = before.get(path) == after[path]
            same = same and read_if_present(f"{location}/{path}") == fs.cat_file(f"{folder}/{path}")
        else:
            same = node in old.nodes and old.nodes[node] == new.nodes[node]
        if same:
            fs.rm_file(f"{folder}/{path}")
