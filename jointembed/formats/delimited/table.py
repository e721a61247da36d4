"""An open table: its first lines to look at, and then all its rows or columns."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import limits, text, unread
from jointembed.formats.delimited import dialect
from jointembed.formats.delimited.conversion import CONVERTERS
from jointembed.formats.delimited.dialect import SAMPLE_LINES, SPACE, Dialect
from jointembed.formats.delimited.header import Rows
from jointembed.formats.delimited.lines import INNER_BREAK, Line, Stretch, only_marks, stretches
from jointembed.formats.settings import ImportOptions

ROWS_CHECKED = 1000  # for what a column holds; more are surer, and slower for many small files

_LONGEST_ROW = 30 * limits.MOST_DENSE_VERTICES  # in characters, of the largest matrix
_LONGEST_SAMPLE = 4000  # so many characters of a line show what kind it is


@dataclass
class Description:
    """All that is decided about a table of graphs before it is parsed, besides its dialect."""

    layout: str  # "edges", "events", "matrix", "lower triangle", "rectangle", "flattened", ...
    start: int = 1  # the number of the first line of data
    width: int = 0
    header: list[str] = field(default_factory=list)
    row_names: int = 0  # columns before the data
    bipartite: bool | None = False  # None if it may be
    roles: dict[str, int] = field(default_factory=dict)  # of the columns of edges or events
    by_position: set[str] = field(default_factory=set)  # the roles that nothing named
    # Columns that must have one value throughout the "table", each "graph" or each "edge".
    unread: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def heading(self, column: int) -> str:
        """What an option would call it."""
        return (self.header and self.header[column]) or str(column + 1)

    def account(self, table: "Table") -> list[str]:
        facts = [self.layout, table.converted_from or str(table.dialect)]
        facts.append("header" if self.header else "no header")
        if self.row_names:
            facts.append("row names")
        if self.bipartite:
            facts.append("bipartite")
        for role, column in self.roles.items():
            name = (self.header and self.header[column][:30]) or f"column {column + 1}"
            facts.append(f"{name} as {role}")
        return [f"Read as {', '.join(facts)}", *self.notes]

    def note_title(self, title: str) -> None:
        self.notes.append(f"Passed over as a title: '{title.strip()[:60]}'")


class Table:
    """A file is read once. What `head` has looked at is kept, and `stretches` reads the rest."""

    def __init__(self, path: str, options: ImportOptions, is_sheet: bool = False) -> None:
        self.name, ending = os.path.basename(path), unread.ending(path)
        self.converted_from = ending if ending in CONVERTERS else None
        if self.converted_from:
            options = options.model_copy(update=CONVERTERS[ending].options)
        self.options = options
        rest = stretches(path, options.skip_lines or 0)
        first = next(rest, Stretch(1, ""))
        self.dialect = dialect.decide(first, options, is_sheet)
        self._read = [self.dialect.data(first)]
        self._unread = map(self.dialect.data, rest)

        above = takewhile(self.dialect.is_comment, (line.text for line in first.lines()))
        self.comments = [comment.lstrip("#% ") for comment in above]
        self.lines = self.head(SAMPLE_LINES)
        self.rows = self.rows_of(self.lines)

    def head(self, most: int) -> list[Line]:
        """The first lines of data, and fewer if they are too long for any matrix."""
        lines = list(islice(chain.from_iterable(map(Stretch.lines, self._read)), most))
        while len(lines) < most and all(len(line.text) < _LONGEST_ROW for line in lines[-2:]):
            if not (stretch := next(self._unread, None)):
                break
            self._read.append(stretch)
            lines += islice(stretch.lines(), most - len(lines))
        return lines

    def filled(self, lines: Iterable[Line]) -> list[Line]:
        """Without those whose cells are all empty."""
        blank = f'{self.dialect.separator}" \t'
        return [line for line in lines if line.text.strip(blank)]

    def rows_of(self, lines: list[Line]) -> Rows:
        """The first cells of each."""
        return [self.dialect.cells(line.text[:_LONGEST_SAMPLE]) for line in lines]

    def numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        """The number and the cells of each filled line that has been read."""
        for line in chain.from_iterable(map(Stretch.lines, self._read)):
            if row := self.dialect.cells(line.text[:_LONGEST_SAMPLE]):
                yield line.number, row

    def spread(self, start: int) -> Rows:
        """Filled rows from all over the first stretch that has any, from the line `start` on."""
        lines = "\n".join(stretch.starting_at(start).text for stretch in self._read[:2]).split("\n")
        some = lines[:: len(lines) // ROWS_CHECKED + 1]
        return [row for line in some if (row := self.dialect.cells(line[:_LONGEST_SAMPLE]))]

    def commented_header(self) -> list[str]:
        """The last comment above the data, if it has a name for each column, as NumPy's has."""
        if not (self.comments and self.lines):
            return []
        names = self.dialect.cells(self.comments[-1].replace("#", ""))
        return names if len(names) == len(self.dialect.cells(self.lines[0].text)) else []

    def stretches(self, start: int) -> Iterator[Stretch]:
        """From the line `start` to the end."""
        return (stretch.starting_at(start) for stretch in chain(self._read, self._unread))

    def row(self, line: Line, width: int) -> list[str]:
        """Its cells, of which there must be so many."""
        cells = self.dialect.split(line.text)
        if len(cells) < width or "".join(cells[width:]).strip():
            raise self.dialect.wrong_width(line, width)
        return cells[:width]

    def settle_decimal(self, lines: list[Line], first_column: int) -> None:
        """By lines that have only numbers from this column on."""
        # Between commas, a number with a comma is quoted.
        comma = r'"[^",]*\d,\d' if self.dialect.separator == "," else ","
        if not self.dialect.decimal and any(re.search(comma, line.text) for line in lines):
            rows = (self.dialect.split(line.text)[first_column:] for line in lines)
            self.dialect.decimal = text.weight_mark(chain.from_iterable(rows), None)

    def numbers(self, cells: np.ndarray, lines: np.ndarray) -> np.ndarray:
        """Those of a column, as floats."""
        if cells.dtype != object:
            return cells.astype(float, copy=False)
        texts = cells.tolist()
        if not self.dialect.decimal and "," in "".join(texts):
            self.dialect.decimal = text.weight_mark(texts, None)
        return text.numbers(texts, self.dialect.decimal, lines)

    def columns(
        self, found: Description, as_text: Collection[int]
    ) -> Iterator[tuple[np.ndarray, dict[int, np.ndarray]]]:
        """Many rows at a time: their lines, and the cells by column.

        Those are the columns `as_text`, and those that have a role. The latter are numbers if all
        their cells plainly are.
        """
        as_text = set(as_text)
        wanted = sorted({*found.roles.values(), *as_text, _last_needed(found, self.dialect)})
        # Names such as 1.10 or TRUE keep their spelling, and 1.250 may be over a thousand.
        fractions = [found.roles.get(role) for role in ("time", "weight")]
        for stretch in self.stretches(found.start):
            stretch = Stretch(stretch.first, stretch.text.rstrip("\n"))
            if not stretch.text:
                continue
            cells = self._parsed(stretch, found.width, wanted, as_text)
            may_be_float = fractions if self.dialect.decimal != "comma" else []
            if odd := {at for at in wanted if not _is_plain(cells[at], at in may_be_float)}:
                as_text |= odd
                cells = self._parsed(stretch, found.width, wanted, as_text)
            # pandas is quicker if it need not find out again that these are words.
            as_text |= {at for at in wanted if text.is_word(str(cells[at][0]))}

            kept = self._data_rows(stretch, found, cells)
            if not kept.all():
                cells = {column: each[kept] for column, each in cells.items()}
            if kept.any():
                yield stretch.first + np.flatnonzero(kept), cells

    def _parsed(
        self, stretch: Stretch, width: int, wanted: list[int], as_text: set[int]
    ) -> dict[int, np.ndarray]:
        """A cell for each line in the `wanted` columns, and beyond the last if any line may be."""
        separator, content = self.dialect.separator, stretch.text.encode()
        marks = only_marks(content, " \t" if separator == SPACE else separator)
        if separator.encode() * width in marks.replace(b"\t", separator.encode()):
            wanted = [*wanted, width]
        # Under a header of our own, pandas takes rows of any length.
        header = separator.join(map(str, range(max(width, wanted[-1] + 1)))).encode()
        content = b"\n".join([header, content.replace(INNER_BREAK.encode(), b"\n"), b""])
        try:
            frame = pd.read_csv(
                io.BytesIO(content),
                sep=r"\s+" if separator == SPACE else separator,
                usecols=wanted,
                index_col=False,
                dtype={str(column): object for column in (*as_text, width)},
                na_filter=False,
                skipinitialspace=" " in stretch.text,  # which takes time
                skip_blank_lines=False,
                low_memory=False,
            )
        except pd.errors.ParserError:
            raise InputError(dialect.UNPAIRED) from None
        if len(frame) != marks.count(b"\n") + 1:
            raise InputError(dialect.UNPAIRED)
        return {column: frame[str(column)].to_numpy() for column in wanted}

    def _data_rows(
        self, stretch: Stretch, found: Description, cells: dict[int, np.ndarray]
    ) -> np.ndarray:
        """A mask of the rows that are not blank, nor the header again. Uneven ones are refused."""
        n_needed = _last_needed(found, self.dialect) + 1
        kept = np.ones(len(cells[n_needed - 1]), bool)
        is_odd = cells.pop(found.width, ~kept).astype(bool)  # too long
        if (last := cells[n_needed - 1]).dtype == object:
            is_odd |= ~last.astype(bool)
            if found.header and found.header[n_needed - 1] in last:
                # Files that were joined end to end repeat theirs.
                kept = np.any([each != found.header[at] for at, each in cells.items()], axis=0)
        lines = stretch.text.split("\n") if is_odd.any() else []
        for at in np.flatnonzero(is_odd).tolist():
            line = Line(stretch.first + at, lines[at])
            row = self.dialect.split(line.text)
            if not "".join(row).strip():
                kept[at] = False
            elif len(row) < n_needed or "".join(row[found.width :]).strip():
                raise self.dialect.wrong_width(line, found.width)
        return kept


def _is_plain(cells: np.ndarray, may_be_float: bool) -> bool:
    """Whether pandas has lost nothing of a column's spelling that matters."""
    kind = cells.dtype.kind
    return kind == "i" or (kind == "f" and may_be_float) or isinstance(cells[0], str)


def _last_needed(found: Description, written: Dialect) -> int:
    """The last column that a row must have. Between spaces, nothing shows which cell is lacking."""
    in_spaced_log = found.layout == "events" and written.separator == SPACE
    return found.width - 1 if in_spaced_log else max(found.roles.values())


def as_text(cells: np.ndarray) -> np.ndarray:
    return cells if cells.dtype == object else cells.astype(str).astype(object)
