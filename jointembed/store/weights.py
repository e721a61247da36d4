"""The chunks that hold a collection's graphs: the array `weights`, or the groups in `edges`."""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import zarr

from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block, DenseBlock, SparseBlock, concatenate
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.sources import Source
from jointembed.graphs.space import square_space
from jointembed.graphs.statistics import Counts, count
from jointembed.reduction import ByGraph
from jointembed.runner import Load
from jointembed.store import datasets
from jointembed.store.location import read_bytes
from jointembed.store.root import ROOT, Checksums, Metadata, Root

_EDGE_ARRAYS = {"offsets": "boundary", "rows": "edge", "cols": "edge", "weights": "edge"}
_EDGES_IN_CHUNK = 2**22


class Written(NamedTuple):
    counts: Counts
    checksums: ByGraph  # of the values in each array of each chunk


class Piece(NamedTuple):
    """Some of the edges of one chunk of graphs, by their positions in it."""

    chunk: int
    start: int
    stop: int


def write(graphs: Graphs, location: str, first: int = 0, n_old: int = 0) -> Written:
    """Write the chunks from that of graph `first` on, and measure all but the `n_old` graphs."""
    store, pairs = datasets.zarr_store(location), n_pairs(graphs.n_vertices, graphs.directed)
    if graphs.sparse:
        zarr.create_group(store, path="edges")
    else:
        zarr.create_array(
            store,
            name="weights",
            shape=(len(graphs), pairs),
            chunks=(graphs.chunk_size, pairs),
            dtype=graphs.dtype,
            dimension_names=("graph", "pair"),
            compressors=datasets.codecs(),
        )
    positions = np.arange(first, len(graphs))
    task = partial(_write_block, location, graphs.sparse, graphs.dtype, graphs.chunk_size)
    rest = replace(
        graphs,
        source=partial(_shifted, graphs.source, first),
        covariates=graphs.covariates.iloc[first:],
        n_edges=graphs.n_edges and graphs.n_edges * len(positions) // len(graphs),
    )
    return rest.passes(keep=False)(task, positions, positions >= n_old)


def fingerprint(graphs: Graphs, written: Written, before: str = "") -> str:
    """A digest of the weights and the vertices' names. An append extends the one `before`."""
    names = "\0".join(map(str, graphs.vertices.index))
    names += "\1directed" * graphs.directed  # the same sparse edges may be of either kind
    return hashlib.sha256(written.checksums.tobytes() + (names + before).encode()).hexdigest()[:32]


def mark(location: str, sparse: bool, fingerprint: str) -> None:
    """By this, a reader that has no manifest tells that the collection has been replaced."""
    node = zarr.open(datasets.zarr_store(location), path=_node(sparse), zarr_format=3)
    node.update_attributes({"fingerprint": fingerprint})


def measure(sparse: bool, dtype: str, block: Block) -> Written:
    """A pass: what writing the block would tell."""
    return _measured(block, _arrays(sparse, dtype, block))


