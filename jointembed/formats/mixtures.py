"""Whether the files of one import hold different kinds of network, such as counts and lengths.

Their names may show that, or their weights, or their vertices. No analysis of such a mixture means
anything, so it is refused unless the user allows it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from jointembed.errors import InputError, listing
from jointembed.formats import ids, spellings
from jointembed.formats.survey import SurveyedFile, WeightSummary
from jointembed.formats.vertices import Origins, used_names

_REMEDY = (
    "If they are different kinds of network, choose one by a glob or by --where. If they "
    "belong together, add --allow-mixed."
)
# The entities of a BIDS name that say how a connectome was made.
_METHOD_ENTITY = re.compile(
    r"(?<![^\W_])(?:atlas|seg|meas|measure|stat|scale|res|parc|desc|weight(?!-\d))-[^\W_]+"
)
# Such a word may also be a place or a diagnosis, so it counts only if nothing else tells two files
# of a subject apart.
_METHOD_WORD = re.compile(
    r"(?<![^\W_])((mean|fiber|fibre)?(len(gths?)?|n?counts?|fa)|nos|sift2?|streamlines?|[sf]c"
    r"|pearson|spearman|partial|p?corr?|correlations?|tangent|cov(ariance)?|precision|fisherz?"
    r"|desikan|destrieux|glasser|brainnetome|(aal|schaefer|gordon|scale|shen)\d*|cc[24]00)"
    r"(?![^\W_])"
)
# Files whose largest weights are this many times apart, with none between, are in different
# units. A lower ratio finds more mixtures, and asks about more collections that are sound.
_SCALE_GAP = 50
# Busy and quiet days differ as much in their largest counts, but not so much in their usual ones.
_USUAL_COUNT_GAP = 10
_LEAST_SCALED_COUNT = 5  # as a graph's largest weight, which Fisher's z does not reach
# A matrix that lacks this share of the vertices, and this many, may be of another atlas.
_ABSENT_SHARE = 0.2
_FEWEST_ABSENT = 3


def check_names(paths: Sequence[str], old_name: str | None) -> None:
    """`old_name` is that of the last file that was imported before."""
    root = os.path.commonpath([os.path.dirname(path) for path in paths])
    names = [os.path.join(os.path.dirname(path), ids.stem(path))[len(root) :] for path in paths]
    methods = _mixed_methods(names)
    if old_name and not methods:
        methods = _mixed_methods([old_name, ids.stem(paths[0])])
    if methods:
        others = " with others" if len(methods) == 1 else ""
        raise InputError(f"The files' names mix {listing(sorted(methods))}{others}. {_REMEDY}")


def check_kinds(weights: Mapping[str, WeightSummary]) -> None:
    """Counts do not go with correlations. The `weights` are by the name of their graph."""
    # Fisher's z passes 1, but seldom.
    shares = [
        name
        for name, each in weights.items()
        if not each.are_whole and (each.largest <= 1 or (each.are_signed and each.median < 1))
    ]
    signed = [name for name in shares if weights[name].are_signed]
    for name, each in weights.items():
        # Counts that were scaled, as by SIFT2, are known only beside negative weights.
        unlike, least = (shares, 1) if each.are_whole else (signed, _LEAST_SCALED_COUNT)
        if unlike and not each.are_signed and each.largest > least:
            raise InputError(
                f"The weights are counts in {name}, but correlations or shares in {unlike[0]}. "
                f"{_REMEDY}"
            )


def check_units(weights: Mapping[str, WeightSummary]) -> None:
    """The `weights` are by the name of their file."""
    for one, other in pairwise(sorted(weights, key=lambda name: weights[name].largest)):
        small, large = weights[one], weights[other]
        are_whole = small.are_whole and large.are_whole
        if are_whole and large.median <= _USUAL_COUNT_GAP * small.median:
            continue
        if large.largest > _SCALE_GAP * small.largest:
            raise InputError(
                f"The weights reach {small.largest:.3g} in {one}, but {large.largest:.3g} in "
                f"{other}. {_REMEDY}"
            )


def check_atlases(files: Sequence[SurveyedFile], origins: Origins) -> None:
    """Matrices with names may lack a few of one another's vertices, but not many.

    A sparse network's matrix often has only the vertices with edges, so that each has its own.
    """
    matrices = [vertex_set for vertex_set in origins if vertex_set.of_matrix]
    parts = [part for file in files for part in file.parts if part.vertices.of_matrix]
    n_pairs = sum(len(part.graphs) * part.graphs.space.n_pairs() for part in parts)
    are_sparse = 2 * sum(part.n_weights for part in parts) < n_pairs
    if len(matrices) < 2 or (are_sparse and 2 * len(matrices) > len(parts)):
        return
    spelling = spellings.usual(used_names(matrices))
    names = dict.fromkeys(spelling.values())
    for vertex_set in matrices:
        own = {spelling[name] for name in vertex_set.names or ()}
        if len(names) - len(own) >= max(_FEWEST_ABSENT, _ABSENT_SHARE * len(names)):
            absent = [name for name in names if name not in own]
            raise InputError(
                f"{origins[vertex_set]} lacks {len(absent):,} of the {len(names):,} vertices "
                f"({listing(absent, 3)}), as if it were of another atlas. {_REMEDY}"
            )


def _mixed_methods(names: Sequence[str]) -> frozenset[str]:
    """The words that say how the graphs were made, if the names differ in them."""
    stated = set()
    of_twins = defaultdict(set)  # by the rest of the name
    # Without their subjects, thousands of names are mostly a few.
    for name in {re.sub(r"(?<=sub-)[^\W_]+", "0", name.casefold()) for name in names}:
        entities = _METHOD_ENTITY.findall(name)
        # A number in `desc` mostly counts windows or repeats.
        method = {re.sub(r"(?<=^desc-)([a-z]+)\d+$", r"\1", entity) for entity in entities}
        suffix = name.rpartition("_")[2]
        if entities and "sub-" in name and suffix.isalpha():  # in BIDS, it says what the file holds
            method.add(suffix)
        if method:
            stated.add(frozenset(method))
        rest = _METHOD_ENTITY.sub("", name)
        method.update(match[0] for match in _METHOD_WORD.finditer(rest))
        of_twins[tuple(re.findall(r"[^\W_]+", _METHOD_WORD.sub("", rest)))].add(frozenset(method))
    for methods in (stated, *of_twins.values()):
        if len(methods) > 1:
            return frozenset.union(*methods) - frozenset.intersection(*methods)
    return frozenset()
