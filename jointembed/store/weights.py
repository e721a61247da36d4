"""The chunks that hold a collection's graphs: the array `weights`, or the groups in `edges`.

A *chunk of graphs* is `chunk_size` whole graphs. If they are dense it is one Zarr chunk of
`weights`. If they are sparse it is the group `edges/<number>`, whose four arrays have Zarr chunks
of their own, of `_EDGES_IN_CHUNK` edges. A `Piece` is one of those.
"""

import hashlib
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import zarr
from zarr.abc.store import Store as ZarrStore

from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock, concatenate
from jointembed.graphs.sources import Source
from jointembed.graphs.space import PairSpace
from jointembed.graphs.statistics import Counts, count
from jointembed.reduction import ByGraph
from jointembed.runner import Load
from jointembed.store import datasets
from jointembed.store.damage import reporting_damage
from jointembed.store.location import read_bytes
from jointembed.store.root import ROOT, Checksums, Metadata, Root

# The arrays of a sparse chunk, and the dimension of each.
_EDGE_ARRAYS = {"offsets": "boundary", "rows": "edge", "cols": "edge", "weights": "edge"}
# More edges in a Zarr chunk make fewer files, and larger pieces for a worker to hold. Reading
# relies on it, so it is part of the format.
_EDGES_IN_CHUNK = 2**22


class Written(NamedTuple):
    """What a pass that writes blocks has learnt of them."""

    counts: Counts
    checksums: ByGraph  # of the values in each array of each chunk


class Piece(NamedTuple):
    """Some of the edges of one chunk of graphs, by their positions in it."""

    chunk: int
    start: int
    stop: int


# Writing


def write(graphs: Graphs, location: str, first: int = 0, n_old: int = 0) -> Written:
    """Write the chunks from the one that begins with graph `first`.

    An append rewrites a chunk that was not full. The first `n_old` graphs have been measured
    before, and so are left out of what is returned.
    """
    store = datasets.zarr_store(location)
    if graphs.sparse:
        zarr.create_group(store, path="edges", zarr_format=3)
    else:
        zarr.create_array(
            store,
            name="weights",
            shape=(len(graphs), graphs.space.n_pairs()),
            chunks=(graphs.chunk_size, graphs.space.n_pairs()),
            dtype=graphs.dtype,
            dimension_names=("graph", "pair"),
            compressors=datasets.codecs(),
            zarr_format=3,
        )
    positions = np.arange(first, len(graphs))
    to_write = replace(
        graphs,
        source=partial(_shifted, graphs.source, first),
        covariates=graphs.covariates.iloc[first:],
        n_edges=edges_in_share(graphs, len(positions)),
    )
    write_block = partial(_write_block, location, graphs.sparse, graphs.dtype, graphs.chunk_size)
    return to_write.passes(keep=False)(write_block, positions, positions >= n_old)


def edges_in_share(graphs: Graphs, n_graphs: int) -> int | None:
    """About how many edges so many of the graphs have; None if they are dense."""
    if not graphs.n_edges:
        return graphs.n_edges
    return graphs.n_edges * n_graphs // len(graphs)


def measure(sparse: bool, dtype: str, block: Block) -> Written:
    """A pass: what writing the block would tell."""
    return _measured(block, _stored_arrays(sparse, dtype, block))


def fingerprint(graphs: Graphs, written: Written, before: str = "") -> str:
    """A digest of the weights and the vertices' names. An append extends the one `before`."""
    names = "\0".join(map(str, graphs.vertices.index))
    if not graphs.space.symmetric:  # the same sparse edges may be of any kind
        names += f"\1{graphs.space.kind}"
    return hashlib.sha256(written.checksums.tobytes() + (names + before).encode()).hexdigest()[:32]


