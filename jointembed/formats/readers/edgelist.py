"""Tables with a row for each edge."""

import io
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import IO

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import text
from jointembed.formats.parts import Edges
from jointembed.formats.readers.edge_columns import Layout
from jointembed.formats.text import Lines

ROW = np.dtype([("graph", "i4"), ("row", "i4"), ("col", "i4"), ("weight", "f8"), ("line", "i8")])

# networkx ends each line with the edge's attributes, as in {'weight': 3.0}.
_ATTRIBUTES = re.compile(r"\{.*\}\s*$")
_WEIGHT = re.compile(r"""['"]weight['"]: *(?:np\.\w+\()?([^,})]+)""")
_ROWS_IN_PART = 2**18
_GRAPHS_IN_PART = 2**14


@dataclass
class EdgeTable:
    """Turns lines into rows of numbers, and remembers the name that each number stands for."""

    layout: Layout
    separator: str
    decimal: str | None
    vertices: dict[str, int] = field(default_factory=dict)
    graphs: dict[str, int] = field(default_factory=dict)

    def rows(self, lines: Lines) -> np.ndarray:
        columns = self.layout.columns
        frame = self._frame(lines)
        rows = np.zeros(len(frame), ROW)
        rows["line"] = lines.numbers[frame.index]
        rows["row"] = self._codes(frame[columns["source"]], "source", lines)
        rows["col"] = self._codes(frame[columns["target"]], "target", lines)
        if "graph" in columns:
            rows["graph"] = self._codes(frame[columns["graph"]], "graph", lines)
        weighted = "weight" in columns
        rows["weight"] = self._weights(frame[columns["weight"]], lines) if weighted else 1
        return rows

    def edges(self, rows: np.ndarray) -> Edges:
        names = list(self.vertices)
        return Edges(
            rows["row"],
            rows["col"],
            rows["weight"],
            len(names),
            "list",
            lines=rows["line"],
            names=names,
            notes=self.layout.notes,
        )

    def _frame(self, lines: Lines) -> pd.DataFrame:
        """The cells, indexed by position in `lines`, with a spare column that must stay empty."""
        width = self.layout.width
        spare = max(width + 1, len(text.split(lines.texts[0], self.separator)))
        try:
            frame = pd.read_csv(
                io.StringIO("\n".join(lines.texts)),
                sep=r"\s+" if self.separator == text.WHITESPACE else self.separator,
                names=range(spare),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
        except pd.errors.ParserError:
            frame = pd.DataFrame()
        cells = frame.to_numpy()
        beyond = set(cells[:, width:].flat)
        if len(frame) != len(lines.texts) or any(cell.strip() for cell in beyond):
            raise self._uneven(lines, range(len(lines.texts)))
        unnamed = np.flatnonzero(cells[:, self.layout.columns["source"]] == "").tolist()
        blank = [at for at in unnamed if not self._cells(lines, at)]
        return frame.drop(blank) if blank else frame

    def _cells(self, lines: Lines, at: int) -> list[str]:
        return text.trimmed(text.split(lines.texts[at], self.separator))

    def _uneven(self, lines: Lines, suspects: Iterable[int]) -> InputError:
        for at in suspects:
            count = len(self._cells(lines, at))
            if count not in (0, self.layout.width) or lines.texts[at].count('"') % 2:
                return InputError(
                    f"On line {lines.numbers[at]}, '{lines.texts[at].strip()[:60]}' has {count} "
                    f"of the table's {self.layout.width} columns. Correct or remove the line."
                )
        return InputError("Its lines end in uneven numbers of separators. Remove those.")

    def _codes(self, column: pd.Series, role: str, lines: Lines) -> np.ndarray:
        known = self.graphs if role == "graph" else self.vertices
        spell = str.strip if role == "graph" else text.plain_name
        positions, cells = pd.factorize(column)
        codes = np.zeros(len(cells), np.int32)
        for position, name in enumerate(map(spell, cells)):
            if name.casefold() in ("", "nan", "n/a", "#n/a"):
                line = lines.numbers[column.index[(positions == position).argmax()]]
                raise InputError(f"On line {line}, the {role} is missing. Correct or remove it.")
            codes[position] = known.setdefault(name, len(known))
        return codes[positions]

    def _weights(self, column: pd.Series, lines: Lines) -> np.ndarray:
        cells, at = column.tolist(), self.layout.columns["weight"]
        blank = column.index[column == ""] if "" in cells else []
        short = [row for row in blank if len(text.split(lines.texts[row], self.separator)) <= at]
        if short:
            raise self._uneven(lines, short)
        decimal = text.weight_mark(cells if "," in "".join(cells) else (), self.decimal)
        if decimal == "comma":
            self.decimal = decimal
        return text.numbers(cells, decimal, lines.numbers[column.index])


def read(table: EdgeTable, batches: Iterable[Lines]) -> Iterator[Edges]:
    yield table.edges(np.concatenate([np.zeros(0, ROW), *map(table.rows, batches)]))


def with_plain_weights(lines: Lines) -> Lines:
    """Lines in which networkx's attributes are replaced by the weight that they give."""
    if not _ATTRIBUTES.search(lines.texts[0]):
        return lines

    def weight(attributes: re.Match) -> str:
        if found := _WEIGHT.search(attributes[0]):
            return found[1]
        if re.search(r": *(np\.|[-\d])", attributes[0]):
            raise InputError(f"The attributes {attributes[0][:60]} have numbers but no 'weight'.")
        return "1"

    return Lines(lines.numbers, [_ATTRIBUTES.sub(weight, line) for line in lines.texts])


def read_multiplex(table: EdgeTable, batches: Iterable[Lines]) -> Iterator[Edges]:
    """One long table of many graphs, whose rows may come in any order.

    Each batch is sorted by graph into a scratch file, which then gives a few graphs at a time.
    """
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
