"""Blocks of a collection, gathered from runs of graphs that each have their own vertex order.

The collection's vertices are known only once every file has been read. Until then, each file's
graphs are *spooled*: kept as raw records in a scratch file, so that no file is parsed twice.
"""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jointembed.formats.limits import MOST_DENSE_VERTICES, check_shape
from jointembed.formats.parts import Matrices
from jointembed.formats.symmetry import strict_block
from jointembed.graphs.blocks import Block, concatenate, from_records
from jointembed.graphs.passes import Source
from jointembed.graphs.space import PairSpace
from jointembed.runner import Load
from jointembed.store.location import accessing, filesystem, parent_of

# Dense blocks are the faster to fit, so they are given up only where that saves much room: below
# this share of edges among the pairs, and from this number of vertices on.
_SPARSE_DENSITY = 0.1
_FEWEST_SPARSE_VERTICES = 100


@dataclass(frozen=True)
class SpooledBlock:
    """A block's `records`, which wait until the collection's vertices are known."""

    place: str | np.ndarray  # a scratch file, or the records themselves
    first_byte: int  # where record 0 lies in the file
    dtype: np.dtype
    offsets: np.ndarray  # graph i has the records offsets[i]:offsets[i + 1]
    space: PairSpace

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def source(self, start: int, stop: int) -> Load:
        offsets = self.offsets[start : stop + 1]
        if isinstance(self.place, str):
            return replace(self, offsets=offsets)._load
        # A task takes along only its own graphs.
        records = self.place[offsets[0] : offsets[-1]]
        return replace(self, place=records, offsets=offsets - offsets[0])._load

    def _load(self) -> Block:
        return from_records(self._records(), self.offsets, self.space)

    def _records(self) -> np.ndarray:
        if not isinstance(self.place, str):
            return self.place
        start = self.first_byte + self.dtype.itemsize * int(self.offsets[0])
        end = self.first_byte + self.dtype.itemsize * int(self.offsets[-1])
        if start == end:
            return np.empty(0, self.dtype)
        fs, path = filesystem(self.place)
        return np.frombuffer(fs.cat_file(path, start=start, end=end), self.dtype)


Spool = Callable[[Block], SpooledBlock]


@contextmanager
def spooling(folder: str | None) -> Iterator[Spool]:
    """Gives a function that puts a block in a scratch file or, without a folder, keeps it."""
    if not folder:
        yield _keep_in_memory
        return
    location = f"{folder}/{uuid.uuid4().hex}"  # a task may run twice, if its worker dies
    fs, _ = filesystem(location)
    # Only our own calls are explained so, since the caller may fill another disk.
    writing = partial(accessing, parent_of(folder), "write in")
    with writing():
        file = fs.open(location, "wb")

    def write(block: Block) -> SpooledBlock:
        records, offsets = block.records()
        first_byte = file.tell()
        with writing():
            file.write(np.ascontiguousarray(records).view(np.uint8).data)
        return SpooledBlock(location, first_byte, records.dtype, offsets, block.space)

    try:
        yield write
    finally:
        with writing():
            file.close()


def _keep_in_memory(block: Block) -> SpooledBlock:
    records, offsets = block.records()
    return SpooledBlock(records, 0, records.dtype, offsets, block.space)


@dataclass(frozen=True)
class GraphRun:
    """Consecutive graphs of a collection that come from one place, in one vertex order."""

    n_graphs: int
    source: Source
    positions: np.ndarray | None = None  # of its vertices in the collection, if they differ
    # A mask of the vertices that are missing, and not isolated, in a graph where they have no edge.
    missing_if_empty: np.ndarray | None = None


class Assembly:
    """The `Source` of the runs laid end to end."""

    def __init__(self, runs: Sequence[GraphRun], space: PairSpace, sparse: bool) -> None:
        self.runs = runs
        self.space = space
        self.sparse = sparse
        self.run_starts = np.cumsum([0, *(run.n_graphs for run in runs)])

    def __call__(self, start: int, stop: int) -> Load:
        first, last = np.searchsorted(self.run_starts, [start, stop - 1], side="right") - 1
        loads = []
        for index in range(first, last + 1):
            run = self.runs[index]
            offset = int(self.run_starts[index])
            load = run.source(max(start - offset, 0), min(stop - offset, run.n_graphs))
            loads.append(partial(_load_into, self.space, load, run.positions, run.missing_if_empty))
        return partial(_gather, loads, self.sparse)


def choose_sparse(storage: str, n_graphs: int, space: PairSpace, n_weights: int) -> bool:
    """Whether to store only the `n_weights` that are not 0. Too large a collection is refused."""
    if storage != "auto":
        sparse = storage == "sparse"
    elif space.square_size > MOST_DENSE_VERTICES:
        sparse = True
    else:
        is_thin = n_weights < _SPARSE_DENSITY * n_graphs * space.n_pairs()
        sparse = is_thin and space.square_size >= _FEWEST_SPARSE_VERTICES
    check_shape(n_graphs, space.shape, dense=not sparse)
    return sparse


def fits_float32(weights: np.ndarray) -> bool:
    """Whether float32 holds each weight exactly."""
    with np.errstate(over="ignore"):
        narrow = weights.astype(np.float32, copy=False)
    return narrow is weights or np.array_equal(narrow, weights, equal_nan=True)


def _load_into(
    space: PairSpace, load: Load, positions: np.ndarray | None, missing_if_empty: np.ndarray | None
) -> Block:
    """Some graphs of a `GraphRun`, on the collection's vertices."""
    block = load()
    if positions is not None:
        block = block.renumbered(positions, space)
    if missing_if_empty is None:
        return block
    matrices = Matrices(block.to_array(), n_left=space.shape[0] if space.bipartite else None)
    missing = missing_if_empty & ~matrices.connected_vertices()  # (graph, vertex)
    rows, cols = missing[:, space.row_vertices], missing[:, space.col_vertices]
    matrices.values[rows[:, :, None] | cols[:, None, :]] = np.nan
    return strict_block(matrices, space.directed)


def _gather(loads: Sequence[Load], sparse: bool) -> Block:
    return concatenate([load().to_sparse() if sparse else load().to_dense() for load in loads])