def record_fingerprint(location: str, sparse: bool, fingerprint: str) -> None:
    """By this, a reader that has no manifest tells that the collection has been replaced."""
    node = zarr.open(datasets.zarr_store(location), path=_node_name(sparse), zarr_format=3)
    node.update_attributes({"fingerprint": fingerprint})


def is_before(path: str, chunk: int) -> bool:
    """Whether a node or file belongs to one of the chunks of graphs before this one."""
    match path.split("/"):
        case ["edges", number, *_] | ["weights", "c", number, *_]:
            return number.isdigit() and int(number) < chunk
    return False


def _shifted(source: Source, first: int, start: int, stop: int) -> Load:
    return source(first + start, first + stop)


def _node_name(sparse: bool) -> str:
    return "edges" if sparse else "weights"


def _stored_arrays(sparse: bool, dtype: str, block: Block) -> dict[str, np.ndarray]:
    if not sparse:
        return {"weights": block.to_dense().weights.astype(dtype, copy=False)}
    edges = block.to_sparse()
    return {
        "offsets": edges.offsets,
        "rows": edges.rows,
        "cols": edges.cols,
        "weights": edges.weights.astype(dtype, copy=False),
    }


def _measured(block: Block, arrays: dict[str, np.ndarray]) -> Written:
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays.values()]
    return Written(count(block), np.array(checksums, "<u4"))


def _write_block(
    location: str,
    sparse: bool,
    dtype: str,
    chunk_size: int,
    block: Block,
    positions: np.ndarray,
    is_new: np.ndarray,
) -> Written:
    """A pass: write one chunk of graphs, which has these `positions` in the collection."""
    store = datasets.zarr_store(location)
    start = int(positions[0])
    arrays = _stored_arrays(sparse, dtype, block)
    if sparse:
        group = zarr.open_group(store, path=f"edges/{start // chunk_size}", zarr_format=3)
        _write_edges(group, arrays)
    else:
        stored = zarr.open_array(store, path="weights", mode="r+", zarr_format=3)
        stored = stored.with_config(datasets.WRITE_EVERY_CHUNK)
        stored[start : start + len(block)] = arrays["weights"]
    if is_new.all():
        return _measured(block, arrays)
    return measure(sparse, dtype, block.take(np.flatnonzero(is_new)))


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


# Reading


