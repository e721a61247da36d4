"""A collection as a series: made ready for a forecast, or kept from an unmeant random split."""

from typing import NamedTuple

import numpy as np

from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.selection import matching
from jointembed.analyses.series import cycles
from jointembed.analyses.series.order import Timeline, timeline_if_clear, timeline_of
from jointembed.analyses.series.partial_bins import partial_bins
from jointembed.errors import InputError
from jointembed.features.shapes import shapes_of
from jointembed.graphs import Graphs
from jointembed.graphs.statistics import statistics

# Graphs with times are a series if there are so many, and this share of their steps is the usual
# one. A cohort's dates of scanning are uneven.
_FEWEST_TIMES = 3
_SHARE_OF_EVEN_STEPS = 0.7


class ForecastSeries(NamedTuple):
    graphs: Graphs  # in order of time
    times: np.ndarray  # (graph,): in whole steps
    step_in_days: float | None
    partial_bin: str  # the id of a last bin that was left out, or ""

    def period(self, settings: LinkSettings) -> int:
        """It is found in the snapshots before those that are forecast."""
        assert settings.forecast
        n_known = len(self.graphs) - settings.forecast
        if settings.period == "none" or n_known < 1:
            return 1
        if isinstance(settings.period, int):
            return cycles.given_period(settings.period, self.times)
        snapshots = shapes_of(self.graphs.take(np.arange(n_known)))
        if snapshots is None:
            return 1
        return cycles.period_of("auto", snapshots, self.times[:n_known], self.step_in_days)

    def has_weights(self, settings: LinkSettings) -> bool:
        totals = statistics(self.graphs)
        return (
            settings.weights != "binary" and not totals["min_weight"] == totals["max_weight"] == 1
        )


def for_forecast(collection: Graphs, settings: LinkSettings) -> ForecastSeries:
    chosen = np.flatnonzero(matching(collection.covariates, settings.where))
    timeline = timeline_of(collection.covariates.iloc[chosen], settings.time, settings.ignore)
    positions, times = chosen[timeline.order], timeline.in_steps(chosen)
    partial_bin = ""
    ends_as_log_does = positions[-1] == len(collection) - 1 and len(positions) > 1
    if (
        ends_as_log_does
        and not settings.keep_partial_bin
        and positions[-1] in partial_bins(collection)
    ):
        partial_bin = str(collection.ids[-1])
        positions, times = positions[:-1], times[:-1]
    return ForecastSeries(collection.take(positions), times, timeline.step_in_days, partial_bin)


def refuse_unmeant_split(graphs: Graphs, settings: LinkSettings) -> None:
    """Methods that learn from the other graphs of a series would learn from its future."""
    is_meant = settings.test or not settings.model_fields_set.isdisjoint({"holdout", "repeats"})
    if is_meant or not any(method.learn for method in settings.wanted_methods):
        return
    timeline = timeline_if_clear(graphs.covariates, settings.ignore)
    if _has_even_steps(timeline):
        raise InputError(
            f"These graphs are a series in '{timeline.name}', and with pairs held out at random, "
            "each snapshot would be predicted from later ones too. To predict the last five from "
            "their past, add --forecast 5. To fill in hidden pairs all the same, add --holdout "
            f"{settings.holdout:g}."
        )


def _has_even_steps(timeline: Timeline) -> bool:
    if timeline.times is None or len(timeline.order) < _FEWEST_TIMES:
        return False
    gaps = np.diff(timeline.times.to_numpy())
    is_usual = np.abs(gaps / np.median(gaps) - 1) < 0.15  # as far as months differ
    return bool(is_usual.mean() > _SHARE_OF_EVEN_STEPS)
