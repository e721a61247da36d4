"""Finding a table's ids in the graphs' names, however either spells them."""

import re
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import text
from jointembed.formats.ids import entities

Key = tuple[str, ...]

_SUBJECT = re.compile(r"(?<![^\W_])(?:sub(?:j|ject)?|participant)(?:[-_ ]+|(?=\d))")
_ENDING = re.compile(r"\.(txt|[cts]sv|mat|np[yz]|graphml|mtx|edgelist|edges)(\.gz)?$|(?<=\d)\.0$")
# Words, and the symbols that are more than punctuation, as in A+ and A-.
_WORD = re.compile(r"[^\W_]+|[+±−′♀♂]|(?<=[^\W_])-(?=_|$)|^-(?=\d)")
_DATE = re.compile(r"(19|20)\d\d([01]\d[0-3]\d(t?\d{4,6})?)?")
_PATTERN = "Import with an --id-pattern whose group (?P<subject>...) picks out the id."
# A number after one of these words is not a subject's.
_COUNTERS = {"ses", "session", "run", "visit", "rep", "acq", "res", "echo", "atlas", "slice"}


@dataclass
class Match:
    column: str
    keys: list[Key | None]  # by graph
    rows: list[tuple[int, ...]]  # by graph; several where nothing chooses among a subject's
    example: str

    @property
    def n_ids(self) -> int:
        return len({key for key, rows in zip(self.keys, self.rows, strict=True) if rows})

    def contradicts(self, other: "Match") -> bool:
        both = zip(self.rows, other.rows, strict=True)
        return any(ours and theirs and set(ours).isdisjoint(theirs) for ours, theirs in both)


class Names:
    """The graphs' ids, with the covariates that their file names give."""

    def __init__(self, graphs: pd.DataFrame) -> None:
        self.ids = list(map(str, graphs.index))
        self._words = list(map(_key, self.ids))
        self._columns = list(graphs.columns)
        records = graphs.to_dict("records") if self._columns else [{}] * len(graphs)
        self._labels = [
            entities(id_) | {name: value for name, value in record.items() if pd.notna(value)}
            for id_, record in zip(self.ids, records, strict=True)
        ]

    def match(self, table: pd.DataFrame, column: str) -> Match:
        own, known = table[column].tolist(), defaultdict[Key, list[int]](list)
        for row, id_ in enumerate(own):
            known[_key(id_)].append(row)
        known.pop((), None)
        group = next((name for name in self._columns if _same_heading(name, column)), "subject")
        # In a table with a row for each session, even a subject's only row may be another's.
        choosing = any(len(found) > 1 for found in known.values())
        labels = {name for each in self._labels for name in each} if choosing else ()
        others = {
            name: [last_word(cell) for cell in table[heading]]
            for name in labels
            for heading in table
            if heading != column and _same_heading(name, heading)
        }
        found, places = Match(column, [], [], ""), dict[str, tuple[set[int], str]]()
        for id_, words, given in zip(self.ids, self._words, self._labels, strict=True):
            subject = _key(given.get(group, ""))
            key = _find(id_, words, subject, known)
            rows = _choose(known[key], own, id_, given, others) if key else ()
            if key and not subject:
                _check_place(id_, words, key, places)
            found.keys.append(key)
            found.rows.append(rows)
            found.example = found.example or (f"'{own[rows[0]]}' in '{id_}'" if rows else "")
        return found

    def is_partial(self, match: Match, headed: bool, unique: bool) -> bool:
        """Whether the rest of the names tells the graphs apart, as beside a site or scan number."""
        shared = set(self._words[0]).intersection(*self._words)
        keys, rests = set(), set()
        for key, words, given in zip(match.keys, self._words, self._labels, strict=True):
            if key and "subject" in given:
                return False
            if key:
                rest = (w for at, w in enumerate(words) if w not in key and not _counts(words, at))
                rests.add(tuple(w for w in rest if w not in shared and not _DATE.fullmatch(w)))
                keys.add("".join(key))
        short = all(key.isdecimal() and len(key) < 3 for key in keys)
        numbers = {tuple(word for word in rest if re.search(r"\d{3}", word)) for rest in rests}
        if short and len(numbers - {()}) >= len(keys):
            return True
        subjects = {tuple(word for word in rest if re.search(r"\d\d", word)) for rest in rests}
        if len(keys) == 1 and keys <= shared and len(subjects) > 1:
            return True
        return len(rests) > len(keys) and (short or not (headed or unique))


def last_word(label: object) -> Key:
    """What stays of a session or the like, whether it is written 1, ses-01 or V1."""
    return tuple(re.sub(r"^[vt](?=\d+$)", "", word) for word in _key(label)[-1:])


def _key(id_: object) -> Key:
    """An id's words, without case, zero padding, a subject prefix or an extension."""
    spelt = text.plain_name(str(id_)).casefold()
    plain = re.sub(r"(?<!\d)0+(?=\d)", "", _SUBJECT.sub("", _ENDING.sub("", spelt)))
    return tuple(_WORD.findall(plain) if re.search(r"[^\W_]", plain) else spelt.split())


def _find(id_: str, words: Key, subject: Key, known: dict[Key, list[int]]) -> Key | None:
    """The longest known id among a graph id's words. If the subject is known, it must be in it."""
    for length in range(len(words), 0, -1):
        found = {
            words[at : at + length]
            for at in range(len(words) - length + 1)
            if words[at : at + length] in known and not _counts(words, at)
        }
        found = {key for key in found if key == words or set(subject) <= set(key)}
        if len(found) > 1:
            choices = listing(sorted("_".join(key) for key in found))
            raise InputError(f"The graph '{id_}' could have any of the ids {choices}. {_PATTERN}")
        if found:
            return found.pop()
    return subject if subject in known else None


def _counts(words: Key, at: int) -> bool:
    """Whether this word counts sessions or the like. In `scan_2` it can only be the id."""
    if not at or len(words) == 2:
        return False
    if words[at - 1] == "scan":
        return any(re.search(r"\d", word) for word in words[:at] + words[at + 1 :])
    return words[at - 1] in _COUNTERS


def _check_place(id_: str, words: Key, key: Key, places: dict[str, tuple[set[int], str]]) -> None:
    """In names of one form the id has one place. A number elsewhere counts something else."""
    here = {at for at in range(len(words)) if words[at : at + len(key)] == key}
    usual, example = places.setdefault(re.sub(r"\d+", "0", " ".join(words)), (here, id_))
    usual &= here
    if not usual:
        raise InputError(
            f"Its ids match different parts of the names '{example}' and '{id_}'. {_PATTERN}"
        )


def _choose(
    rows: list[int], own: list[str], id_: str, labels: dict, others: dict[str, list[Key]]
) -> tuple[int, ...]:
    """Among the rows of one id: those with its exact spelling, and its session and the like."""
    if len({own[row] for row in rows}) > 1:
        exact = (re.search(rf"(?<![^\W_]){re.escape(own[row])}(?![^\W_])", id_) for row in rows)
        rows = [row for row, spelt in zip(rows, exact, strict=True) if spelt] or rows
    for name in labels.keys() & others.keys():
        rows = [row for row in rows if others[name][row] == last_word(labels[name])]
    return tuple(rows)


def _same_heading(label: object, column: str) -> bool:
    word = re.sub(r"[\W_]?id$", "", column.casefold())
    return str(label).casefold() in (column.casefold(), {"ses": "session"}.get(word, word))
