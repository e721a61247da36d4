"""One set of vertices for all files, and where each file's vertices lie in it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jointembed import sides
from jointembed.errors import InputError, listing, warn
from jointembed.formats import spellings
from jointembed.formats.limits import check_size
from jointembed.formats.text import ROUNDED, natural_key
from jointembed.graphs import Graphs, unnamed

LEFT_OUT = -1  # the position of a file's vertex that the collection does not have
AS_NAMES = "If they are names as they stand, add --match-vertices exact."

_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)  # so many digits fit in an int64
# A vertex number that is this many times the next largest may be a slip of the hand. A lower
# ratio finds more slips, and warns of more files that are right.
_STRAY_NUMBER_RATIO = 1000
# Two lists of edges with no vertex in common name the same vertices in two ways, if each has so
# many and together they have this share of all. Sparser graphs are often apart by chance.
_FEWEST_RENAMED = 5
_RENAMED_SHARE = 0.9


@dataclass(frozen=True)
class VertexSet:
    """The vertices of some graphs, in the order that their blocks use."""

    size: int
    names: tuple[str, ...] | None  # None where vertices are known only by position
    complete: bool  # an edge list is not: it leaves out the vertices that have no edges
    n_left: int | None = None  # of bipartite graphs, whose left vertices come first
    of_matrix: bool = False  # whether the names are labels of rows, which a program may have made

    @property
    def shape(self) -> tuple[int, int]:
        """That of the graphs' matrices."""
        if self.n_left is None:
            return self.size, self.size
        return self.n_left, self.size - self.n_left

    def __str__(self) -> str:
        """How many there are, for messages."""
        return f"{self.size:,}" if self.n_left is None else "{:,} × {:,}".format(*self.shape)

    def side(self, side: str) -> "VertexSet":
        """The vertices on one side of bipartite graphs."""
        part = slice(self.n_left) if side == sides.LEFT else slice(self.n_left, None)
        names = None if self.names is None else self.names[part]
        return VertexSet(len(range(self.size)[part]), names, self.complete, None, self.of_matrix)


# Each distinct set of vertices, with the first file (or object) that has it, for messages.
Origins = Mapping[VertexSet, str]


@dataclass
class Alignment:
    """The collection's vertices, and the way from each file's vertices to them."""

    table: pd.DataFrame  # indexed by vertex name
    position_of: Mapping[str, int]  # for each name that the files use
    notes: list[str] = field(default_factory=list)
    # For matrices without names: the position of each row, if some rows are left out.
    row_positions: np.ndarray | None = None

    def positions(self, vertices: VertexSet) -> np.ndarray | None:
        """Where these vertices lie in the collection, or `LEFT_OUT`. None if they are in place."""
        if vertices.names is None:
            return self.row_positions
        positions = np.array([self.position_of[name] for name in vertices.names], np.int32)
        in_place = np.array_equal(positions, np.arange(len(self.table)))
        return None if in_place else positions


def inferred(origins: Origins, match: str | None = None) -> Alignment:
    """The vertices that the files name between them. `match` is the option `match_vertices`."""
    named = [vertices for vertices in origins if vertices.names is not None]
    nameless = only_nameless_set(origins)
    if nameless and not named:
        return Alignment(unnamed(nameless.size, "vertex"), {})

    if match != "exact":
        check_not_rounded(origins)
    spelling, notes = _usual_spellings(origins, match)
    names = list(dict.fromkeys(spelling.values()))
    if not names:
        raise InputError(f"{origins[named[0]]} has no edges, and no other file names a vertex.")
    numbers = integers(names)
    if numbers:
        ordered, numbering_notes = _numbered_vertices(sorted(numbers), named, nameless)
        names = [str(number) for number in ordered]
        notes += numbering_notes
    else:
        names = _named_vertices(names, named, spelling)
    check_size(1, len(names), dense=False)

    position_of_usual = {name: position for position, name in enumerate(names)}
    position_of = {name: position_of_usual[usual] for name, usual in spelling.items()}
    alignment = Alignment(pd.DataFrame(index=name_index(names)), position_of, notes)
    if match != "exact":
        _check_overlap(origins, alignment)
    if nameless:
        _check_order_is_known(origins, nameless, alignment)
        notes.append("Matrices without names taken to have the other files' vertex order")
    return alignment


