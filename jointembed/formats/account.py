"""The lines of an import's account, and its warnings about the files as a whole."""

import os
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jointembed.english import count
from jointembed.errors import listing, warn
from jointembed.formats import merging
from jointembed.formats.survey import SurveyedFile

DIRECTED_HINT = "If an edge runs only from its source to its target, add --directed"
MOST_NOTES = 12  # more would tell of more files, and bury the rest of the account


def of_files(files: Sequence[SurveyedFile]) -> list[str]:
    """How the files were read. This also gives the warnings among those lines."""
    adjustments = merging.Adjustments()
    for file in files:
        adjustments += file.adjustments
    warnings = _warnings(files, adjustments)
    for warning in warnings:
        warn(f"{warning}.")

    lines = [f"{change}: {count(n_graphs, 'graph')}" for change, n_graphs in adjustments.items()]
    edge_lists = [file for file in files if not file.parts[0].vertices.complete]
    if any(file.adjustments[merging.MIRRORED] for file in edge_lists):
        lines.append(DIRECTED_HINT)
    notes = Counter(note for file in files for note in file.notes)
    for note, n_files in notes.most_common(MOST_NOTES):
        lines.append(f"{note} ({count(n_files, 'file')})")
    return lines + warnings


def passed_over(paths: Sequence[str]) -> list[str]:
    """A line on the files that were not read as graphs, if there are any."""
    if not paths:
        return []
    names = [os.path.basename(path) for path in paths]
    # One name of each pattern stands before a second of any, so that a short list shows them all.
    example_of = {re.sub(r"\d+", "", name): name for name in reversed(names)}
    examples = list(reversed(example_of.values()))
    others = Counter(names) - Counter(examples)
    shown = listing([*examples, *others.elements()], most=max(6, min(len(examples), 20)))
    printable = shown.encode(errors="replace").decode()
    return [f"Passed over, as not graphs: {printable}"]


def empty_vertices(
    names: pd.Index, times_connected: np.ndarray | None, n_graphs: int, as_missing: bool
) -> list[str]:
    """A line on the vertices that have edges in some graphs and none in others, if that is odd.

    `times_connected` (vertex,) counts the graphs in which each has an edge.
    """
    if times_connected is None:
        return []
    ever = times_connected > 0
    sometimes = ever & (times_connected < n_graphs)
    if not sometimes.any():
        return []
    if as_missing:
        outcome = "Taken as missing there"
    elif times_connected[ever].mean() < n_graphs / 2:  # as in sparse layers, where it is usual
        return []
    else:
        outcome = "If these are regions that were not measured, add --empty-vertices missing"
    return [
        f"Vertices without edges in only some graphs: {sometimes.sum():,} "
        f"({listing(names[sometimes], 5)}). {outcome}"
    ]


def _warnings(files: Sequence[SurveyedFile], adjustments: merging.Adjustments) -> list[str]:
    distinct = dict.fromkeys(warning for file in files for warning in file.warnings)
    warnings = list(distinct)[:MOST_NOTES]
    n_graphs = sum(file.n_graphs for file in files)
    if adjustments[merging.ONE_SIDED] > n_graphs / 2:
        warnings.append(
            "The edges lie in one triangle, and are kept as one-way. If that is how undirected "
            "graphs were saved, leave out --directed"
        )
    return warnings
