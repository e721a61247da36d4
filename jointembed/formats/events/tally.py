"""Events in any order, sorted by bin through a scratch file, and added up a few bins at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import numpy as np

from jointembed.graphs.blocks import SparseBlock

_EVENTS_IN_BLOCK = 2**18
_BINS_IN_BLOCK = 2**14  # with 10 million vertices, a key still fits in 64 bits


class Tally:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        # For each batch: its bins, the event at which each starts, and where its columns lie.
        self._runs: list[tuple[np.ndarray, np.ndarray, list[tuple[int, np.dtype]]]] = []

    def add(self, bins: np.ndarray, *columns: np.ndarray) -> None:
        """The `columns` are sources, targets and perhaps weights."""
        if (bins[1:] < bins[:-1]).any():
            above = bins - bins.min()  # NumPy sorts small integers by radix
            order = above.astype(np.min_scalar_type(above.max())).argsort(kind="stable")
            bins, columns = bins.take(order), tuple(column.take(order) for column in columns)
        starts, places = _run_bounds(bins), []
        for column in columns:
            places.append((self._scratch.tell(), column.dtype))
            self._scratch.write(np.ascontiguousarray(column).data)
        self._runs.append((bins[starts[:-1]], starts, places))

    def counts(self, first: int, stop: int) -> np.ndarray:
        """(bin,): the events in each."""
        counts = np.zeros(stop - first, np.int64)
        for bins, starts, _ in self._runs:
            counts[bins - first] += np.diff(starts)
        return counts

    def middle(self) -> int:
        """The bin of the median event."""
        bins = np.concatenate([run[0] for run in self._runs])
        counts = np.concatenate([np.diff(run[1]) for run in self._runs])
        return int(np.quantile(bins, 0.5, weights=counts, method="inverted_cdf"))

    def blocks(
        self, first: int, stop: int, positions: np.ndarray, n: int, directed: bool
    ) -> Iterator[SparseBlock]:
        """A graph for each bin, with the vertices at `positions`. Those at -1 are left out."""
        counts = self.counts(first, stop)
        places = np.cumsum(counts) // _EVENTS_IN_BLOCK + np.arange(len(counts)) // _BINS_IN_BLOCK
        bits = n.bit_length()
        for start, end in pairwise((first + _run_bounds(places)).tolist()):
            keys, weights = [np.zeros(0, np.int64)], [np.zeros(0)]
            for owners, sources, targets, *given in self._events(start, end):
                rows, cols = positions.take(sources), positions.take(targets)
                lower = np.minimum(rows, cols)
                if not directed:
                    rows, cols = lower, np.maximum(rows, cols)
                kept = slice(None) if lower.min() >= 0 else lower >= 0
                keys.append(((owners << bits | rows) << bits | cols)[kept])
                if self._weighted:
                    weights.append(given[0][kept])
            joined = np.concatenate(keys), np.concatenate(weights) if self._weighted else None
            del keys, weights
            yield _summed(*joined, end - start, n, directed)

    @property
    def _weighted(self) -> bool:
        return len(self._runs[0][2]) > 2

    def _events(self, start: int, stop: int) -> Iterator[list[np.ndarray]]:
        """From each batch, the events of some bins: their bin from `start` on, and the columns."""
        for bins, starts, places in self._runs:
            low, high = np.searchsorted(bins, [start, stop])
            if low == high:
                continue
            columns = [np.repeat(bins[low:high] - start, np.diff(starts[low : high + 1]))]
            for place, dtype in places:
                self._scratch.seek(place + starts[low] * dtype.itemsize)
                content = self._scratch.read(len(columns[0]) * dtype.itemsize)
                columns.append(np.frombuffer(content, dtype))
            yield columns


def _summed(
    keys: np.ndarray, weights: np.ndarray | None, m: int, n: int, directed: bool
) -> SparseBlock:
    if weights is None:
        keys.sort()
        bounds = _run_bounds(keys)
        sums = np.diff(bounds).astype(np.float32 if len(keys) <= 2**24 else float)  # exactly
    else:
        order = keys.argsort()
        keys = keys[order]
        bounds = _run_bounds(keys)
        sums = np.add.reduceat(weights[order], bounds[:-1])
    keys, bits = keys[bounds[:-1]], n.bit_length()
    offsets = np.searchsorted(keys, np.arange(m + 1) << 2 * bits)
    rows, cols = ((each & 2**bits - 1).astype(np.int32) for each in (keys >> bits, keys))
    return SparseBlock(offsets, rows, cols, sums, n, directed).only_edges()


def _run_bounds(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and where the last one ends."""
    marks = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=marks[1:-1])
    return np.flatnonzero(marks)
