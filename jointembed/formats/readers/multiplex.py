"""One long table of many graphs, whose rows may come in any order."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import IO

import numpy as np

from jointembed.formats.parts import Edges
from jointembed.formats.readers.edgelist import ROW, EdgeTable
from jointembed.formats.text import Lines

_ROWS_IN_PART = 2**18
_GRAPHS_IN_PART = 2**14


def read(table: EdgeTable, batches: Iterable[Lines]) -> Iterator[Edges]:
    """Sort each batch by graph into a scratch file, then gather a few graphs at a time."""
    with tempfile.TemporaryFile() as scratch:
        runs = []  # for each batch: its graphs, and the row of the file at which each starts
        written = 0
        for rows in map(table.rows, batches):
            rows = rows[np.argsort(rows["graph"], kind="stable")]
            graphs, starts = np.unique(rows["graph"], return_index=True)
            runs.append((graphs, written + np.append(starts, len(rows))))
            scratch.write(rows.tobytes())
            written += len(rows)
        ids = list(table.graphs)
        whole = table.edges(np.zeros(0, ROW))
        for start, stop in _spans(runs, len(ids)):
            bounds = (starts[np.searchsorted(graphs, [start, stop])] for graphs, starts in runs)
            rows = np.concatenate([_rows_between(scratch, *pair) for pair in bounds])
            yield replace(
                whole,
                rows=rows["row"],
                cols=rows["col"],
                weights=rows["weight"],
                lines=rows["line"],
                owners=rows["graph"] - start,
                n_graphs=stop - start,
                ids=ids[start:stop],
            )


def _spans(runs: list[tuple[np.ndarray, np.ndarray]], n_graphs: int) -> Iterator[tuple[int, int]]:
    counts = np.zeros(n_graphs, np.int64)
    for graphs, starts in runs:
        counts[graphs] += np.diff(starts)
    parts = np.cumsum(counts) // _ROWS_IN_PART + np.arange(n_graphs) // _GRAPHS_IN_PART
    return pairwise([*np.unique(parts, return_index=True)[1].tolist(), n_graphs])


def _rows_between(scratch: IO[bytes], start: int, stop: int) -> np.ndarray:
    scratch.seek(start * ROW.itemsize)
    return np.frombuffer(scratch.read((stop - start) * ROW.itemsize), ROW)
