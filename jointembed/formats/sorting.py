"""Rows that come in any order, sorted by a whole number through a scratch file."""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

# Larger groups take fewer reads of the scratch file, and more memory.
_ROWS_IN_GROUP = 2**18
_KEYS_IN_GROUP = 2**14


class _Run(NamedTuple):
    """One batch of rows, sorted."""

    keys: np.ndarray  # each once
    starts: np.ndarray  # the row at which each key starts, and then the number of rows
    first_bytes: dict[str, int]  # of each column in the scratch file


class DiskSort:
    """The key is a graph's position, or a bin of time. Rows of one key keep their order."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryFile()  # noqa: SIM115
        self._runs: list[_Run] = []
        self._dtypes: dict[str, np.dtype] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.close()

    def add(self, keys: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        """Every batch has the same columns, of the same types."""
        if (keys[1:] < keys[:-1]).any():
            above = keys - keys.min()  # NumPy sorts small integers by radix
            order = above.astype(np.min_scalar_type(above.max())).argsort(kind="stable")
            keys = keys.take(order)
            columns = {name: column.take(order) for name, column in columns.items()}
        first_bytes = {}
        for name, column in columns.items():
            first_bytes[name], self._dtypes[name] = self._scratch.tell(), column.dtype
            self._scratch.write(np.ascontiguousarray(column).data)
        starts = _run_bounds(keys)
        self._runs.append(_Run(keys[starts[:-1]], starts, first_bytes))

    def counts(self, first: int, stop: int) -> np.ndarray:
        """(key,): the rows that have each. The range must hold all keys."""
        counts = np.zeros(stop - first, np.int64)
        for run in self._runs:
            counts[run.keys - first] += np.diff(run.starts)
        return counts

    def median(self) -> int:
        """The key of the middle row."""
        keys = np.concatenate([run.keys for run in self._runs])
        counts = np.concatenate([np.diff(run.starts) for run in self._runs])
        return int(np.quantile(keys, 0.5, weights=counts, method="inverted_cdf"))

    def groups(self, first: int, stop: int) -> Iterator[tuple[range, dict[str, np.ndarray]]]:
        """A few keys at a time, and their rows. The column "key" counts from the first of those."""
        counts = self.counts(first, stop)
        group = np.cumsum(counts) // _ROWS_IN_GROUP + np.arange(len(counts)) // _KEYS_IN_GROUP
        for start, end in pairwise(_run_bounds(group).tolist()):
            keys = range(first + start, first + end)
            yield keys, self._rows(keys, counts[start:end].sum())

    def _rows(self, keys: range, size: int) -> dict[str, np.ndarray]:
        columns = {name: np.empty(size, dtype) for name, dtype in self._dtypes.items()}
        columns["key"] = np.empty(size, np.int64)
        part = slice(0, 0)
        for run in self._runs:
            low, high = run.keys.searchsorted([keys.start, keys.stop])
            if low == high:
                continue
            starts = run.starts[low : high + 1]
            part = slice(part.stop, part.stop + starts[-1] - starts[0])
            columns["key"][part] = np.repeat(run.keys[low:high] - keys.start, np.diff(starts))
            for name, first_byte in run.first_bytes.items():
                self._scratch.seek(first_byte + starts[0] * columns[name].itemsize)
                self._scratch.readinto(columns[name][part].data)
        return columns


def _run_bounds(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and where the last one ends."""
    is_bound = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
    return np.flatnonzero(is_bound)