def existing(origins: Origins, table: pd.DataFrame, location: str) -> Alignment:
    """The vertices of the collection at `location`, which the graphs are to join."""
    alignment = Alignment(table, spellings.lookup(used_names(origins), table.index.astype(str)))
    remedy = "Graphs are appended only on the same vertices."
    check_within(origins, alignment, location, remedy)
    for vertices, origin in origins.items():
        if vertices.complete and vertices.size != len(table):
            raise InputError(
                f"{origin} has {vertices.size:,} vertices, but {location} has {len(table):,}. "
                f"{remedy}"
            )
    return alignment


def positions_of_old(old: Graphs, table: pd.DataFrame) -> np.ndarray | None:
    """Where the vertices of `old` lie in the `table` of an append. None if it adds no vertex."""
    if len(table) == old.n_vertices:
        return None
    return table.index.astype(str).get_indexer(old.vertices.index.astype(str))


def check_not_rounded(origins: Origins) -> None:
    for vertices, origin in origins.items():
        suspects = (sides.label_of(name) for name in vertices.names or () if "E+" in name)
        if rounded := next(filter(ROUNDED.fullmatch, suspects), None):
            raise InputError(
                f"{origin}: A spreadsheet has rounded the names of its vertices, as in {rounded}, "
                "so different ones may have become one. Export it again, with those columns as "
                f"text. {AS_NAMES}"
            )


def check_within(
    origins: Origins, alignment: Alignment, owner: str, remedy: str, match: str | None = None
) -> None:
    """Require a place for every file's vertices. `owner` is whose vertices those places are."""
    size = len(alignment.table)
    n_rows = size if alignment.row_positions is None else len(alignment.row_positions)
    for vertices, origin in origins.items():
        if vertices.names is None:
            if vertices.size != n_rows:
                raise InputError(
                    f"{origin} has {vertices.size:,} vertices, but {owner} has {size:,}. {remedy}"
                )
            continue
        unknown = [name for name in vertices.names if name not in alignment.position_of]
        if unknown:
            raise InputError(
                f"{origin} has vertices that are not among the {size:,} of {owner}: "
                f"{listing(unknown, 5)}. {remedy}"
            )
        positions = [alignment.position_of[name] for name in vertices.names]
        kept = [position for position in positions if position != LEFT_OUT]
        may_merge = match == "loose" and not vertices.complete
        if len(set(kept)) < len(kept) and not may_merge:
            raise InputError(
                f"{origin} spells a vertex of {owner} in two ways. Use one, or for a list of "
                "edges add --match-vertices loose."
            )


def name_index(names: Sequence[str]) -> pd.Index:
    """The index of a vertex table. Names that are all whole numbers become numbers."""
    numbers = integers(names)
    return pd.Index(names if numbers is None else numbers, name="vertex")


def used_names(sets: Iterable[VertexSet]) -> list[str]:
    """Each name once, in the order in which they first occur."""
    return list(dict.fromkeys(name for vertices in sets for name in vertices.names or ()))


def integers(names: Sequence[str]) -> list[int] | None:
    """The names as numbers, or None unless all are."""
    return list(map(int, names)) if all(map(_INTEGER.fullmatch, names)) else None


def only_nameless_set(origins: Origins) -> VertexSet | None:
    """The vertices of the matrices without names, if there are any. All must have one size."""
    nameless = [vertices for vertices in origins if vertices.names is None]
    reason = (
        "Matrices without vertex names must all have the same size. If these are of two atlases, "
        "import each by its own glob."
    )
    check_one_size(nameless, origins, reason)
    return nameless[0] if nameless else None


def check_one_size(sets: Sequence[VertexSet], origins: Origins, reason: str) -> None:
    if len({vertices.shape for vertices in sets}) > 1:
        small, *_, large = sorted(sets, key=lambda vertices: vertices.shape)
        raise InputError(
            f"{origins[small]} has {small} vertices, but {origins[large]} has {large}. {reason}"
        )


def _usual_spellings(origins: Origins, match: str | None) -> tuple[dict[str, str], list[str]]:
    """The name that each used one stands for, and notes for the account.

    Two spellings are one vertex if no file has both. A matrix that has both shows that they are
    two, but a list of edges may have been typed or pasted together.
    """
    used = used_names(origins)
    as_written = {name: name for name in used}
    spelling = as_written if match == "exact" else spellings.usual(used)
    if spelling == as_written:
        return spelling, []
    variants = listing(f"{usual} and {name}" for name, usual in spelling.items() if name != usual)
    with_both = [
        vertices
        for vertices in origins
        if vertices.names and len({spelling[name] for name in vertices.names}) < vertices.size
    ]
    if any(vertices.complete for vertices in with_both):
        return as_written, []
    if with_both and match != "loose":
        raise InputError(
            f"{origins[with_both[0]]} has names that differ only in case or a stop, or as R or a "
            f"spreadsheet rewrites them: {variants}. Add --match-vertices loose if they are the "
            "same vertex, or else --match-vertices exact."
        )
    return spelling, [f"Taken for one vertex: {variants}"]


