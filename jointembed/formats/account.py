"""The lines of an import's account, and its warnings about the files as a whole."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

from jointembed.errors import listing, warn
from jointembed.formats import symmetry
from jointembed.formats.ids import stem
from jointembed.formats.survey import File

_MOST_NOTES = 12
# The words of a file's name that say how a connectome was made.
_KIND = re.compile(
    r"(?<![^\W_])((atlas|seg|meas|stat|scale|res|parc|weight)-[^\W_]+|fa|md|sc|fc|n?count|lengths?"
    r"|sift2?|desikan|destrieux|glasser|(aal|schaefer|scale)\d*)(?![^\W_])",
    re.IGNORECASE,
)
_SCALE_GAP = 100
DIRECTED_HINT = "If an edge runs only from its source to its target, add --directed"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def of_files(files: Sequence[File]) -> list[str]:
    """How the files were read."""
    adjusted = sum((file.adjusted for file in files), Counter[str]())
    if symmetry.is_uneven(adjusted):
        warn(
            "--symmetrize mean halved the one-way edges of directed graphs, but graphs with no "
            "two-way edge were mirrored at full weight. With max or sum, all are treated alike."
        )
    cautions = [*dict.fromkeys(c for file in files for c in file.cautions)][:_MOST_NOTES]
    cautions += _mixtures(files)
    if 2 * adjusted[symmetry.ONE_SIDED] > sum(file.n_graphs for file in files):
        cautions.append(
            "The edges lie in one triangle, and are kept as one-way. If that is how undirected "
            "graphs were saved, leave out --directed"
        )
    for caution in cautions:
        warn(f"{caution}.")
    notes = Counter(note for file in files for note in file.notes).most_common(_MOST_NOTES)
    lines = [f"{what}: {count(number, 'graph')}" for what, number in adjusted.items()]
    lists = (file for file in files if not file.pieces[0].vertices.complete)
    if any(file.adjusted[symmetry.MIRRORED] for file in lists):
        lines.append(DIRECTED_HINT)
    return lines + [f"{note} ({count(number, 'file')})" for note, number in notes] + cautions


def passed_over(surveyed: Sequence[File], paths: list[str]) -> list[str]:
    """Each kind of name stands before a second of any, so that a short list shows them all."""
    names = [os.path.basename(file.path) for file in surveyed if not file.pieces]
    names += map(os.path.basename, paths)
    kinds = {re.sub(r"\d+", "", name): name for name in reversed(names)}
    first = dict.fromkeys(reversed(kinds.values()))
    rest = Counter(names) - Counter(first.keys())
    shown = listing([*first, *rest.elements()], max(6, min(len(first), 20)))
    printable = shown.encode(errors="replace").decode()
    return [f"Passed over, as not graphs: {printable}"] if names else []


def empty_vertices(names: pd.Index, used: Any, n_graphs: int, missing: bool) -> list[str]:
    """`used` counts the graphs in which each vertex has an edge, or is None."""
    if used is None or not (partly := (used > 0) & (used < n_graphs)).any():
        return []
    if not missing and used[used > 0].mean() < n_graphs / 2:  # as in sparse layers, which is usual
        return []
    remedy = "If these are regions that were not measured, add --empty-vertices missing"
    return [
        f"Vertices without edges in only some graphs: {partly.sum():,} "
        f"({listing(names[partly], 5)}). {'Taken as missing there' if missing else remedy}"
    ]


def _mixtures(files: Sequence[File]) -> list[str]:
    remedy = "If they are different kinds of network, import each by its own glob"
    kinds = {tuple(m[0].lower() for m in _KIND.finditer(stem(file.path))): file for file in files}
    kinds.pop((), None)
    if len(kinds) > 1:
        words = set.union(*map(set, kinds)) - set.intersection(*map(set, kinds))
        return [f"The files' names mix {listing(sorted(words))}. {remedy}"] * bool(words)
    ranked = sorted((file for file in files if file.largest > 0), key=lambda file: file.largest)
    for small, large in pairwise(ranked):
        if large.largest > _SCALE_GAP * small.largest:
            return [
                f"The weights reach {small.largest:.3g} in {os.path.basename(small.path)}, but "
                f"{large.largest:.3g} in {os.path.basename(large.path)}. {remedy}"
            ]
    return []
