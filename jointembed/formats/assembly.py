"""Blocks of a collection, gathered from runs of graphs that each have their own vertex order."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jointembed.formats.parts import MOST_DENSE_VERTICES, Matrices, check_size, has_edges
from jointembed.formats.symmetry import strict_block
from jointembed.graphs.blocks import Block, concatenate, from_records
from jointembed.graphs.pairs import n_pairs
from jointembed.graphs.space import square_space
from jointembed.runner import Load
from jointembed.store.location import filesystem

# Dense blocks are the faster to fit, so they are given up only where that saves much room.
_SPARSE_DENSITY = 0.1
_FEWEST_SPARSE_VERTICES = 100


@dataclass(frozen=True)
class Spooled:
    """Parsed graphs, as `Block.records`, that wait until the collection's vertices are known."""

    place: str | np.ndarray  # a scratch file, or the items themselves
    start: int  # the byte of the file at which item 0 lies
    item: np.dtype
    offsets: np.ndarray  # graph i has the items offsets[i]:offsets[i + 1]
    n_vertices: int
    directed: bool

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def source(self, start: int, stop: int) -> Load:
        place, offsets = self.place, self.offsets[start : stop + 1]
        if not isinstance(place, str):
            place, offsets = place[offsets[0] : offsets[-1]], offsets - offsets[0]
        return replace(self, place=place, offsets=offsets)._load

    def _load(self) -> Block:
        return from_records(
            self._items(), self.offsets, square_space(self.n_vertices, self.directed)
        )

    def _items(self) -> np.ndarray:
        if not isinstance(self.place, str):
            return self.place
        first, last = (self.start + self.item.itemsize * int(at) for at in self.offsets[[0, -1]])
        fs, path = filesystem(self.place)
        return np.frombuffer(
            fs.cat_file(path, start=first, end=last) if last > first else b"", self.item
        )


@contextmanager
def spooling(folder: str | None) -> Iterator[Callable[[Block], Spooled]]:
    """Gives a function that puts a block in a scratch file or, without a folder, keeps it."""
    location = f"{folder}/{uuid.uuid4().hex}"  # a task may run twice, if its worker dies
    with filesystem(location)[0].open(location, "wb") if folder else nullcontext() as file:

        def spool(block: Block) -> Spooled:
            items, offsets = block.records()
            shape = offsets, block.n_vertices, block.directed
            if file is None:
                return Spooled(items, 0, items.dtype, *shape)
            start = file.tell()
            file.write(np.ascontiguousarray(items).view(np.uint8).data)
            return Spooled(location, start, items.dtype, *shape)

        yield spool


@dataclass(frozen=True)
class Run:
    n_graphs: int
    source: Callable[[int, int], Load]
    positions: np.ndarray | None = None  # of its vertices in the collection, if they differ
    # Marks of the vertices that are missing, and not isolated, in a graph where they have no edge.
    expected: np.ndarray | None = None


class Assembly:
    """The `Source` of the runs laid end to end."""

    def __init__(self, runs: Sequence[Run], n_vertices: int, sparse: bool) -> None:
        self.runs, self.n_vertices, self.sparse = runs, n_vertices, sparse
        self.starts = np.cumsum([0, *(run.n_graphs for run in runs)])

    def __call__(self, start: int, stop: int) -> Load:
        first, last = np.searchsorted(self.starts, [start, stop - 1], side="right") - 1
        loads = []
        for at in range(first, last + 1):
            run, offset = self.runs[at], int(self.starts[at])
            load = run.source(max(start - offset, 0), min(stop - offset, run.n_graphs))
            loads.append(partial(_placed, load, self.n_vertices, run.positions, run.expected))
        return partial(_gather, loads, self.sparse)


def is_sparse(storage: str, n_graphs: int, n_vertices: int, n_entries: int, directed: bool) -> bool:
    thin = n_entries < _SPARSE_DENSITY * n_graphs * n_pairs(n_vertices, directed)
    suits = (thin and n_vertices >= _FEWEST_SPARSE_VERTICES) or n_vertices > MOST_DENSE_VERTICES
    sparse = suits if storage == "auto" else storage == "sparse"
    check_size(n_graphs, n_vertices, dense=not sparse)
    return sparse


def _placed(load: Load, n: int, positions: np.ndarray | None, expected: np.ndarray | None) -> Block:
    block = load()
    if positions is not None:
        block = block.renumbered(positions, square_space(n, block.space.directed))
    if expected is None:
        return block
    part = Matrices(block.to_array())
    absent = expected & ~has_edges(part)
    part.values[absent[:, :, None] | absent[:, None, :]] = np.nan
    return strict_block(part, block.directed)


def _gather(loads: Sequence[Load], sparse: bool) -> Block:
    return concatenate([load().to_sparse() if sparse else load().to_dense() for load in loads])
