"""One set of vertices for all files, and where each file's vertices lie in it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing, warn
from jointembed.formats.parts import check_size
from jointembed.formats.survey import VertexSet
from jointembed.formats.text import natural_key
from jointembed.graphs import unnamed

# Each set of vertices, with the first file (or object) that has it.
Holders = Mapping[VertexSet, str]

_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)


@dataclass
class Alignment:
    table: pd.DataFrame  # indexed by vertex name
    position: Mapping[str, int]  # of each name that the files use
    notes: list[str] = field(default_factory=list)
    rows: np.ndarray | None = None  # of each row of a matrix without names, if some are left out

    def positions(self, vertices: VertexSet) -> np.ndarray | None:
        """Where these vertices lie in the collection; None if they are in place already.

        One that is left out has -1.
        """
        if vertices.names is None:
            return self.rows
        found = np.fromiter(map(self.position.__getitem__, vertices.names), np.int32)
        return None if np.array_equal(found, np.arange(len(self.table))) else found


def name_index(names: Sequence[str]) -> pd.Index:
    numbers = integers(names)
    return pd.Index(names if numbers is None else numbers, name="vertex")


def inferred(holders: Holders, counts: Mapping[VertexSet, int]) -> Alignment:
    """The vertices that the files name between them. `counts` says how many have each set."""
    named = [found for found in holders if found.names is not None]
    nameless = sorted((found for found in holders if found.names is None), key=lambda s: -counts[s])
    if len(nameless) > 1:
        usual, odd = nameless[0], nameless[-1]
        raise InputError(
            f"{holders[odd]} has {odd.size:,} vertices, but {holders[usual]} has {usual.size:,}. "
            "Matrices without vertex names must all have the same size. If these are of two "
            "atlases, import each by its own glob."
        )
    if not named:
        return Alignment(unnamed(nameless[0].size, "vertex"), {})
    notes: list[str] = []
    spelling = _spellings(named, notes)
    names = _ordered(named, spelling, nameless[0].size if nameless else None, notes)
    if not names:
        raise InputError(f"{holders[named[0]]} has no edges, and no other file names a vertex.")
    check_size(1, len(names), dense=False)
    position = {name: at for at, name in enumerate(names)}
    position = {name: position[usual] for name, usual in spelling.items()}
    alignment = Alignment(pd.DataFrame(index=name_index(names)), position, notes)
    _check_overlap(holders, alignment)
    if nameless:
        _check_mixture(holders, nameless[0], alignment)
    return alignment


def existing(holders: Holders, table: pd.DataFrame, location: str) -> Alignment:
    """The vertices of a collection that the graphs are to join."""
    alignment = Alignment(table, lookup(used_names(holders), table.index.astype(str)))
    remedy = "Graphs are appended only on the same vertices."
    check_within(holders, alignment, location, remedy)
    for found, holder in holders.items():
        if found.complete and found.size != len(table):
            raise InputError(
                f"{holder} has {found.size:,} vertices, but {location} has {len(table):,}. {remedy}"
            )
    return alignment


def used_names(sets: Iterable[VertexSet]) -> list[str]:
    return list(dict.fromkeys(name for found in sets for name in found.names or ()))


def integers(names: Sequence[str]) -> list[int] | None:
    return list(map(int, names)) if all(map(_INTEGER.fullmatch, names)) else None


def lookup(used: Iterable[str], names: Iterable[str]) -> dict[str, int]:
    """The position among `names` of each used name that is there, in any letter case if clear."""
    exact = {name: at for at, name in enumerate(names)}
    cases = Counter(map(str.casefold, exact))
    loose = {name.casefold(): at for name, at in exact.items() if cases[name.casefold()] == 1}
    found = ((name, exact.get(name, loose.get(name.casefold()))) for name in used)
    return {name: at for name, at in found if at is not None}


def _spellings(named: list[VertexSet], notes: list[str]) -> dict[str, str]:
    """Each name's first spelling. Case tells vertices apart only if it does so within a file."""
    used = used_names(named)
    first: dict[str, str] = {}
    spelling = {name: first.setdefault(name.casefold(), name) for name in used}
    if len(first) == len(used):
        return spelling
    others = listing(f"{usual} and {name}" for name, usual in spelling.items() if name != usual)
    if any(len({spelling[name] for name in found.names or ()}) < found.size for found in named):
        warn(f"Names that differ only in letter case are kept as different vertices: {others}.")
        return {name: name for name in used}
    notes.append(f"Taken for one vertex: {others}")
    return spelling


