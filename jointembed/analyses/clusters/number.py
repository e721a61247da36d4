"""How many clusters there are, by the gap statistic of Tibshirani, Walther and Hastie.

k-means cuts up any cloud. So its clusters are compared with those of points that are spread evenly
through a box with the same variances. A bent cloud, as of a slow drift, does better than that too.
So every two clusters must also have a valley between them.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

from jointembed.solvers.kmeans import kmeans, nearest_centre

MOST = 10
_REFERENCES = 20
_LEVEL = 0.03  # the chance of any false cluster, were the graphs evenly spread
# The number is chosen among at most so many graphs. More find smaller clusters, and take longer.
_MOST_GRAPHS = 600
_FEWEST_MEMBERS = 2
# The two halves of an even spread lie √12 of their standard deviations apart. Two clusters must be
# further apart, by this over the root of their size.
_EVEN_SEPARATION, _MARGIN = np.sqrt(12), 6


class Gaps(NamedTuple):
    values: np.ndarray  # (number,), from 1
    best_first: list[np.ndarray]  # the centres (cluster, axis) that are better than chance


def gaps(points: np.ndarray, rng: np.random.Generator) -> Gaps:
    if len(points) > _MOST_GRAPHS:
        points = points[rng.choice(len(points), _MOST_GRAPHS, replace=False)]
    numbers = range(2, min(MOST, len(points) // (_FEWEST_MEMBERS + 1)) + 1)
    centred = points - points.mean(axis=0)
    lengths = np.linalg.svd(centred, compute_uv=False)[: len(points) - 1]
    if not numbers or lengths[0] < 1e-3:
        return Gaps(np.zeros(1), [])
    least = 1e-6 * np.sum(lengths**2) / len(points)

    def log_spread(cloud: np.ndarray, k: int) -> float:
        return np.log(kmeans(cloud, k, rng, n_starts=3)[1] + least)

    by_reference = []
    for _ in range(_REFERENCES):
        even = rng.uniform(-1, 1, (len(points), len(lengths)))
        box = np.linalg.qr(even - even.mean(axis=0)).Q * lengths
        by_reference.append([log_spread(box, k) for k in numbers])
    values = np.mean(by_reference, axis=0) - [log_spread(centred, k) for k in numbers]
    errors = np.std(by_reference, axis=0, ddof=1) * np.sqrt(1 + 1 / _REFERENCES)
    threshold = stats.t.isf(_LEVEL / len(numbers), _REFERENCES - 1)

    improvements, widest = [], 0.0
    for k, gap, error in zip(numbers, values, errors, strict=True):
        if gap < threshold * error or gap < widest + error:
            continue
        centres, _ = kmeans(points, k, rng, n_starts=20)
        labels = nearest_centre(points, centres)
        clusters = [points[labels == number] for number in range(k)]
        if all(_have_valley(*two) for two in combinations(clusters, 2)):
            improvements.append(centres)
            widest = gap
    return Gaps(np.append(0, values), improvements[::-1])


def _have_valley(one: np.ndarray, other: np.ndarray) -> bool:
    """Along the line between the centres of two clusters (point, axis)."""
    if min(len(one), len(other)) < _FEWEST_MEMBERS:
        return False
    line = one.mean(axis=0) - other.mean(axis=0)
    spread = ((one @ line).std(ddof=1) + (other @ line).std(ddof=1)) / 2
    return line @ line > spread * (_EVEN_SEPARATION + _MARGIN / np.sqrt(len(one) + len(other)))
