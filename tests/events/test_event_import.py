import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jointembed as je
from jointembed.errors import InputError, JointEmbedWarning
from jointembed.formats import sorting
from jointembed.formats.bins import next_bin
from jointembed.formats.delimited import lines
from tests.events.logs import edges, expected, random_log, unix

SLICES_WITHOUT_INDEX = xr.__version__ >= "2026"
LOG = random_log()
BY_DAY = expected(LOG, LOG["time"].dt.floor("D"))
DAYS = "".join(f"a,b,2020-01-{day:02}\n" for day in range(1, 20))
SECONDS = "".join(f"a,b,{1_600_000_000 + 3600 * k}\n" for k in range(19))


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(lines, "_STRETCH_CHARACTERS", 900)
    monkeypatch.setattr(sorting, "_ROWS_IN_GROUP", 50)


@pytest.mark.parametrize("directed", [False, True])
def test_college_by_week(data, directed):
    (path,) = (data / "college").iterdir()
    log = pd.read_csv(path, sep=" ", names=["source", "target", "time"])
    weeks = pd.to_datetime(log["time"], unit="s").dt.to_period("W").dt.start_time
    graphs = je.import_graphs(path, time_column=3, every="1w", directed=directed)
    assert edges(graphs) == expected(log, weeks, directed)


