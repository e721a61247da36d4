"""Collections in Zarr. `docs/storage.md` describes the layout."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr

from jointembed import schema
from jointembed.errors import InputError, StoreError
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, DenseBlock
from jointembed.graphs.sources import DivisibleSource, Source
from jointembed.graphs.space import square_space
from jointembed.graphs.statistics import statistics
from jointembed.runner import Load
from jointembed.store import datasets, weights
from jointembed.store.atomic import staged
from jointembed.store.root import Root, seal

_COUNTS = "n_edges", "n_self_loops", "n_missing"


def open_collection(location: str) -> Graphs:
    return open_with_root(location)[0]


def open_with_root(location: str) -> tuple[Graphs, Root]:
    return datasets.consistently(location, lambda root: (_read(root, location), root))


def write_collection(graphs: Graphs, location: str, overwrite: bool = True) -> Graphs:
    """Store a collection. Its runner loads and writes the blocks, one chunk each."""
    table = tables(graphs)
    with staged(location, overwrite, collection=True) as draft:
        datasets.write_dataset(table, draft)
        written = weights.write(graphs, draft)
        fingerprint = weights.fingerprint(graphs, written)
        weights.mark(draft, graphs.sparse, fingerprint)
        made = {**statistics(graphs, written.counts), "fingerprint": fingerprint, "history": "{}"}
        seal(draft, attributes(graphs, table) | made)
    return open_collection(location)


def as_of(graphs: Graphs, fingerprint: str) -> Graphs | None:
    """The collection as it was with this fingerprint, if since then it has only been added to."""
    if graphs.attrs.get("fingerprint") == fingerprint:
        return graphs
    then = json.loads(graphs.attrs.get("history", "{}")).get(fingerprint)
    if not then or "fingerprint" not in graphs.attrs:
        return None
    size = then["n_graphs"]
    covariates = graphs.covariates.iloc[:size]
    if (n := then.get("n_vertices", graphs.n_vertices)) < graphs.n_vertices:
        source = graphs.transformed(partial(_first_vertices, n)).source
        graphs = replace(
            graphs,
            source=source,
            vertices=graphs.vertices.iloc[:n],
            space=square_space(n, graphs.directed),
        )
    return replace(
        graphs,
        covariates=covariates.rename(index=int) if then["numbered"] else covariates,
        n_edges=graphs.n_edges and graphs.n_edges * size // len(graphs),
        attrs=graphs.attrs | then["totals"] | {"fingerprint": fingerprint, "account": "[]"},
    )


def _first_vertices(n: int, block: Block) -> Block:
    """Those that came later have no edges in the earlier graphs."""
    fewer = replace(block.to_sparse(), space=square_space(n, block.space.directed))
    return fewer.to_dense() if isinstance(block, DenseBlock) else fewer


def tables(graphs: Graphs) -> xr.Dataset:
    """All of a collection but its graphs."""
    frame = graphs.truth.assign_coords(graph=range(len(graphs)), vertex=range(graphs.n_vertices))
    return graphs.label(frame)


def attributes(graphs: Graphs, table: xr.Dataset) -> dict[str, Any]:
    """Those that are known before the graphs are read."""
    layout = {
        "storage": "sparse" if graphs.sparse else "dense",
        "directed": graphs.directed,
        "dtype": graphs.dtype,
        "chunk_size": graphs.chunk_size,
        "covariates": _columns(table, "graph"),
        "vertex_attributes": _columns(table, "vertex"),
    }
    return datasets.plain_values({**graphs.attrs, **schema.identity("collection"), **layout})


def _columns(dataset: xr.Dataset, dim: str) -> list[str]:
    coords = dataset.coords.variables
    return [str(name) for name, coord in coords.items() if coord.dims == (dim,) and name != dim]


def _read(root: Root, location: str) -> Graphs:
    if root.attrs["kind"] != "collection":
        raise InputError(f"{location} holds a result ({root.attrs['kind']}), not graphs.")
    return described(datasets.read_dataset(location, root, without=("weights",)), root, location)


def described(dataset: xr.Dataset, root: Root, location: str) -> Graphs:
    """The stored collection with this root, whose `tables` and attributes are in `dataset`."""
    attrs = dataset.attrs
    _check_attributes(attrs)
    sparse, directed = attrs["storage"] == "sparse", bool(attrs.get("directed"))
    layout = attrs["fingerprint"], dataset.sizes["vertex"], attrs["chunk_size"], sparse, directed
    chunks = weights.Chunks(location, *layout, root.nodes, root.checksums)
    source: Source = partial(_source, chunks, root.state, attrs["dtype"])
    if sparse and not attrs["n_missing"] and root.checksums is not None and chunks.large:
        source = DivisibleSource(source, partial(_pieces, chunks, root.state, attrs["dtype"]))
    return Graphs(
        source=source,
        covariates=schema.labels(dataset, "graph")[attrs["covariates"]],
        vertices=schema.labels(dataset, "vertex")[attrs["vertex_attributes"]],
        chunk_size=attrs["chunk_size"],
        n_edges=sum(attrs[name] for name in _COUNTS) if sparse else None,
        dtype=attrs["dtype"],
        truth=dataset.drop_vars(list(dataset.coords)).drop_attrs(deep=False),
        attrs=attrs,
        path=location,
        origin=location,
        space=square_space(dataset.sizes["vertex"], directed),
    )


def _check_attributes(attrs: dict[str, Any]) -> None:
    """Format 1 has no digest to vouch for them."""
    least = dict.fromkeys((*_COUNTS, "n_empty_graphs"), 0) | {"chunk_size": 1}
    sound = {name: isinstance(attrs[name], int) and attrs[name] >= least[name] for name in least}
    sound |= {name: isinstance(attrs[name], int | float) for name in ("min_weight", "max_weight")}
    sound["dtype"] = attrs["dtype"] in ("float32", "float64")
    datasets.require_sound(sound)


def _source(chunks: weights.Chunks, state: str, dtype: str, start: int, stop: int) -> Load:
    return partial(_load, chunks.only(start, stop), state, dtype, start, stop)


def _pieces(chunks: weights.Chunks, state: str, dtype: str, start: int, stop: int) -> list[Load]:
    load = partial(_load, chunks.only(start, stop), state, dtype, start, stop)
    return [partial(load, piece) for piece in chunks.pieces(start, stop)]


def _load(
    chunks: weights.Chunks,
    state: str,
    dtype: str,
    start: int,
    stop: int,
    piece: weights.Piece | None = None,
) -> Block:
    """An append may have rewritten a chunk, in which the same graphs are still to be found."""
    try:
        return chunks.read(start, stop, piece)
    except StoreError:
        if not datasets.has_changed(chunks.location, state):
            raise
    graphs = as_of(open_collection(chunks.location), chunks.fingerprint)
    if graphs is None:
        raise StoreError(
            f"{chunks.location} has changed since it was opened. Open it, or run, again."
        )
    if piece:
        return chunks.cut(graphs, start, stop, piece).astype(dtype)
    block = graphs.source(start, stop)()
    return (block.to_sparse() if chunks.sparse else block.to_dense()).astype(dtype)
