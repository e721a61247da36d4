"""Long work reports where it is; a progress bar or a job's status file listens."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from jointembed.errors import temporarily_set

# Takes the activity, how many of its steps are done, and how many it has in all.
Listener = Callable[[str, int, int], None]

_SECONDS_BEFORE_ESTIMATE = 2  # sooner, the pace is mostly that of starting up

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


def report(activity: str, done: int, total: int) -> None:
    """Tell the listeners that `done` of `total` steps are done; a total of 0 means unknown.

    A listener may raise, which is how work is cancelled. So long loops should report often.
    A loop that reports a total also reports when it has reached it.
    """
    for listener in _listeners.get():
        listener(activity, done, total)


@dataclass
class _Count:
    """An activity with a known number of steps. Times are in seconds."""

    activity: str
    total: int
    done: int
    done_at: float  # when `done` last grew
    first_done: int  # a resumed activity does not begin at 0
    began_at: float

    def seconds_left(self, now: float) -> float | None:
        """At the pace so far. It is unknown at first, and once that pace has proved too quick."""
        if self.done == self.first_done or now - self.began_at < _SECONDS_BEFORE_ESTIMATE:
            return None
        each = (self.done_at - self.began_at) / (self.done - self.first_done)
        left = each * (self.total - self.done) - (now - self.done_at)
        return left if left >= 1 else None


class Meter:
    """Puts reports into words, with the time that is left.

    Activities nest, as a fit's passes do in the folds of a cross-validation. The meter follows the
    outermost one that is unfinished, since its end is what the user waits for.
    """

    def __init__(self) -> None:
        self._count: _Count | None = None

    @property
    def share_done(self) -> float | None:
        return None if self._count is None else self._count.done / self._count.total

    def read(self, activity: str, done: int, total: int, now: float) -> str:
        """Take in a report, and give such as "folds: 3/10, about 40 s left (pass 2)"."""
        count = self._count
        is_same = count is not None and (count.activity, count.total) == (activity, total)
        if count is None or count.done >= count.total or (is_same and done < count.done):
            count = _Count(activity, total, done, now, done, now) if total > 1 else None
        elif is_same and done > count.done:
            count.done, count.done_at = done, now
        self._count = count
        if count is None:
            return activity

        text = f"{count.activity}: {count.done}/{count.total}"
        if seconds := count.seconds_left(now):
            text += f", about {_duration(seconds)} left"
        return text if activity == count.activity else f"{text} ({activity})"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def note(message: str, level: int = logging.INFO) -> None:
    """Say what is happening. The command line shows this; a script sees it through `logging`."""
    logging.getLogger("jointembed").log(level, message)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Let `listener` hear this thread's reports too, until the `with` block ends."""
    with temporarily_set(_listeners, (*_listeners.get(), listener)):
        yield