def test_school_by_hour(data):
    (path,) = (data / "school").iterdir()
    log = pd.read_csv(path, sep="\t").rename(columns={"id1": "source", "id2": "target"})
    graphs = je.import_graphs(path, time_column="Time", every="1h")
    assert edges(graphs) == expected(log, log["Time"] // 3600 * 3600)
    assert graphs.covariates["time"].tolist() == list(range(8 * 3600, 42 * 3600, 3600))


@pytest.mark.parametrize(
    ("every", "frequency"),
    [("1w", "W"), ("1mo", "M"), ("3mo", "Q"), ("1y", "Y"), ("1h", "h"), ("1 day", "D")],
)
def test_bins_are_periods(read, every, frequency):
    graphs = read(LOG.to_csv(index=False), every)
    periods = LOG["time"].dt.to_period(frequency)
    starts = pd.period_range(periods.min(), periods.max() + 1).start_time
    assert edges(graphs) == expected(LOG, periods.dt.start_time)
    assert [*graphs.covariates["time"], next_bin(graphs)["time"].iloc[0]] == list(starts)
    assert list(pd.to_datetime(graphs.ids)) == list(starts[:-1])


@pytest.mark.parametrize("every", ["15min", "7D", "5h"])
def test_other_bins_are_floors(read, every):
    graphs = read(LOG.to_csv(index=False), every)
    assert edges(graphs) == expected(LOG, LOG["time"].dt.floor(every))
    assert pd.Timedelta(graphs.attrs["every"].replace("d", "D")) == pd.Timedelta(every)


SPELLINGS = {
    "seconds": unix,
    "milliseconds": lambda times: unix(times) * 1000 + 7,
    "nanoseconds": lambda times: unix(times) * 10**9,
    "fractions": lambda times: unix(times) + 0.25,
    "offsets": lambda times: times.dt.tz_localize("UTC").dt.tz_convert("America/St_Johns"),
    "ragged": lambda times: [f"{t}{'.5' * (t.second % 2)}Z" for t in times],
    **{
        spelling: lambda times, spelling=spelling: times.dt.strftime(spelling)
        for spelling in (
            "%Y-%m-%dT%H:%M:%S.%fZ",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y/%m/%d %H:%M",
            "%Y%m%d",
            "%d.%m.%Y",
            "%m/%d/%Y %I:%M:%S %p",
            "%d %B %Y",
            "%m/%d/%y %H:%M",
            "%d-%b-%y",
            "%Y.%m.%d",
            "%Y-%m-%d ",
            "%Y%m%d %H:%M:%S",
            "%Y-%m-%d %I:%M:%S %p",
            "%Y-%m-%d %H:%M:%S,123",
            "%d%b%Y:%H:%M:%S",
            "%d/%b/%Y:%H:%M:%S +0000",
            "%a %b %d %H:%M:%S +0000 %Y",
            "%a, %d %b %Y %H:%M:%S +0000",
        )
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_times(read, small_batches, spelling):
    log = LOG.assign(time=SPELLINGS[spelling](LOG["time"]))
    assert edges(read(log.to_csv(index=False))) == BY_DAY


LAYOUTS = {
    "no header": lambda log: (log.to_csv(index=False, header=False), 3),
    "row numbers": lambda log: (log.to_csv(), "time"),
    "time first": lambda log: (log[["time", "target", "source"]].to_csv(index=False), "time"),
    "date and clock": lambda log: (log.to_csv(index=False).replace(",", " "), "time"),
    "title": lambda log: ("Our log\n\n" + log.to_csv(index=False, sep=";") + "\n\n", 3),
    "comments": lambda log: ("# from,to,at\n" + log.to_csv(index=False, header=False) + "#.", "at"),
    "classes": lambda log: (log.assign(c1=1, c2=log["target"] % 2).to_csv(index=False), 3),
    "joined": lambda log: (log[:99].to_csv(index=False) + log[99:].to_csv(index=False), "time"),
    "messages": lambda log: (log.assign(said='a, "b"\nc').to_csv(index=False), "time"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(read, small_batches, layout):
    content, column = LAYOUTS[layout](LOG)
    assert edges(read(content, time_column=column)) == BY_DAY


APART = {
    "clock first": ("source,target,time,date", "%H:%M,%Y-%m-%d", "date"),
    "clock named": ("source,target,date,time", "%d.%m.%Y,%H:%M", "time"),
    "compact": ("source,target,date,time", "%Y%m%d,%H:%M:%S", "date"),
    "afternoon": ("", "%m/%d/%Y,%I:%M,%p", 3),
    "duration": ("source,target,date,duration,time", "%Y-%m-%d,00:59,%H:%M", "date"),
}


@pytest.mark.parametrize("case", APART)
def test_a_time_in_several_columns(read, case):
    header, spelling, column = APART[case]
    rows = "".join(f"\n{a},{b},{time:{spelling}}" for a, b, time in LOG.to_numpy())
    assert edges(read(header + rows, "6h", column)) == expected(LOG, LOG["time"].dt.floor("6h"))


def test_zones_apart_and_in_a_format(read):
    assert read("a b 2020-01-02 08:00:00 +0900\n", "1h").ids[0] == "2020-01-01T23:00"
    options = {"time_format": "%Y-%m-%dT%H:%MZ", "time_zone": "Asia/Tokyo"}
    assert read("a,b,2020-01-01T23:00Z\n", **options).ids[0] == "2020-01-02"


@pytest.mark.parametrize("spelling", ["%Y%m", "%m/%Y", "%B %Y"])
def test_months(read, spelling):
    months = pd.date_range("2020-05", "2021-02", freq="MS")
    graphs = read("".join(f"a,b,{month:{spelling}}\n" for month in months), "1mo")
    assert edges(graphs) == {(month, "a", "b"): 1 for month in months}


@pytest.mark.parametrize("header", ["dst_ip,src_ip", "To Account,From Account", "idDest,idOrig"])
def test_headings_show_the_direction(read, header):
    assert list(edges(read(f"{header},time\nb,a,1\n", 1, directed=True))) == [(1, "a", "b")]


def test_later_files_follow_the_first_header(tmp_path):
    log = LOG.assign(time=unix(LOG["time"])).set_axis(["user", "friend", "at"], axis=1)
    log[:100].to_csv(tmp_path / "a.csv", index=False)
    log[100:200].assign(at=log["at"] * 1000).iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False)
    log[200:].iloc[:, [1, 0, 2]].to_csv(tmp_path / "c.csv", index=False)
    graphs = je.import_graphs(tmp_path, time_column="at", every="1d", directed=True)
    assert edges(graphs) == expected(LOG, LOG["time"].dt.floor("D"), True)


def test_a_file_that_was_split_keeps_its_columns(tmp_path):
    (tmp_path / "a.csv").write_text("to,from,time,weight\nb,a,1,2\n")
    (tmp_path / "b.csv").write_text("b,a,3,3\n")
    graphs = je.import_graphs(tmp_path, time_column=3, every=5, directed=True)
    assert edges(graphs) == {(0, "a", "b"): 5}


def test_times_that_a_spreadsheet_has_rounded_are_a_question(read):
    with pytest.raises(je.InputError, match=r"lost their last digits.*--time-unit ms"):
        read("a,b,1.61539E+12\na,b,1.61542E+12\n" * 2)


WARNED = {
    "many strays": (DAYS + "a,b,2019-01-01\n" * 3, "line 20.*far from the others"),
}


@pytest.mark.parametrize("case", WARNED)
def test_warnings(read, case):
    with pytest.warns(JointEmbedWarning, match=WARNED[case][1]):
        read(WARNED[case][0])


def test_several_files_and_weights(tmp_path, small_batches):
    log = LOG.assign(source="n" + LOG["source"].astype(str), weight=LOG.index % 7 / 4 - 0.5)
    (tmp_path / "events.csv").write_text(log[:100].to_csv(index=False))
    (tmp_path / "b.log.gz").write_bytes(gzip.compress(log[100:200].to_csv(sep="\t").encode()))
    (tmp_path / "quiet.csv").touch()
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        archive.writestr("c.csv", log[200:].to_csv(index=False))
    graphs = je.import_graphs(tmp_path, time_column="time", every="1d", directed=True)
    assert edges(graphs) == expected(log, log["time"].dt.floor("D"), True, log["weight"])


def test_days_follow_the_zone_through_daylight_saving(read):
    graphs = read(LOG.assign(time=unix(LOG["time"])).to_csv(index=False), time_zone="Europe/Paris")
    local = LOG["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
    assert edges(graphs) == expected(LOG, local.dt.normalize().dt.tz_localize(None))


def test_origin_and_numbers(read):
    assert read(DAYS, "1w", origin="2030-06-02").ids[0] == "2019-12-29"
    assert read(DAYS, "1d", origin="2020-01-01T06:00").ids[0] == "2019-12-31T06:00"
    assert read(DAYS, "1y", origin="2000-09-01").ids[0] == "2019-09-01"
    assert read(SECONDS, 3600).attrs["every"] == "1h"
    assert read(SECONDS, 3600, time_unit="number").ids[0] == "1599998400"
    assert list(read("a,b,3.2020\na,b,4.1999\n", 1).ids) == ["3", "4"]
    tenths = read("a,b,0.3\na,b,0.7\nb,c,-0.1\n", 0.1)
    assert edges(tenths) == {(0.3, "a", "b"): 1, (0.7, "a", "b"): 1, (-0.1, "b", "c"): 1}
    assert next_bin(tenths)["time"].iloc[0] == 0.8


def test_serial_dates(read):
    days = (LOG["time"] - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
    hours = read(LOG.assign(time=days.round(6)).to_csv(index=False), "6h")
    assert edges(hours) == expected(LOG, LOG["time"].dt.floor("6h"))
    assert edges(read(LOG.assign(time=days.astype(int)).to_csv(index=False), 1)) == BY_DAY
    assert read("a,b,44197.08333\n", "1h", time_unit="serial").ids[0] == "2021-01-01T02:00"
    assert read("from,to,time\na,b,31220\na,b,44197\n", "1h").ids[0] == "28800"


def test_headings_that_r_has_rewritten(read):
    content = '"X","X1st.stop","X2nd.stop","Start.Time"\n1,"a","b",5\n'
    ends = {"source_column": "2nd stop", "target_column": "1st stop"}
    assert edges(read(content, 1, "Start Time", directed=True, **ends)) == {(5, "b", "a"): 1}
    assert edges(read(content, 1, "Start.Time", directed=True)) == {(5, "a", "b"): 1}


def test_a_late_line_settles_day_and_month(read, small_batches):
    assert read("a,b,01/02/2020\n" * 200 + "a,b,02/13/2020\n").ids[0] == "2020-01-02"


REFUSED = {
    "day or month": ("a,b,01/02/2020\n", {}, "--time-format '%d/%m/%Y' or"),
    "day or year": ("a,b,13/02/20\n", {}, "'%d/%m/%y' or --time-format '%y/%m/%d'"),
    "named zone": ("a,b,1 May 2020 10:00 CST\n", {}, "line 1.*known kind"),
    "open quote": ('a,b,1,x\na,b,2,"hi\na,b,3,x\na,b,4,"ho\n', {"every": 1}, "line 2.*quotation"),
    "missing": (SECONDS + "a,b,\n", {}, "line 20, the time is missing"),
    "missing first": ("a,b,NA\n" + SECONDS, {}, "line 1, the time is missing"),
    "short": (SECONDS + "a,b\n", {}, "line 20"),
    "long": (SECONDS + "a,b,1600000000,4\n" + SECONDS, {}, "line 20"),
    "shifted": (
        "1 a b A B\n1 b a B A\n" * 9 + "2 a A B\n",
        {"every": 1, "time_column": 1},
        "line 19",
    ),
    "no source": (SECONDS + ",b,1600000000\n", {}, "line 20, the source is missing"),
    "two units": (SECONDS + "a,b,1600000000000\n", {}, "line 20.*Unix seconds"),
    "zero": ("a,b,0\n" + SECONDS, {}, "line 1, the time '0'"),
    "date in numbers": (SECONDS + "a,b,2020-01-01\n", {}, "line 20"),
    "number in dates": (DAYS + "a,b,2020\n", {}, "line 20"),
    "now": (DAYS + "a,b,now\n", {}, "line 20"),
    "invalid": (DAYS + "a,b,2020-02-30\n", {}, "line 20"),
    "some zones": (DAYS + "a,b,2020-01-01T10:00Z\n", {}, "line 20.*without a zone"),
    "far": (DAYS + "a,b,9999-12-31\n", {}, "line 20"),
    "stray": (DAYS + "a,b,1970-01-01\n" + DAYS, {}, "log.txt: On line 20.*--max-bins"),
    "millions": (DAYS + "a,b,2200-01-01\n", {"every": "1h"}, "log.txt: On line 20.*bins"),
    "no unit": (DAYS, {"every": 7}, "needs a unit"),
    "years": ("a,b,1990\na,b,1991\n", {"every": "1y"}, "--every as a number"),
    "not seconds": ("a,b,1\na,b,30\n", {"every": "1w"}, "one bin"),
    "minute or month": (DAYS, {"every": "1m"}, "15min"),
    "zone": (DAYS, {"time_zone": "Paris"}, "no time zone"),
    "rule": (DAYS, {"symmetrize": "max"}, "adds up"),
    "ends": (
        LOG.assign(id=LOG.index)[["id", *LOG]].to_csv(index=False, header=False),
        {"time_column": 4},
        "--source-column 2 --target-column 3",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(read, case):
    content, options, message = REFUSED[case]
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_remedies_work(read):
    assert len(read(DAYS + "a,b,2010-01-01\n", max_bins=10**4)) == 3671
    assert read("a,b,01/02/2020\n", time_format="%d/%m/%Y").ids[0] == "2020-02-01"
    assert read("a,b,01112020\n", time_format="%d%m%Y").ids[0] == "2020-11-01"
    assert read("a,b,1990\na,b,1991\n", "1y", time_format="%Y").ids[1] == "1991-01-01"
    with pytest.raises(InputError, match=r"--weight-column 3.*--weight-column none"):
        read("a b 5 1\nb a 2 1\n", 1, 4)
    assert edges(read("a b 5 1\nb a 2 1\n", 1, 4, weight_column="none")) == {(1, "a", "b"): 2}
    assert edges(read("a b 5 1\nb a 2 1\n", 1, 4, weight_column="3")) == {(1, "a", "b"): 7}


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("spell", [unix, np.asarray], ids=["Unix", "ISO"])
def test_a_log_without_the_options_is_pointed_to_them(read, header, spell):
    content = LOG.assign(time=spell(LOG["time"])).to_csv(index=False, header=header)
    with pytest.raises(InputError, match="--time-column"):
        read(content, None, None)


def test_command_line_to_slices_and_report(cli, tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    told = cli("import", "log.csv", "--time-column", "time", "--every", "1d", "-o", "g.zarr").stdout
    assert "300 events" in told
    assert "Time: 2021-03-10 to 2021-04-18, in bins of 1d" in told
    assert "of 18 graphs" in cli("info", "g.zarr", "--where", "time>=2021-04-01").stdout
    graphs, week = je.open_graphs(tmp_path / "g.zarr"), slice("2021-04-01", "2021-04-07")
    fit = je.embed(graphs, 1, output=tmp_path / "fit.zarr")
    plain = xr.open_zarr(tmp_path / "g.zarr").set_xindex("time")
    for each in (graphs.to_xarray(), fit, je.open_result(tmp_path / "fit.zarr"), plain):
        indexed = each if SLICES_WITHOUT_INDEX or each is plain else each.set_xindex("time")
        assert indexed.sel(time=week).sizes["graph"] == 7
    assert "time" in [ax.get_xlabel() for ax in je.plot_graphs(graphs).axes]


def test_job(cli, tmp_path):
    LOG.assign(time=unix(LOG["time"])).to_csv(tmp_path / "events.csv", index=False)
    (tmp_path / "job.toml").write_text(
        "report = false\n"
        '[import]\nsource = "*.csv"\ntime-column = 3\nevery = 86400\norigin = 2021-01-01\n'
    )
    cli("submit", "job.toml", "-o", "out")
    assert edges(je.open_graphs(tmp_path / "out/graphs.zarr")) == BY_DAY


@pytest.mark.parametrize(
    ("last", "options", "share"),
    [
        ("2020-02-03T06:00Z", {}, "25%"),
        ("2020-02-03T06:00Z", {"time_zone": "Asia/Dhaka"}, "50%"),
        ("2020-02-15T12:00Z", {"every": "1mo"}, "50%"),
        ("2020-02-03T23:00Z", {}, None),
        ("2020-02-03T00:00Z", {}, None),
    ],
)
def test_the_account_says_if_the_last_bin_is_partly_filled(read, last, options, share):
    account = read(f"a,b,2020-01-31T00:00Z\nb,c,{last}\n", **options).attrs["account"]
    assert f"end {share} of the way" in account if share else "partly" not in account
