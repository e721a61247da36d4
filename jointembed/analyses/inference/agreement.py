"""Which of a table's columns some groups agree with."""

import numpy as np
import pandas as pd

_LEAST_INDEX = 0.2  # below this, agreeing says little
_MOST_LEVELS = 50


def closest_column(labels: np.ndarray, table: pd.DataFrame) -> list[str]:
    """A sentence on the column of categories with the highest adjusted Rand index, if any is high."""
    indexes = {}
    for name, values in table.items():
        is_known = values.notna().to_numpy()
        if 2 <= values.nunique() <= min(_MOST_LEVELS, is_known.sum() / 2):
            counts = pd.crosstab(labels[is_known], values.to_numpy()[is_known]).to_numpy(float)
            indexes[name] = _adjusted_rand_index(counts)
    if max(indexes.values(), default=0) < _LEAST_INDEX:
        return []
    closest = max(indexes, key=indexes.__getitem__)
    return [f"They agree best with ‘{closest}’ (adjusted Rand index {indexes[closest]:.2f})."]


def _adjusted_rand_index(counts: np.ndarray) -> float:
    """Hubert and Arabie's, from a table of counts. scikit-learn's is slow to import."""

    def n_pairs(sizes: np.ndarray) -> float:
        return float(np.sum(sizes * (sizes - 1)) / 2)

    in_rows, in_cols = n_pairs(counts.sum(axis=1)), n_pairs(counts.sum(axis=0))
    by_chance = in_rows * in_cols / n_pairs(counts.sum())
    return (n_pairs(counts) - by_chance) / max((in_rows + in_cols) / 2 - by_chance, 1e-9)
