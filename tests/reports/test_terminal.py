"""What the terminal shows of a section, and that it pays for nothing else."""

import html
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from jointembed import progress
from jointembed.analyses.inspection import narrate
from jointembed.reports.section import Finding, Section, Table
from jointembed.reports.terminal import MORE, Terminal

WITHOUT_MATPLOTLIB = """
import sys
from jointembed.verbs import BY_KIND
import jointembed as je

for verb in BY_KIND.values():
    verb.load("narration", "narrate")
graphs = je.simulate_sbm(graphs=8, vertices=12)
fit = je.embed(graphs, 2)
for subject in (graphs, fit, je.changes(fit, graphs=graphs)):
    je.info(subject)
print("matplotlib" in sys.modules)
"""


@pytest.fixture
def section():
    scores = pd.DataFrame({"method": ["svd", "mean"], "score": [0.123456, np.nan], "rank": [2, 10]})
    table = Table(scores, "Scores")
    finding = Finding("Yes.", ["Because it is so.", "And so.", "Yet again."], ["Also."], ["But."])
    return Section(
        "Heading",
        "Title",
        findings=[finding, Finding("In sum.", page_only=True)],
        facts=["Tested by flips"],
        design=["Dropped 1"],
        tables=[table, Table(scores[:1], "Best", "A caption.", long_cells=True)],
        short_table=table.shortened("method", "score", rows=1),
        notes=["A note."],
        hints=["Run this."],
        key_numbers={"graphs": 3},
        methods=["It was done."],
        details=lambda page: pytest.fail("the details were made"),
    )


def test_a_command_gives_the_finding_the_design_and_one_table(section):
    assert Terminal().short(section).split("\n\n") == [
        "Title\nYes.\n  Because it is so.\n  And so.\n  Yet again.\n  But.",
        "Tested by flips\nDropped 1",
        "Scores:\nmethod   score\nsvd     0.1235\n... and 1 more",
        f"Run this.\n{MORE}",
    ]


def test_the_details_leave_out_only_what_is_for_the_page(section):
    assert Terminal().detailed(section).split("\n\n") == [
        "Title\nYes.\n  Because it is so.\n  And so.\n  Yet again.\n  Also.\n  But.",
        "Tested by flips\nDropped 1",
        "Scores:\nmethod   score  rank\nsvd     0.1235     2\nmean         -    10",
        "Best:\nsvd\n  score: 0.1235\n  rank: 2\nA caption.",
        "A note.\nRun this.",
    ]


def test_a_job_keeps_the_caveats_and_the_design(section):
    lines = ["[embed] Yes.", "  Because it is so.", "  And so.", "  But.", "  Dropped 1"]
    assert Terminal().in_job(section, "embed").splitlines() == lines


def test_sentences_are_wrapped_and_tables_are_not(section):
    text = Terminal(width=13).detailed(section)
    assert "  Because it\n    is so.\n" in text
    assert "\nsvd     0.1235     2\n" in text


def test_the_details_are_one_flag_away(cli, association, tmp_path):
    association.to_netcdf(tmp_path / "found.nc")
    short, detailed = (cli("info", "found.nc", *flag).stdout for flag in ([], ["--details"]))
    assert short.endswith(f"{MORE}\n")
    assert detailed == je.info(association, details=True) + "\n"
    assert ("Edges for dose" in short, "Edges for dose" in detailed) == (False, True)


def test_the_time_left_is_that_of_the_outermost_activity():
    reports = [
        ("starting", 0, 0, 0, "starting"),
        ("folds", 2, 10, 100, "folds: 2/10"),  # resumed, so two took no time
        ("pass 1", 3, 4, 110, "folds: 2/10 (pass 1)"),
        ("folds", 3, 10, 160, "folds: 3/10, about 7 min left"),
        ("folds", 9, 10, 520, "folds: 9/10, about 60 s left"),
        ("pass 1", 1, 4, 560, "folds: 9/10, about 20 s left (pass 1)"),
        ("folds", 9, 10, 600, "folds: 9/10"),  # overdue
        ("folds", 10, 10, 610, "folds: 10/10"),
        ("flips", 0, 3, 620, "flips: 0/3"),
        ("flips", 1, 3, 4220, "flips: 1/3, about 2.0 h left"),
    ]
    meter = progress.Meter()
    assert [meter.read(*report) for *report, _ in reports] == [text for *_, text in reports]


def test_the_page_has_every_sentence_that_the_terminal_has(tmp_path, graphs, fit, regression):
    je.report([graphs, fit, regression], tmp_path / "page.html")
    page = html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
    for subject in (graphs, fit, regression):
        before_tables = je.info(subject, details=True).partition(":\n")[0]
        opening = [line.strip() for line in before_tables.splitlines()[:-1]]
        assert len(opening) >= 3
        assert [line for line in opening if line not in page] == []


def test_describing_a_result_imports_nothing_that_draws():
    command = [sys.executable, "-c", WITHOUT_MATPLOTLIB]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "False"


@pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")
def test_of_many_events_the_strongest_are_told_in_order_of_time():
    rng = np.random.default_rng(0)
    chances = np.full((500, 30, 30), 0.05)
    chances[:, :15, :15] = 0.9
    odd = np.arange(5, 500, 20) + rng.integers(10, size=25)  # at even steps they would be a cycle
    chances[odd] = chances[odd, ::-1, ::-1]  # the other half is the dense one
    upper = np.triu(rng.random(chances.shape) < chances, 1).astype(float)
    stack = upper + upper.transpose(0, 2, 1)
    result = je.changes(stack)
    assert result.sizes["event"] > 20
    assert not result["change"].any()

    section = narrate(result)
    told = section.tables[0].frame["event"].str.extract(r"graph (\d+)")[0].astype(int)
    assert told.tolist() == sorted(result["anomaly_score"].to_series().nlargest(20).index)
    assert f"{result.sizes['event'] - 20} weaker events" in section.notes[0]