@dataclass(frozen=True)
class Chunks:
    """A collection's chunks, as its root described them."""

    location: str
    fingerprint: str
    n_vertices: int
    chunk_size: int
    sparse: bool
    directed: bool
    nodes: Mapping[str, Metadata]
    checksums: Checksums

    def only(self, start: int, stop: int) -> Self:
        """With no more than these graphs need, to be sent to a worker."""
        numbers = self._numbers(start, stop)
        if self.sparse:
            paths = [f"edges/{number}/{name}" for number in numbers for name in _EDGE_ARRAYS]
        else:
            paths = ["weights"]
        nodes = {path: self.nodes[path] for path in paths if path in self.nodes}
        if self.checksums is None:
            return replace(self, nodes=nodes)
        if self.sparse:
            starts = {path: range(0, nodes[path]["shape"][0], _EDGES_IN_CHUNK) for path in paths}
            chunks = [f"{path}/c/{k}" for path in paths for k in range(len(starts[path]))]
        else:
            chunks = [f"weights/c/{number}/0" for number in numbers]
        return replace(self, nodes=nodes, checksums={path: self.checksums[path] for path in chunks})

    @property
    def large(self) -> bool:
        """Whether some block has more edges than a default one, and is best read in pieces."""
        shapes = (node["shape"] for path, node in self.nodes.items() if path.endswith("/rows"))
        return any(edges > 2 * _EDGES_IN_CHUNK for (edges,) in shapes)

    def pieces(self, start: int, stop: int) -> list[Piece]:
        """One for each stored chunk of edges that these graphs may have a part in."""
        return [
            Piece(number, first, first + _EDGES_IN_CHUNK)
            for number in self._numbers(start, stop)
            for first in range(
                0, self.nodes[f"edges/{number}/rows"]["shape"][0] or 1, _EDGES_IN_CHUNK
            )
        ]

    def read(self, start: int, stop: int, piece: Piece | None = None) -> Block:
        with datasets.reading(self.location):
            store = datasets.checked_store(self.location, self.nodes, self.checksums)
            array = partial(zarr.open_array, store, mode="r", zarr_format=3)
            if self.sparse:
                block = concatenate([*self._sparse_blocks(array, start, stop, piece)])
            else:
                table = np.asarray(array(path="weights")[start:stop])
                block = DenseBlock(table, square_space(self.n_vertices, self.directed))
            if self.checksums is None:
                self._check_without_manifest(block, stop - start)
            return block

    def cut(self, graphs: Graphs, start: int, stop: int, piece: Piece) -> Block:
        """What `read` gave for the piece, from the same graphs as they are stored now."""
        first = start - start % self.chunk_size
        block = graphs.source(first, stop)().to_sparse()
        own = block.offsets[piece.chunk * self.chunk_size - first :][: self.chunk_size + 1]
        marks = np.zeros(len(block.weights), bool)
        marks[own[0] : own[-1]][piece.start : piece.stop] = True
        return block.only(marks).take(np.arange(start, stop) - first)

    def _numbers(self, start: int, stop: int) -> range:
        return range(start // self.chunk_size, (stop - 1) // self.chunk_size + 1)

    def _sparse_blocks(
        self, array: partial, start: int, stop: int, piece: Piece | None
    ) -> list[Block]:
        blocks: list[Block] = []
        for number in self._numbers(start, stop):
            offsets, *edges = (array(path=f"edges/{number}/{name}") for name in _EDGE_ARRAYS)
            first = number * self.chunk_size
            bounds = np.asarray(offsets[max(start - first, 0) : stop - first + 1])
            if piece:
                bounds = bounds.clip(piece.start, piece.stop) * (number == piece.chunk)
            rows, cols, weights = (np.asarray(each[bounds[0] : bounds[-1]]) for each in edges)
            space = square_space(self.n_vertices, self.directed)
            blocks.append(SparseBlock(bounds - bounds[0], rows, cols, weights, space))
        return blocks

    def _check_without_manifest(self, block: Block, size: int) -> None:
        """Blocks of two collections must not be mixed, and compiled loops check no bounds."""
        node = Root(read_bytes(f"{self.location}/{_node(self.sparse)}/{ROOT}"))
        if node.attrs.get("fingerprint", self.fingerprint) != self.fingerprint:
            raise ValueError("its graphs are those of another collection")
        if isinstance(block, SparseBlock):
            ends = block.rows, block.cols
            fits = all(0 <= x.min(initial=0) <= x.max(initial=0) < self.n_vertices for x in ends)
            fits &= {len(x) for x in (*ends, block.weights)} == {block.offsets[-1]}
            fits &= bool((np.diff(block.offsets) >= 0).all())
        else:
            fits = block.weights.shape[1:] == (n_pairs(self.n_vertices, self.directed),)
        if not fits or len(block) != size:
            raise ValueError("its graphs do not have the size that it records")


def is_before(path: str, chunk: int) -> bool:
    """Whether a node or file belongs to one of the chunks of graphs before this one."""
    top, *rest = path.split("/")
    number = {"edges": rest[:1], "weights": rest[1:2]}.get(top)
    return bool(number and number[0].isdigit() and int(number[0]) < chunk)


def _shifted(source: Source, first: int, start: int, stop: int) -> Load:
    return source(first + start, first + stop)


def _node(sparse: bool) -> str:
    return "edges" if sparse else "weights"


def _arrays(sparse: bool, dtype: str, block: Block) -> dict[str, np.ndarray]:
    stored = block.to_sparse() if sparse else block.to_dense()
    arrays = {name: getattr(stored, name) for name in (_EDGE_ARRAYS if sparse else ())}
    return arrays | {"weights": stored.weights.astype(dtype, copy=False)}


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
    new: np.ndarray,
) -> Written:
    store, start = datasets.zarr_store(location), int(positions[0])
    arrays = _arrays(sparse, dtype, block)
    if sparse:
        _write_edges(zarr.open_group(store, path=f"edges/{start // chunk_size}"), arrays)
    else:
        stored = zarr.open_array(store, path="weights", mode="r+")
        stored = stored.with_config(datasets.WRITE_EVERY_CHUNK)
        stored[start : start + len(block)] = arrays["weights"]
    if new.all():
        return _measured(block, arrays)
    return measure(sparse, dtype, block.take(np.flatnonzero(new)))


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
