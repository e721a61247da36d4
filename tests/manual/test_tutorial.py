"""Each walk of docs/tutorial.md, run from its text. A `text` block quotes the output before it."""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.conftest import ROOT

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SECTIONS = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").split("\n## ")[1:]
WALKS = {text.partition(":")[0]: BLOCK.findall(text) for text in SECTIONS if "```" in text}
PROGRAMS = {"python": [sys.executable], "pip": [sys.executable, "-m", "pip"]}


def shell(line, cli):
    program, *arguments = shlex.split(line)
    if program == "jointembed":
        return cli(*arguments).stdout
    command = [*PROGRAMS.get(program, [program]), *arguments]
    once = os.environ | {"PIP_RETRIES": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=once)
    # pip lists no version only if it reaches no index. CI has one, so there this is a failure.
    if "(from versions: none)" in done.stderr and not os.environ.get("CI"):
        pytest.skip(f"no package index for `{line}`")
    assert done.returncode == 0, done.stderr
    return done.stdout


def python(code):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, {})  # each block must stand alone
    return printed.getvalue()


def test_there_are_three_walks():
    assert list(WALKS) == ["A cohort", "A multiplex network", "An event log"]


@pytest.mark.parametrize("walk", WALKS)
def test_a_walk_prints_what_the_page_says(walk, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = ""
    for language, text in WALKS[walk]:
        if language == "sh":
            output = "".join(shell(line, cli) for line in text.splitlines())
        elif language == "python":
            output = python(text)
        else:
            assert language == "text"
            for line in text.splitlines():
                assert_shown(line, output)


def assert_shown(line, output):
    """Decimals may be off by 1% and a last digit, as another processor's rounding can make them."""
    parts = re.split(r"(\d+\.\d+)", " ".join(line.split()))
    pattern = r"(\d+\.\d+)".join(map(re.escape, parts[::2]))
    found = re.search(pattern, " ".join(output.split()))
    assert found, f"{line}\nis not in\n{output}"
    share = (
        0.1 if line.lstrip().startswith("joint") else 0.01
    )  # rounding can choose its local optimum
    expected = pytest.approx(list(map(float, parts[1::2])), rel=share, abs=0.0011)
    assert list(map(float, found.groups())) == expected, line
