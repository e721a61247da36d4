"""Ids, covariates and vertex tables."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from numpy.testing import assert_array_equal

import jointembed as je
from jointembed.formats.covariates import join_covariates
from tests.formats.samples import edge_lines, matrices, stack, write

A = stack()
SCANS = pd.Index(["sub-01_ses-2", "sub-01_ses-3", "sub-02_ses-1", "sub-10_ses-1"])


def joined(tmp_path, content, ids=SCANS, id_column=None):
    return join_covariates(ids, str(write(tmp_path, {"t.csv": content}) / "t.csv"), id_column)


@pytest.mark.parametrize(
    "content",
    [
        "id,age,group\n1,20.5,None\n2,n/a,b\n10,31,\n",
        "\ufeffid\tage\tgroup\r\nsub-10 \t31\tn/a\r\nSUB-002\tNA\tb\r\nsub-1\t20.5\tNone",
        "Cohort, spring;;\n\nid;age;group\n001;20,5;None\n;;\n002;-;b\n010;31;\n",
        '"","id","age","group"\n"1","sub-10",31,NA\n"2","sub-01",20.5,"None"\n"3","sub-02",NA,"b"\n',
        "Cohort, spring\nwho,age,group\n1.mat,20.5,None\n2.mat,,b\n10.mat,31,\n",
        '"id" "age" "group"\n"7" 1 20.5 "None"\n"4" 2 NA "b"\n"2" 10 31 NA\n',
        ",id,age,group\n0,10,31,\n1,1,20.5,None\n2,2,,b\n",
        "id  age  group\n1.0  20.5  None\n2.0  .  b\n10.0  31  NA\n10.0  31  NA\n",
        'id,age,group,note\n1,20.5,None,"one,\ntwo"\n2,,b\n10,31\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    table = joined(tmp_path, content)
    assert_array_equal(table["age"], [20.5, 20.5, np.nan, 31])
    assert list(table["group"].fillna("?")) == ["None", "None", "b", "?"]


def test_a_spreadsheet_with_a_title(tmp_path):
    table = pd.DataFrame({"age": [3.5, 4, 5], "Subject": [10, 2, 1]})
    table.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    assert list(join_covariates(SCANS, str(tmp_path / "t.xlsx"), "subject")["age"]) == [
        5,
        5,
        4,
        3.5,
    ]


def test_a_session_number_is_never_taken_for_a_subject(tmp_path):
    with pytest.warns(je.JointEmbedWarning, match="no row for 2: sub-01_ses-2"):
        table = joined(tmp_path, "id,age\n2,20\n3,30\n10,40\n")
    assert_array_equal(table["age"], [np.nan, np.nan, 20, 40])


def test_a_row_for_each_session(tmp_path):
    content = "id,session,age\n1,ses-3,21\n1,ses-2,20\n2,ses-1,30\n10,ses-1,40\n"
    assert list(joined(tmp_path, content)["age"]) == [20, 21, 30, 40]


def test_graphs_without_ids_take_numbered_rows(tmp_path):
    for content in ("id,x\n2,c\n0,a\n1,b\n", "id,x\n3,c\n1,a\n2,b\n"):
        assert list(joined(tmp_path, content, pd.RangeIndex(3))["x"]) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,age\n1,20\n01,21\n001,22\n1,23\n", {"ids": pd.Index(["sub-1"])}, "lines 2, 5"),
        ("age,id\n70,5\n80,6\n", {}, "--id-column"),
        ("id,age\n1,20\n", {"id_column": "idd"}, "Did you mean 'id'"),
        ("id,age\n113,20\n1,30\n", {"ids": pd.Index(["KKI_113_1"])}, "--id-pattern"),
        ("id,age\n113,20\n2,30\n", {"ids": pd.Index(["K_113_1", "K_114_2"])}, "different parts"),
        ("who,age\n1,20,5\n2,30,5\n10,4,5\n", {}, "line 2"),
        ("id,age\na,1\nb,2\n", {"ids": pd.RangeIndex(3)}, "no ids"),
        ("id,age\n1,20\n2,20,5\n10,3\n4,4\n5,5\n", {}, "line 3"),
        ("id;age\n1;1,234\n", {}, "decimals or thousands"),
        ("1,20\n2,30\n", {}, "not a header"),
        ('id,x\n1,"a\n2,b\n10,c\n', {}, "never closed"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, options, message):
    with pytest.raises(je.InputError, match=f"t.csv: .*{message}"):
        joined(tmp_path, content, **options)


def test_a_stack_joins_by_the_subject_numbers_saved_with_it(tmp_path):
    saved = {"SC": A, "subject_ids": np.array([30.0, 10, 20])}
    scipy.io.savemat(tmp_path / "s.mat", saved)
    np.savez(tmp_path / "s.npz", **saved)
    write(tmp_path, {"t.csv": "id,age\n10,1\n20,2\n30,3\n"})
    for name in ("s.mat", "s.npz"):
        graphs = je.import_graphs(tmp_path / name, covariates=tmp_path / "t.csv")
        assert list(graphs.covariates["age"]) == [3, 1, 2]


def test_a_word_among_numbers_is_pointed_out(tmp_path):
    with pytest.warns(je.JointEmbedWarning, match="'3o' on line 3"):
        joined(tmp_path, "id,age\n1,20\n2,3o\n10,4\n4,5\n")


def test_bids_folders(tmp_path):
    files = {
        "sub-01/ses-a/dwi/sub-01_ses-a_run-1_conn.tsv": edge_lines(A[0]),
        "sub-01/ses-b/dwi/sub-01_ses-b_run-1_conn.tsv": edge_lines(A[1]),
        "sub-02/ses-a/dwi/sub-02_ses-a_run-1_conn.tsv": edge_lines(A[2]),
        "sub-02/ses-a/dwi/sub-02_ses-a_run-1_conn.json": "{}",
        "participants.tsv": "participant_id\tage\nsub-01\t20\nsub-03\t30\n",
        "README": "A study.",
        ".DS_Store": b"\0",
    }
    graphs = je.import_graphs(write(tmp_path, files), covariates=tmp_path / "participants.tsv")
    assert_array_equal(matrices(graphs), A)
    assert list(graphs.covariates["subject"] + graphs.covariates["session"]) == [
        "01a",
        "01b",
        "02a",
    ]
    account = je.info(graphs)
    assert "without a row in participants.tsv: 1 (sub-02_ses-a_run-1_conn)" in account
    assert "without a graph in participants.tsv: 1 (sub-03)" in account


def test_folders_tell_files_of_one_name_apart(tmp_path):
    write(tmp_path, {"s1/g.txt": edge_lines(A[0]), "s2/g.txt": edge_lines(A[1])})
    write(tmp_path, {"t.csv": "id,age\ns2,2\ns1,1\n"})
    graphs = je.import_graphs(tmp_path / "*" / "g.txt", covariates=tmp_path / "t.csv")
    assert graphs.covariates["age"].to_dict() == {"s1/g": 1, "s2/g": 2}


def test_id_patterns(tmp_path):
    write(tmp_path, {name: edge_lines(A[0]) for name in ("K_1_2.txt", "K_2_1.txt", "K_2_2.txt")})
    write(tmp_path, {"t.csv": "id,age\n2,20\n1,10\n"})
    pattern = r"(?P<subject>\d)_(?P<scan>\d)"
    graphs = je.import_graphs(tmp_path, id_pattern=pattern, covariates=tmp_path / "t.csv")
    assert graphs.covariates["age"].to_dict() == {"1_2": 10, "2_1": 20, "2_2": 20}
    assert list(graphs.covariates["scan"]) == [2, 1, 2]
    for pattern, message in ((r"K_(?P<id>\d)", "Two graphs have the id '2'"), ("K_1", "not match")):
        with pytest.raises(je.InputError, match=message):
            je.import_graphs(tmp_path / "K*", id_pattern=pattern)


@pytest.mark.parametrize(
    ("names", "content"),
    [
        ("abcdef", "name,side\nf,L\ne,L\nd,L\nc,R\nb,R\na,R\nz,R\n"),
        ("abcdef", "f\ne\nd\nc\nb\na\nz\n"),
        ("abcdef", "number\tregion\n1\tF\n2\tE\n3\tD\n4\tC\n5\tB\n6\tA\n7\tZ\n"),
        (range(1, 7), "name,size,id\nf,1,6\ne,2,5\nd,3,4\nc,4,3\nb,5,2\na,6,1\nz,7,9\n"),
        (range(1, 7), "6 f\n5 e\n4 d\n3 c\n2 b\n1 a\n9 z\n"),
        (range(5, -1, -1), "Name\nleft a\nb\nc\nd\ne\nf\nz\n"),
        (range(5, -1, -1), "Structure\na\nb\nc\nd\ne\nf\nz\n"),
    ],
)
def test_a_vertex_table_declares_the_set_and_its_order(tmp_path, names, content):
    write(tmp_path, {"g": edge_lines(A[0], names), "v.txt": content})
    graphs = je.import_graphs(tmp_path, vertices=tmp_path / "v.txt")
    assert_array_equal(matrices(graphs)[0], np.pad(A[0, ::-1, ::-1], (0, 1)))


def test_a_vertex_table_names_a_matrix_and_must_fit_it(tmp_path):
    np.save(tmp_path / "s.npy", A)
    rows = [f"{name},{'LR'[k % 2]}\n" for k, name in enumerate("fedcba")]
    write(tmp_path, {"v.csv": "region,hemisphere\n" + "".join(rows)})
    graphs = je.import_graphs(tmp_path / "s.npy", vertices=tmp_path / "v.csv")
    assert_array_equal(matrices(graphs), A)
    assert graphs.vertices["hemisphere"]["e"] == "R"
    for header in ("region,hemisphere\n", "lobule,side\n"):
        write(tmp_path, {"v.csv": header + "".join(rows[1:])})
        with pytest.raises(je.InputError, match=r"has 6 vertices, but .* has 5"):
            je.import_graphs(tmp_path / "s.npy", vertices=tmp_path / "v.csv")


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_spreadsheet_is_read_as_it_is_shown(tmp_path):
    titles = [["Study:", "ABC"], ["Site:", "North"], []]
    body = [[1, "a", 20], [2, None, "#N/A", None, "moved away"], [10, "b", "#DIV/0!"]]
    book = workbook([*titles, ["id", "group", "age"], *body])
    book.active.merge_cells("B5:B6")
    stale = book.create_sheet("stale", 0)
    stale.append(["id", "age"])
    stale.append([1, 99])
    stale.sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "t.xlsx")
    table = join_covariates(SCANS, str(tmp_path / "t.xlsx"))
    assert list(table["group"]) == ["a", "a", "a", "b"]
    assert_array_equal(table["age"], [20, 20, np.nan, np.nan])


def test_formulas_without_results_are_refused(tmp_path):
    workbook([["id", "age", "months"], [1, 20, "=B2*12"]]).save(tmp_path / "t.xlsx")
    with pytest.raises(je.InputError, match="cell C2 has never been calculated"):
        join_covariates(SCANS, str(tmp_path / "t.xlsx"))


def test_a_subjects_only_row_may_be_another_sessions(tmp_path):
    with pytest.warns(je.JointEmbedWarning, match="no row for 1: sub-02_ses-1"):
        table = joined(tmp_path, "id,session,score\n1,2,5\n1,3,6\n2,2,7\n10,1,8\n")
    assert_array_equal(table["score"], [5, 6, np.nan, 8])


def test_a_row_does_not_overwrite_the_sessions(tmp_path):
    files = {f"g/sub-1_ses-{k}.txt": edge_lines(A[k]) for k in (1, 2)}
    write(tmp_path, files | {"t.csv": "id,session,age\n1,1,20\n"})
    table = je.import_graphs(tmp_path / "g", covariates=tmp_path / "t.csv").covariates
    assert list(table["session"]) == ["1", "2"]
    assert_array_equal(table["age"], [20, np.nan])


def test_a_scan_number_is_an_id_only_where_there_is_no_other(tmp_path):
    with pytest.warns(je.JointEmbedWarning, match="no row for 1: 102_scan_2"):
        table = joined(tmp_path, "id,age\n1,10\n2,20\n", pd.Index(["scan_1", "102_scan_2"]))
    assert_array_equal(table["age"], [10, np.nan])


def test_appended_numbers_join_the_categories_that_they_spell(tmp_path):
    write(tmp_path, {f"{k}.txt": edge_lines(A[0]) for k in "abcd"})
    write(tmp_path, {"ab.csv": "id,site\na,01\nb,X\n", "cd.csv": "id,site\nc,1\nd,\n"})
    for batch in ("ab", "cd"):
        options = {"covariates": tmp_path / f"{batch}.csv", "output": tmp_path / "g.zarr"}
        graphs = je.import_graphs(tmp_path / f"[{batch}].txt", append=True, **options)
    assert list(graphs.covariates["site"].fillna("")) == ["01", "X", "01", ""]


def test_lists_and_pictures_beside_the_graphs_are_passed_over(tmp_path):
    strays = dict.fromkeys(["subjects.txt", "roi_names.txt", "demographics.csv", "x.tif"], "a\nb\n")
    write(tmp_path, strays | {"a.txt": edge_lines(A[0])})
    assert list(je.import_graphs(tmp_path).ids) == ["a"]


def test_two_columns_that_join_differently_are_a_question(tmp_path):
    content = "code,partner,age\nab,cd,1\ncd,ef,2\nef,ab,3\n"
    ids = pd.Index(["ab", "cd", "ef"])
    with pytest.raises(je.InputError, match="--id-column code or --id-column partner"):
        joined(tmp_path, content, ids)
    assert list(joined(tmp_path, content, ids, "partner")["age"]) == [3, 1, 2]
    assert list(joined(tmp_path, content.replace("code", "subject"), ids)["age"]) == [1, 2, 3]


@pytest.mark.parametrize(
    "content",
    [
        ",age\n1,20\n2,30\n3,40\n",
        "ID,age\n1,20\n2,30\n3,40\n",
        "site,age\nNorth,20\nNorth,21\nSouth,30\n",
    ],
)
def test_a_site_inside_a_longer_name_is_no_id(tmp_path, content):
    with pytest.raises(je.InputError, match="--id-column"):
        joined(tmp_path, content, pd.Index(["North_1_70001", "North_1_70002", "South_2_70003"]))


def test_only_the_values_that_disagree_are_left_out(tmp_path):
    with pytest.warns(je.JointEmbedWarning, match="disagree: score.*lines 2, 3"):
        table = joined(tmp_path, "id,age,score\n1,20,5\n1,20.0,6\n2,30,7\n10,40,8\n10,40,8\n")
    assert list(table["age"]) == [20, 20, 30, 40]
    assert_array_equal(table["score"], [np.nan, np.nan, 7, 8])


def test_ids_with_symbols_and_headings_that_differ_in_case(tmp_path):
    ids = pd.Index(["+", "++", "A+", "A-", "--"])
    with pytest.warns(je.JointEmbedWarning, match="no row for 1: A-"):
        table = joined(tmp_path, "id,age,Age\n++,2,20\n+,1,10\nA+,3,30\n--,5,50\n", ids)
    assert_array_equal(table[["age", "Age"]].T, np.outer([1, 10], [1, 2, 3, np.nan, 5]))


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%dT%H:%MZ", "xlsx"]
)
def test_dates_are_dates(tmp_path, form):
    dates = pd.to_datetime(["2020-01-02", None, "2021-12-31"])
    table = pd.DataFrame({"id": list("abc"), "seen": dates})
    path = tmp_path / ("t.xlsx" if form == "xlsx" else "t.csv")
    table.to_excel(path, index=False) if form == "xlsx" else table.to_csv(path, date_format=form)
    write(tmp_path / "g", {f"{name}.txt": edge_lines(A[0]) for name in "abc"})
    graphs = je.import_graphs(tmp_path / "g", covariates=path, output=tmp_path / "g.zarr")
    assert_array_equal(xr.open_zarr(tmp_path / "g.zarr")["seen"], dates)
    assert "Ids: c\n" in je.info(graphs, where="seen>2020-06-01")


def test_dates_whose_order_is_unclear_stay_text(tmp_path):
    with pytest.warns(je.JointEmbedWarning, match="day or the month first"):
        table = joined(tmp_path, "id,seen\n1,01/02/2020\n2,03/04/2020\n10,\n")
    assert table["seen"].iloc[0] == "01/02/2020"


def test_dates_go_through_every_analysis(tmp_path):
    dates = pd.date_range("2020-01-01", periods=12, freq="10D")
    table = pd.DataFrame({"seen": dates, "days": np.arange(12) * 10.0, "y": np.arange(12) % 5})
    np.save(tmp_path / "s.npy", stack(12))
    graphs = je.import_graphs(tmp_path / "s.npy", covariates=table, output=tmp_path / "g.zarr")
    fit = je.embed(graphs, 2, output=tmp_path / "fit.nc")
    by_date, by_day = (je.regress(fit, "y", adjust=name, refit=False) for name in ("seen", "days"))
    assert by_date["coefficient"][1] == pytest.approx(by_day["coefficient"][1].item())
    je.associate(graphs, "seen", output=tmp_path / "a.csv")
    je.report([graphs, tmp_path / "fit.nc", by_date], tmp_path / "r.html", color="seen")
    assert "2020-01-01 to 2020-04-20" in je.info(graphs)


def test_a_wide_table_is_stored_whole(tmp_path):
    rng = np.random.default_rng(0)
    kinds = [
        rng.random(3),
        np.array([1, np.nan, 3]),
        rng.integers(9, size=3),
        np.array(list("xyz")),
    ]
    table = pd.DataFrame({f"c{k}": rng.permutation(kinds[k % 4]) for k in range(200)})
    np.save(tmp_path / "s.npy", A)
    je.import_graphs(tmp_path / "s.npy", covariates=table, output=tmp_path / "g.zarr")
    plain, own = xr.open_zarr(tmp_path / "g.zarr"), je.open_graphs(tmp_path / "g.zarr").covariates
    for name, column in table.items():
        assert_array_equal(plain[name].values.tolist(), column.tolist())
        assert_array_equal(own[name].tolist(), column.tolist())
    (tmp_path / "g.zarr/c100/c/0").unlink()
    with pytest.raises(je.JointEmbedError, match="c100/c/0 is missing"):
        je.open_graphs(tmp_path / "g.zarr")


@pytest.mark.parametrize(
    ("ids", "content"),
    [
        ("S01_1 S01_2 S02_1 S03_1", "subject,age\n1,20\n2,30\n3,40\n"),
        ("P99_aal_100 P101_aal_100", "subject,age\n100,20\n102,30\n"),
        ("sub-01 sub-02 sub-03", ",age,code\n2,33,S03\n0,31,S01\n1,32,S02\n"),
        ("sub-01 sub-02", "S.No,Code,age\n1,P02,32\n2,P01,31\n"),
        ("sub-20 sub-21", "age,code\n21,x\n20,y\n"),
    ],
)
def test_numbers_that_match_by_chance_are_no_ids(tmp_path, ids, content):
    with pytest.raises(je.InputError, match="--id-column"):
        joined(tmp_path, content, pd.Index(ids.split()))


def test_one_columns_commas_do_not_multiply_another(tmp_path):
    ids = pd.Index(["s1", "s2"])
    assert list(joined(tmp_path, "id\tx\tn\ns1\t2.5\t1,2\ns2\t3\t1,3\n", ids)["n"]) == [
        "1,2",
        "1,3",
    ]
    assert list(joined(tmp_path, "id;x;n\ns1;2.125;1,2\ns2;3;1,3\n", ids)["x"]) == [2125, 3]
    with pytest.raises(je.InputError, match="thousands or decimals"):
        joined(tmp_path, "id\tx\tn\ns1\t2.125\t1,2\ns2\t3\t1,3\n", ids)


@pytest.mark.parametrize(
    "content",
    [
        "# Wave 1, by Ann, final\nnote,id,age\n# of visits unknown,1,20\nok,2,30\n# end\n,10,40\n",
        "id,age\n1,20\n# 2,99\n2,30\n10,40\n",
        "# subject,age\n1,20\n2,30\n10,40\n",
    ],
)
def test_a_hash_begins_a_note_a_comment_or_a_header(tmp_path, content):
    assert list(joined(tmp_path, content)["age"]) == [20, 20, 30, 40]


def test_amounts_as_accountants_write_them(tmp_path):
    table = joined(tmp_path, 'id,net\n1,(34.5)\n2,"(1,200.25)"\n10,7\n')
    assert list(table["net"]) == [-34.5, -34.5, -1200.25, 7]
    with pytest.warns(je.JointEmbedWarning, match=r"net is read as text, because '\$5'"):
        joined(tmp_path, "id,net\n1,$5\n2,($6)\n10,$7\n")
