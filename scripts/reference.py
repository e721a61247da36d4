"""Writes docs/api.md from the docstrings, and docs/results.md from the results' declarations.

Both are Markdown that needs no site to be read. Run this after changing a docstring, a setting or
a declaration: python scripts/reference.py
"""

import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import jointembed as je
from jointembed.analyses.embed.variables import MODEL
from jointembed.declarations import Attribute, Variable
from jointembed.job import Status
from jointembed.settings import ClusterSettings, OutputSettings
from jointembed.verbs import VERBS

DOCS = Path(__file__).parent.parent / "docs"
PAGE = DOCS / "api.md"
RESULTS_PAGE = DOCS / "results.md"

COMMON = OutputSettings.model_fields | ClusterSettings.model_fields
COMMANDS = {verb.function: verb.name for verb in VERBS if verb.function}
COMMANDS |= {name: name for name in ("info", "init", "submit", "status", "cancel")}
# The other members of a collection are what analyses are built from.
MEMBERS = {"Graphs": ("ids", "n_vertices", "sparse", "nbytes", "take", "to_xarray")}

API_HEAD = """<!-- Written by scripts/reference.py. Change the docstrings, and run that again. -->

# API reference

Everything here is reached through `import jointembed as je`, and `je.__version__` is the version.
An option has the same name in Python, in a job file and, with hyphens, as a flag.

In the examples, `graphs` is a collection of 24 graphs on 20 vertices, with the covariates `score`
and `kind` and the vertex attribute `block`. `fit` is its embedding with two components, and `links`
a result of `linkpred`. `np` is NumPy, and `Path` is pathlib's."""

COMMON_HEAD = """## Common options

Functions with `**options` in their signature also take these. [Where work runs](cluster.md)
explains the workers. `client` is a `distributed.Client` to use, and `checkpoint` a folder that
makes the call [resumable](jobs.md#resuming)."""

RESULTS_HEAD = """\
<!-- Written by scripts/reference.py. Change the declarations, and run that again. -->

# What results hold

A result is an `xarray.Dataset`, with covariates as coordinates along `graph` and the vertex table
along `vertex`. A variable's meaning below is also its attribute `long_name`, so xarray shows it and
labels plots with it. The attribute `warnings` has, as a JSON list, those that were given as it was
made. [Storage](storage.md) describes the files, and the other attributes that results share.

A dimension with a question mark is one that only some results have. **CSV** marks the columns of an
output that is named `.csv`, and **sweep** the scores that a [sweep](sweeps.md) keeps."""


def table(header, rows):
    lines = [f"| {' | '.join(header)} |", "|" + "---|" * len(header)]
    for row in rows:
        cells = [cell.replace("|", r"\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def prose(text):
    """Outside code spans, nothing in a docstring is Markdown or HTML."""
    parts = re.split(r"(`[^`]*`)", text)
    parts[::2] = [re.sub(r"([*\[])", r"\\\1", part).replace("<", "&lt;") for part in parts[::2]]
    return "".join(parts)


# docs/api.md


def page():
    topics = {title: [] for title in ("Collections", "Analyses", "Jobs", "Plots", "Errors")}
    for name in sorted(set(je.__all__) - {"__version__"}, key=str.lower):
        topics[topic(name)].append(name)
    contents = []
    body = []
    for title, names in topics.items():
        contents.append([title, ", ".join(f"[`{name}`](#{name.lower()})" for name in names)])
        body.append(f"## {title}")
        for name in names:
            body += entry(name)
        if title == "Jobs":
            fields = ", ".join(f"`{name}`" for name in Status.model_fields)
            body.append(
                f"`submit`, `status` and `cancel` return a `Status`, with the fields {fields}."
            )
            body.append(f"Its `results`: {Status.results.__doc__}")
    opening = [API_HEAD, table(["Topic", "Names"], contents)]
    common = [COMMON_HEAD, option_table(COMMON)]
    return "\n\n".join(opening + common + body) + "\n"


def topic(name):
    if name.endswith(("Error", "Warning")):
        return "Errors"
    if name.startswith("plot_"):
        return "Plots"
    if name in ("init", "submit", "status", "cancel"):
        return "Jobs"
    if name.lower().endswith("graphs") or name.startswith(("simulate", "open", "info")):
        return "Collections"
    return "Analyses"


def entry(name):
    """The blocks of Markdown for one public name."""
    thing = getattr(je, name)
    blocks = [f"### {name}"]
    if inspect.isclass(thing) and issubclass(thing, Exception):
        bases = " and ".join(f"`{base.__name__}`" for base in thing.__bases__)
        return [*blocks, *docstring(thing), f"A subclass of {bases}."]
    if thing is not je.Graphs:  # which users are given, and do not construct
        call = textwrap.fill(signature(f"je.{name}", thing), 90, subsequent_indent="    ")
        blocks.append(f"```text\n{call}\n```")  # ruff would reformat a block of Python
    blocks += docstring(thing)
    if name in COMMANDS:
        blocks.append(f"Command: `jointembed {COMMANDS[name]}`.")
    if inspect.isclass(thing):
        blocks += members(thing)
    return blocks


def is_option(name, thing):
    """Whether `takes` added this parameter to a verb."""
    if not hasattr(thing, "fields") or name not in {"client", "checkpoint", *thing.fields}:
        return False
    return inspect.signature(thing).parameters[name].kind is inspect.Parameter.KEYWORD_ONLY


def signature(name, thing):
    """Without annotations, which editors show, and with a verb's settings as `**options`."""
    shown = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self" and not is_option(parameter.name, thing)
    ]
    if hasattr(thing, "fields"):
        shown.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    return f"{name}{inspect.Signature(shown)}"


def docstring(thing):
    blocks = []
    for heading, text in sections(inspect.getdoc(thing) or "").items():
        if heading == "Parameters":
            blocks += parameters(thing, text)
        elif heading in ("Returns", "Raises", "Attributes"):
            blocks += listed(heading, text)
        else:
            blocks += paragraphs(text)
    return blocks


def sections(text):
    """The parts of a NumPy-style docstring, by heading. The opening prose has the heading ""."""
    if "\nExamples\n---" not in text:  # or an example would be taken for part of the section above
        text = text.replace("\n\n>>>", "\n\nExamples\n--------\n>>>", 1)
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.M)
    parts = {"": opening.strip()}
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        parts[heading] = body.strip()
    return parts


