"""Reading TOML, within limits on size and nesting: tomllib has no bound on its time or memory."""

import re
import tomllib
from pathlib import Path
from typing import Any

from jointembed.errors import InputError

# Higher limits admit stranger files, and let a wrong one take longer to refuse.
MOST_BYTES = 64 * 10**6
MOST_DEPTH = 32
# tomllib takes time and memory in the square of the number of parts in a dotted key, so a long one
# is refused before parsing. A part is bare, "quoted" or 'literal'.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MOST_DEPTH}}}")
_SPACED_PART = rf"[ \t]*+({_KEY_PART})[ \t]*+"
_HEADING = re.compile(rf"^[ \t]*+\[{_SPACED_PART}(?:\.{_SPACED_PART})?\]", re.MULTILINE)


def read_toml(file: Path) -> dict[str, Any]:
    size = file.stat().st_size
    if size > MOST_BYTES:
        raise InputError(
            f"{file.name} has {size:,} bytes, and the limit for a job file is {MOST_BYTES:,}. "
            "Name data files in it, and leave their contents out."
        )
    try:
        content = _parse_unless_too_deep(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file.name} is not valid TOML in UTF-8: {error}.") from None
    if content is None:
        raise InputError(
            f"{file.name} nests tables or lists too deeply: the limit is {MOST_DEPTH} levels."
        )
    return content


def headings_in(file: Path) -> set[str]:
    """Those of one or two parts, such as "a" and "a.b".

    tomllib does not tell [a.b] from `b = {}` under [a], and loses an empty [a] beside [a.b].
    """
    found = _HEADING.findall(file.read_text(encoding="utf-8-sig"))
    return {".".join(part.strip("\"'") for part in parts if part) for parts in found}


def _parse_unless_too_deep(text: str) -> dict[str, Any] | None:
    if _DEEP_KEY.search(text):
        return None
    try:
        content = tomllib.loads(text)
        return content if _depth(content) <= MOST_DEPTH else None
    except RecursionError:
        return None


def _depth(value: Any) -> int:
    """How many tables and lists lie inside each other here."""
    if not isinstance(value, dict | list):
        return 0
    children = value.values() if isinstance(value, dict) else value
    return 1 + max((_depth(child) for child in children), default=0)
