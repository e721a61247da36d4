"""Test-retest reliability: how alike are the scans of one subject?"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from jointembed.design.linear import unit_means

# Each scan is compared with all others, so beyond this many an even sample is taken. More would
# steady the third digit, and take longer.
_MOST_SCANS = 2000


def intraclass_correlations(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """(column,): the one-way random-effects ICC(1) of each column of `values` (graph, column).

    With the mean squares B between subjects and W within them, it is (B − W) / (B + (k − 1) W).
    For m graphs of s subjects with n_j scans each, k = (m − Σ n_j² / m) / (s − 1).
    """
    n_scans = np.bincount(subjects)
    n_graphs, n_subjects = len(values), len(n_scans)
    means = unit_means(values, subjects)
    between = n_scans @ (means - values.mean(axis=0)) ** 2 / (n_subjects - 1)
    within = ((values - means[subjects]) ** 2).sum(axis=0) / (n_graphs - n_subjects)
    k = (n_graphs - n_scans @ n_scans / n_graphs) / (n_subjects - 1)
    with np.errstate(invalid="ignore"):
        return (between - within) / (between + (k - 1) * within)


def discriminability(features: np.ndarray, subjects: np.ndarray) -> float:
    """How often another scan of the same subject is nearer than a scan of someone else.

    Distances are Euclidean, in the `features` (graph, feature). A tie counts half.
    """
    repeated = np.flatnonzero(np.bincount(subjects)[subjects] > 1)
    shares = []
    for scan in repeated[:: math.ceil(len(repeated) / _MOST_SCANS)]:
        distances = cdist(features[[scan]], features)[0]
        same_subject = subjects == subjects[scan]
        to_others = np.sort(distances[~same_subject])
        same_subject[scan] = False
        to_repeats = distances[same_subject]
        n_nearer = to_others.searchsorted(to_repeats, "left")
        n_nearer_or_tied = to_others.searchsorted(to_repeats, "right")
        shares.append(1 - (n_nearer + n_nearer_or_tied) / 2 / len(to_others))
    return float(np.concatenate(shares).mean())
