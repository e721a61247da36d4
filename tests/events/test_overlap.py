"""Logs that share events, in one import or in appends."""

import pandas as pd
import pytest

import jointembed as je
from tests.events.logs import edges, expected, random_log

LOG = random_log().sort_values("time", ignore_index=True)


def by_week(log):
    return expected(log, log["time"].dt.to_period("W").dt.start_time)


@pytest.fixture
def imported(tmp_path):
    def run(*logs, every="1w", **options):
        paths = [tmp_path / f"{k}.csv" for k in range(len(logs))]
        for log, path in zip(logs, paths, strict=True):
            log.to_csv(path, index=False)
        if options.get("append"):
            options["output"] = tmp_path / "g.zarr"
        return je.import_graphs(paths, time_column="time", every=every, **options)

    return run


SHARING = {
    "copy": (LOG, LOG[::-1]),
    "windows": (LOG[:200], LOG[150:]),
    "one event": (LOG[:151], LOG[150:]),
    "within": (LOG[100:120], LOG),
    "mailboxes": (LOG[LOG.index % 3 > 0], LOG[(LOG.index % 3 < 2) & (LOG.index != 298)]),
}


@pytest.mark.parametrize("case", SHARING)
def test_shared_events_are_a_question(imported, case):
    logs = SHARING[case]
    with pytest.raises(je.InputError, match=r"0\.csv and .*1\.csv share.*--overlap drop"):
        imported(*logs)
    assert edges(imported(*logs, overlap="drop")) == by_week(LOG)
    assert edges(imported(*logs, overlap="keep")) == by_week(pd.concat(logs, ignore_index=True))


FINE = LOG.assign(time=LOG["time"] + pd.to_timedelta(LOG.index * 3, "ms"))
COPIES = {
    "cut to seconds": FINE.assign(time=FINE["time"].dt.floor("s")),
    "rounded to seconds": FINE.assign(time=FINE["time"].dt.round("s")),
    "cut to minutes": FINE.assign(time=FINE["time"].dt.floor("min"))[100:200],
    "cut to days": FINE.assign(time=FINE["time"].dt.date),
    "swapped ends": FINE.assign(source=FINE["target"], target=FINE["source"]),
}


@pytest.mark.parametrize("case", COPIES)
def test_a_copy_that_was_saved_differently(imported, case):
    with pytest.raises(je.InputError, match=f"share {len(COPIES[case])} "):
        imported(COPIES[case], FINE)
    assert edges(imported(COPIES[case], FINE, overlap="drop")) == by_week(FINE)


def test_a_cut_may_fall_between_two_equal_events(imported):
    log = pd.concat([LOG, LOG[::5]]).sort_values("time", ignore_index=True)
    cut = log.index[log.duplicated()][20]
    assert edges(imported(log[:cut], log[cut:200], log[200:])) == by_week(log)
    with pytest.raises(je.InputError, match="share"):
        imported(log[:cut], log[cut:200], log[200:], log[cut:200])


def test_logs_that_count_from_0_and_from_1(imported):
    later = LOG[150:].assign(source=LOG["source"] + 1, target=LOG["target"] + 1)
    with pytest.raises(je.InputError, match="count from 0"):
        imported(LOG[:150], later)
    imported(LOG[:150], append=True)
    with pytest.raises(je.InputError, match="count from 0"):
        imported(later, append=True)
    graphs = imported(LOG[:150], later, match_vertices="exact")
    assert edges(graphs) == by_week(pd.concat([LOG[:150], later]))


def test_a_files_own_repeats_are_kept(imported):
    twice = pd.concat([LOG, LOG[:9]], ignore_index=True)
    graphs = imported(LOG, twice, overlap="drop")
    assert edges(graphs) == by_week(twice)
    assert "Imported 309 events" in je.info(graphs)


def test_events_that_are_equal_by_chance_all_count(imported):
    log = random_log(3000, days=20).assign(time=lambda log: log["time"].dt.floor("D"))
    assert edges(imported(log[:1000], log[1000:2000], log[2000:])) == by_week(log)


def test_a_log_that_has_grown_is_appended(imported):
    imported(LOG[:200], append=True)
    with pytest.raises(je.InputError, match="--overlap drop"):
        imported(LOG[:250], append=True)
    with pytest.raises(je.InputError, match="unclear which are new"):
        imported(LOG[:250].drop(199), append=True, overlap="drop")
    imported(LOG[:250], append=True, overlap="drop")
    assert edges(imported(LOG[240:], append=True, overlap="drop")) == by_week(LOG)


def test_late_events_are_appended_if_they_are_said_to_be_new(imported):
    imported(LOG.drop(298), append=True)
    assert edges(imported(LOG[298:299], append=True, overlap="keep")) == by_week(LOG)


@pytest.mark.parametrize("first", ["2021-10-30 23:50", "2021-10-31 00:35"])
def test_appends_within_the_hour_that_clocks_repeat(imported, first):
    times = pd.date_range(first, "2021-10-31 02:10", freq="7min", tz="UTC")
    log = LOG[: len(times)].assign(time=times)
    cuts = times.searchsorted(pd.to_datetime(["2021-10-31 00:58Z", "2021-10-31 01:20Z"]))
    for part in (log[: cuts[0]], log[cuts[0] : cuts[1]], log[cuts[1] :]):
        graphs = imported(part, every="15min", time_zone="Europe/Paris", append=True)
    clock = log["time"].dt.tz_convert("Europe/Paris").dt.tz_localize(None)
    assert edges(graphs) == expected(log, clock.dt.floor("15min"))
    assert "Verified" in je.info(graphs.path, verify=True)
