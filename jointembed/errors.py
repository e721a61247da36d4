"""Errors and warnings whose messages are meant for users: a cause, then a remedy."""

import difflib
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib.util import find_spec


class JointEmbedError(Exception):
    """A failure that the command line shows without a traceback."""


class InputError(JointEmbedError, ValueError):
    """The data or the settings cannot be used."""


class StoreError(JointEmbedError):
    """A collection or result cannot be read or written."""


class ConflictError(StoreError):
    """Another process wrote the same output first. Its argument is that output."""

    def __str__(self) -> str:
        return (
            f"Another process wrote {self.args[0]} at the same moment, and its output stays. "
            "Run this again, or choose another output."
        )


class ClusterError(JointEmbedError):
    """The cluster cannot be reached or cannot do the work."""


class JointEmbedWarning(UserWarning):
    """The work went on, but its result needs care."""


_muted = ContextVar("muted", default=False)
_record: ContextVar[list[str] | None] = ContextVar("record", default=None)


def warn(message: str) -> None:
    """Give a `JointEmbedWarning`, which points at the user's own line."""
    if not _muted.get():
        if (record := _record.get()) is not None and message not in record:
            record.append(message)
        warnings.warn(message, JointEmbedWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """The `stacklevel` of the line that called jointembed, directly or through scikit-learn."""
    frames = traceback.walk_stack(sys._getframe(1))
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames]
    level = len(packages) - packages[::-1].index("jointembed")
    while level < len(packages) and packages[level] in ("sklearn", "joblib"):
        level += 1
    return level + 1


@contextmanager
def setting(variable: ContextVar, value: object) -> Iterator[None]:
    """Give a context variable a value for a while."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


# No warnings of ours from this thread. `warnings.catch_warnings` would affect all threads.
muted = partial(setting, _muted, True)
# Also add this thread's warnings to a list.
recorded_warnings = partial(setting, _record)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(word: str, choices: Iterable[object]) -> str:
    """A sentence that points from a misspelt word to the right one."""
    known = {str(choice).casefold(): str(choice) for choice in choices}
    if close := difflib.get_close_matches(word.casefold(), known, n=1):
        return f"Did you mean '{known[close[0]]}'?"
    return f"Choose from: {listing(known.values(), most=20)}." if known else "There are none."


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise JointEmbedError(
            f"{purpose} needs {module}, which is not installed. "
            f"In a checkout of jointembed, run: pip install '.[{extra}]'"
        )