def _named_vertices(
    names: list[str], named: list[VertexSet], spelling: dict[str, str]
) -> list[str]:
    """The names in the order of the first matrix that has them all, or else sorted."""
    for vertices in named:
        if vertices.complete and vertices.size == len(names):
            return [spelling[name] for name in vertices.names or ()]
    return sorted(names, key=natural_key)


def _numbered_vertices(
    numbers: list[int], named: list[VertexSet], nameless: VertexSet | None
) -> tuple[Sequence[int], list[str]]:
    """The collection's vertices, from the ascending numbers in use, and notes for the account.

    Edge lists do not show isolated vertices. So if their numbers seem to count vertices, from 0
    or from 1, the gaps are filled.
    """
    if len(numbers) > 2 and numbers[-1] > _STRAY_NUMBER_RATIO * numbers[-2] > 0:
        warn(f"The vertex {numbers[-1]} is far past the next largest, {numbers[-2]}. A mistake?")
    if any(vertices.complete for vertices in named) or numbers[0] < 0:
        return numbers, []
    first = 0 if numbers[0] == 0 else 1
    last = numbers[-1]
    if nameless:
        # The numbers count the matrices' rows. Without a 0, only the last row's shows from where.
        counts_rows = last < nameless.size if first == 0 else last == nameless.size
        if counts_rows:
            return range(first, first + nameless.size), []
    span = last + 1 - first
    if span == len(numbers):
        return numbers, []
    if span >= 2 * len(numbers):
        note = f"Vertex numbers taken as labels: only those with edges, of {first} to {last}"
        return numbers, [note]
    gaps = np.setdiff1d(np.arange(first, last + 1), numbers)
    return range(first, last + 1), [f"Vertices in no file, kept as isolated: {listing(gaps)}"]


def _check_overlap(origins: Origins, alignment: Alignment) -> None:
    """Files that name their vertices in different ways must not be laid side by side."""
    size = len(alignment.table)
    names_of = {vertices: vertices.names for vertices in origins if vertices.names}
    largest = max(names_of, key=lambda vertices: vertices.size)
    in_largest = {alignment.position_of[name] for name in names_of[largest]}
    for vertices, names in names_of.items():
        if not in_largest.isdisjoint(alignment.position_of[name] for name in names):
            continue
        message = (
            f"{origins[vertices]} ({listing(names, 3)}) shares no vertex with "
            f"{origins[largest]} ({listing(names_of[largest], 3)})."
        )
        only_one_is_numbered = (integers(names) is None) != (integers(names_of[largest]) is None)
        if vertices.complete or largest.complete or only_one_is_numbered:
            raise InputError(f"{message} Name the vertices alike in all files.")
        both_sizes = vertices.size + largest.size
        if vertices.size >= _FEWEST_RENAMED and both_sizes >= _RENAMED_SHARE * size:
            raise InputError(f"{message} Name the vertices alike in all files. {AS_NAMES}")
        warn(message)  # two edge lists may well have no vertex in common
        break
    short = [origins[each] for each in names_of if each.complete and each.size < size]
    if short:
        warn(f"Of the {size:,} vertices, some are absent from {listing(short, 3)}.")


def _check_order_is_known(origins: Origins, nameless: VertexSet, alignment: Alignment) -> None:
    """A matrix without names can join named graphs only if those agree on an order."""
    index = alignment.table.index
    matrices = [vertices for vertices in origins if vertices.names and vertices.complete]
    if matrices:
        order_is_known = all(alignment.positions(vertices) is None for vertices in matrices)
    else:
        order_is_known = pd.api.types.is_integer_dtype(index)
    if nameless.size != len(index) or not order_is_known:
        raise InputError(
            f"{origins[nameless]} has {nameless.size:,} vertices without names, which cannot be "
            f"matched to the {len(index):,} that other files name ({listing(index, 4)}). "
            "Add --vertices with the names in the matrix's order."
        )
