from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.options import given, verb_flags
from jointembed.settings.mreg import MregSettings


@click.group("simulate")
def simulate_command() -> None:
    """Draw a collection of random graphs, and keep the truth with it."""


@simulate_command.command("mreg")
@verb_flags(MregSettings)
def mreg_command(**options: Any) -> None:
    """Graphs that share planted components, each with its own loadings."""
    say(je.info(je.simulate_mreg(**given(options))))
