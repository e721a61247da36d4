"""The lines of an import's account, and its warnings about the files as a whole."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from jointembed.english import count
from jointembed.errors import listing, warn
from jointembed.formats import merging, symmetry
from jointembed.formats.ids import stem
from jointembed.formats.survey import SurveyedFile

DIRECTED_HINT = "If an edge runs only from its source to its target, add --directed"
MOST_NOTES = 12  # more would tell of more files, and bury the rest of the account

# The words of a file's name that say how a connectome was made.
_PIPELINE_WORD = re.compile(
    r"(?<![^\W_])((atlas|seg|meas|stat|scale|res|parc|weight)-[^\W_]+|fa|md|sc|fc|n?count|lengths?"
    r"|sift2?|desikan|destrieux|glasser|(aal|schaefer|scale)\d*)(?![^\W_])",
    re.IGNORECASE,
)
# Files whose largest weights are this many times apart, with none between, may measure different
# things. A lower ratio finds more mixtures, and warns of more collections that are sound.
_SCALE_GAP = 100


def of_files(files: Sequence[SurveyedFile]) -> list[str]:
    """How the files were read. This also gives the warnings among those lines."""
    adjustments = merging.Adjustments()
    for file in files:
        adjustments += file.adjustments
    if symmetry.is_uneven(adjustments):
        warn(
            "--symmetrize mean halved the one-way edges of directed graphs, but graphs with no "
            "two-way edge were mirrored at full weight. With max or sum, all are treated alike."
        )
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
    mixture = _sign_of_mixture(files)
    if mixture:
        warnings.append(
            f"{mixture}. If they are different kinds of network, import each by its own glob"
        )
    n_graphs = sum(file.n_graphs for file in files)
    if adjustments[merging.ONE_SIDED] > n_graphs / 2:
        warnings.append(
            "The edges lie in one triangle, and are kept as one-way. If that is how undirected "
            "graphs were saved, leave out --directed"
        )
    return warnings


def _sign_of_mixture(files: Sequence[SurveyedFile]) -> str | None:
    """What suggests, in their names or else their weights, that the files are of several kinds."""
    pipelines = {
        tuple(word[0].lower() for word in _PIPELINE_WORD.finditer(stem(file.path)))
        for file in files
    }
    word_sets = [set(words) for words in pipelines if words]
    if len(word_sets) > 1:
        differing = set.union(*word_sets) - set.intersection(*word_sets)
        return f"The files' names mix {listing(sorted(differing))}" if differing else None

    with_edges = [file for file in files if file.largest_weight > 0]
    for small, large in pairwise(sorted(with_edges, key=lambda file: file.largest_weight)):
        if large.largest_weight > _SCALE_GAP * small.largest_weight:
            return (
                f"The weights reach {small.largest_weight:.3g} in {os.path.basename(small.path)}, "
                f"but {large.largest_weight:.3g} in {os.path.basename(large.path)}"
            )
    return None
