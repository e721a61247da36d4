"""Joining each graph to its row of a table, however either spells the id."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats import readers, tables, text
from jointembed.formats.ids import entities
from jointembed.store.location import absolute

Key = tuple[str, ...]
Table: TypeAlias = str | pd.DataFrame  # or its path

_SUBJECT = re.compile(r"(?<![^\W_])(?:sub(?:j|ject)?|participant)(?:[-_ ]+|(?=\d))")
_ENDING = re.compile(r"\.(txt|[cts]sv|mat|np[yz]|graphml|mtx|edgelist|edges)(\.gz)?$|(?<=\d)\.0$")
_PATTERN = "Import with an --id-pattern whose group (?P<subject>...) picks out the id."
# A number after one of these words is not a subject's.
_COUNTERS = {"ses", "session", "run", "visit", "rep", "acq", "res", "echo", "atlas", "slice"}


@dataclass
class Join:
    table: pd.DataFrame  # a row for each graph; the first column is the row's own id
    without_row: list  # graph ids
    without_graph: list[str]  # the table's ids
    in_order: bool  # the graphs had no ids, and took the rows one by one


def join_covariates(ids: pd.Index, source: Table, id_column: str | None = None) -> pd.DataFrame:
    """The table's row for each id, or NaN where it has none."""
    joined = join(pd.DataFrame(index=ids), source, id_column)
    if left := joined.without_row:
        warn(f"{name_of(source)} has no row for {len(left):,}: {listing(left)}.")
    return joined.table


def name_of(source: Table) -> str:
    return source if isinstance(source, str) else "the DataFrame"


def join(
    graphs: pd.DataFrame,
    source: Table,
    id_column: str | None,
    missing: Sequence[str] = (),
    decimal: str | None = None,
) -> Join:
    """Join by id, helped by the covariates that `graphs` has from file names."""
    numbered = pd.api.types.is_integer_dtype(graphs.index)
    numbered = numbered and graphs.index.equals(pd.RangeIndex(len(graphs)))
    path, frame = name_of(source), None
    if isinstance(source, str):
        table = tables.read_subjects(absolute(source), id_column)
    else:
        frame = tables.from_frame(source, id_column, numbered)
        table = tables.as_text(frame)
    own = table.iloc[:, 0].tolist()
    with readers.naming(path):
        rows = _by_number(len(graphs), own) if numbered else _by_id(graphs, table)
        if in_order := rows is None:
            warn(f"The graphs have no ids, so they take the rows of {path} in order.")
        rows = np.arange(len(graphs)) if rows is None else rows
        if (rows < 0).all():
            raise InputError(
                f"None of the ids in its column {table.columns[0]} ({listing(own, 3)}) is that of "
                f"a graph ({listing(graphs.index, 3)}). Choose another --id-column, or import "
                "with an --id-pattern."
            )
        if frame is None:
            values = tables.typed(table.iloc[:, 1:], path, missing, decimal)
        else:
            values = frame.iloc[:, 1:].mask(table.iloc[:, 1:].isin(missing))
    values.insert(0, table.columns[0], table.iloc[:, 0])
    joined = values.reset_index(drop=True).reindex(rows).set_index(graphs.index)
    used = {own[row] for row in rows if row >= 0}
    spare = [id_ for id_ in dict.fromkeys(own) if id_ and id_ not in used]
    return Join(joined, graphs.index[rows < 0].tolist(), spare, in_order)


def _by_number(n_graphs: int, own: list[str]) -> np.ndarray | None:
    """Rows for graphs known only by position; None if they can only be taken in order."""
    numbers = [text.whole_number(id_) for id_ in own]
    if None not in numbers and len(set(numbers)) == len(numbers):
        index = pd.Index(numbers)
        base = int(index.min() > 0)
        if index.max() < base + n_graphs and (not base or index.max() == n_graphs):
            return index.get_indexer(pd.RangeIndex(base, base + n_graphs))
    if len(own) != n_graphs:
        raise InputError(
            f"It has {len(own):,} rows, but the {n_graphs:,} graphs have no ids to join by. "
            "Give one row for each graph, in order, or number the rows' graphs from 0."
        )
    return None


def _key(id_: object) -> Key:
    """An id's words, without case, zero padding, a subject prefix or an extension."""
    plain = _SUBJECT.sub("", _ENDING.sub("", text.plain_text(str(id_)).casefold()))
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<!\d)0+(?=\d)", "", plain)))


def _by_id(graphs: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    own = table.iloc[:, 0].tolist()
    known: dict[Key, list[int]] = defaultdict(list)
    for row, id_ in enumerate(own):
        known[_key(id_)].append(row)
    known.pop((), None)
    group = next((name for name in graphs if _same_heading(name, table.columns[0])), "subject")
    rows = np.full(len(graphs), -1)
    # In a table with a row for each session, even a subject's only row may be another session's.
    choosing = any(len(found) > 1 for found in known.values())
    places: dict[str, tuple[set[int], str]] = {}
    records = graphs.to_dict("records") if len(graphs.columns) else [{}] * len(graphs)
    for at, (id_, record) in enumerate(zip(graphs.index, records, strict=True)):
        labels = entities(str(id_)) | {k: v for k, v in record.items() if pd.notna(v)}
        subject = _key(labels.get(group, ""))
        if key := _find(id_, subject, known):
            rows[at] = _choose(known[key], table, str(id_), labels) if choosing else known[key][0]
            if not subject:
                _check_place(str(id_), key, places)
    return rows


def _find(id_: object, subject: Key, known: dict[Key, list[int]]) -> Key | None:
    """The longest known id among a graph id's words. If the subject is known, it must be in it."""
    words = _key(id_)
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


def _check_place(id_: str, key: Key, places: dict[str, tuple[set[int], str]]) -> None:
    """In names of one form the id has one place. A number elsewhere counts something else."""
    words = _key(id_)
    here = {at for at in range(len(words)) if words[at : at + len(key)] == key}
    usual, example = places.setdefault(re.sub(r"\d+", "0", " ".join(words)), (here, id_))
    usual &= here
    if not usual:
        raise InputError(
            f"Its ids match different parts of the names '{example}' and '{id_}'. {_PATTERN}"
        )


def _choose(rows: list[int], table: pd.DataFrame, id_: str, labels: dict) -> int:
    """One row among those of the same id: by its exact spelling, or by session and the like."""
    spelt = [
        r for r in rows if re.search(rf"(?<![^\W_]){re.escape(table.iat[r, 0])}(?![^\W_])", id_)
    ]
    rows = spelt if len({table.iat[row, 0] for row in rows}) > 1 and spelt else rows
    for name, value in labels.items():
        for column in (c for c in table.columns[1:] if _same_heading(name, c)):
            rows = [row for row in rows if _key(table[column].iat[row])[-1:] == _key(value)[-1:]]
    if len(table.iloc[rows, 1:].drop_duplicates()) > 1:
        raise InputError(
            f"The id '{table.iat[rows[0], 0]}' is repeated with different values, on lines "
            f"{listing(table.index[rows])}. Keep one row for each id."
        )
    return rows[0] if rows else -1


def _same_heading(label: object, column: str) -> bool:
    word = re.sub(r"[\W_]?id$", "", column.casefold())
    return str(label).casefold() in (column.casefold(), {"ses": "session"}.get(word, word))
