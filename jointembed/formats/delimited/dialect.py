"""How a file writes its cells: the separator, the decimal mark, and what is a comment."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from jointembed.errors import InputError
from jointembed.formats import text
from jointembed.formats.delimited import headings
from jointembed.formats.delimited.lines import INNER_BREAK, Line, Stretch
from jointembed.formats.settings import ImportOptions

SPACE = " "  # as a separator, any run of spaces and tabs
SAMPLE_LINES = 60  # that show a file's layout; more are surer, and slower for many small files
UNPAIRED = "Its quotation marks do not pair up. Put them around whole cells only."

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": SPACE}
# #N/A or #REF! is no comment, nor is a column headed #. Excel's line sep=; is one.
_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]|[,;\t])|sep=.$)")
# Where ids and headings may begin with # or %, only these may be comments. The last is Markdown's.
_REMARK = re.compile(r"#( |$)|sep=.$|```\w*$")
_TAG = re.compile(r"\s*[#%][^\s#%]")
_WORD_TAG = re.compile(r"\s*[#%][^\W\d]")  # unlike `#1 2`, no edge that was commented out
_COMMENT_AFTER_NUMBER = re.compile(r"^([^#]*[\s,;|][\d.e-]+) # .*")
# networkx ends each line with the edge's attributes, as in {'weight': 3.0}.
_ATTRIBUTES = re.compile(r"(?m)\{.*\}[ \t]*$")
_WEIGHT = re.compile(r"""['"]weight['"]: *(?:np\.\w+\()?([^,})]+)""")


@dataclass
class Dialect:
    separator: str
    decimal: str | None  # None until a number with a comma has shown it
    # Whether # and % begin comments: "yes" or "no" as stated, "tags" if names too begin with them,
    # "remarks" in a table of subjects or the like, or None if nothing shows that they do.
    comments: str | None
    numeric: tuple[bool, ...] = ()  # for each column, whether it holds numbers
    has_attributes: bool = False  # as networkx writes them
    begins_with_text: bool = False  # and not with ids, where # would comment a row out

    def __str__(self) -> str:
        name = next(name for name, mark in _SEPARATORS.items() if mark == self.separator)
        facts = [f"{name}-separated"]
        if self.decimal == "comma":
            facts.append("decimal comma")
        if self.comments == "tags":
            facts.append("# in names")
        return ", ".join(facts)

    def split(self, line: str) -> list[str]:
        """A line's cells. They may still have spaces around them."""
        if '"' not in line:
            return line.split(None if self.separator == SPACE else self.separator)
        if self.separator == SPACE:
            line = line.strip().replace("\t", " ")
        line = line.replace(INNER_BREAK, "\n")
        try:
            return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        except csv.Error:
            raise InputError(UNPAIRED) from None

    def cells(self, line: str) -> list[str]:
        """The same without those spaces, and without the empty cells at the end."""
        return text.trimmed(self.split(line))

    def wrong_width(self, line: Line, width: int) -> InputError:
        return InputError(
            f"On line {line.number}, '{line.text.strip()[:50]}' has {len(self.cells(line.text))} "
            f"cells, where {width} are expected. Correct or remove the line"
            + (f", or add --skip-lines {line.number}." if line.number < 4 else ".")
        )

    def is_comment(self, line: str) -> bool:
        if self.comments == "remarks":
            return bool(_REMARK.match(line)) and not (INNER_BREAK in line or self._is_note(line))
        if self.comments == "no" or not _COMMENT.match(line):
            return False
        return not (self.comments == "tags" and self._is_like_a_row(line))

    def data(self, stretch: Stretch) -> Stretch:
        """With blanks for comments, and with networkx's attributes as plain weights."""
        content = stretch.text
        if self.comments == "remarks" or (self.comments != "no" and _has_comments(content)):
            self._check_comments(stretch)
            content = "\n".join(map(self._without_comment, content.split("\n")))
        if self.has_attributes:
            content = _ATTRIBUTES.sub(_weight, content)
        return Stretch(stretch.first, content)

    def _without_comment(self, line: str) -> str:
        if self.is_comment(line):
            return ""
        before, mark, _ = line.partition(" # ")
        if not mark or self.comments == "remarks" or before.count('"') % 2:
            return line
        follows_number = not text.is_word(before.split(self.separator)[-1])
        is_comment = self.comments == "yes" or self.separator == SPACE or follows_number
        return before if is_comment else line

    def _is_note(self, line: str) -> bool:
        """As in `# of visits unknown,s1,20`. A sentence has a space after each of its commas."""
        if not self.begins_with_text or line.startswith("sep="):
            return False
        return any(text.is_number(cell) or cell[:1].strip() for cell in self.split(line)[1:])

    def _is_like_a_row(self, line: str) -> bool:
        """Whether it has a cell that is no word wherever the usual rows have a number."""
        if _COMMENT.match(line) and not _TAG.match(line):
            return False
        cells = self.cells(line[:4000])
        needed = [at for at, is_numeric in enumerate(self.numeric) if at and is_numeric]
        has_room = max(needed, default=1) < len(self.split(line[:4000]))
        words = [at for at in needed if text.is_word("".join(cells[at : at + 1]))]
        return has_room and len(cells) <= len(self.numeric) and not words

    def _check_comments(self, stretch: Stretch) -> None:
        """A line such as `#python,ml,2` is an edge, or one that was commented out."""
        if self.comments or self.numeric[:1] != (False,):
            return
        lines = stretch.text.split("\n")
        names: set[str] = set()
        for number, line in enumerate(lines, stretch.first):
            if not (_TAG.match(line) and self._is_like_a_row(line)):
                continue
            rows = (self.cells(each) for each in lines if not _COMMENT.match(each))
            names = names or {cell for row in rows for cell in row}
            may_be_prose = not any(self.numeric) and (number == 1 or self.separator == SPACE)
            if not may_be_prose or names.intersection(self.cells(line)):
                raise InputError(
                    f"On line {number}, '{line[:50]}' may be a comment or an edge. "
                    "Add --comments yes or --comments no."
                )


