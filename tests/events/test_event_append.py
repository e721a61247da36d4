import pandas as pd
import pytest

import jointembed as je
from jointembed.errors import InputError, StoreError
from jointembed.store.collections import as_of
from tests.events.logs import edges, expected, random_log

LOG = random_log().sort_values("time", ignore_index=True)
TOTALS = "n_edges", "n_self_loops", "n_empty_graphs", "empty_graphs", "min_weight", "max_weight"


@pytest.fixture
def append(tmp_path):
    def run(log, output="g.zarr", every="1w", **options):
        content = log if isinstance(log, str) else log.to_csv(index=False)
        (tmp_path / "log.csv").write_text(content)
        options |= {"time_column": 3, "every": every, "append": True}
        return je.import_graphs(tmp_path / "log.csv", output=tmp_path / output, **options)

    return run


@pytest.mark.parametrize(("storage", "directed"), [("dense", False), ("sparse", True)])
def test_equals_one_import(append, storage, directed):
    log = LOG.copy()
    log.loc[200:, "time"] += pd.Timedelta(days=30)
    log.loc[250:, "target"] += 3
    options = {"storage": storage, "directed": directed, "chunk_size": 5}
    for start, stop in ((0, 120), (120, 200), (200, 300)):
        graphs = append(log[start:stop], **options)
    whole = append(log, "whole.zarr", **options)
    assert edges(graphs) == expected(log, log["time"].dt.to_period("W").dt.start_time, directed)
    assert graphs.covariates.equals(whole.covariates)
    assert sorted(graphs.vertices.index) == list(whole.vertices.index)
    assert [graphs.attrs[name] for name in TOTALS] == [whole.attrs[name] for name in TOTALS]
    assert "Verified" in je.info(graphs.path, verify=True)


def test_the_range_forgets_the_bin_that_was_replaced(append):
    append("a,b,2020-01-01\na,b,2020-01-02\na,b,2020-01-08\n")
    assert append("b,a,2020-01-09\nb,a,2020-01-10\n").attrs["min_weight"] == 2


def test_new_vertices_leave_full_chunks_and_earlier_states(append, tmp_path):
    old = append("m,n,2020-01-01\nm,o,2020-01-08\n", storage="sparse", chunk_size=1)
    chunk = tmp_path / "g.zarr/edges/0/rows/c/0"
    before = chunk.stat().st_ino
    graphs = append("a,m,2020-01-20\n")
    assert chunk.stat().st_ino == before
    assert list(graphs.vertices.index) == list("mnoa")
    assert as_of(graphs, old.attrs["fingerprint"]).to_xarray().equals(old.to_xarray())


def test_a_state_whose_last_graph_has_changed_is_gone(append):
    first, second = append("a,b,2020-01-01\n"), append("a,b,2020-01-08\n")
    graphs = append("a,b,2020-01-09\n")
    assert edges(as_of(graphs, first.attrs["fingerprint"])) == edges(first)
    assert as_of(graphs, second.attrs["fingerprint"]) is None
    with pytest.raises(StoreError, match="has changed"):
        edges(second)


def test_refusals_change_nothing(append, tmp_path):
    first, second = "a,b,2020-01-07\n", "b,c,2020-01-08\n"
    append(first)
    state = append(second).attrs["fingerprint"]
    for log, options, message in (
        (first, {}, "counted twice"),
        (second + "a,c,2020-01-09\n", {}, "counted twice"),
        ("a,c,2020-01-09\na,c,2020-01-05\n", {}, "line 2.*before the last bin"),
        ("a,c,2020-01-06\n", {}, "--overlap drop.*--overlap keep"),
        ("a,c,2020-01-09\n", {"every": "1d"}, "--every 1w"),
        ("a,c,2020-01-09\n", {"origin": "2020-01-01"}, "without --origin"),
        ("a,c,2020-01-09\n", {"time_zone": "Asia/Tokyo"}, "zone UTC"),
        ("a,c,2220-01-09\n", {}, "line 1.*bins"),
        ("a,c,5\n", {}, "plain numbers"),
        ("a,c,2020-01-09,2\n", {"weight_column": "4"}, "counts of events"),
    ):
        with pytest.raises(InputError, match=message):
            append(log, **options)
    with pytest.raises(InputError, match="only events can extend"):
        je.import_graphs(tmp_path / "log.csv", output=tmp_path / "g.zarr", append=True)
    assert je.open_graphs(tmp_path / "g.zarr").attrs["fingerprint"] == state


def test_zone_and_origin_are_kept(cli, tmp_path):
    (tmp_path / "a.csv").write_text("a,b,2020-01-01T22:00Z\n")
    (tmp_path / "b.csv").write_text("a,b,2020-01-02T20:00Z\na,b,2020-01-02T22:00Z\n")
    usual = "--time-column", 3, "--every", "1d", "--append", "-o", "g.zarr"
    cli("import", "a.csv", *usual, "--time-zone", "Asia/Tokyo", "--origin", "2020-01-01T06:00")
    assert "added to the last bin" in cli("import", "b.csv", *usual).stdout
    graphs = je.open_graphs(tmp_path / "g.zarr")
    assert list(graphs.ids) == ["2020-01-02T06:00", "2020-01-03T06:00"]
    assert list(edges(graphs).values()) == [2, 1]


def test_columns_keep_their_roles(append):
    append("user,friend,at\na,b,2020-01-01\n", directed=True)
    graphs = append("friend,user,at\nb,a,2020-01-02\n", directed=True)
    assert edges(graphs) == {(pd.Timestamp("2019-12-30"), "a", "b"): 2}


def test_declared_vertices(append, tmp_path):
    table = tmp_path / "people.csv"
    table.write_text("name,team\nann,x\nbob,y\n")
    append("ann,bob,2020-01-01\n", vertices=table)
    graphs = append("ann,cy,2020-01-02\n", vertices=table, drop_unlisted=True)
    assert graphs.n_vertices == 2
    assert list(edges(graphs).values()) == [1]
    table.write_text("name,team\ncy,z\nann,x\nbob,y\n")
    graphs = append("ann,cy,2020-01-03\n", vertices=table)
    assert graphs.vertices["team"].to_dict() == {"ann": "x", "bob": "y", "cy": "z"}


def test_the_remedy_for_new_vertices_lets_an_earlier_fit_project(append, tmp_path):
    fit = je.embed(append("m,n,2020-01-01\nm,o,2020-01-08\nn,o,2020-01-08\n"), 1)
    later = "a,m,2020-01-15\nm,n,2020-01-16\n"
    with pytest.raises(InputError, match=r"add a\..*--vertices v.csv --drop-unlisted"):
        je.project(fit, append(later))
    fit.vertex.to_series().to_csv(tmp_path / "v.csv", index=False)
    kept = append(later, "later.zarr", vertices=tmp_path / "v.csv", drop_unlisted=True)
    assert je.project(fit, kept)["loadings"].item() == pytest.approx(fit["loadings"][0].item())
