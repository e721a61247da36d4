"""`submit`, `status` and `cancel`."""

import shlex
from typing import Any

import click

import jointembed as je
from jointembed.cli.commands import flags, given
from jointembed.cli.console import say
from jointembed.settings import ClusterSettings


@click.command("submit", params=flags(ClusterSettings))
@click.argument("job")
@click.option(
    "-o", "--output", metavar="FOLDER", help="By default, results/NAME beside the file NAME.toml."
)
@click.option("--detach", is_flag=True, help="Return once the job runs without this command.")
@click.option(
    "--overwrite", is_flag=True, help="Replace results whose data or settings have changed."
)
def submit_command(job: str, **options: Any) -> None:
    """Run the stages of a TOML job file into one folder.

    Submitting it again resumes it, and skips the stages that have finished.
    """
    try:
        status = je.submit(job, **given(options))
    except KeyboardInterrupt:
        raise click.ClickException("Interrupted. Submit the job again to resume it.") from None
    if status.state == "finished":
        for stage, output in status.results.items():
            if stage != "report":
                say(je.info(output) + "\n")
    say(str(status.model_copy(update={"warnings": []})))  # they were shown as they arose
    if status.state == "running":
        say(f"Follow it with: jointembed status {shlex.quote(status.folder)}", err=True)
    elif status.state != "finished":
        raise SystemExit(1)


@click.command("status")
@click.argument("job", default=".")
@click.option("--wait", is_flag=True, help="Wait for the end, and fail unless the job finished.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status_command(job: str, wait: bool, as_json: bool) -> None:
    """Show a job's stage, its progress and any error. JOB is its folder or its file."""
    status = je.status(job, wait=wait)
    say(status.model_dump_json(indent=2) if as_json else str(status))
    if wait and status.state != "finished":
        raise SystemExit(1)


@click.command("cancel")
@click.argument("job", default=".")
def cancel_command(job: str) -> None:
    """Stop a job, which can then be resumed. JOB is its folder or its file."""
    say(str(je.cancel(job)))
