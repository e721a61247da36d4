"""`--where`, covariates as a DataFrame, and options that are given twice."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jointembed as je
from jointembed.analyses.selection import matching
from jointembed.formats.covariates import join_covariates

TABLE = pd.DataFrame(
    {"sex": ["F", "M", np.nan, "F"], "age": [20, 30.5, 40, np.nan], "ill": [True, False] * 2},
    pd.Index(["a", "b", "c", "d"], name="graph"),
)


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        (["sex=F"], "ad"),
        (["sex != F"], "b"),
        (["sex=F", "sex=M"], "abd"),
        (["sex==F", "age<=30"], "a"),
        (["age=20.0"], "a"),
        (["age>20", "age<40"], "b"),
        (["ill=true"], "ac"),
        (["graph!=b", "graph!=c"], "ad"),
    ],
)
def test_conditions(where, ids):
    assert "".join(TABLE.index[matching(TABLE, where)]) == ids


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("kind", "Write it like"),
        ("kind=A", "Did you mean 'a'"),
        ("kind!=c", "No graph has kind=c"),
        ("kinds=a", "Did you mean 'kind'"),
        ("kind>a", "must be numbers"),
        (["score>0", "score<0"], "Loosen --where"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(examples, where, message):
    with pytest.raises(je.InputError, match=message):
        je.embed(examples["graphs"], 2, where=where)


def test_each_verb_narrows_its_input(examples, tmp_path):
    graphs, fit = examples["graphs"], examples["fit"]
    chosen, ids = graphs.take(range(0, 24, 2)), graphs.ids[::2].tolist()
    quick = {"folds": 3, "permutations": 39}
    narrow = je.embed(graphs.path, 2, where={"kind": "a"})
    xr.testing.assert_equal(narrow.loadings, je.embed(chosen, 2).loadings)
    assert je.regress(narrow, "score", **quick).attrs["refitted"]
    results = [
        je.project(fit, graphs, where="kind=a"),
        je.regress(fit, "score", where="kind=a", **quick),
        je.regress(graphs, "score", where="kind=a", **quick),
        je.associate(graphs, "score", where="kind=a", permutations=39),
        je.interpret(fit, resamples=0, where="kind=a"),
        je.predict(je.regress(fit, "score", **quick), graphs, where="kind=a"),
        je.linkpred(graphs, methods="svd", ranks=2, holdout=0.2, where="kind=a"),
    ]
    assert [each.graph.values.tolist() for each in results] == [ids] * len(results)
    assert set(je.top_edges(examples["links"], where="kind=b")["graph"]) == {graphs.ids[1]}
    assert "12 graphs" in je.info(fit, where="kind=a")
    je.report([graphs, fit], tmp_path / "page.html", where="kind=a")
    with pytest.raises(je.InputError, match="cannot narrow a finished regression"):
        je.info(results[1], where="kind=a")


NAMED = pd.DataFrame({"subject": ["s3", "s1", "s2"], "y": [3.5, 1.5, 2.5]})


@pytest.mark.parametrize(
    ("ids", "frame", "id_column"),
    [
        (["s1", "s2", "s3"], NAMED, None),
        (["s1", "s2", "s3"], NAMED.sort_values("y", ascending=False), None),
        (["sub-s1_dwi", "sub-s2_dwi", "sub-s3_dwi"], NAMED.set_index("subject"), None),
        (["s1", "s2", "s3"], NAMED.set_index("subject").rename_axis(None), None),
        (["s1", "s2", "s3"], NAMED[["y", "subject"]].convert_dtypes(), "subject"),
        (["1", "2", "3"], NAMED.assign(subject=[3.0, 1.0, 2.0]), None),
        (range(3), pd.DataFrame({"rank": [2, 0, 1], "y": [1.5, 2.5, 3.5]}), None),
        (range(3), pd.DataFrame({"y": [1.5, 2.5, 3.5]})[::-1], None),
        (range(3), pd.DataFrame({"id": [2, 0, 1], "y": [3.5, 1.5, 2.5]}), None),
    ],
)
def test_a_data_frame_is_joined_by_id(ids, frame, id_column):
    assert join_covariates(pd.Index(ids), frame, id_column)["y"].tolist() == [1.5, 2.5, 3.5]


def test_import_takes_a_data_frame(tmp_path):
    for name in NAMED.subject:
        np.savetxt(tmp_path / f"{name}.txt", np.ones((5, 5)))
    frame = NAMED.assign(site=pd.Categorical(["x", None, "z"]))
    je.import_graphs(tmp_path / "*.txt", covariates=frame, output=tmp_path / "graphs.zarr")
    stored = je.open_graphs(tmp_path / "graphs.zarr").covariates
    assert stored.y.tolist() == [1.5, 2.5, 3.5]
    assert stored.site.fillna("").tolist() == ["", "z", "x"]


@pytest.mark.parametrize(
    "command",
    [
        "regress fit.zarr --target a --target b",
        "regress fit.zarr --target a --refit --no-refit",
        "embed graphs.zarr -d 2 --n-components 3 -o fit.zarr",
        "linkpred graphs.zarr --methods svd --methods nmf -o links.zarr",
        "simulate sbm -o a.zarr -o b.zarr",
        "submit job.toml -o a -o b",
    ],
)
def test_no_option_silently_replaces_itself(cli, command):
    assert "is given more than once" in cli(*command.split(), fails=True).stderr
