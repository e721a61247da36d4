"""The manual against the product. `mkdocs build --strict` checks its links."""

import re

import click
import pytest
import yaml

import jointembed as je
from jointembed.cli import main
from scripts import reference
from tests.conftest import ROOT

PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md")}
CONTEXT = click.Context(main)


def test_the_reference_is_current():
    assert PAGES["api.md"] == reference.page(), "run python scripts/reference.py"


def test_the_reference_has_every_public_name_and_option():
    entries = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##|\Z)", PAGES["api.md"], re.M | re.S))
    assert {*entries, "__version__"} == set(je.__all__)
    for name, text in entries.items():
        options = getattr(getattr(je, name), "fields", {}).keys() - reference.COMMON.keys()
        # Each begins a row of the table of options, or an item of the list of parameters.
        described = re.findall(r"^(?:\| |- )`(\w+)`(?: \||:)", text, re.M)
        assert options - set(described) == set(), name


def questions():
    table = PAGES["index.md"].split("## Your question")[1].split("\n## ")[0]
    cells = [row.split("|")[2] for row in table.splitlines() if row.startswith("| ")]
    return re.findall("`(.*?)`", " ".join(cells))


def test_every_command_answers_a_question():
    assert {line.split()[0] for line in questions()} >= set(main.list_commands(CONTEXT))


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_commands_flags_and_functions_shown_exist(page):
    text = PAGES[page].replace("\\\n", " ")
    lines = re.findall(r"(?:^|`)jointembed ([a-z][^`#\n]*)", "\n".join(code(text)), re.M)
    lines += [line for line in questions() if " " in line and page == "index.md"]
    for name, *words in map(str.split, lines):
        command = main.get_command(CONTEXT, name)
        assert command, name
        if isinstance(command, click.Group) and words:
            command = command.commands.get(words[0], command)
        known = {flag for each in command.params for flag in each.opts + each.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, name
    assert set(re.findall(r"\bje\.(\w+)", text)) <= set(je.__all__)


def code(text):
    return re.findall(r"```.*?```|`[^`\n]*`", text, re.S)


def test_the_citation_is_of_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == je.__version__
