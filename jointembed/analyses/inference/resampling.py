"""Folds, shuffles and bootstrap samples, all of which keep a subject's scans together."""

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
    between subjects with equally many scans, and among each subject's scans.
    """

    def __init__(
        self, target: np.ndarray, subjects: np.ndarray, seed: int, folds: np.ndarray | None = None
    ) -> None:
        """Give `folds` if they were balanced by class: the shuffles must keep that balance."""
        self._seed = seed
        if subject_values(target, subjects) is None:
            self._unit_of = self._first = np.arange(len(subjects))
            self._sets = _sets_by_size(subjects)
        else:
            self._unit_of, self._first = subjects, _first_scans(subjects)
            sets = np.zeros_like(self._first) if folds is None else folds[self._first]
            self._sets = _sets_by_size(sets)

    def __getitem__(self, number: int) -> np.ndarray:
        """For each graph, the graph whose target it takes."""
        rng = np.random.default_rng([self._seed, _SHUFFLES, number])
        donor = np.empty_like(self._first)
        for members in self._sets:
            donor[members] = rng.permuted(rng.permutation(members), axis=1)
        return self._first[donor][self._unit_of]


def permutation_p_value(observed: float, shuffled: np.ndarray) -> float:
    """The observed value counts as one of the shuffles, and so do ties."""
    if not len(shuffled):
        return np.nan
    return (1 + np.sum(shuffled >= observed * (1 - 1e-9))) / (1 + len(shuffled))


def bootstrap(subjects: np.ndarray, seed: int, number: int) -> np.ndarray:
    """The ascending positions of the scans of subjects drawn with replacement."""
    rng = np.random.default_rng([seed, _BOOTSTRAP, number])
    n_subjects = subjects.max() + 1
    times = np.bincount(rng.integers(n_subjects, size=n_subjects), minlength=n_subjects)
    return np.repeat(np.arange(len(subjects)), times[subjects])


def _first_scans(subjects: np.ndarray) -> np.ndarray:
    return np.unique(subjects, return_index=True)[1]


def _sets_by_size(sets: np.ndarray) -> list[np.ndarray]:
    """For each size of set, an array with one set's members in each row."""
    order = np.argsort(sets, kind="stable")
    sizes = np.bincount(sets)[sets[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
