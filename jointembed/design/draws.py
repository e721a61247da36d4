"""Folds and bootstrap samples, which keep each unit whole.

`units` (graph,) numbers each graph's unit from 0.
"""

import numpy as np

# Separate streams of random numbers, so that folds, flips and resamples are independent.
_FOLDS_STREAM = 0
FLIPS_STREAM = 1
_BOOTSTRAP_STREAM = 2
INTERVALS_STREAM = 3


def first_graphs(units: np.ndarray) -> np.ndarray:
    """(unit,): the position of each one's first graph."""
    return np.unique(units, return_index=True)[1]


def unit_values(values: np.ndarray, units: np.ndarray) -> np.ndarray | None:
    """Each unit's value, or None if some unit's graphs differ."""
    by_unit = values[first_graphs(units)]
    return by_unit if np.array_equal(by_unit[units], values) else None


def deal_folds(units: np.ndarray, n_folds: int, seed: int, *strata: np.ndarray) -> np.ndarray:
    """(graph,): each one's fold, when the units are shuffled and dealt out like cards.

    Each of the `strata` (graph,) numbers some classes. Units are dealt class by class of the first,
    and within a class by the next, so that every fold gets its share of each. A unit counts in the
    rarest class that it has.
    """
    rng = np.random.default_rng([seed, _FOLDS_STREAM])
    order = rng.permutation(units.max() + 1)
    for classes in reversed(strata):
        rarest_first = np.argsort(np.bincount(classes)[classes], kind="stable")
        class_of_unit = classes[rarest_first][first_graphs(units[rarest_first])]
        place_of_class = rng.permutation(classes.max() + 1)
        order = order[np.argsort(place_of_class[class_of_unit[order]], kind="stable")]
    fold_of_unit = np.argsort(order) % min(n_folds, len(order))
    return fold_of_unit[units]


def bootstrap(units: np.ndarray, seed: int, number: int) -> np.ndarray:
    """The cluster bootstrap: the ascending positions of the graphs of units drawn anew."""
    rng = np.random.default_rng([seed, _BOOTSTRAP_STREAM, number])
    n_units = units.max() + 1
    times_drawn = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
    return np.repeat(np.arange(len(units)), times_drawn[units])
