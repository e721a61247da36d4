"""The sets of pairs that are tested as wholes: all, each vertex's, and those between two groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from jointembed.graphs import whitening
from jointembed.graphs.groups import VertexGroups
from jointembed.graphs.pairs import Pairs

ALL = 0  # the set of all pairs comes first


@dataclass(frozen=True, eq=False)
class PairSets:
    """In a directed graph each vertex has two sets: of its outgoing pairs, and of its incoming."""

    pairs: Pairs
    groups: VertexGroups | None = None

    def __reduce__(self) -> tuple:
        return PairSets, (self.pairs, self.groups)  # the cached matrix is too large to send

    def __len__(self) -> int:
        return self.of_groups.stop

    @property
    def of_vertices(self) -> slice:
        return slice(1, 1 + self.pairs.space.vector_length)

    @property
    def of_groups(self) -> slice:
        start = self.of_vertices.stop
        return slice(start, start + (self.groups.space.n_pairs() if self.groups else 0))

    def sums(self, graphs: np.ndarray) -> np.ndarray:
        """(k, set), for graphs (k, pair)."""
        sums = np.empty((len(graphs), len(self)), graphs.dtype)
        sums[:, ALL] = graphs.sum(axis=1)
        # One product for all would first copy the graphs into their transpose.
        for graph, of_graph in zip(graphs, sums, strict=True):
            of_graph[1:] = self._members @ graph
        return sums

    def squares(
        self, graphs: np.ndarray, whiten: whitening.Whitening
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each (k, set): the sums of squares of graphs (k, pair), as they are and then whitened.

        The pairs between two groups are never whitened, which would mix in those of other groups.
        """
        squares = self.sums(graphs**2)
        whitened = squares.copy()
        whitened[:, : self.of_vertices.stop] = whiten.squares(self.pairs, graphs)
        return squares, whitened

    @cached_property
    def _members(self) -> sp.csr_array:
        """(set, pair), for all sets but the first."""
        parts = [whitening.incidence(self.pairs).T]
        if self.groups:
            codes, _, space = self.groups
            one, other = (codes[end] for end in self.pairs.space.vertices_at(*self.pairs.ends))
            grouped = np.flatnonzero((one >= 0) & (other >= 0))
            sets = space.ids(*space.ends_between(one[grouped], other[grouped]))
            entries = np.ones(len(grouped), np.float32), (sets, grouped)
            parts.append(sp.csr_array(entries, (space.n_pairs(), len(self.pairs))))
        return sp.vstack(parts, format="csr")
