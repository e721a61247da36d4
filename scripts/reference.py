"""Writes docs/api.md from the docstrings, as Markdown that needs no site to be read.

Run it after changing a docstring or a setting: python scripts/reference.py
"""

import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import jointembed as je
from jointembed.job import Status
from jointembed.settings import ClusterSettings, OutputSettings
from jointembed.verbs import VERBS

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
COMMON = OutputSettings.model_fields | ClusterSettings.model_fields
COMMANDS = {verb.function: verb.name for verb in VERBS if verb.function}
COMMANDS |= {name: name for name in ("info", "submit", "status", "cancel")}
# The other members of a collection are what analyses are built from.
MEMBERS = {"Graphs": ("ids", "n_vertices", "sparse", "nbytes", "take", "to_xarray")}
HEAD = """<!-- Written by scripts/reference.py. Change the docstrings, and run that again. -->

# API reference

Everything here is reached through `import jointembed as je`, and `je.__version__` is the version.
An option has the same name in Python, in a job file and, with hyphens, as a flag.

In the examples, `graphs` is a collection of 24 graphs on 20 vertices, with the covariates `score`
and `kind` and the vertex attribute `block`. `fit` is its embedding with two components, and `links`
a result of `linkpred`. `np` is NumPy, and `Path` is pathlib's.
"""
SHARED = """## Common options

Functions with `**options` in their signature also take these. [Where work runs](cluster.md)
explains the workers. `client` is a `distributed.Client` to use, and `checkpoint` a folder that
makes the call [resumable](jobs.md#resuming).
"""


def prose(text):
    """Outside code spans, nothing in a docstring is Markdown or HTML."""
    parts = re.split(r"(`[^`]*`)", text)
    parts[::2] = [re.sub(r"([*\[])", r"\\\1", part).replace("<", "&lt;") for part in parts[::2]]
    return "".join(parts)


def table(fields):
    rows = ["| Option | Default | Meaning |", "|---|---|---|"]
    for name, field in fields.items():
        default = "required" if field.is_required() else f"`{field.default!r}`"
        meaning = prose(field.description or "").replace("|", r"\|")
        rows.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join(rows)


def signature(name, thing):
    """Without annotations, which editors show, and with a verb's settings as `**options`."""
    found = inspect.signature(thing).parameters.values()
    kept = [p.replace(annotation=p.empty) for p in found if p.name != "self"]
    if hasattr(thing, "fields"):
        own = {"client", "checkpoint", *thing.fields}
        kept = [p for p in kept if p.kind is not p.KEYWORD_ONLY or p.name not in own]
        kept.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    return f"{name}{inspect.Signature(kept)}"


def sections(thing):
    """The parts of a NumPy-style docstring, by heading. The opening prose has the heading ""."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.M)
    parts = {"": opening, **dict(zip(rest[::2], rest[1::2], strict=True))}
    return {heading: text.strip() for heading, text in parts.items()}


def paragraphs(text):
    return [
        f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else prose(paragraph)
        for paragraph in text.split("\n\n")
    ]


def definitions(text):
    """From the lines `name : type` and the indented lines under each, each name's meaning."""
    meanings = {}
    for item in re.split(r"\n+(?=\S)", text):
        term, _, meaning = item.partition("\n")
        meanings[term.partition(" :")[0]] = " ".join(meaning.split())
    return meanings


def docstring(thing):
    blocks = []
    for heading, text in sections(thing).items():
        if heading == "Parameters":
            blocks += parameters(thing, text)
        elif heading in ("Returns", "Raises", "Attributes"):
            items = [f"`{name}`. {prose(meaning)}" for name, meaning in definitions(text).items()]
            if len(items) == 1:
                blocks.append(f"{heading} {items[0]}".strip())
            else:
                blocks += [f"{heading}:", "\n".join(f"- {item}" for item in items)]
        else:
            blocks += paragraphs(text)
    return blocks


def parameters(thing, text):
    """A list of the arguments, and a table of the options that are not common to all verbs."""
    fields = getattr(thing, "fields", {})
    signature = inspect.signature(thing).parameters
    arguments = []
    for name, meaning in definitions(text).items():
        is_option = name in fields and signature[name].kind is inspect.Parameter.KEYWORD_ONLY
        if not is_option and not name.startswith("**"):
            arguments.append(f"- `{name}`: {prose(meaning)}")
    options = {name: field for name, field in fields.items() if name not in COMMON}
    blocks = ["\n".join(arguments)] if arguments else []
    return [*blocks, table(options)] if options else blocks


def members(kind):
    lines = []
    for name in MEMBERS.get(kind.__name__) or [n for n in vars(kind) if not n.startswith("_")]:
        member = vars(kind)[name]
        if inspect.isfunction(member) or isinstance(member, property | cached_property):
            shown = signature(name, member) if inspect.isfunction(member) else name
            summary = (member.__doc__ or "").partition("\n")[0]
            lines.append(f"- `{shown}`" + f": {prose(summary)}" * bool(summary))
    return ["\n".join(lines)] if lines else []


def entry(name):
    thing, parts = getattr(je, name), [f"### {name}"]
    if inspect.isclass(thing) and issubclass(thing, Exception):
        bases = " and ".join(f"`{base.__name__}`" for base in thing.__bases__)
        return [*parts, *docstring(thing), f"A subclass of {bases}."]
    if thing is not je.Graphs:  # which users are given, and do not construct
        call = textwrap.fill(signature(f"je.{name}", thing), 90, subsequent_indent="    ")
        parts.append(f"```text\n{call}\n```")  # ruff would reformat a block of Python
    parts += docstring(thing)
    if name in COMMANDS:
        parts.append(f"Command: `jointembed {COMMANDS[name]}`.")
    return parts + (members(thing) if inspect.isclass(thing) else [])


def topic(name):
    if name.endswith(("Error", "Warning")):
        return "Errors"
    if name.startswith("plot_"):
        return "Plots"
    if name in ("submit", "status", "cancel"):
        return "Jobs"
    return "Collections" if re.search("raphs$|^simulate|^info$|^open", name) else "Analyses"


def page():
    topics = {title: [] for title in ("Collections", "Analyses", "Jobs", "Plots", "Errors")}
    for name in sorted(set(je.__all__) - {"__version__"}, key=str.lower):
        topics[topic(name)].append(name)
    contents, body = ["| Topic | Names |", "|---|---|"], []
    for title, names in topics.items():
        contents.append(f"| {title} | {', '.join(f'[`{n}`](#{n.lower()})' for n in names)} |")
        body += [f"## {title}", *(part for name in names for part in entry(name))]
        if title == "Jobs":
            fields = ", ".join(f"`{name}`" for name in Status.model_fields)
            body.append(f"All three return a `Status`, with the fields {fields}.")
            body.append(f"Its `results`: {Status.results.__doc__}")
    return (
        "\n\n".join([HEAD.strip(), "\n".join(contents), SHARED.strip(), table(COMMON), *body])
        + "\n"
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
