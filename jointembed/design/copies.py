"""Finding graphs that are near copies of each other, as duplicates and repeated scans are.

The sign of copies is a *gap*: a graph's j nearest neighbours are much nearer than the next one. The
gap's size is log(d_(j+1) / d_j), for the distances d. Among independent graphs, j times that is
exponentially distributed, with a mean that falls as the graphs vary in more ways. So a gap must be
rare by that law, and also large.

Gaps are sought twice: among the graphs as they are, and with their strongest axes shortened. One
such axis, as a scan's overall connectivity is, can make strangers as near as a person's own scans.
"""

from collections.abc import Iterator

import numpy as np

from jointembed.design import linear

# A graph may have so many copies. More would find longer runs of scans, and cost time.
_MOST_COPIES = 30
# A set of alike graphs that makes up more than one part in so many is a kind, and not a subject.
_FEWEST_SETS = 6
# So many axes are shortened. With more, that would hide the differences between the fewest sets.
_STRONGEST_AXES = _FEWEST_SETS - 2
# The usual gap is estimated from so many neighbours. Further ones have gaps that grow for other
# reasons.
_NEIGHBOURS_FOR_USUAL_GAP = 12
# A gap is *clear* if d_j / d_(j+1) is below this, and if chance would hardly give it to any graph.
# Higher values join graphs that are only relatives, or alike by chance.
_CLEAR_RATIO = 0.7
_CLEAR_LEVEL = 0.01
# Two graphs must each lie before the other's gap. But where this share of the graphs is so linked
# by at least *faint* gaps, which chance gives to a few in a hundred, the study has repeated scans.
# One missed pair would then be enough for false findings. So any one faint gap counts, and so do
# two graphs that are each other's nearest.
_FAINT_RATIO = 0.9
_FAINT_LEVEL = 0.1
_WIDESPREAD = 0.3
# Such links must come within so many times the usual distance between copies. With a higher limit,
# a few strangers would be joined in a study whose copies are exact.
_FARTHEST = 3
# All graphs are compared with each other up to so many. Beyond it they are split into parts of this
# size, in so many ways. Larger numbers miss fewer copies, and take longer.
_PART_SIZE = 2048
_SPLITS = 3
# With more columns than this, graphs are compared by angle. By distance, a quiet graph would then
# be the nearest neighbour of all others. With fewer, angles alone would say too little.
_FEWEST_FOR_ANGLES = 20
# Sketches are single precision, so a distance below this share of the usual one is rounding.
_ROUNDING = 1e-6


def copy_links(points: np.ndarray, seed: int, only_clear: bool) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the two ends of each link between near copies, among `points` (graph, k)."""
    rng = np.random.default_rng(seed)
    links = [np.empty((2, 0), int)]
    # Nothing is left of a graph that is alone at its site. By angle, it would be near to all.
    lengths = np.linalg.norm(points, axis=1)
    is_compared = (lengths > _ROUNDING * lengths.mean()) | (points.shape[1] <= _FEWEST_FOR_ANGLES)
    for view in _views(points):
        for _ in range(_SPLITS if len(points) > _PART_SIZE else 1):
            for part in _parts(view, np.flatnonzero(is_compared), rng):
                links.append(part[_links_within(view[part], len(view), only_clear)])
    graphs, copies = np.hstack(links)
    return graphs, copies


def _views(points: np.ndarray) -> list[np.ndarray]:
    """The points and, if they have enough axes, the same with the strongest cut to the next."""
    scores = linear.leading_axes(points, _STRONGEST_AXES + 1)  # the weakest comes first
    if scores.shape[1] <= _STRONGEST_AXES:
        return [points]
    axes = scores.T @ points
    lengths = np.linalg.norm(axes, axis=1)
    return [points, points - scores * (1 - lengths[0] / lengths) @ axes]


def _parts(
    points: np.ndarray, positions: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The leaves of a random projection tree, which tends to keep near points together."""
    if len(positions) <= _PART_SIZE:
        yield positions
        return
    along_direction = points[positions] @ rng.standard_normal(points.shape[1])
    for half in np.array_split(positions[np.argsort(along_direction)], 2):
        yield from _parts(points, half, rng)


def _links_within(points: np.ndarray, n_all_graphs: int, only_clear: bool) -> np.ndarray:
    """(2, link): positions among these `points`."""
    n_graphs = len(points)
    n_neighbours = min(_MOST_COPIES + 1, n_graphs - 1)
    if n_neighbours < 3 or not points.any():
        return np.empty((2, 0), int)
    neighbours, distances = _nearest(points, n_neighbours)
    ranks = np.arange(1, n_neighbours)
    ratios = distances[:, :-1] / distances[:, 1:]  # (graph, j)
    gaps = -ranks * np.log(ratios)
    # Copies make the gaps of some j large and those of others 0, and this quantile avoids both.
    medians = np.median(gaps[:, :_NEIGHBOURS_FOR_USUAL_GAP], axis=0)
    usual_gap = max(np.quantile(medians, 0.7) / np.log(2), 1e-9)
    chances = np.exp(-gaps / usual_gap) * ranks**2  # small sets get most of the level
    chances[:, max(n_graphs // _FEWEST_SETS - 1, 1) :] = 1

    is_clear = (ratios < _CLEAR_RATIO) & (chances < _CLEAR_LEVEL / n_all_graphs)
    clear = _before_gap(neighbours, is_clear, chances)
    is_linked = clear & clear.T
    is_faint = (ratios < _FAINT_RATIO) & (chances < _FAINT_LEVEL)
    faint = _before_gap(neighbours, is_faint, chances)
    has_copy = (faint & faint.T).any(axis=1)
    if not only_clear and has_copy.mean() >= _WIDESPREAD:
        is_near = distances[:, :-1] < _FARTHEST * np.median(distances[has_copy, 0])
        is_linked |= _before_gap(neighbours, is_faint & is_near, chances)
        graphs, nearest = np.arange(n_graphs), neighbours[:, 0]
        is_linked[graphs, nearest] |= (nearest[nearest] == graphs) & is_near[:, 0]
    return np.array(np.nonzero(is_linked))


def _nearest(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(graph, neighbour): their positions and distances, with the nearest first."""
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    if points.shape[1] > _FEWEST_FOR_ANGLES:
        points = points / lengths.clip(min=_ROUNDING * lengths.mean())
    squares = (points**2).sum(axis=1)
    squared_distances = squares[:, None] + squares - 2 * points @ points.T
    np.fill_diagonal(squared_distances, np.inf)
    nearest = np.argpartition(squared_distances, count - 1, axis=1)[:, :count]
    of_nearest = np.take_along_axis(squared_distances, nearest, axis=1)
    order = np.argsort(of_nearest, axis=1)
    rounding = _ROUNDING**2 * np.median(squares[squares > 0])
    distances = np.sqrt(np.take_along_axis(of_nearest, order, axis=1).clip(min=rounding))
    return np.take_along_axis(nearest, order, axis=1), distances


def _before_gap(neighbours: np.ndarray, has_gap: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """(graph, graph): whether the second lies before the first's rarest gap among `has_gap`."""
    n_copies = np.where(has_gap, chances, np.inf).argmin(axis=1) + 1
    n_copies[~has_gap.any(axis=1)] = 0
    graphs, ranks = np.nonzero(np.arange(neighbours.shape[1]) < n_copies[:, None])
    is_within = np.zeros((len(neighbours), len(neighbours)), bool)
    is_within[graphs, neighbours[graphs, ranks]] = True
    return is_within
