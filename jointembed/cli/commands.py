"""A command for each verb, with flags made from its settings, and those for jobs."""

import shlex
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

import jointembed as je
from jointembed.cli.completion import paths, words
from jointembed.cli.console import say
from jointembed.settings import (
    COMMA_SEPARATED,
    IS_PATH,
    ClusterSettings,
    InfoSettings,
    OutputSettings,
    Settings,
)
from jointembed.verbs import GROUPS, VERBS, Verb

_SHORT_FLAGS = {"n_components": "-d", "output": "-o"}
_MOST_ROWS = 40


class _Command(click.Command):
    """Where an option is repeated, click alone would keep the last value without a word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        used = self.make_parser(ctx).parse_args(list(args))[2]
        for option in [] if ctx.resilient_parsing else used:  # completion must not fail
            single = isinstance(option, click.Option) and not option.multiple
            if single and used.count(option) > 1 and (option.secondary_opts or option.metavar):
                remedy = "Give it once" + ", as in a,b" * str(option.metavar).endswith(",...")
                raise click.UsageError(f"{option.opts[-1]} is given more than once. {remedy}.", ctx)
        return super().parse_args(ctx, args)


def named(name: str) -> click.Command | None:
    """The command of a verb, or the group of those whose names begin with this word."""
    own = info_command, demo_command, init_command, submit_command, status_command, cancel_command
    found = [command for command in own if command.name == name]
    found += [_command(verb) for verb in VERBS if verb.function and verb.stage == name]
    if name in GROUPS:
        return click.Group(name, found, help=GROUPS[name])
    return found[0] if found else None


def _command(verb: Verb) -> click.Command:
    """Its positional arguments, its own flags, then where its output goes and where it runs."""
    arguments = [
        click.Argument(
            [word.strip(".")], nargs=-1 if "." in word else 1, required=True, shell_complete=paths
        )
        for word in verb.arguments.split()
    ]
    names = [str(argument.name) for argument in arguments]
    options = [o for o in flags(verb.settings_class, OutputSettings) if o.name not in names]
    options[-2].required = verb.output_required
    if verb.kind or not verb.table:  # a table that is only read from a result takes no workers
        options += flags(ClusterSettings)
    if verb.refits:
        moved = "The collection that was embedded, if it has moved."
        options.append(click.Option(["--graphs"], metavar="PATH", help=moved, shell_complete=paths))

    def run(**values: Any) -> None:
        inputs = [values.pop(name) for name in names]
        say(_account(verb, getattr(je, verb.function)(*inputs, **given(values)), values["output"]))

    name = verb.name.split()[-1]
    return _Command(name, callback=run, params=[*arguments, *options], help=verb.help)


def _account(verb: Verb, result: Any, output: str | None) -> str:
    """A verb gives a collection, a result, a table, or the place of the file that it wrote."""
    if isinstance(result, str):
        return f"Wrote {result}"
    if not hasattr(result, "to_string"):
        return je.info(result)
    text = (
        result.head(_MOST_ROWS).to_string(index=False)
        if len(result)
        else f"No {verb.name} to list."
    )
    if output:
        return f"{text}\nWrote {len(result):,} {verb.name} to {output}"
    rest = f"\n... and {len(result) - _MOST_ROWS:,} more. Add -o {verb.name}.csv for all of them."
    return text + rest * (len(result) > _MOST_ROWS)


def flags(*models: type[Settings]) -> list[click.Parameter]:
    """A flag for each field. Values stay text: the settings parse and check them."""
    return [_option(*item) for model in models for item in model.model_fields.items()]


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Only the options that the user typed."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def _option(name: str, field: FieldInfo) -> click.Option:
    flag = "--" + name.replace("_", "-")
    if field.annotation is bool:
        switch = f"{flag}/--no-{flag[2:]}" if field.default else flag
        return click.Option([switch, name], is_flag=True, default=None, help=field.description)
    shown = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    unset = field.is_required() or shown in (None, "")
    parts = [*_parts(field.annotation), *field.metadata]
    return click.Option(
        [*_SHORT_FLAGS.get(name, "").split(), flag, name],
        metavar=_metavar(parts),
        shell_complete=paths if IS_PATH in parts else partial(words, _choices(parts)),
        required=field.is_required(),
        multiple=tuple in parts and COMMA_SEPARATED not in parts,
        help=field.description if unset else f"{field.description}  [default: {shown}]",
    )


def _parts(annotation: Any) -> Iterator[Any]:
    """Everything that a type annotation is built from."""
    yield get_origin(annotation) or annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _choices(parts: list[Any]) -> list[str]:
    return [part for part in parts if isinstance(part, str)] if Literal in parts else []


def _metavar(parts: list[Any]) -> str:
    kinds = [(IS_PATH, "PATH"), (int, "N"), (float, "X")]
    names = [word for kind, word in kinds if kind in parts] + _choices(parts)
    return ("|".join(names) or "TEXT") + (",..." if COMMA_SEPARATED in parts else "")


@click.command("info", _Command, params=flags(InfoSettings))
@click.argument("path", shell_complete=paths)
def info_command(path: str, **options: Any) -> None:
    """Describe a collection or a result."""
    say(je.info(path, **given(options)))


@click.command("submit", _Command, params=flags(ClusterSettings))
@click.argument("job", shell_complete=paths)
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    shell_complete=paths,
    help="By default, results/NAME beside the file NAME.toml.",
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


@click.command("demo", _Command, params=flags(ClusterSettings))
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    default="results/demo",
    show_default=True,
    shell_complete=paths,
    help="Where to write.",
)
@click.option("--overwrite", is_flag=True, help="Replace the results of another version.")
@click.pass_context
def demo_command(ctx: click.Context, **options: Any) -> None:
    """Run a small job on simulated graphs, and write its report."""
    from jointembed.job.examples import DEMO

    ctx.invoke(submit_command, job=str(DEMO), **options)


@click.command("init")
@click.argument("job", default="job.toml", shell_complete=paths)
def init_command(job: str) -> None:
    """Write a job file to start from. JOB is its name, by default job.toml."""
    from jointembed.job.examples import write_starter

    write_starter(job)
    say(f"Wrote {job}. Name your files in it, then run: jointembed submit {shlex.quote(job)}")


@click.command("status")
@click.argument("job", default=".", shell_complete=paths)
@click.option("--wait", is_flag=True, help="Wait for the end, and fail unless the job finished.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status_command(job: str, wait: bool, as_json: bool) -> None:
    """Show a job's stage, its progress and any error. JOB is its folder or its file."""
    status = je.status(job, wait=wait)
    say(status.model_dump_json(indent=2) if as_json else str(status))
    if wait and status.state != "finished":
        raise SystemExit(1)


@click.command("cancel")
@click.argument("job", default=".", shell_complete=paths)
def cancel_command(job: str) -> None:
    """Stop a job, which can then be resumed. JOB is its folder or its file."""
    say(str(je.cancel(job)))
