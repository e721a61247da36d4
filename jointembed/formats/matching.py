"""Finding a table's ids in the graphs' names, however either spells them.

Both are reduced to *words*, without case, zero padding, a subject prefix or an extension. An id
matches a graph if its words stand together among the graph's. So the id 7 matches the graph
`sub-007_ses-2`, whose words are ("7", "ses", "2").
"""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.ids import entities

Words = tuple[str, ...]
# A graph's rows in a table, by position: none, one, or several where nothing chooses among them.
GraphRows = tuple[int, ...]

_SUBJECT_PREFIX = re.compile(r"(?<![^\W_])(?:sub(?:j|ject)?|participant)(?:[-_ ]+|(?=\d))")
_ENDING = re.compile(r"\.(txt|[cts]sv|mat|np[yz]|graphml|mtx|edgelist|edges)(\.gz)?$|(?<=\d)\.0$")
_ZERO_PADDING = re.compile(r"(?<!\d)0+(?=\d)")
# Words, and the symbols that are more than punctuation, as in A+ and A-.
_WORD = re.compile(r"[^\W_]+|[+±−′♀♂]|(?<=[^\W_])-(?=_|$)|^-(?=\d)")
_DATE = re.compile(r"(19|20)\d\d([01]\d[0-3]\d(t?\d{4,6})?)?")
# A number after one of these words is not a subject's.
_COUNTERS = {"ses", "session", "run", "visit", "rep", "acq", "res", "echo", "atlas", "slice"}
_REMEDY = "Import with an --id-pattern whose group (?P<subject>...) picks out the id."


@dataclass
class ColumnMatch:
    """How the ids in one column of a table match the graphs."""

    column: str
    ids: list[Words | None]  # by graph: the id that was found in its name
    rows: list[GraphRows]  # by graph
    example: str  # for messages

    @property
    def n_ids(self) -> int:
        """How many distinct ids gave some graph a row."""
        return len({id_ for id_, rows in zip(self.ids, self.rows, strict=True) if rows})

    def contradicts(self, other: "ColumnMatch") -> bool:
        """Whether the two give some graph different rows."""
        both = zip(self.rows, other.rows, strict=True)
        return any(ours and theirs and set(ours).isdisjoint(theirs) for ours, theirs in both)


@dataclass
class _GraphName:
    text: str
    words: Words
    labels: dict[str, Any]  # the subject, session and so on, from BIDS or from --id-pattern


class GraphNames:
    """The graphs' ids, with the covariates that their file names give."""

    def __init__(self, graphs: pd.DataFrame) -> None:
        self.ids = [str(id_) for id_ in graphs.index]
        self._covariates = list(graphs.columns)
        records = graphs.to_dict("records") if self._covariates else [{} for _ in self.ids]
        self._names = []
        for id_, record in zip(self.ids, records, strict=True):
            given = {str(key): value for key, value in record.items() if pd.notna(value)}
            self._names.append(_GraphName(id_, _words(id_), entities(id_) | given))

    def match(self, table: pd.DataFrame, column: str) -> ColumnMatch:
        """Look for this column's ids in every graph's name."""
        row_ids = table[column].tolist()
        rows_of: dict[Words, list[int]] = defaultdict(list)
        for row, id_ in enumerate(row_ids):
            rows_of[_words(id_)].append(row)
        rows_of.pop((), None)  # empty cells
        # In a table with a row for each session, even a subject's only row may be another's.
        ids_repeat = any(len(rows) > 1 for rows in rows_of.values())
        row_labels = self._row_labels(table, column) if ids_repeat else {}
        # The label that holds this column's ids, if a pattern or BIDS has picked them out.
        id_label = next((key for key in self._covariates if _same_heading(key, column)), "subject")

        match = ColumnMatch(column, ids=[], rows=[], example="")
        places = _IdPlaces()
        for name in self._names:
            subject = _words(name.labels.get(id_label, ""))
            id_ = _find_id(name, subject, rows_of)
            rows = _narrow_rows(name, rows_of[id_], row_ids, row_labels) if id_ else ()
            if id_ and not subject:
                places.check(name, id_)
            match.ids.append(id_)
            match.rows.append(rows)
            if rows and not match.example:
                match.example = f"'{row_ids[rows[0]]}' in '{name.text}'"
        return match

    def is_partial(self, match: ColumnMatch, headed: bool, unique: bool) -> bool:
        """Whether the rest of the names tells the graphs apart, as beside a site or scan number.

        `headed` is whether the column's heading says that it holds ids, and `unique` whether its
        values are all different.
        """
        in_every_name = set(self._names[0].words).intersection(*(n.words for n in self._names))
        ids = set()
        rests = set()
        for id_, name in zip(match.ids, self._names, strict=True):
            if not id_:
                continue
            if "subject" in name.labels:
                return False
            ids.add("".join(id_))
            rests.add(_other_words(name.words, {*id_, *in_every_name}))

        ids_are_short = all(id_.isdecimal() and len(id_) < 3 for id_ in ids)
        if ids_are_short and len(_numbers_in(rests, digits=3) - {()}) >= len(ids):
            return True
        one_common_id = len(ids) == 1 and ids <= in_every_name
        if one_common_id and len(_numbers_in(rests, digits=2)) > 1:
            return True
        return len(rests) > len(ids) and (ids_are_short or not (headed or unique))

    def _row_labels(self, table: pd.DataFrame, id_column: str) -> dict[str, list[Words]]:
        """For each label of the graphs that the table has too, its value in each row."""
        by_label = {}
        for label in {label for name in self._names for label in name.labels}:
            for heading in table:
                if heading != id_column and _same_heading(label, heading):
                    by_label[label] = [last_word(cell) for cell in table[heading]]
        return by_label


