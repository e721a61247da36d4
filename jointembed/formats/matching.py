"""Finding a table's ids in the graphs' names, however either spells them.

Both are reduced to *words*, without case, zero padding, a subject prefix or an extension. An id
matches a graph if its words stand together among the graph's. So the id 7 matches the graph
`sub-007_ses-2`, whose words are ("7", "ses", "2"). `sessions` then chooses among that id's rows.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import sessions, spellings, text
from jointembed.formats.ids import entities
from jointembed.formats.sessions import Labels

Words = tuple[str, ...]
# A graph's rows in a table, by position: none, one, or several where nothing chooses among them.
GraphRows = tuple[int, ...]

_SUBJECT_PREFIX = re.compile(r"(?<![^\W_])(?:sub(?:j|ject)?|participant)(?:[-_ .]+|(?=\d))")
_ENDING = re.compile(r"\.(txt|[cts]sv|mat|np[yz]|graphml|mtx|edgelist|edges)(\.gz)?$|(?<=\d)\.0$")
_ZERO_PADDING = re.compile(r"(?<!\d)0+(?=\d)")
# Words, and the symbols that are more than punctuation, as in A+ and A-.
_WORD = re.compile(r"[^\W_]+|[+±−′♀♂]|(?<=[^\W_])-(?=_|$)|^-(?=\d)")
_DATE = re.compile(r"(19|20)\d\d([01]\d[0-3]\d(t?\d{4,6})?)?")
# A number after one of these words is not a subject's.
_COUNTERS = {"ses", "session", "run", "visit", "rep", "acq", "res", "echo", "atlas", "slice"}
_REMEDY = "Import with an --id-pattern whose group (?P<subject>...) picks out the id."
_DIGITS_ONLY = re.compile(r"[0-9\n]*")
_FEWEST_JOINED_DIGITS = 5  # 1_2 is more often a subject and a visit than the id 12


@dataclass
class ColumnMatch:
    """How the ids in one column of a table match the graphs."""

    column: str
    ids: list[Words | None]  # by graph: the id that was found in its name
    rows: list[GraphRows]  # by graph
    labels: list[Labels]  # by graph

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
    labels: Labels  # the subject, session and so on, from BIDS or from --id-pattern


class GraphNames:
    """The graphs' ids, with the covariates that their file names give."""

    def __init__(self, graphs: pd.DataFrame) -> None:
        self.ids = [str(id_) for id_ in graphs.index]
        self._covariates = list(map(str, graphs.columns))
        self._names = []
        for id_, values in zip(self.ids, graphs.to_numpy(object), strict=True):
            record = zip(self._covariates, values, strict=True)
            given = {key: str(value) for key, value in record if pd.notna(value)}
            labels = sessions.counted_in(id_) | entities(id_) | given
            self._names.append(_GraphName(id_, _words(id_), labels))
        self._in_every_name = set.intersection(*(set(name.words) for name in self._names))
        self._are_r_names = spellings.are_numbered_by_r(self.ids)
        texts = " ".join([*self.ids, *(v for name in self._names for v in name.labels.values())])
        self._numbers = {number.lstrip("0") for number in re.findall(r"\d+", texts)}

    def may_have(self, row_ids: set[str]) -> bool:
        """A quick test, which spares `match` most columns of measurements in a wide table."""
        if not _DIGITS_ONLY.fullmatch("\n".join(row_ids)):
            return True
        return not self._numbers.isdisjoint(id_.lstrip("0") for id_ in row_ids if id_)

    def match(self, table: pd.DataFrame, column: str) -> ColumnMatch:
        """Look for this column's ids in every graph's name."""
        row_ids = table[column].tolist()
        known = _KnownIds(row_ids, self._are_r_names)
        # The label that holds this column's ids, if a pattern or BIDS has picked them out.
        keys = [key for key in self._covariates if sessions.is_heading_of(key, column)]
        id_label = keys[0] if keys else "subject"
        ids = [_find_id(name, id_label, known) for name in self._names]
        if not any(ids):
            return ColumnMatch(column, ids, [()] * len(ids), [])
        found = list(zip(self._names, ids, strict=True))
        _check_places([(name, id_) for name, id_ in found if id_ and id_label not in name.labels])

        of_subjects = [known.rows_as_spelt(id_, name.text) for name, id_ in found]
        # An id that is the graph's whole name leaves no doubt about its only row.
        labels = [
            self._labels(name, id_) if id_ and (known.repeat or id_ != name.words) else {}
            for name, id_ in found
        ]
        rows = [tuple(own) for own in sessions.own_rows(table, column, labels, of_subjects)]
        return ColumnMatch(column, ids, rows, labels)

    def _labels(self, name: _GraphName, id_: Words) -> Labels:
        """A name's labels, with those that its other words give."""
        labels = sessions.named_by(_other_words(name.words, set(id_))) | name.labels
        rest = _other_words(name.words, {*id_, *self._in_every_name})
        return labels or {sessions.REST: "_".join(rest)}

    def is_partial(self, match: ColumnMatch, headed: bool, unique: bool) -> bool:
        """Whether the rest of the names tells the graphs apart, as beside a site or scan number.

        `headed` is whether the column's heading says that it holds ids, and `unique` whether its
        values are all different.
        """
        ids = set()
        rests = set()
        for id_, name in zip(match.ids, self._names, strict=True):
            if not id_:
                continue
            if "subject" in name.labels:
                return False
            ids.add("".join(id_))
            rests.add(_other_words(name.words, {*id_, *self._in_every_name}))

        ids_are_short = all(id_.isdecimal() and len(id_) < 3 for id_ in ids)
        if ids_are_short and len(_numbers_in(rests, digits=3) - {()}) >= len(ids):
            return True
        one_common_id = len(ids) == 1 and ids <= self._in_every_name
        if one_common_id and len(_numbers_in(rests, digits=2)) > 1:
            return True
        return len(rests) > len(ids) and (ids_are_short or not (headed or unique))


