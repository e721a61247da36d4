"""Folds, shuffles and bootstrap samples, which keep a subject's scans, or a run, together.

`subjects` (graph,) numbers each graph's subject from 0. A shuffle is a *permutation* (graph,), such
that `target[permutation]` is the shuffled target.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

# Separate streams of random numbers, so that folds and shuffles are independent.
_FOLDS_STREAM = 0
_SHUFFLES_STREAM = 1
_BOOTSTRAP_STREAM = 2
INTERVALS_STREAM = 3
# Statistics that are the same but for rounding differ by less than this share.
_TIE = 1e-9


def first_scans(subjects: np.ndarray) -> np.ndarray:
    """(subject,): the position of each one's first graph."""
    return np.unique(subjects, return_index=True)[1]


def subject_values(values: np.ndarray, subjects: np.ndarray) -> np.ndarray | None:
    """Each subject's value, or None if some subject's scans differ."""
    by_subject = values[first_scans(subjects)]
    return by_subject if np.array_equal(by_subject[subjects], values) else None


def deal_folds(
    subjects: np.ndarray, n_folds: int, seed: int, classes: np.ndarray | None = None
) -> np.ndarray:
    """(graph,): each one's fold, when the subjects are shuffled and dealt out like cards.

    Given each subject's class, they are dealt class by class, which stratifies the folds.
    """
    rng = np.random.default_rng([seed, _FOLDS_STREAM])
    order = rng.permutation(subjects.max() + 1)
    if classes is not None:
        place_of_class = rng.permutation(classes.max() + 1)
        order = order[np.argsort(place_of_class[classes[order]], kind="stable")]
    fold_of_subject = np.argsort(order) % min(n_folds, len(order))
    return fold_of_subject[subjects]


class Shuffles:
    """Rearrangements of a target that are all equally likely if the graphs say nothing about it.

    These are permutations within and between exchangeability blocks. *Units* lie in *sets*. Sets
    of the same make-up change places as wholes, and then units move within their set and stratum.

    | The target               | Unit      | Set                           |
    |--------------------------|-----------|-------------------------------|
    | Constant within subjects | A subject | All subjects, or each fold's  |
    | Any other                | A graph   | A subject's scans             |
    """

    def __init__(
        self,
        target: np.ndarray,
        subjects: np.ndarray,
        seed: int,
        folds: np.ndarray | None = None,
        strata: np.ndarray | None = None,
    ) -> None:
        """Give `folds` if they were balanced by class: the shuffles must keep that balance."""
        self._seed = seed
        self._n_graphs = len(subjects)
        if strata is None:
            strata = np.zeros_like(subjects)
        if subject_values(target, subjects) is None:
            self._unit_of_graph = np.arange(len(subjects))
            self._first_graphs = np.arange(len(subjects))
            self._alike_sets = _alike_sets(subjects, strata)
        else:
            self._unit_of_graph = subjects
            self._first_graphs = first_scans(subjects)
            sets = np.zeros_like(self._first_graphs) if folds is None else folds[self._first_graphs]
            # Subjects change places only if they were scanned in the same strata.
            visitors, visited = np.unique([subjects, strata], axis=1)
            self._alike_sets = _alike_sets(sets, _make_ups(visitors, visited))

    def __getitem__(self, number: int) -> np.ndarray:
        """The permutation of this number. It depends on nothing but that and the seed."""
        rng = np.random.default_rng([self._seed, _SHUFFLES_STREAM, number])
        of_units = np.empty_like(self._first_graphs)
        for members, stratum_columns in self._alike_sets:
            exchanged = rng.permutation(members)
            for columns in stratum_columns:
                of_units[members[:, columns]] = rng.permuted(exchanged[:, columns], axis=1)
        return self._first_graphs[of_units][self._unit_of_graph]

    def batch(self, numbers: range) -> np.ndarray:
        """(shuffle, graph). Here number 0 leaves the data as they are, and shuffles follow."""
        unmoved = np.arange(self._n_graphs)
        return np.array([unmoved if number == 0 else self[number - 1] for number in numbers])


