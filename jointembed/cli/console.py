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

_SECONDS_BETWEEN_LINES = 10  # of progress in a log: longer makes it shorter, and less up to date


class _Display:
    """A bar on a terminal, and in a log an occasional line."""

    def __init__(self) -> None:
        self.bar: Any = None
        self.last_line = time.monotonic()

    def update(self, activity: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            self._draw(activity, done, total)
        elif time.monotonic() - self.last_line > _SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            click.echo(_printable(progress.describe(activity, done, total)), err=True)

    def _draw(self, activity: str, done: int, total: int) -> None:
        if self.bar is None:
            from tqdm import tqdm  # slow to import, and only a terminal needs it

            self.bar = tqdm(leave=False, miniters=0, bar_format="{desc}")
        meter = " {bar:30} {n_fmt}/{total_fmt}" if total else ""
        self.bar.bar_format = "{desc}" + meter + " [{elapsed}]"
        self.bar.desc = _printable(activity)
        self.bar.total = total
        self.bar.n = done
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
