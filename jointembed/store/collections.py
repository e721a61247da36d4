"""Collections in Zarr. `docs/storage.md` describes the layout."""

import hashlib
import zlib
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
import zarr

from jointembed import schema
from jointembed.errors import InputError, StoreError
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock, concatenate
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.statistics import Counts, count, statistics
from jointembed.reduction import ByGraph
from jointembed.store import datasets
from jointembed.store.atomic import staged

_EDGE_ARRAYS = {"offsets": "boundary", "rows": "edge", "cols": "edge", "weights": "edge"}
_EDGES_IN_CHUNK = 2**22


class _Written(NamedTuple):
    counts: Counts
    checksums: ByGraph  # of each array of each chunk


def open_collection(location: str) -> Graphs:
    dataset = datasets.read_dataset(location, without=("weights",))
    attrs = dataset.attrs
    if attrs["kind"] != "collection":
        raise InputError(f"{location} holds a result ({attrs['kind']}), not graphs.")
    sparse = attrs["storage"] == "sparse"
    n = dataset.sizes["vertex"]
    read = partial(_read_sparse, attrs["chunk_size"]) if sparse else _read_dense
    return Graphs(
        source=partial(partial, read, location, attrs["fingerprint"], n),
        covariates=schema.labels(dataset, "graph")[attrs["covariates"]],
        vertices=schema.labels(dataset, "vertex")[attrs["vertex_attributes"]],
        chunk_size=attrs["chunk_size"],
        n_edges=attrs["n_edges"] + attrs["n_self_loops"] + attrs["n_missing"] if sparse else None,
        dtype=attrs["dtype"],
        truth=dataset.drop_vars(list(dataset.coords)).drop_attrs(deep=False),
        attrs=attrs,
        path=location,
    )


def write_collection(
    graphs: Graphs, location: str, overwrite: bool = True, replacing: Graphs | None = None
) -> Graphs:
    """Store a collection. Its runner loads and writes the blocks, one chunk each.

    `replacing` is the collection that must still be at the location when this takes its place.
    """
    frame = graphs.truth.assign_coords(graph=range(len(graphs)), vertex=range(graphs.n_vertices))
    labelled = graphs.label(frame)
    with staged(location, overwrite) as draft:
        datasets.write_dataset(labelled, draft)
        _create_weights(graphs, draft)
        write = partial(_write_block, draft, graphs.sparse, graphs.dtype, graphs.chunk_size)
        counts, checksums = graphs.passes(keep=False)(write, np.arange(len(graphs)))
        content = checksums.tobytes() + "\0".join(map(str, graphs.vertices.index)).encode()
        attrs = {
            **graphs.attrs,
            **schema.identity("collection"),
            **statistics(graphs, counts),
            "storage": "sparse" if graphs.sparse else "dense",
            "dtype": graphs.dtype,
            "chunk_size": graphs.chunk_size,
            "covariates": _columns(labelled, "graph"),
            "vertex_attributes": _columns(labelled, "vertex"),
            "fingerprint": hashlib.sha256(content).hexdigest()[:32],
        }
        node = zarr.open(datasets.zarr_store(draft), path="edges" if graphs.sparse else "weights")
        node.update_attributes({"fingerprint": attrs["fingerprint"]})
        datasets.seal(draft, attrs)
        present = datasets.checked_attributes(location) if replacing else {}
        if replacing and present["fingerprint"] != replacing.attrs["fingerprint"]:
            raise StoreError(f"{location} was changed meanwhile, so nothing was added. Try again.")
    return open_collection(location)


def _columns(dataset: xr.Dataset, dim: str) -> list[str]:
    coords = dataset.coords.variables
    return [str(name) for name, coord in coords.items() if coord.dims == (dim,) and name != dim]


def _create_weights(graphs: Graphs, location: str) -> None:
    store = datasets.zarr_store(location)
    if graphs.sparse:
        zarr.create_group(store, path="edges")
        return
    pairs = n_pairs(graphs.n_vertices)
    zarr.create_array(
        store,
        name="weights",
        shape=(len(graphs), pairs),
        chunks=(graphs.chunk_size, pairs),
        dtype=graphs.dtype,
        dimension_names=("graph", "pair"),
        compressors=datasets.codecs(),
    )


def _write_block(
    location: str, sparse: bool, dtype: str, chunk_size: int, block: Block, positions: np.ndarray
) -> _Written:
    store, start = datasets.zarr_store(location), int(positions[0])
    arrays = {}
    if sparse:
        edges = block.to_sparse()
        arrays = {name: getattr(edges, name) for name in _EDGE_ARRAYS}
        arrays["weights"] = edges.weights.astype(dtype, copy=False)
        _write_edges(zarr.open_group(store, path=f"edges/{start // chunk_size}"), arrays)
    else:
        arrays["weights"] = block.to_dense().weights.astype(dtype, copy=False)
        stored = zarr.open_array(store, path="weights", mode="r+")
        stored = stored.with_config(datasets.WRITE_EVERY_CHUNK)
        stored[start : start + len(block)] = arrays["weights"]
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays.values()]
    return _Written(count(block), np.array(checksums, "<u4"))


def _write_edges(group: zarr.Group, arrays: dict[str, np.ndarray]) -> None:
    for name, values in arrays.items():
        group.create_array(
            name,
            data=values,
            chunks=(min(max(len(values), 1), _EDGES_IN_CHUNK),),
            dimension_names=(_EDGE_ARRAYS[name],),
            compressors=datasets.codecs(),
            config=datasets.WRITE_EVERY_CHUNK,
            overwrite=True,  # a task runs again when its worker dies
        )


def _check_unchanged(node: zarr.Array | zarr.Group, location: str, fingerprint: str) -> None:
    """Blocks of an old and a new collection must never be mixed."""
    if node.attrs.get("fingerprint", fingerprint) != fingerprint:
        raise StoreError(f"{location} has changed since it was opened. Open it, or run, again.")


def _read_dense(location: str, fingerprint: str, n: int, start: int, stop: int) -> DenseBlock:
    with datasets.reading(location) as store:
        weights = zarr.open_array(store, path="weights", mode="r", zarr_format=3)
        _check_unchanged(weights, location, fingerprint)
        return DenseBlock(np.asarray(weights[start:stop]), n)


def _read_sparse(
    chunk_size: int, location: str, fingerprint: str, n: int, start: int, stop: int
) -> Block:
    blocks = []
    with datasets.reading(location) as store:
        group = zarr.open_group(store, path="edges", mode="r", zarr_format=3)
        _check_unchanged(group, location, fingerprint)
        for chunk in range(start // chunk_size, (stop - 1) // chunk_size + 1):
            offsets, *edges = (
                zarr.open_array(store, path=f"edges/{chunk}/{name}", mode="r", zarr_format=3)
                for name in _EDGE_ARRAYS
            )
            first = chunk * chunk_size
            bounds = np.asarray(offsets[max(start - first, 0) : stop - first + 1])
            rows, cols, weights = (np.asarray(array[bounds[0] : bounds[-1]]) for array in edges)
            blocks.append(SparseBlock(bounds - bounds[0], rows, cols, weights, n))
    return concatenate(blocks)
