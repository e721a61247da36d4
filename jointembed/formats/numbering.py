"""Vertex numbers that may be positions, and not names.

pandas labels a matrix without names 0, 1, 2, and R labels it 1, 2, 3 or V1, V2, V3. Such labels
are *counted*. They are made anew after a region is lost, and know nothing of an atlas's numbers, so
these matrices are treated as those without names are.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from jointembed import sides
from jointembed.errors import InputError, listing, warn
from jointembed.formats.vertices import (
    AS_NAMES,
    Origins,
    VertexSet,
    check_one_size,
    integers,
    used_names,
)

# What programs put before a position: MATLAB has Var1, igraph n0, readr ...1 and polars column_1.
_NUMBERED = re.compile(
    r"((?:[vxnc]|var|col|column|field|unnamed|node|vertex|roi|region|parcel|mean)[ _.:-]*|\.\.\.|)"
    r"([0-9]{1,18})",
    re.IGNORECASE,
)
_FEWEST_NUMBERS = 5  # that can show two ways of counting
# Graphs are taken to count from different numbers if what suggests it has less than this chance.
_BY_CHANCE = 0.01


def numbers_in(labels: Sequence[str]) -> list[int]:
    """Those of labels that are only numbered, all in one way, as 7, V7 or ROI_007. Else none."""
    matches = [match for label in labels if (match := _NUMBERED.fullmatch(label))]
    if len(matches) < len(labels) or len({match[1] for match in matches}) > 1:
        return []
    return [int(match[2]) for match in matches]


def are_counted(labels: Sequence[str]) -> bool:
    """Whether they only count positions, from 0 or from 1."""
    if numbers_in(labels[:1]) not in ([0], [1]):
        return False
    numbers = numbers_in(labels)
    return bool(numbers) and numbers == list(range(numbers[0], numbers[0] + len(labels)))


def is_counted(vertices: VertexSet) -> bool:
    if not (vertices.of_matrix and vertices.names) or vertices.n_left is not None:
        return False
    return are_counted([sides.label_of(name) for name in vertices.names])


def without_names(vertices: VertexSet) -> VertexSet:
    return replace(vertices, names=None, of_matrix=False)


def counted_sets(origins: Origins) -> list[VertexSet]:
    """Those whose labels are only positions. They must all have one size."""
    counted = list(filter(is_counted, origins))
    labels = set(used_names(counted))
    # A matrix that skips a number, or has another order, shows that the numbers are names.
    others = (each for each in origins if each.complete and each not in counted)
    if not counted or not labels.isdisjoint(used_names(others)):
        return []
    reason = (
        f"Their labels ({listing(counted[0].names or (), 3)}) only count positions, and do not "
        f"show which are lacking. Save the matrices with their names. {AS_NAMES}"
    )
    check_one_size(counted, origins, reason)
    return counted


def aligned_by_position(origins: Origins) -> dict[VertexSet, VertexSet]:
    """What stands for each counted set, where the files alone give the vertices.

    That is the first of them, so that its labels stay, unless other files have further names.
    """
    counted = counted_sets(origins)
    if not counted:
        return {}
    first = counted[0]
    other_names = used_names(each for each in origins if each not in counted)
    has_all_names = set(other_names) <= set(first.names or ())
    return dict.fromkeys(counted, first if has_all_names else without_names(first))


def check_first_numbers(origins: Origins, graphs: Iterable[tuple[str, Sequence[str]]]) -> None:
    """Graphs that count from 0 must not be laid on graphs that count from 1.

    Then no graph has both the vertex 0 and the last one. But sparse graphs lack vertices by chance,
    so that is weighed against how many of the others each lacks. `graphs` gives the name of each
    graph and those of its vertices.
    """
    numbers = integers(used_names(origins))
    if not numbers or min(numbers) != 0 or len(numbers) < _FEWEST_NUMBERS:
        return
    last = max(numbers)
    rows = []
    for name, labels in filter(lambda graph: graph[1], graphs):
        own = np.array(labels, int)
        lowest, highest = own.min(), own.max()
        if (lowest, highest) == (0, last):
            return
        rows.append((name, lowest, highest, np.count_nonzero(own % last) / (last - 1)))
    if not rows:
        return
    names, lowest, highest, share = map(np.array, zip(*rows, strict=True))
    from_zero, to_last = lowest == 0, highest == last
    if not (from_zero.any() and to_last.any()):
        return
    # Graphs that end well before the last vertex are not shifted by one: their vertices change.
    # A few vertices at the end may be lacking by chance, and more so in sparser graphs.
    if (last - 1 - highest[from_zero].max()) * share.mean() > 3 * (1 - share.mean()):
        return

    none_has_both = np.prod(1 - share**2)
    # A vertex that few graphs have, such as a newcomer, misses the other one more easily.
    rarer_misses = max(np.prod(1 - share[from_zero]), np.prod(1 - share[to_last]))
    doubt = (
        f"{names[from_zero][0]} has the vertex 0 and {names[to_last][0]} has {last}, but no graph "
        "has both. If some count from 0 and others from 1, number them alike."
    )
    if none_has_both < _BY_CHANCE and rarer_misses < 10 * _BY_CHANCE:
        raise InputError(f"{doubt} {AS_NAMES}")
    if none_has_both < 5 * _BY_CHANCE:
        warn(doubt)