@dataclass(frozen=True)
class Chunks:
    """A collection's chunks, as its root described them. `start` and `stop` count graphs."""

    location: str
    fingerprint: str
    space: PairSpace
    chunk_size: int
    sparse: bool
    nodes: Mapping[str, Metadata]
    checksums: Checksums

    def only(self, start: int, stop: int) -> Self:
        """With no more metadata than these graphs need, to be sent to a worker."""
        numbers = self._chunk_numbers(start, stop)
        if self.sparse:
            arrays = [f"edges/{number}/{name}" for number in numbers for name in _EDGE_ARRAYS]
        else:
            arrays = ["weights"]
        nodes = {array: self.nodes[array] for array in arrays if array in self.nodes}
        if self.checksums is None:
            return replace(self, nodes=nodes)
        if self.sparse:
            files = [f"{array}/c/{k}" for array in arrays for k in range(self._n_files(array))]
        else:
            files = [f"weights/c/{number}/0" for number in numbers]
        return replace(self, nodes=nodes, checksums={file: self.checksums[file] for file in files})

    @property
    def has_large_blocks(self) -> bool:
        """Whether some block has more edges than a default one, and is best read in pieces."""
        return any(self._n_files(path) > 2 for path in self.nodes if path.endswith("/rows"))

    def pieces(self, start: int, stop: int) -> list[Piece]:
        """One for each Zarr chunk of edges that these graphs may have a part in."""
        pieces = []
        for number in self._chunk_numbers(start, stop):
            n_pieces = max(1, self._n_files(f"edges/{number}/rows"))  # one, if there is no edge
            for k in range(n_pieces):
                pieces.append(Piece(number, k * _EDGES_IN_CHUNK, (k + 1) * _EDGES_IN_CHUNK))
        return pieces

    def read(self, start: int, stop: int, piece: Piece | None = None) -> Block:
        """The block of these graphs: whole, or with only the edges of one `piece`."""
        with reporting_damage(self.location):
            store = datasets.checked_store(self.location, self.nodes, self.checksums)
            if self.sparse:
                numbers = self._chunk_numbers(start, stop)
                parts = [self._read_edges(store, number, start, stop, piece) for number in numbers]
                block = concatenate(parts)
            else:
                block = DenseBlock(_read_slice(store, "weights", start, stop), self.space)
            if self.checksums is None:
                self._check_without_manifest(block, stop - start)
            return block

    def piece_from(self, graphs: Graphs, start: int, stop: int, piece: Piece) -> Block:
        """What `read` gave for the piece, from the same `graphs` as they are stored now."""
        first = start - start % self.chunk_size  # a piece counts edges from its chunk's beginning
        block = graphs.source(first, stop)().to_sparse()
        chunk_start = piece.chunk * self.chunk_size - first
        offsets = block.offsets[chunk_start : chunk_start + self.chunk_size + 1]
        mask = np.zeros(len(block.weights), bool)
        mask_of_chunk = mask[offsets[0] : offsets[-1]]
        mask_of_chunk[piece.start : piece.stop] = True
        return block.only(mask).take(np.arange(start, stop) - first)

    def _chunk_numbers(self, start: int, stop: int) -> range:
        return range(start // self.chunk_size, (stop - 1) // self.chunk_size + 1)

    def _n_files(self, array: str) -> int:
        """How many Zarr chunks an array of edges has."""
        return math.ceil(self.nodes[array]["shape"][0] / _EDGES_IN_CHUNK)

    def _read_edges(
        self, store: ZarrStore, number: int, start: int, stop: int, piece: Piece | None
    ) -> Block:
        """Those of the graphs that are in the chunk of this `number`."""
        group = f"edges/{number}"
        first = number * self.chunk_size
        offsets = _read_slice(store, f"{group}/offsets", max(start - first, 0), stop - first + 1)
        if piece and piece.chunk == number:
            offsets = offsets.clip(piece.start, piece.stop)
        elif piece:
            offsets = np.zeros_like(offsets)
        rows = _read_slice(store, f"{group}/rows", offsets[0], offsets[-1])
        cols = _read_slice(store, f"{group}/cols", offsets[0], offsets[-1])
        weights = _read_slice(store, f"{group}/weights", offsets[0], offsets[-1])
        return SparseBlock(offsets - offsets[0], rows, cols, weights, self.space)

    def _check_without_manifest(self, block: Block, n_graphs: int) -> None:
        """Blocks of two collections must not be mixed, and compiled loops check no bounds."""
        node = Root(read_bytes(f"{self.location}/{_node_name(self.sparse)}/{ROOT}"))
        if node.attrs.get("fingerprint", self.fingerprint) != self.fingerprint:
            raise ValueError("its graphs are those of another collection")
        if not _is_within_bounds(block) or len(block) != n_graphs:
            raise ValueError("its graphs do not have the size that it records")


def _read_slice(store: ZarrStore, path: str, start: int, stop: int) -> np.ndarray:
    return np.asarray(zarr.open_array(store, path=path, mode="r", zarr_format=3)[start:stop])


def _is_within_bounds(block: Block) -> bool:
    if not isinstance(block, SparseBlock):
        return block.weights.shape[1:] == (block.space.n_pairs(),)
    for ends, size in zip((block.rows, block.cols), block.space.shape, strict=True):
        if ends.min(initial=0) < 0 or ends.max(initial=0) >= size:
            return False
    lengths_agree = len(block.rows) == len(block.cols) == len(block.weights) == block.offsets[-1]
    return bool(lengths_agree and (np.diff(block.offsets) >= 0).all())
