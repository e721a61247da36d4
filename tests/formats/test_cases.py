"""Small files of the kinds that pipelines write, through the command line.

Off the diagonal, the matrices have the weight i × j between vertices i and j, counted from 1.
"""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from tests.events import logs
from tests.formats.samples import matrices

CASES = Path(__file__).with_name("cases")
PRODUCTS = np.outer(range(1, 7), range(1, 7)) * (1 - np.eye(6))
GROWING = [(PRODUCTS + k) * (1 - np.eye(6)) for k in range(3)]
FIRST = [(1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (5, 6)]
SECOND = [(2, 6), (6, 7), (7, 8), (1, 8), (3, 8)]


def graph(edges):
    matrix = np.zeros((8, 8))
    np.add.at(matrix, tuple(np.transpose(edges) - 1), 1)
    return matrix + matrix.T


ELEVEN, LAYERS = [graph(FIRST + SECOND)], [graph(FIRST), graph(SECOND)]
TWICE = [graph([*FIRST, *SECOND, (1, 2)])]
NAMED = "--source-column 2 --target-column 3 --weight-column none --symmetrize sum"


@pytest.fixture
def run(cli, tmp_path):
    def imported(line, fails=False):
        case, *words = shlex.split(line)
        given = [CASES / case / word if (CASES / case / word).exists() else word for word in words]
        done = cli("import", *given, "-o", "g.zarr", "--overwrite", fails=fails)
        return done.stderr if fails else (je.open_graphs(tmp_path / "g.zarr"), done)

    return imported


@pytest.mark.parametrize(
    ("line", "expected", "names"),
    [
        ("conn-extra-targets resultsROI.mat", GROWING, "ABCDEF"),
        ("conn-extra-targets resultsROI.mat --variable Z", GROWING, "ABCDEF"),
        ("conn-names-ignored graphs", [PRODUCTS] * 2, "ABCDEF"),
        ("dsi-studio s1.connectivity.mat", [PRODUCTS], "ABCDEF"),
        ("dsi-studio s1.connectogram.txt", [PRODUCTS], "ABCDEF"),
        ("flattened-rows netmats.txt", GROWING, None),
        ("flattened-rows vectors.npy --flattened lower", GROWING, None),
        ("gexf-namespace g.gexf", [[[0, 2, 0], [2, 0, 3], [0, 3, 0]]], "abc"),
        ("gexf-weights attribute.gexf", [[[0, 5, 0], [5, 0, 3], [0, 3, 0]]], "abc"),
        ("gexf-weights dynamic.gexf --repeats sum", [[[0, 12, 0], [12, 0, 3], [0, 3, 0]]], "abc"),
        ("graphml-labels graphs", [[[0, 1, 0], [1, 0, 0], [0, 0, 0]]] * 2, "ABC"),
        ("header-as-edge users.csv", ELEVEN, [f"TP{k + 1}" for k in range(8)]),
        ("header-as-edge r_names.csv", ELEVEN, None),
        ("layer-first-no-header train.txt --format multiplex", LAYERS, range(11, 19)),
        ("muxviz-folder mux", LAYERS, range(1, 9)),
        ("muxviz-folder extended.edges", LAYERS, range(1, 9)),
        (
            "muxviz-folder extended.edges --source-column 1 --graph-column 2 --target-column 3 "
            "--weight-column 5",
            LAYERS,
            None,
        ),
        (
            "log-not-text log.xlsx --time-column time --every 1",
            [[[0, 1, 0], [1, 0, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, 1], [0, 1, 0]]],
            "abc",
        ),
        ("lookup-synonyms m.csv --vertices lut.txt", [PRODUCTS], range(1, 7)),
        ("lookup-synonyms m.csv --vertices lut.txt --drop-unlisted", [PRODUCTS], range(1, 7)),
        ("pandas-numbers-shift m.csv --vertices with_background.csv", [PRODUCTS], range(1, 7)),
        (
            "pandas-numbers-shift m.csv --vertices from_one.csv --drop-unlisted",
            [PRODUCTS],
            range(1, 7),
        ),
        ("r-write-table-edges edges.txt", ELEVEN, None),
        ("side-files subjects", [PRODUCTS] * 2, None),
        ("time-column-by-position time_first.csv --weight-column none", ELEVEN, None),
        ("time-column-by-position time_last.csv --weight-column none", ELEVEN, None),
        ("unix-time-as-weight once.txt --weight-column none", ELEVEN, None),
        ("unix-time-as-weight repeated.txt --weight-column none --symmetrize sum", TWICE, None),
        ("unread-formats graphs.zip", [PRODUCTS], None),
        ("unread-formats graphs.tar.gz", [PRODUCTS], None),
        ("unread-formats edges.txt.bz2", ELEVEN, None),
        ("vertex-tables g.txt --vertices one_row.csv", [PRODUCTS], "ABCDEF"),
        ("vertex-tables g.txt --vertices atlas.node", [PRODUCTS], "ABCDEF"),
        (f"weight-column-none tij.txt {NAMED}", TWICE, None),
        (f"weight-column-none contacts.txt {NAMED}", TWICE, None),
    ],
)
def test_reads(run, line, expected, names):
    graphs, done = run(line)
    assert_array_equal(matrices(graphs), expected)
    assert names is None or list(graphs.vertices.index) == list(names)
    assert "Warning" not in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("flattened-rows vectors.npy", "--flattened lower (6 vertices)"),
        ("gexf-weights dynamic.gexf", "change with time"),
        ("layer-first-no-header train.txt", "--format multiplex"),
        ("layer-first-no-header train.txt --symmetrize max", "--format multiplex"),
        ("lfs-pointers graphs", "Git LFS"),
        ("mixed-measures cpac", "desc-partialnilearn, desc-pearsonnilearn"),
        ("mixed-measures mrtrix", "connectome, meanlength"),
        ("pandas-numbers-lost-region graphs", "s3.csv has 5 vertices"),
        ("square-not-square m.csv", "one is empty"),
        ("time-column-by-position time_first.csv", "--graph-column timestamp"),
        ("time-column-by-position time_last.csv", "--graph-column timestamp"),
        ("triples triples.tsv", "--source-column 1 --target-column 3"),
        ("unix-time-as-weight once.txt", "--weight-column none"),
        ("unix-time-as-weight repeated.txt --symmetrize sum", "--weight-column none"),
        ("unread-formats s1.pconn.nii", "NIfTI"),
        ("unread-formats layers.dl", "UCINET"),
        ("unread-formats layers.mpx", "multinet"),
    ],
)
def test_refuses(run, line, message):
    assert message in run(line, fails=True)


