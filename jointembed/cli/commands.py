"""A command for each verb, with flags made from its settings, and the commands for jobs."""

import shlex
from typing import Any

import click

import jointembed as je
from jointembed.cli.console import say
from jointembed.cli.flags import StrictCommand, complete_path, flags, typed
from jointembed.formats.settings import ImportOptions
from jointembed.settings import ClusterSettings, DetailsSettings, InfoSettings, OutputSettings
from jointembed.verbs import GROUPS, VERBS, Verb


def command_named(name: str) -> click.Command | None:
    """A command, or the group of the verbs whose names begin with this word."""
    verbs = [verb for verb in VERBS if verb.function and verb.stage == name]
    if name in GROUPS:
        return click.Group(name, [_verb_command(verb) for verb in verbs], help=GROUPS[name])
    if verbs:
        return _verb_command(verbs[0])
    return _OTHER_COMMANDS.get(name)


def _verb_command(verb: Verb) -> click.Command:
    arguments = [_argument(word) for word in verb.arguments.split()]
    argument_names = [str(argument.name) for argument in arguments]
    options = [option for option in _options(verb) if option.name not in argument_names]

    def run(**values: Any) -> None:
        from jointembed.cli import accounts  # slow to import, and not needed for --help

        inputs = [values.pop(name) for name in argument_names]
        details = bool(values.pop("details", False))
        returned = getattr(je, verb.function)(*inputs, **typed(values))
        say(accounts.of_verb(verb, returned, values["output"], details))

    name = verb.name.split()[-1]
    return StrictCommand(name, callback=run, params=[*arguments, *options], help=verb.help)


def _argument(word: str) -> click.Argument:
    """From `FIT` a path, and from `SOURCE...` one or more."""
    nargs = -1 if word.endswith("...") else 1
    name = word.removesuffix("...")
    return click.Argument([name], nargs=nargs, required=True, shell_complete=complete_path)


def _options(verb: Verb) -> list[click.Parameter]:
    """The verb's own flags, then where its output goes, then where it runs."""
    options = flags(verb.settings_class) + flags(OutputSettings)
    for option in options:
        if option.name == "output":
            option.required = verb.output_required
    if verb.name != "report":  # which prints only where its page is
        options += flags(DetailsSettings)
    if verb.takes_workers:
        options += flags(ClusterSettings)
    if verb.refits:
        meaning = "The collection that was embedded, if it has moved."
        options.append(
            click.Option(["--graphs"], metavar="PATH", help=meaning, shell_complete=complete_path)
        )
    return options


@click.command("info", StrictCommand, params=flags(InfoSettings))
@click.argument("path", shell_complete=complete_path)
def info_command(path: str, **options: Any) -> None:
    """Describe a collection or a result."""
    from jointembed.cli import accounts  # slow to import, and not needed for --help

    say(accounts.of_subject(path, **typed(options)))


@click.command("submit", StrictCommand, params=flags(DetailsSettings) + flags(ClusterSettings))
@click.argument("job", shell_complete=complete_path)
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    shell_complete=complete_path,
    help="By default, results/NAME beside the file NAME.toml.",
)
@click.option("--detach", is_flag=True, help="Return once the job runs without this command.")
@click.option(
    "--overwrite", is_flag=True, help="Replace results whose data or settings have changed."
)
def submit_command(job: str, details: bool | None, **options: Any) -> None:
    """Run the stages of a TOML job file into one folder.

    Submitting it again resumes it, and skips the stages that have finished.
    """
    from jointembed.cli import accounts  # slow to import, and not needed for --help

    try:
        status = je.submit(job, **typed(options))
    except KeyboardInterrupt:
        raise click.ClickException("Interrupted. Submit the job again to resume it.") from None
    if status.state == "finished":
        say(accounts.of_job(status.folder, status.results, bool(details)))
        return
    say(str(status.model_copy(update={"warnings": []})))  # they were shown as they arose
    if status.state == "running":
        say(f"Follow it with: jointembed status {shlex.quote(status.folder)}", err=True)
    else:
        raise SystemExit(1)


@click.command("demo", StrictCommand, params=flags(DetailsSettings) + flags(ClusterSettings))
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    default="results/demo",
    show_default=True,
    shell_complete=complete_path,
    help="Where to write.",
)
@click.option("--overwrite", is_flag=True, help="Replace the results of another version.")
@click.pass_context
def demo_command(ctx: click.Context, **options: Any) -> None:
    """Run a small job on simulated graphs, and write its report."""
    from jointembed.job.examples import DEMO  # jobs import xarray, which is slow

    ctx.invoke(submit_command, job=str(DEMO), **options)


@click.command("init", StrictCommand)
@click.argument(
    "paths", nargs=-1, metavar="[GRAPHS [TABLE]] [JOB.toml]", shell_complete=complete_path
)
@click.option(
    "--source",
    multiple=True,
    metavar="PATH",
    shell_complete=complete_path,
    help="The graphs, in place of GRAPHS. May be repeated.",
)
@click.option(
    "--target",
    multiple=True,
    metavar="NAME",
    help="A covariate to test; by default the traits that are found. May be repeated.",
)
@click.option(
    "-o", "--output", metavar="PATH", shell_complete=complete_path, help="In place of JOB.toml."
)
def init_command(paths: tuple[str, ...], **options: Any) -> None:
    """Write a job file for your graphs, which runs as it stands.

    GRAPHS is a file, a folder or a glob, and TABLE has their covariates. The job file is job.toml,
    unless a path ends in .toml. Without GRAPHS, it is one to fill in. From --covariates on, the
    options are those of import.
    """
    job = je.init(*paths, **typed(options))
    has_graphs = options["source"] or set(paths) - {job}
    step = "Read it over" if has_graphs else "Name your files in it"
    say(f"Wrote {job}. {step}, then run: jointembed submit {shlex.quote(job)}")


init_command.params += [flag for flag in flags(ImportOptions) if flag.name != "append"]


@click.command("status")
@click.argument("job", default=".", shell_complete=complete_path)
@click.option("--wait", is_flag=True, help="Wait for the end, and fail unless the job finished.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status_command(job: str, wait: bool, as_json: bool) -> None:
    """Show a job's stage, its progress and any error. JOB is its folder or its file."""
    status = je.status(job, wait=wait)
    say(status.model_dump_json(indent=2) if as_json else str(status))
    if wait and status.state != "finished":
        raise SystemExit(1)


@click.command("cancel")
@click.argument("job", default=".", shell_complete=complete_path)
def cancel_command(job: str) -> None:
    """Stop a job, which can then be resumed. JOB is its folder or its file."""
    say(str(je.cancel(job)))


_OTHER_COMMANDS = {
    "info": info_command,
    "submit": submit_command,
    "demo": demo_command,
    "init": init_command,
    "status": status_command,
    "cancel": cancel_command,
}
