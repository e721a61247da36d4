"""Whether the files of one import hold different kinds of network, such as counts and lengths.

Their names may show that, or their weights, or their vertices. No analysis of such a mixture means
anything, so it is refused unless the user allows it.
"""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from jointembed.errors import InputError, listing
from jointembed.formats import ids, spellings
from jointembed.formats.survey import SurveyedFile, WeightSummary
from jointembed.formats.vertices import Origins, used_names

_REMEDY = (
    "If they are different kinds of network, import each by its own glob. If they belong "
    "together, add --allow-mixed."
)
# The entities of a BIDS name that say how a connectome was made.
_METHOD_ENTITY = re.compile(
    r"(?<![^\W_])(atlas|seg|meas|measure|stat|scale|res|parc|desc|weight(?!-\d))-[^\W_]+"
)
_METHOD_WORD = re.compile(
    r"(?<![^\W_])((mean|fiber|fibre)?(lengths?|n?counts?)|meanfa|sift2?"
    r"|streamlines?|pearson|spearman|partial|pcorr|tangent|covariance|precision|fisherz?"
    r"|desikan|destrieux|glasser|brainnetome|(aal|schaefer)\d*|scale\d+|shen[23]68|cc[24]00)"
    r"(?![^\W_])"
)
# These are also initials, diagnoses and states, so they count only if most names have one.
_SHORT_METHOD_WORD = re.compile(r"(?<![^\W_])(fa|md|rd|sc|fc|corr?|cov|correlations?)(?![^\W_])")
# Files whose largest weights are this many times apart, with none between, are in different
# units. A lower ratio finds more mixtures, and asks about more collections that are sound.
_SCALE_GAP = 50
# Busy and quiet days differ as much in their largest counts, but not so much in their usual ones.
_USUAL_COUNT_GAP = 10
# A matrix that lacks this share of the vertices, and this many, may be of another atlas.
_ABSENT_SHARE = 0.2
_FEWEST_ABSENT = 3


def check_files(
    files: Sequence[SurveyedFile], old_name: str | None, old_weights: WeightSummary | None
) -> None:
    """`old_name` and `old_weights` are those of the last file that was imported before."""
    paths = [file.path for file in files]
    root = os.path.commonpath([os.path.dirname(path) for path in paths])
    names = [os.path.join(os.path.dirname(path), ids.stem(path))[len(root) :] for path in paths]
    weights = {file.path: file.weights for file in files if file.weights}
    if old_weights:
        weights["the collection"] = old_weights
    sign = _sign_in_names(names) or _sign_in_weights(weights)
    if old_name and not sign:
        sign = _sign_in_names([old_name, ids.stem(paths[0])])
    if sign:
        raise InputError(f"{sign}. {_REMEDY}")


def check_atlases(origins: Origins) -> None:
    """Matrices with names may lack a few of one another's vertices, but not many."""
    matrices = [vertex_set for vertex_set in origins if vertex_set.of_matrix]
    if len(matrices) < 2:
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


def _sign_in_names(names: Sequence[str]) -> str | None:
    # Without their subjects, thousands of names are mostly a few.
    names = list({re.sub(r"(?<=sub-)[^\W_]+", "0", name.casefold()) for name in names})
    method_of = {name: _method(name) for name in names}
    short_words = {name: set(_SHORT_METHOD_WORD.findall(name)) for name in names}
    if 2 * sum(map(bool, short_words.values())) >= len(names):
        method_of = {name: method_of[name] | short_words[name] for name in names}

    methods = {method for method in method_of.values() if method}
    if len(methods) == 1 and _has_plain_twin(method_of):
        return f"The files' names mix {listing(sorted(methods.pop()))} with others"
    if len(methods) < 2:
        return None
    differing = frozenset.union(*methods) - frozenset.intersection(*methods)
    return f"The files' names mix {listing(sorted(differing))}"


def _method(name: str) -> frozenset[str]:
    """The words of a name that say how its graph was made."""
    entities = [match[0] for match in _METHOD_ENTITY.finditer(name)]
    # A number in `desc` mostly counts windows or repeats.
    words = [re.sub(r"(?<=^desc-)([a-z]+)\d+$", r"\1", entity) for entity in entities]
    words += [match[0] for match in _METHOD_WORD.finditer(_METHOD_ENTITY.sub("", name))]
    suffix = name.rpartition("_")[2]
    if entities and "sub-" in name and suffix.isalpha():  # in BIDS, it says what the file holds
        words.append(suffix)
    return frozenset(words)


def _has_plain_twin(method_of: Mapping[str, frozenset[str]]) -> bool:
    """Whether a subject has a file such as s01_length, and another that names no method."""
    subjects: dict[bool, set[tuple[str, ...]]] = {True: set(), False: set()}
    for name, method in method_of.items():
        rest = _METHOD_WORD.sub("", _METHOD_ENTITY.sub("", name))
        is_sure = rest != name
        if is_sure or not method:
            subjects[is_sure].add(tuple(re.findall(r"\d+", rest)))
    return bool(subjects[True] & subjects[False] - {()})


def _sign_in_weights(weights: Mapping[str, WeightSummary]) -> str | None:
    counts = [name for name, each in weights.items() if each.are_counts]
    correlations = [name for name, each in weights.items() if each.are_correlations]
    if counts and correlations:
        return (
            f"The weights are counts in {counts[0]}, but correlations or shares in "
            f"{correlations[0]}"
        )
    for one, other in pairwise(sorted(weights, key=lambda name: weights[name].largest)):
        small, large = weights[one], weights[other]
        are_whole = small.are_whole and large.are_whole
        if are_whole and large.median <= _USUAL_COUNT_GAP * small.median:
            continue
        if large.largest > _SCALE_GAP * small.largest:
            return (
                f"The weights reach {small.largest:.3g} in {one}, but {large.largest:.3g} in "
                f"{other}"
            )
    return None
