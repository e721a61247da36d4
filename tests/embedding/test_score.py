"""`score`: listed pairs, from a fit."""

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from tests.embedding import naive

NAMES = ["ann", "bob", "cy", "NA", "007", "7"]


@pytest.fixture
def fit():
    stack = naive.planted_directed(m=5, n=6, d=2)[0]
    fit = je.embed(je.as_graphs(stack, directed=True), 2)
    return (
        fit.assign_coords(vertex=NAMES, graph=list("vwxyz"))
        .drop_attrs(deep=False)
        .assign_attrs({k: v for k, v in fit.attrs.items() if k != "layout"})
    )


def expected(fit, *rows):
    whole = naive.model(*(fit[k].values for k in ("loadings", "components", "target_components")))
    return [whole["vwxyz".index(g), NAMES.index(s), NAMES.index(t)] for g, s, t in rows]


ROWS = [("z", "bob", "ann"), ("v", "NA", "007"), ("z", "ann", "bob"), ("v", "7", "cy")] * 2


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("graph,source,target\n", "{0},{1},{2}\n"),
        ("\ufeffTarget;Graph;Source\r\n", '"{2}";"{0}";"{1}"\r\n'),
        ("", "{1}\t{0}\t{2}\n"),
    ],
    ids=["plain", "spreadsheet", "triples"],
)
def test_pairs_are_scored_in_the_files_order(fit, tmp_path, header, line):
    (tmp_path / "pairs.txt").write_text(header + "".join(line.format(*row) for row in ROWS))
    scores = je.score(fit, tmp_path / "pairs.txt")
    np.testing.assert_allclose(scores["score"], expected(fit, *ROWS))
    assert scores["source"].values.tolist() == [row[1] for row in ROWS]


def test_unknown_graphs_and_vertices_are_named(fit):
    rows = pd.DataFrame([*ROWS, ("q", "ann", "dee")], columns=["graph", "source", "target"])
    with pytest.raises(je.InputError, match=r"graphs: 'q' \(line 9\).*vertices: 'dee' \(line 9\)"):
        je.score(fit, rows)


def test_the_command_adds_a_column_to_a_table(cli, tmp_path):
    stack = naive.planted(m=6, n=8, d=1)[0]
    fit = je.embed(stack, 1, center=True, output=tmp_path / "fit.zarr")
    (tmp_path / "pairs.csv").write_text("graph,source,target,note\n4,5,2,a\n4,2,5,b\n0,1,1,c\n")
    assert "self-loops" in cli("score", "fit.zarr", "pairs.csv", "-o", "scores.csv").stderr
    found, h = pd.read_csv(tmp_path / "scores.csv"), fit["components"].values
    weight = stack[:, 2, 5].mean() + fit["loadings"].values[4] @ (h[2] * h[5])
    np.testing.assert_allclose(found["score"], [weight, weight, np.nan], rtol=1e-5)
    assert found["note"].tolist() == ["a", "b", "c"]
    cli("score", "fit.zarr", "pairs.csv", "-o", "pairs.csv", "--overwrite", fails=True)


def test_a_job_scores_and_reports(cli, tmp_path):
    (tmp_path / "pairs.csv").write_text("graph,source,target\n1,2,3\n0,4,1\n")
    (tmp_path / "job.toml").write_text(
        '[simulate]\nmodel = "mreg"\ngraphs = 4\nvertices = 12\n'
        '[embed]\nn_components = 1\nloss = "poisson"\n[score]\npairs = "pairs.csv"\n'
    )
    cli("submit", "job.toml", "-o", "out")
    assert "expected count" in cli("info", "out/scores.zarr").stdout
    assert "Scores of listed pairs" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("graphs", "rows", "message"),
    [
        ([0, 1, 2, 3, 4], "2 1 5\n5 3 0\n", "may be a graph or a vertex, so give it a header"),
        (["only"], "2 1 1\n5 3 0\n", "header such as source,target,label"),
    ],
)
def test_numbers_without_a_header_are_not_guessed_at(fit, tmp_path, graphs, rows, message):
    fit = fit.isel(graph=slice(len(graphs))).assign_coords(graph=graphs, vertex=range(6))
    (tmp_path / "pairs.txt").write_text(rows)
    with pytest.raises(je.InputError, match=message):
        je.score(fit, tmp_path / "pairs.txt")


@pytest.mark.parametrize(
    ("heading", "times", "cell"),
    [
        ("time", pd.date_range("2004-05-08", periods=5), "2004-05-10"),
        ("graph", pd.date_range("2004-05-08", periods=5), "2004-05-10 00:00:00"),
        ("week", [10, 20, 30, 40, 50], "30"),
    ],
)
def test_a_snapshot_goes_by_its_time(fit, heading, times, cell):
    pairs = pd.DataFrame({heading: [cell], "source": "bob", "target": "ann"})
    scores = je.score(fit.assign_coords(time=("graph", times)), pairs)
    np.testing.assert_allclose(scores["score"], expected(fit, ("x", "bob", "ann")))
