"""Cycles, such as the week in a series of days: finding their period, and taking them out.

A snapshot's *phase* is its place in the cycle. If there is a cycle, the steps from one snapshot to
the next are alike at the same phase. Noise, drift and single changes do not make them so.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy import fft
from scipy.ndimage import uniform_filter1d
from scipy.special import fdtrc

from jointembed.errors import InputError
from jointembed.features.shapes import Shapes

_CALENDAR = {"day": 1.0, "week": 7.0, "year": 365.25}  # in days
# What has happened twice, like the lunch break in two days of a school, is not yet usual.
_FEWEST_CYCLES = 3
# Periods that the calendar does not suggest are sought up to these lengths: with dates, and
# without.
_LONGEST_IF_DATED, _LONGEST = 31, 400
# Such a period must also explain this share of the steps. Else changes that come at even intervals
# would be taken out as a cycle.
_LEAST_SHARE = 0.03
_LEVEL = 0.01  # the chance of a false cycle: among the calendar's periods, and among the others
# A series with more steps than this for each graph is too patchy to have phases.
_MOST_STEPS_PER_GRAPH = 10
# Steps are cut to this quantile of their lengths, so that one change cannot hide a cycle.
_LONGEST_STEP_QUANTILE = 0.9
# The search uses so many columns of a view, those that vary most. More take longer.
_MOST_COLUMNS = 2048
_BACKFITTING_ROUNDS = 4


def period_of(
    asked: int | str, snapshots: Shapes, times: np.ndarray, step_in_days: float | None
) -> int:
    """The period in steps, or 1 if there is no cycle. `times` (graph,) are in whole steps."""
    span = int(times[-1]) + 1
    if isinstance(asked, int):
        return given_period(asked, times)
    if asked == "none" or span > _MOST_STEPS_PER_GRAPH * len(times):
        return 1

    longest = span // _FEWEST_CYCLES
    of_calendar = [period for period in _calendar_periods(step_in_days) if period <= longest]
    others = range(2, min(longest, _LONGEST_IF_DATED if step_in_days else _LONGEST) + 1)
    candidates = sorted({*of_calendar, *others})
    # The last view is the less noisy one.
    signals = [
        _Steps.of(snapshots.log_volumes[:, None], times),
        _Steps.of(snapshots.views[-1], times[snapshots.used]),
    ]
    # A week of hours is found in two rounds: first the day, and then a multiple of it.
    period = 1
    while True:
        strengths: dict[int, float] = {}
        for signal in signals:
            for candidate, (share, z, p_value) in signal.tests(candidates).items():
                if candidate in of_calendar:
                    is_found = p_value < _LEVEL / len(of_calendar) / len(signals)
                else:
                    is_found = p_value < _LEVEL / len(others) / len(signals)
                    is_found &= share > _LEAST_SHARE
                if is_found:
                    strengths[candidate] = max(z, strengths.get(candidate, 0))
        if not strengths:
            return period
        period = max(strengths, key=strengths.__getitem__)
        candidates = [each for each in candidates if each > period and each % period == 0]
        signals = [signal.without(period) for signal in signals]


def given_period(asked: int, times: np.ndarray) -> int:
    """In times. A week of five working days is 5 snapshots, and 7 steps."""
    span = int(times[-1]) + 1
    with_gaps = asked * span / len(times)
    fitting = [
        period
        for period in range(max(int(0.8 * with_gaps), asked), min(int(1.2 * with_gaps) + 2, span))
        if period > asked == len(np.unique(times % period))
    ]
    period = min(fitting, default=asked) if span < _MOST_STEPS_PER_GRAPH * len(times) else asked
    if span < _FEWEST_CYCLES * period - (period - asked):
        raise InputError(
            f"A cycle can be told from the rest once it has come {_FEWEST_CYCLES} times, which at "
            f"--period {asked} takes {_FEWEST_CYCLES * asked:,} snapshots, and there are "
            f"{len(times):,}. Give a shorter period, or none."
        )
    return period


def period_name(period: int, step_in_days: float | None) -> str:
    """ "day", "week" or "year", or "" for any other period."""
    return _calendar_periods(step_in_days).get(period, "")


def _calendar_periods(step_in_days: float | None) -> dict[int, str]:
    periods = {}
    for name, days in _CALENDAR.items():
        length = days / (step_in_days or np.inf)
        # A year is only roughly a whole number of weeks, or of months of the usual length.
        tolerance = 0.03 * length if name == "year" else 1e-6
        if length > 1.5 and abs(length - round(length)) <= tolerance:
            periods[round(length)] = name
    return periods


@dataclass(frozen=True, eq=False)
class _Steps:
    """The differences between consecutive rows of a table."""

    values: np.ndarray  # (step, column)
    times: np.ndarray  # (step,): when each ends

    @classmethod
    def of(cls, table: np.ndarray, times: np.ndarray) -> "_Steps":
        steps = np.diff(table, axis=0)
        if len(steps) == 0:
            return cls(steps, times[1:])
        varying_most = np.argsort(-np.abs(steps).sum(axis=0), kind="stable")[:_MOST_COLUMNS]
        steps = steps[:, varying_most].astype(float)
        lengths = np.linalg.norm(steps, axis=1)
        longest = np.quantile(lengths[lengths > 0], _LONGEST_STEP_QUANTILE) if lengths.any() else 1
        steps /= np.maximum(lengths, longest)[:, None]
        return cls(steps - steps.mean(axis=0), times[1:])

    def without(self, period: int) -> "_Steps":
        means = _phase_means(self.values, self.times % period, np.ones(len(self.times)))
        return _Steps(self.values - means, self.times)

    def tests(self, periods: list[int]) -> dict[int, tuple[float, float, float]]:
        """For each period: the share of the steps that it explains, its strength, and its p-value.

        The share is the intraclass correlation ρ of steps at the same phase. The test is that of a
        one-way analysis of variance, F = (1 + (cycles − 1) ρ) / (1 − ρ), whose degrees of freedom
        are multiplied by the number of directions in which the steps vary.
        """
        n_steps = len(self.values)
        if not periods or n_steps < 2 * _FEWEST_CYCLES:
            return {}
        squares = np.vecdot(self.values, self.values)
        mean_square = squares.mean()
        if mean_square < 1e-12:  # the steps had lengths near 1, so this is rounding
            return {}
        products = _lagged_sums(self.values, self.times)
        counts = np.rint(_lagged_sums(np.ones((n_steps, 1)), self.times))
        # Long steps have large inner products by chance too, so each period has its own variance.
        largest_squares = _lagged_sums(squares[:, None], self.times)
        lags = range(2, 10)
        squared_cosine = sum(
            np.sum(np.vecdot(self.values[lag:], self.values[:-lag]) ** 2) for lag in lags
        ) / (sum(squares[lag:] @ squares[:-lag] for lag in lags) + 1e-300)

        tests = {}
        for period in periods:
            n_pairs = counts[period::period].sum()
            n_cycles = 1 + 2 * n_pairs / n_steps
            if n_cycles < _FEWEST_CYCLES - 0.5:
                continue
            phases = self.times % period
            in_pairs = (np.bincount(phases)[phases] - 1) @ squares / 2 + 1e-300
            share = min(products[period::period].sum() / in_pairs, 1 - 1e-9)
            ratio = (1 + (n_cycles - 1) * share) / (1 - share)
            n_phases = n_steps / n_cycles
            variance = squared_cosine * largest_squares[period::period].sum() / n_pairs
            n_directions = np.clip(mean_square**2 / max(variance, 1e-300), 1, 1e4)
            # Two steps in a row share a snapshot's noise, which halves the information.
            df_per_step = n_directions / 2
            df = df_per_step * n_phases, df_per_step * (n_steps - n_phases)
            p_value = fdtrc(*df, max(ratio, 0))  # F's upper tail; scipy.stats is slow to import
            tests[period] = share, share * np.sqrt(n_pairs * n_directions), p_value
        return tests


def _lagged_sums(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(lag,): the sum of the inner products of all rows whose `times` are so far apart."""
    on_grid = np.zeros((times[-1] - times[0] + 1, rows.shape[1]), rows.dtype)
    on_grid[times - times[0]] = rows
    size = fft.next_fast_len(2 * len(on_grid))
    power = np.zeros(size // 2 + 1)
    for start in range(0, rows.shape[1], 64):  # a few columns at a time take less memory
        spectra = fft.rfft(on_grid[:, start : start + 64], size, axis=0)
        power += np.sum(np.abs(spectra) ** 2, axis=1)
    return fft.irfft(power, size)[: len(on_grid)]


def without_cycle(table: np.ndarray, times: np.ndarray, period: int) -> np.ndarray:
    """The table (snapshot, column) less what is usual at each row's phase.

    The cycle and a running mean are fitted in turn. Rows that fit badly, such as holidays and those
    beside a change, count for less, or they would leave their mark on every other cycle. NaN stays.
    """
    if period == 1:
        return table
    phases = times % period
    is_seen = ~np.isnan(table)
    values = np.nan_to_num(table)
    seen = is_seen.astype(table.dtype) if not is_seen.all() else np.ones((len(table), 1), "f")
    window = len(np.unique(phases))  # one cycle
    cycle = np.zeros_like(values)
    weights = np.ones(len(table), table.dtype)
    for _ in range(_BACKFITTING_ROUNDS):
        counts = uniform_filter1d(seen, window, axis=0).clip(min=1e-6)
        trend = uniform_filter1d((values - cycle) * seen, window, axis=0) / counts
        departures = (values - trend) * seen
        cycle = _phase_means(departures, phases, weights)
        cycle /= _phase_means(seen, phases, weights).clip(min=1e-6)
        misfits = np.sum((departures - cycle * seen) ** 2, axis=1, dtype=float) + 1e-300
        weights = np.minimum(1, (2 * np.median(misfits) / misfits) ** 2).clip(min=1e-9)
    return table - cycle


def _phase_means(table: np.ndarray, phases: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(row, column): for each row, the weighted mean of those at its phase."""
    shares = weights / np.bincount(phases, weights)[phases]
    averaging = sp.csr_array((shares.astype(table.dtype), (phases, np.arange(len(phases)))))
    return (averaging @ table)[phases]