class BlockShuffles(Shuffles):
    """Circular block permutations, for a series: runs of consecutive graphs change places.

    Neighbours are alike, and most stay neighbours. The series is closed into a ring, and cut at a
    new place each time, so that even a few long runs give many shuffles. Each stratum is a series
    of its own.
    """

    def __init__(self, order: np.ndarray, n_blocks: int, seed: int, strata: np.ndarray) -> None:
        """`order` holds the graphs' positions by time."""
        self._seed = seed
        self._n_graphs = len(order)
        self._n_blocks = n_blocks
        self._series = [order[strata[order] == stratum] for stratum in np.unique(strata)]

    def __getitem__(self, number: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, _SHUFFLES_STREAM, number])
        # All strata share these draws, since they may alternate in time.
        cut, start = rng.random(2)
        run_order = rng.permutation(self._n_blocks)
        permutation = np.empty(self._n_graphs, int)
        for series in self._series:
            runs = np.array_split(np.roll(series, int(cut * len(series))), self._n_blocks)
            rearranged = np.hstack([runs[k] for k in run_order])
            permutation[series] = np.roll(rearranged, int(start * len(series)))
        return permutation


def permutation_p_value(observed: float, shuffled: np.ndarray) -> float:
    """(1 + the shuffles at least as large) / (1 + all shuffles), or NaN if there are none."""
    if len(shuffled) == 0:
        return np.nan
    return (1 + np.sum(shuffled >= observed - _TIE * abs(observed))) / (1 + len(shuffled))


def bootstrap(subjects: np.ndarray, seed: int, number: int) -> np.ndarray:
    """The cluster bootstrap: the ascending positions of the scans of subjects drawn anew."""
    rng = np.random.default_rng([seed, _BOOTSTRAP_STREAM, number])
    n_subjects = subjects.max() + 1
    times_drawn = np.bincount(rng.integers(n_subjects, size=n_subjects), minlength=n_subjects)
    return np.repeat(np.arange(len(subjects)), times_drawn[subjects])


def sets_by_size(sets: np.ndarray) -> list[np.ndarray]:
    """For each size of set, an array with one set's members in each row."""
    return [alike.members for alike in _alike_sets(sets, np.zeros_like(sets))]


class _AlikeSets(NamedTuple):
    """Sets that have equally many members in each stratum."""

    members: np.ndarray  # (set, member), with each row in order of stratum
    stratum_columns: list[slice]


def _alike_sets(sets: np.ndarray, strata: np.ndarray) -> list[_AlikeSets]:
    """Group the sets by their make-up, given the set and the stratum of each unit."""
    units = np.lexsort([strata, sets])  # set by set, and by stratum within a set
    set_sizes = np.bincount(sets)
    key_of_set = set_sizes * len(sets) + _make_ups(sets, strata)
    group_of_unit = np.unique(key_of_set[sets[units]], return_inverse=True)[1]
    groups = []
    for group in range(group_of_unit.max() + 1):
        in_group = units[group_of_unit == group]
        size = set_sizes[sets[in_group[0]]]
        members = in_group.reshape(-1, size)
        stratum_starts = np.flatnonzero(np.diff(strata[members[0]])) + 1
        columns = [slice(start, stop) for start, stop in pairwise([0, *stratum_starts, size])]
        groups.append(_AlikeSets(members, columns))
    return groups


def _make_ups(sets: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """(set,): a number that is the same for sets whose members have the same strata.

    Each stratum gets a random 64-bit key, and a set is known by the sum of its members' keys.
    """
    keys = np.random.default_rng(0).integers(2**63, size=strata.max() + 1, dtype=np.uint64)
    sums = np.zeros(sets.max() + 1, np.uint64)
    np.add.at(sums, sets, keys[strata])
    return np.unique(sums, return_inverse=True)[1]
