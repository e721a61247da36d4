"""Writes jointembed/__init__.pyi, in which editors and mypy see each verb's real keywords.

Run it after changing a setting or a public function: python scripts/stubs.py
"""

import ast
import inspect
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


def annotation(hint, marks=()):
    """The type of what a user may give for a field, which is wider than what the field holds."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Annotated:
        return annotation(arguments[0], [*marks, *arguments[1:]])
    if origin in (typing.Union, types.UnionType):
        return " | ".join(annotation(each, marks) for each in arguments)
    if origin is typing.Literal:
        return f"Literal{list(arguments)}"
    if origin in (tuple, list):
        item = annotation(arguments[0])
        alone = [item] if REPEATABLE in marks else [item, "str"] * (COMMA_SEPARATED in marks)
        alone = [each for each in alone if not (each.startswith("Literal") and "str" in alone)]
        return " | ".join(dict.fromkeys([f"Sequence[{item}]", *alone]))
    if IS_PATH in marks:
        return "str | os.PathLike"
    return "None" if hint is types.NoneType else hint.__name__


def definition(function):
    """A verb as it is written, with a keyword for each field in place of `**options`."""
    node = ast.parse(inspect.getsource(function)).body[0]
    written = {argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)}
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in written:
            field = function.fields.get(name)
            text = annotation(field.annotation, field.metadata) if field else "Any"
            text += " | pd.DataFrame" * (name == "covariates")
            node.args.kwonlyargs.append(ast.arg(name, ast.parse(text, mode="eval").body))
            required = parameter.default is parameter.empty
            node.args.kw_defaults.append(None if required else ast.Constant(parameter.default))
    node.args.kwarg, node.decorator_list, node.body = None, [], node.body[:1]
    paragraphs = function.__doc__.split("\n\n")
    prose = "\n\n".join(each for each in paragraphs if not each.startswith(">>>"))
    wrapped = [textwrap.fill(line, 96, subsequent_indent="    ") for line in prose.splitlines()]
    node.body[0].value.value = textwrap.indent("\n".join([*wrapped, "."]), "    ")[4:-1]
    return ast.unparse(node)


def stub():
    imports, definitions = [HEAD], []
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
