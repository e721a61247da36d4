"""Graphs that follow each other in time, and so are like their neighbours.

Two things make a test right for a series. The autocorrelation at lag 1 is taken out of graphs and
target alike, which is the Prais-Winsten transform. And short runs of graphs are flipped together,
for the memory that one lag cannot describe.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from jointembed.design import linear
from jointembed.design.columns import as_numbers, names_times

# Times in even steps are a series, if there are so many, and this share of the steps is even.
_FEWEST_TIMES = 8
_SHARE_OF_EVEN_STEPS = 0.7
# Steps count as even if they differ by no more than this share, as the lengths of months do.
_STEP_TOLERANCE = 0.11
# Any other order is a series if the graphs' autocorrelation is at least this, and so many standard
# errors. Lower values notice fainter series, and take more cohorts for one.
_LEAST_AUTOCORRELATION = 0.15
_STANDARD_ERRORS = 3
# The graphs' autocorrelation is the largest along so many of their principal axes. With more,
# chance makes it larger.
_AXES = 5
# Runs are shortened to leave so many, since few units make a weak test.
_FEWEST_RUNS = 12
# The graphs are sorted by a category if its levels come one after another, in up to so many runs of
# this length on average. Wider limits take more series' months and weeks for sites.
_MOST_SORTED_LEVELS = 100
_SORTED_RUN = 5
_RUNS_PER_LEVEL = 1.5  # since a site may have come in two batches


@dataclass(frozen=True, eq=False)
class Series:
    order: np.ndarray  # the graphs' positions, from the first in time to the last
    time: str | None  # the covariate that gives that order, or None if they stand in it
    gaps: np.ndarray | float = 1.0  # (graph − 1,): from each to the next, in usual steps

    @property
    def place(self) -> np.ndarray:
        """(graph,): each one's place in time, from 0."""
        return np.argsort(self.order)

    def of_graphs(self, mask: np.ndarray) -> "Series":
        gaps = np.diff(np.sort(self.place[mask]))
        return Series(np.argsort(self.place[mask]), self.time, gaps / np.median(gaps))

    def runs(self) -> np.ndarray:
        """(graph,): each one's run. A longer series gets longer runs, of about √m / 2 graphs."""
        n_graphs = len(self.order)
        n_runs = max(math.ceil(2 * math.sqrt(n_graphs)), _FEWEST_RUNS)
        return self.place * min(n_runs, n_graphs) // n_graphs

    def stretches(self, count: int) -> np.ndarray:
        """(graph,): each one's part, when the series is cut into `count` parts of whole runs."""
        runs = self.runs()
        n_runs = runs.max() + 1
        return runs * min(count, n_runs) // n_runs

    def autocorrelation(self, values: np.ndarray, basis: np.ndarray) -> float:
        """The largest at lag 1 along the leading axes of `values` (graph, k), beyond a `basis`."""
        residuals = linear.residuals(values, basis)[self.order]
        scores = linear.leading_axes(residuals, _AXES)
        if scores.size == 0:
            return 0.0
        return float(np.vecdot(scores[1:].T, scores[:-1].T).max())

    def decorrelation(
        self, target: np.ndarray, sketch: np.ndarray, basis: np.ndarray
    ) -> sp.sparray:
        """The matrix that takes x_t to x_t − φ x_(t−1), and the first x to √(1 − φ²) x.

        A test sums products of target and graphs. Those are uncorrelated as soon as either factor
        is, so φ is the smaller of the two autocorrelations. The larger would erase a target that
        changes only once. Across a gap of g steps it is φ^g, and the row is scaled to match.
        """
        n_graphs = len(self.order)
        phi = min(self.autocorrelation(target, basis), self.autocorrelation(sketch, basis))
        # An estimate from residuals falls short, by about this for each term that was fitted.
        phi += (2 * phi + basis.shape[1] * (1 + phi)) / n_graphs
        phi = float(np.clip(phi, 0, 0.99))
        carried = np.append(0, np.broadcast_to(phi**self.gaps, n_graphs - 1))
        scales = np.sqrt((1 - phi**2) / (1 - carried**2))
        diagonal = scales[self.place]
        lagged = (carried * scales)[1:], (self.order[1:], self.order[:-1])
        return sp.diags_array(diagonal) - sp.csr_array(lagged, (n_graphs, n_graphs))

    def has_even_steps(self, table: pd.DataFrame) -> bool:
        """Whether its times rise as bins do, but for graphs that were left out."""
        if self.time is None or len(table) < _FEWEST_TIMES:
            return False
        steps = np.diff(as_numbers(table[self.time])[self.order])
        is_even = steps <= steps.min() * (1 + _STEP_TOLERANCE)
        return bool(is_even.mean() > _SHARE_OF_EVEN_STEPS)

    def has_drifting_target(self, target: np.ndarray, basis: np.ndarray) -> bool:
        """Whether there is any sign of it. If neighbours' targets are unrelated, no test errs."""
        return self.autocorrelation(target, basis) > self._standard_error

    def has_alike_neighbours(
        self, sketch: np.ndarray, basis: np.ndarray, table: pd.DataFrame
    ) -> bool:
        """Whether the graphs are autocorrelated beyond a `basis` that has the targets.

        They must be so beyond any category that they are sorted by, too. Else a cohort that lists
        its patients first, or goes site by site, would pass for a series.
        """
        for indicators in _sorting_categories(table.iloc[self.order], self.place):
            basis = linear.extended(basis, indicators)
        least = max(_LEAST_AUTOCORRELATION, _STANDARD_ERRORS * self._standard_error)
        return self.autocorrelation(sketch, basis) > least

    def has_alike_strangers(self, residuals: np.ndarray, units: np.ndarray) -> bool:
        """Whether neighbours of different `units` are alike too, by their `residuals` (graph, k).

        They are where the units are only stretches of a series, and not where they are subjects.
        """
        lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
        directions = (residuals / lengths.clip(min=1e-300))[self.order]
        cosines = np.vecdot(directions[1:], directions[:-1])[np.diff(units[self.order]) != 0]
        standard_error = cosines.std() / math.sqrt(len(cosines))
        return cosines.mean() > max(_LEAST_AUTOCORRELATION, _STANDARD_ERRORS * standard_error)

    @property
    def _standard_error(self) -> float:
        """That of an autocorrelation among independent graphs."""
        return 1 / math.sqrt(len(self.order))


def series_by_times(table: pd.DataFrame) -> list[Series]:
    """The order of each column of times, with `time` first."""
    names = sorted(table.columns, key=lambda name: name != "time")
    return [
        Series(np.argsort(as_numbers(table[name])), name)
        for name in names
        if names_times(table[name])
    ]


def _sorting_categories(in_order: pd.DataFrame, place: np.ndarray) -> list[np.ndarray]:
    """The indicators (graph, level) of each column whose levels follow each other in long runs."""
    indicators = []
    for _, values in in_order.items():
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        n_runs = int(np.count_nonzero(np.diff(codes))) + 1
        most_runs = min(len(codes) / _SORTED_RUN, _MOST_SORTED_LEVELS)
        if 1 < n_runs <= min(most_runs, _RUNS_PER_LEVEL * len(levels)):
            indicators.append(np.eye(len(levels))[codes[place]])
    return indicators
