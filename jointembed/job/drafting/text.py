"""A job file's text. It is written here since TOML libraries drop comments, which are its point."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_WIDTH = 100


@dataclass(frozen=True)
class Part:
    """One table with its comments. Without a `table`, its settings are top-level keys."""

    table: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    above: Sequence[str] = ()  # comments
    suggestions: Mapping[str, Any] = field(default_factory=dict)  # settings that are commented out
    is_active: bool = True  # if not, all of it is commented out
    summary: str = ""  # for the terminal


def as_toml(parts: Sequence[Part]) -> str:
    return "\n\n".join("\n".join(_lines(part)) for part in parts) + "\n"


def _lines(part: Part) -> list[str]:
    lines = [f"[{part.table}]"] if part.table else []
    lines += [f"{key} = {_value(value)}" for key, value in part.settings.items()]
    if not part.is_active:
        lines = [f"# {line}" for line in lines]
    lines += [f"# {key} = {_value(value)}" for key, value in part.suggestions.items()]
    return [line for text in part.above for line in _comment(text)] + lines


def _value(value: Any) -> str:
    """TOML reads JSON's text, numbers, Booleans and lists, but wants DEL escaped too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _comment(text: str) -> list[str]:
    """A line break in a user's heading must not end the comment."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    return textwrap.wrap(printable, _WIDTH, initial_indent="# ", subsequent_indent="#     ")
