"""Vertex numbers that may be positions, and not names.

pandas labels a matrix without names 0, 1, 2, and R labels it 1, 2, 3 or V1, V2, V3. Such labels
are *counted*. They are made anew after a region is lost, and know nothing of an atlas's numbers, so
these matrices are treated as those without names are.
"""

import re
from dataclasses import replace

from jointembed import sides
from jointembed.errors import InputError, listing, warn
from jointembed.formats.vertices import AS_NAMES, Origins, VertexSet, integers, used_names

_FIRST_LABEL = re.compile(r"(V|X|Var|n|)([01])")  # MATLAB has Var1, and igraph n0
# Sparse graphs often lack the first or the last vertex. Files are only taken to count from
# different numbers if they use this share of the numbers, of which there must be so many.
_FULL_SHARE = 2 / 3
_FEWEST_NUMBERS = 5


def is_counted(vertices: VertexSet) -> bool:
    if not (vertices.of_matrix and vertices.names) or vertices.n_left is not None:
        return False
    start = _FIRST_LABEL.fullmatch(sides.label_of(vertices.names[0]))
    return start is not None and all(
        sides.label_of(name) == f"{start[1]}{number}"
        for number, name in enumerate(vertices.names, int(start[2]))
    )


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
    small = min(counted, key=lambda vertices: vertices.size)
    large = max(counted, key=lambda vertices: vertices.size)
    if small.size < large.size:
        raise InputError(
            f"{origins[small]} has {small.size:,} vertices, but {origins[large]} has "
            f"{large.size:,}. Their labels ({listing(small.names or (), 3)}) only count positions, "
            f"and do not show which are lacking. Save the matrices with their names. {AS_NAMES}"
        )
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


def check_first_numbers(origins: Origins) -> None:
    """Files that count from 0 must not be laid on files that count from 1."""
    numbers = integers(used_names(origins))
    if not numbers or min(numbers) != 0 or len(numbers) < _FEWEST_NUMBERS:
        return
    last = max(numbers)
    from_zero = [each for each in origins if "0" in (each.names or ())]
    to_last = [each for each in origins if str(last) in (each.names or ())]
    if not to_last or not set(from_zero).isdisjoint(to_last):
        return
    doubt = (
        f"{origins[from_zero[0]]} has the vertex 0 and {origins[to_last[0]]} has {last}, but no "
        "file has both. If some count from 0 and others from 1, number them alike."
    )
    fewest_used = min(max(each.size for each in sets) for sets in (from_zero, to_last))
    if fewest_used >= _FULL_SHARE * len(numbers):
        raise InputError(f"{doubt} {AS_NAMES}")
    warn(doubt)
