"""Groups of vertices, and the pairs within and between them."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from jointembed.graphs.space import BipartiteSpace, PairSpace, square_space


class VertexGroups(NamedTuple):
    """A group of bipartite graphs lies on one side: a label that both sides use makes two."""

    codes: np.ndarray  # (vertex,): from 0, or −1 for a vertex without a group
    labels: np.ndarray  # (group,)
    # Two groups, or a group with itself, are numbered as two vertices would be.
    space: PairSpace

    @classmethod
    def of(cls, groups: pd.Series | np.ndarray, space: PairSpace) -> Self:
        """From each vertex's group, in graphs of this `space`."""
        values = np.asarray(groups)
        if not space.bipartite:
            codes, labels = pd.factorize(values, sort=True)
            return cls(codes, labels, square_space(len(labels), space.directed))
        left, left_labels = pd.factorize(values[space.row_vertices], sort=True)
        right, right_labels = pd.factorize(values[space.col_vertices], sort=True)
        codes = np.concatenate([left, np.where(right < 0, -1, right + len(left_labels))])
        labels = np.concatenate([left_labels, right_labels])
        return cls(codes, labels, BipartiteSpace(len(left_labels), len(right_labels)))

    @property
    def coords(self) -> dict[str, np.ndarray]:
        """The labels along the two dimensions of a matrix of groups."""
        rows, cols = self.space.row_vertices, self.space.col_vertices
        return {"row_group": self.labels[rows], "col_group": self.labels[cols]}

    def n_pairs(self) -> np.ndarray:
        """(row_group, col_group): the pairs of vertices between the two; NaN if there is none."""
        sizes = np.bincount(self.codes[self.codes >= 0])
        pairs = np.outer(sizes[self.space.row_vertices], sizes[self.space.col_vertices])
        for group in self.space.ends(self.space.loop_ids())[0]:
            within = square_space(sizes[group], self.space.directed)
            pairs[group, group] = within.n_pairs(loops=False)
        return np.where(pairs > 0, pairs, np.nan)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(group, ...): the sums of `values` (vertex, ...) over each group."""
        sums = np.zeros((len(self.labels), *values.shape[1:]))
        np.add.at(sums, self.codes[self.codes >= 0], values[self.codes >= 0])
        return sums
