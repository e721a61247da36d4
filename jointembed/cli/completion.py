"""What Tab offers for a value. Values are plain text to click, so by itself it offers nothing."""

import click
from click.shell_completion import CompletionItem


def paths(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    """The shell lists the files and folders."""
    return [CompletionItem(incomplete, type="file")]


def words(
    choices: list[str], ctx: click.Context, param: click.Parameter, incomplete: str
) -> list[str]:
    """The choices that fit. In a list such as `svd,me`, it is the last that is completed."""
    done, comma, last = incomplete.rpartition(",")
    return [done + comma + choice for choice in choices if choice.startswith(last)]
