"""The tutorial and the guides, run from their text. A `text` block quotes the output before it."""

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
WALKS = ["tutorial", "structural-cohort", "multiplex-network", "event-log"]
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


def blocks_of(walk):
    """A guide ends with how to get its files, which has to be done first."""
    page = (ROOT / "docs" / f"{walk}.md").read_text(encoding="utf-8")
    steps, _, files = page.partition("## The files")
    return BLOCK.findall(files + steps)


@pytest.mark.parametrize("walk", WALKS)
def test_a_walk_prints_what_the_page_says(walk, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(walk, cli)


def test_so_does_the_walk_whose_files_are_in_no_wheel(cli, tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(data)
    follow("functional-cohort", cli)


def follow(walk, cli):
    output, n_quotes = "", 0
    for language, text in blocks_of(walk):
        if language == "sh":
            output = "".join(shell(line, cli) for line in text.splitlines())
        elif language == "python":
            output = python(text)
        elif language == "text":
            n_quotes += 1
            for line in text.splitlines():
                assert_shown(line, output)
    assert n_quotes


def assert_shown(line, output):
    """Decimals may be off by 1% and a last digit, as another processor's rounding can make them."""
    parts = re.split(r"(\d+\.\d+)", " ".join(line.split()))
    pattern = r"(\d+\.\d+)".join(map(re.escape, parts[::2]))
    found = re.search(pattern, " ".join(output.split()))
    assert found, f"{line}\nis not in\n{output}"
    for shown, quoted in zip(found.groups(), parts[1::2], strict=True):
        last_digit = 10.0 ** -len(quoted.partition(".")[2])
        assert float(shown) == pytest.approx(float(quoted), rel=0.01, abs=1.1 * last_digit), line
