"""Errors and warnings whose messages are meant for users: a cause, then a remedy."""

import difflib
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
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


class SchedulerLost(ClusterError):
    """The scheduler has ended or is out of reach."""


class JointEmbedWarning(UserWarning):
    """The work went on, but its result needs care."""


_muted = ContextVar("muted", default=False)
_recorded: ContextVar[list[str] | None] = ContextVar("recorded", default=None)


def warn(message: str) -> None:
    """Give a `JointEmbedWarning`, which points at the user's own line."""
    if _muted.get():
        return
    recorded = _recorded.get()
    if recorded is not None and message not in recorded:
        recorded.append(message)
    warnings.warn(message, JointEmbedWarning, stacklevel=_users_stack_level())


def _users_stack_level() -> int:
    """The `stacklevel` of the line that called jointembed, directly or through scikit-learn."""
    # The package of each frame, from `warn` outwards.
    packages = []
    for frame, _ in traceback.walk_stack(sys._getframe(1)):
        module = frame.f_globals.get("__name__", "")
        packages.append(module.partition(".")[0])
    outermost_of_ours = max(i for i, package in enumerate(packages) if package == "jointembed")
    caller = outermost_of_ours + 1
    while caller < len(packages) and packages[caller] in ("sklearn", "joblib"):
        caller += 1
    return caller + 1  # stack levels count from 1


def muted() -> AbstractContextManager[None]:
    """Silence `warn` in this thread. `warnings.catch_warnings` would affect all threads."""
    return temporarily_set(_muted, True)


def recorded_warnings(messages: list[str]) -> AbstractContextManager[None]:
    """Also add each distinct warning of this thread to the list `messages`."""
    return temporarily_set(_recorded, messages)


@contextmanager
def temporarily_set(variable: ContextVar, value: object) -> Iterator[None]:
    """Give a context variable a value until the `with` block ends."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:most])
    if len(texts) > most:
        return f"{shown} and {len(texts) - most:,} more"
    return shown


def suggestion(word: str, choices: Iterable[object]) -> str:
    """A sentence that points from a misspelt word to the right one, or else lists the choices."""
    by_folded_case = {str(choice).casefold(): str(choice) for choice in choices}
    if not by_folded_case:
        return "There are none."
    closest = difflib.get_close_matches(word.casefold(), by_folded_case, n=1)
    if closest:
        return f"Did you mean '{by_folded_case[closest[0]]}'?"
    return f"Choose from: {listing(by_folded_case.values(), most=20)}."


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuse to go on without `module`, which the package's `extra` installs for this `purpose`."""
    if find_spec(module) is None:
        raise JointEmbedError(
            f"{purpose} needs {module}, which is not installed. "
            f"In a checkout of jointembed, run: pip install '.[{extra}]'"
        )
