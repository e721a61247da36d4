"""What the terminal shows of a section, and that it pays for nothing else."""

import html
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from jointembed.analyses.inspection import narrate
from jointembed.reports import terminal
from jointembed.reports.section import Finding, Section, Table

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


def test_the_terminal_leaves_out_what_is_for_the_page():
    scores = pd.DataFrame({"method": ["svd", "mean"], "score": [0.123456, np.nan]})
    section = Section(
        "Heading",
        "Title",
        findings=[Finding("Yes.", ["Because."], ["Also."]), Finding("In sum.", page_only=True)],
        facts=["Used 3 graphs"],
        tables=[Table(scores, "Scores"), Table(scores[:1], "Best", "A caption.", long_cells=True)],
        notes=["A note."],
        hints=["Run this."],
        key_numbers={"graphs": 3},
        methods=["It was done."],
        details=lambda page: pytest.fail("the details were made"),
    )
    assert terminal.render(section).split("\n\n") == [
        "Title\nYes.\nBecause.\nUsed 3 graphs",
        "Scores:\nmethod  score\n   svd 0.1235\n  mean      -",
        "Best:\nsvd\n  score: 0.1235\nA caption.",
        "A note.\nRun this.",
    ]


def test_the_page_has_every_sentence_that_the_terminal_has(tmp_path, graphs, fit, regression):
    je.report([graphs, fit, regression], tmp_path / "page.html")
    page = html.unescape((tmp_path / "page.html").read_text(encoding="utf-8"))
    for subject in (graphs, fit, regression):
        opening = je.info(subject).partition("\n\n")[0].splitlines()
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
