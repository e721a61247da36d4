"""What a person at a terminal sees: a progress bar, plain warnings and short errors."""

import io
import logging
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from jointembed import progress
from jointembed.errors import JointEmbedError

# Between lines of progress in a log. The wait grows to a share of the time so far, so long work
# does not fill the log. Longer makes the log shorter, and less up to date.
_FEWEST_SECONDS = 10
_MOST_SECONDS = 600
_SHARE_OF_TIME = 0.25


class _Display:
    """A bar on a terminal, and in a log an occasional line."""

    def __init__(self) -> None:
        self.bar: Any = None
        self.begin()

    def begin(self) -> None:
        self.meter = progress.Meter()
        self.began_at = time.monotonic()
        self.next_line_at = self.began_at + _FEWEST_SECONDS

    def update(self, activity: str, done: int, total: int) -> None:
        now = time.monotonic()
        text = _printable(self.meter.read(activity, done, total, now))
        if sys.stderr.isatty():
            self._draw(text, self.meter.share_done)
        elif now > self.next_line_at:
            wait = max(_FEWEST_SECONDS, _SHARE_OF_TIME * (now - self.began_at))
            self.next_line_at = now + min(wait, _MOST_SECONDS)
            click.echo(text, err=True)

    def _draw(self, text: str, share_done: float | None) -> None:
        if self.bar is None:
            from tqdm import tqdm  # slow to import, and only a terminal needs it

            self.bar = tqdm(leave=False, miniters=0, total=1, bar_format="{desc}")
        meter = "" if share_done is None else "|{bar:16}| "
        self.bar.bar_format = "[{elapsed}] " + meter + "{desc}"
        self.bar.desc = text
        self.bar.n = share_done or 0
        self.bar.update(0)  # redraws, unless it has only just done so

    def clear(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None


_display = _Display()


def say(text: str, err: bool = False) -> None:
    """Print clear of the progress bar. Control characters in users' names never act."""
    _display.clear()
    click.echo(_printable(text), err=err)


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    say(f"Warning: {message}", err=True)


class _LogPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), err=True)


@contextmanager
def user_console() -> Iterator[None]:
    """While a command runs: show its progress and warnings, and its errors without a traceback."""
    logger = logging.getLogger("jointembed")
    logger.handlers = [_LogPrinter()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    # Redirected output on Windows is in a code page, which lacks λ and many users' names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # `kill` then tidies up as Ctrl-C does.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    _display.begin()
    try:
        with warnings.catch_warnings(), progress.listening(_display.update):
            warnings.showwarning = _show_warning
            yield
    except BrokenPipeError:
        raise  # click ends quietly when the reader of our output has gone
    except (JointEmbedError, OSError) as error:
        raise click.ClickException(_printable(str(error))) from error
    except MemoryError as error:
        raise click.ClickException(f"There is not enough memory. {error}") from error
    finally:
        _display.clear()
