"""Tables of covariates as studies keep them: by session, from REDCap or NDA, or through R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jointembed as je
from jointembed.formats.covariates import join_covariates
from tests.formats.samples import stack, write

SCANS = "sub-1_ses-1 sub-1_ses-2 sub-2_ses-1 sub-2_ses-2"
NAN = np.nan


def joined(tmp_path, content, ids=SCANS, id_column=None):
    index = pd.Index(ids.split()) if isinstance(ids, str) else pd.RangeIndex(ids)
    return join_covariates(index, str(write(tmp_path, {"t.csv": content}) / "t.csv"), id_column)


@pytest.mark.filterwarnings("ignore:.*has no row")
@pytest.mark.parametrize(
    ("content", "ids", "expected"),
    [
        ("id,session,y\n1,1,5\n2,1,6\n", SCANS, [5, NAN, 6, NAN]),
        ("id,ses,y\n1,ses-02,5\n2,1st,6\n", SCANS, [NAN, 5, 6, NAN]),
        ("id,visit,y\n1,V1,5\n2,V1,6\n", SCANS, [5, NAN, 6, NAN]),
        ("id,wave,y\n1,1,4\n1,2,5\n2,2,6\n", SCANS, [4, 5, NAN, 6]),
        ("id,Session Number,y\n1,1,5\n2,2,6\n", SCANS, [5, NAN, NAN, 6]),
        ("id,phase,y\n1,V1,4\n1,V2,5\n2,V2,6\n", SCANS, [4, 5, NAN, 6]),
        ("id,visit,y\nS1,V1,5\nS2,V2,6\n", "S1_V1 S1_V2 S2_V1 S2_V2", [5, NAN, NAN, 6]),
        ("id,visit,y\nS1,1,4\nS1,2,5\nS2,1,6\n", "S1_V2_run1 S2_V2_run1", [5, NAN]),
        ("id,arm,y\nS1,on,4\nS1,off,5\nS2,on,6\n", "S1_off S1_on S2_off", [5, 4, NAN]),
        ("id,first,y\nS1,on,5\nS2,off,6\n", "S1_off S1_on S2_on", [5, 5, 6]),
        ("id,visit,y\nS1,1,5\nS2,1,6\n", "01_S2 02_S1", [6, 5]),
        ("id,visit,y\nV1,1,5\nV2,1,6\n", "net_V2 net_V1", [6, 5]),
        ("id,visit,y\n1,3,5\n2,1,6\n", "sub-1_ses-1 sub-2_ses-1", [5, 6]),
        ("id,session,y\n1,,5\n2,2,6\n", SCANS, [5, 5, NAN, 6]),
        ("id,run,y\n1,2,5\n", "sub-1_run-01 sub-1_run-02", [NAN, 5]),
        ("id,session,y\nP1,2,5\nP2,1,6\n", "P1_session1 P1_session2 P2_session1", [NAN, 5, 6]),
        ("id,session,y\n1,pre,5\n", "sub-1_ses-pre sub-1_ses-post", [5, NAN]),
        ("id,session_id,y\n1,5012,5\n2,5013,6\n", "sub-1_ses-1 sub-2_ses-1", [5, 6]),
        (
            "id,eventname,y\n1,baseline_year_1_arm_1,5\n1,2_year_follow_up_y_arm_1,6\n",
            "sub-1_ses-2YearFollowUpYArm1 sub-1_ses-baselineYear1Arm1",
            [6, 5],
        ),
    ],
)
def test_a_row_goes_only_to_its_own_session(tmp_path, content, ids, expected):
    assert_array_equal(joined(tmp_path, content, ids)["y"], expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,session,y\n1,baseline,5\n2,baseline,6\n", "would go to both"),
        ("id,visit,y\n1,0,5\n2,0,6\n", "would go to both"),
        ("id,session,y\n1,3,5\n2,3,6\n", "only for other sessions"),
        ("id,round,y\n1,1,4\n1,2,5\n2,2,6\n", "round may number the graphs' sessions"),
    ],
)
def test_a_row_of_an_unknown_session_is_refused(tmp_path, content, message):
    with pytest.raises(je.InputError, match=message):
        joined(tmp_path, content)


def test_a_value_of_an_unknown_visit_is_left_out(tmp_path):
    rows = ["1,baseline_arm_1,30,5", "1,year_1_arm_1,,6", "2,baseline_arm_1,40,7"]
    with pytest.warns(je.JointEmbedWarning, match="disagree: score"):
        table = joined(tmp_path, "\n".join(["record_id,redcap_event_name,age,score", *rows]))
    assert list(table["age"]) == [30, 30, 40, 40]
    assert "score" not in table


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("in_table", "in_names"),
    [
        ("NDAR_INV0A NDAR_INV0B", "sub-NDARINV0B_ses-1 sub-NDARINV0A_ses-1"),
        ("NDARINV0A NDARINV0B", "NDAR_INV0B_net NDAR_INV0A_net"),
        ("002_S_0295 002_S_0413", "sub-002S0413 sub-002S0295"),
        ("sub.01 sub.02", "sub-02_net sub-01_net"),
        ("sub-01 sub-02", "sub.02 sub.01"),
        ("X0101 X0102", "sub-102 sub-101"),
        ("X101.a X101.b", "101-b 101-a"),
        ("101 102", "X102 X101"),
    ],
)
def test_ids_that_a_program_has_rewritten(tmp_path, in_table, in_names):
    first, second = in_table.split()
    table = joined(tmp_path, f"participant.id,y\n{first},5\n{second},6\n", in_names)
    assert list(table["y"]) == [6, 5]


@pytest.mark.parametrize(
    ("in_table", "in_names", "message"),
    [
        ("1_2 1_3", "sub-12 sub-13", "None of the ids"),
        ("X1 Y1", "sub-1 sub-2", "None of the ids"),
        ("1.23457E+11 1.23458E+11", "123456789012 123457789012", "spreadsheet has rounded"),
    ],
)
def test_ids_that_only_look_alike(tmp_path, in_table, in_names, message):
    with pytest.raises(je.InputError, match=message):
        joined(tmp_path, "id,y\n{},5\n{},6\n".format(*in_table.split()), in_names)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("ids", "id_column"), [("a b", None), (2, "none")])
def test_descriptions_and_summaries_are_no_subjects(tmp_path, ids, id_column):
    rows = ["id,age,seen", "The id,Age in years,Date", "a,20,2020-01-31", "b,30,2020-02-01"]
    table = joined(tmp_path, "\n".join([*rows, "Mean,25,all"]), ids, id_column)
    assert list(table["age"]) == [20, 30]
    assert list(table["seen"].dt.day) == [31, 1]


@pytest.mark.parametrize("heading", ["id", "subject", "PatientID", "who"])
def test_a_stack_takes_the_rows_of_named_subjects_only_if_told(tmp_path, heading):
    np.save(tmp_path / "s.npy", stack())
    write(tmp_path, {"t.csv": f"{heading},x\nz,1\ny,-999\nx,3\n"})
    options = {"covariates": tmp_path / "t.csv", "missing": "-999"}
    for stated in (None, heading):
        with pytest.raises(je.InputError, match="--id-column none"):
            je.import_graphs(tmp_path / "s.npy", id_column=stated, **options)
    graphs = je.import_graphs(tmp_path / "s.npy", id_column="none", **options)
    assert list(graphs.ids) == ["z", "y", "x"]
    assert_array_equal(graphs.covariates["x"], [1, NAN, 3])


@pytest.mark.filterwarnings("error")
def test_a_stack_takes_rows_without_ids_in_order(tmp_path):
    np.save(tmp_path / "s.npy", stack())
    write(tmp_path, {"t.csv": "age,sex\n31,F\n25,M\n40,F\n"})
    graphs = je.import_graphs(tmp_path / "s.npy", covariates=tmp_path / "t.csv")
    assert graphs.covariates["age"].to_dict() == {0: 31, 1: 25, 2: 40}


def test_serial_numbers_are_dates_under_the_heading_of_a_time(tmp_path):
    headings = "id,scan_date,DOB,time,reaction_time,age_day"
    rows = ["a,43831,18264,43831.5,43831,30000", "b,,29221,43832,43832,31000"]
    table = joined(tmp_path, "\n".join([headings, *rows]), "a b")
    assert_array_equal(table["scan_date"], pd.to_datetime(["2020-01-01", None]))
    assert_array_equal(table["DOB"], pd.to_datetime(["1950-01-01", "1980-01-01"]))
    assert table["time"].iat[0] == pd.Timestamp("2020-01-01 12:00")
    assert table.loc["a", ["reaction_time", "age_day"]].tolist() == [43831, 30000]