def _ordered(
    named: list[VertexSet], spelling: dict[str, str], size: int | None, notes: list[str]
) -> list[str]:
    names = list(dict.fromkeys(spelling.values()))
    numbers = integers(names)
    if not numbers:
        whole = next((s.names for s in named if s.complete and s.size == len(names)), None)
        return [spelling[name] for name in whole] if whole else sorted(names, key=natural_key)
    numbers.sort()
    _warn_of_odd_numbers(named, numbers)
    base, last = int(numbers[0] > 0), numbers[-1]
    if any(found.complete for found in named) or numbers[0] < 0:
        return list(map(str, numbers))
    if size and base + size > last and (not base or last == size):
        return list(map(str, range(base, base + size)))
    if last + 1 - base == len(numbers):
        return list(map(str, numbers))
    if 2 * len(numbers) <= last + 1 - base:
        notes.append(f"Vertex numbers taken as labels: only those with edges, of {base} to {last}")
        return list(map(str, numbers))
    gaps = np.setdiff1d(np.arange(base, last + 1), numbers)
    notes.append(f"Vertices in no file, kept as isolated: {listing(gaps)}")
    return list(map(str, range(base, last + 1)))


def _warn_of_odd_numbers(named: list[VertexSet], numbers: list[int]) -> None:
    if len(numbers) > 2 and numbers[-1] > 1000 * numbers[-2] > 0:
        warn(f"The vertex {numbers[-1]} is far past the next largest, {numbers[-2]}. A mistake?")
    ends = {"0", str(numbers[-1])}
    ranges = {frozenset(ends.intersection(found.names or ())) for found in named}
    if len(numbers) > 5 and {frozenset([end]) for end in ends} <= ranges and ends not in ranges:
        warn(
            f"Some files have the vertex 0 and others {numbers[-1]}, but none has both. If some "
            "count from 0 and others from 1, renumber them: vertices are matched by name."
        )


def _check_overlap(holders: Holders, alignment: Alignment) -> None:
    """Files that name their vertices in different ways must not be laid side by side."""
    named = [found for found in holders if found.names]
    largest = max(named, key=lambda found: found.size)
    common = {alignment.position[name] for name in largest.names or ()}
    for found in named:
        if common.isdisjoint(alignment.position[name] for name in found.names or ()):
            message = (
                f"{holders[found]} ({listing(found.names or (), 3)}) shares no vertex with "
                f"{holders[largest]} ({listing(largest.names or (), 3)})."
            )
            numbered = {integers(each.names or ()) is None for each in (found, largest)}
            if found.complete or largest.complete or len(numbered) > 1:
                raise InputError(f"{message} Name the vertices alike in all files.")
            warn(message)
            break
    size = len(alignment.table)
    if short := [holders[found] for found in named if found.complete and found.size < size]:
        warn(f"Of the {size:,} vertices, some are absent, and so isolated, in {listing(short, 3)}.")


def _check_mixture(holders: Holders, nameless: VertexSet, alignment: Alignment) -> None:
    """A matrix without names can join named graphs only if those agree on an order."""
    index = alignment.table.index
    complete = [found for found in holders if found.names and found.complete]
    counted = pd.api.types.is_integer_dtype(index)
    agreed = all(alignment.positions(found) is None for found in complete) and (complete or counted)
    if nameless.size != len(index) or not agreed:
        raise InputError(
            f"{holders[nameless]} has {nameless.size:,} vertices without names, which cannot be "
            f"matched to the {len(index):,} that other files name ({listing(index, 4)}). "
            "Add --vertices with the names in the matrix's order."
        )
    alignment.notes.append("Matrices without names taken to have the other files' vertex order")


def check_within(holders: Holders, alignment: Alignment, where: str, remedy: str) -> None:
    size = len(alignment.table)
    for found, holder in holders.items():
        if found.names is None and found.size != (
            size if alignment.rows is None else len(alignment.rows)
        ):
            raise InputError(
                f"{holder} has {found.size:,} vertices, but {where} has {size:,}. {remedy}"
            )
        if strays := [name for name in found.names or () if name not in alignment.position]:
            raise InputError(
                f"{holder} has vertices that are not among the {size:,} of {where}: "
                f"{listing(strays, 5)}. {remedy}"
            )
        places = [at for name in found.names or () if (at := alignment.position[name]) >= 0]
        if len(set(places)) < len(places):
            raise InputError(f"{holder} spells a vertex of {where} in two ways. Use one.")
