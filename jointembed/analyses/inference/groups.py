"""What is said of any groups, of vertices or of graphs: their sizes, stability and likeness."""

import numpy as np
import pandas as pd

from jointembed.english import count

STABLE = 0.8  # a member that stays in its group in fewer resamples is unsure
_LEAST_INDEX = 0.2  # below this, agreeing says little
_MOST_LEVELS = 50
_MOST_SIZES = 6  # that are listed


def sizes_in_words(labels: np.ndarray, plural: str) -> str:
    """Such as "20 and 12 graphs", or for many groups "22 to 27 graphs"."""
    sizes = [f"{size:,}" for size in np.bincount(labels)]
    if len(set(sizes)) == 1:
        return f"{sizes[0]} {plural} each"
    if len(sizes) > _MOST_SIZES:
        return f"{sizes[-1]} to {sizes[0]} {plural}"
    return f"{', '.join(sizes[:-1])} and {sizes[-1]} {plural}"


def about_stability(stability: np.ndarray, noun: str, plural: str) -> str:
    n_unsure = int(np.sum(stability < STABLE))
    if n_unsure == 0:
        return f"Every {noun} stays in place in at least {STABLE:.0%} of the resamples."
    unsure = count(n_unsure, f"{noun} is unsure, and stays", f"{plural} are unsure, and stay")
    return f"{unsure} in place in under {STABLE:.0%} of the resamples."


def closest_column(labels: np.ndarray, table: pd.DataFrame, groups: str) -> list[str]:
    """A sentence on the column of categories with the highest adjusted Rand index, if high."""
    indexes = {}
    for name, values in table.items():
        is_known = values.notna().to_numpy()
        if 2 <= values.nunique() <= min(_MOST_LEVELS, is_known.sum() / 2):
            counts = pd.crosstab(labels[is_known], values.to_numpy()[is_known]).to_numpy(float)
            indexes[name] = _adjusted_rand_index(counts)
    if max(indexes.values(), default=0) < _LEAST_INDEX:
        return []
    closest = max(indexes, key=indexes.__getitem__)
    index = f"adjusted Rand index {indexes[closest]:.2f}"
    return [f"The {groups} agree best with ‘{closest}’ ({index})."]


def _adjusted_rand_index(counts: np.ndarray) -> float:
    """Hubert and Arabie's, from a table of counts. scikit-learn's is slow to import."""

    def n_pairs(sizes: np.ndarray) -> float:
        return float(np.sum(sizes * (sizes - 1)) / 2)

    in_rows, in_cols = n_pairs(counts.sum(axis=1)), n_pairs(counts.sum(axis=0))
    by_chance = in_rows * in_cols / n_pairs(counts.sum())
    return (n_pairs(counts) - by_chance) / max((in_rows + in_cols) / 2 - by_chance, 1e-9)
