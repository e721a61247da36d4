"""Writes jointembed/__init__.pyi, in which editors and mypy see each verb's real keywords.

Run it after changing a setting or a public function: python scripts/stubs.py
"""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
import types
import typing
from pathlib import Path

import jointembed as je
from jointembed.settings import COMMA_SEPARATED, IS_PATH, REPEATABLE

STUB = Path(je.__file__).with_suffix(".pyi")
HEAD = """# Written by scripts/stubs.py. Change the settings, and run that again.
import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal
import pandas as pd
import xarray as xr
from jointembed.analyses.report.run import Reportable
from jointembed.store.results import ResultOrPath
from jointembed.version import __version__ as __version__
"""


def annotation(hint, metadata=()):
    """The type of what a user may give for a field, which is wider than what the field holds."""
    origin = typing.get_origin(hint)
    arguments = typing.get_args(hint)
    if origin is typing.Annotated:
        return annotation(arguments[0], [*metadata, *arguments[1:]])
    if origin in (typing.Union, types.UnionType):
        return " | ".join(annotation(argument, metadata) for argument in arguments)
    if origin is typing.Literal:
        return f"Literal{list(arguments)}" + (" | bool" if arguments == ("yes", "no") else "")
    if origin in (tuple, list):
        return sequence_annotation(annotation(arguments[0]), metadata)
    if IS_PATH in metadata:
        return "str | os.PathLike"
    return "None" if hint is types.NoneType else hint.__name__


def sequence_annotation(item, metadata):
    """Some lists may also be given as one item, or as text with commas."""
    choices = [f"Sequence[{item}]"]
    if REPEATABLE in metadata:
        choices.append(item)
    elif COMMA_SEPARATED in metadata:
        if item != "str" and not item.startswith("Literal"):  # `str` covers these
            choices.append(item)
        choices.append("str")
    return " | ".join(choices)


def definition(function):
    """A verb as it is written, with a keyword for each field in place of `**options`."""
    node = ast.parse(inspect.getsource(function)).body[0]
    written = {argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)}
    for name, parameter in inspect.signature(function).parameters.items():
        if name in written:
            continue
        field = function.fields.get(name)
        text = annotation(field.annotation, field.metadata) if field else "Any"
        if name == "covariates":
            text += " | pd.DataFrame"
        node.args.kwonlyargs.append(ast.arg(name, ast.parse(text, mode="eval").body))
        required = parameter.default is parameter.empty
        node.args.kw_defaults.append(None if required else ast.Constant(parameter.default))
    node.args.kwarg = None
    node.decorator_list = []
    node.body = [ast.Expr(ast.Constant(stub_docstring(function)))]
    return ast.unparse(node)


def stub_docstring(function):
    """Wrapped and indented, and without the examples, which would be run as doctests twice."""
    text = re.split(r"\n\n(?:Examples\n-+\n)?>>>", function.__doc__)[0]
    lines = [textwrap.fill(line, 96, subsequent_indent="    ") for line in text.splitlines()]
    return textwrap.indent("\n".join(lines), "    ").lstrip() + "\n    "


def stub():
    imports = [HEAD]
    definitions = []
    for name in sorted(set(je.__all__) - {"__version__"}):
        thing = getattr(je, name)
        if hasattr(thing, "fields"):
            definitions.append(definition(thing))
        else:
            imports.append(f"from {thing.__module__} import {name} as {name}")
    text = "\n".join([*imports, f"__all__ = {sorted(je.__all__)}", *definitions])
    for command in (["check", "--fix-only", "--quiet"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", STUB]
        text = subprocess.run(
            ruff, input=text, capture_output=True, encoding="utf-8", check=True
        ).stdout
    return text


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8", newline="\n")