def decide(start: Stretch, options: ImportOptions, is_sheet: bool) -> Dialect:
    """The dialect of a file that begins with these lines, as far as the options leave it open.

    A table of subjects, vertices or pairs `is_sheet`. Its cells may hold any text.
    """
    lines = (line.text for line in start.lines())
    lines = (line for line in lines if _WORD_TAG.match(line) or not _COMMENT.match(line))
    rows = list(islice(lines, 2 * SAMPLE_LINES))
    unmarked = [row for row in rows if not _COMMENT.match(row)]
    separator = _SEPARATORS.get(options.separator or "") or _separator(unmarked or rows)
    dialect = Dialect(separator, options.decimal, options.comments)
    if is_sheet:
        return _of_sheet(start, dialect)
    dialect.has_attributes = bool(unmarked and _ATTRIBUTES.search(unmarked[0][:2000]))
    if options.comments or not rows or not ("#" in start.text or "%" in start.text):
        return dialect

    body = [dialect.split(row[:4000]) for row in rows[len(rows) // 2 :]]
    dialect.numeric = tuple(
        any(map(text.is_number, column)) and not any(map(text.is_word, column))
        for column in zip_longest(*body, fillvalue="")
    )
    marked = (line for line in start.text.split("\n") if "#" in line[1:])
    marked = (line for line in marked if not _COMMENT.match(line) or dialect._is_like_a_row(line))
    later_cells = (cell for line in marked for cell in dialect.cells(line)[1:])
    if any(map(_TAG.match, later_cells)) or (rows[1:] and all(map(_WORD_TAG.match, rows[1:]))):
        dialect.comments = "tags"
    return dialect


def _of_sheet(start: Stretch, dialect: Dialect) -> Dialect:
    dialect.comments = dialect.comments or "remarks"
    lines = (line.text for line in start.lines() if not dialect.is_comment(line.text))
    if dialect.separator == SPACE:
        widths = [len(dialect.split(line)) for line in lines]
        if len(set(widths[len(widths) // 2 :])) > 1 or 1 in widths[:1]:
            dialect.separator = ","  # it is one column of names with spaces in them
    elif top := next((row for row in map(dialect.cells, lines) if row[1:]), None):
        has_ids = headings.ID_HEADING.fullmatch(top[0]) or headings.columns_for(top[:1], "source")
        dialect.begins_with_text = not (has_ids or any(map(text.is_number, top)))
    return dialect


def _has_comments(content: str) -> bool:
    """A quick test, which spares most stretches a look at each line."""
    if "#" not in content and "%" not in content:
        return False
    return " # " in content or bool(re.search(r"\n[ \t]*[#%]", "\n" + content))


def _separator(rows: Sequence[str]) -> str:
    """The one that splits most of the first lines alike."""
    lines = []
    for row in rows[:SAMPLE_LINES]:
        line = _ATTRIBUTES.sub("1", row[:2000])
        if " # " in line:
            line = _COMMENT_AFTER_NUMBER.sub(r"\1", line)
        if line := re.sub(r'"[^"]*"', "x", line).strip():
            lines.append(line)
    body = lines[len(lines) // 2 :]
    marks = [mark for mark in "\t;|," if 2 * sum(mark in line for line in body) >= len(body) > 0]
    # As in `Smith, Ann;Lee, Bo`.
    commas_in_names = len(marks) > 1 and not any(re.search(r",\S", line) for line in body)
    if "," in marks and (_commas_are_decimal(body) or (commas_in_names and ",\t" not in body[0])):
        marks.remove(",")
    if marks == ["\t"] and all(re.fullmatch(r"[\d.]+ +[\d.]+\s+[-\d.e]+", line) for line in body):
        return SPACE
    if len(marks) > 1 and all(re.search(r"[,;]\t", line) for line in body):
        marks.remove("\t")  # it only pads the cells

    def n_lines_alike(mark: str) -> int:
        return max(Counter(line.count(mark) for line in lines if mark in line).values())

    return max(marks, key=n_lines_alike, default=SPACE)


def _commas_are_decimal(lines: list[str]) -> bool:
    rows = [re.split(r"[\s;|]+", line) for line in lines]
    with_comma = (cell for row in rows for cell in row[:50] if "," in cell)
    are_numbers = (text.is_number(cell) and not cell.endswith(",") for cell in with_comma)
    return any(len(row) > 1 for row in rows) and all(are_numbers)


def _weight(attributes: re.Match) -> str:
    if weight := _WEIGHT.search(attributes[0]):
        return weight[1]
    if re.search(r": *(np\.|[-\d])", attributes[0]):
        raise InputError(f"The attributes {attributes[0][:60]} have numbers but no 'weight'.")
    return "1"