@pytest.mark.parametrize(("tree", "other"), [("xcp", "CITATION.bib"), ("bep", "nodeindices")])
def test_bids_side_files(run, tree, other):
    graphs, done = run(f"bids-side-files {tree}")
    assert [("relmat" in id_) for id_ in graphs.ids] == [True] * 3
    assert other in done.stdout.partition("Passed over")[2]


@pytest.mark.parametrize("source", ["graphs/s2.csv", "graphs"])
def test_blank_last_region(run, source):
    expected = PRODUCTS.copy()
    expected[5] = expected[:, 5] = np.nan
    assert_array_equal(matrices(run(f"blank-last-region {source}")[0])[-1], expected)


def test_row_counters_are_no_ids(run):
    graphs, done = run("covariates-row-counter graphs --covariates pheno.csv")
    assert list(graphs.covariates["age"]) == [21, 22, 23, 24]
    assert "North_1_0070001 to 70001" in done.stdout


@pytest.mark.parametrize("option", ["", "--id-column SubjectID"])
def test_scan_numbers_are_no_ids(run, option):
    graphs, done = run(f"scan-number-join graphs --covariates people.csv {option}")
    assert list(graphs.covariates["Age"]) == [28, 28, 45, 45, 61, 61]
    assert "Visit" not in graphs.covariates
    assert "rows disagree: Visit" in done.stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("nda-tables graphs --covariates underscore.csv", {"age": [110, 111, 112]}),
        ("netcdf no_coords.nc --covariates y.csv", {"y": [10, 11, 12, 13]}),
        ("nda-tables graphs --covariates described.tsv", {"age": [110, 111, 112]}),
        (
            "redcap-events one_scan --covariates export.csv",
            {"age": [31, 32, 33], "score": [11, 12, 13]},
        ),
        (
            "redcap-events two_scans --covariates visits.csv",
            {"age": [31, 31, 32, 32, 33, 33], "score": [11, 21, 12, 22, 13, 23]},
        ),
        (
            "session-row-mismatch graphs --covariates first_visit.csv",
            {"score": [11, np.nan, 21, np.nan, 31, np.nan]},
        ),
    ],
)
def test_covariates(run, line, expected):
    graphs, done = run(line)
    for name, values in expected.items():
        assert_array_equal(graphs.covariates[name], values)
    assert "Warning" not in done.stderr


def test_sentinel(run):
    line = "covariates-sentinel graphs --covariates pheno.csv"
    assert "--missing=-9999" in run(line)[1].stderr
    graphs, done = run(f"{line} --missing=-9999")
    assert_array_equal(graphs.covariates.iloc[:, -1], [100, 110, np.nan, 95])
    assert "Warning" not in done.stderr


