"""`init` on a user's files. tests/manual has it without any."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from jointembed.job.drafting import reading
from jointembed.job.file import read_job
from tests.formats.samples import stack

ODD = 'say "2020"\\ #1'


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(arrays, folder="graphs"):
    Path(folder).mkdir()
    for number, array in enumerate(arrays):
        np.savetxt(f"{folder}/s{number}.txt", array, fmt="%.6g")
    return folder


def cohort(**columns):
    """Twelve graphs, and their table."""
    pd.DataFrame({"id": [f"s{k}" for k in range(12)], **columns}).to_csv("traits.csv", index=False)
    return save(stack(m=12)), "traits.csv"


def drafted(*paths, **options):
    """The job's tables, which a submission accepts."""
    file = Path(je.init(*paths, **options))
    read_job(file, None, {})
    tables = tomllib.loads(file.read_text(encoding="utf-8"))
    file.unlink()
    return tables


def test_a_cohorts_job_runs_as_it_stands(cli):
    rng = np.random.default_rng(0)
    columns = {
        "Age": rng.uniform(20, 60, 12),
        "site": ["a", "b"] * 6,
        "iq": [*range(90, 101), -999],
    }
    cohort(**columns, **{ODD: list("xxxxxxyyyyyy")})
    Path("jobs").mkdir()
    done = cli("init", "graphs", "traits.csv", "jobs/study.toml")
    assert "jointembed submit jobs/study.toml" in done.stdout
    text = Path("jobs/study.toml").read_text(encoding="utf-8")
    for comment in ("id: 12 ", "site: 2 sites; adjusted", "x, y; tested", "--missing=-999"):
        assert comment in text
    assert tomllib.loads(text)["import"] == {"source": "../graphs", "covariates": "../traits.csv"}

    Path("jobs/study.toml").write_text(f"report = false\n{text}", encoding="utf-8")  # it is slow
    with pytest.warns(je.JointEmbedWarning, match="-999"):
        results = je.submit("jobs/study.toml", workers=0).results
    assert list(results) == ["import", "embed", "classify", "associate"]
    expected = je.associate(results["import"], ODD, adjust="Age")
    assert je.open_result(results["associate"]).p_value.item() == expected.p_value.item()


def test_every_way_to_name_the_files_gives_one_job(cli):
    cohort(**{"2020": np.arange(12.5, 24), "sex": list("FM") * 6})
    expected = drafted("graphs", "traits.csv")
    assert expected["associate"] == {"target": "2020", "adjust": ["sex"]}
    assert expected["regress"]["target"] == "2020"
    assert drafted("a.toml", source=Path("graphs"), covariates="traits.csv") == expected
    assert drafted("graphs", covariates="traits.csv", output="b.toml") == expected
    cli("init", "c.toml", "--source", "graphs", "--covariates", "traits.csv")
    assert tomllib.loads(Path("c.toml").read_text()) == expected

    assert drafted("graphs", "traits.csv", target="sex")["associate"] == {"target": "sex"}
    je.import_graphs("graphs", covariates="traits.csv", output="graphs.zarr")
    del expected["import"]
    assert drafted("graphs.zarr") == {"graphs": "graphs.zarr", **expected}
    with pytest.raises(je.InputError, match="Did you mean 'sex'"):
        je.init("graphs", "traits.csv", target="sx")
    with pytest.raises(je.InputError, match="their folder or a glob"):
        je.init("graphs/s0.txt", "graphs/s1.txt", "graphs/s2.txt")
    assert sorted(path.name for path in Path().iterdir() if "graphs" not in path.name) == [
        "c.toml",
        "traits.csv",
    ]


def test_of_large_data_only_some_files_are_read(monkeypatch):
    monkeypatch.setattr(reading, "_MOST_BYTES", 100)
    monkeypatch.setattr(reading, "_FEWEST_FILES", 6)
    text = Path(je.init(*cohort(score=np.arange(12.5, 24)))).read_text()
    assert "Only 6 of the 12 files" in text
    assert tomllib.loads(text)["import"] == {"source": "graphs", "covariates": "traits.csv"}
    assert tomllib.loads(text)["associate"] == {"target": "score"}


def noise(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) for shape in shapes]


def edge_lists():
    """Of several lengths, and with two columns that could be the weight."""
    ends = np.column_stack(np.triu_indices(9, 1))
    return [np.hstack([ends[: len(each)], each]) for each in noise((30, 2), (36, 2))]


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        (noise((40, 6), (50, 6)), {"timeseries": True}),
        (noise((6, 40), (6, 40)), {"timeseries": True, "time_axis": "columns"}),
        (
            [each.cumsum(0) for each in noise((90, 40), (90, 40))],
            {"timeseries": True, "time_axis": "rows"},
        ),
        (noise((6, 6), (6, 6)), {"directed": True}),
        (noise((50, 40), (50, 40)), "time series.*--time-axis rows"),
        ([np.tanh(each) for each in noise((40, 6), (40, 6))], "--bipartite yes"),
        (edge_lists(), "4 columns"),
    ],
    ids=["scans", "few regions", "smooth", "directed", "either axis", "bipartite", "edges"],
)
def test_what_import_would_ask_is_settled_only_by_the_data(arrays, expected):
    if isinstance(expected, str):
        with pytest.raises(je.InputError, match=expected):
            je.init(save(arrays))
        assert not Path("job.toml").exists()
    else:
        assert drafted(save(arrays))["import"] == {"source": "graphs", **expected}


def events(times, **more):
    ends = np.random.default_rng(0).integers(0, 12, (2, len(times)))
    return pd.DataFrame({"source": ends[0], "target": ends[1], "time": times, **more})


@pytest.mark.parametrize(
    ("times", "every"),
    [
        (1_600_000_000 + 86_400 * np.arange(300), "1w"),
        (np.repeat(pd.date_range("2020-01-01", periods=14), 20), "1d"),
        (np.arange(300), "10"),
        (np.arange(300) // 20 * 1000, "1000"),
    ],
    ids=["Unix", "days", "numbers", "steps"],
)
def test_a_log_gets_bins_that_suit_its_times(times, every):
    events(times).to_csv("log.csv", index=False)
    pd.DataFrame({"vertex": range(12), "role": list("ab") * 6}).to_csv("people.csv", index=False)
    tables = drafted("log.csv", "people.csv")
    assert tables["import"].pop("time_column") in ("time", "3")
    assert tables["import"] == {"source": "log.csv", "every": every, "vertices": "people.csv"}
    assert "changes" in tables
    assert tables["linkpred"]["forecast"] > 0


def test_a_column_of_few_values_names_layers_and_one_of_many_does_not():
    ends = np.column_stack(np.triu_indices(12, 1)) + 1
    layers = np.arange(len(ends))[:, None] % 3 + 1
    weights = np.arange(len(ends))[:, None] + 0.5
    np.savetxt("layers.edges", np.hstack([layers, ends, weights]), fmt="%g")
    np.savetxt("one.edges", np.hstack([ends, layers, weights]), fmt="%g")
    assert drafted("layers.edges")["import"] == {"source": "layers.edges", "format": "multiplex"}
    with pytest.raises(je.InputError, match="4 columns"):
        je.init("one.edges")


def test_a_busy_log_is_binned_by_day():
    events(np.repeat(pd.date_range("2020-01-01", periods=200), 30)).to_csv("log.csv", index=False)
    assert drafted("log.csv")["import"]["every"] == "1d"
