"""The order of a series, its cycle, and known events in real series."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import jointembed as je
from benchmarks import series as real
from benchmarks.changes import STEADY
from jointembed.analyses.series.order import timeline_of
from tests.changes.conftest import places, series

MONTHS = pd.date_range("2019-01-01", periods=14, freq="MS")
SHUFFLED = np.random.default_rng(0).permutation(14)


def order_of(time=None, ignore=(), ids=None, **columns):
    table = pd.DataFrame({name: np.asarray(values)[SHUFFLED] for name, values in columns.items()})
    table = table.reindex(range(14)) if ids is None else table.reindex(np.asarray(ids)[SHUFFLED])
    return SHUFFLED[timeline_of(table, time, ignore).order].tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%Y-%m",
        "%b%Y",
        "%B %Y",
        "%Y_%b",
        "%d %b %Y",
        "%b %d, %Y",
        "%m-%Y",
        "%Y-%m-%dT00:00:00Z",
        "%Y-%m-%d 00:00:00.000+01:00",
    ],
)
def test_dates_give_the_order_however_they_are_spelt(spelling):
    texts = MONTHS.strftime(spelling)
    assert order_of(recorded=texts) == list(range(14))
    assert order_of(ids=[f"trade_{text.upper()}_v2" for text in texts]) == list(range(14))


def test_the_only_date_covariate_wins_over_ids_and_agrees_with_coarser_ones():
    assert order_of(date=MONTHS, year=MONTHS.year, score=np.arange(14)[::-1]) == list(range(14))
    assert order_of(start=MONTHS, end=MONTHS.shift(1), exported=[MONTHS[0]] * 14) == list(range(14))
    assert order_of(collected=MONTHS.strftime("%Y%m%d").astype(int)) == list(range(14))
    assert order_of(time="graph", ids=MONTHS.strftime("%b%Y")) == list(range(14))
    assert order_of(week=np.arange(14)) == list(range(14))
    assert order_of(ids=[f"scan{k}" for k in range(14)]) == SHUFFLED.tolist()


@pytest.mark.parametrize(
    ("given", "message", "answer"),
    [
        (
            {"a": MONTHS, "b": MONTHS[::-1]},
            "a, b put the graphs in different orders",
            {"time": "a"},
        ),
        ({"a": MONTHS[::-1], "b": MONTHS}, "different orders", {"ignore": ["a"]}),
        ({"a": MONTHS[:7].repeat(2), "k": range(14)}, "have the same 'a'", {"time": "k"}),
        ({"a": [*MONTHS[:13], pd.NaT], "k": range(14)}, "gives no time", {"time": "k"}),
        ({"a": MONTHS.strftime("%d/%m/%y"), "k": range(14)}, "for certain", {"time": "k"}),
    ],
)
def test_an_order_in_doubt_is_a_question(given, message, answer):
    with pytest.raises(je.InputError, match=message):
        order_of(**given)
    assert order_of(**given, **answer) == list(range(14))


def test_files_named_by_month_are_not_taken_alphabetically(tmp_path):
    months = pd.date_range("2019-01-01", periods=24, freq="MS")
    for name, graph in zip(months.strftime("%b%Y"), series(m=24, changes=[10]), strict=True):
        np.savetxt(tmp_path / f"{name}.txt", graph, fmt="%d")
    result = je.changes(je.import_graphs(tmp_path))
    assert result["graph"].values[result["change"]].tolist() == ["Nov2019"]
    assert result["time"].to_index().equals(months.as_unit("ns"))
    with pytest.raises(je.InputError, match="--ignore graph"):
        order_of(ids=MONTHS.strftime("%b%y"))  # is Jan19 a month, or a day?


def test_a_holiday_is_an_anomaly_and_a_sunday_is_not():
    stack = STEADY["weekly cycle"](np.random.default_rng(1))
    stack[23] = stack[6]  # a Wednesday that is like a Sunday
    result = je.changes(stack)
    assert places(result["anomaly"]) == places(result["volume_anomaly"]) == [23]
    assert je.changes(stack, period=7).equals(result)
    assert je.changes(stack, period="none")["volume_anomaly"].values[5::7].all()


def test_phases_follow_the_dates_across_gaps():
    stack = STEADY["weekly cycle"](np.random.default_rng(1))
    graphs = je.as_graphs(stack)
    days = pd.date_range("2024-01-01", periods=len(stack))
    dated = replace(graphs, covariates=graphs.covariates.assign(day=days))
    result = je.changes(dated.take(np.delete(np.arange(len(stack)), [3, 16, 17, 30, 44])))
    assert "A weekly cycle was taken out." in je.info(result)
    assert not (result["anomaly"] | result["change"]).any()


def test_a_week_of_working_days_is_five_snapshots():
    stack = np.delete(STEADY["weekly cycle"](np.random.default_rng(1)), np.r_[0:56:7, 6:56:7], 0)
    graphs = je.as_graphs(stack)  # whose Fridays differ
    days = pd.bdate_range("2024-01-01", periods=40)
    dated = replace(graphs, covariates=graphs.covariates.assign(day=days)).take(np.r_[:9, 10:40])
    for period in ("auto", 5, 7):
        result = je.changes(dated, period=period)
        assert result.attrs["period_name"] == "week"
        assert not result["anomaly"].any()


def test_bins_that_a_log_fills_in_part_are_not_quiet(tmp_path):
    rng = np.random.default_rng(0)
    minutes = pd.date_range("2024-03-01 15:00", "2024-03-12 17:00", freq="min")
    moments = minutes[(minutes.hour >= 9) & (minutes.hour < 17)]
    ends = rng.integers(12, size=(2, len(moments)))
    pd.DataFrame({"source": ends[0], "target": ends[1], "time": moments}).to_csv(
        tmp_path / "log.csv", index=False
    )
    result = je.changes(je.import_graphs(tmp_path / "log.csv", time_column="time", every="1d"))
    assert places(result["partial"]) == [0]  # the last day ends as every day does
    assert not result["volume_anomaly"].any()


def test_a_week_of_hours_is_found_beyond_the_day():
    hours = pd.date_range("2024-01-01", periods=3 * 56, freq="3h")
    is_busy = (hours.hour >= 9) & (hours.hour < 18)
    volumes = np.where(is_busy, np.where(hours.day_of_week < 5, 6, 2), 1)
    graphs = je.as_graphs(series(m=len(hours), n=15, counts=True, volumes=volumes))
    result = je.changes(replace(graphs, covariates=graphs.covariates.assign(time=hours)))
    assert (result.attrs["period"], result.attrs["period_name"]) == (56, "week")
    assert not result["volume_change"].any()


def test_the_pandemic_and_hurricanes_in_airports(data):
    result = je.changes(real.airports(data))
    assert result["change_score"].idxmax() == "2020-04"
    ranks = result["vertex_anomaly_score"].to_pandas().rank(axis=1, ascending=False)
    assert sum(ranks.loc[month, airport] <= 5 for airport, month in real.HURRICANES) >= 5


def test_the_holidays_of_bikes(data):
    result = je.changes(real.bikes(data))
    days = result["time"].to_index()
    assert average_precision_score(days.isin(real.HOLIDAYS), result["anomaly_score"]) > 0.6
    assert not result["anomaly"][days.day_of_week >= 5].any()


def test_the_lunch_breaks_of_school(data):
    by_hour = je.changes(real.school(data, "1h"))
    assert by_hour["time"].dt.hour[by_hour["anomaly"]].values.tolist() == [12, 13, 12, 13]
    finer = je.changes(real.school(data, "20min"))
    assert {"1970-01-01T12:00", "1970-01-02T12:00"} <= set(finer["graph"].values[finer["change"]])


def test_relabelled_weeks_of_college_rank_first(data):
    scores = je.changes(real.college(data, True, relabelled=(3, 16, 24)))["anomaly_score"].values
    assert set(np.argsort(scores)[-3:]) == {3, 16, 24}
