import click

import jointembed as je
from jointembed.cli.console import say


@click.command("info")
@click.argument("path")
def info_command(path: str) -> None:
    """Describe a collection or a result."""
    say(je.info(path))
