from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.options import given, verb_flags
from jointembed.settings.prediction import ClassifySettings, RegressSettings

graphs_option = click.option(
    "--graphs", metavar="PATH", help="The collection that was embedded, if it has moved."
)


@click.command("regress")
@click.argument("fit")
@verb_flags(RegressSettings, output_required=False)
@graphs_option
def regress_command(fit: str, **options: Any) -> None:
    """Test whether a trait depends on the loadings of FIT, and show where in the graph."""
    say(je.info(je.regress(fit, **given(options))))


@click.command("classify")
@click.argument("fit")
@verb_flags(ClassifySettings, output_required=False)
@graphs_option
def classify_command(fit: str, **options: Any) -> None:
    """Predict a class from the features of FIT, by cross-validation."""
    say(je.info(je.classify(fit, **given(options))))
