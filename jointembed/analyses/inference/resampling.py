"""Folds, shuffles and bootstrap samples, which keep a subject's scans, or a run, together."""

import numpy as np

# Separate streams of random numbers, so that folds and shuffles are independent.
_FOLDS, _SHUFFLES, _BOOTSTRAP = range(3)


def subject_values(values: np.ndarray, subjects: np.ndarray) -> np.ndarray | None:
    """Each subject's value, or None if some subject's scans differ."""
    by_subject = values[_first_scans(subjects)]
    return by_subject if np.array_equal(by_subject[subjects], values) else None


def deal_folds(
    subjects: np.ndarray, n_folds: int, seed: int, classes: np.ndarray | None = None
) -> np.ndarray:
    """Each graph's fold. Given each subject's class, every class is spread over the folds."""
    rng = np.random.default_rng([seed, _FOLDS])
    order = rng.permutation(subjects.max() + 1)
    if classes is not None:
        turn = rng.permutation(classes.max() + 1)
        order = order[np.argsort(turn[classes[order]], kind="stable")]
    return (np.argsort(order) % min(n_folds, len(order)))[subjects]


class Shuffles:
    """Rearrangements of a target that are all equally likely if the graphs say nothing about it.

    A target that is constant within subjects moves from subject to subject. Any other moves
    between subjects with equally many scans, and among each subject's scans. Nothing leaves its
    stratum.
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
        strata = np.zeros_like(subjects) if strata is None else strata
        if subject_values(target, subjects) is None:
            self._unit_of = self._first = np.arange(len(subjects))
            self._sets = _exchangeable_sets(subjects, strata)
        else:
            self._unit_of, self._first = subjects, _first_scans(subjects)
            sets = np.zeros_like(self._first) if folds is None else folds[self._first]
            visits = np.unique([subjects, strata], axis=1)
            self._sets = _exchangeable_sets(sets, _signatures(*visits))

    def __getitem__(self, number: int) -> np.ndarray:
        """For each graph, the graph whose target it takes."""
        rng = np.random.default_rng([self._seed, _SHUFFLES, number])
        donor = np.empty_like(self._first)
        for members, strata in self._sets:
            exchanged = rng.permutation(members)
            for columns in strata:
                donor[members[:, columns]] = rng.permuted(exchanged[:, columns], axis=1)
        return self._first[donor][self._unit_of]

    def batch(self, numbers: range) -> np.ndarray:
        """(shuffle, graph). Here number 0 leaves the data as they are, and shuffles follow."""
        unmoved = np.arange(len(self._unit_of))
        return np.array([self[number - 1] if number else unmoved for number in numbers])


class BlockShuffles(Shuffles):
    """For a series, whose neighbours are alike: runs of consecutive graphs change places.

    The series is closed into a ring, and cut at a new place each time, so that even a few long
    runs give many shuffles. Each stratum is a series of its own.
    """

    def __init__(self, order: np.ndarray, n_blocks: int, seed: int, strata: np.ndarray) -> None:
        """`order` holds the graphs' positions by time."""
        self._seed, self._n_blocks, self._unit_of = seed, n_blocks, np.arange(len(order))
        self._series = [order[strata[order] == each] for each in np.unique(strata)]

    def __getitem__(self, number: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, _SHUFFLES, number])
        donors, (cut, start) = np.empty_like(self._unit_of), rng.random(2)
        moves = rng.permutation(self._n_blocks)  # shared, as strata may alternate in time
        for series in self._series:
            runs = np.array_split(np.roll(series, int(cut * len(series))), self._n_blocks)
            donors[series] = np.roll(np.hstack([runs[k] for k in moves]), int(start * len(series)))
        return donors


def permutation_p_value(observed: float, shuffled: np.ndarray) -> float:
    """The observed value counts as one of the shuffles, and so do ties."""
    if not len(shuffled):
        return np.nan
    return (1 + np.sum(shuffled >= observed - 1e-9 * abs(observed))) / (1 + len(shuffled))


def bootstrap(subjects: np.ndarray, seed: int, number: int) -> np.ndarray:
    """The ascending positions of the scans of subjects drawn with replacement."""
    rng = np.random.default_rng([seed, _BOOTSTRAP, number])
    n_subjects = subjects.max() + 1
    times = np.bincount(rng.integers(n_subjects, size=n_subjects), minlength=n_subjects)
    return np.repeat(np.arange(len(subjects)), times[subjects])


def _first_scans(subjects: np.ndarray) -> np.ndarray:
    return np.unique(subjects, return_index=True)[1]


def sets_by_size(sets: np.ndarray) -> list[np.ndarray]:
    """For each size of set, an array with one set's members in each row."""
    return [members for members, _ in _exchangeable_sets(sets, np.zeros_like(sets))]


def _exchangeable_sets(sets: np.ndarray, strata: np.ndarray) -> list[tuple[np.ndarray, list]]:
    """Sets with equally many members in each stratum: a row for each, and the strata's columns."""
    order = np.lexsort([strata, sets])
    keys = [np.bincount(sets)[sets[order]], _signatures(sets, strata)[sets[order]]]
    kinds = np.unique(keys[0] * len(sets) + keys[1], return_inverse=True)[1]
    found = []
    for kind in range(kinds.max() + 1):
        alike = order[kinds == kind]
        members = alike.reshape(-1, np.count_nonzero(sets[alike] == sets[alike[0]]))
        bounds = [0, *np.flatnonzero(np.diff(strata[members[0]])) + 1, members.shape[1]]
        found.append((members, list(map(slice, bounds[:-1], bounds[1:]))))
    return found


def _signatures(sets: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """A number for each set, the same for sets whose members have the same strata."""
    keys = np.random.default_rng(0).integers(2**63, size=strata.max() + 1, dtype=np.uint64)
    sums = np.zeros(sets.max() + 1, np.uint64)
    np.add.at(sums, sets, keys[strata])
    return np.unique(sums, return_inverse=True)[1]
