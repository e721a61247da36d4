"""The snapshots that each one is compared with."""

from typing import NamedTuple

import numpy as np

FEWEST = 2  # one neighbour alone cannot show which of the two is unusual


class Neighbours(NamedTuple):
    positions: np.ndarray  # (snapshot, neighbour)
    mask: np.ndarray  # (snapshot, neighbour): false where it has fewer than others

    @property
    def counts(self) -> np.ndarray:
        return self.mask.sum(axis=1)

    def where(self, condition: np.ndarray, other: "Neighbours") -> "Neighbours":
        """These for the snapshots that meet the `condition`, and the `other` ones for the rest."""
        chosen = condition[:, None]
        return Neighbours(
            np.where(chosen, self.positions, other.positions),
            np.where(chosen, self.mask, other.mask),
        )

    def without(self, is_unwanted: np.ndarray) -> "Neighbours":
        """Without the snapshots of a mask, except where too few would be left."""
        fewer = Neighbours(self.positions, self.mask & ~is_unwanted[self.positions])
        return fewer.where(fewer.counts >= FEWEST, self)

    def median(self, values: np.ndarray) -> np.ndarray:
        """(snapshot,): the median of its neighbours' `values` (snapshot,), or its own if none."""
        of_neighbours = np.where(self.mask, values[self.positions], np.nan)
        return np.where(self.counts > 0, nan_median(of_neighbours.T), values)


def nearest(groups: np.ndarray, reach: int) -> Neighbours:
    """For each snapshot, up to `reach` on either side among those of its own group."""
    in_groups = np.argsort(groups, kind="stable")
    offsets = np.delete(np.arange(-reach, reach + 1), reach)
    ranks = np.argsort(in_groups)[:, None] + offsets
    positions = in_groups[ranks.clip(0, len(groups) - 1)]
    mask = (ranks >= 0) & (ranks < len(groups)) & (groups[positions] == groups[:, None])
    return Neighbours(positions, mask)


def nan_median(values: np.ndarray) -> np.ndarray:
    """Along a short first axis. It is `np.nanmedian`, but far quicker, and silent if all is NaN."""
    ordered = np.sort(values, axis=0)  # NaN comes last
    counts = np.sum(~np.isnan(ordered), axis=0, keepdims=True)
    lower = np.take_along_axis(ordered, (counts - 1).clip(min=0) // 2, axis=0)
    upper = np.take_along_axis(ordered, counts // 2, axis=0)
    return (lower[0] + upper[0]) / 2
