"""The units of a study: sets of graphs that belong together, and are independent of the rest.

A unit that is larger than it need be costs only a little power. One that is too small gives false
findings. So graphs are joined wherever there is a sign that they should be.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from jointembed.design import linear
from jointembed.design.columns import Columns
from jointembed.design.copies import copy_links

# At 1, nothing would be left of a subject's mean graph, and exact copies would reach that.
_MOST_CORRELATION = 0.95


@dataclass(frozen=True, eq=False)
class Units:
    of_graph: np.ndarray  # (graph,): numbered from 0, in order of their first graphs
    groups: tuple[str, ...] = ()  # the covariates whose values join graphs
    near_copies: tuple[np.ndarray, ...] = ()  # the positions of each set that only likeness joins

    @classmethod
    def by_columns(cls, columns: Columns, names: Sequence[str]) -> Self:
        """Graphs are joined if they share any of these covariates. An empty cell joins none."""
        units = np.arange(len(columns))
        for name in names:
            codes, _ = pd.factorize(columns[name])
            known = np.flatnonzero(codes >= 0)
            first_with_code = known[np.unique(codes[known], return_index=True)[1]]
            units = _joined(units, known, first_with_code[codes[known]])
        return cls(units, tuple(names))

    @property
    def count(self) -> int:
        return int(self.of_graph.max()) + 1

    def with_near_copies(self, points: np.ndarray, seed: int) -> Self:
        """Join the graphs whose `points` (graph, k) are near copies.

        Where a covariate names the subjects, faint likeness is theirs and needs no more joins.
        """
        graphs, copies = copy_links(points, seed, only_clear=bool(self.groups))
        is_new = self.of_graph[graphs] != self.of_graph[copies]
        graphs, copies = graphs[is_new], copies[is_new]
        linked = np.union1d(graphs, copies)
        sets = _joined(np.arange(len(points)), graphs, copies)[linked]
        members = tuple(linked[rows] for rows in pd.Series(sets).groupby(sets).indices.values())
        return replace(self, of_graph=_joined(self.of_graph, graphs, copies), near_copies=members)

    def decorrelation(self, residuals: np.ndarray) -> LinearOperator:
        """The operator that takes x to x − θ × (the mean of x in its unit).

        If a unit's n graphs have the correlation ρ, θ = 1 − √((1 − ρ) / (1 − ρ + n ρ)) leaves them
        uncorrelated. This is the random-effects transform. Here ρ is that of the `residuals`
        (graph, k), over all their columns.
        """
        units = self.of_graph
        sizes = np.bincount(units)
        squares = np.sum(residuals**2)
        products = np.sum(linear.unit_sums(residuals, units) ** 2) - squares
        mean_product = products / np.sum(sizes * (sizes - 1))
        rho = np.clip(mean_product / (squares / len(units) or 1), 0, _MOST_CORRELATION)
        theta = 1 - np.sqrt((1 - rho) / (1 - rho + sizes * rho))
        members = linear.membership(units)
        # As two factors, since their product would have n² entries for each unit.
        shared = aslinearoperator(members.T) @ aslinearoperator(members * (theta / sizes)[:, None])
        return aslinearoperator(sp.eye_array(len(units))) - shared


def _joined(units: np.ndarray, graphs: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """The `units` (graph,), once each of the `graphs` is joined with its partner."""
    n_units = units.max() + 1
    ends = units[graphs], units[partners]
    links = sp.coo_array((np.ones(len(graphs), bool), ends), (n_units, n_units))
    return connected_components(links, directed=False)[1][units].astype(int)
