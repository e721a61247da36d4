"""Events in any order, sorted by bin through a scratch file, and added up a few bins at a time."""

from collections.abc import Iterator
from io import BufferedRandom
from itertools import pairwise

import numpy as np
from scipy import sparse

from jointembed.graphs.blocks import SparseBlock
from jointembed.graphs.space import PairSpace

# Larger blocks take fewer reads of the scratch file, and more memory.
_EVENTS_IN_BLOCK = 2**18
_BINS_IN_BLOCK = 2**14


class Tally:
    def __init__(self, scratch: BufferedRandom) -> None:
        self._scratch = scratch
        # For each batch: its bins, the event at which each starts, and where its columns lie.
        self._runs: list[tuple[np.ndarray, np.ndarray, list[int]]] = []
        self._dtypes: list[np.dtype] = []

    def add(self, bins: np.ndarray, *columns: np.ndarray) -> None:
        """The `columns` are sources, targets and perhaps weights."""
        if (bins[1:] < bins[:-1]).any():
            above = bins - bins.min()  # NumPy sorts small integers by radix
            order = above.astype(np.min_scalar_type(above.max())).argsort(kind="stable")
            bins, columns = bins.take(order), tuple(column.take(order) for column in columns)
        starts, places = _run_bounds(bins), []
        for column in columns:
            places.append(self._scratch.tell())
            self._scratch.write(np.ascontiguousarray(column).data)
        self._runs.append((bins[starts[:-1]], starts, places))
        self._dtypes = [column.dtype for column in columns]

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
        self, first: int, stop: int, positions: np.ndarray, space: PairSpace
    ) -> Iterator[SparseBlock]:
        """A graph for each bin, with the vertices at `positions`. Those at -1 are left out."""
        counts = self.counts(first, stop)
        places = np.cumsum(counts) // _EVENTS_IN_BLOCK + np.arange(len(counts)) // _BINS_IN_BLOCK
        for start, end in pairwise((first + _run_bounds(places)).tolist()):
            size = counts[start - first : end - first].sum()
            bins, sources, targets, *weights = self._events(start, end, size)
            sources, targets = positions.take(sources), positions.take(targets)
            rows, cols = space.ends_between(sources, targets)
            ones = np.ones(size, np.float32 if size <= 2**24 else float)  # add exactly
            events = [bins, rows, cols, weights[0] if weights else ones]
            if positions.min() < 0:
                events = [each[(sources >= 0) & (targets >= 0)] for each in events]
            summed = _summed(events, end - start, *space.shape)
            yield SparseBlock(*summed, space).only_edges()

    def _events(self, start: int, stop: int, size: int) -> list[np.ndarray]:
        """Those of some bins: their bin from `start` on, and the columns."""
        columns = [np.empty(size, dtype) for dtype in (np.int64, *self._dtypes)]
        at = 0
        for bins, starts, places in self._runs:
            low, high = bins.searchsorted([start, stop])
            if low == high:
                continue
            part = slice(at, at + starts[high] - starts[low])
            at = part.stop
            sizes = starts[low + 1 : high + 1] - starts[low:high]
            columns[0][part] = np.repeat(bins[low:high] - start, sizes)
            for column, place in zip(columns[1:], places, strict=True):
                self._scratch.seek(place + starts[low] * column.itemsize)
                self._scratch.readinto(column[part].data)
        return columns


def _summed(
    events: list[np.ndarray], m: int, n: int, n_cols: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Offsets, rows, columns and weights. SciPy adds up the `m` matrices of `n` rows, as one."""
    bins, rows, cols, weights = events
    rows = bins * n + rows
    if m * n > 8 * len(rows):  # most rows are empty, and would cost more than the events
        used, rows = np.unique(rows, return_inverse=True)
    else:
        used = np.arange(m * n)
    stack = sparse.csr_array((weights, (rows.astype(np.int32), cols)), (len(used), n_cols))
    offsets = stack.indptr[used.searchsorted(np.arange(m + 1) * n)].astype(np.int64)
    rows = np.repeat((used % n).astype(np.int32), np.diff(stack.indptr))
    return offsets, rows, stack.indices.astype(np.int32, copy=False), stack.data


def _run_bounds(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and where the last one ends."""
    is_bound = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
    return np.flatnonzero(is_bound)
