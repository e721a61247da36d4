"""Sources: how the blocks of a collection are loaded, and how one source is made from another.

A source is called on the driver, with the `start` and `stop` of some graphs. It reads nothing,
and returns a *load*: a function without arguments that gives their block. A load can be sent to
a worker, and run again if that worker dies. Each run gives a new block, which may be changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jointembed.graphs.blocks import Block, concatenate
from jointembed.runner import Load

Source = Callable[[int, int], Load]

# Graphs of a sample that lie this close are loaded together. A larger gap makes fewer reads, and
# decodes more graphs that are not wanted.
_LONGEST_GAP = 16


@dataclass(frozen=True)
class DivisibleSource:
    """A source of sparse graphs, with no missing pair, that can also be loaded in *pieces*.

    A piece is a block of the same graphs with only some of their edges.
    """

    whole: Source
    pieces: Callable[[int, int], list[Load]]

    def __call__(self, start: int, stop: int) -> Load:
        return self.whole(start, stop)


class _Run(NamedTuple):
    """A load of consecutive graphs, and the ascending positions of those wanted from it."""

    load: Load
    positions: np.ndarray


def load_then(load: Load, function: Callable, arguments: Sequence = ()) -> Any:
    """Load a block, and give `function(block, *arguments)`."""
    return function(load(), *arguments)


def mapped(source: Source, function: Callable, by_graph: Sequence[np.ndarray] = ()) -> Source:
    """A source of `function(block, *rows)`, where `rows` are the block's part of `by_graph`."""
    return partial(_mapped_load, source, function, by_graph)


def mapped_edgewise(source: Source, function: Callable[[Block], Block]) -> Source:
    """As `mapped`, for a function that takes each edge on its own, and so can take pieces too."""
    whole = mapped(source, function)
    if isinstance(source, DivisibleSource):
        return DivisibleSource(whole, partial(_mapped_pieces, source, function))
    return whole


def taken(source: Source, chunk_size: int, positions: np.ndarray) -> Source:
    """A source of the graphs at these positions, which may repeat and be in any order."""
    whole = partial(_taken_load, source, chunk_size, positions)
    if isinstance(source, DivisibleSource):
        return DivisibleSource(whole, partial(_taken_pieces, source, chunk_size, positions))
    return whole


def sampled(source: Source, positions: np.ndarray) -> Source:
    """A source of the graphs at a few ascending positions, which skips the long gaps between."""
    return partial(_sampled_load, source, positions)


def _mapped_load(
    source: Source, function: Callable, by_graph: Sequence[np.ndarray], start: int, stop: int
) -> Load:
    rows = [array[start:stop] for array in by_graph]
    return partial(load_then, source(start, stop), function, rows)


def _mapped_pieces(
    source: DivisibleSource, function: Callable, start: int, stop: int
) -> list[Load]:
    return [partial(load_then, load, function) for load in source.pieces(start, stop)]


def _taken_load(
    source: Source, chunk_size: int, positions: np.ndarray, start: int, stop: int
) -> Load:
    """Each chunk is read once, in whatever order its graphs are wanted."""
    wanted, order = np.unique(positions[start:stop], return_inverse=True)
    runs = [_run(source, group) for group in _by_chunk(wanted, chunk_size)]
    return partial(_load_runs, runs, order)


def _taken_pieces(
    source: DivisibleSource, chunk_size: int, positions: np.ndarray, start: int, stop: int
) -> list[Load]:
    wanted = positions[start:stop]
    loads: list[Load] = []
    for group in _by_chunk(np.unique(wanted), chunk_size):
        first, last = int(group[0]), int(group[-1])
        for load in source.pieces(first, last + 1):
            loads.append(partial(_load_from_piece, load, wanted - first))
    return loads


def _sampled_load(source: Source, positions: np.ndarray, start: int, stop: int) -> Load:
    wanted = positions[start:stop]
    groups = np.split(wanted, np.flatnonzero(np.diff(wanted) > _LONGEST_GAP) + 1)
    return partial(_load_runs, [_run(source, group) for group in groups], np.arange(len(wanted)))


def _by_chunk(positions: np.ndarray, chunk_size: int) -> list[np.ndarray]:
    """Ascending positions, in a group for each chunk that has any."""
    return np.split(positions, np.flatnonzero(np.diff(positions // chunk_size)) + 1)


def _run(source: Source, positions: np.ndarray) -> _Run:
    first, last = int(positions[0]), int(positions[-1])
    return _Run(source(first, last + 1), positions - first)


def _load_runs(runs: list[_Run], order: np.ndarray) -> Block:
    """One block of the wanted graphs, in this `order`. Nothing is copied without need."""
    blocks = []
    for load, positions in runs:
        block = load()
        blocks.append(block if len(block) == len(positions) else block.take(positions))
    block = concatenate(blocks)
    return block if np.array_equal(order, np.arange(len(block))) else block.take(order)


def _load_from_piece(load: Load, positions: np.ndarray) -> Block:
    """The piece's graphs at these positions, and an empty graph for each position outside it."""
    piece = load()
    with_empty_graph = replace(piece, offsets=np.append(piece.offsets, piece.offsets[-1]))
    inside = (positions >= 0) & (positions < len(piece))
    return with_empty_graph.take(np.where(inside, positions, len(piece)))
