from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.options import given, verb_flags
from jointembed.cli.prediction import graphs_option
from jointembed.settings.interpretation import InterpretSettings


@click.command("interpret")
@click.argument("result")
@verb_flags(InterpretSettings, output_required=False)
@graphs_option
def interpret_command(result: str, **options: Any) -> None:
    """Find the regions behind each component, or behind a fitted effect.

    RESULT is a fit or a regression.
    """
    say(je.info(je.interpret(result, **given(options))))
