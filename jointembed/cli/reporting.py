from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.options import given, verb_flags
from jointembed.settings.reporting import ReportSettings


@click.command("report")
@click.argument("results", metavar="RESULT...", nargs=-1, required=True)
@verb_flags(ReportSettings)
def report_command(results: tuple[str, ...], **options: Any) -> None:
    """Write one self-contained HTML page.

    Each RESULT is a collection, a result, or a job's folder.
    """
    say(f"Wrote {je.report(results, **given(options))}")
