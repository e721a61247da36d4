"""The text of a table's file, in stretches of whole lines."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, NamedTuple

from jointembed.errors import InputError
from jointembed.formats import unread
from jointembed.formats.compression import open_bytes
from jointembed.formats.delimited.conversion import CONVERTERS

# Stands for a line break within a quoted cell, so that each line is one row. Decoding has made
# every real carriage return a line feed.
INNER_BREAK = "\r"

_STRETCH_CHARACTERS = 2**21  # longer stretches take fewer calls, and more memory
# A quoted cell may span so many lines. More allow longer notes, and let a stray quotation mark
# hide more rows.
_MOST_QUOTED_LINES = 200
# A line is held in memory whole, and so are its cells.
_LONGEST_LINE = 2**24
_MOST_CELLS = 2**21
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_OPENS_CELL = re.compile(r'(?:(?:.*[,;|\t])? *|[^,;|\t]* )"')
_NOT_QUOTES_OR_BREAKS = bytes(set(range(256)) - set(b'"\n'))
_NOT_TEXT = "It is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."


class Line(NamedTuple):
    number: int  # from 1, as an editor shows it
    text: str


class Stretch(NamedTuple):
    first: int  # the number of its first line
    text: str

    def lines(self) -> Iterator[Line]:
        """Those that are not blank."""
        for number, line in enumerate(re.finditer("(?m)^.*", self.text), self.first):
            if line[0].strip(" "):
                yield Line(number, line[0])

    def starting_at(self, number: int) -> "Stretch":
        if number <= self.first:
            return self
        rest = self.text.split("\n", number - self.first)[number - self.first :]
        return Stretch(number, "".join(rest))


def stretches(path: str, skip: int = 0) -> Iterator[Stretch]:
    """The file's lines after the first `skip`."""
    with _opened(path) as stored, io.TextIOWrapper(stored, "utf-8-sig") as file:
        try:
            number = 1 + sum(1 for _ in islice(file, skip))
            while text := _whole_lines(file):
                text = text.removesuffix("\n")
                if _has_open_quotes(text):
                    text = _with_whole_rows(text.split("\n"), number, file)
                yield Stretch(number, text)
                number += text.count("\n") + 1
        except UnicodeDecodeError:
            raise InputError(_NOT_TEXT) from None


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    converter = CONVERTERS.get(unread.ending(path))
    if not converter:
        with open_bytes(path) as file:
            yield file
        return
    with tempfile.TemporaryFile() as copy:
        converter.write_as_csv(path, copy)
        copy.seek(0)
        yield copy


def _whole_lines(file: IO[str]) -> str:
    text, rest = file.read(_STRETCH_CHARACTERS), file.readline(_LONGEST_LINE)
    if len(rest) == _LONGEST_LINE:
        raise InputError(f"A line is longer than the limit of {_LONGEST_LINE:,} characters.")
    last = text[text.rfind("\n") + 1 :] + rest
    if max(map(last.count, ",;| \t")) > _MOST_CELLS:
        raise InputError(f"A line has more than the limit of {_MOST_CELLS:,} cells.")
    text += rest
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    return text.replace("\x1a", " ")  # with which old programs end a file


def _has_open_quotes(text: str) -> bool:
    """Whether any line has an odd number of quotation marks."""
    if '"' not in text:
        return False
    return b'"' in text.encode().translate(None, _NOT_QUOTES_OR_BREAKS).replace(b'""', b"")


def _with_whole_rows(lines: list[str], first: int, file: IO[str]) -> str:
    """A line that ends inside a quoted cell takes in the next ones, which become blank.

    The last of these `lines` may take in more from the `file`.
    """
    for at, row in enumerate(lines):
        if row.count('"') % 2 == 0 or not _OPENS_CELL.match(_QUOTED.sub("x", row)):
            continue
        stop, is_open = at + 1, True
        while is_open and stop < at + _MOST_QUOTED_LINES and len(row) < _LONGEST_LINE:
            if stop == len(lines):
                lines.append(file.readline(_LONGEST_LINE).removesuffix("\n"))
            is_open = lines[stop].count('"') % 2 == 0
            row += INNER_BREAK + lines[stop]
            stop += 1
        if not is_open and _quotes_end_cells(row):
            lines[at:stop] = [row] + [""] * (stop - at - 1)
        elif not row.lstrip().startswith(("#", "%")):  # a comment may hold any marks
            fault = "is never closed" if is_open else "opens a cell that takes in the next lines"
            raise InputError(
                f"On line {first + at}, a quotation mark {fault}. Put quotation marks around "
                "whole cells only, or remove them."
            )
    return "\n".join(lines)


def _quotes_end_cells(row: str) -> bool:
    """If not, two messages that each begin with a quotation mark would hide the rows between."""
    spanning = (cell for cell in _QUOTED.finditer(row) if INNER_BREAK in cell[0])
    return all(row[cell.end() : cell.end() + 1] in ",;|\t " for cell in spanning)
