"""Covariates from Stata and SPSS: value labels, missing values and dates."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import jointembed as je
from tests.formats.samples import edge_lines, stack, write

SEEN = pd.to_datetime(["2020-01-02", None, "2021-12-31"])
TABLE = pd.DataFrame(
    {"id": [3, 1, 2], "dx": [1, 2, 1], "mood": [1, 3, 5], "iq": [100.5, -99, 90], "seen": SEEN}
)
LABELS = {"dx": {1: "control", 2: "patient"}, "mood": {1: "low", 5: "high"}}


def stata(path):
    pyreadstat.write_dta(TABLE, path, variable_value_labels=LABELS)
    missing_a = bytes.fromhex("000000000001e07f")  # Stata's .a
    path.write_bytes(path.read_bytes().replace(np.float64(-99).tobytes(), missing_a))


def spss(path):
    pyreadstat.write_sav(
        TABLE,
        path,
        compress=path.suffix == ".zsav",
        variable_value_labels=LABELS | {"iq": {-99: "refused"}},
        missing_ranges={"iq": [-99]},
    )


@pytest.fixture
def joined(tmp_path):
    write(tmp_path, {f"sub-{k}.txt": edge_lines(stack()[0]) for k in (1, 2, 3)})
    return lambda path: je.import_graphs(tmp_path, covariates=path).covariates


@pytest.mark.parametrize(("name", "save"), [("t.dta", stata), ("t.sav", spss), ("t.zsav", spss)])
def test_labels_missing_values_and_dates(tmp_path, joined, name, save):
    save(tmp_path / name)
    table = joined(tmp_path / name)
    assert list(table["dx"]) == ["patient", "control", "control"]
    assert list(table["mood"]) == [3, 5, 1]
    assert_array_equal(table["iq"], [np.nan, 90, 100.5])
    assert_array_equal(table["seen"], SEEN[[1, 2, 0]])


def test_statas_single_precision_and_days(tmp_path, joined):
    table = TABLE.drop(columns="iq").assign(
        fd=np.float32([0.1, 0.2, 0.3]), site=pd.Categorical(["é", "b", None])
    )
    table.to_stata(tmp_path / "t.dta", write_index=False, convert_dates={"seen": "td"}, version=118)
    found = joined(tmp_path / "t.dta")
    assert list(found["fd"]) == [0.2, 0.3, 0.1]
    assert list(found["site"].fillna("")) == ["b", "", "é"]
    assert_array_equal(found["seen"], SEEN[[1, 2, 0]])
