"""Long work reports where it is; a progress bar or a job's status file listens."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from jointembed.errors import temporarily_set

# Takes the activity, how many of its steps are done, and how many it has in all.
Listener = Callable[[str, int, int], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


def report(activity: str, done: int, total: int) -> None:
    """Tell the listeners that `done` of `total` steps are done; a total of 0 means unknown.

    A listener may raise, which is how work is cancelled. So long loops should report often.
    """
    for listener in _listeners.get():
        listener(activity, done, total)


def describe(activity: str, done: int, total: int) -> str:
    """A report in words. A total of 0 means that the end is unknown."""
    return f"{activity}: {done}/{total}" if total else activity


def note(message: str, level: int = logging.INFO) -> None:
    """Say what is happening. The command line shows this; a script sees it through `logging`."""
    logging.getLogger("jointembed").log(level, message)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Let `listener` hear this thread's reports too, until the `with` block ends."""
    with temporarily_set(_listeners, (*_listeners.get(), listener)):
        yield
