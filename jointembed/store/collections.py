"""Collections in Zarr: all but their graphs, which are in `weights`. See `docs/storage.md`."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema, sides
from jointembed.errors import InputError, JointEmbedError, StoreError
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, DenseBlock
from jointembed.graphs.recorded import recorded_space
from jointembed.graphs.sources import DivisibleSource, Source
from jointembed.graphs.space import BipartiteSpace, PairSpace, space_attributes, square_space
from jointembed.graphs.statistics import statistics
from jointembed.runner import Load
from jointembed.store import datasets, migration, origins, weights
from jointembed.store.atomic import staged
from jointembed.store.damage import check_attribute
from jointembed.store.location import exists
from jointembed.store.opening import Store, has_changed, look_up, open_store, read_consistently
from jointembed.store.root import Root, seal

# Together these count the entries that a sparse collection stores.
_ENTRY_COUNTS = ("n_edges", "n_self_loops", "n_missing")


def open_collection(location: str) -> Graphs:
    """A stored collection. Its tables are read at once, and its graphs when they are needed."""
    return read_collection(open_store(location))


def read_collection(store: Store) -> Graphs:
    return read_consistently(store, _read)


def open_with_root(location: str) -> tuple[Graphs, Root]:
    """For an append, which must name the state that it extends."""
    return read_consistently(open_store(location), lambda place, root: (_read(place, root), root))


def source_collection(
    result: xr.Dataset, confirms: Callable[[Graphs], bool] | None = None
) -> Graphs:
    """The stored collection that a result was made from, without what has been appended since.

    It is the first in the result's possible places that has the recorded fingerprint and ids, and
    that the caller `confirms`.
    """
    path, fingerprint = result.attrs.get("source"), result.attrs.get("source_fingerprint")
    if not path or not fingerprint:
        raise InputError("The fit is not of a stored collection, and `graphs` was not given.")
    faults: list[JointEmbedError] = []
    for place in origins.possible_places(path, result.attrs):
        try:
            stored = _open_if_present(place)
            if stored is None:
                continue
            graphs = as_of(stored, fingerprint)
            if graphs is not None and confirms:  # the caller is to use them with the result
                graphs = for_result(graphs, result)
            if graphs is None:
                cause = "has changed since it was embedded"
            elif has_other_ids(graphs, result) or (confirms and not confirms(graphs)):
                cause = "does not have the fit's graphs under the same ids"
            else:
                return graphs
            remedy = "if the right one is elsewhere, give it as --graphs"
            faults.append(InputError(f"The collection {place} {cause} ({remedy})."))
        except JointEmbedError as fault:
            faults.append(fault)
    if faults:
        raise faults[0]
    raise InputError(f"The collection {path} is gone (if it has moved, give it as --graphs).")


def for_result(graphs: Graphs, result: xr.Dataset) -> Graphs:
    """The graphs, in the form in which the result took those that it was made from."""
    return migration.as_seen_by(result, graphs)


def _open_if_present(location: str) -> Graphs | None:
    store = look_up(location)
    if store.root is None and not exists(store.location):
        return None
    if not store.is_ours:  # a writer may be exchanging it, and is waited for
        store = open_store(location)
    return read_collection(store)


def digest_of_ids(graphs: Graphs) -> str:
    """Of the ids in order. With the fingerprint, it fixes which graph each id names."""
    text = "\0".join(map(str, graphs.ids.tolist()))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def has_other_ids(graphs: Graphs, result: xr.Dataset) -> bool:
    """Whether the result records a digest of its collection's ids, and these have another."""
    recorded = result.attrs.get("source_ids")
    return bool(recorded) and recorded != digest_of_ids(graphs)


