"""k-means, from several starts, with labels that go by size."""

import numpy as np
from scipy.cluster.vq import vq

# The centres are found among at most so many points. More find smaller groups, and take longer.
_MOST_POINTS = 5000
_MOST_STEPS = 15  # from each start


def kmeans(
    points: np.ndarray, k: int, rng: np.random.Generator, n_starts: int = 8
) -> tuple[np.ndarray, float]:
    """The centres (k, axis), and the mean squared distance of the points to their own.

    There are fewer centres if there are fewer distinct points.
    """
    if len(points) > _MOST_POINTS:
        points = points[rng.choice(len(points), _MOST_POINTS, replace=False)]
    k = min(k, len(np.unique(points.round(9), axis=0)))
    if k == 1:
        return points.mean(axis=0, keepdims=True), float(points.var(axis=0).sum())
    fits = [_settled(points, _spread_out(points, k, rng)) for _ in range(n_starts)]
    return min(fits, key=lambda fit: fit[1])


def _settled(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """Lloyd's steps, until no point changes its centre. A centre without points stays put."""
    labels, distances = vq(points, centres, check_finite=False)
    for _ in range(_MOST_STEPS):
        members = labels == np.arange(len(centres))[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        means = members @ points / sizes.clip(min=1)
        centres = np.where(sizes > 0, means, centres).astype(points.dtype)
        earlier = labels
        labels, distances = vq(points, centres, check_finite=False)
        if np.array_equal(labels, earlier):
            break
    return centres, float(np.mean(distances**2))


def _spread_out(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """As in greedy k-means++, each centre is the best of a few, drawn far from the others."""
    squares = np.vecdot(points, points)

    def distances(chosen: np.ndarray) -> np.ndarray:
        return (squares[chosen, None] + squares - 2 * points[chosen] @ points.T).clip(min=1e-300)

    centres = [int(rng.integers(len(points)))]
    nearest = distances(np.array(centres))[0]
    for _ in range(k - 1):
        drawn = np.searchsorted(nearest.cumsum(), rng.random(3) * nearest.sum() * (1 - 1e-12))
        with_each = np.minimum(nearest, distances(drawn))
        best = with_each.sum(axis=1).argmin()
        centres.append(int(drawn[best]))
        nearest = with_each[best]
    return points[centres]


def nearest_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return vq(points, centres, check_finite=False)[0].astype(int)


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 for the largest. Of equal ones, the earliest leads."""
    _, first, inverse, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort([first, -sizes]))[inverse]
