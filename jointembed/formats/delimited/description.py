"""All that is decided about a text file before it is parsed."""

import re
from collections import Counter
from dataclasses import dataclass, field

from jointembed.errors import InputError
from jointembed.formats import text
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import Lines

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": text.WHITESPACE}
# A spreadsheet's #N/A or #REF! is no comment, nor is a column headed #.
COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]|[,;\t]))")
_TAG = re.compile(r"\s*[#%][^\s#%]")
_WORD_TAG = re.compile(r"\s*[#%][^\W\d]")  # unlike `#1 2`, no edge that was commented out
_NOTED = re.compile(r"^([^#]*[\s,;|][\d.e-]+) # .*")  # a comment after a number
# networkx ends each line with the edge's attributes, as in {'weight': 3.0}.
_ATTRIBUTES = re.compile(r"\{.*\}\s*$")
_WEIGHT = re.compile(r"""['"]weight['"]: *(?:np\.\w+\()?([^,})]+)""")


@dataclass
class Description:
    separator: str
    decimal: str | None  # until a number with a comma has shown it
    comments: str | None  # "yes", "no", or "tags" if names too begin with #
    numeric: tuple[bool, ...]  # which cells of a usual line are numbers
    layout: str = "edges"  # or "events", "matrix", "lower triangle", "upper triangle", "flattened"
    skip: int = 0  # lines before the data, with the header but without comments
    header: list[str] | None = None
    row_names: int = 0  # columns before the data
    width: int = 0
    roles: dict[str, int] = field(default_factory=dict)  # of the columns of a table of edges
    by_position: set[str] = field(default_factory=set)  # the roles that nothing named
    bipartite: bool | None = False  # None if it may be
    diagonal: bool = True  # whether a triangle has one
    blank_rows: bool = False  # whether those are vertices, all of whose weights are missing
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, head: Lines, options: ImportOptions) -> "Description":
        """What any layout has: its separator, and what # means."""
        lines = [k for k in head.texts[:500] if _WORD_TAG.match(k) or not COMMENT.match(k)]
        plain = [_ATTRIBUTES.sub("1", line[:2000]) for line in lines[: 2 * text.SAMPLE_LINES]]
        plain = [_NOTED.sub(r"\1", line) if " # " in line else line for line in plain]
        plain = [line for line in plain if not COMMENT.match(line)] or plain
        separator = SEPARATORS.get(options.separator or "") or text.find_separator(plain)
        found = cls(separator, options.decimal, options.comments, ())
        if not found.comments and any(map("".join(head.texts).__contains__, "#%")):
            patterns = Counter(map(found._numbers, lines[-text.SAMPLE_LINES :]))
            found.numeric = max(patterns, key=patterns.__getitem__, default=())
            marked = [line for line in head.texts if "#" in line[1:]]
            marked = [k for k in marked if not COMMENT.match(k) or found._is_like_a_row(k)]
            later = (cell for line in marked for cell in found.cells(line)[1:])
            if any(map(_TAG.match, later)) or (lines[1:] and all(map(_WORD_TAG.match, lines[1:]))):
                found.comments = "tags"
        return found

    def __str__(self) -> str:
        def column(at: int) -> str:
            return (self.header and self.header[at][:30]) or f"column {at + 1}"

        marks = {mark: name for name, mark in SEPARATORS.items()}
        facts = [self.layout, f"{marks[self.separator]}-separated"]
        if self.decimal == "comma":
            facts.append("decimal comma")
        facts.append("header" if self.header else "no header")
        if self.row_names:
            facts.append("row names")
        if self.comments == "tags":
            facts.append("# in names")
        if self.bipartite:
            facts.append("bipartite")
        facts += [f"{column(at)} as {role}" for role, at in self.roles.items()]
        return f"Read as {', '.join(facts)}"

    @property
    def blank(self) -> str:
        """The characters of a row whose cells are all empty."""
        return f'{self.separator}" \t'

    def cells(self, line: str) -> list[str]:
        return text.trimmed(text.split(line, self.separator))

    def data(self, lines: Lines) -> Lines:
        """Without comments, and with networkx's attributes as plain weights."""
        texts, whole = lines.texts, "\n".join(lines.texts)
        if self.comments != "no" and ("#" in whole or "%" in whole):
            self._check_comments(lines)
            lines = Lines(lines.numbers, list(map(self._uncommented, texts))).filled()
        if lines.texts and _ATTRIBUTES.search(lines.texts[0]):
            return Lines(lines.numbers, [_ATTRIBUTES.sub(_weight, line) for line in lines.texts])
        return lines

    def _numbers(self, line: str) -> tuple[bool, ...]:
        return tuple(not text.is_word(cell) for cell in self.cells(line[:4000])[:50])

    def _is_like_a_row(self, line: str) -> bool:
        spaced = COMMENT.match(line) and not _TAG.match(line)
        return not spaced and self._numbers(line)[1:] == self.numeric[1:] != ()

    def _uncommented(self, line: str) -> str:
        if COMMENT.match(line) and not (self.comments == "tags" and self._is_like_a_row(line)):
            return ""
        before, mark, _ = line.partition(" # ")
        if not mark or before.count('"') % 2:
            return line
        plain = self.comments == "yes" or self.separator == text.WHITESPACE
        return before if plain or not text.is_word(before.split(self.separator)[-1]) else line

    def _check_comments(self, lines: Lines) -> None:
        """A line such as `#python,ml,2` is an edge, or one that was commented out."""
        if self.comments or self.numeric[:1] != (False,):
            return
        rows = [line for line in lines.texts if not COMMENT.match(line)]
        names: set[str] = set()
        for number, line in zip(*lines, strict=True):
            if _TAG.match(line) and self._is_like_a_row(line):
                names = names or {cell for row in rows for cell in self.cells(row)}
                prose = number == 1 or self.separator == text.WHITESPACE
                if any(self.numeric) or not prose or names.intersection(self.cells(line)):
                    raise InputError(
                        f"On line {number}, '{line[:50]}' may be a comment or an edge. "
                        "Add --comments yes or --comments no."
                    )


def _weight(attributes: re.Match) -> str:
    if found := _WEIGHT.search(attributes[0]):
        return found[1]
    if re.search(r": *(np\.|[-\d])", attributes[0]):
        raise InputError(f"The attributes {attributes[0][:60]} have numbers but no 'weight'.")
    return "1"