def write_collection(graphs: Graphs, location: str, overwrite: bool = True) -> Graphs:
    """Store a collection. Its runner loads and writes the blocks, one chunk each."""
    tables = tables_of(graphs)
    with staged(location, overwrite, collection=True) as draft:
        datasets.write_dataset(tables, draft)
        written = weights.write(graphs, draft)
        fingerprint = weights.fingerprint(graphs, written)
        weights.record_fingerprint(draft, graphs.sparse, fingerprint)
        attrs = attributes_of(graphs, tables, location) | statistics(graphs, written.counts)
        seal(draft, attrs | {"fingerprint": fingerprint, "history": "{}"})
    return open_collection(location)


def as_of(graphs: Graphs, fingerprint: str) -> Graphs | None:
    """The collection as it was with this fingerprint, if since then it has only been added to."""
    if graphs.attrs.get("fingerprint") == fingerprint:
        return graphs
    then = json.loads(graphs.attrs.get("history", "{}")).get(fingerprint)
    if not then or "fingerprint" not in graphs.attrs:  # a selection of graphs has none
        return None
    n_vertices = then.get("n_vertices", graphs.n_vertices)
    if n_vertices < graphs.n_vertices:
        if graphs.bipartite:
            graphs = _cropped(graphs, BipartiteSpace(then["n_rows"], n_vertices - then["n_rows"]))
        else:
            graphs = _cropped(graphs, square_space(n_vertices, graphs.directed))
    covariates = graphs.covariates.iloc[: then["n_graphs"]]
    if then["numbered"]:  # the append made text of these ids
        covariates = covariates.rename(index=int)
    return replace(
        graphs,
        covariates=covariates,
        n_edges=weights.edges_in_share(graphs, then["n_graphs"]),
        attrs=graphs.attrs | then["totals"] | {"fingerprint": fingerprint, "account": "[]"},
    )


def _cropped(graphs: Graphs, space: PairSpace) -> Graphs:
    """With only the first rows and columns, since an append adds its own after those."""
    n_rows, n_cols = space.shape
    kept = np.union1d(graphs.space.row_vertices[:n_rows], graphs.space.col_vertices[:n_cols])
    source = graphs.transformed(partial(_in_smaller_space, space)).source
    return replace(graphs, source=source, vertices=graphs.vertices.iloc[kept], space=space)


def _in_smaller_space(space: PairSpace, block: Block) -> Block:
    """The vertices that came later have no edges in the earlier graphs, so no edge is lost."""
    smaller = replace(block.to_sparse(), space=space)
    return smaller.to_dense() if isinstance(block, DenseBlock) else smaller


def tables_of(graphs: Graphs) -> xr.Dataset:
    """All of a collection but its graphs: covariates, vertices, and what a simulation planted."""
    numbers = {"graph": range(len(graphs)), "vertex": range(graphs.n_vertices)}
    return graphs.label(graphs.truth.assign_coords(numbers))


def attributes_of(graphs: Graphs, tables: xr.Dataset, location: str) -> dict[str, Any]:
    """Those to store at `location` that are known before the graphs are read."""
    attrs = {
        **graphs.attrs,
        **schema.identity("collection", space_attributes(graphs.space)),
        "storage": "sparse" if graphs.sparse else "dense",
        "directed": False,  # unlike a result, a collection always has this attribute
        **space_attributes(graphs.space),
        "dtype": graphs.dtype,
        "chunk_size": graphs.chunk_size,
        "covariates": _column_names(tables, "graph"),
        "vertex_attributes": _column_names(tables, "vertex"),
    }
    return datasets.plain_values(origins.with_relative_paths(attrs, location))


def _column_names(tables: xr.Dataset, dim: str) -> list[str]:
    coords = tables.coords.variables
    return [str(name) for name, coord in coords.items() if coord.dims == (dim,) and name != dim]


def _read(location: str, root: Root) -> Graphs:
    if root.attrs["kind"] != "collection":
        raise InputError(f"{location} holds a result ({root.attrs['kind']}), not graphs.")
    return from_tables(datasets.read_dataset(location, root, without=("weights",)), root, location)