def definitions(text):
    """From the lines `name : type` and the indented lines under each, each name's meaning."""
    meanings = {}
    for item in re.split(r"\n+(?=\S)", text):
        term, _, meaning = item.partition("\n")
        meanings[term.partition(" :")[0]] = prose(" ".join(meaning.split()))
    return meanings


def paragraphs(text):
    return [
        f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else prose(paragraph)
        for paragraph in text.split("\n\n")
    ]


def listed(heading, text):
    """One item as a sentence, and several as a list."""
    items = [f"`{name}`. {meaning}".strip() for name, meaning in definitions(text).items()]
    if len(items) == 1:
        return [f"{heading} {items[0]}"]
    return [f"{heading}:", "\n".join(f"- {item}" for item in items)]


def parameters(thing, text):
    """A list of the arguments, and a table of the options that are not common to all verbs."""
    blocks = []
    arguments = [
        f"- `{name}`: {meaning}"
        for name, meaning in definitions(text).items()
        if not is_option(name, thing) and not name.startswith("**")
    ]
    if arguments:
        blocks.append("\n".join(arguments))
    options = {
        name: field
        for name, field in getattr(thing, "fields", {}).items()
        if is_option(name, thing) and name not in COMMON
    }
    if options:
        blocks.append(option_table(options))
    return blocks


def option_table(fields):
    rows = []
    for name, field in fields.items():
        default = "required" if field.is_required() else f"`{field.default!r}`"
        rows.append([f"`{name}`", default, prose(field.description or "")])
    return table(["Option", "Default", "Meaning"], rows)


def members(kind):
    """A list of a class's public methods and properties, if it has any."""
    public = [name for name in vars(kind) if not name.startswith("_")]
    lines = []
    for name in MEMBERS.get(kind.__name__, public):
        member = vars(kind)[name]
        if inspect.isfunction(member):
            line = f"- `{signature(name, member)}`"
        elif isinstance(member, property | cached_property):
            line = f"- `{name}`"
        else:
            continue
        summary = (member.__doc__ or "").partition("\n")[0]
        lines.append(f"{line}: {prose(summary)}" if summary else line)
    return ["\n".join(lines)] if lines else []


# docs/results.md


def results_page():
    model_names = {variable.name for variable in MODEL}
    verbs = [verb for verb in VERBS if verb.declarations]
    blocks = [RESULTS_HEAD, " · ".join(f"[`{verb.name}`](#{verb.name})" for verb in verbs)]
    for verb in verbs:
        blocks += [f"## {verb.name}", inspect.cleandoc(verb.load("variables", "__doc__"))]
        entries = verb.declarations
        if verb.name != "embed" and model_names <= {entry.name for entry in entries}:
            blocks.append("If it was made from a fit, it may also hold [that model](#embed).")
            entries = [entry for entry in entries if entry.name not in model_names]
        for kind in (Variable, Attribute):
            rows = [declared_row(entry) for entry in entries if isinstance(entry, kind)]
            if rows:
                blocks.append(table([kind.__name__, "Meaning", "Present", "In"], rows))
    return "\n\n".join(blocks) + "\n"


def declared_row(entry):
    name = entry.name
    meaning = f"{entry.meaning}."
    uses = []
    if isinstance(entry, Variable):
        if entry.dims:
            name += f"({entry.dims})"
        if entry.note:
            meaning += f" {entry.note}"
        if entry.csv:
            uses.append("CSV")
    if entry.score:
        uses.append("sweep")
    return [f"`{name}`", meaning, entry.when or "always", ", ".join(uses)]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
    RESULTS_PAGE.write_text(results_page(), encoding="utf-8", newline="\n")
