"""Tables of edges, logs and matrices in xlsx and Parquet, and those that programs write."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jointembed as je
from jointembed.formats.covariates import join_covariates
from tests.events.logs import edges, expected, random_log
from tests.formats.samples import matrices, read, stack, write

A = stack() / 4
NAMES = [f"area {k}, left" for k in range(6)]
LOG = random_log(60)


@pytest.fixture(params=["xlsx", "parquet"])
def save(request, tmp_path):
    def run(frame, name="t", **options):
        path = tmp_path / f"{name}.{request.param}"
        if request.param == "parquet":
            pytest.importorskip("pyarrow")
        (frame.to_excel if request.param == "xlsx" else frame.to_parquet)(path, **options)
        return path

    return run


def test_a_table_of_many_graphs(save):
    graphs, rows, cols = np.nonzero(np.triu(A))
    ends = {"source": np.take(NAMES, rows), "target": np.take(NAMES, cols)}
    table = pd.DataFrame({"subject": graphs, **ends, "weight": A[graphs, rows, cols]})
    found = je.import_graphs(save(table.sort_values(["source", "target", "subject"])))
    assert_array_equal(found.to_xarray().sel(graph=["0", "1", "2"], row=NAMES, col=NAMES), A)


def test_a_folder_of_matrices(save, tmp_path):
    values = A.copy()
    values[0, 5, 4] = values[0, 4, 5] = np.nan
    for k, matrix in enumerate(values):
        save(pd.DataFrame(matrix, NAMES, NAMES), f"s{k}")
    graphs = je.import_graphs(tmp_path)
    assert_array_equal(matrices(graphs), values)
    assert list(graphs.vertices.index) == NAMES


def test_a_log(save):
    log = LOG.assign(source=LOG["source"].mask(LOG.index == 3), note="one,\ntwo")
    graphs = je.import_graphs(save(log), time_column="time", every="6h", missing_ends="drop")
    assert edges(graphs) == expected(LOG.drop(3), LOG["time"].drop(3).dt.floor("6h"))


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_netcdf_variables_along_one_dimension(tmp_path, engine):
    LOG.set_index("time").to_xarray().to_netcdf(tmp_path / "log.nc", engine=engine)
    graphs = je.import_graphs(tmp_path / "log.nc", time_column="time", every="6h")
    assert edges(graphs) == expected(LOG, LOG["time"].dt.floor("6h"))
    table = pd.DataFrame({"target": ["b", "c"], "source": ["a", "b"], "fibres": [2.5, 3]})
    table.rename_axis("edge").to_xarray().to_netcdf(tmp_path / "g.nc", engine=engine)
    assert_array_equal(read(tmp_path / "g.nc", directed=True), [np.diag([2.5, 3], 1)])


def test_parquets_own_types(tmp_path):
    pytest.importorskip("pyarrow")
    ends = {"who": pd.Categorical(list("abc")), "whom": list("bcd"), "tags": [[1], [], [2, 3]]}
    times = pd.date_range("2021-03-28 01:30", periods=3, freq="h", tz="Europe/Paris", name="at")
    pd.DataFrame(ends, times).to_parquet(tmp_path / "log.parquet")
    graphs = je.import_graphs(tmp_path / "log.parquet", time_column="at", every="1h")
    hours = pd.date_range("2021-03-28", periods=3, freq="h")
    assert edges(graphs) == dict.fromkeys(zip(hours, "abc", "bcd", strict=True), 1)
    pd.DataFrame(ends).to_parquet(tmp_path / "g.parquet")
    assert_array_equal(read(tmp_path / "g.parquet"), [np.eye(4, k=1) + np.eye(4, k=-1)])


def test_a_spreadsheet_among_files_that_are_named_like_it(tmp_path):
    LOG[:30].to_csv(tmp_path / "month-1.csv")
    for name, log in {"month-1": LOG[:30], "month-2": LOG[30:], "stations": LOG[:1]}.items():
        log.to_excel(tmp_path / f"{name}.xlsx")
    graphs = je.import_graphs(tmp_path, time_column="time", every="1d")
    assert edges(graphs) == expected(LOG, LOG["time"].dt.floor("D"))


def test_a_sheet_with_a_title_and_a_margin(tmp_path):
    with pd.ExcelWriter(tmp_path / "m.xlsx") as book:
        pd.DataFrame(A[0]).to_excel(book, header=False, index=False, startrow=2, startcol=1)
        book.sheets["Sheet1"]["B1"] = "Subject one"
    assert_array_equal(read(tmp_path / "m.xlsx"), A[:1])


def test_a_log_in_another_format_is_named_as_that(tmp_path):
    np.save(tmp_path / "log.npy", A)
    with pytest.raises(je.InputError, match=r"not a table.*leave out --time-column"):
        je.import_graphs(tmp_path / "log.npy", time_column=3, every=1)


def test_afnis_single_matrix_without_labels(tmp_path):
    top = "# 2  # Number of network ROIs\n# 1  # Number of grid matrices\n  17 \t  53\n# NT\n"
    graphs = je.import_graphs(write(tmp_path, {"s.grid": top + "  0\t  4\n  4\t  0\n"}))
    assert graphs.to_xarray().sel(row=17, col=53).values == 4


def test_measures_in_one_table_are_not_pooled(tmp_path):
    write(tmp_path, {"t.csv": "subject,from,to,measure,value\ns,a,b,fa,0.5\ns,b,c,count,70\n"})
    with pytest.raises(je.InputError, match=r"different things \(count, fa\).*--allow-mixed"):
        read(tmp_path)
    assert read(tmp_path, allow_mixed=True).sum() == 141


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("from,to,length\nid,id,mm\n1,2,3\n2,3,4\n1,3,5\n", "header of two rows"),
        (",,L,L,R\n,,a,b,c\nL,a,0,1,2\nL,b,1,0,3\nR,c,2,3,0\n", "header of two rows"),
        (",a,b,c,Total\na,0,1,2,3\nb,1,0,3,4\nc,2,3,0,5\nTotal,3,4,5,12\n", "adds up the others"),
        ("from,to\na,b,3\nb,c,4\nc,d,5\n", "line 2.*3 cells, where 2"),
    ],
)
def test_the_message_names_the_cause(tmp_path, content, message):
    with pytest.raises(je.InputError, match=message):
        read(write(tmp_path, {"g.csv": content}))


def joined(tmp_path, content, ids=("s1", "s2")):
    return join_covariates(pd.Index(ids), str(write(tmp_path, {"t.csv": content}) / "t.csv"))


@pytest.mark.parametrize("header", ["id,score,score\n,a,b", "id,score,\n,a,b"])
def test_covariates_under_a_header_of_two_rows(tmp_path, header):
    with pytest.raises(je.InputError, match="header of two rows"):
        joined(tmp_path, f"{header}\ns1,1,2\ns2,3,4\n")


def test_a_row_that_begins_with_a_hash_keeps_its_quoted_lines(tmp_path):
    table = joined(tmp_path, 'id,note,age\n#1,"one\ntwo",20\n# 2,"a\nb",30\n', ["#1", "# 2"])
    assert table[["note", "age"]].to_numpy().tolist() == [["one\ntwo", 20], ["a\nb", 30]]


def test_a_gene_that_became_a_date_cell(tmp_path):
    for name, gene in {"a": "SEPT2", "b": pd.Timestamp("2024-09-02")}.items():
        edges = pd.DataFrame({"source": [gene, "TP53"], "target": ["TP53", "EGFR"]})
        edges.to_excel(tmp_path / f"{name}.xlsx", index=False)
    graphs = je.import_graphs(tmp_path)
    assert list(graphs.vertices.index) == ["EGFR", "SEPT2", "TP53"]
    assert graphs.to_xarray().sel(row="SEPT2", col="TP53").values.tolist() == [1, 1]


def test_a_sheet_on_other_vertices_is_not_lost_and_one_of_vertices_is(tmp_path):
    def saved(second):
        with pd.ExcelWriter(tmp_path / "m.xlsx") as book:
            pd.DataFrame(A[0, :5, :5], [*"abcde"], [*"abcde"]).to_excel(book, sheet_name="2019")
            second.to_excel(book, sheet_name="other")
        return tmp_path

    with pytest.raises(je.InputError, match="not those like it: other"):
        read(saved(pd.DataFrame(A[1], [*"uvwxyz"], [*"uvwxyz"])))
    assert_array_equal(read(saved(pd.DataFrame({"x": range(5), "y": 2}))), A[:1, :5, :5])


def test_afnis_other_files_are_passed_over(tmp_path):
    netcc = (
        "# 2  # Number of network ROIs\n# 1  # Number of netcc matrices\n4\t7\n# CC\n1 .5\n.5 1\n"
    )
    others = {f"s_000.{end}": "1 2 3\n2 3 4\n" for end in ("roidat", "netts", "niml.dset", "1D")}
    assert read(write(tmp_path, {"s_000.netcc": netcc, **others}))[:, 0, 1].tolist() == [0.5]
