"""The command line: thin commands that call the Python functions and print a summary."""

from importlib import import_module

import click

from jointembed.cli.console import user_console
from jointembed.version import __version__

# name: (module, summary). A command's module is imported only when it runs.
_COMMANDS = {
    "import": ("importing", "Read graph files into a collection."),
    "simulate": ("simulation", "Draw a collection of random graphs."),
    "info": ("inspection", "Describe a collection or a result."),
    "embed": ("embedding", "Learn shared components and each graph's loadings."),
    "project": ("embedding", "Embed new graphs with an earlier fit."),
    "regress": ("prediction", "Test whether a trait depends on the loadings."),
    "classify": ("prediction", "Predict a class from the embedding."),
    "interpret": ("interpretation", "Find the regions behind each component."),
    "linkpred": ("links", "Compare link-prediction methods on every graph."),
    "edges": ("links", "List the top-scoring absent edges that linkpred found."),
    "report": ("reporting", "Write results as one HTML page."),
    "submit": ("jobs", "Run a job file."),
    "status": ("jobs", "Show how far a job has come."),
    "cancel": ("jobs", "Stop a running job."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"jointembed.cli.{_COMMANDS[cmd_name][0]}")
        return getattr(module, f"{cmd_name}_command")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> None:
        with user_console():
            super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="jointembed")
def main() -> None:
    """Joint Embedding and link prediction for many graphs on the same vertices."""
