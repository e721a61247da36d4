"""Reading TOML, within limits on size and nesting: tomllib has no bound on its time or memory."""

import re
import tomllib
from pathlib import Path
from typing import Any

from jointembed.errors import InputError

MOST_BYTES = 64 * 10**6
MOST_DEPTH = 32
# tomllib takes time and memory in the square of the number of parts in a dotted key.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MOST_DEPTH}}}")


def read_toml(file: Path) -> dict[str, Any]:
    if (size := file.stat().st_size) > MOST_BYTES:
        raise InputError(
            f"{file.name} has {size:,} bytes, and the limit for a job file is {MOST_BYTES:,}. "
            "Name data files in it, and leave their contents out."
        )
    try:
        text = file.read_text(encoding="utf-8-sig")
        if not _DEEP_KEY.search(text) and _depth(content := tomllib.loads(text)) <= MOST_DEPTH:
            return content
    except RecursionError:
        pass
    except ValueError as error:
        raise InputError(f"{file.name} is not valid TOML in UTF-8: {error}.") from None
    raise InputError(
        f"{file.name} nests tables or lists too deeply: the limit is {MOST_DEPTH} levels."
    )


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