@pytest.mark.parametrize(
    ("line", "vertices", "edges"),
    [
        ("hash-in-names tags.csv", 5, 5),
        ("hash-in-names wards.csv", 5, 4),
        ("konect-bipartite out.example", 7, 6),
    ],
)
def test_counts(run, line, vertices, edges):
    graphs = run(line)[0]
    assert (graphs.n_vertices, graphs.attrs["n_edges"]) == (vertices, edges)


@pytest.mark.parametrize("name", ["far.xlsx", "merged.xlsx", "long.csv"])
def test_large_sheets(run, name):
    table = run(f"large-sheets e.txt --covariates {name}")[0].covariates
    assert table.shape == (1, 2)
    assert table.notna().all(axis=None)


def test_rounded_correlations(run):
    assert_allclose(matrices(run("rounded-correlations graphs")[0])[1, 0, 1], 0.11335)


def test_triples(run):
    columns = "--graph-column 2 --source-column 1 --target-column 3 --weight-column none"
    graphs = run(f"triples triples.tsv {columns} --symmetrize max")[0]
    rows = np.loadtxt(CASES / "triples/triples.tsv", str)
    assert set(graphs.ids) == set(rows[:, 1])
    assert graphs.attrs["n_edges"] == len({(r, *sorted([a, b])) for a, r, b in rows})


def test_repeated_names_become_an_attribute(run):
    graphs, done = run("vertex-tables g.txt --vertices repeated.txt")
    assert list(graphs.vertices["name"][:3]) == ["Alpha", "Alpha", "Beta"]
    assert "'Alpha' is repeated" in done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "netcdf labelled.nc",
        "netcdf classic.nc",
        "xarray-zarr plain.zarr",
        "xarray-zarr packed.zarr",
        "xarray-zarr reversed.zarr --directed",
    ],
)
def test_labelled_arrays_are_read_as_xarray_reads_them(run, line):
    graphs = run(line)[0]
    with xr.open_dataset(CASES.joinpath(*line.split()[:2])) as saved:
        assert_allclose(matrices(graphs), saved["fc"].sel(roi2=list("ABCDEF")), rtol=1e-6)
    assert graphs.covariates["age"].to_dict() == {"s1": 21, "s2": 22, "s3": 23, "s4": 24}
    assert list(graphs.vertices.index) == list("ABCDEF")


def test_afnis_matrices():
    path = CASES / "afni-netcc/s.netcc"
    with pytest.raises(je.InputError, match=r"CC, FZ\. Choose one, as in --variable CC"):
        je.import_graphs(path)
    graphs = je.import_graphs(path, variable="CC")
    products = np.outer(range(1, 7), range(1, 7)) / 40
    np.fill_diagonal(products, 1)
    assert_allclose(matrices(graphs), [products])
    assert list(graphs.vertices.index) == list("ABCDEF")


def test_jodies_logs():
    folder = CASES / "jodie-logs"
    graphs = je.import_graphs(folder / "raw.csv", time_column=3, every="1d", bipartite=True)
    raw = np.loadtxt(folder / "raw.csv", delimiter=",", skiprows=1).astype(int)
    counts = np.zeros(graphs.to_xarray().shape)
    np.add.at(counts, (raw[:, 2] // 86_400, raw[:, 0], raw[:, 1]), 1)
    assert_array_equal(graphs.to_xarray(), counts)

    graphs = je.import_graphs(folder / "indexed.csv", time_column="ts", every="1d", directed=True)
    log = pd.read_csv(folder / "indexed.csv").rename(columns={"u": "source", "i": "target"})
    assert logs.edges(graphs) == logs.expected(log, log["ts"] // 86_400 * 86_400, directed=True)


def test_trips_without_an_end():
    path = CASES / "trips-without-end/trips.csv"
    options = {"time_column": "started_at", "every": "1w", "directed": True}
    options |= {"source_column": "start_station_id", "target_column": "end_station_id"}
    with pytest.raises(je.InputError, match=r"line 5, the target is missing.*--missing-ends drop"):
        je.import_graphs(path, **options)
    graphs = je.import_graphs(path, missing_ends="drop", **options)
    log = pd.read_csv(path, names=["id", "time", "source", "target"], header=0).dropna()
    weeks = pd.to_datetime(log["time"]).dt.to_period("W").dt.start_time
    assert logs.edges(graphs) == logs.expected(log, weeks, directed=True)
    assert "Imported 10 events" in je.info(graphs)
    assert "as they lack an end: 2" in je.info(graphs)
