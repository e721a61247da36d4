"""The command line: thin commands that call the Python functions and print a summary."""

import click
from click.shell_completion import CompletionItem

from jointembed.cli.console import user_console
from jointembed.verbs import GROUPS, VERBS
from jointembed.version import __version__

# Each command's summary. A command is built only when it runs, so that this list is quick.
_SUMMARIES = {
    **{verb.stage: verb.summary for verb in VERBS if verb.function},
    **GROUPS,
    "info": "Describe a collection or a result.",
    "demo": "Run a small job on simulated graphs.",
    "init": "Write a job file for your graphs.",
    "submit": "Run a job file.",
    "status": "Show how far a job has come.",
    "cancel": "Stop a running job.",
}


class _Commands(click.Group):
    """Lists the commands from `_SUMMARIES`, and builds only the one that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from jointembed.cli.commands import command_named  # its pydantic is slow to import

        return command_named(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        # A group's own method would build every command, at each press of Tab.
        names = [name for name in _SUMMARIES if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=_SUMMARIES[name]) for name in names] + options

    def invoke(self, ctx: click.Context) -> None:
        with user_console():
            super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="jointembed")
def main() -> None:
    """Joint Embedding and link prediction for many graphs on the same vertices."""