def from_tables(tables: xr.Dataset, root: Root, location: str) -> Graphs:
    """The stored collection with this root, given its `tables` with all its attributes."""
    attrs = origins.with_present_paths(migration.with_later_attributes(tables).attrs, location)
    _check_attributes(attrs)
    chunks = weights.Chunks(
        location=location,
        fingerprint=attrs["fingerprint"],
        space=recorded_space(tables),
        chunk_size=attrs["chunk_size"],
        sparse=attrs["storage"] == "sparse",
        nodes=root.nodes,
        checksums=root.checksums,
    )
    reader = _BlockReader(chunks, root.state, attrs["dtype"])
    source: Source = reader.block_load
    # Only a manifest can vouch for a piece of a chunk, and missing pairs need their whole graph.
    may_be_divided = chunks.sparse and root.checksums is not None and not attrs["n_missing"]
    if may_be_divided and chunks.has_large_blocks:
        source = DivisibleSource(source, reader.piece_loads)
    vertices = _table(tables, "vertex", attrs["vertex_attributes"])
    if chunks.space.bipartite:  # a covariate may have taken the name of this first column
        vertices = vertices.rename(columns={vertices.columns[0]: sides.COLUMN})
    graphs = Graphs(
        source=source,
        covariates=_table(tables, "graph", attrs["covariates"]),
        vertices=vertices,
        chunk_size=chunks.chunk_size,
        n_edges=sum(attrs[name] for name in _ENTRY_COUNTS) if chunks.sparse else None,
        dtype=attrs["dtype"],
        truth=tables.drop_vars(list(tables.coords)).drop_attrs(deep=False),
        attrs=attrs,
        path=location,
        origin=location,
        space=chunks.space,
    )
    return migration.as_bipartite(graphs)


def _table(tables: xr.Dataset, dim: str, columns: list[str]) -> pd.DataFrame:
    """Earlier releases stored names such as #n, which netCDF refuses."""
    return schema.labels(tables, dim)[columns].rename(columns=schema.coordinate_name)


def _check_attributes(attrs: Mapping[str, Any]) -> None:
    """A collection without a manifest has no digest to vouch for them."""
    for name in (*_ENTRY_COUNTS, "n_empty_graphs"):
        check_attribute(name, isinstance(attrs[name], int) and attrs[name] >= 0)
    for name in ("min_weight", "max_weight"):
        check_attribute(name, isinstance(attrs[name], int | float))
    check_attribute("chunk_size", isinstance(attrs["chunk_size"], int) and attrs["chunk_size"] > 0)
    check_attribute("dtype", attrs["dtype"] in ("float32", "float64"))


@dataclass(frozen=True, eq=False)
class _BlockReader:
    """Gives the graphs that a collection had when it was opened, whatever is appended later."""

    chunks: weights.Chunks
    state: str  # of the root that described the chunks
    dtype: str

    def block_load(self, start: int, stop: int) -> Load:
        return partial(self._for_graphs(start, stop).read, start, stop)

    def piece_loads(self, start: int, stop: int) -> list[Load]:
        reader = self._for_graphs(start, stop)
        pieces = self.chunks.pieces(start, stop)
        return [partial(reader.read, start, stop, piece) for piece in pieces]

    def _for_graphs(self, start: int, stop: int) -> "_BlockReader":
        return replace(self, chunks=self.chunks.only(start, stop))

    def read(self, start: int, stop: int, piece: weights.Piece | None = None) -> Block:
        chunks = self.chunks
        try:
            return chunks.read(start, stop, piece)
        except StoreError:
            if not has_changed(chunks.location, self.state):
                raise
        # An append has rewritten a chunk, in which the same graphs may still be found.
        graphs = as_of(open_collection(chunks.location), chunks.fingerprint)
        if graphs is None:
            raise StoreError(
                f"{chunks.location} has changed since it was opened. Open it, or run, again."
            )
        if piece:
            return chunks.piece_from(graphs, start, stop, piece).astype(self.dtype)
        block = graphs.source(start, stop)()
        return (block.to_sparse() if chunks.sparse else block.to_dense()).astype(self.dtype)
