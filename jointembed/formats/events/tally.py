"""The graphs of a log: its events, added up a few bins at a time."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from jointembed.formats.events import overlap
from jointembed.formats.events.log import Log
from jointembed.graphs.blocks import SparseBlock
from jointembed.graphs.space import PairSpace


class Tally:
    """`positions` are those of the log's vertices in the `space`. Any at -1 are left out."""

    def __init__(self, log: Log, positions: np.ndarray, space: PairSpace) -> None:
        self._log, self._positions, self._space = log, positions, space
        self.n_copies = 0  # the events that were left out, since an earlier file has them

    def blocks(
        self, first: int, stop: int, stored: SparseBlock | None, start: int
    ) -> Iterator[SparseBlock]:
        """A graph for each bin. The `stored` graphs are added to those from the bin `start` on."""
        drops_copies = self._log.options.overlap == "drop" and overlap.is_possible(self._log)
        for bins, events in self._log.sort.groups(first, stop):
            size = len(events["key"])
            sources, targets = (self._positions.take(events[end]) for end in ("sources", "targets"))
            ones = np.ones(size, np.float32 if size <= 2**24 else float)  # which add up exactly
            ends = self._space.ends_between(sources, targets)
            columns = [events["key"], *ends, events.get("weights", ones)]
            if drops_copies or self._positions.min() < 0:
                kept = (sources >= 0) & (targets >= 0)
                if drops_copies:
                    copies, _, _ = overlap.matches(self._log, events)
                    self.n_copies += len(copies)
                    kept[copies] = False
                columns = [column[kept] for column in columns]
            if stored is not None:
                keys = (
                    np.repeat(np.arange(len(stored)), np.diff(stored.offsets)) + start - bins.start
                )
                earlier = keys, stored.rows, stored.cols, stored.weights.astype(float)
                is_here = (keys >= 0) & (keys < len(bins))
                columns = [np.append(a, b[is_here]) for a, b in zip(columns, earlier, strict=True)]
            yield _summed(columns, len(bins), self._space).only_edges()


def _summed(columns: list[np.ndarray], n_graphs: int, space: PairSpace) -> SparseBlock:
    """From each event's graph, row, column and weight. SciPy adds up all the matrices as one."""
    graphs, rows, cols, weights = columns
    n_rows, n_cols = space.shape
    rows = graphs * n_rows + rows
    if n_graphs * n_rows > 8 * len(rows):  # then the empty rows would cost more than the events
        used, rows = np.unique(rows, return_inverse=True)
    else:
        used = np.arange(n_graphs * n_rows)
    stack = sparse.csr_array((weights, (rows.astype(np.int32), cols)), (len(used), n_cols))
    offsets = stack.indptr[used.searchsorted(np.arange(n_graphs + 1) * n_rows)].astype(np.int64)
    rows = np.repeat((used % n_rows).astype(np.int32), np.diff(stack.indptr))
    return SparseBlock(offsets, rows, stack.indices.astype(np.int32, copy=False), stack.data, space)
