"""Test-retest reliability: how alike are the scans of one subject?"""

import numpy as np
from scipy.spatial.distance import cdist

from jointembed.analyses.inference.linear import subject_means

# Each scan is compared with all others, so beyond this many an even sample is taken.
_MOST_SCANS = 2000


def intraclass_correlations(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """(column,): the one-way ICC(1), for any numbers of scans, of `values` (graph, column)."""
    sizes, means, m = np.bincount(subjects), subject_means(values, subjects), len(values)
    between = sizes @ (means - values.mean(axis=0)) ** 2 / (len(sizes) - 1)
    within = ((values - means[subjects]) ** 2).sum(axis=0) / (m - len(sizes))
    usual_size = (m - sizes @ sizes / m) / (len(sizes) - 1)
    with np.errstate(invalid="ignore"):
        return (between - within) / (between + (usual_size - 1) * within)


def discriminability(features: np.ndarray, subjects: np.ndarray) -> float:
    """How often another scan of the same subject is nearer than a scan of someone else."""
    repeated = np.flatnonzero(np.bincount(subjects)[subjects] > 1)
    shares = []
    for scan in repeated[:: -(-len(repeated) // _MOST_SCANS)]:
        distances, same = cdist(features[[scan]], features)[0], subjects == subjects[scan]
        others = np.sort(distances[~same])
        same[scan] = False
        nearer = others.searchsorted(distances[same]), others.searchsorted(distances[same], "right")
        shares.append(1 - np.mean(nearer, axis=0) / len(others))
    return float(np.concatenate(shares).mean())
