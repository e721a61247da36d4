"""A result's variables are those that its verb declares, and plain xarray shows their meanings."""

import pandas as pd
import pytest
import xarray as xr

import jointembed as je
from jointembed.declarations import DeclarationError, Variable, annotated
from jointembed.store.ownership import check_replaceable
from scripts import reference

DECLARED = (
    Variable("size", "target?, graph", "Size of the graph"),
    Variable("extra", "", "One more number", when="sometimes"),
    Variable("extra", "vertex", "One more number for each vertex", when="at other times"),
)
SIZE = ("graph", [1, 2])


def test_the_page_of_results_is_current():
    written = reference.RESULTS_PAGE.read_text(encoding="utf-8")
    assert written == reference.results_page(), "run python scripts/reference.py"


def test_a_variable_is_named_by_the_declaration_that_fits_its_dimensions():
    given = xr.Dataset({"size": (("graph", "target"), [[1]]), "extra": ("vertex", [0])})
    named = annotated(given.assign_coords(age=("graph", [30])), DECLARED)
    assert named["size"].attrs == {"long_name": "Size of the graph"}
    assert named["extra"].attrs == {"long_name": "One more number for each vertex"}
    assert named["age"].attrs == given["size"].attrs == {}


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"extra": 0}, "size"),
        ({"size": ("target", [1])}, "size"),
        ({"size": SIZE, "extra": SIZE}, "extra"),
        ({"size": SIZE, "stray": 0}, "stray"),
    ],
)
def test_a_result_unlike_its_declaration_fails(variables, named):
    with pytest.raises(DeclarationError, match=named):
        annotated(xr.Dataset(variables), DECLARED)


@pytest.mark.parametrize("name", ["fit.zarr", "fit.nc"])
def test_plain_xarray_reads_the_meanings_back(tmp_path, graphs, name):
    je.embed(graphs, 2, output=tmp_path / name)
    options = {"engine": "zarr", "consolidated": False} if name.endswith("zarr") else {}
    for fit in (xr.load_dataset(tmp_path / name, **options), je.open_result(tmp_path / name)):
        assert fit["loadings"].attrs["long_name"] == "Loading on the component"


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({}, ["loadings_1", "features_1", "residual"]),
        ({"method": "mase"}, ["features_1", "residual"]),
    ],
)
def test_the_csv_form_has_the_declared_columns_that_the_result_has(tmp_path, options, columns):
    fit = je.embed(je.simulate_sbm(graphs=4, vertices=12), 1, output=tmp_path / "a.csv", **options)
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table) == ["graph", *columns]
    assert table["residual"].tolist() == pytest.approx(fit["residual"].values)
    assert check_replaceable(str(tmp_path / "a.csv"), overwrite=True)


@pytest.mark.parametrize(
    "header",
    [
        "graph,volume,age",
        "graph,residual",
        "vertex,name,score",
        "pair,graph,source,target",
        "class,probability",
    ],
)
def test_a_users_table_with_one_of_our_names_is_not_replaced(tmp_path, header):
    (tmp_path / "mine.csv").write_text(f"{header}\n")
    with pytest.raises(je.InputError, match="even with --overwrite"):
        check_replaceable(str(tmp_path / "mine.csv"), overwrite=True)
