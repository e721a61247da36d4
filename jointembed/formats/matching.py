"""Finding a table's ids in the graphs' names, however either spells them.

Both are reduced to *words*, without case, zero padding, a subject prefix or an extension. An id
matches a graph if its words stand together among the graph's. So the id 7 matches the graph
`sub-007_ses-2`, whose words are ("7", "ses", "2"). Among the rows of that id, the graph's session
and the like then choose.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.ids import entities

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
_SESSION_IN_NAME = re.compile(r"(?<![^\W_])(?:ses|session|visit)[-_ ]?(\d+)(?![^\W_])", re.I)
# Other headings of a column of sessions. REDCap's events end in their arm, as visit_1_arm_1 does.
VISIT_HEADING = re.compile(r"visit([\W_]?(id|no|number))?|time_?point|(redcap_)?event_?name", re.I)
_LABEL_VALUE = re.compile(
    r"(?:ses|session|visit|scan|run|timepoint|tp|wave|[vts])?0*(\d+)(?:st|nd|rd|th)?"
)
_DIGITS_ONLY = re.compile(r"[0-9\n]*")
_FEWEST_JOINED_DIGITS = 5  # 1_2 is more often a subject and a visit than the id 12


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
            session = _SESSION_IN_NAME.search(id_)
            labels = ({"session": session[1]} if session else {}) | entities(id_) | given
            self._names.append(_GraphName(id_, _words(id_), labels))
        self._are_r_names = _are_r_names(self.ids)
        texts = " ".join([*self.ids, *(str(v) for k in self._names for v in k.labels.values())])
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
        id_label = next((key for key in self._covariates if _same_heading(key, column)), "subject")

        match = ColumnMatch(column, ids=[], rows=[], example="")
        places = _IdPlaces()
        for name in self._names:
            subject = _words(name.labels[id_label]) if id_label in name.labels else ()
            id_ = _find_id(name, subject, known)
            if id_ and not subject:
                places.check(name, id_)
            match.ids.append(id_)
        if not any(match.ids):
            match.rows = [()] * len(self._names)
            return match

        row_labels = self._row_labels(table, column, known.repeat)
        for name, id_ in zip(self._names, match.ids, strict=True):
            rows: GraphRows = ()
            if id_:
                # An id that is the graph's whole name leaves no doubt about its session.
                is_whole = id_ == name.words and not known.repeat
                rows = _narrow_rows(name, known.rows(id_), row_ids, {} if is_whole else row_labels)
            match.rows.append(rows)
            if rows and not match.example:
                match.example = f"'{row_ids[rows[0]]}' in '{name.text}'"
        return match

    def check_sessions(self, table: pd.DataFrame, match: ColumnMatch) -> None:
        """A row that names its session must not go to the graphs of several sessions."""
        heading = next((name for name in table if _same_heading("session", name)), None)
        if heading is None or heading == match.column:
            return
        first_with: dict[GraphRows, _GraphName] = {}
        cells = table[heading].tolist()
        for name, rows in zip(self._names, match.rows, strict=True):
            if not rows or "session" not in name.labels or text.is_missing(cells[rows[0]]):
                continue
            first = first_with.setdefault(rows, name)
            if len({label_value("session", each.labels["session"]) for each in (first, name)}) > 1:
                raise InputError(
                    f"Its row for the {heading} '{cells[rows[0]]}' would go to both '{first.text}' "
                    f"and '{name.text}'. Write the sessions as the graphs' names do, or remove the "
                    "column if each row holds for all of a subject's sessions."
                )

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

    def _row_labels(
        self, table: pd.DataFrame, id_column: str, ids_repeat: bool
    ) -> dict[str, list[str]]:
        """For each label of the graphs that the table has too, its value in each row.

        Even a subject's only row may be that of another session, run or task.
        """
        by_label = {}
        labels = {label for name in self._names for label in name.labels}
        for label in labels if ids_repeat else labels & {"session", "run", "task"}:
            given = {name.labels[label] for name in self._names if label in name.labels}
            of_graphs = {label_value(label, value) for value in given}
            headings = [heading for heading in table if _same_heading(label, heading)]
            fits = _are_alike
            if label == "session" and not headings and (ids_repeat or len(given) > 1):
                headings = list(filter(VISIT_HEADING.fullmatch, table))
                fits = partial(_are_same_visits, ids_repeat=ids_repeat)
            for heading in headings:
                values = [label_value(label, cell) for cell in table[heading]]
                if heading != id_column and fits(set(values) - {""}, of_graphs):
                    by_label[label] = values
        return by_label


class _KnownIds:
    """The rows of a column's ids, by their words.

    BIDS allows no separator within an id, so NDAR_INV01 is also known as NDARINV01. R puts an X
    before a name that begins with a digit, in the table or in the graphs' names.
    """

    def __init__(self, row_ids: list[str], graphs_have_r_names: bool) -> None:
        self._rows: dict[Words, list[int]] = defaultdict(list)
        for row, id_ in enumerate(row_ids):
            self._rows[_words(id_)].append(row)
        self._rows.pop((), None)  # empty cells
        self.repeat = any(len(rows) > 1 for rows in self._rows.values())

        has_r_names = _are_r_names(row_ids)
        others: dict[Words, list[list[int]]] = defaultdict(list)
        for words, rows in self._rows.items():
            id_ = row_ids[rows[0]]
            if len(words) > 1 and (joined := _without_separators(id_)):
                others[_words(joined)].append(rows)
            if has_r_names and re.match(r"X\d", id_):
                others[_words(id_[1:])].append(rows)
            if graphs_have_r_names and id_[0].isdecimal():
                others[_words(f"X{id_}")].append(rows)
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


def label_value(label: str, value: object) -> str:
    """What stays of a session or the like, whether it is written 1, ses-01, V1 or 1st."""
    spelt = text.plain_name(str(value)).casefold()
    if text.is_missing(spelt):
        return ""
    if label == "subject":
        return "".join(_words(spelt))
    spelt = re.sub(rf"^(ses|{re.escape(label.casefold())})[-_ .]", "", spelt)
    # An arm's number stands apart in REDCap's event, and not in a session that is named after it.
    bare = re.sub(r"arm\d+$", "", re.sub(r"[\W_]", "", spelt)) or spelt
    number = _LABEL_VALUE.fullmatch(bare)
    return number[1] if number else _ZERO_PADDING.sub("", bare)


def _are_alike(of_rows: set[str], of_graphs: set[str]) -> bool:
    """Whether a column's values are written like the graphs' labels, and can be compared."""
    are_small_numbers = all(re.fullmatch(r"\d\d?", value) for value in of_rows | of_graphs)
    return are_small_numbers or not of_rows.isdisjoint(of_graphs)


def _are_same_visits(of_rows: set[str], of_graphs: set[str], ids_repeat: bool) -> bool:
    """Visits may be counted otherwise than sessions, as from 0, so they must fit more closely."""
    has_every_session = ids_repeat and of_graphs <= of_rows and "0" not in of_rows - of_graphs
    return bool(of_rows) and (of_rows <= of_graphs or has_every_session)


def _are_r_names(ids: Iterable[str]) -> bool:
    """Whether some are like X101, and none is like 101 or Y101."""
    starts = {re.sub(r"\d", "0", id_[:2]) for id_ in ids}
    return "X0" in starts and not any(re.match(r"0|[^X]0", start) for start in starts)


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


def _find_id(name: _GraphName, subject: Words, known: _KnownIds) -> Words | None:
    """The longest known id among a graph's words. If the subject is known, it must be in it."""
    words = name.words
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


def _narrow_rows(
    name: _GraphName, rows: list[int], row_ids: list[str], row_labels: dict[str, list[str]]
) -> GraphRows:
    """Among the rows of one id: those with its exact spelling, and its session and the like."""
    if len({row_ids[row] for row in rows}) > 1:
        exact = [row for row in rows if _has_whole_word(name.text, row_ids[row])]
        rows = exact or rows
    for label in name.labels.keys() & row_labels.keys():
        values = row_labels[label]
        wanted = label_value(label, name.labels[label])
        # A row that leaves the session empty holds for any that has no row of its own.
        own = [row for row in rows if values[row] == wanted]
        rows = own or [row for row in rows if not values[row]]
    return tuple(rows)


def _has_whole_word(name: str, word: str) -> bool:
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", name))


def _same_heading(label: object, heading: str) -> bool:
    """Whether a column is of this label, as `Session_ID` and `ses` are of `session`."""
    word = re.sub(r"[\W_]?id$", "", heading.casefold())
    if word == "ses":
        word = "session"
    return str(label).casefold() in (heading.casefold(), word)