class _IdPlaces:
    """In names of one form the id has one place. A number elsewhere counts something else."""

    def __init__(self) -> None:
        # By form: the places at which every name so far has had its id, and the first such name.
        self._places: dict[str, set[int]] = {}
        self._examples: dict[str, str] = {}

    def check(self, name: _GraphName, id_: Words) -> None:
        words = name.words
        starts = {start for start in range(len(words)) if words[start : start + len(id_)] == id_}
        form = re.sub(r"\d+", "0", " ".join(words))
        example = self._examples.setdefault(form, name.text)
        self._places[form] = self._places.get(form, starts) & starts
        if not self._places[form]:
            raise InputError(
                f"Its ids match different parts of the names '{example}' and '{name.text}'. "
                f"{_REMEDY}"
            )


def last_word(label: object) -> Words:
    """What stays of a session or the like, whether it is written 1, ses-01 or V1."""
    return tuple(re.sub(r"^[vt](?=\d+$)", "", word) for word in _words(label)[-1:])


def _words(id_: object) -> Words:
    spelt = text.plain_name(str(id_)).casefold()
    bare = _ENDING.sub("", spelt)
    bare = _SUBJECT_PREFIX.sub("", bare)
    bare = _ZERO_PADDING.sub("", bare)
    if re.search(r"[^\W_]", bare):
        return tuple(_WORD.findall(bare))
    return tuple(spelt.split())  # it is all symbols


def _find_id(name: _GraphName, subject: Words, known: Container[Words]) -> Words | None:
    """The longest known id among a graph's words. If the subject is known, it must be in it."""
    words = name.words
    for length in range(len(words), 0, -1):
        candidates = set()
        for start in range(len(words) - length + 1):
            id_ = words[start : start + length]
            if id_ not in known or _is_counter(words, start):
                continue
            if id_ == words or set(subject) <= set(id_):
                candidates.add(id_)
        if len(candidates) > 1:
            choices = listing(sorted("_".join(id_) for id_ in candidates))
            raise InputError(
                f"The graph '{name.text}' could have any of the ids {choices}. {_REMEDY}"
            )
        if candidates:
            return candidates.pop()
    return subject if subject in known else None


def _is_counter(words: Words, position: int) -> bool:
    """Whether this word counts sessions or the like. In `scan_2` it can only be the id."""
    if position == 0 or len(words) == 2:
        return False
    if words[position - 1] == "scan":  # it counts a subject's scans if another number is the id
        others = words[:position] + words[position + 1 :]
        return any(re.search(r"\d", word) for word in others)
    return words[position - 1] in _COUNTERS


def _other_words(words: Words, known: set[str]) -> Words:
    """Those that might name a subject: not the `known` ones, nor counters, nor dates."""
    return tuple(
        word
        for position, word in enumerate(words)
        if not (word in known or _is_counter(words, position) or _DATE.fullmatch(word))
    )


def _numbers_in(names: set[Words], digits: int) -> set[Words]:
    """Each name cut down to its words that have so many digits in a row."""
    number = re.compile(rf"\d{{{digits}}}")
    return {tuple(filter(number.search, words)) for words in names}


def _narrow_rows(
    name: _GraphName, rows: list[int], row_ids: list[str], row_labels: dict[str, list[Words]]
) -> GraphRows:
    """Among the rows of one id: those with its exact spelling, and its session and the like."""
    if len({row_ids[row] for row in rows}) > 1:
        exact = [row for row in rows if _has_whole_word(name.text, row_ids[row])]
        rows = exact or rows
    for label in name.labels.keys() & row_labels.keys():
        wanted = last_word(name.labels[label])
        rows = [row for row in rows if row_labels[label][row] == wanted]
    return tuple(rows)


def _has_whole_word(name: str, word: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", name))


def _same_heading(label: object, heading: str) -> bool:
    """Whether a column is of this label, as `Session_ID` and `ses` are of `session`."""
    word = re.sub(r"[\W_]?id$", "", heading.casefold())
    if word == "ses":
        word = "session"
    return str(label).casefold() in (heading.casefold(), word)