class _KnownIds:
    """The rows of a column's ids, by their words.

    BIDS allows no separator within an id, so NDAR_INV01 is also known as NDARINV01. R puts an X
    before a name that begins with a digit, in the table or in the graphs' names.
    """

    def __init__(self, row_ids: list[str], graphs_have_r_names: bool) -> None:
        self._row_ids = row_ids
        self._rows: dict[Words, list[int]] = defaultdict(list)
        for row, id_ in enumerate(row_ids):
            self._rows[_words(id_)].append(row)
        self._rows.pop((), None)  # empty cells
        self.repeat = any(len(rows) > 1 for rows in self._rows.values())

        has_r_names = spellings.are_numbered_by_r(row_ids)
        others: dict[Words, list[list[int]]] = defaultdict(list)
        for words, rows in self._rows.items():
            id_ = row_ids[rows[0]]
            if len(words) > 1 and (joined := _without_separators(id_)):
                others[_words(joined)].append(rows)
            if has_r_names and re.match(r"X\d", id_):
                others[_words(id_[1:])].append(rows)
            if graphs_have_r_names:
                others[_words(spellings.as_r_name(id_))].append(rows)
        for words, owners in others.items():
            if len(owners) == 1:
                self._rows.setdefault(words, owners[0])

    def rows(self, words: Words) -> list[int]:
        """Those of the id that these words of a graph's name spell. They may be none."""
        if words in self._rows:
            return self._rows[words]
        joined = ("".join(words),)
        if joined not in self._rows:
            return []
        joins_numbers = any(a[-1].isdigit() and b[0].isdigit() for a, b in pairwise(words))
        return [] if joins_numbers else self._rows[joined]

    def rows_as_spelt(self, words: Words | None, name: str) -> list[int]:
        """Of two ids with the same words, such as 01 and 1, the one that the `name` has."""
        rows = self.rows(words or ())
        if len({self._row_ids[row] for row in rows}) < 2:
            return rows
        return [row for row in rows if _has_whole_word(name, self._row_ids[row])] or rows


def _check_places(found: list[tuple[_GraphName, Words]]) -> None:
    """In names of one form the id has one place. A number elsewhere counts something else."""
    by_form: dict[str, tuple[str, set[int]]] = {}  # the first name, and the places that all share
    for name, id_ in found:
        words = name.words
        starts = {start for start in range(len(words)) if words[start : start + len(id_)] == id_}
        form = re.sub(r"\d+", "0", " ".join(words))
        first, places = by_form.setdefault(form, (name.text, starts))
        places &= starts
        if not places:
            raise InputError(
                f"Its ids match different parts of the names '{first}' and '{name.text}'. {_REMEDY}"
            )


def _without_separators(id_: str) -> str | None:
    joined = re.sub(r"[-_ .]", "", _SUBJECT_PREFIX.sub("", _ENDING.sub("", id_.casefold())))
    is_number = joined.isdecimal() and (len(joined) < _FEWEST_JOINED_DIGITS or text.is_number(id_))
    return None if is_number or re.search(r"[-_ .]$|(?<!\d)\d[\W_]\d(?!\d)", id_) else joined


def _words(id_: object) -> Words:
    spelt = text.plain_name(str(id_)).casefold()
    bare = _ENDING.sub("", spelt)
    bare = _SUBJECT_PREFIX.sub("", bare)
    bare = _ZERO_PADDING.sub("", bare)
    if re.search(r"[^\W_]", bare):
        return tuple(_WORD.findall(bare))
    return tuple(spelt.split())  # it is all symbols


def _find_id(name: _GraphName, id_label: str, known: _KnownIds) -> Words | None:
    """The longest known id among a graph's words. If the subject is known, it must be in it."""
    words, subject = name.words, _words(name.labels.get(id_label, ""))
    for length in range(len(words), 0, -1):
        candidates = set()
        for start in range(len(words) - length + 1):
            id_ = words[start : start + length]
            if not known.rows(id_) or _is_counter(words, start):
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
    return subject if known.rows(subject) else None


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


def _has_whole_word(name: str, word: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", name))
